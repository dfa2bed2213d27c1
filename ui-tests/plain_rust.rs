//! Mistakes that are also mistakes without Emu.

use emu::prelude::*;

#[gpu_use]
fn mismatched_types(x: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = i;
    }
}

#[gpu_use]
fn misspelt_variable(x: &mut [f32], scale: f32) {
    #[gpu]
    for i in 0..x.len() {
        x[i] *= scael;
    }
}

#[gpu_use]
fn misspelt_method(x: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = x[i].squrt();
    }
}

#[gpu_use]
fn writing_through_a_shared_reference(x: &[f32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = 0.0;
    }
}

#[gpu_use]
fn not_mutable(x: &[f32]) -> f32 {
    let sum = 0.0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

#[gpu_use]
fn loading_nothing() {
    gpu_do!(load(missing));
}

#[gpu_fn]
fn square(v: f32) -> f32 {
    v * v
}

#[derive(Clone, Copy, GpuType)]
struct Point(f32, f32);

#[gpu_fn]
impl Point {
    fn scaled(self, by: f32) -> f32 {
        self.0 * by
    }
}

#[gpu_use]
fn wrong_calls(points: &[Point], x: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = square(i);
        x[i] = square(x[i], x[i]);
        x[i] = points[i].scaled(i);
        x[i] = points[i].scaled();
        let _: u32 = square(x[i]);
        let _: u32 = points[i].scaled(x[i]);
        x[i] = points[i].2.abs();
    }
}

#[gpu_use]
fn vector_that_is_not_mutable(x: &[f32]) -> Vec<f32> {
    let out = vec![0.0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        out[i] = x[i];
    }
    out
}

fn main() {}
