//! What a stretch of iterations gets of the variables that its loop uses.

use super::{Fold, Outlook, Stretch};
use crate::GpuType;
use emu_core::plan::Lanes;
use std::any::{Any, type_name};
use std::ops::{Deref, DerefMut, Range, RangeInclusive};

/// The slices that a loop writes, as nested pairs.
#[doc(hidden)]
pub trait Parts: Sized {
    /// Chooses how to split, and gives the most threads that this allows.
    fn divide(&mut self, _: &Outlook) -> usize {
        usize::MAX
    }

    /// Takes what the iterations before `end` use.
    fn split_front(&mut self, end: usize) -> Self;

    /// Gets such a part back when its iterations have run.
    fn take_back(&mut self, _front: Self) {}

    /// Completes the slices when all have.
    fn finish(&mut self) {}
}

impl Parts for () {
    fn split_front(&mut self, _: usize) {}
}

impl<A: Parts, B: Parts> Parts for (A, B) {
    fn divide(&mut self, outlook: &Outlook) -> usize {
        self.0.divide(outlook).min(self.1.divide(outlook))
    }

    fn split_front(&mut self, end: usize) -> Self {
        (self.0.split_front(end), self.1.split_front(end))
    }

    fn take_back(&mut self, front: Self) {
        self.0.take_back(front.0);
        self.1.take_back(front.1);
    }

    fn finish(&mut self) {
        self.0.finish();
        self.1.finish();
    }
}

/// Part of a slice that the loop's own iterator lends out, `unit` elements to an iteration.
pub struct Items<'a, T> {
    elements: &'a mut [T],
    unit: usize,
    /// The iteration that gets the first of them.
    first: usize,
}

impl<'a, T> Items<'a, T> {
    /// All of them.
    pub fn new(all: std::slice::IterMut<'a, T>, unit: usize) -> Items<'a, T> {
        Items { elements: all.into_slice(), unit, first: 0 }
    }

    /// Those from the first iteration of `stretch` on.
    #[inline]
    pub fn from(&mut self, stretch: &Stretch) -> &mut [T] {
        let before = self.before(stretch.iterations.start);
        &mut self.elements[before..]
    }

    fn before(&self, iteration: usize) -> usize {
        (iteration - self.first).saturating_mul(self.unit).min(self.elements.len())
    }
}

impl<T> Parts for Items<'_, T> {
    fn split_front(&mut self, end: usize) -> Self {
        let elements = self.elements.split_off_mut(..self.before(end)).expect("it is in bounds");
        Items { elements, unit: self.unit, first: std::mem::replace(&mut self.first, end) }
    }
}

/// Part of something that the loop writes by index.
pub struct Indexed<'a, W: ?Sized> {
    part: Option<&'a mut W>,
    argument: usize,
    /// The index of its first element.
    first: usize,
    /// `Some` once it is known how it splits.
    lanes: Option<Lanes>,
}

impl<W: Windowed + ?Sized> Indexed<'_, W> {
    /// For a stretch that is given something else.
    pub(super) fn none() -> Self {
        Indexed { part: None, argument: 0, first: 0, lanes: None }
    }

    pub(super) fn is_divided(&self) -> bool {
        self.lanes.is_some()
    }

    /// The part, and what to take off each index.
    #[inline]
    pub fn open(&mut self) -> (&mut W, usize) {
        (self.part.as_mut().expect("it has a part"), if W::SPLITS { self.first } else { 0 })
    }
}

/// Method lookup finds a slice behind any vector or pointer, and stops at a value with its own `Index`.
#[doc(hidden)]
pub trait Windowed {
    #[inline]
    fn __emu_indexed(&mut self, argument: usize) -> Indexed<'_, Self> {
        Indexed { part: Some(self), argument, ..Indexed::none() }
    }

    const SPLITS: bool = false;

    /// The first `len` elements or all of them, their number, and the rest.
    fn __emu_split(&mut self, _len: usize) -> (&mut Self, usize, &mut Self) {
        unreachable!("only slices are split")
    }
}

impl<T: GpuType> Windowed for T {}

impl<T> Windowed for [T] {
    const SPLITS: bool = true;

    fn __emu_split(&mut self, len: usize) -> (&mut [T], usize, &mut [T]) {
        let len = len.min(self.len());
        let (front, rest) = self.split_at_mut(len);
        (front, len, rest)
    }
}

impl<W: Windowed + ?Sized> Parts for Indexed<'_, W> {
    fn divide(&mut self, outlook: &Outlook) -> usize {
        self.lanes = W::SPLITS.then(|| outlook.lanes(self.argument)).flatten();
        if self.is_divided() { usize::MAX } else { 1 }
    }

    fn split_front(&mut self, end: usize) -> Self {
        let Lanes { first, step } = self.lanes.expect("it has been divided");
        let len = (first + step * end as i128 - self.first as i128).clamp(0, usize::MAX as i128);
        let (front, len, rest) = self.part.take().expect("it has a part").__emu_split(len as usize);
        (self.part, self.first) = (Some(rest), self.first + len);
        Indexed { part: Some(front), first: self.first - len, ..*self }
    }
}

/// An index into a whole slice as one into its part from `first` on. What is never split has a
/// `first` of zero, and may have indices of any type.
#[inline(always)]
pub fn shifted<I: 'static>(mut index: I, first: usize) -> I {
    let (any, shift): (&mut dyn Any, _) = (&mut index, |own: usize| own.wrapping_sub(first));
    if let Some(own) = any.downcast_mut::<usize>() {
        *own = shift(*own);
    } else if let Some(own) = any.downcast_mut::<Range<usize>>() {
        *own = shift(own.start)..shift(own.end);
    } else if let Some(own) = any.downcast_mut::<RangeInclusive<usize>>() {
        *own = shift(*own.start())..=shift(*own.end());
    } else {
        assert!(first == 0, "a bug in Emu: a slice with an open range was split");
    }
    index
}

/// A variable that the loop only reads, as far as the macro can tell. Code that would write it still
/// compiles, and does not run.
pub struct Frozen<'a, C: ?Sized>(pub &'a C);

impl<C: ?Sized> Frozen<'_, C> {
    /// Keeps the loop in order if a helper could be handed the variable as a `&mut`.
    pub fn fold(&self) -> Fold {
        if type_name::<C>().contains("&mut ") { Fold::InOrder } else { Fold::Exact }
    }

    /// A copy for one stretch.
    #[inline]
    pub fn again(&self) -> Self {
        Frozen(self.0)
    }
}

impl<C: ?Sized> Deref for Frozen<'_, C> {
    type Target = C;

    #[inline]
    fn deref(&self) -> &C {
        self.0
    }
}

impl<C: ?Sized> DerefMut for Frozen<'_, C> {
    fn deref_mut(&mut self) -> &mut C {
        unreachable!("such a loop runs as it was written")
    }
}
