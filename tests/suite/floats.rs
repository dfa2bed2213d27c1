//! Every operator, method and cast of the floats, and what drivers would do to their arithmetic.

use crate::support::*;
use crate::table::{BARE, LOOSE, UNFUSED, pairs};
use emu::__private::device_limited_to;
use emu_core::intrinsic::NativeTypes;
use half::f16;
use std::cmp::Ordering;

#[rustfmt::skip]
const SPECIAL: [f64; 10] =
    [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// Where drivers' own functions go wrong, and the limits of the integers.
#[rustfmt::skip]
const AWKWARD: [f64; 22] = [
    0.5, -0.5, 0.49999997, 2.5, -3.5, 1.0001, 0.99999, 10.0, 1e-6, 1e6, 1e10, 5e9, -1e19, 8388609.0,
    std::f64::consts::PI, 88.5, -80.0, 709.5, 255.5, -32769.0, 2147483648.0, 18446744073709551616.0,
];

/// Runs `check` with floats that are strict, if the driver can do that, and with ones that are hidden.
pub fn both_ways(check: impl Fn()) {
    check();
    LOOSE.install(check);
}

macro_rules! tests_of {
    ($module:ident, $T:ident, $U:ident, $lesser:ident) => {
        mod $module {
            use super::*;

            /// Whether they are within `ulps`, where a subnormal may have become zero.
            fn is_near(got: $T, want: $T, ulps: $U) -> bool {
                match (got.is_nan(), want.is_nan()) {
                    (false, false) if want.is_subnormal() && got == 0.0 => true,
                    (false, false) if want == 0.0 || want.is_infinite() => {
                        got.to_bits() == want.to_bits()
                    }
                    (false, false) => got.to_bits().abs_diff(want.to_bits()) <= ulps,
                    (got, want) => got == want,
                }
            }

            fn is_same(_: &str, got: $T, want: $T) -> bool {
                is_near(got, want, 0)
            }

            /// Between 1/256 and 256 in size, with all their bits in use.
            fn moderate(rng: &mut Rng) -> $T {
                ((2.0 * rng.next_f64() - 1.0) * (16.0 * rng.next_f64() - 8.0).exp2()) as $T
            }

            /// Pairs of edge values, and random ones from the whole range and from its middle.
            fn everywhere() -> Vec<($T, $T)> {
                let mut edges = vec![$T::MAX, $T::MIN, $T::MIN_POSITIVE, $T::EPSILON];
                edges.extend(SPECIAL.iter().chain(&AWKWARD).map(|x| *x as $T));
                let (mut inputs, mut rng) = (pairs(&edges, &edges), Rng::new(1, 0));
                for _ in 0..1000 {
                    inputs.push((moderate(&mut rng), moderate(&mut rng)));
                    let [a, b] = [(); 2].map(|()| $T::from_bits(rng.next_u64() as $U));
                    // Neither they nor `a as f32` nor `a % b` may be subnormal.
                    let flushes = (a as f32).is_subnormal() || (a % b).is_subnormal();
                    inputs.extend((a.is_normal() && b.is_normal() && !flushes).then_some((a, b)));
                }
                inputs
            }

            /// Operands from which no subnormal arises.
            fn triples() -> Vec<($T, $T, $T)> {
                let (special, mut rng) = (SPECIAL.map(|x| x as $T), Rng::new(2, 0));
                let edges = pairs(&pairs(&special, &special), &special);
                let random = (0..1000).map(|_| [(); 3].map(|()| moderate(&mut rng)).into());
                edges.into_iter().map(|((a, b), c)| (a, b, c)).chain(random).collect()
            }

            #[test]
            fn exact_operations_give_rust_s_bits() {
                let table = table! {
                    #[gpu()] |a: $T, b: $T| -> $T;
                    |value| value => [
                        a + b, a - b, a * b, a / b, a % b, -a, a / 3.0, a.sqrt(), a.recip(),
                        a.mul_add(b, 1.0), a.mul_add(b, -a), a.abs(), a.signum(), a.copysign(b),
                        a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even(), a.fract(),
                        a.div_euclid(b), a.rem_euclid(b), a.abs_sub(b), a.midpoint(b),
                        a.clamp(b, 2.0), a.clamp(0.0, 1.0), a.next_up(), a.next_down(),
                        a.to_degrees(), a.to_radians(), a.powi(2), a.powi(3),
                        if a < b { a } else { b }, if a >= b { a } else { b },
                        if a < 0.0 { 0.0 } else { a },
                        $T::from_bits(a.to_bits() ^ 1), $T::from_le_bytes(a.to_ne_bytes()),
                        $T::from_be_bytes(a.to_be_bytes()), a as f32 as $T,
                        a.to_bits() as $T, a.to_bits().cast_signed() as $T,
                    ]
                    // Which of two zeros these give is unspecified.
                    |value| value + 0.0 => [a.min(b), a.max(b), a.max(0.0), a.min(1.0).max(b)]
                };
                let check = || table.assert_agrees(&everywhere(), is_same);
                both_ways(check);
                $lesser.install(check);
            }

            #[test]
            fn comparisons_and_casts_are_rust_s() {
                let table = table! {
                    #[gpu()] |a: $T, b: $T| -> u64;
                    |value| value as u64 => [
                        a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b), !(a >= b),
                        a == a, a != a, a <= a, a.sqrt() == a.sqrt(), (0.0..1.0).contains(&a),
                        a.total_cmp(&b) as i8, a.partial_cmp(&b).map_or(2, |order| order as i8),
                        a.partial_cmp(&b) == Some(Ordering::Less), a.total_cmp(&b).is_ge(),
                        (a > b) as i32 - (a < b) as i32, i32::from(a > 0.0) - i32::from(a < 0.0),
                        if a < b { -1i32 } else if a > b { 1 } else { 0 },
                        (a.to_bits() > b.to_bits()) as i32 - (a.to_bits() < b.to_bits()) as i32,
                        a.to_bits().cmp(&b.to_bits()) as i32,
                        a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(),
                        $T::from_bits(a.to_bits() >> 9).is_subnormal(),
                        a.is_sign_positive(), a.is_sign_negative(), a.to_bits(), a.to_le_bytes()[3],
                        a as u8, a as u16, a as u32, a as u64, a as usize,
                        a as i8, a as i16, a as i32, a as i64, a as isize,
                        a.min(1.0) as u8, a.min(1.0) as u32, a.min(1.0) as i16, a.min(1.0) as i32,
                        // SAFETY: it is finite and in range.
                        unsafe { a.max(-1e3).min(1e3).to_int_unchecked::<i16>() },
                    ]
                };
                both_ways(|| table.assert_equal(&everywhere()));
                $lesser.install(|| table.assert_equal(&everywhere()));
            }

            #[test]
            fn other_functions_are_within_four_ulps() {
                let table = table! {
                    #[gpu()] |a: $T, b: $T| -> $T;
                    |value| value => [
                        a.exp(), a.exp2(), a.exp_m1(), a.ln(), a.ln_1p(), a.log(b), a.log2(),
                        a.log10(), a.powf(b), a.powf(2.0), a.powi(b as i8 as i32), a.cbrt(),
                        a.hypot(b), a.sin(), a.cos(), a.tan(), a.sin_cos().1, a.asin(), a.acos(),
                        a.atan(), a.atan2(b), a.sinh(), a.cosh(), a.tanh(), a.asinh(), a.acosh(),
                        a.atanh(),
                    ]
                };
                let check = || {
                    table.assert_agrees(&everywhere(), |_, got, want| is_near(got, want, 4));
                };
                both_ways(check);
                $lesser.install(check);
            }

            #[gpu_fn]
            fn plus(a: $T, b: $T) -> $T {
                a + b
            }

            #[gpu_fn]
            fn two_sum_error(a: $T, b: $T) -> $T {
                let sum = a + b;
                let b_part = sum - a;
                (a - (sum - b_part)) + (b - b_part)
            }

            /// The terms cycle through three values, so many times that the loop is not unrolled.
            #[gpu_fn]
            fn kahan(terms: [$T; 3], count: usize) -> [$T; 2] {
                let (mut sum, mut lost) = (0.5, 0.25);
                for k in 0..count {
                    let term = terms[k % 3] - lost;
                    let next = sum + term;
                    lost = (next - sum) - term;
                    sum = next;
                }
                [sum, lost]
            }

            /// The sign of `lost` alternates, or it would be an accumulation, free to be regrouped.
            #[gpu_fn]
            fn neumaier(terms: [$T; 3], count: usize) -> $T {
                let (mut sum, mut lost): ($T, $T) = (0.5, 0.25);
                for k in 0..count {
                    let (term, before) = (terms[k % 3], sum);
                    sum += term;
                    let is_larger = before.abs() >= term.abs();
                    let (large, small) = if is_larger { (before, term) } else { (term, before) };
                    lost = ((large - sum) + small) - lost;
                }
                sum + lost
            }

            #[test]
            fn algebra_is_not_applied() {
                let table = table! {
                    #[gpu()] |a: $T, b: $T, c: $T| -> $T;
                    |value| value => [
                        (a + b) - a, (a + b) - b, a - (a - b), (a - b) + b, (a + 1.0) - 1.0,
                        (a + b) + c, a + (b + c), (a + 0.1) + 0.2, (a + b) - (a + c), a + b + a + b,
                        (a + b + c) - (c + b + a), (a + b) - (a + b), (a + b) + (a + b),
                        (a - ((a + b) - ((a + b) - a))) + (b - ((a + b) - a)),
                        a - a, a + -a, a * 0.0, a + 0.0, 0.0 - a, a - 0.0, -(a - b), -(a + b) + a,
                        a * -1.0, (a * b) * c, a * (b * c), (a * 0.1) * 10.0, (a * b) * (a * b),
                        (a * 3.0) * (b * 7.0), (a + 0.1) * 3.0, (a + 1.0) * b, (1.0 - a) * b,
                        a / b * b, a * b / b, a / a, a / 0.0, a / b / c, a / c + b / c,
                        a.sqrt() * a.sqrt(), (a * a).sqrt(), (a - 1.0) * b,
                        (a + b).abs() - a, (a + b).max(c) - a + 0.0,
                        (a + b).clamp(-9.0, 9.0) - a, (a + b) as f32 as $T - a,
                        $T::from_bits((a + b).to_bits()) - a,
                        plus(a, b) - a, plus(plus(a, b), -a), two_sum_error(a, b),
                        { let sum = a + b; let back = sum - a; b - back },
                        { let mut sum = a; sum += b; sum -= a; sum },
                        { let mut sum = a; if c > 0.0 { sum += b; } sum - a },
                        { let sum = if c > 0.0 { a + b } else { a + c }; sum - a },
                        { let both = [a + b, a + c]; both[(c > 0.0) as usize] - a },
                        { let zero = if c > 0.0 { 0.0 } else { -0.0 }; a * zero },
                        { let mut factor = 0.0; if c > 0.0 { factor = b; } a * factor },
                        { let mut sum = 0.0; if c > 0.0 { sum = b; } sum + a },
                        // An accumulation may be regrouped, but its terms may not be taken apart.
                        {
                            let (terms, mut sum) = ([a + b, a - c, b, c], 0.0);
                            for k in 0..2 {
                                sum += terms[k] - terms[k + 2];
                            }
                            sum + 0.0
                        },
                        if a + b < a { b } else { c }, if a + c <= b + c { a } else { b },
                        if a + b == b + a { 1.0 } else { c }, if a > a + 1.0 { b } else { c },
                        if a - b >= 0.0 { a } else { b }, if a * a >= 0.0 { 1.0 } else { 2.0 },
                        if a * 3.0 < b * 3.0 { a } else { b }, if a + 0.1 < 0.3 { b } else { c },
                        if a > 0.0 { 0.0 } else { a }, if a * b < c { c } else { a * b },
                        a.min(1.0).max(0.0) + 0.0, a.abs().max(0.0), a.max(b).min(b) + 0.0,
                        (a + c).min(b + c) + 0.0, a.max(0.0).min(1.0) + 0.0,
                        (0.0 as $T).max((1.0 as $T).min(a)) + 0.0, a.min(2.0).max(-2.0),
                        { let both = [a.min(1.0), b]; both[(c > 0.0) as usize].max(0.0) + 0.0 },
                        (if c > 0.0 { a + b } else { b + a }) - (a + b),
                        (if c > 0.0 { a.sqrt() } else { (a * 1.0).sqrt() }) - a.sqrt(),
                        (if c > 0.0 { a.abs() } else { (-a).abs() }) - a.abs(),
                        (if c > 0.0 { 1e30 } else { a }) as u32 as $T, (a * 1e9) as i32 as $T,
                        (if c > 0.0 { $T::NAN } else { a }) as i64 as $T, (a * 1e9) as u64 as u8 as $T,
                        { let sum = a * b + 1.0; if sum <= sum && sum >= sum { 1.0 } else { c } },
                        { let sum = a * b + c; if sum <= sum && sum >= sum { 1.0 } else { c } },
                        if (a + b).partial_cmp(&c).is_some() { 1.0 } else { 2.0 },
                        if c.partial_cmp(&(a * b)).is_some() { 1.0 } else { 2.0 },
                        if a.min(b).partial_cmp(&c).is_some() { 1.0 } else { 2.0 },
                        if a.max(b).is_nan() { 1.0 } else { 2.0 },
                        kahan([a, b, c], 3)[1], kahan([a, b, c], 40)[0], kahan([a, b, c], 40)[1],
                        neumaier([a, b, c], 40),
                    ]
                };
                both_ways(|| table.assert_agrees(&triples(), is_same));
            }

            #[test]
            fn products_fuse_with_sums_at_most() {
                // Each value comes with the two products that it is the sum of.
                let table = table! {
                    #[gpu()] |a: $T, b: $T, c: $T| -> ($T, [$T; 4]);
                    |value| value => [
                        (a * b + c, [a, b, c, 1.0]), (a * b + a * c, [a, b, a, c]),
                        (a * b - c * b, [a, b, -c, b]), (a * b + a, [a, b, a, 1.0]),
                        (a * 0.1 + a, [a, 0.1, a, 1.0]), (a - a * 0.9, [a, -0.9, a, 1.0]),
                        (a * 0.1 + a * 0.7, [a, 0.1, a, 0.7]), (a * b - a * b, [a, b, -a, b]),
                        (a * b * c + a, [a * b, c, a, 1.0]),
                        ((a + b) + (a + b) * c, [a + b, c, a + b, 1.0]),
                        { let mut x = a; if c > 0.0 { x = b; } (x * 0.1 + x, [x, 0.1, x, 1.0]) },
                    ]
                };
                both_ways(|| {
                    table.assert_agrees(&triples(), |_, (got, _), (want, [a, b, c, d])| {
                        let allowed = [want, a.mul_add(b, c * d), c.mul_add(d, a * b)];
                        allowed.into_iter().any(|want| is_near(got, want, 0))
                    })
                });
            }

            #[test]
            fn exact_mode_fuses_and_regroups_nothing() {
                let table = table! {
                    #[gpu(exact)] |a: $T, b: $T, c: $T| -> $T;
                    |value| value => [
                        a * b + c, c - a * b, a * b + a * c, a * b - a * b, -(a * b) + c,
                        a * 0.1 + a, (a + b) * c, (a + 1.0) * b, (a * b) * c, (a + b) - a,
                        a * 0.0, a + 0.0, a - a,
                        a / b + c, (a * a + b * b).sqrt(), a.powi(2) + c, (a * b).abs() + c,
                        (a * b).max(c) + a + 0.0, (a * b).clamp(-9.0, 9.0) + c, plus(a * b, c),
                        { let product = a * 4097.0; product - (product - a) },
                        { let mut x = c; for _ in 0..40 { x = x * 0.3 + b; } x },
                        { let mut sum = 0.0; for k in 0..9 { sum += a * k as $T; } sum },
                        { let mut sum = a; for _ in 0..40 { sum += b; sum += c; } sum },
                        { let mut sum = 0.0; for _ in 0..(c as u8 % 4) { sum += a; } sum },
                        [a, b, c].iter().map(|x| x * x).sum::<$T>(),
                    ]
                };
                both_ways(|| table.assert_agrees(&triples(), is_same));
            }

            #[test]
            fn fast_math_is_close_on_ordinary_values() {
                let table = table! {
                    #[gpu(fast_math)] |a: $T, b: $T| -> $T;
                    |value| value => [
                        a * b + a, -a / b, (a + 4.0) % 2.0, a.recip(), a.sqrt(), a.mul_add(b, a),
                        (a - b).abs(), a.min(b), a.max(b), a.clamp(0.3, 0.6), a.hypot(b), a.cbrt(),
                        (a * 8.0).floor(), (a * 8.0).ceil(), (a * -8.0).trunc(), (a * -8.0).fract(),
                        (a * 8.0).round(), (a * 8.0).round_ties_even(),
                        a.exp(), a.exp2(), a.ln(), a.log2(), a.log10(), a.log(b), a.powf(b),
                        a.sin(), a.cos(), a.tan(), a.asin(), a.acos(), a.atan(), a.atan2(-b),
                        a.sinh(), a.cosh(), a.tanh(), (a * 1e3).tanh(), a.asinh(),
                        (a + 1.0).acosh(), a.atanh(),
                    ]
                    |truth| $T::from(truth) => [a == b, a != b, a < b, a <= b, a > b, a >= b]
                };
                let values = [0.1, 0.2, 0.35, 0.55, 0.7, 0.9];
                table.assert_agrees(&pairs(&values, &values), |_, got, want| {
                    (got - want).abs() <= 1e-3 * want.abs().max(1.0)
                });
            }
        }
    };
}

