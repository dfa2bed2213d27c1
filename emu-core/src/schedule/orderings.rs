//! Asks a three-way comparison's own conditions what a test of its `Ordering` would. Drivers cannot,
//! since the steps that make a number of those are hidden from them.

use crate::ir::*;

/// An `Ordering` is at most this many operations from its conditions.
const MAX_DEPTH: u32 = 4;

pub(super) fn simplify_orderings(nest: Nest) -> Nest {
    let has_some = statements(&nest.body).any(|stmt| conditions(&nest, stmt).is_some());
    if has_some { Orderings.rewrite(nest) } else { nest }
}

/// The comparison that `stmt` defines, if it is of constants and two conditions, and those.
fn conditions(nest: &Nest, stmt: &Stmt) -> Option<(Value, [Value; 2])> {
    let Stmt::Let(value) = *stmt else { return None };
    let Def::Op(op, both) = nest.def(value) else { return None };
    (op.is_comparison() && nest.ty(both[0]).is_integer()).then_some(())?;
    let (mut open, mut found) = (vec![(both[0], 0), (both[1], 0)], Vec::new());
    while let Some((value, depth)) = open.pop() {
        match nest.def(value) {
            _ if nest.number(value).is_some() || found.contains(&value) => {}
            _ if nest.ty(value) == Scalar::Bool => found.push(value),
            Def::Op(Op::Add | Op::Sub | Op::Cast(_), operands) if depth < MAX_DEPTH => {
                open.extend(operands.iter().map(|own| (*own, depth + 1)))
            }
            _ => return None,
        }
    }
    Some((value, found.try_into().ok()?))
}

/// What `value` is where the `conditions` have these `truths`.
fn outcome(nest: &Nest, value: Value, conditions: [Value; 2], truths: [bool; 2]) -> Option<i128> {
    let given = conditions.iter().position(|own| *own == value).map(|at| truths[at].into());
    given
        .or(nest.number(value))
        .or_else(|| evaluate(nest, value, |own| outcome(nest, own, conditions, truths)))
}

struct Orderings;

impl Rewrite for Orderings {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let table = conditions(b, stmt).and_then(|(value, both)| {
            let cases = [[false, false], [false, true], [true, false], [true, true]];
            let holds =
                cases.into_iter().map(|own| Some((own, outcome(b, value, both, own)? != 0)));
            Some((value, both, holds.collect::<Option<Vec<_>>>()?))
        });
        let Some((value, both, table)) = table else { return self.copy(b, names, stmt) };
        let any =
            table.iter().filter(|(_, holds)| *holds).fold(b.bool(false), |any, (truths, _)| {
                let sides = [0, 1].map(|k| {
                    let condition = names.value(both[k]);
                    if truths[k] { condition } else { b.not(condition) }
                });
                let all = b.op(Op::And, &sides);
                b.op(Op::Or, &[any, all])
            });
        names.values.insert(value, any);
    }
}
