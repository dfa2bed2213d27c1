//! Finds an adapter for the tests, and installs Mesa's software Vulkan driver if there is none.

use crate::shell::{Result, cargo, command, exists, run};
use crate::{conda, debian};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub type Environment = Vec<(&'static str, OsString)>;

/// The variables under which loops run through wgpu or fail, and never move to the host.
pub fn environment() -> Result<Environment> {
    let demand = env::var_os("EMU_DEVICE").filter(|demand| !demand.is_empty());
    let probe = build_probe()?;
    let has = |kind: &str, driver: &Environment| -> Result<bool> {
        let mut probe = command(&probe, &[]);
        Ok(probe.envs(driver.clone()).env("EMU_DEVICE", kind).output()?.status.success())
    };

    // The runtime's own tests need an adapter even when loops are told to use the host.
    let mut environment = Environment::new();
    let wants_software = demand.as_ref().is_some_and(|d| d.eq_ignore_ascii_case("software"));
    let kind = if !wants_software && has("gpu", &environment)? { "gpu" } else { "software" };
    if kind == "software" && !has(kind, &environment)? {
        environment = install_driver()?;
        if !has(kind, &environment)? {
            return Err("Mesa's software driver is installed, but wgpu cannot open it\n\
                        help: unset VK_DRIVER_FILES, VK_ICD_FILENAMES and WGPU_BACKEND"
                .into());
        }
    }
    let device = demand.unwrap_or(kind.into());
    eprintln!("EMU_DEVICE={}", device.display());
    environment.push(("EMU_DEVICE", device));
    Ok(environment)
}

/// Only the runtime knows what it can open. Building its example with the whole workspace's
/// features, instead of linking it here, shares one build of wgpu with the tests.
fn build_probe() -> Result<PathBuf> {
    run(&mut cargo(&["build", "--workspace", "--example", "devices"]))?;
    let name = format!("devices{}", env::consts::EXE_SUFFIX);
    Ok(env::current_exe()?.with_file_name("examples").join(name))
}

fn install_driver() -> Result<Environment> {
    if cfg!(target_os = "linux") {
        let prefix = conda::prefix("lavapipe")?;
        if prefix.join(LOADER).exists() {
            return conda_environment(&prefix);
        } else if exists("micromamba") {
            install_from_conda(&prefix)?;
            return conda_environment(&prefix);
        } else if exists("apt-get") {
            debian::install(&["mesa-vulkan-drivers", "libvulkan1"])?;
            return Ok(Environment::new());
        }
    }
    Err("there is no adapter, and no way to install one here\n\
         help: install your GPU's driver, or a software one such as Mesa's lavapipe; \
         on Linux this command does that if micromamba or apt-get is on PATH"
        .into())
}

/// The loader, in a directory of its own: conda's `lib` on the library path would also replace
/// the C++ runtime and zlib of the compiler and linker. It is made last, to mark a whole install.
const LOADER: &str = "loader/libvulkan.so.1";

fn install_from_conda(prefix: &Path) -> Result {
    conda::install(prefix, &["mesa-lavapipe", "libvulkan-loader"])?;
    fs::create_dir_all(prefix.join("loader"))?;
    fs::hard_link(prefix.join("lib/libvulkan.so.1").canonicalize()?, prefix.join(LOADER))?;
    Ok(())
}

fn conda_environment(prefix: &Path) -> Result<Environment> {
    let inherited = env::var_os("LD_LIBRARY_PATH");
    let libraries =
        [prefix.join("loader")].into_iter().chain(inherited.iter().flat_map(env::split_paths));
    Ok(vec![
        ("VK_DRIVER_FILES", prefix.join("share/vulkan/icd.d").into()),
        ("LD_LIBRARY_PATH", env::join_paths(libraries)?),
    ])
}
