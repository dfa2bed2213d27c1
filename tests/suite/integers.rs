//! Every operator, method and cast of the integers and `bool`, and their panics.

use crate::support::*;
use crate::table::{BARE, pairs};

/// Every pair of values at which something changes for a type of this many bits.
fn edges<T: Copy>(bits: u32, truncate: fn(i128) -> T) -> Vec<(T, T)> {
    let (width, half, root) = (i128::from(bits), 1 << (bits - 1), 1 << (bits / 2));
    let small = [0, 1, 2, 3, 10, 100, width - 1, width, -1, -2, -7];
    let large = [root - 1, root, root + 1, -root / 2, half - 1, half, half + 1];
    let mixed = [0x9e37_79b9_7f4a_7c15, 0x0123_4567_89ab_cdef];
    let values = Vec::from_iter([&small[..], &large, &mixed].concat().into_iter().map(truncate));
    pairs(&values, &values)
}

/// What all integers have, and then the lists for their signedness.
macro_rules! integer_table {
    ($T:ident, $a:ident, $b:ident, [$($value:tt)*], [$($option:tt)*], [$($flagged:tt)*]) => {
        table! {
            #[gpu()] |$a: $T, $b: $T| -> (u64, bool);
            |value| (value as u64, false) => [
                $a + $b, $a - $b, $a * $b, $a / $b, $a % $b, !$a, $a & $b, $a | $b, $a ^ $b,
                $a << $b, $a >> $b, $a << ($b as i8), $a >> ($b as u64), $a / 7, $a % 8,
                $a == $b, $a != $b, $a < $b, $a <= $b, $a > $b, $a >= $b, $a.cmp(&$b) as i8,
                ($a > $b) as i32 - ($a < $b) as i32, $a.min($b), $a.max($b), $a.clamp($b, 100),

                // Forms for which drivers have instructions of their own.
                if $a > $b { $a - $b } else { 0 }, if $a < $b { 0 } else { $a.wrapping_sub($b) },
                if $a >= 7 { $a - 7 } else { 0 }, if $a > 0 { $a - 1 } else { 0 },
                $a.max($b).wrapping_sub($b), $a.wrapping_sub($a.min($b)), $a.max(7) - 7,
                if $a >= $b { $a.wrapping_sub($b) } else { $a },
                if $a > $b { $a.wrapping_sub($b) } else { $b.wrapping_sub($a) },
                if $a.wrapping_add($b) < $a { $T::MAX } else { $a.wrapping_add($b) },
                if $a < $b { 0 } else { $a.wrapping_add($b.wrapping_neg()) },
                if $a == 0 { 0 } else { $a.wrapping_sub(1) }, if 0 != $a { $a - 1 } else { 0 },
                $a.saturating_sub(1), $a.checked_sub(1).unwrap_or(0),
                if $a > 6 { $a.wrapping_add(!6) } else { 0 },
                if $a < $b { $a } else { $b }, $a.checked_add($b).unwrap_or($T::MAX),
                ($a << 3) | ($a >> ($T::BITS - 3)),

                $a as u8, $a as u16, $a as u32, $a as usize, $a as i8, $a as i16, $a as i32,
                $a as isize, ($a as f32).to_bits(),

                $a.midpoint($b), $a.abs_diff($b), $a.div_euclid($b), $a.rem_euclid($b),
                $a.pow($b as u32), $a.isqrt(), $a.ilog($b), $a.ilog2(), $a.ilog10(),

                $a.count_ones(), $a.count_zeros(), $a.leading_zeros(), $a.leading_ones(),
                $a.trailing_zeros(), $a.trailing_ones(), $a.reverse_bits(), $a.swap_bytes(),
                $a.rotate_left($b as u32), $a.rotate_right($b as u32),
                $a.unbounded_shl($b as u32), $a.unbounded_shr($b as u32),
                $a.to_be(), $a.to_le(), $T::from_be($a), $T::from_le($a), $a.to_le_bytes()[0],
                $T::from_le_bytes($a.to_be_bytes()), $T::from_be_bytes($a.to_ne_bytes()),
                $T::from_ne_bytes($a.to_le_bytes()),

                $a.wrapping_add($b), $a.wrapping_sub($b), $a.wrapping_mul($b), $a.wrapping_neg(),
                $a.wrapping_div($b), $a.wrapping_rem($b), $a.wrapping_pow($b as u32),
                $a.wrapping_div_euclid($b), $a.wrapping_rem_euclid($b),
                $a.wrapping_shl($b as u32), $a.wrapping_shr($b as u32),

                $a.saturating_add($b), $a.saturating_sub($b), $a.saturating_mul($b),
                $a.saturating_div($b), $a.saturating_pow($b as u32),

                $a.strict_add($b), $a.strict_sub($b), $a.strict_mul($b), $a.strict_neg(),
                $a.strict_div($b), $a.strict_rem($b), $a.strict_pow($b as u32),
                $a.strict_div_euclid($b), $a.strict_rem_euclid($b),
                $a.strict_shl($b as u32), $a.strict_shr($b as u32),

                // SAFETY: none of the operands is large enough to overflow.
                unsafe { ($a & 7).unchecked_mul($b & 7).unchecked_add(5).unchecked_sub($b & 3) },
                // SAFETY: both counts are below eight.
                unsafe { $a.unchecked_shl($b as u32 & 7).unchecked_shr(3) },
                $($value)*
            ]
            |option| (option.unwrap_or(0) as u64, option.is_some()) => [
                $a.checked_add($b), $a.checked_sub($b), $a.checked_mul($b), $a.checked_neg(),
                $a.checked_div($b), $a.checked_rem($b), $a.checked_pow($b as u32),
                $a.checked_div_euclid($b), $a.checked_rem_euclid($b),
                $a.checked_shl($b as u32), $a.checked_shr($b as u32),
                $a.checked_ilog($b), $a.checked_ilog2(), $a.checked_ilog10(),
                $($option)*
            ]
            |(value, flag)| (value as u64, flag) => [
                $a.overflowing_add($b), $a.overflowing_sub($b), $a.overflowing_mul($b),
                $a.overflowing_div($b), $a.overflowing_rem($b), $a.overflowing_pow($b as u32),
                $a.overflowing_div_euclid($b), $a.overflowing_rem_euclid($b), $a.overflowing_neg(),
                $a.overflowing_shl($b as u32), $a.overflowing_shr($b as u32),
                $($flagged)*
            ]
        }
    };
}

