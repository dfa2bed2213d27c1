//! Runs several iterations in one thread, statement by statement.
//!
//! Each iteration is a *lane*. Interleaving them puts all their loads in flight at once, lets equal
//! loads be shared, and leaves neighbouring accesses side by side for [`super::pack`].

use super::stop::{exit_on_failure, stopped_loop};
use super::tiling::SUBGROUP;
use super::{Skew, Tiling};
use crate::collective::totals::{self, Total};
use crate::ir::*;
use foldhash::HashMap;

/// The most statements in a branch that every lane runs under a predicate.
const MAX_FLATTENED: usize = 96;

/// One loop's part in a tile.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub tiling: Tiling,
    /// What stands for the iteration's number in the body.
    pub ordinal: Value,
    /// The number of the tile's first iteration, which wraps as `first` does.
    pub origin: Value,
    /// The number of the thread's first iteration. It wraps if that lies before the loop's start.
    pub first: Value,
    pub count: Value,
    /// The iterations from the tile's first that are sure to exist.
    pub sure: u32,
    pub skew: Option<Skew>,
}

impl Extent {
    pub fn new(
        b: &mut Builder,
        tiling: Tiling,
        ordinal: Value,
        count: Value,
        tile: Value,
        thread: Value,
    ) -> Extent {
        let (start, thread) = (b.op_by(Op::Mul, tile, tiling.tile()), b.cast(thread, b.ty(tile)));
        let within = b.op_by(Op::Mul, thread, tiling.adjacent);
        let origin = b.op_by(Op::Sub, start, tiling.lead);
        let first = b.op(Op::Add, &[origin, within]);
        Extent { tiling, ordinal, origin, first, count, sure: 0, skew: None }
    }

    /// Whether all the tile's iterations exist.
    pub fn is_whole(&self, b: &mut Builder) -> Value {
        let last = b.op_by(Op::Add, self.origin, self.tiling.tile() - 1);
        let [starts, ends] =
            [self.origin, last].map(|ordinal| b.op(Op::Lt, &[ordinal, self.count]));
        b.and(starts, ends)
    }

    /// The same as the first of this thread's subgroup sees it, and how far the last lies from that.
    fn widened(&self, b: &mut Builder) -> (Extent, u32) {
        let Tiling { threads, adjacent, .. } = self.tiling;
        let (span, within) =
            (threads.min(SUBGROUP) * adjacent, b.op(Op::Sub, &[self.first, self.origin]));
        let ahead = b.op_by(Op::Rem, within, span);
        (Extent { first: b.op(Op::Sub, &[self.first, ahead]), ..*self }, span - adjacent)
    }

    /// The number of the iteration `offset` after the thread's first, and whether there is one.
    pub fn has(&self, b: &mut Builder, offset: impl Into<i128>) -> (Value, Value) {
        let ordinal = b.op_by(Op::Add, self.first, offset);
        (ordinal, b.op(Op::Lt, &[ordinal, self.count]))
    }
}

/// Where some of a tile's iterations differ from the others.
pub(super) struct Edges<'a> {
    pub major: usize,
    /// The iterations at both ends of each axis that are not [`Builtin::Interior`], if any is.
    pub margins: &'a [u32],
    /// Whether a tile may reach past an axis's end.
    pub is_ragged: bool,
}

/// For each lane, the renames that give it variables of its own.
pub(super) struct Lanes {
    names: Vec<Renames>,
}

impl Lanes {
    pub fn new(names: &Renames, count: u32) -> Lanes {
        Lanes { names: vec![names.clone(); count as usize] }
    }

    pub fn of(names: Vec<Renames>) -> Lanes {
        Lanes { names }
    }

    /// The same lanes, each also with a copy of these `reductions` that holds the identity.
    pub fn with_own(&self, b: &mut Builder, reductions: &[Reduction]) -> Lanes {
        let mut names = self.names.clone();
        for names in &mut names {
            for reduction in reductions {
                let own = totals::fresh(b, &names.reduction(reduction));
                names.vars.extend(reduction.vars.iter().copied().zip(own.vars));
            }
        }
        Lanes { names }
    }

