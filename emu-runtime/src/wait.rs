//! One body of code for callers that block and callers that await.
//!
//! Whatever may wait for a device is an `async fn`. Under [`block`], the few futures that really
//! wait do so in place, so the whole is ready at its first poll and no other thread is involved.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};

struct Blocking;

impl Wake for Blocking {
    fn wake(self: Arc<Self>) {}
}

static BLOCKING: LazyLock<Waker> = LazyLock::new(|| Arc::new(Blocking).into());

/// Runs a future that awaits nothing but Emu's own.
#[inline]
pub(crate) fn block<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(&BLOCKING)) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("Emu's futures wait in place when they may"),
    }
}

/// Whether this poll comes from [`block`].
pub(crate) fn may_block(context: &Context<'_>) -> bool {
    context.waker().will_wake(&BLOCKING)
}

/// Whether the caller runs under [`block`].
pub(crate) async fn is_blocking() -> bool {
    std::future::poll_fn(|context| Poll::Ready(may_block(context))).await
}

/// Lets an executor run its other tasks.
pub(crate) async fn give_way() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if may_block(context) || std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
