//! The places that every iteration of a loop reaches, and how what it leaves there can be combined.

use super::body::Body;
use super::overlap::Pairs;
use super::ranges::{Facts, Footprint, Ranges};
use super::sharing::{Conflict, is_private};
use super::taint::Taint;
use super::updates::Update;
use crate::ir::*;

/// State that a loop accumulates into, so that each thread can keep its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Accumulator {
    pub places: Vec<Place>,
    pub combiner: Combiner,
    /// The conditions of the overflow checks of a [`Combiner::CheckedSum`].
    pub checks: Vec<Value>,
    /// Whether iterations need the running value.
    pub is_scan: bool,
}

impl Accumulator {
    pub fn has(&self, access: &Access) -> bool {
        self.places.iter().any(|place| place.accesses.contains(access))
    }
}

/// The accesses to one primitive. Their addresses are equal, and can be computed before the loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub accesses: Vec<Access>,
    pub ty: Scalar,
}

/// The footprints of a [`Place`].
struct Group<'a>(Vec<&'a Footprint>);

impl<'a> Group<'a> {
    fn with(&self, stores: bool) -> impl Iterator<Item = &'a Footprint> + Clone {
        self.0.iter().copied().filter(move |footprint| footprint.stores == stores)
    }

    fn has(&self, access: &Access) -> bool {
        self.0.iter().any(|footprint| footprint.access == *access)
    }

    fn loads(&self, value: Value) -> bool {
        self.with(false).any(|load| load.value == value)
    }
}

/// An accumulator, before it is known whether its inputs are independent of it.
struct Candidate {
    /// Its groups, by number.
    groups: Vec<usize>,
    combiner: Combiner,
    checks: Vec<Value>,
    is_scan: bool,
    inputs: Vec<Value>,
}

struct Finder<'a> {
    nest: &'a Nest,
    facts: &'a Facts,
    body: Body<'a>,
    updates: &'a [Update],
    groups: Vec<Group<'a>>,
}

impl Ranges {
    /// Takes the accumulators' footprints out of `footprints`.
    pub(super) fn accumulators<'a>(
        &'a self,
        nest: &'a Nest,
        each: &'a For,
        outer: &[Accumulator],
        footprints: &mut Vec<&'a Footprint>,
        updates: &'a [Update],
    ) -> Result<Vec<Accumulator>, Conflict> {
        let atom = self.courses[&each.index].atom;
        let mut finder = Finder {
            nest,
            facts: &self.facts,
            body: Body { nest, statements: &each.body },
            updates,
            groups: Vec::new(),
        };
        for first in footprints.iter().filter(|footprint| footprint.stores) {
            let is_fixed = |f: &&Footprint| {
                [f.access.address, f.access.valid].iter().all(|v| is_invariant(nest, *v, each))
            };
            if !is_fixed(first) || finder.groups.iter().any(|group| group.has(&first.access)) {
                continue;
            }
            let near = footprints.iter().filter(|other| other.access.space == first.access.space);
            let group = Group(
                near.filter(|other| {
                    other.access == first.access || self.may_meet(first, other, atom, Pairs::Any)
                })
                .copied()
                .collect(),
            );
            let is_alike = |f: &&Footprint| {
                (&f.address, f.access.size) == (&first.address, first.access.size) && is_fixed(f)
            };
            // A store that only one iteration makes, such as to a border, needs no accumulator.
            let is_shared = is_private(nest, each, first.access.space)
                || outer.iter().any(|total| total.has(&first.access))
                || finder.summed(&group).is_some()
                || group
                    .with(true)
                    .any(|a| group.0.iter().any(|b| self.may_meet(a, b, atom, Pairs::Distinct)));
            if group.0.iter().all(is_alike) && is_shared {
                finder.groups.push(group);
            }
        }
        footprints
            .retain(|footprint| finder.groups.iter().all(|group| !group.has(&footprint.access)));
        let mut candidates: Vec<Candidate> = Vec::new();
        for first in finder
            .bests()
            .into_iter()
            .chain((0..finder.groups.len()).map(|group| finder.candidate(group)))
        {
            if candidates
                .iter()
                .all(|known| known.groups.iter().all(|group| !first.groups.contains(group)))
            {
                candidates.push(first);
            }
        }
        // A group whose monoid or comparison shares a part with another is left as plain stores.
        let left: Vec<usize> = (0..finder.groups.len())
            .filter(|g| candidates.iter().all(|c| !c.groups.contains(g)))
            .collect();
        candidates.extend(left.into_iter().map(|group| finder.last(group)));
        finder.verify(&candidates)?;
        Ok(candidates.into_iter().map(|candidate| finder.finish(candidate)).collect())
    }
}

