//! Builds the packages that are kept out of the workspace.

use crate::shell::{Result, cargo, root, run, target_directory};
use std::path::PathBuf;
use std::{env, fs};

/// Lints and builds the program `name` in `directory`. It gets the workspace's versions and target directory,
/// so that few dependencies are built again.
pub fn build(directory: &str, name: &str) -> Result<PathBuf> {
    let (directory, target) = (root().join(directory), target_directory()?);
    fs::copy(root().join("Cargo.lock"), directory.join("Cargo.lock"))?;
    run(cargo(&["fmt", "--check"]).current_dir(&directory))?;
    let mut clippy = cargo(&["clippy", "--", "--deny", "warnings"]);
    run(clippy.current_dir(&directory).env("CARGO_TARGET_DIR", &target))?;
    run(cargo(&["build"]).current_dir(&directory).env("CARGO_TARGET_DIR", &target))?;
    Ok(target.join(format!("debug/{name}{}", env::consts::EXE_SUFFIX)))
}
