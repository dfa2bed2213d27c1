//! A device's one ordered stream of work.
//!
//! Threads record into the open batch, which never makes them wait. It is submitted by the first of:
//!
//! - a thread that waits for it, so that a small round trip is one submission and no hand-over;
//! - the recording thread, once the batch is worth a submission;
//! - the [pump](super::pump), once the batch has lingered.
//!
//! A thread that blocks polls the device itself, so it depends on no other. The pump wakes tasks.

use super::GpuError;
use super::batch::{Batch, Parameters, Room, Ticket};
use super::driver::Driver;
use super::flight::{Flight, Frame};
use super::pipeline::Shared;
use crate::lock::{lock, try_lock};
use crate::platform::{self, Instant};
use crate::wait::{can_wait, may_block};
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{mem, thread};

/// The most batches in flight.
pub(super) const MAX_FLIGHTS: u64 = 8;
/// A submission costs the host as much as ten dispatches, and the device idles while the first
/// batch of a burst is encoded.
const LEAST_BATCH: usize = 14;
/// Waking from the driver's wait takes about as long as a small kernel.
const SPIN: Duration = Duration::from_micros(100);
/// How long a parked thread may take to notice a lost device or the process's exit.
const PARK: Duration = Duration::from_millis(50);

pub(super) struct Stream {
    pub shared: Shared,
    /// Never held across a call to the driver, so recording does not wait for one.
    pub state: Mutex<State>,
    pub wake_pump: Condvar,
    /// Set only by tests.
    pub is_stalled: AtomicBool,
    /// Keeps submissions in order.
    submitting: Mutex<()>,
    /// Keeps `finished` in order.
    landing: Mutex<()>,
    /// The serials of the last batches to fill up, to be submitted and to finish.
    filled: AtomicU64,
    submitted: AtomicU64,
    finished: AtomicU64,
    /// Last, so that closing the device is left to it.
    pub driver: Arc<Driver>,
}

pub(super) struct State {
    pub open: Batch,
    pub parameters: Parameters,
    /// Batches that filled up while there was no place for them in flight.
    full: VecDeque<Batch>,
    pub flights: VecDeque<Flight>,
    /// Tasks, by the serial that they wait for.
    pub waiters: BTreeMap<u64, Vec<Waker>>,
    /// Tasks that compete for what finished batches set free. Waking them all would be quadratic.
    pub contenders: VecDeque<Waker>,
    pub pump_is_asleep: bool,
    pub is_closed: bool,
    frames: Vec<Frame>,
    /// The dispatches submitted since a thread last blocked.
    burst: usize,
}

impl State {
    /// The serial of the last batch that has any work.
    pub fn last_serial(&self) -> u64 {
        self.open.ticket.serial - u64::from(self.open.commands.is_empty())
    }

    /// Batches grow with the work in flight and with the length of the burst, since then the delay
    /// of a larger one matters less.
    fn is_worth_submitting(&self) -> bool {
        let in_flight = || self.flights.iter().map(|flight| flight.dispatches).sum();
        self.open.dispatches >= LEAST_BATCH.max(self.burst / 4)
            && self.open.dispatches >= in_flight()
    }

    fn close_batch(&mut self) -> Batch {
        let next = Batch::new(self.open.ticket.serial + 1);
        mem::replace(&mut self.open, next)
    }
}

impl Stream {
    pub fn new(driver: Arc<Driver>) -> Result<Arc<Stream>, GpuError> {
        let shared = Shared::new(&driver)?;
        let state = State {
            open: Batch::new(1),
            parameters: Parameters::default(),
            full: VecDeque::new(),
            flights: VecDeque::new(),
            waiters: BTreeMap::new(),
            contenders: VecDeque::new(),
            pump_is_asleep: false,
            is_closed: false,
            frames: vec![Frame::new(&driver, &shared)?],
            burst: 0,
        };
        Ok(Arc::new(Stream {
            shared,
            driver,
            state: Mutex::new(state),
            wake_pump: Condvar::new(),
            is_stalled: AtomicBool::new(false),
            submitting: Mutex::new(()),
            landing: Mutex::new(()),
            filled: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
        }))
    }

