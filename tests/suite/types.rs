//! Structs, enums, traits and operators.

use crate::support::*;
use std::cmp::{self, Ordering};
use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Neg};

#[derive(Clone, Copy, Debug, Default, PartialEq, GpuType)]
struct Pair<T> {
    x: T,
    y: T,
}

#[gpu_fn]
impl<T: GpuType + Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Pair { x: self.x + other.x, y: self.y + other.y }
    }
}

#[gpu_fn]
impl AddAssign for Pair<i32> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[gpu_fn]
impl Mul<&Pair<i32>> for i32 {
    type Output = Pair<i32>;

    fn mul(self, Pair { x, y }: &Pair<i32>) -> Self::Output {
        Pair::new(self * x, self * y)
    }
}

#[gpu_fn]
impl Neg for Pair<i32> {
    type Output = Self;

    fn neg(self) -> Self {
        -1 * &self
    }
}

#[gpu_fn]
impl<T: GpuType> Index<usize> for Pair<T> {
    type Output = T;

    fn index(&self, axis: usize) -> &T {
        if axis == 0 { &self.x } else { &self.y }
    }
}

#[gpu_fn]
impl<T: GpuType> IndexMut<usize> for Pair<T> {
    fn index_mut(&mut self, axis: usize) -> &mut Self::Output {
        match axis {
            0 => &mut self.x,
            1 => &mut self.y,
            _ => panic!("a pair has no axis {axis}"),
        }
    }
}

#[gpu_fn]
impl From<i32> for Pair<i32> {
    fn from(both: i32) -> Self {
        Self::new(both, both)
    }
}

#[gpu_fn]
impl Pair<i32> {
    const UP: Self = Pair { x: 0, y: 1 };

    const fn new(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    /// These three have the names of std's methods.
    fn abs(mut self) -> Self {
        self.x = self.x.abs();
        self
    }

    fn len(&self) -> i32 {
        self.x.abs() + self.y.abs()
    }

    fn max(self, other: Self) -> Self {
        if self.len() > other.len() { self } else { other }
    }
}

fn pairs() -> Vec<Pair<i32>> {
    random(50, 1, |r| Pair::new((r % 9) as i32 - 4, (r / 9 % 9) as i32 - 4))
}

each!(operators_methods_and_constants, pairs(), |x: Pair<i32>, i| -> (Pair<i32>, i32, bool) {
    let mut p = -x[i] + 3 * &Pair::UP + Pair::default();
    p += Pair::from(2) + x[0].x.into();
    p[i % 2] += x[i][1 - i % 2];
    let by_reference = &x[i];
    (p.abs().max(by_reference.abs()), by_reference.len(), x[i] == Pair::UP || p != x[i])
});

#[twin]
#[gpu_use]
fn nudge(mut all: Vec<Pair<i32>>) -> (Vec<Pair<i32>>, Pair<i32>) {
    let mut total = Pair::UP;
    #[gpu]
    for i in 0..all.len() {
        let axis = (all[i].x & 1) as usize;
        all[i][axis] *= 2;
        total += all[i];
    }
    (all, total)
}

#[device_test]
fn a_user_s_index_mut_and_a_sum_of_structs() {
    assert_twins!(nudge(pairs()));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, GpuType)]
enum Cell {
    Empty = 5,
    Wall = -1,
    Door,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, GpuType)]
enum Shape {
    Dot,
    Circle(f32),
    Box { size: [u8; 2], cell: Cell },
    Pair(Option<(bool, u64)>, i16),
}

fn shapes() -> Vec<Shape> {
    random(60, 2, |r| match r % 5 {
        0 => Shape::Dot,
        1 => Shape::Circle((r % 7) as f32),
        2 => Shape::Box {
            size: [r as u8 % 2, 3],
            cell: [Cell::Empty, Cell::Wall, Cell::Door][r as usize % 3],
        },
        3 => Shape::Pair(Some((r % 2 == 0, u64::from(r % 3) << 40)), -2),
        _ => Shape::Pair(None, r as i16),
    })
}

