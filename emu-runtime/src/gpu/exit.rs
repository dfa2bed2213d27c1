//! Quiets the devices before the process exits.
//!
//! `exit` runs the drivers' destructors while other threads go on. A thread that is inside a
//! driver then, or a software driver that is still at work, crashes the process. Exit handlers run
//! newest first, so one registered after a device is opened comes before them. That leaves an exit
//! while a driver is being loaded, or one that cannot wait for it, and [`glibc`] sees to those.

use super::stream::Stream;
use crate::lock::lock;
use crate::platform::{Instant, atexit};
use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

/// How long an exit waits for work whose result nobody will read.
const PATIENCE: Duration = Duration::from_secs(if cfg!(test) { 2 } else { 10 });

static EXITING: AtomicBool = AtomicBool::new(false);
/// The threads that have a [`Hold`].
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
static STREAMS: Mutex<Vec<Weak<Stream>>> = Mutex::new(Vec::new());
static LAST_WORDS: Mutex<Option<fn()>> = Mutex::new(None);

thread_local! {
    static RUNS_EXIT: Cell<bool> = const { Cell::new(false) };
    static HOLDS: Cell<bool> = const { Cell::new(false) };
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

/// Makes an exit wait for the work in `stream`.
pub(super) fn watch(stream: &Arc<Stream>) {
    let mut streams = lock(&STREAMS);
    streams.retain(|stream| stream.strong_count() > 0);
    streams.push(Arc::downgrade(stream));
    drop(streams);
    come_first();
}

/// Has `last_words` called at exit, once the devices have finished what was recorded. It must not
/// panic.
pub(crate) fn before_exit(last_words: fn()) {
    *lock(&LAST_WORDS) = Some(last_words);
    come_first();
}

/// Gets ahead of the exit handlers that drivers have added so far.
pub(super) fn come_first() {
    atexit(quiet);
}

extern "C" fn quiet() {
    if RUNS_EXIT.replace(true) || EXITING.load(SeqCst) {
        return;
    }
    let deadline = Instant::now() + PATIENCE;
    let wait_until = |is_over: &dyn Fn() -> bool| {
        while !is_over() && Instant::now() < deadline {
            thread::sleep(Duration::from_micros(100));
        }
        is_over()
    };
    // Closing a device here would wait without a limit, so these are never dropped.
    let streams = || Vec::from_iter(lock(&STREAMS).iter().filter_map(Weak::upgrade)).leak();
    let last_words = lock(&LAST_WORDS).take();
    if let Some(last_words) = last_words {
        for stream in streams() {
            let serial = lock(&stream.state).last_serial();
            wait_until(&|| stream.is_over(serial));
        }
        last_words();
    }
    EXITING.store(true, SeqCst);
    let left = || deadline.saturating_duration_since(Instant::now());
    // A thread that is stuck in the driver may have the locks that a wait needs.
    let is_quiet = wait_until(&|| HOLDERS.load(SeqCst) <= usize::from(HOLDS.get()))
        && streams().iter().all(|stream| stream.driver.drains(left()));
    if !is_quiet {
        glibc::skip_handlers();
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;

    // SAFETY: this is glibc's signature, and it only hands its argument to the handler.
    unsafe extern "C" {
        safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void)
        -> c_int;
    }

    /// Ends the exit that is under way with its own status, before any more handlers run.
    pub fn skip_handlers() {
        extern "C" fn leave(status: c_int, _: *mut c_void) {
            // SAFETY: null stands for all of C's streams, and the process is ending already.
            unsafe {
                libc::fflush(null_mut());
                libc::_exit(status)
            }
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
            // SAFETY: it takes no arguments. Only glibc 2.30 and later have a function for it.
            let thread = unsafe { libc::syscall(libc::SYS_gettid) };
            // Any thread may load a library.
            if thread as u32 == std::process::id() {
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
