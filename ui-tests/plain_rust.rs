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

fn main() {}
