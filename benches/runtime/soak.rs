//! Sixteen threads of mixed loops, faults and dropped futures: `-- soak 600` runs for ten minutes.
//!
//! Every result is compared with the plain loop's, and the process's memory must stop growing.

use crate::mebibytes;
use emu::prelude::*;
use emu_twin::{plain, twin};
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

const THREADS: u64 = 16;
const USUAL_SECONDS: u64 = 60;
/// A shorter run may still be compiling kernels and filling pools.
const LEAST_JUDGED_SECONDS: u64 = 60;
const SAMPLES: u32 = 40;

type Case = fn(&mut Worker, Vec<u32>);

const CASES: [Case; 9] = [
    slices,
    resident,
    collectives,
    time_steps,
    host_threads,
    fault,
    deferred_fault,
    jobs,
    dropped_future,
];

/// All threads read this one vector.
static TABLE: LazyLock<GpuVec<u32>> =
    LazyLock::new(|| Vec::from_iter((0..4096).map(|k| k * k)).into());

struct Worker {
    rng: Rng,
    /// A vector that lasts the whole run, and what it should hold.
    kept: (GpuVec<u32>, GpuVec<u32>),
}

impl Worker {
    fn below(&mut self, end: usize) -> usize {
        self.rng.below(end as u32) as usize
    }

    fn run_a_case(&mut self) {
        // Lengths of every magnitude, so that transfers take each of their routes.
        let magnitude = 2 << self.below(20);
        let len = 1 + self.below(magnitude);
        let x = (0..len).map(|_| self.rng.next_u32()).collect();
        CASES[self.below(CASES.len())](self, x);
    }
}

pub fn run() {
    let seconds = std::env::args().find_map(|own| own.parse().ok()).unwrap_or(USUAL_SECONDS);
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info.payload_as_str().is_some_and(|text| text.starts_with("index out of bounds")) {
            usual(info);
        }
    }));
    let (is_over, cases) = (&AtomicBool::new(false), &AtomicU64::new(0));
    let work = move |number| {
        let kept = [(); 2].map(|()| GpuVec::filled(1, 10_000)).into();
        let mut worker = Worker { rng: Rng::new(1, number), kept };
        while !is_over.load(Relaxed) {
            worker.run_a_case();
            cases.fetch_add(1, Relaxed);
        }
    };
    let memory: Vec<f64> = thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|own| scope.spawn(move || work(own))));
        let samples = (0..SAMPLES).map_while(|_| {
            thread::sleep(Duration::from_secs(seconds) / SAMPLES);
            threads.iter().all(|own| !own.is_finished()).then(|| mebibytes("VmRSS"))
        });
        let samples = samples.collect();
        is_over.store(true, Relaxed);
        samples
    });
    emu::sync();

    let median = |quarter: &[f64]| {
        let mut sorted = quarter.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() / 2]
    };
    let quarters = Vec::from_iter(memory.chunks(memory.len() / 4).map(median));
    let (cases, dispatches) = (cases.load(Relaxed), emu::stats().dispatches);
    println!("{cases} cases and {dispatches} dispatches in {seconds} s, with no wrong result");
    println!("median MiB in each quarter: {quarters:.0?}");
    let has_grown = quarters[3] > 1.1 * quarters[1];
    assert!(seconds < LEAST_JUDGED_SECONDS || !has_grown, "memory is still growing");
}

/// `assert_eq!` would print millions of elements.
#[track_caller]
fn check<T: PartialEq>(on_device: impl FnOnce() -> T, want: T) {
    let (got, stats) = emu::measure(on_device);
    assert!(stats.host_runs == 0 && stats.dispatches > 0, "a loop did not run on the device");
    assert!(got == want, "a result is wrong");
}

fn message_of<T>(work: impl FnOnce() -> T) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(work)).err().expect("it did not panic");
    *payload.downcast().expect("its message is formatted")
}

#[twin]
#[gpu_use]
fn mixed(x: &[u32], salt: u32) -> Vec<u32> {
    let mut y = vec![0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        y[i] = x[i].wrapping_mul(salt) ^ i as u32;
    }
    y
}

fn slices(_: &mut Worker, x: Vec<u32>) {
    check(|| mixed(&x, x[0]), plain!(mixed(&x, x[0])));
}

#[twin]
#[gpu_use]
fn stir(v: &mut GpuVec<u32>, table: &GpuVec<u32>, salt: u32) {
    #[gpu]
    for own in v.iter_mut() {
        *own = own.rotate_left(3) ^ table[*own as usize % 4096] ^ salt;
    }
}

fn resident(worker: &mut Worker, x: Vec<u32>) {
    let (at, x) = (worker.below(5000), &x[..x.len().min(20)]);
    let (got, want) = &mut worker.kept;
    got.write_range(at, x);
    want[at..][..x.len()].copy_from_slice(x);
    x.iter().for_each(|salt| plain!(stir(want, &TABLE, *salt)));
    let stirred = || {
        x.iter().for_each(|salt| stir(got, &TABLE, *salt));
        got.read_range(..)
    };
    check(stirred, want.to_vec());
}

