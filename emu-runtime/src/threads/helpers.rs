//! Lets rayon's threads join in a job if they are free.
//!
//! A scope would wait for them to start, and they may all be waiting for the caller.

use crate::platform::Instant;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

/// The last stretches are short, and waiting for them awake saves the caller a sleep.
const SPIN: Duration = Duration::from_micros(100);
/// A pool that is blocked for good must not collect a call for each launch.
const MAX_UNANSWERED: usize = 1024;

static UNANSWERED: AtomicUsize = AtomicUsize::new(0);

struct Job<'a> {
    run: &'a (dyn Fn() + Sync),
    is_wanted: &'a (dyn Fn() -> bool + Sync),
}

/// Helpers hold it for reading while they work.
type Gate = Arc<RwLock<Option<Job<'static>>>>;

/// Waits for the helpers that have started, and turns the others away.
struct Closing(Gate);

impl Drop for Closing {
    fn drop(&mut self) {
        let started = Instant::now();
        while self.0.try_write().is_err() && started.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Does its `own` work while up to so many `helpers` each call `run`, which must not panic.
pub(super) fn with_helpers(
    helpers: usize,
    run: &(dyn Fn() + Sync),
    is_wanted: &(dyn Fn() -> bool + Sync),
    own: impl FnOnce(),
) {
    let job = Job { run, is_wanted };
    // SAFETY: the job is used only under the gate's lock, and `Closing` takes it out of there before
    // this function returns or unwinds.
    let job = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) };
    let gate = Closing(Arc::new(RwLock::new(Some(job))));
    recruit(&gate.0, helpers);
    own();
}

/// Waking a thread costs a system call, so each wakes only two, and none once there is no more to do.
fn recruit(gate: &Gate, helpers: usize) {
    for half in [helpers.div_ceil(2), helpers / 2] {
        if half == 0 || UNANSWERED.load(Relaxed) >= MAX_UNANSWERED {
            return;
        }
        UNANSWERED.fetch_add(1, Relaxed);
        let gate = gate.clone();
        rayon_core::spawn(move || {
            UNANSWERED.fetch_sub(1, Relaxed);
            let Ok(open) = gate.try_read() else { return };
            if let Some(job) = open.as_ref().filter(|job| (job.is_wanted)()) {
                recruit(&gate, half - 1);
                (job.run)();
            }
        });
    }
}
