//! What each operation on primitives takes, gives, panics for, and is in WGSL.

use crate::ir::{FloatMode, Op, Scalar};
use serde::{Deserialize, Serialize};

/// A row of the table of std's numeric methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Method(u16);

impl Method {
    /// The row called `name` that takes `operands` operands, its receiver included.
    pub fn named(name: &str, operands: usize) -> Option<Method> {
        todo!("{name} {operands}")
    }

    /// Every row that is a method of std.
    pub fn of_std() -> impl Iterator<Item = Method> {
        std::iter::empty()
    }

    /// The method's name.
    pub fn name(self) -> &'static str {
        todo!()
    }
}

/// The type of `op`'s result, or `None` if it does not take these operands.
pub fn result_type(op: Op, operands: &[Scalar]) -> Option<Scalar> {
    todo!("{op:?} {operands:?}")
}

/// One way in which an operation panics in Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Takes the operation's operands, and gives whether it panics.
    pub test: Op,
    /// Rust's message. `{0}`, `{1}` and `{2}` stand for the operands, as `{:?}` prints them.
    pub message: &'static str,
    /// Whether it panics only under `debug_assertions`.
    pub debug_only: bool,
}

/// The panics of `op` on a first operand of type `ty`, in the order in which Rust tests them.
pub fn failures(op: Op, ty: Scalar) -> Vec<Failure> {
    todo!("{op:?} {ty}")
}

/// The optional types that a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NativeTypes {
    /// `u64` and `i64`. Without them they are emulated.
    pub int64: bool,
    /// `f64`.
    pub float64: bool,
}

/// The device lacks a type that the shader needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the device has no {0}")]
pub struct MissingType(pub Scalar);

/// The start of a shader: its `enable` directives, and the functions that it asked for.
///
/// The shader must define `fn opaque_zero() -> u32`, a zero that the driver cannot see through.
#[derive(Debug)]
pub struct Prelude(NativeTypes);

impl Prelude {
    /// An empty prelude for a device with these types.
    pub fn new(native: NativeTypes) -> Prelude {
        Prelude(native)
    }

    /// The WGSL type that holds a `ty`.
    pub fn type_name(&mut self, ty: Scalar) -> &'static str {
        todo!("{ty} {:?}", self.0)
    }

    /// An expression, valid in a function's body, for the `ty` with these bits.
    pub fn literal(&mut self, ty: Scalar, bits: u64) -> String {
        todo!("{ty} {bits}")
    }

    /// The name of the function that computes `op`, which is added if it is new.
    pub fn function(&mut self, op: Op, operands: &[Scalar], mode: FloatMode) -> String {
        todo!("{op:?} {operands:?} {mode:?}")
    }

    /// The name of an identity function on the float type `ty` that the driver cannot see through.
    pub fn hide(&mut self, ty: Scalar) -> String {
        todo!("{ty}")
    }

    /// The text, with functions in a deterministic order.
    pub fn finish(self) -> Result<String, MissingType> {
        todo!()
    }
}
