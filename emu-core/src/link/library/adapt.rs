//! Iterators and their adaptors.
//!
//! An iterator is a length and a way to get any item, so a chain becomes one counted loop whose
//! indices the analyses can read. From the first adaptor that needs the items in order, such as
//! `filter`, the rest become stages inside that loop.

use super::super::control::{Each, Exit};
use super::super::value::Range;
use super::*;

pub(crate) const ADAPTORS: &[Signature] = &[
    ("into_iter", 0),
    ("into_par_iter", 0),
    ("rev", 0),
    ("step_by", 1),
    ("zip", 1),
    ("enumerate", 0),
    ("skip", 1),
    ("take", 1),
    ("copied", 0),
    ("cloned", 0),
    ("map", 1),
    ("filter", 1),
    ("filter_map", 1),
    ("take_while", 1),
];

type ItemAt = dyn Fn(&mut Linker, Value) -> Eval;

#[derive(Clone)]
pub(in crate::link) struct Iter {
    /// A `usize`, as positions are. Where that has 32 bits, a range may need a `u64`.
    len: Value,
    item: Rc<ItemAt>,
    stages: Vec<Stage>,
}

#[derive(Clone)]
enum Stage {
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

impl Iter {
    pub fn new(len: Value, item: impl Fn(&mut Linker, Value) -> Eval + 'static) -> Iter {
        // Iterators that each zip the last with itself make no values.
        let item = move |linker: &mut Linker, at| linker.spend(1).and_then(|()| item(linker, at));
        Iter { len, item: Rc::new(item), stages: Vec::new() }
    }

    /// The `len` items at the positions that `position` gives.
    fn picked(self, len: Value, position: impl Fn(&mut Builder, Value) -> Value + 'static) -> Iter {
        let item = Rc::new(move |linker: &mut Linker, k| {
            let position = position(&mut linker.b, k);
            (self.item)(linker, position)
        });
        Iter { len, item, stages: self.stages }
    }

    /// The number of items, if no stage can drop any.
    pub fn len(&self) -> Option<Value> {
        self.stages.is_empty().then_some(self.len)
    }
}

/// `number`, in the type of `like`.
fn typed_as(b: &mut Builder, number: Value, like: Value) -> Value {
    if b.ty(number) == b.ty(like) { number } else { b.cast(number, b.ty(like)) }
}

impl Linker {
    /// `IntoIterator::into_iter`.
    pub(super) fn iterator(&mut self, items: Place) -> Eval<Iter> {
        // One of ndarray's arrays is a tuple here, and no real tuple is an iterator.
        let whole = self.peel(items.clone());
        if Self::shape(&whole).is_some_and(|(shape, parts)| shape.name.is_empty() && parts > 0) {
            let elements = self.part_of(&whole, 0);
            if let Some((first, len)) = self.sequence(&elements)? {
                let lender = self.referent(&elements).or(self.referent(&items));
                return Ok(Self::elements(first, len, lender.is_some_and(|(_, mutable)| mutable)));
            }
        }
        if let Some((first, len)) = self.sequence(&items)? {
            return Ok(match self.referent(&items) {
                Some((_, mutable)) => Self::elements(first, len, mutable),
                None if self.is_sketch() => Self::elements(first, len, false),
                // An array is copied into its iterator.
                None => {
                    let copy = self.read(&items)?.into();
                    let (first, len) = self.sequence(&copy)?.expect("it was a sequence");
                    let elements = Self::elements(first, len, false);
                    return self.staged(elements, Stage::Copy);
                }
            });
        }
        match self.read(&items)? {
            Val::Iter(iter) => Ok(iter),
            Val::Range(range @ Range { start: Some(start), .. }) => Ok(self.numbers(start, range)),
            _ => {
                let len = self.unknown_or("a loop runs over a type that is not one of std's")?;
                Ok(Iter::new(len.scalars()[0], |linker, _| Ok(linker.unknown())))
            }
        }
    }

    pub(super) fn elements(first: Stored, len: Value, mutable: bool) -> Iter {
        Iter::new(len, move |l, k| Ok(Val::Ref(Place::Stored(l.element(&first, k)), mutable)))
    }

