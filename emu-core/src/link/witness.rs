//! What the generated Rust tells the linker: the code, and rustc's answers about its types.

use crate::fault::Raise;
use crate::ir::{Op, Shape, Type};
use std::sync::Arc;

/// A run of loops or a helper, for one choice of generic arguments.
#[derive(Debug)]
pub struct Unit {
    /// The encoded source tree.
    pub source: &'static [u8],
    /// The WGSL of each payload, with its holes.
    pub payloads: &'static [&'static str],
    /// The answer for each of the source's slots.
    pub witnesses: Vec<Witness>,
    /// Panics at one of the source's spots.
    pub raise: Raise,
    /// For a method, the full name of its receiver's type.
    pub owner: Option<&'static str>,
    /// Whether its crate has `debug_assertions`.
    pub debug: bool,
}

/// Gives a helper's unit, or `None` if the function that Rust calls has no `#[gpu_fn]`.
pub type Describe = fn() -> Option<Unit>;

/// One thing that only rustc knows.
#[derive(Debug)]
pub enum Witness {
    /// The type of an expression.
    Type(Type),
    /// The type of a captured variable.
    Data(DataType),
    /// A constant, and its bytes on the device.
    Constant(DataType, Vec<u8>),
    /// The type of a struct that a loop makes, or of what a `None` in a variable makes way for.
    Made(DataType),
    /// A `None` whose `Some` would hold more than data, such as a reference.
    NoReference,
    /// The helper that a call or an operator reaches.
    Callee(Describe),
    /// The answer to a question about types.
    Holds(bool),
    /// An operator or method that means what it does in std, or whose operands are generic.
    Std,
}

/// The type of something that a loop uses from outside.
#[derive(Clone, Debug)]
pub struct DataType {
    /// The value's type, or that of the sequence's elements.
    pub element: Type,
    /// Whether it is a slice, a vector or the like.
    pub sequence: bool,
    /// Whether the variable itself is a reference.
    pub reference: bool,
    /// Whether it can be changed through a mutable borrow of the variable.
    pub writable: bool,
    /// What it holds, if it is a container. Its own element is then `()`.
    pub parts: Option<Parts>,
}

/// What a container holds.
#[derive(Clone, Debug)]
pub enum Parts {
    /// The fields of a struct. One that cannot go to the device has the name of its type instead.
    Fields(Arc<Shape>, Vec<Result<DataType, &'static str>>),
    /// A sequence of vectors: all their elements, the start and length of each, and their layout.
    Rows(Box<[DataType; 3]>),
}

impl DataType {
    /// A variable that is itself a value, or a sequence of them.
    pub fn owned(element: Type, sequence: bool) -> DataType {
        DataType { element, sequence, reference: false, writable: true, parts: None }
    }

    /// A variable that is itself a container.
    pub fn container(parts: Parts) -> DataType {
        let unit = Type::Record(Shape::tuple(), [].into());
        DataType { parts: Some(parts), ..DataType::owned(unit, false) }
    }

    /// A container that is a struct, with the `names` and `types` of its fields.
    pub fn of_fields(
        name: &'static str,
        names: &'static [&'static str],
        types: Vec<Result<DataType, &'static str>>,
        with_deref: Option<&'static str>,
    ) -> DataType {
        // With no id it would pass for a tuple, and be compared as one whatever its own `impl`s say.
        let id = Some(std::any::TypeId::of::<Parts>());
        let shape = Shape { name, id, fields: names, with_deref, ..Shape::default() };
        DataType::container(Parts::Fields(Arc::new(shape), types))
    }
}

/// An operator between two values of one user type.
#[derive(Debug)]
pub struct Overload {
    /// The operator. `Eq` stands for `PartialEq`, `Lt` for `PartialOrd` and `Max` for `Ord`.
    pub op: Op,
    /// Whether this is the assigning form, such as `+=`.
    pub assigns: bool,
    /// Its body, or `None` for a derived comparison.
    pub describe: Option<Describe>,
}
