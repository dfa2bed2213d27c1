//! Checks that must end a loop, and code that follows a panic.

use crate::support::*;

#[twin]
#[gpu_use]
fn odd_parts(x: &[u32], y: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        let mut v = x[i];
        for _ in 0..100 {
            while v & 1 == 0 {
                v >>= 1;
            }
            v = v.wrapping_sub(1);
            assert!(v != 0);
        }
        y[i] = v;
    }
}

#[twin]
#[gpu_use]
fn odd_part_of_least(x: &[u32], width: usize) -> Vec<u32> {
    let mut out = vec![0; x.len() / width];
    #[gpu]
    for r in 0..out.len() {
        let mut least = u32::MAX;
        for j in 0..width {
            assert!(x[r * width + j] > 0);
            least = least.min(x[r * width + j]);
        }
        while least & 1 == 0 {
            least >>= 1;
        }
        out[r] = least;
    }
    out
}

#[test]
fn a_failed_check_ends_the_loops_that_it_guards() {
    assert_twins_panic!(odd_parts(&[1; 64], &mut [0; 64]));
    let mut x = vec![1; 256_000];
    x[5] = 0;
    assert_twins_panic!(odd_part_of_least(&x, 1000));
}

#[twin]
#[gpu_use]
fn pushed_odd_parts(x: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let (mut out, mut sum, mut sums) = (Vec::new(), 0, vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        let mut v = x[i];
        assert!(i == 0 || sum > 0);
        assert!(v != 0);
        while v & 1 == 0 {
            v >>= 1;
        }
        if v > 1 {
            out.push(v);
        }
        sum += v;
        sums[i] = sum;
    }
    (out, sums)
}

#[twin]
#[gpu_use]
fn counted_up_to(x: &[u64]) -> Vec<u64> {
    let mut out = vec![0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        for k in 0..u64::MAX {
            assert!(k < 1000);
            if k == x[i] {
                out[i] = k;
                break;
            }
        }
    }
    out
}

#[test]
fn an_assertion_ends_an_earlier_pass_and_a_count_with_no_end() {
    let mut x = [6; 640];
    assert_twins!(pushed_odd_parts(&x));
    x[5] = 0;
    assert_twins_panic!(pushed_odd_parts(&x));
    assert_twins_panic!(counted_up_to(&[3, 4, u64::MAX, 5]));
}

panics!(code_follows_a_then_that_panics, |x, i| {
    let never: Option<u32> = (x[i] == 0).then(|| panic!("zero"));
    x[i] + never.map(|v| v + 1).unwrap_or(2)
});

panics!(code_follows_items_that_panic, |x, i| {
    let zeros = || x.iter().filter(|v| **v == 0).map(|_| -> u32 { panic!("zero") });
    let none = (0..(x[i] == 0) as u32).map(|_| -> u32 { panic!("zero") }).nth(i);
    x[i] + zeros().max().or(zeros().find(|v| *v > 1)).or(none).unwrap_or(1)
});
