//! Methods of numbers and other plain values that give more than one primitive, and std's free
//! functions, which the macro passes on as methods named by their paths.

use super::super::value::Range;
use super::*;
use crate::intrinsic::{Method, failures};
use crate::ir::source::{Literal, Operator};

#[cfg(feature = "syntax")]
pub(crate) const NUMBER_METHODS: &[Signature] = &[
    ("classify", 0),
    ("clone", 0),
    ("cmp", 1),
    ("partial_cmp", 1),
    ("total_cmp", 1),
    ("sin_cos", 0),
    ("then", 1),
    ("then_some", 1),
    ("to_le_bytes", 0),
    ("to_be_bytes", 0),
    ("to_ne_bytes", 0),
    ("carrying_add", 2),
    ("borrowing_sub", 2),
    ("carrying_mul", 2),
    ("carrying_mul_add", 3),
    ("to_int_unchecked", 0),
    ("to_f32", 0),
    ("to_f64", 0),
    ("is_lt", 0),
    ("is_le", 0),
    ("is_eq", 0),
    ("is_ne", 0),
    ("is_gt", 0),
    ("is_ge", 0),
];

/// The operation that `checked_…` or `overflowing_…` makes, given its number of operands.
pub(crate) fn checked_form(name: &str, operands: usize) -> Option<Op> {
    let plain = name.strip_prefix("checked_").or(name.strip_prefix("overflowing_"))?;
    Op::named(plain, operands).or_else(|| Method::named(plain, operands).map(Op::Method))
}

