//! Turns a division by a constant into cheaper steps, where drivers do not: for 64-bit integers, and
//! for floats that must be rounded correctly.

use crate::ir::*;

pub(super) fn by_constants(nest: Nest) -> Nest {
    let has_some = statements(&nest.body).any(|stmt| division(&nest, stmt).is_some());
    if has_some { Divide.revise(nest) } else { nest }
}

/// The value that `stmt` defines, its operation, its dividend and the bits of its divisor.
fn division(nest: &Nest, stmt: &Stmt) -> Option<(Value, Op, Value, u64)> {
    let Stmt::Let(value) = *stmt else { return None };
    let Def::Op(op @ (Op::Div | Op::Rem), both) = nest.def(value) else { return None };
    let Def::Const(bits) = *nest.def(both[1]) else { return None };
    let is_useful = match nest.ty(value) {
        ty if ty.is_wide() => ty.number(bits) > 1,
        ty => *op == Op::Div && reciprocal(ty, bits).is_some(),
    };
    is_useful.then_some((value, *op, both[0], bits))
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

struct Divide;

impl Rewrite for Divide {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Some((value, op, dividend, divisor)) = division(b, stmt) else {
            return self.copy(b, names, stmt);
        };
        let (ty, dividend) = (b.ty(value), names.value(dividend));
        let result = match reciprocal(ty, divisor) {
            Some(bits) => {
                let factor = b.define(Def::Const(bits), ty);
                b.op(Op::Mul, &[dividend, factor])
            }
            None if op == Op::Div => quotient(b, dividend, divisor),
            None if !ty.is_signed() && divisor.is_power_of_two() => {
                b.op_by(Op::And, dividend, divisor - 1)
            }
            None => {
                let quotient = quotient(b, dividend, divisor);
                let whole = b.op_by(Op::Mul, quotient, divisor);
                b.op(Op::Sub, &[dividend, whole])
            }
        };
        names.values.insert(value, result);
    }
}

fn quotient(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let ty = b.ty(dividend);
    if ty.is_signed() {
        // All ones if it is negative, which these two steps then negate.
        let sign = b.op_by(Op::Shr, dividend, 63);
        let signed = |b: &mut Builder, value| {
            let flipped = b.op(Op::Xor, &[value, sign]);
            b.op(Op::Sub, &[flipped, sign])
        };
        let magnitude = signed(b, dividend);
        let magnitude = b.cast(magnitude, ty.unsigned());
        let quotient = quotient(b, magnitude, divisor);
        let quotient = b.cast(quotient, ty);
        return signed(b, quotient);
    }
    if divisor.is_power_of_two() {
        return b.op_by(Op::Shr, dividend, divisor.ilog2());
    }
    // Granlund and Montgomery's method. The factor has 65 bits, so its first is added by itself.
    let (shift, divisor) = (divisor.ilog2(), u128::from(divisor));
    let factor = b.int(ty, ((((2 << shift) - divisor) << 64) / divisor + 1) as u64);
    let high = b.method("mul_high", &[dividend, factor]);
    let gap = b.op(Op::Sub, &[dividend, high]);
    let half = b.op_by(Op::Shr, gap, 1);
    let sum = b.op(Op::Add, &[half, high]);
    b.op_by(Op::Shr, sum, shift)
}
