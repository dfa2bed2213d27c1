//! Builds the example page and the suite for WebAssembly, and runs them in headless Chromium.

use crate::platform::BROWSER;
use crate::shell::{Result, cargo, command, exists, root, run, target_directory};
use crate::{chromium, conda, outside};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "wasm32-unknown-unknown";

pub fn test(filters: &[&str]) -> Result {
    let for_web = |mut cargo: Command| {
        cargo.args(["--target", TARGET]);
        cargo.args(["--package", "emu-web-example", "--package", "emu-web-tests"]);
        // Debugging information would make the suite several times as large.
        cargo.env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS", "-Cdebuginfo=0");
        cargo
    };
    if has_target()? {
        run(for_web(cargo(&["clippy"])).args(["--", "--deny", "warnings"]))?;
        run(&mut for_web(cargo(&["build"])))?;
    } else {
        // No clippy, since another version's has other lints.
        run(&mut for_web(conda_build()?))?;
    }

    let (bindgen, site) = (outside::build("xtask/bindgen", "emu-bindgen")?, chromium::site()?);
    let (built, example) = (target_directory()?.join(TARGET).join("debug"), site.join("example"));
    run(command(&bindgen, &[]).arg(built.join("emu_web_example.wasm")).arg(&example))?;
    run(command(&bindgen, &[]).arg(built.join("emu_web_tests.wasm")).arg(&site))?;
    fs::copy(root().join("examples/web/index.html"), example.join("index.html"))?;

    run(&mut chromium::drive("example")?)?;
    BROWSER.test(&mut chromium::drive("tests")?, filters)
}

/// Whether this toolchain has the target, or rustup could add it.
fn has_target() -> Result<bool> {
    let libraries = command("rustc", &["--print", "target-libdir", "--target", TARGET]).output()?;
    Ok(Path::new(String::from_utf8(libraries.stdout)?.trim_end()).exists()
        || run(&mut command("rustup", &["target", "add", TARGET])).is_ok())
}

/// `cargo build` in conda-forge's toolchain.
fn conda_build() -> Result<Command> {
    let prefix = conda::prefix("rust-wasm")?;
    if !prefix.join("lib/rustlib").join(TARGET).exists() {
        if !exists("micromamba") {
            return Err(format!("install Rust's target {TARGET}, or micromamba").into());
        }
        let rust = format!("rust>={}", env!("CARGO_PKG_RUST_VERSION"));
        conda::install(&prefix, &[&rust, &format!("rust-std-{TARGET}")])?;
    }
    let mut cargo = command(prefix.join("bin/cargo"), &["build"]);
    cargo.env("PATH", conda::path_with(&prefix)?).env_remove("CARGO");
    Ok(cargo)
}
