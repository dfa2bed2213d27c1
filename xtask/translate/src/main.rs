//! Translates each WGSL file of a directory as wgpu would on a platform, and writes the result
//! beside it. SPIR-V also goes through `spirv-val`.

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, panic};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type BackEnd = fn(&naga::Module, &ModuleInfo, &Path) -> Result;

/// What a platform's shaders may use, and the languages that they must reach.
fn platform(name: &str) -> Result<(Capabilities, &'static [BackEnd])> {
    Ok(match name {
        "vulkan" => (spv::supported_capabilities(), &[to_spirv]),
        "apple" => (msl::supported_capabilities(), &[to_msl]),
        // naga can write `f64` there, but wgpu does not offer it.
        "dx12" => (hlsl::supported_capabilities() - Capabilities::FLOAT64, &[to_hlsl]),
        "webgpu" => (Capabilities::empty(), &[to_spirv, to_msl, to_hlsl]),
        _ => return Err(format!("there is no platform `{name}`").into()),
    })
}

fn to_msl(module: &naga::Module, info: &ModuleInfo, source: &Path) -> Result {
    let options = msl::Options { lang_version: (3, 1), ..Default::default() };
    let (text, written) = msl::write_string(module, info, &options, &Default::default())?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(fs::write(source.with_extension("metal"), text)?)
}

fn to_hlsl(module: &naga::Module, info: &ModuleInfo, source: &Path) -> Result {
    let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_6, ..Default::default() };
    let (mut text, pipeline) = (String::new(), Default::default());
    let written = hlsl::Writer::new(&mut text, &options, &pipeline).write(module, info, None)?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(fs::write(source.with_extension("hlsl"), text)?)
}

fn to_spirv(module: &naga::Module, info: &ModuleInfo, source: &Path) -> Result {
    let options = spv::Options {
        lang_version: (1, 6),
        // As the runtime has them.
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        ..Default::default()
    };
    let (words, path) =
        (spv::write_vec(module, info, &options, None)?, source.with_extension("spv"));
    fs::write(&path, words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
    let output =
        Command::new("spirv-val").args(["--target-env", "vulkan1.3"]).arg(path).output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

fn translate(source: &Path, capabilities: Capabilities, back_ends: &[BackEnd]) -> Result {
    let wgsl = fs::read_to_string(source)?;
    let module =
        naga::front::wgsl::parse_str(&wgsl).map_err(|error| error.emit_to_string(&wgsl))?;
    let info = Validator::new(ValidationFlags::all(), capabilities)
        .validate(&module)
        .map_err(|error| error.emit_to_string(&wgsl))?;
    back_ends.iter().try_for_each(|back_end| back_end(&module, &info, source))
}

fn main() -> Result<ExitCode> {
    let [_, name, directory] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: emu-translate <platform> <directory>".into());
    };
    let (capabilities, back_ends) = platform(name)?;
    let mut sources: Vec<PathBuf> =
        fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    let mut failures = 0;
    for source in &sources {
        // Some shaders that naga accepts make its back ends panic.
        let outcome = panic::catch_unwind(|| translate(source, capabilities, back_ends));
        if let Err(error) = outcome.unwrap_or_else(|_| Err("naga panicked".into())) {
            eprintln!("{}: {error}", source.display());
            failures += 1;
        }
    }
    println!("{name}: {} of {} shaders pass", sources.len() - failures, sources.len());
    Ok(if failures == 0 && !sources.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
