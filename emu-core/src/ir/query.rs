//! Questions about a nest, and walks through its statements.

use super::*;
use foldhash::HashSet;
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeSet;

/// The values of a loop that are not the same at each pass. One may be of both kinds.
pub(crate) struct Changing {
    /// Those that depend on its index.
    pub moving: HashSet<Value>,
    /// Those that cannot be computed from that alone.
    pub unknown: HashSet<Value>,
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

    /// The value that says at which byte `buffer` starts. Only a sequence has one.
    pub fn start_of(&self, buffer: BufferId) -> Option<Value> {
        let start = Def::Param(Param::Start(buffer));
        self.values.iter().position(|info| info.def == start).map(Value::new)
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

    /// The same, or its atomic access.
    pub fn any_access_of<'a>(&'a self, stmt: &'a Stmt) -> Option<(&'a Access, bool)> {
        match stmt {
            Stmt::Atomic(own) => Some((&own.access, own.change != Change::Nothing)),
            _ => self.access_of(stmt),
        }
    }

    /// The results of atomics that something in `block` uses.
    pub fn observed(&self, block: &[Stmt]) -> BTreeSet<Value> {
        let results: BTreeSet<Value> = atomics(block).map(|atomic| atomic.old).collect();
        let reads = statements(block).filter(|_| !results.is_empty()).flat_map(|s| self.reads(s));
        reads.filter(|value| results.contains(value)).collect()
    }

    /// The values that `stmt` itself reads, leaving aside the blocks in it.
    pub fn reads(&self, stmt: &Stmt) -> Values {
        match stmt {
            Stmt::Let(value) => self.def(*value).operands(),
            Stmt::Store(access, value) => smallvec![access.address, access.valid, *value],
            Stmt::Check(Check { ok, shown, position, .. }) => {
                [*ok, position.iteration, position.step].iter().chain(shown).copied().collect()
            }
            Stmt::Atomic(Atomic { access, value, change: Change::ReplaceIf(expected), .. }) => {
                smallvec![access.address, access.valid, *value, *expected]
            }
            Stmt::Atomic(Atomic { access, value, .. }) => {
                smallvec![access.address, access.valid, *value]
            }
            Stmt::Product(own) => {
                own.starts.into_iter().chain(own.strides).chain([own.slabs]).collect()
            }
            Stmt::If(condition, ..) => smallvec![*condition],
            Stmt::For(each) => smallvec![each.start, each.end],
            _ => Values::new(),
        }
    }

    /// How many low bits of the integer `value` are sure to be zero.
    pub fn trailing_zeros(&self, value: Value) -> u32 {
        self.zeros_of(value, &mut foldhash::HashMap::default())
    }

    /// A hash uses each of its values twice, so they must be `known` the second time.
    fn zeros_of(&self, value: Value, known: &mut foldhash::HashMap<Value, u32>) -> u32 {
        let (op, both) = match self.def(value) {
            Def::Const(bits) => return bits.trailing_zeros(),
            _ if let Some(zeros) = known.get(&value) => return *zeros,
            Def::Op(op @ (Op::Add | Op::Sub | Op::And | Op::Mul), both) => (op, both),
            _ => return 0,
        };
        let [a, b] = [both[0], both[1]].map(|operand| self.zeros_of(operand, known));
        let zeros = match op {
            Op::And => a.max(b),
            Op::Mul => (a + b).min(u64::BITS),
            _ => a.min(b),
        };
        known.insert(value, zeros);
        zeros
    }

