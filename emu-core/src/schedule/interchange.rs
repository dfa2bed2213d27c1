//! Swaps the two loops inside the axes, so that the inner one may become an axis. Whether that is
//! legal is asked of the result: it is if that loop's iterations turn out to be independent.

use crate::ir::*;

/// The nest's body ends in `axes` directly nested loops. Gives `None` unless the last of them ends
/// in two more, with nothing between those that changes anything.
pub(crate) fn interchange(nest: &Nest, axes: usize) -> Option<Nest> {
    let (outer, _) = (0..=axes).try_fold((None, nest.body.as_slice()), |(_, body), _| {
        let (each, _) = last_loop(body)?;
        Some((Some(each), each.body.as_slice()))
    })?;
    let (outer, (inner, between)) = (outer?, last_loop(&outer?.body)?);
    let is_repeatable = |stmt: &Stmt| match nest.access_of(stmt) {
        Some((access, _)) => nest.is_read_only(access.space),
        None => matches!(stmt, Stmt::Let(_) | Stmt::Check(_)),
    };
    let can_swap =
        between.iter().all(is_repeatable) && nest.is_fixed(inner.start) && nest.is_fixed(inner.end);
    can_swap.then(|| checked("interchange", Swap { outer, between, inner }.rewrite(nest.clone())))
}

fn last_loop(block: &[Stmt]) -> Option<(&For, &[Stmt])> {
    if let (Stmt::For(each), before) = block.split_last()? { Some((each, before)) } else { None }
}

struct Swap<'a> {
    outer: &'a For,
    between: &'a [Stmt],
    inner: &'a For,
}

impl Rewrite for Swap<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if !matches!(stmt, Stmt::For(each) if each.index == self.outer.index) {
            return self.copy(b, names, stmt);
        }
        for bound in [self.inner.start, self.inner.end] {
            names.recompute(b, bound);
        }
        let header = names.header(b, self.inner);
        let body = [self.between, &self.inner.body].concat();
        let body = ().block(b, names, &[Stmt::For(For { body, ..self.outer.clone() })]);
        b.push(Stmt::For(For { body, ..header }));
    }
}
