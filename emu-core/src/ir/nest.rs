//! The nest: typed loops, accesses and arithmetic on primitives, with every helper inlined.
//!
//! A [`Value`] is defined once, and is in scope from its [`Stmt::Let`] to the end of that block.
//! Anything that changes lives in a [`Var`] or a buffer. A failed [`Check`] is recorded and the
//! code carries on, so nothing may rely on a check for safety: an [`Access`] has its own `valid`.

use super::{FloatMode, Op, Scalar, handles};
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeSet;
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
    /// No later iteration of the outermost loop runs.
    Break,
    If(Value, Block, Block),
    For(For),
    /// Repeats until an [`Stmt::Exit`].
    Loop(Block),
    Scope(Label, Block),
    Exit(Label),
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

impl Nest {
    pub fn def(&self, value: Value) -> &Def {
        &self.values[value.index()].def
    }

    pub fn ty(&self, value: Value) -> Scalar {
        self.values[value.index()].ty
    }

    pub fn var(&self, var: Var) -> &Variable {
        &self.vars[var.index()]
    }

    /// The number that `value` is, if it is an integer or `bool` constant.
    pub fn number(&self, value: Value) -> Option<i128> {
        match self.def(value) {
            Def::Const(bits) if !self.ty(value).is_float() => Some(self.ty(value).number(*bits)),
            _ => None,
        }
    }

    pub fn is_true(&self, value: Value) -> bool {
        self.number(value) == Some(1)
    }

    /// Whether loads from `space` always give the same.
    pub fn is_read_only(&self, space: Space) -> bool {
        match space {
            Space::Buffer(buffer) => !self.buffers[buffer.index()].written,
            Space::Var(var) => self.var(var).table.is_some(),
        }
    }

