//! Builds a launch's facts into the nest: proved checks go, and integers that fit become 32-bit.

use super::Schedule;
use super::unroll::is_short;
use crate::analyse::{Decision, Facts, Fit, Interior, Survey};
use crate::ir::*;
use std::collections::{BTreeMap, BTreeSet};

/// A value that is the same throughout the launch, with its remainder by a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Residue {
    value: Value,
    /// `None` if the remainder is the value itself.
    modulus: Option<u32>,
    remainder: u32,
}

/// The remainders that tell how a schedule's runs of adjacent accesses are aligned.
pub(crate) fn residues(nest: &Nest, survey: &Survey, schedule: &Schedule) -> Vec<Residue> {
    let tilings = schedule.axes.iter().chain([&schedule.team]);
    // At the explicit level, it is the user who makes a thread's accesses adjacent.
    let least = if survey.crew.is_some() { 4 } else { schedule.walk.div_ceil(4) };
    let adjacent = tilings.map(|tiling| tiling.adjacent.next_power_of_two()).fold(least, u32::max);
    let mut open: Vec<Value> = Vec::new();
    for stmt in statements(&nest.body) {
        match (stmt, nest.access_of(stmt)) {
            (Stmt::For(each), _) => open.push(each.start),
            (_, Some((Access { space: Space::Buffer(_), address, .. }, _))) => open.push(*address),
            _ => {}
        }
    }
    let (mut seen, mut residues) = (BTreeSet::new(), short_bounds(nest, survey, schedule));
    while let Some(value) = open.pop() {
        let modulus = match nest.def(value) {
            _ if !seen.insert(value) || !nest.ty(value).is_integer() => continue,
            Def::Const(_) => continue,
            Def::Op(Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Cast(_), operands) => {
                open.extend(operands);
                continue;
            }
            Def::Param(Param::Start(_)) => 16,
            _ => adjacent.min(16),
        };
        if let Some(number) = survey.ranges.number(value).filter(|_| modulus > 1) {
            residues.push(Residue {
                value,
                modulus: Some(modulus),
                remainder: number.rem_euclid(modulus.into()) as u32,
            });
        }
    }
    residues
}

/// The bounds of the short serial loops, which unroll once those are constants.
fn short_bounds(nest: &Nest, survey: &Survey, schedule: &Schedule) -> Vec<Residue> {
    let shared = survey.shareable.iter().filter(|_| schedule.team.threads > 1);
    let parallel: Vec<Value> = survey.axes.iter().chain(shared).map(|each| each.index).collect();
    let bounds = statements(&nest.body).filter_map(|stmt| {
        let Stmt::For(each) = stmt else { return None };
        let exact = |value| {
            Some(Residue {
                value,
                modulus: None,
                remainder: survey.ranges.number(value)?.try_into().ok()?,
            })
        };
        let (start, end) = (exact(each.start)?, exact(each.end)?);
        (schedule.unrolled > 0
            && stmt.statements().all(|own| !own.is_for_threads())
            && !parallel.contains(&each.index)
            && is_short(nest, each, end.remainder.into(), schedule.unrolled))
        .then_some([start, end])
    });
    bounds.flatten().collect()
}

/// With an `interior`, the outermost loop gets a second body that is built on what holds there.
pub(super) fn specialise(
    nest: Nest,
    facts: &Facts,
    residues: &[Residue],
    interior: Option<&Interior>,
) -> Nest {
    let (mut b, body) = Builder::reopen(nest);
    let (mut pass, mut names) =
        (Specialise { facts, residues, interior, decisions: None }, Renames::default());
    for old in (0..b.values.len()).map(Value::new) {
        let (def, ty) = (b.def(old).clone(), pass.narrowed(&b, old));
        let new = match (b.number(old), def) {
            (Some(number), _) => b.int(ty, number),
            (_, def @ Def::Param(_)) => b.define(def, ty),
            _ => continue,
        };
        pass.settle(&mut b, &mut names, old, new);
    }
    pass.statements(&mut b, &mut names, &body);
    b.finish()
}

struct Specialise<'a> {
    facts: &'a Facts,
    residues: &'a [Residue],
    /// Until the outermost loop is reached.
    interior: Option<&'a Interior>,
    decisions: Option<&'a BTreeMap<Value, Decision>>,
}

