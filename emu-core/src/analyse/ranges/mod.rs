//! Walks a nest with one launch's values, finding the range and affine form of every integer.

mod carried;
mod decisions;
mod keys;
mod lanes;
mod sliding;
mod values;

pub(crate) use decisions::Decision;
pub use keys::Keys;
pub use lanes::Lanes;
pub(crate) use sliding::Sliding;

use super::affine::{Affine, Atom, Atoms, Confined};
use super::equation::multiples;
use super::interval::{Interval, bound};
use crate::ir::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use values::verdict;

/// The bits of each launch value, given its type.
pub(crate) type Launch<'a> = &'a dyn Fn(Param, Scalar) -> u64;

/// What code generation may assume. Many launches share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Facts {
    /// How many values and variables were analysed. Nothing is known of later ones.
    pub values: usize,
    pub vars: usize,
    /// The conditions of checks and accesses that may be false.
    pub unproved: BTreeSet<Value>,
    /// The 64-bit values that do not fit both 32-bit types.
    pub value_fits: BTreeMap<Value, Fit>,
    /// The same for variables, tables aside.
    pub var_fits: BTreeMap<Var, Fit>,
}

impl Facts {
    /// Whether `block` has a check that is not proved.
    pub fn may_fail(&self, block: &[Stmt]) -> bool {
        statements(block)
            .any(|stmt| matches!(stmt, Stmt::Check(check) if self.unproved.contains(&check.ok)))
    }
}

/// The 32-bit types that hold an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fit {
    pub unsigned: bool,
    pub signed: bool,
}

impl Fit {
    pub const BOTH: Fit = Fit { unsigned: true, signed: true };
    pub const NEITHER: Fit = Fit { unsigned: false, signed: false };

    pub fn of(lo: i128, hi: i128) -> Fit {
        let fits = |ty| Interval::new(lo, hi).is_within(Interval::of(ty));
        Fit { unsigned: fits(Scalar::U32), signed: fits(Scalar::I32) }
    }

    pub fn and(self, other: Fit) -> Fit {
        Fit { unsigned: self.unsigned && other.unsigned, signed: self.signed && other.signed }
    }
}

/// One access, as the launch makes it.
#[derive(Debug)]
pub(crate) struct Footprint {
    pub access: Access,
    /// Every atomic counts as a store.
    pub stores: bool,
    pub is_atomic: bool,
    /// The value loaded or stored.
    pub value: Value,
    pub(super) address: Affine,
    pub(super) range: Interval,
    pub(super) confined: Confined,
    /// Forms of several atoms that are not negative where it stands.
    pub(super) assumed: Vec<Affine>,
    pub(super) multiples: Vec<Multiple>,
}

/// A form that is a multiple of a number, as under `if (r + c) % 2 == colour`.
#[derive(Clone, Debug)]
pub(super) struct Multiple {
    pub form: Affine,
    pub of: i128,
}

/// One `for` loop that the launch reaches.
#[derive(Debug)]
pub(super) struct Course {
    /// Counts its iterations.
    pub atom: Atom,
    pub trips: Interval,
    sliding: Option<Sliding>,
    /// The footprints inside it.
    pub footprints: Range<usize>,
}

#[derive(Clone, Debug)]
struct Known {
    range: Interval,
    /// Missing only for a variable whose paths disagree.
    form: Option<Affine>,
    /// For a `bool` from a variable: the conditions that hold if it is false, and if it is true.
    implies: [Vec<(Value, bool)>; 2],
    /// For an address: whether no path has set it, so that nothing is accessed through it.
    is_unset: bool,
}

impl Known {
    fn new(range: Interval, form: Option<Affine>) -> Known {
        Known { range, form, implies: Default::default(), is_unset: false }
    }

    fn number(number: i128) -> Known {
        Known::new(Interval::only(number), Some(Affine::constant(number)))
    }
}

/// What is known of each integer variable; `None` where the code cannot be reached.
type State = Option<BTreeMap<Var, Known>>;

#[derive(Debug, Default)]
pub(crate) struct Ranges {
    pub facts: Facts,
    pub footprints: Vec<Footprint>,
    pub(super) courses: HashMap<Value, Course>,
    pub(super) atoms: Atoms,
    known: Vec<Option<Known>>,
}

impl Ranges {
    pub fn of(nest: &Nest, launch: Launch) -> Ranges {
        let mut out = Ranges { known: vec![None; nest.values.len()], ..Ranges::default() };
        (out.facts.values, out.facts.vars) = (nest.values.len(), nest.vars.len());
        let (confined, assumed, multiples, exits) = Default::default();
        let mut walk = Walk {
            nest,
            launch,
            out,
            confined,
            assumed,
            multiples,
            exits,
            vars: Some(BTreeMap::new()),
        };
        for value in (0..nest.values.len()).map(Value::new).filter(|v| nest.def(*v).floats()) {
            walk.define(value);
        }
        walk.block(&nest.body);
        walk.out
    }

