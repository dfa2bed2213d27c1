//! The nest: typed loops, accesses and arithmetic on primitives, with every helper inlined.
//!
//! A [`Value`] is defined once, and is in scope from its [`Stmt::Let`] to the end of that block.
//! Anything that changes lives in a [`Var`] or a buffer. A failed [`Check`] is recorded and the
//! code carries on, so nothing may rely on a check for safety: an [`Access`] has its own `valid`.

use super::{FloatMode, Op, Scalar, handles};
use smallvec::SmallVec;
use std::sync::Arc;

handles! {
    /// A primitive that never changes.
    Value,
    /// A thread's own variable, or array of them.
    Var,
    /// An argument of the launch or, after those, scratch memory.
    BufferId,
    /// The end of a [`Stmt::Scope`].
    Label,
    /// One way in which the loops can panic. Numbered in the order of the code.
    SiteId,
}

pub(crate) type Block = Vec<Stmt>;
/// Mostly a few, which then need no allocation.
pub(crate) type Values = SmallVec<[Value; 4]>;

/// Passes rebuild `body` and only ever add to the tables, so old handles keep their meaning.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nest {
    pub values: Vec<ValueInfo>,
    pub vars: Vec<Variable>,
    pub buffers: Vec<Buffer>,
    pub monoids: Vec<Arc<Monoid>>,
    pub labels: u32,
    pub floats: FloatMode,
    /// Whether all the threads of a workgroup run one iteration of the axes together.
    pub has_crew: bool,
    /// The threads that do so as a team, if it has teams.
    pub team: u32,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub(crate) struct ValueInfo {
    pub def: Def,
    pub ty: Scalar,
    /// The user's name for it.
    pub name: Option<Arc<str>>,
    /// The WGSL that the macro wrote for the expression that ends here.
    pub payload: Option<Arc<Payload>>,
    /// Whether it is the running value of an accumulation, which may be regrouped.
    pub accumulates: bool,
}

/// A WGSL function with holes, and the expression that it computes.
#[derive(Debug)]
pub(crate) struct Payload {
    pub text: &'static str,
    /// Operations with their operand counts in postfix order, and `None` for each parameter.
    pub steps: Vec<Option<(Op, u8)>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: Arc<str>,
    pub ty: Scalar,
    pub len: usize,
    /// The elements of a read-only table, which is never declared.
    pub table: Option<Arc<[Value]>>,
    /// Whether it holds the address of a reference, which is not valid until it has been set.
    pub is_address: bool,
    /// If a workgroup's threads share it, its number in [`crate::schedule::Crew::arrays`].
    pub shared: Option<u16>,
}

#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    pub name: String,
    /// Whether the nest may store to it.
    pub written: bool,
    pub kind: BufferKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BufferKind {
    Argument(Elements),
    /// An argument that the user vouches for, with the site that reports that they were wrong.
    Unique(Elements, Option<SiteId>),
    /// What the loop pushes onto an argument. `each` is set if every iteration pushes that many
    /// elements, and `bytes` is the size of one.
    Pushed {
        counter: BufferId,
        each: Option<u32>,
        bytes: u64,
    },
    /// A few words that start as zeros.
    Tally,
    /// A word that starts as zero, and ends so unless a sum in a histogram has wrapped.
    Carries,
    /// For each workgroup of one round, a queue for every one of a histogram's `slices`, in `each`
    /// bytes.
    Queues {
        each: u32,
        slices: u32,
    },
    /// This many bytes of totals for each workgroup.
    Partials(u32),
    /// For each `unit` bytes of a buffer, one more than the last iteration that uses them.
    Winners {
        of: BufferId,
        unit: u32,
    },
    /// Room for another copy of an argument.
    Spare(BufferId),
    /// This many bytes for each workgroup, which last while it runs.
    Workgroup(u32),
    /// What one kernel of a stage leaves for the next.
    Interim,
}

/// The size of each element of an argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Elements {
    pub bytes: u64,
}

