//! Closures that a loop cannot be sure of.

use emu::prelude::*;

#[gpu_use]
fn replaced(y: &mut [u32], double: bool) {
    let mut op: fn(u32) -> u32 = |v: u32| v + 1;
    if double {
        op = |v: u32| v * 2;
    }
    #[gpu]
    for i in 0..y.len() {
        y[i] = op(y[i]);
    }
}

#[gpu_use]
fn replaced_behind_another(y: &mut [u32]) {
    let mut op: fn(u32) -> u32 = |v: u32| v + 1;
    _ = std::mem::replace(&mut op, |v| v * 2);
    let twice = |v: u32| op(op(v));
    #[gpu]
    for i in 0..y.len() {
        y[i] = twice(y[i]);
    }
}

fn main() {}
