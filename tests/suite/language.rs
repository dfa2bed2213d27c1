//! Statements, patterns, closures and helpers.

#![allow(clippy::redundant_closure, clippy::needless_late_init, clippy::manual_swap)]

use crate::support::*;
use std::cmp::{max, min};

fn numbers() -> Vec<u32> {
    random(70, 1, |r| r % 100)
}

each!(match_with_ranges_guards_and_alternatives, numbers(), |x: u32, i| -> u32 {
    const SPECIAL: u32 = 42;
    match (x[i], i % 3) {
        (SPECIAL | 7, _) => 1,
        (n @ 0..=9, k) | (n @ 90.., k) if k > 0 => n + k as u32,
        (n, 0) if matches!(n, 10..50 if n % 2 == 0) => 2,
        (.., 2) => 3,
        _ => 4,
    }
});

each!(let_else_if_let_and_chains, numbers(), |x: u32, i| -> u32 {
    'done: {
        let Some(next) = x.get(i + 1) else { break 'done 0 };
        if let Some(gap) = next.checked_sub(x[i])
            && gap > 10
            && let [first, .., last] = x[..=i + 1]
        {
            first + last + gap
        } else if let [only] = &x[..i] {
            *only
        } else {
            1
        }
    }
});

each!(labels_and_every_loop_form, numbers(), |x: u32, i| -> (u32, u32) {
    let (mut total, mut n) = (0, x[i]);
    'outer: for a in 0..n % 7 {
        let mut b = 0;
        while b < 9 {
            b += 1;
            match (a + b) % 5 {
                0 => continue 'outer,
                1 => continue,
                _ if total > 60 => break 'outer,
                _ => total += a * b,
            }
        }
    }
    while let Some(half) = n.checked_sub(30) {
        n = half;
    }
    let found = loop {
        n += 1;
        if n % 11 == 0 {
            break n * 2;
        }
    };
    (total, found)
});

each!(assignment_forms_and_their_order, numbers(), |x: u32, i| -> [u32; 4] {
    let (mut a, mut b, mut v) = (x[i], 1, [0; 4]);
    let late;
    (a, b) = (b, a);
    [v[0], _] = [a, b];
    late = if a < b { 2 } else { 3 };
    v[{
        a += 1;
        a as usize
    }] = {
        a += 1;
        a
    };
    b += {
        b *= 2;
        late
    };
    std::mem::swap(&mut a, &mut b);
    v[1] = std::mem::replace(&mut a, 5) + min(a, b) + max(a, x[0]);
    v
});

each!(closures_capture_borrow_and_move, numbers(), |x: u32, i| -> (u32, u32, u32) {
    let (mut calls, mut base) = (0, x[i]);
    let frozen = move |k: u32| base + k;
    base = 1000;
    let mut counted = |k: usize| {
        calls += 1;
        if k >= x.len() {
            return 0;
        }
        x[k] + base
    };
    let sum = counted(i) + counted(i + 5);
    (sum, calls, frozen(1))
});

each!(references_and_sub_slices, numbers(), |x: u32, i| -> [u32; 6] {
    let (mut left, mut right) = ([1, 2, 3], [4, 5, 6]);
    let (chosen, other) = if x[i] % 2 == 0 { (&mut left, &x[..3]) } else { (&mut right, &x[3..]) };
    chosen[i % 3] += other[1];
    chosen.swap(0, 2);
    let mut rest = &x[i..];
    while let [first, others @ ..] = rest {
        if *first > 80 {
            break;
        }
        rest = others;
    }
    let mut all = [rest.len() as u32; 6];
    let (front, back) = all.split_at_mut(3);
    front.copy_from_slice(&left);
    back[..2].copy_from_slice(&right[1..]);
    all[..i % 3].fill(x[..i].contains(&x[i]) as u32);
    all[2..].reverse();
    all
});

static SQUARES: [u16; 100] = {
    let (mut table, mut n) = ([0; 100], 0);
    while n < 100 {
        table[n] = (n * n) as u16;
        n += 1;
    }
    table
};
const STEPS: &[(i32, f64)] = &[(-1, 0.5), (0, f64::INFINITY), (2, -0.0)];

each!(constants_and_static_tables, numbers(), |x: u32, i| -> (u16, i32, f64) {
    let (step, weight) = STEPS[i % STEPS.len()];
    (SQUARES[x[i] as usize], step + i32::MIN / 2, weight * std::f64::consts::PI)
});

each!(array_map_and_from_fn, numbers(), |x: u32, i| -> [[f32; 3]; 2] {
    // SAFETY: `i` is an index of `x`.
    let own = unsafe { *x.get_unchecked(i) };
    let row: [u32; 3] = std::array::from_fn(|k| own * k as u32);
    [row.map(|v| v as f32), [row[i % 3]; 3].map(|v| f32::from(v as u16))]
});

each!(option_methods, numbers(), |x: u32, i| -> (Option<u32>, u32, bool) {
    let before = i.checked_sub(1).and_then(|k| x.get(k)).copied().filter(|v| *v > 20);
    let either = before.or((x[i] > 50).then(|| x[i] * 2)).map(|v| v + 1);
    (
        either,
        before.map_or(7, |v| v / 2) + x.first().unwrap() + either.unwrap_or_else(|| 9),
        before.is_some_and(|v| v < 60),
    )
});

