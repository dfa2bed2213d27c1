//! How workgroups keep a loop's histograms.

use super::*;

/// The bytes that a device loads in the time of one update of a large histogram: an atomic operation
/// on a buffer, or one that is queued.
const ATOMIC_COST: u64 = 40;
const QUEUED_COST: u64 = 16;
/// With fewer updates, queues do not repay their second kernel.
const QUEUED_UPDATES: u64 = 1 << 22;
/// The updates that a workgroup makes in its cache of bins, for each slot of that.
const UPDATES_A_SLOT: u64 = 4;
const CACHE_SLOTS: u32 = 1024;

impl Chooser<'_> {
    fn histograms(&self) -> Histograms<'_> {
        Histograms { nest: self.nest, survey: self.survey, bytes: self.bytes }
    }

    /// What an iteration costs beside its updates, in bytes loaded. `None` if it has inner loops.
    fn visit_cost(&self) -> Option<u64> {
        let sharing = &self.survey.axes[0].sharing;
        let loads = self.survey.traffic.iter().filter(|own| !sharing.is_histogram(&own.access));
        let work =
            statements(&self.nest.body).map(|own| if self.nest.is_slow(own) { 16 } else { 1 });
        let cost = loads.map(|own| own.size).sum::<u64>().max(work.sum::<u64>() / 8).max(3);
        self.inner_loops().next().is_none().then_some(cost)
    }

    /// The histogram, if its updates are worth queueing.
    fn queued(&self) -> Option<Counts> {
        Counts::of(self.histograms(), self.target).filter(|counts| {
            let updates = u64::from(counts.updates);
            self.iterations.saturating_mul(updates) >= QUEUED_UPDATES
                && self.visit_cost().is_some_and(|cost| cost < ATOMIC_COST * updates)
        })
    }

    /// The slices of the histograms that workgroups had better keep, and the bytes of one of each.
    pub(super) fn bins(&self) -> (u32, u64) {
        if self.survey.axes[0].sharing.histograms.is_empty() {
            return (0, 0);
        }
        let saved = if self.queued().is_some() { QUEUED_COST } else { ATOMIC_COST };
        let most = self.visit_cost().map_or(1, |cost| (saved / cost).max(1));
        let room = self.target.spare_workgroup_bytes();
        let fits = (1..=most as u32).find_map(|slices| {
            let all = Dense::all(self.histograms(), room, slices);
            Some((slices, all.iter().map(|own| u64::from(own.bytes)).reduce(u64::saturating_add)?))
        });
        let pays = |(_, bytes): &(u32, u64)| {
            let to_add_up = if *bytes > LEAST_SPARE_BYTES.into() { 64 * bytes } else { 0 };
            self.iterations > SMALL_REDUCTION.max(to_add_up)
        };
        fits.filter(pays).unwrap_or_default()
    }

    /// For the histograms that workgroups do not keep whole.
    pub(super) fn choose_large_bins(&mut self, schedule: &mut Schedule) {
        let Survey { axes, traffic, .. } = self.survey;
        // Outside its shared loops, a team makes too few updates to repay a cache.
        let is_frequent = |own: &Traffic| {
            axes[0].sharing.is_histogram(&own.access)
                && (schedule.team.threads == 1 || self.survey.inner_steps(own).next().is_some())
        };
        let needs_room = |stmt: &Stmt| tables::looked_up(self.nest, stmt).is_some();
        if self.iterations.saturating_mul(schedule.team.tile().into()) <= SMALL_REDUCTION
            || axes[0].sharing.histograms.iter().all(|own| own.op.is_none())
            || !traffic.iter().any(is_frequent)
            || statements(&self.nest.body).any(needs_room)
        {
            return;
        }
        schedule.bin_cache = CACHE_SLOTS;
        if let Some(counts) = self.queued().filter(|_| schedule.bin_slices == 0) {
            self.reasons.push("a large histogram only counts, so its updates are cheap to queue");
            let (mut left, lanes) = (MAX_THREADS / 2, (8 / counts.updates).max(1));
            for (number, axis) in axes.iter().enumerate().rev() {
                let tiling = &mut schedule.axes[number];
                let adjacent = if number + 1 == axes.len() { lanes } else { 1 };
                tiling.lead %= adjacent;
                let runs = (axis.trips + u64::from(tiling.lead)).div_ceil(adjacent.into());
                let threads = runs.min(left).next_power_of_two();
                *tiling = Tiling { threads: threads as u32, adjacent, spread: 1, ..*tiling };
                left /= threads;
            }
            (schedule.bin_queues, schedule.bin_cache) = (true, CACHE_SLOTS / 4);
            (schedule.sweep, schedule.copies_rows) = (Sweep::Direct, false);
        } else if schedule.sweep == Sweep::Direct && self.inner_loops().next().is_none() {
            let workgroups = self.iterations / (UPDATES_A_SLOT * u64::from(CACHE_SLOTS));
            let workgroups = workgroups.clamp(REDUCING_WORKGROUPS.into(), u32::MAX.into());
            schedule.sweep = Sweep::Strided(workgroups as u32);
        }
    }
}
