//! Uses Emu as a stranger would: from a crate outside the checkout, with the README's programs.

use crate::adapter;
use crate::shell::{Result, cargo, command, root, run, target_directory};
use std::path::{Path, PathBuf};
use std::{env, fs, process};

/// The published crates.
const CRATES: [&str; 4] = ["emu", "emu-core", "emu-macro", "emu-runtime"];

/// The workspace's own, so that its builds of the dependencies serve.
const PROFILES: &str = "
[profile.dev]
debug = 'line-tables-only'

[profile.dev.package.'*']
debug = false
";

/// Reaches the generated paths to the crate that the README's programs do not.
const EVERY_PATH: &str = "
use emu::prelude::*;

#[derive(Clone, Copy, GpuType)]
struct Weight(u32);

#[gpu_fn]
fn doubled(weight: Weight) -> u32 {
    #[cfg(test)]
    let weight = Weight(0);
    2 * weight.0
}

#[gpu_use]
fn main() {
    #[cfg(not(test))]
    let weights = [Weight(1), Weight(2)];
    assert_eq!(gpu!(weights.iter().map(|own| doubled(*own)).sum::<u32>()), 6);
}
";

/// Where the crate gets Emu from.
#[derive(Clone, Copy)]
pub enum Source {
    Git,
    Packages,
}

pub fn install(source: Source) -> Result {
    let environment = adapter::environment()?;
    let store = target_directory()?.join("install");
    fs::create_dir_all(&store)?;
    let (origin, patches) = match source {
        Source::Git => (format!("git = '{}'", publish_to_git(&store)?), String::new()),
        Source::Packages => {
            (format!("version = '{}'", env!("CARGO_PKG_VERSION")), unpack_packages(&store)?)
        }
    };
    let readme = fs::read_to_string(root().join("README.md"))?;
    let blocks = readme.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next());
    let programs: Vec<&str> = blocks.filter(|code| code.contains("fn main()")).collect();
    let first = programs.first().ok_or("the README has no program")?;

    let outside = Outside(env::temp_dir().join(format!("emu-install-{}", process::id())));
    let renamed = programs.iter().chain([&EVERY_PATH]).map(|code| code.replace("emu::", "kiwi::"));
    for (name, programs) in [("emu", vec![first.to_string()]), ("kiwi", renamed.collect())] {
        let directory = outside.0.join(name);
        fs::create_dir_all(directory.join("src/bin"))?;
        let manifest = format!(
            "[package]\nname = 'stranger'\nedition = '2024'\n\n[workspace]\n\n\
             [dependencies]\n{name} = {{ package = 'emu', {origin} }}\n{patches}{PROFILES}"
        );
        fs::write(directory.join("Cargo.toml"), manifest)?;
        fs::copy(root().join("Cargo.lock"), directory.join("Cargo.lock"))?;
        for (number, code) in programs.iter().enumerate() {
            let binary = format!("stranger_{number}");
            fs::write(directory.join(format!("src/bin/{binary}.rs")), code)?;
            let mut cargo = cargo(&["run", "--bin", &binary]);
            cargo.current_dir(&directory).env("CARGO_TARGET_DIR", target_directory()?);
            run(cargo.envs(environment.clone()))?;
        }
    }
    Ok(())
}

/// A directory that is removed when it is dropped.
struct Outside(PathBuf);

impl Drop for Outside {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

/// Commits the working tree to a repository of its own, so that changes count before they are committed
/// here. Gives its URL.
fn publish_to_git(store: &Path) -> Result<String> {
    let repository = emptied(store.join("emu.git"))?;
    let steps: [&[&str]; 3] = [
        &["init", "--quiet"],
        &["add", "--all"],
        &["commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "Emu"],
    ];
    for step in steps {
        let mut git = command("git", step);
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", root());
        // The same files then give the same commit, which cargo need not build again.
        for role in ["AUTHOR", "COMMITTER"] {
            let fields = [("NAME", "Emu"), ("EMAIL", "emu@invalid"), ("DATE", "2020-01-01T00:00Z")];
            git.envs(fields.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
        }
        run(&mut git)?;
    }
    Ok(format!("file:///{}", repository.display().to_string().trim_start_matches('/')))
}

/// Gives the part of a manifest that puts the packages in the registry's place.
fn unpack_packages(store: &Path) -> Result<String> {
    run(&mut cargo(&["package", "--workspace", "--no-verify", "--allow-dirty"]))?;
    let unpacked = emptied(store.join("packages"))?;
    let mut patches = "\n[patch.crates-io]\n".to_owned();
    for name in CRATES {
        let package = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = target_directory()?.join(format!("package/{package}.crate"));
        // With the archive's fixed times, cargo would take changed files to be fresh.
        run(command("tar", &["-xmf"]).arg(archive).current_dir(&unpacked))?;
        patches += &format!("{name}.path = '{}'\n", unpacked.join(package).display());
    }
    Ok(patches)
}

fn emptied(directory: PathBuf) -> Result<PathBuf> {
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&directory)?;
    Ok(directory)
}
