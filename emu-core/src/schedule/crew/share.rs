//! Deals one loop's iterations to the threads, a turn at a time.

use super::Spread;
use super::widen::{Deferred, Iteration, Widen, workgroup_memory};
use crate::collective::totals;
use crate::ir::*;
use crate::schedule::grid::{enter, iterations};
use crate::schedule::jam::Lanes;
use crate::schedule::prune::{Roots, prune};
use crate::schedule::stop::exit_if_stopped;
use crate::schedule::unroll::MAX_STATEMENTS;

struct Sharer<'a> {
    each: &'a For,
    spread: &'a Spread,
    count: Value,
    /// The step of its first iteration.
    first_step: Value,
    /// The totals that are combined after each turn, since their order matters.
    ordered: Vec<Reduction>,
    /// The part of the body that adds to the scans among them.
    scanned: Option<Block>,
}

impl Widen<'_> {
    pub(super) fn share(
        &mut self,
        b: &mut Builder,
        names: &mut Renames,
        each: &For,
        spread: &Spread,
    ) {
        let may_run_on =
            spread.counts.is_empty() || statements(&each.body).any(|own| b.may_run_on(own));
        if !(self.may_fail && may_run_on) {
            return self.take_turns(b, names, each, spread);
        }
        // One thread's failure may have left made-up values for the others.
        let position = after_everything(b);
        let own = b.define(Def::Stopped(position), Scalar::Bool);
        let (has_failed, turns) =
            (self.any(b, own), b.block(|b| self.take_turns(b, names, each, spread)));
        b.branch(has_failed, Vec::new(), turns);
    }

    fn take_turns(&mut self, b: &mut Builder, names: &Renames, each: &For, spread: &Spread) {
        let count = match spread.counts[..] {
            [] => iterations(b, names, each),
            _ => b.int(Scalar::U32, spread.counts.iter().product::<u32>()),
        };
        let (ordered, others): (Vec<_>, Vec<_>) =
            each.reductions.iter().cloned().partition(Reduction::is_ordered);
        let (before, one) = (b.get(self.steps), b.int(Scalar::U32, 1));
        let first_step = later(b, before, one);
        let scanned = scanned(b, each);
        let (own, lanes) = (
            Sharer { each, spread, count, first_step, ordered, scanned },
            Lanes::new(names, 1).with_own(b, &others),
        );
        if own.ordered.is_empty() && spread.scattered.is_empty() {
            self.region(b, Some(spread), |pass, b| {
                pass.each_turn(b, &own, &mut |pass, b, turn| {
                    pass.iterate(b, &own, lanes.first(), turn, None)
                });
            });
        } else {
            self.each_turn(b, &own, &mut |pass, b, turn| {
                pass.turn_together(b, &own, names, &lanes, turn)
            });
        }
        for reduction in &others {
            let part = lanes.total(b, reduction);
            let (_, all) = self.across(b, reduction, part);
            totals::extend(b, &names.reduction(reduction), &all);
        }
        let after = later(b, first_step, count);
        b.set(self.steps, after);
    }

    fn each_turn(
        &mut self,
        b: &mut Builder,
        own: &Sharer,
        turn: &mut dyn FnMut(&mut Self, &mut Builder, Value),
    ) {
        let threads = b.int(b.ty(own.count), self.crew.threads);
        let turns = b.method("div_ceil", &[own.count, threads]);
        let most =
            (MAX_STATEMENTS / statements(&own.each.body).count().max(1)).clamp(1, 32) as i128;
        let is_alone = own.ordered.is_empty() && own.spread.scattered.is_empty();
        if let Some(turns) =
            b.number(turns).filter(|turns| *turns <= if is_alone { most } else { 1 })
        {
            return (0..turns).for_each(|number| {
                let number = b.int(Scalar::U32, number);
                turn(self, b, number)
            });
        }
        let (end, may_run_on) =
            (b.label(), own.spread.counts.is_empty() && has_checks(&own.each.body));
        let all = b.block(|b| {
            b.count_to(turns, |b, number| {
                if is_alone && may_run_on {
                    let position = after_everything(b);
                    exit_if_stopped(b, position, end);
                }
                turn(self, b, number)
            })
        });
        b.scope(end, all);
    }

    /// One turn of a loop whose threads must meet during it.
    fn turn_together(
        &mut self,
        b: &mut Builder,
        own: &Sharer,
        names: &Renames,
        lanes: &Lanes,
        turn: Value,
    ) {
        let lanes = lanes.with_own(b, &own.ordered);
        if let Some(scanned) = &own.scanned {
            self.region(b, Some(own.spread), |pass, b| {
                pass.iterate(b, own, lanes.first(), turn, Some(scanned))
            });
        }
        for scan in own.ordered.iter().filter(|reduction| reduction.is_scan) {
            let (part, whole) = (lanes.total(b, scan), names.reduction(scan));
            let ((threads_before, all), turns_before) =
                (self.across(b, scan, part), totals::read(b, &whole));
            let running = totals::combined(b, scan, &turns_before, &threads_before);
            lanes.copies(scan).for_each(|copy| totals::write(b, &copy, &running));
            totals::extend(b, &whole, &all);
        }
        self.deferred = deferred(b, own);
        self.region(b, Some(own.spread), |pass, b| pass.iterate(b, own, lanes.first(), turn, None));
        self.scatter(b, turn);
        for reduction in own.ordered.iter().filter(|reduction| !reduction.is_scan) {
            let part = lanes.total(b, reduction);
            let (_, all) = self.across(b, reduction, part);
            totals::extend(b, &names.reduction(reduction), &all);
        }
    }

    /// Runs this thread's iteration of a turn, or only a `slice` of it.
    fn iterate(
        &mut self,
        b: &mut Builder,
        own: &Sharer,
        mut names: Renames,
        turn: Value,
        slice: Option<&Block>,
    ) {
        let (first, thread) =
            (b.op_by(Op::Mul, turn, self.crew.threads), b.cast(self.thread, b.ty(turn)));
        let number = b.op(Op::Add, &[first, thread]);
        let is_full = b
            .number(first)
            .zip(b.number(own.count))
            .is_some_and(|(first, count)| first + i128::from(self.crew.threads) <= count);
        let exists = if is_full { b.bool(true) } else { b.op(Op::Lt, &[number, own.count]) };
        b.when(exists, |b| {
            let (mut places, mut rest, inner) =
                (Vec::new(), number, own.spread.counts.get(1..).unwrap_or_default());
            for count in inner.iter().rev() {
                places.push(b.op_by(Op::Rem, rest, *count));
                rest = b.op_by(Op::Div, rest, *count);
            }
            // In these terms it cancels out of the addresses of the thread's own elements.
            let ordinal =
                inner.iter().zip(places.iter().rev()).fold(rest, |outer, (count, place)| {
                    let passed = b.op_by(Op::Mul, outer, *count);
                    b.op(Op::Add, &[passed, *place])
                });
            // A slice lacks some checks, so the iteration's own failure must count as the earlier.
            let step = if slice.is_some() {
                b.int(Scalar::U32, Position::LAST)
            } else {
                later(b, own.first_step, number)
            };
            self.iteration = Some(Iteration { ordinal, turn, step, places });
            enter(b, &mut names, own.each, rest);
            self.statements(b, &mut names, slice.unwrap_or(&own.each.body));
            self.iteration = None;
        });
    }

    /// Makes the deferred stores. Of the threads that want one element, the last gets it.
    fn scatter(&mut self, b: &mut Builder, turn: Value) {
        let stores = std::mem::take(&mut self.deferred).into_iter().map(|own| {
            let Space::Var(array) = own.array else { unreachable!("it is an array") };
            let bytes = 4 * b.var(array).len;
            let winners = *self
                .winners
                .entry(own.array)
                .or_insert_with(|| workgroup_memory(b, "winners", bytes));
            let [address, value, valid] =
                [own.address, own.value, own.is_made].map(|var| b.get(var));
            let byte = b.op_by(Op::Mul, address, 4);
            let winner = Access { valid, ..b.access(Space::Buffer(winners), byte, 4) };
            (Access { valid, ..b.access(own.array, address, 1) }, value, winner)
        });
        let (stores, thread, nobody): (Vec<_>, _, _) =
            (stores.collect(), self.thread, b.int(Scalar::U32, 0));
        for (change, ticket) in [(Change::Store, nobody), (Change::Combine(Op::Max), thread)] {
            self.region(b, None, |_, b| {
                stores.iter().for_each(|own| _ = b.atomic(change, own.2, ticket))
            });
        }
        self.region(b, None, |pass, b| {
            pass.iteration =
                Some(Iteration { ordinal: thread, turn, step: nobody, places: Vec::new() });
            for (access, value, winner) in stores {
                let winner = b.atomic(Change::Nothing, winner, nobody);
                let wins = b.op(Op::Eq, &[winner, thread]);
                let valid = b.and(access.valid, wins);
                pass.store(b, Access { valid, ..access }, value);
            }
            pass.iteration = None;
        });
    }
}

