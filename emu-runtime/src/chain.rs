//! What the loop that stands for an iterator chain calls, where its types are not known yet.

use crate::{GpuType, GpuVec};
use std::borrow::Borrow;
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

/// The result of a `collect`.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` chain cannot collect `{T}`s into a `{Self}`\nhelp: collect into a `Vec` or a `GpuVec`, and convert that afterwards"
)]
pub trait Vector<T>: Default {
    /// Appends `item`.
    fn push(&mut self, item: T);
}

#[diagnostic::do_not_recommend]
impl<T> Vector<T> for Vec<T> {
    fn push(&mut self, item: T) {
        self.push(item);
    }
}

#[diagnostic::do_not_recommend]
impl<T: GpuType> Vector<T> for GpuVec<T> {
    fn push(&mut self, item: T) {
        self.push(item);
    }
}

/// One step of `collect`.
pub fn push<T>(vector: &mut impl Vector<T>, item: T) {
    vector.push(item);
}

/// One step of `sum`.
pub fn sum<T: Total>(total: &mut T, item: impl Borrow<T>) {
    *total += *item.borrow();
}

/// One step of `product`.
pub fn product<T: Total>(total: &mut T, item: impl Borrow<T>) {
    *total *= *item.borrow();
}

/// One step of `min_by` and its like, which the device may regroup.
pub fn combine<T>(earlier: T, later: T, associative: impl FnOnce(T, T) -> T) -> T {
    associative(earlier, later)
}
