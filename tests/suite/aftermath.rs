//! What a function with several loops leaves behind when it panics.

use crate::support::*;

/// Asserts that `function(&mut state, arguments)` ends as its twin does, and leaves the same state.
macro_rules! assert_same_aftermath {
    ($function:ident(&mut $state:expr $(, $argument:expr)*)) => {{
        let (mut got, mut want) = ($state, $state);
        let (ending, _) = on_device(|| outcome(|| $function(&mut got $(, $argument)*)));
        assert_same(&ending, &outcome(|| plain!($function(&mut want $(, $argument)*))));
        assert_same(&got, &want);
    }};
}

#[twin]
#[gpu_use]
fn double_then_push(x: &mut [u32], out: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..x.len() {
        x[i] *= 2;
    }
    #[gpu]
    for i in 0..x.len() {
        out.push(100 / x[i]);
    }
}

#[test]
fn a_failed_push_keeps_what_an_earlier_loop_wrote() {
    assert_same_aftermath!(double_then_push(&mut [1, 0, 2], &mut GpuVec::new()));
}

#[twin]
#[gpu_use]
fn unread_quotients(a: &mut GpuVec<u32>, x: &[u32]) {
    let mut t = GpuVec::filled(0u32, x.len());
    #[gpu]
    for i in 0..a.len() {
        a[i] = 1;
    }
    #[gpu]
    for i in 0..x.len() {
        t[i] = 100 / x[i];
    }
}

#[test]
fn a_last_loop_whose_output_is_unused_still_panics() {
    assert_same_aftermath!(unread_quotients(&mut GpuVec::filled(0, 4), &[1, 0, 1]));
}

#[twin]
#[gpu_use]
fn risky_lengths(x: &mut [u32], parts: usize, y: &[u32]) -> (Vec<u32>, Vec<usize>) {
    #[gpu]
    for i in 0..x.len() {
        x[i] += 1;
    }
    let mut t = vec![0u32; 8 / parts];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    #[gpu]
    for i in 0..x.len() {
        x[i] += 1;
    }
    #[gpu]
    let u: Vec<usize> = (0..y.len() - 1).collect();
    (t, u)
}

#[test]
fn a_length_that_panics_does_so_after_the_loop_before_it() {
    assert_same_aftermath!(risky_lengths(&mut [1, 2], 0, &[1]));
    if cfg!(debug_assertions) {
        assert_same_aftermath!(risky_lengths(&mut [1, 2], 2, &[]));
    }
}
