//! The operations through which iterations share something on purpose: assignments to outer
//! variables, pushes, and associative functions.

use super::*;
use crate::ir::source::Expr;

impl Linker {
    /// Links `best = if v > best { v } else { best }` as `if v > best { best = v }`, which the
    /// analyses know. The loads from value number `fresh` on have seen no store since.
    pub(super) fn assign_in_branches(
        &mut self,
        target: &Expr,
        value: &Expr,
        fresh: usize,
    ) -> Eval<()> {
        let stores = self.buffer_stores;
        let still = |linker: &Linker| {
            if linker.buffer_stores == stores { fresh } else { linker.b.values.len() }
        };
        match value {
            Expr::Block(exprs) if let Some((last, before)) = exprs.split_last() => {
                self.eval_all(before)?;
                self.assign_in_branches(target, last, still(self))
            }
            Expr::If(condition, then, otherwise) => {
                let (condition, fresh) = (self.eval_scalar(condition)?, still(self));
                let path = |linker: &mut Linker, truth| {
                    linker
                        .assign_in_branches(target, if truth { then } else { otherwise }, fresh)
                        .map(|()| Val::unit())
                };
                self.branch(condition, path).map(drop)
            }
            Expr::ShortCircuit(and, left, _) if is_captured(first_operand(*and, left)) => {
                let flag = self.eval_flags(*and, value)?;
                self.assign(target, Val::Scalar(flag))
            }
            Expr::ShortCircuit(and, left, right) if is_captured(right) => {
                let (left, fresh) = (self.eval_scalar(left)?, still(self));
                let path = |linker: &mut Linker, truth| {
                    let decided = Val::Scalar(linker.b.bool(truth));
                    match truth == *and {
                        true => linker.assign_in_branches(target, right, fresh),
                        false => linker.assign(target, decided),
                    }
                    .map(|()| Val::unit())
                };
                self.branch(left, path).map(drop)
            }
            _ => {
                let (value, fresh) = (self.eval(value)?, still(self));
                let is_fresh_load =
                    |new: &Value| new.index() >= fresh && matches!(self.b.def(*new), Def::Load(_));
                if value.scalars().iter().all(is_fresh_load) {
                    let [new, old] =
                        [value.clone(), self.eval(target)?].map(|value| value.scalars());
                    if new.iter().map(|v| self.b.def(*v)).eq(old.iter().map(|v| self.b.def(*v))) {
                        return Ok(());
                    }
                }
                self.assign(target, value)
            }
        }
    }

    /// Links `found || test` as `found | test`, which is a reduction, if all that `test` may do
    /// besides is panic. It does that only where Rust would evaluate it.
    fn eval_flags(&mut self, and: bool, flags: &Expr) -> Eval<Value> {
        let (left, right) = match flags {
            Expr::ShortCircuit(own, left, right) if *own == and => {
                (self.eval_flags(and, left)?, right)
            }
            _ => return self.eval_scalar(flags),
        };
        let mut test = None;
        let mut block =
            self.block(|linker| linker.eval_scalar(right).map(|own| test = Some(own)))?;
        let is_harmless = escapes(&block).is_empty()
            && !statements(&block).any(Stmt::is_loop)
            && self.b.stored(&block).into_iter().all(|space| declares(&block, space));
        let Some(test) = test.filter(|_| is_harmless) else {
            return self.short_circuit(and, left, right);
        };
        let is_needed = if and { left } else { self.b.not(left) };
        retain(&mut block, &mut |stmt| {
            if let Stmt::Check(_) = stmt {
                *stmt = Stmt::If(is_needed, vec![stmt.clone()], Vec::new());
            }
            true
        });
        self.b.extend(block);
        Ok(self.b.op(if and { Op::And } else { Op::Or }, &[left, test]))
    }

    /// Adds `value` to the tail of the capture with this number, at a place that a counter gives.
    pub(super) fn push(&mut self, capture: u32, value: Val) -> Eval<()> {
        let id = BufferId(capture);
        let BufferKind::Pushed { counter, bytes, .. } = self.b.buffers[id.index()].kind else {
            return self.sketch_push(id);
        };
        let (Place::Slice(first, _), 1..) = (self.peel(self.captures[id.index()].clone()), bytes)
        else {
            return unsupported("it pushes onto something other than a vector of data");
        };
        let word = self.b.first_word(counter);
        let count = self.b.define(Def::Load(word), Scalar::U32);
        let next = self.b.op_by(Op::Add, count, 1);
        self.b.store(word, next);
        let index = self.b.cast(count, Scalar::Usize);
        let (address, room) =
            (self.b.op_by(Op::Mul, index, bytes), self.b.param(Param::Room(id), Scalar::Usize));
        let valid = self.b.op(Op::Lt, &[address, room]);
        self.write(&Place::Stored(Stored { address, valid, ..first }), value)
    }

