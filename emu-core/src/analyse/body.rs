//! Questions about the order of a loop's statements.

use crate::ir::*;

#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub nest: &'a Nest,
    pub statements: &'a [Stmt],
}

impl Body<'_> {
    pub fn uses(&self, value: Value) -> usize {
        statements(self.statements)
            .flat_map(|stmt| self.nest.reads(stmt))
            .filter(|read| *read == value)
            .count()
    }

    /// Whether a store that `matters` can come between the definition of `from` and `until`.
    pub fn is_stored_between(
        &self,
        from: Value,
        until: impl Fn(&Stmt) -> bool,
        matters: impl Fn(&Access) -> bool,
    ) -> bool {
        let stores = |stmt: &Stmt| matches!(stmt, Stmt::Store(access, _) if matters(access));
        let after =
            statements(self.statements).skip_while(|s| !matches!(s, Stmt::Let(v) if *v == from));
        // A loop that opens in between may come round again, with stores from after `until`.
        let mut between = after.take_while(|stmt| !until(stmt));
        between.any(|stmt| stores(stmt) || (stmt.is_loop() && stmt.statements().any(stores)))
    }

    /// Whether two values are the same expression, over memory that no store between them changes.
    pub fn are_equal(&self, a: Value, b: Value) -> bool {
        let (mut open, mut seen) = (vec![(a, b)], foldhash::HashSet::default());
        while let Some((a, b)) = open.pop() {
            if a == b || !seen.insert((a, b)) {
                continue;
            }
            let (x, y) = (self.nest.def(a), self.nest.def(b));
            let is_later = |stmt: &Stmt| matches!(stmt, Stmt::Let(v) if *v == a.max(b));
            let is_stable = match x {
                Def::Load(own) => {
                    !self.is_stored_between(a.min(b), is_later, |other| other.space == own.space)
                }
                _ => matches!(x, Def::Op(..)),
            };
            if !is_stable || x.map(|_| a) != y.map(|_| a) {
                return false;
            }
            open.extend(x.operands().into_iter().zip(y.operands()));
        }
        true
    }
}
