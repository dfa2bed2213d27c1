//! Times the workloads, checks each against its plain loop, and prints the JSON lines that
//! `benches/peers/compare.py` reads.
//!
//! `cargo bench --bench workloads -- heat dot` runs only those. `heat@1,8,1/256,1,1` also times that
//! schedule; see `harness.rs`.

mod harness;
mod loops;
mod sharing;
mod variant;

use emu::prelude::*;
use emu_twin::plain;
use harness::{Bench, relative_error};
use loops::*;
use sharing::*;

const N: usize = 1 << 26;
const SIDE: usize = 8192;
/// The rows of matmul and nbody that are checked.
const SAMPLED: usize = 64;
const TOLERANCE: f64 = 1e-4;

/// Times `function(arguments)`, in which `out` starts as `start`, and checks it against its twin.
macro_rules! against_twin {
    ($bench:expr, $start:expr, $tolerance:expr, |$out:ident| $function:ident $arguments:tt) => {{
        let (start, mut want) = ($start, $start);
        let $out = &mut want;
        plain!($function $arguments);
        $bench.report(start, |$out| $function $arguments, $tolerance, |got| relative_error(got, &want));
    }};
}

/// The same for a workload of all pairs, of which only some rows are checked.
macro_rules! all_pairs {
    ($bench:expr, $function:ident) => {{
        let bodies: GpuVec<[f32; 4]> = floats(4 << 16, 1).as_chunks().0.iter().copied().collect();
        let rows = sample(bodies.len());
        let mut want = GpuVec::filled([0.0; 4], SAMPLED);
        plain!($function(&rows.iter().map(|row| bodies[*row]).collect(), &bodies, &mut want));
        $bench.report(
            GpuVec::filled([0.0; 4], bodies.len()),
            |pull| $function(&bodies, &bodies, pull),
            TOLERANCE,
            |got| {
                relative_error(
                    &rows.iter().flat_map(|row| got[*row]).collect::<Vec<_>>(),
                    want.as_flattened(),
                )
            },
        );
    }};
}

mod containers;
mod explicit;
mod rows;
mod second_set;
mod shapes;

