//! Checks the MPI example on several local ranks against one.

use crate::shell::{Result, command, exists, target_directory};
use crate::{adapter, debian, outside};
use std::fs;
use std::process::Stdio;

pub fn check() -> Result {
    if !exists("mpirun") || !exists("mpicc") {
        debian::install(&["openmpi-bin", "libopenmpi-dev"])?;
    }
    // The `mpi` crate generates its bindings.
    if debian::lacks("libclang-dev") {
        debian::install(&["libclang-dev"])?;
    }
    let environment = adapter::environment()?;
    let example = outside::build("examples/mpi", "emu-mpi-example")?;
    let path = target_directory()?.join("plate.pgm");
    let plate = |ranks: usize, on_host: bool| -> Result<Vec<u8>> {
        // CI runs as root, and may have fewer cores than ranks.
        let options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"];
        let mut mpirun = command("mpirun", &options);
        mpirun.args(["--timeout", "120", "-n", &ranks.to_string()]).args([&example, &path]);
        mpirun.envs(environment.clone()).envs(on_host.then_some(("EMU_DEVICE", "cpu")));
        let output = mpirun.stderr(Stdio::inherit()).output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        print!("{printed}");
        if !output.status.success() {
            return Err(format!("mpirun failed ({})", output.status).into());
        }
        if !on_host && printed.matches(", 0 on the host").count() != ranks {
            return Err("a rank ran loops on the host".into());
        }
        let plate = fs::read(&path)?;
        fs::remove_file(&path)?;
        Ok(plate)
    };
    let want = plate(1, true)?;
    // Only with three has a rank two neighbours.
    for ranks in 1..=3 {
        if plate(ranks, false)? != want {
            return Err(format!("the plate of {ranks} ranks is not that of one on the host").into());
        }
    }
    Ok(())
}
