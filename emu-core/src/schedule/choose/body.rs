//! What the inner loops compute, and what that costs.

use super::*;

impl Chooser<'_> {
    /// About the instructions that each lane spends in a pass of the inner loops. Lanes share the
    /// arithmetic of indices and the loads.
    pub(super) fn pass_cost(&self) -> u64 {
        let mut data = foldhash::HashSet::default();
        let mut cost = |stmt: &Stmt| {
            let Stmt::Let(value) = *stmt else {
                return 2 * u64::from(matches!(stmt, Stmt::If(..)));
            };
            match self.nest.def(value) {
                Def::Load(_) => _ = data.insert(value),
                Def::Op(op, operands) if operands.iter().any(|own| data.contains(own)) => {
                    data.insert(value);
                    return match op {
                        Op::Cast(_) => 0,
                        Op::Add | Op::Sub | Op::Mul => 1,
                        _ => 3,
                    };
                }
                _ => {}
            }
            0
        };
        let each = self.inner_loops().map(|each| each.statements().map(&mut cost).sum());
        each.max().unwrap_or(0).max(1)
    }

    /// The words of an iteration's long arrays. Short ones mostly dissolve.
    pub(super) fn array_words(&self) -> u64 {
        let arrays = declared(&self.nest.body).map(|var| self.nest.var(var));
        let long = arrays.filter(|own| own.len >= SHORT_TRIPS as usize);
        long.map(|own| own.len as u64 * u64::from(own.ty.bytes().div_ceil(4))).sum()
    }

    /// Whether most of the accurate float functions, and several, give the same all along an axis.
    pub(super) fn shares_slow_functions(&self, index: Value) -> bool {
        let varying = self.nest.varying(index);
        let slow = statements(&self.nest.body).filter(|stmt| self.nest.is_slow(stmt));
        let (own, common): (Vec<_>, Vec<_>) =
            slow.partition(|stmt| matches!(stmt, Stmt::Let(value) if varying.contains(value)));
        common.len() > own.len().max(1)
    }

    /// Whether an inner loop has checks, for which each lane keeps what a failure would show.
    pub(super) fn repeats_checks(&self) -> bool {
        self.inner_loops().any(|each| self.survey.ranges.facts.may_fail(each.blocks()[0]))
    }

    /// Whether an innermost loop has an exit, and no access to a buffer.
    pub(super) fn only_computes(&self, each: &Stmt) -> bool {
        let is_slow = |stmt: &Stmt| {
            stmt.is_loop()
                || matches!(
                    self.nest.any_access_of(stmt),
                    Some((Access { space: Space::Buffer(_), .. }, _))
                )
        };
        !escapes(each.blocks()[0]).is_empty() && !statements(each.blocks()[0]).any(is_slow)
    }

    /// Whether an innermost loop has accurate float functions. Their code outweighs the loads that
    /// more lanes would share, and soon outgrows the instruction cache.
    pub(super) fn repeats_slow_functions(&self) -> bool {
        let bodies = self.inner_loops().map(|each| each.blocks()[0]);
        let innermost = bodies.filter(|body| !statements(body).any(Stmt::is_loop));
        innermost.flat_map(statements).any(|stmt| self.nest.is_slow(stmt))
    }
}