each!(enums_with_data, shapes(), |x: Shape, i| -> (Shape, i8) {
    let mut shape = x[i];
    if let Shape::Box { size: [width, _], .. } = &mut shape {
        *width += 1;
    }
    match shape {
        Shape::Dot => (Shape::Circle(i as f32), 0),
        Shape::Box { cell, size } if cell != Cell::Wall => {
            (Shape::Box { size, cell: cell.max(Cell::Door) }, cell as i8)
        }
        Shape::Pair(Some((true, big)), ..) => (Shape::Pair(None, (big >> 40) as i16), 1),
        other => (other, -1),
    }
});

each!(derived_comparisons, shapes(), |x: Shape, i| -> (u64, Option<Ordering>, bool) {
    let mut less = 0;
    for (k, other) in x.iter().enumerate() {
        less |= u64::from(*other < x[i]) << k;
    }
    (less, x[i].partial_cmp(&x[1]), (x[i], i % 2) == (x[0], 0))
});

/// Equal and ordered by its last digit alone.
#[derive(Clone, Copy, Debug, GpuType)]
struct Digit(u32);

#[gpu_fn]
impl PartialEq for Digit {
    fn eq(&self, other: &Self) -> bool {
        self.0 % 10 == other.0 % 10
    }
}

impl Eq for Digit {}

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

each!(comparisons_that_are_written_by_hand, random(40, 3, |r| Digit(r % 100)), |x: Digit,
                                                                                i|
 -> (
    [bool; 3],
    Digit,
    Option<Digit>
) {
    (
        [x[i] == x[0], Some(x[i]) != Some(x[1]), x[i] >= x[2]],
        x[i].min(x[3]),
        x[..i].iter().copied().max(),
    )
});

each!(extremes_by_an_own_order, NUMBERS, |x: u32, i| -> [u32; 4] {
    let (a, b) = (Digit(x[i]), Digit(15));
    [a.max(b).0, cmp::max(a, b).0, a.min(b).0, cmp::min(b, a).0]
});

#[gpu_fn]
trait Solid {
    fn volume(&self) -> u32;

    fn sqrt(self) -> u32
    where
        Self: Sized,
    {
        self.volume() + 1
    }

    fn weight(&self, density: u32) -> u32 {
        self.volume() * density
    }
}

#[gpu_fn]
impl Solid for u32 {
    fn volume(&self) -> u32 {
        self.pow(3)
    }
}

#[gpu_fn]
impl Solid for Digit {
    fn volume(&self) -> u32 {
        self.0
    }

    fn weight(&self, _: u32) -> u32 {
        7
    }
}

#[gpu_fn]
fn describe<S: Solid + Copy>(solid: S) -> [u32; 3] {
    [solid.weight(2), S::volume(&solid), solid.sqrt()]
}

each!(traits_with_default_methods, random(20, 4, |r| r % 50), |x: u32, i| -> [[u32; 3]; 2] {
    [describe(x[i]), describe(Digit(<u32 as Solid>::volume(&x[i])))]
});

#[test]
fn a_marked_trait_is_still_ordinary_rust() {
    struct Unmarked;

    impl Solid for Unmarked {
        fn volume(&self) -> u32 {
            4
        }
    }

    let solids: [&dyn Solid; 2] = [&Unmarked, &2];
    assert_eq!(solids.map(|solid| solid.weight(10)), [40, 80]);
}

each!(
    wide_and_narrow_values_keep_their_width,
    [(1usize << (usize::BITS - 24), -3i8, true), (usize::MAX, i8::MIN, false)],
    |x: (usize, i8, bool), i| -> (usize, i16, [bool; 3]) {
        let (big, small, flag) = x[i];
        (
            big.wrapping_add(i << (usize::BITS / 2 + 1)),
            i16::from(small) * 200,
            [flag, !flag, big > 1 << (usize::BITS - 23)],
        )
    }
);
