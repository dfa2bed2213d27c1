//! Stands in for `strict.rs` where wgpu may have no Vulkan.

use super::{Gpu, Source};

pub(super) fn is_accepted(_: &wgpu::Device) -> bool {
    false
}

pub(super) fn module(_: &Gpu, _: &str, _: Source<'_>) -> Result<wgpu::ShaderModule, String> {
    unreachable!("no device accepts one")
}
