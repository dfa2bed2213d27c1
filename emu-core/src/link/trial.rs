//! Finds out what some code does, by linking it and throwing the result away. Its text cannot tell,
//! since helpers and references hide what they change.

use super::*;

/// What code may do besides give a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    /// Whether it changes something outside itself.
    pub changes: bool,
    pub prints: bool,
    /// Whether it panics or prints.
    pub checks: bool,
}

impl Effects {
    /// Whether running it twice differs from running it once.
    pub fn add_up(self) -> bool {
        self.changes || self.prints
    }
}

impl Linker {
    pub(super) fn effects<T>(
        &mut self,
        code: impl FnOnce(&mut Linker) -> Eval<T>,
    ) -> Eval<Effects> {
        // The outer trial sees the effects anyway, and each level would double the work.
        if std::mem::replace(&mut self.is_on_trial, true) {
            return Ok(Effects::default());
        }
        let first_var = self.b.vars.len();
        let block = self.block(|linker| code(linker).map(drop));
        self.is_on_trial = false;
        let block = block?;
        let changes = statements(&block).any(|stmt| match (stmt, self.b.any_access_of(stmt)) {
            // A sketch only guesses that a helper writes its receiver, or that an atomic is one.
            (Stmt::Store(_, value), _) if *self.b.def(*value) == Def::Unknown => false,
            (Stmt::Atomic(_), _) if self.is_sketch() => false,
            (_, Some((Access { space: Space::Var(var), .. }, true))) => var.index() < first_var,
            (_, access) => matches!(access, Some((_, true))),
        });
        Ok(Effects { changes, prints: has_prints(&block), checks: has_checks(&block) })
    }
}
