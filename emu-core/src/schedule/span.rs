//! Counts the iterations of a loop from outside it.

use crate::analyse::Survey;
use crate::ir::*;

pub(super) fn find_loop(nest: &Nest, index: Value) -> Option<&For> {
    statements(&nest.body).find_map(|stmt| match stmt {
        Stmt::For(each) if each.index == index => Some(each),
        _ => None,
    })
}

/// Whether the bounds of every axis are the same throughout a launch, so that each has a [`Span`].
pub(super) fn has_fixed_axes(nest: &Nest, survey: &Survey) -> bool {
    let mut all = survey.axes.iter().map(|axis| find_loop(nest, axis.index));
    all.all(|each| each.is_some_and(|own| nest.has_fixed_bounds(own)))
}

/// The `for` loop that `block` ends in, and what comes before it.
pub(super) fn split_last_loop(block: &[Stmt]) -> Option<(&For, &[Stmt])> {
    Some((last_loop(block)?, block.split_last()?.1))
}

/// The iterations of a loop whose bounds are the same throughout a launch.
#[derive(Clone, Copy)]
pub(super) struct Span {
    index: Value,
    pub start: Value,
    pub count: Value,
}

impl Span {
    pub fn of(b: &mut Builder, nest: &Nest, index: Value) -> Span {
        let (each, mut names) =
            (find_loop(nest, index).expect("it is in the nest"), Renames::default());
        let [start, _] = [each.start, each.end].map(|bound| names.recompute(b, bound));
        let count = super::grid::iterations(b, &names, each);
        Span { index, start, count: b.cast(count, Scalar::Usize) }
    }

    /// The same for a loop that is known to have iterations. The count is then often just its bound.
    pub fn unless_empty(b: &mut Builder, nest: &Nest, index: Value) -> Span {
        let each = find_loop(nest, index).expect("it is in the nest");
        let bounds = [each.end, each.start].map(|bound| Renames::default().recompute(b, bound));
        let [end, start] = bounds.map(|bound| b.cast(bound, Scalar::Usize));
        let gap = b.op(Op::Sub, &[end, start]);
        Span { index, start: bounds[1], count: b.op_by(Op::Add, gap, each.inclusive) }
    }

    /// The number of the loop's current iteration.
    pub fn ordinal(self, b: &mut Builder, names: &Renames) -> Value {
        let both = [names.value(self.index), self.start].map(|own| b.cast(own, Scalar::Usize));
        b.op(Op::Sub, &both)
    }

    /// The loop's index, and its value after `ordinal` iterations.
    pub fn at(self, b: &mut Builder, ordinal: Value) -> (Value, Value) {
        let step = b.cast(ordinal, b.ty(self.start));
        (self.index, b.op(Op::Add, &[self.start, step]))
    }
}

/// The number of the current iteration of these `axes`, if all of theirs have run `earlier` times.
pub(super) fn flat_ordinal(
    b: &mut Builder,
    names: &Renames,
    nest: &Nest,
    axes: &[Value],
    earlier: Value,
) -> Value {
    axes.iter().fold(earlier, |outer, axis| {
        let span = Span::of(b, nest, *axis);
        let (passed, ordinal) = (b.op(Op::Mul, &[outer, span.count]), span.ordinal(b, names));
        b.op(Op::Add, &[passed, ordinal])
    })
}
