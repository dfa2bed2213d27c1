//! Measures the error and cost of each float function, and prints the tables of `docs/floats.md`.

#![allow(clippy::needless_range_loop)]

#[path = "../breadth/clocks.rs"]
mod clocks;
mod float;
mod functions;
mod random;

use clap::Parser;
use emu::prelude::*;
use float::Float;
use functions::{Function, Kernel};
use rayon::prelude::*;
use std::time::Instant;

#[derive(Parser)]
struct Options {
    /// Measure only the rows with this in them, such as `sin` or `f64`.
    #[arg(default_value = "")]
    filter: String,
    /// How many inputs each error is the worst of.
    #[arg(long, default_value_t = 1 << 24)]
    inputs: usize,
    /// How many iterations a timed loop has.
    #[arg(long, default_value_t = 1 << 21)]
    threads: usize,
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn selects(&self, table: &str, row: &str) -> bool {
        table == self.filter || row.contains(&self.filter)
    }
}

fn main() {
    let (options, device) = (Options::parse(), emu::Device::default());
    assert_ne!(
        device.name(),
        "cpu",
        "there is no GPU: set EMU_DEVICE=software to use its stand-in"
    );
    println!("{}", device.name());
    print_table("f32", &functions::of_f32(), &options);
    print_table("f64", &functions::of_f64(), &options);
    random::print_table(&options);
    assert_eq!(emu::stats().host_runs, 0, "a loop ran on the host");
}

fn print_table<T: Float>(name: &str, functions: &[Function<T>], options: &Options) {
    let selected = Vec::from_iter(functions.iter().filter(|row| options.selects(name, row.text)));
    if selected.is_empty() {
        return;
    }
    let anywhere = operands(options.inputs, T::anywhere);
    let ordinary = operands(options.threads, |rng| T::from_f64(0.1 + 0.85 * rng.next_f64()));
    println!("\n| `{name}` | Error | Time | `fast_math` error | `fast_math` time | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|");
    for function in selected {
        let Function { text, on_host, faithful, fast } = *function;
        let error = worst_error(faithful, on_host, &anywhere);
        let fast_error = worst_error(fast, on_host, &ordinary);
        let mut out = GpuVec::filled(T::from_f64(0.0), options.threads);
        let [time, fast_time] = [faithful, fast].map(|kernel| {
            picoseconds(options.threads, |repeats| kernel(&ordinary, repeats, &mut out))
        });
        let ratio = time / fast_time;
        println!("| `{text}` | {error} | {time:.2} | {fast_error} | {fast_time:.2} | {ratio:.1} |");
    }
}

fn operands<T: Float>(len: usize, draw: fn(&mut Rng) -> T) -> GpuVec<[T; 2]> {
    let pair = |stream: usize| {
        let mut rng = Rng::new(1, stream as u64);
        [draw(&mut rng), draw(&mut rng)]
    };
    (0..len).into_par_iter().map(pair).collect::<Vec<_>>().into()
}

/// The greatest distance from Rust's result, in ulps.
fn worst_error<T: Float>(
    kernel: Kernel<T>,
    on_host: fn(T, T) -> T,
    operands: &GpuVec<[T; 2]>,
) -> f64 {
    let mut results = GpuVec::filled(T::from_f64(0.0), operands.len());
    kernel(operands, 1, &mut results);
    let cases = operands[..].par_iter().zip(&results[..]);
    cases.map(|([a, b], got)| got.ulps_from(on_host(*a, *b))).reduce(|| 0.0, f64::max)
}

/// The time for one repeat in one of the `threads` iterations that `run(repeats)` starts.
fn picoseconds(threads: usize, mut run: impl FnMut(u32)) -> f64 {
    let mut seconds = |repeats| {
        let start = Instant::now();
        run(repeats);
        emu::sync();
        start.elapsed().as_secs_f64()
    };
    // Long enough that the launch and the memory traffic do not show. The first run may compile.
    let mut repeats = 16;
    while seconds(repeats).min(seconds(repeats)) < 0.008 {
        repeats *= 2;
    }
    clocks::raise();
    let mut times = [(); 5].map(|()| seconds(repeats));
    times.sort_by(f64::total_cmp);
    1e12 * times[2] / (f64::from(repeats) * threads as f64)
}
