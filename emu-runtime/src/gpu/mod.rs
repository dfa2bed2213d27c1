//! The only code that calls wgpu: buffers, shaders and one ordered stream of work a device.
//!
//! [`stream`] explains when work is submitted, and [`transfer`] how data moves.

mod adapter;
mod batch;
mod buffer;
mod cache;
mod convert;
mod driver;
mod error;
mod exit;
mod fill;
mod flight;
mod foreign;
mod imitate;
mod memory;
mod permute;
mod pipeline;
mod probe;
mod pump;
mod receipt;
mod stream;
#[cfg_attr(not(any(windows, target_os = "linux")), path = "strict_absent.rs")]
mod strict;
#[cfg(test)]
mod tests;
mod timing;
mod transfer;
mod verdict;

pub(crate) use adapter::Adapter;
pub use adapter::Settings;
pub(crate) use batch::MAX_DISPATCHES as FAULT_SLOTS;
pub(crate) use buffer::Buffer;
pub(crate) use convert::{Inbound, Outbound};
pub(crate) use error::{GpuError, within_limit};
pub(crate) use exit::before_exit;
pub(crate) use fill::MAX_PATTERN_BYTES;
pub use imitate::webgpu as imitate_webgpu;
pub(crate) use permute::Permutation;
pub(crate) use pipeline::{Pipeline, Source};
pub(crate) use receipt::Receipt;
pub(crate) use transfer::{MAX_ELEMENT_BYTES, Request, SMALL_BYTES, Span};

use crate::platform::IS_BROWSER;
use crate::profile;
use crate::stats::{Stats, count};
use batch::{Batch, Parameters, Room};
use emu_core::target::{MAX_PARAMETER_BYTES, Target};
use error::require;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use stream::Stream;
use wgpu::{BufferUsages as Usage, DeviceType, Features};

/// An open device. Work takes effect in the order in which it is recorded, from whatever thread,
/// and starts without anyone waiting for it. Recording never waits: see [`Gpu::throttle`].
pub(crate) struct Gpu {
    id: u64,
    name: String,
    driver: String,
    target: Target,
    is_discrete: bool,
    is_vulkan: bool,
    max_array_bytes: u64,
    maps_storage: bool,
    /// From this size on, the driver's own clear is faster than a kernel.
    least_cleared_bytes: u64,
    spoils_shaders: bool,
    cache: Option<cache::Cache>,
    // Before the resources, so that the work ends first.
    _pump: pump::Pump,
    pool: Arc<buffer::Pool>,
    up: transfer::Ring,
    down: transfer::Ring,
    filler: Option<Pipeline>,
    permuter: OnceLock<Result<Pipeline, GpuError>>,
    stream: Arc<Stream>,
}