/// The type that holds a `ty` with this fit.
fn holder(ty: Scalar, fit: Fit) -> Scalar {
    match fit {
        _ if !ty.is_wide() => ty,
        Fit { signed: true, .. } if ty.is_signed() => Scalar::I32,
        Fit { unsigned: true, .. } => Scalar::U32,
        _ => ty,
    }
}

impl Specialise<'_> {
    fn fit(&self, nest: &Nest, value: Value) -> Fit {
        match nest.number(value) {
            Some(number) => Fit::of(number, number),
            None if value.index() >= self.facts.values => Fit::NEITHER,
            None => self.facts.value_fits.get(&value).copied().unwrap_or(Fit::BOTH),
        }
    }

    fn narrowed(&self, nest: &Nest, value: Value) -> Scalar {
        holder(nest.ty(value), self.fit(nest, value))
    }

    /// The narrowest type that holds all of `values`, which had one type.
    fn common(&self, nest: &Nest, names: &Renames, values: &[Value]) -> Scalar {
        let fits = values.iter().map(|value| {
            let (known, held) = (self.fit(nest, *value), nest.ty(names.value(*value)));
            Fit {
                unsigned: known.unsigned || held == Scalar::U32,
                signed: known.signed || held == Scalar::I32,
            }
        });
        holder(nest.ty(values[0]), fits.fold(Fit::BOTH, Fit::and))
    }

    /// Makes `new` stand for `old`, in its narrowest type and with its remainder spelled out.
    fn settle(&self, b: &mut Builder, names: &mut Renames, old: Value, mut new: Value) {
        if b.ty(new).is_wide() {
            new = b.cast(new, self.narrowed(b, old));
        }
        match self.residues.iter().find(|residue| residue.value == old) {
            Some(Residue { modulus: Some(modulus), remainder, .. }) => {
                let multiples = b.op_by(Op::Shr, new, modulus.ilog2());
                let rounded = b.op_by(Op::Mul, multiples, *modulus);
                new = b.op_by(Op::Add, rounded, *remainder);
            }
            Some(Residue { remainder, .. }) => new = b.int(b.ty(new), *remainder),
            None => {}
        }
        names.replace(b, old, new);
    }

    fn proved(&self, b: &mut Builder, names: &Renames, condition: Value) -> Value {
        let holds =
            condition.index() < self.facts.values && !self.facts.unproved.contains(&condition);
        if holds { b.bool(true) } else { names.value(condition) }
    }

    /// The access, and the type that its memory now has.
    fn access(
        &self,
        b: &mut Builder,
        names: &Renames,
        old: &Access,
        ty: Scalar,
    ) -> (Access, Scalar) {
        let access = Access { valid: self.proved(b, names, old.valid), ..names.access(old) };
        (access, if let Space::Var(var) = access.space { b.var(var).ty } else { ty })
    }

    fn decided(
        &self,
        b: &mut Builder,
        names: &Renames,
        result: Value,
        decision: Decision,
        operands: &[Value],
    ) -> Value {
        let ty = self.narrowed(b, result);
        match decision {
            Decision::Truth(truth) => b.bool(truth),
            Decision::Operand(k) => b.cast(names.value(operands[k]), ty),
            Decision::Plain(op) => self.operation(b, names, result, op, operands),
            Decision::Quotient(quotient) => {
                let [dividend, divisor] = [0, 1].map(|k| b.cast(names.value(operands[k]), ty));
                let whole = b.op_by(Op::Mul, divisor, quotient);
                b.op(Op::Sub, &[dividend, whole])
            }
        }
    }

    fn operation(
        &self,
        b: &mut Builder,
        names: &Renames,
        result: Value,
        op: Op,
        operands: &[Value],
    ) -> Value {
        let wide: Vec<Value> =
            operands.iter().copied().filter(|operand| b.ty(*operand).is_wide()).collect();
        let (wanted, is_shift) = (self.narrowed(b, result), matches!(op, Op::Shl | Op::Shr));
        let short_shift =
            is_shift && b.number(operands[1]).is_some_and(|count| (0..32).contains(&count));
        let ty = match op {
            Op::Cast(_) if !b.ty(operands[0]).is_float() => {
                return b.cast(names.value(operands[0]), wanted);
            }
            _ if wide.is_empty() => None,
            _ if matches!(op.name(), Some("add_overflows" | "mul_overflows"))
                && !self.common(b, names, &wide).is_wide()
                && !b.ty(operands[0]).is_signed() =>
            {
                return b.bool(false);
            }
            // The low bits of these depend only on the operands' low bits.
            Op::Add
            | Op::Sub
            | Op::Mul
            | Op::Neg
            | Op::Not
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::Select => Some(wanted),
            Op::Shl if short_shift && b.ty(result).is_wide() => Some(wanted),
            Op::Shr if short_shift && b.ty(result).is_wide() => {
                Some(self.common(b, names, &wide[..1]))
            }
            Op::Min | Op::Max => Some(self.common(b, names, &wide)),
            _ if op.is_comparison() => Some(self.common(b, names, &wide)),
            // These give the same number in any type of the same signedness that holds them all.
            _ if matches!(
                op.name(),
                Some(
                    "div"
                        | "rem"
                        | "div_ceil"
                        | "div_euclid"
                        | "rem_euclid"
                        | "clamp"
                        | "abs"
                        | "saturating_sub"
                        | "saturating_add"
                )
            ) =>
            {
                let ty = self.common(b, names, &[&wide[..], &[result]].concat());
                Some(ty).filter(|ty| ty.is_signed() == b.ty(result).is_signed())
            }
            _ => None,
        };
        let operands = operands.iter().map(|operand| {
            let own = b.ty(*operand);
            b.cast(names.value(*operand), ty.filter(|_| own.is_wide()).unwrap_or(own))
        });
        let operands: Vec<Value> = operands.collect();
        b.op(op, &operands)
    }
}

