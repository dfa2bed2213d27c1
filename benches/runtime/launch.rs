//! Launches on data that is on the device already.

use crate::{mebibytes, median, seconds};
use emu::prelude::*;

const LEN: usize = 1 << 14;

#[gpu_use]
fn add(amount: u32, x: &GpuVec<u32>, y: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..x.len() {
        y[i] = y[i].wrapping_add(x[i]) ^ amount;
    }
}

#[gpu_use]
fn gather(at: &GpuVec<u32>, y: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..at.len() {
        y[i] = at[at[i] as usize];
    }
}

#[gpu_use]
fn through_local(at: &GpuVec<u32>, y: &mut GpuVec<u32>) {
    let mut local = vec![0; at.len()];
    #[gpu]
    for i in 1..at.len() {
        local[i] = at[i];
    }
    #[gpu]
    for i in 0..at.len() {
        y[i] = local[at.len() - 1 - i];
    }
}

#[gpu_use]
fn total(x: &GpuVec<u32>) -> u32 {
    gpu!(x.iter().fold(0, |all, own| all ^ own))
}

/// The time of a call in a burst of them, without and with a final wait.
fn report(name: &str, calls: u32, mut call: impl FnMut(u32)) {
    let mut made = 0;
    let mut burst = |waits: bool| {
        let time = seconds(|| {
            (made..made + calls).for_each(&mut call);
            waits.then(emu::sync);
        });
        emu::sync();
        made += calls;
        1e6 * time / f64::from(calls)
    };
    let [host, all] = [false, true].map(|waits| median(|| burst(waits)));
    println!("{name}, {calls} in a row: {host:.2} µs of host time, {all:.2} µs until done");
}

pub fn costs() {
    let at: GpuVec<u32> = (0..LEN as u32).rev().collect();
    let mut y = GpuVec::filled(0, LEN);
    for calls in [1, 100, 1000] {
        report("element-wise", calls, |_| add(1, &at, &mut y));
    }
    report("a new integer each time", 100, |call| add(call, &at, &mut y));
    report("checked index", 100, |_| gather(&at, &mut y));
    report("two loops through a local vector", 100, |_| through_local(&at, &mut y));
    report("a total that the host reads", 100, |_| _ = std::hint::black_box(total(&at)));
}

pub fn memory() {
    let at: GpuVec<u32> = (0..1024).rev().collect();
    let mut y = GpuVec::filled(0, at.len());
    let resident = [(); 5].map(|()| {
        for call in 0..50_000 {
            gather(&at, &mut y);
            through_local(&at, &mut y);
            add(call, &at, &mut y);
            add(1, &at, &mut y);
        }
        emu::sync();
        mebibytes("VmRSS")
    });
    println!("MiB resident after each 200,000 launches: {resident:.1?}");
}
