//! Loops on the host's threads, beside the plain loop and the same thing written with rayon.

use crate::{median, seconds};
use ::futures::FutureExt;
use emu::prelude::*;
use emu_twin::{plain, twin};
use rayon::prelude::*;
use std::hint::black_box;

/// Each figure is the least of this many medians.
const ROUNDS: usize = 3;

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

/// Its variables are the function's own, which the compiler knows less of than of parameters.
#[twin]
#[gpu_use]
fn scaled(x: &[f32], y: &mut [f32]) {
    let (x, y, a) = black_box((x, y, 0.5));
    #[gpu]
    for i in 0..x.len() {
        y[i] = a * x[i];
    }
}

fn scaled_rayon(x: &[f32], y: &mut [f32]) {
    let a = black_box(0.5);
    y.par_iter_mut().zip(x).for_each(move |(y, x)| *y = a * x);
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

#[twin]
#[gpu_use]
fn transpose(x: &[f32], y: &mut [f32]) {
    let n = x.len().isqrt();
    #[gpu]
    for r in 0..n {
        for c in 0..n {
            y[c * n + r] = x[r * n + c];
        }
    }
}

/// Safe Rust must walk the output in order, and so strides through the input instead.
fn transpose_rayon(x: &[f32], y: &mut [f32]) {
    let n = x.len().isqrt();
    y.par_chunks_mut(n).enumerate().for_each(|(c, row)| {
        row.iter_mut().enumerate().for_each(|(r, own)| *own = x[r * n + c]);
    });
}

/// Its outer loop has too few iterations to share.
#[twin]
#[gpu_use]
fn planes(x: &[f32], y: &mut [f32]) {
    let (channels, pixels) = black_box((3, x.len() / 3));
    #[gpu]
    for c in 0..channels {
        for p in 0..pixels {
            y[c * pixels + p] = x[p * channels + c];
        }
    }
}

fn planes_rayon(x: &[f32], y: &mut [f32]) {
    let (channels, pixels) = black_box((3, x.len() / 3));
    y.par_chunks_exact_mut(pixels).enumerate().for_each(|(c, plane)| {
        plane.par_iter_mut().enumerate().for_each(|(p, own)| *own = x[p * channels + c]);
    });
}

#[twin]
#[gpu_use]
fn reversed(x: &[f32], y: &mut [f32]) {
    #[gpu]
    for (x, y) in x.iter().rev().zip(y.iter_mut()) {
        *y = *x;
    }
}

fn reversed_rayon(x: &[f32], y: &mut [f32]) {
    x.par_iter().rev().zip(y).for_each(|(x, y)| *y = *x);
}

#[twin]
#[gpu_use]
fn histogram(x: &[f32], _: &mut [f32]) {
    let mut counts = [0u32; 256];
    #[gpu]
    for x in x {
        counts[x.to_bits() as usize & 255] += 1;
    }
    black_box(counts);
}

fn histogram_rayon(x: &[f32], _: &mut [f32]) {
    let count = |chunk: &[f32]| {
        let mut counts = [0u32; 256];
        chunk.iter().for_each(|x| counts[x.to_bits() as usize & 255] += 1);
        counts
    };
    let join = |a: [u32; 256], b: [u32; 256]| std::array::from_fn(|bin| a[bin] + b[bin]);
    black_box(x.par_chunks(1 << 14).map(count).reduce(|| [0; 256], join));
}

#[twin]
#[gpu_use]
fn least(x: &[f32], _: &mut [f32]) {
    black_box(gpu!(x.iter().copied().enumerate().min_by_key(|(_, v)| v.to_bits() ^ 77)));
}

fn least_rayon(x: &[f32], _: &mut [f32]) {
    black_box(x.par_iter().copied().enumerate().min_by_key(|(_, v)| v.to_bits() ^ 77));
}

/// It runs in order, and rayon has no scan.
#[twin]
#[gpu_use]
fn scan(x: &[f32], y: &mut [f32]) {
    let mut sum = 0.0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        y[i] = sum;
    }
}

#[derive(GpuData)]
struct Field {
    values: Vec<f32>,
    weights: GpuVec<f32>,
    factor: f32,
}

