//! A `collect` whose length is known beforehand becomes a loop that fills a blank vector by index.
//! Unlike one that pushes, such a loop fuses with others, and its vector can stay on the device.

use super::chain::Chain;
use super::header::is_simple;
use crate::syntax::kind::Kind;
use crate::syntax::scope::single_name;
use crate::syntax::scope::{Path, Scope, bindings};
use crate::syntax::{bare, hidden_at, last_name, mentions, private};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt, parse_quote, parse_quote_spanned};

/// The items of `let name = items.collect();`, if their number is known and the vector's type is
/// spelled out.
pub(super) fn items<'l>(local: &'l mut syn::Local, scope: &Scope) -> Option<&'l mut Expr> {
    parts(local)?;
    let Expr::MethodCall(call) = &mut *local.init.as_mut()?.expr else { return None };
    outline(&call.receiver, scope).map(|_| &mut *call.receiver)
}

/// The chain of a `let` that has [`items`], and what is left of that `let`. The chain fills the
/// user's own variable, unless it or its `condition` may need an older thing of that name.
pub(super) fn extract(
    local: &syn::Local,
    condition: Option<&Expr>,
    scope: &Scope,
    number: usize,
) -> Option<(Chain, Option<Stmt>)> {
    let ((own, ty, call), attributes) = (parts(local)?, &local.attrs);
    let (items, span) = (&*call.receiver, call.method.span());
    let closures = scope.variables.iter().filter_map(|variable| variable.closure.as_ref());
    let closures: Vec<Expr> = closures.map(|known| Expr::Closure(known.1.clone())).collect();
    let is_free = !closures.iter().chain(condition).chain([items]).any(|user| may_use(user, own));
    let name = if is_free { own.clone() } else { hidden_at(format_args!("result{number}"), span) };
    let (own_attributes, pattern) = (attributes.iter().filter(|_| is_free), &local.pat);
    // An element that cannot go to the device is then reported in one place.
    let (span, outline) = (name.span(), outline(items, scope)?);
    let blank = if last_name(&ty.path) == "Vec" { BLANK_VEC } else { BLANK_GPU_VEC };
    let (private, blank) = (private(span), syn::Ident::new(blank, span));
    let start = parse_quote_spanned! {span=>
        #(#own_attributes)* let mut #name: #ty = #private::chain::#blank(#outline);
    };
    let span = call.method.span();
    let [position, item] = ["position", "item"].map(|name| hidden_at(name, span));
    let mut filled = name.clone();
    filled.set_span(name.span().located_at(span));
    let mut each: syn::ExprForLoop =
        parse_quote_spanned!(span=> for (#position, #item) in () { #filled[#position] = #item; });
    *each.expr = parse_quote_spanned!(span=> #items.enumerate());
    let rest = (!is_free).then(|| parse_quote!(#(#attributes)* let #pattern = #name;));
    Some((Chain { start: Some(start), each }, rest))
}

/// Whether a bound has the same value in the outline as in the loop. There, nothing may tell rustc
/// the type of a literal, which is then an `i32`.
pub(super) fn can_repeat(bound: &Expr) -> bool {
    fn has_type(expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Lit(literal) => !literal.lit.suffix().is_empty(),
            Expr::Unary(unary) => has_type(&unary.expr),
            Expr::Binary(both) => {
                let is_shift = matches!(both.op, syn::BinOp::Shl(_) | syn::BinOp::Shr(_));
                has_type(&both.left) || (!is_shift && has_type(&both.right))
            }
            _ => true,
        }
    }
    is_simple(bound) && (has_type(bound) || small_number(bound).is_some())
}

fn small_number(expr: &Expr) -> Option<i32> {
    let Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(digits), .. }) = bare(expr) else {
        return None;
    };
    digits.base10_parse().ok()
}

const BLANK_VEC: &str = "blank_vec";
const BLANK_GPU_VEC: &str = "blank_gpu_vec";

/// The function that `value` calls and its outline, if it makes a blank vector.
fn blank(value: &Expr) -> Option<(String, &Expr)> {
    let Expr::Call(call) = value else { return None };
    let Expr::Path(function) = &*call.func else { return None };
    let name = last_name(&function.path);
    ([BLANK_VEC, BLANK_GPU_VEC].contains(&name.as_str()) && mentions(function, "__private"))
        .then_some((name, call.args.first()?))
}

/// The outline of `value`, if that makes a blank vector and none of its adaptors can panic.
pub(super) fn plain_outline(value: &Expr) -> Option<&Expr> {
    fn may_panic(outline: &Expr) -> bool {
        match bare(outline) {
            Expr::MethodCall(call) => {
                let is_positive = call.args.first().and_then(small_number) > Some(0);
                (NEED_A_SIZE.iter().any(|name| call.method == name) && !is_positive)
                    || may_panic(&call.receiver)
                    || call.args.iter().any(may_panic)
            }
            Expr::Reference(inner) => may_panic(&inner.expr),
            other => matches!(other, Expr::Index(_)),
        }
    }
    blank(value).map(|(_, outline)| outline).filter(|outline| !may_panic(outline))
}

/// If `value` makes a blank `Vec`, one with a single element and the length that it would have had.
pub(super) fn folded(value: &Expr) -> Option<(Expr, Expr)> {
    let (_, outline) = blank(value).filter(|(name, _)| name == BLANK_VEC)?;
    let Expr::Call(syn::ExprCall { func, paren_token, .. }) = value else { return None };
    let private = private(Span::call_site());
    let one = parse_quote_spanned!(paren_token.span=> #func(0..1));
    Some((one, parse_quote!(#private::chain::count(#outline))))
}

/// The name, the vector's type and the call of `let name = items.collect();`.
fn parts(local: &syn::Local) -> Option<(&syn::Ident, &syn::TypePath, &syn::ExprMethodCall)> {
    let init = local.init.as_ref().filter(|init| init.diverge.is_none())?;
    let Expr::MethodCall(call) = &*init.expr else { return None };
    let given = call.turbofish.as_ref().map(|given| given.args.first());
    let ty = match (&local.pat, given) {
        (syn::Pat::Type(typed), None) => &*typed.ty,
        (syn::Pat::Ident(_), Some(Some(syn::GenericArgument::Type(ty)))) => ty,
        _ => return None,
    };
    let syn::Type::Path(path) = ty else { return None };
    let is_vector = matches!(Kind::of_type(ty), Kind::Sequence(_));
    (is_vector && call.method == "collect" && call.args.is_empty()).then_some((
        &single_name(&local.pat)?.ident,
        path,
        call,
    ))
}

/// The methods that panic if their argument is zero.
const NEED_A_SIZE: [&str; 4] = ["step_by", "chunks", "chunks_exact", "windows"];

/// An iterator that is as long as `items`, but uses only the lengths of slices and calls nothing.
fn outline(items: &Expr, scope: &Scope) -> Option<TokenStream> {
    let call = match bare(items) {
        Expr::Range(range) => return range.start.is_some().then(|| quote!((#range))),
        Expr::MethodCall(call) => call,
        _ => return None,
    };
    let syn::ExprMethodCall { receiver, method, args, .. } = call;
    let inner = match (method.to_string().as_str(), args.len()) {
        ("map", 1) | ("copied" | "cloned" | "enumerate" | "rev", 0) => {
            return outline(receiver, scope);
        }
        ("zip", 1) => {
            let other = outline(&args[0], scope).or_else(|| units(&args[0], scope))?;
            return outline(receiver, scope).map(|own| quote!(#own.zip(#other)));
        }
        ("skip" | "take" | "step_by", 1) => outline(receiver, scope)?,
        ("iter", 0) | ("chunks" | "chunks_exact" | "windows", 1) => units(receiver, scope)?,
        _ => return None,
    };
    Some(quote!(#inner.#method(#args)))
}

/// A slice of `()` that is as long as `slice`. A type that is out of sight may be the user's own,
/// whose `iter` need not agree with its `len`.
fn units(slice: &Expr, scope: &Scope) -> Option<TokenStream> {
    matches!(scope.kind(slice), Kind::Sequence(_)).then_some(())?;
    match bare(slice) {
        Expr::Reference(borrow) => units(&borrow.expr, scope),
        Expr::Index(part) if matches!(bare(&part.index), Expr::Range(_)) => {
            let expr = Box::new(Expr::Verbatim(units(&part.expr, scope)?));
            let part = syn::ExprIndex { expr, ..part.clone() };
            Some(quote!((&#part)))
        }
        other => {
            let (private, path) = (private(Span::call_site()), Path::of(other)?);
            Some(quote!(#private::chain::units(#path.len())))
        }
    }
}

/// Whether `name` stands in `expr`, other than in a closure that has it as a parameter.
fn may_use(expr: &Expr, name: &syn::Ident) -> bool {
    struct Unbound<'a>(&'a syn::Ident);

    impl VisitMut for Unbound<'_> {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            if let Expr::Closure(closure) = expr
                && closure.inputs.iter().flat_map(bindings).any(|own| own.ident == *self.0)
            {
                *expr = parse_quote!(());
            }
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    let mut expr = expr.clone();
    Unbound(name).visit_expr_mut(&mut expr);
    mentions(expr, &name.unraw().to_string())
}