tests_of!(single, f32, u32, BARE);
tests_of!(double, f64, u64, UNFUSED);

#[twin]
#[gpu_use]
fn through_memory(x: &[f32], mut y: Vec<[f32; 2]>, last: usize) -> Vec<[f32; 2]> {
    #[gpu]
    for i in 0..x.len() {
        y[i][last] = x[i] + 1e6;
        y[i][last.max(1)] -= 1e6;
        if x[i] > 0.0 {
            y[i][0] = x[i] + 1e6;
            y[i][0] += 0.01;
        } else {
            y[i][0] = 1e6 - x[i];
        }
        y[i][0] -= 1e6;
    }
    y
}

#[test]
fn algebra_is_not_applied_across_a_store() {
    let x = random(300, 1, |r| r as f32 / 1e6 - 8.0);
    assert_twins!(through_memory(&x, vec![[0.0; 2]; 300], 1));
}

#[test]
fn integers_round_to_f64_as_in_rust() {
    let table = table! {
        #[gpu()] |a: u64| -> f64;
        |value| value as f64 => [
            a, a as i64, a as u32, a as i32, a as u16, a as i16, a as u8, a as i8,
        ]
    };
    let edges = [0, 1, (1 << 53) + 1, (1 << 53) + 3, (1 << 63) + 1025, 1 << 63, u64::MAX];
    table.assert_equal(&edges.map(|a| (a,)));
}

