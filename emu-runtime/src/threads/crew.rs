//! Deals a loop's iterations, in order, to the calling thread and rayon's.

use super::helpers::with_helpers;
use crate::inspect;
use crate::lock::lock;
use crate::platform::Instant;
use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

const STRETCHES_FOR_A_THREAD: usize = 16;

/// How long the stretches are. They shrink towards the end, so that all threads finish together.
pub(super) struct Cut {
    pub least: usize,
    /// Each is a multiple of this.
    pub unit: usize,
    /// If there are float totals, the iterations of each.
    pub grain: Option<usize>,
}

pub(super) struct Crew {
    iterations: Range<usize>,
    cut: Cut,
    threads: usize,
    /// The first iteration that has not been dealt.
    next: AtomicUsize,
    nanoseconds: AtomicU64,
    /// The panic of the earliest stretch that has had one, after its first iteration.
    failure: Mutex<Option<(usize, Box<dyn Any + Send>)>>,
}

/// Runs stretches until none is left.
type Job<'a> = &'a (dyn Fn() + Sync);

impl Crew {
    pub fn new(iterations: Range<usize>, cut: Cut, threads: usize) -> Crew {
        let (next, (nanoseconds, failure)) = (iterations.start.into(), Default::default());
        Crew { iterations, cut, threads, next, nanoseconds, failure }
    }

    pub fn first(&self) -> usize {
        self.iterations.start
    }

    /// The next stretch. Callers must take turns.
    pub fn deal(&self) -> Option<Range<usize>> {
        let first = self.next.load(Relaxed);
        let left = self.iterations.end.checked_sub(first).filter(|left| *left > 0)?;
        let most = self.iterations.len().div_ceil(STRETCHES_FOR_A_THREAD * self.threads);
        let len = aligned((left / (3 * self.threads)).min(most).max(self.cut.least));
        let len = len.next_multiple_of(self.cut.grain.unwrap_or(self.cut.unit));
        let end = first + len.min(left);
        self.next.fetch_max(end, Relaxed);
        Some(first..end)
    }

    /// The parts of a `stretch` that each have a total of their own.
    pub fn grains(&self, stretch: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let len = self.cut.grain.unwrap_or(stretch.len());
        stretch.clone().step_by(len).map(move |first| first..stretch.end.min(first + len))
    }

    /// Runs the stretch that starts at `first`. After a panic no more are dealt, and all earlier ones
    /// have been.
    pub fn attempt(&self, first: usize, run: &mut dyn FnMut()) {
        let Err(payload) = panic::catch_unwind(AssertUnwindSafe(run)) else { return };
        self.next.store(self.iterations.end, Relaxed);
        let mut failure = lock(&self.failure);
        if failure.as_ref().is_none_or(|(earliest, _)| first < *earliest) {
            *failure = Some((first, payload));
        }
    }

    /// Runs `job` on all the threads, and gives the nanoseconds that they took together.
    ///
    /// # Panics
    ///
    /// As the earliest stretch did.
    pub fn work(&self, job: Job<'_>) -> u64 {
        let timed = || {
            let started = Instant::now();
            self.attempt(usize::MAX, &mut || job());
            self.nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        };
        let is_wanted = || self.next.load(Relaxed) < self.iterations.end;
        // In a test, this thread would be done before another had woken.
        match inspect::shares_eagerly() {
            true => with_helpers(self.threads, &timed, &is_wanted, || {
                while is_wanted() {
                    std::thread::yield_now();
                }
            }),
            false => with_helpers(self.threads - 1, &timed, &is_wanted, timed),
        }
        if let Some((_, payload)) = lock(&self.failure).take() {
            panic::resume_unwind(payload);
        }
        self.nanoseconds.load(Relaxed)
    }
}

/// About `len` iterations, and whole cache lines of them if they are many.
pub(super) fn aligned(len: usize) -> usize {
    if len < 512 { len.max(1) } else { len & !63 }
}
