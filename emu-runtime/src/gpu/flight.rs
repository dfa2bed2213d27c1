//! One submission: encodes a batch, and collects what it read back.

use super::GpuError;
use super::batch::{
    Batch, Command, FAULT_RECORD_BYTES, MAX_DISPATCHES, PARAMETER_CAPACITY, TRANSFER_CAPACITY,
    Ticket,
};
use super::driver::{Driver, Health};
use super::pipeline::Shared;
use super::timing::Stopwatch;
use super::verdict::Verdict;
use crate::lock::lock;
use crate::platform::{self, IS_BROWSER, Instant};
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use wgpu::{BufferUsages as Usage, MapMode};

/// The memory of one submission. Between submissions only `outbound` is mapped.
pub(super) struct Frame {
    /// The batch's uploads, then its parameters.
    outbound: wgpu::Buffer,
    /// The batch's downloads, then its fault records.
    inbound: wgpu::Buffer,
    /// The fault records on the device. They are zeros, unless one was written last time.
    faults: wgpu::Buffer,
    has_faulted: bool,
    /// Group 1, without and with a fault record.
    groups: [wgpu::BindGroup; 2],
    stopwatch: Option<Box<Stopwatch>>,
}

impl Frame {
    pub fn new(driver: &Driver, shared: &Shared) -> Result<Frame, GpuError> {
        let outbound = (TRANSFER_CAPACITY + PARAMETER_CAPACITY) as u64;
        let records = (MAX_DISPATCHES * FAULT_RECORD_BYTES) as u64;
        let inbound = TRANSFER_CAPACITY as u64 + records;
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let faults = driver.create_buffer("fault records", records, usage)?;
        let stopwatch = driver.clock.map(|clock| Stopwatch::new(driver, clock).map(Box::new));
        Ok(Frame {
            groups: shared.groups(driver, &faults)?,
            faults,
            has_faulted: false,
            stopwatch: stopwatch.transpose()?,
            outbound: driver.create_buffer(
                "batch",
                outbound,
                Usage::MAP_WRITE | Usage::COPY_SRC,
            )?,
            inbound: driver.create_buffer("results", inbound, Usage::MAP_READ | Usage::COPY_DST)?,
        })
    }
}

/// A submitted batch.
pub(super) struct Flight {
    pub ticket: Arc<Ticket>,
    /// `None` in a browser.
    pub index: Option<wgpu::SubmissionIndex>,
    pub since: Instant,
    pub dispatches: usize,
    frame: Frame,
    downloads: Vec<Range<usize>>,
    faults: Range<usize>,
    callbacks: Callbacks,
}

impl Flight {
    /// An error here loses the device, since the batch's work is gone.
    pub fn submit(
        driver: &Driver,
        shared: &Shared,
        batch: Batch,
        mut frame: Frame,
    ) -> Result<Flight, GpuError> {
        let callbacks = Callbacks { awaited: Arc::default(), health: driver.health.clone() };
        let faults_start = batch.download_bytes();
        let faults = faults_start..faults_start + batch.fault_slots * FAULT_RECORD_BYTES;
        let submit = || {
            let mut encoder = driver.device.create_command_encoder(&Default::default());
            stage(&mut encoder, shared, &batch, &frame, &callbacks)?;
            let (start, bytes) = (faults.start as u64, faults.len() as u64);
            if frame.has_faulted {
                encoder.clear_buffer(&frame.faults, 0, None);
            }
            encode(&mut encoder, &batch.commands, &mut frame, &callbacks);
            if let Some(times) = frame.stopwatch.as_mut().and_then(|own| own.resolve(&mut encoder))
            {
                callbacks.map(&encoder, times, MapMode::Read, times.size());
            }
            if bytes > 0 {
                encoder.copy_buffer_to_buffer(&frame.faults, 0, &frame.inbound, start, bytes);
            }
            if faults.end > 0 {
                callbacks.map(&encoder, &frame.inbound, MapMode::Read, faults.end as u64);
            }
            let done = callbacks.expect::<String>();
            encoder.on_submitted_work_done(move || done(Ok(())));
            let index = driver.queue.submit([encoder.finish()]);
            (index.is_some() || IS_BROWSER).then_some(index)
        };
        let (index, verdict) = Verdict::on(&driver.device, || driver.call(submit));
        let index = index?.ok_or_else(|| driver.health.lose("it refused work"))?;
        if IS_BROWSER {
            // A batch that the browser rejects seems to finish, with its buffers unchanged.
            let done = callbacks.expect();
            platform::spawn_local(async move { done(verdict.given().await) });
        }
        let Batch { ticket, dispatches, downloads, .. } = batch;
        let since = Instant::now();
        Ok(Flight { ticket, index, since, dispatches, frame, downloads, faults, callbacks })
    }

    pub fn has_finished(&self) -> bool {
        self.callbacks.awaited.load(Ordering::Acquire) == 0
    }

