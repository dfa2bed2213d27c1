//! Ranges as iterators.

use super::super::value::{Overflow, Range};
use super::adapt::Tail;
use super::*;

impl Linker {
    pub(super) fn numbers(&mut self, start: Value, range: Range) -> Iter {
        let (is_typed, b) = (!self.is_sketch(), &mut self.b);
        let ty = b.ty(start);
        let end = range.end.unwrap_or_else(|| b.int(ty, ty.greatest()));
        let is_wide = is_typed && ty.bytes() == 8;
        let is_long =
            ty.bytes() > 4 || (range.inclusive && matches!(ty, Scalar::U32 | Scalar::I32));
        let counter = if is_long && usize::BITS < 64 { Scalar::U64 } else { Scalar::Usize };
        // The analyses can bound a saturating difference, which is exact for all but huge `i64` gaps.
        let wide = if ty.is_signed() { Scalar::I64 } else { Scalar::U64 };
        let (from, to) = (b.cast(start, wide), b.cast(end, wide));
        let gap = b.method("saturating_sub", &[to, from]);
        let gap = if ty.is_signed() { b.op_by(Op::Max, gap, 0) } else { gap };
        let mut len = b.cast(gap, counter);
        if is_wide && ty.is_signed() && b.number(start).is_none_or(|start| start < 0) {
            let (is_huge, exact) = (b.op_by(Op::Eq, gap, i64::MAX), b.op(Op::Sub, &[to, from]));
            let exact = b.cast(exact, counter);
            len = b.op(Op::Select, &[is_huge, exact, len]);
        }
        let mut tail = range.overflow.map_or(Tail::None, Tail::Endless);
        if range.inclusive {
            if is_wide && b.number(start).is_none_or(|start| start == ty.least()) {
                tail = Tail::OneIf(b.op_by(Op::Eq, len, u64::MAX));
            }
            let holds_end = b.op(Op::Le, &[start, end]);
            let one = b.cast(holds_end, counter);
            len = b.method("saturating_add", &[len, one]);
        }
        let numbers = Iter::new(len, move |linker, k| {
            if let Some(overflow @ Overflow { is_checked: true, .. }) = range.overflow {
                let ok = linker.b.op(Op::Lt, &[k, len]);
                linker.check_range(ok, overflow, "attempt to add with overflow");
            }
            let step = linker.b.cast(k, ty);
            Ok(Val::Scalar(linker.b.op(Op::Add, &[start, step])))
        });
        Iter { tail, ..numbers }
    }

    /// Panics at a range that has no end, unless `ok`.
    pub(super) fn check_range(&mut self, ok: Value, at: Overflow, message: &'static str) {
        let (Overflow { raise, spot, .. }, cause) = (at, Cause::Message(message));
        self.check(ok, Site { raise, spot, caller: None, cause, shown: Vec::new() }, Vec::new());
    }

    /// `range` without its first item, which it has.
    pub(super) fn after_first(&mut self, range: Range) -> Range {
        let first = range.start.expect("it has an item");
        let next = self.b.op_by(Op::Add, first, 1);
        let (Some(end), true) = (range.end, range.inclusive) else {
            return Range { start: Some(next), ..range };
        };
        // The last item may be the greatest number, so an exhausted range becomes `1..=0`.
        let is_last = self.b.op(Op::Eq, &[first, end]);
        let [start, end] = [(1, next), (0, end)].map(|(empty, bound)| {
            let empty = self.b.int(self.b.ty(bound), empty);
            Some(self.b.op(Op::Select, &[is_last, empty, bound]))
        });
        Range { start, end, ..range }
    }
}
