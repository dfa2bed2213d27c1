//! The items that std makes only to drop them. A folded adaptor goes straight to the items that it
//! keeps, so where making one may panic, a loop makes the others between those.

use super::adapt::{position_from_back, typed_as};
use super::*;

/// Makes the items that are dropped just before this step is taken, from the back if that is `true`.
/// The step after the last item's finds that there are no more.
pub(super) type Gaps = Rc<dyn Fn(&mut Linker, Value, bool) -> Eval<()>>;

/// An adaptor that keeps some of its source's items, with its argument.
#[derive(Clone, Copy)]
pub(super) enum Keeping {
    After(Value),
    Every(Value),
    First(Value),
}

impl Keeping {
    /// Which of a source's `len` steps gives the first item, and how many lead to each other.
    fn stride(self, b: &mut Builder, len: Value, from_back: bool) -> [Value; 2] {
        let [zero, one] = [0, 1].map(|number| b.int(b.ty(len), number));
        match (self, from_back) {
            (Keeping::After(count), false) => [count, one],
            (Keeping::First(count), true) => [b.method("saturating_sub", &[len, count]), one],
            (Keeping::After(_), true) | (Keeping::First(_), false) => [zero, one],
            (Keeping::Every(step), false) => [zero, step],
            (Keeping::Every(step), true) => {
                let last = b.method("saturating_sub", &[len, one]);
                [b.op(Op::Rem, &[last, step]), step]
            }
        }
    }

    /// Whether the adaptor, which has `kept` items of `len`, asks its source at this `step`.
    fn asks(self, b: &mut Builder, [step, kept, len]: [Value; 3], from_back: bool) -> Value {
        match (self, from_back) {
            (_, true) => b.op(Op::Lt, &[step, kept]),
            // With no items to `take`, std may not make those that it skips either.
            (Keeping::First(count), false) => {
                let (wants, has_any) = (b.op(Op::Lt, &[step, count]), b.op_by(Op::Ne, len, 0));
                b.and(wants, has_any)
            }
            _ => b.bool(true),
        }
    }
}

impl Linker {
    /// The gaps of the `kept` items that `keeping` leaves of `source`.
    pub(super) fn gaps(
        &mut self,
        source: &Iter,
        keeping: Keeping,
        kept: Value,
    ) -> Eval<Option<Gaps>> {
        if !self.must_make_every_item(source)? {
            return Ok(None);
        }
        let source = source.clone();
        Ok(Some(Rc::new(move |linker: &mut Linker, step, from_back| {
            let (b, len) = (&mut linker.b, source.len);
            let [first, stride] = keeping.stride(b, len, from_back);
            let (asks, is_first) =
                (keeping.asks(b, [step, kept, len], from_back), b.op_by(Op::Eq, step, 0));
            // Past the last item, these may be past the greatest number too.
            let [before, wanted] = [1, 0].map(|less| {
                let steps = b.op_by(Op::Sub, step, less);
                let offset = b.method("saturating_mul", &[steps, stride]);
                let wanted = b.method("saturating_add", &[first, offset]);
                b.op(Op::Min, &[wanted, len])
            });
            let next = b.op_by(Op::Add, before, 1);
            let start = b.op(Op::Select, &[is_first, step, next]);
            let drops = b.number(first) != Some(0) || b.number(stride) != Some(1);
            linker.when(asks, |linker| {
                if drops {
                    linker.count(start, wanted, false, &mut |linker, dropped| {
                        linker.fill_gap(&source, dropped, from_back)?;
                        let at = if from_back {
                            position_from_back(&mut linker.b, len, dropped)
                        } else {
                            dropped
                        };
                        (source.item)(linker, at).map(drop)
                    })?;
                }
                linker.fill_gap(&source, wanted, from_back)
            })
        })))
    }

    /// The gaps of the `len` pairs from two `sides`. Each is cut to that length as `take` would.
    pub(super) fn zipped_gaps(&mut self, sides: [&Iter; 2], len: Value) -> Eval<Option<Gaps>> {
        let mut all = Vec::new();
        for side in sides {
            let kept = typed_as(&mut self.b, len, side.len);
            let is_cut = self.b.op(Op::Lt, &[kept, side.len]);
            let own = self.gaps(side, Keeping::First(kept), kept)?;
            all.extend(own.map(|own| (own, kept, is_cut)));
        }
        Ok((!all.is_empty()).then(|| -> Gaps {
            Rc::new(move |linker, step, from_back| {
                all.iter().try_for_each(|(gaps, like, is_cut)| {
                    let step = typed_as(&mut linker.b, step, *like);
                    // From the back, std may only index a side that it need not cut.
                    let asks = if from_back { *is_cut } else { linker.b.bool(true) };
                    linker.when(asks, |linker| gaps(linker, step, from_back))
                })
            })
        }))
    }

    pub(super) fn fill_gap(&mut self, iter: &Iter, step: Value, from_back: bool) -> Eval<()> {
        iter.gaps.as_ref().map_or(Ok(()), |gaps| gaps(self, step, from_back))
    }

    /// Whether it would show if a loop over `iter` did not fill its gaps.
    pub(super) fn has_gaps(&mut self, iter: &Iter) -> Eval<bool> {
        let Some(gaps) = &iter.gaps else { return Ok(false) };
        let ty = self.b.ty(iter.len);
        let step = self.b.value(Def::Index, ty);
        Ok(self.effects(|linker| gaps(linker, step, false))?.checks)
    }
}
