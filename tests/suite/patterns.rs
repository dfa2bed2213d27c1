//! Slice patterns and the lengths that they see, guards, and borrows of temporaries.

#![allow(clippy::toplevel_ref_arg)]

use crate::support::*;

#[gpu_fn]
fn shortest_first(s: &[u32]) -> u32 {
    match s {
        [] => 0,
        [a] => *a,
        [a, b, ..] => a + b,
    }
}

#[gpu_fn]
fn longest_first(s: &[u32]) -> u32 {
    match s {
        [a, _, _, .., b] | [a, _, b] => a * b,
        [0, ..] => 5,
        [(1..), _] => 6,
        [] => 7,
        [a] => *a,
    }
}

const TWO: [u32; 2] = [1, 2];
const THREE: [u32; 3] = [1, 2, 30];
const FIVE: &[u32] = &[5, 6, 7, 8, 9];

each!(slice_patterns_see_a_literal_s_length, NUMBERS, |x: u32, i| -> [u32; 3] {
    [shortest_first(&[x[i], 1]), shortest_first(&[x[i]]), shortest_first(&[])]
});

each!(slice_patterns_may_be_longer_than_an_array, NUMBERS, |x: u32, i| -> [u32; 4] {
    let own = x[i];
    [longest_first(&[own, 1]), longest_first(&[own, 1, 2]), longest_first(&[]), longest_first(&TWO)]
});

each!(a_chosen_array_keeps_its_length, NUMBERS, |x: u32, i| -> [u32; 5] {
    let k: &[u32] = if x[i] > 0 { &TWO } else { &THREE };
    let own = [x[i]; 4];
    let other: &[u32] = match x[i] % 4 {
        0 => FIVE,
        1 => &own,
        2 => &THREE,
        _ => &TWO,
    };
    [k.len() as u32, k.iter().sum(), other.iter().sum(), other[other.len() - 1], longest_first(k)]
});

on_host!(literals_of_two_lengths_are_chosen_on_the_host, "chooses at run time", |x, i| {
    let k: &[u32] = if x[i] > 0 { &[1, 2] } else { &[3] };
    k.len() as u32
});

on_host!(a_reduction_to_other_arrays_runs_on_the_host, "`reduce` gives", |x, i| {
    let rows = [[x[i], 1], [2, 3], [4, 5]];
    rows.iter().reduce(|a, b| if a[0] > b[0] { &TWO } else { a }).unwrap()[1]
});

#[gpu_fn]
fn compared(a: &[u32], b: &[u32]) -> [bool; 4] {
    [a == b, a < b, a >= b, a.cmp(b).is_gt()]
}

each!(arrays_compare_by_length_too, NUMBERS, |x: u32, i| -> [[bool; 4]; 3] {
    [compared(&TWO, &THREE), compared(&[x[i], 2, 0], &[3, 2]), compared(&[], &[x[i]])]
});

each!(a_guard_is_tried_for_each_case, NUMBERS, |x: u32, i| -> (u32, bool, u32) {
    let first = match (x[i], 9) {
        (a, _) | (_, a) if a > 5 => a,
        _ => 0,
    };
    let nested = match ([x[i], 4], Some((1, x[i]))) {
        ([a, _] | [_, a], Some((b, _) | (_, b))) if (a + b) % 3 == 2 => a * 100 + b,
        _ => 0,
    };
    (first, matches!((x[i], 9), (a, _) | (_, a) if a == 9), nested)
});

each!(a_guard_has_its_effects_for_each_case, NUMBERS, |x: u32, i| -> (bool, u32) {
    let mut calls = 0;
    let mut is_second = || {
        calls += 1;
        calls == 2
    };
    (matches!((x[i], i), (0, _) | (_, 0..3) if is_second()), calls)
});

#[derive(Clone, Copy, GpuType)]
struct Tally {
    bins: [u32; 4],
}

#[gpu_fn]
impl Tally {
    fn new() -> Tally {
        Tally { bins: [1; 4] }
    }

    fn add(&mut self, value: u32) -> u32 {
        self.bins[value as usize % 4] += 1;
        self.bins[0]
    }
}

each!(patterns_borrow_from_temporaries, NUMBERS, |x: u32, i| -> [u32; 3] {
    let at = x[i] as usize % 4;
    let ref mut bins = [0u32; 4];
    bins[at] += 1;
    let matched = match Some(Tally::new()) {
        Some(ref mut tally) => tally.add(x[i]),
        None => 0,
    };
    let bump = |ref mut own: [u32; 4]| {
        own[at] += 1;
        own[0]
    };
    [bins[0], matched, bump([5; 4])]
});

each!(parts_of_temporaries_are_borrowed, NUMBERS, |x: u32, i| -> [u32; 4] {
    let (field, part) = (&mut Tally::new().bins, &mut [[2u32; 4]; 2][1]);
    field[x[i] as usize % 4] += 1;
    part[x[i] as usize % 4] += 1;
    [field[0], part[0], Tally::new().add(x[i]), (Tally::new(), 0).0.add(x[i])]
});
