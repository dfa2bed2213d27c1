//! Makes a Vulkan driver compute floats as a shader has written them.
//!
//! WGSL cannot ask for that, and SPIR-V can. So such a shader is translated here, amended, and passed
//! through wgpu.

use super::{Gpu, Source};
use spirv::{Capability, Decoration, ExecutionMode, GlslStd450Op, Op};
use wgpu::naga::back::spv;
use wgpu::naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use wgpu::naga::{front, valid};

const HEADER_WORDS: usize = 5;

/// Whether a device takes such shaders: it has Vulkan 1.3, and so their version of SPIR-V.
pub(super) fn is_accepted(device: &wgpu::Device) -> bool {
    const VULKAN_1_3: u32 = 1 << 22 | 3 << 12;
    // SAFETY: only a property is read.
    let Some(raw) = (unsafe { device.as_hal::<wgpu::hal::api::Vulkan>() }) else { return false };
    let instance = raw.shared_instance();
    // SAFETY: the physical device is this instance's.
    let own = unsafe {
        instance.raw_instance().get_physical_device_properties(raw.raw_physical_device())
    };
    own.api_version.min(instance.instance_api_version()) >= VULKAN_1_3
        && device.features().contains(wgpu::Features::PASSTHROUGH_SHADERS)
}

/// An error says why the shader is refused.
pub(super) fn module(
    gpu: &Gpu,
    label: &str,
    source: Source<'_>,
) -> Result<wgpu::ShaderModule, String> {
    let words = translate(source.wgsl, source.may_not_end)?;
    // Only Metal reads the size.
    let main = wgpu::PassthroughShaderEntryPoint { name: "main".into(), workgroup_size: (0, 0, 0) };
    let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
        label: Some(label),
        entry_points: vec![main].into(),
        spirv: Some(amended(&words, gpu.target.native.sound_builtins).into()),
        ..Default::default()
    };
    // SAFETY: naga has validated the shader and clamped its arrays' indices as wgpu would be asked to, and
    // wgpu has a Vulkan device check the bounds of buffers. Emu's compiler keeps to the device's features
    // and limits, and numbers the bindings as the layout does.
    Ok(unsafe { gpu.stream.driver.device.create_shader_module_passthrough(descriptor) })
}

/// The SPIR-V of a shader, with none of wgpu's checks unless it `clamps` the indices of its arrays.
fn translate(wgsl: &str, clamps: bool) -> Result<Vec<u32>, String> {
    let module = front::wgsl::parse_str(wgsl).map_err(|error| error.emit_to_string(wgsl))?;
    let info = valid::Validator::new(valid::ValidationFlags::all(), spv::supported_capabilities())
        .validate(&module)
        .map_err(|error| error.emit_to_string(wgsl))?;
    let index = if clamps { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    let options = spv::Options {
        lang_version: (1, 6),
        flags: spv::WriterFlags::empty(),
        bounds_check_policies: BoundsCheckPolicies { index, ..Default::default() },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        use_storage_input_output_16: false,
        ..Default::default()
    };
    spv::write_vec(&module, &info, &options, None).map_err(|error| error.to_string())
}

/// Asks for NaNs, infinities and signed zeros to be kept, and for no operation to be joined with
/// another. `min` and `max` become those that drop a NaN. If the device `saturates` a float that it
/// makes an integer, that is left to it.
fn amended(module: &[u32], saturates: bool) -> Vec<u32> {
    let all = || instructions(module);
    let floats = all().filter(|(op, _)| *op == Some(Op::TypeFloat));
    let widths: Vec<u32> = floats.map(|(_, words)| words[2]).filter(|bits| *bits >= 32).collect();
    let mut rounded: Vec<u32> = all().filter(|own| rounds(*own)).map(|own| own.1[2]).collect();

    let (mut out, mut previous) = (module[..HEADER_WORDS].to_vec(), &[][..]);
    out.extend([first_word(Op::Capability, 2), Capability::SignedZeroInfNanPreserve as u32]);
    for (op, words) in all() {
        let start = out.len();
        out.extend(words);
        match op {
            Some(Op::EntryPoint) => {
                let (first, mode) =
                    (first_word(Op::ExecutionMode, 4), ExecutionMode::SignedZeroInfNanPreserve);
                out.extend(widths.iter().flat_map(|bits| [first, words[2], mode as u32, *bits]));
            }
            Some(Op::Decorate) => {
                let (first, decoration) = (first_word(Op::Decorate, 3), Decoration::NoContraction);
                out.extend(rounded.drain(..).flat_map(|id| [first, id, decoration as u32]));
            }
            Some(Op::ExtInst) => match GlslStd450Op::from_u32(words[4]) {
                Some(GlslStd450Op::FMin) => out[start + 4] = GlslStd450Op::NMin as u32,
                Some(GlslStd450Op::FMax) => out[start + 4] = GlslStd450Op::NMax as u32,
                _ => {}
            },
            // naga has just clamped the operand.
            Some(Op::ConvertFToS | Op::ConvertFToU)
                if saturates
                    && let &[_, _, clamped, _, function, operand, _, _] = previous
                    && (clamped, function) == (words[3], GlslStd450Op::FClamp as u32) =>
            {
                out[start + 3] = operand
            }
            _ => {}
        }
        previous = words;
    }
    out
}

/// Whether an instruction's rounding must stay. A division is only ever an estimate.
fn rounds((op, words): (Option<Op>, &[u32])) -> bool {
    match op {
        Some(Op::FAdd | Op::FSub | Op::FMul | Op::VectorTimesScalar) => true,
        Some(Op::FConvert | Op::ConvertSToF | Op::ConvertUToF) => true,
        Some(Op::ExtInst) => words[4] == GlslStd450Op::Fma as u32,
        _ => false,
    }
}

fn instructions(module: &[u32]) -> impl Iterator<Item = (Option<Op>, &[u32])> {
    let mut rest = &module[HEADER_WORDS..];
    std::iter::from_fn(move || {
        let words = rest.split_off(..(*rest.first()? >> 16) as usize)?;
        Some((Op::from_u32(words[0] & 0xffff), words))
    })
}

fn first_word(op: Op, words: u32) -> u32 {
    words << 16 | op as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_amendment_finds_what_naga_writes() {
        const SHADER: &str = "
            @group(0) @binding(0) var<storage, read_write> x: array<f32>;
            @compute @workgroup_size(1) fn main() { x[u32(x[0])] = min(x[1] * x[2] + x[3], x[4]); }";
        let module = amended(&translate(SHADER, false).unwrap(), true);
        let all = |wanted| -> Vec<&[u32]> {
            instructions(&module).filter(|own| own.0 == Some(wanted)).map(|own| own.1).collect()
        };
        for rounded in [all(Op::FMul)[0], all(Op::FAdd)[0]] {
            let decoration = [rounded[2], Decoration::NoContraction as u32];
            assert!(all(Op::Decorate).iter().any(|words| words[1..] == decoration));
        }
        let mode = [ExecutionMode::SignedZeroInfNanPreserve as u32, 32];
        assert!(all(Op::ExecutionMode).iter().any(|words| words[2..] == mode));
        assert!(all(Op::ExtInst).iter().any(|words| words[4] == GlslStd450Op::NMin as u32));
        assert!(all(Op::Load).iter().any(|words| words[2] == all(Op::ConvertFToU)[0][3]));
    }
}
