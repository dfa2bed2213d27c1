//! Iterations that read what others write.

use emu::prelude::*;

#[gpu_use]
fn smoothing_in_place(v: &mut [f32]) {
    #[gpu]
    for i in 1..v.len() - 1 {
        v[i] = 0.5 * (v[i - 1] + v[i + 1]);
    }
}

#[gpu_use]
fn adding_a_slice_to_itself(v: &mut [u32], gap: usize) {
    #[gpu]
    for i in gap..v.len() {
        v[i] += v[i - gap];
    }
}

#[gpu_use]
fn shared_scratch(x: &[f32], scratch: &mut [f32], out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        for k in 0..2 {
            scratch[k] = x[2 * i + k] + 1.0;
        }
        out[i] = scratch[0] * scratch[1];
    }
}

#[gpu_use]
fn floyd_warshall(dist: &mut [u32], n: usize) {
    for k in 0..n {
        #[gpu]
        for i in 0..n {
            for j in 0..n {
                dist[i * n + j] = dist[i * n + j].min(dist[i * n + k] + dist[k * n + j]);
            }
        }
    }
}

#[gpu_use]
fn pair_forces(position: &mut [f32], velocity: &mut [f32]) {
    #[gpu]
    for i in 0..position.len() {
        for j in 0..position.len() {
            velocity[i] += position[j] - position[i];
        }
        position[i] += velocity[i];
    }
}

#[gpu_use]
fn time_steps(heat: &mut [f32], steps: usize) {
    #[gpu]
    for _ in 0..steps {
        for i in 0..heat.len() {
            heat[i] = heat[i] * 0.5 + 1.0;
        }
    }
}

#[gpu_use]
fn overlapping_writes(x: &[f32], out: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        out[i] = x[i];
        out[i + 1] = 0.0;
    }
}

#[gpu_use]
fn transposing_in_place(m: &mut [f32], n: usize) {
    #[gpu]
    for r in 0..n {
        for c in 0..n {
            m[r * n + c] = m[c * n + r];
        }
    }
}

#[gpu_use]
fn through_a_let(v: &mut [u32]) {
    #[gpu]
    for i in 1..v.len() {
        let before = i - 1;
        let last = v[before];
        v[i] = last + 1;
    }
}

#[gpu_use]
fn bubbling(v: &mut [u32]) {
    #[gpu]
    for i in 1..v.len() {
        v.swap(i - 1, i);
    }
}

struct Rope {
    height: Vec<f32>,
}

impl Rope {
    #[gpu_use]
    fn in_a_field(&mut self) {
        #[gpu]
        for i in 1..self.height.len() {
            self.height[i] = self.height[i - 1];
        }
    }
}

#[allow(non_upper_case_globals)]
const rate: f32 = 0.5;

#[gpu_use]
fn with_a_constant_in_lower_case(x: &mut [f32]) {
    #[gpu]
    for i in 1..x.len() {
        x[i] = x[i - 1] * rate;
    }
}

fn main() {}
