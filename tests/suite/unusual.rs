//! Rust that few loops are written in, where running it symbolically could go wrong unnoticed.

#![allow(clippy::toplevel_ref_arg, clippy::iter_skip_next, clippy::suspicious_map)]

use crate::support::*;
use std::cmp::{self, Ordering};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Clone, Copy, PartialEq, Eq, GpuType)]
struct Digit(u32);

#[gpu_fn]
impl PartialOrd for Digit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[gpu_fn]
impl Ord for Digit {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0 % 10).cmp(&(other.0 % 10))
    }
}

each!(extremes_by_an_own_order, NUMBERS, |x: u32, i| -> [u32; 4] {
    let (a, b) = (Digit(x[i]), Digit(15));
    [a.max(b).0, cmp::max(a, b).0, a.min(b).0, cmp::min(b, a).0]
});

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

each!(searches_advance_an_iterator, NUMBERS, |x: u32, i| -> [u32; 4] {
    let mut it = x[i..].iter();
    let zero = it.position(|v| *v == 0).unwrap_or(9) as u32;
    let (left, second) = (it.len() as u32, it.nth(1).copied().unwrap_or(1));
    let mut odd = x.iter().enumerate().filter(|(_, v)| **v % 2 == 1);
    let _ = odd.any(|(k, _)| k >= i);
    [zero + 10 * left, second, it.sum(), odd.map(|(k, _)| k as u32).sum()]
});

each!(searches_advance_a_range, NUMBERS, |x: u32, i| -> [u32; 4] {
    let (mut open, mut closed, mut endless) = (0..x[i], 250..=u8::MAX, x[i]..);
    let _ = (open.find(|v| *v == 5), closed.all(|v| v - 250 != i as u8), endless.nth(i));
    [open.start, open.sum(), closed.count() as u32, endless.nth(1).unwrap()]
});

each!(adaptors_advance_what_they_borrow, NUMBERS, |x: u32, i| -> [u32; 3] {
    let mut it = x.iter().copied();
    let head = (&mut it).take(i).sum();
    [head, (&mut it).take_while(|v| *v > 0).sum(), it.sum()]
});

each!(a_loop_advances_what_it_borrows, NUMBERS, |x: u32, i| -> u32 {
    let mut it = x[i..].iter();
    for v in &mut it {
        if *v == 0 {
            break;
        }
    }
    it.sum()
});

on_host!(an_iterator_that_counts_is_advanced_on_the_host, "advances", |x, i| {
    let mut it = x.iter().filter(|v| **v > 0).take(4);
    let _ = it.any(|v| *v == x[i]);
    it.sum::<u32>()
});

on_host!(an_iterator_in_a_tuple_is_advanced_on_the_host, "advances", |x, i| {
    let mut both = (x.iter(), 1);
    let _ = both.0.any(|v| *v == x[i]);
    both.0.sum::<u32>() + both.1
});

panics!(code_follows_a_then_that_panics, |x, i| {
    let never: Option<u32> = (x[i] == 0).then(|| panic!("zero"));
    x[i] + never.map(|v| v + 1).unwrap_or(2)
});

panics!(code_follows_items_that_panic, |x, i| {
    let zeros = || x.iter().filter(|v| **v == 0).map(|_| -> u32 { panic!("zero") });
    let none = (0..(x[i] == 0) as u32).map(|_| -> u32 { panic!("zero") }).nth(i);
    x[i] + zeros().max().or(zeros().find(|v| *v > 1)).or(none).unwrap_or(1)
});

#[test]
#[allow(unused_assignments)]
fn a_move_closure_has_its_own_copy() {
    #[twin]
    #[gpu_use]
    fn bumped(x: &[u32]) -> (Vec<u32>, u32) {
        let (mut out, mut acc) = (vec![0; x.len()], 1u32);
        #[gpu]
        for i in 0..x.len() {
            let mut bump = move || {
                acc += x[i];
                acc
            };
            out[i] = bump() + bump();
        }
        (out, acc)
    }

    #[twin]
    #[gpu_use]
    fn before(x: &[u32]) -> (Vec<u32>, u32) {
        let (mut out, mut acc) = (vec![0; x.len()], 1u32);
        #[gpu]
        for i in 0..x.len() {
            let old = move || acc;
            acc += x[i];
            out[i] = old();
        }
        (out, acc)
    }

    assert_twins!(bumped(&NUMBERS));
    assert_twins!(before(&NUMBERS));
}

