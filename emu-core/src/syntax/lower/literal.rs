//! Literals. Where the code around one settles its type, the witness copy has it as it was written,
//! which costs rustc nothing and keeps its errors the same.

use super::expr::{NO_SUCH_TYPE, OTHER_TYPES};
use super::*;
use crate::ir::Scalar;
use crate::ir::source::{Literal, TypeRef};
use crate::syntax::bare;
use syn::Expr as Syn;

impl Lowerer<'_> {
    /// A literal, with its sign. `settled` gives the type that it has without a suffix, if that is
    /// known.
    pub(super) fn literal(
        &mut self,
        expr: &mut Syn,
        settled: impl FnOnce(Literal) -> Option<TypeRef>,
    ) -> Option<Expr> {
        let (literal, ty) = self.literal_value(expr)?;
        let ty = ty.map(TypeRef::Known).or_else(|| settled(literal)).unwrap_or_else(|| {
            let (span, extent) = (expr.span(), Extent::of(expr));
            let (slot, name) = self.slot(span, |name| quote_spanned!(span=> #name.number()));
            let kind = if matches!(literal, Literal::Integer(_)) { "integer" } else { "float" };
            let kind = syn::Ident::new(kind, span);
            let copy = quote_spanned!(span=> __emu_expected(#name, #name.#kind(#expr)));
            *expr = Syn::Verbatim(extent.stretched(copy));
            TypeRef::Slot(slot)
        });
        Some(Expr::Literal(literal, ty))
    }

    /// Two operands or bounds, each by `lower`. If they `are_alike`, they have one type.
    pub(super) fn pair(
        &mut self,
        [left, right]: [&mut Syn; 2],
        are_alike: bool,
        lower: fn(&mut Self, &mut Syn) -> Expr,
    ) -> [Expr; 2] {
        let mut side = |side: &mut Syn, may_follow: bool| {
            let literal = may_follow.then(|| self.literal(side, |_| Some(TypeRef::Neighbour)));
            literal.flatten().unwrap_or_else(|| lower(self, side))
        };
        [side(left, are_alike && signed_literal(right).is_none()), side(right, are_alike)]
    }

    /// The value of a literal and the type that it spells out.
    pub(super) fn literal_value(&mut self, expr: &Syn) -> Option<(Literal, Option<Scalar>)> {
        let (sign, literal) = signed_literal(expr)?;
        let ty = Scalar::named(literal.suffix());
        let float = |digits: &str| {
            Some(Literal::Float(
                digits.parse::<f32>().ok()? * sign as f32,
                digits.parse::<f64>().ok()? * sign as f64,
            ))
        };
        let value = match literal {
            _ if ty.is_none() && !literal.suffix().is_empty() => None,
            syn::Lit::Bool(truth) => {
                return Some((Literal::Integer(truth.value.into()), Some(Scalar::Bool)));
            }
            syn::Lit::Byte(byte) => {
                return Some((Literal::Integer(byte.value().into()), Some(Scalar::U8)));
            }
            syn::Lit::Int(digits) if ty.is_some_and(Scalar::is_float) => {
                float(digits.base10_digits())
            }
            syn::Lit::Int(digits) => {
                digits.base10_parse::<i128>().ok().map(|number| Literal::Integer(number * sign))
            }
            syn::Lit::Float(digits) => float(digits.base10_digits()),
            _ => None,
        };
        Some((
            value.unwrap_or_else(|| {
                self.errors.add(literal, NO_SUCH_TYPE, OTHER_TYPES);
                Literal::Integer(0)
            }),
            ty,
        ))
    }
}

fn signed_literal(expr: &Syn) -> Option<(i128, &syn::Lit)> {
    match bare(expr) {
        Syn::Lit(literal) => Some((1, &literal.lit)),
        Syn::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. })
            if let Syn::Lit(literal) = bare(expr) =>
        {
            Some((-1, &literal.lit))
        }
        _ => None,
    }
}
