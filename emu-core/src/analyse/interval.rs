//! Ranges of integers, and what operations do to them.

use crate::ir::{Op, Scalar};

/// The integers from `lo` to `hi`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub lo: i128,
    pub hi: i128,
}

impl Interval {
    pub const ALL: Interval = Interval::new(i128::MIN, i128::MAX);

    pub const fn new(lo: i128, hi: i128) -> Interval {
        Interval { lo, hi }
    }

    pub fn only(number: i128) -> Interval {
        Interval::new(number, number)
    }

    pub fn of(ty: Scalar) -> Interval {
        Interval::new(ty.least(), ty.greatest())
    }

    pub fn single(self) -> Option<i128> {
        (self.lo == self.hi).then_some(self.lo)
    }

    pub fn is_empty(self) -> bool {
        self.lo > self.hi
    }

    pub fn contains(self, number: i128) -> bool {
        (self.lo..=self.hi).contains(&number)
    }

    pub fn is_within(self, other: Interval) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    pub fn meet(self, other: Interval) -> Interval {
        Interval::new(self.lo.max(other.lo), self.hi.min(other.hi))
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    pub fn plus(self, other: Interval) -> Interval {
        Interval::new(self.lo.saturating_add(other.lo), self.hi.saturating_add(other.hi))
    }

    pub fn minus(self, other: Interval) -> Interval {
        self.plus(other.scaled(-1))
    }

    pub fn scaled(self, factor: i128) -> Interval {
        self.times(Interval::only(factor))
    }

    pub fn times(self, other: Interval) -> Interval {
        self.corners(other, i128::saturating_mul)
    }

    /// The results of an `f` that is monotonic in each argument.
    fn corners(self, other: Interval, f: impl Fn(i128, i128) -> i128) -> Interval {
        let ends = |a| Interval::only(f(a, other.lo)).hull(Interval::only(f(a, other.hi)));
        ends(self.lo).hull(ends(self.hi))
    }

    /// `bool`s: true if `always`, false if `never`, else either.
    pub fn truth(always: bool, never: bool) -> Interval {
        Interval::new((always && !never).into(), (!never).into())
    }
}

/// The results, before any wrapping, of an operation that is not affine. `ty` is the type of its
/// first operand.
pub(super) fn bound(op: Op, ty: Scalar, operands: &[Interval]) -> Interval {
    let new = Interval::new;
    let is_count = |count: &Interval| count.is_within(new(0, i128::from(ty.bits()) - 1));
    let fails_unless = |safe: bool| Interval::truth(false, safe);
    match (op, operands) {
        (Op::Mul, [a, b]) => a.times(*b),
        (Op::Div, [a, b]) if !b.contains(0) => a.corners(*b, |a, b| a / b),
        (Op::Rem, [a, b]) if b.lo > 0 => new(a.lo.clamp(1 - b.hi, 0), a.hi.clamp(0, b.hi - 1)),
        (Op::Shl, [a, b]) if is_count(b) => a.corners(*b, |a, b| a << b),
        (Op::Shr, [a, b]) if is_count(b) => a.corners(*b, |a, b| a >> b),
        (Op::Min, [a, b]) => a.corners(*b, i128::min),
        (Op::Max, [a, b]) => a.corners(*b, i128::max),
        (Op::And, [a, b]) if ty == Scalar::Bool => a.corners(*b, i128::min),
        (Op::Or, [a, b]) if ty == Scalar::Bool => a.corners(*b, i128::max),
        (Op::Not, [a]) if ty == Scalar::Bool => Interval::only(1).minus(*a),
        (Op::And, _) => {
            let masks = operands.iter().filter(|mask| mask.lo >= 0);
            masks.fold(Interval::ALL, |range, mask| range.meet(new(0, mask.hi)))
        }
        (Op::Or | Op::Xor, [a, b]) if a.lo >= 0 && b.lo >= 0 => {
            new(0, ((a.hi.max(b.hi) + 1) as u128).next_power_of_two() as i128 - 1)
        }
        (Op::Method(method), _) => match (method.name(), operands) {
            ("clamp", [a, lo, hi]) if lo.hi <= hi.lo => {
                a.corners(*lo, i128::max).corners(*hi, i128::min)
            }
            ("abs" | "unsigned_abs", [a]) => new(0, a.hi.max(-a.lo)),
            ("abs_diff", [a, b]) => new(0, (a.hi - b.lo).max(b.hi - a.lo)),
            ("div_ceil", [a, b]) if b.lo > 0 => a.corners(*b, |a, b| (a + b - 1) / b),
            ("div_euclid", [a, b]) if b.lo > 0 => a.corners(*b, i128::div_euclid),
            ("rem_euclid", [_, b]) if b.lo > 0 => new(0, b.hi - 1),
            ("midpoint", [a, b]) => a.hull(*b),
            ("signum", [_]) => new(-1, 1),
            ("count_ones" | "count_zeros" | "leading_zeros" | "trailing_zeros", [_]) => {
                new(0, ty.bits().into())
            }
            ("divisor_is_zero", [_, b]) => fails_unless(!b.contains(0)),
            ("div_overflows", [a, b]) => fails_unless(a.lo > ty.least() || !b.contains(-1)),
            ("shift_overflows", [_, b]) => fails_unless(is_count(b)),
            ("bounds_cross", [_, lo, hi]) => fails_unless(lo.hi <= hi.lo),
            _ => Interval::ALL,
        },
        _ => Interval::ALL,
    }
}
