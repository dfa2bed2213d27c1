//! The thread that keeps a stream moving when nobody waits for it: it submits batches that
//! linger, lands those that finish, and wakes the tasks that wait for them. In a browser it is a task.

use super::GpuError;
use super::stream::{State, Stream};
use crate::lock::lock;
use crate::platform::{self, IS_BROWSER, Instant};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Work younger than this is left alone: the thread that recorded it may be about to wait.
const LINGER: Duration = Duration::from_micros(100);
/// The pump goes on ticking for this long after the last work, so that a busy caller never pays
/// for the system call that wakes it.
const DROWSE: Duration = Duration::from_millis(2);
/// Batches that nobody waits for are left alone this long. Polling slows a thread that records.
const NEGLECT: Duration = Duration::from_millis(2);
const LONGEST_PARK: Duration = Duration::from_millis(10);
/// How many of the tasks that compete for room are woken at a time.
const CONTENDERS: usize = 32;

/// Dropping it finishes the stream's work.
pub(super) struct Pump {
    stream: Arc<Stream>,
    thread: Option<JoinHandle<()>>,
}

impl Pump {
    pub fn start(stream: Arc<Stream>) -> Result<Pump, GpuError> {
        let pumped = stream.clone();
        if IS_BROWSER {
            platform::spawn_local(async move { follow(&pumped).await });
            return Ok(Pump { stream, thread: None });
        }
        let thread = thread::Builder::new().name("emu-pump".into()).spawn(move || run(&pumped));
        let thread = thread.map_err(|error| GpuError::Unavailable(error.to_string()))?;
        Ok(Pump { stream, thread: Some(thread) })
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.stream.close();
        // A waker may have owned the last handle to the device.
        if let Some(pump) = self.thread.take().filter(|t| t.thread().id() != thread::current().id())
        {
            let _ = pump.join();
        }
    }
}

fn run(stream: &Stream) {
    let (mut last_serial, mut last_work) = (0, Instant::now());
    loop {
        // An error stays in the driver's health, where every caller finds it.
        let has_parked = advance(stream).unwrap_or(false);
        wake_tasks(stream, CONTENDERS);

        let mut state = lock(&stream.state);
        let serial = state.last_serial();
        let is_idle = is_idle(stream, &state);
        if !is_idle || serial != last_serial {
            (last_serial, last_work) = (serial, Instant::now());
        }
        if is_idle && state.is_closed {
            return;
        } else if last_work.elapsed() > DROWSE && is_idle {
            state.pump_is_asleep = true;
            let woken = stream.wake_pump.wait_while(state, |state| state.pump_is_asleep);
            drop(woken.unwrap_or_else(PoisonError::into_inner));
        } else if !has_parked {
            drop(stream.wake_pump.wait_timeout(state, LINGER));
        }
    }
}

/// Runs as soon as the task that recorded work has yielded, and after each of wgpu's callbacks.
async fn follow(stream: &Stream) {
    let mut finished = 0;
    loop {
        let serial = lock(&stream.state).last_serial();
        let has_failed = stream.land().and_then(|()| stream.try_submit(serial)).is_err();
        // Contenders that were woken in vain would stir it again, and the event loop would never turn.
        let has_news = std::mem::replace(&mut finished, stream.finished()) < finished;
        wake_tasks(stream, if has_news || has_failed { usize::MAX } else { 0 });
        {
            let mut state = lock(&stream.state);
            if state.is_closed && is_idle(stream, &state) {
                return;
            }
            state.pump_is_asleep = true;
        }
        platform::stirred().await;
    }
}

fn is_idle(stream: &Stream, state: &State) -> bool {
    stream.is_over(state.last_serial()) && state.waiters.is_empty() && state.contenders.is_empty()
}

/// Returns whether it spent time waiting for the device.
fn advance(stream: &Stream) -> Result<bool, GpuError> {
    let state = lock(&stream.state);
    let open = state.open.since.map(|since| (state.open.ticket.serial, since.elapsed()));
    let closed = state.open.ticket.serial - 1;
    let awaited = state.waiters.last_key_value().map(|(serial, _)| *serial);
    let is_awaited = awaited.is_some() || !state.contenders.is_empty();
    drop(state);
    let lingering = open.filter(|&(_, age)| age >= LINGER).map(|(serial, _)| serial);
    let due = lingering.max(awaited).unwrap_or(0).max(closed);
    stream.try_submit(due)?;
    let is_awaited = is_awaited || !stream.has_submitted(due);
    let oldest = lock(&stream.state).flights.front().map(|f| (f.ticket.serial, f.since.elapsed()));
    let Some((serial, age)) = oldest.filter(|&(_, age)| is_awaited || age >= NEGLECT) else {
        return Ok(false);
    };
    // Short enough to submit what is recorded meanwhile before the device runs dry.
    stream.park(serial, (age / 4).clamp(LINGER, LONGEST_PARK))?;
    Ok(true)
}

fn wake_tasks(stream: &Stream, contenders: usize) {
    let (mut state, mut due) = (lock(&stream.state), Vec::new());
    while let Some(first) = state.waiters.first_entry().filter(|first| stream.is_over(*first.key()))
    {
        due.extend(first.remove());
    }
    let count = state.contenders.len().min(contenders);
    due.extend(state.contenders.drain(..count));
    drop(state);
    for waker in due {
        // The panic hook has reported it, and the stream must go on.
        _ = catch_unwind(AssertUnwindSafe(|| waker.wake()));
    }
}
