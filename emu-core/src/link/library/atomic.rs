//! Methods of atomics, and of the `Result`s that some of them give.

use super::*;
use crate::ir::source::AtomicCall;

pub(crate) const RESULT_METHODS: &[Signature] = &[
    ("is_ok", 0),
    ("is_err", 0),
    ("ok", 0),
    ("err", 0),
    ("unwrap", 0),
    ("unwrap_or", 1),
    ("unwrap_or_else", 1),
];

impl Linker {
    pub(in crate::link) fn atomic(&mut self, call: &AtomicCall) -> Eval {
        let receiver = self.place(&call.operands[0])?;
        let (receiver, arguments) =
            (self.peel(receiver).at(call.spot), self.eval_all(&call.operands[1..])?);
        let cell = match &receiver {
            Place::Stored(stored @ Stored { ty: Type::Record(..), .. })
                if stored.ty.has_atomic() =>
            {
                self.part(stored, 0)
            }
            Place::Stored(stored @ Stored { ty: Type::Unknown(_), home: Home::Buffer(_), .. }) => {
                stored.clone()
            }
            _ => {
                return self.unknown_or(format!(
                    "`{}` is called on something other than a named atomic",
                    call.name
                ));
            }
        };
        let name = call.name.as_str();
        match name {
            "fetch_update" | "try_update" => {
                return self.retry(call, &cell, &mut |linker, old| {
                    linker.invoke(&arguments[0], vec![Val::Scalar(old)])
                });
            }
            "update" | "fetch_nand" => {
                let result = self.retry(call, &cell, &mut |linker, old| {
                    let new = if name == "update" {
                        linker.invoke(&arguments[0], vec![Val::Scalar(old)])?
                    } else {
                        let other = linker.scalar(arguments[0].clone())?;
                        let both = linker.b.and(old, other);
                        Val::Scalar(linker.b.not(both))
                    };
                    Ok(Val::option(linker.b.bool(true), new))
                })?;
                return Ok(Val::Scalar(result.scalars()[1]));
            }
            _ => {}
        }
        let values = arguments.into_iter().map(|own| self.scalar(own)).collect::<Eval<Vec<_>>>()?;
        let (change, value) = match (name, &values[..]) {
            ("store", [value]) => (Change::Store, Some(*value)),
            ("swap", [value]) => (Change::Replace, Some(*value)),
            ("fetch_not", _) => (Change::Combine(Op::Xor), Some(self.b.bool(true))),
            ("fetch_sub", [value]) => {
                (Change::Combine(Op::Add), Some(self.b.op(Op::Neg, &[*value])))
            }
            (_, [value]) => {
                let plain = name.trim_start_matches("fetch_");
                let op = Op::named(plain, 2).or(Op::named(&format!("bit{plain}"), 2));
                (Change::Combine(op.expect("the macro knows the methods")), Some(*value))
            }
            (_, [expected, new]) => (Change::ReplaceIf(*expected), Some(*new)),
            _ => (Change::Nothing, None),
        };
        let old = self.change(call, &cell, change, value)?;
        Ok(match change {
            Change::Store => Val::unit(),
            Change::ReplaceIf(expected) => {
                let is_ok = self.b.has_bits_of(old, expected);
                self.result(is_ok, old)
            }
            _ => Val::Scalar(old),
        })
    }

    fn result(&mut self, is_ok: Value, content: Value) -> Val {
        Val::Record(Shape::result(), [self.b.not(is_ok), content, content].map(Val::Scalar).into())
    }

    /// Makes one atomic access between the call's fences, and gives what was there.
    fn change(
        &mut self,
        call: &AtomicCall,
        cell: &Stored,
        change: Change,
        value: Option<Value>,
    ) -> Eval<Value> {
        let ty = if let Type::Scalar(ty) = cell.ty { ty } else { Scalar::I64 };
        let value = value.unwrap_or_else(|| self.b.define(Def::Const(0), ty));
        call.fences[0].into_iter().for_each(|fence| self.fence(fence, call.orderings));
        let mut result = None;
        for choice in cell.choices() {
            let access = self.access(choice, true);
            if self.b.is_read_only(access.space) && !self.is_sketch() {
                return unsupported("it uses an atomic that it has not borrowed exclusively");
            }
            self.buffer_stores += 1;
            let old = self.b.atomic(change, access, value);
            result = Some(
                result.map_or(old, |other| self.b.op(Op::Select, &[access.valid, old, other])),
            );
        }
        call.fences[1].into_iter().for_each(|fence| self.fence(fence, call.orderings));
        Ok(result.expect("there is a choice"))
    }

    pub(in crate::link) fn fence(&mut self, fence: Fence, spot: Spot) {
        self.stray_fences.extend((self.level != Some(Level::Workgroups)).then_some(spot));
        self.b.push(Stmt::Fence(fence));
    }

    /// `try_update`, where `attempt` gives the `Option`.
    fn retry(
        &mut self,
        call: &AtomicCall,
        cell: &Stored,
        attempt: &mut dyn FnMut(&mut Linker, Value) -> Eval,
    ) -> Eval {
        let (first, no) = (self.change(call, cell, Change::Nothing, None)?, self.b.bool(false));
        let [latest, is_ok] = [first, no].map(|start| self.variable(Val::Scalar(start), "latest"));
        let (latest, is_ok) = (latest?, is_ok?);
        self.exitable(|linker, end| {
            let body = linker.block(|linker| {
                let old = linker.read(&latest)?.scalars()[0];
                let wanted = attempt(linker, old)?;
                let (is_some, new) = linker.unpack(wanted)?;
                linker.write(&is_ok, Val::Scalar(is_some))?;
                let (gives_up, new) = (linker.b.not(is_some), linker.scalar(new)?);
                linker.when(gives_up, |linker| linker.leave(end, Val::unit()))?;
                let seen = linker.change(call, cell, Change::ReplaceIf(old), Some(new))?;
                let is_done = linker.b.has_bits_of(seen, old);
                linker.when(is_done, |linker| linker.leave(end, Val::unit()))?;
                linker.write(&latest, Val::Scalar(seen))
            })?;
            linker.b.push(Stmt::Loop(body));
            Err(Stop::Diverged)
        })?;
        let (is_ok, latest) = (self.read(&is_ok)?.scalars()[0], self.read(&latest)?.scalars()[0]);
        Ok(self.result(is_ok, latest))
    }

    pub(super) fn result_method(&mut self, call: &Call, parts: &[Val]) -> Eval {
        let is_err = parts[0].scalars()[0];
        let is_ok = self.b.not(is_err);
        Ok(match call.name {
            "is_ok" => Val::Scalar(is_ok),
            "is_err" => Val::Scalar(is_err),
            "ok" => Val::option(is_ok, parts[1].clone()),
            "err" => Val::option(is_err, parts[2].clone()),
            "unwrap" => {
                let message = "called `Result::unwrap()` on an `Err` value: {0}";
                self.require(is_ok, call.spot, Cause::Message(message), &parts[2..])?;
                parts[1].clone()
            }
            name => self.branch(is_ok, |linker, is_ok| match (is_ok, name) {
                (true, _) => Ok(parts[1].clone()),
                (_, "unwrap_or") => Ok(call.arguments[0].clone()),
                _ => linker.invoke(&call.arguments[0], vec![parts[2].clone()]),
            })?,
        })
    }
}
