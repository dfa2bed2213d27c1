//! The workloads whose iterations share data.

#![allow(clippy::needless_range_loop)]

use emu::prelude::*;
use emu_twin::twin;

#[twin]
#[gpu_use]
pub fn histogram(x: &GpuVec<u8>, bins: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..x.len() {
        bins[x[i] as usize] += 1;
    }
}

#[twin]
#[gpu_use]
pub fn count_keys(keys: &GpuVec<u32>, bins: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..keys.len() {
        bins[keys[i] as usize] += 1;
    }
}

#[gpu_use]
pub fn sum(x: &GpuVec<f32>, total: &mut GpuVec<f32>) {
    #[gpu]
    for i in 0..x.len() {
        total[0] += x[i];
    }
}

#[twin]
#[gpu_use]
pub fn argmax(x: &GpuVec<f32>, best: &mut GpuVec<(f32, u32)>) {
    #[gpu]
    for i in 0..x.len() {
        if x[i] > best[0].0 {
            best[0] = (x[i], i as u32);
        }
    }
}

#[twin]
#[gpu_use]
pub fn scan(x: &GpuVec<u32>, sums: &mut GpuVec<u32>) {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        sums[i] = sum;
    }
}

#[twin]
#[gpu_use]
pub fn compact(x: &GpuVec<f32>, kept: &mut GpuVec<f32>) {
    *kept = gpu!(x.iter().copied().filter(|value| *value > 0.5).collect());
}
