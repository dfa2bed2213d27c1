//! Inputs of every type.

use crate::Trial;
use half::f16;

/// A type whose values a [`Trial`] can make up.
pub trait Random {
    /// Any value, with a liking for the awkward ones.
    fn random(trial: &mut Trial) -> Self;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Random for $ty {
            fn random(trial: &mut Trial) -> $ty {
                trial.rng.integer(<$ty>::BITS) as $ty
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl Random for bool {
    fn random(trial: &mut Trial) -> bool {
        trial.rng.one_in(2)
    }
}

impl Random for f64 {
    fn random(Trial { rng, .. }: &mut Trial) -> f64 {
        match rng.below(16) {
            0 => rng.pick(&[0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]),
            1 => rng.integer(64) as i64 as f64,
            2..8 => (rng.below(65) as f64 - 32.0) / 4.0,
            _ => rng.next() as i64 as f64 / (1u64 << 55) as f64,
        }
    }
}

impl Random for f32 {
    fn random(trial: &mut Trial) -> f32 {
        f64::random(trial) as f32
    }
}

impl Random for f16 {
    fn random(trial: &mut Trial) -> f16 {
        f16::from_f32_const(f32::random(trial))
    }
}

impl<T: Random> Random for Option<T> {
    fn random(trial: &mut Trial) -> Option<T> {
        if trial.rng.one_in(4) { None } else { Some(T::random(trial)) }
    }
}

impl<T: Random, const N: usize> Random for [T; N] {
    fn random(trial: &mut Trial) -> [T; N] {
        std::array::from_fn(|_| T::random(trial))
    }
}

impl<A: Random, B: Random> Random for (A, B) {
    fn random(trial: &mut Trial) -> (A, B) {
        (A::random(trial), B::random(trial))
    }
}
