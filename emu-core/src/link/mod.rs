//! Turns source trees into a nest.
//!
//! The linker runs the user's code symbolically. Structs, references, closures and iterators exist
//! only here, as `Val`s; what is left for the nest is arithmetic on primitives, accesses and
//! loops. Helpers are inlined as they are met.
//!
//! The macro runs the same code before any type is known, to get a `Sketch` of the accesses.

mod argument;
mod call;
mod compare;
mod control;
mod expr;
mod level;
mod library;
mod operator;
mod pattern;
mod place;
mod rows;
mod shared;
mod slots;
mod storage;
mod trial;
mod value;
mod witness;

pub use call::NO_CALL_STACK;
#[cfg(feature = "syntax")]
pub(crate) use library::{Signature, methods};
pub use rows::RowForm;
#[cfg(feature = "syntax")]
pub(crate) use storage::MAX_LOCAL_SCALARS;
pub use witness::{DataType, Describe, Overload, Parts, Unit, Witness};

use crate::fault::{Cause, Raise, SHOWN_WORDS, Site};
use crate::ir::source::{Slot, Source, Spot, TypeRef, Usage};
use crate::ir::*;
use control::Exit;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use value::{Home, Place, Stored, Val};

/// The most bytes of a read-only value that go with a launch's parameters, not in a buffer.
pub const MAX_BYTES_BY_VALUE: usize = 256;

/// A run of loops, with types.
#[derive(Debug)]
pub(crate) struct Linked {
    /// The tables that the loops share. Its body is empty.
    pub nest: Nest,
    /// Each loop, after the statements that compute its bounds.
    pub loops: Vec<Block>,
    pub sites: Vec<Site>,
    /// For each argument, whether it is passed by value.
    pub by_value: Vec<bool>,
}

/// Why loops that compiled cannot run on a device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String, pub(crate) Obstacle);

/// The kind of a refusal, which decides the way out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// An adaptor stands after one that it cannot follow.
    AdaptorOrder,
    /// The code or a value passes a limit.
    Size,
    Other,
}

impl Obstacle {
    fn refuse<T>(self, reason: impl Into<String>) -> Eval<T> {
        Err(Stop::Unsupported(Unsupported(reason.into(), self)))
    }
}

/// `row_forms` has those of the sequences of rows, in the order of their arguments.
pub(crate) fn link(unit: Unit, row_forms: &[RowForm]) -> Result<Linked, Unsupported> {
    let code = Code::load(unit, None);
    let fresh = || Linker { row_forms: row_forms.to_vec(), ..Linker::new(code.clone()) };
    let mut linker = fresh();
    let (mut loops, mut by_value) = linker.loops(&|_| true)?;
    // The macro lends mutably whatever a helper might change. What none does can go by value.
    let stored = linker.b.stored(&loops.concat());
    let is_stored = |id| stored.contains(&Space::Buffer(id));
    if let Some(id) = linker.uncopied.iter().find(|id| is_stored(**id)) {
        let name = &linker.b.buffers[id.index()].name;
        let reason = format!("it changes `{name}`, of which a `move` closure keeps a copy");
        return Err(Unsupported(reason, Obstacle::Other));
    }
    if linker
        .b
        .buffers
        .iter()
        .zip((0..).map(BufferId))
        .any(|(buffer, id)| buffer.written && !is_stored(id))
    {
        // That fails at a store which the first has dropped as dead code.
        let mut again = fresh();
        if let Ok(linked) = again.loops(&is_stored) {
            (linker, (loops, by_value)) = (again, linked);
        }
    }
    Ok(Linked { nest: linker.b.finish(), loops, sites: linker.sites, by_value })
}

/// The accesses of a run of loops, as far as they can be told without types or helpers' bodies.
#[cfg(feature = "syntax")]
pub(crate) struct Sketch {
    pub nest: Nest,
    pub loops: Vec<Block>,
    /// Where each load (`false`) and store (`true`) stands in the user's text.
    pub spots: Spots,
    /// Where each ordering above `Relaxed` stands that is not between the explicit levels.
    pub stray_fences: Vec<Spot>,
}

