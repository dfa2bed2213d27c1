//! Operations on primitives.

use super::Scalar;
use crate::intrinsic::Method;
use serde::{Deserialize, Serialize};

/// A pure operation with Rust's meaning. Every one is total: integers wrap, shift counts are
/// masked, and where Rust would panic the result is some value of the type. The panics are listed
/// apart, by [`crate::intrinsic::failures`].
///
/// The operations that analyses reason about have variants; the rest are [`Op::Method`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Not,
    And,
    Or,
    Xor,
    /// The count has any integer type.
    Shl,
    /// The count has any integer type.
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Min,
    Max,
    /// `(condition, if_true, if_false)`.
    Select,
    /// `as`, also from `bool` to an integer and between `f16` and the others.
    Cast(Scalar),
    /// The first (0) or second (1) `u32` of the operand's bits.
    Word(u8),
    /// The value whose bits are one `u32` or, for 64-bit types, two. Excess bits are ignored.
    FromWords(Scalar),
    Method(Method),
}

impl Op {
    /// The operations that have a variant, under the names of std's methods for them.
    const NAMED: [(&str, usize, Op); 20] = [
        ("add", 2, Op::Add),
        ("sub", 2, Op::Sub),
        ("mul", 2, Op::Mul),
        ("div", 2, Op::Div),
        ("rem", 2, Op::Rem),
        ("neg", 1, Op::Neg),
        ("not", 1, Op::Not),
        ("bitand", 2, Op::And),
        ("bitor", 2, Op::Or),
        ("bitxor", 2, Op::Xor),
        ("shl", 2, Op::Shl),
        ("shr", 2, Op::Shr),
        ("eq", 2, Op::Eq),
        ("ne", 2, Op::Ne),
        ("lt", 2, Op::Lt),
        ("le", 2, Op::Le),
        ("gt", 2, Op::Gt),
        ("ge", 2, Op::Ge),
        ("min", 2, Op::Min),
        ("max", 2, Op::Max),
    ];

    /// The operator that std's method `name` with this many operands stands for.
    pub(crate) fn named(name: &str, operands: usize) -> Option<Op> {
        Op::NAMED.iter().find(|row| (row.0, row.1) == (name, operands)).map(|row| row.2)
    }

    /// The name of std's method for this operation, if it has one.
    pub(crate) fn name(self) -> Option<&'static str> {
        match self {
            Op::Method(method) => Some(method.name()),
            _ => Op::NAMED.iter().find(|row| row.2 == self).map(|row| row.0),
        }
    }

    /// The comparison that gives the same with its operands swapped.
    pub(crate) fn mirrored(self) -> Op {
        match self {
            Op::Lt => Op::Gt,
            Op::Le => Op::Ge,
            Op::Gt => Op::Lt,
            Op::Ge => Op::Le,
            other => other,
        }
    }

    pub(crate) fn is_comparison(self) -> bool {
        matches!(self, Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge)
    }
}

/// How closely a loop's float arithmetic follows the host's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatMode {
    /// Products may fuse with sums, and accumulations may be regrouped.
    #[default]
    Faithful,
    /// Nothing is fused or regrouped.
    Exact,
    /// The device's own operations.
    Fast,
}