impl Gpu {
    fn new(
        info: &wgpu::AdapterInfo,
        driver: Arc<driver::Driver>,
        target: Target,
        settings: &Settings,
    ) -> Result<Arc<Gpu>, GpuError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let is_software = info.device_type == DeviceType::Cpu;
        // Other kinds of device take their memory from the host's.
        let is_discrete = info.device_type == DeviceType::DiscreteGpu;
        let features = driver.device.features();
        // The stream does not know when the program's own work is using a buffer.
        let maps_storage =
            features.contains(Features::MAPPABLE_PRIMARY_BUFFERS) && !driver.is_foreign;
        let mut usage = foreign::NEEDED_USAGE;
        usage.set(foreign::OFFERED_USAGE, driver.is_foreign);
        usage.set(Usage::MAP_READ | Usage::MAP_WRITE, maps_storage);
        let policy = buffer::Policy {
            max_idle_bytes: if is_discrete { 2 << 30 } else { 128 << 20 },
            max_capacity: target.max_buffer_bytes,
            max_bytes: settings.memory_bytes,
            usage,
        };
        // Software drivers put nothing in a pipeline cache.
        let usual = || cache::directory().filter(|_| !is_software);
        let cache = settings.cache.clone().or_else(usual);
        let cache = cache.filter(|_| features.contains(Features::PIPELINE_CACHE));
        let stream = Stream::new(driver)?;
        exit::watch(&stream);
        let mut gpu = Gpu {
            id: NEXT_ID.fetch_add(1, Relaxed),
            name: adapter::name(info).to_owned(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            target,
            is_discrete,
            is_vulkan: info.backend == wgpu::Backend::Vulkan,
            max_array_bytes: settings.memory_bytes.min(memory::most(is_discrete)),
            maps_storage,
            least_cleared_bytes: if is_software { 64 << 10 } else { 64 << 20 },
            spoils_shaders: false,
            cache: cache.map(|directory| cache::Cache::new(directory, info)),
            pool: buffer::Pool::new(policy),
            _pump: pump::Pump::start(stream.clone())?,
            stream,
            up: transfer::Ring::default(),
            down: transfer::Ring::default(),
            filler: None,
            permuter: OnceLock::new(),
        };
        gpu.filler = Some(gpu.compile("fill", fill::SHADER, &[true], false)?);
        // `from_wgpu` could not wait for a probe in a browser.
        gpu.target.cuts_loops = !IS_BROWSER && is_software && probe::cuts_loops(&gpu)?;
        gpu.target.native.fused_fma = !IS_BROWSER && probe::fuses_fma(&gpu)?;
        if gpu.target.subgroup > 1 && !probe::has_plain_subgroups(&gpu)? {
            log::warn!("{} lays out its subgroups oddly, so kernels do without them", gpu.name);
            gpu.target.subgroup = 1;
        }
        gpu.spoils_shaders = settings.spoils_shaders;
        // After the probes: a software driver's compiler adds exit handlers when it first runs.
        exit::come_first();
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

    /// The failure that has made the device unusable, if there has been one.
    pub fn health(&self) -> Result<(), GpuError> {
        self.stream.driver.health.check()
    }

    /// Submits nothing while the result lives.
    pub fn stall(&self) -> impl Sized + use<> {
        struct Stall(Arc<Stream>);

        impl Drop for Stall {
            fn drop(&mut self) {
                self.0.is_stalled.store(false, Relaxed);
            }
        }

        self.stream.is_stalled.store(true, Relaxed);
        Stall(self.stream.clone())
    }

    /// Makes the driver drop the device, as a reset would.
    pub fn destroy(&self) {
        _ = self.stream.driver.call(|| self.stream.driver.device.destroy());
    }

    /// No larger array can fit. Asking for its buffers one by one would take long, and a device that
    /// uses the host's memory may promise more than there is.
    pub fn max_array_bytes(&self) -> u64 {
        self.max_array_bytes
    }

    /// Refuses to keep so many bytes of the host's slices that streaming them would be better.
    pub fn check_copies(&self, bytes: u64) -> Result<(), GpuError> {
        within_limit(
            bytes,
            if self.is_discrete { self.max_array_bytes } else { memory::MAX_DUPLICATED_BYTES },
        )
    }

    /// Says that the next dispatches run about this many statements, so that no submission has too
    /// many. A display driver's watchdog may time whole submissions.
    pub fn expect_work(&self, work: u64) {
        if work > self.target.max_work / 1024 {
            self.stream.expect_work(work, self.target.max_work);
        }
    }

    /// A buffer with unspecified contents, whose size is `bytes` rounded up to a non-zero multiple
    /// of 16.
    pub async fn allocate(&self, bytes: u64) -> Result<Buffer, GpuError> {
        self.stream.driver.health.check()?;
        within_limit(bytes, self.target.max_buffer_bytes)?;
        self.pool.allocate(&self.stream, bytes).await
    }

    /// Copies whole words from a byte of one buffer to a byte of another.
    pub fn copy(
        &self,
        from: (&Buffer, u64),
        to: (&Buffer, u64),
        bytes: u64,
    ) -> Result<(), GpuError> {
        let bytes = bytes.next_multiple_of(4);
        require((from.1 | to.1).is_multiple_of(4), "a copy starts inside a word")?;
        require(!from.0.is(to.0), "a buffer is copied to itself")?;
        self.check_range(from.0, from.1, bytes)?;
        self.check_range(to.0, to.1, bytes)?;
        if bytes > 0 {
            self.record(&[from.0, to.0], Room::default(), |batch, _| {
                batch.copy((from.0.raw(), from.1), (to.0.raw(), to.1), bytes);
            })?;
            profile::get().inspect(|_| from.0.bill.pass_to(&to.0.bill));
        }
        Ok(())
    }

    /// Compiles a shader laid out as [`Pipeline`] says, whose loops all end. It runs with none of
    /// wgpu's checks, and its workgroup memory starts undefined.
    pub fn compile(
        &self,
        label: &str,
        wgsl: &str,
        writable: &[bool],
        has_fault_record: bool,
    ) -> Result<Pipeline, GpuError> {
        self.compile_source(label, Source { wgsl, writable, has_fault_record, ..Source::default() })
    }

    /// The same for any shader.
    pub fn compile_source(
        &self,
        label: &str,
        mut source: Source<'_>,
    ) -> Result<Pipeline, GpuError> {
        if self.spoils_shaders {
            source.wgsl = &source.wgsl[..source.wgsl.len() / 2];
        }
        let compile = || pipeline::compile(self, label, source);
        let (pipeline, verdict) = verdict::Verdict::on(&self.stream.driver.device, compile);
        Ok(Pipeline { verdict, ..pipeline? })
    }

    /// Gives a receipt and a slot on it if and only if the pipeline has a fault record. A buffer may be bound
    /// twice only if both bindings are writable, or neither.
    pub fn dispatch(
        &self,
        pipeline: &Pipeline,
        buffers: &[&Buffer],
        parameters: &[u8],
        workgroups: [u32; 3],
    ) -> Result<Option<(Receipt, usize)>, GpuError> {
        let receipt = self.record_dispatch(pipeline, buffers, parameters, workgroups)?;
        count(Stats { dispatches: 1, ..Stats::default() });
        Ok(receipt)
    }

    /// Waits for everything recorded so far.
    pub async fn finish(&self) -> Result<(), GpuError> {
        self.stream.finish().await
    }

    /// Waits if the host is far ahead of the device. Whoever records must call it now and then.
    pub async fn throttle(&self) -> Result<(), GpuError> {
        self.stream.throttle().await
    }

    fn record<T>(
        &self,
        buffers: &[&Buffer],
        room: Room,
        add: impl FnOnce(&mut Batch, &mut Parameters) -> T,
    ) -> Result<(u64, T), GpuError> {
        let (serial, value) = self.stream.record(room, add)?;
        buffers.iter().for_each(|buffer| buffer.note_use(serial));
        Ok((serial, value))
    }

    fn record_dispatch(
        &self,
        pipeline: &Pipeline,
        buffers: &[&Buffer],
        parameters: &[u8],
        workgroups: [u32; 3],
    ) -> Result<Option<(Receipt, usize)>, GpuError> {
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
        if let Some(account) = pipeline.account {
            account.dispatched(bindings().map(|(buffer, writes)| (*writes, &buffer.bill)));
        }
        let room = Room { parameters: parameters.len(), ..Room::default() };
        let (_, receipt) = self.record(buffers, room, |batch, kept| {
            let slot = batch.dispatch(group, (kept, parameters), workgroups)?;
            Some((Receipt(batch.ticket.clone()), slot))
        })?;
        Ok(receipt)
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
