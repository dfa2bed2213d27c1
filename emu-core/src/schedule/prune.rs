//! Removes what no result depends on.

use crate::ir::*;
use foldhash::HashSet;

/// What counts as a result.
#[derive(Clone, Copy)]
pub(crate) enum Roots<'a> {
    /// Every check, and every buffer but these dead ones.
    AllBut(&'a [BufferId]),
    /// These spaces. A check stays only if something else needs its condition.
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
        changed: true,
    };
    while std::mem::take(&mut live.changed) {
        live.mark(&body);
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
                self.keeps_checks || (!check.prints && self.is_relied_on(check.ok))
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