macro_rules! unsigned_table {
    ($T:ident, $S:ident) => {
        integer_table!(
            $T,
            a,
            b,
            [
                a.cast_signed(),
                a.div_ceil(b),
                a.is_multiple_of(b),
                a.next_multiple_of(b),
                a.is_power_of_two(),
                a.next_power_of_two(),
                a.wrapping_add_signed(b as $S),
                a.wrapping_sub_signed(b as $S),
                a.saturating_add_signed(b as $S),
                a.saturating_sub_signed(b as $S),
                a.strict_add_signed(b as $S),
                a.strict_sub_signed(b as $S),
                a.carrying_mul(b, a).0,
                a.carrying_mul(b, a).1,
                a.carrying_mul_add(b, b, a).1,
            ],
            [
                a.checked_add_signed(b as $S),
                a.checked_sub_signed(b as $S),
                a.checked_signed_diff(b),
                a.checked_next_multiple_of(b),
                a.checked_next_power_of_two(),
            ],
            [
                a.overflowing_add_signed(b as $S),
                a.overflowing_sub_signed(b as $S),
                a.carrying_add(b, a & 1 == 0),
                a.borrowing_sub(b, a & 1 == 0),
            ]
        )
    };
}

macro_rules! signed_table {
    ($T:ident, $U:ident) => {
        integer_table!(
            $T,
            a,
            b,
            [
                -a,
                a.abs(),
                a.signum(),
                a.unsigned_abs(),
                a.cast_unsigned(),
                a.is_positive(),
                a.is_negative(),
                a.wrapping_abs(),
                a.saturating_abs(),
                a.saturating_neg(),
                a.strict_abs(),
                a.wrapping_add_unsigned(b as $U),
                a.wrapping_sub_unsigned(b as $U),
                a.saturating_add_unsigned(b as $U),
                a.saturating_sub_unsigned(b as $U),
                a.strict_add_unsigned(b as $U),
                a.strict_sub_unsigned(b as $U),
                // SAFETY: an odd number is not `MIN`.
                unsafe { (a | 1).unchecked_neg() },
            ],
            [
                a.checked_abs(),
                a.checked_isqrt(),
                a.checked_add_unsigned(b as $U),
                a.checked_sub_unsigned(b as $U),
            ],
            [
                a.overflowing_abs(),
                a.overflowing_add_unsigned(b as $U),
                a.overflowing_sub_unsigned(b as $U),
            ]
        )
    };
}

