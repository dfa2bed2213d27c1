//! What a stretch of iterations gets of the variables that its loop uses.

use super::{Fold, Outlook, Spread, Stretch};
use crate::GpuType;
use emu_core::plan::{Pattern, Split};
use std::any::{Any, type_name};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range, RangeInclusive};
use std::sync::Arc;

/// The slices that a loop writes, as nested pairs.
#[doc(hidden)]
pub trait Parts: Sized {
    /// Whether the closure can run on these at all.
    fn are_usable(&self) -> bool {
        true
    }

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
    fn are_usable(&self) -> bool {
        self.0.are_usable() && self.1.are_usable()
    }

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

/// Makes [`Items`] of what `iter_mut` gives. Method lookup tries this before [`OtherItems`].
#[doc(hidden)]
pub trait SliceItems<'a, T> {
    /// `unit` is a `usize`, unless rustc refuses the loop.
    fn __emu_items(self, unit: &dyn Any) -> Items<'a, T>;
}

impl<'a, T> SliceItems<'a, T> for std::slice::IterMut<'a, T> {
    #[inline]
    fn __emu_items(self, unit: &dyn Any) -> Items<'a, T> {
        let unit = *unit.downcast_ref().expect("a chunk's size is a `usize`");
        Items { elements: self.into_slice(), unit, first: 0 }
    }
}

/// A container's own iterator `I` cannot be split, so its loop runs as it was written. This only lets
/// the copy compile.
pub struct Unsplit<I>(PhantomData<fn() -> I>);

#[doc(hidden)]
pub trait OtherItems: Sized {
    fn __emu_items(&self, _unit: &dyn Any) -> Unsplit<Self> {
        Unsplit(PhantomData)
    }
}

impl<I: IntoIterator> OtherItems for I {}

#[doc(hidden)]
impl<I> Unsplit<I> {
    pub fn from(&mut self, _: &Stretch) -> &mut Self {
        self
    }

    pub fn iter_mut(&mut self) -> I {
        unreachable!("it is not usable")
    }
}

/// For `chunks_mut` and its like.
impl<'a, T: 'a, I: Iterator<Item = &'a mut T>> Deref for Unsplit<I> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &[]
    }
}

impl<'a, T: 'a, I: Iterator<Item = &'a mut T>> DerefMut for Unsplit<I> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut []
    }
}

impl<I> Parts for Unsplit<I> {
    fn are_usable(&self) -> bool {
        false
    }

    fn split_front(&mut self, _: usize) -> Self {
        Unsplit(PhantomData)
    }
}

impl<T> Items<'_, T> {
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
        Items { elements, first: std::mem::replace(&mut self.first, end), ..*self }
    }
}

/// Part of something that the loop writes by index.
pub struct Indexed<'a, W: ?Sized> {
    part: Option<&'a mut W>,
    argument: usize,
    /// The index of its first element.
    first: usize,
    /// `Some` in the rest of the slice, once it is known how that splits.
    split: Option<Arc<Split>>,
    /// Whether the loop's copy can use a `spread` in place of the part, which is then empty.
    is_routed: bool,
    spread: Option<Spread<'a, W>>,
    is_usable: bool,
}

impl<W: Windowed + ?Sized> Indexed<'_, W> {
    /// For a stretch that is given something else.
    pub(super) fn none() -> Self {
        Indexed {
            part: None,
            argument: 0,
            first: 0,
            split: None,
            is_routed: false,
            spread: None,
            is_usable: true,
        }
    }

    pub(super) fn is_divided(&self) -> bool {
        self.split.is_some()
    }

    /// Says that the loop's copy goes through [`super::element`] and its like.
    #[inline]
    pub fn routed(self) -> Self {
        Indexed { is_routed: true, ..self }
    }

    /// Says that the copy asks for its length only once. A container's may depend on its elements.
    #[inline]
    pub fn measured(self) -> Self {
        Indexed { is_usable: type_name::<W>().starts_with('['), ..self }
    }

    /// The part, what to take off each index, and what those functions take.
    #[inline]
    pub fn open(&mut self) -> Opened<'_, W> {
        let spread = self.spread.as_mut().filter(|_| W::SPLITS).map(Spread::reborrow);
        (self.part.as_mut().expect("it has a part"), if W::SPLITS { self.first } else { 0 }, spread)
    }
}

