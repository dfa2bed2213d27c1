//! Starts a loop on the calling thread, and shares the rest once that is seen to take long enough.

use super::crew::{Crew, Cut, aligned};
use super::levels::{Levels, Run};
use super::outlook::Wishes;
use super::{Fold, Launch, Outlook, brief};
use crate::inspect;
use crate::platform::Instant;
use foldhash::HashMap;
use std::cell::RefCell;
use std::ops::Range;

/// Waking the threads pays for a loop that takes this many nanoseconds.
const WORTH_SHARING: f64 = 80e3;
/// With few threads, or some that are awake, it pays from here on. That is found by trying.
const WORTH_TRYING: f64 = 20e3;
/// After so many tries in a row that have not paid, a loop makes no more for so many launches.
const TRIES: u8 = 3;
const PAUSE: u8 = 200;
/// The same as [`WORTH_SHARING`], judging by an earlier launch. Threads with cold caches make a loop
/// seem slower than it is, so below this each launch times [`SAMPLE`] nanoseconds of its own first.
const SURELY_WORTH_SHARING: f64 = 600e3;
const SAMPLE: f64 = 4e3;
/// Threads take stretches under a lock. With shorter ones they would queue for it, and sleep.
const LEAST_STRETCH: f64 = 20e3;

thread_local! {
    /// Threads that shared these would contend.
    static LATEST: RefCell<HashMap<(usize, usize), Pace>> = RefCell::default();
}

fn key(launch: Launch<'_>) -> (usize, usize) {
    (launch.describe as usize, launch.profile.number)
}

/// How a loop's latest launch went.
#[derive(Clone, Copy, Default)]
struct Pace {
    trips: usize,
    elements: usize,
    /// The nanoseconds that an outer iteration took, or zero.
    cost: f64,
    /// Counts its tries that have not paid, and then the launches of its pause.
    setbacks: u8,
}

pub(super) struct Pacer<'a> {
    launch: Launch<'a>,
    pace: Pace,
    /// The loops whose iterations it counts.
    pub levels: Levels,
    /// The nanoseconds that one of those takes, or zero.
    cost: f64,
    /// Whether the launch before had as many iterations and elements.
    is_repeat: bool,
    /// A rest that takes this many nanoseconds is shared.
    worth: f64,
    /// If there are float totals, the length of every stretch.
    grain: Option<usize>,
    done: usize,
    /// The clock is next read once this many iterations are done.
    due: usize,
    /// `None` if it is not timed.
    started: Option<Instant>,
    /// `Some` once it is settled how many threads run the rest.
    threads: Option<usize>,
    pub wishes: Wishes,
}

