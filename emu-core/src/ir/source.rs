//! The user's code as the macro leaves it: names resolved and sugar removed, but with no types.
//! It is embedded in their program, and [`crate::link`] turns it into a nest.

use super::{Fence, FloatMode, Level, Op, Scalar, handles};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

handles! {
    /// A binding inside the loop or helper.
    Local,
    /// A block or loop that can be left early.
    Target,
    /// A question that rustc answers: see [`crate::link::Witness`].
    Slot,
    /// A place in the user's text that can panic or be blamed.
    Spot,
}

/// A run of adjacent `#[gpu]` loops, or one helper.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The variables that the loops use from outside.
    pub captures: Vec<Capture>,
    /// A helper's name, for messages.
    pub name: String,
    /// A helper's parameters.
    pub parameters: Vec<Pattern>,
    /// How a helper that is a method takes `self`.
    pub receiver: Receiver,
    /// The loops, or the helper's one body.
    pub bodies: Vec<Expr>,
    /// The name of each [`Local`].
    pub locals: Vec<String>,
    /// The operations of each payload in postfix order, with `None` for an operand. The payloads'
    /// text is embedded beside the source.
    pub payloads: Vec<Vec<Option<(Op, u8)>>>,
    pub floats: FloatMode,
    /// Whether the user says that calls of this helper may be regrouped.
    pub is_associative: bool,
    /// Whether its first parameter is a `&mut`, in which an associative helper leaves its result.
    pub changes_first: bool,
    /// Whether this helper's panics have the location of its call.
    pub tracks_caller: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Receiver {
    #[default]
    Value,
    Shared,
    Mutable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Capture {
    pub name: String,
    pub slot: Slot,
    /// Whether the loops borrow it mutably.
    pub exclusive: bool,
    pub usage: Usage,
    /// If it may be a container, the fields that the loops name and are not seen to change.
    pub read_fields: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Usage {
    Plain,
    /// The user vouches, at this spot, that iterations use different elements.
    Unique(Spot),
    /// The loops only push onto it.
    Pushed,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum TypeRef {
    Known(Scalar),
    Slot(Slot),
    /// Of a literal: that of the other operand or bound, which is a primitive.
    Neighbour,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Literal {
    Integer(i128),
    /// Rounded once to each width, since the type is not known yet.
    Float(f32, f64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Expr {
    /// Stands for code that the macro has refused, while it checks the rest.
    Refused,
    Literal(Literal, TypeRef),
    /// With a spot if threads may race for it.
    Local(Local, Option<Spot>),
    Capture(u32, Spot),
    /// A `const`, a `static` or a unit variant.
    Constant(Slot),
    Apply(Operator, Vec<Expr>),
    /// Arithmetic for which the macro wrote the WGSL with this index.
    Payload(u32, Box<Expr>),
    Cast(Box<Expr>, TypeRef),
    /// `&&` when the flag is set, else `||`.
    ShortCircuit(bool, Box<Expr>, Box<Expr>),
    Field(Box<Expr>, String),
    /// `own` has the user's `Index` and `IndexMut`, if the base may be their type. If the brackets
    /// start on a later line, `brackets` says whether a panic is theirs, and where they are.
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
        own: Option<[Slot; 2]>,
        brackets: Option<(Slot, Spot)>,
        spot: Spot,
    },
    Borrow {
        place: Box<Expr>,
        mutable: bool,
    },
    /// The slot says whether the result is a reference too, if Rust may have coerced the operand.
    Deref(Box<Expr>, Option<Slot>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
        /// Where `start..` panics if it runs past the greatest number.
        overflow: Option<Spot>,
    },
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    /// `[value; N]`, with the array's type.
    Repeat(Box<Expr>, Slot),
    /// `let name = vec![value; len];`, between the explicit levels.
    Filled(Local, Box<Expr>, Box<Expr>),
    /// A new atomic that holds this.
    NewAtomic(Box<Expr>),
    Atomic(Box<AtomicCall>),
    Fence(Fence, Spot),
    Some(Box<Expr>),
    /// A struct, or the variant `name` of an enum.
    Construct {
        ty: Slot,
        name: String,
        fields: Vec<(String, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Assign {
        place: Box<Expr>,
        value: Box<Expr>,
    },
    /// `+=` and the like.
    Update {
        place: Box<Expr>,
        operator: Operator,
        value: Box<Expr>,
        payload: Option<u32>,
    },
    /// Binds the pattern, and gives whether it matched.
    Let(Pattern, Box<Expr>),
    /// `let name;`.
    Declare(Local, Slot),
    /// Evaluates each in turn and gives the last.
    Block(Vec<Expr>),
    Labelled(Target, Box<Expr>),
    /// `break`, `continue` and `return`.
    Leave(Target, Box<Expr>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    For {
        pattern: Pattern,
        items: Box<Expr>,
        body: Box<Expr>,
        level: Option<Level>,
    },
    Loop(Box<Expr>),
    /// A `#[gpu_fn]`. With `dotted`, the first argument is borrowed or copied as the method asks.
    Call {
        callee: Slot,
        arguments: Vec<Expr>,
        dotted: bool,
        spot: Spot,
    },
    Method(Box<MethodCall>),
    Closure(Rc<Closure>),
    /// A `#[gpu_fn]` as a value.
    Function(Slot),
    /// A call of a closure or of such a value.
    Invoke(Box<Expr>, Vec<Expr>),
    /// `push` onto the capture with this number.
    Push(u32, Box<Expr>),
    /// A call of a closure, the last operand, that may be regrouped.
    Combine(Vec<Expr>),
    /// A panic, with the values that its message shows.
    Panic(Spot, Vec<Expr>),
    /// A line of output, with the values that it shows.
    Print(Spot, Vec<Expr>),
}

/// An operator, or one of std's methods on primitives.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Operator {
    pub op: Op,
    /// Whether overflow is allowed even under `debug_assertions`.
    pub wrapping: bool,
    /// The user's own meaning for it, if the operands may not be primitives.
    pub overload: Option<Slot>,
    pub spot: Spot,
}

/// A call of one of std's methods on slices, iterators, `Option`s and the like.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MethodCall {
    pub name: String,
    /// The receiver, then the arguments.
    pub operands: Vec<Expr>,
    /// The user's own method of that name, if the receiver may be their type.
    pub overload: Option<Slot>,
    /// The result's type, where the operands do not settle it.
    pub result: Option<Slot>,
    pub spot: Spot,
}

/// A call of a method of an atomic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AtomicCall {
    pub name: String,
    /// The receiver, then the arguments other than orderings.
    pub operands: Vec<Expr>,
    /// The fences that its orderings put before it and after it.
    pub fences: [Option<Fence>; 2],
    /// Where those stand.
    pub orderings: Spot,
    pub spot: Spot,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Closure {
    pub parameters: Vec<Pattern>,
    pub body: Expr,
    /// The mutable locals that a `move` closure takes its own copy of.
    pub moved: Vec<Local>,
    /// The same, of the captures.
    pub moved_captures: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Pattern {
    Wild,
    Bind {
        local: Local,
        mutable: bool,
        by_ref: bool,
        inner: Option<Box<Pattern>>,
    },
    Deref(Box<Pattern>),
    /// A tuple or struct, or the variant `name` of an enum.
    Record {
        name: String,
        fields: Vec<(Member, Pattern)>,
    },
    /// A name in camel case, which should be a unit struct's or a unit variant's.
    Unit(String),
    /// An array or slice. With `rest`, the `back` patterns match its last elements.
    Elements {
        front: Vec<Pattern>,
        rest: Option<Box<Pattern>>,
        back: Vec<Pattern>,
    },
    Equal(Bound),
    Range {
        start: Option<Bound>,
        end: Option<Bound>,
        inclusive: bool,
    },
    Or(Vec<Pattern>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Member {
    Named(String),
    /// The position counted from the last field, after a `..`.
    FromEnd(usize),
}

/// A value in a pattern. A literal takes the type of what it is matched against.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Bound {
    Literal(Literal),
    Constant(Slot),
}

impl Expr {
    #[cfg(feature = "syntax")]
    pub const UNIT: Expr = Expr::Tuple(Vec::new());

    /// Whether it names a place, rather than making a temporary.
    pub fn is_place(&self) -> bool {
        use Expr::*;
        matches!(self, Local(..) | Capture(..) | Field(..) | Index { .. } | Deref(..))
    }
}

impl Pattern {
    /// The patterns directly inside, from left to right.
    pub fn parts(&self) -> Vec<&Pattern> {
        match self {
            Pattern::Bind { inner: Some(inner), .. } | Pattern::Deref(inner) => vec![inner],
            Pattern::Record { fields, .. } => fields.iter().map(|field| &field.1).collect(),
            Pattern::Elements { front, rest, back } => {
                front.iter().chain(rest.as_deref()).chain(back).collect()
            }
            Pattern::Or(cases) => cases.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `test` holds for it or for any pattern inside.
    pub fn has(&self, test: fn(&Pattern) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.has(test))
    }

    /// Its leftmost `|`.
    pub fn first_choice(&mut self) -> Option<&mut Pattern> {
        match self {
            Pattern::Bind { inner: Some(inner), .. } | Pattern::Deref(inner) => {
                inner.first_choice()
            }
            Pattern::Record { fields, .. } => {
                fields.iter_mut().find_map(|own| own.1.first_choice())
            }
            Pattern::Elements { front, rest, back } => {
                front.iter_mut().chain(rest.as_deref_mut()).chain(back).find_map(Self::first_choice)
            }
            Pattern::Or(_) => Some(self),
            _ => None,
        }
    }
}
