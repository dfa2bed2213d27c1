//! Which inner loops a team of threads can share.
//!
//! Its members each run the whole iteration but for those loops, and only the first stores outside
//! them. There is no barrier, so whatever is stored must be loaded by the thread that stored it.

use super::affine::{Affine, Atom};
use super::overlap::Pairs;
use super::ranges::Footprint;
use super::{Accumulator, Parallel, Sharing, Survey, Taint};
use crate::ir::*;
use std::{iter::repeat, slice::from_ref};

/// The most loops that a team shares; [`Position::step`] has room for no more.
const MAX_SHARED: usize = 30;

/// Who makes an access.
#[derive(Clone, Copy)]
enum Maker<'a> {
    /// The member whose iteration of this loop it is.
    Member(&'a For),
    /// Only the first member's counts.
    Leader,
    All,
}

impl Survey {
    pub(super) fn shareable(&self, nest: &Nest, axis: &For) -> Vec<Parallel> {
        let (mut loops, global) = (Vec::<(&For, Parallel)>::new(), &self.axes[0].sharing);
        let all = (0..axis.body.len()).flat_map(|at| loops_in(&axis.body[at]).zip(repeat(at)));
        for (each, at) in all {
            if let Ok(shared) = self.parallel(nest, each, &|access| global.is_histogram(access))
                && is_rankable(&shared.sharing)
                && shared.sharing.nests_in(global)
                && shared.sharing.histograms.is_empty()
                && shared.sharing.vouched.is_empty()
                && shared.trips > 1
                && !(each.inclusive && shared.trips > u32::MAX.into())
                && !self.may_strand(nest, each, &axis.body[at..])
            {
                loops.push((each, shared));
            }
        }
        let is_allowed = !has_prints(&axis.body)
            && !global.searches
            && global.accumulators.iter().all(picks)
            // The order of an iteration's own zeros matters to these.
            && !global.histograms.iter().any(|own| own.op.is_some_and(Op::is_comparison));
        let is_possible = |loops: &[(&For, Parallel)]| {
            is_allowed
                && (1..=MAX_SHARED).contains(&loops.len())
                && self.needs_no_barrier(nest, axis, loops)
        };
        if !is_possible(&loops) {
            let in_branches = loops.extract_if(.., |(each, _)| !has_loop(&axis.body, each.index));
            if in_branches.count() == 0 || !is_possible(&loops) {
                return Vec::new();
            }
        }
        loops.into_iter().map(|(_, shared)| shared).collect()
    }

    /// Whether `stmt` is, or has, a loop that a team could share.
    pub fn shares_some_of(&self, stmt: &Stmt) -> bool {
        loops_in(stmt).any(|each| self.shareable.iter().any(|own| own.index == each.index))
    }

    /// Whether a failure in `each`, which only one member sees, could keep the others in a later loop
    /// of the `rest` of the iteration.
    fn may_strand(&self, nest: &Nest, each: &For, rest: &[Stmt]) -> bool {
        let from = || statements(rest).skip_while(|own| !has_loop(from_ref(own), each.index));
        let inside = statements(&each.body).count();
        let later = || from().skip(1 + inside).filter(|stmt| nest.may_run_on(stmt));
        self.ranges.facts.may_fail(&each.body) && later().next().is_some() && {
            let taint = Taint::of_one_iteration(nest, rest, [each.index].into());
            later().any(|stmt| match stmt {
                Stmt::For(own) => [own.start, own.end].iter().any(|end| taint.values.contains(end)),
                _ => true,
            })
        }
    }

    fn needs_no_barrier(&self, nest: &Nest, axis: &For, loops: &[(&For, Parallel)]) -> bool {
        let course = |each: &For| &self.ranges.courses[&each.index];
        // Both accesses belong to one iteration of the axis, so only later atoms can differ.
        let later = Atom(course(axis).atom.0 + 1);
        let meet = |a: &Footprint, b: &Footprint| {
            a.access.space == b.access.space && self.ranges.may_meet(a, b, later, Pairs::Any)
        };
        let tail = loops.last().map_or(0, |(last, _)| course(last).footprints.end);
        let maker = |number: usize, own: &Footprint| {
            let mut around =
                loops.iter().filter(|(each, _)| course(each).footprints.contains(&number));
            let Some((each, shared)) = around.next() else {
                return if own.stores || number >= tail { Maker::Leader } else { Maker::All };
            };
            if !shared.sharing.covers(&own.access) {
                return Maker::Member(each);
            }
            // A total is stored after its loop even if no iteration added to it, and every member
            // checks it for overflow.
            let is_certain = each.certain_stores().any(|store| *store == own.access);
            let mut totals = shared.sharing.accumulators.iter();
            let is_checked = totals.any(|total| total.has(&own.access) && !total.checks.is_empty());
            let mut earlier = self.ranges.footprints[..course(each).footprints.start].iter();
            let is_stale = is_checked && earlier.any(|other| other.stores && meet(other, own));
            if is_certain && !is_stale { Maker::Leader } else { Maker::All }
        };
        let all = course(axis).footprints.clone().map(|at| (at, &self.ranges.footprints[at]));
        let written = all.filter(|(_, Footprint { access, .. })| {
            matches!(access.space, Space::Buffer(_))
                && !nest.is_read_only(access.space)
                && !self.axes[0].sharing.combines(access)
        });
        let written: Vec<_> = written.map(|(number, own)| (own, maker(number, own))).collect();
        written.iter().filter(|(store, _)| store.stores).all(|&(store, stored_by)| {
            written.iter().all(|&(other, used_by)| match (stored_by, used_by) {
                (Maker::Leader, Maker::Leader) => true,
                (Maker::Member(a), Maker::Member(b))
                    if a.index == b.index || self.are_twins(a, store, b, other) =>
                {
                    true
                }
                _ => !meet(store, other),
            })
        })
    }

    /// Whether two loops' accesses touch the same element at the same iteration, and no other.
    fn are_twins(&self, a: &For, in_a: &Footprint, b: &For, in_b: &Footprint) -> bool {
        let [(p, x), (q, y)] = [(a, in_a), (b, in_b)].map(|(each, footprint)| {
            let atom = self.ranges.courses[&each.index].atom;
            let stride = footprint.address.coefficient(atom);
            (stride, footprint.address.plus(-stride, &Affine::atom(atom)))
        });
        p == q && p != 0 && x == y && in_a.access.size == in_b.access.size
    }
}

/// Whether stretches of a loop can be combined in any order, if each knows where its total came from.
fn is_rankable(sharing: &Sharing) -> bool {
    !sharing.searches && sharing.scatters.is_empty() && sharing.accumulators.iter().all(picks)
}

/// Whether the order of the iterations at most decides which of them gives the total.
fn picks(total: &Accumulator) -> bool {
    !total.is_scan && !matches!(total.combiner, Combiner::Monoid(_))
}
