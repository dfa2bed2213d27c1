//! Runs an iterator: one counted loop, with the adaptors that could not be folded as stages inside.

use super::super::control::{Each, Exit};
use super::super::value::{Overflow, Range};
use super::adapt::Tail;
use super::*;

/// A loop over an endless range goes past its type's greatest number only if that is fewer items
/// away than this. Otherwise its index still fits the type, which the analyses need.
const MANY_ITEMS: i128 = 1 << 28;
const TOO_MANY_ITEMS: &str =
    "a `#[gpu]` loop has taken too many items from this range; give it an end, or a 64-bit type";

#[derive(Clone)]
pub(super) enum Stage {
    /// Notes in the iterator or range that is kept here that an item has been taken.
    Advance(Place),
    Copy,
    Map(Val),
    Filter(Val),
    FilterMap(Val),
    TakeWhile(Val),
    Enumerate,
    Skip(Value),
    Take(Value),
    StepBy(Value),
}

impl Stage {
    /// Whether what it does with an item depends on those before.
    pub fn remembers(&self) -> bool {
        use Stage::*;
        matches!(self, TakeWhile(_) | Enumerate | Skip(_) | Take(_) | StepBy(_))
    }

    /// Whether an item's position after it follows from its position before.
    fn is_regular(&self) -> bool {
        use Stage::*;
        matches!(self, Advance(_) | Copy | Map(_) | Enumerate | Skip(_) | StepBy(_))
    }
}

impl Linker {
    fn advance(&mut self, place: &Place) -> Eval<()> {
        if let Place::Cursor(_, taken) = place {
            let before = self.b.get(*taken);
            let now = self.b.op_by(Op::Add, before, 1);
            self.b.set(*taken, now);
        } else if let Val::Range(range) = self.read(place)? {
            let rest = self.after_first(range);
            self.write(place, Val::Range(rest))?;
        }
        Ok(())
    }

    /// What a stage that keeps every item makes of the one at `position`.
    pub(super) fn transform(&mut self, stage: &Stage, item: Val, position: Value) -> Eval {
        match stage {
            Stage::Map(f) => self.invoke(f, vec![item]),
            Stage::Enumerate => Ok(Val::tuple([Val::Scalar(self.seen(&None, position)?), item])),
            _ => {
                let place = self.deref_untyped(item.into())?;
                self.read(&place)
            }
        }
    }

    /// Runs `body` on each of `items` in turn.
    pub(in crate::link) fn each(&mut self, items: Place, body: Each<Val>) -> Eval<()> {
        if let Place::Value(value) = &items
            && let Val::Range(Range { start: Some(start), end: Some(end), inclusive, .. }) = **value
        {
            return self.count(start, end, inclusive, &mut |l, index| body(l, Val::Scalar(index)));
        }
        let mut iter = self.iterator(items)?;
        if let Some(thorough) = iter.thorough.take() {
            iter = Rc::unwrap_or_clone(thorough);
        }
        let limit = self.limit_endless(&mut iter);
        // After regular stages, the loop's index tells how many items the next has seen. `take` asks
        // before any has run, so for it none may drop items.
        let (mut counters, mut has_dropped, mut is_regular) = (Vec::new(), false, true);
        for stage in &iter.stages {
            let counts = match stage {
                Stage::Enumerate | Stage::Skip(_) | Stage::StepBy(_) => !is_regular,
                _ => matches!(stage, Stage::Take(_)) && has_dropped,
            };
            let zero = Val::Scalar(self.usize(0));
            counters.push(counts.then(|| self.variable(zero, "seen")).transpose()?);
            is_regular &= stage.is_regular();
            has_dropped |= !is_regular || matches!(stage, Stage::Skip(_) | Stage::StepBy(_));
        }
        let stages: Vec<_> = iter.stages.iter().zip(&counters).collect();
        // Items may be dropped after the last too.
        let has_gaps = self.has_gaps(&iter)?;
        let steps = match has_gaps {
            true => {
                let one = self.b.int(self.b.ty(iter.len), 1);
                self.b.method("saturating_add", &[iter.len, one])
            }
            false => iter.len,
        };
        let run = self.exitable(|linker, end| {
            linker.count_to(steps, &mut |linker, k| {
                // `take` stops before it asks for another item.
                for (stage, seen) in &stages {
                    if let Stage::Take(count) = stage {
                        let seen = linker.seen(seen, k)?;
                        let full = linker.b.op(Op::Ge, &[seen, *count]);
                        linker.when(full, |linker| linker.leave(end, Val::unit()))?;
                    }
                }
                let mut next = |linker: &mut Linker| {
                    let item = (iter.item)(linker, k)?;
                    linker.feed(&stages, (k, item), end, body)?;
                    if let Some((last, range)) = limit {
                        let has_more = linker.b.op(Op::Lt, &[k, last]);
                        linker.check_range(has_more, range, TOO_MANY_ITEMS);
                    }
                    Ok(())
                };
                if !has_gaps {
                    return next(linker);
                }
                linker.fill_gap(&iter, k, false)?;
                let is_left = linker.b.op(Op::Lt, &[k, iter.len]);
                linker.when(is_left, next)
            })?;
            Ok(Val::unit())
        });
        run.map(drop)
    }

