//! Runs a loop on the host's threads.
//!
//! The macro makes a closure that runs any stretch of the loop's iterations. It gets its own part of
//! each slice that the loop writes, and gives its share of each total. So all of this is safe Rust,
//! whatever the analysis says: an index outside a thread's part would be a panic.

mod part;
mod total;

pub use part::{Frozen, Indexed, Items, Parts, Windowed, shifted};
pub use total::{Fold, Total, folds};

use crate::inspect;
use crate::lent::Lent;
use crate::loaded::Site;
use crate::lock::lock;
use emu_core::plan::{Argument, Decisive, Lanes, Program};
use emu_core::target::Target;
use foldhash::HashMap;
use rayon::prelude::*;
use std::iter::{Take, Zip};
use std::ops::{Range, RangeFrom};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

/// Waking the threads pays for a loop that takes this many nanoseconds.
const WORTH_SHARING: f64 = 80e3;
/// The same, judging by an earlier launch. Threads with cold caches make a loop seem slower than it
/// is, so below this each launch times [`SAMPLE`] nanoseconds of its own first.
const SURELY_WORTH_SHARING: f64 = 600e3;
const SAMPLE: f64 = 4e3;
/// A loop of plain arithmetic needs this many iterations for that.
const LEAST_FLAT_TRIPS: usize = 1 << 14;
/// Float totals are formed over at most this many stretches, whatever the threads and the timing,
/// so that they repeat their bits.
const FLOAT_STRETCHES: usize = 256;
const STRETCHES_FOR_A_THREAD: usize = 16;

/// By argument.
type AllLanes = Vec<Option<Lanes>>;
type CanSplit<'a> = &'a dyn Fn(&[Option<Lanes>]) -> bool;

/// What has become of a launch.
pub struct Outcome(pub(crate) Fate);

pub(crate) enum Fate {
    Started,
    /// The caller must run the loops as they were written.
    InOrder,
    /// It may use threads.
    Shared(Site, Vec<Argument>),
}

/// What is kept of a run of loops between launches on the host.
struct History {
    /// `None` if they do not link.
    program: Option<(Program, Decisive)>,
    /// For each loop, the bits of the nanoseconds that an iteration last took.
    costs: Vec<AtomicU64>,
    /// For each loop, the iterations that it last had.
    trips: Vec<AtomicUsize>,
    /// For each loop, its latest lanes and what they were for.
    lanes: Vec<Mutex<(Vec<u64>, AllLanes)>>,
}

/// What the macro knows of a loop.
pub struct Profile {
    /// Its place among the adjacent ones.
    pub number: usize,
    /// Whether its body has no loop and calls no helper.
    pub is_flat: bool,
    /// How its totals combine.
    pub fold: Fold,
}

/// Some iterations of a loop. The closure builds its iterator through these methods.
pub struct Stretch {
    iterations: Range<usize>,
    /// Those of the whole loop from the first of these on.
    available: usize,
}

impl Stretch {
    /// `items` from the first of these iterations on.
    #[inline]
    pub fn skip<I: IntoIterator>(&self, items: I) -> I::IntoIter {
        let mut items = items.into_iter();
        self.iterations.start.checked_sub(1).map(|last| items.nth(last));
        items
    }

    /// What `enumerate` gives for such items.
    #[inline]
    pub fn number<I: Iterator>(&self, items: I) -> Zip<RangeFrom<usize>, I> {
        (self.iterations.start..).zip(items)
    }

    /// Ends such items after the last of these iterations.
    #[inline]
    pub fn confine<I: Iterator>(&mut self, items: I) -> Take<I> {
        self.available =
            Some(items.size_hint()).filter(|hint| hint.1 == Some(hint.0)).map_or(0, |hint| hint.0);
        items.take(self.iterations.len())
    }
}

