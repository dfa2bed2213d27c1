//! A device's one ordered stream of work.
//!
//! Threads record into the open batch. It is submitted by the first of:
//!
//! - a thread that waits for it, so that a small round trip is one submission and no hand-over;
//! - the recording thread, when the batch is full or the device is about to run dry;
//! - the [pump](super::pump), once the batch has lingered.
//!
//! A waiting thread polls the device itself, so it depends on no other thread.

use super::GpuError;
use super::batch::{Batch, Room, Ticket};
use super::driver::Driver;
use super::flight::{Flight, Frame};
use super::pipeline::Shared;
use crate::lock::{lock, try_lock};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{mem, thread};

/// The most batches in flight. Recording blocks once the open batch is full as well.
pub(super) const MAX_FLIGHTS: usize = 8;
/// Enough that the dispatches of one loop, and the read that follows, share a submission.
const FIRST_BATCH: usize = 4;
/// Waking from the driver's wait takes about as long as a small kernel.
const SPIN: Duration = Duration::from_micros(100);
/// How long a parked thread may take to notice a lost device or the process's exit.
const PARK: Duration = Duration::from_millis(50);

pub(super) type Callback = Box<dyn FnOnce() + Send>;

pub(super) struct Stream {
    pub driver: Arc<Driver>,
    pub shared: Shared,
    /// Never held across a call to the driver, so recording does not wait for one.
    pub state: Mutex<State>,
    pub wake_pump: Condvar,
    /// Keeps submissions in order.
    submitting: Mutex<()>,
    /// Keeps `finished` in order.
    landing: Mutex<()>,
    /// The serial of the last batch that has finished.
    finished: AtomicU64,
}

pub(super) struct State {
    pub open: Batch,
    pub flights: VecDeque<Flight>,
    /// Each with the serial that it waits for, in order.
    pub callbacks: VecDeque<(u64, Callback)>,
    pub pump_is_asleep: bool,
    pub is_closed: bool,
    frames: Vec<Frame>,
}

impl State {
    /// The serial of the last batch that has any work.
    pub fn last_serial(&self) -> u64 {
        self.open.ticket.serial - u64::from(self.open.commands.is_empty())
    }

    /// Batches grow with the work in flight: the device starts early, and each batch is encoded
    /// while those before it run.
    fn is_running_dry(&self) -> bool {
        let in_flight: usize = self.flights.iter().map(|flight| flight.dispatches).sum();
        self.open.dispatches >= FIRST_BATCH.max(2 * in_flight)
    }
}

impl Stream {
    pub fn new(driver: Arc<Driver>) -> Result<Arc<Stream>, GpuError> {
        let state = State {
            open: Batch::new(1),
            flights: VecDeque::new(),
            callbacks: VecDeque::new(),
            pump_is_asleep: false,
            is_closed: false,
            frames: vec![Frame::new(&driver)?],
        };
        Ok(Arc::new(Stream {
            shared: Shared::new(&driver)?,
            driver,
            state: Mutex::new(state),
            wake_pump: Condvar::new(),
            submitting: Mutex::new(()),
            landing: Mutex::new(()),
            finished: AtomicU64::new(0),
        }))
    }

    /// Lets `add` record into a batch that has `room`.
    pub fn record<T>(
        &self,
        room: Room,
        add: impl FnOnce(&mut Batch) -> T,
    ) -> Result<(Arc<Ticket>, T), GpuError> {
        let mut state = loop {
            self.driver.health.check()?;
            let state = lock(&self.state);
            if state.open.has(room) {
                break state;
            }
            let full = state.open.ticket.serial;
            drop(state);
            self.submit(full)?;
        };
        state.open.since.get_or_insert_with(Instant::now);
        let value = add(&mut state.open);
        let (ticket, is_urgent) = (state.open.ticket.clone(), state.is_running_dry());
        self.rouse_pump(state);
        if is_urgent {
            self.try_submit(ticket.serial)?;
        }
        Ok((ticket, value))
    }