    /// The plain access that `stmt` makes, and whether it stores.
    pub fn access_of<'a>(&'a self, stmt: &'a Stmt) -> Option<(&'a Access, bool)> {
        match stmt {
            Stmt::Store(access, _) => Some((access, true)),
            Stmt::Let(value) => match self.def(*value) {
                Def::Load(access) => Some((access, false)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The values that `stmt` itself reads, leaving aside the blocks in it.
    pub fn reads(&self, stmt: &Stmt) -> Values {
        match stmt {
            Stmt::Let(value) => self.def(*value).operands(),
            Stmt::Store(access, value) => smallvec![access.address, access.valid, *value],
            Stmt::Check(Check { ok, shown, position, .. }) => {
                [*ok, position.iteration, position.step].iter().chain(shown).copied().collect()
            }
            Stmt::Atomic(Atomic { access, value, .. }) => {
                smallvec![access.address, access.valid, *value]
            }
            Stmt::If(condition, ..) => smallvec![*condition],
            Stmt::For(each) => smallvec![each.start, each.end],
            _ => Values::new(),
        }
    }

    /// How many low bits of the integer `value` are sure to be zero.
    pub fn trailing_zeros(&self, value: Value) -> u32 {
        let zeros = |value: &Value| self.trailing_zeros(*value);
        match self.def(value) {
            Def::Const(bits) => bits.trailing_zeros(),
            Def::Op(Op::Add | Op::Sub, both) => zeros(&both[0]).min(zeros(&both[1])),
            Def::Op(Op::And, both) => zeros(&both[0]).max(zeros(&both[1])),
            Def::Op(Op::Mul, both) => both.iter().map(zeros).sum(),
            _ => 0,
        }
    }

    /// The indices and built-ins that `value` is computed from. `None` if it also depends on memory.
    pub fn inputs(&self, value: Value) -> Option<BTreeSet<Value>> {
        let mut open: SmallVec<[Value; 16]> = smallvec![value];
        let (mut seen, mut inputs) = (foldhash::HashSet::default(), BTreeSet::new());
        while let Some(value) = open.pop() {
            match self.def(value) {
                Def::Const(_) | Def::Param(_) => {}
                Def::Index | Def::Builtin(_) => _ = inputs.insert(value),
                Def::Op(_, operands) => {
                    open.extend(operands.iter().copied().filter(|operand| seen.insert(*operand)))
                }
                _ => return None,
            }
        }
        Some(inputs)
    }

    /// Whether `value` is the same throughout a launch.
    pub fn is_fixed(&self, value: Value) -> bool {
        self.inputs(value).is_some_and(|inputs| inputs.is_empty())
    }

    /// Whether `stmt` is a loop that made-up values could keep running.
    pub fn may_run_on(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::For(each) => !self.is_fixed(each.start) || !self.is_fixed(each.end),
            _ => stmt.is_loop(),
        }
    }

    /// Whether `space` is a workgroup's own memory.
    pub fn is_workgroup(&self, space: Space) -> bool {
        matches!(space, Space::Buffer(id) if matches!(self.buffers[id.index()].kind, BufferKind::Workgroup(_)))
    }

    /// The spaces that `block` stores to.
    pub fn stored(&self, block: &[Stmt]) -> BTreeSet<Space> {
        let space = |stmt: &Stmt| match stmt {
            Stmt::Store(access, _) | Stmt::Atomic(Atomic { access, .. }) => Some(access.space),
            _ => None,
        };
        statements(block).filter_map(space).collect()
    }

    pub fn add_buffer(&mut self, name: &str, kind: BufferKind) -> BufferId {
        self.buffers.push(Buffer { name: name.to_owned(), written: true, kind });
        BufferId::new(self.buffers.len() - 1)
    }
}

impl Def {
    /// Whether the value is in scope everywhere, with no [`Stmt::Let`].
    pub fn floats(&self) -> bool {
        matches!(self, Def::Const(_) | Def::Param(_) | Def::Builtin(_))
    }

    pub fn operands(&self) -> Values {
        if let Def::Op(_, operands) = self {
            return Values::from_slice(operands);
        }
        let mut operands = Values::new();
        self.map(|operand| {
            operands.push(operand);
            operand
        });
        operands
    }

    /// The same definition over other operands.
    pub fn map(&self, mut f: impl FnMut(Value) -> Value) -> Def {
        match self {
            Def::Op(op, operands) => {
                let mut operands = Values::from_slice(operands);
                operands.iter_mut().for_each(|operand| *operand = f(*operand));
                Def::Op(*op, operands)
            }
            Def::Load(a) => Def::Load(Access { address: f(a.address), valid: f(a.valid), ..*a }),
            Def::Combined { monoid, part, operands } => Def::Combined {
                monoid: *monoid,
                part: *part,
                operands: operands.iter().copied().map(f).collect(),
            },
            Def::Exchange(value, bit) => Def::Exchange(f(*value), *bit),
            Def::Stopped(position) => Def::Stopped(position.map(f)),
            Def::Quad(words) => Def::Quad(words.map(f)),
            Def::Lane(quad, lane) => Def::Lane(f(*quad), *lane),
            Def::Const(_) | Def::Param(_) | Def::Builtin(_) | Def::Index | Def::Unknown => {
                self.clone()
            }
        }
    }
}

impl Position {
    pub fn map(self, mut f: impl FnMut(Value) -> Value) -> Position {
        Position { part: self.part, iteration: f(self.iteration), step: f(self.step) }
    }
}

impl Access {
    /// Whether the two may touch the same memory, judging by their fields alone.
    pub fn may_overlap(&self, other: &Access) -> bool {
        if self.space != other.space {
            false
        } else if self.address == other.address {
            let gap = i64::from(other.offset) - i64::from(self.offset);
            -(other.size as i64) < gap && gap < self.size as i64
        } else {
            self.iteration == other.iteration || self.iteration == 0 || other.iteration == 0
        }
    }
}

impl Reduction {
    /// Whether stretches must be combined in the order of their iterations.
    pub fn is_ordered(&self) -> bool {
        self.is_scan || !self.combiner.is_commutative()
    }
}

impl Stmt {
    /// The blocks directly inside.
    pub fn blocks(&self) -> [&[Stmt]; 2] {
        match self {
            Stmt::If(_, then, otherwise) => [then, otherwise],
            Stmt::For(For { body, .. }) | Stmt::Loop(body) | Stmt::Scope(_, body) => [body, &[]],
            _ => [&[], &[]],
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Stmt::If(_, then, otherwise) => vec![then, otherwise],
            Stmt::For(For { body, .. }) | Stmt::Loop(body) | Stmt::Scope(_, body) => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Stmt::For(_) | Stmt::Loop(_))
    }

    /// This statement and all that are inside it.
    pub fn statements(&self) -> impl Iterator<Item = &Stmt> {
        statements(std::slice::from_ref(self))
    }
}

/// Every statement in `block` at any depth, in the order of the code.
pub(crate) fn statements(block: &[Stmt]) -> impl Iterator<Item = &Stmt> {
    let mut open = vec![block.iter()];
    std::iter::from_fn(move || {
        loop {
            let Some(stmt) = open.last_mut()?.next() else {
                open.pop();
                continue;
            };
            open.extend(stmt.blocks().iter().rev().filter(|b| !b.is_empty()).map(|b| b.iter()));
            return Some(stmt);
        }
    })
}

/// The stretches of `block`, and of the blocks in it, that run to their end once they start.
pub(crate) fn straight_runs(block: &[Stmt]) -> impl Iterator<Item = &[Stmt]> {
    let blocks = [block].into_iter().chain(statements(block).flat_map(Stmt::blocks));
    blocks.flat_map(|block| block.split(|stmt| !escapes(std::slice::from_ref(stmt)).is_empty()))
}

pub(crate) fn has_checks(block: &[Stmt]) -> bool {
    statements(block).any(|stmt| matches!(stmt, Stmt::Check(_)))
}

pub(crate) fn has_prints(block: &[Stmt]) -> bool {
    statements(block).any(|stmt| matches!(stmt, Stmt::Check(check) if check.prints))
}

pub(crate) fn has_breaks(block: &[Stmt]) -> bool {
    statements(block).any(|stmt| matches!(stmt, Stmt::Break))
}

/// Removes the statements, at any depth, for which `keep` is false. It may also change them.
pub(crate) fn retain(block: &mut Block, keep: &mut dyn FnMut(&mut Stmt) -> bool) {
    block.retain_mut(|stmt| {
        stmt.blocks_mut().into_iter().for_each(|inner| retain(inner, keep));
        keep(stmt)
    });
}

/// The labels outside `block` that it jumps to.
pub(crate) fn escapes(block: &[Stmt]) -> Vec<Label> {
    let (mut inside, mut outside) = (Vec::new(), Vec::new());
    for stmt in statements(block) {
        match stmt {
            Stmt::Scope(label, _) => inside.push(*label),
            Stmt::Exit(label) if !inside.contains(label) && !outside.contains(label) => {
                outside.push(*label);
            }
            _ => {}
        }
    }
    outside
}
