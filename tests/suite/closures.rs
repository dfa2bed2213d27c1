//! Closures that keep copies or have effects.

use crate::support::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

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

on_host!(an_array_beside_a_closure_is_changed_on_the_host, "changes an array", |x, i| {
    let mut both = (|v: u32| v + 1, [0u32; 4]);
    both.1[x[i] as usize % 4] += 1;
    (both.0)(both.1[0])
});
