//! Loops from other fields, at odd sizes and three scales. `../peers/second_set.py` has the same.

#![allow(clippy::needless_range_loop)]

use crate::harness::{Bench, relative_error};
use crate::{TOLERANCE, floats, random};
use emu::prelude::*;
use emu_twin::{plain, twin};

type Floats = GpuVec<f32>;

/// A name, the sizes to run at, and how to run at one.
type Family = (&'static str, [usize; 3], fn(&Bench, usize));

const MATRICES: [usize; 3] = [515, 2053, 8191];
const LINES: [usize; 3] = [100_003, 2_000_003, 30_000_001];

pub const FAMILIES: &[Family] = &[
    ("matvec_rows", MATRICES, |bench, n| {
        let (a, x) = (floats(n * (n + 18), 1), floats(n + 18, 2));
        against_twin!(bench, floats(n, 3), TOLERANCE, |y| matvec_rows(&a, &x, y));
    }),
    ("matvec_columns", MATRICES, |bench, n| {
        let (a, x) = (floats(n * (n + 18), 1), floats(n + 18, 2));
        against_twin!(bench, floats(n, 3), TOLERANCE, |y| matvec_columns(&a, &x, y));
    }),
    ("tall_product", [4099, 65_537, 1_000_003], |bench, n| {
        let (a, b) = (floats(n * 67, 1), floats(67 * 13, 2));
        against_twin!(bench, floats(n * 13, 3), TOLERANCE, |z| tall_product(&a, &b, z, 67, 13));
    }),
    ("stencil_3d", [47, 131, 401], |bench, n| {
        let u = floats(n * n * n, 1);
        against_twin!(bench, floats(u.len(), 2), TOLERANCE, |v| stencil_3d(&u, v, n));
    }),
    ("separable_blur", MATRICES, |bench, n| {
        let x = floats(n * n, 1);
        against_twin!(bench, floats(x.len(), 2), TOLERANCE, |z| separable_blur(&x, z, n));
    }),
    ("layer_norm", [257, 4099, 65_537], |bench, n| {
        let (x, gain) = (floats(n * 771, 1), floats(771, 2));
        against_twin!(bench, floats(x.len(), 3), TOLERANCE, |z| layer_norm(&x, &gain, z));
    }),
    // A fused product can tip a near tie to the other centre.
    ("nearest_centre", [10_007, 200_003, 2_000_003], |bench, n| {
        let (points, centres) = (floats(n * 9, 1), floats(61 * 9, 2));
        against_twin!(bench, GpuVec::filled(0, n), 1e-2, |z| nearest_centre(
            &points, &centres, z, 9
        ));
    }),
    ("particles", [50_021, 1_000_003, 10_000_019], |bench, n| {
        let particle = |v: &[f32; 7]| Particle {
            at: [v[0], v[1], v[2]],
            speed: [v[3], v[4], v[5]],
            drag: v[6],
        };
        let start: GpuVec<Particle> = floats(7 * n, 1).as_chunks().0.iter().map(particle).collect();
        let places = |all: &[Particle]| all.iter().flat_map(|p| p.at).collect::<Vec<_>>();
        let mut want = start.clone();
        plain!(particles(&mut want, 0.01));
        bench.report(
            start,
            |all| particles(all, 0.01),
            TOLERANCE,
            |got| relative_error(&places(got), &places(&want)),
        );
    }),
    ("polynomial_f64", LINES, |bench, n| {
        let widened = |len| floats(len, 1).iter().copied().map(f64::from).collect();
        let (x, terms) = (widened(n), widened(11));
        against_twin!(bench, GpuVec::filled(0.0, n), 1e-12, |y| polynomial_f64(&x, &terms, y));
    }),
    ("blend_chain", LINES, |bench, n| {
        let (a, b) = (floats(n, 1), floats(n, 2));
        against_twin!(bench, floats(n, 3), TOLERANCE, |z| blend_chain(&a, &b, z));
    }),
    ("convolve", [100_003, 2_000_003, 10_000_019], |bench, n| {
        let (x, taps) = (floats(n + 64, 1), floats(65, 2));
        against_twin!(bench, floats(n, 3), TOLERANCE, |y| convolve(&x, &taps, y));
    }),
    ("embed", [1009, 30_011, 500_009], |bench, n| {
        let (table, words) = (floats(50_021 * 97, 1), random(n, 2).map(|r| r % 50_021).collect());
        against_twin!(bench, floats(n * 97, 3), 0.0, |z| embed(&table, &words, z, 97));
    }),
];

#[twin]
#[gpu_use]
fn matvec_rows(a: &Floats, x: &Floats, y: &mut Floats) {
    let n = x.len();
    #[gpu]
    for r in 0..y.len() {
        y[r] = a[r * n..(r + 1) * n].iter().zip(x.iter()).map(|(a, x)| a * x).sum();
    }
}

#[twin]
#[gpu_use]
fn matvec_columns(a: &Floats, x: &Floats, y: &mut Floats) {
    let n = y.len();
    #[gpu]
    for c in 0..n {
        let mut sum = 0.0;
        for r in 0..x.len() {
            sum += a[r * n + c] * x[r];
        }
        y[c] = sum;
    }
}

#[twin]
#[gpu_use]
fn tall_product(a: &Floats, b: &Floats, z: &mut Floats, inner: usize, width: usize) {
    #[gpu]
    for r in 0..z.len() / width {
        for c in 0..width {
            z[r * width + c] = 0.0;
            for k in 0..inner {
                z[r * width + c] += a[r * inner + k] * b[k * width + c];
            }
        }
    }
}

#[twin]
#[gpu_use]
fn stencil_3d(u: &Floats, v: &mut Floats, n: usize) {
    #[gpu]
    for z in 1..n - 1 {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                let i = (z * n + y) * n + x;
                let around =
                    u[i - 1] + u[i + 1] + u[i - n] + u[i + n] + u[i - n * n] + u[i + n * n];
                v[i] = 0.4 * u[i] + 0.1 * around;
            }
        }
    }
}

