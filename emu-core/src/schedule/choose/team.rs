//! Whether threads share an iteration's inner loops, and how many.

use super::*;
use crate::schedule::speculate;

/// The elements of a row that one thread keeps in registers: the usual most, and the very most.
const KEPT: [u64; 2] = [16, 32];

impl Chooser<'_> {
    /// The usual trips of a loop. Rows of varying length share the buffer that they walk.
    fn trips(&self, shared: &Parallel) -> u64 {
        let walked = self.survey.traffic.iter().filter_map(|traffic| {
            let stride = traffic
                .step(shared.index)?
                .stride
                .filter(|stride| *stride != 0 && traffic.is_indirect)?;
            Some((self.bytes)(traffic.buffer) / stride.unsigned_abs() as u64 / self.iterations)
        });
        walked.filter(|_| !shared.has_fixed_trips).fold(shared.trips, u64::min)
    }

    pub(super) fn choose_team(&mut self, schedule: &mut Schedule) {
        let Survey { shareable, axes, traffic, .. } = self.survey;
        let Some(longest) = shareable.iter().max_by_key(|shared| self.trips(shared)) else {
            return;
        };
        let trips = self.trips(longest);
        let shared_loop = |traffic: &Traffic| {
            shareable.iter().map(|s| s.index).find(|i| traffic.step(*i).is_some())
        };
        // A histogram's bins lie apart whoever updates them.
        let is_bin = |own: &Traffic| own.is_indirect && axes[0].sharing.is_histogram(&own.access);
        let inside = || traffic.iter().filter(|own| shared_loop(own).is_some() && !is_bin(own));
        let alone = self.cost(inside(), |_| axes[schedule.major].index);
        let together =
            self.cost(inside(), |traffic| shared_loop(traffic).expect("it is inside one"));
        // A thread in a slow function has little else to do while it waits for its own results.
        let is_slow = self.repeats_slow_functions();
        let busy = match longest.sharing.accumulators.len() as u64 {
            // So many totals keep a thread busy, and leave registers for few threads.
            totals if totals > KEPT[0] => BUSY / 4,
            // Iterations of uneven length leave more of the device idle towards the end.
            _ if !longest.has_fixed_trips && trips >= MAX_THREADS => 4 * BUSY,
            _ if is_slow && self.iterations <= BUSY / 2 => 4 * BUSY,
            _ => BUSY,
        };
        let to_fill = (busy / self.iterations).min(trips / 16);
        let coalesces = inside().all(|own| {
            own.stride(axes[schedule.major].index)
                .is_some_and(|stride| stride.abs() <= own.size.into())
        });
        let threads = if together * 3 < alone * 2 && trips >= 16 && !coalesces {
            self.reasons.push("a team shares each inner loop, whose accesses are neighbours");
            (trips / if longest.has_fixed_trips { 16 } else { 8 }).max(to_fill).clamp(4, THREADS)
        } else if to_fill > 1 {
            self.reasons.push(
                "a team shares each inner loop, since the axes are too short to fill the device",
            );
            schedule.team_apart = alone < together;
            let neighbours =
                if schedule.team_apart { axes[schedule.major].trips.min(NEIGHBOURS) } else { 1 };
            // Few workgroups must be large, to have enough loads in flight.
            let most = if trips >= BUSY / 8 { MAX_THREADS } else { THREADS };
            to_fill.min(most / neighbours.next_power_of_two()).min(THREADS)
        } else {
            return;
        };
        let mut threads = threads.next_power_of_two();
        let lanes = if self.inner_loops().count() > shareable.len() {
            1
        } else {
            (trips / threads).clamp(1, if is_slow { speculate::LANES as u64 } else { 16 })
        };
        let adjacent = self
            .vector(longest.index)
            .filter(|(adjacent, lead)| *lead == 0 && u64::from(*adjacent) <= lanes);
        let adjacent = adjacent.map_or(1, |(adjacent, _)| adjacent);
        let mut spread = 1 << (lanes as u32 / adjacent).min(4).ilog2();
        let is_revisited = shareable.len() > 1
            && self.inner_loops().count() == shareable.len()
            && shareable.iter().all(|shared| shared.has_fixed_trips);
        if is_revisited
            && !schedule.team_apart
            && trips <= KEPT[1] * THREADS
            && !self.survey.ranges.facts.may_fail(&self.nest.body)
        {
            self.reasons.push("several passes go over a row that fits in the team's registers");
            threads = threads.max(trips.div_ceil(KEPT[0]).next_power_of_two()).min(THREADS);
            spread = trips.div_ceil(threads * u64::from(adjacent)) as u32;
        }
        schedule.team = Tiling { threads: threads as u32, adjacent, spread, lead: 0 };
    }
}
