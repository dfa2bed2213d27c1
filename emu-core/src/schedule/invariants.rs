//! Computes before an inner loop the accurate float functions whose operands it leaves alone. Drivers
//! move other such arithmetic by themselves, but not what has a branch.

use crate::ir::*;
use foldhash::HashSet;

/// Each stays in a register throughout the loop.
const MAX_MOVED: usize = 16;

pub(super) fn move_invariants(nest: Nest) -> Nest {
    let has_some = statements(&nest.body).any(|stmt| !invariants(&nest, stmt).is_empty());
    if has_some { Mover(HashSet::default()).rewrite(nest) } else { nest }
}

/// The definitions in `each` that are to move, in order, if it is a serial loop.
fn invariants(nest: &Nest, each: &Stmt) -> Vec<Value> {
    let is_serial = matches!(each, Stmt::Loop(_) | Stmt::For(For { role: Role::Serial, .. }));
    if !is_serial || !each.statements().any(|stmt| nest.is_slow(stmt)) {
        return Vec::new();
    }
    let (mut changing, mut steady) = (HashSet::default(), Vec::new());
    for stmt in each.statements() {
        let is_steady = nest.is_repeatable(stmt)
            && nest.reads(stmt).iter().all(|read| !changing.contains(read));
        match *stmt {
            Stmt::Let(value)
                if is_steady && matches!(nest.def(value), Def::Op(..) | Def::Load(_)) =>
            {
                steady.push(value)
            }
            Stmt::Let(value)
            | Stmt::Atomic(Atomic { old: value, .. })
            | Stmt::For(For { index: value, .. }) => _ = changing.insert(value),
            _ => {}
        }
    }
    let slow = steady.iter().copied().filter(|value| nest.is_slow(&Stmt::Let(*value)));
    let mut wanted: HashSet<Value> = slow.take(MAX_MOVED).collect();
    for value in steady.iter().rev() {
        if wanted.contains(value) {
            wanted.extend(nest.def(*value).operands());
        }
    }
    steady.retain(|value| wanted.contains(value));
    steady
}

/// Has the definitions that have moved.
struct Mover(HashSet<Value>);

impl Rewrite for Mover {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        for value in invariants(b, stmt).into_iter().filter(|value| self.0.insert(*value)) {
            let def = match b.def(value).map(|operand| names.value(operand)) {
                // What was proved of it holds only where it stood.
                Def::Load(access) => Def::Load(Access { valid: b.bool(false), ..access }),
                def => def,
            };
            names.redefine(b, value, def);
        }
        if !matches!(stmt, Stmt::Let(value) if self.0.contains(value)) {
            self.copy(b, names, stmt);
        }
    }
}