type Workload = (&'static str, fn(&Bench));

const WORKLOADS: &[Workload] = &[
    ("saxpy", |bench| {
        let x = floats(N, 1);
        against_twin!(bench, floats(N, 2), TOLERANCE, |y| saxpy(&x, y));
    }),
    ("chain", |bench| {
        let (x, y) = (floats(N, 1), floats(N, 2));
        against_twin!(bench, GpuVec::filled(0.0, N), TOLERANCE, |z| chain(&x, &y, z));
    }),
    ("dot", |bench| {
        let (x, y, mut want) = (floats(N, 1), floats(N, 2), GpuVec::filled(0.0, 1));
        let widened = |v: &[f32]| v.iter().copied().map(f64::from).collect();
        plain!(dot(&widened(&x), &widened(&y), &mut want));
        bench.report(
            GpuVec::filled(0.0, 1),
            |total| dot(&x, &y, total),
            TOLERANCE,
            |got| relative_error(got, &want),
        );
    }),
    ("histogram", |bench| {
        let x = random(4 * N, 1).map(|r| r as u8).collect();
        against_twin!(bench, GpuVec::filled(0, 256), 0.0, |bins| histogram(&x, bins));
    }),
    ("heat", |bench| {
        let u = floats(SIDE * SIDE, 1);
        against_twin!(bench, GpuVec::filled(0.0, u.len()), TOLERANCE, |v| heat(&u, v, SIDE));
    }),
    ("heat_steps", |bench| shapes::time_steps(bench, 256, 1000)),
    ("blur", |bench| {
        let x = random(SIDE * SIDE, 1).map(|r| r as u8).collect();
        against_twin!(bench, GpuVec::filled(0, SIDE * SIDE), 0.0, |z| blur(&x, z, SIDE));
    }),
    ("transpose", |bench| {
        let x = floats(SIDE * SIDE, 1);
        against_twin!(bench, GpuVec::filled(0.0, x.len()), 0.0, |z| transpose(&x, z, SIDE));
    }),
    ("matmul", |bench| {
        let n = 4096;
        let (a, b, rows, mut want) =
            (floats(n * n, 1), floats(n * n, 2), sample(n), GpuVec::filled(0.0, SAMPLED * n));
        let pick = |matrix: &[f32]| {
            rows.iter().flat_map(|row| &matrix[row * n..][..n]).copied().collect::<GpuVec<f32>>()
        };
        plain!(matmul(&pick(&a), &b, &mut want, SAMPLED, n));
        bench.report(
            GpuVec::filled(0.0, n * n),
            |z| matmul(&a, &b, z, n, n),
            TOLERANCE,
            |got| relative_error(&pick(got), &want),
        );
    }),
    ("nbody", |bench| all_pairs!(bench, nbody)),
    ("nbody_default", |bench| all_pairs!(bench, nbody_default)),
    ("mandelbrot", |bench| escape_times(bench, mandelbrot)),
    ("mandelbrot_default", |bench| escape_times(bench, mandelbrot_default)),
    ("softmax", |bench| {
        let x = floats(N, 1);
        against_twin!(bench, GpuVec::filled(0.0, N), TOLERANCE, |z| softmax(&x, z, N / 4096, 4096));
    }),
    ("spmv", |bench| {
        let (matrix, x) = (sparse(1 << 20), floats(1 << 20, 1));
        against_twin!(bench, GpuVec::filled(0.0, x.len()), TOLERANCE, |z| spmv(&matrix, &x, z));
    }),
    ("flip_u8", |bench| {
        let x: GpuVec<u8> = random(4 * N, 1).map(|r| r as u8).collect();
        against_twin!(bench, GpuVec::filled(7, x.len()), 0.0, |y| flip(&x, y));
    }),
    ("flip_u16", |bench| {
        let x: GpuVec<u16> = random(2 * N, 1).map(|r| r as u16).collect();
        against_twin!(bench, GpuVec::filled(7, x.len()), 0.0, |y| flip(&x, y));
    }),
    ("one_bin", |bench| keyed(bench, 1)),
    ("many_bins", |bench| keyed(bench, 1 << 20)),
    ("sum", |bench| {
        let x = floats(N, 1);
        let want = [x.iter().copied().map(f64::from).sum::<f64>()];
        bench.report(
            GpuVec::filled(0.0, 1),
            |total| sum(&x, total),
            TOLERANCE,
            |got| relative_error(got, &want),
        );
    }),
    ("argmax", |bench| {
        let (x, mut want) = (floats(N, 1), GpuVec::filled((-1.0, 0), 1));
        plain!(argmax(&x, &mut want));
        bench.report(
            GpuVec::filled((-1.0, 0), 1),
            |best| argmax(&x, best),
            0.0,
            |got| f64::from(*got != want),
        );
    }),
    ("scan", |bench| {
        let x = random(N, 1).map(|r| r % 16).collect();
        against_twin!(bench, GpuVec::filled(0, N), 0.0, |sums| scan(&x, sums));
    }),
    ("compact", |bench| {
        let x = floats(N, 1);
        against_twin!(bench, GpuVec::new(), 0.0, |kept| compact(&x, kept));
    }),
    ("host_saxpy", |bench| from_slices(bench, N)),
    ("host_tiny", |bench| from_slices(bench, 1000)),
];

fn main() {
    // `cargo bench` passes flags of its own.
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let wanted: Vec<(&str, &str)> =
        wanted.iter().map(|w| w.split_once('@').unwrap_or((w, ""))).collect();
    type Run = Box<dyn Fn(&Bench)>;
    let first = WORKLOADS
        .iter()
        .chain(shapes::SHAPES)
        .chain(rows::ROWS)
        .chain(containers::CONTAINERS)
        .chain(explicit::EXPLICIT)
        .map(|(name, run)| (name.to_string(), Box::new(run) as Run));
    let second = second_set::FAMILIES.iter().flat_map(|(name, sizes, run)| {
        sizes.map(|size| {
            (format!("{name}/{size}"), Box::new(move |bench: &Bench| run(bench, size)) as Run)
        })
    });
    let all: Vec<(String, Run)> = first.chain(second).collect();
    let selects =
        |wanted: &str, name: &str| name == wanted || name.split('/').next() == Some(wanted);
    if let Some((unknown, _)) =
        wanted.iter().find(|w| all.iter().all(|(name, _)| !selects(w.0, name)))
    {
        eprintln!("there is no workload `{unknown}`");
        std::process::exit(2);
    }
    eprintln!("on {}", emu::Device::default().name());
    for (name, run) in &all {
        let own = wanted.iter().filter(|w| selects(w.0, name));
        if wanted.is_empty() || own.clone().next().is_some() {
            run(&Bench {
                name,
                variants: own.filter(|w| !w.1.is_empty()).map(|w| w.1.to_owned()).collect(),
            });
        }
    }
}

/// Fusing a product into a sum changes when the chaotic orbits at the set's edge escape, so the error
/// is the share of points that differ.
fn escape_times(bench: &Bench, run: fn(&mut GpuVec<i32>, usize, i32)) {
    let mut want = GpuVec::filled(0, 4096 * 4096);
    plain!(mandelbrot_default(&mut want, 4096, 256));
    let differing = |got: &GpuVec<i32>| {
        got.iter().zip(&want).filter(|(a, b)| a != b).count() as f64 / got.len() as f64
    };
    bench.report(GpuVec::filled(0, want.len()), |z| run(z, 4096, 256), 1e-2, differing);
}

fn keyed(bench: &Bench, bins: u32) {
    let keys = random(N, 1).map(|r| r % bins).collect();
    against_twin!(bench, GpuVec::filled(0, bins as usize), 0.0, |counts| count_keys(&keys, counts));
}

fn from_slices(bench: &Bench, len: usize) {
    let x = floats(len, 1).into_vec();
    against_twin!(bench, floats(len, 2).into_vec(), TOLERANCE, |y| host_saxpy(&x, y));
}

/// Pseudo-random numbers below 2²⁴.
fn random(len: usize, seed: u64) -> impl Iterator<Item = u32> {
    let mix = |x: u64| (x ^ (x >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..len as u64).map(move |i| (mix(mix(i + (seed << 40))) >> 40) as u32)
}

/// Uniform in `0.0..1.0`.
fn floats(len: usize, seed: u64) -> GpuVec<f32> {
    random(len, seed).map(|r| r as f32 / (1 << 24) as f32).collect()
}

fn sample(rows: usize) -> Vec<usize> {
    random(SAMPLED, 9).map(|r| r as usize % rows).collect()
}

/// 1 to 127 entries a row, within 2,048 columns of the diagonal.
fn sparse(rows: usize) -> Sparse {
    let (mut starts, mut columns, mut offsets) = (vec![0], Vec::new(), random(usize::MAX, 4));
    for (row, r) in random(rows, 3).enumerate() {
        let near = offsets.by_ref().take(1 + r as usize % 127);
        columns.extend(near.map(|r| ((row + rows + r as usize % 4096 - 2048) % rows) as u32));
        starts.push(columns.len() as u32);
    }
    Sparse { starts: starts.into(), values: floats(columns.len(), 5), columns: columns.into() }
}
