//! Which iterations of the axes each thread runs.

use super::jam::{Edges, Extent, Lanes};
use super::product::Contraction;
use super::rows::Rows;
use super::staging::{Tile, stage};
use super::team::Team;
use super::{Schedule, Sweep};
use crate::collective::passes::End;
use crate::ir::*;

/// A schedule, and what it has led to for one nest.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub schedule: &'a Schedule,
    /// The iterations at both ends of each axis that are not [`Builtin::Interior`], if any is.
    pub margins: &'a [u32],
    /// The rows that go through workgroup memory, each with its part of that.
    pub tables: &'a [(&'a Rows, BufferId)],
    /// The inner loop that the matrix units run, with the workgroup memory for its results.
    pub product: Option<(&'a Contraction, BufferId)>,
}

pub(super) struct Grid<'a> {
    schedule: &'a Schedule,
    margins: &'a [u32],
    tables: &'a [(&'a Rows, BufferId)],
    product: Option<(&'a Contraction, BufferId)>,
    /// The type of positions along an axis.
    ty: Scalar,
    /// For each axis, what stands for an iteration's number, and how many there are.
    axes: Vec<(Value, Value)>,
    /// The last iteration to run.
    end: Option<End>,
    /// Whether this pass is the one that finds that iteration.
    searches: bool,
}

