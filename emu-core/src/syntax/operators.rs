//! Rust's operator traits.

use crate::ir::Op;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::BinOp;

/// An operator trait. Generated code names it by its position in [`OperatorTrait::all`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OperatorTrait {
    pub op: Op,
    pub assigns: bool,
}

const ARITHMETIC: [(&str, Op); 10] = [
    ("Add", Op::Add),
    ("Sub", Op::Sub),
    ("Mul", Op::Mul),
    ("Div", Op::Div),
    ("Rem", Op::Rem),
    ("BitAnd", Op::And),
    ("BitOr", Op::Or),
    ("BitXor", Op::Xor),
    ("Shl", Op::Shl),
    ("Shr", Op::Shr),
];
const OTHERS: [(&str, Op); 5] = [
    ("Ord", Op::Max),
    ("Neg", Op::Neg),
    ("Not", Op::Not),
    ("PartialEq", Op::Eq),
    ("PartialOrd", Op::Lt),
];

impl OperatorTrait {
    /// Each with its name.
    pub fn all() -> impl Iterator<Item = (String, OperatorTrait)> {
        let plain =
            ARITHMETIC.into_iter().chain(OTHERS).map(|(name, op)| (name.to_owned(), op, false));
        let assigning =
            ARITHMETIC.into_iter().map(|(name, op)| (format!("{name}Assign"), op, true));
        plain.chain(assigning).map(|(name, op, assigns)| (name, OperatorTrait { op, assigns }))
    }

    /// The trait behind an operation.
    pub fn of(op: Op, assigns: bool) -> OperatorTrait {
        let op = match op {
            Op::Ne => Op::Eq,
            Op::Le | Op::Gt | Op::Ge => Op::Lt,
            op => op,
        };
        OperatorTrait { op, assigns }
    }

    pub fn number(self) -> usize {
        Self::all().position(|(_, operator)| operator == self).expect("it is one of them")
    }

    /// The name of the method that defines it.
    fn method(self) -> String {
        match (self.op, self.op.name().expect("operators have names")) {
            (Op::Lt, _) => "partial_cmp".to_owned(),
            (Op::Max, _) => "cmp".to_owned(),
            (_, name) if self.assigns => format!("{name}_assign"),
            (_, name) => name.to_owned(),
        }
    }
}

/// The operation of a binary operator and whether it assigns; `None` for `&&` and `||`.
pub(super) fn binary(op: &BinOp) -> Option<(Op, bool)> {
    Some(match op {
        BinOp::Add(_) => (Op::Add, false),
        BinOp::Sub(_) => (Op::Sub, false),
        BinOp::Mul(_) => (Op::Mul, false),
        BinOp::Div(_) => (Op::Div, false),
        BinOp::Rem(_) => (Op::Rem, false),
        BinOp::BitAnd(_) => (Op::And, false),
        BinOp::BitOr(_) => (Op::Or, false),
        BinOp::BitXor(_) => (Op::Xor, false),
        BinOp::Shl(_) => (Op::Shl, false),
        BinOp::Shr(_) => (Op::Shr, false),
        BinOp::Eq(_) => (Op::Eq, false),
        BinOp::Ne(_) => (Op::Ne, false),
        BinOp::Lt(_) => (Op::Lt, false),
        BinOp::Le(_) => (Op::Le, false),
        BinOp::Gt(_) => (Op::Gt, false),
        BinOp::Ge(_) => (Op::Ge, false),
        BinOp::AddAssign(_) => (Op::Add, true),
        BinOp::SubAssign(_) => (Op::Sub, true),
        BinOp::MulAssign(_) => (Op::Mul, true),
        BinOp::DivAssign(_) => (Op::Div, true),
        BinOp::RemAssign(_) => (Op::Rem, true),
        BinOp::BitAndAssign(_) => (Op::And, true),
        BinOp::BitOrAssign(_) => (Op::Or, true),
        BinOp::BitXorAssign(_) => (Op::Xor, true),
        BinOp::ShlAssign(_) => (Op::Shl, true),
        BinOp::ShrAssign(_) => (Op::Shr, true),
        _ => return None,
    })
}

/// The traits with one method that loops find as they find operators, and that method.
const LOOKED_UP: [(&str, &str); 3] =
    [("Index", "index"), ("IndexMut", "index_mut"), ("From", "from")];

/// The number by which generated code names a trait that loops look up by type, and its method.
pub(super) fn looked_up(name: &str) -> Option<(usize, String)> {
    let operators = OperatorTrait::all().map(|(name, operator)| (name, operator.method()));
    let all = operators.chain(LOOKED_UP.map(|(name, method)| (name.to_owned(), method.to_owned())));
    all.enumerate().find(|(_, (its, _))| its == name).map(|(number, (_, method))| (number, method))
}

/// The `impl`s of the runtime's `Has`.
pub(super) fn has_impls() -> TokenStream {
    let names = OperatorTrait::all().map(|own| own.0).chain(LOOKED_UP.map(|own| own.0.to_owned()));
    let impls = names.enumerate().map(|(number, name)| {
        let own = format_ident!("{name}");
        let bounds = match name.as_str() {
            "Ord" => quote!(L: Ord),
            "Neg" | "Not" => quote!(L: ::core::ops::#own),
            "PartialEq" | "PartialOrd" => quote!(L: #own<R>),
            "From" => quote!(L: Sized, R: Into<L>),
            _ => quote!(L: ::core::ops::#own<R>, R: Sized),
        };
        quote!(impl<L: ?Sized, R: ?Sized> Has<#number, R> for L where #bounds {})
    });
    impls.collect()
}
