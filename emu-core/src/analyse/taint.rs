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

impl Taint {
    pub fn of(
        nest: &Nest,
        block: &[Stmt],
        sources: impl IntoIterator<Item = Value>,
        sealed: Vec<Space>,
    ) -> Taint {
        let mut taint = Taint { values: sources.into_iter().collect(), sealed, ..Taint::default() };
        loop {
            let before = taint.size();
            // Iterations have their own elements, so a store reaches only the loads that can follow it.
            taint.spaces.retain(|space| matches!(space, Space::Var(_)));
            taint.guards.clear();
            taint.walk(nest, block, &mut Vec::new());
            if taint.size() == before {
                return taint;
            }
        }
    }

    fn size(&self) -> usize {
        self.values.len() + self.spaces.len() + self.exits.len()
    }

    fn walk(&mut self, nest: &Nest, block: &[Stmt], guards: &mut Vec<Value>) {
        let around = guards.len();
        for stmt in block {
            let read = nest.reads(stmt).into_iter().find(|value| self.values.contains(value));
            match stmt {
                Stmt::Let(value) => {
                    let is_stale = nest
                        .access_of(stmt)
                        .is_some_and(|(access, _)| self.spaces.contains(&access.space));
                    self.values.extend((read.is_some() || is_stale).then_some(*value));
                }
                Stmt::Store(access, _) => {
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
