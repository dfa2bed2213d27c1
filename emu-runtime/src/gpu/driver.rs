//! Calls into wgpu, with its panics, error scopes and callbacks turned into [`GpuError`]s.

use super::GpuError;
use super::exit::{self, Held};
use super::timing;
use crate::platform::{self, IS_BROWSER};
use crate::profile::Clock;
use std::fmt::Display;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// An open device, and whether it still works.
pub(super) struct Driver {
    pub device: Held<wgpu::Device>,
    pub queue: Held<wgpu::Queue>,
    pub health: Health,
    /// Whether the program opened it. Its handlers of errors and of a loss are then the program's.
    pub is_foreign: bool,
    /// `Some` if dispatches are timed.
    pub clock: Option<Clock>,
}

/// The first failure of a device. Setting it takes no lock, because wgpu reports from any thread
/// and under its own locks.
#[derive(Clone, Default)]
pub(super) struct Health(Arc<Vitals>);

#[derive(Default)]
struct Vitals {
    failure: OnceLock<GpuError>,
    /// Asks a device that has no callback of Emu's.
    is_lost: Option<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl Health {
    pub fn check(&self) -> Result<(), GpuError> {
        match self.0.failure.get() {
            Some(error) => Err(error.clone()),
            None if self.0.is_lost.as_ref().is_some_and(|is_lost| is_lost()) => {
                Err(self.lose("its `device_lost` callback has the reason"))
            }
            None => Ok(()),
        }
    }

    pub fn lose(&self, reason: impl Display) -> GpuError {
        platform::stir();
        self.0.failure.get_or_init(|| GpuError::Lost(reason.to_string())).clone()
    }
}

impl Driver {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Arc<Driver> {
        let health = Health::default();
        let (on_loss, on_error) = (health.clone(), health.clone());
        device.set_device_lost_callback(move |reason, message| {
            on_loss.lose(if message.is_empty() { format!("{reason:?}") } else { message });
        });
        // wgpu drops the whole of a rejected submission, which leaves buffers stale.
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.lose(error);
        }));
        Driver::with(device, queue, health, false)
    }

    pub fn foreign(device: wgpu::Device, queue: wgpu::Queue) -> Arc<Driver> {
        // A browser tells of a loss by failing what was submitted.
        #[cfg(target_family = "wasm")]
        let is_lost = None;
        // Weak, since the device keeps callbacks that have the health.
        #[cfg(not(target_family = "wasm"))]
        let is_lost = device
            .as_core()
            .map(|core| Arc::downgrade(&core))
            .map(|core| Box::new(move || !core.upgrade().is_some_and(|core| core.is_valid())) as _);
        let health = Health(Arc::new(Vitals { failure: OnceLock::new(), is_lost }));
        Driver::with(device, queue, health, true)
    }

    fn with(
        device: wgpu::Device,
        queue: wgpu::Queue,
        health: Health,
        is_foreign: bool,
    ) -> Arc<Driver> {
        let clock = timing::clock(&device);
        Arc::new(Driver { device: device.into(), queue: queue.into(), health, is_foreign, clock })
    }

    /// Runs calls whose failure loses the device.
    pub fn call<T>(&self, calls: impl FnOnce() -> T) -> Result<T, GpuError> {
        match self.is_foreign {
            true => self.attempt(calls)?.map_err(|error| self.health.lose(error)),
            false => self.call_unscoped(calls),
        }
    }

    fn call_unscoped<T>(&self, calls: impl FnOnce() -> T) -> Result<T, GpuError> {
        self.health.check()?;
        let value = contain(calls).map_err(|panic| self.health.lose(panic))?;
        self.health.check()?;
        Ok(value)
    }

    /// Runs calls whose failure leaves the device usable; the inner error says what wgpu reported.
    /// A browser reports later: to a [`Verdict`](super::verdict::Verdict), or else as a loss.
    pub fn attempt<T>(&self, calls: impl FnOnce() -> T) -> Result<Result<T, String>, GpuError> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        if IS_BROWSER {
            return self.call_unscoped(calls).map(Ok);
        }
        self.health.check()?;
        let result = contain(|| {
            let scopes =
                [Validation, Internal, OutOfMemory].map(|f| self.device.push_error_scope(f));
            let value = catch_unwind(AssertUnwindSafe(calls)).map_err(panic_message);
            let popped = scopes.into_iter().rev().filter_map(|scope| ready(scope.pop()));
            let errors: Vec<String> = popped.map(|error| error.to_string()).collect();
            if errors.is_empty() { value } else { Err(errors.join("\n")) }
        });
        self.health.check()?;
        Ok(result.and_then(|result| result))
    }

    /// A buffer that starts mapped if it only stages uploads.
    pub fn create_buffer(
        &self,
        label: &str,
        size: u64,
        usage: wgpu::BufferUsages,
    ) -> Result<wgpu::Buffer, GpuError> {
        let mapped_at_creation =
            usage == wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC;
        let descriptor =
            wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation };
        self.attempt(|| self.device.create_buffer(&descriptor))?
            .map_err(|_| GpuError::OutOfMemory { bytes: size, held: 0 })
    }

    /// Runs the callbacks of finished work. A timeout is no error: callers watch those callbacks.
    pub fn poll(&self, how: wgpu::PollType) -> Result<(), GpuError> {
        // The only errors that a scope could catch here are those of the program's own callbacks.
        match self.call_unscoped(|| self.device.poll(how))? {
            Ok(_) | Err(wgpu::PollError::Timeout) => Ok(()),
            Err(error) => Err(self.health.lose(error)),
        }
    }

    /// Whether the device stops working within `timeout`. One that counts as lost may still be busy.
    pub fn drains(&self, timeout: Duration) -> bool {
        let idle = wgpu::PollType::Wait { submission_index: None, timeout: Some(timeout) };
        !matches!(contain(|| self.device.poll(idle)), Ok(Err(wgpu::PollError::Timeout)))
    }
}

/// Runs `calls` with the process's exit held off, and gives a panic's message as an error.
pub(super) fn contain<T>(calls: impl FnOnce() -> T) -> Result<T, String> {
    let _exit = exit::hold();
    catch_unwind(AssertUnwindSafe(calls)).map_err(panic_message)
}

/// The same for a call that gives a future, which only in a browser is not ready at once.
pub(super) async fn contain_future<F: Future>(
    call: impl FnOnce() -> F,
) -> Result<F::Output, String> {
    let mut future = pin!(contain(call)?);
    poll_fn(|context| match contain(|| future.as_mut().poll(context)) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
    .await
}

fn panic_message(payload: Box<dyn std::any::Any + Send>) -> String {
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap_or(&"wgpu panicked").to_string(),
    }
}

/// The value of one of wgpu's futures. `block_on` would panic inside the user's executor.
pub(super) fn ready<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("wgpu's native futures are ready at once"),
    }
}
