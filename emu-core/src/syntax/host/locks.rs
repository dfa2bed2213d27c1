//! Loops over the fields of a struct behind a lock's guard.
//!
//! Each use of such a field borrows the whole guard, so two of them cannot be on the device at once.
//! Through a plain reference to the struct they can.

use crate::syntax::lower::{Borrow, Lowerer};
use crate::syntax::scope::{Path, Scope};
use crate::syntax::{Errors, mentions};
use syn::{Stmt, parse_quote};

/// A `let` for each guard whose fields the loop uses, which shadows it by such a reference. A guard
/// needs none if only one of its fields is `named` in the whole function.
pub(super) fn reborrows(each: &syn::ExprForLoop, scope: &Scope, named: &[Path]) -> Vec<Stmt> {
    if !scope.variables.iter().any(|own| own.is_lock_guard && mentions(each, &own.name.text)) {
        return Vec::new();
    }
    let mut fields =
        Lowerer::loops(std::slice::from_ref(each), scope, &mut Errors::default()).captures;
    let used: Vec<Path> = fields.iter().map(|own| own.path.clone()).collect();
    fields.retain(|own| {
        let is_another = |other: &Path| {
            other.root == own.path.root && !other.fields.is_empty() && *other != own.path
        };
        !own.path.fields.is_empty()
            && named.iter().chain(&used).any(is_another)
            && scope.find(&own.path.root).is_some_and(|own| own.is_lock_guard)
    });
    fields.sort_by_key(|own| (own.path.root.clone(), own.borrow == Borrow::Shared));
    fields.dedup_by_key(|own| own.path.root.clone());
    let reborrows = fields.iter().map(|own| match (&own.path.root, own.borrow) {
        (guard, Borrow::Shared) => parse_quote!(let #guard = &*#guard;),
        (guard, _) => parse_quote!(let #guard = &mut *#guard;),
    });
    reborrows.collect()
}