#[twin]
#[gpu_use]
fn summary(x: &[u32]) -> (u64, Vec<u32>, Vec<u32>, Vec<u32>) {
    let (mut total, mut bins, mut so_far, mut scan) = (0, vec![0; 100], 0, vec![0; x.len()]);
    #[gpu]
    for own in x {
        total += u64::from(*own);
        bins[*own as usize % 100] += 1;
    }
    #[gpu]
    for i in 0..x.len() {
        so_far ^= x[i];
        scan[i] = so_far;
    }
    (total, bins, scan, gpu!(x.iter().copied().filter(|own| own % 3 == 0).collect()))
}

fn collectives(_: &mut Worker, x: Vec<u32>) {
    check(|| summary(&x), plain!(summary(&x)));
}

#[twin]
#[gpu_use]
fn smoothed(mut x: Vec<u32>) -> Vec<u32> {
    let mut next = x.clone();
    for _ in 0..5 {
        #[gpu]
        for i in 1..x.len() - 1 {
            next[i] = x[i - 1] / 4 + x[i] / 2 + x[i + 1] / 4;
        }
        std::mem::swap(&mut x, &mut next);
    }
    x
}

fn time_steps(_: &mut Worker, mut x: Vec<u32>) {
    x.extend([1, 2]);
    check(|| smoothed(x.clone()), plain!(smoothed(x.clone())));
}

#[twin]
#[gpu_use]
fn transposed(x: &[u32]) -> Vec<u32> {
    let (side, mut y) = (x.len().isqrt(), x.to_vec());
    #[gpu]
    for r in 0..side {
        for c in 0..side {
            y[c * side + r] = x[r * side + c];
        }
    }
    y
}

fn host_threads(_: &mut Worker, x: Vec<u32>) {
    let got = emu::Device::cpu().install(|| transposed(&x));
    assert!(got == plain!(transposed(&x)), "a result is wrong");
}

#[twin]
#[gpu_use]
fn look_up(keys: &mut [u32], table: &GpuVec<u32>) {
    #[gpu]
    for key in keys.iter_mut() {
        *key = table[*key as usize];
    }
}

#[gpu_use]
fn look_up_resident(keys: &mut GpuVec<u32>, table: &GpuVec<u32>) {
    #[gpu]
    for key in keys.iter_mut() {
        *key = table[*key as usize];
    }
}

/// Keys of which a few are out of bounds, and the panic that the first of those gives.
fn spoiled(worker: &mut Worker, mut keys: Vec<u32>) -> (Vec<u32>, String) {
    keys.iter_mut().for_each(|key| *key %= 4096);
    for at in [(); 3].map(|()| worker.below(keys.len())) {
        keys[at] = 4096 + at as u32;
    }
    let message = message_of(|| plain!(look_up(&mut keys.clone(), &TABLE)));
    (keys, message)
}

fn fault(worker: &mut Worker, x: Vec<u32>) {
    let (mut keys, message) = spoiled(worker, x);
    check(|| message_of(|| look_up(&mut keys, &TABLE)), message);
}

fn deferred_fault(worker: &mut Worker, x: Vec<u32>) {
    let (keys, message) = spoiled(worker, x);
    let work = || {
        let mut keys = GpuVec::from(keys);
        look_up_resident(&mut keys, &TABLE);
        keys.into_vec()
    };
    check(|| message_of(work), message);
}

fn jobs(worker: &mut Worker, x: Vec<u32>) {
    let job = |x: Vec<u32>| gpu_async!(move || gpu!(x.iter().copied().max()));
    let (keys, message) = spoiled(worker, x.clone());
    let failing = |mut keys: Vec<u32>| gpu_async!(move || look_up(&mut keys, &TABLE));
    drop((job(x.clone()), failing(keys.clone())));
    check(|| job(x.clone()).wait(), x.iter().copied().max());
    check(|| message_of(|| failing(keys).wait()), message);
}

#[gpu_use]
async fn invert(host: &mut [u32], resident: &mut GpuVec<u32>, x: &[u32]) {
    #[gpu]
    for i in 0..x.len() {
        host[i] = !x[i];
        resident[i] = !x[i];
    }
}

fn dropped_future(worker: &mut Worker, x: Vec<u32>) {
    let (mut host, mut resident) = (x.clone(), GpuVec::from_slice(&x));
    {
        let mut future = pin!(invert(&mut host, &mut resident, &x));
        let mut context = Context::from_waker(Waker::noop());
        (0..worker.below(6)).any(|_| {
            thread::yield_now();
            future.as_mut().poll(&mut context).is_ready()
        });
    }
    // What it was writing is unspecified now, but can be used again.
    let again = || {
        futures::executor::block_on(invert(&mut host, &mut resident, &x));
        [host, resident.into_vec()]
    };
    check(again, [(); 2].map(|()| x.iter().map(|own| !own).collect()));
}
