//! How many threads a workgroup has along each axis.

use super::tile::MAX_LANES;
use super::*;

impl Chooser<'_> {
    pub(super) fn choose_threads(&mut self, schedule: &mut Schedule) {
        let Survey { axes, traffic, .. } = self.survey;
        let (major, has_loops) = (&axes[schedule.major], self.inner_loops().next().is_some());
        let is_transposed = |axis: usize| {
            let moves =
                |own: &&Traffic| own.step(major.index).is_some_and(|own| own.stride != Some(0));
            let mut moving = traffic.iter().filter(moves);
            moving.any(|own| {
                own.stride(axes[axis].index).is_some_and(|stride| (1..=VECTOR).contains(&stride))
            })
        };
        let drifts = |axis: usize| {
            traffic
                .iter()
                .any(|own| self.drifts(own, major.index) && self.drifts(own, axes[axis].index))
        };
        let shares = |axis: usize| self.survey.shared_trips(&axes[axis]).is_some();
        let has_shared_rows = shares(schedule.major) && !schedule.order().skip(1).any(shares);
        // A square workgroup shares more cache lines, and its threads' loops end closer together.
        let is_square = schedule.team.threads == 1
            && schedule.walk == 1
            && ((has_loops && !has_shared_rows)
                || schedule.order().skip(1).any(|axis| is_transposed(axis) || drifts(axis)));
        // In three dimensions, as wide as leaves few threads idle.
        let width = match axes.len() {
            _ if is_square => 16,
            3.. => [128, 64]
                .into_iter()
                .find(|own| fills(major.trips, *own))
                .unwrap_or(SUBGROUP.into()),
            _ => THREADS,
        };
        // Neighbouring rows tend to gather from the same places, and a workgroup has one cache.
        let gathers = schedule.team.threads > 1
            && self.iterations >= BUSY
            && traffic
                .iter()
                .any(|own| self.survey.inner_steps(own).any(|step| step.stride.is_none()));
        // A workgroup holds its registers until its slowest subgroup, at an edge, is done.
        let lanes = schedule.lanes();
        let is_lone = has_loops && schedule.team.threads == 1 && !(0..axes.len()).any(shares);
        let is_uneven = !is_square && (width < 128 || u64::from(lanes) >= MAX_LANES / 2);
        let threads = match (
            gathers,
            is_uneven || (self.survey.is_product() && self.iterations < 8 * BUSY),
        ) {
            // With the most, one register too many halves the threads that run at once.
            (true, _) => MAX_THREADS / 2,
            // A few long iterations need every core, and its cache.
            _ if (is_lone || schedule.walk > 1) && self.iterations < BUSY / 2 => SUBGROUP.into(),
            _ if schedule.walk > 1 && self.iterations < 4 * BUSY => THREADS / 4,
            (false, true) => THREADS / 2,
            (false, false) => THREADS,
        };
        let threads = if schedule.copies_rows && schedule.threads() > 1 && axes.len() == 1 {
            1
        } else if schedule.team_apart {
            threads.max(NEIGHBOURS * u64::from(schedule.team.threads)).min(MAX_THREADS)
        } else {
            threads
        };
        let mut left = (threads / u64::from(schedule.threads())).max(1);
        let order: Vec<usize> = schedule.order().collect();
        // Idle threads cost nothing while the others wait for memory, but do while they compute.
        let computes = has_loops && schedule.team.threads == 1 && schedule.walk == 1;
        for (most, must_fill) in [(width, computes), (THREADS, computes), (THREADS, false)] {
            for axis in &order {
                let tiling = &mut schedule.axes[*axis];
                let needed = axes[*axis].trips.div_ceil(tiling.tile().into()).min(THREADS);
                let mut more = needed.next_power_of_two().min(left).min(most);
                if must_fill {
                    more = filling(axes[*axis].trips, tiling.tile().into(), more);
                }
                (tiling.threads, left) = (tiling.threads * more as u32, left / more);
            }
        }
    }
}

/// Whether tiles of this length reach only a little past the end of so many `trips`.
fn fills(trips: u64, tile: u64) -> bool {
    (tile - trips % tile) % tile <= trips / 3
}

/// The greatest power of two, up to `most`, by which a `tile` can grow and still do that.
pub(super) fn filling(trips: u64, tile: u64, most: u64) -> u64 {
    let mut factors = (0..=most.ilog2()).rev().map(|bits| 1 << bits);
    factors.find(|factor| fills(trips, tile * factor)).unwrap_or(1)
}