#[test]
fn a_move_closure_that_outlives_an_iteration_runs_on_the_host() {
    #[twin]
    #[gpu_use]
    fn running(x: &[u32]) -> (Vec<u32>, u32) {
        let (mut out, mut acc) = (vec![0; x.len()], 1u32);
        #[gpu]
        for (i, sum) in (0..x.len()).map(move |i| {
            acc += x[i];
            (i, acc)
        }) {
            out[i] = sum;
        }
        (out, acc)
    }

    assert_refused("`move` closure", || running(&NUMBERS), plain!(running(&NUMBERS)));
}

#[test]
fn a_chain_cannot_end_in_a_move_closure_that_changes_its_copy() {
    let function = quote::quote! {
        fn passed(x: &[u32], mut sum: u32) -> (Option<usize>, u32) {
            (gpu!(x.iter().position(move |v| { sum += v; sum > 9 })), sum)
        }
    };
    let expanded = emu_core::syntax::gpu_use(quote::quote!(), function).to_string();
    assert!(expanded.contains("remove `move`"), "{expanded}");
}

each!(a_copy_of_a_closure_has_its_own_state, NUMBERS, |x: u32, i| -> ([u32; 3], [u32; 2], u32) {
    let mut count = x[i];
    let mut next = move |_: usize| {
        count += 1;
        count
    };
    let mut copy = next;
    let sums =
        [next(0), copy(0), (0..3).map(next).sum::<u32>() + (0..2).map(&mut next).sum::<u32>()];
    (sums, std::array::from_fn(&mut next), next(0))
});

each!(signed_ranges_longer_than_their_type, NUMBERS, |x: u32, i| -> [Option<i64>; 3] {
    let end = x[i] as i64;
    [
        (i64::MIN..=end).rev().find(|v| v % 7 == 0),
        (i64::MIN..end).step_by(1 << 30).nth(3),
        (i64::MIN..=i64::MAX - end).rev().nth(1),
    ]
});

each!(ranges_of_every_number, NUMBERS, |x: u32, i| -> [Option<u64>; 2] {
    let all = || x[i] as u64..=u64::MAX;
    [all().rev().nth(i), all().rev().step_by(3).skip(i).find(|v| v % 2 == 0)]
});

#[cfg(target_pointer_width = "64")]
each!(long_steps_through_every_number, NUMBERS, |x: u32, i| -> [Option<u64>; 4] {
    let all = || x[i] as u64..=u64::MAX;
    [
        all().nth(usize::MAX),
        all().skip(usize::MAX - 40).max(),
        all().step_by(usize::MAX / 3).max(),
        Some((i64::MIN..x[i] as i64 * (1 << 57)).step_by(1 << 62).count() as u64),
    ]
});

#[test]
fn a_range_with_no_end_overflows() {
    #[twin]
    #[gpu_use]
    fn numbered(x: &[u32]) -> Vec<u8> {
        let mut out = vec![1; x.len()];
        #[gpu]
        for (own, k) in out.iter_mut().zip(0u8..) {
            *own = k;
        }
        out
    }

    define_run!(|x, i| { x[..=i].iter().zip(0u8..).map(|(v, k)| v + k as u32).sum::<u32>() });

    #[twin]
    #[gpu_use]
    fn sought(x: &[u32]) -> u32 {
        gpu!((0..x.len()).map(|i| (i as u8..).find(|k| k % 255 == 0).unwrap() as u32).sum())
    }

    assert_twins!(numbered(&[2; 255]));
    assert_twins!(run(&[2; 255]));
    for x in [&[2; 256][..], &[2; 300]] {
        // The twin's panic is located in std.
        assert_same(&on_device(|| outcome(|| numbered(x))).0, &outcome(|| plain!(numbered(x))));
        assert_same(&on_device(|| outcome(|| run(x))).0, &outcome(|| plain!(run(x))));
        assert_same(&on_device(|| outcome(|| sought(x))).0, &outcome(|| plain!(sought(x))));
    }
}

