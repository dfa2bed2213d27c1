//! Works out from an inner loop's index the variables that only count its passes, as `at += 1` does.
//! The passes then no longer wait for each other, and their indices are affine.
//!
//! A `while` that counts up to a bound by ones first becomes a `for`.

use crate::ir::*;
use foldhash::{HashMap, HashSet};

pub(super) fn resolve_counters(nest: Nest) -> Nest {
    let is_increment = |stmt: &Stmt| step_of(&nest, stmt).is_some();
    let has_some = statements(&nest.body).any(is_increment);
    if has_some { Counters::default().rewrite(nest) } else { nest }
}

/// A store of `load` plus or minus `amount` to the integer variable that that was loaded from.
#[derive(Clone, Copy)]
struct Step {
    var: Var,
    load: Value,
    op: Op,
    amount: Value,
}

fn step_of(nest: &Nest, stmt: &Stmt) -> Option<Step> {
    let Stmt::Store(access @ Access { space: Space::Var(var), .. }, sum) = stmt else {
        return None;
    };
    let Def::Op(op @ (Op::Add | Op::Sub), both) = nest.def(*sum) else { return None };
    let Variable { ty, len, is_address, .. } = *nest.var(*var);
    let is_plain = ty.is_integer() && len == 1 && !is_address && nest.is_true(access.valid);
    (is_plain && *nest.def(both[0]) == Def::Load(*access)).then(|| Step {
        var: *var,
        load: both[0],
        op: *op,
        amount: both[1],
    })
}

/// What each pass of `body` does to `var`, if that is only to add amounts that are not `changing`.
fn steps(nest: &Nest, body: &[Stmt], var: Var, changing: &HashSet<Value>) -> Option<Vec<Step>> {
    let stores = |stmt: &Stmt| nest.stored(std::slice::from_ref(stmt)).contains(&Space::Var(var));
    let stretches = body.split_inclusive(stores).filter(|own| own.last().is_some_and(stores));
    let steps = stretches.map(|own| {
        let step = step_of(nest, own.last()?)?;
        let is_fresh = own.iter().any(|stmt| matches!(stmt, Stmt::Let(load) if *load == step.load));
        (is_fresh && !changing.contains(&step.amount)).then_some(step)
    });
    steps.collect::<Option<_>>().filter(|_| declared(body).all(|own| own != var))
}

/// Whether the value of `var` matters in `body` to anything but those `steps` and their checks.
fn is_used(nest: &Nest, body: &[Stmt], var: Var, steps: &[Step]) -> bool {
    let is_own = |value: Value| matches!(nest.def(value), Def::Load(access) if access.space == Space::Var(var));
    statements(body).any(|stmt| {
        let reads = nest.reads(stmt);
        let is_step = steps.iter().any(|own| reads[..] == [own.load, own.amount]);
        !is_step && reads.into_iter().any(is_own)
    })
}

fn changing(nest: &Nest, index: Option<Value>, body: &[Stmt]) -> HashSet<Value> {
    let Changing { moving, unknown } = nest.changing(index, body);
    moving.into_iter().chain(unknown).collect()
}

#[derive(Default)]
struct Counters {
    is_inner: bool,
    /// What the straight code before this place has stored in variables.
    latest: HashMap<Var, Value>,
}

impl Rewrite for Counters {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let is_inner = self.is_inner;
        self.is_inner |= stmt.is_loop();
        let before =
            if stmt.is_loop() { std::mem::take(&mut self.latest) } else { HashMap::default() };
        match stmt {
            Stmt::For(each @ For { role: Role::Serial, .. }) if is_inner => {
                let header = names.header(b, each);
                let body = self.block(b, names, &each.body);
                add_resolved(b, For { body, ..header });
            }
            Stmt::Loop(body) => {
                let body = self.block(b, names, body);
                add_counted(b, body, &before);
            }
            _ => self.copy(b, names, stmt),
        }
        self.is_inner = is_inner;
        match (stmt, b.any_access_of(stmt)) {
            (Stmt::Store(Access { space: Space::Var(var), valid, .. }, value), _)
                if b.is_true(*valid) =>
            {
                self.latest.insert(names.var(*var), names.value(*value));
            }
            (_, Some((_, true))) => self.latest.clear(),
            _ => {}
        }
    }

    fn block(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) -> Block {
        let block = b.block(|b| self.statements(b, names, block));
        self.latest.clear();
        block
    }
}

/// `value` as it is before the loop, given what the loop `defines`.
fn ahead(b: &mut Builder, value: Value, defines: &[Stmt]) -> Value {
    let mut names = Renames::default();
    let mut wanted = HashSet::from_iter([value]);
    let own: Vec<&Stmt> = statements(defines).collect();
    let needed = own.iter().rev().filter(|stmt| {
        let is_wanted = matches!(stmt, Stmt::Let(own) if wanted.contains(own));
        wanted.extend(b.reads(stmt).into_iter().filter(|_| is_wanted));
        is_wanted
    });
    for stmt in needed.collect::<Vec<_>>().into_iter().rev() {
        ().copy(b, &mut names, stmt);
    }
    names.value(value)
}

