//! Runs a loop on the host's threads.
//!
//! The macro makes a closure that runs any stretch of the loop's iterations. It gets its own part of
//! each slice that the loop writes, and gives its share of each total. So threads cannot race,
//! whatever the analysis says: an index outside a thread's part would be a panic.

mod bins;
mod brief;
mod crew;
mod helpers;
mod levels;
mod outlook;
mod pace;
mod part;
mod spread;
mod total;

pub use bins::{Binned, Bins, Unbinned};
pub use levels::{Windows, begin_row, window};
pub use outlook::{Outlook, Seen};
pub use part::{Frozen, Indexed, Items, OtherItems, Parts, SliceItems, Unsplit, Windowed, shifted};
pub use spread::{Spread, element, element_mut};
pub use total::{Fold, Total, folds, picking};

use crate::inspect;
use crate::lock::lock;
use crate::profile::HostRun;
use emu_core::link::Describe;
use outlook::Arguments;
use pace::Pacer;
use std::iter::{Take, Zip};
use std::ops::Range;
use std::sync::Mutex;

/// A loop of plain arithmetic needs this many iterations before threads can pay.
const LEAST_FLAT_TRIPS: usize = 1 << 14;

/// What has become of a launch. It lives until the loops have run, if the host runs them.
pub struct Outcome(
    pub(crate) Fate,
    #[expect(dead_code, reason = "dropping it ends the timing")] pub(crate) Option<Box<HostRun>>,
);

pub(crate) enum Fate {
    Started,
    /// The calling thread runs the loops, in order.
    InOrder(Describe),
    /// It may use threads. Its arguments have this many elements together.
    Shared(Describe, usize),
}

/// What the macro knows of a loop.
#[derive(Clone, Copy)]
pub struct Profile {
    /// Its place among the adjacent ones.
    pub number: usize,
    /// Whether its body has no loop and calls no helper.
    pub is_flat: bool,
    /// Whether its header calls a helper. That runs for each stretch.
    pub has_active_header: bool,
    /// How many of its inner loops heed [`Windows`].
    pub inner_levels: usize,
    /// How its totals combine.
    pub fold: Fold,
}

impl Profile {
    /// With fewer iterations, a loop is not even timed.
    #[inline]
    fn least_trips(self) -> usize {
        match self.is_flat && !inspect::shares_eagerly() {
            true => LEAST_FLAT_TRIPS,
            false => 2 - usize::from(self.may_deepen()),
        }
    }

    /// Whether threads may share its inner loops too. That would regroup a float total at times.
    #[inline]
    fn may_deepen(self) -> bool {
        self.inner_levels > 0 && self.fold == Fold::Exact
    }
}

/// Some iterations of a loop. The closure builds its iterator through these methods.
pub struct Stretch {
    iterations: Range<usize>,
    /// It takes in all the iterations that are left if they are fewer than this.
    takes_all_below: usize,
    /// Those of the whole loop from the first of these on, or zero if they cannot be counted.
    available: usize,
}

impl Stretch {
    #[inline]
    fn of(iterations: Range<usize>) -> Stretch {
        Stretch { iterations, takes_all_below: 0, available: 0 }
    }

    /// `items` from the first of these iterations on.
    #[inline]
    pub fn skip<I: IntoIterator>(&self, items: I) -> I::IntoIter {
        let mut items = items.into_iter();
        self.iterations.start.checked_sub(1).map(|last| items.nth(last));
        items
    }

    /// What `enumerate` gives for such items.
    #[inline]
    pub fn number<I: Iterator>(&self, items: I) -> Zip<Range<usize>, I> {
        (self.iterations.start..usize::MAX).zip(items)
    }

    /// Ends such items after the last of these iterations.
    #[inline]
    pub fn take<I: Iterator>(&mut self, items: I) -> Take<I> {
        let len = self.len_of(&items);
        items.take(len)
    }

    /// The same for ranges and slices that go forwards one by one, whose `zip` has just one counter.
    #[inline]
    pub fn confine<I: Iterator>(&mut self, items: I) -> impl Iterator<Item = I::Item> + use<I> {
        (0..self.len_of(&items)).zip(items).map(|(_, item)| item)
    }

    /// Does both for `a..b`. LLVM still knows those bounds, and drops the checks that the plain loop lacks.
    #[inline]
    pub fn count<T: Copy + 'static>(&mut self, all: Range<T>) -> impl Iterator<Item = T> + use<T>
    where
        Range<T>: Iterator<Item = T>,
    {
        let own = self.skip(all.clone());
        let end = own.clone().nth(self.len_of(&own)).unwrap_or(own.end);
        // LLVM does not vectorise a loop over `inspect`.
        #[allow(clippy::manual_inspect)]
        (own.start..end).map(move |item| {
            if let Some([start, item, end]) =
                total::cast::<_, [usize; 3]>([all.start, item, all.end])
            {
                // SAFETY: `nth` only shortens a range of `usize`.
                unsafe {
                    std::hint::assert_unchecked(start <= item);
                    std::hint::assert_unchecked(item < end);
                }
            }
            item
        })
    }

    #[inline]
    fn len_of(&mut self, items: &impl Iterator) -> usize {
        let (least, most) = items.size_hint();
        self.available = if most == Some(least) { least } else { 0 };
        let takes_all = self.available.min(usize::MAX - 1) < self.takes_all_below;
        if takes_all { usize::MAX } else { self.iterations.len() }
    }
}

impl Outcome {
    pub(crate) const STARTED: Outcome = Outcome(Fate::Started, None);

    /// Whether the loops have started on a device.
    #[inline]
    pub fn has_started(&self) -> bool {
        matches!(self.0, Fate::Started)
    }