    /// The number that `value` is throughout the launch, if it is one.
    pub fn number(&self, value: Value) -> Option<i128> {
        self.range(value)?.single()
    }

    /// Whether the integer `value` moves evenly with the loops around it.
    #[cfg(feature = "backend")]
    pub fn is_affine(&self, value: Value) -> bool {
        let form = self.known[value.index()].as_ref().and_then(|known| known.form.as_ref());
        form.is_some_and(|form| form.terms.iter().all(|term| self.atoms[term.0].counts))
    }

    /// The numbers that the integer `value` may be.
    pub fn range(&self, value: Value) -> Option<Interval> {
        Some(self.known[value.index()].as_ref()?.range)
    }
}

struct Walk<'a> {
    nest: &'a Nest,
    launch: Launch<'a>,
    out: Ranges,
    confined: Confined,
    /// Forms of several atoms that the surrounding conditions keep from being negative.
    assumed: Vec<Affine>,
    multiples: Vec<Multiple>,
    vars: State,
    exits: HashMap<Label, State>,
}

impl Walk<'_> {
    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            if self.vars.is_none() {
                return;
            }
            match stmt {
                Stmt::Let(value) => self.define(*value),
                Stmt::Declare(var) => {
                    let is_unset = self.nest.var(*var).is_address;
                    self.assign(*var, Known { is_unset, ..Known::number(0) })
                }
                Stmt::Store(access, value) => self.store(access, *value),
                Stmt::Check(check) => self.rely_on(check.ok),
                Stmt::Atomic(atomic) => self.atomic(atomic),
                Stmt::Break | Stmt::Fence(_) => {}
                Stmt::Barrier | Stmt::Product(_) => unreachable!("the analyses come before these"),
                Stmt::If(condition, then, otherwise) => self.branch(*condition, then, otherwise),
                Stmt::For(each) => self.count(each),
                Stmt::Loop(body) => {
                    self.repeat(body, None, |walk| walk.block(body));
                    self.vars = None;
                }
                Stmt::Scope(label, body) => {
                    self.enclosed(|walk| walk.block(body));
                    self.vars = join(
                        &mut self.out.atoms,
                        [self.vars.take(), self.exits.remove(label).flatten()],
                        None,
                    );
                }
                Stmt::Exit(label) => {
                    let earlier = self.exits.remove(label).flatten();
                    self.exits.insert(
                        *label,
                        join(&mut self.out.atoms, [earlier, self.vars.take()], None),
                    );
                }
            }
        }
    }

    /// Runs `walk`, then drops what it assumed.
    fn enclosed(&mut self, walk: impl FnOnce(&mut Self)) {
        let (confined, assumed) = (self.confined.len(), self.assumed.len());
        let multiples = self.multiples.len();
        walk(self);
        self.multiples.truncate(multiples);
        self.confined.truncate(confined);
        self.assumed.truncate(assumed);
    }

    fn branch(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) {
        let before = self.vars.clone();
        let [yes, no] = [(true, then), (false, otherwise)].map(|(truth, block)| {
            self.vars.clone_from(&before);
            self.enclosed(|walk| {
                walk.assume(condition, truth);
                walk.block(block);
            });
            self.vars.take()
        });
        let only = (yes.is_some() != no.is_some()).then_some(yes.is_some());
        self.vars = join(&mut self.out.atoms, [yes, no], Some(condition));
        if let Some(truth) = only {
            self.assume(condition, truth);
        }
    }

    fn count(&mut self, each: &For) {
        let (start, end) = (self.known(each.start), self.known(each.end));
        let last = self.form(each.end).clone().offset(i128::from(each.inclusive) - 1);
        let gap = self.difference(each.end, each.start).plus(Interval::only(each.inclusive.into()));
        if gap.hi <= 0 {
            return;
        }
        let (first, sliding) = (self.out.footprints.len(), self.sliding(each, gap.lo));
        let most = sliding.map_or(gap.hi, |own| own.passes.min(gap.hi));
        let (gap, atom) = (Interval::new(gap.lo, most), self.out.atoms.add(most - 1, true));
        let index = self.form(each.start).plus(1, &Affine::atom(atom));
        let range = Interval::new(start.range.lo, end.range.hi - i128::from(!each.inclusive));
        self.record(each.index, Known::new(range, Some(index.clone())));
        self.repeat(&each.body, Some((range, gap.hi)), |walk| {
            walk.assume_not_negative(last.plus(-1, &index));
            walk.block(&each.body);
        });
        let trips = Interval::new(gap.lo.max(0), gap.hi);
        self.out.courses.insert(
            each.index,
            Course { atom, trips, sliding, footprints: first..self.out.footprints.len() },
        );
    }

    fn assign(&mut self, var: Var, known: Known) {
        let Variable { ty, len, .. } = *self.nest.var(var);
        let fit = Fit::of(known.range.lo, known.range.hi);
        if ty.is_wide() && fit != Fit::BOTH {
            self.out.facts.var_fits.entry(var).and_modify(|all| *all = all.and(fit)).or_insert(fit);
        }
        if let Some(vars) = self.vars.as_mut().filter(|_| len == 1 && !ty.is_float()) {
            vars.insert(var, known);
        }
    }

    fn store(&mut self, access: &Access, value: Value) {
        self.touch(access, true, value);
        if let (Space::Var(var), false) = (access.space, self.nest.ty(value).is_float()) {
            let mut known = self.known(value);
            known.implies = [false, true].map(|truth| vec![(value, truth)]);
            self.assign(var, known);
            if let Some(vars) = self.vars.as_mut().filter(|_| !self.nest.is_true(access.valid)) {
                vars.remove(&var);
            }
        }
    }

    fn atomic(&mut self, Atomic { access, old, .. }: &Atomic) {
        let earlier = self.out.footprints.len();
        self.touch(access, true, *old);
        self.out.footprints[earlier..].iter_mut().for_each(|own| own.is_atomic = true);
        let ty = self.nest.ty(*old);
        if !ty.is_float() {
            self.record(*old, Known::new(Interval::of(ty), None));
            if let Space::Var(var) = access.space {
                self.assign(var, Known::new(Interval::of(ty), None));
            }
        }
    }

    fn touch(&mut self, access: &Access, stores: bool, value: Value) {
        self.rely_on(access.valid);
        if matches!(access.space, Space::Var(_)) && self.nest.is_read_only(access.space) {
            return;
        }
        // An access touches memory only when it is valid, which keeps `row[k]` inside its row.
        let (vars, mut originals) = (self.vars.replace(BTreeMap::new()), Vec::new());
        self.enclosed(|walk| {
            // The address may be older than a guard that has since made it valid.
            if walk.out.known[access.valid.index()].as_ref().is_some_and(|k| k.range.lo < 1) {
                walk.assume(access.valid, true);
                walk.reconsider(access.address, &mut originals);
            }
            let (address, range) = (walk.form(access.address).clone(), walk.range(access.address));
            let address = walk.counted_back(address);
            let footprint = Footprint {
                access: *access,
                stores,
                is_atomic: false,
                value,
                address,
                range,
                confined: walk.confined.clone(),
                assumed: walk.assumed.clone(),
                multiples: walk.multiples.clone(),
            };
            walk.out.footprints.extend(walk.vars.is_some().then_some(footprint));
        });
        originals.into_iter().for_each(|(value, known)| self.out.known[value.index()] = known);
        self.vars = vars;
    }

    /// Puts one atom in place of a distance from an end that varies, such as `len - 1 - k`. Taken
    /// apart, its terms would seem to reach below zero.
    fn counted_back(&mut self, mut address: Affine) -> Affine {
        for distance in &self.assumed {
            let atoms = &mut self.out.atoms;
            let is_end = |atom| !atoms[atom].counts && !atoms.is_triangle(atom);
            let Some((end, unit)) = distance.terms.iter().find(|t| is_end(t.0) && t.1 > 0) else {
                continue;
            };
            let factor = address.coefficient(*end) / unit;
            let rest = address.plus(-factor, distance);
            if factor != 0 && distance.terms.iter().all(|term| rest.coefficient(term.0) == 0) {
                let greatest = atoms.range_given(distance, &self.confined, &self.assumed).hi.max(0);
                address = rest.plus(factor, &Affine::atom(atoms.add(greatest, false)));
            }
        }
        address
    }

    /// Works out a sum or product again, since under new assumptions it may no longer wrap.
    fn reconsider(&mut self, value: Value, originals: &mut Vec<(Value, Option<Known>)>) {
        let Def::Op(op @ (Op::Add | Op::Mul), operands) = self.nest.def(value) else { return };
        if originals.iter().any(|(seen, _)| *seen == value) {
            return;
        }
        originals.push((value, self.out.known[value.index()].clone()));
        operands.iter().for_each(|operand| self.reconsider(*operand, originals));
        let exact = self.ring(*op, operands[0], operands[1]);
        if exact.form.is_some() && exact.range.is_within(Interval::of(self.nest.ty(value))) {
            self.out.known[value.index()] = Some(exact);
        }
    }

    fn rely_on(&mut self, condition: Value) {
        if self.range(condition).lo < 1 {
            self.out.facts.unproved.insert(condition);
        }
    }

    fn assume(&mut self, condition: Value, truth: bool) {
        self.assume_once(condition, truth, &mut BTreeSet::new());
    }

    /// A flag implies its own earlier values, each of which implies all before it again.
    fn assume_once(&mut self, condition: Value, truth: bool, seen: &mut BTreeSet<(Value, bool)>) {
        let nest = self.nest;
        if nest.ty(condition) != Scalar::Bool || !seen.insert((condition, truth)) {
            return;
        }
        if !self.range(condition).contains(truth.into()) {
            self.vars = None;
            return;
        }
        let holds = self.form(condition).clone();
        self.assume_not_negative(if truth { holds.offset(-1) } else { holds.scaled(-1) });
        let known = self.out.known[condition.index()].as_ref().expect("it has a range");
        for (other, truth) in known.implies[usize::from(truth)].clone() {
            self.assume_once(other, truth, seen);
        }
        match nest.def(condition) {
            Def::Op(Op::Not, operand) => self.assume_once(operand[0], !truth, seen),
            Def::Op(op @ (Op::And | Op::Or), both) if truth == (*op == Op::And) => {
                both.iter().for_each(|each| self.assume_once(*each, truth, seen));
            }
            Def::Op(op, both) if op.is_comparison() && !nest.ty(both[0]).is_float() => {
                let (gap, range) = (
                    self.form(both[0]).plus(-1, self.form(both[1])),
                    self.difference(both[0], both[1]),
                );
                // Whether each of below, equal and above is still possible.
                let [below, equal, above] = [-1, 0, 1].map(|sign| {
                    let side = if sign == 0 {
                        Interval::only(0)
                    } else {
                        Interval::new(1, i128::MAX).scaled(sign)
                    };
                    verdict(*op, side).contains(truth.into()) && !side.meet(range).is_empty()
                });
                if !below {
                    self.assume_not_negative(gap.clone().offset(-i128::from(!equal)));
                }
                if !above {
                    self.assume_not_negative(gap.scaled(-1).offset(-i128::from(!equal)));
                }
                let known = both.iter().filter_map(|own| self.multiple(*own));
                self.multiples.extend(known.collect::<Vec<_>>());
            }
            _ => {}
        }
    }

    fn assume_not_negative(&mut self, form: Affine) {
        for (atom, factor) in &form.terms {
            let others =
                self.out.atoms.range(&form.plus(-factor, &Affine::atom(*atom)), &self.confined);
            let room = Interval::new(-others.hi, 1 << 120).scaled(factor.signum());
            let (limit, range) =
                (multiples(factor.abs(), room), self.out.atoms.range_of(*atom, &self.confined));
            if range.meet(limit).is_empty() {
                self.vars = None;
                return;
            } else if !range.is_within(limit) {
                self.confined.push((*atom, limit));
            }
        }
        if form.terms.len() > 1 {
            self.assumed.push(form);
        }
    }
}

