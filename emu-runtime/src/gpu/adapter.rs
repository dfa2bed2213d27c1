//! Finds the machine's adapters, and opens them with what the compiler can use.

use super::driver::{Driver, contain, contain_future};
use super::{Gpu, GpuError, timing};
use crate::platform::IS_BROWSER;
use emu_core::intrinsic::NativeTypes;
use emu_core::target::{Matrices, Target};
use std::path::PathBuf;
use std::sync::Arc;
use wgpu::{Backend, DeviceType, Features};

// Vendors.
const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
const MESA: u32 = 0x10005;
const NVIDIA: u32 = 0x10de;

const MATRIX_FEATURES: Features =
    Features::EXPERIMENTAL_COOPERATIVE_MATRIX.union(Features::SHADER_F16);

/// What a device is opened with. Tests lower these to reach what lesser or failing devices do.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The optional arithmetic that it may have.
    pub native: NativeTypes,
    /// The most bytes in one binding.
    pub max_buffer_bytes: u64,
    /// The most buffers in one shader.
    pub max_buffers: u32,
    /// The most bytes in all its buffers.
    pub memory_bytes: u64,
    /// The most statements that one dispatch runs, in place of the figure for its kind of device.
    pub max_work: Option<u64>,
    /// Takes away whatever else the compiler is not to use.
    pub narrow: fn(&mut Target),
    /// Whether buffers may be mapped, if it shares the host's memory.
    pub maps_storage: bool,
    /// Whether every loop's shader is spoiled on its way to the driver.
    pub spoils_shaders: bool,
    /// Where compiled shaders are kept, in place of the usual directory.
    pub cache: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            native: NativeTypes::ALL,
            max_buffer_bytes: u64::MAX,
            max_buffers: u32::MAX,
            memory_bytes: u64::MAX,
            max_work: None,
            narrow: |_| {},
            maps_storage: true,
            spoils_shaders: false,
            cache: None,
        }
    }
}

/// A GPU, or a driver that imitates one on the CPU, not yet opened.
#[derive(Clone)]
pub(crate) struct Adapter {
    raw: wgpu::Adapter,
    info: wgpu::AdapterInfo,
}

impl Adapter {
    /// Every adapter, best first.
    pub async fn all() -> Vec<Adapter> {
        let mut adapters = enumerate().await.unwrap_or_else(|panic| {
            log::warn!("no GPU could be listed: {panic}");
            Vec::new()
        });
        adapters.sort_by_key(Adapter::rank);
        // One card appears once for each API that reaches it; the best API is enough.
        let mut kept: Vec<Adapter> = Vec::new();
        for adapter in adapters {
            let is_twin =
                |a: &Adapter| a.name() == adapter.name() && a.info.backend != adapter.info.backend;
            if !kept.iter().any(is_twin) {
                kept.push(adapter);
            }
        }
        kept
    }

    pub fn name(&self) -> &str {
        name(&self.info)
    }

    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    /// Opens a new device, with a stream of its own.
    pub async fn open(&self, settings: &Settings) -> Result<Arc<Gpu>, GpuError> {
        let allowed = settings.native;
        let mut wanted =
            Features::SUBGROUP | Features::SHADER_FLOAT32_ATOMIC | Features::PIPELINE_CACHE;
        wanted
            .set(Features::MAPPABLE_PRIMARY_BUFFERS, settings.maps_storage && self.maps_cheaply());
        wanted.set(Features::SHADER_INT64 | Features::SHADER_INT64_ATOMIC_ALL_OPS, allowed.int64);
        wanted.set(Features::SHADER_F64, allowed.float64);
        wanted.set(Features::PASSTHROUGH_SHADERS, allowed.strict_floats);
        wanted |= Features::MEMORY_DECORATION_COHERENT | Features::MEMORY_DECORATION_VOLATILE;
        let matrices = self.matrices();
        wanted.set(MATRIX_FEATURES, matrices.is_some());
        wanted |= timing::features();
        // A browser's adapter opens only one device.
        let fresh = if IS_BROWSER { Adapter::all().await.pop() } else { None };
        let raw = &fresh.as_ref().unwrap_or(self).raw;
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("emu"),
            required_features: wanted & raw.features(),
            required_limits: raw.limits(),
            // The default takes host memory in blocks of up to 128 MiB.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            // SAFETY: the one such feature is cooperative matrices. Only `emu_core::wgsl::product`
            // uses them, within its buffers and in uniform control flow.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        };
        let (device, queue) = contain_future(|| raw.request_device(&descriptor))
            .await
            .and_then(|opened| opened.map_err(|error| error.to_string()))
            .map_err(GpuError::Unavailable)?;
        start(&self.info, matrices, Driver::new(device, queue), settings)
    }

    /// Whether it shares the host's memory and caches. What AMD's integrated GPUs map is uncached.
    fn maps_cheaply(&self) -> bool {
        self.is_software()
            || (self.info.device_type == DeviceType::IntegratedGpu && self.info.vendor != AMD)
    }

