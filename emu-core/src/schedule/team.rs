//! Lets a team of threads share the inner loops of one iteration.
//!
//! Every member runs the code between those loops, so they all hold its values, but only the first
//! stores there.

use super::Tiling;
use super::grid::enter;
use super::jam::{Extent, Lanes};
use super::stop::{exit_if_stopped, first_check};
use crate::collective::totals;
use crate::ir::*;

/// The low bits of a [`Position::step`], which count a shared loop's iterations.
const ORDINAL_BITS: u32 = 26;

pub(super) struct Team {
    tiling: Tiling,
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

impl Team {
    pub fn new(
        tiling: Tiling,
        member: Value,
        shift: u32,
        exists: Value,
        global: &[Reduction],
    ) -> Team {
        let global =
            global.iter().flat_map(|reduction| reduction.vars.clone()).map(Space::Var).collect();
        Team { tiling, member, shift, exists, global, phase: 0, latest_check: None }
    }

    fn share(&mut self, b: &mut Builder, names: &mut Renames, each: &For) {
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
        self.latest_check = first_check(&body).or(self.latest_check);
        let lanes = Lanes::new(names, self.tiling.lanes()).with_own(b, &each.reductions);
        let (label, tile) = (b.label(), b.int(ty, self.tiling.tile()));
        let tiles = b.method("div_ceil", &[count, tile]);
        let turns = b.block(|b| {
            b.count_to(tiles, |b, tile| {
                let extent = Extent::new(b, self.tiling, ordinal, count, tile, self.member);
                if let Some(position) = self.latest_check {
                    let position = Position {
                        step: step_at(b, extent.first),
                        ..position.map(|v| names.value(v))
                    };
                    exit_if_stopped(b, position, label);
                }
                let locate = |b: &mut Builder, names: &mut Renames| {
                    _ = names.values.insert(step, step_at(b, names.value(ordinal)))
                };
                // Neighbouring teams end in different tiles, and would each wait for both copies.
                match is_ragged {
                    true => lanes.run_together(b, &[extent], false, &body, &locate),
                    false => lanes.run(b, &[extent], &body, &locate),
                }
            });
        });
        b.scope(label, turns);
        for reduction in &each.reductions {
            let own = lanes.total(b, reduction);
            let (_, all) = totals::across(
                b,
                reduction,
                own,
                self.shift..self.shift + self.tiling.threads.ilog2(),
            );
            totals::extend(b, &names.reduction(reduction), &all);
        }
        self.phase += 2;
        names.values.insert(step, b.int(Scalar::U32, self.phase << ORDINAL_BITS));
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

impl Rewrite for Team {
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
