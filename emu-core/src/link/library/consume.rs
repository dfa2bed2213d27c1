//! The methods that run an iterator.

use super::super::slots::Join;
use super::*;
use crate::ir::source::Operator;

pub(crate) const CONSUMERS: &[Signature] = &[
    ("sum", 0),
    ("product", 0),
    ("count", 0),
    ("fold", 2),
    ("for_each", 1),
    ("any", 1),
    ("all", 1),
    ("position", 1),
    ("find", 1),
    ("min", 0),
    ("max", 0),
    ("min_by", 1),
    ("max_by", 1),
    ("min_by_key", 1),
    ("max_by_key", 1),
    ("reduce", 1),
    ("last", 0),
    ("nth", 1),
];

/// The consumers that take `&mut self`, and leave the items that they do not need.
pub(super) const SEARCHES: [&str; 5] = ["any", "all", "position", "find", "nth"];

impl Linker {
    pub(super) fn consume(&mut self, call: &Call, items: Val) -> Eval {
        let items = Place::from(items);
        let f = call.arguments.last().cloned().unwrap_or_else(Val::unit);
        match call.name {
            "for_each" => {
                self.each(items, &mut |linker, item| linker.invoke(&f, vec![item]).map(drop))?;
                Ok(Val::unit())
            }
            "fold" => self.fold(items, call.arguments[0].clone(), |linker, total, item| {
                linker.invoke(&f, vec![total, item])
            }),
            "count" => {
                let zero = Val::Scalar(self.usize(0));
                self.fold(items, zero, |linker, count, _| {
                    Ok(Val::Scalar(linker.b.op_by(Op::Add, count.scalars()[0], 1)))
                })
            }
            "nth" => self.nth_item(items, f),
            "sum" | "product" => self.total(call, items),
            "any" | "all" | "position" | "find" => {
                self.search(call.name, items, |linker, item| linker.invoke(&f, vec![item]))
            }
            "reduce" => self.reduce(items, unchanged, |l, a, b| l.invoke(&f, vec![a, b])),
            "last" => self.reduce(items, unchanged, |_, _, last| Ok(last)),
            "min_by_key" | "max_by_key" => self.extreme_by_key(call.name, items, &f),
            name => self.reduce(items, unchanged, |linker, best, item| {
                let [a, b] = [&best, &item].map(|value| linker.borrow(value.clone().into(), false));
                let order = match name.ends_with("_by") {
                    true => {
                        let ordering = linker.invoke(&f, vec![a, b])?;
                        linker.read_order(&ordering)
                    }
                    false => linker.order(Op::Max, None, a, b)?,
                };
                linker.better(name, order.greater, best, item)
            }),
        }
    }

    /// Of equals, `min` keeps the first and `max` the last.
    fn better(&mut self, name: &str, is_greater: Value, best: Val, item: Val) -> Eval {
        self.branch(is_greater, |_, greater| {
            Ok(if greater == name.starts_with("min") { &item } else { &best }.clone())
        })
    }

    /// std makes each key once. Unless that shows, the best item's is made again rather than kept.
    fn extreme_by_key(&mut self, name: &str, items: Place, f: &Val) -> Eval {
        let key = |linker: &mut Linker, item: &Val| {
            let item = linker.borrow(item.clone().into(), false);
            linker.invoke(f, vec![item])
        };
        let make_all = |l: &mut Linker| l.each(items.clone(), &mut |l, own| key(l, &own).map(drop));
        if self.is_sketch() || !self.effects(make_all)?.add_up() {
            // The key of a lone item may panic.
            let first = |linker: &mut Linker, item| {
                linker.block(|l| key(l, &item).map(drop)).map(|made| {
                    if has_checks(&made) {
                        linker.b.extend(made);
                    }
                    item
                })
            };
            return self.reduce(items, first, |linker, best, item| {
                let (a, b) = (key(linker, &best)?, key(linker, &item)?);
                let order = linker.order(Op::Max, None, a, b)?;
                linker.better(name, order.greater, best, item)
            });
        }
        let keyed = |linker: &mut Linker, item| Ok(Val::tuple([key(linker, &item)?, item]));
        let part = |pair: &Val, k: usize| match pair {
            Val::Record(_, parts) => parts[k].clone(),
            _ => Val::Missing,
        };
        let best = self.reduce(items, keyed, |linker, best, item| {
            let item = keyed(linker, item)?;
            let order = linker.order(Op::Max, None, part(&best, 0), part(&item, 0))?;
            linker.better(name, order.greater, best, item)
        })?;
        let (any, best) = self.unpack(best)?;
        Ok(Val::option(any, part(&best, 1)))
    }

    fn fold(
        &mut self,
        items: Place,
        start: Val,
        step: impl Fn(&mut Linker, Val, Val) -> Eval,
    ) -> Eval {
        let total = self.variable(start, "total")?;
        self.each(items, &mut |linker, item| {
            let old = linker.read(&total)?;
            let new = step(linker, old, item)?;
            linker.write(&total, new)
        })?;
        self.read(&total)
    }

