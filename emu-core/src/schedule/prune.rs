//! Removes what no result depends on.

use crate::analyse::{Taint, ancestors};
use crate::ir::*;
use foldhash::HashSet;

/// What counts as a result.
#[derive(Clone, Copy)]
pub(crate) enum Roots<'a> {
    /// Every check, and every buffer but these dead ones.
    AllBut(&'a [BufferId]),
    /// These spaces. A check stays only if something else needs its condition, or a loop may.
    Only(&'a [Space]),
}

pub(crate) fn prune(mut nest: Nest, roots: Roots) -> Nest {
    let mut body = std::mem::take(&mut nest.body);
    let spaces = match roots {
        Roots::Only(spaces) => spaces.iter().copied().collect(),
        Roots::AllBut(dead) => (0..nest.buffers.len())
            .map(BufferId::new)
            .filter(|id| !dead.contains(id))
            .map(Space::Buffer)
            .collect(),
    };
    let (values, keeps_checks) =
        (vec![false; nest.values.len()], matches!(roots, Roots::AllBut(_)));
    let mut live = Live {
        nest: &nest,
        values,
        spaces,
        labels: HashSet::default(),
        keeps_checks,
        keeps_panics: false,
        changed: false,
    };
    live.settle(&body);
    // After a failed check, a length or a bound is made up, and its loop might never end.
    if let Roots::Only(kept) = roots
        && let steering = live.steering(&body, kept)
        && !steering.is_empty()
    {
        live.rely_on_checks(&body, &steering);
        let totals = statements(&body).filter_map(|stmt| match (stmt, nest.access_of(stmt)) {
            (Stmt::Let(value), Some((access, _))) if kept.contains(&access.space) => Some(*value),
            _ => None,
        });
        let taint = Taint::of(&nest, &body, totals, Vec::new());
        drop_steered_panics(&nest, &mut body, &taint, false);
        live.keeps_panics = true;
        live.settle(&body);
    }
    retain(&mut body, &mut |stmt| {
        if let Stmt::For(each) = stmt {
            each.reductions
                .retain(|reduction| live.spaces.contains(&Space::Var(reduction.vars[0])));
        }
        live.matters(stmt) || stmt.blocks().iter().any(|inner| !inner.is_empty())
    });
    let stored = nest.stored(&body);
    for (id, buffer) in nest.buffers.iter_mut().enumerate() {
        buffer.written = stored.contains(&Space::Buffer(BufferId::new(id)));
    }
    Nest { body, ..nest }
}

struct Live<'a> {
    nest: &'a Nest,
    values: Vec<bool>,
    spaces: HashSet<Space>,
    /// The scopes that have something live in them.
    labels: HashSet<Label>,
    keeps_checks: bool,
    /// Whether the checks that always fail stay, as an `assert!`'s does in its branch.
    keeps_panics: bool,
    /// Whether something has come alive that statements already passed may depend on.
    changed: bool,
}

