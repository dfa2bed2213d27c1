//! Mistakes that are also mistakes without Emu. Each is reported once, as rustc would.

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

fn main() {}
