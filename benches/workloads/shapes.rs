//! Loops that each need one transformation that no other workload does. They have no peers: set
//! each beside the variant that turns its transformation off.

#![allow(clippy::needless_range_loop)]

use crate::loops::*;
use crate::sharing::*;
use crate::{N, TOLERANCE, Workload, floats, harness::relative_error, random};
use emu::prelude::*;
use emu_twin::{plain, twin};

pub const SHAPES: &[Workload] = &[
    ("odd_transpose", |bench| {
        let x = floats(8191 * 8191, 1);
        against_twin!(bench, GpuVec::filled(0.0, x.len()), 0.0, |z| transpose(&x, z, 8191));
    }),
    ("clamped_blur", |bench| {
        let x = floats(6001 * 6001, 1);
        against_twin!(bench, GpuVec::filled(0.0, x.len()), TOLERANCE, |z| clamped_blur(
            &x, z, 6001
        ));
    }),
    ("product_by_rows", |bench| {
        let (a, b) = (floats(1500 * 1500, 1), floats(1500 * 1500, 2));
        against_twin!(bench, floats(a.len(), 3), TOLERANCE, |z| product_by_rows(&a, &b, z, 1500));
    }),
    ("large_heat_steps", |bench| time_steps(bench, 4099, 41)),
    ("thin_columns", |bench| {
        let x = random(N, 1).collect();
        against_twin!(bench, GpuVec::filled(0, 5), 0.0, |z| column_sums(&x, z));
    }),
    ("row_scan", |bench| {
        let x = random(N, 1).collect();
        against_twin!(bench, GpuVec::filled(0, N), 0.0, |z| row_scan(&x, z, 4096));
    }),
    ("odd_blur", |bench| {
        let x: GpuVec<u8> = random(7003 * 7003, 1).map(|r| r as u8).collect();
        against_twin!(bench, GpuVec::filled(0, x.len()), 0.0, |z| blur(&x, z, 7003));
    }),
    ("sliced_bins", |bench| crate::keyed(bench, 1 << 14)),
    ("skewed_bins", |bench| {
        let keys = random(N, 1).map(|r| (r >> 12) >> (r % 20)).collect();
        against_twin!(bench, GpuVec::filled(0, 1 << 20), 0.0, |z| count_keys(&keys, z));
    }),
    ("channel_sums", |bench| {
        let x = random(64 * 256 * 56 * 56, 1).collect();
        against_twin!(bench, GpuVec::filled(0, 256), 0.0, |z| channel_sums(&x, z, 56 * 56));
    }),
    ("distances", |bench| {
        let x = floats(3000 * 300, 1);
        against_twin!(bench, floats(3000 * 3000, 2), TOLERANCE, |z| distances(&x, z, 300));
    }),
    ("picked_rows", |bench| {
        let (table, picks) = (floats(100_000 * 64, 1), random(2_000_000, 2));
        let picks = picks.map(|r| r % 100_000).collect();
        against_twin!(bench, floats(table.len(), 3), TOLERANCE, |z| picked_rows(
            &table, &picks, z, 64
        ));
    }),
    ("modular_inverses", |bench| {
        against_twin!(bench, random(1 << 22, 1).collect::<GpuVec<_>>(), 0.0, |z| invert(
            z,
            998_244_353
        ));
    }),
    ("causal_attention", |bench| {
        let x = floats(12 * 1024 * 64, 1);
        against_twin!(bench, floats(x.len(), 2), TOLERANCE, |z| attend(&x, z, [1024, 64]));
    }),
    ("centred_columns", |bench| {
        let x = floats(16_001 * 2001, 1);
        against_twin!(bench, floats(x.len(), 2), TOLERANCE, |z| centre_columns(&x, z, 2001));
    }),
    ("row_argmax", |bench| {
        let x = floats(512 * 50_000, 1);
        against_twin!(bench, GpuVec::filled(0, 512), 0.0, |z| row_argmax(&x, z));
    }),
    ("packed_distances", |bench| {
        let x = floats(2 * 12_001, 1);
        against_twin!(bench, floats(12_001 * 6000, 2), TOLERANCE, |z| pack_distances(&x, z));
    }),
];

#[twin]
#[gpu_use]
fn pack_distances(x: &GpuVec<f32>, z: &mut GpuVec<f32>) {
    let n = x.len() / 2;
    #[gpu]
    for a in 0..n {
        for b in a + 1..n {
            let [across, down] = [x[2 * a] - x[2 * b], x[2 * a + 1] - x[2 * b + 1]];
            z[a * (2 * n - a - 1) / 2 + b - a - 1] = across * across + down * down;
        }
    }
}

#[twin]
#[gpu_use]
fn attend(x: &GpuVec<f32>, z: &mut GpuVec<f32>, [tokens, width]: [usize; 2]) {
    let mut weights = GpuVec::filled(0.0f32, x.len() / width * tokens);
    #[gpu]
    for head in 0..x.len() / width / tokens {
        for token in 0..tokens {
            let (first, own) = (head * tokens, head * tokens + token);
            let weights = &mut weights[own * tokens..][..tokens];
            let mut sum = 0.0;
            for j in 0..=token {
                let mut score = 0.0;
                for k in 0..width {
                    score += x[own * width + k] * x[(first + j) * width + k];
                }
                weights[j] = f32::exp(score / 8.0);
                sum += weights[j];
            }
            let out = &mut z[own * width..][..width];
            out.fill(0.0);
            for j in 0..=token {
                for k in 0..width {
                    out[k] += weights[j] / sum * x[(first + j) * width + k];
                }
            }
        }
    }
}