#[test]
fn casts_saturate_on_a_device_that_lacks_only_64_bit_integers() {
    let table = table! {
        #[gpu()] |a: f32| -> u64;
        |value| value as u64 => [a as u64, a as i64, (a * 1e20) as u64, (a * 1e20) as i64]
    };
    let values: Vec<_> = SPECIAL.iter().chain(&AWKWARD).map(|a| (*a as f32,)).collect();
    device_limited_to(NativeTypes { int64: false, ..NativeTypes::ALL })
        .install(|| table.assert_equal(&values));
}

#[test]
fn every_f16_widens_and_every_tie_rounds_as_on_the_host() {
    #[twin]
    #[gpu_use]
    fn run(all: &[f16]) -> Vec<u16> {
        let mut out = vec![[f16::ZERO; 4]; all.len() - 1];
        #[gpu(exact)]
        for i in 0..out.len() {
            let tie = (all[i].to_f32() + all[i + 1].to_f32()) * 0.5;
            out[i] = [tie, tie.next_up(), tie.next_down(), tie * 3.0].map(f16::from_f32);
        }
        out.as_flattened().iter().map(|own| if own.is_nan() { 1 } else { own.to_bits() }).collect()
    }

    let all: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    both_ways(|| _ = assert_twins!(run(&all)));
}

