//! Finds the first iteration that breaks.
//!
//! Later iterations start before that is known, and their data may keep an inner loop running for
//! ever. Having them watch for an earlier break would not do, since a device need not run that
//! iteration while they spin. So such a search goes in *rounds*, each of which allows an iteration
//! more passes of its loops. An iteration that runs out stops the round as a break does. If the first
//! to stop is a real break, or none stops, the later rounds only hand that answer on.

use super::passes::{Pass, outer, refill};
use crate::analyse::Sharing;
use crate::ir::*;

/// The passes that each round allows. Every round costs a kernel, and the last one has no limit.
const RATIONS: [Option<u32>; 4] = [Some(1 << 14), Some(1 << 23), Some(u32::MAX), None];

pub(super) struct Round {
    /// The complements of the first iteration that stops, and of the first that runs out.
    pub tally: BufferId,
    previous: Option<BufferId>,
    ration: Option<u32>,
    /// See [`Sharing::counts_far`].
    counts_far: bool,
}

/// Whether the iterations that do not break have no effect, as in `any` or `position`.
pub(super) fn acts_only_at_end(nest: &Nest) -> bool {
    outer(&nest.body).is_some_and(|each| {
        let own: Vec<Space> = declared(&each.body).map(Space::Var).collect();
        breaks_if_it_acts(&each.body, &own)
    })
}

/// Stores to the iteration's `own` variables do not count.
fn breaks_if_it_acts(block: &[Stmt], own: &[Space]) -> bool {
    let first_run = straight_runs(block).next().unwrap_or_default();
    first_run.iter().any(|stmt| matches!(stmt, Stmt::Break))
        || block.iter().all(|stmt| match stmt {
            Stmt::Store(access, _) => own.contains(&access.space),
            Stmt::Atomic(_) | Stmt::Check(_) => false,
            _ => stmt.blocks().iter().all(|inner| breaks_if_it_acts(inner, own)),
        })
}

impl Round {
    pub fn all(nest: &mut Nest, &Sharing { counts_far, .. }: &Sharing) -> Vec<Round> {
        let mut previous = None;
        let rounds = RATIONS.map(|ration| {
            let tally = nest.add_buffer("search", BufferKind::Tally);
            Round { tally, previous: previous.replace(tally), ration, counts_far }
        });
        rounds.into()
    }

    /// Whether an iteration of `nest` has a loop that needs rations.
    pub fn is_needed(&self, nest: &Nest) -> bool {
        let mut all = outer(&nest.body).into_iter().flat_map(|each| statements(&each.body));
        all.any(|stmt| self.is_open(nest, stmt))
    }

    fn is_open(&self, nest: &Nest, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::For(For { role: Role::Serial, start, end, .. }) => {
                self.counts_far || [start, end].iter().any(|bound| nest.inputs(**bound).is_none())
            }
            _ => matches!(stmt, Stmt::Loop(_)),
        }
    }

    /// Notes that no iteration after this one matters to the round.
    pub fn note_stop(&self, b: &mut Builder) {
        let [stop, _] = words(b, self.tally);
        note_iteration(b, stop);
    }

    /// Makes `pass` a part of this round.
    pub fn ration(&self, pass: Pass) -> Pass {
        let (mut b, body) = Builder::reopen(pass.nest);
        let scanned = pass
            .scanned
            .map(|each| For { body: b.block(|b| self.iteration(b, &each.body)), ..each });
        b.extend(body);
        Pass { nest: refill(b.finish(), |b, body| self.iteration(b, body)), scanned, ..pass }
    }

    fn iteration(&self, b: &mut Builder, body: &[Stmt]) {
        let ([stop, _], iteration) = (words(b, self.tally), b.builtin(Builtin::Iteration));
        let attempt = b.block(|b| {
            let so_far = b.atomic(Change::Nothing, stop, iteration);
            let last = b.not(so_far);
            let matters = b.op(Op::Le, &[iteration, last]);
            b.when(matters, |b| self.attempt(b, body));
        });
        let Some(previous) = self.previous else { return b.extend(attempt) };
        let [answer, ran_out] = words(b, previous).map(|w| b.define(Def::Load(w), Scalar::U32));
        let (any_ran_out, is_first) =
            (b.op_by(Op::Ne, ran_out, 0), b.op(Op::Eq, &[ran_out, answer]));
        let is_undecided = b.and(any_ran_out, is_first);
        let hand_on = b.block(|b| {
            let valid = b.op_by(Op::Eq, iteration, 0);
            b.atomic(Change::Combine(Op::Max), Access { valid, ..stop }, answer);
        });
        b.branch(is_undecided, attempt, hand_on);
    }

    fn attempt(&self, b: &mut Builder, body: &[Stmt]) {
        let Some(ration) = self.ration else { return b.extend(body.to_vec()) };
        let (left, done) = (b.declare("ration", Scalar::U32), b.label());
        let ration = b.int(Scalar::U32, ration);
        b.set(left, ration);
        let mut body = body.to_vec();
        retain(&mut body, &mut |stmt| {
            if self.is_open(b, stmt) {
                let spend = b.block(|b| self.spend(b, left, done));
                stmt.blocks_mut().remove(0).splice(..0, spend);
            }
            true
        });
        b.scope(done, body);
    }

    /// Takes one pass from what is `left`, or leaves for `done`.
    fn spend(&self, b: &mut Builder, left: Var, done: Label) {
        let before = b.get(left);
        let (is_spent, after) = (b.op_by(Op::Eq, before, 0), b.op_by(Op::Sub, before, 1));
        b.when(is_spent, |b| {
            words(b, self.tally).into_iter().for_each(|word| note_iteration(b, word));
            b.push(Stmt::Exit(done));
        });
        b.set(left, after);
    }
}

fn words(b: &mut Builder, tally: BufferId) -> [Access; 2] {
    let first = b.first_word(tally);
    [first, Access { offset: 4, ..first }]
}

/// Keeps the complement of the least iteration in `word`, which starts as zero.
fn note_iteration(b: &mut Builder, word: Access) {
    let iteration = b.builtin(Builtin::Iteration);
    let complement = b.not(iteration);
    b.atomic(Change::Combine(Op::Max), word, complement);
}