impl<'a> Grid<'a> {
    pub fn new(
        b: &mut Builder,
        Layout { schedule, margins, tables, product }: Layout<'a>,
        end: Option<End>,
        searches: bool,
    ) -> Grid<'a> {
        let ty = if schedule.wide { Scalar::U64 } else { Scalar::U32 };
        let axes = (0..schedule.axes.len() as u8).map(|axis| {
            (b.define(Def::Builtin(Builtin::Ordinal(axis)), ty), b.param(Param::Count(axis), ty))
        });
        Grid { schedule, margins, tables, product, ty, axes: axes.collect(), end, searches }
    }

    /// The iterations that each thread runs in each tile.
    pub fn lanes(&self) -> u32 {
        self.schedule.lanes()
    }

    /// What one iteration of the axes does.
    pub fn body(&mut self, b: &mut Builder, outer: &For) -> Block {
        let body = flatten(b, &Stmt::For(outer.clone()), self.ty);
        let Some(end) = self.end.filter(|_| !self.searches) else { return body };
        b.block(|b| {
            let (iteration, last) = (b.builtin(Builtin::Iteration), self.last_iteration(b, end));
            let runs = b.op(Op::Le, &[iteration, last]);
            b.branch(runs, body, Vec::new());
        })
    }

    fn last_iteration(&self, b: &mut Builder, end: End) -> Value {
        let (word, unused) = (b.first_word(end.word), b.int(Scalar::U32, 0));
        let complement = if self.searches {
            b.atomic(Change::Nothing, word, unused)
        } else {
            b.define(Def::Load(word), Scalar::U32)
        };
        b.not(complement)
    }

    /// Calls `run` for each of the workgroup's tiles. If `in_order`, those are one unbroken stretch,
    /// and its threads stay together.
    pub fn sweep(&self, b: &mut Builder, in_order: bool, run: impl FnOnce(&mut Builder, Value)) {
        let workgroup = b.builtin(Builtin::Workgroup);
        let workgroup = b.op_by(Op::Div, workgroup, self.schedule.visits());
        let (workgroup, one) = (b.cast(workgroup, self.ty), b.int(self.ty, 1));
        if self.schedule.sweep == Sweep::Direct {
            return run(b, workgroup);
        }
        let tiles = (0..self.axes.len() as u8).fold(one, |all, axis| {
            let tiles = b.param(Param::Tiles(axis), self.ty);
            b.op(Op::Mul, &[all, tiles])
        });
        let workgroups = b.param(Param::Workgroups, self.ty);
        let workgroups = b.op_by(Op::Div, workgroups, self.schedule.visits());
        let only = self.end.filter(|end| end.is_alone && self.axes.len() == 1);
        let (first, step, turns) = if let Some(end) = only {
            let (last, tiling) = (self.last_iteration(b, end), self.schedule.axes[0]);
            let last = b.cast(last, self.ty);
            let ([lead, tile], count) =
                ([tiling.lead, tiling.tile()].map(|own| b.int(self.ty, own)), self.axes[0].1);
            let place = b.op(Op::Add, &[last, lead]);
            let (is_found, is_first) =
                (b.op(Op::Lt, &[last, count]), b.op_by(Op::Eq, workgroup, 0));
            let runs = b.and(is_found, is_first);
            (b.op(Op::Div, &[place, tile]), one, b.cast(runs, self.ty))
        } else if in_order {
            let each = b.method("div_ceil", &[tiles, workgroups]);
            (b.op(Op::Mul, &[workgroup, each]), one, each)
        } else {
            let left = b.op(Op::Sub, &[tiles, workgroup]);
            (workgroup, workgroups, b.method("div_ceil", &[left, workgroups]))
        };
        // While the search goes on, threads may disagree about how far it has got.
        let (done, end) =
            (b.label(), self.end.filter(|_| self.axes.len() == 1 && !(self.searches && in_order)));
        let turns = b.block(|b| {
            b.count_to(turns, |b, turn| {
                let passed = b.op(Op::Mul, &[turn, step]);
                let tile = b.op(Op::Add, &[passed, first]);
                if let Some(end) = end {
                    let (last, tiling) = (self.last_iteration(b, end), self.schedule.axes[0]);
                    let (last, start) =
                        (b.cast(last, self.ty), b.op_by(Op::Mul, tile, tiling.tile()));
                    let lead = b.int(self.ty, tiling.lead);
                    let start = b.method("saturating_sub", &[start, lead]);
                    let is_past = b.op(Op::Gt, &[start, last]);
                    b.when(is_past, |b| b.push(Stmt::Exit(done)));
                }
                run(b, tile);
            });
        });
        b.scope(done, turns);
    }

    /// Runs `body` for this thread's iterations of `tile`. `reductions` are those of the whole loop.
    pub fn run(
        &self,
        b: &mut Builder,
        tile: Value,
        lanes: &Lanes,
        body: &[Stmt],
        reductions: &[Reduction],
    ) {
        if self.schedule.team.threads > 1 {
            return self.run_team(b, tile, lanes.first(), body, reductions);
        }
        let extents = self.extents(b, tile);
        self.tables.iter().for_each(|(rows, table)| rows.fetch(b, *table, &extents, self.schedule));
        self.wait(b, !self.tables.is_empty());
        self.run_lanes(b, &extents, lanes, body);
        let stored = || self.tables.iter().filter(|(rows, _)| rows.is_stored);
        self.wait(b, stored().next().is_some());
        stored().for_each(|(rows, table)| rows.store(b, *table, &extents, self.schedule));
        self.wait(b, !self.tables.is_empty() && self.schedule.sweep != Sweep::Direct);
    }

    fn wait(&self, b: &mut Builder, is_needed: bool) {
        b.extend(is_needed.then_some(Stmt::Barrier).into_iter().collect());
    }

    fn run_lanes(&self, b: &mut Builder, extents: &[Extent], lanes: &Lanes, body: &[Stmt]) {
        let locate = |b: &mut Builder, names: &mut Renames| {
            self.locate(b, names);
            let has_places = !self.tables.is_empty() || self.product.is_some();
            for (axis, extent) in extents.iter().enumerate().filter(|_| has_places) {
                let place = b.op(Op::Sub, &[names.value(extent.ordinal), extent.origin]);
                names
                    .values
                    .insert(b.builtin(Builtin::Place(axis as u8)), b.cast(place, Scalar::U32));
            }
        };
        if let Some((product, square)) = self.product {
            return product.run(
                b,
                square,
                extents,
                (lanes.first(), self.schedule.is_ragged),
                body,
                &locate,
            );
        }
        let tables = b.buffers.len();
        let staged = [true, false].map(|is_whole| {
            if !is_whole && !self.schedule.is_ragged {
                return Some(Vec::new());
            }
            let tile = Tile { extents, threads: self.schedule.threads(), is_whole };
            let body = stage(b, &tile, self.schedule.staging?, body, tables)?;
            Some(b.block(|b| lanes.run_together(b, extents, is_whole, &body, &locate)))
        });
        let [Some(inside), Some(edge)] = staged else {
            let Schedule { major, is_ragged, .. } = *self.schedule;
            return lanes.run(
                b,
                extents,
                Edges { major, margins: self.margins, is_ragged },
                body,
                &locate,
            );
        };
        let is_whole = extents.iter().fold(b.bool(true), |all, extent| {
            let own = extent.is_whole(b);
            b.and(all, own)
        });
        b.branch(is_whole, inside, edge);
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
                tile = self.divided(b, own, axis, tiles);
                let passed = b.op(Op::Mul, &[tile, tiles]);
                // As a method, this stays one term of an address.
                own = b.method("wrapping_sub", &[own, passed]);
            }
            let (place, (ordinal, count)) =
                (bits(b, thread, shift, tiling.threads), self.axes[axis]);
            shift += tiling.threads.ilog2();
            let extent = Extent::new(b, tiling, ordinal, count, own, place);
            let skew = self.schedule.skew.filter(|_| axis == self.schedule.major);
            extents.push((axis, Extent { skew, ..extent }));
        }
        extents.sort_by_key(|(axis, _)| *axis);
        extents.into_iter().map(|(_, extent)| extent).collect()
    }

    /// `tile` over an axis's `tiles`. A device takes as long to divide as to run a short body.
    fn divided(&self, b: &mut Builder, tile: Value, axis: usize, tiles: Value) -> Value {
        if self.schedule.wide {
            return b.op(Op::Div, &[tile, tiles]);
        }
        let [factor, shift] = [0, 1].map(|k| b.param(Param::Planned(2 * axis as u16 + k), self.ty));
        let twice = b.op_by(Op::Shl, tile, 1);
        let scaled = b.method("mul_high", &[twice, factor]);
        b.op(Op::Shr, &[scaled, shift])
    }

    /// Sets the position of the iteration whose ordinals `names` has.
    fn locate(&self, b: &mut Builder, names: &mut Renames) {
        let zero = b.int(self.ty, 0);
        let mut number = self.axes.iter().fold(zero, |number, (ordinal, count)| {
            let scaled = b.op(Op::Mul, &[number, *count]);
            b.op(Op::Add, &[scaled, names.value(*ordinal)])
        });
        if self.schedule.wide {
            number = b.op_by(Op::Min, number, Position::LAST);
        }
        let position = b.position(0);
        names.values.insert(position.iteration, b.cast(number, Scalar::U32));
        names.values.insert(position.step, b.int(Scalar::U32, 0));
    }

    /// Every thread must reach the exchanges, so a team past an axis's end repeats its last
    /// iteration with no effect.
    fn run_team(
        &self,
        b: &mut Builder,
        tile: Value,
        mut names: Renames,
        body: &[Stmt],
        reductions: &[Reduction],
    ) {
        let mut exists = b.bool(true);
        for Extent { ordinal, first, count, .. } in self.extents(b, tile) {
            let (within, last) = (b.op(Op::Lt, &[first, count]), b.op_by(Op::Sub, count, 1));
            exists = b.and(exists, within);
            names.values.insert(ordinal, b.op(Op::Min, &[first, last]));
        }
        self.locate(b, &mut names);
        // Its totals are empty, so its checks may fail. That must stop its loops, but no more.
        let (iteration, none) = (b.builtin(Builtin::Iteration), b.int(Scalar::U32, u32::MAX));
        let number = b.op(Op::Select, &[exists, names.value(iteration), none]);
        names.values.insert(iteration, number);
        let (thread, tiling, (shift, _)) =
            (b.builtin(Builtin::Thread), self.schedule.team, self.shifts());
        let member = bits(b, thread, shift, tiling.threads);
        Team::new(b, self.schedule, member, shift, exists, reductions, body)
            .run(b, &mut names, body);
    }
}