/// Declares variables for each of the loop's stores to an array that it scatters into.
fn deferred(b: &mut Builder, own: &Sharer) -> Vec<Deferred> {
    let stores = statements(&own.each.body).filter_map(|stmt| {
        let Stmt::Store(Access { space: array @ Space::Var(var), address, .. }, _) = *stmt else {
            return None;
        };
        b.var(var).shared.filter(|number| own.spread.scattered.contains(number))?;
        let types = [b.ty(address), b.var(var).ty, Scalar::Bool];
        let [address, value, is_made] = types.map(|ty| b.declare("scattered", ty));
        Some(Deferred { stmt, array, address, value, is_made })
    });
    stores.collect()
}

/// What it takes to compute an iteration's part of the loop's scans, if it has any.
fn scanned(nest: &Nest, each: &For) -> Option<Block> {
    let scans = each.reductions.iter().filter(|reduction| reduction.is_scan);
    let kept: Vec<Space> =
        scans.flat_map(|scan| scan.vars.iter().copied()).map(Space::Var).collect();
    kept.first()?;
    let mut body = crate::collective::slice::up_to_last_store(nest, &each.body, &kept);
    let own: Vec<Space> = declared(&body).map(Space::Var).chain(kept.iter().copied()).collect();
    retain(&mut body, &mut |stmt| {
        !matches!(stmt, Stmt::Atomic(_))
            && !matches!(stmt, Stmt::Store(access, _) if !own.contains(&access.space))
    });
    Some(prune(Nest { body, ..nest.clone() }, Roots::Only(&kept)).body)
}

/// The step that comes `count` after `step`, or the last but one.
fn later(b: &mut Builder, step: Value, count: Value) -> Value {
    let count = b.op_by(Op::Min, count, u32::MAX);
    let count = b.cast(count, Scalar::U32);
    let sum = b.method("saturating_add", &[step, count]);
    b.op_by(Op::Min, sum, Position::LAST - 1)
}

fn after_everything(b: &mut Builder) -> Position {
    let zero = b.int(Scalar::U32, 0);
    Position { part: Position::LAST, iteration: zero, step: zero }
}
