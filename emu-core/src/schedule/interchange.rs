//! Swaps the two loops inside the axes, so that the inner one may become an axis. Whether that is
//! legal is asked of the result: it is if that loop's iterations turn out to be independent.
//!
//! The swap would change which check fails first. So if one in the inner loop may, each of the new
//! axis's iterations makes that check for all the others too.

use super::hoist::Spanning;
use super::prune::{Roots, prune};
use super::span::split_last_loop;
use crate::analyse::Facts;
use crate::ir::*;

/// The nest's body ends in `axes` directly nested loops. Gives `None` unless the last of them ends
/// in two more, with nothing between those that changes anything. If `facts` are given, checks
/// may fail.
pub(crate) fn interchange(nest: &Nest, axes: usize, facts: Option<&Facts>) -> Option<Nest> {
    let (outer, _) = (0..=axes).try_fold((None, nest.body.as_slice()), |(_, body), _| {
        let each = last_loop(body)?;
        Some((Some(each), each.body.as_slice()))
    })?;
    let (outer, (inner, between)) = (outer?, split_last_loop(&outer?.body)?);
    let stored = nest.stored(&outer.body);
    let is_steady = |stmt: &Stmt| match nest.access_of(stmt) {
        Some((Access { space: space @ Space::Buffer(_), .. }, false)) => !stored.contains(space),
        _ => nest.is_repeatable(stmt),
    };
    let can_swap = between.iter().all(is_steady) && nest.has_fixed_bounds(inner);
    (can_swap && !has_prints(&outer.body)).then_some(())?;
    let mut spanning = facts.and_then(|_| Spanning::of(nest, inner));
    // One in a branch may be false in passes that skip it, and every iteration would look for it in vain.
    let is_certain =
        |ok: &Value| inner.body.iter().any(|own| matches!(own, Stmt::Check(own) if own.ok == *ok));
    spanning.iter_mut().for_each(|all| all.conditions.retain(is_certain));
    let is_covered = |stmt: &Stmt| match stmt {
        Stmt::Check(check) if facts.is_some_and(|facts| facts.unproved.contains(&check.ok)) => {
            spanning.as_ref().is_some_and(|all| all.conditions.contains(&check.ok))
        }
        _ => true,
    };
    (statements(&inner.body).all(is_covered) && !nest.has_checked_monoids()).then_some(())?;
    let swapped = Swap { outer, between, inner, spanning }.rewrite(nest.clone());
    Some(checked("interchange", prune(swapped, Roots::AllBut(&[]))))
}

struct Swap<'a> {
    outer: &'a For,
    between: &'a [Stmt],
    inner: &'a For,
    spanning: Option<Spanning<'a>>,
}

impl Rewrite for Swap<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if !matches!(stmt, Stmt::For(each) if each.index == self.outer.index) {
            return self.copy(b, names, stmt);
        }
        for bound in [self.inner.start, self.inner.end] {
            names.recompute(b, bound);
        }
        let header = names.clone().header(b, self.inner);
        let body = b.block(|b| {
            let outer = names.header(b, self.outer);
            let body = b.block(|b| self.pass(b, names, header.index));
            b.push(Stmt::For(For { body, ..outer }));
        });
        b.push(Stmt::For(For { body, ..header }));
    }
}

impl Swap<'_> {
    /// One pass of the outer loop, for the inner one's `index`.
    fn pass(&self, b: &mut Builder, names: &mut Renames, index: Value) {
        ().statements(b, names, self.between);
        let mut body = self.inner.body.clone();
        if let Some(spanning) = &self.spanning {
            let mut checks = vec![Stmt::For(self.inner.clone())];
            retain(&mut checks, &mut |stmt| {
                !matches!(stmt, Stmt::Store(Access { space: Space::Buffer(_), .. }, _))
            });
            let (holds, checks) =
                (spanning.hold(b, names), ().block(b, &mut names.clone(), &checks));
            b.branch(holds, Vec::new(), checks);
            retain(&mut body, &mut |stmt| !matches!(stmt, Stmt::Check(_)));
        }
        names.replace(b, self.inner.index, index);
        ().statements(b, names, &body);
    }
}
