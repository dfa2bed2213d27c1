//! Random schedules. Small inputs would otherwise never get vectors, lanes or teams.

use crate::rng::Rng;
use emu::__private::{Schedule, Skew, Staging, Sweep, Tiling};

/// More lanes than this make a driver's compiler slow, and reach no new code.
const MAX_LANES: u32 = 8;

/// Replaces `schedule`. The runtime then makes it legal.
pub fn randomise(schedule: &mut Schedule, mut rng: Rng) {
    let mut room = MAX_LANES;
    schedule.team = Tiling::ONE;
    if rng.one_in(2) {
        let threads = rng.pick(&[2, 4, 16, 64]);
        schedule.team = Tiling { threads, lead: 0, ..tiling(&mut rng, &mut { MAX_LANES }) };
    }
    schedule.axes.iter_mut().rev().for_each(|axis| *axis = tiling(&mut rng, &mut room));
    schedule.major = rng.below(schedule.axes.len());
    schedule.team_apart = rng.one_in(3);
    schedule.sweep =
        rng.pick(&[Sweep::Direct, Sweep::Direct, Sweep::Strided(1), Sweep::Strided(3)]);
    schedule.wide = rng.one_in(8);
    schedule.bin_slices = rng.pick(&[0, 0, 1, 1, 3]);
    schedule.bin_cache = rng.pick(&[0, 8, 64]);
    schedule.bin_queues = rng.one_in(2);
    schedule.unrolled = if rng.one_in(3) { 16 } else { 0 };
    let staging = Staging { depth: rng.pick(&[1, 2, 4]), unroll: rng.pick(&[1, 2]), bytes: 8192 };
    schedule.staging = rng.one_in(2).then_some(staging);
    schedule.copies_rows = rng.one_in(2);
    schedule.hoists = rng.one_in(2);
    schedule.batch = rng.pick(&[1, 2, 3]);
    schedule.walk = rng.pick(&[1, 2, 4]);
    schedule.rounds = rng.pick(&[0, 1, 2]);
    let (rows, shifts) = (rng.below(schedule.axes.len()), [(); 4].map(|()| rng.below(4) as u32));
    schedule.skew = Some(Skew { rows, shifts });
}

fn tiling(rng: &mut Rng, room: &mut u32) -> Tiling {
    let adjacent = rng.pick(&[1, 2, 3, 4, 4, 4]).min(*room);
    let spread = rng.pick(&[1, 1, 1, 2]).min(*room / adjacent);
    *room /= adjacent * spread;
    let lead = if rng.one_in(3) { rng.below(adjacent as usize) as u32 } else { 0 };
    Tiling { threads: rng.pick(&[1, 2, 4, 8, 32]), adjacent, spread, lead }
}
