//! What depends on some values, through arithmetic, variables, memory or control flow.

use crate::ir::*;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub(crate) struct Taint {
    pub values: HashSet<Value>,
    /// For each store, how many tainted conditions and jumps decide whether it happens.
    pub(super) guards: Vec<(Access, usize)>,
    spaces: HashSet<Space>,
    /// The scopes that are left under a tainted condition, with that condition.
    exits: HashMap<Label, Value>,
    /// The spaces whose stores do not taint their loads.
    sealed: Vec<Space>,
}

/// `roots`, and the values that they are computed from, also by way of the stores to variables among
/// `all` statements.
pub(crate) fn ancestors(nest: &Nest, all: &[&Stmt], mut roots: Vec<Value>) -> HashSet<Value> {
    let (mut found, mut vars) = (HashSet::new(), HashSet::new());
    while let Some(value) = roots.pop() {
        if !found.insert(value) {
            continue;
        }
        roots.extend(nest.def(value).operands());
        if let Def::Load(Access { space: space @ Space::Var(var), .. }) = nest.def(value)
            && vars.insert(*var)
        {
            roots.extend(nest.var(*var).table.iter().flat_map(|table| table.iter()));
            roots.extend(all.iter().filter_map(|stmt| match stmt {
                Stmt::Store(access, stored) if access.space == *space => Some(*stored),
                _ => None,
            }));
        }
    }
    found
}

/// Whether a branch among `all` statements depends on how floats round. A driver may fuse products in
/// one copy of them and not in another, so the copies could go different ways.
#[cfg(feature = "backend")]
pub(crate) fn has_rounded_branch(nest: &Nest, all: &[&Stmt]) -> bool {
    let tests = all.iter().filter(|stmt| matches!(stmt, Stmt::If(..)));
    let sources = ancestors(nest, all, tests.flat_map(|stmt| nest.reads(stmt)).collect());
    sources.iter().any(|own| nest.ty(*own).is_float() && matches!(nest.def(*own), Def::Op(..)))
}

impl Taint {
    pub fn of(
        nest: &Nest,
        block: &[Stmt],
        sources: impl IntoIterator<Item = Value>,
        sealed: Vec<Space>,
    ) -> Taint {
        let taint = Taint { values: sources.into_iter().collect(), sealed, ..Taint::default() };
        taint.spread(nest, block, |space| matches!(space, Space::Var(_)))
    }

    /// The same, where no variable carries anything but the `sources` into the next iteration.
    pub fn of_one_iteration(nest: &Nest, block: &[Stmt], sources: HashSet<Value>) -> Taint {
        Taint { values: sources, ..Taint::default() }.spread(nest, block, |_| false)
    }

    fn spread(mut self, nest: &Nest, block: &[Stmt], carries: fn(&Space) -> bool) -> Taint {
        loop {
            let before = self.size();
            // Iterations have their own elements, so a store reaches only the loads that can follow it.
            self.spaces.retain(carries);
            self.guards.clear();
            self.walk(nest, block, &mut Vec::new());
            if self.size() == before {
                return self;
            }
        }
    }

    /// Whether it decides where, or whether, some store to `space` is made.
    pub fn steers(&self, space: Space) -> bool {
        self.guards.iter().any(|(access, guards)| {
            let is_placed =
                [access.address, access.valid].iter().any(|own| self.values.contains(own));
            access.space == space && (*guards > 0 || is_placed)
        })
    }

    fn size(&self) -> usize {
        self.values.len() + self.spaces.len() + self.exits.len()
    }

    fn walk(&mut self, nest: &Nest, block: &[Stmt], guards: &mut Vec<Value>) {
        let around = guards.len();
        for stmt in block {
            let read = nest.reads(stmt).into_iter().find(|value| self.values.contains(value));
            match stmt {
                // Whatever it is given, all threads agree on it.
                Stmt::Let(value) if matches!(nest.def(*value), Def::Broadcast(_)) => {}
                Stmt::Let(value) => {
                    let is_stale = nest
                        .access_of(stmt)
                        .is_some_and(|(access, _)| self.spaces.contains(&access.space));
                    self.values.extend((read.is_some() || is_stale).then_some(*value));
                }
                Stmt::Store(access, _) | Stmt::Atomic(Atomic { access, .. }) => {
                    if let Stmt::Atomic(Atomic { old, .. }) = stmt {
                        let is_stale = read.is_some() || self.spaces.contains(&access.space);
                        self.values.extend(is_stale.then_some(*old));
                    }
                    self.guards.push((*access, guards.len()));
                    if (read.is_some() || !guards.is_empty())
                        && !self.sealed.contains(&access.space)
                    {
                        self.spaces.insert(access.space);
                    }
                }
                Stmt::Exit(label) => self.exits.extend(guards.last().map(|guard| (*label, *guard))),
                _ => {}
            }
            // Whether a loop goes round again, and whether the rest of this block runs, also depend on
            // the jumps out of them.
            let jumps = |taint: &Taint| {
                escapes(std::slice::from_ref(stmt)).iter().find_map(|l| taint.exits.get(l).copied())
            };
            let outside = guards.len();
            guards.extend(read.into_iter().chain(stmt.is_loop().then(|| jumps(self)).flatten()));
            if let Stmt::For(each) = stmt {
                self.values.extend(read.map(|_| each.index));
            }
            loop {
                let before = self.size();
                stmt.blocks().into_iter().for_each(|inner| self.walk(nest, inner, guards));
                if !stmt.is_loop() || self.size() == before {
                    break;
                }
            }
            guards.truncate(outside);
            guards.extend(jumps(self));
        }
        guards.truncate(around);
    }
}
