//! Finds the helpers that call themselves. Longer cycles show only when a loop is linked.

use super::{Errors, bare, mentions};
use syn::visit::{self, Visit};

/// Reports the first call of a function in its own body.
pub(super) fn check(
    signature: &syn::Signature,
    body: &syn::Block,
    is_associated: bool,
    errors: &mut Errors,
) {
    let name = &signature.ident;
    let mut calls = Calls { name, is_associated, first: None, is_shadowed: false };
    calls.visit_signature(signature);
    calls.visit_block(body);
    if let Some(call) = calls.first.filter(|_| is_associated || !calls.is_shadowed) {
        errors.add(
            call,
            format!("`{name}` calls itself, and a GPU has no call stack"),
            "write it as a loop; if it must come back to earlier work, keep that in an array such as `[0; 32]`",
        );
    }
}

struct Calls<'a> {
    name: &'a syn::Ident,
    is_associated: bool,
    first: Option<&'a syn::Ident>,
    /// Whether the bare name may mean something else.
    is_shadowed: bool,
}

impl<'a> Visit<'a> for Calls<'a> {
    fn visit_expr_call(&mut self, call: &'a syn::ExprCall) {
        if let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = bare(&call.func) {
            let names: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
            let called = match names[..] {
                [owner, name] if self.is_associated && owner == "Self" => Some(name),
                [name] if !self.is_associated => Some(name),
                _ => None,
            };
            self.first = self.first.or(called.filter(|called| *called == self.name));
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_method_call(&mut self, call: &'a syn::ExprMethodCall) {
        let is_on_self = matches!(bare(&call.receiver), syn::Expr::Path(receiver) if receiver.path.is_ident("self"));
        if is_on_self && call.method == *self.name {
            self.first.get_or_insert(&call.method);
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
