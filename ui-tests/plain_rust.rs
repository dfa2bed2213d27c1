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

#[gpu_use]
fn literals_of_the_wrong_kind(x: &mut [f32], points: &[Point]) {
    #[gpu]
    for i in 0..x.len() {
        if x[i] > 0 {
            x[i] = 1;
        } else {
            x[i] = points[i].scaled(2) + square(3);
        }
    }
}

#[gpu_use]
fn missing_methods(x: &mut [f32], points: &[Point]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = points[i].scale(2.0) + points[i].0.pow(2);
    }
}

#[gpu_use]
fn missing_operators(x: &mut [f32], points: &[Point]) {
    #[gpu]
    for i in 0..x.len() {
        if points[i] == points[0] {
            x[i] = points[i][0];
        }
    }
}

#[gpu_use]
fn index_of_the_wrong_type(keys: &[u32], counts: &mut [u32], len: usize) {
    #[gpu]
    for i in 0..keys.len() {
        if keys[i] < len {
            counts[keys[i]] += 1;
        }
    }
}

#[gpu_use]
fn total_of_no_known_type(x: &[f32]) -> f32 {
    let mut high = 0.0;
    #[gpu]
    for i in 0..x.len() {
        high = high.max(x[i]);
    }
    high
}

#[gpu_use]
fn writing_through_iter(x: &mut [f32]) {
    #[gpu]
    for own in x.iter() {
        *own = 0.0;
    }
}

#[gpu_use]
fn greatest_float(x: &[f32]) -> Option<&f32> {
    gpu!(x.iter().max())
}

#[gpu_use]
fn least_by_a_float(x: &[u32]) -> Option<u32> {
    gpu!(x.iter().copied().min_by_key(|own| *own as f32))
}

#[gpu_use]
fn miscounted_arguments(points: &[Point], x: &mut [f32], hits: &mut Vec<usize>) {
    #[gpu]
    for (i, own) in x.iter_mut(0).enumerate() {
        *own = points[i].0.powi() + f32::max(*own);
        hits.push(i, i);
    }
}

#[gpu_use]
fn no_ordering(x: &[u32]) {
    let total = std::sync::atomic::AtomicU32::new(0);
    #[gpu]
    for own in x {
        total.fetch_add(*own);
    }
}

#[gpu_use]
fn miscounted_ending(x: &[u32]) -> u32 {
    gpu!(x.iter().fold(0))
}

#[gpu_use]
fn chain_of_another_type(x: &[u32]) -> u32 {
    gpu!(x.iter().count())
}

#[gpu_use]
fn no_iterators(x: &[f32], out: &mut [f32]) {
    #[gpu]
    for (slot, own) in out.iter_mut().zip(&x) {
        *slot = 0.0;
    }
    let mut count = 0u32;
    #[gpu]
    for _ in 0.0..1.0 {
        count += 1;
    }
}

#[gpu_use]
fn assertions(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        debug_assert!(x[i] + 1);
        assert_eq!(x[i], true);
    }
}

#[gpu_use]
fn needless_borrow(points: &[Point], x: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        if points[i].0 > &points[i].1 {
            x[i] = 0.0;
        }
    }
}

#[gpu_use]
fn no_index(x: &[f32], mut sums: Vec<f32>) {
    #[gpu]
    for own in x {
        sums += own;
    }
}

#[gpu_use]
fn results_of_another_type(x: &[f32], bytes: &[u8], out: &mut [f32]) {
    #[gpu]
    for slot in out.iter_mut() {
        slot = x.iter().sum::<f32>();
        let _: bool = u32::from(bytes[0]);
        let _ = (u32::from() + 1).pow(2);
    }
}

fn main() {}
