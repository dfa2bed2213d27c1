//! Loops on the host's threads, beside the plain loop and the same thing written with rayon.

use crate::{median, seconds};
use emu::prelude::*;
use emu_twin::{plain, twin};
use rayon::prelude::*;
use std::hint::black_box;

#[twin]
#[gpu_use]
fn saxpy(x: &[f32], y: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        y[i] += 2.0 * x[i];
    }
}

fn saxpy_rayon(x: &[f32], y: &mut [f32]) {
    y.par_iter_mut().zip(x).for_each(|(y, x)| *y += 2.0 * x);
}

#[twin]
#[gpu_use]
fn waves(x: &[f32], y: &mut [f32]) {
    #[gpu]
    for (y, x) in y.iter_mut().zip(x) {
        *y = x.sin() * x.exp();
    }
}

fn waves_rayon(x: &[f32], y: &mut [f32]) {
    y.par_iter_mut().zip(x).for_each(|(y, x)| *y = x.sin() * x.exp());
}

#[twin]
#[gpu_use]
fn dot(x: &[f32], y: &mut [f32]) {
    let mut sum = 0.0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i] * y[i];
    }
    black_box(sum);
}

fn dot_rayon(x: &[f32], y: &mut [f32]) {
    black_box(x.par_iter().zip(&*y).map(|(x, y)| x * y).sum::<f32>());
}

#[twin]
#[gpu_use]
fn heat(u: &[f32], v: &mut [f32]) {
    let n = u.len().isqrt();
    #[gpu]
    for r in 1..n - 1 {
        for c in 1..n - 1 {
            let i = r * n + c;
            v[i] = u[i] + 0.1 * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] - 4.0 * u[i]);
        }
    }
}

fn heat_rayon(u: &[f32], v: &mut [f32]) {
    let n = u.len().isqrt();
    v.par_chunks_mut(n).enumerate().take(n - 1).skip(1).for_each(|(r, row)| {
        for c in 1..n - 1 {
            let i = r * n + c;
            row[c] = u[i] + 0.1 * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] - 4.0 * u[i]);
        }
    });
}

pub fn compare() {
    type Loop = fn(&[f32], &mut [f32]);
    let all: [(&str, [Loop; 3]); 4] = [
        ("saxpy", [saxpy, plain!(saxpy), saxpy_rayon]),
        ("waves", [waves, plain!(waves), waves_rayon]),
        ("dot", [dot, plain!(dot), dot_rayon]),
        ("heat", [heat, plain!(heat), heat_rayon]),
    ];
    println!("µs on {} threads: Emu, the plain loop, rayon", rayon::current_num_threads());
    for ((name, loops), power) in
        all.into_iter().flat_map(|own| [10, 16, 20, 24].map(|power| (own, power)))
    {
        let x: Vec<f32> = (0..1 << power).map(|i| (i % 100) as f32 * 0.01).collect();
        let (mut y, calls) = (x.clone(), ((1 << 16) >> power).max(1));
        let times = loops.map(|run| {
            let mut time = || seconds(|| (0..calls).for_each(|_| black_box(run)(&x, &mut y)));
            1e6 * emu::Device::cpu().install(|| median(&mut time)) / f64::from(calls)
        });
        println!("{name} 2^{power}: {times:.2?}");
    }
}
