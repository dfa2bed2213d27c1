//! Removes what no result depends on.

use crate::ir::*;
use std::collections::HashSet;

/// Stores to the `dead` buffers count only if this nest loads them again.
pub(super) fn prune(mut nest: Nest, dead: &[BufferId]) -> Nest {
    let mut body = std::mem::take(&mut nest.body);
    let buffers =
        (0..nest.buffers.len()).map(BufferId::new).filter(|buffer| !dead.contains(buffer));
    let (values, spaces) = (vec![false; nest.values.len()], buffers.map(Space::Buffer).collect());
    let mut live = Live { nest: &nest, values, spaces, changed: true };
    while std::mem::take(&mut live.changed) {
        live.mark(&body);
    }
    live.sweep(&mut body);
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
    /// Whether a space has come alive, so that stores already passed must be looked at again.
    changed: bool,
}

impl Live<'_> {
    /// Whether `stmt` matters for its own sake, rather than for what is inside it.
    fn matters(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Let(value) => self.values[value.index()],
            Stmt::Declare(var) => self.spaces.contains(&Space::Var(*var)),
            Stmt::Store(access, _) => self.spaces.contains(&access.space),
            Stmt::Check(_) | Stmt::Exit(_) | Stmt::Loop(_) => true,
            Stmt::If(..) | Stmt::For(_) | Stmt::Scope(..) => false,
        }
    }

    /// Marks what `block` needs, and gives whether any of it is live.
    fn mark(&mut self, block: &[Stmt]) -> bool {
        let mut any = false;
        for stmt in block.iter().rev() {
            let [first, second] = stmt.blocks().map(|inner| self.mark(inner));
            if first || second || self.matters(stmt) {
                any = true;
                self.nest
                    .reads(stmt)
                    .into_iter()
                    .for_each(|value| self.values[value.index()] = true);
                if let Some((access, false)) = self.nest.access_of(stmt) {
                    self.changed |= self.spaces.insert(access.space);
                }
            }
        }
        any
    }

    fn sweep(&self, block: &mut Block) {
        block.retain_mut(|stmt| {
            stmt.blocks_mut().into_iter().for_each(|inner| self.sweep(inner));
            if let Stmt::For(each) = stmt {
                each.reductions
                    .retain(|reduction| self.spaces.contains(&Space::Var(reduction.total)));
            }
            self.matters(stmt) || stmt.blocks().iter().any(|inner| !inner.is_empty())
        });
    }
}
