//! Lets a team of threads share the inner loops of one iteration.
//!
//! Every member runs the code between those loops, so they all hold its values, but only the first
//! stores there.

use super::grid::{enter, iterations};
use super::hoist::{is_bounded, unchecked};
use super::jam::{Edges, Extent, Lanes};
use super::stop::{exit_if_stopped, first_check};
use super::unbranch::guard;
use super::{Schedule, Tiling};
use crate::collective::totals;
use crate::ir::*;

/// The low bits of a [`Position::step`], which count a shared loop's iterations.
pub(super) const ORDINAL_BITS: u32 = 26;

pub(super) struct Team<'a> {
    schedule: &'a Schedule,
    /// The thread's place in the team.
    member: Value,
    /// The bit of a thread's number at which that starts.
    shift: u32,
    /// Whether the team's iteration is one of the loop's.
    exists: Value,
    /// Whether it is, and this is the first member.
    leads: Value,
    /// The variables that total over the whole dispatch, to which only the first member adds.
    sums: Vec<Space>,
    /// Those that keep one iteration's state. Every member does so, since branches depend on them.
    picks: Vec<Space>,
    /// Counts the shared loops and the stretches between them.
    phase: u32,
    latest_check: Option<Position>,
    /// Whether the iteration has a [`Stmt::Loop`]. A team with no iteration skips that, so what is
    /// proved of the accesses after it may not hold.
    has_open_loops: bool,
    /// Whether several shared loops use buffers that are written.
    hands_on: bool,
}

