//! Iterator chains.

use emu::prelude::*;
use std::collections::HashSet;

#[gpu_use]
fn no_ending(x: &[u32]) -> usize {
    #[gpu]
    let doubled = x.iter().map(|v| v * 2);
    doubled.len()
}

#[gpu_use]
fn unknown_ending(x: &[u32]) -> (Vec<u32>, Vec<u32>) {
    gpu!(x.iter().copied().partition(|v| *v > 1))
}

#[gpu_use]
fn unknown_adaptor(x: &[u32], y: &[u32]) -> u32 {
    gpu!(x.iter().chain(y).sum())
}

#[gpu_use]
fn unknown_adaptor_of_a_loop(x: &[u32], out: &mut [u32]) {
    #[gpu]
    for (v, slot) in x.iter().cycle().zip(out.iter_mut()) {
        *slot = *v;
    }
}

#[gpu_use]
fn reference_as_result(x: &[u32]) -> Option<&u32> {
    gpu!(x.iter().find(|v| **v > 1))
}

#[gpu_use]
fn no_order(x: &[f32]) -> Option<f32> {
    gpu!(x.iter().copied().max_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Less)))
}

#[gpu_use]
fn fold_that_is_no_reduction(digits: &[u32]) -> u32 {
    gpu!(digits.iter().fold(0, |number, digit| number * 10 + digit))
}

#[gpu_use]
fn counting_after_a_filter(x: &[u32]) -> Vec<(usize, u32)> {
    gpu!(x.iter().copied().filter(|v| *v > 1).enumerate().skip(2).collect())
}

#[gpu_use]
fn two_chains(x: &[u32]) -> u32 {
    gpu!(x.iter().sum(), x.iter().count())
}

#[gpu_use]
fn collecting_a_set(x: &[u32]) -> HashSet<u32> {
    gpu!(x.iter().copied().collect())
}

#[gpu_use]
fn summing_options(x: &[Option<u32>]) -> Option<u32> {
    gpu!(x.iter().copied().sum())
}

#[gpu_use]
fn std_s_ending_with_rayon_s_name(x: &[u32]) -> Option<u32> {
    gpu!(x.iter().copied().reduce(|a, b| a + b))
}

fn main() {}