    pub fn front(&self, count: u32) -> Lanes {
        Lanes { names: self.names[..count as usize].to_vec() }
    }

    pub fn first(&self) -> Renames {
        self.names[0].clone()
    }

    pub fn copies(&self, reduction: &Reduction) -> impl Iterator<Item = Reduction> {
        self.names.iter().map(|names| names.reduction(reduction))
    }

    /// What the lanes' copies of `reduction` come to, in the order of the lanes.
    pub fn total(&self, b: &mut Builder, reduction: &Reduction) -> Total {
        let parts: Vec<Total> = self.copies(reduction).map(|copy| totals::read(b, &copy)).collect();
        parts
            .into_iter()
            .reduce(|earlier, later| totals::combined(b, reduction, &earlier, &later))
            .expect("there is a lane")
    }

    /// Runs `body` for the thread's iterations of a tile. `locate` sets a lane's [`Position`].
    ///
    /// A thread whose iterations all exist, clear of any `margins`, runs code with no predicates; the
    /// others run a second copy in which each lane has one. Neighbours along the `major` axis all
    /// take the same, or their subgroup would wait for both.
    pub fn run(
        &self,
        b: &mut Builder,
        extents: &[Extent],
        Edges { major, margins, is_ragged }: Edges,
        body: &[Stmt],
        locate: &dyn Fn(&mut Builder, &mut Renames),
    ) {
        let (mut whole, has_edge) =
            (b.bool(true), (is_ragged && self.names.len() > 1) || !margins.is_empty());
        for (axis, extent) in extents.iter().enumerate() {
            let (extent, further) =
                if axis == major && has_edge { extent.widened(b) } else { (*extent, 0) };
            let margin = margins.get(axis).copied().unwrap_or(0);
            let shift = extent.skew.and_then(|skew| skew.shifts.into_iter().max());
            let last = extent.tiling.offsets().last().unwrap_or(0) + shift.unwrap_or(0);
            for offset in [-i64::from(margin), i64::from(last + further + margin)] {
                let (_, exists) = extent.has(b, offset);
                whole = b.and(whole, exists);
            }
        }
        let [inside, edge] = [true, false].map(|is_whole| {
            b.block(|b| {
                if is_whole || has_edge {
                    let mut lanes = self.lanes(b, extents, is_whole, locate);
                    if_any(b, &mut lanes, |b, lanes| jam(b, lanes, body));
                }
            })
        });
        b.branch(whole, inside, edge);
    }

    /// Runs one copy of `body`, in every thread. Unless `is_whole`, each lane has a predicate.
    pub fn run_together(
        &self,
        b: &mut Builder,
        extents: &[Extent],
        is_whole: bool,
        body: &[Stmt],
        locate: &dyn Fn(&mut Builder, &mut Renames),
    ) {
        let mut lanes = self.lanes(b, extents, is_whole, locate);
        jam(b, &mut lanes, body);
    }

    fn lanes(
        &self,
        b: &mut Builder,
        extents: &[Extent],
        is_whole: bool,
        locate: &dyn Fn(&mut Builder, &mut Renames),
    ) -> Vec<Lane> {
        let lanes = self.names.iter().zip(0..).map(|(names, number)| {
            let mut lane = Lane {
                names: names.clone(),
                number: number + 1,
                active: b.bool(true),
                path: Vec::new(),
                own: HashMap::default(),
            };
            for (extent, offset) in extents.iter().zip(offsets(extents, number)).rev() {
                let (ordinal, exists) = extent.has(b, offset);
                lane.names.values.insert(extent.ordinal, ordinal);
                let furthest = offset + (extent.tiling.threads - 1) * extent.tiling.adjacent;
                if !is_whole && furthest >= extent.sure {
                    lane.active = b.and(lane.active, exists);
                }
            }
            let interior = b.define(Def::Builtin(Builtin::Interior), Scalar::Bool);
            lane.names.values.insert(interior, b.bool(is_whole));
            locate(b, &mut lane.names);
            lane
        });
        lanes.collect()
    }
}

