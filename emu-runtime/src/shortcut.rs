//! Lets a loop that stays on the host skip the runtime, if nothing is watching. Such a loop may take
//! only nanoseconds, so a thread notes that once and does not ask again.

use crate::device::Device;
use crate::lent::Lent;
use crate::loaded::Site;
use crate::stats::{Counters, Stats};
use crate::threads::{Fate, Outcome};
use crate::{inspect, profile};
use std::cell::Cell;

#[derive(Clone, Copy)]
struct Shortcut {
    counters: &'static Counters,
    /// Otherwise it is only for loops whose `when` is false.
    is_host_current: bool,
}

thread_local! {
    static OPEN: Cell<Option<Shortcut>> = const { Cell::new(None) };
}

/// What a launch would give, if the host is chosen and has nothing to wait for.
#[inline(always)]
pub(crate) fn take(site: Site, lent: &[Lent<'_>], loops: u64, is_wanted: bool) -> Option<Outcome> {
    let shortcut = OPEN.get().filter(|own| own.is_host_current || !is_wanted)?;
    (log::max_level() < log::Level::Info).then_some(())?;
    let outcome = on_host(site, lent, is_wanted)?;
    shortcut.counters.add_alone(Stats { host_runs: loops, ..Stats::default() });
    Some(outcome)
}

/// The same the long way, and without counting. It opens the shortcut if that is right.
pub(crate) fn find(site: Site, lent: &[Lent<'_>], is_wanted: bool) -> Option<Outcome> {
    let is_host_current = Device::is_host_current() && !inspect::imagines();
    ((is_host_current || !is_wanted) && profile::is_off()).then_some(())?;
    OPEN.set(Counters::unmeasured().map(|counters| Shortcut { counters, is_host_current }));
    on_host(site, lent, is_wanted)
}

/// Must be called when any of the thread's settings changes.
pub(crate) fn close() {
    OPEN.set(None);
}

#[inline(always)]
fn on_host(site: Site, lent: &[Lent<'_>], is_wanted: bool) -> Option<Outcome> {
    let mut elements = 0usize;
    for lent in lent {
        elements = elements.wrapping_add(lent.len_on_host()?);
    }
    let fate = match is_wanted {
        true => Fate::Shared(site.describe, elements),
        false => Fate::InOrder(site.describe),
    };
    Some(Outcome(fate, None))
}
