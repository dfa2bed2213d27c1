//! What expressions stand for while they are linked.

use super::library::Iter;
use super::{Describe, Frame};
use crate::fault::Raise;
use crate::ir::source::{Closure, Spot};
use crate::ir::*;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone)]
pub(super) enum Val {
    Scalar(Value),
    /// A struct, tuple or enum, with the parts of [`Type::Record`].
    Record(Arc<Shape>, Vec<Val>),
    Array(Vec<Val>),
    /// A reference, and whether it is mutable.
    Ref(Place, bool),
    Range(Range),
    Iter(Iter),
    Closure(Rc<Closure>, Rc<Frame>),
    Function(Describe),
    /// What a `None` holds if that has no [`Type`]. Where paths meet, it takes the others' form.
    Missing,
}

#[derive(Clone, Copy)]
pub(super) struct Range {
    pub start: Option<Value>,
    pub end: Option<Value>,
    pub inclusive: bool,
    pub overflow: Option<Overflow>,
}

/// Where `start..` passes the greatest number of its type.
#[derive(Clone, Copy)]
pub(super) struct Overflow {
    pub raise: Raise,
    pub spot: u32,
    /// Whether it panics there, as under `debug_assertions`, rather than wrap.
    pub is_checked: bool,
}

#[derive(Clone)]
pub(super) enum Place {
    /// A temporary, or a binding that never changes.
    Value(Rc<Val>),
    Stored(Stored),
    /// The first element and the length.
    Slice(Stored, Value),
    /// A mutable binding that holds references; see [`super::slots`].
    Slots(Rc<Val>),
    /// A mutable binding of an iterator, and how many items have been taken from its source.
    Cursor(Rc<Iter>, Var),
    /// A struct from outside, each of whose fields has a place of its own.
    Fields(Arc<Shape>, Rc<[Place]>),
    /// A field that is not on the device, and the reason to give if it is used.
    Absent(Rc<str>),
}

/// Plain data in memory.
#[derive(Clone)]
pub(super) struct Stored {
    pub ty: Type,
    pub home: Home,
    pub address: Value,
    /// Whether every index on the way here was in range.
    pub valid: Value,
    /// See [`Access::padding`].
    pub padding: u8,
    pub spot: Option<Spot>,
    /// Where it is instead if this is not valid, when a run-time condition chose between variables.
    pub or: Option<Rc<Stored>>,
}

impl Stored {
    /// This and each place that it may be instead.
    pub fn choices(&self) -> impl Iterator<Item = &Stored> {
        std::iter::successors(Some(self), |stored| stored.or.as_deref())
    }

    /// Whether its choices are arrays of different lengths, which Rust has coerced to a slice.
    pub fn is_uneven(&self) -> bool {
        self.choices().any(|choice| choice.ty.layout() != self.ty.layout())
    }

    /// Applies `f` to each of the [`Stored::choices`].
    pub fn map(&self, f: &mut dyn FnMut(&Stored) -> Stored) -> Stored {
        let own = f(self);
        Stored { or: self.or.as_ref().map(|other| Rc::new(other.map(f))), ..own }
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Home {
    Buffer(BufferId),
    /// One variable for each of the type's leaves, all indexed by the address.
    Vars(Rc<[Var]>),
    /// The sequence of vectors with this number; see [`super::rows`]. The address numbers the row.
    Rows(usize),
}

impl From<Val> for Place {
    fn from(value: Val) -> Place {
        Place::Value(Rc::new(value))
    }
}

impl Val {
    /// How many values it is made of, itself among them.
    pub fn size(&self) -> usize {
        match self {
            Val::Record(_, parts) | Val::Array(parts) => {
                1 + parts.iter().map(Val::size).sum::<usize>()
            }
            _ => 1,
        }
    }

    pub fn unit() -> Val {
        Val::tuple([])
    }

    pub fn tuple(parts: impl Into<Vec<Val>>) -> Val {
        Val::Record(Shape::tuple(), parts.into())
    }

    pub fn option(is_some: Value, content: Val) -> Val {
        Val::Record(Shape::option(), vec![Val::Scalar(is_some), content])
    }

    /// The type of a value that holds no references, iterators or closures.
    pub fn plain_type(&self, nest: &Nest) -> Option<Type> {
        Some(match self {
            Val::Scalar(value) => Type::Scalar(nest.ty(*value)),
            Val::Record(shape, parts) => {
                let parts = parts.iter().map(|part| part.plain_type(nest));
                Type::Record(shape.clone(), parts.collect::<Option<_>>()?)
            }
            Val::Array(elements) => {
                let element = elements.first().unwrap_or(&Val::unit()).plain_type(nest)?;
                Type::Array(Arc::new(element), elements.len())
            }
            _ => return None,
        })
    }

    /// Everything in the value that is known only at run time.
    pub fn scalars(&self) -> Vec<Value> {
        let mut scalars = Vec::new();
        self.map(&mut |scalar| {
            scalars.push(scalar);
            scalar
        });
        scalars
    }

    /// The same value with its [`Val::scalars`] replaced.
    pub fn map(&self, f: &mut dyn FnMut(Value) -> Value) -> Val {
        let mut each = |parts: &[Val]| parts.iter().map(|part| part.map(f)).collect();
        match self {
            Val::Scalar(value) => Val::Scalar(f(*value)),
            Val::Record(shape, parts) => Val::Record(shape.clone(), each(parts)),
            Val::Array(elements) => Val::Array(each(elements)),
            Val::Ref(place, mutable) => Val::Ref(place.map(f), *mutable),
            Val::Range(range) => {
                let (start, end) = (range.start.map(&mut *f), range.end.map(f));
                Val::Range(Range { start, end, ..*range })
            }
            Val::Iter(_) | Val::Closure(..) | Val::Function(_) | Val::Missing => self.clone(),
        }
    }
}

impl Place {
    fn map(&self, f: &mut dyn FnMut(Value) -> Value) -> Place {
        let mut stored = |old: &Stored| {
            old.map(&mut |old| Stored {
                address: f(old.address),
                valid: f(old.valid),
                // Another address may be that of another field.
                padding: 0,
                ..old.clone()
            })
        };
        match self {
            Place::Value(value) => value.map(f).into(),
            Place::Stored(old) => Place::Stored(stored(old)),
            Place::Slice(first, len) => Place::Slice(stored(first), f(*len)),
            Place::Slots(..) | Place::Cursor(..) | Place::Fields(..) | Place::Absent(_) => {
                self.clone()
            }
        }
    }

    /// What it refers to, as far as the type goes. [`super::Linker::referent`] gives the address too.
    pub fn target(&self) -> Option<&Place> {
        match self {
            Place::Value(value) | Place::Slots(value) if let Val::Ref(target, _) = &**value => {
                Some(target)
            }
            _ => None,
        }
    }

    /// Whether it is a `mut` binding of a reference. Rust may coerce a `&mut` to one into a
    /// reference to its target.
    pub fn is_pointer(&self) -> bool {
        matches!(self, Place::Slots(_)) && self.target().is_some()
    }

    /// Whether it can change under a shared reference.
    pub fn has_atomic(&self) -> bool {
        match self {
            Place::Stored(stored) => stored.ty.has_atomic(),
            Place::Fields(_, fields) => fields.iter().any(Place::has_atomic),
            _ => false,
        }
    }

    /// The same place, blamed on `spot` if it turns out to race.
    pub fn at(mut self, spot: Spot) -> Place {
        if let Place::Stored(stored) | Place::Slice(stored, _) = &mut self {
            stored.spot = Some(spot);
        }
        self
    }
}