impl<'a> Team<'a> {
    pub fn new(
        b: &mut Builder,
        schedule: &'a Schedule,
        member: Value,
        shift: u32,
        exists: Value,
        global: &[Reduction],
        body: &[Stmt],
    ) -> Team<'a> {
        b.team = schedule.team.threads;
        let [sums, picks] = [false, true].map(|is_ordered| {
            let all = global.iter().filter(|own| own.is_ordered() == is_ordered);
            all.flat_map(|own| own.vars.clone()).map(Space::Var).collect()
        });
        let is_first = b.op_by(Op::Eq, member, 0);
        let leads = b.and(is_first, exists);
        let has_open_loops = statements(body).any(|stmt| matches!(stmt, Stmt::Loop(_)));
        let writes = |each: &&Stmt| each.statements().any(|stmt| is_written(b, stmt));
        let hands_on = statements(body).filter(|stmt| is_shared(stmt)).filter(writes).count() > 1;
        Team {
            hands_on,
            schedule,
            member,
            shift,
            exists,
            leads,
            sums,
            picks,
            phase: 0,
            latest_check: None,
            has_open_loops,
        }
    }

    /// Runs the team's iteration.
    pub fn run(&mut self, b: &mut Builder, names: &mut Renames, body: &[Stmt]) {
        let last = body.iter().rposition(|stmt| stmt.statements().any(is_shared));
        let (front, tail) = body.split_at(last.map_or(0, |at| at + 1));
        match front.split_last() {
            // The guard of an inner axis.
            Some((Stmt::If(condition, then, otherwise), before)) => {
                self.statements(b, names, before);
                let [then, otherwise] =
                    [then, otherwise].map(|side| b.block(|b| self.run(b, names, side)));
                b.branch(names.value(*condition), then, otherwise);
            }
            _ => self.statements(b, names, front),
        }
        // The others may load what the first has stored by then, and must not act on that.
        let is_raced =
            statements(tail).any(|stmt| matches!(stmt, Stmt::Let(_)) && is_written(b, stmt));
        if is_raced && (has_checks(tail) || statements(tail).any(|stmt| b.may_run_on(stmt))) {
            b.when(self.leads, |b| self.statements(b, names, tail));
        } else {
            self.statements(b, names, tail);
        }
    }

    fn share(&mut self, b: &mut Builder, names: &mut Renames, each: &For) {
        let (team, (is_reached, body)) = (self.schedule.team, guard(each));
        let (whole, each) =
            (&each.reductions, &ranked(b, For { body: body.to_vec(), ..each.clone() }));
        let lanes = Lanes::new(names, team.lanes()).with_own(b, &each.reductions);
        let is_reached = is_reached.map_or(b.bool(true), |own| names.value(own));
        b.when(is_reached, |b| self.take_part(b, names, each, &lanes));
        self.latest_check = first_check(&each.body).or(self.latest_check);
        for (reduction, whole) in each.reductions.iter().zip(whole) {
            let own = lanes.total(b, reduction);
            let (_, mut all) =
                totals::across(b, reduction, own, self.shift..self.shift + team.threads.ilog2());
            if reduction.is_ranked {
                all.remove(all.len() - 2);
            }
            totals::extend(b, &names.reduction(whole), &all);
        }
        self.phase += 2;
        names
            .values
            .insert(b.builtin(Builtin::Step), b.int(Scalar::U32, self.phase << ORDINAL_BITS));
    }

    /// Runs this member's iterations of `each`, without their checks where it can.
    fn take_part(&self, b: &mut Builder, names: &Renames, each: &For, lanes: &Lanes) {
        let Schedule { team, hoists, kept_row, .. } = *self.schedule;
        match (hoists && kept_row.is_none()).then(|| unchecked(b, names, each)).flatten() {
            Some((holds, unchecked)) => {
                let may_run_on = !is_bounded(b, each);
                let fast = b.block(|b| self.cover(b, names, &unchecked, team, lanes, may_run_on));
                // It seldom runs, so it is short. But no barrier lies between shared loops, which
                // must therefore agree on each element's thread.
                let adjacent = if self.hands_on { team.adjacent } else { 1 };
                let (narrow, run) = (Tiling { adjacent, spread: 1, ..team }, lanes.front(adjacent));
                let checked = b.block(|b| self.cover(b, names, each, narrow, &run, true));
                b.branch(holds, fast, checked);
            }
            None => self.cover(b, names, each, team, lanes, true),
        }
    }

    /// The same with one `tiling`. If it `may_run_on` after a fault, it looks out for one.
    fn cover(
        &self,
        b: &mut Builder,
        names: &Renames,
        each: &For,
        tiling: Tiling,
        lanes: &Lanes,
        may_run_on: bool,
    ) {
        let all = iterations(b, names, each);
        let none = b.int(b.ty(all), 0);
        let count = b.op(Op::Select, &[self.exists, all, none]);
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
        if let Some(sure) = self.schedule.kept_row {
            // With no loop or branch around them, equal values of several passes are computed once.
            let (first, body) =
                (b.int(ty, 0), Guarded(self).block(b, &mut Renames::default(), &body));
            let extent =
                Extent { sure, ..Extent::new(b, tiling, ordinal, count, first, self.member) };
            return lanes.run_together(b, &[extent], false, &body, &locate);
        }
        let (label, tile) = (b.label(), b.int(ty, tiling.tile()));
        let tiles = b.method("div_ceil", &[count, tile]);
        let turns = b.block(|b| {
            b.count_to(tiles, |b, tile| {
                let extent = Extent::new(b, tiling, ordinal, count, tile, self.member);
                if let Some(position) =
                    first_check(&body).or(self.latest_check).filter(|_| may_run_on)
                {
                    let position = Position {
                        step: step_at(b, extent.first),
                        ..position.map(|v| names.value(v))
                    };
                    exit_if_stopped(b, position, label);
                }
                // Neighbouring teams end in different tiles, and would each wait for both copies.
                match is_ragged {
                    true => lanes.run_together(b, &[extent], false, &body, &locate),
                    false => lanes.run(
                        b,
                        &[extent],
                        Edges { major: 0, margins: &[], is_ragged: true },
                        &body,
                        &locate,
                    ),
                }
            });
        });
        b.scope(label, turns);
    }

    /// If others can see what `stmt` does, adds it so that it happens only on a `condition`.
    fn only_if(
        &self,
        b: &mut Builder,
        names: &mut Renames,
        stmt: &Stmt,
        condition: Value,
    ) -> Option<()> {
        let guarded = |b: &mut Builder, access: Access| Access {
            valid: b.and(access.valid, condition),
            ..access
        };
        match stmt {
            Stmt::Store(access, value) if self.picks.contains(&access.space) => {
                let access = names.access(access);
                let valid = b.and(access.valid, self.exists);
                b.store(Access { valid, ..access }, names.value(*value));
            }
            Stmt::Store(access, value)
                if matches!(access.space, Space::Buffer(_))
                    || self.sums.contains(&access.space) =>
            {
                let access = guarded(b, names.access(access));
                b.store(access, names.value(*value));
            }
            Stmt::Atomic(atomic) => {
                let access = guarded(b, names.access(&atomic.access));
                names.atomic(b, atomic, access);
            }
            _ => return None,
        }
        Some(())
    }

    /// `access`, kept in range for a team that has skipped a loop.
    fn confined(&self, b: &mut Builder, access: Access) -> Access {
        let is_fixed = matches!(access.space, Space::Var(var) if b.var(var).len == 1);
        match self.has_open_loops && !is_fixed {
            true => Access { valid: b.and(access.valid, self.exists), ..access },
            false => access,
        }
    }
}

