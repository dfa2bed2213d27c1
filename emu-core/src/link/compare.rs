//! Comparisons of primitives, of aggregates and by users' own `impl`s.

use super::operator::own_operator;
use super::*;

/// How two values stand. For a NaN all three are false.
#[derive(Clone, Copy)]
pub(super) struct Order {
    pub less: Value,
    pub equal: Value,
    pub greater: Value,
}

impl Linker {
    pub(super) fn compare(&mut self, op: Op, own: Option<Describe>, a: Val, b: Val) -> Eval<Value> {
        let (a, b) = (self.peeled(a)?, self.peeled(b)?);
        if let (Val::Scalar(a), Val::Scalar(b), None) = (&a, &b, own) {
            return Ok(self.b.op(op, &[*a, *b]));
        }
        let asked = if matches!(op, Op::Eq | Op::Ne) { Op::Eq } else { Op::Lt };
        let order = self.order(asked, own, a, b)?;
        Ok(match op {
            Op::Eq => order.equal,
            Op::Ne => self.b.not(order.equal),
            Op::Lt => order.less,
            Op::Gt => order.greater,
            Op::Le => self.b.op(Op::Or, &[order.less, order.equal]),
            _ => self.b.op(Op::Or, &[order.greater, order.equal]),
        })
    }

    /// By `Ord` if `asked` is `Max` and by `PartialOrd` if it is `Lt`. If it is `Eq`, by `PartialEq`,
    /// which gives only `equal`.
    pub(super) fn order(
        &mut self,
        asked: Op,
        own: Option<Describe>,
        a: Val,
        b: Val,
    ) -> Eval<Order> {
        let (a, b) = (self.peeled(a)?, self.peeled(b)?);
        let listed = own_operator(&[&a, &b], asked, false);
        if let Some(describe) = own.or(listed.flatten()) {
            let operands = [a, b].map(|value| Val::Ref(value.into(), false));
            let answer = self.inline(Self::helper(describe)?, operands.into())?;
            return Ok(self.read_order(&answer));
        }
        match (a, b) {
            (Val::Scalar(a), Val::Scalar(b)) => {
                let [less, equal, greater] =
                    [Op::Lt, Op::Eq, Op::Gt].map(|op| self.b.op(op, &[a, b]));
                Ok(Order { less, equal, greater })
            }
            // As slices their lengths may differ, which decides `==` at once and otherwise a tie.
            (Val::Array(a), Val::Array(b)) if a.len() != b.len() => {
                let [x, y] = [&a, &b].map(|own| Val::Scalar(self.usize(own.len())));
                let common = if asked == Op::Eq { 0 } else { a.len().min(b.len()) };
                self.order_in_turn(
                    asked,
                    &[&a[..common], &[x]].concat(),
                    &[&b[..common], &[y]].concat(),
                )
            }
            (Val::Array(a), Val::Array(b)) => self.order_in_turn(asked, &a, &b),
            (Val::Record(shape, a), Val::Record(_, b))
                if listed.is_some() || shape.id.is_none() =>
            {
                if shape.variants.is_empty() {
                    return self.order_in_turn(asked, &a, &b);
                }
                // Derived orders go by discriminant, then by the fields of the common variant.
                let [x, y] = [&a, &b].map(|parts| Val::Record(shape.clone(), parts.clone()));
                let holds_all = |ty: &Scalar| {
                    let range = ty.least()..=ty.greatest();
                    shape.variants.iter().all(|variant| range.contains(&variant.discriminant))
                };
                let Some(ty) = [Scalar::I64, Scalar::U64].into_iter().find(holds_all) else {
                    return unsupported("it compares discriminants of more than 64 bits");
                };
                let (x, y) = (self.cast(x, ty)?, self.cast(y, ty)?);
                let tags = self.order(asked, None, x, y)?;
                let mut fields = self.order_in_turn(asked, &[], &[])?;
                for variant in shape.variants.iter().filter(|variant| !variant.fields.is_empty()) {
                    let (tag, held) = shape.variant(variant.name).expect("it is listed");
                    let is = self.b.op_by(Op::Eq, a[0].scalars()[0], tag as u64);
                    let is = self.b.and(is, tags.equal);
                    fields = self.order_if(is, fields, |linker| {
                        linker.order_in_turn(asked, &a[held.clone()], &b[held.clone()])
                    })?;
                }
                self.order_if(tags.equal, tags, |_| Ok(fields))
            }
            _ => {
                let answer =
                    self.unknown_or("a comparison is neither derived nor a `#[gpu_fn]`")?;
                Ok(self.read_order(&answer))
            }
        }
    }

    fn order_in_turn(&mut self, asked: Op, a: &[Val], b: &[Val]) -> Eval<Order> {
        let (yes, no) = (self.b.bool(true), self.b.bool(false));
        let mut order = Order { less: no, equal: yes, greater: no };
        for (a, b) in a.iter().zip(b) {
            order =
                self.order_if(order.equal, order, |l| l.order(asked, None, a.clone(), b.clone()))?;
        }
        Ok(order)
    }

    fn order_if(
        &mut self,
        condition: Value,
        otherwise: Order,
        mut then: impl FnMut(&mut Linker) -> Eval<Order>,
    ) -> Eval<Order> {
        let chosen = self.branch(condition, |linker, truth| {
            let Order { less, equal, greater } = if truth { then(linker)? } else { otherwise };
            Ok(Val::tuple([less, equal, greater].map(Val::Scalar)))
        })?;
        Ok(match chosen.scalars()[..] {
            [less, equal, greater] => Order { less, equal, greater },
            _ => self.read_order(&chosen),
        })
    }

    /// Reads a `bool` that says "equal", an `Ordering` or an `Option<Ordering>`.
    pub(super) fn read_order(&mut self, answer: &Val) -> Order {
        let scalars = answer.scalars();
        let (last, no) = (scalars[scalars.len() - 1], self.b.bool(false));
        if matches!(answer, Val::Scalar(_)) && !self.is_sketch() {
            return Order { less: no, equal: last, greater: no };
        }
        let known = if scalars.len() == 2 { scalars[0] } else { self.b.bool(true) };
        let [less, equal, greater] = [0, 1, 2].map(|tag| {
            let is = self.b.op_by(Op::Eq, last, tag);
            self.b.and(known, is)
        });
        Order { less, equal, greater }
    }

    /// The `Ordering` of two values that are comparable.
    pub(super) fn ordering(&mut self, order: Order) -> Val {
        let (less, greater) =
            (self.b.cast(order.less, Scalar::U8), self.b.cast(order.greater, Scalar::U8));
        let tag = self.b.op_by(Op::Add, greater, 1);
        Val::Record(Shape::ordering(), vec![Val::Scalar(self.b.op(Op::Sub, &[tag, less]))])
    }

    /// `Ord::min` or `Ord::max` of two aggregates.
    pub(super) fn extreme(&mut self, op: Op, operands: Vec<Val>) -> Eval {
        let choose = |linker: &mut Linker, operands: Vec<Val>| {
            let swapped = linker.compare(Op::Lt, None, operands[1].clone(), operands[0].clone())?;
            linker.branch(swapped, |_, swapped| {
                Ok(operands[usize::from(swapped == (op == Op::Min))].clone())
            })
        };
        // `Ord` promises a total order, which lets a loop regroup `best = best.min((v, i))`.
        match operands.iter().all(|operand| operand.plain_type(&self.b).is_some()) {
            true if self.is_sketch() => Ok(self.unknown()),
            true => self.associative(None, operands, choose),
            false => choose(self, operands),
        }
    }
}