    fn total(&mut self, call: &Call, items: Place) -> Eval {
        let ty = match call.result {
            Some(Type::Scalar(ty)) => ty,
            None => Scalar::I64,
            _ => {
                return unsupported(format!(
                    "`{}` takes only primitives; write a `fold`",
                    call.name
                ));
            }
        };
        let op = if call.name == "sum" { Op::Add } else { Op::Mul };
        let operator = Operator { op, wrapping: false, overload: None, spot: call.spot };
        let identity = Val::Scalar(self.b.identity(op, ty));
        self.fold(items, identity, |linker, total, item| {
            let operands = [linker.scalar(total)?, linker.scalar(item)?];
            Ok(Val::Scalar(linker.primitive(&operator, &operands)?))
        })
    }

    pub(super) fn search(
        &mut self,
        name: &str,
        items: Place,
        test: impl Fn(&mut Linker, Val) -> Eval,
    ) -> Eval {
        let (no, zero) = (Val::Scalar(self.b.bool(false)), Val::Scalar(self.usize(0)));
        let (found, position) = (self.variable(no, "found")?, self.variable(zero, "position")?);
        let latest = Join::default();
        let search = self.block(|linker| {
            let search = linker.exitable(|linker, end| {
                linker.each(items, &mut |linker, mut item| {
                    if name == "find" {
                        linker.give(&latest, item.clone())?;
                        item = linker.borrow(item.into(), false);
                    }
                    let holds = test(linker, item)?;
                    let holds = linker.scalar(holds)?;
                    let stop = if name == "all" { linker.b.not(holds) } else { holds };
                    linker.when(stop, |linker| {
                        let yes = Val::Scalar(linker.b.bool(true));
                        linker.write(&found, yes)?;
                        linker.leave(end, Val::unit())
                    })?;
                    let passed = linker.read(&position)?.scalars()[0];
                    let passed = linker.b.op_by(Op::Add, passed, 1);
                    linker.write(&position, Val::Scalar(passed))
                })?;
                Ok(Val::unit())
            });
            search.map(drop)
        })?;
        let item = self.joined_content(&latest, |b| b.extend(search))?;
        let found = self.read(&found)?.scalars()[0];
        Ok(match name {
            "any" => Val::Scalar(found),
            "all" => Val::Scalar(self.b.not(found)),
            "position" => Val::option(found, self.read(&position)?),
            _ => self.option_of(found, item),
        })
    }

    /// `Iterator::reduce`, from what `start` makes of the first item.
    fn reduce(
        &mut self,
        items: Place,
        start: impl Fn(&mut Linker, Val) -> Eval,
        step: impl Fn(&mut Linker, Val, Val) -> Eval,
    ) -> Eval {
        let begin = |linker: &mut Linker, best: &Join, item| {
            let first = start(linker, item)?;
            linker.give(best, first)
        };
        // Says whether the next pass would find `old`, which it would not look for in added variables.
        let go_on = |linker: &mut Linker, best: &Join, item| -> Eval<bool> {
            let (old, width) = (linker.take(best)?, best.width());
            let new = step(linker, old, item)?;
            linker.give(best, new)?;
            Ok(best.width() == width || linker.is_sketch())
        };
        // With the first item apart, all passes are alike, and threads may be able to share them.
        if !self.is_sketch()
            && let iter = self.iterator(items.clone())?
            && let Some(len) = iter.plain_len()
        {
            let [zero, one] = [0, 1].map(|number| self.b.int(self.b.ty(len), number));
            let (any, best) = (self.b.op(Op::Lt, &[zero, len]), Join::default());
            let mut is_like_the_first = true;
            let search = self.block(|linker| {
                linker.when(any, |l| (iter.item)(l, zero).and_then(|own| begin(l, &best, own)))?;
                linker.count(one, len, false, &mut |l, k| {
                    is_like_the_first &= (iter.item)(l, k).and_then(|own| go_on(l, &best, own))?;
                    Ok(())
                })
            })?;
            if is_like_the_first {
                let best = self.joined_content(&best, |b| b.extend(search))?;
                return Ok(self.option_of(any, best));
            }
        }
        let no = Val::Scalar(self.b.bool(false));
        let (any, best) = (self.variable(no, "any")?, Join::default());
        let search = self.block(|linker| {
            linker.each(items, &mut |linker, item| {
                let seen = linker.read(&any)?.scalars()[0];
                let first = linker.block(|linker| begin(linker, &best, item.clone()))?;
                let later = linker.block(|linker| match go_on(linker, &best, item)? {
                    true => Ok(()),
                    false => {
                        unsupported("`reduce` gives a reference to other data than its items do")
                    }
                })?;
                linker.b.branch(seen, later, first);
                let yes = Val::Scalar(linker.b.bool(true));
                linker.write(&any, yes)
            })
        })?;
        let best = self.joined_content(&best, |b| b.extend(search))?;
        let any = self.read(&any)?.scalars()[0];
        Ok(self.option_of(any, best))
    }
}

fn unchanged(_: &mut Linker, item: Val) -> Eval {
    Ok(item)
}
