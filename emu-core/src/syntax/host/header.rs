//! The iterator of a `#[gpu]` loop, whose bounds may be any Rust at all.

use crate::syntax::kind::Kind;
use crate::syntax::methods::{Meaning, meaning};
use crate::syntax::scope::{Path, Scope, Variable, closure, is_item_name};
use crate::syntax::{bare, mentions};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr};

/// Something that a header evaluates once, before the first iteration.
pub(super) struct Operand<'a> {
    pub expr: &'a mut Expr,
    /// Whether it is one of the iterator's own bounds or counts, and not a step on the way to a slice.
    pub is_bound: bool,
}

/// The operands of `items`, in the order in which Rust evaluates them.
pub(super) fn operands(items: &mut Expr) -> Vec<Operand<'_>> {
    let bound = |expr| Operand { expr, is_bound: true };
    let step = |expr| Operand { expr, is_bound: false };
    let steps = |source| operands(source).into_iter().map(|own| step(own.expr));
    match items {
        Expr::Paren(inner) => operands(&mut inner.expr),
        Expr::Group(inner) => operands(&mut inner.expr),
        Expr::Reference(inner) => operands(&mut inner.expr),
        Expr::Index(slice) => match bare(&slice.index) {
            Expr::Range(_) => steps(&mut slice.expr).chain(operands(&mut slice.index)).collect(),
            _ => steps(&mut slice.expr).chain([step(&mut slice.index)]).collect(),
        },
        Expr::Range(range) => {
            range.start.iter_mut().chain(&mut range.end).map(|own| bound(own)).collect()
        }
        Expr::MethodCall(call) => {
            let name = call.method.to_string();
            if !matches!(meaning(&name, call.args.len()), Meaning::Library) {
                // Elsewhere, a closure would lose the types of its parameters.
                let values = call.args.iter_mut().filter(|own| closure(own).is_none());
                return steps(&mut call.receiver).chain(values.map(step)).collect();
            }
            let counts = ["step_by", "skip", "take"].contains(&name.as_str())
                || name.contains("chunks")
                || name.contains("windows");
            let arguments = call
                .args
                .iter_mut()
                .flat_map(|own| if counts { vec![bound(own)] } else { operands(own) });
            operands(&mut call.receiver).into_iter().chain(arguments).collect()
        }
        _ => Vec::new(),
    }
}

/// `expr` and the expressions in it, down to whole places.
pub(super) fn subexpressions(expr: &Expr) -> Vec<&Expr> {
    struct All<'a>(Vec<&'a Expr>);

    impl<'a> Visit<'a> for All<'a> {
        fn visit_expr(&mut self, expr: &'a Expr) {
            self.0.push(expr);
            if Path::of(expr).is_none() {
                visit::visit_expr(self, expr);
            }
        }
    }

    let mut all = All(Vec::new());
    all.visit_expr(expr);
    all.0
}

/// Whether `expr` has `&place` or `&mut place` in it.
pub(super) fn lends(expr: &Expr, place: &Path) -> bool {
    subexpressions(expr).into_iter().any(|own| match own {
        Expr::Reference(borrow) => Path::of(&borrow.expr).as_ref() == Some(place),
        _ => false,
    })
}

/// The variables and fields that `expr` names.
pub(super) fn places(expr: &Expr, scope: &Scope) -> impl Iterator<Item = Path> {
    let is_variable = |own: &Path| !is_item_name(&own.root) || scope.find(&own.root).is_some();
    subexpressions(expr).into_iter().filter_map(Path::of).filter(is_variable)
}

/// Whether running `later` may change the value of `operand`. It can only through a variable that it
/// or one of the function's `macros` names, since `operand` could not be read beside another borrow.
pub(super) fn may_change(
    later: &Expr,
    operand: &Expr,
    scope: &Scope,
    macros: &TokenStream,
) -> bool {
    let is_pure = |own: &&Expr| {
        is_simple(own)
            || matches!(
                own,
                Expr::Lit(_)
                    | Expr::Index(_)
                    | Expr::Field(_)
                    | Expr::Tuple(_)
                    | Expr::Paren(_)
                    | Expr::Unary(_)
                    | Expr::Binary(_)
                    | Expr::Cast(_)
            )
    };
    let looks_inside = subexpressions(operand).iter().any(|own| {
        matches!(own, Expr::Field(_) | Expr::Unary(_) | Expr::MethodCall(_) | Expr::Index(_))
    });
    let is_reached = |Path { root, .. }| {
        let name = root.unraw().to_string();
        let can_change =
            |own: &Variable| own.is_mutable || (looks_inside && own.reference != Some(false));
        (mentions(later, &name) || mentions(macros, &name))
            && scope.find(&root).is_none_or(can_change)
    };
    !subexpressions(later).iter().all(is_pure) && places(operand, scope).any(is_reached)
}

