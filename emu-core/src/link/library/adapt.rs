//! Iterators and their adaptors.
//!
//! An iterator is a length and a way to get any item, so a chain becomes one counted loop whose
//! indices the analyses can read. From the first adaptor that needs the items in order, such as
//! `filter`, the rest become [`super::stages`] inside that loop.

use super::super::trial::Effects;
use super::super::value::{Overflow, Range};
use super::gaps::{Gaps, Keeping};
use super::stages::Stage;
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
    pub(super) len: Value,
    pub(super) tail: Tail,
    pub(super) item: Rc<ItemAt>,
    pub(super) stages: Vec<Stage>,
    /// Whether a closure makes the items, so that std makes those that it passes over too.
    pub(super) is_mapped: bool,
    /// If an item that a folded adaptor passes over may panic.
    pub(super) gaps: Option<Gaps>,
    /// The same items, but with stages in place of a folded `skip` or `step_by`. Unlike the gaps,
    /// those give each item that is passed over an iteration of its own.
    pub(super) thorough: Option<Rc<Iter>>,
}

/// The items of a range that a length cannot count.
#[derive(Clone, Copy)]
pub(super) enum Tail {
    None,
    /// If this holds, the length is the greatest number, and one more item follows.
    OneIf(Value),
    /// The length only says when the numbers wrap.
    Endless(Overflow),
}

impl Iter {
    pub fn new(len: Value, item: impl Fn(&mut Linker, Value) -> Eval + 'static) -> Iter {
        // Iterators that each zip the last with itself make no values.
        let item = move |linker: &mut Linker, at| linker.spend(1).and_then(|()| item(linker, at));
        let (item, stages) = (Rc::new(item), Vec::new());
        Iter { len, tail: Tail::None, item, stages, is_mapped: false, gaps: None, thorough: None }
    }

    /// The `len` items at the positions that `position` gives.
    fn picked(self, len: Value, position: impl Fn(&mut Builder, Value) -> Value + 'static) -> Iter {
        let source = self.item;
        let item = Rc::new(move |linker: &mut Linker, k| {
            let position = position(&mut linker.b, k);
            source(linker, position)
        });
        Iter { len, item, thorough: None, ..self }
    }

    fn followed_by(mut self, stage: Stage) -> Iter {
        self.stages.push(stage);
        self
    }

    /// The number of items, if no stage can drop any.
    pub fn len(&self) -> Option<Value> {
        self.stages.is_empty().then_some(self.len)
    }

    /// The same, if running it is no more than making the item at each position below that.
    pub(super) fn plain_len(&self) -> Option<Value> {
        let is_plain = matches!(self.tail, Tail::None) && self.gaps.is_none();
        self.len().filter(|_| is_plain && self.thorough.is_none())
    }
}

/// `number`, in the type of `like`.
pub(super) fn typed_as(b: &mut Builder, number: Value, like: Value) -> Value {
    if b.ty(number) == b.ty(like) { number } else { b.cast(number, b.ty(like)) }
}

