//! Values that one iteration hands to the next.

use emu::prelude::*;

#[gpu_use]
fn moving_average(x: &[f32]) -> f32 {
    let mut level = 0.0;
    #[gpu]
    for i in 0..x.len() {
        level = level * 0.9 + x[i];
    }
    level
}

#[gpu_use]
fn shared_seed(out: &mut [u32]) {
    let mut seed = 1u32;
    #[gpu]
    for i in 0..out.len() {
        seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
        out[i] = seed;
    }
}

#[gpu_use]
fn shared_generator(out: &mut [u32]) {
    let mut rng = Rng::new(7, 0);
    #[gpu]
    for i in 0..out.len() {
        out[i] = rng.next_u32();
    }
}

#[gpu_use]
fn fibonacci(out: &mut [u32]) {
    let (mut a, mut b) = (0, 1);
    #[gpu]
    for i in 0..out.len() {
        out[i] = a;
        (a, b) = (b, a + b);
    }
}

#[gpu_use]
fn capped_sum(x: &[u32]) -> u32 {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        if sum < 100 {
            sum += x[i];
        }
    }
    sum
}

#[gpu_use]
fn push_steered_by_a_scan(x: &[u32], out: &mut Vec<usize>) {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        if sum > 9 {
            out.push(i);
        }
    }
}

#[gpu_use]
fn scan_of_a_scan(force: &[i32], path: &mut [i32]) {
    let (mut speed, mut place) = (0, 0);
    #[gpu]
    for i in 0..force.len() {
        speed += force[i];
        place += speed;
        path[i] = place;
    }
}

#[gpu_use]
fn reading_what_is_pushed(x: &[u32], out: &mut Vec<u32>) {
    #[gpu]
    for i in 0..x.len() {
        if out.len() < 10 {
            out.push(x[i]);
        }
    }
}

#[gpu_use]
fn counting_down(x: &[u32], out: &mut [u32]) {
    let mut left = 5;
    #[gpu]
    for i in 0..x.len() {
        left = x[i] - left;
        out[i] = left;
    }
}

#[gpu_use]
fn scan_under_a_scan(x: &[i32], out: &mut [u32]) {
    let (mut depth, mut count) = (0, 0);
    #[gpu]
    for i in 0..x.len() {
        depth += x[i];
        if depth > 0 {
            count += 1;
        }
        out[i] = count;
    }
}

fn main() {}