pub(super) type Opened<'a, W> = (&'a mut W, usize, Option<Spread<'a, W>>);

/// Method lookup finds a slice behind any vector or pointer, and stops at a value with its own `Index`.
#[doc(hidden)]
pub trait Windowed {
    #[inline]
    fn __emu_indexed(&mut self, argument: usize) -> Indexed<'_, Self> {
        Indexed { part: Some(self), argument, ..Indexed::none() }
    }

    #[inline]
    fn __emu_whole(&mut self) -> &mut Self {
        self
    }

    const SPLITS: bool = false;

    /// The first `len` elements or all of them, their number, and the rest.
    fn __emu_split(&mut self, _len: usize) -> (&mut Self, usize, &mut Self) {
        unreachable!("only slices are split")
    }

    /// A slice of just the element at this index.
    fn __emu_only<'a>(_: &'a Spread<'_, Self>, _at: usize) -> &'a Self {
        unreachable!("only slices are spread")
    }

    /// The same for writing.
    fn __emu_only_mut<'a>(_: &'a mut Spread<'_, Self>, _at: usize) -> &'a mut Self {
        unreachable!("only slices are spread")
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

    #[inline(always)]
    fn __emu_only<'a>(spread: &'a Spread<'_, [T]>, at: usize) -> &'a [T] {
        std::slice::from_ref(spread.get(at))
    }

    #[inline(always)]
    fn __emu_only_mut<'a>(spread: &'a mut Spread<'_, [T]>, at: usize) -> &'a mut [T] {
        std::slice::from_mut(spread.get_mut(at))
    }
}

impl<W: Windowed + ?Sized> Parts for Indexed<'_, W> {
    fn are_usable(&self) -> bool {
        self.is_usable
    }

    fn divide(&mut self, outlook: &Outlook) -> usize {
        let split = W::SPLITS.then(|| outlook.split(self.argument)).flatten();
        let is_spread = |split: &Split| matches!(split.pattern, Pattern::Spread(_));
        self.split = split.filter(|split| self.is_routed || !is_spread(split));
        self.split.iter().for_each(|split| outlook.heed(split));
        if self.is_divided() { usize::MAX } else { 1 }
    }

    fn split_front(&mut self, end: usize) -> Self {
        let mut part = self.part.take().expect("it has a part");
        let Split { unit, pattern } = self.split.as_deref().expect("it has been divided");
        let (len, spread) = match pattern {
            Pattern::Lanes(lanes) => (lanes.before(end / unit).saturating_sub(self.first), None),
            Pattern::Spread(keys) => {
                let (none, _, all) = part.__emu_split(0);
                part = none;
                let spread = self.spread.get_or_insert_with(|| Spread::new(all, keys));
                (0, Some(spread.split_front(keys, end / unit)))
            }
        };
        let (front, len, rest) = part.__emu_split(len);
        (self.part, self.first) = (Some(rest), self.first + len);
        Indexed { part: Some(front), first: self.first - len, split: None, spread, ..*self }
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
}

impl<C: ?Sized> Clone for Frozen<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: ?Sized> Copy for Frozen<'_, C> {}

/// Unlike `*frozen`, `frozen[()]` binds as tightly as a name, so rustc suggests the same for both.
impl<C: ?Sized> Index<()> for Frozen<'_, C> {
    type Output = C;

    #[inline]
    fn index(&self, (): ()) -> &C {
        self.0
    }
}

impl<C: ?Sized> IndexMut<()> for Frozen<'_, C> {
    fn index_mut(&mut self, (): ()) -> &mut C {
        unreachable!("such a loop runs as it was written")
    }
}
