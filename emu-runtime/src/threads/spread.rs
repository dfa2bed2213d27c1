//! Slices whose iterations have elements of their own, but spread among the others', as in a transpose.
//!
//! `split_at_mut` cannot divide such a slice, so it is divided by a function of the index, its key.
//! The analysis chooses the function and where to cut. Each access checks its key, so a wrong choice
//! is a panic and never a race.

use super::{Windowed, shifted};
use emu_core::plan::Keys;
use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::ptr::NonNull;

/// An exclusive borrow of those elements of a slice whose keys lie in a range.
pub struct Spread<'a, W: ?Sized> {
    all: NonNull<W>,
    factor: u64,
    /// The range starts where `index * factor` is this, and has `count` keys.
    least: u64,
    count: u64,
    borrow: PhantomData<&'a mut W>,
}

// SAFETY: it stands for a `&mut` to each of its elements.
unsafe impl<W: Send + ?Sized> Send for Spread<'_, W> {}

impl<'a, W: ?Sized> Spread<'a, W> {
    pub(super) fn new(all: &'a mut W, keys: &Keys) -> Self {
        let (factor, least) = (keys.factor, keys.offset.wrapping_neg());
        Spread { all: all.into(), factor, least, count: u64::MAX, borrow: PhantomData }
    }

    /// Takes the elements of the iterations before `end`.
    pub(super) fn split_front(&mut self, keys: &Keys, end: usize) -> Self {
        let taken = self.least.wrapping_add(keys.offset);
        self.split_off(keys.before(end).saturating_sub(taken))
    }

    fn split_off(&mut self, count: u64) -> Self {
        let front = Spread { count: count.min(self.count), ..*self };
        (self.least, self.count) = (self.least.wrapping_add(front.count), self.count - front.count);
        front
    }

    #[inline]
    pub(super) fn reborrow(&mut self) -> Spread<'_, W> {
        Spread { borrow: PhantomData, ..*self }
    }
}

impl<T> Spread<'_, [T]> {
    #[inline(always)]
    fn checked(&self, at: usize) -> NonNull<T> {
        let key = (at as u64).wrapping_mul(self.factor).wrapping_sub(self.least);
        // As one condition, LLVM would compute both before it branches.
        assert!(at < self.all.len(), "a bug in Emu: a spread slice has an index out of bounds");
        assert!(
            key < self.count,
            "a bug in Emu: an iteration has indexed an element that is not its own"
        );
        // SAFETY: it is in bounds.
        unsafe { self.all.cast().add(at) }
    }

    #[inline(always)]
    pub(super) fn get(&self, at: usize) -> &T {
        // SAFETY: an index has one key, and the ranges that `split_off` makes have none in common.
        // So only `self` reaches this element.
        unsafe { self.checked(at).as_ref() }
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, at: usize) -> &mut T {
        // SAFETY: as above.
        unsafe { self.checked(at).as_mut() }
    }
}

#[inline(always)]
fn position<I: 'static>(index: &I) -> usize {
    *(index as &dyn Any)
        .downcast_ref()
        .expect("a bug in Emu: a spread slice has a range for an index")
}

/// `&mut part[index]`, unless the slice is `spread`.
#[inline(always)]
#[track_caller]
pub fn element_mut<'a, W: Windowed + IndexMut<I> + ?Sized, I: 'static>(
    part: &'a mut W,
    spread: &'a mut Option<Spread<'_, W>>,
    index: I,
) -> &'a mut W::Output {
    let Some(spread) = spread else { return &mut part[index] };
    let at = position(&index);
    &mut W::__emu_only_mut(spread, at)[shifted(index, at)]
}

/// The same for reading.
#[inline(always)]
#[track_caller]
pub fn element<'a, W: Windowed + Index<I> + ?Sized, I: 'static>(
    part: &'a W,
    spread: &'a Option<Spread<'_, W>>,
    index: I,
) -> &'a W::Output {
    let Some(spread) = spread else { return &part[index] };
    let at = position(&index);
    &W::__emu_only(spread, at)[shifted(index, at)]
}