/// How far the lane with this `number` lies from the thread's first iteration, along each axis.
fn offsets(extents: &[Extent], mut number: u32) -> Vec<u32> {
    let mut offsets = vec![0; extents.len()];
    for (offset, Extent { tiling, .. }) in offsets.iter_mut().zip(extents).rev() {
        *offset = tiling.offsets().nth((number % tiling.lanes()) as usize).expect("it is a lane");
        number /= tiling.lanes();
    }
    for (axis, extent) in extents.iter().enumerate() {
        offsets[axis] += extent.skew.map_or(0, |skew| skew.shift(offsets[skew.rows]));
    }
    offsets
}

struct Lane {
    names: Renames,
    number: u32,
    /// Whether the plain loop would be running this code.
    active: Value,
    /// The conditions of the flattened branches that are open.
    path: Vec<Value>,
    /// How many of those there were when each of its single variables was declared.
    own: HashMap<Space, usize>,
}

fn if_any(b: &mut Builder, lanes: &mut [Lane], fill: impl FnOnce(&mut Builder, &mut [Lane])) {
    let none = b.bool(false);
    let any = lanes.iter().fold(none, |any, lane| b.op(Op::Or, &[any, lane.active]));
    b.when(any, |b| fill(b, lanes));
}

fn jam(b: &mut Builder, lanes: &mut [Lane], block: &[Stmt]) {
    for stmt in block {
        let agree = |value: Value| {
            lanes.iter().all(|lane| lane.names.value(value) == lanes[0].names.value(value))
        };
        let in_step = b.reads(stmt).into_iter().all(agree)
            && stmt.blocks().iter().all(|inner| escapes(inner).is_empty());
        let stops_together =
            stopped_loop(b, stmt).is_some_and(|each| agree(each.start) && agree(each.end));
        match stmt {
            Stmt::Scope(old, only) if stops_together => {
                let (label, each) = (b.label(), last_loop(only).expect("it stops a loop"));
                lanes[0].names.labels.insert(*old, label);
                let only = b.block(|b| if_any(b, lanes, |b, lanes| jam_loop(b, lanes, each)));
                b.scope(label, only);
            }
            // A lane that has failed goes along with those that have not.
            Stmt::If(test, leave, rest) if stops_together || exit_on_failure(b, stmt).is_some() => {
                let all = lanes.iter().fold(b.bool(true), |all, lane| {
                    let idle = b.not(lane.active);
                    let is_done = b.op(Op::Or, &[lane.names.value(*test), idle]);
                    b.and(all, is_done)
                });
                let leave = ().block(b, &mut lanes[0].names, leave);
                let rest = b.block(|b| jam(b, lanes, rest));
                b.branch(all, leave, rest);
            }
            // Staging is the thread's work, not any one iteration's.
            Stmt::Barrier => b.push(Stmt::Barrier),
            Stmt::Store(access, _) if in_step && b.is_workgroup(access.space) => {
                ().copy(b, &mut lanes[0].names, stmt)
            }
            Stmt::If(condition, then, otherwise)
                if in_step && let Some(truth) = b.number(lanes[0].names.value(*condition)) =>
            {
                jam(b, lanes, if truth == 0 { otherwise } else { then })
            }
            Stmt::If(condition, then, otherwise) if in_step => {
                let [then, otherwise] =
                    [then, otherwise].map(|inner| b.block(|b| jam(b, lanes, inner)));
                b.branch(lanes[0].names.value(*condition), then, otherwise);
            }
            Stmt::If(condition, then, otherwise) if can_flatten(stmt) && !spares_work(b, stmt) => {
                let around: Vec<Value> = lanes.iter().map(|lane| lane.active).collect();
                for (truth, inner) in [(true, then), (false, otherwise)] {
                    for (lane, around) in lanes.iter_mut().zip(&around) {
                        let condition = lane.names.value(*condition);
                        let taken = if truth { condition } else { b.not(condition) };
                        lane.active = b.and(*around, taken);
                        lane.path.push(taken);
                    }
                    jam(b, lanes, inner);
                    lanes.iter_mut().for_each(|lane| _ = lane.path.pop());
                }
                lanes.iter_mut().zip(around).for_each(|(lane, around)| lane.active = around);
            }
            // The bounds are made up unless some lane is active.
            Stmt::For(each) if in_step && b.may_run_on(stmt) => {
                if_any(b, lanes, |b, lanes| jam_loop(b, lanes, each))
            }
            Stmt::For(each) if in_step => jam_loop(b, lanes, each),
            _ => lanes.iter_mut().for_each(|lane| lane.run(b, stmt)),
        }
    }
}

