//! Code whose meaning turns on what is a reference, on what is in scope, or on which trait std asks.

#![allow(clippy::derive_ord_xor_partial_ord, clippy::needless_borrow, clippy::toplevel_ref_arg)]

use crate::support::*;
use std::cmp::Ordering;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

const NUMBERS: [u32; 3] = [3, 0, 7];

#[gpu_fn]
fn take(slot: &mut Option<u32>) -> u32 {
    let v = slot.expect("full");
    *slot = None;
    v + 1
}

each!(expect_copies_through_a_reference, NUMBERS, |x: u32, i| -> u32 { take(&mut Some(x[i])) });

each!(expect_copies_from_an_item, [Some(3u32), Some(7)], |x: Option<u32>, i| -> u32 {
    x.iter().map(|o| o.expect("full")).fold(i as u32, |_, v| v)
});

#[gpu_fn]
fn step(s: &mut (u32, u32)) {
    let old = *s;
    s.0 = old.1;
    s.1 = old.0 + old.1;
}

#[gpu_fn]
fn advance(mut s: &mut (u32, u32)) {
    step(&mut s);
    let lent = &mut s;
    step(lent);
}

each!(a_reference_to_a_mut_binding_is_coerced, NUMBERS, |x: u32, i| -> [(u32, u32); 2] {
    let mut a = [(x[i], 1), (2, x[i])];
    advance(&mut a[0]);
    for mut p in a.iter_mut() {
        step(&mut p);
    }
    a
});

#[gpu_fn]
fn skip_one(rest: &mut &[u32]) {
    *rest = &rest[1..];
}

#[gpu_fn]
fn point<'a>(at: &mut &'a u32, to: &'a u32) {
    *at = to;
}

each!(a_reference_to_a_mut_binding_can_repoint_it, NUMBERS, |x: u32, i| -> u32 {
    let (mut rest, mut at) = (&x[1..], &x[0]);
    skip_one(&mut rest);
    point(&mut at, &x[i]);
    rest[0] + *at
});

#[gpu_fn]
fn step_by_pattern(s: &mut (u32, u32)) {
    let &mut old = s;
    s.0 = old.1;
    s.1 = old.0 + old.1;
}

#[test]
fn a_pattern_does_not_guess_whether_a_reference_was_coerced() {
    #[twin]
    #[gpu_use]
    fn run(mut a: Vec<(u32, u32)>) -> Vec<(u32, u32)> {
        #[gpu]
        for mut p in a.iter_mut() {
            step_by_pattern(&mut p);
        }
        a
    }
    assert_refused("holds a reference", || run(vec![(3, 1)]), plain!(run(vec![(3, 1)])));
}

#[gpu_fn]
fn taps(k: u32) -> &'static [u32] {
    if k > 5 {
        return [9, 8].as_slice();
    }
    if k > 0 { &[1, 2, 1][..] } else { &[4][..] }
}

each!(a_slice_of_a_literal_outlives_its_branch, NUMBERS, |x: u32, i| -> (u32, usize) {
    let longest = x[..=i].iter().map(|k| taps(*k)).max_by_key(|own| own[0]).unwrap();
    (taps(x[i]).iter().sum::<u32>(), longest.len() + longest[0] as usize)
});

each!(a_lent_temporary_outlives_its_branch, NUMBERS, |x: u32, i| -> u32 {
    let mut buf = [1u32; 4];
    let own = if x[i] > 2 { &mut [0; 4] } else { &mut buf };
    own[i] += 5;
    own[i] + own[0] + buf[1]
});

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, GpuType)]
struct Total(f32);

impl Eq for Total {}

#[gpu_fn]
impl Ord for Total {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

each!(an_iterator_s_extremes_go_by_ord, [f32::NAN, 1.0], |x: f32, _| -> (Total, Total, f32) {
    let most = x.iter().map(|v| Total(*v)).max().unwrap();
    let least = x.iter().map(|v| (0, Total(*v))).min().unwrap();
    (most, least.1, *x.iter().max_by_key(|v| Total(**v)).unwrap())
});

#[test]
fn a_chain_s_extremes_go_by_ord() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32]) -> (Option<Total>, Option<f32>) {
        (gpu!(x.iter().map(|v| Total(*v)).max()), gpu!(x.iter().copied().min_by_key(|v| Total(*v))))
    }
    assert_twins!(run(&[f32::NAN, 1.0]));
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, GpuType)]
struct Backwards(u32);

