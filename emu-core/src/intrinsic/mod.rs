//! What each operation on primitives takes, gives, panics for, and is in WGSL.
//!
//! To add a method, give it a row in `table.rs` and a function of the same name in one of
//! `prelude/*.wgsl`. `template.rs` describes the notation of those files.

#[cfg(feature = "backend")]
mod join;
#[cfg(feature = "backend")]
mod literal;
#[cfg(feature = "backend")]
mod prelude;
mod row;
mod table;
#[cfg(feature = "backend")]
mod template;
#[cfg(test)]
mod tests;

#[cfg(feature = "backend")]
pub(crate) use join::join_for;
#[cfg(feature = "backend")]
pub use prelude::{Hiding, MissingType, NativeTypes, Prelude};

use crate::ir::{Op, Scalar};
use row::Row;
use serde::{Deserialize, Serialize};
use table::METHODS;

/// A row of the table of std's numeric methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Method(u16);

impl Method {
    /// The row called `name` that takes `operands` operands, its receiver included.
    pub fn named(name: &str, operands: usize) -> Option<Method> {
        Method::all().find(|method| method.name() == name && method.operands() == operands)
    }

    /// Every row that is a method of std.
    pub fn of_std() -> impl Iterator<Item = Method> {
        Method::all().filter(|method| method.row().of_std)
    }

    /// The method's name.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The number of operands, the receiver included.
    pub fn operands(self) -> usize {
        1 + self.row().arguments.len()
    }

    fn all() -> impl Iterator<Item = Method> {
        (0..METHODS.len() as u16).map(Method)
    }

    fn row(self) -> Row {
        METHODS[usize::from(self.0)]
    }
}

/// The type of `op`'s result, or `None` if it does not take these operands.
pub fn result_type(op: Op, operands: &[Scalar]) -> Option<Scalar> {
    table::row_of(op).result_type(operands)
}

/// Whether `op` takes dozens of instructions on floats, unless under `fast_math`.
#[cfg(feature = "backend")]
pub(crate) fn is_slow(op: Op) -> bool {
    matches!(op, Op::Div | Op::Rem) || table::row_of(op).is_slow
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
    let row = table::row_of(op);
    let failures = row.panics.iter().filter_map(|panic| {
        let test = Method::named(panic.test, 1 + row.arguments.len())
            .expect("a panic's test is a row with the operands of what it tests");
        test.row().receivers.contains(ty).then_some(Failure {
            test: Op::Method(test),
            message: panic.message,
            debug_only: panic.debug_only,
        })
    });
    failures.collect()
}
