//! The iterator of a `#[gpu]` loop, whose bounds may be any Rust at all.

use crate::syntax::bare;
use crate::syntax::methods::{Meaning, meaning};
use crate::syntax::scope::Path;
use syn::Expr;

/// The bounds and counts in `items` that the host computes beforehand: those that do not `stay`.
pub(super) fn host_parts(items: &mut Expr, stay: fn(&Expr) -> bool) -> Vec<&mut Expr> {
    match items {
        Expr::Paren(inner) => host_parts(&mut inner.expr, stay),
        Expr::Group(inner) => host_parts(&mut inner.expr, stay),
        Expr::Reference(inner) => host_parts(&mut inner.expr, stay),
        Expr::Index(slice) => host_parts(&mut slice.index, stay),
        Expr::Range(range) => {
            let bounds = range.start.iter_mut().chain(&mut range.end).map(|bound| &mut **bound);
            bounds.filter(|bound| !stay(bound)).collect()
        }
        Expr::MethodCall(call)
            if matches!(meaning(&call.method.to_string(), call.args.len()), Meaning::Library) =>
        {
            let name = call.method.to_string();
            let counts = ["step_by", "skip", "take"].contains(&name.as_str())
                || name.contains("chunks")
                || name.contains("windows");
            let mut parts = host_parts(&mut call.receiver, stay);
            for argument in &mut call.args {
                match counts {
                    true => parts.extend(Some(argument).filter(|count| !stay(count))),
                    false => parts.extend(host_parts(argument, stay)),
                }
            }
            parts
        }
        _ => Vec::new(),
    }
}

/// Whether the launch-time analysis can work out `expr` exactly.
pub(super) fn is_simple(expr: &Expr) -> bool {
    let is_length = |expr: &Expr| matches!(bare(expr), Expr::MethodCall(call) if call.method == "len" && Path::of(&call.receiver).is_some());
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