impl Linker {
    pub(super) fn value_method(&mut self, call: &Call, receiver: Place, value: Val) -> Eval {
        let argument = |k: usize| call.arguments[k].clone();
        match (call.name, value) {
            ("clone", Val::Ref(..)) => unsupported("`clone` of a vector allocates"),
            ("clone", _) if matches!(receiver, Place::Fields(..)) => {
                unsupported("`clone` of a container allocates")
            }
            ("clone", value) => Ok(value),
            ("cmp::min" | "cmp::max", value) => {
                let op = if call.name == "cmp::min" { Op::Min } else { Op::Max };
                let operator = Operator { op, wrapping: false, overload: None, spot: call.spot };
                self.apply(&operator, vec![value, argument(0)])
            }
            ("From::from" | "to_f32" | "to_f64", value) => match &call.result {
                Some(Type::Scalar(to))
                    if let Val::Scalar(number) = value
                        && (call.name == "From::from" || self.b.ty(number) == Scalar::F16) =>
                {
                    self.cast(value, *to)
                }
                Some(Type::Record(shape, parts))
                    if Arc::ptr_eq(shape, &Shape::option())
                        && let (Val::Scalar(number), Type::Scalar(to)) = (&value, &parts[1]) =>
                {
                    Ok(self.checked_cast(*number, *to))
                }
                None => Ok(value),
                _ => self.no_method(call),
            },
            ("mem::swap", _) => {
                let other = self.deref(argument(0).into());
                self.swap(&receiver, &other).map(|()| Val::unit())
            }
            ("make_ascii_lowercase" | "make_ascii_uppercase", _) => {
                self.change_case(call, &receiver).map(|()| Val::unit())
            }
            ("mem::replace", old) => self.write(&receiver, argument(0)).map(|()| old),
            ("array::from_fn", f) => {
                let Some(ty @ Type::Array(_, len)) = &call.result else {
                    return self.no_method(call);
                };
                storage::fits_in_thread(ty)?;
                let elements = (0..*len).map(|k| {
                    let index = Val::Scalar(self.usize(k));
                    self.invoke(&f, vec![index])
                });
                Ok(Val::Array(elements.collect::<Eval<_>>()?))
            }
            ("map", Val::Array(elements)) => {
                let mapped =
                    elements.into_iter().map(|element| self.invoke(&argument(0), vec![element]));
                Ok(Val::Array(mapped.collect::<Eval<_>>()?))
            }
            ("into_iter", Val::Array(_) | Val::Ref(..)) => Ok(Val::Iter(self.iterator(receiver)?)),
            ("from_le_bytes" | "from_be_bytes", Val::Array(bytes)) => self.join_bytes(call, bytes),
            ("chain::ordered", value) => {
                Ok(Val::Scalar(self.order(Op::Max, None, value, argument(0))?.greater))
            }
            ("cmp", Val::Scalar(number)) if self.b.ty(number).is_float() => self.no_method(call),
            ("cmp" | "partial_cmp", value) => {
                let order = self.order(
                    if call.name == "cmp" { Op::Max } else { Op::Lt },
                    None,
                    value,
                    argument(0),
                )?;
                let ordering = self.ordering(order);
                let differ = self.b.op(Op::Or, &[order.less, order.greater]);
                let comparable = self.b.op(Op::Or, &[differ, order.equal]);
                Ok(if call.name == "cmp" { ordering } else { Val::option(comparable, ordering) })
            }
            ("contains", Val::Range(Range { start, end, inclusive, .. })) => {
                let (item, mut inside) = (self.scalar_argument(call, 0)?, self.b.bool(true));
                for (op, bound) in [(Op::Ge, start), (if inclusive { Op::Le } else { Op::Lt }, end)]
                {
                    if let Some(bound) = bound {
                        let holds = self.b.op(op, &[item, bound]);
                        inside = self.b.and(inside, holds);
                    }
                }
                Ok(Val::Scalar(inside))
            }
            // Its bounds may be floats.
            (
                "is_empty",
                Val::Range(Range { start: Some(start), end: Some(end), inclusive, .. }),
            ) => {
                let has_any = self.b.op(if inclusive { Op::Le } else { Op::Lt }, &[start, end]);
                Ok(Val::Scalar(self.b.not(has_any)))
            }
            ("len" | "is_empty", items @ (Val::Range(_) | Val::Iter(_))) => {
                let Some(len) = self.iterator(items.into())?.len() else {
                    return self.no_method(call);
                };
                Ok(Val::Scalar(if call.name == "len" { len } else { self.b.op_by(Op::Eq, len, 0) }))
            }
            (name, Val::Record(shape, tag)) if Arc::ptr_eq(&shape, &Shape::ordering()) => {
                let (tag, equal) = (tag[0].scalars()[0], self.b.int(Scalar::U8, 1));
                match (name, name.strip_prefix("is_").and_then(|test| Op::named(test, 2))) {
                    (_, Some(test)) => Ok(Val::Scalar(self.b.op(test, &[tag, equal]))),
                    ("then", _) => {
                        let tie = self.b.op(Op::Eq, &[tag, equal]);
                        let tag = self.b.op(Op::Select, &[tie, argument(0).scalars()[0], tag]);
                        Ok(Val::Record(shape, vec![Val::Scalar(tag)]))
                    }
                    ("reverse", _) => {
                        let greater = self.b.int(Scalar::U8, 2);
                        Ok(Val::Record(
                            shape,
                            vec![Val::Scalar(self.b.op(Op::Sub, &[greater, tag]))],
                        ))
                    }
                    _ => self.no_method(call),
                }
            }
            (_, Val::Scalar(number)) if !self.is_sketch() => self.number_method(call, number),
            _ => self.no_method(call),
        }
    }