#[twin]
#[gpu_use]
fn centre_columns(x: &GpuVec<f32>, z: &mut GpuVec<f32>, width: usize) {
    let height = x.len() / width;
    #[gpu]
    for c in 0..width {
        let mean = (0..height).map(|r| x[r * width + c]).sum::<f32>() / height as f32;
        for r in 0..height {
            z[r * width + c] = x[r * width + c] - mean;
        }
    }
}

#[twin]
#[gpu_use]
fn channel_sums(x: &GpuVec<u32>, z: &mut GpuVec<u32>, pixels: usize) {
    let channels = z.len();
    #[gpu]
    for channel in 0..channels {
        let mut sum = 0u32;
        for image in 0..x.len() / channels / pixels {
            for pixel in 0..pixels {
                sum = sum.wrapping_add(x[(image * channels + channel) * pixels + pixel]);
            }
        }
        z[channel] = sum;
    }
}

#[twin]
#[gpu_use]
fn distances(x: &GpuVec<f32>, z: &mut GpuVec<f32>, dimensions: usize) {
    let points = x.len() / dimensions;
    #[gpu]
    for a in 0..points {
        for b in a + 1..points {
            let mut sum = 0.0;
            for k in 0..dimensions {
                let gap = x[a * dimensions + k] - x[b * dimensions + k];
                sum += gap * gap;
            }
            z[a * points + b] = sum;
            z[b * points + a] = sum;
        }
    }
}

#[twin]
#[gpu_use]
fn picked_rows(table: &GpuVec<f32>, picks: &GpuVec<u32>, z: &mut GpuVec<f32>, width: usize) {
    let each = picks.len() / (z.len() / width);
    #[gpu]
    for r in 0..z.len() / width {
        for p in r * each..(r + 1) * each {
            let row = picks[p] as usize;
            for c in 0..width {
                z[r * width + c] += table[row * width + c];
            }
        }
    }
}

#[twin]
#[gpu_use]
fn invert(z: &mut GpuVec<u32>, prime: u64) {
    #[gpu]
    for i in 0..z.len() {
        let (mut base, mut exponent, mut power) = (u64::from(z[i]), prime - 2, 1);
        while exponent > 0 {
            if exponent % 2 == 1 {
                power = power * base % prime;
            }
            (base, exponent) = (base * base % prime, exponent / 2);
        }
        z[i] = power as u32;
    }
}

#[twin]
#[gpu_use]
fn column_sums(x: &GpuVec<u32>, z: &mut GpuVec<u32>) {
    let width = z.len();
    #[gpu]
    for c in 0..width {
        z[c] = (0..x.len() / width).fold(0, |sum, r| u32::wrapping_add(sum, x[r * width + c]));
    }
}

#[twin]
#[gpu_use]
fn row_argmax(x: &GpuVec<f32>, z: &mut GpuVec<u32>) {
    let width = x.len() / z.len();
    #[gpu]
    for r in 0..z.len() {
        let row = x[r * width..][..width].iter().enumerate();
        z[r] = row.max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(c, _)| c as u32);
    }
}

#[twin]
#[gpu_use]
fn row_scan(x: &GpuVec<u32>, z: &mut GpuVec<u32>, width: usize) {
    #[gpu]
    for r in 0..x.len() / width {
        let mut sum = 0u32;
        for c in 0..width {
            sum = sum.wrapping_add(x[r * width + c]);
            z[r * width + c] = sum;
        }
    }
}

pub fn time_steps(bench: &crate::Bench, side: usize, steps: usize) {
    let start = || (floats(side * side, 1), GpuVec::filled(0.0, side * side));
    let (mut want, mut spare) = start();
    plain!(heat_steps(&mut want, &mut spare, side, steps));
    bench.report(
        start(),
        |(u, v)| heat_steps(u, v, side, steps),
        TOLERANCE,
        |got| relative_error(&got.0, &want),
    );
}

#[twin]
#[gpu_use]
fn clamped_blur(x: &GpuVec<f32>, z: &mut GpuVec<f32>, n: i32) {
    #[gpu]
    for r in 0..n {
        for c in 0..n {
            let mut sum = 0.0;
            for dr in -2..=2 {
                for dc in -2..=2 {
                    sum += x[((r + dr).clamp(0, n - 1) * n + (c + dc).clamp(0, n - 1)) as usize];
                }
            }
            z[(r * n + c) as usize] = sum * 0.04;
        }
    }
}

#[twin]
#[gpu_use]
fn product_by_rows(a: &GpuVec<f32>, b: &GpuVec<f32>, z: &mut GpuVec<f32>, n: usize) {
    #[gpu]
    for r in 0..n {
        z[r * n..][..n].fill(0.0);
        for k in 0..n {
            for c in 0..n {
                z[r * n + c] += a[r * n + k] * b[k * n + c];
            }
        }
    }
}