/// An operation of the user's that is associative: `body` computes `results` from `operands`, which
/// are the left operand's scalars and then the right's.
#[derive(Debug)]
pub(crate) struct Monoid {
    pub operands: Vec<Value>,
    pub body: Block,
    pub results: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Def {
    Const(u64),
    Param(Param),
    Builtin(Builtin),
    /// The index of a [`For`], or something else that a statement other than [`Stmt::Let`] defines.
    Index,
    /// One of a [`Monoid`]'s results. The operands follow a `bool`; where that is false, the result
    /// is the right operand.
    Combined {
        monoid: u32,
        part: u32,
        operands: Vec<Value>,
    },
    Op(Op, Values),
    Load(Access),
    /// The value in the thread whose number differs from this one's in the given bit. Every thread
    /// of the workgroup must get here.
    Exchange(Value, u32),
    /// The word that the workgroup's first thread has. Every thread must get here, and all wait.
    Broadcast(Value),
    /// Whether this thread has failed a check at or before the position.
    Stopped(Position),
    /// Four words as one vector, for a 16-byte access.
    Quad([Value; 4]),
    /// One word of such a vector.
    Lane(Value, u32),
    /// The result of a helper that the macro cannot see into.
    Unknown,
}

/// A number that the host supplies at each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Param {
    /// The primitive at this byte of an argument that is passed by value.
    Field(BufferId, u32),
    /// The same, where the analyses may not look at it.
    Opaque(BufferId, u32),
    /// An argument's number of elements.
    Len(BufferId),
    /// The byte of its buffer at which an argument starts.
    Start(BufferId),
    /// The byte at which an argument ends, or the room for it if it is [`BufferKind::Pushed`].
    Room(BufferId),
    /// The quads that are added to the addresses of an argument which shares its buffer.
    PackedQuads(BufferId),
    /// The iterations along an axis.
    Count(u8),
    /// The workgroup-sized tiles along an axis.
    Tiles(u8),
    /// The workgroups of a stage's first kernel.
    Workgroups,
    /// One of the numbers that the planner has worked out for this dispatch.
    Planned(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Builtin {
    /// The thread's number in its workgroup.
    Thread,
    /// The workgroup's number.
    Workgroup,
    /// Stands for [`Position::iteration`] until the loops are distributed.
    Iteration,
    /// Stands for [`Position::step`] until the loops are distributed.
    Step,
    /// Stands for the number of earlier iterations of an axis, until it is distributed.
    Ordinal(u8),
    /// Stands for the number of earlier iterations of an axis in the same tile, until then.
    Place(u8),
    /// Stands for whether the iteration is clear of the axes' borders, until they are distributed.
    Interior,
}

/// Where a check stands in the plain program's order, so that the first failure is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    /// Which of several fused loops.
    pub part: u32,
    /// Which iteration of the parallel axes.
    pub iteration: Value,
    /// How far into an iteration that threads share.
    pub step: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Space {
    /// Addressed in bytes.
    Buffer(BufferId),
    /// Addressed in elements.
    Var(Var),
}

/// The memory at `address + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub space: Space,
    pub address: Value,
    pub offset: i32,
    /// The size, in the space's unit.
    pub size: u64,
    /// The bytes after it in its word that belong to nothing, so that a store may overwrite them.
    pub padding: u8,
    /// Where this is false the address may be anything: a store does nothing, and a load gives an
    /// arbitrary value.
    pub valid: Value,
    /// Accesses with different non-zero numbers belong to different iterations, so neither stores
    /// to what the other uses.
    pub iteration: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Stmt {
    Let(Value),
    /// Brings a variable into scope, holding zeros.
    Declare(Var),
    Store(Access, Value),
    Atomic(Atomic),
    Check(Check),
    /// Waits for the workgroup's other threads, which must all get here.
    Barrier,
    /// The same, but it orders accesses to buffers rather than to workgroup memory.
    Fence(Fence),
    Product(Box<Product>),
    /// No later iteration of the outermost loop runs.
    Break,
    If(Value, Block, Block),
    For(For),
    /// Repeats until an [`Stmt::Exit`].
    Loop(Block),
    Scope(Label, Block),
    Exit(Label),
}

/// For whom a fence puts the accesses before it ahead of those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Fence {
    /// The workgroup's own threads.
    Workgroup,
    /// Other workgroups too, as an `AcqRel` fence does.
    Device,
    /// As a `SeqCst` fence does.
    Total,
}

/// A step in multiplying matrices of `f16` into a square of `f32`, on the device's matrix units.
/// Every thread must get here.
///
/// A factor is a list of slabs. In each, every row or column has `side` adjacent terms.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub factors: [BufferId; 2],
    /// For each, the element at which the square's part of the first slab starts.
    pub starts: [Value; 2],
    /// The elements of one slab of each.
    pub strides: [Value; 2],
    pub slabs: Value,
    /// The side of the matrices that the device multiplies.
    pub side: u32,
    /// Workgroup memory for `side` rows of the square. The whole would leave room for few workgroups.
    pub strip: BufferId,
    pub step: ProductStep,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ProductStep {
    /// Computes the square, which stays in the units' registers.
    Multiply,
    /// Moves the first rows that are still there to the strip.
    NextStrip,
}

impl Product {
    /// The device's matrices along each side of the square.
    pub const FRAGMENTS: u32 = 4;

