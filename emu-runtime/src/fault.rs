//! Launches that may have failed, and the panics that they owe.

use crate::gpu::{GpuError, Receipt};
use crate::loaded::Loaded;
use emu_core::fault::Fault;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Beyond this many, a list waits for its oldest rather than grow.
const MAX_PENDING: usize = 1024;

/// One dispatch that can fail.
pub(crate) struct Outcome {
    /// Its place among all of them.
    number: u64,
    receipt: Receipt,
    loaded: Arc<Loaded>,
    /// A failure panics only once, in whichever place asks first.
    is_reported: AtomicBool,
}

/// The dispatches that some data came from and that are not known to have succeeded, oldest first.
#[derive(Clone, Default)]
pub(crate) struct Pending(Vec<Arc<Outcome>>);

/// A panic that is due.
pub(crate) struct Due {
    pub fault: Result<Fault, GpuError>,
    loaded: Arc<Loaded>,
}

impl Pending {
    pub fn of(receipt: Receipt, loaded: Arc<Loaded>) -> Pending {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        Pending(vec![Arc::new(Outcome {
            number,
            receipt,
            loaded,
            is_reported: AtomicBool::new(false),
        })])
    }

    pub fn add(&mut self, more: &Pending) {
        if more.0.is_empty() {
            return;
        }
        self.0.extend(more.0.iter().cloned());
        self.0.sort_by_key(|outcome| outcome.number);
        self.0.dedup_by_key(|outcome| outcome.number);
        self.0.retain(|outcome| {
            !outcome.receipt.is_clean() && !outcome.is_reported.load(Ordering::Relaxed)
        });
        // Only the first failure is ever reported.
        if self.0.len() > MAX_PENDING && !matches!(self.0[0].receipt.wait(), Ok(None)) {
            self.0.truncate(1);
        }
    }

    /// Waits for them all, and takes the first failure that nobody has reported.
    pub fn settle(&mut self) -> Option<Due> {
        let outcomes = std::mem::take(&mut self.0);
        let mut failures = outcomes.iter().filter_map(|outcome| {
            let record = outcome.receipt.wait().transpose()?;
            (!outcome.is_reported.swap(true, Ordering::Relaxed)).then_some((outcome, record))
        });
        let (first, record) = failures.next()?;
        // The plain program would not have got as far as the later ones.
        failures.for_each(drop);
        Some(Due {
            fault: record.map(|record| first.loaded.fault(&record)),
            loaded: first.loaded.clone(),
        })
    }

    /// Panics with the first failure, unless this thread is already panicking.
    pub fn raise(&mut self) {
        if let Some(due) = self.settle().filter(|_| !std::thread::panicking()) {
            due.raise();
        }
    }

    /// Lets [`crate::sync`] on this thread report these too.
    pub fn defer(&self) {
        _ = DEFERRED.try_with(|deferred| deferred.borrow_mut().add(self));
    }
}

impl Due {
    pub fn raise(self) -> ! {
        let Loaded { location, gpu, .. } = &*self.loaded;
        match self.fault {
            Ok(Fault::Panic(failure)) => failure.panic(),
            Ok(Fault::CutShort) => panic!(
                "the loop at {location} has inner loops that run longer than the driver allows: {} ({}) \
                 ends a thread's loops after 65,535 passes\nhelp: install a newer Mesa, or set EMU_DEVICE=cpu",
                gpu.name(),
                gpu.driver(),
            ),
            Err(error) => {
                panic!("the loop at {location} did not finish on {}: {error}", gpu.name())
            }
        }
    }
}

thread_local! {
    static DEFERRED: RefCell<Pending> = RefCell::default();
}

/// Panics for the first of this thread's loops that has failed and not yet said so.
pub(crate) fn raise_pending() {
    DEFERRED.try_with(RefCell::take).unwrap_or_default().raise();
}
