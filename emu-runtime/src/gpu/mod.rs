//! The only code that names wgpu: buffers, shaders and one ordered stream of work a device.
//!
//! [`stream`] explains when work is submitted, and [`transfer`] how data moves.

mod adapter;
mod batch;
mod buffer;
mod convert;
mod driver;
mod error;
mod exit;
mod flight;
mod pipeline;
mod probe;
mod pump;
mod receipt;
mod stream;
#[cfg(test)]
mod tests;
mod transfer;

pub(crate) use adapter::Adapter;
pub(crate) use buffer::Buffer;
pub(crate) use error::GpuError;
pub(crate) use pipeline::Pipeline;
pub(crate) use receipt::Receipt;

use crate::stats::{Stats, count};
use batch::{Command, Room};
use emu_core::target::{MAX_PARAMETER_BYTES, Target};
use error::{require, within_limit};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use stream::Stream;

/// An open device. Work takes effect in the order in which it is recorded, from whatever thread,
/// and starts without anyone waiting for it. Recording blocks only when the host is far ahead.
pub(crate) struct Gpu {
    id: u64,
    name: String,
    driver: String,
    target: Target,
    // Before the resources, so that the work ends first.
    _pump: pump::Pump,
    stream: Arc<Stream>,
    pool: Arc<buffer::Pool>,
    rings: transfer::Rings,
}

impl Gpu {
    fn new(
        adapter: &Adapter,
        driver: Arc<driver::Driver>,
        target: Target,
    ) -> Result<Arc<Gpu>, GpuError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let info = &adapter.info;
        // Other kinds of device take their memory from the host's.
        let is_discrete = info.device_type == wgpu::DeviceType::DiscreteGpu;
        let max_idle_bytes = if is_discrete { 2 << 30 } else { 512 << 20 };
        let stream = Stream::new(driver)?;
        let mut gpu = Gpu {
            id: NEXT_ID.fetch_add(1, Relaxed),
            name: info.name.clone(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            pool: buffer::Pool::new(max_idle_bytes, target.max_buffer_bytes),
            target,
            _pump: pump::Pump::start(stream.clone())?,
            stream,
            rings: transfer::Rings::default(),
        };
        gpu.target.cuts_loops = adapter.is_software() && probe::cuts_loops(&gpu)?;
        gpu.target.native.fused_fma = probe::fuses_fma(&gpu)?;
        // After the probes: a software driver's compiler adds exit handlers when it first runs.
        exit::quiet_at_exit(&gpu.stream.driver);
        Ok(Arc::new(gpu))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The driver's name and version.
    pub fn driver(&self) -> &str {
        &self.driver
    }

    /// Unique among all the devices that the process opens.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// A buffer with unspecified contents, whose size is `bytes` rounded up to a non-zero multiple
    /// of 16.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer, GpuError> {
        self.stream.driver.health.check()?;
        within_limit(bytes, self.target.max_buffer_bytes)?;
        self.pool.allocate(&self.stream, bytes)
    }

    /// Writes `items` at `offset`, a multiple of 4, and zeros up to the next multiple of 4.
    /// `encode` gets some of the items at a time, with exactly `item_bytes` for each.
    pub fn upload<T: Sync>(
        &self,
        to: &Buffer,
        offset: u64,
        items: &[T],
        item_bytes: usize,
        encode: fn(&[T], &mut [u8]),
    ) -> Result<(), GpuError> {
        let bytes = (items.len() as u64).saturating_mul(item_bytes as u64);
        require(offset.is_multiple_of(4), "an upload starts inside a word")?;
        self.check_range(to, offset, bytes)?;
        if bytes > 0 {
            self.rings.upload(&self.stream, (to.raw(), offset), items, item_bytes, encode)?;
            count(Stats { bytes_uploaded: bytes, ..Stats::default() });
        }
        Ok(())
    }

    /// Reads `items` from any `offset`, once the work before it has run. The bytes that `decode`
    /// gets have no alignment. If the device is lost midway, only some items have been replaced.
    pub fn download<T: Send>(
        &self,
        from: &Buffer,
        offset: u64,
        items: &mut [T],
        item_bytes: usize,
        decode: fn(&[u8], &mut [T]),
    ) -> Result<(), GpuError> {
        let bytes = (items.len() as u64).saturating_mul(item_bytes as u64);
        self.check_range(from, offset, bytes)?;
        if bytes > 0 {
            self.rings.download(&self.stream, (from.raw(), offset), items, item_bytes, decode)?;
            count(Stats { bytes_downloaded: bytes, ..Stats::default() });
        }
        Ok(())
    }

