//! Lets heat spread from a hot disc through a plate with cold edges, on `ndarray`'s own types.
//!
//! `cargo run --release --features ndarray --example heat`

mod timing;

use clap::Parser;
use emu::prelude::*;
use ndarray::{Array2, ArrayRef2, s};
use rayon::prelude::*;
use std::process::ExitCode;
use timing::milliseconds;

/// Diffusivity times the time step, over the square of a cell's side. Up to a quarter is stable.
const RATE: f32 = 0.2;

/// The next temperature of a cell that is not on the edge.
#[gpu_fn]
fn relaxed(plate: &ArrayRef2<f32>, i: usize, j: usize) -> f32 {
    let around = plate[[i - 1, j]] + plate[[i + 1, j]] + plate[[i, j - 1]] + plate[[i, j + 1]];
    plate[[i, j]] + RATE * (around - 4.0 * plate[[i, j]])
}

/// Both arrays stay on the device from the first step to the last.
#[gpu_use]
fn solve(mut now: Array2<f32>, steps: u32) -> Array2<f32> {
    let (mut next, (rows, cols)) = (now.clone(), now.dim());
    for _ in 0..steps {
        #[gpu]
        for i in 1..rows - 1 {
            for j in 1..cols - 1 {
                next[[i, j]] = relaxed(&now, i, j);
            }
        }
        std::mem::swap(&mut now, &mut next);
    }
    now
}

fn solve_plainly(mut now: Array2<f32>, steps: u32) -> Array2<f32> {
    let (mut next, (rows, cols)) = (now.clone(), now.dim());
    for _ in 0..steps {
        for i in 1..rows - 1 {
            for j in 1..cols - 1 {
                next[[i, j]] = relaxed(&now, i, j);
            }
        }
        std::mem::swap(&mut now, &mut next);
    }
    now
}

fn solve_with_rayon(mut now: Array2<f32>, steps: u32) -> Array2<f32> {
    let (mut next, (rows, cols)) = (now.clone(), now.dim());
    for _ in 0..steps {
        let cells = next.as_slice_mut().expect("the plate is in row-major order");
        cells.par_chunks_mut(cols).enumerate().take(rows - 1).skip(1).for_each(|(i, row)| {
            (1..cols - 1).for_each(|j| row[j] = relaxed(&now, i, j));
        });
        std::mem::swap(&mut now, &mut next);
    }
    now
}

/// Solves the heat equation on the GPU.
#[derive(Parser)]
struct Options {
    /// The cells along each side of the plate.
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u32).range(3..=16384))]
    size: u32,
    /// In time.
    #[arg(long, default_value_t = 2000)]
    steps: u32,
}

fn main() -> ExitCode {
    let outcome = run(&Options::parse()).inspect_err(|problem| eprintln!("heat: {problem}"));
    outcome.map_or(ExitCode::FAILURE, |plate| {
        draw(&plate);
        ExitCode::SUCCESS
    })
}

/// Solves in all three ways, and prints their times.
fn run(&Options { size, steps }: &Options) -> Result<Array2<f32>, String> {
    let size = size as usize;
    let start = Array2::from_shape_fn((size, size), |(i, j)| {
        let distance = (i.abs_diff(size / 2).pow(2) + j.abs_diff(size / 2).pow(2)).isqrt();
        if distance <= size / 5 { 100.0 } else { 0.0 }
    });
    let timed =
        |method: fn(Array2<f32>, u32) -> Array2<f32>| milliseconds(|| method(start.clone(), steps));
    // The first call compiles the shaders.
    let [_, gpu, rayon, plain] = [solve, solve, solve_with_rayon, solve_plainly].map(timed);
    let device = emu::Device::default();
    // A device may fuse the products, which changes the last bits.
    if rayon.0 != plain.0 || !gpu.0.iter().zip(&plain.0).all(|(a, b)| (a - b).abs() < 0.01) {
        return Err(format!("{}, rayon and the plain loop do not all agree", device.name()));
    }
    timing::report(&device, "with transfers", [gpu.1, rayon.1, plain.1]);
    Ok(gpu.0)
}

/// Prints the plate with darker characters where it is hotter.
fn draw(plate: &Array2<f32>) {
    const SHADES: &[u8] = b" .:-=+*#%@";
    let step = plate.ncols().div_ceil(48);
    for row in plate.slice(s![..;2 * step, ..;step]).rows() {
        let shade = |heat: &f32| char::from(SHADES[(heat * 0.09).round() as usize]);
        println!("{}", row.iter().map(shade).collect::<String>().trim_end());
    }
}

#[test]
fn the_plate_agrees_with_the_plain_loop_and_keeps_its_heat() {
    let (plate, stats) = emu::measure(|| run(&Options { size: 96, steps: 50 }).unwrap());
    assert!(stats.host_runs == 0 && stats.bytes_uploaded <= 4 * 4 * 96 * 96, "{stats:?}");
    let before = run(&Options { size: 96, steps: 0 }).unwrap();
    assert!(before[[48, 70]] == 0.0 && plate[[48, 70]] > 1.0);
    assert!((plate.sum() / before.sum() - 1.0).abs() < 1e-3);
    draw(&plate);
}
