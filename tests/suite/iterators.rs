//! Iterators, as the parallel loop and inside it.

use crate::support::*;

fn numbers() -> Vec<i32> {
    random(61, 1, |r| (r % 41) as i32 - 20)
}

each!(adaptors_that_pick_items, numbers(), |x: i32, i| -> [i32; 5] {
    let weigh = |total: i32, (k, v): (usize, &i32)| total + k as i32 * v;
    [
        x.iter().skip(i).step_by(3).enumerate().fold(0, weigh),
        x.iter().rev().take(i).enumerate().fold(0, weigh),
        x.iter().enumerate().rev().skip(2).take(i).fold(0, weigh),
        (-3..=x[i]).rev().step_by(2).zip(1..).map(|(a, b)| a * b).sum(),
        x[..i].iter().zip(&x[i..]).map(|(a, b)| a * b).sum(),
    ]
});

each!(adaptors_after_a_filter, numbers(), |x: i32, i| -> (usize, i32, Option<i32>, u32) {
    let mut calls = 0;
    let counted = x
        .iter()
        .map(|v| {
            calls += 1;
            v * 2
        })
        .skip(1)
        .take(i)
        .last();
    (
        x.iter().filter(|v| **v > x[i]).enumerate().skip(1).step_by(2).map(|(k, _)| k).sum(),
        x.iter()
            .cloned()
            .filter_map(|v| (v % 3 == 0).then_some(v / 3))
            .take(i)
            .take_while(|v| *v < 6)
            .sum(),
        counted,
        calls,
    )
});

each!(chunks_and_windows, numbers(), |x: i32, i| -> [i32; 3] {
    let size = i + 1;
    [
        x.chunks(size).map(|chunk| chunk[chunk.len() - 1]).sum(),
        x.chunks_exact(size).rev().fold(0, |total, chunk| total / 2 + chunk[0]),
        x.windows(size).filter(|window| window[0] < window[i]).count() as i32,
    ]
});

each!(consumers, numbers(), |x: i32, i| -> ([Option<i32>; 4], Option<usize>, [bool; 2], i64) {
    let (seen, own) = (&x[..i], x[i]);
    let mut total = 0;
    seen.iter().for_each(|v| total += i64::from(*v));
    let found = [
        seen.iter().copied().min(),
        seen.iter().max_by(|a, b| a.abs().cmp(&b.abs())).copied(),
        seen.iter().copied().min_by_key(|v| v % 5),
        seen.iter().find(|v| **v > own).copied().or(seen.iter().copied().reduce(i32::max)),
    ];
    let tests = [seen.iter().any(|v| *v == own), seen.iter().all(|v| *v < own)];
    (found, seen.iter().position(|v| *v < own), tests, total + [2, 3].into_iter().product::<i64>())
});

each!(float_folds_keep_rust_s_identities, [1.5f32, -2.0, f32::NAN, 4.0], |x: f32, i| -> [f32; 3] {
    [
        x[..i].iter().sum(),
        x[..i].iter().product(),
        x[..=i].iter().copied().fold(f32::NEG_INFINITY, f32::max),
    ]
});

#[twin]
#[gpu_use]
fn through_iterators(
    x: &[i32],
    y: &mut [i32],
    rows: &mut GpuVec<i32>,
    width: usize,
) -> (Vec<i32>, Vec<i32>) {
    #[gpu]
    for (k, (out, window)) in y.iter_mut().rev().zip(x.windows(2)).enumerate().skip(1) {
        *out += window[1] - window[0] + k as i32;
    }
    #[gpu]
    for (r, row) in rows.chunks_mut(width).enumerate() {
        for (cell, value) in row.iter_mut().zip(x) {
            *cell = value * r as i32;
        }
    }
    #[gpu]
    for i in (0..y.len()).step_by(3).filter(|i| x[*i] > 0) {
        y[i] = -y[i];
    }
    #[gpu]
    for value in &mut y[2..] {
        *value += 1;
    }
    (y.to_vec(), rows.to_vec())
}

#[device_test]
fn iterators_as_the_parallel_loop() {
    for (len, width) in [(60, 6), (100, 7), (3, 70)] {
        assert_twins!(through_iterators(
            &numbers(),
            &mut [5; 50],
            &mut GpuVec::filled(1, len),
            width
        ));
    }
}

#[twin]
#[gpu_use]
fn by_halves(mut all: Vec<(u32, u32)>, x: &[u32]) -> Vec<(u32, u32)> {
    let middle = all.len() / 2;
    let (first, second) = all.split_at_mut(middle);
    for part in first.chunks_mut(40) {
        #[gpu]
        for own in part {
            own.0 += 2;
        }
    }
    #[gpu]
    for (i, (x, own)) in x.iter().zip(second).enumerate() {
        *own = (*x, i as u32);
    }
    all
}

#[test]
fn a_slice_of_unseen_type_is_written_through_its_items() {
    assert_twins!(by_halves(random(130, 1, |r| (r, r)), &random(60, 2, |r| r)));
}

#[gpu_fn]
fn bump(own: &mut u32, by: usize) {
    *own += by as u32;
}

#[twin]
#[gpu_use]
#[allow(clippy::into_iter_on_ref)]
fn backwards(mut all: Vec<u32>, seen: &mut [u32]) -> (Vec<u32>, Vec<u32>) {
    let (first, rest) = all.split_at_mut(40);
    let (second, third) = rest.split_at_mut(40);
    #[gpu]
    for (i, own) in first.into_iter().rev().enumerate() {
        *own += i as u32;
    }
    #[gpu]
    for own in second.into_iter().rev().step_by(3).filter(|own| **own > 5) {
        *own = 0;
    }
    #[gpu]
    third.into_iter().rev().skip(2).for_each(|own| *own /= 2);
    #[gpu]
    for (i, own) in seen.into_iter().rev().enumerate() {
        bump(own, i);
    }
    (all, seen.to_vec())
}

#[test]
fn into_iter_lends_the_items_of_a_mutable_slice() {
    assert_twins!(backwards(random(130, 1, |r| r % 99), &mut [3; 70]));
}

each!(ranges_longer_than_a_32_bit_usize, [7, 1 << 32, (1 << 40) + 2], |x: u64, i| -> [u64; 6] {
    let end = x[i] + (1 << 32);
    [
        (x[i]..).zip(x).map(|(n, own)| n ^ own).sum(),
        x.iter().zip((0..end).rev()).map(|(own, n)| n ^ own).sum(),
        (0..end).rev().skip(2).enumerate().take(5).map(|(k, n)| n * k as u64).sum(),
        (2..=end).filter(|n| n % 3 == 0).take(4).sum(),
        (0..end).step_by(1 << 31).nth(2).unwrap_or(1),
        (0..=u32::MAX).rev().take(i + 1).map(u64::from).sum(),
    ]
});