impl Rewrite for Specialise<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::Let(old) => {
                let new = match b.def(*old).clone() {
                    Def::Op(_, operands)
                        if let Some(decision) = self.decisions.and_then(|all| all.get(old)) =>
                    {
                        self.decided(b, names, *old, *decision, &operands)
                    }
                    Def::Op(op, operands) => self.operation(b, names, *old, op, &operands),
                    Def::Load(access) => {
                        let (access, ty) = self.access(b, names, &access, b.ty(*old));
                        b.define(Def::Load(access), ty)
                    }
                    def => {
                        let def = def.map(|operand| b.cast(names.value(operand), b.ty(operand)));
                        b.define(def, b.ty(*old))
                    }
                };
                self.settle(b, names, *old, new);
            }
            Stmt::Declare(old) => {
                self.copy(b, names, stmt);
                if old.index() < self.facts.vars {
                    let var = &mut b.vars[names.var(*old).index()];
                    var.ty =
                        holder(var.ty, self.facts.var_fits.get(old).copied().unwrap_or(Fit::BOTH));
                }
            }
            Stmt::Store(access, value) => {
                let (access, ty) = self.access(b, names, access, b.ty(*value));
                let value = b.cast(names.value(*value), ty);
                b.store(access, value);
            }
            Stmt::Atomic(Atomic { change, access, value, old }) => {
                let (access, ty) = self.access(b, names, access, b.ty(*value));
                let value = b.cast(names.value(*value), ty);
                let change = match *change {
                    Change::ReplaceIf(expected) => {
                        Change::ReplaceIf(b.cast(names.value(expected), ty))
                    }
                    change => change,
                };
                names.values.insert(*old, b.atomic(change, access, value));
            }
            Stmt::Check(check) => {
                let ok = self.proved(b, names, check.ok);
                let shown = check
                    .shown
                    .iter()
                    .map(|value| b.cast(names.value(*value), b.ty(*value)))
                    .collect();
                b.check(Check { ok, shown, ..check.clone() });
            }
            Stmt::For(each) => {
                let (ty, bounds) =
                    (self.common(b, names, &[each.start, each.end]), [each.start, each.end]);
                let [start, end] = bounds.map(|bound| b.cast(names.value(bound), ty));
                let header = names.header(b, each);
                b.values[header.index.index()].ty = ty;
                let body = b.block(|b| {
                    self.settle(b, names, each.index, header.index);
                    let Some(Interior { facts, decisions, .. }) =
                        self.interior.take_if(|_| each.role == Role::Axis(0))
                    else {
                        return self.statements(b, names, &each.body);
                    };
                    let mut simpler = Specialise { facts, decisions: Some(decisions), ..*self };
                    // How narrow the interior's values are says nothing of the border's.
                    let inside = simpler.block(b, &mut names.clone(), &each.body);
                    let border = self.block(b, names, &each.body);
                    let is_inside = b.define(Def::Builtin(Builtin::Interior), Scalar::Bool);
                    b.branch(is_inside, inside, border);
                });
                b.push(Stmt::For(For { body, start, end, ..header }));
            }
            _ => self.copy(b, names, stmt),
        }
    }
}
