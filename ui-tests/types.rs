//! Types that cannot go to the device, which only rustc can find.

use emu::prelude::*;
use std::collections::HashMap;

#[derive(Clone, Copy)]
struct Plain(f32);

#[gpu_fn]
trait Shape {
    fn area(&self) -> f32;
}

#[gpu_use]
fn not_derived(x: &[Plain], out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = x[i].0;
    }
}

#[gpu_use]
fn not_derived_in_a_local(out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = Plain(1.0).0;
    }
}

#[gpu_use]
fn strings(names: &[String], out: &mut [usize]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = names[i].len();
    }
}

#[gpu_use]
fn hash_map(prices: &HashMap<u32, f32>, keys: &[u32], out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = prices[&keys[i]];
    }
}

#[gpu_use]
fn trait_objects(shapes: &[Box<dyn Shape>], out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = shapes[i].area();
    }
}

#[gpu_use]
fn no_bound<T: Copy>(x: &mut [T], value: T) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = value;
    }
}

#[gpu_use]
fn wide_integers(x: &mut [u64]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = ((x[i] as u128).pow(2) >> 64) as u64;
    }
}

fn main() {}