    /// Runs a loop, and hands the totals of its stretches back in order. `None` if nothing has run,
    /// and the caller must run the loop as it was written.
    ///
    /// `Kind` is the type of an integer literal, which a capture that is not `Sync` makes a `u8`.
    #[inline]
    pub fn share<
        Kind: Sharer<P, F, T>,
        P: Parts,
        T,
        F: Fn(&mut Stretch, Option<&mut Windows>, &mut P) -> T,
    >(
        &self,
        _: Kind,
        profile: Profile,
        arguments: Arguments<'_>,
        mut parts: P,
        run: F,
    ) -> Option<impl Iterator<Item = T> + use<Kind, P, T, F>> {
        // In one stretch the closure keeps the order too. It is the faster: the runtime has seen where
        // the loop's own vectors are, so LLVM must assume that any store may change them.
        let (describe, elements, least) = match self.0 {
            Fate::Started => return None,
            Fate::InOrder(describe) => (describe, 0, usize::MAX),
            Fate::Shared(describe, elements) => (describe, elements, profile.least_trips()),
        };
        (profile.fold != Fold::InOrder && parts.are_usable()).then_some(())?;
        let launch = Launch { describe, elements, least, profile, arguments };
        (!profile.has_active_header || Outlook::is_silent(launch)).then_some(())?;
        let (first, rest) = Kind::share(launch, &mut parts, run)?;
        Some(std::iter::once(first).chain(rest.into_iter().map(|(_, total)| total)))
    }
}

/// The totals of the first stretch, and of the others after their first iterations.
type Totals<T> = (T, Vec<(usize, T)>);

/// One launch of one loop.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    describe: Describe,
    elements: usize,
    /// With fewer iterations it runs as one stretch.
    least: usize,
    profile: Profile,
    arguments: Arguments<'a>,
}

/// What [`Outcome::share`] does for each `Kind`.
#[doc(hidden)]
pub trait Sharer<P, F, T> {
    fn share(_: Launch<'_>, _: &mut P, _: F) -> Option<Totals<T>> {
        None
    }
}

impl<P, F, T> Sharer<P, F, T> for u8 {}

impl<P: Parts + Send, F: Fn(&mut Stretch, Option<&mut Windows>, &mut P) -> T + Sync, T: Send>
    Sharer<P, F, T> for i32
{
    /// The call that counts a short loop's iterations runs them too. But the plain loop is no slower
    /// at a float total, and does not regroup it.
    #[inline]
    fn share(launch: Launch<'_>, parts: &mut P, run: F) -> Option<Totals<T>> {
        let (mut least, is_exact) = (launch.least, launch.profile.fold == Fold::Exact);
        if is_exact && !launch.profile.is_flat && !inspect::shares_eagerly() {
            least = least.max(brief::untimed_trips(launch).saturating_add(1));
        }
        let mut first =
            Stretch { takes_all_below: if is_exact { least } else { 0 }, ..Stretch::of(0..0) };
        let total = run(&mut first, None, parts);
        match first.available {
            trips if trips >= least && least < usize::MAX => {
                Some((total, pace(launch, trips, parts, &run)))
            }
            _ => is_exact.then(|| (total, Vec::new())),
        }
    }
}

/// Starts on this thread, and calls others in if that pays.
#[inline(never)]
fn pace<P: Parts + Send, T: Send>(
    launch: Launch<'_>,
    trips: usize,
    parts: &mut P,
    run: &(dyn Fn(&mut Stretch, Option<&mut Windows>, &mut P) -> T + Sync),
) -> Vec<(usize, T)> {
    let mut pacer = Pacer::new(launch, trips, &mut |rows, windows| {
        run(&mut Stretch::of(rows), windows, parts);
    });
    let (levels, mut totals) = (pacer.levels, Vec::new());
    let has_totals = size_of::<T>() > 0;
    let run = |numbers: Range<usize>, parts: &mut P, totals: &mut Vec<_>, step: Option<u64>| {
        let first = numbers.start;
        let mut own = |rows, windows: Option<&mut Windows>| {
            let total = run(&mut Stretch::of(rows), windows, parts);
            totals.extend(has_totals.then_some((first, total)));
        };
        levels.run(numbers, &mut |rows, windows| match step {
            Some(step) if windows.is_none() && rows.len() > 1 => {
                levels::run_in_tiles(rows, step, &mut own)
            }
            _ => own(rows, windows),
        });
    };
    while let Some(own) = pacer.next_alone(&mut |outlook| parts.divide(outlook)) {
        run(own, parts, &mut totals, None);
    }
    let Some(crew) = pacer.crew() else { return totals };
    let step = pacer.wishes.column_step.filter(|_| launch.profile.inner_levels > 0 && !has_totals);
    parts.split_front(crew.first());
    let shared = Mutex::new((&mut *parts, &mut totals));
    let nanoseconds = crew.work(&|| {
        let (mut done, mut sums) = (None, Vec::new());
        // One lock for each stretch: a thread that sleeps on it costs as much as a stretch.
        loop {
            let mut guard = lock(&shared);
            done.into_iter().for_each(|front| guard.0.take_back(front));
            let Some(own) = crew.deal() else { return guard.1.append(&mut sums) };
            let mut front = guard.0.split_front(own.end);
            drop(guard);
            crew.attempt(own.start, &mut || {
                for grain in crew.grains(own.clone()) {
                    run(grain, &mut front, &mut sums, step);
                }
            });
            done = Some(front);
        }
    });
    pacer.note_rest(nanoseconds);
    parts.finish();
    // Those of one stretch have the same key, and are in order already.
    totals.sort_by_key(|(first, _)| *first);
    totals
}
