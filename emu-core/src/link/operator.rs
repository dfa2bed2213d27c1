//! Operators and casts, with Rust's panics.

use super::*;
use crate::intrinsic::{failures, result_type};
use crate::ir::source::{Expr, Operator, Receiver};

impl Linker {
    pub(super) fn apply(&mut self, operator: &Operator, mut operands: Vec<Val>) -> Eval {
        let Operator { op, overload, .. } = *operator;
        if op.is_comparison() {
            let [a, b] = [0, 1].map(|k| operands[k].clone());
            return Ok(Val::Scalar(self.compare(op, self.overload(overload), a, b)?));
        }
        if let Some(describe) = self.overload(overload) {
            let code = Self::helper(describe)?;
            if code.source.receiver == Receiver::Value {
                operands[0] = self.peeled(operands[0].clone())?;
            }
            return self.inline(code, operands);
        }
        let operands = operands.into_iter().map(|v| self.peeled(v)).collect::<Eval<Vec<_>>>()?;
        match scalars(&operands) {
            Some(scalars) => Ok(Val::Scalar(self.primitive(operator, &scalars)?)),
            // The operator that is listed as `Max` is `Ord::cmp`.
            None if matches!(op, Op::Min | Op::Max) => self.extreme(op, operands),
            None if let Some(Some(own)) = own_operator(&Vec::from_iter(&operands), op, false) => {
                self.inline(Self::helper(own)?, operands)
            }
            None => self.unknown_or("an operator's `impl` has no `#[gpu_fn]`"),
        }
    }

    /// `place op= value`.
    pub(super) fn update(
        &mut self,
        place: &Expr,
        operator: &Operator,
        value: &Expr,
        payload: Option<u32>,
    ) -> Eval<()> {
        // Rust evaluates the right side first for primitives, and last for a user's operator.
        if let Some(describe) = self.overload(operator.overload) {
            let operands = vec![Val::Ref(self.place_for(place, true)?, true), self.eval(value)?];
            return self.inline(Self::helper(describe)?, operands).map(drop);
        }
        let early = (!expr::is_like_neighbour(value)).then(|| self.eval(value)).transpose()?;
        let place = self.place_for(place, true)?;
        let place = self.peel(place);
        let old = self.read(&place)?;
        let value = early.map_or_else(|| self.eval_beside(value, &old), Ok)?;
        if let Some(describe) = own_operator(&[&old, &value], operator.op, true).flatten() {
            return self
                .inline(Self::helper(describe)?, vec![Val::Ref(place, true), value])
                .map(drop);
        }
        let new = match scalars(&[old, self.peeled(value)?]) {
            Some(scalars) => Val::Scalar(self.primitive(operator, &scalars)?),
            None => self.unknown_or("an assigning operator's `impl` has no `#[gpu_fn]`")?,
        };
        payload.inspect(|payload| self.attach_payload(*payload, &new));
        self.write(&place, new)
    }

    /// The operation on primitives, after the checks that Rust makes.
    pub(super) fn primitive(&mut self, operator: &Operator, operands: &[Value]) -> Eval<Value> {
        if let Some(debug) = self.frame.code.unit.as_ref().map(|unit| unit.debug) {
            let ty = self.operand_type(operator.op, operands)?;
            if operator.wrapping && !ty.is_integer() {
                return unsupported(format!("std has no `wrapping_` methods for `{ty}`"));
            }
            for failure in failures(operator.op, ty) {
                if !failure.debug_only || (debug && !operator.wrapping) {
                    let fails = self.b.op(failure.test, operands);
                    let ok = self.b.not(fails);
                    let shown = operands.iter().filter(|_| failure.message.contains('{'));
                    let shown: Vec<Val> = shown.copied().map(Val::Scalar).collect();
                    self.require(ok, operator.spot, Cause::Message(failure.message), &shown)?;
                }
            }
        }
        // A sketch takes every number as signed, but a remainder that indexes is not negative.
        if self.is_sketch() && operator.op == Op::Rem {
            let dividend = self.b.op_by(Op::Max, operands[0], 0);
            return Ok(self.b.op(Op::Rem, &[dividend, operands[1]]));
        }
        Ok(self.b.op(operator.op, operands))
    }

    /// The type of the first operand, if `op` takes these.
    pub(super) fn operand_type(&self, op: Op, operands: &[Value]) -> Eval<Scalar> {
        let types: Vec<Scalar> = operands.iter().map(|operand| self.b.ty(*operand)).collect();
        match (result_type(op, &types), op) {
            (None, _) if self.is_sketch() => Ok(types[0]),
            (Some(_), _) => Ok(types[0]),
            (None, Op::Method(method)) => {
                unsupported(format!("std has no `{}` for `{}`", method.name(), types[0]))
            }
            (None, _) => unsupported(format!("there is no {op:?} operator on {types:?}")),
        }
    }

    pub(super) fn cast(&mut self, operand: Val, to: Scalar) -> Eval {
        let value = match self.peeled(operand)? {
            Val::Scalar(value) => value,
            Val::Record(shape, parts) if !shape.variants.is_empty() => {
                let tag = parts[0].scalars()[0];
                let mut number = self.b.cast(tag, to);
                for (k, variant) in (0..).zip(&shape.variants).filter(|(k, v)| v.discriminant != *k)
                {
                    let is = self.b.op_by(Op::Eq, tag, k);
                    let discriminant = self.b.int(to, variant.discriminant);
                    number = self.b.op(Op::Select, &[is, discriminant, number]);
                }
                number
            }
            _ => return self.unknown_or("something other than a number is converted to one"),
        };
        Ok(Val::Scalar(self.b.cast(value, to)))
    }

    /// The user's meaning for an operator or method, where rustc could tell it.
    pub(super) fn overload(&self, slot: Option<Slot>) -> Option<Describe> {
        match self.frame.code.witness(slot?)? {
            Witness::Callee(describe) => Some(*describe),
            _ => None,
        }
    }
}

/// The operator of the one type that all `operands` have; `Some(None)` for a derived one.
pub(super) fn own_operator(operands: &[&Val], op: Op, assigns: bool) -> Option<Option<Describe>> {
    let Val::Record(shape, _) = operands[0] else { return None };
    operands
        .iter()
        .all(|other| matches!(other, Val::Record(its, _) if its.id == shape.id))
        .then_some(())?;
    let own = shape.operators.iter().find(|own| own.op == op && own.assigns == assigns);
    own.map(|own| own.describe)
}

fn scalars(values: &[Val]) -> Option<Vec<Value>> {
    let scalar = |value: &Val| if let Val::Scalar(scalar) = value { Some(*scalar) } else { None };
    values.iter().map(scalar).collect()
}
