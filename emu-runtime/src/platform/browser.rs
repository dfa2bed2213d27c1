//! The browser's side.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};
pub(crate) use wasm_bindgen_futures::spawn_local;
pub(crate) use web_time::Instant;

pub(crate) const IS_BROWSER: bool = true;

/// A way to set the stack aside while the event loop runs. With one, Emu's tests run their blocking
/// functions on the device.
#[derive(Clone, Copy)]
pub struct Suspender {
    /// Returns after the next call of `resume`.
    pub suspend: fn(),
    /// Ends that.
    pub resume: fn(),
}

thread_local! {
    static SUSPENDER: Cell<Option<Suspender>> = const { Cell::new(None) };
    /// The same while it is suspended. What runs meanwhile has another stack, and cannot block.
    static SUSPENDED: Cell<Option<Suspender>> = const { Cell::new(None) };
    static STILL: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

impl Suspender {
    /// Runs `work`, whose blocking calls wait by this.
    pub fn enter(self, work: impl FnOnce()) {
        SUSPENDER.set(Some(self));
        work();
        SUSPENDER.set(None);
    }
}

/// A page ends without notice.
pub(crate) fn atexit(_: extern "C" fn()) {}

/// A property of `globalThis` stands in for an environment variable.
pub(crate) fn variable(name: &str) -> String {
    let value = js_sys::Reflect::get(&js_sys::global(), &name.into());
    value.ok().and_then(|value| value.as_string()).unwrap_or_default()
}

/// Whether a blocking call can wait for a device.
pub(crate) fn can_block() -> bool {
    SUSPENDER.get().is_some()
}

/// Blocks until [`resume`].
pub(crate) fn suspend() {
    let suspender = SUSPENDER.take().expect(
        "this call must wait for the GPU, and a browser cannot\n\
         help: get a `GpuVec`'s elements with `read().await`, a `GpuFuture`'s result with `.await`, \
         and the device with `Device::request().await`",
    );
    SUSPENDED.set(Some(suspender));
    (suspender.suspend)();
    SUSPENDER.set(SUSPENDED.take());
}

pub(crate) fn resume() {
    SUSPENDED.get().inspect(|suspender| (suspender.resume)());
}

/// Has the tasks that wait for a device look again, since something has happened to one.
pub(crate) fn stir() {
    STILL.take().into_iter().for_each(Waker::wake);
}

/// Waits for the next [`stir`].
pub(crate) async fn stirred() {
    let mut is_enlisted = false;
    poll_fn(|context| {
        if std::mem::replace(&mut is_enlisted, true) {
            return Poll::Ready(());
        }
        STILL.with_borrow_mut(|still| still.push(context.waker().clone()));
        Poll::Pending
    })
    .await;
}
