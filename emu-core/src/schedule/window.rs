//! Makes an inner loop over a window around the outer indices, such as `r - 1..=r + 1`, count from
//! zero. Every iteration then runs the same passes, which can be unrolled and share their loads.
//!
//! Where a `min` or `max` cuts the window short, a guard skips the passes that are left.

use super::prune::{Roots, prune};
use super::span::find_loop;
use crate::analyse::{Sliding, Survey};
use crate::ir::*;

/// The most passes of any such loop, and of one whose windows overlap or are blocks. Each length costs
/// a kernel.
const MAX_PASSES: [i128; 2] = [16, 1024];
/// A shorter loop is no side of a block.
const LEAST_SIDE: i128 = 5;

/// Such loops, by their indices. Many launches share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Windows(Vec<(Value, Sliding)>);

impl Windows {
    pub fn of(nest: &Nest, survey: &Survey) -> Windows {
        let all = statements(&nest.body).filter_map(|stmt| {
            let Stmt::For(each) = stmt else { return None };
            let slides = !survey.is_axis(each.index) && nest.inputs(each.start).is_some();
            let sliding = survey.ranges.sliding(each).filter(|_| slides)?;
            (sliding.passes
                <= MAX_PASSES[usize::from(sliding.overlaps || is_block(nest, each, sliding))])
            .then_some((each.index, sliding))
        });
        Windows(all.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, nest: &Nest) -> Nest {
        let has_blocks = self.0.iter().any(|(index, sliding)| {
            find_loop(nest, *index).is_some_and(|each| is_block(nest, each, *sliding))
        });
        let nest = checked("windows", self.rewrite(nest.clone()));
        if has_blocks { prune(nest, Roots::AllBut(&[])) } else { super::written_out(nest) }
    }
}

/// Whether `each` goes along a block of the output, and so had better become an axis than be unrolled.
fn is_block(nest: &Nest, each: &For, sliding: Sliding) -> bool {
    let stores = nest.stored(&each.body).iter().any(|space| matches!(space, Space::Buffer(_)));
    stores && sliding.is_cut && !sliding.overlaps && sliding.passes >= LEAST_SIDE
}

impl Rewrite for &Windows {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let found = |each: &For| self.0.iter().find(|(index, _)| *index == each.index);
        let (each, Sliding { passes, is_cut, .. }) = match stmt {
            Stmt::For(each) if let Some((_, sliding)) = found(each) => (each, *sliding),
            _ => return self.copy(b, names, stmt),
        };
        let passes = b.int(b.ty(each.index), passes);
        b.count_to(passes, |b, ordinal| {
            super::grid::enter(b, names, each, ordinal);
            if !is_cut {
                return self.statements(b, names, &each.body);
            }
            let both = [each.index, each.end].map(|own| names.value(own));
            let exists = b.op(if each.inclusive { Op::Le } else { Op::Lt }, &both);
            b.when(exists, |b| self.statements(b, names, &each.body));
        });
    }
}