fn is_shared(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(each) if each.role == Role::Shared)
}

/// Whether `stmt` accesses a buffer that is written.
fn is_written(nest: &Nest, stmt: &Stmt) -> bool {
    let space = nest.access_of(stmt).map(|(access, _)| access.space);
    matches!(space, Some(own @ Space::Buffer(_)) if !nest.is_read_only(own))
}

/// Whether a team would have to find which of its members made a total's last store.
pub(super) fn has_picks(nest: &Nest) -> bool {
    statements(&nest.body).any(|stmt| match stmt {
        Stmt::For(each) if each.role == Role::Shared => {
            each.reductions.iter().any(Reduction::is_ordered)
        }
        _ => false,
    })
}

/// `each` with a rank for every total that picks one iteration's state, since members take turns.
fn ranked(b: &mut Builder, mut each: For) -> For {
    for reduction in each.reductions.iter_mut().filter(|own| own.is_ordered()) {
        let (rank, flag) =
            (b.new_var("rank".into(), b.ty(each.index), 1), reduction.vars.len() - 1);
        let (rank_of, has_state) = (b.whole(rank), Space::Var(reduction.vars[flag]));
        reduction.vars.insert(flag, rank);
        reduction.is_ranked = true;
        note_rank(&mut each.body, has_state, &Stmt::Store(rank_of, each.index));
    }
    each
}

/// Adds `note` wherever `block` sets `has_state`.
fn note_rank(block: &mut Block, has_state: Space, note: &Stmt) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| note_rank(inner, has_state, note));
    if let Some(at) = block
        .iter()
        .position(|stmt| matches!(stmt, Stmt::Store(access, _) if access.space == has_state))
    {
        block.insert(at, note.clone());
    }
}

impl Rewrite for Team<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::For(each) if each.role == Role::Shared => self.share(b, names, each),
            // The totals of a team with no iteration are empty, and might never end it.
            _ if b.may_run_on(stmt) => b.when(self.exists, |b| self.copy(b, names, stmt)),
            Stmt::Check(check) => {
                self.latest_check = Some(check.position);
                self.copy(b, names, stmt);
            }
            _ => self
                .only_if(b, names, stmt, self.leads)
                .unwrap_or_else(|| self.copy(b, names, stmt)),
        }
    }

    fn redirect(&mut self, b: &mut Builder, access: Access) -> Access {
        self.confined(b, access)
    }
}

/// Keeps a team that has no iteration from having effects, and from looping.
struct Guarded<'a>(&'a Team<'a>);

impl Rewrite for Guarded<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match (stmt, b.access_of(stmt).map(|(access, _)| names.access(access))) {
            // Only a load under the same condition can take its value from a store.
            (Stmt::Let(value), Some(access @ Access { space: Space::Buffer(_), .. }))
                if !b.is_read_only(access.space) =>
            {
                let valid = b.and(access.valid, self.0.exists);
                names.redefine(b, *value, Def::Load(Access { valid, ..access }));
            }
            _ if b.may_run_on(stmt) => b.when(self.0.exists, |b| self.copy(b, names, stmt)),
            _ => self
                .0
                .only_if(b, names, stmt, self.0.exists)
                .unwrap_or_else(|| self.copy(b, names, stmt)),
        }
    }

    fn redirect(&mut self, b: &mut Builder, access: Access) -> Access {
        self.0.confined(b, access)
    }
}
