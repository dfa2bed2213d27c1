//! Runs a short loop of arithmetic several passes at a time, and tests for its exit only between
//! those batches. Passes after the exit still run, but change nothing that is read afterwards.

use crate::ir::*;
use std::collections::HashMap;

/// In a longer loop the test of the exit costs little, and passes that are wasted cost much.
const MAX_STATEMENTS: usize = 48;

pub(super) fn batch(nest: Nest, passes: u32) -> Nest {
    if passes < 2 || !statements(&nest.body).any(|stmt| can_batch(&nest, stmt)) {
        return nest;
    }
    Batcher { passes, loads: loads(&nest, &nest.body), declared: Vec::new() }.rewrite(nest)
}

fn can_batch(nest: &Nest, stmt: &Stmt) -> bool {
    let body = match stmt {
        Stmt::For(each @ For { role: Role::Serial, inclusive: false, .. })
            if nest.ty(each.index).bits() >= 32 =>
        {
            &each.body
        }
        Stmt::Loop(body) => body,
        _ => return false,
    };
    let is_cheap = |stmt: &Stmt| match (stmt, nest.access_of(stmt)) {
        (_, Some((access, _))) => matches!(access.space, Space::Var(var) if nest.var(var).len == 1),
        (Stmt::Let(value), _) => match nest.def(*value) {
            Def::Op(Op::Div | Op::Rem, both) => nest.number(both[1]).is_some(),
            Def::Op(op @ Op::Method(_), _) => matches!(op.name(), Some("abs" | "mul_add")),
            def => matches!(def, Def::Op(..)),
        },
        _ => matches!(stmt, Stmt::Declare(_) | Stmt::If(..) | Stmt::Exit(_)),
    };
    escapes(body).len() == 1
        && statements(body).all(is_cheap)
        && statements(body).count() <= MAX_STATEMENTS
}

/// How many loads `block` has from each space.
fn loads(nest: &Nest, block: &[Stmt]) -> HashMap<Space, usize> {
    let mut loads = HashMap::new();
    for (access, _) in
        statements(block).filter_map(|stmt| nest.access_of(stmt)).filter(|(_, stores)| !stores)
    {
        *loads.entry(access.space).or_default() += 1;
    }
    loads
}

struct Batcher {
    passes: u32,
    loads: HashMap<Space, usize>,
    /// The variables declared in this pass of the innermost open loop.
    declared: Vec<Space>,
}

impl Rewrite for Batcher {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            _ if can_batch(b, stmt) => self.run(b, names, stmt),
            Stmt::Declare(var) => {
                self.declared.push(Space::Var(*var));
                self.copy(b, names, stmt);
            }
            _ if stmt.is_loop() => {
                let around = std::mem::take(&mut self.declared);
                self.copy(b, names, stmt);
                self.declared = around;
            }
            _ => self.copy(b, names, stmt),
        }
    }
}

/// A variable that each pass raises by one at most, and that ends the loop at a bound. One test
/// before a batch does for all its passes, and the loop as it was makes the last few.
struct Counter {
    var: Var,
    bound: Value,
    /// The condition in the loop's body, unless the loop counts by itself.
    test: Option<Value>,
}

impl Counter {
    fn of(b: &mut Builder, names: &Renames, stmt: &Stmt) -> Option<Counter> {
        if let Stmt::For(each) = stmt {
            let var = b.declare("pass", b.ty(each.index));
            b.set(var, names.value(each.start));
            return Some(Counter { var, bound: names.value(each.end), test: None });
        }
        let defined = || {
            stmt.statements()
                .filter_map(|stmt| if let Stmt::Let(value) = stmt { Some(*value) } else { None })
        };
        defined().find_map(|test| {
            let Def::Op(Op::Lt, both) = b.def(test) else { return None };
            let Def::Load(Access { space: space @ Space::Var(var), .. }) = *b.def(both[0]) else {
                return None;
            };
            let mut stored = stmt.statements().filter_map(|stmt| match stmt {
                Stmt::Store(access, value) if access.space == space => Some(*value),
                _ => None,
            });
            let is_next = |value| match b.def(value) {
                Def::Op(Op::Add, terms) => terms[0] == both[0] && b.number(terms[1]) == Some(1),
                _ => false,
            };
            let is_local = declared(std::slice::from_ref(stmt)).any(|own| own == var);
            let counts = stored.next().is_some_and(is_next) && stored.next().is_none() && !is_local;
            // What is loaded before the loop starts is not the counter's latest value.
            let is_bounded =
                defined().any(|value| value == both[0]) && defined().all(|value| value != both[1]);
            (counts && is_bounded).then(|| Counter {
                var: names.var(var),
                bound: names.value(both[1]),
                test: Some(test),
            })
        })
    }

