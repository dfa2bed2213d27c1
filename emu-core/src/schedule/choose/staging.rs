//! Whether a tile's iterations share the loads of an inner loop, and how those are staged.

use super::*;

/// A shorter loop is not worth its barriers.
const MIN_STAGED_TRIPS: u64 = 32;
/// The operations in an unrolled loop that still fit a core's instruction cache.
const MAX_OPERATIONS: u64 = 1024;

impl Survey {
    /// The trips of a long loop in which all iterations along `axis` make the same load.
    pub(super) fn shared_trips(&self, axis: &Parallel) -> Option<u64> {
        let is_shared = |traffic: &&Traffic| {
            !traffic.stores
                && traffic.is_linear
                && traffic.step(axis.index).is_some_and(|step| step.stride == Some(0))
        };
        let steps = self
            .traffic
            .iter()
            .filter(is_shared)
            .filter_map(|traffic| self.inner_steps(traffic).next());
        steps
            .filter(|step| step.trips >= MIN_STAGED_TRIPS && step.stride != Some(0))
            .map(|step| step.trips)
            .min()
    }

    /// Whether, as in a matrix product, every load of an inner loop is shared along one of several
    /// long axes. Tiles then do better than teams, whatever the strides.
    pub fn is_product(&self) -> bool {
        let shared = || {
            self.axes.iter().filter(|axis| axis.trips >= 16 && self.shared_trips(axis).is_some())
        };
        let mut inside = self
            .traffic
            .iter()
            .filter(|own| !own.stores && self.inner_steps(own).any(|step| step.stride != Some(0)));
        self.iterations() >= BUSY / 2
            && shared().count() > 1
            && inside.all(|own| shared().any(|axis| own.stride(axis.index) == Some(0)))
    }
}

impl Chooser<'_> {
    pub(super) fn staging(&mut self, schedule: &Schedule) -> Option<Staging> {
        let tiled =
            || self.survey.axes.iter().zip(&schedule.axes).filter(|(_, tiling)| tiling.tile() > 1);
        let trips = tiled().filter_map(|(axis, _)| self.survey.shared_trips(axis)).min()?;
        if schedule.team.threads > 1 || self.survey.must_stop(self.nest) || schedule.hoists {
            return None;
        }
        self.reasons.push("a tile's iterations load the same values in an inner loop");
        // A chunk must take long enough to hide the fetch of the next.
        let lanes = schedule.lanes();
        let depth = if tiled().count() > 1 { (512 / u64::from(lanes)).min(32) } else { THREADS };
        let most = MAX_OPERATIONS / (u64::from(lanes) * self.pass_cost());
        // Each copy of an accurate float function has a slow path, which drivers take long to compile.
        let most =
            most.clamp(1, if self.repeats_slow_functions() { 8 / lanes.min(8) } else { 8 }.into());
        let unroll = if self.inner_loops().count() > 1 { 1 } else { 1 << most.ilog2() };
        Some(Staging { depth: 1 << depth.min(trips / 2).ilog2(), unroll, bytes: 40 << 10 })
    }
}