/// Whether a simple `length` may panic for sizes that fit in memory, where `header` would not have.
pub(super) fn may_panic(length: &Expr, header: &Expr, scope: &Scope) -> bool {
    let text = |expr: &Expr| expr.to_token_stream().to_string();
    let passed: Vec<String> = operands(&mut header.clone())
        .iter()
        .flat_map(|own| subexpressions(own.expr))
        .map(text)
        .collect();
    subexpressions(length).into_iter().any(|own| {
        let decisive = match own {
            Expr::Binary(syn::ExprBinary { op: BinOp::Sub(_), .. }) => own,
            Expr::Binary(syn::ExprBinary { op: BinOp::Div(_) | BinOp::Rem(_), right, .. }) => right,
            Expr::MethodCall(call) if call.method == "div_ceil" && call.args.len() == 1 => {
                &call.args[0]
            }
            _ => return false,
        };
        places(decisive, scope).next().is_some() && !passed.contains(&text(own))
    })
}

/// The place in `place.len()`.
pub(super) fn length_of(expr: &Expr) -> Option<Path> {
    let Expr::MethodCall(call) = expr else { return None };
    Path::of(&call.receiver).filter(|_| call.method == "len" && call.args.is_empty())
}

/// Calls `visit` on each `place.len()` in the simple operands of `items`.
pub(super) fn visit_lengths(items: &mut Expr, visit: impl FnMut(&mut Expr, Path)) {
    struct Lengths<F>(F);

    impl<F: FnMut(&mut Expr, Path)> VisitMut for Lengths<F> {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            match length_of(expr) {
                Some(place) => self.0(expr, place),
                None => visit_mut::visit_expr_mut(self, expr),
            }
        }
    }

    let mut lengths = Lengths(visit);
    for operand in operands(items).into_iter().filter(|own| is_simple(own.expr)) {
        lengths.visit_expr_mut(operand.expr);
    }
}

/// The places that `each` uses only for their length in its header, and whose types are not plainly
/// fit for a device.
pub(super) fn only_measured(each: &syn::ExprForLoop, scope: &Scope) -> Vec<Path> {
    let (mut rest, mut measured) = (each.clone(), Vec::new());
    visit_lengths(&mut rest.expr, |length, _| {
        measured.extend(places(length, scope));
        *length = Expr::PLACEHOLDER;
    });
    let used: Vec<Path> = places(&Expr::ForLoop(rest), scope).collect();
    let plain = Kind::Sequence(Box::new(Kind::Primitive));
    let is_plain = |place: &Path| {
        place.fields.is_empty() && scope.find(&place.root).is_some_and(|own| own.kind == plain)
    };
    measured.retain(|place| !is_plain(place) && !used.iter().any(|whole| whole.holds(place)));
    measured
}

/// The place that `value` is sure to borrow for as long as it lives, if that borrow is a shared one.
pub(super) fn shared_place(value: &Expr) -> Option<Path> {
    fn whole(part: &Expr) -> Option<Path> {
        if let Expr::Index(element) = bare(part) { whole(&element.expr) } else { Path::of(part) }
    }
    match bare(value) {
        Expr::Reference(borrow) if borrow.mutability.is_none() => whole(&borrow.expr),
        Expr::MethodCall(call) => match call.method.to_string().as_str() {
            "iter" | "chunks" | "chunks_exact" | "windows" => whole(&call.receiver),
            "enumerate" | "rev" | "copied" | "cloned" | "zip" | "skip" | "take" | "step_by"
            | "filter" => shared_place(&call.receiver),
            _ => None,
        },
        _ => None,
    }
}

/// Whether the launch-time analysis can work out `expr` exactly.
pub(super) fn is_simple(expr: &Expr) -> bool {
    let is_length = |expr: &Expr| length_of(bare(expr)).is_some();
    match bare(expr) {
        Expr::Lit(literal) => matches!(literal.lit, syn::Lit::Int(_)),
        Expr::Path(_) => true,
        Expr::Unary(unary) => is_simple(&unary.expr),
        Expr::Binary(both) => is_simple(&both.left) && is_simple(&both.right),
        // Anything else might be float arithmetic.
        Expr::Cast(cast) => Path::of(&cast.expr).is_some() || is_length(&cast.expr),
        Expr::MethodCall(call)
            if ["min", "max", "div_ceil", "saturating_sub"]
                .iter()
                .any(|name| call.method == name) =>
        {
            is_simple(&call.receiver) && call.args.len() == 1 && is_simple(&call.args[0])
        }
        _ => Path::of(expr).is_some() || is_length(expr),
    }
}