#[test]
fn f16_is_the_half_crate_s() {
    let table = table! {
        #[gpu()] |a: f16, b: f16| -> u32;
        |value| u32::from(if value.is_nan() { f16::NAN } else { value }.to_bits()) => [
            a + b, a - b, a * b, a / b, a % b, -a, a * b + a, (a + b) - a, a - a, a * f16::ZERO,
            a.signum(), a.copysign(b), a.min(b), a.max(b), a.clamp(b, f16::ONE),
            f16::from_f32(a.to_f32() * 1.001), f16::from_f32(f32::from(a) * f32::from(b)),
            f16::from_bits(a.to_bits() ^ 1), f16::from_be_bytes(a.to_le_bytes()),
            f16::from(a.to_bits() as u8),
        ]
        |value| value as u32 => [
            a == b, a != b, a < b, a <= b, a > b, a >= b, a.total_cmp(&b),
            a.partial_cmp(&b).map_or(2, |order| order as i8), a.is_nan(), a.is_infinite(),
            a.is_finite(), a.is_normal(), a.is_sign_positive(), a.is_sign_negative(),
        ]
    };
    let mut values = vec![f16::MAX, f16::MIN_POSITIVE, f16::MIN_POSITIVE_SUBNORMAL, f16::EPSILON];
    values.extend(SPECIAL.map(f16::from_f64));
    values.extend(random(30, 1, |r| f16::from_bits(r as u16 & 0xfbff)));
    both_ways(|| table.assert_equal(&pairs(&values, &values)));
    BARE.install(|| table.assert_equal(&pairs(&values, &values)));
}
