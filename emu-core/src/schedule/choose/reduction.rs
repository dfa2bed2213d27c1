//! The workgroups of a loop with totals or histograms, and the bins that each keeps.

use super::*;

/// The bytes that a device loads in the time of one atomic operation on a buffer.
const ATOMIC_COST: u64 = 40;
/// A reduction of this few iterations is done sooner by one workgroup than by two kernels.
const SMALL_REDUCTION: u64 = 1 << 14;

impl Chooser<'_> {
    /// The slices of the histograms that workgroups had better keep, and the bytes of one of each.
    pub(super) fn bins(&self) -> (u32, u64) {
        let is_heavy = |stmt: &Stmt| self.nest.is_slow(stmt);
        let loads = self
            .survey
            .traffic
            .iter()
            .filter(|own| !self.survey.axes[0].sharing.is_histogram(&own.access));
        let work = statements(&self.nest.body).map(|own| if is_heavy(own) { 16 } else { 1 });
        let visit = loads.map(|own| own.size).sum::<u64>().max(work.sum::<u64>() / 8).max(2);
        let most = if self.inner_loops().next().is_some() { 1 } else { ATOMIC_COST / visit };
        let room = self.target.spare_workgroup_bytes();
        let fits = (1..=most.max(1) as u32).find_map(|slices| {
            let bins = bins::private((self.nest, self.survey), self.bytes, room, slices);
            Some((slices, bins.iter().map(|own| u64::from(own.bytes)).reduce(u64::saturating_add)?))
        });
        let pays = |(_, bytes): &(u32, u64)| {
            let to_add_up = if *bytes > LEAST_SPARE_BYTES.into() { 64 * bytes } else { 0 };
            self.iterations > SMALL_REDUCTION.max(to_add_up)
        };
        fits.filter(pays).unwrap_or_default()
    }

    pub(super) fn choose_reduction(&mut self, schedule: &mut Schedule, bin_bytes: u64) {
        let is_small = self.iterations <= SMALL_REDUCTION && self.inner_loops().next().is_none();
        let mut workgroups = if is_small { 1 } else { REDUCING_WORKGROUPS };
        let others = schedule.threads() / schedule.axes[schedule.major].threads;
        let major = &mut schedule.axes[schedule.major];
        if !is_small
            && self.survey.axes[0].sharing.folds_in_order()
            && !self.scans()
            && major.threads > SUBGROUP
        {
            self.reasons.push("small workgroups combine each tile's totals with no barrier");
            (major.threads, workgroups) = (SUBGROUP, 4 * workgroups);
        }
        if bin_bytes > LEAST_SPARE_BYTES.into() {
            self.reasons.push("few large workgroups keep the bins, which each must add up");
            major.threads = major.threads.max(MAX_THREADS as u32 / others);
            workgroups = (self.iterations / bin_bytes).min(256) as u32 / schedule.bin_slices;
        }
        schedule.sweep = Sweep::Strided(workgroups);
    }
}
