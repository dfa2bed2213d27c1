//! A matrix product with tiles in workgroup memory and sums in registers, in safe Rust.
//!
//! Emu finds such a schedule for the plain three loops by itself. This shows how to write one.

#![allow(clippy::needless_range_loop)]

use emu::prelude::*;
use std::time::Instant;

/// A workgroup is a square of threads, each of which sums a square of results.
const THREADS: usize = 16;
const OWN: usize = 4;
const TILE: usize = THREADS * OWN;
/// The terms of each sum that are in workgroup memory at a time.
const DEPTH: usize = 16;

/// `z = a · b`, for matrices whose side `n` is a multiple of 64.
#[gpu_use]
pub fn multiply(a: &GpuVec<f32>, b: &GpuVec<f32>, z: &mut GpuVec<f32>, n: usize) {
    #[gpu(workgroups)]
    for down in 0..n / TILE {
        for across in 0..n / TILE {
            let (top, left) = (down * TILE, across * TILE);
            // Each thread touches only its own part of this, so it is in registers.
            let mut sums = [[[[0.0; OWN]; OWN]; THREADS]; THREADS];
            let mut rows = [[0.0; TILE]; DEPTH];
            let mut columns = [[0.0; TILE]; DEPTH];
            for step in 0..n / DEPTH {
                // Each thread fetches four neighbours, which is one load.
                #[gpu(threads)]
                for r in 0..TILE {
                    for part in 0..DEPTH / 4 {
                        for j in 0..4 {
                            let k = 4 * part + j;
                            rows[k][r] = a[(top + r) * n + step * DEPTH + k];
                        }
                    }
                }
                #[gpu(threads)]
                for k in 0..DEPTH {
                    for part in 0..TILE / 4 {
                        for j in 0..4 {
                            let c = 4 * part + j;
                            columns[k][c] = b[(step * DEPTH + k) * n + left + c];
                        }
                    }
                }
                #[gpu(threads)]
                for y in 0..THREADS {
                    for x in 0..THREADS {
                        for k in 0..DEPTH {
                            for i in 0..OWN {
                                for j in 0..OWN {
                                    sums[y][x][i][j] +=
                                        rows[k][y * OWN + i] * columns[k][x * OWN + j];
                                }
                            }
                        }
                    }
                }
            }
            #[gpu(threads)]
            for y in 0..THREADS {
                for x in 0..THREADS {
                    for i in 0..OWN {
                        let first = (top + y * OWN + i) * n + left + x * OWN;
                        z[first..first + OWN].copy_from_slice(&sums[y][x][i]);
                    }
                }
            }
        }
    }
}

pub fn main() {
    let n = 256;
    // Small whole numbers, whose sums are exact in any order.
    let [a, b] =
        [7, 11].map(|period| (0..n * n).map(|i| (i % period) as f32).collect::<GpuVec<_>>());
    let (mut z, start) = (GpuVec::filled(0.0, n * n), Instant::now());
    multiply(&a, &b, &mut z, n);
    let (z, time) = (z.into_vec(), start.elapsed());
    for (i, got) in z.iter().enumerate() {
        assert_eq!(*got, (0..n).map(|k| a[i / n * n + k] * b[k * n + i % n]).sum::<f32>());
    }
    println!("{n}³ on {} in {time:.1?}, with its compilation", emu::Device::default().name());
}
