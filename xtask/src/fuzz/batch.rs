//! Compiles programs into one binary, and runs it.

use super::generate::Program;
use super::options::Options;
use super::piece;
use crate::adapter::{self, Environment};
use crate::shell::{Result, cargo, command, root, target_directory};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

/// Programs are compiled once and run briefly, but what they link runs for all of them.
const PROFILES: &str = "
[profile.dev]
opt-level = 1
debug = false
debug-assertions = false

[profile.dev.build-override]
opt-level = 1

[profile.dev.package.emu-core]
debug-assertions = true
overflow-checks = true

[profile.dev.package.programs]
opt-level = 0
incremental = false
strip = true
";

/// What the harness, or rustc, says of a program.
#[derive(Clone)]
pub struct Verdict(pub String);

impl Verdict {
    pub fn is_ok(&self) -> bool {
        self.0.starts_with("ok")
    }

    /// What stays the same while a program shrinks.
    pub fn kind(&self) -> String {
        let (kind, detail) = self.0.split_once(':').unwrap_or((&self.0, ""));
        let words = detail.split_whitespace().filter(|word| word.chars().all(char::is_alphabetic));
        let words: Vec<&str> = words.take(if kind == "wrong value" { 0 } else { 4 }).collect();
        format!("{kind}: {}", words.join(" "))
    }
}

/// A crate under the target directory, whose sources each batch replaces.
pub struct Workshop {
    directory: PathBuf,
    environment: Environment,
    jobs: Option<String>,
    /// Keeps other runs out.
    _lock: fs::File,
}

impl Workshop {
    pub fn open(options: &Options) -> Result<Workshop> {
        let directory = target_directory()?.join("fuzz");
        fs::create_dir_all(&directory)?;
        let lock = fs::File::create(directory.join("lock"))?;
        lock.lock()?;
        fs::copy(root().join("Cargo.lock"), directory.join("Cargo.lock"))?;
        let environment =
            if options.emit.is_some() { Environment::new() } else { adapter::environment()? };
        let jobs = options.jobs.map(|jobs| jobs.to_string());
        Ok(Workshop { directory, environment, jobs, _lock: lock })
    }

    /// The verdict on each of `programs`, which all have overflow checks or all lack them.
    pub fn check(&self, programs: &[&Program]) -> Result<Vec<Verdict>> {
        let mut verdicts = self.build(programs)?;
        let mut binary = command(self.binary(), &[]);
        binary.args(&self.jobs).envs(self.environment.clone()).stderr(Stdio::inherit());
        let output = String::from_utf8(binary.output()?.stdout)?;
        let mut lines = output.lines().filter_map(|line| line.split_once('\t'));
        for verdict in verdicts.iter_mut().filter(|verdict| verdict.is_ok()) {
            let (_, line) = lines.next().ok_or("the harness ended early")?;
            *verdict = Verdict(line.replace('\t', "\n"));
        }
        Ok(verdicts)
    }

    /// Writes a binary of the `programs` that compile.
    pub fn emit(&self, programs: &[&Program], to: &Path) -> Result<Vec<Verdict>> {
        let verdicts = self.build(programs)?;
        fs::copy(self.binary(), to.with_extension(env::consts::EXE_EXTENSION))?;
        Ok(verdicts)
    }

    /// A program as rustc saw it, so that the lines in its verdict are right.
    pub fn formatted(&self, program: &Program) -> Result<String> {
        self.write(&[program])?;
        Ok(fs::read_to_string(self.directory.join("src/program_0.rs"))?)
    }

    fn binary(&self) -> PathBuf {
        self.directory.join("target/debug/programs").with_extension(env::consts::EXE_EXTENSION)
    }

    /// Builds the binary, leaving out the programs that do not compile.
    fn build(&self, programs: &[&Program]) -> Result<Vec<Verdict>> {
        self.write(programs)?;
        let mut verdicts = vec![Verdict("ok compiled".to_owned()); programs.len()];
        loop {
            self.write_main(programs, &verdicts)?;
            let mut build = cargo(&["build", "--quiet", "--message-format=short"]);
            build.args(["--color=never", "--target-dir=target"]).current_dir(&self.directory);
            let output = build.args(self.jobs.iter().map(|jobs| format!("-j{jobs}"))).output()?;
            if output.status.success() {
                return Ok(verdicts);
            }
            let (errors, mut blamed) = (String::from_utf8_lossy(&output.stderr), false);
            for (at, error) in errors.lines().filter_map(blame) {
                if verdicts[at].is_ok() {
                    (verdicts[at], blamed) = (Verdict(format!("refused: {error}")), true);
                }
            }
            if !blamed {
                return Err(format!("the programs do not build:\n{errors}").into());
            }
        }
    }

    fn write(&self, programs: &[&Program]) -> Result {
        let (sources, is_checked) = (self.directory.join("src"), programs[0].is_checked);
        if sources.exists() {
            fs::remove_dir_all(&sources)?;
        }
        fs::create_dir(&sources)?;
        let (emu, harness) = (root(), root().join("xtask/harness"));
        let twin = root().join("tests/twin");
        let manifest = format!(
            "[workspace]\n[package]\nname = 'programs'\nedition = '2024'\n\n\
             [dependencies]\nemu.path = {emu:?}\nemu-fuzz-harness.path = {harness:?}\n\
             emu-twin.path = {twin:?}\n\
             {PROFILES}debug-assertions = {is_checked}\noverflow-checks = {is_checked}\n"
        );
        fs::write(self.directory.join("Cargo.toml"), manifest)?;
        let mut rustfmt = command("rustfmt", &["--edition=2024"]);
        rustfmt.arg("--config-path").arg(root());
        for (at, program) in programs.iter().enumerate() {
            let path = sources.join(format!("program_{at}.rs"));
            fs::write(&path, piece::plain(&program.text))?;
            rustfmt.arg(path);
        }
        // Besides being readable, an expression that spans lines shows whose line a panic has.
        rustfmt.output()?;
        Ok(())
    }

    fn write_main(&self, programs: &[&Program], verdicts: &[Verdict]) -> Result {
        let (mut modules, mut list) = (String::new(), String::new());
        for (at, Program { number, seed, .. }) in programs.iter().enumerate() {
            if verdicts[at].is_ok() {
                writeln!(modules, "mod program_{at};")?;
                writeln!(
                    list,
                    "Program {{ number: {number}, seed: {seed}, \
                     annotated: program_{at}::run, plain: program_{at}::run_plain }},"
                )?;
            }
        }
        let main = format!(
            "#![allow(warnings, arithmetic_overflow, overflowing_literals, unconditional_panic)]\n\
             #[macro_use]\nextern crate emu_twin;\n\
             use emu_fuzz_harness::Program;\n{modules}\
             fn main() -> std::process::ExitCode {{ emu_fuzz_harness::main(&[\n{list}]) }}\n"
        );
        Ok(fs::write(self.directory.join("src/main.rs"), main)?)
    }
}

/// The program that one of rustc's messages is an error in, and the error.
fn blame(line: &str) -> Option<(usize, String)> {
    let (at, rest) = line.split_once("program_")?.1.split_once(".rs:")?;
    let (position, error) = rest.split_once(": error")?;
    Some((at.parse().ok()?, format!("{} at {position}", error.split_once(": ")?.1)))
}
