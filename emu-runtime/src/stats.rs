//! Counts of the work that loops cause.

use crate::lock::lock;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Counts of work, from [`stats`] or [`measure`].
///
/// ```
/// let emu::Stats { bytes_uploaded, bytes_downloaded, .. } = emu::stats();
/// println!("{} bytes have moved", bytes_uploaded + bytes_downloaded);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Shaders started on a device. One loop may take several, and fused loops share one.
    pub dispatches: u64,
    /// Loops that ran on the host.
    pub host_runs: u64,
    /// Bytes of the program's data copied to a device.
    pub bytes_uploaded: u64,
    /// Bytes of the program's data copied from a device.
    pub bytes_downloaded: u64,
}

/// The work of the whole process so far.
///
/// ```
/// if emu::stats().host_runs > 0 {
///     eprintln!("some loops did not run on the GPU");
/// }
/// ```
pub fn stats() -> Stats {
    let all = Counters::new();
    lock(&THREADS).all.iter().copied().chain([&ENDED]).for_each(|own| all.add(own.read()));
    all.read()
}

/// Runs `work`, and counts only what it does, whatever other threads are doing.
///
/// That includes nested calls of `measure` and the `gpu_async!` jobs that `work` starts and waits
/// for, but not what it hands to other threads by other means.
///
/// ```
/// # use emu::prelude::*;
/// #[gpu_use]
/// fn total(x: &[u32]) -> u32 {
///     gpu!(x.iter().sum())
/// }
///
/// let (sum, stats) = emu::measure(|| total(&[1, 2, 3]));
/// assert!(sum == 6 && stats.dispatches + stats.host_runs > 0);
/// ```
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Stats) {
    let node = Arc::new(Node { counters: Counters::new(), outer: Scope::current() });
    let value = Scope(Some(node.clone())).enter(work);
    (value, node.counters.read())
}

/// Adds to the process's counts, and to those of every enclosing [`measure`].
pub(crate) fn count(work: Stats) {
    // A thread-local's destructor may run loops after these are gone.
    if OWN.try_with(|own| own.0.add_alone(work)).is_err() {
        ENDED.add(work);
    }
    let _ = SCOPE.try_with(|scope| {
        let mut scope = &*scope.borrow();
        while let Some(node) = &scope.0 {
            node.counters.add(work);
            scope = &node.outer;
        }
    });
}

/// Each thread counts by itself, since a shared counter would cost more than a short loop does.
static THREADS: Mutex<Threads> = Mutex::new(Threads { all: Vec::new(), spare: Vec::new() });
static ENDED: Counters = Counters::new();

struct Threads {
    all: Vec<&'static Counters>,
    /// Those of threads that have ended. A new thread counts on from there.
    spare: Vec<&'static Counters>,
}

struct Own(&'static Counters);

impl Own {
    fn new() -> Own {
        let Threads { all, spare } = &mut *lock(&THREADS);
        Own(spare.pop().unwrap_or_else(|| {
            let counters = &*Box::leak(Box::new(Counters::new()));
            all.push(counters);
            counters
        }))
    }
}

impl Drop for Own {
    fn drop(&mut self) {
        crate::shortcut::close();
        lock(&THREADS).spare.push(self.0);
    }
}

thread_local! {
    static OWN: Own = Own::new();
    static SCOPE: RefCell<Scope> = const { RefCell::new(Scope(None)) };
}

/// The calls of [`measure`] that enclose some work, innermost first.
#[derive(Clone, Default)]
pub(crate) struct Scope(Option<Arc<Node>>);

struct Node {
    counters: Counters,
    outer: Scope,
}

impl Scope {
    pub fn current() -> Scope {
        SCOPE.try_with(|scope| scope.borrow().clone()).unwrap_or_default()
    }

    /// Runs `work` in this scope, in place of the thread's own.
    pub fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        crate::scoped::with(&SCOPE, self, work)
    }
}

/// Each has a cache line of its own.
#[repr(align(64))]
pub(crate) struct Counters([AtomicU64; 4]);

impl Counters {
    /// This thread's, if [`count`] would add to no others.
    pub fn unmeasured() -> Option<&'static Counters> {
        SCOPE.try_with(|scope| scope.borrow().0.is_none()).ok()?.then_some(())?;
        OWN.try_with(|own| own.0).ok()
    }

    const fn new() -> Counters {
        Counters([const { AtomicU64::new(0) }; 4])
    }

    #[inline]
    fn amounts(&self, work: Stats) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let amounts = [work.dispatches, work.host_runs, work.bytes_uploaded, work.bytes_downloaded];
        self.0.iter().zip(amounts).filter(|&(_, amount)| amount > 0)
    }

    fn add(&self, work: Stats) {
        self.amounts(work).for_each(|(counter, amount)| _ = counter.fetch_add(amount, Relaxed));
    }

    /// For counters that only this thread adds to.
    #[inline]
    pub fn add_alone(&self, work: Stats) {
        self.amounts(work).for_each(|(own, amount)| own.store(own.load(Relaxed) + amount, Relaxed));
    }

    fn read(&self) -> Stats {
        let [dispatches, host_runs, bytes_uploaded, bytes_downloaded] =
            self.0.each_ref().map(|counter| counter.load(Relaxed));
        Stats { dispatches, host_runs, bytes_uploaded, bytes_downloaded }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{panic, thread};

    fn runs(host_runs: u64) -> Stats {
        Stats { host_runs, ..Stats::default() }
    }

    #[test]
    fn measures_nest() {
        let all = Stats { dispatches: 1, host_runs: 2, bytes_uploaded: 3, bytes_downloaded: 4 };
        let before = stats();
        let (((), inner), outer) = measure(|| {
            count(runs(10));
            measure(|| count(all))
        });
        assert_eq!(inner, all);
        assert_eq!(outer, Stats { host_runs: 12, ..all });
        assert!(stats().host_runs >= before.host_runs + 12);
    }

    #[test]
    fn other_threads_are_not_measured() {
        let before = stats();
        let (_, counted) = measure(|| thread::spawn(|| count(runs(1 << 40))).join());
        assert_eq!(counted, Stats::default());
        assert_eq!((stats().host_runs - before.host_runs) >> 40, 1);
    }

    #[test]
    fn a_panic_ends_its_measure() {
        let ((), counted) = measure(|| {
            let outer = Scope::current().0.unwrap();
            let failing = || {
                count(runs(1));
                panic!("on purpose")
            };
            panic::catch_unwind(|| measure(failing)).unwrap_err();
            assert!(Arc::ptr_eq(&Scope::current().0.unwrap(), &outer));
            count(runs(2));
        });
        assert_eq!(counted, runs(3));
    }
}
