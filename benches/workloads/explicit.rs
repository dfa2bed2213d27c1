//! The examples of the explicit level, and a product on the matrix units. `../peers/explicit.py` has
//! the same in CUDA.

#![allow(clippy::needless_range_loop)]

use crate::harness::relative_error;
use crate::{Bench, SAMPLED, TOLERANCE, Workload, floats, random, sample};
use emu::prelude::*;
use half::f16;

#[expect(dead_code, reason = "it is a program too")]
#[path = "../../examples"]
mod examples {
    pub mod job_queue;
    pub mod radix_sort;
    pub mod tiled_product;
}

pub const EXPLICIT: &[Workload] = &[
    ("tiled_product", |bench| {
        let (a, b) = (floats(4096 * 4096, 1), floats(4096 * 4096, 2));
        product(bench, &a, &b, 4096, |z| examples::tiled_product::multiply(&a, &b, z, 4096));
    }),
    ("radix_sort", |bench| {
        let mut plain: Vec<u32> =
            random(1 << 24, 1).zip(random(1 << 24, 2)).map(|(a, b)| a << 8 ^ b).collect();
        let (start, room) = (GpuVec::from_slice(&plain), || GpuVec::filled(0, 1 << 24));
        plain.sort_unstable();
        let run = |(keys, spare): &mut (GpuVec<u32>, GpuVec<u32>)| {
            copy(&start, keys);
            examples::radix_sort::sort(keys, spare);
        };
        bench.report((room(), room()), run, 0.0, |got| relative_error(&got.0, &plain));
    }),
    ("job_queue", |bench| {
        let run = |primes: &mut u32| *primes = examples::job_queue::primes_below(1 << 22);
        bench.report(0, run, 0.0, |primes| f64::from(primes.abs_diff(295_947)));
    }),
    ("half_product", |bench| halves(bench, 4096)),
    ("odd_half_product", |bench| halves(bench, 3001)),
];

fn halves(bench: &Bench, n: usize) {
    let [a, b] = [1, 2]
        .map(|seed| floats(n * n, seed).iter().copied().map(f16::from_f32).collect::<GpuVec<_>>());
    product(bench, &a, &b, n, |z| half_product(&a, &b, z, n));
}

fn product<T: Copy + Into<f64>>(
    bench: &Bench,
    a: &[T],
    b: &[T],
    n: usize,
    run: impl Fn(&mut GpuVec<f32>),
) {
    let places = || sample(n * n).into_iter().take(SAMPLED);
    let exact = |i: usize| (0..n).map(|k| a[i / n * n + k].into() * b[k * n + i % n].into()).sum();
    let want: Vec<f64> = places().map(exact).collect();
    let error =
        |z: &GpuVec<f32>| relative_error(&places().map(|i| z[i]).collect::<Vec<_>>(), &want);
    bench.report(GpuVec::filled(0.0, n * n), run, TOLERANCE, error);
}

#[gpu_use]
fn copy(from: &GpuVec<u32>, to: &mut GpuVec<u32>) {
    #[gpu]
    for (to, from) in to.iter_mut().zip(from.iter()) {
        *to = *from;
    }
}

#[gpu_use]
fn half_product(a: &GpuVec<f16>, b: &GpuVec<f16>, z: &mut GpuVec<f32>, n: usize) {
    #[gpu]
    for r in 0..n {
        for c in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[r * n + k].to_f32() * b[k * n + c].to_f32();
            }
            z[r * n + c] = sum.max(0.0);
        }
    }
}