    fn numbers(&mut self, start: Value, range: Range) -> Iter {
        let b = &mut self.b;
        let ty = b.ty(start);
        let end = range.end.unwrap_or_else(|| b.int(ty, ty.greatest()));
        // In a wider type the difference cannot wrap.
        let wide = if ty.is_signed() { Scalar::I64 } else { Scalar::U64 };
        let (from, to) = (b.cast(start, wide), b.cast(end, wide));
        let gap = b.method("saturating_sub", &[to, from]);
        let gap = if ty.is_signed() { b.op_by(Op::Max, gap, 0) } else { gap };
        let is_long =
            ty.bytes() > 4 || (range.inclusive && matches!(ty, Scalar::U32 | Scalar::I32));
        let counter = if is_long && usize::BITS < 64 { Scalar::U64 } else { Scalar::Usize };
        let mut len = b.cast(gap, counter);
        if range.inclusive {
            let holds_end = b.op(Op::Le, &[start, end]);
            let one = b.cast(holds_end, counter);
            len = b.method("saturating_add", &[len, one]);
        }
        Iter::new(len, move |linker, k| {
            let step = linker.b.cast(k, ty);
            Ok(Val::Scalar(linker.b.op(Op::Add, &[start, step])))
        })
    }

    pub(super) fn adapt(&mut self, call: &Call, receiver: Val) -> Eval {
        if call.name.starts_with("into_") {
            return Ok(receiver);
        }
        let iter = self.iterator(receiver.into())?;
        let closure = || call.arguments[0].clone();
        let stage = match call.name {
            "rev" => return Ok(Val::Iter(self.reversed(iter)?)),
            "zip" => {
                let other = self.iterator(closure().into())?;
                let (Some(a), Some(b)) = (iter.len(), other.len()) else {
                    return unsupported(
                        "`zip` follows `filter`, or a closure that changes something",
                    );
                };
                let [narrow, wide] = if self.b.ty(a) == Scalar::U64 { [b, a] } else { [a, b] };
                let lens = [a, b].map(|len| typed_as(&mut self.b, len, wide));
                let len = self.b.op(Op::Min, &lens);
                return Ok(Val::Iter(Iter::new(
                    typed_as(&mut self.b, len, narrow),
                    move |linker, k| {
                        let [own, others] = [a, b].map(|len| typed_as(&mut linker.b, k, len));
                        Ok(Val::tuple([(iter.item)(linker, own)?, (other.item)(linker, others)?]))
                    },
                )));
            }
            "step_by" => {
                let step = self.scalar_argument(call, 0)?;
                let positive = self.b.op_by(Op::Ne, step, 0);
                self.insist(positive, call, "assertion failed: step != 0")?;
                Stage::StepBy(self.b.op_by(Op::Max, step, 1))
            }
            "skip" => Stage::Skip(self.scalar_argument(call, 0)?),
            "take" => Stage::Take(self.scalar_argument(call, 0)?),
            "enumerate" => Stage::Enumerate,
            "map" => Stage::Map(closure()),
            "filter" => Stage::Filter(closure()),
            "filter_map" => Stage::FilterMap(closure()),
            "take_while" => Stage::TakeWhile(closure()),
            _ => Stage::Copy,
        };
        Ok(Val::Iter(self.staged(iter, stage)?))
    }

    pub(super) fn nth_item(&mut self, items: Place, position: Val) -> Eval {
        let (iter, position) = (self.iterator(items)?, self.scalar(position)?);
        let Some(len) = iter.len() else {
            return unsupported("`nth` follows an adaptor that drops items");
        };
        let position = typed_as(&mut self.b, position, len);
        let (exists, item) =
            (self.b.op(Op::Lt, &[position, len]), super::super::slots::Join::default());
        let fetch = self.block(|linker| {
            linker.when(exists, |linker| {
                let value = (iter.item)(linker, position)?;
                linker.give(&item, value)
            })
        })?;
        Ok(Val::option(exists, self.joined(&item, |b| b.extend(fetch))?))
    }

    fn reversed(&mut self, iter: Iter) -> Eval<Iter> {
        let counts = |stage: &Stage| {
            !matches!(stage, Stage::Copy | Stage::Map(_) | Stage::Filter(_) | Stage::FilterMap(_))
        };
        if iter.stages.iter().any(counts) {
            return unsupported(
                "`rev` follows an adaptor that counts items after a closure with effects",
            );
        }
        let len = iter.len;
        Ok(iter.picked(len, move |b, k| {
            let after = b.op(Op::Sub, &[len, k]);
            b.op_by(Op::Sub, after, 1)
        }))
    }