    /// Hands the results of a finished batch to its ticket.
    pub fn land(mut self, driver: &Driver) -> Result<Frame, GpuError> {
        let read = || -> Result<_, wgpu::MapRangeError> {
            self.frame.stopwatch.iter_mut().try_for_each(|stopwatch| stopwatch.read(driver))?;
            if self.faults.end == 0 {
                return Ok(Default::default());
            }
            let bytes = self.frame.inbound.get_mapped_range(..self.faults.end as u64)?;
            let downloads = self.downloads.iter().map(|r| bytes[r.clone()].to_vec()).collect();
            let records = bytes[self.faults.clone()].chunks_exact(FAULT_RECORD_BYTES).enumerate();
            let faults: Vec<_> = records
                .filter(|(_, record)| record[..4] != [0; 4])
                .map(|(slot, record)| {
                    (slot, record.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect())
                })
                .collect();
            drop(bytes);
            self.frame.inbound.unmap();
            Ok((downloads, faults))
        };
        let (downloads, faults) = driver.call(read)?.map_err(|error| driver.health.lose(error))?;
        self.frame.has_faulted = !faults.is_empty();
        *lock(&self.ticket.downloads) = downloads;
        self.ticket.faults.get_or_init(|| faults);
        Ok(self.frame)
    }
}

/// Counts the callbacks that wgpu still owes a submission. They run on whichever thread polls
/// first, so a poll that returns proves nothing.
struct Callbacks {
    awaited: Arc<AtomicUsize>,
    health: Health,
}

impl Callbacks {
    fn expect<E: Display>(&self) -> impl FnOnce(Result<(), E>) + Send + use<E> {
        self.awaited.fetch_add(1, Ordering::Relaxed);
        let (awaited, health) = (self.awaited.clone(), self.health.clone());
        move |result| {
            if let Err(error) = result {
                health.lose(error);
            }
            awaited.fetch_sub(1, Ordering::Release);
            platform::stir();
        }
    }

    fn map(&self, encoder: &wgpu::CommandEncoder, buffer: &wgpu::Buffer, mode: MapMode, end: u64) {
        encoder.map_buffer_on_submit(buffer, mode, ..end, self.expect());
    }
}

/// Copies the batch's bytes into its frame. `None` if the frame is no longer mapped.
fn stage(
    encoder: &mut wgpu::CommandEncoder,
    shared: &Shared,
    batch: &Batch,
    frame: &Frame,
    callbacks: &Callbacks,
) -> Option<()> {
    let (uploads, parameters) = (batch.uploads.len(), batch.parameters.len());
    if uploads + parameters == 0 {
        return Some(());
    }
    let outbound = &frame.outbound;
    let mut view = outbound.get_mapped_range_mut(..(uploads + parameters) as u64).ok()?;
    view.slice(..uploads).copy_from_slice(&batch.uploads);
    view.slice(uploads..).copy_from_slice(&batch.parameters);
    drop(view);
    outbound.unmap();
    if parameters > 0 {
        let (start, bytes) = (uploads as u64, parameters as u64);
        let offset = batch.parameter_start as u64;
        encoder.copy_buffer_to_buffer(outbound, start, &shared.parameters, offset, bytes);
    }
    callbacks.map(encoder, outbound, MapMode::Write, outbound.size());
    Some(())
}

fn encode(
    encoder: &mut wgpu::CommandEncoder,
    commands: &[Command],
    frame: &mut Frame,
    callbacks: &Callbacks,
) {
    // Not every device has timestamps inside a pass.
    let is_timed = frame.stopwatch.is_some();
    let joins = |command: &Command| !is_timed && matches!(command, Command::Dispatch(_));
    for run in commands.chunk_by(|a, b| joins(a) && joins(b)) {
        match &run[0] {
            Command::Dispatch(first) => {
                let timing = frame.stopwatch.as_mut().zip(first.bound.account);
                let timestamp_writes = timing.map(|(stopwatch, account)| stopwatch.time(account));
                let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
                encode_pass(encoder.begin_compute_pass(&descriptor), frame, run);
            }
            Command::Write { from, to, offset } => {
                let (start, bytes) = (from.start as u64, from.len() as u64);
                encoder.copy_buffer_to_buffer(&frame.outbound, start, to, *offset, bytes);
            }
            Command::Read { from, offset, to } => {
                let (start, bytes) = (to.start as u64, to.len() as u64);
                encoder.copy_buffer_to_buffer(from, *offset, &frame.inbound, start, bytes);
            }
            Command::Copy { from, from_offset, to, to_offset, bytes } => {
                encoder.copy_buffer_to_buffer(from, *from_offset, to, *to_offset, *bytes);
            }
            Command::Clear { buffer, offset, bytes } => {
                encoder.clear_buffer(buffer, *offset, Some(*bytes))
            }
            Command::Map { buffer, mode } => callbacks.map(encoder, buffer, *mode, buffer.size()),
        }
    }
}

fn encode_pass(mut pass: wgpu::ComputePass<'_>, frame: &Frame, dispatches: &[Command]) {
    // wgpu skips a pipeline or a bind group that is already set.
    for command in dispatches {
        let Command::Dispatch(dispatch) = command else { continue };
        pass.set_pipeline(&dispatch.bound.pipeline);
        pass.set_bind_group(0, &*dispatch.bound.buffers, &[]);
        let parameters = dispatch.parameter_offset;
        match dispatch.fault_slot {
            Some(slot) => {
                let record = (slot * FAULT_RECORD_BYTES) as u32;
                pass.set_bind_group(1, &frame.groups[1], &[parameters, record]);
            }
            None => pass.set_bind_group(1, &frame.groups[0], &[parameters]),
        }
        let [x, y, z] = dispatch.workgroups;
        pass.dispatch_workgroups(x, y, z);
    }
}
