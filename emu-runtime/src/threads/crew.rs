//! Deals a loop's iterations, in order, to the calling thread and rayon's.

use crate::inspect;
use crate::lock::lock;
use crate::platform::Instant;
use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const STRETCHES_FOR_A_THREAD: usize = 16;
/// The last stretches are short, and waiting for them awake saves the caller a sleep.
const SPIN: Duration = Duration::from_micros(100);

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
    /// The jobs that rayon has been given and has not finished.
    jobs: AtomicUsize,
    nanoseconds: AtomicU64,
    /// The panic of the earliest stretch that has had one, after its first iteration.
    failure: Mutex<Option<(usize, Box<dyn Any + Send>)>>,
}

/// Runs stretches until none is left.
type Job<'a> = &'a (dyn Fn() + Sync);

impl Crew {
    pub fn new(iterations: Range<usize>, cut: Cut, threads: usize) -> Crew {
        let (next, (jobs, nanoseconds, failure)) = (iterations.start.into(), Default::default());
        Crew { iterations, cut, threads, next, jobs, nanoseconds, failure }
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
        rayon_core::in_place_scope(|scope| {
            // In a test, this thread would be done before another had woken.
            if inspect::shares_eagerly() {
                return self.recruit(scope, self.threads, job);
            }
            self.recruit(scope, self.threads - 1, job);
            let finished = self.timed(job);
            while self.jobs.load(Relaxed) > 0 && finished.elapsed() < SPIN {
                std::hint::spin_loop();
            }
        });
        if let Some((_, payload)) = lock(&self.failure).take() {
            panic::resume_unwind(payload);
        }
        self.nanoseconds.load(Relaxed)
    }

    /// Waking a thread costs a system call, so each wakes only two, and none once all is dealt.
    fn recruit<'a>(&'a self, scope: &rayon_core::Scope<'a>, threads: usize, job: Job<'a>) {
        for half in [threads.div_ceil(2), threads / 2] {
            if half > 0 && self.next.load(Relaxed) < self.iterations.end {
                self.jobs.fetch_add(1, Relaxed);
                scope.spawn(move |scope| {
                    self.recruit(scope, half - 1, job);
                    self.timed(job);
                    self.jobs.fetch_sub(1, Relaxed);
                });
            }
        }
    }

    /// Gives the time at which it ended.
    fn timed(&self, job: Job<'_>) -> Instant {
        let started = Instant::now();
        job();
        let finished = Instant::now();
        self.nanoseconds.fetch_add((finished - started).as_nanos() as u64, Relaxed);
        finished
    }
}

/// About `len` iterations, and whole cache lines of them if they are many.
pub(super) fn aligned(len: usize) -> usize {
    if len < 512 { len.max(1) } else { len & !63 }
}
