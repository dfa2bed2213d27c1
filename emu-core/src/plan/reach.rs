//! The elements of each argument that a stage uses, so that no others need to move.

use super::runs::{Run, has_live_checks};
use super::{Argument, Binding, Program, Stage};
use crate::ir::*;
use std::ops::Range;

/// A launch is not divided into pieces with fewer iterations than this, which keep a device busy.
const LEAST_ITERATIONS: u64 = 1 << 14;

/// The elements of one argument that a stage uses.
#[derive(Clone, Debug)]
pub struct Reach {
    /// All that it may read or write.
    pub touched: Range<usize>,
    /// All that it may write.
    pub written: Range<usize>,
    /// Those that it is sure to write unless it fails, and whose old values it never reads.
    pub overwritten: Range<usize>,
    /// Whether the argument's [`Argument::shift`] must be zero.
    pub is_anchored: bool,
}

impl Reach {
    /// The least range that takes in two others.
    pub fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
        match (a.is_empty(), b.is_empty()) {
            (true, _) => b.clone(),
            (_, true) => a.clone(),
            _ => a.start.min(b.start)..a.end.max(b.end),
        }
    }
}

impl Argument {
    pub(super) fn element_bytes(&self) -> u64 {
        (self.extent.end - self.extent.start).checked_div(self.len as u64).unwrap_or(0)
    }

    /// The bytes of its extent that `elements` take.
    pub(super) fn bytes(&self, elements: &Range<usize>) -> Range<u64> {
        let byte = |element: usize| self.extent.start + element as u64 * self.element_bytes();
        byte(elements.start)..byte(elements.end)
    }

    /// Those that a buffer with `elements` holds. They start at a quad.
    pub(super) fn window(&self, elements: &Range<usize>) -> Range<u64> {
        let Range { start, end } = self.bytes(elements);
        start & !15..end
    }

    /// The elements that `bytes` reaches, or only those that it covers.
    pub(super) fn elements(&self, bytes: Option<Range<i128>>, covers: bool) -> Range<usize> {
        let (Some(bytes), size @ 1..) = (bytes, self.element_bytes()) else { return 0..0 };
        let [start, end] =
            [(bytes.start, covers), (bytes.end, !covers)].map(|(byte, rounds_up)| {
                let byte = byte.clamp(self.extent.start.into(), self.extent.end.into()) as u64
                    - self.extent.start;
                (if rounds_up { byte.div_ceil(size) } else { byte / size }) as usize
            });
        if start < end { start..end } else { 0..0 }
    }
}

impl Stage {
    /// What it uses of the argument with this number.
    pub fn reach(&self, number: usize, arguments: &[Argument]) -> Reach {
        self.reaches.get(&number).cloned().unwrap_or_else(|| {
            let all = 0..arguments[number].len;
            Reach { touched: all.clone(), written: all, overwritten: 0..0, is_anchored: true }
        })
    }
}

impl Program {
    /// The `stage` of `run`, with what it uses and how long it takes.
    pub(super) fn measured(&self, mut stage: Stage, run: &Run, arguments: &[Argument]) -> Stage {
        let Run { nest, survey, origin } = run;
        stage.work = survey.work(&nest.body);
        stage.wants_pieces = stage.work > self.target.max_work
            && survey.axes[0].trips > 1
            && survey.iterations() >= 2 * LEAST_ITERATIONS;
        for (binding, _) in stage.bindings() {
            let Binding::Argument(number) = binding else { continue };
            let (id, argument) = (BufferId::new(number), &arguments[number]);
            // Only a sequence's addresses count from its start, and a spare copy shares them.
            let is_anchored = self.linked.nest.start_of(id).is_none() || stage.has_spare(id);
            let is_hidden = stage.has_spare(id) || is_used_by_monoid(nest, id);
            let elements = |bytes| {
                if is_anchored || is_hidden {
                    0..argument.len
                } else {
                    argument.elements(bytes, false)
                }
            };
            // After a panic, the runtime throws away only what no earlier loop has written.
            let writers = (0..origin.loops.end).filter(|own| self.writes(*own).contains(&number));
            let is_safe = !is_hidden && (!has_live_checks(run) || writers.count() == 1);
            let reach = Reach {
                touched: elements(survey.span(id, false)),
                written: elements(survey.span(id, true)),
                overwritten: argument
                    .elements(survey.overwritten(nest, id).filter(|_| is_safe), true),
                is_anchored,
            };
            stage.reaches.insert(number, reach);
        }
        stage
    }
}

/// The survey does not see such accesses.
fn is_used_by_monoid(nest: &Nest, id: BufferId) -> bool {
    let all = nest.monoids.iter().flat_map(|monoid| statements(&monoid.body));
    all.filter_map(|stmt| nest.access_of(stmt)).any(|(access, _)| access.space == Space::Buffer(id))
}
