//! Turns a division into cheaper steps, where drivers do not: of 64-bit integers by a constant or by
//! what an inner loop leaves alone, and of floats that must be rounded correctly by a power of two.

use crate::ir::*;
use foldhash::HashMap;

pub(super) fn divide(nest: Nest) -> Nest {
    let has_some = statements(&nest.body).any(|stmt| division(&nest, stmt).is_some());
    if has_some { Divide::default().rewrite(nest) } else { nest }
}

/// The value that `stmt` defines, its operation and its operands.
fn division(nest: &Nest, stmt: &Stmt) -> Option<(Value, Op, [Value; 2])> {
    let Stmt::Let(value) = *stmt else { return None };
    let Def::Op(op @ (Op::Div | Op::Rem), both) = nest.def(value) else { return None };
    let is_useful = match (nest.ty(value), nest.def(both[1])) {
        (ty, Def::Const(bits)) if ty.is_wide() => ty.number(*bits) > 1,
        (ty, Def::Const(bits)) => *op == Op::Div && reciprocal(ty, *bits).is_some(),
        (ty, _) => ty.is_wide(),
    };
    is_useful.then_some((value, *op, [both[0], both[1]]))
}

/// The bits of one over a float, if it is a power of two and both are normal.
fn reciprocal(ty: Scalar, bits: u64) -> Option<u64> {
    let (single, double) = (f32::from_bits(bits as u32).recip(), f64::from_bits(bits).recip());
    match ty {
        Scalar::F32 if bits << 41 == 0 && single.is_normal() => Some(single.to_bits().into()),
        Scalar::F64 if bits << 12 == 0 && double.is_normal() => Some(double.to_bits()),
        _ => None,
    }
}

#[derive(Default)]
struct Divide {
    /// The divisors that the loops around this place leave alone.
    inverted: HashMap<Value, Divisor>,
}

#[derive(Clone, Copy)]
enum Divisor {
    Constant(u64),
    Inverted {
        /// One, where the divisor is zero.
        magnitude: Value,
        sign: Value,
        /// The greatest number over the magnitude.
        inverse: Value,
    },
}

impl Rewrite for Divide {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if stmt.is_loop() && !matches!(stmt, Stmt::For(For { role: Role::Axis(_), .. })) {
            let around = self.inverted.clone();
            self.invert(b, names, stmt);
            self.copy(b, names, stmt);
            return self.inverted = around;
        }
        let Some((value, op, [dividend, divisor])) = division(b, stmt) else {
            return self.copy(b, names, stmt);
        };
        let (ty, dividend) = (b.ty(value), names.value(dividend));
        let result = match (b.def(divisor), self.inverted.get(&divisor)) {
            (&Def::Const(bits), _) if let Some(inverse) = reciprocal(ty, bits) => {
                let factor = b.define(Def::Const(inverse), ty);
                b.op(Op::Mul, &[dividend, factor])
            }
            (&Def::Const(bits), _) => Divisor::Constant(bits).apply(b, op, dividend),
            (_, Some(divisor)) => divisor.apply(b, op, dividend),
            (_, None) => return self.copy(b, names, stmt),
        };
        names.values.insert(value, result);
    }
}

impl Divide {
    /// Inverts the divisors that are the same throughout the loop `each`.
    fn invert(&mut self, b: &mut Builder, names: &Renames, each: &Stmt) {
        let (Changing { unknown, .. }, mut ahead) =
            (b.changing(None, std::slice::from_ref(each)), None);
        for stmt in each.statements() {
            if let Some((_, _, [_, divisor])) = division(b, stmt)
                && !(unknown.contains(&divisor) || self.inverted.contains_key(&divisor))
                && !matches!(b.def(divisor), Def::Const(_))
            {
                let value = ahead.get_or_insert_with(|| names.clone()).recompute(b, divisor);
                let (magnitude, sign) = magnitude(b, value);
                let (magnitude, most) =
                    (b.op_by(Op::Max, magnitude, 1), b.int(b.ty(magnitude), -1));
                let inverse = b.op(Op::Div, &[most, magnitude]);
                self.inverted.insert(divisor, Divisor::Inverted { magnitude, sign, inverse });
            }
        }
    }
}

impl Divisor {
    /// The quotient or the remainder of `dividend`.
    fn apply(self, b: &mut Builder, op: Op, dividend: Value) -> Value {
        let (ty, (size, sign)) = (b.ty(dividend), magnitude(b, dividend));
        let [quotient, remainder] = self.of_unsigned(b, size);
        let (result, sign) = match (op, self) {
            (Op::Rem, _) => (remainder, sign),
            (_, Divisor::Constant(_)) => (quotient, sign),
            (_, Divisor::Inverted { sign: other, .. }) => (quotient, b.op(Op::Xor, &[sign, other])),
        };
        let result = b.cast(result, ty);
        signed(b, result, sign)
    }

    fn of_unsigned(self, b: &mut Builder, dividend: Value) -> [Value; 2] {
        let rest = |b: &mut Builder, quotient, divisor| {
            let whole = b.op(Op::Mul, &[quotient, divisor]);
            b.op(Op::Sub, &[dividend, whole])
        };
        match self {
            Divisor::Constant(divisor) if divisor.is_power_of_two() => [
                b.op_by(Op::Shr, dividend, divisor.ilog2()),
                b.op_by(Op::And, dividend, divisor - 1),
            ],
            // Granlund and Montgomery's method. The factor has 65 bits, so its first is added by itself.
            Divisor::Constant(divisor) => {
                let (ty, shift, divisor) = (b.ty(dividend), divisor.ilog2(), u128::from(divisor));
                let factor = b.int(ty, ((((2 << shift) - divisor) << 64) / divisor + 1) as u64);
                let high = b.method("mul_high", &[dividend, factor]);
                let gap = b.op(Op::Sub, &[dividend, high]);
                let half = b.op_by(Op::Shr, gap, 1);
                let sum = b.op(Op::Add, &[half, high]);
                let (quotient, divisor) = (b.op_by(Op::Shr, sum, shift), b.int(ty, divisor as u64));
                [quotient, rest(b, quotient, divisor)]
            }
            // Barrett's method. The estimate is right or one too small.
            Divisor::Inverted { magnitude, inverse, .. } => {
                let estimate = b.method("mul_high", &[dividend, inverse]);
                let left = rest(b, estimate, magnitude);
                let is_right = b.op(Op::Lt, &[left, magnitude]);
                let next = [b.op_by(Op::Add, estimate, 1), b.op(Op::Sub, &[left, magnitude])];
                [(estimate, next[0]), (left, next[1])]
                    .map(|(own, next)| b.op(Op::Select, &[is_right, own, next]))
            }
        }
    }
}

/// The size of `value`, and a sign that is all ones if it is negative.
fn magnitude(b: &mut Builder, value: Value) -> (Value, Value) {
    let ty = b.ty(value);
    let sign = if ty.is_signed() { b.op_by(Op::Shr, value, 63) } else { b.int(ty, 0) };
    let size = signed(b, value, sign);
    (b.cast(size, ty.unsigned()), sign)
}

/// `value`, negated by such a `sign`.
fn signed(b: &mut Builder, value: Value, sign: Value) -> Value {
    let flipped = b.op(Op::Xor, &[value, sign]);
    b.op(Op::Sub, &[flipped, sign])
}