    /// The least value at which it has no room for `passes` more.
    fn limit(&self, b: &mut Builder, passes: u32) -> Value {
        let others = b.int(b.ty(self.bound), passes - 1);
        b.method("saturating_sub", &[self.bound, others])
    }
}

impl Batcher {
    fn run(&self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let (body, counter, rest) = (stmt.blocks()[0], Counter::of(b, names, stmt), b.label());
        let mut scratch = loads(b, body);
        scratch.retain(|space, count| self.declared.contains(space) && self.loads[space] == *count);
        let limit = counter.as_ref().map(|counter| (counter.var, counter.limit(b, self.passes)));
        let (running, always) = (b.declare("is_running", Scalar::Bool), b.bool(true));
        b.set(running, always);
        let batch = b.block(|b| {
            let mut goes_on = b.get(running);
            if let Some((var, limit)) = limit {
                let now = b.get(var);
                let has_room = b.op(Op::Lt, &[now, limit]);
                goes_on = b.and(goes_on, has_room);
            }
            b.branch(goes_on, Vec::new(), vec![Stmt::Exit(rest)]);
            let mut passes = Passes {
                is_running: always,
                scratch: scratch.into_keys().collect(),
                counter: counter.as_ref(),
            };
            for _ in 0..self.passes {
                if let (Stmt::For(each), Some(Counter { var, .. })) = (stmt, &counter) {
                    let index = b.get(*var);
                    let next = b.op_by(Op::Add, index, 1);
                    b.set(*var, next);
                    names.values.insert(each.index, index);
                }
                passes.run(b, names, body, always);
            }
            b.set(running, passes.is_running);
        });
        b.scope(rest, vec![Stmt::Loop(batch)]);
        let (is_running, leave) =
            (b.get(running), ().block(b, names, &[Stmt::Exit(escapes(body)[0])]));
        b.branch(is_running, Vec::new(), leave);
        match (stmt, counter) {
            (Stmt::For(each), Some(counter)) => {
                let start = b.get(counter.var);
                ().copy(b, names, &Stmt::For(For { start, ..each.clone() }));
            }
            (_, Some(_)) => ().copy(b, names, stmt),
            (_, None) => {}
        }
    }
}

/// The passes of one batch, with no branches.
struct Passes<'a> {
    /// Whether the plain loop would still be running.
    is_running: Value,
    /// The variables that nothing reads after the loop.
    scratch: Vec<Space>,
    counter: Option<&'a Counter>,
}

impl Passes<'_> {
    /// Runs `block`, which a loop that is still running reaches if `is_reached`.
    fn run(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt], is_reached: Value) {
        for stmt in block {
            match stmt {
                Stmt::Let(value) if self.counter.is_some_and(|own| own.test == Some(*value)) => {
                    _ = names.values.insert(*value, b.bool(true))
                }
                Stmt::Declare(var) => {
                    self.scratch.push(Space::Var(*var));
                    ().copy(b, names, stmt);
                }
                Stmt::Store(access, value) => {
                    let is_scratch = self.scratch.contains(&access.space);
                    let access = names.access(access);
                    let valid = b.and(access.valid, is_reached);
                    let valid = if is_scratch { valid } else { b.and(valid, self.is_running) };
                    if self.counter.is_some_and(|own| Space::Var(own.var) == access.space) {
                        let whole = Access { valid: b.bool(true), ..access };
                        let old = b.define(Def::Load(whole), b.ty(*value));
                        let step = b.cast(valid, b.ty(old));
                        let new = b.op(Op::Add, &[old, step]);
                        b.store(whole, new);
                    } else {
                        b.store_by_select(Access { valid, ..access }, names.value(*value));
                    }
                }
                Stmt::Exit(_) => {
                    let stays = b.not(is_reached);
                    self.is_running = b.and(self.is_running, stays);
                }
                Stmt::If(condition, then, otherwise) => {
                    let (condition, exits) = (names.value(*condition), |side: &Block| {
                        matches!(side.last(), Some(Stmt::Exit(_)))
                    });
                    let mut sides = [(then, condition), (otherwise, b.not(condition))];
                    sides.sort_by_key(|(side, _)| !exits(side));
                    let [first, second] = sides.map(|(_, is_taken)| b.and(is_reached, is_taken));
                    self.run(b, names, sides[0].0, first);
                    // A loop that is still running has not taken a side that exits.
                    self.run(
                        b,
                        names,
                        sides[1].0,
                        if exits(sides[0].0) { is_reached } else { second },
                    );
                }
                _ => ().copy(b, names, stmt),
            }
        }
    }
}