    /// In a sketch the vector holds only its length, whose running value each push needs.
    fn sketch_push(&mut self, vector: BufferId) -> Eval<()> {
        let word = self.b.first_word(vector);
        let count = self.b.define(Def::Load(word), Scalar::I64);
        let next = self.b.op_by(Op::Add, count, 1);
        self.b.store(word, next);
        self.variable(Val::Scalar(count), "place").map(drop)
    }

    /// `apply(arguments)`, kept as one step so that the analyses can regroup it. The result is what
    /// `apply` gives, or what it leaves in its first argument if that is a `&mut`. Calls with one
    /// `identity` are one operation, so that a loop may make several on the same state.
    pub(super) fn associative(
        &mut self,
        identity: Option<usize>,
        arguments: Vec<Val>,
        apply: impl FnOnce(&mut Linker, Vec<Val>) -> Eval,
    ) -> Eval {
        let values = arguments
            .iter()
            .map(|argument| self.peeled(argument.clone()))
            .collect::<Eval<Vec<_>>>()?;
        let types = |b: &Builder, value: &Val| {
            value
                .plain_type(b)
                .map(|_| value.scalars().iter().map(|s| b.ty(*s)).collect::<Vec<_>>())
        };
        let kind = types(&self.b, &values[0]);
        if kind.is_none() || kind != types(&self.b, &values[1]) {
            return unsupported("an `associative` function does not take two values of one type");
        }
        let formal: Vec<Val> = values
            .iter()
            .map(|value| {
                value.map(&mut |s| {
                    let ty = self.b.ty(s);
                    self.b.value(Def::Index, ty)
                })
            })
            .collect();
        let (outside, mut result) = (self.b.isolate(), None);
        let body = self.block(|linker| {
            let lent = arguments.iter().zip(&formal).map(|(argument, formal)| match argument {
                Val::Ref(_, true) => Ok(Val::Ref(linker.variable(formal.clone(), "left")?, true)),
                Val::Ref(..) => Ok(Val::Ref(formal.clone().into(), false)),
                _ => Ok(formal.clone()),
            });
            let lent = lent.collect::<Eval<Vec<_>>>()?;
            let given = apply(linker, lent.clone())?;
            result = Some(linker.peeled(match lent[0] {
                Val::Ref(_, true) if given.scalars().is_empty() => lent[0].clone(),
                Val::Ref(_, true) => {
                    return unsupported(
                        "an `associative` function takes a `&mut` and has a result",
                    );
                }
                _ => given,
            })?);
            Ok(())
        });
        self.b.resume(outside);
        let (body, result) = (body?, result.filter(|result| types(&self.b, result) == kind));
        let is_pure = statements(&body)
            .filter_map(|stmt| Some(self.b.access_of(stmt)?.0.space))
            .all(|space| self.b.is_read_only(space) || declares(&body, space));
        let Some(result) = result.filter(|_| is_pure) else {
            return unsupported(
                "an `associative` function gives another type, or uses data that the loop changes",
            );
        };
        let next = self.b.monoids.len() as u32;
        let monoid =
            identity.map_or(next, |own| *self.monoids.entry((own, self.part)).or_insert(next));
        if monoid == next {
            let (operands, results) =
                (formal.iter().flat_map(Val::scalars).collect(), result.scalars());
            self.b.monoids.push(Arc::new(Monoid { operands, body, results }));
        }
        let operands: Vec<Value> =
            [self.b.bool(true)].into_iter().chain(values.iter().flat_map(Val::scalars)).collect();
        let mut parts = 0..;
        let combined = result.map(&mut |scalar| {
            let (part, ty) = (parts.next().expect("it is endless"), self.b.ty(scalar));
            self.b.define(Def::Combined { monoid, part, operands: operands.clone() }, ty)
        });
        match &arguments[0] {
            Val::Ref(place, true) => self.write(place, combined).map(|()| Val::unit()),
            _ => Ok(combined),
        }
    }
}

/// Whether `place` is a variable from outside the loops, or a field of one.
pub(super) fn is_captured(place: &Expr) -> bool {
    match place {
        Expr::Field(base, _) | Expr::Deref(base, _) => is_captured(base),
        _ => matches!(place, Expr::Capture(..)),
    }
}

/// Where a chain of `&&`, or of `||`, starts.
fn first_operand(and: bool, chain: &Expr) -> &Expr {
    match chain {
        Expr::ShortCircuit(own, left, _) if *own == and => first_operand(and, left),
        _ => chain,
    }
}

fn declares(block: &[Stmt], space: Space) -> bool {
    statements(block).any(|stmt| matches!(stmt, Stmt::Declare(var) if Space::Var(*var) == space))
}
