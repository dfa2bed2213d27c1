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
            "any" | "all" | "position" | "find" => self.search(call.name, items, &f),
            "reduce" => self.reduce(items, |linker, a, b| linker.invoke(&f, vec![a, b])),
            "last" => self.reduce(items, |_, _, last| Ok(last)),
            name => self.reduce(items, |linker, best, item| {
                let [a, b] = [&best, &item].map(|value| linker.borrow(value.clone().into(), false));
                let order = match &name[3..] {
                    "_by" => {
                        let ordering = linker.invoke(&f, vec![a, b])?;
                        linker.read_order(&ordering)
                    }
                    "_by_key" => {
                        let (a, b) = (linker.invoke(&f, vec![a])?, linker.invoke(&f, vec![b])?);
                        linker.order(Op::Lt, None, a, b)?
                    }
                    _ => linker.order(Op::Lt, None, a, b)?,
                };
                // Of equals, `min` keeps the first and `max` the last.
                linker.branch(order.greater, |_, greater| {
                    Ok(if greater == name.starts_with("min") { &item } else { &best }.clone())
                })
            }),
        }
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

    fn search(&mut self, name: &str, items: Place, test: &Val) -> Eval {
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
                    let holds = linker.invoke(test, vec![item])?;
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
        let item = self.joined(&latest, |b| b.extend(search));
        let found = self.read(&found)?.scalars()[0];
        Ok(match name {
            "any" => Val::Scalar(found),
            "all" => Val::Scalar(self.b.not(found)),
            "position" => Val::option(found, self.read(&position)?),
            _ => Val::option(found, item?),
        })
    }

    /// `Iterator::reduce`.
    fn reduce(&mut self, items: Place, step: impl Fn(&mut Linker, Val, Val) -> Eval) -> Eval {
        let no = Val::Scalar(self.b.bool(false));
        let (any, best) = (self.variable(no, "any")?, Join::default());
        let search = self.block(|linker| {
            linker.each(items, &mut |linker, item| {
                let seen = linker.read(&any)?.scalars()[0];
                let first = linker.block(|linker| linker.give(&best, item.clone()))?;
                let later = linker.block(|linker| {
                    let old = linker.take(&best)?;
                    let new = step(linker, old, item)?;
                    linker.give(&best, new)
                })?;
                linker.b.branch(seen, later, first);
                let yes = Val::Scalar(linker.b.bool(true));
                linker.write(&any, yes)
            })
        })?;
        let best = self.joined(&best, |b| b.extend(search))?;
        Ok(Val::option(self.read(&any)?.scalars()[0], best))
    }
}