#[twin]
#[gpu_use]
fn separable_blur(x: &Floats, z: &mut Floats, n: usize) {
    const WEIGHTS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
    let mut across = vec![0.0f32; n * n];
    #[gpu]
    for r in 0..n {
        for c in 2..n - 2 {
            across[r * n + c] = (0..5).map(|k| WEIGHTS[k] * x[r * n + c + k - 2]).sum();
        }
    }
    #[gpu]
    for r in 2..n - 2 {
        for c in 2..n - 2 {
            z[r * n + c] = (0..5).map(|k| WEIGHTS[k] * across[(r + k - 2) * n + c]).sum();
        }
    }
}

#[twin]
#[gpu_use]
fn layer_norm(x: &Floats, gain: &Floats, z: &mut Floats) {
    let n = gain.len();
    #[gpu]
    for (out, row) in z.chunks_exact_mut(n).zip(x.chunks_exact(n)) {
        let mean = row.iter().sum::<f32>() / n as f32;
        let variance = row.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>() / n as f32;
        let scale = 1.0 / (variance + 1e-5).sqrt();
        for j in 0..n {
            out[j] = (row[j] - mean) * scale * gain[j];
        }
    }
}

#[twin]
#[gpu_use]
fn nearest_centre(points: &Floats, centres: &Floats, labels: &mut GpuVec<u32>, d: usize) {
    #[gpu]
    for i in 0..labels.len() {
        let mut least = f32::MAX;
        for k in 0..centres.len() / d {
            let mut distance = 0.0;
            for j in 0..d {
                let gap = points[i * d + j] - centres[k * d + j];
                distance += gap * gap;
            }
            if distance < least {
                (least, labels[i]) = (distance, k as u32);
            }
        }
    }
}

#[derive(Clone, Copy, GpuType)]
struct Particle {
    at: [f32; 3],
    speed: [f32; 3],
    drag: f32,
}

#[twin]
#[gpu_use]
fn particles(all: &mut GpuVec<Particle>, dt: f32) {
    #[gpu]
    for p in all.iter_mut() {
        for k in 0..3 {
            p.speed[k] -= dt * (p.at[k] + p.drag * p.speed[k]);
            p.at[k] += dt * p.speed[k];
        }
    }
}

#[twin]
#[gpu_use]
fn polynomial_f64(x: &GpuVec<f64>, terms: &GpuVec<f64>, y: &mut GpuVec<f64>) {
    #[gpu]
    for i in 0..x.len() {
        y[i] = terms.iter().fold(0.0, |value, term| value * x[i] + term);
    }
}

#[gpu_fn]
fn smoothstep(t: f32) -> f32 {
    t * t * (3.0 - 2.0 * t)
}

#[twin]
#[gpu_use]
fn blend_chain(a: &Floats, b: &Floats, z: &mut Floats) {
    #[gpu]
    z.iter_mut()
        .zip(a.iter().zip(b.iter()))
        .for_each(|(z, (a, b))| *z = a + (b - a) * smoothstep(*a));
}

#[twin]
#[gpu_use]
fn convolve(x: &Floats, taps: &Floats, y: &mut Floats) {
    #[gpu]
    for i in 0..y.len() {
        let mut sum = 0.0;
        for k in 0..taps.len() {
            sum += x[i + k] * taps[k];
        }
        y[i] = sum;
    }
}

#[twin]
#[gpu_use]
fn embed(table: &Floats, words: &GpuVec<u32>, z: &mut Floats, d: usize) {
    #[gpu]
    for r in 0..words.len() {
        for c in 0..d {
            z[r * d + c] = table[words[r] as usize * d + c];
        }
    }
}