    /// The indices and built-ins that `value` is computed from. `None` if it also depends on memory.
    pub fn inputs(&self, value: Value) -> Option<BTreeSet<Value>> {
        let mut open: SmallVec<[Value; 16]> = smallvec![value];
        let (mut seen, mut inputs) = (HashSet::default(), BTreeSet::new());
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

    /// What may differ between the passes of a loop over `body`.
    pub fn changing(&self, index: Option<Value>, body: &[Stmt]) -> Changing {
        let (mut moving, mut unknown) = (HashSet::from_iter(index), HashSet::default());
        for stmt in statements(body) {
            match stmt {
                Stmt::Let(value) if let Def::Op(_, operands) = self.def(*value) => {
                    for all in [&mut moving, &mut unknown] {
                        all.extend(operands.iter().any(|own| all.contains(own)).then_some(*value));
                    }
                }
                Stmt::Let(value)
                | Stmt::Atomic(Atomic { old: value, .. })
                | Stmt::For(For { index: value, .. }) => _ = unknown.insert(*value),
                _ => {}
            }
        }
        Changing { moving, unknown }
    }

    /// The values that two iterations of the loop with this `index` may disagree on, at the same
    /// passes of the loops inside it.
    pub fn varying(&self, index: Value) -> HashSet<Value> {
        let mut varying = HashSet::from_iter([index]);
        for stmt in statements(&self.body) {
            let (value, is_own) = match stmt {
                Stmt::Let(value) => (value, !self.is_repeatable(stmt)),
                Stmt::Atomic(own) => (&own.old, true),
                Stmt::For(each) => (&each.index, false),
                _ => continue,
            };
            if is_own || self.reads(stmt).iter().any(|read| varying.contains(read)) {
                varying.insert(*value);
            }
        }
        varying
    }

    /// Whether `value` is the same throughout a launch.
    pub fn is_fixed(&self, value: Value) -> bool {
        self.inputs(value).is_some_and(|inputs| inputs.is_empty())
    }

    pub fn has_fixed_bounds(&self, each: &For) -> bool {
        self.is_fixed(each.start) && self.is_fixed(each.end)
    }

    /// Whether running `stmt` again, at any time, would give the same and change nothing.
    pub fn is_repeatable(&self, stmt: &Stmt) -> bool {
        match self.access_of(stmt) {
            Some((access, _)) => self.is_read_only(access.space),
            None => matches!(stmt, Stmt::Let(_) | Stmt::Check(Check { prints: false, .. })),
        }
    }

    /// The addresses at which `block` uses a thread's own arrays.
    pub fn array_indices(&self, block: &[Stmt]) -> impl Iterator<Item = Value> {
        statements(block).filter_map(|stmt| {
            let (&Access { space: Space::Var(var), address, .. }, _) = self.access_of(stmt)? else {
                return None;
            };
            let Variable { len, table, shared, .. } = self.var(var);
            (*len > 1 && table.is_none() && shared.is_none()).then_some(address)
        })
    }

    /// Whether `each` goes through such an array, which can stay in registers only if it is unrolled.
    pub fn walks_an_array(&self, each: &For) -> bool {
        let mut indices = self.array_indices(&each.body).filter_map(|index| self.inputs(index));
        indices.any(|inputs| inputs.contains(&each.index))
    }

    /// Whether `each` is not meant to reach its constant end: it is a `for k in 0..`, or its length
    /// has wrapped after a failed check.
    pub fn is_endless(&self, each: &For) -> bool {
        let least = if escapes(&each.body).is_empty() { i32::MAX } else { 1 << 24 };
        self.number(each.end).is_some_and(|end| end >= least.into())
    }

    /// Whether `stmt` is a loop that made-up values could keep running.
    pub fn may_run_on(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::For(each) => !self.has_fixed_bounds(each) || self.is_endless(each),
            _ => stmt.is_loop(),
        }
    }

    /// Whether `stmt` itself waits for the other threads, so as to see what they have stored.
    pub fn waits(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Let(value) => matches!(self.def(*value), Def::Broadcast(_)),
            _ => matches!(stmt, Stmt::Barrier | Stmt::Fence(_)),
        }
    }

    /// Whether every thread of a workgroup must get to something in `stmt`.
    #[cfg(feature = "backend")]
    pub fn needs_all_threads(&self, stmt: &Stmt) -> bool {
        stmt.statements().any(|own| {
            self.waits(own)
                || matches!(own, Stmt::Let(value) if matches!(self.def(*value), Def::Exchange(..)))
        })
    }

    /// Whether `stmt` computes an accurate float function.
    #[cfg(feature = "backend")]
    pub fn is_slow(&self, stmt: &Stmt) -> bool {
        let Stmt::Let(value) = *stmt else { return false };
        self.floats != FloatMode::Fast
            && self.ty(value).is_float()
            && matches!(self.def(value), Def::Op(op, _) if crate::intrinsic::is_slow(*op))
    }

    /// About how many plain statements take as much code as `stmt`, leaving aside the blocks in it.
    #[cfg(feature = "backend")]
    pub fn bulk(&self, stmt: &Stmt) -> usize {
        if self.is_slow(stmt) { 25 } else { 1 }
    }

    /// Whether an operation of the user's may fail, at a check that the body does not show.
    pub fn has_checked_monoids(&self) -> bool {
        self.monoids.iter().any(|monoid| has_checks(&monoid.body))
    }

    /// Whether `space` is a workgroup's own memory.
    pub fn is_workgroup(&self, space: Space) -> bool {
        matches!(space, Space::Buffer(id) if matches!(self.buffers[id.index()].kind, BufferKind::Workgroup(_)))
    }

    /// The spaces that `block` stores to.
    pub fn stored(&self, block: &[Stmt]) -> BTreeSet<Space> {
        let space = |stmt: &Stmt| match stmt {
            Stmt::Store(access, _) | Stmt::Atomic(Atomic { access, .. }) => Some(access.space),
            Stmt::Product(product) => Some(Space::Buffer(product.strip)),
            _ => None,
        };
        statements(block).filter_map(space).collect()
    }

    /// Those of them that it does not declare.
    pub fn outliving(&self, block: &[Stmt]) -> BTreeSet<Space> {
        let mut stored = self.stored(block);
        declared(block).for_each(|var| _ = stored.remove(&Space::Var(var)));
        stored
    }

    pub fn add_buffer(&mut self, name: &str, kind: BufferKind) -> BufferId {
        self.buffers.push(Buffer { name: name.to_owned(), written: true, kind });
        BufferId::new(self.buffers.len() - 1)
    }
}