panics!(skipped_items_panic, |x, i| {
    x[1..4].iter().map(|v| 100 / v).skip(1).sum::<u32>() + x[i]
});

panics!(items_that_are_stepped_over_panic, |x, i| {
    x.iter().map(|v| 100 / v).step_by(2).enumerate().take(i).map(|(k, v)| k as u32 * v).sum::<u32>()
});

panics!(items_before_the_nth_panic, |x, i| { x.iter().map(|v| 100 / v).nth(6 + i).unwrap_or(1) });

panics!(counted_items_panic, |x, i| { x[..i].iter().map(|v| 100 / v).count() as u32 });

panics!(a_lone_item_s_key_panics, |x, i| { *x[i..=i].iter().min_by_key(|v| 100 / **v).unwrap() });

each!(items_that_std_never_asks_for_do_not_panic, NUMBERS, |x: u32, i| -> [u32; 3] {
    let shares = |from: usize, to: usize| x[from..to].iter().map(|v| 100 / v);
    [
        shares(2, 8).step_by(2).take(2).sum(),
        shares(1, 2).skip(1).take(i).sum(),
        shares(2, 8).nth(2).unwrap(),
    ]
});

#[test]
fn chains_panic_for_what_they_drop() {
    #[twin]
    #[gpu_use]
    fn skipped(x: &[u32]) -> u32 {
        gpu!(x.iter().map(|v| 100 / v).skip(1).sum())
    }

    #[twin]
    #[gpu_use]
    fn least(x: &[u32]) -> Option<u32> {
        gpu!(x.iter().copied().min_by_key(|v| 100 / v))
    }

    #[twin]
    #[gpu_use]
    fn most(x: &[u32]) -> Option<u32> {
        gpu!(x.iter().max_by_key(|v| 100 / **v)).copied()
    }

    assert_twins!(skipped(&[1, 2, 3]));
    assert_twins_panic!(skipped(&[0, 2, 3]));
    assert_twins_panic!(least(&[0]));
    assert_twins_panic!(most(&[0]));
}

#[gpu_fn]
fn tick(count: &mut u32) -> u32 {
    *count += 1;
    *count
}

each!(effects_that_a_closure_does_not_spell_out, NUMBERS, |x: u32, i| -> [u32; 4] {
    let (mut count, atomic) = (0, AtomicU32::new(0));
    let lent = &mut count;
    let sum = x.iter().map(|v| v * tick(lent)).skip(i).sum();
    let other = x.iter().map(|v| v * atomic.fetch_add(1, Relaxed)).step_by(i + 1).sum();
    [sum, count, other, atomic.load(Relaxed)]
});

each!(a_key_is_made_once_for_each_item, NUMBERS, |x: u32, i| -> ([Option<u32>; 2], u32) {
    let (mut calls, mut rng) = (0, emu::Rng::new(1, i as u64));
    let least = x[..i].iter().min_by_key(|v| (**v + tick(&mut calls)) % 5).copied();
    ([least, x.iter().copied().max_by_key(|_| rng.next_u32())], calls)
});

#[test]
fn a_chain_makes_a_key_once_for_each_item() {
    #[twin]
    #[gpu_use]
    fn counted(x: &[u32]) -> (Option<u32>, Option<u32>, u32, u32) {
        let (mut calls, mut total) = (0, 0);
        let least = gpu!(x.iter().copied().min_by_key(|v| {
            calls += 1;
            v % 5
        }));
        let most = gpu!(x.iter().max_by_key(|v| {
            total += **v;
            **v % 5
        }));
        (least, most.copied(), calls, total)
    }

    assert_twins!(counted(&NUMBERS));
    assert_twins!(counted(&[4]));
}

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

on_host!(an_array_beside_a_closure_is_changed_on_the_host, "changes an array", |x, i| {
    let mut both = (|v: u32| v + 1, [0u32; 4]);
    both.1[x[i] as usize % 4] += 1;
    (both.0)(both.1[0])
});