    /// Gives an endless range a length. If a loop could get through that, gives its last position.
    fn limit_endless(&mut self, iter: &mut Iter) -> Option<(Value, Overflow)> {
        let Tail::Endless(range) = iter.tail else { return None };
        match self.b.number(iter.len) {
            Some(len) if len >= 1 << 60 => return None,
            Some(len) if len >= MANY_ITEMS => {}
            _ => iter.len = self.b.op_by(Op::Max, iter.len, u32::MAX),
        }
        Some((self.b.op_by(Op::Sub, iter.len, 1), range))
    }

    /// How many items have reached a stage before the one at `position`.
    fn seen(&mut self, counter: &Option<Place>, position: Value) -> Eval<Value> {
        Ok(match counter {
            Some(counter) => self.read(counter)?.scalars()[0],
            None if self.b.ty(position) == Scalar::U64 => self.b.cast(position, Scalar::Usize),
            None => position,
        })
    }

    /// Passes `item` through `stages`, and to `body` if none drops it.
    fn feed(
        &mut self,
        stages: &[(&Stage, &Option<Place>)],
        (position, item): (Value, Val),
        end: &Exit,
        body: Each<Val>,
    ) -> Eval<()> {
        let Some(((stage, counter), later)) = stages.split_first() else { return body(self, item) };
        let seen = self.seen(counter, position)?;
        if let Some(counter) = counter {
            let next = self.b.op_by(Op::Add, seen, 1);
            self.write(counter, Val::Scalar(next))?;
        }
        let (kept, item) = match stage {
            Stage::Filter(f) | Stage::TakeWhile(f) => {
                let borrowed = self.borrow(item.clone().into(), false);
                let kept = self.invoke(f, vec![borrowed])?;
                (self.scalar(kept)?, item)
            }
            Stage::FilterMap(f) => {
                let option = self.invoke(f, vec![item])?;
                self.unpack(option)?
            }
            Stage::Skip(count) => (self.b.op(Op::Ge, &[seen, *count]), item),
            Stage::StepBy(step) => {
                let phase = self.b.op(Op::Rem, &[seen, *step]);
                (self.b.op_by(Op::Eq, phase, 0), item)
            }
            Stage::Advance(place) => self.advance(place).map(|()| (self.b.bool(true), item))?,
            Stage::Take(_) => (self.b.bool(true), item),
            _ => (self.b.bool(true), self.transform(stage, item, seen)?),
        };
        if let Stage::TakeWhile(_) = stage {
            let done = self.b.not(kept);
            self.when(done, |linker| linker.leave(end, Val::unit()))?;
            return self.feed(later, (position, item), end, body);
        }
        let position = match stage {
            Stage::Skip(count) => self.b.op(Op::Sub, &[seen, *count]),
            Stage::StepBy(step) => self.b.op(Op::Div, &[seen, *step]),
            _ => position,
        };
        self.when(kept, |linker| linker.feed(later, (position, item), end, body))
    }
}
