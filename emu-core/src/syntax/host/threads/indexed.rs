//! Makes a loop index its stretch's part of a slice, and finds the slices that can have private bins.

use super::update::{Update, assigns};
use super::{Rewriter, Role, spread};
use crate::ir::FloatMode;
use crate::syntax::lower::{Borrow, Extent};
use crate::syntax::methods::{Meaning, meaning};
use crate::syntax::scope::Path;
use crate::syntax::{bare, hidden, mentions, private};
use proc_macro2::Span;
use quote::{quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Expr, parse_quote};

/// Something that the loop writes by index.
pub(super) struct Slice {
    path: Path,
    name: syn::Ident,
    argument: usize,
    /// How many of its `indices` are in updates.
    updated: usize,
    /// The operation of each update.
    ops: Vec<char>,
    is_checked: bool,
    /// Each index, as it was written.
    indices: Vec<Expr>,
    /// Whether an update is of one fixed element. That is a total, whose bits must repeat.
    has_total: bool,
}

impl Slice {
    /// The closure's name for what to take off each index.
    fn first(&self) -> syn::Ident {
        hidden(format_args!("first{}", self.argument))
    }

    /// Whether `each` counts through a range, and that is its only index. Then it has lanes or nothing.
    fn is_walked_by(&self, each: &syn::ExprForLoop) -> bool {
        let (syn::Pat::Ident(counter), Expr::Range(_)) = (&*each.pat, bare(&each.expr)) else {
            return false;
        };
        self.indices.iter().all(|index| Path::of(index) == Some(Path::root(&counter.ident)))
    }

    /// The operation, if the loop does nothing with it but update elements by one.
    fn only_op(&self) -> Option<char> {
        let op = *self.ops.first()?;
        (self.indices.len() == self.updated && self.ops.iter().all(|other| *other == op))
            .then_some(op)
    }
}

impl Rewriter<'_> {
    fn slice(&mut self, path: &Path) -> Option<&mut Slice> {
        let argument =
            self.group.lowered.captures.iter().position(|capture| capture.path == *path)?;
        // What a helper may change need not be mutable at all.
        let is_mutable =
            self.captures.iter().any(|own| own.path == *path && own.borrow == Borrow::Written)
                || (path.fields.is_empty() && self.variable(path)?.reference == Some(true));
        is_mutable.then_some(())?;
        let (name, is_new) = self.name(path, Role::Indexed);
        if is_new {
            let (path, (indices, updated, ops, is_checked, has_total)) =
                (path.clone(), Default::default());
            self.slices.push(Slice {
                path,
                name,
                argument,
                indices,
                updated,
                ops,
                is_checked,
                has_total,
            });
        }
        self.slices.iter_mut().find(|slice| slice.argument == argument)
    }

    pub(super) fn indexed(&mut self, path: &Path, index: &mut syn::ExprIndex) -> Option<()> {
        let is_open = matches!(bare(&index.index), Expr::Range(range) if range.start.is_none() || range.end.is_none());
        let slice = self.slice(path).filter(|_| !is_open)?;
        slice.indices.push((*index.index).clone());
        let (first, name) = (slice.first(), self.name(path, Role::Indexed).0);
        let (extent, span) = (Extent::of(&index.index), name.span());
        self.visit_expr_mut(&mut index.index);
        let (own, private) = (&index.index, private(span));
        let shifted =
            extent.call(quote_spanned!(span=> #private::threads::shifted), quote!(#own, #first));
        (*index.expr, *index.index) = (parse_quote!(#name), parse_quote!(#shifted));
        Some(())
    }

    /// Counts `expr` if it updates an element of such a slice.
    pub(super) fn note_update(&mut self, expr: &Expr) -> Option<()> {
        let update = Update::of(expr)?;
        let Expr::Index(syn::ExprIndex { expr, index, .. }) = bare(update.place) else {
            return None;
        };
        let path = Path::of(expr).filter(|path| self.is_written(path))?;
        (!update.repeats_place() || is_repeatable(index)).then_some(())?;
        let varies = self.bound.iter().any(|local| mentions(index, &local.to_string()));
        let slice = self.slice(&path)?;
        slice.updated += 1 + usize::from(update.repeats_place());
        slice.ops.push(update.op);
        slice.is_checked |= update.is_checked;
        slice.has_total |= !varies;
        Some(())
    }

    /// Makes a part of each slice, once the `copy` of the loop is complete. Gives the closure's names
    /// for the runtime's `Spread`s.
    pub(super) fn open_slices(
        &mut self,
        copy: &mut syn::ExprForLoop,
        original: &syn::ExprForLoop,
    ) -> Vec<syn::Ident> {
        let mut spreads = Vec::new();
        let (private, floats) = (private(Span::call_site()), self.group.lowered.source.floats);
        for slice @ Slice { path, name, argument, is_checked, .. } in &self.slices {
            let is_exact = slice.has_total || floats == FloatMode::Exact;
            let allowed = if is_exact { quote!(Exact) } else { quote!(Rounded) };
            let bins = slice.only_op().map(|op| {
                quote!(.binned::<#op>(#private::threads::Fold::#allowed, #is_checked && ::core::cfg!(debug_assertions)))
            });
            let first = slice.first();
            let (spread, mut routed) = (hidden(format_args!("spread{argument}")), None);
            if !slice.is_walked_by(original)
                && let Some(body) = spread::routed(&copy.body, name, &spread, slice.indices.len())
            {
                (copy.body, routed) = (body, Some(quote!(.routed())));
                self.passed.push(spread.clone());
                spreads.push(spread.clone());
            }
            let mut roles = self.replaced.iter().zip(&self.roles);
            let measured =
                roles.any(|own| own == (path, &Role::Length)).then(|| quote!(.measured()));
            let part = quote!(#path.__emu_indexed(#argument) #routed #measured #bins);
            self.parts.push((name.clone(), part));
            self.openings.push(quote!(let (#name, #first, #spread) = #name.open();));
            self.passed.extend([name.clone(), first]);
        }
        spreads
    }
}

/// Whether evaluating it twice surely gives one value.
pub(super) fn is_repeatable(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Path(_) | Expr::Lit(_) => true,
        Expr::Cast(syn::ExprCast { expr: inner, .. })
        | Expr::Unary(syn::ExprUnary { expr: inner, .. })
        | Expr::Field(syn::ExprField { base: inner, .. }) => is_repeatable(inner),
        Expr::Reference(own) => own.mutability.is_none() && is_repeatable(&own.expr),
        Expr::Range(own) => own.start.iter().chain(&own.end).all(|end| is_repeatable(end)),
        Expr::Tuple(own) => own.elems.iter().all(is_repeatable),
        Expr::Index(own) => is_repeatable(&own.expr) && is_repeatable(&own.index),
        Expr::Binary(own) => {
            !assigns(&own.op) && is_repeatable(&own.left) && is_repeatable(&own.right)
        }
        Expr::MethodCall(call) => {
            let meaning = meaning(&call.method.to_string(), call.args.len());
            (call.method == "len" || matches!(meaning, Meaning::Operator { .. }))
                && call.args.iter().chain([&*call.receiver]).all(is_repeatable)
        }
        _ => false,
    }
}
