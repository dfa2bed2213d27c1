//! One body of code for callers that block and callers that await.
//!
//! Whatever may wait for a device is an `async fn`. Under [`block`], the few futures that really
//! wait do so in place, so the whole is ready at its first poll and no other thread is involved. In a
//! browser they cannot, so `block` panics there if one has to wait.

use crate::platform::{self, IS_BROWSER};
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};

struct Blocking;

impl Wake for Blocking {
    fn wake(self: Arc<Self>) {
        platform::resume();
    }
}

static BLOCKING: LazyLock<Waker> = LazyLock::new(|| Arc::new(Blocking).into());

/// Runs a future that awaits nothing but Emu's own.
#[inline]
pub(crate) fn block<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        match work.as_mut().poll(&mut Context::from_waker(&BLOCKING)) {
            Poll::Ready(value) => return value,
            Poll::Pending => platform::suspend(),
        }
    }
}

/// Whether this poll comes from [`block`].
fn is_from_block(context: &Context<'_>) -> bool {
    context.waker().will_wake(&BLOCKING)
}

/// Whether this poll waits in place.
pub(crate) fn may_block(context: &Context<'_>) -> bool {
    !IS_BROWSER && is_from_block(context)
}

/// Whether the caller runs under [`block`].
pub(crate) async fn is_blocking() -> bool {
    std::future::poll_fn(|context| Poll::Ready(is_from_block(context))).await
}

/// Whether the caller can wait at all.
pub(crate) async fn can_wait() -> bool {
    platform::can_block() || !is_blocking().await
}

/// Lets an executor run its other tasks.
pub(crate) async fn give_way() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if is_from_block(context) || std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
