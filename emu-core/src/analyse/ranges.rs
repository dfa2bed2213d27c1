//! Walks a nest with one launch's values, finding the range and affine form of every integer.

use super::affine::{Affine, Atom, Atoms, Confined};
use super::equation::multiples;
use super::interval::{Interval, bound};
use crate::ir::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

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
    pub stores: bool,
    /// The value loaded or stored.
    pub value: Value,
    pub(super) address: Affine,
    pub(super) range: Interval,
    pub(super) confined: Confined,
}

/// One `for` loop that the launch reaches.
#[derive(Debug)]
pub(super) struct Course {
    /// Counts its iterations.
    pub atom: Atom,
    pub trips: Interval,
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
        let (confined, assumed, exits) = Default::default();
        let mut walk =
            Walk { nest, launch, out, confined, assumed, exits, vars: Some(BTreeMap::new()) };
        for value in (0..nest.values.len()).map(Value::new).filter(|v| nest.def(*v).floats()) {
            walk.define(value);
        }
        walk.block(&nest.body);
        walk.out
    }

    /// The number that `value` is throughout the launch, if it is one.
    pub fn number(&self, value: Value) -> Option<i128> {
        self.known[value.index()].as_ref()?.range.single()
    }
}

struct Walk<'a> {
    nest: &'a Nest,
    launch: Launch<'a>,
    out: Ranges,
    confined: Confined,
    /// Forms of several atoms that the surrounding conditions keep from being negative.
    assumed: Vec<Affine>,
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
                Stmt::Break => {}
                Stmt::Atomic(_) | Stmt::Barrier => unreachable!("the analyses come before these"),
                Stmt::If(condition, then, otherwise) => self.branch(*condition, then, otherwise),
                Stmt::For(each) => self.count(each),
                Stmt::Loop(body) => {
                    self.forget(body);
                    self.enclosed(|walk| walk.block(body));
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
        walk(self);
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
        self.forget(&each.body);
        let (before, first) = (self.vars.clone(), self.out.footprints.len());
        let atom = self.out.atoms.add(gap.hi - 1, true);
        let index = self.form(each.start).plus(1, &Affine::atom(atom));
        let range = Interval::new(start.range.lo, end.range.hi - i128::from(!each.inclusive));
        self.record(each.index, Known::new(range, Some(index.clone())));
        self.enclosed(|walk| {
            walk.assume_not_negative(last.plus(-1, &index));
            walk.block(&each.body);
        });
        self.vars = before;
        let trips = Interval::new(gap.lo.max(0), gap.hi);
        self.out.courses.insert(
            each.index,
            Course { atom, trips, footprints: first..self.out.footprints.len() },
        );
    }

    /// Drops what is known of the variables that a loop's `body` changes.
    fn forget(&mut self, body: &[Stmt]) {
        let stored = self.nest.stored(body);
        if let Some(vars) = &mut self.vars {
            vars.retain(|var, _| !stored.contains(&Space::Var(*var)));
        }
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
                value,
                address,
                range,
                confined: walk.confined.clone(),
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
            let Some((end, unit)) = distance.terms.iter().find(|t| !atoms[t.0].counts && t.1 > 0)
            else {
                continue;
            };
            let factor = address.coefficient(*end) / unit;
            let rest = address.plus(-factor, distance);
            if factor != 0 && distance.terms.iter().all(|term| rest.coefficient(term.0) == 0) {
                let greatest = atoms.range(distance, &self.confined).hi.max(0);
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

    fn define(&mut self, value: Value) {
        let (nest, ty) = (self.nest, self.nest.ty(value));
        if let Def::Load(access) = nest.def(value) {
            self.touch(access, false, value);
        }
        if ty.is_float() {
            return;
        }
        let anything = Known::new(Interval::of(ty), None);
        let known = match nest.def(value) {
            Def::Const(bits) => Known::number(ty.number(*bits)),
            Def::Param(param) => Known::number(ty.number((self.launch)(*param, ty))),
            Def::Op(op, operands) => {
                let exact = self.compute(*op, operands, ty);
                match exact.range.single() {
                    _ if exact.range.is_within(Interval::of(ty)) => exact,
                    Some(number) => Known::number(ty.number(ty.wrap(number))),
                    None => anything,
                }
            }
            Def::Load(Access { space: Space::Var(var), .. }) => {
                let held = self.vars.as_ref().and_then(|vars| vars.get(var)).cloned();
                let table = nest.var(*var).table.iter().flat_map(|table| table.iter());
                let listed = table.map(|element| self.range(*element)).reduce(Interval::hull);
                held.or(listed.map(|range| Known::new(range, None))).unwrap_or(anything)
            }
            _ => anything,
        };
        self.record(value, known);
        // Later loads of the variable get the same atom, so a condition on one holds for them all.
        if let Def::Load(Access { space: Space::Var(var), .. }) = nest.def(value)
            && let Some(vars) = self.vars.as_mut().filter(|_| nest.var(*var).len == 1)
        {
            vars.insert(*var, self.out.known[value.index()].clone().expect("just recorded"));
        }
    }

    fn record(&mut self, value: Value, mut known: Known) {
        let Interval { lo, hi } = known.range;
        if !known.form.as_ref().is_some_and(|form| self.out.atoms.is_tame(form)) {
            let above = if lo < hi {
                Affine::atom(self.out.atoms.add(hi - lo, false))
            } else {
                Affine::default()
            };
            known.form = Some(above.offset(lo));
        }
        if self.nest.ty(value).is_wide() && Fit::of(lo, hi) != Fit::BOTH {
            self.out.facts.value_fits.insert(value, Fit::of(lo, hi));
        }
        self.out.known[value.index()] = Some(known);
    }

    /// The result of an operation, before it wraps into `ty`.
    fn compute(&mut self, op: Op, operands: &[Value], ty: Scalar) -> Known {
        let from = self.nest.ty(operands[0]);
        if operands.iter().any(|operand| self.nest.ty(*operand).is_float()) {
            return self
                .truncated(op, operands[0], ty)
                .map_or(Known::new(Interval::ALL, None), Known::number);
        }
        let ranges: Vec<Interval> = operands.iter().map(|operand| self.range(*operand)).collect();
        let is_fixed = |operand: &Value| self.form(*operand).terms.is_empty();
        if operands.iter().all(is_fixed)
            && let Some(number) = fold(op, from, &ranges.iter().map(|r| r.lo).collect::<Vec<_>>())
        {
            return Known::number(number);
        }
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let plain = |range| Known::new(range, None);
        match (op, op.name().unwrap_or_default()) {
            (Op::Add | Op::Sub | Op::Mul | Op::Neg, _) => self.ring(op, a, b),
            (Op::Cast(_), _) => self.known(a),
            (Op::Select, _) => match ranges[0].single() {
                Some(truth) => self.known(operands[if truth == 0 { 2 } else { 1 }]),
                None => plain(ranges[1].hull(ranges[2])),
            },
            (Op::Min | Op::Max, _) => match self.difference(a, b) {
                gap if gap.hi <= 0 => self.known(if op == Op::Min { a } else { b }),
                gap if gap.lo >= 0 => self.known(if op == Op::Min { b } else { a }),
                _ => plain(bound(op, from, &ranges)),
            },
            _ if op.is_comparison() => plain(verdict(op, self.difference(a, b))),
            (_, name) if let Some(ring) = name.strip_prefix("saturating_").and_then(ring_op) => {
                let (exact, limits) = (self.ring(ring, a, b), Interval::of(ty));
                let [lo, hi] =
                    [exact.range.lo, exact.range.hi].map(|end| end.clamp(limits.lo, limits.hi));
                if exact.range.is_within(limits) { exact } else { plain(Interval::new(lo, hi)) }
            }
            (_, name) if let Some(ring) = name.strip_suffix("_overflows").and_then(ring_op) => {
                plain(Interval::truth(
                    false,
                    self.ring(ring, a, b).range.is_within(Interval::of(from)),
                ))
            }
            _ => {
                let form = self.by_constant(op, a, ranges[0], ranges[ranges.len() - 1], from);
                self.refined(bound(op, from, &ranges), form)
            }
        }
    }

    fn ring(&self, op: Op, a: Value, b: Value) -> Known {
        let (x, y, first, second) = (self.form(a), self.form(b), self.range(a), self.range(b));
        match (op, first.single(), second.single()) {
            (Op::Add, ..) => self.refined(first.plus(second), Some(x.plus(1, y))),
            (Op::Sub, ..) => self.refined(first.minus(second), Some(x.plus(-1, y))),
            (Op::Neg, ..) => self.refined(first.scaled(-1), Some(x.scaled(-1))),
            (_, Some(factor), other) if other.is_none() || x.terms.is_empty() => {
                self.refined(second.scaled(factor), Some(y.scaled(factor)))
            }
            (_, _, factor) => {
                self.refined(first.times(second), factor.map(|factor| x.scaled(factor)))
            }
        }
    }

    /// The form of a shift, mask, quotient or remainder by one number.
    fn by_constant(
        &mut self,
        op: Op,
        a: Value,
        range: Interval,
        by: Interval,
        ty: Scalar,
    ) -> Option<Affine> {
        let (by, form) = (by.single()?, self.form(a).clone());
        let is_count = (0..ty.bits().into()).contains(&by);
        let divisor = match op {
            Op::Shl if is_count => return Some(form.scaled(1 << by)),
            Op::Shr if is_count => 1 << by,
            Op::And if by > 0 && (by + 1).count_ones() == 1 && ty != Scalar::Bool => by + 1,
            Op::Div | Op::Rem if by > 0 && range.lo >= 0 => by,
            _ => return None,
        };
        let (quotient, remainder) = self.out.atoms.divide(&form, divisor)?;
        Some(if matches!(op, Op::Shr | Op::Div) { quotient } else { remainder })
    }

    /// A float launch value `as` an integer.
    fn truncated(&self, op: Op, operand: Value, to: Scalar) -> Option<i128> {
        let (Op::Cast(_), Def::Param(param)) = (op, self.nest.def(operand)) else { return None };
        let ty = self.nest.ty(operand);
        let float = match ty {
            Scalar::F32 => f32::from_bits((self.launch)(*param, ty) as u32).into(),
            Scalar::F64 => f64::from_bits((self.launch)(*param, ty)),
            _ => return None,
        };
        Some((float as i128).clamp(to.least(), to.greatest()))
    }

    fn refined(&self, range: Interval, form: Option<Affine>) -> Known {
        let form = form.filter(|form| self.out.atoms.is_tame(form));
        let tighter = form.as_ref().map(|form| range.meet(self.range_of_form(form)));
        // An empty range means that this code cannot be reached; any answer is right there.
        Known::new(tighter.filter(|range| !range.is_empty()).unwrap_or(range), form)
    }

    fn form(&self, value: Value) -> &Affine {
        let known = self.out.known[value.index()].as_ref().expect("values are defined before use");
        known.form.as_ref().expect("every value has a form")
    }

    /// What is known of `value` under the conditions that hold here.
    fn known(&self, value: Value) -> Known {
        Known::new(self.range(value), Some(self.form(value).clone()))
    }

    fn range(&self, value: Value) -> Interval {
        let range =
            self.out.known[value.index()].as_ref().expect("values are defined before use").range;
        let tighter = range.meet(self.range_of_form(self.form(value)));
        if tighter.is_empty() { range } else { tighter }
    }

    fn difference(&self, a: Value, b: Value) -> Interval {
        self.ring(Op::Sub, a, b).range
    }

    fn range_of_form(&self, form: &Affine) -> Interval {
        let range = |form: &Affine| self.out.atoms.range(form, &self.confined);
        let related =
            self.assumed.iter().filter(|a| a.terms.iter().any(|t| form.coefficient(t.0) != 0));
        related.fold(range(form), |so_far, assumed| {
            so_far.meet(Interval::new(
                range(&form.plus(-1, assumed)).lo,
                range(&form.plus(1, assumed)).hi,
            ))
        })
    }

    fn assume(&mut self, condition: Value, truth: bool) {
        let nest = self.nest;
        if nest.ty(condition) != Scalar::Bool {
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
            self.assume(other, truth);
        }
        match nest.def(condition) {
            Def::Op(Op::Not, operand) => self.assume(operand[0], !truth),
            Def::Op(op @ (Op::And | Op::Or), both) if truth == (*op == Op::And) => {
                both.iter().for_each(|each| self.assume(*each, truth));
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

fn ring_op(name: &str) -> Option<Op> {
    [Op::Add, Op::Sub, Op::Mul, Op::Neg].into_iter().find(|op| op.name() == Some(name))
}

/// The results of comparing two numbers whose difference is in `gap`.
fn verdict(op: Op, gap: Interval) -> Interval {
    let result = |sign| fold(op, Scalar::I64, &[sign, 0]).expect("comparisons fold");
    (gap.lo.signum()..=gap.hi.signum())
        .map(|sign| Interval::only(result(sign)))
        .reduce(Interval::hull)
        .expect("not empty")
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
