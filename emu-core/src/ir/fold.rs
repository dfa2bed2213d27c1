//! Arithmetic on the host, for constants and launch values.

use super::{Def, Nest, Op, Scalar, Value};

/// The integer or `bool` that the operation `value` gives, if those that are `known` settle it.
pub(crate) fn evaluate(
    nest: &Nest,
    value: Value,
    known: impl FnMut(Value) -> Option<i128>,
) -> Option<i128> {
    let (Def::Op(op, operands), ty) = (nest.def(value), nest.ty(value)) else { return None };
    let numbers: smallvec::SmallVec<[_; 4]> = operands.iter().copied().map(known).collect();
    let exact = match (op, &numbers[..]) {
        _ if ty.is_float() => return None,
        (Op::Select, [Some(truth), yes, no]) => if *truth == 0 { *no } else { *yes }?,
        (Op::And | Op::Mul, [Some(0), _] | [_, Some(0)]) => 0,
        (Op::Or, [Some(1), _] | [_, Some(1)]) if ty == Scalar::Bool => 1,
        _ => {
            let numbers: Option<smallvec::SmallVec<[_; 4]>> = numbers.into_iter().collect();
            fold(*op, nest.ty(operands[0]), &numbers?)?
        }
    };
    Some(ty.number(ty.wrap(exact)))
}

/// `op` on integers or `bool`s whose first is a `ty`, before wrapping into the result's type.
/// `None` for what is left to the device.
pub(crate) fn fold(op: Op, ty: Scalar, operands: &[i128]) -> Option<i128> {
    let shift = |count: i128| count as u32 & (ty.bits() - 1);
    let overflows = |exact: i128| i128::from(exact < ty.least() || exact > ty.greatest());
    Some(match (op, operands) {
        (Op::Add, [a, b]) => a + b,
        (Op::Sub, [a, b]) => a - b,
        (Op::Mul, [a, b]) => a.wrapping_mul(*b),
        (Op::Div, [a, b]) => a.checked_div(*b)?,
        (Op::Rem, [a, b]) => a.checked_rem(*b)?,
        (Op::Neg, [a]) => -a,
        (Op::Not, [a]) => !a,
        (Op::And, [a, b]) => a & b,
        (Op::Or, [a, b]) => a | b,
        (Op::Xor, [a, b]) => a ^ b,
        (Op::Shl, [a, b]) => a << shift(*b),
        (Op::Shr, [a, b]) => a >> shift(*b),
        (Op::Eq, [a, b]) => (a == b).into(),
        (Op::Ne, [a, b]) => (a != b).into(),
        (Op::Lt, [a, b]) => (a < b).into(),
        (Op::Le, [a, b]) => (a <= b).into(),
        (Op::Gt, [a, b]) => (a > b).into(),
        (Op::Ge, [a, b]) => (a >= b).into(),
        (Op::Min, [a, b]) => *a.min(b),
        (Op::Max, [a, b]) => *a.max(b),
        (Op::Cast(to), [a]) if to.is_integer() => *a,
        (Op::Method(method), _) => match (method.name(), operands) {
            ("add_overflows", [a, b]) => overflows(a + b),
            ("sub_overflows", [a, b]) => overflows(a - b),
            ("mul_overflows", [a, b]) => overflows(a.saturating_mul(*b)),
            ("neg_overflows", [a]) => overflows(-a),
            ("divisor_is_zero", [_, b]) => (*b == 0).into(),
            ("saturating_add", [a, b]) => (a + b).clamp(ty.least(), ty.greatest()),
            ("saturating_sub", [a, b]) => (a - b).clamp(ty.least(), ty.greatest()),
            ("div_ceil", [a, b]) if *a >= 0 && *b > 0 => (a + b - 1) / b,
            ("pow", [a, b]) => a.wrapping_pow(*b as u32),
            _ => return None,
        },
        _ => return None,
    })
}

/// The bits of the `f32` or `f64` that `op` makes of constants. A driver cannot work these out, since
/// their steps are hidden from it. Special results are left to the device.
pub(super) fn fold_floats(nest: &Nest, op: Op, operands: &[Value], ty: Scalar) -> Option<u64> {
    matches!(ty, Scalar::F32 | Scalar::F64).then_some(())?;
    let float = |value: &Value| match (nest.def(*value), nest.ty(*value)) {
        (Def::Const(bits), Scalar::F32) => Some(f32::from_bits(*bits as u32).into()),
        (Def::Const(bits), Scalar::F64) => Some(f64::from_bits(*bits)),
        _ => nest.number(*value).filter(|own| own.abs() < 1 << 53).map(|own| own as f64),
    };
    let floats: smallvec::SmallVec<[f64; 3]> = operands.iter().map(float).collect::<Option<_>>()?;
    // An `f64` has enough bits that rounding these once more gives the `f32`'s own result.
    let result = match (op, op.name().unwrap_or_default(), &floats[..]) {
        (Op::Cast(_), _, [a]) => *a,
        (Op::Neg, _, [a]) => -a,
        (Op::Add, _, [a, b]) => a + b,
        (Op::Sub, _, [a, b]) => a - b,
        (Op::Mul, _, [a, b]) => a * b,
        (Op::Div, _, [a, b]) => a / b,
        (_, "sqrt", [a]) => a.sqrt(),
        (_, "exp", [a]) => a.exp(),
        (_, "ln", [a]) => a.ln(),
        (_, "sin", [a]) => a.sin(),
        (_, "cos", [a]) => a.cos(),
        (_, "powf", [a, b]) => a.powf(*b),
        _ => return None,
    };
    let (is_normal, bits) = match ty {
        Scalar::F32 => ((result as f32).is_normal(), (result as f32).to_bits().into()),
        _ => (result.is_normal(), result.to_bits()),
    };
    (is_normal || result == 0.0).then_some(bits)
}