    /// Lets `add` record into a batch that has `room`, and gives that batch's serial.
    pub fn record<T>(
        &self,
        room: Room,
        add: impl FnOnce(&mut Batch, &mut Parameters) -> T,
    ) -> Result<(u64, T), GpuError> {
        self.driver.health.check()?;
        let mut guard = lock(&self.state);
        let state = &mut *guard;
        let has_restarted = state.parameters.restart_unless_it_has(room);
        if has_restarted || !state.open.has(room) {
            self.start_batch(state);
        }
        state.open.since.get_or_insert_with(Instant::now);
        let value = add(&mut state.open, &mut state.parameters);
        let (serial, is_due) = (state.open.ticket.serial, state.is_worth_submitting());
        self.rouse_pump(guard);
        if is_due {
            self.try_submit(serial)?;
        }
        Ok((serial, value))
    }

    fn start_batch(&self, state: &mut State) {
        if !state.open.commands.is_empty() {
            let full = state.close_batch();
            self.filled.store(full.ticket.serial, Ordering::Relaxed);
            state.full.push_back(full);
        }
    }

    pub fn expect_work(&self, work: u64, limit: u64) {
        let mut state = lock(&self.state);
        if state.open.work.saturating_add(work) > limit {
            self.start_batch(&mut state);
        }
        state.open.work = state.open.work.saturating_add(work);
    }

    /// Holds back a caller that is far ahead of the device, which bounds the recorded work.
    pub async fn throttle(&self) -> Result<(), GpuError> {
        if !can_wait().await {
            return Ok(());
        }
        self.flush(self.filled.load(Ordering::Relaxed)).await
    }

    /// Waits until batch `serial` is in the queue.
    pub async fn flush(&self, serial: u64) -> Result<(), GpuError> {
        while !self.has_submitted(serial) {
            self.try_submit(serial)?;
            if !self.has_submitted(serial) {
                self.contend(serial.min(self.finished() + 1)).await?;
            }
        }
        Ok(())
    }

