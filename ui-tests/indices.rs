//! Indices that come from data.

use emu::prelude::*;

#[gpu_use]
fn reading_a_scatter(out: &mut [f32], place: &[usize]) {
    #[gpu]
    for i in 0..place.len() {
        out[place[i]] = out[place[i]] * 0.5 + 1.0;
    }
}

#[gpu_use]
fn reading_a_histogram(keys: &[usize], counts: &mut [u32], rank: &mut [u32]) {
    #[gpu]
    for i in 0..keys.len() {
        rank[i] = counts[keys[i]];
        counts[keys[i]] += 1;
    }
}

#[gpu_use]
fn updates_and_stores(keys: &[usize], counts: &mut [u32]) {
    #[gpu]
    for i in 0..keys.len() {
        counts[keys[i]] += 1;
        counts[i] = 0;
    }
}

#[gpu_use]
fn two_operations(keys: &[usize], bins: &mut [u32]) {
    #[gpu]
    for i in 0..keys.len() {
        bins[keys[i]] += 1;
        bins[keys[i] / 2] ^= 8;
    }
}

#[gpu_use]
fn pointer_jumping(parent: &mut [usize]) {
    #[gpu]
    for i in 0..parent.len() {
        parent[i] = parent[parent[i]];
    }
}

#[gpu_use]
fn vouching_for_another_slice(x: &[f32], out: &mut [f32], place: &[usize]) {
    #[gpu(unsafe(unique(place)))]
    for i in 0..x.len() {
        out[place[i]] = x[i];
    }
}

#[gpu_use]
fn a_maximum_and_its_position(keys: &[usize], x: &[f32], high: &mut [f32], at: &mut [usize]) {
    #[gpu]
    for i in 0..x.len() {
        if x[i] > high[keys[i]] {
            high[keys[i]] = x[i];
            at[keys[i]] = i;
        }
    }
}

fn main() {}
