//! Lets a team of threads share the inner loops of one iteration.
//!
//! Every member runs the code between those loops, so they all hold its values, but only the first
//! stores there.

use super::grid::enter;
use super::hoist::unchecked;
use super::jam::{Extent, Lanes};
use super::stop::{exit_if_stopped, first_check};
use super::{Schedule, Tiling};
use crate::collective::totals;
use crate::ir::*;

/// The low bits of a [`Position::step`], which count a shared loop's iterations.
const ORDINAL_BITS: u32 = 26;

pub(super) struct Team<'a> {
    schedule: &'a Schedule,
    /// The thread's place in the team.
    member: Value,
    /// The bit of a thread's number at which that starts.
    shift: u32,
    /// Whether the team's iteration is one of the loop's.
    exists: Value,
    /// The variables that total over the whole dispatch.
    global: Vec<Space>,
    /// Counts the shared loops and the stretches between them.
    phase: u32,
    latest_check: Option<Position>,
}

impl<'a> Team<'a> {
    pub fn new(
        schedule: &'a Schedule,
        member: Value,
        shift: u32,
        exists: Value,
        global: &[Reduction],
    ) -> Team<'a> {
        let global =
            global.iter().flat_map(|reduction| reduction.vars.clone()).map(Space::Var).collect();
        Team { schedule, member, shift, exists, global, phase: 0, latest_check: None }
    }

    fn share(&mut self, b: &mut Builder, names: &mut Renames, each: &For) {
        let Schedule { team, hoists, keeps_rows, .. } = *self.schedule;
        let lanes = Lanes::new(names, team.lanes()).with_own(b, &each.reductions);
        match (hoists && !keeps_rows).then(|| unchecked(b, names, each)).flatten() {
            Some((holds, unchecked)) => {
                let fast = b.block(|b| self.cover(b, names, &unchecked, team, &lanes));
                let (narrow, one) = (
                    Tiling { threads: team.threads, ..Tiling::ONE },
                    Lanes::of(vec![lanes.first()]),
                );
                let checked = b.block(|b| self.cover(b, names, each, narrow, &one));
                b.branch(holds, fast, checked);
            }
            None => self.cover(b, names, each, team, &lanes),
        }
        self.latest_check = first_check(&each.body).or(self.latest_check);
        for reduction in &each.reductions {
            let own = lanes.total(b, reduction);
            let (_, all) =
                totals::across(b, reduction, own, self.shift..self.shift + team.threads.ilog2());
            totals::extend(b, &names.reduction(reduction), &all);
        }
        self.phase += 2;
        names
            .values
            .insert(b.builtin(Builtin::Step), b.int(Scalar::U32, self.phase << ORDINAL_BITS));
    }

    /// Runs this member's iterations of `each`.
    fn cover(&self, b: &mut Builder, names: &Renames, each: &For, tiling: Tiling, lanes: &Lanes) {
        let count = self.count(b, names, each);
        let (ty, is_ragged) = (b.ty(count), b.inputs(each.end).is_none());
        let ordinal = b.define(Def::Builtin(Builtin::Ordinal(u8::MAX)), ty);
        let body = b.block(|b| {
            let mut names = Renames::default();
            enter(b, &mut names, each, ordinal);
            ().statements(b, &mut names, &each.body);
        });
        let (step, phase) = (b.builtin(Builtin::Step), (self.phase + 1) << ORDINAL_BITS);
        let step_at = |b: &mut Builder, ordinal| {
            let capped = b.op_by(Op::Min, ordinal, (1 << ORDINAL_BITS) - 1);
            let capped = b.cast(capped, Scalar::U32);
            b.op_by(Op::Or, capped, phase)
        };
        let locate = |b: &mut Builder, names: &mut Renames| {
            _ = names.values.insert(step, step_at(b, names.value(ordinal)))
        };
        if self.schedule.keeps_rows {
            // With no loop or branch around them, equal values of several passes are computed once.
            let first = b.int(ty, 0);
            let extent = Extent::new(b, tiling, ordinal, count, first, self.member);
            return lanes.run_together(b, &[extent], false, &body, &locate);
        }
        let (label, tile) = (b.label(), b.int(ty, tiling.tile()));
        let tiles = b.method("div_ceil", &[count, tile]);
        let turns = b.block(|b| {
            b.count_to(tiles, |b, tile| {
                let extent = Extent::new(b, tiling, ordinal, count, tile, self.member);
                if let Some(position) = first_check(&body).or(self.latest_check) {
                    let position = Position {
                        step: step_at(b, extent.first),
                        ..position.map(|v| names.value(v))
                    };
                    exit_if_stopped(b, position, label);
                }
                // Neighbouring teams end in different tiles, and would each wait for both copies.
                match is_ragged {
                    true => lanes.run_together(b, &[extent], false, &body, &locate),
                    false => lanes.run(b, &[extent], &[], &body, &locate),
                }
            });
        });
        b.scope(label, turns);
    }

    /// `access`, for the first member alone.
    fn led(&self, b: &mut Builder, access: Access) -> Access {
        let is_first = b.op_by(Op::Eq, self.member, 0);
        let leads = b.and(is_first, self.exists);
        Access { valid: b.and(access.valid, leads), ..access }
    }

    /// The iterations of `each`, in an unsigned type of at least 32 bits.
    fn count(&self, b: &mut Builder, names: &Renames, each: &For) -> Value {
        let bounds = [each.start, each.end].map(|bound| names.value(bound));
        let ty = if b.ty(bounds[0]).is_wide() { Scalar::U64 } else { Scalar::U32 };
        let [start, end] = bounds.map(|bound| b.cast(bound, ty));
        let gap = b.op(Op::Sub, &[end, start]);
        let (count, runs) = (
            b.op_by(Op::Add, gap, each.inclusive),
            b.op(if each.inclusive { Op::Le } else { Op::Lt }, &bounds),
        );
        let (runs, none) = (b.and(runs, self.exists), b.int(ty, 0));
        b.op(Op::Select, &[runs, count, none])
    }
}

impl Rewrite for Team<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::For(each) if each.role == Role::Shared => self.share(b, names, each),
            Stmt::Store(access, value)
                if matches!(access.space, Space::Buffer(_))
                    || self.global.contains(&access.space) =>
            {
                let access = self.led(b, names.access(access));
                b.store(access, names.value(*value));
            }
            Stmt::Atomic(Atomic { change, access, value, old }) => {
                let access = self.led(b, names.access(access));
                names.values.insert(*old, b.atomic(*change, access, names.value(*value)));
            }
            Stmt::Check(check) => {
                self.latest_check = Some(check.position);
                self.copy(b, names, stmt);
            }
            _ => self.copy(b, names, stmt),
        }
    }
}
