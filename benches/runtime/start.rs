//! What the pipeline cache saves a process.

use crate::seconds;
use emu::prelude::*;
use std::process::Command;
use std::{env, fs};

pub const CHILD: &str = "start-once";

#[gpu_use]
fn first_loops(n: usize) -> f32 {
    let (mut a, mut product) = (vec![0.0f32; n * n], vec![0.0; n * n]);
    #[gpu]
    for i in 0..n * n {
        a[i] = (i as f32).sin().abs().powf(1.5);
    }
    #[gpu]
    for r in 0..n {
        for c in 0..n {
            product[r * n + c] = (0..n).map(|k| a[r * n + k] * a[k * n + c]).sum();
        }
    }
    gpu!(product.iter().sum())
}

pub fn once() {
    let opening = 1e3 * seconds(|| drop(emu::Device::default()));
    let loops = 1e3 * seconds(|| assert!(first_loops(1024) > 0.0));
    println!("{opening:.0} ms to open the device, {loops:.0} ms for the first three loops");
}

/// Drivers have caches of their own, which are turned off here.
pub fn twice() {
    let directory = env::temp_dir().join(format!("emu-bench-{}", std::process::id()));
    for start in ["first", "second"] {
        let mut child = Command::new(env::current_exe().unwrap());
        child.env("__GL_SHADER_DISK_CACHE", "0").env("MESA_SHADER_CACHE_DISABLE", "true");
        let output = child.arg(CHILD).env("EMU_CACHE", &directory).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        print!("{start} start: {}", String::from_utf8_lossy(&output.stdout));
    }
    _ = fs::remove_dir_all(directory);
}
