//! Counter-based random numbers.

use crate::{GpuType, gpu_fn};

/// Random numbers with the same bits on the host and on every device.
///
/// A generator costs nothing to make, so each iteration makes its own, with its index as the
/// stream:
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn add_noise(signal: &mut [f32], seed: u64) {
///     #[gpu]
///     for i in 0..signal.len() {
///         let mut rng = Rng::new(seed, i as u64);
///         signal[i] += rng.normal_f32();
///     }
/// }
///
/// let mut signal = [0.0; 100];
/// add_noise(&mut signal, 42);
/// assert_eq!(signal[7], Rng::new(42, 7).normal_f32());
/// ```
///
/// This is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
/// 1, 2, 3", 2011). The seed is its key; its counter is the number of a block of four words, and
/// then the stream. It is not for cryptography.
///
/// Under `#[gpu(fast_math)]` normal values may differ from the host's in their last bits. All else
/// is the same there too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, GpuType)]
pub struct Rng {
    seed: u64,
    stream: u64,
    next_block: u64,
    /// The rest of the last block, in the first `unused` places. The words move down as they are
    /// taken, because an array with a computed index would not stay in a GPU's registers.
    words: [u32; 3],
    unused: u32,
}

#[gpu_fn]
impl Rng {
    /// The start of one of a seed's 2⁶⁴ independent streams.
    ///
    /// ```
    /// # use emu::Rng;
    /// assert_ne!(Rng::new(42, 0).next_u32(), Rng::new(42, 1).next_u32());
    /// ```
    #[inline]
    pub fn new(seed: u64, stream: u64) -> Rng {
        Rng { seed, stream, next_block: 0, words: [0; 3], unused: 0 }
    }

    /// Words `4 * index` to `4 * index + 3` of a stream, without making those before them.
    ///
    /// ```
    /// # use emu::Rng;
    /// let mut rng = Rng::new(42, 0);
    /// assert_eq!(Rng::block(42, 0, 0), [(); 4].map(|()| rng.next_u32()));
    /// ```
    #[inline]
    pub fn block(seed: u64, stream: u64, index: u64) -> [u32; 4] {
        let [mut key0, mut key1] = halves(seed);
        let ([mut a, mut b], [mut c, mut d]) = (halves(index), halves(stream));
        for _ in 0..10 {
            let [low0, high0] = halves(u64::from(a).wrapping_mul(0xd251_1f53));
            let [low1, high1] = halves(u64::from(c).wrapping_mul(0xcd9e_8d57));
            (a, b, c, d) = (high1 ^ b ^ key0, low1, high0 ^ d ^ key1, low0);
            key0 = key0.wrapping_add(0x9e37_79b9);
            key1 = key1.wrapping_add(0xbb67_ae85);
        }
        [a, b, c, d]
    }

    /// The stream's next word.
    ///
    /// ```
    /// # use emu::Rng;
    /// assert_eq!(Rng::new(42, 0).next_u32(), Rng::block(42, 0, 0)[0]);
    /// ```
    #[inline]
    pub fn next_u32(&mut self) -> u32 {
        let mut words = [self.words[0], self.words[1], self.words[2], 0];
        if self.unused == 0 {
            words = Rng::block(self.seed, self.stream, self.next_block);
            self.next_block = self.next_block.wrapping_add(1);
        }
        self.words = [words[1], words[2], words[3]];
        self.unused = self.unused.wrapping_sub(1) % 4;
        words[0]
    }

    /// The next two words, low half first.
    ///
    /// ```
    /// # use emu::Rng;
    /// assert_eq!(Rng::new(42, 0).next_u64() as u32, Rng::new(42, 0).next_u32());
    /// ```
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        u64::from(self.next_u32()) | (u64::from(self.next_u32()) << 32)
    }

    /// Uniform in `0.0..1.0`: a multiple of 2⁻²⁴.
    ///
    /// ```
    /// # use emu::Rng;
    /// assert!((0.0..1.0).contains(&Rng::new(42, 0).next_f32()));
    /// ```
    #[inline]
    pub fn next_f32(&mut self) -> f32 {
        (self.next_u32() >> 8) as f32 * const { f32::EPSILON / 2.0 }
    }

    /// Uniform in `0.0..1.0`: a multiple of 2⁻⁵³.
    ///
    /// ```
    /// # use emu::Rng;
    /// assert!((0.0..1.0).contains(&Rng::new(42, 0).next_f64()));
    /// ```
    #[inline]
    pub fn next_f64(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 * const { f64::EPSILON / 2.0 }
    }

    /// Uniform in `0..bound`, without bias. It takes one word, and seldom more.
    ///
    /// ```
    /// # use emu::Rng;
    /// let die = 1 + Rng::new(42, 0).below(6);
    /// assert!((1..=6).contains(&die));
    /// ```
    ///
    /// # Panics
    ///
    /// If `bound` is zero.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        assert!(bound > 0, "no number is below a bound of zero");
        // Lemire's method, which divides only where the draw might be one of the surplus.
        loop {
            let (fraction, whole) = self.next_u32().carrying_mul(bound, 0);
            if fraction >= bound || fraction >= bound.wrapping_neg() % bound {
                return whole;
            }
        }
    }

    /// As [`below`](Rng::below), with two words a draw.
    ///
    /// ```
    /// # use emu::Rng;
    /// assert!(Rng::new(42, 0).below_u64(3 << 40) < 3 << 40);
    /// ```
    #[inline]
    pub fn below_u64(&mut self, bound: u64) -> u64 {
        assert!(bound > 0, "no number is below a bound of zero");
        loop {
            let (fraction, whole) = self.next_u64().carrying_mul(bound, 0);
            if fraction >= bound || fraction >= bound.wrapping_neg() % bound {
                return whole;
            }
        }
    }

    /// Normal, with mean 0 and variance 1: the first of [`normal_pair_f32`](Rng::normal_pair_f32).
    ///
    /// ```
    /// # use emu::Rng;
    /// assert_eq!(Rng::new(42, 0).normal_f32(), Rng::new(42, 0).normal_pair_f32()[0]);
    /// ```
    #[inline]
    pub fn normal_f32(&mut self) -> f32 {
        self.normal_pair_f32()[0]
    }

    /// Normal, with mean 0 and variance 1: the first of [`normal_pair_f64`](Rng::normal_pair_f64).
    ///
    /// ```
    /// # use emu::Rng;
    /// assert_eq!(Rng::new(42, 0).normal_f64(), Rng::new(42, 0).normal_pair_f64()[0]);
    /// ```
    #[inline]
    pub fn normal_f64(&mut self) -> f64 {
        self.normal_pair_f64()[0]
    }

    /// Two independent normal values for the cost of one, from two words. They lie within ±6.7.
    ///
    /// ```
    /// # use emu::Rng;
    /// let [x, y] = Rng::new(42, 0).normal_pair_f32();
    /// assert!(x.hypot(y) < 6.7);
    /// ```
    #[inline]
    pub fn normal_pair_f32(&mut self) -> [f32; 2] {
        single::box_muller(self.next_u32(), self.next_u32())
    }

    /// Two independent normal values for the cost of one, from four words. They lie within ±9.5.
    ///
    /// ```
    /// # use emu::Rng;
    /// let [x, y] = Rng::new(42, 0).normal_pair_f64();
    /// assert!(x.hypot(y) < 9.5);
    /// ```
    #[inline]
    pub fn normal_pair_f64(&mut self) -> [f64; 2] {
        double::box_muller(self.next_u64(), self.next_u64())
    }
}

