//! What expressions stand for while they are linked.

use super::Frame;
use super::library::Iter;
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
}

#[derive(Clone, Copy)]
pub(super) struct Range {
    pub start: Option<Value>,
    pub end: Option<Value>,
    pub inclusive: bool,
}

#[derive(Clone)]
pub(super) enum Place {
    /// A temporary, or a binding that never changes.
    Value(Rc<Val>),
    Stored(Stored),
    /// The first element and the length.
    Slice(Stored, Value),
    /// A mutable binding that holds references: one variable for each of the model's scalars.
    Slots(Rc<Val>, Rc<[Var]>),
}

/// Plain data in memory.
#[derive(Clone)]
pub(super) struct Stored {
    pub ty: Type,
    pub home: Home,
    pub address: Value,
    /// Whether every index on the way here was in range.
    pub valid: Value,
    pub spot: Option<Spot>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Home {
    Buffer(BufferId),
    /// One variable for each of the type's leaves, all indexed by the address.
    Vars(Rc<[Var]>),
}

impl From<Val> for Place {
    fn from(value: Val) -> Place {
        Place::Value(Rc::new(value))
    }
}

impl Val {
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
            Val::Range(Range { start, end, inclusive }) => {
                let (start, end) = (start.map(&mut *f), end.map(f));
                Val::Range(Range { start, end, inclusive: *inclusive })
            }
            Val::Iter(_) | Val::Closure(..) => self.clone(),
        }
    }

    /// Whether the two differ in their scalars alone, so that a branch can choose between them.
    pub fn is_like(&self, other: &Val) -> bool {
        match (self, other) {
            (Val::Scalar(_), Val::Scalar(_)) | (Val::Range(_), Val::Range(_)) => true,
            (Val::Record(_, a), Val::Record(_, b)) | (Val::Array(a), Val::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_like(b))
            }
            (Val::Ref(a, _), Val::Ref(b, _)) => match (a, b) {
                (Place::Value(a), Place::Value(b)) => a.is_like(b),
                (Place::Stored(a), Place::Stored(b)) => {
                    a.home == b.home && a.ty.layout() == b.ty.layout()
                }
                (Place::Slice(a, _), Place::Slice(b, _)) => a.home == b.home,
                _ => false,
            },
            _ => false,
        }
    }
}

impl Place {
    fn map(&self, f: &mut dyn FnMut(Value) -> Value) -> Place {
        let mut stored =
            |old: &Stored| Stored { address: f(old.address), valid: f(old.valid), ..old.clone() };
        match self {
            Place::Value(value) => value.map(f).into(),
            Place::Stored(old) => Place::Stored(stored(old)),
            Place::Slice(first, len) => Place::Slice(stored(first), f(*len)),
            Place::Slots(..) => self.clone(),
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