impl Outcome {
    pub(crate) fn shared(site: Site, lent: &[Lent<'_>]) -> Outcome {
        let describe = |lent: &Lent<'_>| lent.describe(lent.variable.is_small_value());
        Outcome(Fate::Shared(site, lent.iter().map(describe).collect()))
    }

    /// Whether the loops have started on a device.
    #[inline]
    pub fn has_started(&self) -> bool {
        matches!(self.0, Fate::Started)
    }

    /// Whether it is worth calling [`Outcome::share`].
    #[inline]
    pub fn may_share(&self) -> bool {
        matches!(self.0, Fate::Shared(..))
    }

    /// Runs a loop, and gives the totals of its stretches in order. `None` if nothing has run, and the
    /// caller must run the loop as it was written.
    ///
    /// `Kind` is the type of an integer literal, which a capture that is not `Sync` makes a `u8`.
    pub fn share<Kind: Sharer<P, F, T>, P, T, F: Fn(&mut Stretch, &mut P) -> T>(
        &self,
        _: Kind,
        profile: Profile,
        parts: P,
        run: F,
    ) -> Option<Vec<T>> {
        Kind::share(self, profile, parts, run)
    }
}

/// What [`Outcome::share`] does for each `Kind`.
#[doc(hidden)]
pub trait Sharer<P, F, T> {
    fn share(_: &Outcome, _: Profile, _: P, _: F) -> Option<Vec<T>> {
        None
    }
}

impl<P, F, T> Sharer<P, F, T> for u8 {}

impl<P: Parts + Send, F: Fn(&mut Stretch, &mut P) -> T + Sync, T: Send> Sharer<P, F, T> for i32 {
    #[inline]
    fn share(outcome: &Outcome, profile: Profile, mut parts: P, run: F) -> Option<Vec<T>> {
        let stretch = |iterations| Stretch { iterations, available: 0 };
        let (mut none, mut totals) = (stretch(0..0), Vec::new());
        run(&mut none, &mut parts);
        let mut pacer = Pacer::new(outcome, &profile, none.available)?;
        while let Some(own) = pacer.next_alone(&|lanes| parts.can_split(lanes)) {
            totals.push(run(&mut stretch(own), &mut parts));
        }
        let Some((stretches, lanes)) = pacer.rest() else { return Some(totals) };
        parts.split_front(stretches[0].start, &lanes);
        let own = |own: &Range<usize>| Mutex::new((parts.split_front(own.end, &lanes), None));
        let shares: Vec<_> = stretches.iter().map(own).collect();
        pacer.on_threads(&stretches, &|number| {
            let (parts, total) = &mut *lock(&shares[number]);
            *total = Some(run(&mut stretch(stretches[number].clone()), parts));
        });
        totals.extend(shares.iter().filter_map(|share| lock(share).1.take()));
        Some(totals)
    }
}

/// Starts a loop on the calling thread, and shares the rest once that is seen to take long enough.
struct Pacer<'a> {
    history: Arc<History>,
    arguments: &'a [Argument],
    number: usize,
    trips: usize,
    /// If there are float totals, the length of every stretch.
    grain: Option<usize>,
    /// Whether the launch before had as many iterations.
    is_repeat: bool,
    done: usize,
    started: Instant,
    /// `Some` once it is settled whether the rest is shared.
    lanes: Option<Option<AllLanes>>,
}