impl Variable {
    /// Stands for the length of a `vec!` in workgroup memory, until a launch settles it.
    pub const OPEN_LEN: usize = 1 << 20;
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
            Def::Broadcast(value) => Def::Broadcast(f(*value)),
            Def::Stopped(position) => Def::Stopped(position.map(f)),
            Def::Quad(words) => Def::Quad(words.map(f)),
            Def::Lane(quad, lane) => Def::Lane(f(*quad), *lane),
            Def::Const(_) | Def::Param(_) | Def::Builtin(_) | Def::Index | Def::Unknown => {
                self.clone()
            }
        }
    }
}

impl For {
    /// The stores that stand in no branch or inner loop of its body.
    pub fn certain_stores(&self) -> impl Iterator<Item = &Access> {
        self.body.iter().filter_map(Stmt::target)
    }
}

impl Position {
    /// Later than any real part, iteration or step. The greatest number stands for no iteration at all.
    pub const LAST: u32 = u32::MAX - 1;

    pub fn map(self, mut f: impl FnMut(Value) -> Value) -> Position {
        Position { part: self.part, iteration: f(self.iteration), step: f(self.step) }
    }
}

impl Access {
    /// The bytes that a store to it may cover.
    pub fn padded_size(&self) -> u64 {
        self.size + u64::from(self.padding)
    }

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

    /// Where it stores, if it is a plain store.
    pub fn target(&self) -> Option<&Access> {
        if let Stmt::Store(access, _) = self { Some(access) } else { None }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Stmt::For(_) | Stmt::Loop(_))
    }

    /// Whether it is a loop that is marked for a workgroup's threads.
    pub fn is_for_threads(&self) -> bool {
        matches!(self, Stmt::For(For { role: Role::Marked(Level::Threads | Level::Library), .. }))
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

pub(crate) fn atomics(block: &[Stmt]) -> impl Iterator<Item = &Atomic> {
    statements(block).filter_map(|stmt| if let Stmt::Atomic(own) = stmt { Some(own) } else { None })
}

/// The variables that `block` declares, at any depth.
pub(crate) fn declared(block: &[Stmt]) -> impl Iterator<Item = Var> {
    statements(block)
        .filter_map(|stmt| if let Stmt::Declare(var) = stmt { Some(*var) } else { None })
}

/// The `for` loop that `block` ends in.
#[cfg(feature = "backend")]
pub(crate) fn last_loop(block: &[Stmt]) -> Option<&For> {
    if let Stmt::For(each) = block.last()? { Some(each) } else { None }
}

/// `stmt` if it is a `for` loop, or those that only branches part from it.
pub(crate) fn loops_in(stmt: &Stmt) -> std::vec::IntoIter<&For> {
    let all = match stmt {
        Stmt::For(each) => vec![each],
        Stmt::If(_, then, otherwise) => then.iter().chain(otherwise).flat_map(loops_in).collect(),
        _ => Vec::new(),
    };
    all.into_iter()
}

/// Whether the loop with this `index` stands directly in `block`.
#[cfg(feature = "backend")]
pub(crate) fn has_loop(block: &[Stmt], index: Value) -> bool {
    block.iter().any(|stmt| matches!(stmt, Stmt::For(each) if each.index == index))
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
