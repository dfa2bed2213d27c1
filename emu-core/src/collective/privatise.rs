//! Gives each accumulator variables that hold it while the loop runs, and makes histograms atomic.
//!
//! An integer sum that Rust checks is checked on its total: it wraps, and counts how often. A
//! histogram has no room to count for each element, so it adds its counts into one word, each times
//! a hash of its element's address. That word ends as zero if they all do.

use super::totals::carry;
use crate::analyse::{Accumulator, Histogram, Sharing, Survey};
use crate::ir::*;

/// A loop that will run in parallel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Assignment {
    pub index: Value,
    pub role: Role,
    pub sharing: Sharing,
}

/// The serial inner loops that can keep in a variable what each of their passes updates in a buffer.
pub(crate) fn promotions(nest: &Nest, survey: &Survey) -> Vec<Assignment> {
    let promotions = statements(&nest.body).filter_map(|stmt| {
        let Stmt::For(each) = stmt else { return None };
        let is_promotable = |accumulator: &&Accumulator| {
            let accesses = &accumulator.places[0].accesses;
            let is_own =
                |own: &Access| matches!(own.space, Space::Buffer(_)) && accesses.contains(own);
            matches!(accumulator.combiner, Combiner::Op(_))
                && each.certain_stores().any(is_own)
                && !survey.axes[0].sharing.covers(&accesses[0])
        };
        let inner = survey.shareable.iter().find(|inner| inner.index == each.index)?;
        let accumulators: Vec<Accumulator> =
            inner.sharing.accumulators.iter().filter(is_promotable).cloned().collect();
        let is_useful = !accumulators.is_empty();
        is_useful.then(|| Assignment {
            index: each.index,
            role: Role::Serial,
            sharing: Sharing { accumulators, ..Sharing::default() },
        })
    });
    promotions.collect()
}

/// The first of `loops` is the outermost. No handle changes, so facts about the nest hold.
pub(crate) fn privatise(nest: Nest, loops: &[Assignment]) -> Nest {
    let (mut b, body) = Builder::reopen(nest);
    let mut all = loops.iter().flat_map(|each| &each.sharing.histograms);
    let is_checked = all.any(|histogram| !histogram.checks.is_empty());
    let tally = is_checked.then(|| b.add_buffer("carries", BufferKind::Carries));
    let (histograms, open, flagged, checks, tallied, has_state) = Default::default();
    let mut pass =
        Privatiser { loops, histograms, tally, open, flagged, checks, tallied, has_state };
    pass.statements(&mut b, body);
    if let (Some(tally), Some(check)) = (tally, &pass.tallied) {
        let word = b.first_word(tally);
        let carries = b.define(Def::Load(word), Scalar::I32);
        check_is_zero(&mut b, carries, check);
    }
    b.finish()
}

