//! What a chain's closures may do besides give a value.

use crate::ir::Scalar;
use crate::link::methods::changes_receiver;
use crate::syntax::atomic::is_atomic_call;
use crate::syntax::methods::{Meaning, meaning};
use crate::syntax::operators::binary;
use crate::syntax::scope::{Path, Scope, Variable};
use crate::syntax::{bare, last_name};
use syn::Expr;
use syn::visit::{self, Visit};

/// What a function's text shows of its effects.
#[derive(Default)]
struct Effects {
    /// Whether it assigns, lends mutably, uses an atomic or prints.
    has_any: bool,
    /// Whether it has a call or a macro, which may hide any of those.
    may_hide_any: bool,
    /// The variables that it assigns or lends as a whole, and those that it declares.
    changed: Vec<syn::Ident>,
    declared: Vec<syn::Ident>,
    /// Those of which it changes a part, and those of which a marked method may.
    partly_changed: Vec<syn::Ident>,
    receivers: Vec<syn::Ident>,
}

impl Effects {
    fn of(function: &Expr) -> Effects {
        let mut effects = Effects::default();
        effects.visit_expr(function);
        effects
    }
}

impl Visit<'_> for Effects {
    fn visit_expr(&mut self, expr: &Expr) {
        let place = match expr {
            Expr::Assign(assign) => Some(&assign.left),
            Expr::Binary(both) if matches!(binary(&both.op), Some((_, true))) => Some(&both.left),
            Expr::Reference(lent) => lent.mutability.map(|_| &lent.expr),
            _ => None,
        };
        self.has_any |= place.is_some();
        self.may_hide_any |= matches!(expr, Expr::Call(call) if !is_plain_function(&call.func));
        let whole = place.and_then(|place| Path::of(place)).filter(|path| path.fields.is_empty());
        self.changed.extend(whole.map(|path| path.root));
        self.partly_changed.extend(place.iter().flat_map(|place| holders(place)));
        visit::visit_expr(self, expr);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        let name = call.method.to_string();
        let changes = changes_receiver(&name);
        let is_helper = matches!(meaning(&name, call.args.len()), Meaning::Helper);
        self.may_hide_any |= changes || is_helper;
        if is_atomic_call(call) {
            self.has_any = true;
        } else if changes {
            self.partly_changed.extend(holders(&call.receiver));
        } else if is_helper {
            self.receivers.extend(holders(&call.receiver));
        }
        visit::visit_expr_method_call(self, call);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = last_name(&call.path);
        self.has_any |= name.contains("print") || name == "dbg";
        self.may_hide_any = true;
    }

    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.declared.push(binding.ident.clone());
        visit::visit_pat_ident(self, binding);
    }
}

/// Whether `expr` plainly assigns, lends mutably, uses an atomic or prints.
pub(super) fn has_effects(expr: &Expr) -> bool {
    Effects::of(expr).has_any
}

/// Whether calling `function` again is sure to do nothing more.
pub(super) fn is_plainly_pure(function: &Expr) -> bool {
    let Effects { has_any, may_hide_any, .. } = Effects::of(function);
    let is_in_sight = matches!(bare(function), Expr::Closure(_)) || is_plain_function(function);
    is_in_sight && !has_any && !may_hide_any
}

/// Whether `function` is a constructor, a conversion or one of a primitive's.
fn is_plain_function(function: &Expr) -> bool {
    let Expr::Path(syn::ExprPath { path, .. }) = bare(function) else { return false };
    let (name, first) = (last_name(path), path.segments[0].ident.to_string());
    name.starts_with(char::is_uppercase) || name == "from" || Scalar::named(&first).is_some()
}

/// The variables that `place` lies in. A destructuring assignment has several.
fn holders(place: &Expr) -> Vec<syn::Ident> {
    match bare(place) {
        Expr::Field(syn::ExprField { base: whole, .. })
        | Expr::Index(syn::ExprIndex { expr: whole, .. }) => holders(whole),
        Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
            elems.iter().flat_map(holders).collect()
        }
        other => Path::of(other).map(|path| path.root).into_iter().collect(),
    }
}

/// A variable that `function` moves and may change. Put in place, its body would change the original.
pub(super) fn changed_copy(function: &Expr, scope: &Scope) -> Option<syn::Ident> {
    matches!(bare(function), Expr::Closure(closure) if closure.capture.is_some()).then_some(())?;
    let Effects { mut changed, declared, partly_changed, receivers, .. } = Effects::of(function);
    // Any other is changed through a reference, or is a vector of which no original is left.
    let may_be_copied =
        |own: &Variable| own.is_mutable && own.reference.is_none() && !own.is_filled;
    changed
        .extend(partly_changed.into_iter().filter(|own| scope.find(own).is_none_or(may_be_copied)));
    changed.extend(receivers.into_iter().filter(|own| scope.find(own).is_some_and(may_be_copied)));
    changed.into_iter().find(|name| !declared.contains(name))
}