/// The state after either of two paths, which `condition` may have chosen between.
fn join(atoms: &mut Atoms, [yes, no]: [State; 2], condition: Option<Value>) -> State {
    let (Some(yes), Some(no)) = (&yes, &no) else { return yes.or(no) };
    let both = yes.iter().filter_map(|(var, a)| {
        let b = no.get(var)?;
        let implies = [0, 1].map(|truth| {
            let through = |path: &Known, taken| {
                let chosen = condition.map(|condition| (condition, taken));
                chosen.into_iter().chain(path.implies[truth].iter().copied()).collect()
            };
            match (a.range.contains(truth as i128), b.range.contains(truth as i128)) {
                (true, false) => through(a, true),
                (false, true) => through(b, false),
                _ if a.implies[truth] == b.implies[truth] => a.implies[truth].clone(),
                _ => Vec::new(),
            }
        });
        let form = match (a.is_unset, b.is_unset) {
            (true, _) => b.form.clone(),
            (_, true) => a.form.clone(),
            _ => a.form.as_ref().zip(b.form.as_ref()).and_then(|(a, b)| atoms.either(a, b)),
        };
        let is_unset = a.is_unset && b.is_unset;
        Some((*var, Known { range: a.range.hull(b.range), form, implies, is_unset }))
    });
    Some(both.collect())
}
