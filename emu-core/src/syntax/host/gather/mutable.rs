//! The variables that must be `mut` only for their guards.

use super::*;

/// Makes a variable `mut` if its guard may need that although Rust does not: if `later` statements
/// load it in the classic form, or if it has atomics.
pub(in crate::syntax::host) fn make_mutable_for_guard(
    pattern: &mut syn::Pat,
    value: Option<&Expr>,
    attributes: &mut Vec<syn::Attribute>,
    later: &[Stmt],
) {
    struct Loaded<'a>(&'a syn::Ident, bool);

    impl syn::visit::Visit<'_> for Loaded<'_> {
        fn visit_stmt(&mut self, stmt: &Stmt) {
            self.1 |= matches!(Classic::of(stmt), Some(Ok(Classic::Load(place))) if place.root == *self.0);
            syn::visit::visit_stmt(self, stmt);
        }
    }

    if let (syn::Pat::Tuple(patterns), Some(Expr::Tuple(values))) = (&mut *pattern, value) {
        let parts = patterns.elems.iter_mut().zip(&values.elems);
        return parts
            .for_each(|(own, value)| make_mutable_for_guard(own, Some(value), attributes, later));
    }
    let is_reference =
        matches!(pattern, syn::Pat::Type(typed) if matches!(*typed.ty, syn::Type::Reference(_)));
    let is_atomic = atomic::declares_atomic(pattern, value);
    let pattern = if let syn::Pat::Type(typed) = pattern { &mut *typed.pat } else { pattern };
    let syn::Pat::Ident(binding @ syn::PatIdent { by_ref: None, .. }) = pattern else { return };
    let mut loaded = Loaded(&binding.ident, false);
    later.iter().for_each(|stmt| syn::visit::Visit::visit_stmt(&mut loaded, stmt));
    if loaded.1 || (!is_reference && (is_atomic || atomic::uses_as_atomic(later, &binding.ident))) {
        binding.mutability.get_or_insert_default();
        attributes.extend(
            (!mentions(quote!(#(#attributes)*), "unused_mut"))
                .then(|| parse_quote!(#[allow(unused_mut)])),
        );
    }
}

pub(super) fn may_need_mutable(stmt: &Stmt) -> bool {
    struct Finder(bool);

    impl syn::visit::Visit<'_> for Finder {
        fn visit_macro(&mut self, call: &syn::Macro) {
            self.0 |= last_name(&call.path) == "gpu_do";
        }

        fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
            self.0 |= atomic::is_atomic_call(call);
            syn::visit::visit_expr_method_call(self, call);
        }
    }

    let mut finder = Finder(false);
    syn::visit::Visit::visit_stmt(&mut finder, stmt);
    finder.0
}