pub(super) fn position_from_back(b: &mut Builder, len: Value, step: Value) -> Value {
    let after = b.op(Op::Sub, &[len, step]);
    b.op_by(Op::Sub, after, 1)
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
        let value = match self.referent(&items) {
            Some(_) if !self.is_sketch() => {
                self.read(&whole).and_then(|value| self.lent(&whole, value))?
            }
            _ => self.read(&items)?,
        };
        match value {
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

    /// A place for `value`, if it is an iterator whose whole state is a position.
    pub(in crate::link) fn cursor(&mut self, value: &Val) -> Option<Place> {
        let Val::Iter(iter) = value else { return None };
        (!self.is_sketch() && !iter.stages.iter().any(Stage::remembers)).then(|| {
            let ty = self.b.ty(iter.len);
            Place::Cursor(Rc::new(iter.clone()), self.b.declare("taken", ty))
        })
    }

    /// What is left of the iterator in a [`Place::Cursor`].
    pub(in crate::link) fn remaining(&mut self, iter: &Iter, taken: Var) -> Iter {
        let taken = self.b.get(taken);
        let gaps = iter.gaps.clone().map(|gaps| -> Gaps {
            Rc::new(move |linker, step, from_back| {
                let step = if from_back { step } else { linker.b.op(Op::Add, &[taken, step]) };
                gaps(linker, step, from_back)
            })
        });
        Iter { gaps, ..self.skipped(iter.clone(), taken) }
    }

    /// `&mut place` as an iterator, if the `value` there is one.
    pub(super) fn lent(&mut self, place: &Place, value: Val) -> Eval {
        if self.is_sketch() || !matches!(value, Val::Iter(_) | Val::Range(_)) {
            return Ok(value);
        }
        if let Place::Value(_) = place {
            return unsupported(
                "it advances an iterator that is part of another value, or that counts items after `filter`, or has `take_while`",
            );
        }
        let mut iter = self.iterator(value.into())?;
        iter.stages.insert(0, Stage::Advance(place.clone()));
        Ok(Val::Iter(iter))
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
                    return Obstacle::AdaptorOrder.refuse(
                        "`zip` follows `filter`, `&mut`, or a closure that changes something",
                    );
                };
                let (len, tail) = match (iter.tail, other.tail) {
                    (Tail::Endless(_), tail) => (b, tail),
                    (tail, Tail::Endless(_)) => (a, tail),
                    _ => {
                        let [narrow, wide] =
                            if self.b.ty(a) == Scalar::U64 { [b, a] } else { [a, b] };
                        let lens = [a, b].map(|len| typed_as(&mut self.b, len, wide));
                        let len = self.b.op(Op::Min, &lens);
                        (typed_as(&mut self.b, len, narrow), Tail::None)
                    }
                };
                let is_mapped = iter.is_mapped || other.is_mapped;
                let gaps = self.zipped_gaps([&iter, &other], len)?;
                let pairs = Iter::new(len, move |linker, k| {
                    let [own, others] = [a, b].map(|len| typed_as(&mut linker.b, k, len));
                    Ok(Val::tuple([(iter.item)(linker, own)?, (other.item)(linker, others)?]))
                });
                return Ok(Val::Iter(Iter { tail, is_mapped, gaps, ..pairs }));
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
        if iter.len().is_none() || self.must_make_every_item(&iter)? {
            let rest = Val::Iter(self.staged(iter, Stage::Skip(position))?).into();
            return self.search("find", rest, |linker, _| Ok(Val::Scalar(linker.b.bool(true))));
        }
        let position = typed_as(&mut self.b, position, iter.len);
        let (counted, item) = (self.b.op(Op::Lt, &[position, iter.len]), slots::Join::default());
        let exists = match iter.tail {
            Tail::None => counted,
            Tail::OneIf(is_full) => self.b.op(Op::Or, &[counted, is_full]),
            Tail::Endless(_) => self.b.bool(true),
        };
        let fetch = self.block(|linker| {
            linker.when(exists, |linker| {
                let value = (iter.item)(linker, position)?;
                linker.give(&item, value)
            })
        })?;
        let item = self.joined_content(&item, |b| b.extend(fetch))?;
        Ok(self.option_of(exists, item))
    }

    fn reversed(&mut self, iter: Iter) -> Eval<Iter> {
        if iter.stages.iter().any(|own| own.remembers() || matches!(own, Stage::Advance(_))) {
            return Obstacle::AdaptorOrder.refuse(
                "`rev` follows `&mut`, or an adaptor that counts items after a closure with effects",
            );
        }
        let (len, more) = (iter.len, self.uncounted(&iter));
        let end = self.b.op(Op::Add, &[len, more]);
        let gaps = iter.gaps.clone().map(|gaps| -> Gaps {
            Rc::new(move |linker, step, from_back| gaps(linker, step, !from_back))
        });
        Ok(Iter { gaps, ..iter.picked(len, move |b, k| position_from_back(b, end, k)) })
    }

    /// One if `iter` has one more item than its length says, and otherwise zero.
    fn uncounted(&mut self, iter: &Iter) -> Value {
        let is_full =
            if let Tail::OneIf(is_full) = iter.tail { is_full } else { self.b.bool(false) };
        let ty = self.b.ty(iter.len);
        self.b.cast(is_full, ty)
    }

    /// `iter` followed by `stage`.
    fn staged(&mut self, mut iter: Iter, stage: Stage) -> Eval<Iter> {
        let passes_over = matches!(stage, Stage::Skip(_) | Stage::StepBy(_));
        let mut thorough = iter.thorough.take().map(Rc::unwrap_or_clone);
        if thorough.is_none() && passes_over && self.must_make_every_item(&iter)? {
            thorough = Some(iter.clone());
        }
        // An early end would stop a loop from being parallel.
        let ends = matches!(stage, Stage::Take(_) | Stage::TakeWhile(_));
        let thorough =
            thorough.filter(|_| !ends).map(|own| Rc::new(own.followed_by(stage.clone())));
        let mut typed = |count: &Value| typed_as(&mut self.b, *count, iter.len);
        let keeping = match &stage {
            _ if iter.len().is_none() => None,
            Stage::Skip(count) => Some(Keeping::After(typed(count))),
            Stage::StepBy(step) => Some(Keeping::Every(typed(step))),
            Stage::Take(count) => Some(Keeping::First(typed(count))),
            _ => None,
        };
        let folded = self.folded(iter.clone(), stage)?;
        let gaps = match keeping {
            Some(keeping) => self.gaps(&iter, keeping, folded.len)?,
            None => iter.gaps,
        };
        Ok(Iter { gaps, thorough, ..folded })
    }

    /// The same, folded into its length and items where that is possible.
    fn folded(&mut self, iter: Iter, stage: Stage) -> Eval<Iter> {
        let len = iter.len;
        let then = |iter: Iter, stage: Stage| {
            let (source, is_mapped) = (iter.item, iter.is_mapped || matches!(stage, Stage::Map(_)));
            let items = Iter::new(len, move |linker, k| {
                let item = source(linker, k)?;
                linker.transform(&stage, item, k)
            });
            Iter { tail: iter.tail, is_mapped, ..items }
        };
        Ok(match stage {
            _ if iter.len().is_none() => iter.followed_by(stage),
            Stage::Copy | Stage::Enumerate => then(iter, stage),
            Stage::Map(_) => {
                let mapped = then(iter.clone(), stage.clone());
                if self.item_effects(&mapped)?.changes { iter.followed_by(stage) } else { mapped }
            }
            Stage::Take(count) => {
                let count = typed_as(&mut self.b, count, len);
                let len = match iter.tail {
                    Tail::Endless(_) => count,
                    _ => self.b.op(Op::Min, &[len, count]),
                };
                Iter { len, tail: Tail::None, ..iter }
            }
            Stage::Skip(count) => self.skipped(iter, count),
            Stage::StepBy(step) => {
                let step = typed_as(&mut self.b, step, len);
                let mut steps = self.b.method("div_ceil", &[len, step]);
                if let Tail::OneIf(is_full) = iter.tail {
                    let last = self.b.op(Op::Div, &[len, step]);
                    let all = self.b.op_by(Op::Add, last, 1);
                    let all = self.b.op(Op::Max, &[all, last]);
                    steps = self.b.op(Op::Select, &[is_full, all, steps]);
                }
                let tail = self.tail_if(iter.tail, step, 1);
                Iter { tail, ..iter.picked(steps, move |b, k| b.op(Op::Mul, &[k, step])) }
            }
            _ => iter.followed_by(stage),
        })
    }

    /// `iter` without the first `count` items of its source.
    fn skipped(&mut self, iter: Iter, count: Value) -> Iter {
        let count = typed_as(&mut self.b, count, iter.len);
        let mut len = self.b.method("saturating_sub", &[iter.len, count]);
        if let Tail::OneIf(_) = iter.tail {
            let more = self.uncounted(&iter);
            len = self.b.method("saturating_add", &[len, more]);
        }
        let tail = self.tail_if(iter.tail, count, 0);
        Iter { tail, ..iter.picked(len, move |b, k| b.op(Op::Add, &[count, k])) }
    }

    /// The tail after an adaptor that drops items unless its `argument` is `neutral`.
    fn tail_if(&mut self, tail: Tail, argument: Value, neutral: u64) -> Tail {
        let Tail::OneIf(is_full) = tail else { return tail };
        let keeps_all = self.b.op_by(Op::Eq, argument, neutral);
        Tail::OneIf(self.b.and(is_full, keeps_all))
    }

    fn item_effects(&mut self, iter: &Iter) -> Eval<Effects> {
        let ty = self.b.ty(iter.len);
        let position = self.b.value(Def::Index, ty);
        self.effects(|linker| (iter.item)(linker, position))
    }

    /// Whether it would show if a folded adaptor passed over items that std makes.
    pub(super) fn must_make_every_item(&mut self, iter: &Iter) -> Eval<bool> {
        Ok(iter.gaps.is_some() || (iter.is_mapped && self.item_effects(iter)?.checks))
    }
}
