//! Finds the stores that accumulate, such as `s += v`, `s = s.max(v)` and `flag = true`.

use crate::ir::*;
use std::cell::Cell;
use std::collections::HashMap;

/// A store of what was there combined with something else.
#[derive(Debug)]
pub(super) struct Update {
    pub access: Access,
    /// Associative and commutative. Subtraction counts as `Add`.
    pub op: Op,
    /// From the value stored back to the one loaded, if any.
    pub chain: Vec<Value>,
    /// The conditions of the chain's overflow checks. Sites would not do: unrolled copies share one.
    pub checks: Vec<Value>,
    /// The stores to its space between its load and its own. It is no update if they may meet it.
    pub crossed: Vec<Access>,
    /// Whether anything else uses a value of the chain.
    pub is_seen: bool,
}

impl Update {
    /// Whether it is a sum with every step checked, so that its wraps can be counted instead.
    pub fn can_count(&self) -> bool {
        self.op == Op::Add && self.checks.len() + 1 == self.chain.len()
    }

    /// What the chain combines with the running value.
    pub fn inputs(&self, nest: &Nest) -> Vec<Value> {
        let steps = self.chain.windows(2).flat_map(|step| {
            let mut operands = nest.def(step[0]).operands();
            operands.remove(
                operands.iter().position(|operand| *operand == step[1]).expect("it is a chain"),
            );
            operands
        });
        steps.collect()
    }
}

/// The updates in `block`, at any depth.
pub(super) fn updates(nest: &Nest, block: &[Stmt]) -> Vec<Update> {
    let mut finder = Finder {
        nest,
        uses: HashMap::new(),
        checks: HashMap::new(),
        found: Vec::new(),
        budget: Cell::new(0),
    };
    for value in statements(block).flat_map(|stmt| nest.reads(stmt)) {
        *finder.uses.entry(value).or_default() += 1;
    }
    finder.block(block);
    finder.found
}

struct Finder<'a> {
    nest: &'a Nest,
    uses: HashMap<Value, u32>,
    /// The overflow check of each operation that has one in the current block.
    checks: HashMap<Def, Value>,
    found: Vec<Update>,
    /// The values that the current store's search may still visit.
    budget: Cell<u32>,
}

impl Finder<'_> {
    fn uses(&self, value: Value) -> u32 {
        self.uses.get(&value).copied().unwrap_or(0)
    }

    /// The operation whose overflow `check` tests for, if nothing else uses the test.
    fn checked(&self, check: &Check) -> Option<Def> {
        let Def::Op(Op::Not, fails) = self.nest.def(check.ok) else { return None };
        let Def::Op(test, operands) = self.nest.def(fails[0]) else { return None };
        let op = Op::named(test.name()?.strip_suffix("_overflows")?, 2)?;
        (self.uses(check.ok) == 1 && self.uses(fails[0]) == 1)
            .then(|| Def::Op(op, operands.clone()))
    }

    fn block(&mut self, block: &[Stmt]) {
        let around = std::mem::take(&mut self.checks);
        // The loads of this block whose address has not been stored to since, and all its stores.
        let (mut fresh, mut stores) = (Vec::<(Value, Access, usize)>::new(), Vec::<Access>::new());
        for stmt in block {
            match (stmt, self.nest.access_of(stmt)) {
                (Stmt::Let(value), Some((access, _))) => {
                    fresh.push((*value, *access, stores.len()))
                }
                (Stmt::Check(check), _) => {
                    self.checks.extend(self.checked(check).map(|def| (def, check.ok)));
                }
                (Stmt::Store(access, value), _) => {
                    let same = |other: &Access| {
                        (other.space, other.address) == (access.space, access.address)
                    };
                    let loads: Vec<_> = fresh.extract_if(.., |load| same(&load.1)).collect();
                    let values: Vec<Value> = loads.iter().map(|load| load.0).collect();
                    if let Some(mut update) = self.update(*access, *value, &values) {
                        let load = loads.iter().find(|load| update.chain.last() == Some(&load.0));
                        let since = load.iter().flat_map(|load| &stores[load.2..]);
                        update.crossed.extend(since.filter(|other| other.space == access.space));
                        self.found.push(update);
                    }
                    stores.push(*access);
                }
                _ => {
                    for inner in stmt.blocks() {
                        self.block(inner);
                        let stored = self.nest.stored(inner);
                        fresh.retain(|(_, access, _)| !stored.contains(&access.space));
                        // A sum that may not be stored must not count towards the total's overflow.
                        if !self.checks.is_empty()
                            && !escapes(std::slice::from_ref(stmt)).is_empty()
                        {
                            self.checks.clear();
                        }
                    }
                }
            }
        }
        self.checks = around;
    }

    fn update(&self, access: Access, stored: Value, loads: &[Value]) -> Option<Update> {
        let (chain, checks, crossed) = Default::default();
        let mut update = Update { access, op: Op::Or, chain, checks, crossed, is_seen: false };
        if let (Scalar::Bool, Some(truth)) = (self.nest.ty(stored), self.nest.number(stored)) {
            return Some(Update {
                op: if truth == 0 { Op::And } else { Op::Or },
                chain: vec![stored],
                ..update
            });
        }
        update.op = accumulation(self.nest.def(stored))?.0;
        self.budget.set(1024);
        update.is_seen = self.uses(stored) > 1;
        self.reaches(stored, loads, &mut update).then(|| {
            update.chain.reverse();
            update
        })
    }

    /// Whether `value` is one of `loads` combined by the update's operation alone.
    fn reaches(&self, value: Value, loads: &[Value], update: &mut Update) -> bool {
        // Nothing older than the loads comes from them, and a long search would find no reduction.
        if loads.iter().all(|load| value < *load)
            || self.budget.replace(self.budget.get().saturating_sub(1)) == 0
        {
            return false;
        }
        let def = self.nest.def(value);
        let check = self.checks.get(def);
        let reached = loads.contains(&value)
            || accumulation(def).is_some_and(|(op, running)| {
                let mut running = running[..if op == update.op { running.len() } else { 0 }].iter();
                let found = running.find(|operand| self.reaches(**operand, loads, update));
                update.is_seen |= found
                    .is_some_and(|operand| self.uses(*operand) > 1 + u32::from(check.is_some()));
                found.is_some()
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
        let mut updates = updates(&nest, body);
        updates.retain(|update| !update.is_seen);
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
