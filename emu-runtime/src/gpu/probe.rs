//! Shaders that find out what a driver does not tell.

use super::{Gpu, GpuError, Source};
use crate::wait::block;

/// Whether the driver ends a long loop early, which Mesa 22's does after 65,535 iterations.
pub(super) fn cuts_loops(gpu: &Gpu) -> Result<bool, GpuError> {
    // The state keeps the optimiser from replacing the loop by its trip count.
    const PROBE: &str = "
        @group(1) @binding(0) var<uniform> wanted: u32;
        @group(1) @binding(1) var<storage, read_write> record: array<u32>;
        @compute @workgroup_size(1) fn main() {
            var state = 1u;
            for (var i = 0u; i < wanted; i++) { state = state * 3u + (i ^ (state >> 7u)); }
            record[0] = 1u;
            record[1] = state;
        }";
    const ITERATIONS: u32 = 200_000;
    let expected =
        (0..ITERATIONS).fold(1u32, |state, i| state.wrapping_mul(3).wrapping_add(i ^ (state >> 7)));
    Ok(run(gpu, PROBE, &ITERATIONS.to_le_bytes(), false)? != expected)
}

/// Whether `fma` rounds only once, for every float type that the device has. `false` if the device
/// was opened without that.
pub(super) fn fuses_fma(gpu: &Gpu) -> Result<bool, GpuError> {
    if !gpu.target.native.fused_fma {
        return Ok(false);
    }
    // A square's last bit is lost to rounding, so only a fused `fma` can find it again.
    let test = |ty: &str, bits: u32| {
        format!("{{ let a = {ty}(one) + {ty}(one) / {ty}(1u << {bits}u); let b = {ty}(other) + {ty}(other) / {ty}(1u << {bits}u);
                    fused &= u32(fma(a, a, -(b * b)) != {ty}(0)); }}")
    };
    let has_f64 = gpu.target.native.float64;
    let (enable, double) =
        if has_f64 { ("enable wgpu_f64;", test("f64", 30)) } else { ("", String::new()) };
    let probe = format!(
        "{enable}
        @group(1) @binding(0) var<uniform> ones: vec2<u32>;
        @group(1) @binding(1) var<storage, read_write> record: array<u32>;
        @compute @workgroup_size(1) fn main() {{
            let one = ones.x;
            let other = ones.y;
            var fused = 1u;
            {single} {double}
            record[0] = 1u;
            record[1] = fused;
        }}",
        single = test("f32", 15),
    );
    // A driver that fuses it when it must also does when it may.
    let is_strict = gpu.target.native.strict_floats;
    Ok(run(gpu, &probe, bytemuck::cast_slice(&[1u32, 1]), is_strict)? == 1)
}

/// Whether each subgroup has the next threads of its workgroup in order, and at least as many as the
/// adapter says. Kernels take that for granted, and neither WGSL nor Vulkan promises it.
pub(super) fn has_plain_subgroups(gpu: &Gpu) -> Result<bool, GpuError> {
    const PROBE: &str = "
        @group(1) @binding(0) var<uniform> least: u32;
        @group(1) @binding(1) var<storage, read_write> record: array<atomic<u32>>;
        @compute @workgroup_size(128) fn main(@builtin(local_invocation_index) thread: u32) {
            for (var bit = 1u; bit < least; bit *= 2u) {
                atomicOr(&record[1], subgroupShuffleXor(thread, bit) ^ thread ^ bit);
            }
            atomicStore(&record[0], 1u);
        }";
    Ok(run(gpu, PROBE, &gpu.target.subgroup.to_le_bytes(), false)? == 0)
}

/// The second word that a probe leaves in its record.
fn run(gpu: &Gpu, wgsl: &str, parameters: &[u8], is_strict: bool) -> Result<u32, GpuError> {
    let source = Source { wgsl, has_fault_record: true, is_strict, ..Source::default() };
    let pipeline = gpu.compile_source("a probe", source)?;
    let receipt = gpu.record_dispatch(&pipeline, &[], parameters, [1, 1, 1])?;
    let (receipt, _) = receipt.expect("the probe has a fault record");
    Ok(block(receipt.wait(gpu))?.first().map_or(0, |(_, words)| words[1]))
}
