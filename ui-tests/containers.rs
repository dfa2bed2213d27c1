//! Containers that loops cannot use as they stand.

use emu::prelude::*;
use rayon::prelude::*;
use std::ops::Index;

struct Underived(Vec<f32>);

#[gpu_fn]
impl Underived {
    fn at(&self, i: usize) -> f32 {
        self.0[i]
    }
}

#[gpu_use]
fn underived(all: &Underived, out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = all.at(i);
    }
}

#[derive(GpuData)]
struct Unmarked(Vec<f32>);

impl Index<usize> for Unmarked {
    type Output = f32;

    fn index(&self, i: usize) -> &f32 {
        &self.0[i]
    }
}

#[gpu_use]
fn unmarked(all: &Unmarked, out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = all[i];
    }
}

#[gpu_use]
fn racing_rows(rows: &mut [Vec<f32>]) {
    #[gpu]
    for r in 1..rows.len() {
        rows[r][0] = rows[r - 1][0].sqrt();
    }
}

#[gpu_use]
fn partial_results(x: &[f32]) -> f32 {
    gpu!(x.par_iter().fold(|| 0.0, |sum, v| sum + v).sum())
}

fn main() {}
