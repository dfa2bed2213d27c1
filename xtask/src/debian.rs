//! Installs Debian's packages.

use crate::shell::{Result, command, exists, run};

pub fn install(packages: &[&str]) -> Result {
    if !exists("apt-get") {
        let packages = packages.join(", ");
        return Err(format!("install what Debian calls {packages}: apt-get is not on PATH").into());
    }
    let is_root = command("id", &["-u"]).output()?.stdout.trim_ascii() == b"0";
    let apt = |arguments: &[&str]| {
        let mut apt = if is_root { command("env", &[]) } else { command("sudo", &["env"]) };
        run(apt.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]).args(arguments))
    };
    apt(&["update"])?;
    apt(&[&["install", "--yes", "--no-install-recommends"], packages].concat())
}

/// Whether this is a system like Debian, without `package`.
pub fn lacks(package: &str) -> bool {
    let query = ["--show", "--showformat=${db:Status-Status}", package];
    command("dpkg-query", &query).output().is_ok_and(|output| output.stdout != b"installed")
}