macro_rules! tests {
    ($($name:ident: $table:ident($T:ident, $other:ident) $(and $device:ident)?;)*) => {$(
        #[test]
        fn $name() {
            let (table, inputs) = ($table!($T, $other), edges($T::BITS, |wide| wide as $T));
            table.assert_equal(&inputs);
            $($device.install(|| table.assert_equal(&inputs));)?
        }
    )*};
}

tests! {
    u8_is_rust_s: unsigned_table(u8, i8);
    u16_is_rust_s: unsigned_table(u16, i16);
    u32_is_rust_s: unsigned_table(u32, i32);
    u64_is_rust_s_native_and_emulated: unsigned_table(u64, i64) and BARE;
    usize_is_rust_s: unsigned_table(usize, isize);
    i8_is_rust_s: signed_table(i8, u8);
    i16_is_rust_s: signed_table(i16, u16);
    i32_is_rust_s: signed_table(i32, u32);
    i64_is_rust_s_native_and_emulated: signed_table(i64, u64) and BARE;
    isize_is_rust_s: signed_table(isize, usize);
}

#[test]
fn narrower_types_meet_emulated_ones() {
    let table = table! {
        #[gpu()] |a: i32, b: i32| -> u64;
        |value| value as u64 => [
            a, a as u32, a as i8, a as u8, a as i16, a as u16, a < b, i64::from(a) * i64::from(b),
            a << (b as i64), a.saturating_mul(b), (a as u32).carrying_mul(b as u32, 1).1,
        ]
    };
    BARE.install(|| table.assert_equal(&edges(32, |wide| wide as i32)));
}

#[test]
fn bytes_are_classified_as_text() {
    let table = table! {
        #[gpu()] |a: u8| -> u8;
        |value| value as u8 => [
            a.is_ascii(), a.is_ascii_alphabetic(), a.is_ascii_alphanumeric(), a.is_ascii_control(),
            a.is_ascii_digit(), a.is_ascii_graphic(), a.is_ascii_hexdigit(), a.is_ascii_lowercase(),
            a.is_ascii_punctuation(), a.is_ascii_uppercase(), a.is_ascii_whitespace(),
            a.to_ascii_lowercase(), a.to_ascii_uppercase(), a.eq_ignore_ascii_case(&(a ^ 0x20)),
        ]
    };
    table.assert_equal(&Vec::from_iter((0..=255).map(|byte| (byte,))));
}

