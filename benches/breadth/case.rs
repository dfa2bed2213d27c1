//! Makes a loop's every interface from one text, and times them.

use crate::data::{Figure, Sample, error, resident, samples};
use emu::prelude::*;
use rayon::prelude::*;
use std::collections::HashMap;
use std::hint::black_box;
use std::time::Instant;

/// From this many seconds up, one call is timed alone.
const SLOW: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Interface {
    /// `GpuVec`s, in a burst of calls with one wait.
    Resident,
    /// `GpuVec`s in an `async fn`, each call awaited.
    Async,
    /// Slices, there and back.
    Slices,
    /// Slices, on the host's threads.
    Threads,
    /// The loop without annotations.
    Plain,
    /// The same work written for rayon, where rayon has a way.
    Rayon,
}

impl Interface {
    pub fn is_resident(self) -> bool {
        matches!(self, Interface::Resident | Interface::Async)
    }
}

pub struct Case {
    pub name: &'static str,
    /// The least traffic for each element of the input.
    pub bytes: f64,
    /// Adds the times at one size, of interfaces that are all resident or all not.
    pub time: fn(usize, &[Interface], &mut Times),
}

#[derive(Default)]
pub struct Times {
    pub seconds: HashMap<Interface, f64>,
    /// The most bytes that a stage has beside the loop's own data.
    pub scratch: u64,
}

type OnHost<A, B, R> = fn(&[A], &mut Vec<B>) -> R;
type OnDevice<A, B, R> = fn(&GpuVec<A>, &mut GpuVec<B>) -> R;

pub struct Forms<A: GpuType, B: GpuType, R> {
    pub name: &'static str,
    pub slices: OnHost<A, B, R>,
    pub plain: OnHost<A, B, R>,
    pub rayon: Option<OnHost<A, B, R>>,
    pub resident: OnDevice<A, B, R>,
    pub awaited: OnDevice<A, B, R>,
}

impl<A: Sample, B: Sample, R: Figure> Forms<A, B, R> {
    pub fn time(&self, lens: [usize; 2], interfaces: &[Interface], times: &mut Times) {
        match interfaces.first() {
            Some(first) if first.is_resident() => self.time_resident(lens, interfaces, times),
            Some(_) => self.check_and_time(lens, interfaces, times),
            None => {}
        }
    }

    fn time_resident(&self, lens: [usize; 2], interfaces: &[Interface], times: &mut Times) {
        let (x, mut y) = (resident::<A>(lens[0], 1), resident::<B>(lens[1], 2));
        for interface in interfaces {
            let run = if *interface == Interface::Async { self.awaited } else { self.resident };
            (_, times.scratch) = on_device(self.name, || run(&x, &mut y));
            crate::clocks::raise();
            times.seconds.insert(*interface, seconds(|| _ = run(&x, &mut y)));
        }
    }

    fn check_and_time(&self, lens: [usize; 2], interfaces: &[Interface], times: &mut Times) {
        let (x, fresh) = (samples::<A>(lens[0], 1), samples::<B>(lens[1], 2));
        let [mut want, mut y] = [(); 2].map(|()| fresh.par_iter().copied().collect());
        let start = Instant::now();
        let wanted = [(self.plain)(&x, &mut want)];
        let plain = start.elapsed().as_secs_f64();
        for interface in interfaces {
            let (run, device) = match interface {
                // A second call would tell no more.
                Interface::Plain if plain > SLOW => {
                    times.seconds.insert(*interface, plain);
                    continue;
                }
                Interface::Plain => (Some(self.plain), emu::Device::cpu()),
                Interface::Slices => (Some(self.slices), emu::Device::default()),
                Interface::Threads => (Some(self.slices), emu::Device::cpu()),
                _ => (self.rayon, emu::Device::cpu()),
            };
            let Some(run) = run else { continue };
            fresh.par_iter().copied().collect_into_vec(&mut y);
            device.install(|| {
                let error = error(&[run(&x, &mut y)], &wanted).max(error(&y, &want));
                assert!(error < 1e-3, "{} as {interface:?} is off by {error:e}", self.name);
                times.seconds.insert(*interface, seconds(|| _ = black_box(run(&x, &mut y))));
            });
        }
    }
}

/// Also gives the bytes of scratch memory.
pub fn on_device<T>(name: &str, work: impl FnOnce() -> T) -> (T, u64) {
    let ((result, stats), dispatches) = emu::__private::dispatches(|| emu::measure(work));
    assert!(stats.dispatches > 0 && stats.host_runs == 0, "{name} did not run on a device");
    (result, dispatches.iter().map(|dispatch| dispatch.scratch).max().unwrap_or_default())
}

/// The time of one call: the median of five batches, or one call alone if that is slow.
pub fn seconds(mut call: impl FnMut()) -> f64 {
    let mut batch = |count: u32| {
        let start = Instant::now();
        (0..count).for_each(|_| call());
        emu::sync();
        start.elapsed().as_secs_f64() / f64::from(count)
    };
    emu::sync();
    let first = batch(1);
    if first > SLOW {
        return first;
    }
    let count = ((0.01 / batch(1)) as u32).clamp(1, 100);
    let mut times = [(); 5].map(|()| batch(count));
    times.sort_by(f64::total_cmp);
    times[2]
}

/// A list of cases. Each has its input's and output's elements, the output's length in terms of the
/// input's, the bytes that must move for each element of the input, the body, and rayon's.
macro_rules! cases {
    ($($name:ident($x:ident: $a:ty, $y:ident: $b:ty = $len:expr) $(-> $result:ty)?, $bytes:literal
        { $($body:tt)* } $(=> $rayon:block)?)*) => {
        &[$({
            #[emu_twin::twin]
            #[emu::gpu_use]
            fn slices($x: &[$a], $y: &mut Vec<$b>) $(-> $result)? { $($body)* }
            #[emu::gpu_use]
            fn resident($x: &emu::GpuVec<$a>, $y: &mut emu::GpuVec<$b>) $(-> $result)? { $($body)* }
            #[emu::gpu_use]
            async fn awaited($x: &emu::GpuVec<$a>, $y: &mut emu::GpuVec<$b>) $(-> $result)? {
                $($body)*
            }
            $crate::case::Case {
                name: stringify!($name),
                bytes: $bytes as f64,
                time: |len, interfaces, times| {
                    let rayon: &[fn(&[$a], &mut Vec<$b>) -> _] = &[$(|$x, $y| $rayon)?];
                    let forms = $crate::case::Forms {
                        name: stringify!($name),
                        slices,
                        plain: emu_twin::plain!(slices),
                        rayon: rayon.first().copied(),
                        resident,
                        awaited: |x, y| futures::executor::block_on(awaited(x, y)),
                    };
                    let output: fn(usize) -> usize = $len;
                    forms.time([len, output(len)], interfaces, times)
                },
            }
        }),*]
    };
}