    /// The elements from one row of the strip to the next, which lies on other memory banks.
    pub fn pitch(side: u32) -> u32 {
        Product::FRAGMENTS * side + 8
    }
}

/// Changes memory in one step, and defines `old` as what was there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Atomic {
    pub change: Change,
    pub access: Access,
    pub value: Value,
    pub old: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Combine(Op),
    Replace,
    /// Replaces it only if it has the bits of this value.
    ReplaceIf(Value),
    /// Replaces it, and leaves `old` arbitrary.
    Store,
    Nothing,
}

#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub ok: Value,
    pub site: SiteId,
    /// What the panic's message shows.
    pub shown: Vec<Value>,
    pub position: Position,
    /// Whether this is no failure but a line for the log, so that the loops carry on.
    pub prints: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct For {
    pub index: Value,
    pub start: Value,
    pub end: Value,
    pub inclusive: bool,
    pub role: Role,
    /// The variables that its iterations share, when it is not serial.
    pub reductions: Vec<Reduction>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Serial,
    /// Spread over the whole dispatch.
    Axis(u8),
    /// Spread over the team of threads that runs one iteration of the axes.
    Shared,
    /// Marked for the explicit level, and not yet scheduled.
    Marked(Level),
    /// Spread over a workgroup, as the one with this number in [`crate::schedule::Crew::loops`] is.
    Threads(u16),
}

/// Who runs the iterations of a loop at the explicit level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) enum Level {
    Workgroups,
    Threads,
    /// Threads too, but the user did not write it: it fills an array, say.
    Library,
}

/// Variables that a loop accumulates into. Any stretch of its iterations can start from the identity
/// instead, and be combined with the stretches before it.
#[derive(Clone, Debug)]
pub(crate) struct Reduction {
    pub combiner: Combiner,
    /// The state, and then any one variable that the combiner adds.
    pub vars: Vec<Var>,
    /// Whether iterations see the running value.
    pub is_scan: bool,
    /// Whether the last part of the state is the iteration that set it, which orders any two totals.
    pub is_ranked: bool,
    /// Its offset in a workgroup's [`BufferKind::Partials`].
    pub slot: u32,
    /// The buffer whose pushes it counts.
    pub counts: Option<BufferId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Combiner {
    /// Commutative, with an identity.
    Op(Op),
    /// An integer sum that Rust checks. Adds how often it has wrapped upwards less downwards.
    CheckedSum,
    /// The later state replaces the earlier if its first part compares like this with theirs. Adds
    /// whether there is a state, as the next two do.
    Best(Op),
    /// The later state replaces the earlier.
    Last,
    Monoid(u32),
}

impl Combiner {
    pub fn is_commutative(self) -> bool {
        matches!(self, Combiner::Op(_) | Combiner::CheckedSum)
    }
}
