//! Misuse of `#[gpu]`.

use emu::prelude::*;

#[gpu_use]
fn on_a_while_loop(x: &mut [u32]) {
    #[gpu]
    while x[0] < 9 {
        x[0] += 1;
    }
}

#[gpu_use]
fn on_a_block(x: &mut [u32]) {
    #[gpu]
    {
        x[0] = 1;
    }
}

#[gpu_use]
fn on_an_inner_loop(x: &mut [u32], n: usize) {
    #[gpu]
    for r in 0..n {
        #[gpu]
        for c in 0..n {
            x[r * n + c] = 1;
        }
    }
}

#[gpu]
fn on_a_function() {}

#[gpu_use]
fn bad_options(x: &mut [f32], place: &[usize]) {
    #[gpu(fastmath)]
    for i in 0..x.len() {
        x[i] = 1.0;
    }
    #[gpu(exact, fast_math)]
    for i in 0..x.len() {
        x[i] = 2.0;
    }
    #[gpu(when)]
    for i in 0..x.len() {
        x[i] = 3.0;
    }
    #[gpu(unique(x))]
    for i in 0..x.len() {
        x[place[i]] = x[place[i]] * 0.5 + 1.0;
    }
    #[gpu(unsafe(unchecked))]
    for i in 0..x.len() {
        x[i] = 4.0;
    }
    #[gpu(unsafe(unique(x[0])))]
    for i in 0..x.len() {
        x[i] = 5.0;
    }
}

#[gpu_use]
fn condition_of_another_type(x: &mut [f32]) {
    #[gpu(when = x.len())]
    for i in 0..x.len() {
        x[i] = 1.0;
    }
}

#[gpu_use]
fn exact_sum(x: &[f32]) -> f32 {
    let mut sum = 0.0f32;
    #[gpu(exact)]
    for i in 0..x.len() {
        sum += x[i] / 3.0;
    }
    sum
}

fn main() {}
