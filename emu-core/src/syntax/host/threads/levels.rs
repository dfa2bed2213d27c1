//! Finds the inner loops of which the runtime may run some iterations at a time.
//!
//! Each is all that the loop around it does, but for `let`s that can be run again.

use super::indexed::is_repeatable;
use super::{Rewriter, Role};
use crate::HOST_LEVELS;
use crate::syntax::lower::Extent;
use crate::syntax::{bare, mentions, private};
use quote::{quote, quote_spanned};
use syn::{Expr, Stmt, parse_quote};

impl Rewriter<'_> {
    /// How many such loops `each` has, as it was written.
    pub(super) fn inner_levels(&self, each: &syn::ExprForLoop) -> usize {
        let has_closure = ["map", "filter", "filter_map"].iter().any(|f| mentions(&each.expr, f));
        let has_atomics = self.captures.iter().any(|capture| capture.is_atomic);
        if has_closure || has_atomics || self.roles.contains(&Role::Lent) {
            return 0;
        }
        let levels = std::iter::successors(Some(each), |outer| self.inner(outer));
        let inner: Vec<_> = levels.take(HOST_LEVELS).skip(1).collect();
        // A window would keep LLVM from unrolling the innermost, if their lengths are literals.
        let is_literal = |end: &Expr| matches!(bare(end), Expr::Lit(_));
        let varies = |each: &&syn::ExprForLoop| match bare(&each.expr) {
            Expr::Range(range) => !range.end.as_deref().is_some_and(is_literal),
            _ => false,
        };
        inner.iter().rposition(varies).map_or(0, |last| last + 1)
    }

    fn inner<'e>(&self, outer: &'e syn::ExprForLoop) -> Option<&'e syn::ExprForLoop> {
        let (Stmt::Expr(Expr::ForLoop(inner), _), before) = outer.body.stmts.split_last()? else {
            return None;
        };
        let is_fixed = |value: &Expr| is_repeatable(value) && !self.mentions_written(value);
        let is_constant = |stmt: &Stmt| {
            matches!(stmt, Stmt::Local(syn::Local { pat, init: Some(init), .. })
                if !mentions(pat, "mut") && init.diverge.is_none() && is_fixed(&init.expr))
        };
        let is_range = matches!(bare(&inner.expr), Expr::Range(range) if range.end.is_some());
        let may_leave = outer.label.is_some() || mentions(&inner.body, "break");
        let is_plain = !may_leave && !mentions(&outer.pat, "mut") && before.iter().all(is_constant);
        (is_plain && is_range && is_fixed(&inner.expr)).then_some(inner)
    }
}

/// Confines that many inner loops of the `copy` to the runtime's `windows`.
pub(super) fn confine(copy: &mut syn::ExprForLoop, levels: usize, windows: &syn::Ident) {
    let (threads, mut body) = (private(windows.span()), &mut copy.body);
    body.stmts.insert(0, parse_quote!(#threads::threads::begin_row(&mut #windows);));
    for level in 0..levels {
        let Some(Stmt::Expr(Expr::ForLoop(inner), _)) = body.stmts.last_mut() else {
            unreachable!("`inner_levels` found it")
        };
        let extent = Extent::of(&inner.expr);
        let (private, items) = (private(extent.first()), extent.iterator(&inner.expr));
        let function = quote_spanned!(extent.first()=> #private::threads::window);
        *inner.expr = Expr::Verbatim(extent.call(function, quote!(&mut #windows, #level, #items)));
        body = &mut inner.body;
    }
}