    pub fn when_done(&self, callback: Callback) {
        let mut state = lock(&self.state);
        let serial = state.last_serial();
        state.callbacks.push_back((serial, callback));
        state.pump_is_asleep = false;
        drop(state);
        // Someone is waiting, so the batch need not linger. A failure here ends in the callback.
        let _ = self.try_submit(serial);
        self.wake_pump.notify_one();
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
            self.wake_pump.notify_one();
        }
    }

    /// Makes sure that batch `serial` is submitted, waiting for a place in flight if it must.
    pub fn submit(&self, serial: u64) -> Result<(), GpuError> {
        let is_in_flight = |flight: &Flight| flight.ticket.serial >= serial;
        if self.has_finished(serial) || lock(&self.state).flights.back().is_some_and(is_in_flight) {
            return Ok(());
        }
        let turn = lock(&self.submitting);
        if lock(&self.state).open.ticket.serial > serial {
            return Ok(());
        }
        self.await_submitted(serial.saturating_sub(MAX_FLIGHTS as u64))?;
        self.submit_open(serial, turn)
    }

    /// Submits batch `serial` unless that would mean waiting.
    pub fn try_submit(&self, serial: u64) -> Result<(), GpuError> {
        let has_place = self.has_finished(serial.saturating_sub(MAX_FLIGHTS as u64));
        match try_lock(&self.submitting) {
            Some(turn) if has_place => self.submit_open(serial, turn),
            _ => Ok(()),
        }
    }

    fn submit_open(&self, serial: u64, _turn: MutexGuard<'_, ()>) -> Result<(), GpuError> {
        let mut state = lock(&self.state);
        if state.open.ticket.serial != serial {
            return Ok(());
        }
        let batch = mem::replace(&mut state.open, Batch::new(serial + 1));
        let frame = state.frames.pop();
        drop(state);
        let frame = frame.map_or_else(|| Frame::new(&self.driver), Ok);
        let frame = frame.map_err(|error| self.driver.health.lose(error))?;
        let flight = Flight::submit(&self.driver, &self.shared, batch, frame)?;
        lock(&self.state).flights.push_back(flight);
        Ok(())
    }

    pub fn has_finished(&self, serial: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= serial
    }

    /// Waits for everything recorded so far.
    pub fn wait(&self) -> Result<(), GpuError> {
        let serial = lock(&self.state).last_serial();
        self.wait_for(serial)?;
        self.driver.health.check()
    }

    pub fn wait_for(&self, serial: u64) -> Result<(), GpuError> {
        self.submit(serial)?;
        self.await_submitted(serial)
    }

    fn await_submitted(&self, serial: u64) -> Result<(), GpuError> {
        let start = Instant::now();
        while !self.has_finished(serial) {
            if start.elapsed() < SPIN {
                self.driver.poll(wgpu::PollType::Poll)?;
                self.land()?;
            } else {
                self.park(serial, PARK)?;
            }
        }
        Ok(())
    }

    /// Sleeps in the driver until the submitted batch `serial` has run, or for `timeout`.
    pub fn park(&self, serial: u64, timeout: Duration) -> Result<(), GpuError> {
        let state = lock(&self.state);
        let flight = state.flights.iter().find(|flight| flight.ticket.serial == serial);
        let index = flight.map(|flight| flight.index.clone());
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
    fn land(&self) -> Result<(), GpuError> {
        let Some(_turn) = try_lock(&self.landing) else { return Ok(()) };
        loop {
            let mut state = lock(&self.state);
            let has_finished = state.flights.front().is_some_and(Flight::has_finished);
            let Some(flight) = has_finished.then(|| state.flights.pop_front()).flatten() else {
                return Ok(());
            };
            drop(state);
            // The callbacks of a lost device run as if its work had been done.
            self.driver.health.check()?;
            let serial = flight.ticket.serial;
            let frame = flight.land(&self.driver)?;
            lock(&self.state).frames.push(frame);
            self.finished.store(serial, Ordering::Release);
        }
    }
}
