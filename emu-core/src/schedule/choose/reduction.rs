//! The workgroups of a loop with totals or histograms.

use super::*;

impl Chooser<'_> {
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
