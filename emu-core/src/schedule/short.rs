//! Writes out an axis of a few iterations, such as an image's channels, inside the other axes. Its
//! length becomes a constant, and so do the strides that are made of it.

use super::span::find_loop;
use super::{interchange, written_out};
use crate::analyse::Survey;
use crate::ir::*;

/// Such an axis. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Short {
    level: usize,
    axes: usize,
    /// Its bounds and what they are casts of, each with its number.
    numbers: Vec<(Value, i128)>,
}

impl Short {
    pub fn of(nest: &Nest, survey: &Survey, level: usize) -> Option<Short> {
        let each = find_loop(nest, survey.axes[level].index)?;
        let uncast = |value: &Value| match nest.def(*value) {
            Def::Op(Op::Cast(_), only) if nest.ty(only[0]).is_integer() => Some(only[0]),
            _ => None,
        };
        let bounds = [each.start, each.end].map(|own| std::iter::successors(Some(own), uncast));
        let numbers =
            bounds.into_iter().flatten().map(|own| Some((own, survey.ranges.number(own)?)));
        Some(Short { level, axes: survey.axes.len(), numbers: numbers.collect::<Option<_>>()? })
    }

    /// Whether the iterations keep their order.
    pub fn is_innermost(&self) -> bool {
        self.level + 1 == self.axes
    }

    pub fn apply(&self, nest: &Nest) -> Option<Nest> {
        let ((mut b, body), mut names) = (Builder::reopen(nest.clone()), Renames::default());
        for (value, number) in &self.numbers {
            names.values.insert(*value, b.int(b.ty(*value), *number));
        }
        Given(names.values.keys().copied().collect()).statements(&mut b, &mut names, &body);
        let mut levels = self.level..self.axes - 1;
        let nest = levels.try_fold(b.finish(), |nest, level| interchange(&nest, level, None))?;
        Some(written_out(checked("short", nest)))
    }
}
