//! Compiles shaders, and defines the bindings that all of them share.

use super::GpuError;
use super::batch::{FAULT_RECORD_BYTES, MAX_DISPATCHES, PARAMETER_CAPACITY};
use super::driver::{Driver, ready};
use emu_core::target::MAX_PARAMETER_BYTES;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use wgpu::{BufferBindingType, BufferUsages as Usage};

/// A compiled shader, with entry point `main`.
///
/// Group 0 has its storage buffers. Group 1 has the dispatch's parameters at binding 0, and its
/// fault record, if it has one, at binding 1.
#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(super) id: u64,
    pub(super) gpu: u64,
    pub(super) raw: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
    pub(super) writable: Box<[bool]>,
    pub(super) has_fault_record: bool,
}

/// Group 1. Each dispatch reaches its own part of these buffers by dynamic offsets, and batches
/// run in order, so one pair serves the whole stream.
pub(super) struct Shared {
    pub parameters: wgpu::Buffer,
    pub faults: wgpu::Buffer,
    /// Without and with a fault record.
    groups: [(wgpu::BindGroupLayout, wgpu::BindGroup); 2],
}

impl Shared {
    pub fn new(driver: &Driver) -> Result<Shared, GpuError> {
        // The binding has one size, so the last dispatch's reaches past its parameters.
        let parameters = driver.create_buffer(
            "parameters",
            (PARAMETER_CAPACITY + MAX_PARAMETER_BYTES) as u64,
            Usage::UNIFORM | Usage::COPY_DST,
        )?;
        let faults = driver.create_buffer(
            "fault records",
            (MAX_DISPATCHES * FAULT_RECORD_BYTES) as u64,
            Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
        )?;
        let types = [BufferBindingType::Uniform, BufferBindingType::Storage { read_only: false }];
        let entries = [
            entry(0, &parameters, MAX_PARAMETER_BYTES as u64),
            entry(1, &faults, FAULT_RECORD_BYTES as u64),
        ];
        let group = |bindings: usize| {
            let layout = layout(&driver.device, types[..bindings].iter().copied(), true);
            let group = driver.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &layout,
                entries: &entries[..bindings],
            });
            (layout, group)
        };
        let groups = driver.call(|| [group(1), group(2)])?;
        Ok(Shared { parameters, faults, groups })
    }

    pub fn group(&self, has_fault_record: bool) -> &wgpu::BindGroup {
        &self.groups[usize::from(has_fault_record)].1
    }
}

pub(super) fn compile(
    gpu: &super::Gpu,
    label: &str,
    wgsl: &str,
    writable: &[bool],
    has_fault_record: bool,
) -> Result<Pipeline, GpuError> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let driver = &gpu.stream.driver;
    let device = &driver.device;
    let failed = |info| GpuError::Shader { label: label.to_owned(), info };

    let mut messages = String::new();
    let module = driver.attempt(|| {
        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(label), source };
        let checks = wgpu::ShaderRuntimeChecks::unchecked();
        // SAFETY: all shaders come from Emu's compiler, which proves or checks every index and
        // divisor itself, and whose loops end whenever the user's Rust loops do.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        // The error itself says only that parsing failed.
        let info = ready(module.get_compilation_info());
        messages.extend(info.messages.iter().map(|message| format!("\n{}", message.message)));
        module
    })?;
    let module = module.map_err(|error| failed(error + &messages))?;

    let built = driver.attempt(|| {
        let types = writable.iter().map(|&w| BufferBindingType::Storage { read_only: !w });
        let own = layout(device, types, false);
        let shared = &gpu.stream.shared.groups[usize::from(has_fault_record)].0;
        let both = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&own), Some(shared)],
            immediate_size: 0,
        });
        let raw = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(label),
            layout: Some(&both),
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        (raw, own)
    })?;
    let (raw, layout) = built.map_err(failed)?;
    let id = NEXT_ID.fetch_add(1, Relaxed);
    Ok(Pipeline { id, gpu: gpu.id, raw, layout, writable: writable.into(), has_fault_record })
}

fn layout(
    device: &wgpu::Device,
    types: impl Iterator<Item = BufferBindingType>,
    has_dynamic_offset: bool,
) -> wgpu::BindGroupLayout {
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None },
        count: None,
    };
    let entries: Vec<_> = (0..).zip(types).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    })
}

/// Binds the first `size` bytes of `buffer`.
pub(super) fn entry(binding: u32, buffer: &wgpu::Buffer, size: u64) -> wgpu::BindGroupEntry<'_> {
    let range = wgpu::BufferBinding { buffer, offset: 0, size: wgpu::BufferSize::new(size) };
    wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
}
