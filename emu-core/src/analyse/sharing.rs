//! What the iterations of one loop share: nothing, accumulators, or something that orders them.

use super::affine::{Affine, Atom};
use super::equation::is_solvable;
use super::interval::Interval;
use super::ranges::{Footprint, Ranges};
use super::updates::{Update, updates};
use crate::ir::*;
use std::collections::BTreeMap;

/// One place that a loop only accumulates into, so that each thread can keep its own total.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Accumulator {
    /// The accesses to it. Their addresses are equal, and can be computed before the loop.
    pub accesses: Vec<Access>,
    pub op: Op,
    pub ty: Scalar,
    /// The overflow checks of its updates.
    pub checks: Vec<SiteId>,
}

/// Why a loop's iterations must run in order.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Conflict {
    /// One iteration may store to what another loads or, if `other_stores`, stores.
    Race {
        #[cfg_attr(not(feature = "syntax"), expect(dead_code))]
        store: Access,
        other: Access,
        other_stores: bool,
    },
    /// An iteration may end the loop.
    Break,
    /// Regrouping what is accumulated here could change the result.
    Regrouping(Access),
}

/// Which pairs of iterations to compare.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairs {
    Distinct,
    Any,
}

impl Ranges {
    pub(super) fn inside(&self, each: &For) -> &[Footprint] {
        self.courses
            .get(&each.index)
            .map_or(&[], |course| &self.footprints[course.footprints.clone()])
    }

    /// The accumulators of `each`, if its iterations share nothing else. Accesses for which
    /// `excused` holds of a pair are left for someone else to judge.
    pub fn sharing(
        &self,
        nest: &Nest,
        each: &For,
        excused: &dyn Fn(&Access, &Access) -> bool,
    ) -> Result<Vec<Accumulator>, Conflict> {
        let Some(course) = self.courses.get(&each.index) else { return Ok(Vec::new()) };
        if !escapes(&each.body).is_empty() {
            return Err(Conflict::Break);
        }
        let mut spaces: BTreeMap<Space, Vec<&Footprint>> = BTreeMap::new();
        for footprint in self.inside(each) {
            spaces.entry(footprint.access.space).or_default().push(footprint);
        }
        for stmt in statements(&each.body) {
            if let Stmt::Declare(var) = stmt {
                spaces.remove(&Space::Var(*var));
            }
        }
        spaces.retain(|_, footprints| footprints.iter().any(|footprint| footprint.stores));
        let (updates, mut accumulators) = (updates(nest, &each.body), Vec::new());
        for (space, mut footprints) in spaces {
            while let Some(accumulator) = self.accumulator(nest, each, &mut footprints, &updates) {
                accumulators.push(regroupable(nest, accumulator)?);
            }
            // A thread's variables are its own, so what one iteration leaves there no other sees.
            let is_var = matches!(space, Space::Var(_));
            for store in footprints.iter().filter(|footprint| footprint.stores) {
                // Loads come first because they make the more helpful error.
                let others = [false, true]
                    .map(|stores| footprints.iter().filter(move |f| f.stores == stores));
                let racing = others.into_iter().flatten().find(|other| {
                    !excused(&store.access, &other.access)
                        && (is_var || self.may_meet(store, other, course.atom, Pairs::Distinct))
                });
                if let Some(other) = racing {
                    return Err(Conflict::Race {
                        store: store.access,
                        other: other.access,
                        other_stores: other.stores,
                    });
                }
            }
        }
        Ok(accumulators)
    }

    /// The most iterations that `each` has.
    #[cfg(feature = "syntax")]
    pub fn trips(&self, each: &For) -> i128 {
        self.courses.get(&each.index).map_or(0, |course| course.trips.hi)
    }

    /// Whether the address of `access` moves with the index of `each`, and whether with data.
    #[cfg(feature = "syntax")]
    pub fn moves(&self, access: &Access, each: &For) -> (bool, bool) {
        let counter = self.courses[&each.index].atom;
        let footprints = self.inside(each).iter().filter(|footprint| footprint.access == *access);
        let atoms: Vec<_> =
            footprints.flat_map(|f| &f.address.terms).map(|term| &self.atoms[term.0]).collect();
        (atoms.iter().any(|atom| atom.root == counter), atoms.iter().any(|atom| !atom.counts))
    }

