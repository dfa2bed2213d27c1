//! Code that is past Emu's limits.

use emu::prelude::*;

#[gpu_use]
fn long_array(y: &mut [f32]) {
    #[gpu]
    for i in 0..y.len() {
        let table = [1.0; 100_000];
        y[i] = table[i];
    }
}

#[gpu_use]
fn chains_in_chains(n: usize, y: &mut [usize]) {
    gpu_do!(load(y));
    #[gpu]
    for i in 0..y.len() {
        y[i] = n;
    }
    y[0] = gpu!((0..gpu!((0..gpu!((0..gpu!((0..n).count())).count())).count())).count());
}

fn main() {
    chains_in_chains(1, &mut [0]);
}
