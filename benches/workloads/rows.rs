//! Loops over rows whose inner loops pick, end early, stand in a branch, or feed what the rows share.
//! They have no peers.

#![allow(clippy::needless_range_loop)]

use crate::{TOLERANCE, Workload, floats, harness::relative_error, random};
use emu::prelude::*;
use emu_twin::{plain, twin};

pub const ROWS: &[Workload] = &[
    ("best_matches", |bench| {
        let (x, y) = (floats(3001 * 200, 1), floats(9001 * 200, 2));
        against_twin!(bench, GpuVec::filled(0.0, 3001), TOLERANCE, |z| best_matches(&x, &y, z));
    }),
    ("row_offsets", |bench| {
        let x = floats(50_000 * 1200, 1);
        against_twin!(bench, GpuVec::filled(0, 50_000), 0.0, |z| row_offsets(&x, z));
    }),
    ("first_hits", |bench| {
        let x = floats(1500 * 40_000, 1);
        against_twin!(bench, GpuVec::filled(0, 1500), 0.0, |z| first_hits(&x, z));
    }),
    ("labelled_losses", |bench| {
        let (x, labels) = (floats(9000 * 7000, 1), random(9000, 2).map(|r| r % 8000).collect());
        against_twin!(bench, floats(9000, 3), TOLERANCE, |z| labelled_losses(&x, &labels, z));
    }),
    ("image_histograms", |bench| {
        let x = random(200 * 640 * 480, 1).map(|r| r as u8).collect();
        against_twin!(bench, GpuVec::filled(0, 200 * 256), 0.0, |z| image_histograms(&x, z));
    }),
    ("scattered_rows", |bench| {
        let (x, places) =
            (floats(80_000 * 768, 1), random(80_000, 2).map(|r| r % 80_000).collect());
        against_twin!(bench, GpuVec::filled(0.0, x.len()), 0.0, |z| scattered_rows(&x, &places, z));
    }),
];

#[twin]
#[gpu_use]
fn best_matches(x: &GpuVec<f32>, y: &GpuVec<f32>, z: &mut GpuVec<f32>) {
    let terms = x.len() / z.len();
    #[gpu]
    for i in 0..z.len() {
        let mut best = f32::MIN;
        for other in 0..y.len() / terms {
            let mut dot = 0.0;
            for k in 0..terms {
                dot += x[i * terms + k] * y[other * terms + k];
            }
            best = best.max(dot);
        }
        z[i] = best;
    }
}

#[twin]
#[gpu_use]
fn row_offsets(x: &GpuVec<f32>, z: &mut GpuVec<u32>) {
    let (width, mut end) = (x.len() / z.len(), 0);
    #[gpu]
    for r in 0..z.len() {
        z[r] = end;
        end += x[r * width..][..width].iter().filter(|v| **v > 0.9).count() as u32;
    }
}

#[twin]
#[gpu_use]
fn first_hits(x: &GpuVec<f32>, z: &mut GpuVec<u32>) {
    let width = x.len() / z.len();
    #[gpu]
    for r in 0..z.len() {
        z[r] = x[r * width..][..width].iter().position(|v| *v > 0.99995).unwrap_or(width) as u32;
    }
}

#[twin]
#[gpu_use]
fn labelled_losses(x: &GpuVec<f32>, labels: &GpuVec<u32>, z: &mut GpuVec<f32>) {
    let width = x.len() / z.len();
    #[gpu]
    for r in 0..z.len() {
        let (row, label) = (&x[r * width..][..width], labels[r] as usize);
        if label >= width {
            continue;
        }
        z[r] = row.iter().map(|v| v.exp()).sum::<f32>().ln() - row[label];
    }
}

#[twin]
#[gpu_use]
fn image_histograms(x: &GpuVec<u8>, z: &mut GpuVec<u32>) {
    let pixels = x.len() / (z.len() / 256);
    #[gpu]
    for image in 0..z.len() / 256 {
        for at in 0..pixels {
            z[image * 256 + x[image * pixels + at] as usize] += 1;
        }
    }
}

#[twin]
#[gpu_use]
fn scattered_rows(x: &GpuVec<f32>, places: &GpuVec<u32>, z: &mut GpuVec<f32>) {
    let width = x.len() / places.len();
    #[gpu]
    for r in 0..places.len() {
        for c in 0..width {
            z[places[r] as usize * width + c] = x[r * width + c];
        }
    }
}
