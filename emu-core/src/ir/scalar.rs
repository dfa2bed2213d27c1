//! Rust's primitive types, the only types that a nest computes with.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A primitive type. Its values travel as `u64` *bits*: the low [`Scalar::bits`] bits of Rust's
/// representation, with zeros above.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    Usize,
    I8,
    I16,
    I32,
    I64,
    Isize,
    F16,
    F32,
    F64,
}

use Scalar::*;

impl Scalar {
    /// Every primitive type.
    pub const ALL: [Scalar; 14] =
        [Bool, U8, U16, U32, U64, Usize, I8, I16, I32, I64, Isize, F16, F32, F64];

    /// The type that Rust calls `name`.
    pub fn named(name: &str) -> Option<Scalar> {
        Scalar::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// Rust's name for the type.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 14] = [
            "bool", "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "f16",
            "f32", "f64",
        ];
        NAMES[self as usize]
    }

    /// The size in memory, which is also the alignment.
    pub const fn bytes(self) -> u32 {
        match self {
            Bool | U8 | I8 => 1,
            U16 | I16 | F16 => 2,
            U32 | I32 | F32 => 4,
            U64 | I64 | F64 => 8,
            Usize | Isize => usize::BITS / 8,
        }
    }

    /// The number of bits that carry the value.
    pub fn bits(self) -> u32 {
        if self == Bool { 1 } else { 8 * self.bytes() }
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, F16 | F32 | F64)
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | Isize)
    }

    /// Whether this is an integer type, which `bool` is not.
    pub fn is_integer(self) -> bool {
        self != Bool && !self.is_float()
    }

    /// Whether this is a 64-bit integer type, which costs a device several instructions a step.
    pub fn is_wide(self) -> bool {
        self.is_integer() && self.bits() == 64
    }

    /// The unsigned integer type of the same size.
    pub fn unsigned(self) -> Scalar {
        match self {
            Bool | U8 | I8 => U8,
            U16 | I16 | F16 => U16,
            U32 | I32 | F32 => U32,
            U64 | I64 | F64 => U64,
            Usize | Isize => Usize,
        }
    }

    /// The least value of an integer type or `bool`.
    pub fn least(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    /// The greatest value of an integer type or `bool`.
    pub fn greatest(self) -> i128 {
        self.least() + (1 << self.bits()) - 1
    }

    /// The bits of `number` wrapped into this integer type.
    pub fn wrap(self, number: i128) -> u64 {
        (number & ((1 << self.bits()) - 1)) as u64
    }

    /// The bits of the value at the start of `bytes`, which are in the device's order.
    pub fn read(self, bytes: &[u8]) -> u64 {
        bytes[..self.bytes() as usize].iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte))
    }

    /// The number that `bits` stand for in this integer type.
    pub fn number(self, bits: u64) -> i128 {
        let number = i128::from(bits);
        if number > self.greatest() { number - (1 << self.bits()) } else { number }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