impl Ord for Backwards {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

#[test]
fn partial_ord_does_not_stand_in_for_an_unmarked_ord() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> Option<u32> {
        gpu!(x.iter().copied().max_by_key(|v| Backwards(*v)))
    }
    assert_refused("neither derived nor", || run(&NUMBERS), plain!(run(&NUMBERS)));
}

#[test]
fn a_reference_pattern_does_not_copy_an_atomic() {
    #[twin]
    #[gpu_use]
    fn run(slots: &mut [AtomicU32], flags: &mut [AtomicBool]) -> (usize, usize) {
        let mut firsts = 0;
        #[gpu]
        for i in 0..3 {
            _ = slots.iter().find(|&s| s.compare_exchange(0, i + 1, Relaxed, Relaxed).is_ok());
            firsts += flags.iter().filter(|&f| !f.swap(true, Relaxed)).count();
        }
        (slots.iter().filter(|s| s.load(Relaxed) > 0).count(), firsts)
    }
    assert_twins!(run(&mut [0; 5].map(AtomicU32::new), &mut [false; 2].map(AtomicBool::new)));
}

const GAIN: u32 = 2;

each!(an_inner_constant_stays_in_its_block, NUMBERS, |x: u32, i| -> u32 {
    if x[i] > 5 {
        const GAIN: u32 = 10;
        x[i] * GAIN
    } else {
        x[i] * GAIN
    }
});

mod loud {
    pub const GAIN: u32 = 100;
}

#[test]
fn inner_items_stay_in_their_blocks_and_loops() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> Vec<u32> {
        let mut out = vec![0; x.len()];
        #[gpu]
        for i in 0..x.len() {
            out[i] = x[i] * GAIN + BASE;
            const BASE: u32 = GAIN + 1;
            const GAIN: u32 = 10;
            if x[i] > 5 {
                const GAIN: u32 = BASE * 3;
                assert!(x[i] < GAIN, "over {GAIN}");
                out[i] += GAIN;
            } else {
                use loud::GAIN;
                out[i] += GAIN;
            }
        }
        #[gpu]
        for i in 0..x.len() {
            out[i] *= GAIN;
        }
        out
    }
    assert_twins!(run(&NUMBERS));
    assert_twins_panic!(run(&[99]));
}

#[gpu_fn]
fn tick(calls: &mut u32) -> u32 {
    *calls += 1;
    *calls
}

#[test]
fn a_key_is_made_once_if_a_helper_may_have_effects() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32], calls: &mut u32) -> (Option<u32>, u32) {
        (gpu!(x.iter().copied().min_by_key(|v| v + tick(calls))), *calls)
    }
    let lenient = emu::__private::device_with(Default::default(), false);
    assert_same(&lenient.install(|| run(&NUMBERS, &mut 0)), &plain!(run(&NUMBERS, &mut 0)));
}

#[gpu_fn]
fn distance(v: u32) -> u32 {
    v.abs_diff(77)
}

#[test]
fn a_key_from_a_pure_helper_stays_parallel() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> (Option<(usize, &u32)>, Option<u32>) {
        let nearest = gpu!(x.iter().enumerate().min_by_key(|(_, v)| distance(**v)));
        (nearest, gpu!(x.iter().copied().max_by_key(|v| distance(*v))))
    }
    let x = random(5000, 1, |r| r % 999);
    assert_twins!(run(&x));
    assert_eq!(emu::__private::sharing_eagerly(|| run(&x)).1, 2);
}

#[gpu_fn]
fn rank(v: &u32) -> &'static u32 {
    &[4, 9, 2][*v as usize % 3]
}

#[test]
fn a_key_from_a_helper_may_hold_references() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> (Option<u32>, Option<(usize, &u32)>) {
        let ranked = gpu!(x.iter().copied().max_by_key(rank));
        (ranked, gpu!(x.iter().enumerate().min_by_key(|&(_, v)| (distance(*v) / 9, v))))
    }
    let x = random(5000, 1, |r| r % 999);
    assert_twins!(run(&x));
}