/// Adds a loop over `body`, which is a `for` if that starts by testing a counter.
fn add_counted(b: &mut Builder, body: Block, known: &HashMap<Var, Value>) {
    let Some((var, bound, leave)) = test_of(b, &body) else { return b.push(Stmt::Loop(body)) };
    let start = known.get(&var).copied().unwrap_or_else(|| b.get(var));
    let end = ahead(b, bound, &body);
    let index = b.value(Def::Index, b.ty(start));
    let Some((Stmt::If(test, pass, _), before)) = body.split_last() else {
        unreachable!("it ends in its test")
    };
    let body = b.block(|b| {
        let mut names = Renames::default();
        names.values.insert(*test, b.bool(true));
        Given([*test].into_iter().collect()).statements(b, &mut names, &[before, pass].concat());
    });
    add_resolved(b, For::serial(index, start, end, body));
    b.push(Stmt::Exit(leave));
}

/// The counter, the bound and the exit of a loop that is `while counter < bound { …; counter += 1 }`.
fn test_of(nest: &Nest, body: &[Stmt]) -> Option<(Var, Value, Label)> {
    let (Stmt::If(test, pass, end), before) = body.split_last()? else { return None };
    let ([Stmt::Exit(leave)], Def::Op(Op::Lt, both)) = (&end[..], nest.def(*test)) else {
        return None;
    };
    let Def::Load(Access { space: Space::Var(var), .. }) = *nest.def(both[0]) else { return None };
    let changing = changing(nest, None, body);
    let [step] = steps(nest, pass, var, &changing)?[..] else { return None };
    let defines = |value| before.iter().any(|stmt| matches!(stmt, Stmt::Let(own) if *own == value));
    let is_counted = (step.op, nest.number(step.amount)) == (Op::Add, Some(1))
        && before.iter().all(|stmt| matches!(stmt, Stmt::Let(_)))
        && defines(both[0])
        && !changing.contains(&both[1]);
    is_counted.then_some((var, both[1], *leave))
}

/// Where a counter starts, and what each pass adds to it or takes away.
struct Course {
    first: Value,
    steps: Vec<(Op, Value)>,
}

impl Course {
    fn after(&self, b: &mut Builder, passes: Value) -> Value {
        let (ty, passes) = (b.ty(self.first), b.cast(passes, b.ty(self.first)));
        let [up, down] = [Op::Add, Op::Sub].map(|op| {
            let amounts = self.steps.iter().filter(|step| step.0 == op);
            let sum = amounts.fold(b.int(ty, 0), |sum, (_, own)| b.op(Op::Add, &[sum, *own]));
            b.op(Op::Mul, &[passes, sum])
        });
        let distance = b.op(Op::Add, &[self.first, up]);
        b.op(Op::Sub, &[distance, down])
    }
}

/// Adds `each`, with a variable of each pass's own in place of every counter. The counter itself gets
/// its last value beforehand, so that the loop still ends its block.
fn add_resolved(b: &mut Builder, each: For) {
    let (changing, ends) = (changing(b, Some(each.index), &each.body), escapes(&each.body));
    let stepped = each.body.iter().filter_map(|stmt| Some(step_of(b, stmt)?.var));
    let counters = std::collections::BTreeSet::from_iter(stepped).into_iter().filter_map(|var| {
        let steps = steps(b, &each.body, var, &changing)?;
        // The number of passes over a whole type wraps.
        let is_exact = !each.inclusive || b.ty(each.index).is_wide() || !b.var(var).ty.is_wide();
        // One that nothing uses is a sum, unless it says where the loop has ended.
        let matters = !ends.is_empty() || is_used(b, &each.body, var, &steps);
        (is_exact && matters).then_some((var, steps))
    });
    let counters: Vec<_> = counters.collect();
    if counters.is_empty() {
        return b.push(Stmt::For(each));
    }
    let passes = super::grid::iterations(b, &Renames::default(), &each);
    let counters = counters.into_iter().map(|(var, steps)| {
        let first = b.get(var);
        let steps = steps.iter().map(|own| (own.op, ahead(b, own.amount, &each.body)));
        let course = Course { first, steps: steps.collect() };
        let last = course.after(b, passes);
        b.set(var, last);
        (var, course)
    });
    let counters: Vec<_> = counters.collect();
    let body = b.block(|b| {
        let (mut names, mut copies) = (Renames::default(), Vec::new());
        let both = [each.index, each.start].map(|own| b.cast(own, b.ty(passes)));
        let ordinal = b.op(Op::Sub, &both);
        for (var, course) in counters {
            let (own, now) = (b.declare_like(var), course.after(b, ordinal));
            b.set(own, now);
            names.vars.insert(var, own);
            copies.push((var, own));
        }
        Leaving { ends, copies }.statements(b, &mut names, &each.body);
    });
    b.push(Stmt::For(For { body, ..each }));
}

/// Gives each counter the value of a pass's copy, where that pass `ends` the loop early.
struct Leaving {
    ends: Vec<Label>,
    copies: Vec<(Var, Var)>,
}

impl Rewrite for Leaving {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if matches!(stmt, Stmt::Exit(label) if self.ends.contains(label)) {
            for (counter, copy) in &self.copies {
                let count = b.get(*copy);
                b.set(*counter, count);
            }
        }
        self.copy(b, names, stmt);
    }
}