struct Privatiser<'a> {
    loops: &'a [Assignment],
    /// Those of the loops that are open.
    histograms: Vec<&'a Histogram>,
    tally: Option<BufferId>,
    /// The accumulators of the loops that are open, outermost first.
    open: Vec<(&'a Accumulator, Reduction)>,
    /// Those that are stored back only if an iteration has stored to them, and the flag for that.
    flagged: Vec<(&'a Accumulator, Var)>,
    /// The overflow checks that counting has replaced.
    checks: Vec<Check>,
    /// The first of those that is a histogram's.
    tallied: Option<Check>,
    /// The operands of this block's latest monoid, and whether it had a state before.
    has_state: Option<(Vec<Value>, Value)>,
}

impl<'a> Privatiser<'a> {
    fn statements(&mut self, b: &mut Builder, block: Block) {
        for mut stmt in block {
            match &mut stmt {
                Stmt::Let(value) => self.redirect(b, *value),
                Stmt::Store(access, value) if self.store(b, access, *value) => continue,
                Stmt::Check(check) if self.count_instead(b, check) => continue,
                Stmt::For(each)
                    if let Some(parallel) = self.loops.iter().find(|l| l.index == each.index) =>
                {
                    self.parallel(b, each.clone(), parallel);
                    continue;
                }
                _ => {}
            }
            for block in stmt.blocks_mut() {
                *block = b.block(|b| self.statements(b, std::mem::take(block)));
                self.has_state = None;
            }
            b.push(stmt);
        }
    }

    /// The reduction that stands in for `access`, and which of its variables does.
    fn private(&self, access: &Access) -> Option<(&Reduction, Var)> {
        self.open.iter().rev().find_map(|(own, reduction)| {
            Some((
                reduction,
                reduction.vars
                    [own.places.iter().position(|place| place.accesses.contains(access))?],
            ))
        })
    }

    fn histogram(&self, access: &Access) -> Option<&'a Histogram> {
        self.histograms.iter().copied().find(|histogram| histogram.accesses.contains(access))
    }

    /// The element of a histogram whose overflow `check` is about.
    fn checked_element(&self, check: &Check) -> Option<Access> {
        let mut checks = self.histograms.iter().flat_map(|histogram| &histogram.checks);
        checks.find(|(ok, _)| *ok == check.ok).map(|(_, element)| *element)
    }

    fn redirect(&mut self, b: &mut Builder, value: Value) {
        let var = match b.def(value).clone() {
            Def::Load(access) if let Some((_, var)) = self.private(&access) => var,
            // An update of the identity leaves just the amount to apply.
            Def::Load(access)
                if let Some(Histogram { op: Some(op), ty, .. }) = self.histogram(&access) =>
            {
                let (var, identity) = (b.declare("amount", *ty), b.identity(*op, *ty));
                b.set(var, identity);
                var
            }
            Def::Combined { monoid, part, mut operands } => {
                let state = |(_, reduction): &&(_, Reduction)| {
                    reduction.combiner == Combiner::Monoid(monoid)
                        && matches!(b.def(operands[1]), Def::Load(left) if left.space == Space::Var(reduction.vars[0]))
                };
                if let Some(flag) = self
                    .open
                    .iter()
                    .rfind(state)
                    .and_then(|(_, reduction)| reduction.vars.last().copied())
                {
                    let known = self.has_state.take().filter(|known| known.0 == operands);
                    let known = known.unwrap_or_else(|| (operands.clone(), b.get(flag)));
                    operands[0] = self.has_state.insert(known).1;
                    b.values[value.index()].def = Def::Combined { monoid, part, operands };
                }
                return;
            }
            _ => return,
        };
        b.values[value.index()].def = Def::Load(b.whole(var));
    }

    /// The flag of the innermost total that has one and that `access` is to.
    fn flag(&self, access: &Access) -> Option<Var> {
        self.flagged.iter().rfind(|(total, _)| total.has(access)).map(|(_, flag)| *flag)
    }

    fn note_store(&self, b: &mut Builder, access: &Access) {
        if let Some(flag) = self.flag(access) {
            let yes = b.bool(true);
            b.set(flag, yes);
        }
    }

    /// Gives whether it has made the store itself.
    fn store(&self, b: &mut Builder, access: &Access, value: Value) -> bool {
        if let Some((reduction, var)) = self.private(access) {
            b.set(var, value);
            self.note_store(b, access);
            if !reduction.combiner.is_commutative() {
                let yes = b.bool(true);
                b.set(reduction.vars[reduction.vars.len() - 1], yes);
            }
        } else if let Some(histogram) = self.histogram(access) {
            let old = b.atomic(histogram.op.map_or(Change::Store, Change::Combine), *access, value);
            if !histogram.checks.is_empty() {
                let carry = carry(b, false, old, value);
                tally(b, self.tally.expect("checked histograms have one"), access, carry);
            }
        } else {
            return false;
        }
        true
    }

    /// Gives whether `check` is one of a sum's, and has been replaced by counting.
    fn count_instead(&mut self, b: &mut Builder, check: &Check) -> bool {
        let counter = self
            .open
            .iter()
            .rfind(|(own, _)| own.checks.contains(&check.ok))
            .map(|own| own.1.vars[1]);
        let element = self.checked_element(check);
        if counter.is_none() && element.is_none() {
            return false;
        }
        let Def::Op(op, operands) = b.def(b.def(check.ok).operands()[0]).clone() else {
            unreachable!("a test")
        };
        let carry = carry(b, op.name() == Some("sub_overflows"), operands[0], operands[1]);
        if let Some(counter) = counter {
            let old = b.get(counter);
            let new = b.op(Op::Add, &[old, carry]);
            b.set(counter, new);
        } else if let Some(element) = element {
            tally(b, self.tally.expect("checked histograms have one"), &element, carry);
            self.tallied.get_or_insert_with(|| check.clone());
        }
        self.checks.push(check.clone());
        true
    }

    fn parallel(&mut self, b: &mut Builder, mut each: For, parallel: &'a Assignment) {
        each.role = parallel.role;
        let runs = b.op(if each.inclusive { Op::Le } else { Op::Lt }, &[each.start, each.end]);
        let mut homes = Vec::new();
        for accumulator in &parallel.sharing.accumulators {
            let reduction = declare(b, accumulator, next_slot(b, &each));
            let places = self.homes(b, accumulator, each.index, runs);
            for (var, (reachable, place)) in reduction.vars.iter().zip(&places) {
                b.when(*reachable, |b| {
                    let held = b.define(Def::Load(*place), b.var(*var).ty);
                    b.set(*var, held);
                });
            }
            homes.push(places);
            each.reductions.push(reduction);
        }
        let outer_flags = self.flagged.len();
        for accumulator in &parallel.sharing.accumulators {
            let has_outer_flag = self.flag(&accumulator.places[0].accesses[0]).is_some();
            if has_outer_flag || self.needs_flag(b, &each, accumulator) {
                let (flag, slot) = (b.declare("is_stored", Scalar::Bool), next_slot(b, &each));
                let (combiner, vars) = (Combiner::Op(Op::Or), vec![flag]);
                let (is_scan, is_ranked, counts) = Default::default();
                each.reductions.push(Reduction {
                    combiner,
                    vars,
                    is_scan,
                    is_ranked,
                    slot,
                    counts,
                });
                self.flagged.push((accumulator, flag));
            }
        }
        self.open.extend(parallel.sharing.accumulators.iter().zip(each.reductions.clone()));
        let outer_histograms = self.histograms.len();
        self.histograms.extend(&parallel.sharing.histograms);
        each.body = b.block(|b| self.statements(b, std::mem::take(&mut each.body)));
        self.histograms.truncate(outer_histograms);
        b.push(Stmt::For(each));
        let flagged = self.flagged.split_off(outer_flags);
        for ((accumulator, reduction), places) in
            self.open.split_off(self.open.len() - homes.len()).into_iter().zip(homes)
        {
            let values = super::totals::read(b, &reduction);
            let check = self.checks.iter().find(|check| accumulator.checks.contains(&check.ok));
            let check = check.filter(|_| places.len() < values.len());
            let flag = flagged.iter().find(|(own, _)| *own == accumulator);
            let is_stored = flag.map(|(_, flag)| b.get(*flag));
            for ((reachable, place), value) in places.into_iter().zip(&values) {
                let reachable = is_stored.map_or(reachable, |own| b.and(reachable, own));
                b.when(reachable, |b| {
                    check.inspect(|check| check_is_zero(b, values[1], check));
                    b.store(place, *value);
                    self.note_store(b, &accumulator.places[0].accesses[0]);
                });
            }
        }
    }

    /// Whether a loop may store nothing to a total whose place may then be another workgroup's, or
    /// another total's.
    fn needs_flag(&self, nest: &Nest, each: &For, total: &Accumulator) -> bool {
        let is_doubtful = |own: &Access| {
            let is_open =
                matches!(own.space, Space::Buffer(_)) && !matches!(each.role, Role::Axis(_));
            self.private(own).is_none() && (is_open || !nest.is_fixed(own.address))
        };
        total.places.iter().flat_map(|place| &place.accesses).any(is_doubtful)
            && !each.certain_stores().any(|access| total.has(access))
    }

    /// Where each of an accumulator's variables comes from and goes back to, if that can be reached.
    fn homes(
        &self,
        b: &mut Builder,
        accumulator: &Accumulator,
        index: Value,
        runs: Value,
    ) -> Vec<(Value, Access)> {
        if let Some((outer, _)) = self.private(&accumulator.places[0].accesses[0]) {
            return outer.vars.iter().map(|var| (b.bool(true), b.whole(*var))).collect();
        }
        let places = accumulator.places.iter().map(|place| {
            // The accesses may go through slices of different lengths.
            let valid = place.accesses.iter().fold(b.bool(false), |any, access| {
                let own = b.recompute(access.valid, index);
                b.op(Op::Or, &[any, own])
            });
            let model = place.accesses[0];
            let address = b.recompute(model.address, index);
            (
                b.and(runs, valid),
                Access { padding: model.padding, ..b.access(model.space, address, model.size) },
            )
        });
        places.collect()
    }
}

