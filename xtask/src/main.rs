//! Emu's development commands. `.ci/run` lists those that CI runs.

mod adapter;
mod chromium;
mod conda;
mod debian;
mod fuzz;
mod install;
mod mpi;
mod outside;
mod platform;
mod shell;
mod web;

use fuzz::sharing::{self, Mode};
use shell::{Result, cargo, command, run};
use std::env;
use std::process::ExitCode;

const USAGE: &str = "\
usage: cargo xtask <command>

  test [--bless] [cargo test arguments]
      Runs every test through wgpu. Installs a software driver if there is no adapter.
      --bless accepts changed snapshots and compiler errors.
  fuzz [--seed S] [--count N] [--only K] [--shrink M] [--jobs J] [--emit DIR]
      Compares N random programs, or only the Kth, with their unannotated twins, and prints a
      small reproducer for each of the first M kinds of difference.
      --emit writes self-checking binaries for another machine instead of running them.
  fuzz affine|sharing [the same options, but for --emit]
      The same for loops that may race, and so may be refused: with random affine indices, or
      with reductions, scans, histograms, scatters, pushes, searches and packed rows. `affine` prints
      the share of the independent loops that ran on the device, and fails if it is under 95%.
  fuzz nests [the same options, but for --emit]
      The same for iterations that hold several inner loops, at sizes for which those are moved,
      cut and shared between threads.
  install [packages]
      Runs the README's programs in a crate outside the checkout, under Emu's own name and another.
      It gets Emu from a local git URL, or from the output of `cargo package`.
  mpi
      Runs the MPI example on one, two and three local ranks, and compares each with the host.
      Installs Open MPI if it is missing.
  platform vulkan|webgpu|apple|dx12 [test filters and options]
      Runs the suite with only that platform's features and limits; a test may fail only at a loop
      that the platform refuses. Then translates each shader to the platform's languages, and
      checks SPIR-V with spirv-val. WebGPU's shaders also go through Chromium's compiler.
  web-test [test filters]
      Builds the example page and the suite for WebAssembly, and runs them in headless
      Chromium, which CHROMIUM may name. Installs what is missing.
  lint
      Checks formatting, clippy, the documentation and the Python.";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments.as_slice() {
        ["test", rest @ ..] => test(rest),
        ["fuzz", "affine", rest @ ..] => sharing::fuzz(Mode::Affine, rest),
        ["fuzz", "nests", rest @ ..] => sharing::fuzz(Mode::Nests, rest),
        ["fuzz", "sharing", rest @ ..] => sharing::fuzz(Mode::Patterns, rest),
        ["fuzz", rest @ ..] => fuzz::fuzz(rest),
        ["install"] => install::install(install::Source::Git),
        ["install", "packages"] => install::install(install::Source::Packages),
        ["mpi"] => mpi::check(),
        ["platform", name, rest @ ..] => platform::check(name, rest),
        ["web-test", rest @ ..] => web::test(rest),
        ["lint"] => lint(),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(format!("expected one of these commands\n\n{USAGE}").into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn test(arguments: &[&str]) -> Result {
    let mut test = cargo(&["test", "--workspace", "--all-features"]);
    test.envs(adapter::environment()?);
    for &argument in arguments {
        match argument {
            "--bless" => test.env("INSTA_UPDATE", "always").env("TRYBUILD", "overwrite"),
            _ => test.arg(argument),
        };
    }
    run(&mut test)
}

fn lint() -> Result {
    run(&mut cargo(&["fmt", "--all", "--check"]))?;
    run(&mut cargo(&[
        "clippy",
        "--workspace",
        "--all-features",
        "--all-targets",
        "--",
        "--deny",
        "warnings",
    ]))?;
    run(cargo(&["doc", "--workspace", "--all-features", "--no-deps"])
        .env("RUSTDOCFLAGS", "--deny warnings"))?;
    if !shell::exists("ruff") {
        return Err("ruff is not on PATH\nhelp: install it with `pip install ruff`".into());
    }
    run(&mut command("ruff", &["check", "--no-cache", "benches", "tests"]))?;
    run(&mut command("ruff", &["format", "--no-cache", "--check", "benches", "tests"]))
}
