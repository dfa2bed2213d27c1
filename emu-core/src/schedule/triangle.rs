//! Fills out a triangle, such as `for j in 0..i`, to a square whose sides can both be axes.

use super::span::{Span, find_loop};
use crate::analyse::Survey;
use crate::ir::*;
use std::ops::Range;

/// What the added iterations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Filling {
    Idle,
    /// They run the inner loops, so that a tile's threads stay in step, and leave out what follows.
    /// The caller must show that none of them can fail, or load what is not there.
    Computes,
}

/// The nest with the loop that its last axis ends in filled out, and the indices that the new loop must
/// take in. `None` unless that loop's bounds follow the axis.
pub(crate) fn fill_triangle(
    nest: &Nest,
    survey: &Survey,
    filling: Filling,
) -> Option<(Nest, Range<i128>)> {
    let axis = survey.axes.last()?.index;
    let outer = find_loop(nest, axis).filter(|each| nest.has_fixed_bounds(each))?;
    let inner = last_loop(&outer.body).filter(|each| !nest.has_fixed_bounds(each))?;
    let follows = |bound| {
        survey.ranges.is_affine(bound)
            && nest.inputs(bound).is_some_and(|all| all.iter().all(|own| *own == axis))
    };
    let computed = match filling {
        Filling::Idle => 0,
        Filling::Computes => inner.body.iter().rposition(Stmt::is_loop)? + 1,
    };
    let only_computes = statements(&inner.body[..computed]).all(|stmt| match stmt {
        Stmt::For(each) => nest.has_fixed_bounds(each),
        Stmt::Store(access, _) => matches!(access.space, Space::Var(_)),
        _ => !matches!(stmt, Stmt::Loop(_) | Stmt::Atomic(_)),
    });
    (follows(inner.start) && follows(inner.end) && only_computes).then_some(())?;
    let [starts, ends] = [inner.start, inner.end].map(|bound| survey.ranges.range(bound));
    let wanted = starts?.lo..ends?.hi + i128::from(inner.inclusive);
    // A narrow band would be mostly filling.
    (2 * survey.ranges.trips(inner) >= wanted.end - wanted.start).then_some(())?;
    let filled = Fill { nest, axis, inner, computed }.rewrite(nest.clone());
    Some((super::written_out(checked("triangle", filled)), wanted))
}

struct Fill<'a> {
    nest: &'a Nest,
    axis: Value,
    inner: &'a For,
    /// How many of its statements every iteration runs.
    computed: usize,
}

impl Rewrite for Fill<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Fill { nest, axis, inner, computed } = *self;
        if !matches!(stmt, Stmt::For(each) if each.index == inner.index) {
            return self.copy(b, names, stmt);
        }
        let rows = Span::of(b, nest, axis);
        let outermost = [b.int(Scalar::Usize, 0), b.op_by(Op::Sub, rows.count, 1)];
        let [start, end] = [(inner.start, Op::Min), (inner.end, Op::Max)].map(|(bound, widest)| {
            let both = outermost.map(|row| {
                let mut names = Renames::default();
                names.values.extend([rows.at(b, row)]);
                names.recompute(b, bound)
            });
            b.op(widest, &both)
        });
        let own = names.header(b, inner);
        let body = b.block(|b| {
            ().statements(b, names, &inner.body[..computed]);
            let has_begun = b.op(Op::Ge, &[own.index, own.start]);
            let goes_on = b.op(if own.inclusive { Op::Le } else { Op::Lt }, &[own.index, own.end]);
            let exists = b.and(has_begun, goes_on);
            b.when(exists, |b| ().statements(b, names, &inner.body[computed..]));
        });
        b.push(Stmt::For(For { start, end, body, ..own }));
    }
}
