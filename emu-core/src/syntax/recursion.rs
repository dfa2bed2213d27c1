//! Finds the helpers that call themselves, or each other within one `impl` block. A macro sees one
//! item at a time, so other cycles show only when a loop is linked.

use super::{Errors, bare, mentions};
use syn::visit::{self, Visit};

/// Reports the first call of a function in its own body.
pub(super) fn check_function(signature: &syn::Signature, body: &syn::Block, errors: &mut Errors) {
    let calls = Calls::of(signature, body);
    if let Some(call) = calls.free.iter().find(|call| **call == calls.name && !calls.is_shadowed) {
        report(calls.name, call, errors);
    }
}

/// The methods of an `impl` block, with what each calls.
pub(super) struct Methods<'a>(Vec<(&'a syn::ImplItemFn, Calls<'a>)>);

impl<'a> Methods<'a> {
    pub fn of(block: &'a syn::ItemImpl) -> Methods<'a> {
        let methods = block.items.iter().filter_map(|item| {
            let syn::ImplItem::Fn(method) = item else { return None };
            Some((method, Calls::of(&method.sig, &method.block)))
        });
        Methods(methods.collect())
    }

    /// Reports each cycle once, in the first of its methods.
    pub fn check(&self, errors: &mut Errors) {
        for (at, (_, calls)) in self.0.iter().enumerate() {
            let leads_back = |call: &&&'a syn::Ident| self.reached(call, at).contains(&calls.name);
            if let Some(call) = calls.own.iter().find(leads_back) {
                report(calls.name, call, errors);
            }
        }
    }

    /// The names of the methods that are `wanted`, or lead to one that is.
    pub fn reaching(&self, wanted: impl Fn(&syn::ImplItemFn) -> bool) -> Vec<syn::Ident> {
        let goals: Vec<_> =
            self.0.iter().filter(|own| wanted(own.0)).map(|own| own.1.name).collect();
        let names = self.0.iter().map(|own| own.1.name);
        names
            .filter(|name| self.reached(name, 0).iter().any(|own| goals.contains(own)))
            .cloned()
            .collect()
    }

    /// `start`, and what it leads to through the methods from number `first` on.
    fn reached(&self, start: &'a syn::Ident, first: usize) -> Vec<&'a syn::Ident> {
        let (mut reached, mut done) = (vec![start], 0);
        while let Some(name) = reached.get(done).copied() {
            let callees =
                self.0[first..].iter().filter(|own| own.1.name == name).flat_map(|own| &own.1.own);
            let new: Vec<_> = callees.filter(|callee| !reached.contains(callee)).collect();
            reached.extend(new);
            done += 1;
        }
        reached
    }
}

fn report(name: &syn::Ident, call: &syn::Ident, errors: &mut Errors) {
    let through = if call == name { String::new() } else { format!(" through `{call}`") };
    errors.add(
        call,
        format!("`{name}` calls itself{through}, and a GPU has no call stack"),
        "write it as a loop; if it must come back to earlier work, keep that in an array such as `[0; 32]`",
    );
}

struct Calls<'a> {
    name: &'a syn::Ident,
    /// The functions that it calls by a bare name.
    free: Vec<&'a syn::Ident>,
    /// Those that it calls on `self` or `Self`.
    own: Vec<&'a syn::Ident>,
    /// Whether its own bare name may mean something else.
    is_shadowed: bool,
}

impl<'a> Calls<'a> {
    fn of(signature: &'a syn::Signature, body: &'a syn::Block) -> Calls<'a> {
        let mut calls =
            Calls { name: &signature.ident, free: Vec::new(), own: Vec::new(), is_shadowed: false };
        calls.visit_signature(signature);
        calls.visit_block(body);
        calls
    }
}

impl<'a> Visit<'a> for Calls<'a> {
    fn visit_expr_call(&mut self, call: &'a syn::ExprCall) {
        if let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = bare(&call.func) {
            let names: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
            match names[..] {
                [owner, name] if owner == "Self" => self.own.push(name),
                [name] => self.free.push(name),
                _ => {}
            }
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_method_call(&mut self, call: &'a syn::ExprMethodCall) {
        if matches!(bare(&call.receiver), syn::Expr::Path(receiver) if receiver.path.is_ident("self"))
        {
            self.own.push(&call.method);
        }
        visit::visit_expr_method_call(self, call);
    }

    fn visit_pat_ident(&mut self, binding: &'a syn::PatIdent) {
        self.is_shadowed |= binding.ident == *self.name;
    }

    fn visit_item(&mut self, item: &'a syn::Item) {
        self.is_shadowed |= mentions(item, &self.name.to_string());
    }
}