    fn number_method(&mut self, call: &Call, number: Value) -> Eval {
        let ty = self.b.ty(number);
        if let Some(op) =
            checked_form(call.name, call.arguments.len() + 1).filter(|_| ty.is_integer())
        {
            let operands = self.operands(call, number)?;
            return self.checked(call, op, &operands);
        }
        Ok(match call.name {
            "then_some" if ty == Scalar::Bool => Val::option(number, call.arguments[0].clone()),
            "then" if ty == Scalar::Bool => self.option_if(number, |linker| {
                Ok(Val::option(number, linker.invoke(&call.arguments[0], Vec::new())?))
            })?,
            "sin_cos" if ty.is_float() => {
                Val::tuple(["sin", "cos"].map(|name| Val::Scalar(self.b.method(name, &[number]))))
            }
            "classify" if ty.is_float() => self.classify(number),
            "total_cmp" if ty.is_float() => {
                let other = self.scalar_argument(call, 0)?;
                let sign = self.b.method("total_cmp", &[number, other]);
                let tag = self.b.op_by(Op::Add, sign, 1);
                Val::Record(Shape::ordering(), vec![Val::Scalar(self.b.cast(tag, Scalar::U8))])
            }
            "carrying_add" | "borrowing_sub" | "carrying_mul" | "carrying_mul_add"
                if ty.is_integer() && !ty.is_signed() =>
            {
                let operands = self.operands(call, number)?;
                let both = match call.name {
                    "carrying_add" => self.with_carry(Op::Add, "add_overflows", &operands),
                    "borrowing_sub" => self.with_carry(Op::Sub, "sub_overflows", &operands),
                    _ => self.full_product(&operands),
                };
                Val::tuple(both.map(Val::Scalar))
            }
            "to_int_unchecked"
                if ty.is_float()
                    && let Some(Type::Scalar(to)) = call.result =>
            {
                Val::Scalar(self.b.cast(number, to))
            }
            "to_le_bytes" | "to_ne_bytes" | "to_be_bytes" if ty != Scalar::Bool => {
                let bytes = (0..ty.bytes()).map(|k| {
                    let k = if call.name == "to_be_bytes" { ty.bytes() - 1 - k } else { k };
                    let word = self.b.op(Op::Word((k / 4) as u8), &[number]);
                    let shifted = self.b.op_by(Op::Shr, word, k % 4 * 8);
                    Val::Scalar(self.b.cast(shifted, Scalar::U8))
                });
                Val::Array(bytes.collect())
            }
            _ => return self.no_method(call),
        })
    }

    /// `number` as a `to`, unless that is an integer which cannot hold its whole part. This is the
    /// `NumCast::from` of `num-traits`, and agrees with `Option::from`.
    fn checked_cast(&mut self, number: Value, to: Scalar) -> Val {
        // The literal in `T::from(0.5)` is an `f64`, which the device may lack.
        if let (Def::Const(bits), Scalar::F64, Scalar::F32) =
            (self.b.def(number), self.b.ty(number), to)
        {
            let double = f64::from_bits(*bits);
            let single = self.literal(Literal::Float(double as f32, double), to);
            return Val::option(self.b.bool(true), Val::Scalar(single));
        }
        let (from, b) = (self.b.ty(number), &mut self.b);
        let cast = b.cast(number, to);
        let fits = if from == to || !to.is_integer() {
            b.bool(true)
        } else if from.is_float() {
            // Both bounds are powers of two, and so exact in a float of this range.
            let wide = if from == Scalar::F64 { from } else { Scalar::F32 };
            let [low, high] = [to.least(), to.greatest() + 1]
                .map(|bound| self.literal(Literal::Float(bound as f32, bound as f64), wide));
            let b = &mut self.b;
            let number = b.cast(number, wide);
            let whole = b.method("trunc", &[number]);
            let (above, below) = (b.op(Op::Ge, &[whole, low]), b.op(Op::Lt, &[whole, high]));
            b.and(above, below)
        } else {
            let above = b.op_by(Op::Ge, number, to.least().max(from.least()));
            let below = b.op_by(Op::Le, number, to.greatest().min(from.greatest()));
            b.and(above, below)
        };
        Val::option(fits, Val::Scalar(cast))
    }

