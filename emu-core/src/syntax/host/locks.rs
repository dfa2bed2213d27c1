//! Loops over the fields of a struct behind a lock's guard.
//!
//! Each use of such a field borrows the whole guard, so two of them cannot be on the device at once.
//! Through a plain reference to the struct they can.

use crate::syntax::lower::{Borrow, Lowerer};
use crate::syntax::scope::Scope;
use crate::syntax::{Errors, mentions};
use syn::{Stmt, parse_quote};

/// A `let` for each guard whose fields the loop uses, which shadows it by such a reference.
pub(super) fn reborrows(each: &syn::ExprForLoop, scope: &Scope) -> Vec<Stmt> {
    if !scope.variables.iter().any(|own| own.is_lock_guard && mentions(each, &own.name.text)) {
        return Vec::new();
    }
    let mut fields =
        Lowerer::loops(std::slice::from_ref(each), scope, &mut Errors::default()).captures;
    fields.retain(|own| {
        !own.path.fields.is_empty()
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