    /// Takes out of `footprints` those of one accumulator.
    fn accumulator(
        &self,
        nest: &Nest,
        each: &For,
        footprints: &mut Vec<&Footprint>,
        updates: &[Update],
    ) -> Option<Accumulator> {
        let atom = self.courses[&each.index].atom;
        let update_of = |footprint: &Footprint| {
            updates.iter().find(|update| {
                let end = if footprint.stores { update.chain.first() } else { update.chain.last() };
                end == Some(&footprint.value) && update.access.space == footprint.access.space
            })
        };
        let (address, accumulator) =
            footprints.iter().filter(|first| first.stores).find_map(|first| {
                let model = update_of(first)?;
                let ty = nest.ty(first.value);
                let mut accumulator =
                    Accumulator { accesses: Vec::new(), op: model.op, ty, checks: Vec::new() };
                for other in footprints.iter() {
                    if other.address != first.address {
                        (!self.may_meet(first, other, atom, Pairs::Any)).then_some(())?;
                        continue;
                    }
                    let update = update_of(other)?;
                    let is_fixed = [other.access.address, other.access.valid]
                        .iter()
                        .all(|v| is_invariant(nest, *v, each));
                    let is_alike = update.op == model.op
                        && update.checks.is_empty() == model.checks.is_empty();
                    (is_fixed && is_alike && nest.ty(other.value) == ty).then_some(())?;
                    accumulator.accesses.push(other.access);
                    accumulator.checks.extend(update.checks.iter().filter(|_| other.stores));
                }
                Some((first.address.clone(), accumulator))
            })?;
        footprints.retain(|footprint| footprint.address != address);
        Some(accumulator)
    }

    /// Whether `a` and `b` may overlap in some `pairs` of iterations of the loop that `atom` counts,
    /// within one iteration of the loops around it.
    pub(super) fn may_meet(&self, a: &Footprint, b: &Footprint, atom: Atom, pairs: Pairs) -> bool {
        let overlap = Interval::new(1 - i128::from(a.access.size), i128::from(b.access.size) - 1);
        if a.range.minus(b.range).meet(overlap).is_empty() {
            return false;
        }
        // Conditions on an atom say nothing of its digits, so both views are worth a try.
        let whole = (a.address.clone(), b.address.clone(), Affine::atom(atom));
        let expand = |form| self.atoms.expand(form);
        let split = (expand(&whole.0), expand(&whole.1), expand(&whole.2));
        let views = if split == whole { vec![whole] } else { vec![whole, split] };
        views.iter().all(|(x, y, digits)| {
            let target = overlap.minus(Interval::only(x.constant - y.constant));
            let mut atoms: Vec<Atom> =
                [x, y, digits].iter().flat_map(|f| &f.terms).map(|t| t.0).collect();
            atoms.sort();
            atoms.dedup();
            // The terms of `x - y`, given how far one digit in `a` lies from the same in `b`.
            let terms = |apart: Option<(Atom, Interval)>| {
                let terms = atoms.iter().flat_map(|each| {
                    let (p, q) = (x.coefficient(*each), y.coefficient(*each));
                    let [in_a, in_b] = [a, b].map(|f| self.atoms.range_of(*each, &f.confined));
                    match apart {
                        Some((digit, gap)) if digit == *each => {
                            [(p, gap.meet(in_a.minus(in_b))), (p - q, in_b)]
                        }
                        _ if self.atoms[*each].root < atom => [(p - q, in_a.meet(in_b)), (0, in_a)],
                        _ => [(p, in_a), (-q, in_b)],
                    }
                });
                terms.collect::<Vec<_>>()
            };
            let ahead = Interval::new(1, i128::MAX);
            let mut differences =
                digits.terms.iter().flat_map(|t| [(t.0, ahead), (t.0, ahead.scaled(-1))]);
            is_solvable(&terms(None), target)
                && (pairs == Pairs::Any
                    || differences.any(|apart| is_solvable(&terms(Some(apart)), target)))
        })
    }
}

/// Refuses the accumulations whose result, or whose panic, would depend on the grouping.
fn regroupable(nest: &Nest, accumulator: Accumulator) -> Result<Accumulator, Conflict> {
    let Accumulator { op, ty, .. } = accumulator;
    let rounds =
        ty.is_float() && matches!(op, Op::Add | Op::Mul) && nest.floats == FloatMode::Exact;
    if rounds || (op == Op::Mul && !accumulator.checks.is_empty()) {
        return Err(Conflict::Regrouping(accumulator.accesses[0]));
    }
    Ok(accumulator)
}

/// Whether `value` can be computed before `each`.
fn is_invariant(nest: &Nest, value: Value, each: &For) -> bool {
    let all_are =
        |def: &Def| def.operands().into_iter().all(|operand| is_invariant(nest, operand, each));
    match nest.def(value) {
        def if value < each.index || def.floats() => true,
        def @ Def::Op(..) => all_are(def),
        def @ Def::Load(access) => nest.is_read_only(access.space) && all_are(def),
        _ => false,
    }
}
