//! Jobs that run beside the caller, and the futures of their results.

use crate::device::Installed;
use crate::gpu::Gpu;
use crate::lock::lock;
use crate::stats::Scope;
use futures::channel::oneshot;
use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::{fmt, thread};

/// The result of a job that is already running. Await it on any executor, or call
/// [`wait`](GpuFuture::wait).
///
/// The job runs to its end even if the future is never polled, is dropped or is forgotten. If the
/// job panics, so does awaiting it.
pub struct GpuFuture<T> {
    job: Arc<Job>,
    result: oneshot::Receiver<thread::Result<T>>,
}

/// Starts `job` on Emu's own threads, with the caller's device and inside the caller's
/// [`measure`](crate::measure).
pub fn spawn<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> GpuFuture<T> {
    spawn_after(None, job)
}

/// Like [`spawn`], but takes no thread until `gpu` has done the work that it has so far.
pub(crate) fn spawn_after<T: Send + 'static>(
    gpu: Option<&Gpu>,
    job: impl FnOnce() -> T + Send + 'static,
) -> GpuFuture<T> {
    let (device, scope) = (Installed::current(), Scope::current());
    let (sender, result) = oneshot::channel();
    let job = Arc::new(Job(Mutex::new(Some(Box::new(move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| device.enter(|| scope.enter(job))));
        // If the future is gone the result is dropped here, and that may panic too.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(sender.send(outcome))));
    })))));
    let queued = job.clone();
    match gpu {
        Some(gpu) => gpu.when_done(Box::new(move || enqueue(queued))),
        None => enqueue(queued),
    }
    GpuFuture { job, result }
}

impl<T> GpuFuture<T> {
    /// Blocks until the job has ended, and gives its result.
    pub fn wait(mut self) -> T {
        struct Unpark(thread::Thread);

        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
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
        if IS_WORKER.get() {
            self.job.run();
        }
        let outcome = ready!(Pin::new(&mut self.result).poll(context));
        let outcome = outcome.expect("a `GpuFuture` was polled after it had finished");
        Poll::Ready(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }
}

impl<T> fmt::Debug for GpuFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuFuture").finish_non_exhaustive()
    }
}

/// Work that the first thread to ask for it runs.
struct Job(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Job {
    fn run(&self) {
        let work = lock(&self.0).take();
        if let Some(work) = work {
            work();
        }
    }
}

struct Queue {
    jobs: VecDeque<Arc<Job>>,
    workers: usize,
    idle_workers: usize,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { jobs: VecDeque::new(), workers: 0, idle_workers: 0 });
static HAS_JOBS: Condvar = Condvar::new();

/// More than the cores, since jobs mostly wait for a device.
static MAX_WORKERS: LazyLock<usize> =
    LazyLock::new(|| (2 * thread::available_parallelism().map_or(1, usize::from)).clamp(8, 64));

/// A main thread's usual stack, so that code which moves into a job does not overflow.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

fn enqueue(job: Arc<Job>) {
    let mut queue = lock(&QUEUE);
    if queue.jobs.len() >= queue.idle_workers && queue.workers < *MAX_WORKERS {
        match thread::Builder::new().name("emu-job".into()).stack_size(STACK_BYTES).spawn(work) {
            Ok(_) => queue.workers += 1,
            Err(error) => assert!(queue.workers > 0, "no thread could be started: {error}"),
        }
    }
    queue.jobs.push_back(job);
    drop(queue);
    HAS_JOBS.notify_one();
}

fn work() {
    IS_WORKER.set(true);
    let mut queue = lock(&QUEUE);
    loop {
        if let Some(job) = queue.jobs.pop_front() {
            drop(queue);
            job.run();
            queue = lock(&QUEUE);
        } else {
            queue.idle_workers += 1;
            queue = HAS_JOBS.wait(queue).unwrap_or_else(PoisonError::into_inner);
            queue.idle_workers -= 1;
        }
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
        assert!(threads.len() <= *MAX_WORKERS && !threads.contains(&thread::current().id()));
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
                Device::current()
            };
            let (seen, counted) = measure(|| device.install(|| spawn(job)).wait());
            assert_eq!((seen.name(), counted), (device.name(), one_run));
        }
    }
}
