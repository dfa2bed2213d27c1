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