impl Finder<'_> {
    fn candidate(&self, number: usize) -> Candidate {
        let group = &self.groups[number];
        let Some(updates) = self.summed(group) else {
            return self.monoid(number).unwrap_or_else(|| self.last(number));
        };
        let (op, checks) = (
            updates[0].op,
            updates.iter().flat_map(|update| update.checks.clone()).collect::<Vec<_>>(),
        );
        let is_read = updates.iter().any(|update| update.is_seen)
            || group
                .with(false)
                .any(|load| updates.iter().all(|update| update.chain.last() != Some(&load.value)));
        // Other checks need the true running value, which is what a scan gives.
        let can_count = updates.iter().all(|update| update.can_count());
        let is_scan = is_read || (!checks.is_empty() && !can_count);
        let (combiner, checks) = if can_count && !is_scan {
            (Combiner::CheckedSum, checks)
        } else {
            (Combiner::Op(op), Vec::new())
        };
        let inputs = updates.iter().flat_map(|update| update.inputs(self.nest)).collect();
        Candidate { groups: vec![number], combiner, checks, is_scan, inputs }
    }

    /// The update of each of the group's stores, if they are all updates by one operation.
    fn summed(&self, group: &Group) -> Option<Vec<&Update>> {
        let update = |store: &Footprint| {
            self.updates.iter().find(|u| u.access == store.access && u.chain[0] == store.value)
        };
        let updates: Vec<&Update> = group.with(true).map(update).collect::<Option<_>>()?;
        updates.iter().all(|update| update.op == updates[0].op).then_some(updates)
    }

    fn last(&self, number: usize) -> Candidate {
        let group = &self.groups[number];
        let (inputs, is_scan) = (
            group.with(true).map(|store| store.value).collect(),
            group.with(false).next().is_some(),
        );
        Candidate {
            groups: vec![number],
            combiner: Combiner::Last,
            checks: Vec::new(),
            is_scan,
            inputs,
        }
    }

    /// Whether each result of a monoid replaces all of `groups` at once, and comes from what they held.
    fn are_replaced_whole(&self, groups: &[usize]) -> bool {
        straight_runs(self.body.statements).all(|run| {
            let stores = run.iter().filter_map(|stmt| {
                let Stmt::Store(access, value) = stmt else { return None };
                let part = groups.iter().position(|group| self.groups[*group].has(access))?;
                let operands = self.nest.def(*value).operands();
                let is_stale = operands.get(1 + part).is_none_or(|left| {
                    let group = &self.groups[groups[part]];
                    self.body.is_stored_between(*left, |s| std::ptr::eq(s, stmt), |a| group.has(a))
                });
                Some((operands, is_stale))
            });
            let stores: Vec<_> = stores.collect();
            stores.chunk_by(|a, b| a == b).all(|parts| parts.len() == groups.len() && !parts[0].1)
        })
    }

    /// `state = op(state, item)`, for an associative `op`, where `number` is a part of the state.
    fn monoid(&self, number: usize) -> Option<Candidate> {
        let combined = |store: &Footprint| match self.nest.def(store.value) {
            Def::Combined { monoid, part, operands } => {
                Some((*monoid, *part as usize, &operands[1..]))
            }
            _ => None,
        };
        let (monoid, _, operands) = combined(self.groups[number].with(true).next()?)?;
        let parts = operands.len() / 2;
        let groups = operands[..parts]
            .iter()
            .map(|left| self.groups.iter().position(|group| group.loads(*left)));
        let groups: Vec<usize> =
            groups.collect::<Option<_>>().filter(|groups: &Vec<usize>| groups.contains(&number))?;
        let (mut inputs, mut is_scan) = (Vec::new(), false);
        for (part, group) in groups.iter().map(|group| &self.groups[*group]).enumerate() {
            let mut own_loads = Vec::new();
            for store in group.with(true) {
                let (_, _, operands) =
                    combined(store).filter(|found| (found.0, found.1) == (monoid, part))?;
                group.loads(operands[part]).then_some(())?;
                is_scan |=
                    self.body.uses(store.value) > 1 || self.body.uses(operands[part]) > parts;
                own_loads.push(operands[part]);
                inputs.push(operands[parts + part]);
            }
            is_scan |= group.with(false).any(|load| !own_loads.contains(&load.value));
        }
        self.are_replaced_whole(&groups).then_some(Candidate {
            groups,
            combiner: Combiner::Monoid(monoid),
            checks: Vec::new(),
            is_scan,
            inputs,
        })
    }

    /// `if v > best { best = v; at = i }` and the like.
    fn bests(&self) -> Vec<Candidate> {
        let mut found: Vec<(Candidate, usize)> = Vec::new();
        for one in statements(self.body.statements).filter_map(|stmt| self.best(stmt)) {
            match found
                .iter_mut()
                .find(|(known, _)| (&known.groups, known.combiner) == (&one.groups, one.combiner))
            {
                Some((known, count)) => {
                    (*count, known.is_scan) = (*count + 1, known.is_scan || one.is_scan);
                    known.inputs.extend(one.inputs);
                }
                None => found.push((one, 1)),
            }
        }
        let complete = found.into_iter().filter_map(|(mut best, count)| {
            let groups = best.groups.iter().map(|group| &self.groups[*group]);
            best.is_scan |= groups.clone().flat_map(|group| group.with(false)).count() > count;
            groups.clone().all(|group| group.with(true).count() == count).then_some(best)
        });
        complete.collect()
    }

    fn best(&self, stmt: &Stmt) -> Option<Candidate> {
        let Stmt::If(condition, then, otherwise) = stmt else { return None };
        let Def::Op(op @ (Op::Lt | Op::Le | Op::Gt | Op::Ge), sides) = self.nest.def(*condition)
        else {
            return None;
        };
        let (key, side) = (0..2).find_map(|side| {
            Some((self.groups.iter().position(|group| group.loads(sides[side]))?, side))
        })?;
        let (held, rival) = (sides[side], sides[1 - side]);
        if self.body.is_stored_between(held, |s| std::ptr::eq(s, stmt), |a| self.groups[key].has(a))
        {
            return None;
        }
        let op = if side == 1 { *op } else { op.mirrored() };
        let stores_key =
            |stmt: &Stmt| matches!(stmt, Stmt::Store(access, _) if self.groups[key].has(access));
        let mut blocks =
            [then.as_slice()].into_iter().chain(statements(then).flat_map(Stmt::blocks));
        let (mut groups, mut inputs) = (vec![key], vec![rival]);
        for stmt in blocks.find(|block| block.iter().any(stores_key))? {
            if let Stmt::Store(access, value) = stmt
                && let Some(group) = self.groups.iter().position(|group| group.has(access))
            {
                if group == key {
                    self.body.are_equal(*value, rival).then_some(())?;
                } else if self
                    .summed(&self.groups[group])
                    .is_none_or(|updates| updates[0].chain.len() == 1)
                {
                    groups.push(group);
                    inputs.push(*value);
                }
            }
        }
        // A thread's own best is beaten more often than the true one, so nothing else may notice.
        let declared: Vec<Space> = stmt
            .statements()
            .filter_map(|s| if let Stmt::Declare(v) = s { Some(Space::Var(*v)) } else { None })
            .collect();
        let is_noticed = |inner: &Stmt| match inner {
            Stmt::Store(access, _) => {
                !declared.contains(&access.space)
                    && groups.iter().all(|g| !self.groups[*g].has(access))
            }
            Stmt::Check(check) => self.facts.unproved.contains(&check.ok),
            _ => matches!(inner, Stmt::Atomic(_) | Stmt::Exit(_) | Stmt::Break),
        };
        let is_own = |access: &&Access| groups.iter().any(|g| self.groups[*g].has(access));
        let is_scan = !otherwise.is_empty()
            || statements(then).filter_map(Stmt::target).filter(is_own).count() > groups.len()
            || statements(then).any(is_noticed)
            || self.body.uses(held) > 1
            || self.body.uses(*condition) > 1;
        Some(Candidate {
            groups,
            combiner: Combiner::Best(op),
            checks: Vec::new(),
            is_scan,
            inputs,
        })
    }

    /// A scan's first pass does not know the running values, so what it adds must not depend on them.
    fn verify(&self, candidates: &[Candidate]) -> Result<(), Conflict> {
        let groups = |candidate: &'_ Candidate| {
            candidate.groups.iter().map(|group| &self.groups[*group]).collect::<Vec<_>>()
        };
        for candidate in candidates {
            let first = groups(candidate)[0].with(true).next().expect("a group has a store");
            let rounds = self.nest.ty(first.value).is_float()
                && matches!(candidate.combiner, Combiner::Op(Op::Add | Op::Mul));
            if rounds && self.nest.floats == FloatMode::Exact {
                return Err(Conflict::Regrouping(first.access));
            }
        }
        let scans = || candidates.iter().filter(|candidate| candidate.is_scan);
        let loads =
            scans().flat_map(groups).flat_map(|group| group.with(false)).map(|load| load.value);
        let taint = Taint::of_one_iteration(self.nest, self.body.statements, loads.collect());
        for scan in scans() {
            // A best's stores each stand under their own comparison, and may under nothing else.
            let own_guards = usize::from(matches!(scan.combiner, Combiner::Best(_)));
            let is_guarded = |(store, guards): &(Access, usize)| {
                *guards > own_guards && groups(scan).iter().any(|group| group.has(store))
            };
            if scan.inputs.iter().any(|input| taint.values.contains(input))
                || taint.guards.iter().any(is_guarded)
            {
                return Err(Conflict::Recurrence(groups(scan)[0].0[0].access));
            }
        }
        Ok(())
    }

    fn finish(
        &self,
        Candidate { groups, combiner, checks, is_scan, .. }: Candidate,
    ) -> Accumulator {
        let places =
            groups.into_iter().map(|group| &self.groups[group].0).map(|footprints| Place {
                accesses: footprints.iter().map(|footprint| footprint.access).collect(),
                ty: self.nest.ty(footprints[0].value),
            });
        Accumulator { places: places.collect(), combiner, checks, is_scan }
    }
}

/// Whether `value` can be computed before `each`.
fn is_invariant(nest: &Nest, value: Value, each: &For) -> bool {
    let (mut open, mut seen) = (vec![value], foldhash::HashSet::default());
    while let Some(value) = open.pop() {
        match nest.def(value) {
            def if value < each.index || def.floats() => {}
            Def::Load(access) if !nest.is_read_only(access.space) => return false,
            def @ (Def::Op(..) | Def::Load(_)) => {
                open.extend(def.operands().into_iter().filter(|operand| seen.insert(*operand)))
            }
            _ => return false,
        }
    }
    true
}