    /// Its largest square product of `f16`s into `f32`s.
    fn matrices(&self) -> Option<Matrices> {
        use wgpu::CooperativeScalarType::{F16, F32};
        let all = self.raw.cooperative_matrix_properties();
        let has = |side: &u32| {
            all.iter().any(|own| {
                [own.m_size, own.n_size, own.k_size] == [*side; 3]
                    && (own.ab_type, own.cr_type) == (F16, F32)
            })
        };
        let side = [16, 8].into_iter().find(has)?;
        let threads = self.info.subgroup_max_size;
        self.raw.features().contains(MATRIX_FEATURES).then_some(Matrices { side, threads })
    }

    fn rank(&self) -> (u8, bool) {
        let kind = match self.info.device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu => 2,
            DeviceType::Other => 3,
            DeviceType::Cpu => 4,
        };
        // Only Vulkan has `f64`.
        (kind, self.info.backend != Backend::Vulkan)
    }
}

/// Starts a stream on an open device, whose features and limits say what the compiler may use.
pub(super) fn start(
    info: &wgpu::AdapterInfo,
    matrices: Option<Matrices>,
    driver: Arc<Driver>,
    settings: &Settings,
) -> Result<Arc<Gpu>, GpuError> {
    let mut target = target(info, driver.device.features(), &driver.device.limits());
    // Until a probe shows otherwise.
    target.native.fused_fma = settings.native.fused_fma;
    target.native.sound_builtins &= settings.native.sound_builtins;
    target.native.strict_floats &= super::strict::is_accepted(&driver.device);
    target.max_buffer_bytes = target.max_buffer_bytes.min(settings.max_buffer_bytes & !15);
    target.max_work = settings.max_work.unwrap_or(target.max_work);
    target.max_buffers = target.max_buffers.min(settings.max_buffers);
    target.matrices = matrices;
    super::imitate::as_asked(&mut target);
    (settings.narrow)(&mut target);
    Gpu::new(info, driver, target, settings)
}

fn target(info: &wgpu::AdapterInfo, features: Features, limits: &wgpu::Limits) -> Target {
    // A browser wants subgroups enabled by a directive, and holds them to further rules of uniformity.
    let has_subgroups = features.contains(Features::SUBGROUP) && !IS_BROWSER;
    // Metal counts the parameters' uniform buffer with the storage buffers.
    let beside_parameters =
        limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
    let is_native_vulkan = info.backend == Backend::Vulkan && !cfg!(target_vendor = "apple");
    Target {
        native: NativeTypes {
            int64: features.contains(Features::SHADER_INT64),
            float64: features.contains(Features::SHADER_F64),
            fused_fma: false,
            // NVIDIA documents that of its hardware. Mesa's software driver has none of it.
            sound_builtins: is_native_vulkan && info.vendor == NVIDIA,
            // Only these have been tested with it.
            strict_floats: is_native_vulkan && [MESA, NVIDIA].contains(&info.vendor),
        },
        subgroup: if has_subgroups { info.subgroup_min_size.max(1) } else { 1 },
        max_threads: limits
            .max_compute_invocations_per_workgroup
            .min(limits.max_compute_workgroup_size_x),
        max_workgroup_bytes: limits.max_compute_workgroup_storage_size,
        max_workgroups: limits.max_compute_workgroups_per_dimension,
        max_buffers: limits
            .max_storage_buffers_per_shader_stage
            .min(limits.max_bindings_per_bind_group)
            .min(beside_parameters),
        max_buffer_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) & !15,
        max_work: match info.device_type {
            DeviceType::DiscreteGpu => Target::DESKTOP.max_work,
            DeviceType::Cpu => u64::MAX,
            _ => Target::DESKTOP.max_work / 8,
        },
        component_stores: matches!(info.backend, Backend::Vulkan | Backend::Dx12 | Backend::Gl),
        // Their drivers have `robustBufferAccess2`, which wgpu turns on but does not report. With less,
        // a load past the end may spoil those next to it.
        robust_loads: is_native_vulkan && [AMD, INTEL, MESA, NVIDIA].contains(&info.vendor),
        float_atomics: features.contains(Features::SHADER_FLOAT32_ATOMIC),
        wide_atomics: features.contains(Features::SHADER_INT64_ATOMIC_ALL_OPS),
        // Metal's barriers order memory only within a workgroup.
        publishes: features.contains(Features::MEMORY_DECORATION_COHERENT)
            && matches!(info.backend, Backend::Vulkan | Backend::Dx12),
        volatile: features.contains(Features::MEMORY_DECORATION_VOLATILE),
        matrices: None,
        cuts_loops: false,
    }
}

/// Browsers mostly keep it to themselves.
pub(super) fn name(info: &wgpu::AdapterInfo) -> &str {
    if info.name.is_empty() && IS_BROWSER { "WebGPU" } else { &info.name }
}

async fn enumerate() -> Result<Vec<Adapter>, String> {
    // wgpu's default turns validation layers on in debug builds.
    let descriptor = wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let instance = contain(|| wgpu::Instance::new(descriptor.with_env()))?;
    let found = if IS_BROWSER {
        // It offers one adapter, and by default the weaker of a laptop's two.
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        instance.request_adapter(&options).await.into_iter().collect()
    } else {
        contain_future(|| instance.enumerate_adapters(wgpu::Backends::PRIMARY)).await?
    };
    // The instance is dropped in there too, since that calls the driver.
    contain(move || {
        drop(instance);
        found.into_iter().map(|raw| Adapter { info: raw.get_info(), raw }).collect()
    })
}
