//! Recognises the expressions that change a place by an operation that can be regrouped.

use crate::syntax::{bare, last_name};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, parse_quote};

pub(super) struct Update<'a> {
    pub place: &'a Expr,
    /// As the runtime spells it.
    pub op: char,
    /// Whether an integer's overflow may panic.
    pub is_checked: bool,
    pub amount: &'a Expr,
    form: Form<'a>,
}

enum Form<'a> {
    /// `place += amount`
    Compound(&'a BinOp),
    /// `place = place + amount`
    Binary(&'a BinOp),
    /// `place = place.max(amount)`
    Method(&'a syn::ExprMethodCall),
    /// `place = true`
    Flag,
    /// A step of a chain's `sum` or `product`.
    Chain(&'a syn::ExprCall),
}

const METHODS: [(&str, char); 5] = [
    ("min", '<'),
    ("max", '>'),
    ("wrapping_add", '+'),
    ("wrapping_sub", '-'),
    ("wrapping_mul", '*'),
];

impl<'a> Update<'a> {
    pub fn of(expr: &'a Expr) -> Option<Update<'a>> {
        let (place, op, amount, form): (&Expr, _, &Expr, _) = match expr {
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) if assigns(op) => {
                (left, spelling(op)?, right, Form::Compound(op))
            }
            Expr::Call(call) => {
                let step = chain_step(call)?;
                let op = [("sum", '+'), ("product", '*')].into_iter().find(|own| own.0 == step)?.1;
                let Expr::Reference(place) = &call.args[0] else { return None };
                (&place.expr, op, &call.args[1], Form::Chain(call))
            }
            Expr::Assign(syn::ExprAssign { left, right: value, .. }) => match bare(value) {
                Expr::Binary(syn::ExprBinary { left: old, op, right, .. })
                    if is_same(left, old) =>
                {
                    (left, spelling(op)?, right, Form::Binary(op))
                }
                Expr::MethodCall(call) if is_same(left, &call.receiver) => {
                    let op = METHODS.into_iter().find(|own| call.method == own.0)?.1;
                    (left, op, call.args.first()?, Form::Method(call))
                }
                Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(truth), .. }) => {
                    (left, if truth.value { '|' } else { '&' }, value, Form::Flag)
                }
                _ => return None,
            },
            _ => return None,
        };
        let is_checked = !matches!(form, Form::Method(_) | Form::Flag);
        Some(Update { place, op, is_checked, amount, form })
    }

    /// Whether the place is spelled out a second time.
    pub fn repeats_place(&self) -> bool {
        matches!(self.form, Form::Binary(_) | Form::Method(_))
    }

    /// The place's value. If rustc refuses the method on a literal of no known type, then this has
    /// that same error, which silences those about the rest of the copy.
    pub fn start(&self, is_primitive: bool) -> TokenStream {
        match (self.place, &self.form) {
            (place @ Expr::Path(_), Form::Method(syn::ExprMethodCall { method, .. }))
                if is_primitive =>
            {
                quote!(if false { #place.#method(#place) } else { #place })
            }
            (place, _) => quote!(#place),
        }
    }

    /// The same update of another place by another amount.
    pub fn applied(&self, place: &syn::Ident, amount: &Expr) -> TokenStream {
        match self.form {
            Form::Compound(op) => quote!(#place #op #amount),
            Form::Binary(op) => quote!(#place = #place #op (#amount)),
            Form::Method(call) => {
                let mut old = place.clone();
                old.set_span(place.span().located_at(call.receiver.span()));
                let (receiver, args) = (parse_quote!(#old), parse_quote!(#amount));
                let call = syn::ExprMethodCall { receiver, args, ..call.clone() };
                quote!(#place = #call)
            }
            Form::Flag => quote!(#place = #amount),
            Form::Chain(call @ syn::ExprCall { func, .. }) => {
                quote_spanned!(call.span()=> #func(&mut #place, #amount))
            }
        }
    }
}

pub(super) fn is_same(a: &Expr, b: &Expr) -> bool {
    bare(a).to_token_stream().to_string() == bare(b).to_token_stream().to_string()
}

/// Whether it is `+=` or the like.
pub(super) fn assigns(op: &BinOp) -> bool {
    let compares = matches!(op, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Le(_) | BinOp::Ge(_));
    !compares && op.to_token_stream().to_string().ends_with('=')
}

/// How the runtime spells an operator, with or without its `=`.
fn spelling(op: &BinOp) -> Option<char> {
    let text = op.to_token_stream().to_string();
    let mut marks = text.strip_suffix('=').unwrap_or(&text).chars();
    marks.next().filter(|mark| "+-*&|^".contains(*mark) && marks.next().is_none())
}

/// The name of a function of the runtime's `chain` module, which a chain's loop calls.
pub(super) fn chain_step(call: &syn::ExprCall) -> Option<String> {
    let Expr::Path(function) = &*call.func else { return None };
    function
        .path
        .segments
        .iter()
        .any(|own| own.ident == "__private")
        .then(|| last_name(&function.path))
}
