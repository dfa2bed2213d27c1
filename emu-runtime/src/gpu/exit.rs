//! Quiets the devices before the process exits.
//!
//! `exit` runs the drivers' destructors while other threads go on. A thread that is inside a
//! driver then, or a software driver that is still running a shader, crashes the process. Exit
//! handlers run newest first, so one registered after a device is opened comes before them.

use super::driver::Driver;
use crate::lock::lock;
use std::cell::Cell;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

/// How long an exit waits for work whose result nobody will read.
const PATIENCE: Duration = Duration::from_secs(10);

static EXITING: AtomicBool = AtomicBool::new(false);
static HOLDS: AtomicUsize = AtomicUsize::new(0);
static DRIVERS: Mutex<Vec<Weak<Driver>>> = Mutex::new(Vec::new());

thread_local! {
    static RUNS_EXIT: Cell<bool> = const { Cell::new(false) };
}

// SAFETY: this is the signature of C's `atexit`, which takes any function.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Keeps the process from exiting while it lives. Holds must not nest.
pub(super) struct Hold(());

/// Never returns once another thread has begun to exit.
pub(super) fn hold() -> Hold {
    HOLDS.fetch_add(1, SeqCst);
    let hold = Hold(());
    if EXITING.load(SeqCst) && !RUNS_EXIT.get() {
        drop(hold);
        loop {
            thread::park();
        }
    }
    hold
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, SeqCst);
    }
}

pub(super) fn quiet_at_exit(driver: &Arc<Driver>) {
    let mut drivers = lock(&DRIVERS);
    drivers.retain(|driver| driver.strong_count() > 0);
    drivers.push(Arc::downgrade(driver));
    // Once a device, since each may have loaded a driver with handlers of its own.
    atexit(quiet);
}

extern "C" fn quiet() {
    RUNS_EXIT.set(true);
    if EXITING.swap(true, SeqCst) {
        return;
    }
    let deadline = Instant::now() + PATIENCE;
    while HOLDS.load(SeqCst) > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(100));
    }
    for driver in lock(&DRIVERS).iter().filter_map(Weak::upgrade) {
        let timeout = Some(deadline.saturating_duration_since(Instant::now()));
        let idle = wgpu::PollType::Wait { submission_index: None, timeout };
        // A failure changes nothing now, but must not unwind into C.
        let _ = catch_unwind(AssertUnwindSafe(|| driver.poll(idle)));
    }
}
