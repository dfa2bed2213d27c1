//! The host code around loops keeps its order and its meaning, also when something panics.

use crate::support::*;
use emu::__private::{Settings, device_with};
use std::mem::swap;
use std::ops::{Index, IndexMut};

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
fn swapped_back<'a>(mut a: &'a mut Vec<u32>, mut b: &'a mut Vec<u32>, steps: u32) {
    for _ in 0..steps {
        #[gpu]
        for i in 0..a.len() {
            b[i] = a[i] + 1;
        }
        swap(&mut a, &mut b);
    }
    if steps % 2 == 1 {
        swap(a, b);
    }
}

#[twin]
#[gpu_use]
fn swapped_in_turn<'a>(mut a: &'a mut Vec<u32>, mut b: &'a mut Vec<u32>, steps: u32) {
    for step in 0..steps {
        #[gpu]
        for i in 0..a.len() {
            b[i] = a[i] + 1;
        }
        if step == 0 {
            swap(&mut a, &mut b);
        } else {
            swap(a, b);
        }
    }
}

#[test]
fn swapping_references_is_not_swapping_their_vectors() {
    type Steps = for<'a> fn(&'a mut Vec<u32>, &'a mut Vec<u32>, u32);
    let after = |run: Steps, steps| {
        let (mut a, mut b) = (vec![1, 2, 3], vec![0; 3]);
        on_device(|| run(&mut a, &mut b, steps));
        (a, b)
    };
    for steps in 1..5 {
        let want = after(|a, b, steps| plain!(swapped_back(a, b, steps)), steps);
        assert_eq!(after(swapped_back, steps), want);
        let want = after(|a, b, steps| plain!(swapped_in_turn(a, b, steps)), steps);
        assert_eq!(after(swapped_in_turn, steps), want);
    }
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

fn take(at: &mut usize, count: usize) -> usize {
    *at += count;
    *at
}

struct Cursor {
    pos: usize,
}

impl Cursor {
    fn advance(&mut self, count: usize) -> usize {
        take(&mut self.pos, count)
    }
}

#[twin]
#[gpu_use]
fn moving_bounds(cursor: &mut Cursor, rows: &[[usize; 8]]) -> [Vec<usize>; 3] {
    let (mut a, mut b, mut c, mut at) = (vec![0; 8], vec![0; 8], vec![0; 8], 1);
    #[gpu]
    for i in at..take(&mut at, 2) {
        a[i] = i;
    }
    #[gpu]
    for i in cursor.pos..cursor.advance(3) {
        b[i] = i;
    }
    #[gpu]
    for (i, v) in rows[at][at..][..take(&mut at, 1)].iter().enumerate() {
        c[i] = *v;
    }
    [a, b, c]
}

#[test]
fn a_header_s_operands_are_evaluated_in_order() {
    let rows: [[usize; 8]; 5] = std::array::from_fn(|r| std::array::from_fn(|c| r * 8 + c));
    assert_twins!(moving_bounds(&mut Cursor { pos: 2 }, &rows));
}

#[twin]
#[gpu_use]
fn moving_starts(mut at: usize) -> (usize, usize) {
    #[gpu]
    let first = (0..at).fold(take(&mut at, 4), |sum, i| sum + i);
    #[gpu]
    let second = (0..take(&mut at, 4)).fold(at, |sum, i| sum + i);
    (first, second)
}

#[test]
fn a_fold_s_start_is_evaluated_after_its_source() {
    assert_twins!(moving_starts(3));
}

#[derive(Debug, GpuData)]
struct Bag {
    count: usize,
    items: Vec<u32>,
}

impl Bag {
    fn new() -> Bag {
        Bag { count: 0, items: vec![3, 0, 1, 0, 5] }
    }

    fn len(&self) -> usize {
        self.items.iter().filter(|item| **item > 0).count()
    }
}

#[gpu_fn]
impl Bag {
    fn tally(&mut self) {
        self.count += 1;
    }
}

#[gpu_fn]
impl Index<usize> for Bag {
    type Output = u32;

    fn index(&self, at: usize) -> &u32 {
        &self.items[at]
    }
}

#[gpu_fn]
impl IndexMut<usize> for Bag {
    fn index_mut(&mut self, at: usize) -> &mut u32 {
        &mut self.items[at]
    }
}

#[twin]
#[gpu_use]
fn sized_by_a_count(bag: &mut Bag, n: usize) -> Vec<u32> {
    #[gpu]
    for i in 0..n {
        if bag[i] > 0 {
            bag.tally();
        }
    }
    let mut t = vec![0u32; bag.count];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    t
}

#[twin]
#[gpu_use]
fn sized_by_own_len(bag: &mut Bag, n: usize) -> Vec<u32> {
    #[gpu]
    for i in 0..n {
        bag[i] += 1;
    }
    let mut t = vec![0u32; bag.len()];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    t
}

#[twin]
#[gpu_use]
fn sized_by_the_owner(bag: &mut Bag, n: usize) -> Vec<u32> {
    #[gpu]
    for i in 0..n {
        bag.items[i] += 1;
    }
    let mut t = vec![0u32; bag.len()];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    t
}

#[test]
fn a_length_sees_what_the_loop_before_it_counted() {
    assert_twins!(sized_by_a_count(&mut Bag::new(), 5));
}

#[test]
fn a_len_of_the_user_s_sees_what_the_loop_before_it_wrote() {
    assert_twins!(sized_by_own_len(&mut Bag::new(), 5));
    assert_twins!(sized_by_the_owner(&mut Bag::new(), 5));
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

#[twin]
#[gpu_use]
fn usual_lengths(x: &mut [u32], bag: &mut Bag, w: usize, h: usize) -> [Vec<u32>; 4] {
    #[gpu]
    for i in 0..bag.count - 1 {
        (x[i], bag.items[i]) = (1, 2);
    }
    let mut a = vec![0; x.len()];
    let mut b = vec![0; w * h];
    let mut c = vec![0; bag.count - 1];
    let mut d = vec![0; (w * h).div_ceil(2) * 4 / 2];
    #[gpu]
    for i in 0..x.len() {
        (a[i], b[i], c[i], d[i]) = (x[i], 2, 3, 4);
    }
    [a, b, c, d]
}

#[test]
fn usual_lengths_keep_loops_fused() {
    let stats =
        assert_twins!(usual_lengths(&mut [0; 4], &mut Bag { count: 5, ..Bag::new() }, 2, 2));
    assert_eq!(stats.dispatches, 1);
}

const HUGE: usize = (1 << 20) + 4;

#[gpu_use]
fn number_planes(passes: &mut [u32], out: &mut [[u32; HUGE]]) {
    #[gpu]
    for i in 0..passes.len() {
        passes[i] += 1;
    }
    #[gpu]
    for p in 0..out.len() {
        for i in 0..HUGE {
            out[p][i] = i as u32;
        }
    }
}

#[test]
fn elements_that_could_not_come_back_are_refused_beforehand() {
    let (mut passes, mut out) = ([0], vec![0; 2 * HUGE]);
    let device = device_with(Settings::default(), false);
    let ((), stats) =
        device.install(|| emu::measure(|| number_planes(&mut passes, out.as_chunks_mut().0)));
    assert_eq!((passes, stats.dispatches), ([1], 0));
    assert!(out.iter().enumerate().all(|(at, v)| *v as usize == at % HUGE));
}

#[gpu_use]
fn dot(x: &[u32], shared: &GpuVec<u32>) -> u32 {
    gpu!((0..x.len()).map(|i| x[i] * shared[i]).sum())
}

#[test]
fn two_devices_read_one_vector_at_once() {
    let (x, shared) = (vec![2; 1 << 16], GpuVec::from(vec![3; 1 << 16]));
    std::thread::scope(|scope| {
        for device in [(); 2].map(|()| device_with(Settings::default(), true)) {
            let check = |_| assert_eq!(dot(&x, &shared), 6 << 16);
            scope.spawn(move || device.install(|| (0..300).for_each(check)));
        }
    });
}