#[gpu_fn]
#[inline]
fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

/// The Box–Muller transform for one float type.
///
/// `ln`, `sin` and `cos` differ between libraries, so it sums their Taylor series. Every operation
/// is correctly rounded, and no product meets a sum except in a `mul_add`, so nothing is left for
/// a device to fuse.
macro_rules! box_muller {
    ($module:ident, $float:ident, $unsigned:ident, $signed:ident, terms: $terms:literal) => {
        mod $module {
            use crate::gpu_fn;
            use std::$float::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const RANGE: $float = $unsigned::MAX as $float;

            /// The series of `4 atanh(x) / x`, `sin(x) / x` and `cos(x)` in powers of `x²`.
            const SERIES: [[$float; $terms]; 3] = {
                let (mut series, mut cosine, mut k) = ([[0.0; $terms]; 3], 1.0, 0);
                while k < $terms {
                    let odd = (2 * k + 1) as $float;
                    (series[0][k], series[1][k], series[2][k]) = (4.0 / odd, cosine / odd, cosine);
                    cosine /= -odd * (odd + 1.0);
                    k += 1;
                }
                series
            };

            #[gpu_fn]
            #[inline]
            pub fn box_muller(radial: $unsigned, angular: $unsigned) -> [$float; 2] {
                let radius = minus_twice_ln(radial | 1).sqrt();
                // The lowest two bits choose a quarter of the circle, and the rest an angle in it.
                let steps = ((angular & !3) | 2) as $signed;
                let angle = steps as $float * const { FRAC_PI_2 / RANGE };
                let sine = angle * sum(&SERIES[1], angle * angle);
                let cosine = sum(&SERIES[2], angle * angle);
                let cosine = if angular & 1 == 0 { cosine } else { -cosine };
                let [x, y] = if angular & 2 == 0 { [cosine, sine] } else { [sine, cosine] };
                // A plain product could fuse with the caller's sum.
                [radius.mul_add(x, 0.0), radius.mul_add(y, 0.0)]
            }

            /// `-2 ln(numerator / RANGE)`. With that fraction as `m / 2ᵏ` for an `m` near one, this
            /// is `2k ln(2) + 4 atanh((1 - m) / (1 + m))`.
            #[gpu_fn]
            #[inline]
            fn minus_twice_ln(numerator: $unsigned) -> $float {
                let bits = (numerator as $float).to_bits();
                let last_unscaled = const { (2.0 * FRAC_1_SQRT_2 * RANGE).to_bits() };
                let k = last_unscaled.wrapping_sub(bits) >> FRACTION_BITS;
                let shift = k.wrapping_sub($unsigned::BITS as $unsigned) << FRACTION_BITS;
                let m = $float::from_bits(bits.wrapping_add(shift));
                let ratio = (1.0 - m) / (1.0 + m);
                ratio.mul_add(sum(&SERIES[0], ratio * ratio), k as $float * const { 2.0 * LN_2 })
            }

            #[gpu_fn]
            #[inline]
            fn sum(series: &[$float; $terms], square: $float) -> $float {
                let mut sum = series[$terms - 1];
                for k in (0..$terms - 1).rev() {
                    sum = sum.mul_add(square, series[k]);
                }
                sum
            }
        }
    };
}

box_muller!(single, f32, u32, i32, terms: 5);
box_muller!(double, f64, u64, i64, terms: 10);
