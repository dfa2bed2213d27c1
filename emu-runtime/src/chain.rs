//! What the loop that stands for an iterator chain calls, where its types are not known yet.

use crate::capture::Capture;
use crate::{GpuType, GpuVec};
use std::iter::{Product, Sum, once};
use std::ops::{AddAssign, MulAssign};

/// The result of a `sum` or a `product`.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` chain cannot add or multiply into a `{Self}`\nhelp: `sum` and `product` give a primitive number; use `fold` for anything else"
)]
pub trait Total: Copy + AddAssign + MulAssign {
    /// The sum of nothing.
    const ZERO: Self;
    /// The product of nothing.
    const ONE: Self;
}

macro_rules! totals {
    ($zero:literal, $one:literal: $($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Total for $ty {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
        }
    )*};
}

totals!(0, 1: u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
totals!(-0.0, 1.0: f32 f64);

/// The result of a `collect`. As it implies [`Capture`], rustc reports only this about another type.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` chain cannot collect into a `{Self}`\nhelp: collect into a `Vec` or a `GpuVec`, and convert that afterwards",
    label = "not a vector"
)]
pub trait Vector: Capture + Default {
    /// Its element. rustc would not infer that of `Vec<_>` from [`Capture`], which `Vec<Vec<_>>` has too.
    type Item;

    /// Appends `item`.
    fn push(&mut self, item: Self::Item);
}

impl<T: GpuType> Vector for Vec<T> {
    type Item = T;

    fn push(&mut self, item: T) {
        self.push(item);
    }
}

impl<T: GpuType> Vector for GpuVec<T> {
    type Item = T;

    fn push(&mut self, item: T) {
        self.push(item);
    }
}

/// The start of a `collect` that pushes.
pub fn empty<V: Vector>() -> V {
    V::default()
}

/// One step of it.
pub fn push<V: Vector>(vector: &mut V, item: V::Item) {
    vector.push(item);
}

/// The start of a `collect` that overwrites an element for each item of `outline`.
pub fn blank_vec<T: GpuType>(outline: impl Iterator) -> Vec<T> {
    vec![blank(); count(outline)]
}

/// The same, for a `GpuVec`.
pub fn blank_gpu_vec<T: GpuType>(outline: impl Iterator) -> GpuVec<T> {
    GpuVec::filled(blank(), count(outline))
}

fn blank<T: GpuType>() -> T {
    T::decode(&vec![0; T::LAYOUT.size])
}

/// The length of an iterator over ranges and slices, whose hint is exact if it has one.
pub fn count(outline: impl Iterator) -> usize {
    match outline.size_hint() {
        (_, Some(len)) => len,
        (usize::MAX, None) => panic!("capacity overflow"),
        // Steps through a range that is longer than `usize::MAX`.
        (_, None) => outline.count(),
    }
}

/// Stands in an outline for a slice of this length, whose elements may be on the device.
pub fn units(len: usize) -> &'static [()] {
    &[(); usize::MAX][..len]
}

/// How `min`, `max` and their `_by_key` forms compare: by [`Ord`], whatever `>` would say.
#[inline]
pub fn ordered<T: Ord>(greater: T, less: T) -> bool {
    greater.cmp(&less).is_gt()
}

/// A key that is kept: data behind the references that `Depth` counts, so that no `impl`s overlap.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` chain cannot keep a `{Self}` as a key\nhelp: give a `GpuType` that holds no references"
)]
pub trait Key<Depth> {
    /// The data.
    type Owned;
    /// A copy of it.
    fn owned(&self) -> Self::Owned;
}

#[diagnostic::do_not_recommend]
impl<T: GpuType> Key<()> for T {
    type Owned = T;
    fn owned(&self) -> T {
        *self
    }
}

#[diagnostic::do_not_recommend]
impl<Depth, T: Key<Depth>> Key<(Depth,)> for &T {
    type Owned = T::Owned;
    fn owned(&self) -> T::Owned {
        T::owned(self)
    }
}

/// The data that `key` is or refers to.
#[inline]
pub fn owned<Depth, T: Key<Depth>>(key: T) -> T::Owned {
    T::owned(&key)
}

/// The result of a closure that states its type.
#[inline]
pub fn typed<T>(result: T) -> T {
    result
}

/// One step of `sum`.
pub fn sum<T: Total + Sum<I>, I>(total: &mut T, item: I) {
    *total += once(item).sum();
}

/// One step of `product`.
pub fn product<T: Total + Product<I>, I>(total: &mut T, item: I) {
    *total *= once(item).product();
}

/// One step of `min_by` and its like, which the device may regroup.
pub fn combine<T>(earlier: T, later: T, associative: impl FnOnce(T, T) -> T) -> T {
    associative(earlier, later)
}