#[cfg(feature = "syntax")]
pub(crate) fn sketch(source: Source) -> Result<Sketch, Unsupported> {
    let mut linker =
        Linker::new(Rc::new(Code { source, unit: None, payloads: Vec::new(), identity: None }));
    let (loops, _) = linker.loops(&|_| true)?;
    Ok(Sketch {
        nest: linker.b.finish(),
        loops,
        spots: linker.spots,
        stray_fences: linker.stray_fences,
    })
}

/// Why there is no value.
enum Stop {
    /// The code has jumped away or panicked.
    Diverged,
    Unsupported(Unsupported),
}

type Eval<T = Val> = Result<T, Stop>;

fn unsupported<T>(what: impl Into<String>) -> Eval<T> {
    Obstacle::Other.refuse(what)
}

/// A decoded unit. A sketch has only the source.
struct Code {
    source: Source,
    unit: Option<Unit>,
    payloads: Vec<Arc<Payload>>,
    /// For a helper, the address of what described it.
    identity: Option<usize>,
}

impl Code {
    fn load(unit: Unit, identity: Option<usize>) -> Rc<Code> {
        let source: Source = postcard::from_bytes(unit.source).expect("the macro encoded it");
        let payloads = unit.payloads.iter().zip(&source.payloads);
        let payloads =
            payloads.map(|(text, steps)| Arc::new(Payload { text, steps: steps.clone() }));
        Rc::new(Code { payloads: payloads.collect(), source, unit: Some(unit), identity })
    }

    fn witness(&self, slot: Slot) -> Option<&Witness> {
        Some(&self.unit.as_ref()?.witnesses[slot.index()])
    }
}

/// One activation of a helper, a closure or the loops.
#[derive(Clone)]
struct Frame {
    code: Rc<Code>,
    locals: HashMap<source::Local, Place>,
    /// In a `move` closure, its own copies of captures.
    copies: HashMap<u32, Place>,
    exits: HashMap<source::Target, Rc<Exit>>,
    /// For a helper that tracks its caller, the spot to blame for its panics.
    caller: Option<(Raise, u32)>,
}

impl Frame {
    fn new(code: Rc<Code>) -> Frame {
        let (locals, copies, exits) = Default::default();
        Frame { code, locals, copies, exits, caller: None }
    }
}

struct Linker {
    b: Builder,
    frame: Frame,
    captures: Vec<Place>,
    /// For each argument so far, whether it is passed by value.
    by_value: Vec<bool>,
    /// What each [`Home::Rows`] stands for.
    rows: Vec<rows::Rows>,
    row_forms: Vec<RowForm>,
    sites: Vec<Site>,
    /// The number of the loop being linked.
    part: u32,
    /// That of the innermost marked loop.
    level: Option<Level>,
    /// The code of the helpers and closures that are being inlined into each other.
    calls: Vec<Rc<Code>>,
    /// How many expressions have been evaluated and values copied, and how many blocks are open.
    steps: usize,
    blocks: usize,
    /// How many counted loops are open. Outside them all is the header of the `#[gpu]` loop.
    open_loops: usize,
    /// Whether the code will be thrown away; see [`trial`].
    is_on_trial: bool,
    /// The captures that a `move` closure uses in place, which is right unless they change.
    uncopied: Vec<BufferId>,
    /// The variables that copy an array only so that it can be indexed. Stores to them would be lost.
    indexed_copies: HashSet<Var>,
    /// How many stores to buffers have been linked.
    buffer_stores: usize,
    /// The monoid of each associative helper, by its identity and the loop that calls it.
    monoids: HashMap<(usize, u32), u32>,
    /// In a sketch, a number for each field name and each distinct launch value.
    interned: HashMap<String, u32>,
    spots: Spots,
    stray_fences: Vec<Spot>,
}

impl Linker {
    fn new(code: Rc<Code>) -> Linker {
        let (mut b, _) = Builder::reopen(Nest { floats: code.source.floats, ..Nest::default() });
        b.untyped = code.unit.is_none();
        let (captures, sites, monoids, interned, spots) = Default::default();
        Linker {
            b,
            frame: Frame::new(code),
            captures,
            by_value: Vec::new(),
            rows: Vec::new(),
            row_forms: Vec::new(),
            sites,
            part: 0,
            level: None,
            stray_fences: Vec::new(),
            calls: Vec::new(),
            steps: 0,
            blocks: 0,
            open_loops: 0,
            is_on_trial: false,
            uncopied: Vec::new(),
            indexed_copies: HashSet::new(),
            buffer_stores: 0,
            monoids,
            interned,
            spots,
        }
    }

