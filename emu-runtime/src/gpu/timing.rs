//! Timestamps around each of a loop's dispatches, for the profile.

use super::GpuError;
use super::batch::MAX_DISPATCHES;
use super::driver::Driver;
use crate::platform::Instant;
use crate::profile::{self, Account, Clock};
use std::time::Duration;
use wgpu::{BufferUsages as Usage, Features};

/// Of one dispatch's two timestamps.
const PAIR_BYTES: usize = 2 * wgpu::QUERY_SIZE as usize;

/// What a device must have for this, if there is a profile.
pub(super) fn features() -> Features {
    profile::get().map_or(Features::empty(), |_| Features::TIMESTAMP_QUERY)
}

/// `None` if the device's dispatches are not timed.
pub(super) fn clock(device: &wgpu::Device) -> Option<Clock> {
    let profile = profile::get().filter(|_| device.features().contains(features()))?;
    Some(profile.clock(&device.adapter_info().name))
}

/// The timestamps of one submission.
pub(super) struct Stopwatch {
    clock: Clock,
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    inbound: wgpu::Buffer,
    /// Of each dispatch that is timed.
    accounts: Vec<Account>,
    submitted: Instant,
}

impl Stopwatch {
    pub fn new(driver: &Driver, clock: Clock) -> Result<Stopwatch, GpuError> {
        let (count, bytes) = (2 * MAX_DISPATCHES as u32, (MAX_DISPATCHES * PAIR_BYTES) as u64);
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let queries = driver.attempt(|| driver.device.create_query_set(&descriptor))?;
        let buffer = |usage| driver.create_buffer("timestamps", bytes, usage);
        Ok(Stopwatch {
            clock,
            queries: queries.map_err(GpuError::Unavailable)?,
            resolved: buffer(Usage::QUERY_RESOLVE | Usage::COPY_SRC)?,
            inbound: buffer(Usage::MAP_READ | Usage::COPY_DST)?,
            accounts: Vec::new(),
            submitted: Instant::now(),
        })
    }

    /// What the pass of the next dispatch writes.
    pub fn time(&mut self, account: Account) -> wgpu::ComputePassTimestampWrites<'_> {
        let first = 2 * self.accounts.len() as u32;
        self.accounts.push(account);
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        }
    }

    /// Ends the submission, and gives the buffer that must be mapped after it.
    pub fn resolve(&mut self, encoder: &mut wgpu::CommandEncoder) -> Option<&wgpu::Buffer> {
        let count = Some(self.accounts.len()).filter(|count| *count > 0)?;
        encoder.resolve_query_set(&self.queries, 0..2 * count as u32, &self.resolved, 0);
        let bytes = (count * PAIR_BYTES) as u64;
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.inbound, 0, bytes);
        self.submitted = Instant::now();
        Some(&self.inbound)
    }

    /// Hands the times of the finished submission to the profile.
    pub fn read(&mut self, driver: &Driver) -> Result<(), wgpu::MapRangeError> {
        if self.accounts.is_empty() {
            return Ok(());
        }
        let period = f64::from(driver.queue.get_timestamp_period());
        let duration = |ticks: u64| Duration::from_nanos((ticks as f64 * period) as u64);
        let bytes = self.inbound.get_mapped_range(..)?;
        for (account, pair) in self.accounts.drain(..).zip(bytes.chunks_exact(PAIR_BYTES)) {
            let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(pair);
            // A counter may wrap, and Metal leaves zeros where it has no sample.
            if let Some(ticks) = end.checked_sub(start).filter(|_| start > 0) {
                account.ran(self.clock, self.submitted, duration(start), duration(ticks));
            }
        }
        drop(bytes);
        self.inbound.unmap();
        Ok(())
    }
}
