//! Quiets the devices before the process exits.
//!
//! `exit` runs the drivers' destructors while other threads go on. A thread that is inside a
//! driver then, or a software driver that is still at work, crashes the process. Exit handlers run
//! newest first, so one registered after a device is opened comes before them. That leaves an exit
//! while a driver is being loaded, or one that cannot wait for it, and [`glibc`] sees to those.

use super::driver::Driver;
use crate::lock::lock;
use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

/// How long an exit waits for work whose result nobody will read.
const PATIENCE: Duration = Duration::from_secs(if cfg!(test) { 2 } else { 10 });

static EXITING: AtomicBool = AtomicBool::new(false);
/// The threads that have a [`Hold`].
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
static DRIVERS: Mutex<Vec<Weak<Driver>>> = Mutex::new(Vec::new());

thread_local! {
    static RUNS_EXIT: Cell<bool> = const { Cell::new(false) };
    static HOLDS: Cell<bool> = const { Cell::new(false) };
}

// SAFETY: this is the signature of C's `atexit`, which takes any function.
unsafe extern "C" {
    pub(super) safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Keeps the process from exiting while it lives.
pub(super) struct Hold {
    is_outermost: bool,
}

/// Never returns once another thread has begun to exit, unless this one has a hold already.
pub(super) fn hold() -> Hold {
    let hold = Hold { is_outermost: !HOLDS.replace(true) };
    if hold.is_outermost {
        HOLDERS.fetch_add(1, SeqCst);
        if EXITING.load(SeqCst) && !RUNS_EXIT.get() {
            drop(hold);
            loop {
                thread::park();
            }
        }
    }
    hold
}

impl Drop for Hold {
    fn drop(&mut self) {
        if self.is_outermost {
            HOLDS.set(false);
            HOLDERS.fetch_sub(1, SeqCst);
        }
    }
}

/// Something of wgpu's that may be dropped outside any call to the driver, though that is one.
#[derive(Clone, Debug)]
pub(super) struct Held<T>(Option<T>);

impl<T> From<T> for Held<T> {
    fn from(value: T) -> Held<T> {
        Held(Some(value))
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is there until it is dropped")
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        let _exit = hold();
        self.0 = None;
    }
}

/// Makes an exit wait for the work on `driver`.
pub(super) fn watch(driver: &Arc<Driver>) {
    let mut drivers = lock(&DRIVERS);
    drivers.retain(|driver| driver.strong_count() > 0);
    drivers.push(Arc::downgrade(driver));
    drop(drivers);
    come_first();
}

/// Gets ahead of the exit handlers that drivers have added so far.
pub(super) fn come_first() {
    atexit(quiet);
}

extern "C" fn quiet() {
    RUNS_EXIT.set(true);
    if EXITING.swap(true, SeqCst) {
        return;
    }
    let deadline = Instant::now() + PATIENCE;
    let is_held = || HOLDERS.load(SeqCst) > usize::from(HOLDS.get());
    while is_held() && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(100));
    }
    let drivers: Vec<_> = lock(&DRIVERS).iter().filter_map(Weak::upgrade).collect();
    let drains =
        |driver: &Arc<Driver>| driver.drains(deadline.saturating_duration_since(Instant::now()));
    // A thread that is stuck in the driver may have the locks that a wait needs.
    if is_held() || !drivers.iter().all(drains) {
        glibc::skip_handlers();
    }
    // Closing a device here would wait without a limit.
    std::mem::forget(drivers);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;

    // SAFETY: these are glibc's signatures. `on_exit` only hands its argument to the handler.
    unsafe extern "C" {
        safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void)
        -> c_int;
        safe fn _exit(status: c_int) -> !;
        safe fn gettid() -> c_int;
        fn fflush(stream: *mut c_void) -> c_int;
    }

    /// Ends the exit that is under way with its own status, before any more handlers run.
    pub fn skip_handlers() {
        extern "C" fn leave(status: c_int, _: *mut c_void) {
            // SAFETY: null stands for all of C's streams.
            unsafe { fflush(null_mut()) };
            _exit(status)
        }
        on_exit(leave, null_mut());
    }

    /// The destructors of the exiting thread's locals run before all handlers, however new. The main
    /// thread's run only then, and it may never call Emu, so it gets one before `main`.
    // SAFETY: the loader calls the functions in this section, and this one ignores their arguments.
    #[unsafe(link_section = ".init_array")]
    #[used]
    static BEFORE_MAIN: extern "C" fn() = {
        struct Last;

        impl Drop for Last {
            fn drop(&mut self) {
                super::quiet();
            }
        }

        extern "C" fn arm() {
            thread_local!(static LAST: Last = const { Last });
            // Any thread may load a library.
            if gettid() as u32 == std::process::id() {
                LAST.with(|_| ());
            }
        }
        arm
    };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod glibc {
    /// No other C library tells a handler the status.
    pub fn skip_handlers() {}
}
