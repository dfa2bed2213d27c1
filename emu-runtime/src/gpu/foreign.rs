//! Devices and buffers that the program's own wgpu code uses too.

use super::batch::{FAULT_RECORD_BYTES, PARAMETER_ALIGNMENT};
use super::driver::{Driver, contain};
use super::{Buffer, Gpu, GpuError, Settings, adapter};
use crate::wait::block;
use emu_core::target::MAX_PARAMETER_BYTES;
use std::sync::Arc;
use wgpu::BufferUsages as Usage;

/// What loops and transfers need of a buffer.
pub(super) const NEEDED_USAGE: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST);
/// What a renderer may want of one.
pub(super) const OFFERED_USAGE: Usage =
    Usage::VERTEX.union(Usage::INDEX).union(Usage::INDIRECT).union(Usage::UNIFORM);
/// A batch's own buffers fit in this.
const LEAST_BUFFER_BYTES: u64 = 2 << 20;

impl Gpu {
    /// Starts a stream on a device of the program's. An error says why that cannot be done.
    pub fn adopt(device: wgpu::Device, queue: wgpu::Queue) -> Result<Arc<Gpu>, String> {
        // wgpu panics if the device's own queue has been dropped.
        if contain(|| device.queue() == queue) != Ok(true) {
            return Err("the queue belongs to another device".to_owned());
        }
        check_limits(&device.limits())?;
        let (info, settings) = (device.adapter_info(), Settings::default());
        adapter::start(&info, None, Driver::foreign(device, queue), &settings)
            .map_err(|e| e.to_string())
    }

    pub fn is_foreign(&self) -> bool {
        self.stream.driver.is_foreign
    }

    /// Takes the first `bytes` of a buffer of the program's. An error says what is wrong with it.
    pub fn import(&self, raw: wgpu::Buffer, bytes: u64) -> Result<Buffer, String> {
        let (missing, limit) = (NEEDED_USAGE - raw.usage(), self.target.max_bytes());
        if !missing.is_empty() {
            let names: Vec<_> = missing.iter_names().map(|(name, _)| name).collect();
            return Err(format!("it lacks the usage {}", names.join(" | ")));
        } else if bytes > limit {
            return Err(GpuError::TooLarge { bytes, limit }.to_string());
        }
        let size = Buffer::size_for(bytes);
        if raw.size() < size {
            let own = raw.size();
            return Err(format!("it has {own} bytes and needs {size}, in whole blocks of 16"));
        }
        self.try_out(&raw).map_err(|error| error.to_string())??;
        self.pool.import(raw, size).ok_or_else(|| "another `GpuVec` has it".to_owned())
    }

    /// A buffer that is destroyed, mapped or another device's would spoil a whole batch. So it first
    /// goes through a submission of its own.
    fn try_out(&self, raw: &wgpu::Buffer) -> Result<Result<(), String>, GpuError> {
        let driver = &self.stream.driver;
        let scratch = driver.create_buffer("trial", 4, Usage::COPY_DST)?;
        driver.attempt(|| {
            let mut encoder = driver.device.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(raw, 0, &scratch, 0, 4);
            driver.queue.submit([encoder.finish()]);
        })
    }

    /// Gives the program a buffer, once all the work on it so far is in the queue.
    pub fn export(&self, buffer: &Buffer) -> Result<wgpu::Buffer, GpuError> {
        self.pool.share(buffer);
        block(self.stream.flush(buffer.last_use()))?;
        // Work that was submitted before a loss has nothing left to flush, and is gone all the same.
        self.health()?;
        Ok(buffer.raw().clone())
    }
}

/// Kernels adapt to the other limits.
fn check_limits(limits: &wgpu::Limits) -> Result<(), String> {
    macro_rules! at_least {
        ($($name:ident: $least:expr,)*) => { [$((stringify!($name), u64::from(limits.$name), $least as u64)),*] };
    }
    let least = wgpu::Limits::downlevel_defaults();
    let all = at_least! {
        max_compute_invocations_per_workgroup: 128,
        max_compute_workgroup_size_x: 128,
        max_compute_workgroups_per_dimension: u16::MAX,
        max_compute_workgroup_storage_size: least.max_compute_workgroup_storage_size,
        max_storage_buffers_per_shader_stage: 4,
        max_storage_buffer_binding_size: LEAST_BUFFER_BYTES,
        max_buffer_size: LEAST_BUFFER_BYTES,
        max_bind_groups: 2,
        max_uniform_buffers_per_shader_stage: 1,
        max_dynamic_uniform_buffers_per_pipeline_layout: 1,
        max_dynamic_storage_buffers_per_pipeline_layout: 1,
        max_uniform_buffer_binding_size: MAX_PARAMETER_BYTES,
    };
    // A program may ask for coarser ones than any device needs.
    let alignments = [
        (
            "min_uniform_buffer_offset_alignment",
            limits.min_uniform_buffer_offset_alignment,
            PARAMETER_ALIGNMENT,
        ),
        (
            "min_storage_buffer_offset_alignment",
            limits.min_storage_buffer_offset_alignment,
            FAULT_RECORD_BYTES,
        ),
    ];
    if let Some((name, own, most)) = alignments.iter().find(|(_, own, most)| *own as usize > *most)
    {
        return Err(format!("its `{name}` is {own}, and loops need at most {most}"));
    }
    match all.into_iter().find(|(_, own, least)| own < least) {
        Some((name, own, least)) => Err(format!("its `{name}` is {own}, and loops need {least}")),
        None => Ok(()),
    }
}
