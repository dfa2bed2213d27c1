//! The shape of a row of the table: a signature, panics, and the name of a WGSL function.

use crate::ir::Scalar::{self, *};

/// A set of primitive types.
#[derive(Clone, Copy, Debug)]
pub struct Types(u16);

pub const UNSIGNED: Types = Types::of(&[U8, U16, U32, U64, Usize]);
pub const SIGNED: Types = Types::of(&[I8, I16, I32, I64, Isize]);
pub const INT: Types = UNSIGNED.or(SIGNED);
pub const FLOAT: Types = Types::of(&[F16, F32, F64]);
pub const NUMBER: Types = INT.or(FLOAT);
pub const BOOL: Types = Types::of(&[Bool]);
pub const ANY: Types = NUMBER.or(BOOL);

impl Types {
    pub const fn of(types: &[Scalar]) -> Types {
        match types {
            [] => Types(0),
            [first, rest @ ..] => Types(1 << *first as u16).or(Types::of(rest)),
        }
    }

    pub const fn or(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    pub fn contains(self, ty: Scalar) -> bool {
        self.0 & (1 << ty as u16) != 0
    }
}

/// The type of an argument or result, given the receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Same,
    /// The unsigned integer of the receiver's size.
    Unsigned,
    /// The signed integer of the receiver's size.
    Signed,
    Is(Scalar),
    /// Any integer type.
    Count,
    /// Any type, so long as every `Free` of the row has the same one.
    Free,
}

impl Slot {
    /// The slot's type, where `free` is the type of the last operand.
    pub fn resolve(self, receiver: Scalar, free: Scalar) -> Scalar {
        match self {
            Slot::Same => receiver,
            Slot::Unsigned => receiver.unsigned(),
            Slot::Signed => match receiver.unsigned() {
                U8 => I8,
                U16 => I16,
                U32 => I32,
                U64 => I64,
                _ => Isize,
            },
            Slot::Is(ty) => ty,
            Slot::Count | Slot::Free => free,
        }
    }
}

/// A panic, which applies to those receivers that the row called `test` takes.
#[derive(Clone, Copy, Debug)]
pub struct Panic {
    pub test: &'static str,
    pub message: &'static str,
    pub debug_only: bool,
}

impl Panic {
    pub const fn when(test: &'static str, message: &'static str) -> Panic {
        Panic { test, message, debug_only: false }
    }

    /// The same panic, under `debug_assertions` only.
    pub const fn in_debug(self) -> Panic {
        Panic { debug_only: true, ..self }
    }

    /// The same message for another test.
    pub const fn tested_by(self, test: &'static str) -> Panic {
        Panic { test, ..self }
    }
}

/// An operator or a method.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub name: &'static str,
    /// The name of its WGSL function, without type suffixes.
    pub stem: &'static str,
    pub receivers: Types,
    pub arguments: &'static [Slot],
    pub result: Slot,
    pub panics: &'static [Panic],
    pub of_std: bool,
    /// Whether it takes dozens of instructions on floats, unless under `fast_math`.
    pub is_slow: bool,
}

/// A method of std that never panics, computed by the WGSL function of the same name.
pub const fn row(
    name: &'static str,
    receivers: Types,
    arguments: &'static [Slot],
    result: Slot,
) -> Row {
    Row {
        name,
        stem: name,
        receivers,
        arguments,
        result,
        panics: &[],
        of_std: true,
        is_slow: false,
    }
}

impl Row {
    /// Computed by another row's function.
    pub const fn via(self, stem: &'static str) -> Row {
        Row { stem, ..self }
    }

    pub const fn panics(self, panics: &'static [Panic]) -> Row {
        Row { panics, ..self }
    }

    /// For the compiler's own use: not a method of std.
    pub const fn hidden(self) -> Row {
        Row { of_std: false, ..self }
    }

    pub const fn slow(self) -> Row {
        Row { is_slow: true, ..self }
    }

    pub fn result_type(&self, operands: &[Scalar]) -> Option<Scalar> {
        let (&receiver, arguments) = operands.split_first()?;
        let free = *operands.last()?;
        let fits = |(&slot, &ty): (&Slot, &Scalar)| {
            slot.resolve(receiver, free) == ty && (slot != Slot::Count || ty.is_integer())
        };
        let accepted = self.receivers.contains(receiver)
            && arguments.len() == self.arguments.len()
            && self.arguments.iter().zip(arguments).all(fits);
        accepted.then(|| self.result.resolve(receiver, free))
    }
}
