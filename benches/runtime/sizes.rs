//! Transfers, and slices beyond the device's limits.

use crate::{mebibytes, median, seconds};
use emu::prelude::*;
use rayon::prelude::*;

#[gpu_use]
fn all_bits(x: &[u32], bits: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..x.len() {
        bits[0] |= x[i];
    }
}

#[gpu_use]
fn count_up(y: &mut [u32]) {
    #[gpu]
    for i in 0..y.len() {
        y[i] = i as u32;
    }
}

#[gpu_use]
fn saxpy(x: &[f32], y: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        y[i] += 2.0 * x[i];
    }
}

/// Each figure includes a kernel over the data, and the wait for it.
pub fn transfers() {
    for bytes in [4 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 64 << 20, 256 << 20] {
        let (mut host, mut bits) = (vec![1; bytes / 4], GpuVec::filled(0, 1));
        let up = median(|| seconds(|| (all_bits(&host, &mut bits), emu::sync()).1));
        let down = median(|| seconds(|| count_up(&mut host)));
        let (x, mut y) = (vec![1.0; bytes / 4], vec![1.0; bytes / 4]);
        let both = 1e3 * median(|| seconds(|| saxpy(&x, &mut y)));
        let [up, down] = [up, down].map(|time| bytes as f64 / time / 1e9);
        println!(
            "{:>6} KiB: {up:.1} GB/s up, {down:.1} GB/s down; saxpy {both:.4} ms",
            bytes >> 10
        );
    }
}

#[gpu_use]
fn add_then_pick(table: &mut [u32], at: &[usize], picked: &mut [u32]) {
    #[gpu]
    for i in 0..table.len() {
        table[i] = table[i].wrapping_add(i as u32);
    }
    #[gpu]
    for i in 0..at.len() {
        picked[i] = table[at[i]];
    }
}

/// Walks a slice of 10 GiB and then indexes it freely.
pub fn large() {
    with_slice(10 << 28, 1 << 20);
}

/// The same without the indexing, while other vectors leave the device too little memory.
pub fn stream() {
    let mut ballast = Vec::new();
    let mut add = || {
        let mut vector = GpuVec::filled(0, 1 << 28);
        let (_, stats) = emu::measure(|| touch(&mut vector));
        ballast.push(vector);
        stats.host_runs == 0
    };
    while std::panic::catch_unwind(std::panic::AssertUnwindSafe(&mut add)).unwrap_or(false) {}
    ballast.truncate(ballast.len().saturating_sub(2));
    println!("{} GiB of the device are taken", ballast.len());
    with_slice(10 << 28, 0);
}

#[gpu_use]
fn touch(vector: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..1 {
        vector[i] += 1;
    }
}

fn with_slice(len: usize, picks: usize) {
    add_then_pick(&mut [0], &[0], &mut [0]);
    let at: Vec<usize> = (0..picks).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) % len).collect();
    let (before, mut picked) = (mebibytes("VmRSS"), vec![0; picks]);
    let mut table: Vec<u32> = rayon::iter::repeat_n(5, len).collect();
    let (time, stats) = emu::measure(|| seconds(|| add_then_pick(&mut table, &at, &mut picked)));
    let beyond = mebibytes("VmHWM") - (len >> 18) as f64;
    assert!(stats.host_runs == 0 && at.iter().zip(picked).all(|(at, got)| got == table[*at]));
    assert!(table.par_iter().enumerate().all(|(i, got)| *got == (i as u32).wrapping_add(5)));
    println!("{} GiB: {time:.2} s, {stats:?}", len >> 28);
    println!("MiB beyond the slice: {before:.0} with the device open, at most {beyond:.0}");
}
