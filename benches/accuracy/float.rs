//! What the measurements need of `f32` and `f64`.

use emu::prelude::*;

pub trait Float: GpuType + Send + Sync {
    fn from_f64(value: f64) -> Self;

    /// Anything but a subnormal. Bit patterns alone would seldom fall where functions are hard.
    fn anywhere(rng: &mut Rng) -> Self;

    /// How many floats apart they are. A subnormal `want` may have been flushed.
    fn ulps_from(self, want: Self) -> f64;
}

macro_rules! float {
    ($T:ident) => {
        impl Float for $T {
            fn from_f64(value: f64) -> $T {
                value as $T
            }

            fn anywhere(rng: &mut Rng) -> $T {
                let scale = |rng: &mut Rng, low: f64, high: f64| {
                    (low + (high - low) * rng.next_f64()).exp2() * (2.0 * rng.next_f64() - 1.0)
                };
                let value = match rng.below(1000) {
                    0 => [0.0, 1.0, 2.0, $T::MAX, $T::INFINITY, $T::NAN][rng.below(6) as usize],
                    1..400 => $T::from_bits(rng.next_u64() as _),
                    400..800 => scale(rng, -8.0, 11.0) as $T,
                    800..950 => (1.0 + scale(rng, -f64::from($T::MANTISSA_DIGITS), 0.0)) as $T,
                    _ => (scale(rng, 0.0, 40.0).round() * std::f64::consts::FRAC_PI_2) as $T,
                };
                let value = if value.is_subnormal() { 0.0 } else { value };
                // The product also makes a signalling NaN quiet.
                value * [1.0, -1.0][rng.below(2) as usize]
            }

            fn ulps_from(self, want: $T) -> f64 {
                let rank = |x: $T| i128::from(x.abs().to_bits()) * x.signum() as i128;
                match (self.is_nan(), want.is_nan()) {
                    (false, false) if self == 0.0 && want.is_subnormal() => 0.0,
                    (false, false) => rank(self).abs_diff(rank(want)) as f64,
                    (true, true) => 0.0,
                    _ => f64::INFINITY,
                }
            }
        }
    };
}

float!(f32);
float!(f64);