fn jam_loop(b: &mut Builder, lanes: &mut [Lane], each: &For) {
    let header = lanes[0].names.header(b, each);
    lanes.iter_mut().for_each(|lane| _ = lane.names.values.insert(each.index, header.index));
    let body = b.block(|b| jam(b, lanes, &each.body));
    b.push(Stmt::For(For { body, ..header }));
}

fn can_flatten(branch: &Stmt) -> bool {
    let is_straight = |stmt: &Stmt| {
        !matches!(stmt, Stmt::For(_) | Stmt::Loop(_) | Stmt::Scope(..) | Stmt::Exit(_))
    };
    branch.statements().all(is_straight) && branch.statements().count() <= MAX_FLATTENED
}

/// Whether `branch` is there so that the data may skip a slow function. Idle lanes would compute that
/// too, and on the operands for which it is slowest. Accesses gain more than that from merging.
fn spares_work(nest: &Nest, branch: &Stmt) -> bool {
    let is_to_buffer = |stmt: &Stmt| {
        nest.access_of(stmt).is_some_and(|(own, _)| matches!(own.space, Space::Buffer(_)))
    };
    branch.statements().any(|stmt| nest.is_slow(stmt))
        && nest.reads(branch).iter().any(|condition| nest.inputs(*condition).is_none())
        && !branch.statements().any(is_to_buffer)
}

impl Lane {
    fn run(&mut self, b: &mut Builder, stmt: &Stmt) {
        match (stmt, b.access_of(stmt).map(|(access, _)| self.names.access(access))) {
            (Stmt::Let(value), Some(mut access)) => {
                let is_fixed = matches!(access.space, Space::Var(var) if b.var(var).len == 1);
                let wanted = b.and(access.valid, self.active);
                access.valid = match access.space {
                    _ if is_fixed || b.is_workgroup(access.space) => b.bool(true),
                    // What the lane has stored under the same condition need not be loaded.
                    Space::Buffer(_) if !b.is_read_only(access.space) => wanted,
                    // A load that may not be wanted says only that, so that lanes can still share it.
                    _ => b.bool(b.is_true(wanted)),
                };
                let access = self.tagged(b, access);
                self.names.redefine(b, *value, Def::Load(access));
            }
            (Stmt::Store(_, value), Some(mut access)) => {
                // Where a variable's declaration is not reached, nothing depends on what it holds.
                let conditions = match self.own.get(&access.space) {
                    Some(depth) => &self.path[*depth..],
                    None => std::slice::from_ref(&self.active),
                };
                access.valid = conditions.iter().fold(access.valid, |all, own| b.and(all, *own));
                b.store(self.tagged(b, access), self.names.value(*value));
            }
            (Stmt::Atomic(atomic), _) => {
                let access = self.names.access(&atomic.access);
                let access = Access { valid: b.and(access.valid, self.active), ..access };
                self.names.atomic(b, atomic, access);
            }
            (Stmt::Check(check), _) => {
                let (check, idle) = (self.names.check(check), b.not(self.active));
                let ok = b.op(Op::Or, &[check.ok, idle]);
                b.check(Check { ok, ..check });
            }
            (Stmt::Declare(var), _) => {
                ().copy(b, &mut self.names, stmt);
                let own = (Space::Var(self.names.var(*var)), self.path.len());
                self.own.extend((b.var(*var).len == 1).then_some(own));
            }
            (Stmt::Let(_), _) => ().copy(b, &mut self.names, stmt),
            _ => b.when(self.active, |b| ().copy(b, &mut self.names, stmt)),
        }
    }

    fn tagged(&self, nest: &Nest, access: Access) -> Access {
        let is_shared =
            matches!(access.space, Space::Buffer(_)) && !nest.is_read_only(access.space);
        Access { iteration: if is_shared { self.number } else { 0 }, ..access }
    }
}