    fn classify(&mut self, number: Value) -> Val {
        let shape = Shape::category();
        let tag_of = |b: &mut Builder, name: &str| {
            b.int(Scalar::U8, shape.variant(name).expect("it is a category").0 as u64)
        };
        let mut tag = tag_of(&mut self.b, "Zero");
        for name in ["Nan", "Infinite", "Subnormal", "Normal"] {
            let is = self.b.method(&format!("is_{}", name.to_lowercase()), &[number]);
            let own = tag_of(&mut self.b, name);
            tag = self.b.op(Op::Select, &[is, own, tag]);
        }
        Val::Record(shape, vec![Val::Scalar(tag)])
    }

    /// `make_ascii_lowercase` or `make_ascii_uppercase` of one byte.
    pub(super) fn change_case(&mut self, call: &Call, place: &Place) -> Eval<()> {
        let old = self.read(place)?;
        let old = self.scalar(old)?;
        let new = self.b.method(&call.name.replace("make_", "to_"), &[old]);
        self.write(place, Val::Scalar(new))
    }

    fn operands(&mut self, call: &Call, receiver: Value) -> Eval<Vec<Value>> {
        let arguments = (0..call.arguments.len()).map(|k| self.scalar_argument(call, k));
        [Ok(receiver)].into_iter().chain(arguments).collect()
    }

    /// `a op b op carry`, and whether either step overflows.
    fn with_carry(&mut self, op: Op, overflows: &str, operands: &[Value]) -> [Value; 2] {
        let first = &operands[..2];
        let second = &[self.b.op(op, first), self.b.cast(operands[2], self.b.ty(operands[0]))];
        let carries = [first, second].map(|step| self.b.method(overflows, step));
        [self.b.op(op, second), self.b.op(Op::Or, &carries)]
    }

    /// The low and high halves of the first two operands' product plus the others.
    fn full_product(&mut self, operands: &[Value]) -> [Value; 2] {
        let (factors, addends) = operands.split_at(2);
        let product = [self.b.op(Op::Mul, factors), self.b.method("mul_high", factors)];
        addends.iter().fold(product, |[low, high], addend| {
            if self.b.number(*addend) == Some(0) {
                return [low, high];
            }
            let carries = self.b.method("add_overflows", &[low, *addend]);
            let carry = self.b.cast(carries, self.b.ty(high));
            [self.b.op(Op::Add, &[low, *addend]), self.b.op(Op::Add, &[high, carry])]
        })
    }

    /// `checked_…` or `overflowing_…`: what the plain form would panic for, as a value.
    fn checked(&mut self, call: &Call, op: Op, operands: &[Value]) -> Eval {
        let (ty, wants_option) =
            (self.operand_type(op, operands)?, call.name.starts_with("checked"));
        let mut failed = self.b.bool(false);
        for failure in failures(op, ty) {
            let fails = self.b.op(failure.test, operands);
            if wants_option || failure.message.contains("overflow") {
                failed = self.b.op(Op::Or, &[failed, fails]);
            } else {
                let ok = self.b.not(fails);
                self.insist(ok, call, failure.message)?;
            }
        }
        let result = Val::Scalar(self.b.op(op, operands));
        Ok(match wants_option {
            true => Val::option(self.b.not(failed), result),
            false => Val::tuple([result, Val::Scalar(failed)]),
        })
    }

    fn join_bytes(&mut self, call: &Call, mut bytes: Vec<Val>) -> Eval {
        let Some(Type::Scalar(ty)) = call.result else { return self.no_method(call) };
        if call.name == "from_be_bytes" {
            bytes.reverse();
        }
        let mut words = vec![self.b.int(Scalar::U32, 0); bytes.len().div_ceil(4)];
        for (k, byte) in bytes.iter().enumerate() {
            let byte = self.b.cast(byte.scalars()[0], Scalar::U32);
            let shifted = self.b.op_by(Op::Shl, byte, k as u64 % 4 * 8);
            words[k / 4] = self.b.op(Op::Or, &[words[k / 4], shifted]);
        }
        Ok(Val::Scalar(self.b.op(Op::FromWords(ty), &words)))
    }
}