impl Live<'_> {
    /// Whether `stmt` matters for its own sake, rather than for what is inside it.
    fn matters(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Let(value) | Stmt::Atomic(Atomic { change: Change::Nothing, old: value, .. }) => {
                self.values[value.index()]
            }
            Stmt::Declare(var) => self.spaces.contains(&Space::Var(*var)),
            Stmt::Store(access, _) => self.spaces.contains(&access.space),
            Stmt::Atomic(Atomic { access, old, .. }) => {
                self.spaces.contains(&access.space) || self.values[old.index()]
            }
            Stmt::Check(check) => {
                self.keeps_checks
                    || (self.keeps_panics && is_panic(self.nest, stmt))
                    || (!check.prints && self.is_relied_on(check.ok))
            }
            Stmt::Exit(label) => self.labels.contains(label),
            Stmt::Fence(_) => self.keeps_checks,
            Stmt::Barrier | Stmt::Product(_) | Stmt::Break => true,
            Stmt::If(..) | Stmt::For(_) | Stmt::Loop(_) | Stmt::Scope(..) => false,
        }
    }

    fn is_relied_on(&self, condition: Value) -> bool {
        self.values[condition.index()] && !self.nest.def(condition).floats()
    }

    fn settle(&mut self, body: &[Stmt]) {
        self.changed = true;
        while std::mem::take(&mut self.changed) {
            self.mark(body);
        }
    }

    fn is_live(&self, block: &[Stmt]) -> bool {
        statements(block).any(|stmt| self.matters(stmt))
    }

    /// What decides how long the live loops run. The `kept` spaces may hold only a part of a total, so
    /// nothing that comes from them counts.
    fn steering(&self, body: &[Stmt], kept: &[Space]) -> HashSet<Value> {
        let (nest, all): (_, Vec<&Stmt>) = (self.nest, statements(body).collect());
        let is_live = |stmt: &&Stmt| self.is_live(std::slice::from_ref(stmt));
        let open = all.iter().copied().filter(|stmt| nest.may_run_on(stmt)).filter(is_live);
        let deciders = open.flat_map(|each| {
            let is_bounded = matches!(each, Stmt::For(own) if !nest.is_endless(own));
            let tests =
                each.statements().filter(move |own| !is_bounded && matches!(own, Stmt::If(..)));
            tests.filter(is_live).chain([each])
        });
        let is_total =
            |value: &Value| matches!(nest.def(*value), Def::Load(own) if kept.contains(&own.space));
        let sources = deciders.map(|stmt| ancestors(nest, &all, nest.reads(stmt).to_vec()));
        sources.filter(|all| !all.iter().any(is_total)).flatten().collect()
    }

    /// Keeps the checks that live code passes, if their conditions come from `steering` values alone.
    fn rely_on_checks(&mut self, block: &[Stmt], steering: &HashSet<Value>) {
        for stmt in block {
            if let Stmt::Check(check) = stmt {
                self.values[check.ok.index()] |=
                    !check.prints && comes_from(self.nest, check.ok, steering, &mut 64);
            }
            for inner in stmt.blocks() {
                if self.is_live(inner) {
                    self.rely_on_checks(inner, steering);
                }
            }
        }
    }

    /// Marks what `block` needs, and gives whether any of it is live.
    fn mark(&mut self, block: &[Stmt]) -> bool {
        let mut any = false;
        for stmt in block.iter().rev() {
            let [first, second] = stmt.blocks().map(|inner| self.mark(inner));
            if !(first || second || self.matters(stmt)) {
                continue;
            }
            any = true;
            self.nest.reads(stmt).into_iter().for_each(|value| self.values[value.index()] = true);
            match (stmt, self.nest.access_of(stmt)) {
                (_, Some((access, false))) => self.changed |= self.spaces.insert(access.space),
                (Stmt::Atomic(own), _) if self.values[own.old.index()] => {
                    self.changed |= self.spaces.insert(own.access.space)
                }
                (Stmt::Scope(label, _), _) => self.changed |= self.labels.insert(*label),
                // Combining needs all of a reduction's variables, even if the loop itself does not.
                (Stmt::For(each), _) => {
                    for vars in each
                        .reductions
                        .iter()
                        .map(|reduction| reduction.vars.iter().copied().map(Space::Var))
                    {
                        if vars.clone().any(|var| self.spaces.contains(&var)) {
                            vars.for_each(|var| self.changed |= self.spaces.insert(var));
                        }
                    }
                }
                _ => {}
            }
        }
        any
    }
}

fn is_panic(nest: &Nest, stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Check(check) if !check.prints && nest.number(check.ok) == Some(0))
}

/// Drops the panics of which the `taint` decides whether they are reached, or what they show.
fn drop_steered_panics(nest: &Nest, block: &mut Block, taint: &Taint, mut is_steered: bool) {
    let is_tainted = |stmt: &Stmt| nest.reads(stmt).iter().any(|own| taint.values.contains(own));
    let escapes_from = |stmt: &Stmt| escapes(std::slice::from_ref(stmt));
    let jumps =
        |stmt: &Stmt| stmt.statements().any(|own| is_tainted(own) && !escapes_from(own).is_empty());
    block.retain_mut(|stmt| {
        let is_axis = matches!(stmt, Stmt::For(For { role: Role::Axis(_), .. }));
        let inside = is_steered || is_tainted(stmt) || (stmt.is_loop() && !is_axis && jumps(stmt));
        stmt.blocks_mut().into_iter().for_each(|own| drop_steered_panics(nest, own, taint, inside));
        is_steered |= jumps(stmt) && !escapes_from(stmt).is_empty();
        !(inside && is_panic(nest, stmt))
    });
}

/// Whether `value` is a short expression of `sources` and launch values.
fn comes_from(nest: &Nest, value: Value, sources: &HashSet<Value>, budget: &mut u32) -> bool {
    *budget = budget.saturating_sub(1);
    match nest.def(value) {
        def if sources.contains(&value) || def.floats() => true,
        Def::Op(_, operands) => {
            *budget > 0 && operands.iter().all(|own| comes_from(nest, *own, sources, budget))
        }
        _ => false,
    }
}
