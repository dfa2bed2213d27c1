//! Finds the stores that accumulate, such as `s += v`, `s = s.max(v)` and `flag = true`.

use crate::ir::*;
use std::collections::HashMap;

/// A store of what was there combined with something else. Nothing else sees either value.
#[derive(Debug)]
pub(super) struct Update {
    pub access: Access,
    /// Associative and commutative. Subtraction counts as `Add`.
    pub op: Op,
    /// From the value stored back to the one loaded, if any.
    pub chain: Vec<Value>,
    /// The chain's overflow checks.
    pub checks: Vec<SiteId>,
}

/// The updates in `block`, at any depth.
pub(super) fn updates(nest: &Nest, block: &[Stmt]) -> Vec<Update> {
    let mut finder =
        Finder { nest, uses: HashMap::new(), checks: HashMap::new(), found: Vec::new() };
    for value in statements(block).flat_map(|stmt| nest.reads(stmt)) {
        *finder.uses.entry(value).or_default() += 1;
    }
    for stmt in statements(block) {
        if let Stmt::Check(check) = stmt
            && let Def::Op(Op::Not, fails) = nest.def(check.ok)
            && let Def::Op(test, operands) = nest.def(fails[0])
            && let Some(op) =
                test.name().and_then(|name| Op::named(name.strip_suffix("_overflows")?, 2))
            && finder.uses(check.ok) == 1
            && finder.uses(fails[0]) == 1
        {
            finder.checks.insert(Def::Op(op, operands.clone()), check.site);
        }
    }
    finder.block(block);
    finder.found
}

struct Finder<'a> {
    nest: &'a Nest,
    uses: HashMap<Value, u32>,
    /// The overflow check of each operation that has one.
    checks: HashMap<Def, SiteId>,
    found: Vec<Update>,
}

impl Finder<'_> {
    fn uses(&self, value: Value) -> u32 {
        self.uses.get(&value).copied().unwrap_or(0)
    }

    fn block(&mut self, block: &[Stmt]) {
        // The loads of this block whose memory has not been stored to since.
        let mut fresh: Vec<(Value, Access)> = Vec::new();
        for stmt in block {
            match (stmt, self.nest.access_of(stmt)) {
                (Stmt::Let(value), Some((access, _))) => fresh.push((*value, *access)),
                (Stmt::Store(access, value), _) => {
                    let same = |other: &Access| {
                        (other.space, other.address) == (access.space, access.address)
                    };
                    let loads: Vec<Value> =
                        fresh.extract_if(.., |load| same(&load.1)).map(|load| load.0).collect();
                    self.found.extend(self.update(*access, *value, &loads));
                }
                _ => {
                    for inner in stmt.blocks() {
                        self.block(inner);
                        let stored = self.nest.stored(inner);
                        fresh.retain(|(_, access)| !stored.contains(&access.space));
                    }
                }
            }
        }
    }

    fn update(&self, access: Access, stored: Value, loads: &[Value]) -> Option<Update> {
        let mut update = Update { access, op: Op::Or, chain: Vec::new(), checks: Vec::new() };
        if let (Scalar::Bool, Some(truth)) = (self.nest.ty(stored), self.nest.number(stored)) {
            return Some(Update {
                op: if truth == 0 { Op::And } else { Op::Or },
                chain: vec![stored],
                ..update
            });
        }
        update.op = accumulation(self.nest.def(stored))?.0;
        (self.uses(stored) == 1 && self.reaches(stored, loads, &mut update)).then(|| {
            update.chain.reverse();
            update
        })
    }

    /// Whether `value` is one of `loads` combined by the update's operation alone.
    fn reaches(&self, value: Value, loads: &[Value], update: &mut Update) -> bool {
        let def = self.nest.def(value);
        let check = self.checks.get(def);
        let reached = loads.contains(&value)
            || accumulation(def).is_some_and(|(op, running)| {
                let is_private =
                    |operand: &&Value| self.uses(**operand) == 1 + u32::from(check.is_some());
                op == update.op
                    && running.iter().filter(is_private).any(|v| self.reaches(*v, loads, update))
            });
        if reached {
            update.chain.push(value);
            update.checks.extend(check);
        }
        reached
    }
}

/// How `def` accumulates, and the operands that can be the running value.
fn accumulation(def: &Def) -> Option<(Op, &[Value])> {
    let Def::Op(op, operands) = def else { return None };
    match op {
        Op::Add | Op::Mul | Op::Min | Op::Max | Op::And | Op::Or | Op::Xor => Some((*op, operands)),
        Op::Sub => Some((Op::Add, &operands[..1])),
        _ if op.name() == Some("mul_add") => Some((Op::Add, &operands[2..])),
        _ => None,
    }
}

/// Marks the running values of what a loop only accumulates into, which may be regrouped.
pub(crate) fn mark_accumulations(mut nest: Nest) -> Nest {
    let mut running = Vec::new();
    for body in statements(&nest.body).filter(|stmt| stmt.is_loop()).map(|stmt| stmt.blocks()[0]) {
        let updates = updates(&nest, body);
        let is_update = |value: &Value| updates.iter().any(|update| update.chain.contains(value));
        let seen = statements(body).filter_map(|stmt| match (stmt, nest.access_of(stmt)) {
            (Stmt::Declare(var), _) => Some(Space::Var(*var)),
            (Stmt::Let(value) | Stmt::Store(_, value), Some((access, _))) => {
                (!is_update(value)).then_some(access.space)
            }
            _ => None,
        });
        let seen: Vec<Space> = seen.collect();
        let private = updates.iter().filter(|update| !seen.contains(&update.access.space));
        running.extend(private.flat_map(|update| update.chain.clone()));
    }
    running.into_iter().for_each(|value| nest.values[value.index()].accumulates = true);
    nest
}
