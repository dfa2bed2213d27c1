//! A bounded pool of threads for jobs that await nothing but devices. In a browser, its event loop.

use crate::lock::{lock, try_lock};
use crate::platform::{IS_BROWSER, spawn_local};
use crate::wait::block;
use futures_core::future::BoxFuture;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, fence};
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError};
use std::task::{Context, Wake, Waker};
use std::thread;

/// More than the cores, since jobs may call functions that block on a device.
pub(crate) static MAX_WORKERS: LazyLock<usize> =
    LazyLock::new(|| (2 * thread::available_parallelism().map_or(1, usize::from)).clamp(8, 64));

/// A main thread's usual stack, so that code which moves into a job does not overflow.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_worker() -> bool {
    IS_WORKER.get()
}

/// Its threads start when they are first needed.
pub(crate) struct Pool {
    name: &'static str,
    queue: Mutex<Queue>,
    has_jobs: Condvar,
    needs_reserve: Condvar,
}

struct Queue {
    /// Those that have waited go first, so that they give back their memory before more start.
    woken: BTreeMap<u64, Arc<Job>>,
    new: VecDeque<Arc<Job>>,
    /// The numbers of the jobs that have not ended, and of the next.
    live: BTreeSet<u64>,
    next_number: u64,
    has_reserve: bool,
    workers: usize,
    idle_workers: usize,
}

impl Queue {
    fn next(&mut self) -> Option<Arc<Job>> {
        self.woken.pop_first().map(|(_, job)| job).or_else(|| self.new.pop_front())
    }

    /// Whether the oldest job can go on, and has no worker to do that.
    fn is_oldest_stranded(&self) -> bool {
        let is_oldest = |number| self.live.first().is_none_or(|oldest| number <= oldest);
        self.idle_workers == 0 && self.woken.keys().next().is_some_and(is_oldest)
    }
}

pub(crate) struct Job {
    pool: &'static Pool,
    number: u64,
    /// `None` once it has ended.
    work: Mutex<Option<BoxFuture<'static, ()>>>,
    /// Whether a worker waits for it, so that it cannot count on getting another.
    is_urgent: AtomicBool,
}

impl Pool {
    pub const fn new(name: &'static str) -> Pool {
        let queue = Queue {
            woken: BTreeMap::new(),
            new: VecDeque::new(),
            live: BTreeSet::new(),
            next_number: 0,
            has_reserve: false,
            workers: 0,
            idle_workers: 0,
        };
        Pool {
            name,
            queue: Mutex::new(queue),
            has_jobs: Condvar::new(),
            needs_reserve: Condvar::new(),
        }
    }

    /// `work` must not panic.
    pub fn start(&'static self, work: impl Future<Output = ()> + Send + 'static) -> Arc<Job> {
        self.enqueue(|queue| {
            let number = queue.next_number;
            let work: BoxFuture<()> = Box::pin(async move {
                work.await;
                let mut queue = lock(&self.queue);
                queue.live.remove(&number);
                self.call_reserve(&mut queue);
            });
            let work = Mutex::new(Some(work));
            let job = Arc::new(Job { pool: self, number, work, is_urgent: false.into() });
            queue.next_number += 1;
            queue.live.insert(number);
            queue.new.push_back(job.clone());
            job
        })
    }

    fn enqueue<T>(&'static self, add: impl FnOnce(&mut Queue) -> T) -> T {
        let mut queue = lock(&self.queue);
        if IS_BROWSER {
            spawn_local(async {
                let job = lock(&self.queue).next();
                job.into_iter().for_each(Job::advance);
            });
        } else if queue.woken.len() + queue.new.len() >= queue.idle_workers
            && queue.workers < *MAX_WORKERS
        {
            match self.spawn(Pool::work) {
                Ok(()) => queue.workers += 1,
                Err(error) => assert!(queue.workers > 0, "no thread could be started: {error}"),
            }
        }
        let added = add(&mut queue);
        self.call_reserve(&mut queue);
        drop(queue);
        self.has_jobs.notify_one();
        added
    }

    fn spawn(&'static self, work: fn(&Pool)) -> std::io::Result<()> {
        let builder = thread::Builder::new().name(self.name.into()).stack_size(STACK_BYTES);
        let run = move || {
            IS_WORKER.set(true);
            work(self)
        };
        builder.spawn(run).map(drop)
    }

    /// Later jobs may have taken every worker while the oldest waited for a loop, and be waiting for
    /// it in turn. So one more thread serves only the oldest.
    fn call_reserve(&'static self, queue: &mut Queue) {
        if queue.workers == *MAX_WORKERS && queue.is_oldest_stranded() {
            queue.has_reserve = queue.has_reserve || self.spawn(Pool::stand_by).is_ok();
            self.needs_reserve.notify_one();
        }
    }

    fn stand_by(&self) {
        loop {
            let woken =
                self.needs_reserve.wait_while(lock(&self.queue), |own| !own.is_oldest_stranded());
            let job = woken.unwrap_or_else(PoisonError::into_inner).next();
            job.into_iter().for_each(Job::advance);
        }
    }

    fn work(&self) {
        let mut queue = lock(&self.queue);
        loop {
            if let Some(job) = queue.next() {
                drop(queue);
                job.advance();
                queue = lock(&self.queue);
            } else {
                queue.idle_workers += 1;
                queue = self.has_jobs.wait(queue).unwrap_or_else(PoisonError::into_inner);
                queue.idle_workers -= 1;
            }
        }
    }
}

impl Job {
    fn advance(self: Arc<Self>) {
        if !self.is_urgent.load(SeqCst) {
            let (mut work, waker) = (lock(&self.work), Waker::from(self.clone()));
            work.take_if(|work| work.as_mut().poll(&mut Context::from_waker(&waker)).is_ready());
        }
        fence(SeqCst);
        if self.is_urgent.load(SeqCst) {
            self.finish();
        }
    }

    /// Runs it to its end on this thread, or leaves that to the thread that is running it now.
    pub fn finish(&self) {
        self.is_urgent.store(true, SeqCst);
        fence(SeqCst);
        let work = try_lock(&self.work).and_then(|mut work| work.take());
        work.into_iter().for_each(block);
    }
}

impl Wake for Job {
    fn wake(self: Arc<Self>) {
        self.pool.enqueue(|queue| queue.woken.insert(self.number, self));
    }
}