#[twin]
#[gpu_use]
fn weighed(field: &mut Field) {
    #[gpu]
    for i in 0..field.values.len() {
        field.values[i] = field.factor * field.weights[i];
    }
}

#[twin]
#[gpu_use]
fn row_sums(rows: &[Vec<f32>], sums: &mut [f32]) {
    #[gpu]
    for r in 0..rows.len() {
        sums[r] = rows[r].iter().sum();
    }
}

#[twin]
#[gpu_use]
fn unwanted(x: &[f32], y: &mut [f32]) {
    #[gpu(when = x.len() > 1 << 20)]
    for i in 0..x.len() {
        y[i] += 2.0 * x[i];
    }
}

#[twin]
#[gpu_use]
async fn awaited(x: &[f32], y: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        y[i] += 2.0 * x[i];
    }
}

/// What a launch adds to a loop over 16 elements, through each interface.
pub fn overheads() {
    const CALLS: u32 = 2000;
    fn time(mut call: impl FnMut()) -> f64 {
        let mut batch = || seconds(|| (0..CALLS).for_each(|_| call()));
        let medians = (0..ROUNDS).map(|_| emu::Device::cpu().install(|| median(&mut batch)));
        1e9 * medians.fold(f64::INFINITY, f64::min) / f64::from(CALLS)
    }
    macro_rules! show {
        ($($name:ident($($argument:expr),*) $(.$finish:ident())?;)*) => {$(
            let emu = time(|| _ = $name($(black_box($argument)),*)$(.$finish())?);
            let plain = time(|| _ = plain!($name)($(black_box($argument)),*)$(.$finish())?);
            println!("{}: {emu:.1} ns, plain {plain:.1}", stringify!($name));
        )*};
    }
    let (x, mut y, rows) = (vec![0.5; 16], vec![0.0; 16], vec![vec![0.5; 4]; 4]);
    let mut field = Field { values: x.clone(), weights: x.clone().into(), factor: 0.5 };
    show! {
        saxpy(&x, &mut y);
        dot(&x, &mut y);
        heat(&x, &mut y);
        planes(&x, &mut y);
        histogram(&x, &mut y);
        scan(&x, &mut y);
        weighed(&mut field);
        row_sums(&rows, &mut y);
        unwanted(&x, &mut y);
        awaited(&x, &mut y).now_or_never();
    }
}

pub fn compare() {
    type Loop = fn(&[f32], &mut [f32]);
    let all: &[(&str, [Loop; 3])] = &[
        ("saxpy", [saxpy, plain!(saxpy), saxpy_rayon]),
        ("scaled", [scaled, plain!(scaled), scaled_rayon]),
        ("waves", [waves, plain!(waves), waves_rayon]),
        ("dot", [dot, plain!(dot), dot_rayon]),
        ("heat", [heat, plain!(heat), heat_rayon]),
        ("transpose", [transpose, plain!(transpose), transpose_rayon]),
        ("planes", [planes, plain!(planes), planes_rayon]),
        ("reversed", [reversed, plain!(reversed), reversed_rayon]),
        ("histogram", [histogram, plain!(histogram), histogram_rayon]),
        ("least", [least, plain!(least), least_rayon]),
        ("scan", [scan, plain!(scan), plain!(scan)]),
    ];
    println!("µs on {} threads: Emu, the plain loop, rayon", rayon::current_num_threads());
    for ((name, loops), power) in
        all.iter().flat_map(|own| [4, 10, 16, 20, 24].map(|power| (own, power)))
    {
        let x: Vec<f32> = (0..1 << power).map(|i| (i % 100) as f32 * 0.01).collect();
        let (mut y, calls) = (x.clone(), ((1 << 16) >> power).clamp(1, 256));
        let mut times = [f64::INFINITY; 3];
        // They take turns, so that a busy spell of the machine's does not count against one.
        for turn in (0..3).cycle().take(3 * ROUNDS) {
            let run = loops[turn];
            let mut time = || seconds(|| (0..calls).for_each(|_| black_box(run)(&x, &mut y)));
            let time = 1e6 * emu::Device::cpu().install(|| median(&mut time)) / f64::from(calls);
            times[turn] = times[turn].min(time);
        }
        println!("{name} 2^{power}: {times:.3?}");
    }
}