/// The number below `count` that `value` has from bit `shift` up.
pub(super) fn bits(b: &mut Builder, value: Value, shift: u32, count: u32) -> Value {
    let shifted = b.op_by(Op::Shr, value, shift);
    b.op_by(Op::And, shifted, count - 1)
}

/// One iteration of the axes, whose [`Builtin::Ordinal`]s have the type `ty`.
pub(super) fn flatten(b: &mut Builder, outer: &Stmt, ty: Scalar) -> Block {
    b.block(|b| Flatten(ty).statement(b, &mut Renames::default(), outer))
}

struct Flatten(Scalar);

impl Rewrite for Flatten {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::For(each @ For { role: Role::Axis(axis), .. }) => {
                let ordinal = b.define(Def::Builtin(Builtin::Ordinal(*axis)), self.0);
                enter(b, names, each, ordinal);
                self.statements(b, names, &each.body);
            }
            _ => self.copy(b, names, stmt),
        }
    }
}

/// The iterations of `each`, in an unsigned type of at least 32 bits.
pub(super) fn iterations(b: &mut Builder, names: &Renames, each: &For) -> Value {
    let bounds = [each.start, each.end].map(|bound| names.value(bound));
    let ty = if b.ty(bounds[0]).is_wide() { Scalar::U64 } else { Scalar::U32 };
    let [start, end] = bounds.map(|bound| b.cast(bound, ty));
    let gap = b.op(Op::Sub, &[end, start]);
    let (count, none) = (b.op_by(Op::Add, gap, each.inclusive), b.int(ty, 0));
    let runs = b.op(if each.inclusive { Op::Le } else { Op::Lt }, &bounds);
    b.op(Op::Select, &[runs, count, none])
}

/// Makes the index of `each` that of the iteration numbered `ordinal`.
pub(super) fn enter(b: &mut Builder, names: &mut Renames, each: &For, ordinal: Value) {
    let step = b.cast(ordinal, b.ty(each.index));
    let index = b.op(Op::Add, &[names.value(each.start), step]);
    names.replace(b, each.index, index);
}