#[test]
fn bool_is_rust_s() {
    let table = table! {
        #[gpu()] |a: bool, b: bool| -> i64;
        |value| value as i64 => [
            !a, a & b, a | b, a ^ b, a && b, a || b, a == b, a != b, a < b, a <= b, a > b, a >= b,
            a.min(b), a.max(b), a.clamp(b, a), a.cmp(&b), a as u8, a as i16, usize::from(a),
            f32::from(a), a.then_some(3u8).unwrap_or(4), a.then(|| b as u8).unwrap_or(4),
        ]
    };
    table.assert_equal(&pairs(&[false, true], &[false, true]));
}

#[device_test]
fn division_by_constants() {
    type Quotients = ([u64; 8], [i64; 6], [f32; 2]);
    #[twin]
    #[gpu_use]
    fn run(x: &[u64]) -> Vec<Quotients> {
        let mut out = vec![([0; 8], [0; 6], [0.0; 2]); x.len()];
        #[gpu]
        for (own, &v) in out.iter_mut().zip(x) {
            let (signed, float) = (v as i64, v as i32 as f32);
            *own = (
                [
                    v / 2 + 5,
                    v % 8,
                    v / 3,
                    v / 7,
                    v % 86_400,
                    v / u64::MAX,
                    v / (1 << 63 | 1),
                    v % 1_000_000_007,
                ],
                [
                    signed / 2,
                    signed % 4,
                    signed / 7,
                    signed % 1_000_003,
                    signed / i64::MAX,
                    signed / -3,
                ],
                [float / 4.0, float / -0.125 + float / 3.0],
            );
        }
        out
    }
    let edges = [0, 1, 6, 7, 86_399, 86_400, 1 << 63, 1 << 63 | 1, i64::MAX as u64];
    let mut x = random(2000, 1, |r| u64::from(r).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (r % 64));
    x.extend(edges.into_iter().flat_map(|edge| [edge, !edge, edge.wrapping_neg()]));
    assert_twins!(run(&x));
}

#[device_test]
fn doubles_over_powers_of_two() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f64]) -> Vec<[f64; 2]> {
        gpu!(x.iter().map(|v| [v / 1024.0, v / -0.25]).collect())
    }
    assert_twins!(run(&[0.0, -0.0, 1.0 / 3.0, -7e300, f64::MAX, f64::INFINITY, f64::NAN]));
}

#[device_test]
fn a_divisor_that_an_inner_loop_leaves_alone() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u64]) -> Vec<[u64; 4]> {
        let mut out = vec![[0; 4]; x.len() * x.len()];
        #[gpu]
        for (i, row) in out.chunks_mut(x.len()).enumerate() {
            let (divisor, mut k) = (x[i], 0);
            while k < x.len() && divisor != 0 {
                let (a, b) = (x[k] as i64, divisor as i64);
                let signed = if a == i64::MIN && b == -1 { [0; 2] } else { [a / b, a % b] };
                row[k] = [x[k] / divisor, x[k] % divisor, signed[0] as u64, signed[1] as u64];
                k += 1;
            }
        }
        out
    }
    let edges = [0u64, 1 << 31, 1 << 32, 1 << 63]
        .map(|own| [-2, -1, 0, 1, 2, 3].map(|by| own.wrapping_add_signed(by)));
    let x = [
        edges.as_flattened(),
        &random(40, 1, |r| u64::from(r).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (r % 64)),
    ]
    .concat();
    let (_, seen) = emu::__private::dispatches(|| assert_twins!(run(&x)));
    assert!(seen[0].wgsl.contains("mul_high_u64"), "it divides at each pass");
    crate::table::BARE.install(|| assert_twins!(run(&x)));
}

panics!(a_divisor_of_zero_in_an_inner_loop, |x, i| {
    let divisor = u64::from(x[i]) << 20;
    x.iter().map(|v| x[((u64::from(*v) << 35) % divisor % 4) as usize]).max().unwrap_or(0)
});

panics!(one_of_several_neighbours_is_out_of_bounds, |x, i| {
    let at = x[i] as usize % 7 % 6 + usize::from(x[i] > 0);
    x[at] + x[at.wrapping_sub(1)] + x[at + 1]
});
