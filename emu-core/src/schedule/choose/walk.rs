//! How many passes of a serial inner loop make their loads together.

use super::*;
use crate::schedule::walk::{PLAIN_PASSES, gains_by_passes};

/// With fewer passes, most would be left over.
const MIN_TRIPS: u64 = 24;
/// The bytes that a cache moves at once.
const SECTOR: u64 = 32;

impl Chooser<'_> {
    /// Gives whether each thread walks along a row of its own, which leaves no use for lanes.
    pub(super) fn choose_walk(&mut self, schedule: &mut Schedule) -> bool {
        let Survey { axes, traffic, .. } = self.survey;
        // Staging does better with loads that iterations have in common.
        if self.survey.is_product()
            || axes
                .iter()
                .any(|axis| self.survey.shared_trips(axis).is_some() && self.iterations >= BUSY / 8)
        {
            return false;
        }
        let major = axes[schedule.major].index;
        let walks = traffic.iter().filter_map(|own| {
            let step =
                self.survey.inner_steps(own).last().filter(|step| step.trips >= MIN_TRIPS)?;
            Some((own, step.stride.filter(|stride| *stride != 0)?.abs(), step.trips))
        });
        let walks: Vec<_> = walks.collect();
        let rows = walks.iter().filter(|(own, stride, _)| {
            *stride <= VECTOR && {
                let share = (self.bytes)(own.buffer) / self.iterations;
                own.stride(major).map_or(share.into(), i128::abs) > VECTOR
            }
        });
        let bytes = if rows.clone().any(|(own, ..)| own.stores) { SECTOR } else { 2 * SECTOR };
        let row = rows.map(|(_, stride, trips)| (bytes / *stride as u64).min(trips / 3)).max();
        let passes = match row {
            Some(passes) => {
                self.reasons.push("each thread walks along a row of its own");
                passes.clamp(4, 32)
            }
            None if walks.is_empty() => return false,
            None if self.iterations < BUSY / 2 => 16,
            None if self.iterations < 4 * BUSY => 8,
            // A driver moves no load ahead of a store.
            None if walks.iter().any(|(own, ..)| own.stores) && self.iterations < 16 * BUSY => 4,
            None => return false,
        };
        schedule.walk = 1 << passes.ilog2();
        row.is_some()
    }

    /// For a thread that has no other way to make one branch do for several passes.
    pub(super) fn choose_plain_walk(&mut self, schedule: &mut Schedule) {
        let is_long = |each: &For| {
            let trips = self.survey.ranges.range(each.end).map_or(0, |end| end.hi);
            self.nest.inputs(each.end).is_some() && trips >= MIN_TRIPS.into()
        };
        let gains = |stmt: &Stmt| matches!(stmt, Stmt::For(each) if is_long(each) && gains_by_passes(self.nest, each));
        if (schedule.walk, schedule.team.threads, schedule.staging) == (1, 1, None)
            && schedule.lanes() <= PLAIN_PASSES
            && self.survey.work(&self.nest.body) >= UNROLLED_WORK / 4
            && self.inner_loops().any(gains)
        {
            schedule.walk = PLAIN_PASSES;
        }
    }
}
