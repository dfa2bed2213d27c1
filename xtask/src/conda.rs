//! Installs conda-forge's packages in the user's cache.

use crate::shell::{Result, command, run};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Where the environment `name` is kept.
pub fn prefix(name: &str) -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let default = || Some(env::home_dir()?.join(".cache"));
    let cache = chosen.or_else(default).ok_or("there is no home directory to keep packages in")?;
    Ok(cache.join("emu").join(name))
}

/// `PATH`, with the programs of the environment at `prefix` first.
pub fn path_with(prefix: &Path) -> Result<OsString> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([prefix.join("bin")].into_iter().chain(env::split_paths(&inherited)))?)
}

/// Replaces whatever is at `prefix`.
pub fn install(prefix: &Path, packages: &[&str]) -> Result {
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let create = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
    run(command("micromamba", &create).arg("--prefix").arg(prefix).args(packages))
}
