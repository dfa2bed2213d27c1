//! What libtest and unwinding do elsewhere, done by `page/stack.js` suspending and starting stacks.

use emu::__private::Suspender;
use std::panic::{self, UnwindSafe};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use wasm_bindgen::prelude::*;

// SAFETY: these are the signatures of that file's functions.
#[link(wasm_import_module = "./stack.js")]
#[allow(improper_ctypes, reason = "JavaScript only hands the pointer back")]
unsafe extern "C" {
    safe fn suspend();
    safe fn resume();
    /// Calls [`call`] on a new stack, and returns when that has returned or trapped.
    safe fn attempt(work: &mut &mut dyn FnMut());
}

#[wasm_bindgen(raw_module = "./stack.js")]
extern "C" {
    fn print(line: &str);
}

#[unsafe(no_mangle)]
extern "C" fn call(work: &mut &mut dyn FnMut()) {
    work();
}

/// What has been logged as a warning.
pub static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        print(&record.args().to_string());
        WARNINGS.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

/// Each test has an instance of the module to itself.
fn start() {
    panic::set_hook(Box::new(|info| {
        print(&info.to_string());
        *MESSAGE.lock().unwrap() = info.payload_as_str().unwrap_or_default().to_owned();
    }));
    log::set_logger(&Logger).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
}

/// Runs a test of the suite, whose blocking functions wait for the device as they do elsewhere.
pub fn run_blocking(test: fn()) {
    start();
    Suspender { suspend: || suspend(), resume: || resume() }.enter(test);
}

/// Runs an `async` test. It sees Emu as a page does, where nothing can block.
pub fn run_async(test: impl Future<Output = ()>) {
    start();
    block_on(test);
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Resume;

    impl Wake for Resume {
        fn wake(self: Arc<Self>) {
            resume();
        }
    }

    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Resume)));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => suspend(),
        }
    }
}

/// That of the latest panic.
static MESSAGE: Mutex<String> = Mutex::new(String::new());

/// As std's, but no destructor runs: a panic is a trap here.
pub fn catch_unwind<T>(work: impl FnOnce() -> T + UnwindSafe) -> std::thread::Result<T> {
    let (mut work, mut value) = (Some(work), None);
    let mut once: &mut dyn FnMut() = &mut || value = work.take().map(|work| work());
    attempt(&mut once);
    value.ok_or_else(|| Box::new(MESSAGE.lock().unwrap().clone()) as _)
}
