//! Hides from the analyses the launch values that only feed arithmetic, such as a seed or the number
//! of a step. Launches that differ only in those then share a plan.

use crate::analyse::ancestors;
use crate::ir::*;
use crate::link::Linked;

pub(super) fn hide_mere_operands(mut linked: Linked) -> Linked {
    let Linked { nest, loops, .. } = &linked;
    let blocks = || loops.iter().chain(nest.monoids.iter().map(|monoid| &monoid.body));
    let all: Vec<&Stmt> = blocks().flat_map(|block| statements(block)).collect();
    let mut open = Vec::new();
    for stmt in &all {
        match (stmt, nest.access_of(stmt)) {
            (_, Some((access, _))) => open.extend([access.address, access.valid]),
            (Stmt::Check(check), _) => open.push(check.ok),
            (Stmt::Let(_), _) => {}
            _ => open.extend(nest.reads(stmt)),
        }
    }
    let mut steering = ancestors(nest, &all, open);
    // The analyses follow a float only if it is cast to an integer, which a later pass may bring about.
    let truncated: Vec<Value> = nest
        .values
        .iter()
        .filter_map(|info| match &info.def {
            Def::Op(Op::Cast(to), operand) if to.is_integer() => Some(operand[0]),
            _ => None,
        })
        .collect();
    steering.retain(|value| !nest.ty(*value).is_float() || truncated.contains(value));
    for (value, info) in (0..).map(Value::new).zip(&mut linked.nest.values) {
        if let (Def::Param(Param::Field(id, at)), false) = (&info.def, steering.contains(&value)) {
            info.def = Def::Param(Param::Opaque(*id, *at));
        }
    }
    linked
}
