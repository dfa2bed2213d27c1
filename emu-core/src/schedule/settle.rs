//! Gives an inner loop a bound that is plainly the same in every iteration. The length of a chunk is
//! `min(width, rest)`, and that of `r * width..(r + 1) * width` a difference. Where both are `width` in
//! this launch, the loop can become an axis or be staged, as one over `0..width` can.
//!
//! Where the last chunk is shorter, the loop can still run to `width`, with a guard.

use crate::analyse::Survey;
use crate::ir::*;
use std::collections::{BTreeMap, BTreeSet};

/// Such bounds, each with the fixed value that takes its place. Many launches share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Settled {
    equal: BTreeMap<Value, Value>,
    /// By the loop's index, its greatest end.
    padded: Option<(Value, Value)>,
}

impl Settled {
    pub fn of(nest: &Nest, survey: &Survey) -> Settled {
        let loops = statements(&nest.body).filter(|stmt| stmt.is_loop());
        let bounds = loops.flat_map(|each| nest.reads(each)).filter(|own| !nest.is_fixed(*own));
        let equal = bounds.filter_map(|bound| {
            Some((bound, fixed_source(nest, survey, bound, survey.ranges.number(bound)?)?))
        });
        Settled { equal: equal.collect(), padded: None }
    }

    /// Lets `each` run to the greatest end that it may have.
    pub fn at_most(nest: &Nest, survey: &Survey, each: &For) -> Option<Settled> {
        (nest.is_fixed(each.start) && !nest.is_fixed(each.end) && !each.inclusive).then_some(())?;
        let end = fixed_source(nest, survey, each.end, survey.ranges.range(each.end)?.hi)?;
        Some(Settled { padded: Some((each.index, end)), ..Settled::default() })
    }

    pub fn is_empty(&self) -> bool {
        *self == Settled::default()
    }

    pub fn apply(&self, nest: &Nest) -> Nest {
        super::written_out(checked("settle", self.rewrite(nest.clone())))
    }
}

/// A fixed value that `bound` is computed from, and that is this `number`.
fn fixed_source(nest: &Nest, survey: &Survey, bound: Value, number: i128) -> Option<Value> {
    let (mut open, mut seen) = (vec![bound], BTreeSet::new());
    while let Some(value) = open.pop() {
        let is_equal =
            survey.ranges.number(value) == Some(number) && nest.ty(value) == nest.ty(bound);
        if is_equal && nest.is_fixed(value) {
            return Some(value);
        }
        open.extend(nest.def(value).operands().into_iter().filter(|own| seen.insert(*own)));
    }
    None
}

impl Rewrite for &Settled {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match (stmt, self.padded) {
            (Stmt::Let(bound), _) if let Some(equal) = self.equal.get(bound) => {
                names.values.insert(*bound, names.value(*equal));
            }
            (Stmt::For(each), Some((index, end))) if each.index == index => {
                let header = names.header(b, each);
                let body = b.block(|b| {
                    let exists = b.op(Op::Lt, &[header.index, header.end]);
                    b.when(exists, |b| self.statements(b, names, &each.body));
                });
                b.push(Stmt::For(For { end: names.value(end), body, ..header }));
            }
            _ => self.copy(b, names, stmt),
        }
    }
}