    /// Fills `buffer` with zeros.
    pub fn clear(&self, buffer: &Buffer) -> Result<(), GpuError> {
        self.check_range(buffer, 0, 0)?;
        let clear = Command::Clear { buffer: buffer.raw().clone(), bytes: buffer.size() };
        self.stream.record(Room::default(), |batch| batch.commands.push(clear)).map(drop)
    }

    /// Copies the first `bytes`, rounded up to a multiple of 4.
    pub fn copy(&self, from: &Buffer, to: &Buffer, bytes: u64) -> Result<(), GpuError> {
        self.check_range(from, 0, bytes)?;
        self.check_range(to, 0, bytes)?;
        if bytes > 0 && !from.is(to) {
            let (from, to, bytes) = ((from.raw(), 0), (to.raw(), 0), bytes.next_multiple_of(4));
            self.stream.record(Room::default(), |batch| batch.copy(from, to, bytes))?;
        }
        Ok(())
    }

    /// Compiles a shader laid out as [`Pipeline`] says. It runs with none of wgpu's checks, and
    /// its workgroup memory starts undefined.
    pub fn compile(
        &self,
        label: &str,
        wgsl: &str,
        writable: &[bool],
        has_fault_record: bool,
    ) -> Result<Pipeline, GpuError> {
        pipeline::compile(self, label, wgsl, writable, has_fault_record)
    }

    /// Gives a receipt if and only if the pipeline has a fault record. A buffer may be bound
    /// twice only if both bindings are writable, or neither.
    pub fn dispatch(
        &self,
        pipeline: &Pipeline,
        buffers: &[&Buffer],
        parameters: &[u8],
        workgroups: [u32; 3],
    ) -> Result<Option<Receipt>, GpuError> {
        let receipt = self.record_dispatch(pipeline, buffers, parameters, workgroups)?;
        count(Stats { dispatches: 1, ..Stats::default() });
        Ok(receipt)
    }

    /// Waits for everything recorded so far.
    pub fn wait(&self) -> Result<(), GpuError> {
        self.stream.wait()
    }

    /// Calls back after everything recorded so far, or once the device is lost. Callbacks run on
    /// the thread that submits lingering work, so they should be brief.
    pub fn when_done(&self, callback: Box<dyn FnOnce() + Send>) {
        self.stream.when_done(callback);
    }

    fn record_dispatch(
        &self,
        pipeline: &Pipeline,
        buffers: &[&Buffer],
        parameters: &[u8],
        workgroups: [u32; 3],
    ) -> Result<Option<Receipt>, GpuError> {
        require(pipeline.gpu == self.id, "a pipeline belongs to another device")?;
        require(buffers.len() == pipeline.writable.len(), "a dispatch has the wrong buffers")?;
        require(parameters.len() <= MAX_PARAMETER_BYTES, "a dispatch has too many parameters")?;
        let fits = workgroups.iter().all(|&count| count <= self.target.max_workgroups);
        require(fits, "a dispatch has too many workgroups")?;
        let bindings = || buffers.iter().zip(&pipeline.writable);
        for (buffer, &is_writable) in bindings() {
            self.check_range(buffer, 0, 0)?;
            let clashes = is_writable && bindings().any(|(other, &w)| !w && other.is(buffer));
            require(!clashes, "a buffer is bound both read-only and writable")?;
        }
        let group = self.pool.bind_group(&self.stream.driver, pipeline, buffers)?;
        let room = Room { parameters: parameters.len(), ..Room::default() };
        let (ticket, slot) = self
            .stream
            .record(room, |batch| batch.dispatch(pipeline, group, parameters, workgroups))?;
        Ok(slot.map(|slot| Receipt { stream: self.stream.clone(), ticket, slot }))
    }

    fn check_range(&self, buffer: &Buffer, offset: u64, bytes: u64) -> Result<(), GpuError> {
        require(buffer.is_from(&self.pool), "a buffer belongs to another device")?;
        require(offset.saturating_add(bytes) <= buffer.size(), "a transfer overruns its buffer")
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gpu({}, {})", self.name, self.driver)
    }
}
