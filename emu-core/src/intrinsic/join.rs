//! Picks the `|` that packs narrow values into a word.
//!
//! The usual one hides its operands from NVIDIA's compiler, which can get a swap of two bytes wrong.
//! That slows packing, and is needless if the parts cannot be bytes of one value.

use super::Method;
use crate::ir::*;
use std::collections::BTreeSet;

pub(crate) fn join_for(nest: &Nest, parts: &[Value]) -> Op {
    let sources: Option<BTreeSet<Value>> = parts.iter().map(|part| source(nest, *part)).collect();
    match sources {
        Some(distinct) if distinct.len() == parts.len() => {
            Op::Method(Method::named("join", 2).expect("it is in the table"))
        }
        _ => Op::Or,
    }
}

/// The arithmetic whose result `value` has its bits from. `None` if a driver might trace them further.
fn source(nest: &Nest, value: Value) -> Option<Value> {
    let Def::Op(op, operands) = nest.def(value) else { return None };
    let is_fixed = |operand: &&Value| matches!(nest.def(**operand), Def::Const(_));
    let varying: Vec<Value> = operands.iter().filter(|own| !is_fixed(own)).copied().collect();
    let is_shift =
        operands.iter().any(|own| nest.number(*own).is_some_and(|n| n.count_ones() == 1));
    match (op, &varying[..]) {
        (Op::Cast(_), [from]) if nest.ty(*from).is_float() => Some(value),
        (Op::Word(_) | Op::Cast(_) | Op::Shl | Op::Shr | Op::And, [from]) => source(nest, *from),
        (Op::Mul | Op::Div | Op::Rem, [from]) if is_shift => source(nest, *from),
        (Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Rem | Op::Min | Op::Max, _) => Some(value),
        (Op::Method(method), _)
            if method.name() == "clamp" || method.name().starts_with("saturating_") =>
        {
            Some(value)
        }
        _ => None,
    }
}