impl<'a> Pacer<'a> {
    pub fn new(launch: Launch<'a>, trips: usize, run: Run<'_>) -> Pacer<'a> {
        let Launch { profile, elements, .. } = launch;
        let latest = LATEST.try_with(|all| all.borrow().get(&key(launch)).copied());
        let latest = latest.ok().flatten().unwrap_or_default();
        // Only the number of iterations decides, so that float totals repeat their bits. A few
        // iterations may each be long; many may be too short for a stretch each.
        let grain = || trips.div_ceil((trips / 64).clamp(64, 512)).max(profile.least_trips() / 4);
        let is_repeat = (latest.trips, latest.elements) == (trips, elements);
        let is_timed = inspect::shares_eagerly() || trips > brief::untimed_trips(launch);
        let worth = if is_repeat && latest.setbacks < TRIES { WORTH_TRYING } else { WORTH_SHARING };
        let setbacks = (latest.setbacks + u8::from(latest.setbacks >= TRIES)) % (TRIES + PAUSE);
        let is_short = !is_timed || (is_repeat && latest.cost * (trips as f64) < worth / 2.0);
        let mut levels = Levels::outer(trips);
        if profile.may_deepen()
            && !levels.are_enough()
            && (!is_short || inspect::shares_eagerly())
            && Outlook::is_silent(launch)
        {
            levels = levels.deepened(profile.inner_levels, run);
        }
        Pacer {
            launch,
            levels,
            cost: latest.cost / (levels.total() / trips) as f64,
            pace: Pace { trips, elements, setbacks, ..latest },
            is_repeat,
            worth,
            grain: (profile.fold == Fold::Rounded).then(grain),
            done: 0,
            due: if is_timed { 0 } else { levels.total() },
            started: is_timed.then(Instant::now),
            threads: None,
            wishes: Wishes::NONE,
        }
    }

    /// The next stretch for the calling thread. `divide` is [`super::Parts::divide`].
    pub fn next_alone(
        &mut self,
        divide: &mut dyn FnMut(&Outlook) -> usize,
    ) -> Option<Range<usize>> {
        if self.done == self.due {
            let started = self.started?;
            let count = self.decide(started, divide).min(self.left());
            let count = self.grain.map_or(count, |grain| count.next_multiple_of(grain));
            self.due = self.done + count.min(self.left());
        }
        let own = self.done..self.grain.map_or(self.due, |grain| self.due.min(self.done + grain));
        self.done = own.end;
        Some(own).filter(|own| !own.is_empty())
    }

    fn left(&self) -> usize {
        self.levels.total() - self.done
    }

    /// How many more iterations this thread runs by itself.
    fn decide(&mut self, started: Instant, divide: &mut dyn FnMut(&Outlook) -> usize) -> usize {
        let is_timed = self.done > 0 && self.threads.is_none();
        let elapsed = if is_timed { started.elapsed().as_secs_f64() * 1e9 } else { 0.0 };
        if is_timed {
            self.cost = elapsed / self.done as f64;
        }
        let (trips, cost, is_eager) = (self.levels.total(), self.cost, inspect::shares_eagerly());
        let rest = if is_eager { f64::INFINITY } else { cost * self.left() as f64 };
        let is_worth_it = match self.done {
            done if is_eager => done > 0,
            0 => rest >= SURELY_WORTH_SHARING,
            _ => elapsed >= SAMPLE && rest >= self.worth,
        };
        if self.threads.is_none() && self.left() > self.grain.unwrap_or(1) && is_worth_it {
            let threads = match rayon_core::current_thread_index() {
                // A rayon worker would run other jobs while it waits, and they might want its locks.
                Some(_) => 1,
                None if crate::platform::IS_BROWSER => 1,
                None => rayon_core::current_num_threads().max(1 + usize::from(is_eager)),
            };
            let outlook =
                (threads > 1).then(|| Outlook::of(self.launch, self.levels, rest)).flatten();
            self.threads = Some(outlook.as_ref().map_or(1, |outlook| divide(outlook).min(threads)));
            self.wishes = outlook.map_or(Wishes::NONE, |outlook| outlook.wishes.get());
        }
        match self.threads {
            Some(2..) => self.done.next_multiple_of(self.wishes.unit) - self.done,
            Some(_) => trips,
            // Enough to time, and to notice if later iterations are slower.
            None if cost == 0.0 || is_eager => aligned(trips / 4096),
            None if self.is_repeat && cost * (trips as f64) < self.worth / 2.0 => trips,
            None => aligned((SAMPLE.max(2.0 * elapsed) * 1.25 / cost) as usize),
        }
    }

    /// Those who run the rest, if any is left.
    pub fn crew(&self) -> Option<Crew> {
        let threads = self.threads.filter(|_| self.left() > 0)?;
        inspect::note_shared();
        let least = self.wishes.least.max((LEAST_STRETCH / self.cost) as usize);
        let least =
            if inspect::shares_eagerly() { 1 } else { least.min(self.left().div_ceil(threads)) };
        let cut = Cut { least, unit: self.wishes.unit, grain: self.grain };
        Some(Crew::new(self.done..self.levels.total(), cut, threads))
    }

    /// Takes the time that all threads together spent on the rest.
    pub fn note_rest(&mut self, nanoseconds: u64) {
        let alone = self.cost * self.levels.total() as f64;
        if alone < 2.0 * WORTH_SHARING && self.pace.setbacks < TRIES {
            let has_paid =
                self.started.is_some_and(|own| (own.elapsed().as_nanos() as f64) < alone);
            self.pace.setbacks = if has_paid { 0 } else { self.pace.setbacks + 1 };
        }
        self.cost = nanoseconds as f64 / self.left() as f64;
    }
}

impl Drop for Pacer<'_> {
    fn drop(&mut self) {
        if self.started.is_none() {
            return;
        }
        brief::note(self.launch, self.pace.trips, self.cost * self.levels.total() as f64);
        let cost = self.cost * (self.levels.total() / self.pace.trips) as f64;
        let pace = Pace { cost, ..self.pace };
        _ = LATEST.try_with(|all| all.borrow_mut().insert(key(self.launch), pace));
    }
}