impl<'a> Pacer<'a> {
    #[inline]
    fn new(outcome: &'a Outcome, profile: &Profile, trips: usize) -> Option<Pacer<'a>> {
        let Fate::Shared(site, arguments) = &outcome.0 else { return None };
        let least =
            if profile.is_flat && !inspect::shares_eagerly() { LEAST_FLAT_TRIPS } else { 2 };
        (trips >= least && profile.fold != Fold::InOrder).then_some(())?;
        let history = History::of(*site);
        history.program.as_ref()?;
        let grain =
            (profile.fold == Fold::Rounded).then(|| trips.div_ceil(FLOAT_STRETCHES).max(least / 4));
        let (number, started) = (profile.number, Instant::now());
        let is_repeat = history.trips[number].swap(trips, Relaxed) == trips;
        Some(Pacer {
            history,
            arguments,
            number,
            trips,
            grain,
            is_repeat,
            done: 0,
            started,
            lanes: None,
        })
    }

    /// The next stretch for the calling thread. `can_split` says whether the parts have the lanes
    /// that they need.
    fn next_alone(&mut self, can_split: CanSplit) -> Option<Range<usize>> {
        let (left, cost) = (self.trips - self.done, &self.history.costs[self.number]);
        let is_timed = self.done > 0 && self.lanes.is_none();
        let elapsed = if is_timed { self.started.elapsed().as_nanos() as f64 } else { 0.0 };
        if is_timed {
            cost.store((elapsed / self.done as f64).to_bits(), Relaxed);
        }
        let (cost, is_eager) = (f64::from_bits(cost.load(Relaxed)), inspect::shares_eagerly());
        let is_worth_it = match self.done {
            done if is_eager => done > 0,
            0 => cost * left as f64 >= SURELY_WORTH_SHARING,
            _ => elapsed >= SAMPLE && cost * left as f64 >= WORTH_SHARING,
        };
        if self.lanes.is_none() && left > self.grain.unwrap_or(1) && is_worth_it {
            // A rayon worker would run other jobs while it waits, and they might want its locks.
            let has_threads = rayon::current_thread_index().is_none()
                && (is_eager || rayon::current_num_threads() > 1);
            let lanes = || {
                if can_split(&[]) {
                    Vec::new()
                } else {
                    self.history.lanes(self.number, self.arguments, self.trips)
                }
            };
            self.lanes = Some(has_threads.then(lanes).filter(|lanes| can_split(lanes)));
        }
        let count = match (&self.lanes, self.grain) {
            (Some(Some(_)), _) => 0,
            (_, Some(grain)) => grain,
            (Some(None), None) => left,
            // Enough to time, and to notice if later iterations are slower.
            (None, None) if cost == 0.0 || is_eager => aligned(self.trips / 4096),
            (None, None) if self.is_repeat && cost * (self.trips as f64) < WORTH_SHARING / 2.0 => {
                left
            }
            (None, None) => aligned((SAMPLE.max(2.0 * elapsed) * 1.25 / cost) as usize),
        };
        let own = self.done..self.done + count.min(left);
        self.done = own.end;
        Some(own).filter(|own| !own.is_empty())
    }

    /// The stretches that are left, if any are, and the lanes.
    fn rest(&mut self) -> Option<(Vec<Range<usize>>, AllLanes)> {
        let (lanes, left) = (self.lanes.take()??, self.trips - self.done);
        inspect::note_shared();
        let even = || aligned(left.div_ceil(STRETCHES_FOR_A_THREAD * rayon::current_num_threads()));
        let len = self.grain.unwrap_or_else(even);
        let stretches = (self.done..self.trips)
            .step_by(len)
            .map(|first| first..first + len.min(self.trips - first));
        Some((stretches.collect(), lanes))
    }

    /// Resumes the panic of the earliest stretch that has one.
    fn on_threads(&self, stretches: &[Range<usize>], run: &(dyn Fn(usize) + Sync)) {
        let (failed, payloads, nanoseconds) =
            (AtomicUsize::new(usize::MAX), Mutex::new(Vec::new()), AtomicU64::new(0));
        (0..stretches.len()).into_par_iter().with_max_len(1).for_each(|number| {
            let started = Instant::now();
            if number < failed.load(Relaxed)
                && let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| run(number)))
            {
                failed.fetch_min(number, Relaxed);
                lock(&payloads).push((number, payload));
            }
            nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        });
        let first = lock(&payloads).drain(..).min_by_key(|(number, _)| *number);
        if let Some((_, payload)) = first {
            panic::resume_unwind(payload);
        }
        let cost = nanoseconds.into_inner() as f64 / (self.trips - self.done) as f64;
        self.history.costs[self.number].store(cost.to_bits(), Relaxed);
    }
}

/// About `len` iterations, and whole cache lines of them if they are many.
fn aligned(len: usize) -> usize {
    if len < 512 { len.max(1) } else { len & !63 }
}

impl History {
    fn of(site: Site) -> Arc<History> {
        static ALL: LazyLock<Mutex<HashMap<usize, Arc<History>>>> = LazyLock::new(Mutex::default);
        if let Some(known) = lock(&ALL).get(&(site.describe as usize)) {
            return known.clone();
        }
        // No device's limits matter to what is asked of this program.
        let program = (site.describe)().and_then(|unit| Program::new(unit, Target::DESKTOP).ok());
        let loops = 0..program.as_ref().map_or(0, Program::loops);
        let history = History {
            costs: loops.clone().map(|_| AtomicU64::new(0)).collect(),
            trips: loops.clone().map(|_| AtomicUsize::new(0)).collect(),
            lanes: loops.map(|_| Mutex::default()).collect(),
            program: program
                .map(|program| (program.decisive(), program))
                .map(|(own, program)| (program, own)),
        };
        lock(&ALL).entry(site.describe as usize).or_insert(Arc::new(history)).clone()
    }

    fn lanes(&self, number: usize, arguments: &[Argument], trips: usize) -> AllLanes {
        let Some((program, decisive)) = &self.program else { return Vec::new() };
        let (key, mut latest) = (decisive.key(arguments).collect(), lock(&self.lanes[number]));
        if latest.0 != key {
            *latest = (key, program.lanes(number, arguments, trips));
        }
        latest.1.clone()
    }
}
