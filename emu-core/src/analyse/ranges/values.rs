//! The range and affine form of each value, from those of its operands.

use super::*;

impl Walk<'_> {
    pub(super) fn define(&mut self, value: Value) {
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
            Def::Param(Param::Opaque(..)) => anything,
            Def::Param(param) => Known::number(ty.number((self.launch)(*param, ty))),
            Def::Op(op, operands) => {
                let exact = self.compute(*op, operands, ty);
                match exact.range.single() {
                    _ if exact.range.is_within(Interval::of(ty)) => exact,
                    // A product of two `u64`s may have saturated.
                    Some(number) if number.unsigned_abs() < 1 << 126 => {
                        Known::number(ty.number(ty.wrap(number)))
                    }
                    _ => anything,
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

    pub(super) fn record(&mut self, value: Value, mut known: Known) {
        let Interval { lo, hi } = known.range;
        if !known.form.as_ref().is_some_and(|form| self.out.atoms.is_tame(form)) {
            let above = if lo < hi {
                Affine::atom(self.out.atoms.add_for(value, hi - lo))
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
            (Op::Mul, _) if let Some(product) = self.quadratic([a, b], ty) => product,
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
            (_, "clamp")
                if self.difference(a, operands[1]).lo >= 0 && self.difference(a, b).hi <= 0 =>
            {
                self.known(a)
            }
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

    pub(super) fn ring(&self, op: Op, a: Value, b: Value) -> Known {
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

    /// The product of two numbers that move with one counter, if that fits `ty`. They may have wrapped
    /// on the way, as in `i * (i - 1)`.
    fn quadratic(&mut self, factors: [Value; 2], ty: Scalar) -> Option<Known> {
        let [a, b] = factors.map(|own| match self.nest.def(own) {
            Def::Op(op @ (Op::Add | Op::Sub), both) => self.ring(*op, both[0], both[1]).form,
            _ => Some(self.form(own).clone()),
        });
        let product = self.out.atoms.product(&a?, &b?);
        Some(self.refined(Interval::ALL, product))
            .filter(|own| own.range.is_within(Interval::of(ty)))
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
            _ if by > 0 && op.name() == Some("rem_euclid") => by,
            _ => return None,
        };
        let (quotient, remainder) = self.out.atoms.divide(&form, divisor)?;
        Some(if matches!(op, Op::Shr | Op::Div) { quotient } else { remainder })
    }

    /// What follows if `value` is a remainder, and the conditions here leave it only one number.
    pub(super) fn multiple(&self, value: Value) -> Option<Multiple> {
        let Def::Op(op, operands) = self.nest.def(value) else { return None };
        let by = || self.range(operands[1]).single();
        let of = match op.name()? {
            "rem" | "rem_euclid" => by()?,
            _ if *op == Op::And => Some(by()? + 1).filter(|of| of.count_ones() == 1)?,
            _ => return None,
        };
        let rest = self.range(value).single()?;
        let form = self.form(operands[0]).clone().offset(-rest);
        (of > 1 && !form.terms.is_empty()).then_some(Multiple { form, of })
    }

    /// A float launch value `as` an integer.
    fn truncated(&self, op: Op, operand: Value, to: Scalar) -> Option<i128> {
        let (Op::Cast(_), Def::Param(param @ Param::Field(..))) = (op, self.nest.def(operand))
        else {
            return None;
        };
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

    pub(super) fn form(&self, value: Value) -> &Affine {
        let known = self.out.known[value.index()].as_ref().expect("values are defined before use");
        known.form.as_ref().expect("every value has a form")
    }

    /// What is known of `value` under the conditions that hold here.
    pub(super) fn known(&self, value: Value) -> Known {
        Known::new(self.range(value), Some(self.form(value).clone()))
    }

    pub(super) fn range(&self, value: Value) -> Interval {
        let range =
            self.out.known[value.index()].as_ref().expect("values are defined before use").range;
        let tighter = range.meet(self.range_of_form(self.form(value)));
        if tighter.is_empty() { range } else { tighter }
    }

    pub(super) fn difference(&self, a: Value, b: Value) -> Interval {
        self.ring(Op::Sub, a, b).range
    }

    fn range_of_form(&self, form: &Affine) -> Interval {
        self.out.atoms.range_given(form, &self.confined, &self.assumed)
    }
}

fn ring_op(name: &str) -> Option<Op> {
    [Op::Add, Op::Sub, Op::Mul, Op::Neg].into_iter().find(|op| op.name() == Some(name))
}

/// The results of comparing two numbers whose difference is in `gap`.
pub(super) fn verdict(op: Op, gap: Interval) -> Interval {
    let result = |sign| fold(op, Scalar::I64, &[sign, 0]).expect("comparisons fold");
    (gap.lo.signum()..=gap.hi.signum())
        .map(|sign| Interval::only(result(sign)))
        .reduce(Interval::hull)
        .expect("not empty")
}
