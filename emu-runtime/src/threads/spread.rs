//! Slices whose iterations have elements of their own, but spread among the others', as in a transpose.
//!
//! No split of such a slice exists, so this is the one place where the host's threads rely on the
//! analysis, as kernels do: it has proved that no two iterations index one element.

use super::{Windowed, shifted};
use std::any::Any;
use std::ops::{Index, IndexMut};
use std::ptr::NonNull;

/// All of such a slice. Only a stretch of its loop has one, while the slice is borrowed for the loop.
pub struct Spread<W: ?Sized>(pub(super) NonNull<W>);

// SAFETY: it stands for a `&mut` to each of its stretch's elements.
unsafe impl<W: Send + ?Sized> Send for Spread<W> {}

impl<W: ?Sized> Clone for Spread<W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: ?Sized> Copy for Spread<W> {}

impl<W: Windowed + ?Sized> Spread<W> {
    /// A slice of just one element, and the index of that there.
    #[inline(always)]
    fn narrowed<I: 'static>(self, index: I) -> (NonNull<W>, I) {
        let at = (&index as &dyn Any).downcast_ref().copied();
        let at = at.expect("a bug in Emu: a spread slice has a range for an index");
        (W::__emu_only(self.0, at), shifted(index, at))
    }
}

/// `&mut part[index]`, unless the slice is `spread`.
#[inline(always)]
#[track_caller]
pub fn element_mut<W: Windowed + IndexMut<I> + ?Sized, I: 'static>(
    part: &mut W,
    spread: Option<Spread<W>>,
    index: I,
) -> &mut W::Output {
    let Some(spread) = spread else { return &mut part[index] };
    let (mut only, index) = spread.narrowed(index);
    // SAFETY: the element is in bounds, and no other iteration indexes it. The borrow of `part` keeps
    // this one from having another reference to it.
    unsafe { &mut only.as_mut()[index] }
}

/// The same for reading.
#[inline(always)]
#[track_caller]
pub fn element<W: Windowed + Index<I> + ?Sized, I: 'static>(
    part: &W,
    spread: Option<Spread<W>>,
    index: I,
) -> &W::Output {
    let Some(spread) = spread else { return &part[index] };
    let (only, index) = spread.narrowed(index);
    // SAFETY: as above.
    unsafe { &only.as_ref()[index] }
}