    /// `iter` followed by `stage`, folded into its length and items where that is possible.
    fn staged(&mut self, mut iter: Iter, stage: Stage) -> Eval<Iter> {
        let (len, direct) = (iter.len, iter.stages.is_empty());
        let then = |iter: Iter, stage: Stage| {
            Iter::new(len, move |linker, k| {
                let item = (iter.item)(linker, k)?;
                linker.transform(&stage, item, k)
            })
        };
        Ok(match stage {
            Stage::Copy | Stage::Enumerate if direct => then(iter, stage),
            Stage::Map(ref f) if direct && !self.has_effects(&iter, f)? => then(iter, stage),
            Stage::Take(count) if direct => {
                let count = typed_as(&mut self.b, count, len);
                Iter { len: self.b.op(Op::Min, &[len, count]), ..iter }
            }
            Stage::Skip(count) if direct => {
                let count = typed_as(&mut self.b, count, len);
                let len = self.b.method("saturating_sub", &[len, count]);
                iter.picked(len, move |b, k| b.op(Op::Add, &[count, k]))
            }
            Stage::StepBy(step) if direct => {
                let step = typed_as(&mut self.b, step, len);
                let len = self.b.method("div_ceil", &[len, step]);
                iter.picked(len, move |b, k| b.op(Op::Mul, &[k, step]))
            }
            _ => {
                iter.stages.push(stage);
                iter
            }
        })
    }

    /// Whether `f` changes anything outside itself. Its text tells only whether it may, so it is
    /// tried on an item, and the code is thrown away.
    fn has_effects(&mut self, iter: &Iter, f: &Val) -> Eval<bool> {
        if !matches!(f, Val::Closure(closure, _) if closure.has_effects) {
            return Ok(false);
        }
        let ty = self.b.ty(iter.len);
        let (position, first_var) = (self.b.value(Def::Index, ty), self.b.vars.len());
        let call = self.block(|linker| {
            let item = (iter.item)(linker, position)?;
            linker.invoke(f, vec![item]).map(drop)
        })?;
        Ok(statements(&call).any(|stmt| match stmt {
            // A sketch only guesses that a helper writes its receiver.
            Stmt::Store(_, value) if *self.b.def(*value) == Def::Unknown => false,
            Stmt::Store(Access { space: Space::Var(var), .. }, _) => var.index() < first_var,
            _ => matches!(stmt, Stmt::Store(..)),
        }))
    }

    /// What a stage that keeps every item makes of the one at `position`.
    fn transform(&mut self, stage: &Stage, item: Val, position: Value) -> Eval {
        match stage {
            Stage::Map(f) => self.invoke(f, vec![item]),
            Stage::Enumerate => Ok(Val::tuple([Val::Scalar(self.seen(&None, position)?), item])),
            _ => {
                let place = self.deref(item.into());
                self.read(&place)
            }
        }
    }

    /// Runs `body` on each of `items` in turn.
    pub(in crate::link) fn each(&mut self, items: Place, body: Each<Val>) -> Eval<()> {
        if let Place::Value(value) = &items
            && let Val::Range(Range { start: Some(start), end: Some(end), inclusive }) = **value
        {
            return self.count(start, end, inclusive, &mut |l, index| body(l, Val::Scalar(index)));
        }
        let iter = self.iterator(items)?;
        // Until a stage drops an item, the loop's index is the number that each has seen.
        let (mut counters, mut has_dropped) = (Vec::new(), false);
        for stage in &iter.stages {
            let counts = matches!(
                stage,
                Stage::Enumerate | Stage::Skip(_) | Stage::Take(_) | Stage::StepBy(_)
            );
            let zero = Val::Scalar(self.usize(0));
            counters
                .push((counts && has_dropped).then(|| self.variable(zero, "seen")).transpose()?);
            has_dropped |= !matches!(stage, Stage::Copy | Stage::Map(_) | Stage::Enumerate);
        }
        let stages: Vec<_> = iter.stages.iter().zip(&counters).collect();
        let run = self.exitable(|linker, end| {
            linker.count_to(iter.len, &mut |linker, k| {
                // `take` stops before it asks for another item.
                for (stage, seen) in &stages {
                    if let Stage::Take(count) = stage {
                        let seen = linker.seen(seen, k)?;
                        let full = linker.b.op(Op::Ge, &[seen, *count]);
                        linker.when(full, |linker| linker.leave(end, Val::unit()))?;
                    }
                }
                let item = (iter.item)(linker, k)?;
                linker.feed(&stages, (k, item), end, body)
            })?;
            Ok(Val::unit())
        });
        run.map(drop)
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
            Stage::Take(_) => (self.b.bool(true), item),
            _ => (self.b.bool(true), self.transform(stage, item, seen)?),
        };
        if let Stage::TakeWhile(_) = stage {
            let done = self.b.not(kept);
            self.when(done, |linker| linker.leave(end, Val::unit()))?;
            return self.feed(later, (position, item), end, body);
        }
        self.when(kept, |linker| linker.feed(later, (position, item), end, body))
    }
}