#[test]
fn a_zipped_extreme_takes_any_sequence() {
    #[twin]
    #[gpu_use]
    fn run(a: &[u32], b: Vec<u32>, c: [u32; 3]) -> String {
        let lent = gpu!(a.iter().zip(&b).zip(&b[1..]).max_by_key(|own| *own.1));
        format!("{lent:?} {:?}", gpu!(a.iter().zip(c).min_by_key(|own| own.1)))
    }
    assert_twins!(run(&NUMBERS, vec![1, 5, 9, 2], [4, 1, 6]));
}

#[test]
fn an_extreme_of_zipped_slices_takes_linear_time() {
    #[twin]
    #[gpu_use]
    fn run(a: &[u32], b: &[u32]) -> String {
        let gap = gpu!(a.iter().zip(b).max_by_key(|(p, q)| p.abs_diff(**q)));
        let sparse = gpu!(
            a.iter()
                .zip(b)
                .enumerate()
                .skip(3)
                .step_by(2)
                .rev()
                .take(99)
                .max_by_key(|own| (own.1, own.0 % 2))
        );
        let mapped = gpu!(a.iter().map(|v| v / 2).zip(b[1..].iter()).zip(0..a.len()).min());
        format!("{gap:?} {sparse:?} {mapped:?}")
    }
    let (a, b) = (random(200_000, 1, |r| r % 999), random(200_001, 2, |r| r % 999));
    assert_twins!(run(&a, &b));
    assert_eq!(emu::__private::sharing_eagerly(|| run(&a, &b)).1, 3);
}

#[test]
fn a_closure_s_result_type_is_kept() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> (Option<u32>, u32) {
        let most = gpu!(x.iter().fold(0, |best, &v| -> u32 { if v > best { v } else { best } }));
        (gpu!(x.iter().copied().max_by_key(|v| -> u64 { 1 << *v })), most)
    }
    assert_twins!(run(&[31, 3]));
}

/// A test that a chain panics for a first item of zero, which it passes over.
macro_rules! passes_over {
    ($name:ident, $zeros:expr, |$x:ident| -> $ty:ty $body:block) => {
        #[test]
        fn $name() {
            #[twin]
            #[gpu_use]
            fn run($x: &[u32]) -> $ty $body

            assert_twins!(run(&random(5000, 1, |r| r % 99 + 1)));
            assert_twins_panic!(run(&$zeros));
        }
    };
}

passes_over!(collect_makes_what_it_skips, [0, 2, 3], |x| -> Vec<u32> {
    #[gpu]
    let v: Vec<u32> = x.iter().map(|v| 100 / v).skip(1).collect();
    v
});

passes_over!(collect_makes_what_it_steps_over, [1, 2, 0, 4], |x| -> Vec<u32> {
    let step = x.len() % 3 + 1;
    #[gpu]
    let v: Vec<u32> = x.iter().map(|v| 100 / v).skip(1).step_by(step).collect();
    v
});

passes_over!(position_makes_what_it_passes_over, [1, 0, 3], |x| -> Option<usize> {
    gpu!(x.iter().map(|v| 100 / v).step_by(2).position(|v| v == 33))
});

passes_over!(position_after_filter_makes_what_it_skips, [0, 2, 3], |x| -> Option<usize> {
    gpu!(x.iter().map(|v| 100 / v).skip(1).filter(|v| v % 2 == 1).position(|v| v == 33))
});

#[twin]
#[gpu_use]
fn cleared_or_least(mut slots: Vec<Option<u32>>, x: &[u32]) -> Vec<Option<u32>> {
    #[gpu]
    for i in 0..x.len() {
        let mut own = [Some(x[i]), Some(9)].into_iter().min().unwrap_or(slots[i]);
        let first = if x[i] % 2 == 0 { &mut own } else { &mut slots[i] };
        let taken = std::mem::replace(first, (x[i] > 8).then_some(1));
        let second = if x[i] % 3 == 0 { &mut slots[i] } else { &mut own };
        *second = second.or(taken).map(|v| v + 1);
        slots[i] = slots[i].and(own);
    }
    slots
}

#[test]
fn a_choice_may_lend_a_variable_that_an_iterator_has_filled() {
    assert_twins!(cleared_or_least(random(8, 1, |r| (r % 3 > 0).then_some(r)), &NUMBERS));
}