    /// Lets the pump end once nothing is left to do.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        self.rouse_pump(state);
    }

    fn rouse_pump(&self, mut state: MutexGuard<'_, State>) {
        if mem::take(&mut state.pump_is_asleep) {
            drop(state);
            self.notify_pump();
        }
    }

    /// Submits the batches up to `serial`, as far as that needs no waiting.
    pub fn try_submit(&self, serial: u64) -> Result<(), GpuError> {
        match (!self.has_submitted(serial)).then(|| try_lock(&self.submitting)).flatten() {
            Some(turn) => self.submit(serial, turn),
            None => self.driver.health.check(),
        }
    }

    fn submit(&self, serial: u64, _turn: MutexGuard<'_, ()>) -> Result<(), GpuError> {
        self.driver.health.check()?;
        loop {
            let next = self.submitted.load(Ordering::Acquire) + 1;
            let has_place = self.has_finished(next.saturating_sub(MAX_FLIGHTS));
            if next > serial || !has_place || self.is_stalled.load(Ordering::Relaxed) {
                return Ok(());
            }
            let idle = lock(&self.state).frames.pop();
            // With no memory for another frame, the batch waits for one that is in flight.
            let Some(frame) = idle.or_else(|| Frame::new(&self.driver, &self.shared).ok()) else {
                return Ok(());
            };
            let mut state = lock(&self.state);
            let batch = state.full.pop_front().unwrap_or_else(|| state.close_batch());
            state.burst += batch.dispatches;
            drop(state);
            let flight = Flight::submit(&self.driver, &self.shared, batch, frame)?;
            lock(&self.state).flights.push_back(flight);
            self.submitted.store(next, Ordering::Release);
            // Submitting has run the callbacks of the batches that are done.
            self.land()?;
        }
    }

    pub fn has_submitted(&self, serial: u64) -> bool {
        self.submitted.load(Ordering::Acquire) >= serial
    }

    pub fn has_finished(&self, serial: u64) -> bool {
        self.finished() >= serial
    }

    /// The serial of the last batch to finish.
    pub fn finished(&self) -> u64 {
        self.finished.load(Ordering::Acquire)
    }

    /// Whether batch `serial` has finished or never will.
    pub fn is_over(&self, serial: u64) -> bool {
        self.has_finished(serial) || self.driver.health.check().is_err()
    }

    /// Waits for everything recorded so far.
    pub async fn finish(&self) -> Result<(), GpuError> {
        let serial = lock(&self.state).last_serial();
        self.until(serial).await?;
        // An idle device says that it is lost only when it is polled.
        self.driver.poll(wgpu::PollType::Poll)
    }

    /// Waits for batch `serial`.
    pub async fn until(&self, serial: u64) -> Result<(), GpuError> {
        poll_fn(|context| {
            if self.has_finished(serial) || may_block(context) {
                return Poll::Ready(self.block_on(serial));
            }
            self.try_submit(serial)?;
            self.enlist(|state| {
                let waiters = state.waiters.entry(serial).or_default();
                if !waiters.last().is_some_and(|last| last.will_wake(context.waker())) {
                    waiters.push(context.waker().clone());
                }
            });
            Poll::Pending
        })
        .await
    }

    /// Waits until it is worth trying again for something that batch `serial` holds.
    pub async fn contend(&self, serial: u64) -> Result<(), GpuError> {
        let mut is_enlisted = false;
        poll_fn(|context| {
            if may_block(context) {
                Poll::Ready(self.block_on(serial))
            } else if mem::replace(&mut is_enlisted, true) {
                Poll::Ready(self.driver.health.check())
            } else {
                self.enlist(|state| state.contenders.push_back(context.waker().clone()));
                Poll::Pending
            }
        })
        .await
    }

    fn enlist(&self, add: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        add(&mut state);
        state.pump_is_asleep = false;
        drop(state);
        self.notify_pump();
    }

    fn notify_pump(&self) {
        self.wake_pump.notify_one();
        platform::stir();
    }

    fn block_on(&self, serial: u64) -> Result<(), GpuError> {
        let mut progress = None;
        while !self.has_finished(serial) {
            if !self.has_submitted(serial) {
                self.submit(serial, lock(&self.submitting))?;
            }
            let oldest = self.finished() + 1;
            let since = match progress {
                Some((known, since)) if known == oldest => since,
                _ => {
                    lock(&self.state).burst = 0;
                    progress.insert((oldest, Instant::now())).1
                }
            };
            if since.elapsed() < SPIN {
                self.driver.poll(wgpu::PollType::Poll)?;
                self.land()?;
            } else {
                self.park(oldest, PARK)?;
            }
        }
        Ok(())
    }

    /// Sleeps in the driver until the submitted batch `serial` has run, or for `timeout`.
    pub fn park(&self, serial: u64, timeout: Duration) -> Result<(), GpuError> {
        let state = lock(&self.state);
        let flight = state.flights.iter().find(|flight| flight.ticket.serial == serial);
        let index = flight.and_then(|flight| flight.index.clone());
        drop(state);
        self.driver.poll(match index {
            Some(_) => wgpu::PollType::Wait { submission_index: index, timeout: Some(timeout) },
            None => wgpu::PollType::Poll,
        })?;
        self.land()?;
        if !self.has_finished(serial) {
            // Another thread may be running its callbacks or landing it, and need this core.
            thread::yield_now();
        }
        Ok(())
    }

    /// Lands the batches that have finished, unless another thread is doing so.
    pub fn land(&self) -> Result<(), GpuError> {
        let Some(_turn) = try_lock(&self.landing) else { return Ok(()) };
        loop {
            let Some(flight) = lock(&self.state).flights.pop_front_if(|f| f.has_finished()) else {
                return Ok(());
            };
            // The callbacks of a lost device run as if its work had been done.
            self.driver.health.check()?;
            let Ticket { serial, .. } = *flight.ticket;
            let frame = flight.land(&self.driver)?;
            lock(&self.state).frames.push(frame);
            self.finished.store(serial, Ordering::Release);
        }
    }
}
