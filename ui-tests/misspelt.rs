//! Each mistake has the one error that it has without Emu.

use emu::prelude::*;

#[gpu_fn]
fn scaled(value: f32, factor: f32) -> f32 {
    value * factr
}

#[gpu_fn]
fn calling(value: f32) -> f32 {
    scalde(value, 2.0)
}

#[gpu_use]
fn a_variable_of_the_loop(x: &[f32], y: &mut [f32]) {
    #[gpu]
    for index in 0..x.len() {
        y[indx] += x[index];
    }
}

#[gpu_use]
fn a_total(x: &[f32]) -> f32 {
    let mut total = 0.0;
    #[gpu]
    for own in x {
        totl += own;
    }
    total
}

#[gpu_use]
fn what_would_otherwise_race(x: &[f32]) -> f32 {
    let mut best = 0.0;
    #[gpu]
    for &value in x {
        if value > best {
            best = valeu;
        }
    }
    best
}

#[gpu_use]
fn calls(x: &mut [f32], width: usize, factor: f32) {
    #[gpu]
    for row in x.chunks_mut(widht) {
        row[0] = scalde(row[1], factor).abs();
        row[1] = scaled(row[2], facter);
        row[2] = row.iter().fodl(0.0, |sum, own| sum + own);
    }
}

#[gpu_use]
fn a_size_of_another_type(x: &mut [f32], width: u32) {
    #[gpu]
    for row in x.chunks_mut(width) {
        row.fill(0.0);
    }
}

#[gpu_use]
fn a_position_of_another_type(x: &[f32]) -> u32 {
    let (mut best, mut at) = (0.0, 0u32);
    #[gpu]
    for i in 0..x.len() {
        if x[i] > best {
            best = x[i];
            at = i;
        }
    }
    at
}

#[derive(Clone, Copy, GpuType)]
struct Point {
    x: f32,
}

#[gpu_use]
fn no_dereference(points: &mut [Point]) {
    #[gpu]
    for point in points.iter_mut() {
        point = Point { x: 0.0 };
    }
}

#[gpu_use]
fn names_in_messages(x: &mut [u32], limit: u32) {
    #[gpu]
    for i in 0..x.len() {
        let value = x[i];
        assert!(value < limit, "{valeu} at {i}");
        if value == 0 {
            panic!("nothing at {i}", value);
        }
        x[i] = 1;
    }
}

#[gpu_use]
fn a_variant(x: &[u32], out: &mut [Option<u32>]) {
    #[gpu]
    for i in 0..x.len() {
        out[i] = Soem(x[i]);
    }
}

#[gpu_use]
fn parts_of_chains(x: &[f32]) -> (usize, f32, Option<f32>) {
    let count = gpu!(x.iter().cuont());
    let sum = gpu!(x.sum());
    (count, sum, gpu!(x.itr().copied().max_by(|a, b| a.total_cmp(b))))
}

fn main() {}
