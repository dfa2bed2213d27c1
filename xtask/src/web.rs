//! Builds the example page and the suite for WebAssembly, and runs them in headless Chromium.

use crate::platform::BROWSER;
use crate::shell::{Result, cargo, command, exists, root, run, target_directory};
use crate::{chromium, conda, outside};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "wasm32-unknown-unknown";

pub fn test(filters: &[&str]) -> Result {
    let for_web = |subcommand| -> Result<Command> {
        let mut cargo = cargo_with_target()?;
        cargo.args([subcommand, "--target", TARGET]);
        cargo.args(["--package", "emu-web-example", "--package", "emu-web-tests"]);
        // Debugging information would make the suite several times as large.
        cargo.env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS", "-Cdebuginfo=0");
        Ok(cargo)
    };
    run(for_web("clippy")?.args(["--", "--deny", "warnings"]))?;
    run(&mut for_web("build")?)?;

    let (bindgen, site) = (outside::build("xtask/bindgen", "emu-bindgen")?, chromium::site()?);
    let (built, example) = (target_directory()?.join(TARGET).join("debug"), site.join("example"));
    run(command(&bindgen, &[]).arg(built.join("emu_web_example.wasm")).arg(&example))?;
    run(command(&bindgen, &[]).arg(built.join("emu_web_tests.wasm")).arg(&site))?;
    fs::copy(root().join("examples/web/index.html"), example.join("index.html"))?;

    run(&mut chromium::drive("example")?)?;
    BROWSER.test(&mut chromium::drive("tests")?, filters)
}

/// This toolchain's if it has the target or rustup can add it, and else conda-forge's.
fn cargo_with_target() -> Result<Command> {
    let libraries = command("rustc", &["--print", "target-libdir", "--target", TARGET]).output()?;
    if Path::new(String::from_utf8(libraries.stdout)?.trim_end()).exists()
        || run(&mut command("rustup", &["target", "add", TARGET])).is_ok()
    {
        return Ok(cargo(&[]));
    }
    let prefix = conda::prefix("rust-wasm")?;
    if !prefix.join("lib/rustlib").join(TARGET).exists() {
        if !exists("micromamba") {
            return Err(format!("install Rust's target {TARGET}, or micromamba").into());
        }
        let rust = format!("rust>={}", env!("CARGO_PKG_RUST_VERSION"));
        conda::install(&prefix, &[&rust, &format!("rust-std-{TARGET}")])?;
    }
    let mut cargo = command(prefix.join("bin/cargo"), &[]);
    cargo.env("PATH", conda::path_with(&prefix)?).env_remove("CARGO");
    Ok(cargo)
}
