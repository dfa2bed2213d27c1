//! Makes inputs, and compares outputs.

use emu::prelude::*;
use half::f16;
use rayon::prelude::*;

/// A number that changes if any part of the value does.
pub trait Figure: Sync {
    fn figure(&self) -> f64;
}

pub trait Sample: Figure + GpuType + Send {
    fn sample(bits: u64) -> Self;
}

/// Longer inputs repeat themselves, which is quick on either side. It is a prime.
const PERIOD: usize = 100_003;

fn period<T: Sample>(seed: u64) -> Vec<T> {
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (0..PERIOD as u64).map(|at| T::sample(mix(mix(mix(seed) + at)) >> 16)).collect()
}

pub fn samples<T: Sample>(len: usize, seed: u64) -> Vec<T> {
    let period = period::<T>(seed);
    (0..len).into_par_iter().map(|at| period[at % PERIOD]).collect()
}

/// The same, made on the device.
#[gpu_use]
pub fn resident<T: Sample>(len: usize, seed: u64) -> GpuVec<T> {
    let period = period::<T>(seed);
    let mut all = GpuVec::filled(period[0], len);
    #[gpu]
    for at in 0..len {
        all[at] = period[at % PERIOD];
    }
    all
}

/// `‖got − want‖ / ‖want‖`.
pub fn error<T: Figure>(got: &[T], want: &[T]) -> f64 {
    assert_eq!(got.len(), want.len());
    let pairs = got.par_iter().zip(want).map(|(got, want)| (got.figure(), want.figure()));
    let squares = pairs.map(|(got, want)| ((got - want).powi(2), want * want));
    let (apart, size) = squares.reduce(|| (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    if apart == 0.0 { 0.0 } else { (apart / size).sqrt() }
}

/// Sixteenths between -1 and 1 that sum to about nothing, so that even long sums do not round.
fn sixteenths(bits: u64) -> f64 {
    ((bits % 31) as f64 - 15.0) / 16.0
}

macro_rules! samples {
    ($($own:ty: $sample:expr, $figure:expr;)*) => {$(
        impl Sample for $own {
            fn sample(bits: u64) -> Self {
                ($sample as fn(u64) -> Self)(bits)
            }
        }

        impl Figure for $own {
            fn figure(&self) -> f64 {
                ($figure as fn(Self) -> f64)(*self)
            }
        }
    )*};
}

samples! {
    bool: (|bits| bits & 1 == 1), f64::from;
    u8: (|bits| bits as u8), f64::from;
    i16: (|bits| bits as i16), f64::from;
    u32: (|bits| bits as u32 >> 4), f64::from;
    i32: (|bits| (bits % 21) as i32 - 10), f64::from;
    i64: (|bits| bits as i64), (|own| own as f64);
    usize: (|bits| bits as usize), (|own| own as f64);
    f16: (|bits| f16::from_f64(sixteenths(bits))), f64::from;
    f32: (|bits| sixteenths(bits) as f32), f64::from;
    f64: sixteenths, (|own| own);
}

impl Figure for () {
    fn figure(&self) -> f64 {
        0.0
    }
}

impl<T: Sample, const N: usize> Sample for [T; N] {
    fn sample(bits: u64) -> Self {
        std::array::from_fn(|at| T::sample(bits >> (5 * at)))
    }
}

impl<T: Figure, const N: usize> Figure for [T; N] {
    fn figure(&self) -> f64 {
        self.iter().fold(0.0, |all, own| 1.5 * all + own.figure())
    }
}

impl<A: Sample, B: Sample> Sample for (A, B) {
    fn sample(bits: u64) -> Self {
        (A::sample(bits), B::sample(bits >> 11))
    }
}

impl<A: Figure, B: Figure> Figure for (A, B) {
    fn figure(&self) -> f64 {
        [self.0.figure(), self.1.figure()].figure()
    }
}

impl<T: Sample> Sample for Option<T> {
    fn sample(bits: u64) -> Self {
        (bits & 3 != 0).then(|| T::sample(bits >> 2))
    }
}

impl<T: Figure> Figure for Option<T> {
    fn figure(&self) -> f64 {
        self.as_ref().map_or(-7.0, T::figure)
    }
}
