//! `EMU_PROFILE`, in processes that run [`workload`].

use crate::support::*;
use serde_json::Value;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

const FIRST: u32 = line!();
#[gpu_use]
fn scale(x: &[f32], y: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        y[i] = 2.0 * x[i];
    }
}

#[gpu_use]
fn count(v: &mut GpuVec<u32>, steps: u32) {
    for _ in 0..steps {
        #[gpu(when = steps > 1)]
        for own in v.iter_mut() {
            *own ^= 1;
        }
    }
}

/// The places of those two loops.
fn places() -> [String; 2] {
    [(4, 5), (13, 9)].map(|(line, column)| format!("{}:{}:{column}", file!(), FIRST + line))
}

#[test]
fn workload() {
    let (x, mut y, mut v) = (vec![1.0; 1 << 18], vec![0.0; 1 << 18], GpuVec::from(vec![0; 512]));
    (0..3).for_each(|_| scale(&x, &mut y));
    count(&mut v, 1);
    count(&mut v, 300);
    assert!(y == [2.0; 1 << 18] && v.read_range(..256) == [1; 256]);
    // These are still in flight at the exit.
    count(&mut v, 10);
    std::mem::forget(v);
}

/// Whether it passes, and what it prints to standard error.
fn profiled(setting: impl AsRef<OsStr>) -> (bool, String) {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "profile::workload", "--nocapture"]).env("EMU_PROFILE", setting);
    let output = child.output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
}

fn scratch(name: &str) -> PathBuf {
    std::env::temp_dir().join(format!("{} {name}", std::process::id()))
}

#[test]
fn the_table_has_each_loop_s_calls_times_and_bytes() {
    let (has_passed, text) = profiled("1");
    let [scale, count] = places().map(|place| {
        let line = text.lines().find_map(|line| line.strip_prefix(&place)).expect(&text);
        line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect::<Vec<_>>()
    });
    let counted = [&scale, &count].map(|cells| [cells[0], cells[3], cells[4]]);
    assert_eq!(counted, [["3", "3.0 MiB", "3.0 MiB"], ["311", "2.0 KiB", "1.0 KiB"]], "{text}");
    let has = |cells: &[&str]| [1, 2, 5, 6, 7, 8].map(|at| cells[at].parse::<f64>().is_ok());
    assert_eq!(
        (has(&scale), has(&count)),
        ([true, true, true, true, false, true], [true; 6]),
        "{text}"
    );
    let hint =
        format!("{} ran on the host in 1 of 311 calls: its `when` condition is false", places()[1]);
    assert!(has_passed && text.contains(&hint) && !text.contains("has no time"), "{text}");
}

#[test]
fn the_trace_has_every_dispatch_and_transfer() {
    let path = scratch("größe.json");
    let (has_passed, text) = profiled(&path);
    assert!(has_passed && text.contains(&format!("wrote a trace to {}", path.display())), "{text}");
    let all: Vec<Value> = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    std::fs::remove_file(path).unwrap();
    let of = |kind: &'static str| all.iter().filter(move |own| own["cat"] == kind);
    let runs = |kind| places().map(|place| of(kind).filter(|own| own["name"] == *place).count());
    assert_eq!((runs("kernel"), runs("host")), ([3, 310], [0, 1]));
    let bytes = |kind| of(kind).map(|own| own["args"]["bytes"].as_u64().unwrap()).sum::<u64>();
    assert_eq!((bytes("upload"), bytes("download")), ((3 << 20) + 2048, (3 << 20) + 1024));
    let start = |kind| of(kind).next().unwrap()["ts"].as_f64().unwrap();
    assert!(start("compile") < start("kernel") && start("upload") < start("kernel"));
}

#[test]
fn a_wrong_setting_is_explained_and_none_prints_nothing() {
    let (has_passed, text) = profiled("yes");
    assert!(!has_passed && text.contains("EMU_PROFILE is `yes`\nhelp: set it to `1`"), "{text}");
    let (has_passed, text) = profiled(scratch("missing/trace.json"));
    assert!(!has_passed && text.contains("trace.json`, which cannot be written"), "{text}");
    for (has_passed, text) in ["", "0"].map(profiled) {
        assert!(has_passed && !text.contains("Emu"), "{text}");
    }
}
