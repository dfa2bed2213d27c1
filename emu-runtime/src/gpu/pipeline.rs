//! Compiles shaders, and defines the bindings that all of them share.

use super::GpuError;
use super::batch::{FAULT_RECORD_BYTES, KEPT_PARAMETER_BYTES};
use super::driver::{Driver, ready};
use super::exit::Held;
use super::strict;
use super::verdict::Verdict;
use crate::platform::IS_BROWSER;
use crate::profile::Account;
use emu_core::target::MAX_PARAMETER_BYTES;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use wgpu::{BufferBindingType, BufferUsages as Usage};

/// A compiled shader, with entry point `main`.
///
/// Group 0 has its storage buffers. Group 1 has the dispatch's parameters at binding 0, and its
/// fault record, if it has one, at binding 1. The record starts as zeros, and a shader that writes
/// any of it must leave its first word non-zero.
#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(super) id: u64,
    pub(super) gpu: u64,
    pub(super) raw: Held<wgpu::ComputePipeline>,
    pub(super) layout: Held<wgpu::BindGroupLayout>,
    pub(super) writable: Box<[bool]>,
    pub(super) has_fault_record: bool,
    pub(super) verdict: Verdict,
    /// Who is charged for its dispatches.
    pub account: Option<Account>,
}

impl Pipeline {
    /// Waits until a browser has compiled it.
    pub async fn accepted(&self, label: impl ToString) -> Result<(), GpuError> {
        let verdict = self.verdict.given().await;
        verdict.map_err(|info| GpuError::Shader { label: label.to_string(), info })
    }
}

/// A pipeline with its group 0.
pub(super) struct Bound {
    pub pipeline: Held<wgpu::ComputePipeline>,
    pub buffers: Held<wgpu::BindGroup>,
    pub has_fault_record: bool,
    pub account: Option<Account>,
}

/// What all batches share of group 1. A dispatch reaches its own part of it by dynamic offsets.
pub(super) struct Shared {
    pub parameters: wgpu::Buffer,
    /// Without and with a fault record.
    layouts: [wgpu::BindGroupLayout; 2],
}

impl Shared {
    pub fn new(driver: &Driver) -> Result<Shared, GpuError> {
        // The binding has one size, so the last dispatch's reaches past its parameters.
        let parameters = driver.create_buffer(
            "parameters",
            (KEPT_PARAMETER_BYTES + MAX_PARAMETER_BYTES) as u64,
            Usage::UNIFORM | Usage::COPY_DST,
        )?;
        let types = [BufferBindingType::Uniform, BufferBindingType::Storage { read_only: false }];
        let first =
            |bindings: usize| layout(&driver.device, types[..bindings].iter().copied(), true);
        Ok(Shared { parameters, layouts: driver.call(|| [1, 2].map(first))? })
    }

    /// Group 1, without and with one of these fault records.
    pub fn groups(
        &self,
        driver: &Driver,
        faults: &wgpu::Buffer,
    ) -> Result<[wgpu::BindGroup; 2], GpuError> {
        let entries = [
            entry(0, &self.parameters, MAX_PARAMETER_BYTES as u64),
            entry(1, faults, FAULT_RECORD_BYTES as u64),
        ];
        let group = |last: usize| {
            let (layout, entries) = (&self.layouts[last], &entries[..=last]);
            driver.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout,
                entries,
            })
        };
        driver.call(|| [0, 1].map(group))
    }
}

/// What a [`Pipeline`] is made from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Source<'a> {
    pub wgsl: &'a str,
    pub writable: &'a [bool],
    pub has_fault_record: bool,
    /// Whether it has a `while` or a `loop` of the user's.
    pub may_not_end: bool,
    /// Whether its floats must be [computed as they are written](super::strict).
    pub is_strict: bool,
}

