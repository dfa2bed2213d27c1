//! Turns the axes into the code of one thread of a dispatch.

use super::jam::{Extent, Lanes};
use super::team::Team;
use super::{Schedule, Scheduled, Sweep, Tiling};
use crate::collective::reduce::{Partials, share};
use crate::ir::*;

/// The nest is what comes before the outermost axis, that loop, and what applies its totals. Gives
/// the kernels, and the bytes of partial totals that each workgroup of the first leaves.
pub(super) fn distribute(nest: Nest, schedule: &Schedule) -> (Vec<Scheduled>, u32) {
    let is_axis = |stmt: &Stmt| matches!(stmt, Stmt::For(each) if each.role == Role::Axis(0));
    let Some(at) = nest.body.iter().position(is_axis) else { return (Vec::new(), 0) };
    let (mut b, body) = Builder::reopen(nest);
    let (before, Stmt::For(outer), after) = (&body[..at], &body[at], &body[at + 1..]) else {
        unreachable!("an axis is a loop")
    };
    let partials =
        Partials { buffer: BufferId::new(b.buffers.len()), reductions: outer.reductions.clone() };
    b.buffers.push(Buffer { name: "partials".to_owned(), written: true });
    let threads = schedule.threads();

    b.extend(before.to_vec());
    Grid::new(&mut b, schedule).run(&mut b, outer);
    share(&mut b, &outer.reductions, 0..threads.ilog2());
    let finishes = outer.reductions.is_empty() || schedule.sweep == Sweep::Strided(1);
    if finishes {
        in_first_thread(&mut b, after);
        return (vec![Scheduled { nest: b.finish(), threads }], 0);
    }
    let (thread, workgroup) = (b.builtin(Builtin::Thread), b.builtin(Builtin::Workgroup));
    let is_first = b.op_by(Op::Eq, thread, 0);
    b.when(is_first, |b| partials.store(b, workgroup));
    let first = Scheduled { nest: b.finish(), threads };

    let (mut b, _) = Builder::reopen(first.nest.clone());
    b.extend(before.to_vec());
    let gather = b.block(|b| partials.gather(b));
    let (tiling, always) = (Tiling { threads, spread: 4, ..Tiling::ONE }, b.bool(true));
    Team::new(tiling, thread, 0, always, &[]).statements(&mut b, &mut Renames::default(), &gather);
    in_first_thread(&mut b, after);
    let bytes = partials.stride(&b);
    (vec![first, Scheduled { nest: b.finish(), threads }], bytes)
}

/// Runs `block` once, as if after every iteration.
fn in_first_thread(b: &mut Builder, block: &[Stmt]) {
    let (mut names, position) = (Renames::default(), b.position(0));
    let last = b.int(Scalar::U32, u32::MAX);
    names.values.extend([(position.iteration, last), (position.step, last)]);
    let thread = b.builtin(Builtin::Thread);
    let is_first = b.op_by(Op::Eq, thread, 0);
    b.when(is_first, |b| ().statements(b, &mut names, block));
}

struct Grid<'a> {
    schedule: &'a Schedule,
    /// The type of positions along an axis.
    ty: Scalar,
    /// For each axis, what stands for an iteration's number, and how many there are.
    axes: Vec<(Value, Value)>,
}

