//! Jobs that run beside the caller, and the futures of their results.

use crate::device::Installed;
use crate::fault::Pending;
use crate::lock::lock;
use crate::platform::{self, IS_BROWSER};
use crate::pool::{Job, Pool, is_worker};
use crate::stats::Scope;
use crate::wait::{block, is_blocking};
use futures_channel::oneshot;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::{fmt, thread};

static JOBS: Pool = Pool::new("emu-job");
/// Apart from the user's jobs, which may all be waiting for what these do.
static CHORES: Pool = Pool::new("emu-compile");

/// The result of a job that is already running. Await it on any executor, or call
/// [`wait`](GpuFuture::wait).
///
/// The job runs to its end even if the future is never polled, is dropped or is forgotten. If the
/// job panics, so does awaiting it.
///
/// ```
/// use emu::prelude::*;
///
/// let x = vec![4, 9, 2];
/// let largest: GpuFuture<Option<u32>> = gpu_async!(move || gpu!(x.iter().copied().max()));
/// assert_eq!(futures::executor::block_on(largest), Some(9));
/// ```
pub struct GpuFuture<T> {
    job: Arc<Job>,
    result: oneshot::Receiver<thread::Result<T>>,
    /// The loops whose failure it raises with its result, which comes only after they have finished.
    /// If the job raised it, a future that is dropped would swallow it.
    pub(crate) pending: Pending,
}

/// Starts `job` on Emu's own threads, with the caller's device and inside the caller's
/// [`measure`](crate::measure).
pub fn spawn<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> GpuFuture<T> {
    spawn_async(async move { job() })
}

/// The same for a job that awaits nothing but loops, and holds no thread while it does.
pub(crate) fn spawn_async<T: Send + 'static>(
    job: impl Future<Output = T> + Send + 'static,
) -> GpuFuture<T> {
    start(&JOBS, job)
}

/// Runs slow work such as compiling, and keeps it from an executor's thread.
pub(crate) async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match IS_BROWSER || is_blocking().await || is_worker() {
        true => work(),
        false => start(&CHORES, async move { work() }).await,
    }
}

/// The same for opening devices, which one caller does at a time.
pub(crate) async fn in_turn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> T {
    static THREADS: Mutex<()> = Mutex::new(());
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    if IS_BROWSER && is_blocking().await {
        // It may find everything open, and have nothing to wait for.
        return work.await;
    } else if IS_BROWSER {
        // As a job, so that a caller that is never polled again does not keep the turn.
        let job = async {
            while IS_TAKEN.swap(true, Relaxed) {
                platform::stirred().await;
            }
            let value = work.await;
            IS_TAKEN.store(false, Relaxed);
            platform::stir();
            value
        };
        return start(&CHORES, job).await;
    }
    offload(|| {
        let _turn = lock(&THREADS);
        block(work)
    })
    .await
}

fn start<T: Send + 'static>(
    pool: &'static Pool,
    job: impl Future<Output = T> + Send + 'static,
) -> GpuFuture<T> {
    let (device, scope) = (Installed::current(), Scope::current());
    let (sender, result) = oneshot::channel();
    let job = pool.start(async move {
        let mut job = pin!(job);
        let outcome = poll_fn(|context| {
            let poll =
                || device.clone().enter(|| scope.clone().enter(|| job.as_mut().poll(context)));
            match panic::catch_unwind(AssertUnwindSafe(poll)) {
                Ok(progress) => progress.map(Ok),
                Err(payload) => Poll::Ready(Err(payload)),
            }
        });
        let outcome = outcome.await;
        // If the future is gone the result is dropped here, and that may panic too.
        _ = panic::catch_unwind(AssertUnwindSafe(|| drop(sender.send(outcome))));
    });
    GpuFuture { job, result, pending: Pending::default() }
}

impl<T> GpuFuture<T> {
    /// Blocks until the job has ended, and gives its result.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// assert_eq!(GpuVec::filled(7, 2).read().wait(), [7, 7]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the job does. In a browser, also if it has to wait for the GPU; one that has not yet
    /// started runs here, on the host.
    pub fn wait(mut self) -> T {
        struct Unpark(thread::Thread);

        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }

        if IS_BROWSER {
            self.job.finish();
            return block(self);
        }
        // Not `block_on`, which panics when called inside another.
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            match Pin::new(&mut self).poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(value) => return value,
                Poll::Pending => thread::park(),
            }
        }
    }
}

impl<T> Future for GpuFuture<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        // If workers only waited for queued jobs, all of them could end up doing so.
        if is_worker() {
            self.job.finish();
        }
        let outcome = ready!(Pin::new(&mut self.result).poll(context));
        let outcome = outcome.expect("a `GpuFuture` was polled after it had finished");
        let value = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload));
        block(self.pending.raise());
        Poll::Ready(value)
    }
}

impl<T> fmt::Debug for GpuFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuFuture").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::count;
    use crate::{Device, Stats, measure};
    use futures::executor::block_on;
    use futures::future::join_all;
    use std::collections::HashSet;
    use std::sync::mpsc;

    #[test]
    fn ten_thousand_futures_share_a_bounded_pool() {
        let futures = (0..10_000).map(|i| spawn(move || (i, thread::current().id())));
        let (values, threads): (Vec<_>, HashSet<_>) =
            block_on(join_all(futures)).into_iter().unzip();
        assert!(values.into_iter().eq(0..10_000));
        assert!(
            threads.len() <= *crate::pool::MAX_WORKERS
                && !threads.contains(&thread::current().id())
        );
    }

    #[test]
    fn a_job_runs_when_its_future_is_dropped_or_forgotten() {
        let (sender, receiver) = mpsc::channel();
        let other = sender.clone();
        drop(spawn(move || sender.send(1)));
        std::mem::forget(spawn(move || other.send(2)));
        assert_eq!(receiver.iter().sum::<i32>(), 3);
    }

    #[test]
    fn a_panic_keeps_its_payload() {
        let failing = || spawn(|| panic::panic_any(7u8));
        let waited = panic::catch_unwind(|| failing().wait()).unwrap_err();
        let awaited = panic::catch_unwind(|| block_on(failing())).unwrap_err();
        assert_eq!((waited.downcast_ref(), awaited.downcast_ref()), (Some(&7u8), Some(&7u8)));
    }

    #[test]
    fn jobs_may_wait_for_more_jobs_than_there_are_workers() {
        fn leaves(depth: u32) -> u32 {
            if depth == 0 {
                return 1;
            }
            let halves = [(); 2].map(|()| spawn(move || leaves(depth - 1)));
            halves.map(GpuFuture::wait).iter().sum()
        }
        assert_eq!(leaves(10), 1024);
    }

    #[test]
    fn wait_works_inside_an_executor() {
        assert_eq!(block_on(async { spawn(|| 5).wait() }), 5);
    }

    #[test]
    fn a_job_has_its_callers_device_and_measure() {
        let one_run = Stats { host_runs: 1, ..Stats::default() };
        for device in Device::all() {
            let job = move || {
                spawn(move || count(one_run)).wait();
                crate::wait::block(Device::current())
            };
            let (seen, counted) = measure(|| device.install(|| spawn(job)).wait());
            assert_eq!((seen.name(), counted), (device.name(), one_run));
        }
    }
}