pub(super) fn compile(
    gpu: &super::Gpu,
    label: &str,
    source: Source<'_>,
) -> Result<Pipeline, GpuError> {
    // Unoptimised, naga takes 45 KiB of stack for each block inside another.
    #[cfg(not(target_family = "wasm"))]
    {
        let mut depths = source.wgsl.bytes().scan(0, |depth, byte| {
            *depth += i32::from(byte == b'{') - i32::from(byte == b'}');
            Some(*depth)
        });
        if depths.any(|depth| depth > 20) {
            let roomy = std::thread::Builder::new().stack_size(16 << 20);
            let compiled = std::thread::scope(|scope| {
                roomy.spawn_scoped(scope, || compile_here(gpu, label, source)).map(|own| own.join())
            });
            if let Ok(outcome) = compiled {
                return outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
        }
    }
    compile_here(gpu, label, source)
}

fn compile_here(gpu: &super::Gpu, label: &str, source: Source<'_>) -> Result<Pipeline, GpuError> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let Source { wgsl, writable, has_fault_record, .. } = source;
    let driver = &gpu.stream.driver;
    // Also for what is dropped between the calls.
    let (device, _exit) = (&*driver.device, super::exit::hold());
    let failed = |info| GpuError::Shader { label: label.to_owned(), info };

    let module = match source.is_strict {
        true => driver.attempt(|| strict::module(gpu, label, source))?.flatten(),
        false => module(gpu, label, source)?,
    };
    let module = module.map_err(failed)?;
    crate::inspect::save_shader(wgsl);

    let cached = gpu.cache.as_ref().and_then(|cache| cache.load(wgsl));
    let built = driver.attempt(|| {
        let types = writable.iter().map(|&w| BufferBindingType::Storage { read_only: !w });
        let own = layout(device, types, false);
        let shared = &gpu.stream.shared.layouts[usize::from(has_fault_record)];
        let both = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&own), Some(shared)],
            immediate_size: 0,
        });
        let cache = gpu.cache.as_ref().map(|_| {
            let descriptor = wgpu::PipelineCacheDescriptor {
                label: None,
                data: cached.as_deref(),
                fallback: true,
            };
            // SAFETY: a checksum has shown that the data is what `get_data` gave for this adapter.
            unsafe { device.create_pipeline_cache(&descriptor) }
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
            cache: cache.as_ref(),
        });
        (raw.into(), own.into(), cache.and_then(|cache| cache.get_data()))
    })?;
    let (raw, layout, compiled) = built.map_err(failed)?;
    // They differ if the driver had no use for what was there.
    if let (Some(cache), Some(data)) = (&gpu.cache, compiled)
        && cached.is_none_or(|cached| cached.len() != data.len())
    {
        cache.store(wgsl, data);
    }
    let id = NEXT_ID.fetch_add(1, Relaxed);
    Ok(Pipeline {
        id,
        gpu: gpu.id,
        raw,
        layout,
        writable: writable.into(),
        has_fault_record,
        verdict: Verdict::default(),
        account: None,
    })
}

/// The inner error says why the shader is refused.
fn module(
    gpu: &super::Gpu,
    label: &str,
    Source { wgsl, may_not_end, .. }: Source<'_>,
) -> Result<Result<wgpu::ShaderModule, String>, GpuError> {
    let driver = &gpu.stream.driver;
    let mut messages = String::new();
    let module = driver.attempt(|| {
        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(label), source };
        // Safe Rust may loop for ever, and a driver may drop such a loop. What the compiler has
        // proved from its ending is then false, so wgpu clamps every index. Metal's and Direct3D's
        // compilers could drop those clamps too, unless wgpu also counts each loop's passes.
        let checks = wgpu::ShaderRuntimeChecks {
            bounds_checks: may_not_end,
            force_loop_bounding: may_not_end && !gpu.is_vulkan,
            ..wgpu::ShaderRuntimeChecks::unchecked()
        };
        // SAFETY: all shaders come from Emu's compiler, which proves or checks every index and
        // divisor itself, but for loads that the device checks.
        let module = unsafe { driver.device.create_shader_module_trusted(descriptor, checks) };
        // The error itself says only that parsing failed.
        if !IS_BROWSER {
            let info = ready(module.get_compilation_info());
            messages.extend(info.messages.iter().map(|message| format!("\n{}", message.message)));
        }
        module
    })?;
    Ok(module.map_err(|error| error + &messages))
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