fn next_slot(nest: &Nest, each: &For) -> u32 {
    each.reductions.last().map_or(0, |last| last.slot + super::totals::bytes(nest, last))
}

fn declare(b: &mut Builder, accumulator: &Accumulator, slot: u32) -> Reduction {
    let Accumulator { places, combiner, is_scan, .. } = accumulator;
    let extra = match combiner {
        Combiner::Op(_) => None,
        Combiner::CheckedSum => Some(Scalar::I32),
        _ => Some(Scalar::Bool),
    };
    let types = places.iter().map(|place| place.ty).chain(extra);
    let vars: Vec<Var> = types.map(|ty| b.declare("total", ty)).collect();
    if extra == Some(Scalar::Bool) {
        let yes = b.bool(true);
        b.set(vars[places.len()], yes);
    }
    let is_counted = |buffer: &Buffer| match buffer.kind {
        BufferKind::Pushed { counter, .. } => Space::Buffer(counter) == places[0].accesses[0].space,
        _ => false,
    };
    let counts = b.buffers.iter().position(is_counted).map(BufferId::new);
    Reduction { combiner: *combiner, vars, is_scan: *is_scan, is_ranked: false, slot, counts }
}

/// Counts a `carry` out of a histogram's `element` in the `word` for that.
pub(super) fn tally(b: &mut Builder, word: BufferId, element: &Access, carry: Value) {
    let wraps = b.op_by(Op::Ne, carry, 0);
    let counts = b.and(wraps, element.valid);
    b.when(counts, |b| {
        let salt = match element.space {
            Space::Buffer(buffer) => buffer.0 + 1,
            Space::Var(var) => !var.0,
        };
        let address = b.cast(element.address, Scalar::U32);
        let address = b.op_by(Op::Add, address, element.offset);
        let hash = [0x9e37_79b9u32, 0x85eb_ca6b].into_iter().fold(address, |hash, factor| {
            let salted = b.op_by(Op::Add, hash, salt);
            let (product, mixed) = (b.op_by(Op::Mul, salted, factor), b.op_by(Op::Shr, salted, 13));
            b.op(Op::Xor, &[product, mixed])
        });
        let odd = b.op_by(Op::Or, hash, 1);
        let (odd, word) = (b.cast(odd, Scalar::I32), b.first_word(word));
        let weighted = b.op(Op::Mul, &[odd, carry]);
        b.atomic(Change::Combine(Op::Add), word, weighted);
    });
}

fn check_is_zero(b: &mut Builder, carries: Value, check: &Check) {
    let ok = b.op_by(Op::Eq, carries, 0);
    b.check(Check { ok, ..check.clone() });
}
