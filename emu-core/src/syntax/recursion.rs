//! Finds the helpers that call themselves, or each other within one `impl` block. A macro sees one
//! item at a time, so it leaves cycles of free functions to a constant that rustc evaluates. Other
//! cycles show only when a loop is linked.

use super::lower::with_marked_type;
use super::{Errors, bare, mentions, private};
use crate::link::NO_CALL_STACK;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};

/// The items that fail to compile if a free function is on a cycle, and the part of its
/// `impl GpuFn` through which its callers find them.
pub(super) fn graph(function: &syn::ItemFn, callees: &[syn::Path]) -> [TokenStream; 2] {
    if callees.is_empty() {
        return Default::default();
    }
    let (private, name) = (private(Span::call_site()), &function.sig.ident);
    let digest =
        BuildHasherDefault::<DefaultHasher>::new().hash_one(function.to_token_stream().to_string());
    let links = callees
        .iter()
        .map(|callee| with_marked_type(callee, "Unmarked", |marked| quote!(#marked::CALLEE)));
    let cycle = syn::Ident::new("__emu_cycle", Span::call_site());
    let reports = callees.iter().enumerate().map(|(number, callee)| {
        let span = callee.segments.last().expect("a path has a segment").ident.span();
        let report = quote_spanned!(span=> ::core::panic!("{}", #cycle.message()));
        quote!(if #cycle.call == #number { #report })
    });
    let (text, line) = (name.unraw().to_string(), quote_spanned!(name.span()=> ::core::line!()));
    let items = quote! {
        static __EMU_CALLER: #private::Caller =
            #private::Caller::new(#text, (::core::module_path!(), #line, #digest), &[#(#links),*]);
        const _: () = if let ::core::option::Option::Some(#cycle) = __EMU_CALLER.cycle() { #(#reports)* };
    };
    [items, quote!(const CALLEE: #private::Callee = #private::Callee::of(&__EMU_CALLER);)]
}

/// Reports the first call of a function in its own body.
pub(super) fn check_function(signature: &syn::Signature, body: &syn::Block, errors: &mut Errors) {
    let calls = Calls::of(signature, body, None);
    if let Some(call) = calls.free.iter().find(|call| **call == calls.name && !calls.is_shadowed) {
        report(calls.name, call, errors);
    }
}

/// The methods of an `impl` block.
pub(super) struct Methods<'a> {
    items: Vec<&'a syn::ImplItemFn>,
    /// For each, its calls of the others, with their numbers.
    calls: Vec<Vec<(&'a syn::Ident, usize)>>,
}

impl<'a> Methods<'a> {
    pub fn of(block: &'a syn::ItemImpl) -> Methods<'a> {
        let items = block.items.iter().filter_map(|item| match item {
            syn::ImplItem::Fn(method) => Some(method),
            _ => None,
        });
        let items: Vec<_> = items.collect();
        let numbers: HashMap<String, usize> =
            items.iter().map(|own| own.sig.ident.to_string()).zip(0..).collect();
        let calls = items.iter().map(|method| {
            let names = Calls::of(&method.sig, &method.block, Some(block)).own.into_iter();
            names.filter_map(|name| Some((name, *numbers.get(&name.to_string())?))).collect()
        });
        Methods { calls: calls.collect(), items }
    }

    /// Reports each cycle once, in the first of its methods.
    pub fn check(&self, errors: &mut Errors) {
        for (at, calls) in self.calls.iter().enumerate() {
            if let Some((call, _)) =
                calls.iter().find(|call| self.leads(call.1, at, |own| own == at))
            {
                report(&self.items[at].sig.ident, call, errors);
            }
        }
    }

    /// The names of the methods that are `wanted`, or lead to one that is.
    pub fn reaching(&self, wanted: impl Fn(&syn::ImplItemFn) -> bool) -> Vec<syn::Ident> {
        let goals: Vec<bool> = self.items.iter().map(|own| wanted(own)).collect();
        let found = (0..goals.len()).filter(|at| self.leads(*at, 0, |own| goals[own]));
        found.map(|at| self.items[at].sig.ident.clone()).collect()
    }

    /// Whether `start` is a goal, or leads to one through the methods from number `first` on.
    fn leads(&self, start: usize, first: usize, is_goal: impl Fn(usize) -> bool) -> bool {
        let (mut open, mut seen) = (vec![start], vec![false; self.items.len()]);
        while let Some(next) = open.pop() {
            if is_goal(next) {
                return true;
            } else if next >= first && !std::mem::replace(&mut seen[next], true) {
                open.extend(self.calls[next].iter().map(|call| call.1));
            }
        }
        false
    }
}

fn report(name: &syn::Ident, call: &syn::Ident, errors: &mut Errors) {
    let through = if call == name { String::new() } else { format!(" through `{call}`") };
    errors.also(call, format!("`{name}` calls itself{through}{NO_CALL_STACK}"));
}

struct Calls<'a> {
    name: &'a syn::Ident,
    /// The functions that it calls by a bare name.
    free: Vec<&'a syn::Ident>,
    /// Those that it calls on its own type, or on a parameter of that type.
    own: Vec<&'a syn::Ident>,
    /// The type's name, if that is all there is to it.
    owner: Option<&'a syn::Ident>,
    /// The parameters of that type, which no pattern shadows.
    alike: Vec<&'a syn::Ident>,
    /// Whether its own bare name may mean something else.
    is_shadowed: bool,
}

impl<'a> Calls<'a> {
    fn of(
        signature: &'a syn::Signature,
        body: &'a syn::Block,
        block: Option<&'a syn::ItemImpl>,
    ) -> Calls<'a> {
        let owner = block.and_then(|block| plain_name(&block.self_ty));
        let (free, own, alike) = Default::default();
        let mut calls =
            Calls { name: &signature.ident, free, own, owner, alike, is_shadowed: false };
        let alike = signature.inputs.iter().filter_map(|input| {
            let syn::FnArg::Typed(syn::PatType { pat, ty, .. }) = input else { return None };
            let syn::Pat::Ident(binding) = &**pat else { return None };
            let ty = if let syn::Type::Reference(lent) = &**ty { &lent.elem } else { ty };
            let is_shadowed = bindings_in(body).iter().any(|own| own.ident == binding.ident);
            (calls.is_own_type(plain_name(ty)?) && !is_shadowed).then_some(&binding.ident)
        });
        calls.alike = alike.collect();
        calls.visit_signature(signature);
        calls.visit_block(body);
        calls
    }

    fn is_own_type(&self, name: &syn::Ident) -> bool {
        name == "Self" || Some(name) == self.owner
    }
}

pub(super) fn plain_name(ty: &syn::Type) -> Option<&syn::Ident> {
    let syn::Type::Path(syn::TypePath { qself: None, path, .. }) = ty else { return None };
    path.get_ident()
}

fn bindings_in(body: &syn::Block) -> Vec<&syn::PatIdent> {
    struct Bindings<'a>(Vec<&'a syn::PatIdent>);

    impl<'a> Visit<'a> for Bindings<'a> {
        fn visit_pat(&mut self, pattern: &'a syn::Pat) {
            self.0.extend(super::scope::bindings(pattern));
        }
    }

    let mut found = Bindings(Vec::new());
    found.visit_block(body);
    found.0
}

impl<'a> Visit<'a> for Calls<'a> {
    fn visit_expr_call(&mut self, call: &'a syn::ExprCall) {
        if let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = bare(&call.func) {
            let names: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
            match names[..] {
                [owner, name] if self.is_own_type(owner) => self.own.push(name),
                [name] => self.free.push(name),
                _ => {}
            }
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_method_call(&mut self, call: &'a syn::ExprMethodCall) {
        if matches!(bare(&call.receiver), syn::Expr::Path(receiver) if receiver.path.is_ident("self") || self.alike.iter().any(|name| receiver.path.is_ident(*name)))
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