    fn loops(
        &mut self,
        may_write: argument::MayWrite,
    ) -> Result<(Vec<Block>, Vec<bool>), Unsupported> {
        let code = self.frame.code.clone();
        self.capture_all(&code.source.captures, may_write);
        let mut loops = Vec::new();
        for body in &code.source.bodies {
            self.b.open();
            if let Err(Stop::Unsupported(reason)) = self.eval(body) {
                return Err(reason);
            }
            loops.push(self.b.close());
            self.part += 1;
        }
        Ok((loops, std::mem::take(&mut self.by_value)))
    }

    fn stored(&mut self, ty: Type, home: Home, address: Value) -> Stored {
        Stored { ty, home, address, valid: self.b.bool(true), padding: 0, spot: None, or: None }
    }

    fn is_sketch(&self) -> bool {
        self.b.untyped
    }

    fn unknown(&mut self) -> Val {
        Val::Scalar(self.b.define(Def::Unknown, Scalar::I64))
    }

    /// A stand-in in a sketch, where the types that would explain this are missing.
    fn unknown_or(&mut self, what: impl Into<String>) -> Eval {
        if self.is_sketch() { Ok(self.unknown()) } else { unsupported(what) }
    }

    fn intern(&mut self, name: String) -> u32 {
        let next = self.interned.len() as u32;
        *self.interned.entry(name).or_insert(next)
    }

    fn usize(&mut self, number: usize) -> Value {
        self.b.int(Scalar::Usize, number as u64)
    }

    /// The type in `slot`; `None` in a sketch.
    fn slot_type(&self, slot: Slot) -> Option<Type> {
        match self.frame.code.witness(slot)? {
            Witness::Type(ty) => Some(ty.clone()),
            _ => None,
        }
    }

    fn scalar_type(&self, ty: TypeRef) -> Scalar {
        match ty {
            TypeRef::Known(ty) if !self.is_sketch() || ty == Scalar::Bool => ty,
            TypeRef::Slot(slot) => match self.slot_type(slot) {
                Some(Type::Scalar(ty)) => ty,
                _ => Scalar::I64,
            },
            TypeRef::Known(_) | TypeRef::Neighbour => Scalar::I64,
        }
    }

    /// Panics at `spot` unless `ok`.
    fn require(&mut self, ok: Value, spot: Spot, cause: Cause, shown: &[Val]) -> Eval<()> {
        let Some(unit) = self.frame.code.unit.as_ref().filter(|_| !self.b.is_true(ok)) else {
            return Ok(());
        };
        let Some(types) = shown.iter().map(|value| value.plain_type(&self.b)).collect() else {
            return unsupported("a panic's message shows something other than plain values");
        };
        let shown: Vec<Value> = shown.iter().flat_map(Val::scalars).collect();
        let words = shown.iter().map(|value| self.b.ty(*value).bytes().div_ceil(4)).sum::<u32>();
        if words as usize > SHOWN_WORDS {
            return Obstacle::Size
                .refuse(format!("a panic's message shows over {SHOWN_WORDS} words of data"));
        }
        let (own, caller) = ((unit.raise, spot.0), self.frame.caller);
        // Only the helper can format its own messages.
        let (raise, spot) = match cause {
            Cause::Written | Cause::Printed => own,
            _ => caller.unwrap_or(own),
        };
        self.check(ok, Site { raise, spot, caller, cause, shown: types }, shown);
        Ok(())
    }

    fn check(&mut self, ok: Value, site: Site, shown: Vec<Value>) {
        let (prints, position) = (matches!(site.cause, Cause::Printed), self.b.position(self.part));
        self.b.check(Check { ok, site: SiteId::new(self.sites.len()), shown, position, prints });
        self.sites.push(site);
    }
}

/// Where each load or store of a sketch stands in the text, with the number of values before it.
type Spots = HashMap<(Access, bool), Vec<(usize, Spot)>>;
