//! Remembers which loops were too brief to be worth timing, since that would take longer than they do.

use super::Launch;
use std::cell::Cell;

/// Timing a launch takes a tenth of this many nanoseconds.
const BRIEF: f64 = 2e3;
/// A loop may grow slow with no change of size, so it is timed again after this many launches. The
/// briefer it is, the more.
const UNTIMED_LAUNCHES: [f64; 2] = [7.0, 63.0];
const SLOTS: usize = 32;

/// A loop's leave to run untimed, while it is no larger than when it was timed.
#[derive(Clone, Copy)]
struct Leave {
    key: u64,
    elements: usize,
    trips: u32,
    launches: u32,
}

const NO_LEAVE: Leave = Leave { key: 0, elements: 0, trips: 0, launches: 0 };

thread_local! {
    /// Loops that meet in a slot only cause more timing.
    static LEAVES: [Cell<Leave>; SLOTS] = const { [const { Cell::new(NO_LEAVE) }; SLOTS] };
}

#[inline]
fn with_slot<T>(launch: Launch<'_>, look: impl FnOnce(&Cell<Leave>, u64) -> T) -> T {
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    let key = (launch.describe as usize as u64).wrapping_mul(SPREAD);
    let slot = (key >> (u64::BITS - SLOTS.ilog2())) as usize + launch.profile.number;
    LEAVES.with(|all| look(&all[slot % SLOTS], key))
}

/// The most iterations that this launch may run without being timed.
#[inline]
pub(super) fn untimed_trips(launch: Launch<'_>) -> usize {
    with_slot(launch, |slot, key| match slot.get() {
        leave if leave.key == key && leave.elements >= launch.elements && leave.launches > 0 => {
            slot.set(Leave { launches: leave.launches - 1, ..leave });
            leave.trips as usize
        }
        _ => 0,
    })
}

/// Takes the time of a launch, or zero if that is not known.
pub(super) fn note(launch: Launch<'_>, trips: usize, nanoseconds: f64) {
    let [least, most] = UNTIMED_LAUNCHES;
    let launches = match nanoseconds > 0.0 && nanoseconds <= BRIEF {
        true => (least * BRIEF / nanoseconds).min(most) as u32,
        false => 0,
    };
    let (trips, elements) = (trips.try_into().unwrap_or(0), launch.elements);
    with_slot(launch, |slot, key| slot.set(Leave { key, elements, trips, launches }));
}
