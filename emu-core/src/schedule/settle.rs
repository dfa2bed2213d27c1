//! Gives an inner loop a bound that is plainly the same in every iteration, if it is so in this launch.
//! The length of a chunk is `min(width, rest)`, and that of `r * width..(r + 1) * width` a difference.
//! Where both are `width`, the loop can become an axis or be staged, as one over `0..width` can.

use crate::analyse::Survey;
use crate::ir::*;
use std::collections::{BTreeMap, BTreeSet};

/// Such bounds, each with the value that it equals. Many launches share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Settled(BTreeMap<Value, Value>);

impl Settled {
    pub fn of(nest: &Nest, survey: &Survey) -> Settled {
        let loops = statements(&nest.body).filter(|stmt| stmt.is_loop());
        let bounds = loops.flat_map(|each| nest.reads(each)).filter(|own| !nest.is_fixed(*own));
        let settled = bounds.filter_map(|bound| {
            let number = (Some(survey.ranges.number(bound)?), nest.ty(bound));
            let is_equal = |own: Value| (survey.ranges.number(own), nest.ty(own)) == number;
            let (mut open, mut seen) = (vec![bound], BTreeSet::new());
            while let Some(value) = open.pop() {
                if is_equal(value) && nest.is_fixed(value) {
                    return Some((bound, value));
                }
                open.extend(nest.def(value).operands().into_iter().filter(|own| seen.insert(*own)));
            }
            None
        });
        Settled(settled.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, nest: &Nest) -> Nest {
        super::written_out(checked("settle", self.rewrite(nest.clone())))
    }
}

impl Rewrite for &Settled {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::Let(bound) if let Some(equal) = self.0.get(bound) => {
                names.values.insert(*bound, names.value(*equal));
            }
            _ => self.copy(b, names, stmt),
        }
    }
}