impl<'a> Grid<'a> {
    fn new(b: &mut Builder, schedule: &'a Schedule) -> Grid<'a> {
        let ty = if schedule.wide { Scalar::U64 } else { Scalar::U32 };
        let axes = (0..schedule.axes.len() as u8).map(|axis| {
            (b.define(Def::Builtin(Builtin::Ordinal(axis)), ty), b.param(Param::Count(axis), ty))
        });
        Grid { schedule, ty, axes: axes.collect() }
    }

    fn run(&mut self, b: &mut Builder, outer: &For) {
        let body =
            b.block(|b| self.statement(b, &mut Renames::default(), &Stmt::For(outer.clone())));
        let lanes = self.schedule.axes.iter().map(|axis| axis.lanes()).product();
        let lanes = Lanes::new(b, &Renames::default(), lanes, &outer.reductions);
        let workgroup = b.builtin(Builtin::Workgroup);
        let workgroup = b.cast(workgroup, self.ty);
        let run_tile = |b: &mut Builder, tile| match self.schedule.team.threads {
            1 => {
                let extents = self.extents(b, tile);
                lanes.run(b, &extents, &body, &|b, names| self.locate(b, names));
            }
            _ => self.run_team(b, tile, &body, &outer.reductions),
        };
        if self.schedule.sweep == Sweep::Direct {
            run_tile(b, workgroup);
        } else {
            let one = b.int(self.ty, 1);
            let tiles = (0..self.axes.len() as u8).fold(one, |all, axis| {
                let tiles = b.param(Param::Tiles(axis), self.ty);
                b.op(Op::Mul, &[all, tiles])
            });
            let (workgroups, left) =
                (b.param(Param::Workgroups, self.ty), b.op(Op::Sub, &[tiles, workgroup]));
            let turns = b.method("div_ceil", &[left, workgroups]);
            b.count_to(turns, |b, turn| {
                let passed = b.op(Op::Mul, &[turn, workgroups]);
                let tile = b.op(Op::Add, &[passed, workgroup]);
                run_tile(b, tile);
            });
        }
        lanes.combine(b);
    }

    /// The bit of a thread's number at which its place in its team starts, and that at which its
    /// place along the axes starts.
    fn shifts(&self) -> (u32, u32) {
        let team = self.schedule.team.threads.ilog2();
        if self.schedule.team_apart {
            (self.schedule.threads().ilog2() - team, 0)
        } else {
            (0, team)
        }
    }

    fn extents(&self, b: &mut Builder, mut tile: Value) -> Vec<Extent> {
        let (thread, mut shift) = (b.builtin(Builtin::Thread), self.shifts().1);
        let mut extents = Vec::new();
        for axis in self.schedule.order() {
            let tiling = self.schedule.axes[axis];
            // The last axis takes all that is left, so that spare workgroups fall past its end.
            let mut own = tile;
            if extents.len() + 1 < self.axes.len() {
                let tiles = b.param(Param::Tiles(axis as u8), self.ty);
                (own, tile) = (b.op(Op::Rem, &[tile, tiles]), b.op(Op::Div, &[tile, tiles]));
            }
            let (place, (ordinal, count)) =
                (bits(b, thread, shift, tiling.threads), self.axes[axis]);
            shift += tiling.threads.ilog2();
            extents.push((axis, Extent::new(b, tiling, ordinal, count, own, place)));
        }
        extents.sort_by_key(|(axis, _)| *axis);
        extents.into_iter().map(|(_, extent)| extent).collect()
    }

    /// Sets the position of the iteration whose ordinals `names` has.
    fn locate(&self, b: &mut Builder, names: &mut Renames) {
        let zero = b.int(self.ty, 0);
        let mut number = self.axes.iter().fold(zero, |number, (ordinal, count)| {
            let scaled = b.op(Op::Mul, &[number, *count]);
            b.op(Op::Add, &[scaled, names.value(*ordinal)])
        });
        if self.schedule.wide {
            number = b.op_by(Op::Min, number, u32::MAX - 1);
        }
        let position = b.position(0);
        names.values.insert(position.iteration, b.cast(number, Scalar::U32));
        names.values.insert(position.step, b.int(Scalar::U32, 0));
    }

    /// Every thread must reach the exchanges, so a team past an axis's end repeats its last
    /// iteration with no effect.
    fn run_team(&self, b: &mut Builder, tile: Value, body: &[Stmt], reductions: &[Reduction]) {
        let (mut names, mut exists) = (Renames::default(), b.bool(true));
        for Extent { ordinal, first, count, .. } in self.extents(b, tile) {
            let (within, last) = (b.op(Op::Lt, &[first, count]), b.op_by(Op::Sub, count, 1));
            exists = b.and(exists, within);
            names.values.insert(ordinal, b.op(Op::Min, &[first, last]));
        }
        self.locate(b, &mut names);
        let (thread, tiling, (shift, _)) =
            (b.builtin(Builtin::Thread), self.schedule.team, self.shifts());
        let member = bits(b, thread, shift, tiling.threads);
        Team::new(tiling, member, shift, exists, reductions).statements(b, &mut names, body);
    }
}

/// The number below `count` that `value` has from bit `shift` up.
fn bits(b: &mut Builder, value: Value, shift: u32, count: u32) -> Value {
    let shifted = b.op_by(Op::Shr, value, shift);
    b.op_by(Op::And, shifted, count - 1)
}

/// Replaces each axis by its body for one iteration.
impl Rewrite for Grid<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::For(each @ For { role: Role::Axis(axis), .. }) => {
                self::enter(b, names, each, self.axes[usize::from(*axis)].0);
                self.statements(b, names, &each.body);
            }
            _ => self.copy(b, names, stmt),
        }
    }
}

/// Makes the index of `each` that of the iteration numbered `ordinal`.
pub(super) fn enter(b: &mut Builder, names: &mut Renames, each: &For, ordinal: Value) {
    let step = b.cast(ordinal, b.ty(each.index));
    let index = b.op(Op::Add, &[names.value(each.start), step]);
    names.replace(b, each.index, index);
}
