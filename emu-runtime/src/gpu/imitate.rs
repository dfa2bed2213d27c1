//! Makes a device pass for another platform's, so that tests reach what the compiler does there.

use emu_core::target::Target;
use std::env;

/// Narrows `target` to the platform that `EMU_IMITATE` names, if that is set.
pub(super) fn as_asked(target: &mut Target) {
    match env::var("EMU_IMITATE").unwrap_or_default().as_str() {
        "" => {}
        "webgpu" => webgpu(target),
        "apple" => apple(target),
        "dx12" => dx12(target),
        other => panic!("EMU_IMITATE is `{other}`, and not `webgpu`, `apple` or `dx12`"),
    }
}

/// No more than WebGPU promises.
pub fn webgpu(target: &mut Target) {
    beyond_vulkan(target);
    limit(target, 256, 16 << 10, 8, 128 << 20);
    target.matrices = None;
    (target.subgroup, target.native.int64, target.component_stores) = (1, false, false);
    (target.float_atomics, target.wide_atomics, target.publishes) = (false, false, false);
}

/// Apple silicon under Metal.
fn apple(target: &mut Target) {
    beyond_vulkan(target);
    limit(target, 1024, 32 << 10, 28, u64::MAX);
    // wgpu promises no more there, although the hardware has 32.
    target.subgroup = target.subgroup.min(4);
    target.matrices = target.matrices.filter(|matrices| matrices.side == 8);
    (target.component_stores, target.wide_atomics, target.publishes) = (false, false, false);
}

/// Direct3D 12 with the DXC compiler.
fn dx12(target: &mut Target) {
    beyond_vulkan(target);
    limit(target, 1024, 32 << 10, 64, u64::MAX);
    (target.float_atomics, target.matrices) = (false, None);
}

/// Takes away what only Vulkan has.
fn beyond_vulkan(target: &mut Target) {
    (target.native.float64, target.robust_loads, target.volatile) = (false, false, false);
    (target.native.sound_builtins, target.native.strict_floats) = (false, false);
}

fn limit(target: &mut Target, threads: u32, workgroup_bytes: u32, buffers: u32, bytes: u64) {
    target.max_threads = target.max_threads.min(threads);
    target.max_workgroup_bytes = target.max_workgroup_bytes.min(workgroup_bytes);
    target.max_workgroups = target.max_workgroups.min(65_535);
    target.max_buffers = target.max_buffers.min(buffers);
    target.max_buffer_bytes = target.max_buffer_bytes.min(bytes);
}
