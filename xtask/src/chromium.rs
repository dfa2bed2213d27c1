//! Installs Chromium and Playwright, with which `tests/web/drive.py` drives it.

use crate::shell::{Result, command, root, run, target_directory};
use crate::{conda, debian};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The directory that is served to the browser.
pub fn site() -> Result<PathBuf> {
    Ok(target_directory()?.join("web"))
}

/// One of the script's commands, still without its arguments.
pub fn drive(name: &str) -> Result<Command> {
    let (browser, site, playwright) = (browser()?, site()?, conda::prefix("playwright")?);
    if !playwright.join("playwright").exists() {
        let install = ["-m", "pip", "install", "--quiet", "playwright~=1.60", "--target"];
        run(command("python3", &install).arg(&playwright))?;
    }
    fs::create_dir_all(&site)?;
    for file in fs::read_dir(root().join("tests/web/page"))? {
        let file = file?;
        fs::copy(file.path(), site.join(file.file_name()))?;
    }
    let mut script = command("python3", &["tests/web/drive.py"]);
    script.args([browser, site]).arg(name).env("PYTHONPATH", playwright);
    Ok(script)
}

fn browser() -> Result<PathBuf> {
    let on_path = |name: &str| {
        let paths = env::var_os("PATH")?;
        env::split_paths(&paths).map(|path| path.join(name)).find(|path| Path::is_file(path))
    };
    let find = || ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(on_path);
    if let Some(found) = env::var_os("CHROMIUM").map(PathBuf::from).or_else(find) {
        return Ok(found);
    }
    debian::install(&["chromium"])?;
    Ok(find().ok_or("chromium is not on PATH\nhelp: set CHROMIUM to the browser's path")?)
}