#[gpu_fn]
fn twice(f: impl Fn(u32) -> u32, x: u32) -> u32 {
    f(f(x))
}

mod inner {
    use emu::prelude::*;

    #[gpu_fn]
    pub fn halve(x: u32) -> u32 {
        x / 2
    }

    #[gpu_fn]
    pub fn sort<T: GpuType + PartialOrd, const N: usize>(values: &mut [T; N]) {
        for end in 1..N {
            let mut at = end;
            while at > 0 && values[at - 1] > values[at] {
                values.swap(at - 1, at);
                at -= 1;
            }
        }
    }
}

#[gpu_fn]
fn gap_after(x: &[u32], at: usize) -> Option<u32> {
    if at == 3 {
        return None;
    }
    x.get(at + 1)?.checked_sub(*x.get(at)?)
}

#[gpu_fn]
fn odd_ones(x: &[u32]) -> impl Iterator<Item = u32> {
    x.iter().copied().filter(|v| v % 2 == 1)
}

each!(helpers_of_every_shape, numbers(), |x: u32, i| -> ([u32; 3], [u32; 4], Option<u32>, u32) {
    let mut sorted = [x[i], x[(i + 1) % x.len()], x[(i * 7) % x.len()], 50];
    inner::sort::<_, 4>(&mut sorted);
    let applied = [
        twice(|v| v + x[0], x[i]),
        twice(gpu_closure!(|v| v * 3), x[i]),
        twice(inner::halve, twice(u32::isqrt, x[i] << 8)),
    ];
    (applied, sorted, gap_after(x, i), odd_ones(&x[..i]).sum())
});

#[twin]
#[gpu_use]
fn with_the_function_s_closures(x: &[u32], step: u32) -> Vec<u32> {
    let bump = gpu_closure!(|v: u32| v + step);
    let look = |k: usize| bump(x[k]);
    let mut out = vec![0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        out[i] = twice(bump, look(i));
    }
    out
}

#[device_test]
fn closures_that_the_function_defines() {
    assert_twins!(with_the_function_s_closures(&numbers(), 3));
}

#[gpu_fn]
fn sort_row(row: &mut [u32]) {
    for end in 1..row.len() {
        let mut at = end;
        while at > 0 && row[at - 1] > row[at] {
            row.swap(at - 1, at);
            at -= 1;
        }
    }
}

#[twin]
#[gpu_use]
fn sort_rows(mut x: Vec<u32>, width: usize) -> Vec<u32> {
    #[gpu]
    for r in 0..x.len() / width {
        sort_row(&mut x[r * width..][..width]);
    }
    x
}

#[device_test]
fn a_helper_may_do_anything_within_the_iteration_s_own_slice() {
    assert_twins!(sort_rows(numbers(), 7));
}

#[twin]
#[gpu_use]
fn failing(x: &[u32], case: u32) {
    #[gpu]
    for i in 0..x.len() {
        let pair = (x[i], [Some(i as f32 / 4.0), None]);
        match case {
            0 => assert!(x[i] < 3),
            1 => assert_eq!(pair.0 % 4, i as u32, "at {i:>4}, {}", pair.1[0].unwrap()),
            2 if i == 3 => panic!("{pair:?} and {:e} and {{braces}}", -1.5f64),
            3 if i > 1 => unreachable!(),
            4 => _ = pair.1[i % 2].expect("the second is missing"),
            5 => _ = pair.1[i % 2].unwrap(),
            6 => assert_ne!(x[i], 7),
            7 => _ = x.chunks(i).count(),
            8 => [0; 2].copy_from_slice(&x[..i]),
            9 => _ = x[3..i].len(),
            _ => debug_assert!(x[i] < 3, "only in debug builds"),
        }
    }
}

#[test]
fn panics_and_assertions_give_their_formatted_messages() {
    for case in 0..10 + u32::from(cfg!(debug_assertions)) {
        assert_twins_panic!(failing(&[0, 1, 7, 9], case));
    }
}

each!(categories_of_floats, [0.0, -0.0, 1e-40, 1.0, f32::INFINITY, f32::NAN], |x: f32,
                                                                               i|
 -> (
    std::num::FpCategory,
    u8
) {
    let kind = match f64::from_bits(u64::from(x[i].to_bits()) << 32).classify() {
        std::num::FpCategory::Zero => 0,
        other if other == std::num::FpCategory::Subnormal => 1,
        _ => 2,
    };
    (x[i].classify(), kind)
});

#[twin]
#[gpu_use]
fn cases(mut text: Vec<u8>, mut words: Vec<[u8; 3]>) -> (Vec<u8>, Vec<[u8; 3]>) {
    #[gpu]
    for (i, word) in words.iter_mut().enumerate() {
        text[4 * i].make_ascii_uppercase();
        text[4 * i + 1..][..3].make_ascii_lowercase();
        let mut first = word[0];
        word.make_ascii_uppercase();
        first.make_ascii_lowercase();
        word[0] = first;
    }
    (text, words)
}

#[device_test]
fn bytes_change_case_in_place() {
    assert_twins!(cases(
        random(1200, 1, |r| r as u8),
        random(300, 2, |r| [r as u8, b'q', (r >> 8) as u8])
    ));
}
