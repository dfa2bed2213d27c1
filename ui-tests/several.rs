//! All of a function's independent errors come at once, and its callers still compile.

use emu::prelude::*;

#[gpu_use]
fn in_one_loop(x: &mut [u32]) -> u32 {
    #[gpu]
    for i in 0..x.len() {
        let copy = x.to_vec();
        if copy[i] == 0 {
            return 0;
        }
    }
    1
}

#[gpu_use]
fn in_two_loops(x: &mut [u32], y: &mut [u32]) {
    #[gpu]
    for i in 1..x.len() {
        x[i] = x[i - 1];
        y[i] = y[i - 1];
    }
    #[gpu]
    for i in 0..x.len() {
        x[i] = *Box::new(1);
    }
}

#[gpu_use]
fn a_race_beside_an_allocation(x: &mut [u32]) {
    #[gpu]
    for i in 1..x.len() {
        x[i] = x[i - 1] + vec![1; i].len() as u32;
    }
}

#[gpu_use]
fn a_race_beside_an_unmarked_call(x: &mut [u32]) {
    #[gpu]
    for i in 1..x.len() {
        x[i] = x[i - 1] + std::process::id();
    }
}

fn main() {
    in_two_loops(&mut [in_one_loop(&mut [])], &mut []);
}

fn unmarked(v: u32) -> u32 {
    v + 1
}

#[gpu_use]
fn refused_and_unmarked(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        let row = vec![x[i]; 2];
        x[i] = unmarked(row[0]);
    }
}

#[gpu_fn]
fn refused_helper(v: u32) -> u32 {
    unmarked(*Box::new(v))
}
