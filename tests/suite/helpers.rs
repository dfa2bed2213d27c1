//! `#[gpu_fn]` functions and `GpuType` structs from another crate.

use crate::support::*;
use emu::__private::dispatches;
use emu_test_helpers::{Particle, total};
use std::ops::{Add, AddAssign};

#[twin]
#[gpu_use]
fn row_sums<T: GpuType + AddAssign>(matrix: &[T], columns: usize, zero: T) -> Vec<T> {
    let mut sums = vec![zero; matrix.len() / columns];
    #[gpu]
    for r in 0..sums.len() {
        sums[r] = total(zero, &matrix[r * columns..(r + 1) * columns]);
    }
    sums
}

#[test]
fn row_sums_of_any_shape_and_type() {
    for (rows, columns) in [(1, 1), (1, 50_001), (1000, 3), (37, 129), (300, 1024), (70_000, 17)] {
        assert_eq!(
            assert_twins!(row_sums(&whole_floats(rows * columns, 1), columns, 0.0)).dispatches,
            1
        );
        assert_twins!(row_sums(&random(rows * columns, 2, |r| r as i32 % 1000 - 500), columns, 7));
    }
}

#[test]
fn the_shape_chooses_a_thread_or_a_team_for_each_row() {
    let schedule = |rows: usize, columns: usize| {
        let (_, mut seen) =
            dispatches(|| on_device(|| row_sums(&vec![1.0f32; rows * columns], columns, 0.0)));
        seen.remove(0).explanation
    };
    assert!(!schedule(10_000, 4).contains("team"));
    assert!(schedule(40, 1000).contains("team"));
}

fn particles(len: usize) -> Vec<Particle> {
    let particle = |r: u32| Particle {
        kind: r as u8,
        position: [(r % 7) as f32, (r % 5) as f32 - 2.0],
        is_free: !r.is_multiple_of(3),
        mass: f64::from(r % 11),
        age: (r >> 12) as u16,
    };
    random(len, 3, particle)
}

#[twin]
#[gpu_use]
fn merge(mut all: Vec<Particle>, other: Particle) -> (Vec<Particle>, Vec<f64>) {
    let mut inertia = vec![0.0; all.len()];
    #[gpu]
    for i in 0..all.len() {
        all[i].drift(0.5);
        all[i] = all[i] * 2.0 + other;
        inertia[i] = all[i].inertia();
    }
    (all, inertia)
}

#[test]
fn struct_with_padding_methods_and_operators() {
    for len in LENGTHS {
        assert_eq!(
            assert_twins!(merge(particles(len), particles(1)[0])).dispatches,
            u64::from(len > 0)
        );
    }
}

#[twin]
#[gpu_use]
fn pair_sums<T: GpuType + Add<Output = T>>(x: &[T]) -> Vec<T> {
    let mut sums = x[1..].to_vec();
    #[gpu]
    for i in 0..sums.len() {
        sums[i] = x[i] + x[i + 1];
    }
    sums
}

#[test]
fn a_type_parameter_finds_the_user_s_operator() {
    assert_eq!(assert_twins!(pair_sums(&particles(100))).dispatches, 1);
}

#[derive(Clone, Copy, Debug, GpuType)]
struct Span(u32, u32);

#[gpu_fn]
trait Extent {
    fn len(&self) -> u32;

    fn last(&self) -> u32 {
        self.len() + 7
    }
}

#[gpu_fn]
impl Extent for Span {
    fn len(&self) -> u32 {
        self.0 ^ self.1
    }
}

#[gpu_fn]
impl Span {
    fn get(&self, k: u32) -> u32 {
        self.0 + k
    }

    fn skip(&mut self, k: u32) {
        self.0 = self.get(k);
    }
}

each!(methods_with_std_s_names, random(99, 1, |r| Span(r % 99, r)), |x: Span, i| -> (Span, u32) {
    let mut own = x[i];
    let lent = &mut own;
    lent.skip(lent.len() % 9);
    (own, x[..=i].iter().filter(|span| span.get(1) > 50).count() as u32 + own.last())
});

#[derive(Clone, Copy, GpuType)]
struct Tree(u32);

#[gpu_fn]
trait Count {
    fn count(self) -> u32;
}

#[gpu_fn]
impl Count for Tree {
    fn count(self) -> u32 {
        if self.0 < 2 { 1 } else { count_both(Tree(self.0 - 1), Tree(self.0 - 2)) }
    }
}

#[gpu_fn]
fn count_both<T: Count>(left: T, right: T) -> u32 {
    left.count() + right.count()
}

#[test]
fn recursion_through_a_trait_is_named_at_launch() {
    #[gpu_use]
    fn leaves(trees: &[Tree]) -> u32 {
        gpu!(trees.iter().map(|tree| tree.count()).sum())
    }

    let demanded = emu::__private::device_with(Default::default(), true);
    let message = demanded.install(|| panic_of(|| leaves(&[Tree(5)]))).message;
    assert!(message.contains("`Tree::count` calls itself through `count_both`"), "{message}");
}

#[test]
fn a_helper_may_be_unsafe() {
    #[gpu_fn]
    unsafe fn at<T: GpuType>(all: &[T], index: usize) -> &T {
        // SAFETY: the caller vouches for the index.
        unsafe { all.get_unchecked(index) }
    }

    #[gpu_fn]
    fn applied(value: u32, change: impl Fn(u32) -> u32) -> u32 {
        change(value)
    }

    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> Vec<u32> {
        let mut out = vec![0; x.len()];
        #[gpu]
        for i in 0..x.len() {
            // SAFETY: it is less than the length.
            out[i] = unsafe { applied(*at(x, x.len() - 1 - i), |v| v.rotate_left(3)) };
        }
        out
    }

    assert_twins!(run(&random(100, 1, |r| r)));
}

#[test]
fn a_helper_may_never_return() {
    #[gpu_fn]
    fn fail(at: usize) -> ! {
        panic!("element {at} is too large")
    }

    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> Vec<u32> {
        gpu!((0..x.len()).map(|i| if x[i] < 9 { x[i] + 1 } else { fail(i) }).collect())
    }

    assert_twins!(run(&[1, 2, 3]));
    assert_twins_panic!(run(&[1, 20, 30]));
}
