//! Searches whose later iterations would take very long.

use crate::support::*;

#[twin]
#[gpu_use]
fn first_to_settle(x: &[u32], most: u64) -> [Option<usize>; 2] {
    let by_index = gpu!(
        (0..60).position(|i| (0..1u64 << i).fold(1u32, |own, _| own.wrapping_mul(3) ^ 1) == x[i])
    );
    let mut by_exit = None;
    #[gpu]
    for i in 0..x.len() {
        let mut own = x[i];
        for _ in 0..most {
            if own <= 1 {
                break;
            }
            own = if own % 2 == 0 { own / 2 } else { own };
        }
        if own == 1 {
            by_exit = Some(i);
            break;
        }
    }
    [by_index, by_exit]
}

#[test]
fn a_search_does_not_wait_for_the_long_counted_loops_after_it() {
    let mut x = [3; 60];
    x[0] = 2;
    assert_twins!(first_to_settle(&x, u64::MAX));
}

#[twin]
#[gpu_use]
fn first_busy_group(x: &[u32]) -> Option<usize> {
    let mut found = None;
    #[gpu(workgroups)]
    for g in 0..x.len() / 64 {
        let mut bits = 0u32;
        #[gpu(threads)]
        for t in 0..64 {
            let (mut v, mut own) = (x[g * 64 + t], 0u32);
            while v > 0 {
                (v, own) = (v / 2, own + 1);
            }
            bits += own;
        }
        if bits > 10 {
            found = Some(g);
            break;
        }
    }
    found
}

#[test]
fn a_search_of_workgroups_lets_each_thread_finish_its_loop() {
    let x: Vec<u32> = (0..512).map(|k| if k % 64 == 0 { 0 } else { 255 }).collect();
    assert_twins!(first_busy_group(&x));
}

#[twin]
#[gpu_use]
fn first_sum_of_cubes(most: u64) -> Option<usize> {
    gpu!((1..most).position(|n| {
        (1..n).any(|a| (1..n).any(|b| (1..n).any(|c| a.pow(3) + b.pow(3) + c.pow(3) == n.pow(3))))
    }))
}

#[test]
fn nor_does_a_search_wait_for_short_loops_within_each_other() {
    assert_twins!(first_sum_of_cubes(10_000));
}
