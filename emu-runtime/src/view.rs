//! Parts of a [`GpuVec`] that stay on the device.

use crate::capture::{Capture, Contents, ContentsMut};
use crate::vec::checked;
use crate::{GpuType, GpuVec};
use emu_core::link::DataType;
use std::fmt;
use std::ops::{Deref, DerefMut, Range, RangeBounds};

/// Part of a [`GpuVec`], from [`GpuVec::slice`]. Loops use it like a slice, and that moves nothing.
///
/// It also dereferences to a slice, which brings the whole vector to the host.
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn total(part: &GpuSlice<u32>) -> u32 {
///     gpu!(part.iter().sum())
/// }
///
/// let v = GpuVec::from(vec![1, 2, 3, 4]);
/// assert_eq!(total(&v.slice(2..)), 7);
/// ```
#[derive(Clone)]
pub struct GpuSlice<'a, T: GpuType> {
    vector: &'a GpuVec<T>,
    range: Range<usize>,
}

/// A [`GpuSlice`] that loops may write, from [`GpuVec::slice_mut`].
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn negate(part: &mut GpuSliceMut<i32>) {
///     #[gpu]
///     for own in part {
///         *own = -*own;
///     }
/// }
///
/// let mut v = GpuVec::from(vec![1, 2, 3]);
/// negate(&mut v.slice_mut(..2));
/// assert_eq!(v, [-1, -2, 3]);
/// ```
pub struct GpuSliceMut<'a, T: GpuType> {
    vector: &'a mut GpuVec<T>,
    range: Range<usize>,
}

impl<T: GpuType> GpuVec<T> {
    /// A view of some of the elements, for loops to read.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// let v = GpuVec::from(vec![1, 2, 3, 4]);
    /// assert_eq!(v.slice(1..3).to_vec(), [2, 3]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as a slice would.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> GpuSlice<'_, T> {
        GpuSlice { range: checked(range, 0..self.len()), vector: self }
    }

    /// The same, for loops to write.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// let mut v = GpuVec::from(vec![1, 2, 3, 4]);
    /// v.slice_mut(2..).fill(0);
    /// assert_eq!(v, [1, 2, 0, 0]);
    /// ```
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> GpuSliceMut<'_, T> {
        GpuSliceMut { range: checked(range, 0..self.len()), vector: self }
    }
}

impl<'a, T: GpuType> GpuSlice<'a, T> {
    /// A view of some of its elements, as [`GpuVec::slice`] gives.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// let v = GpuVec::from(vec![1, 2, 3, 4]);
    /// assert_eq!(v.slice(1..).slice(..2).to_vec(), [2, 3]);
    /// ```
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> GpuSlice<'a, T> {
        GpuSlice { range: checked(range, self.range.clone()), vector: self.vector }
    }
}

impl<T: GpuType> GpuSliceMut<'_, T> {
    /// A view of some of its elements, as [`GpuVec::slice`] gives.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// let mut v = GpuVec::from(vec![1, 2, 3, 4]);
    /// assert_eq!(v.slice_mut(1..).slice(..2).to_vec(), [2, 3]);
    /// ```
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> GpuSlice<'_, T> {
        self.vector.slice(checked(range, self.range.clone()))
    }

    /// A view of some of its elements, as [`GpuVec::slice_mut`] gives.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// let mut v = GpuVec::from(vec![1, 2, 3, 4]);
    /// v.slice_mut(1..).slice_mut(..2).fill(0);
    /// assert_eq!(v, [1, 0, 0, 4]);
    /// ```
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> GpuSliceMut<'_, T> {
        GpuSliceMut { range: checked(range, self.range.clone()), vector: self.vector }
    }
}

macro_rules! views {
    ($($view:ident $(, $method:item)?;)*) => {$(
        impl<T: GpuType> $view<'_, T> {
            /// The number of elements. This moves none of them.
            ///
            /// ```
            /// # use emu::prelude::*;
            /// assert_eq!(GpuVec::filled(7, 10).slice(2..5).len(), 3);
            /// ```
            pub fn len(&self) -> usize {
                self.range.len()
            }

            /// Whether there are no elements.
            ///
            /// ```
            /// # use emu::prelude::*;
            /// assert!(GpuVec::filled(7, 10).slice(2..2).is_empty());
            /// ```
            pub fn is_empty(&self) -> bool {
                self.range.is_empty()
            }

            /// Its elements, moving no others.
            ///
            /// ```
            /// # use emu::prelude::*;
            /// assert_eq!(GpuVec::filled(7, 10).slice(8..).to_vec(), [7, 7]);
            /// ```
            pub fn to_vec(&self) -> Vec<T> {
                self.vector.read_range(self.range.clone())
            }
        }

        impl<T: GpuType> Deref for $view<'_, T> {
            type Target = [T];

            #[inline]
            fn deref(&self) -> &[T] {
                &self.vector[self.range.clone()]
            }
        }

        impl<'a, T: GpuType> IntoIterator for &'a $view<'_, T> {
            type Item = &'a T;
            type IntoIter = std::slice::Iter<'a, T>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        impl<T: GpuType + fmt::Debug> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_vec().fmt(f)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: GpuType> Capture for $view<'_, T> {
            type Element = T;

            const OWNS: bool = false;

            fn data_type() -> DataType {
                DataType { writable: stringify!($view).ends_with("Mut"), ..<[T]>::data_type() }
            }

            fn contents(&self) -> Contents<'_, T> {
                Contents::Resident(self.vector)
            }

            fn view(&self) -> Option<Range<usize>> {
                Some(self.range.clone())
            }

            $($method)?
        }
    )*};
}

views! {
    GpuSlice;
    GpuSliceMut, fn contents_mut(&mut self) -> Option<ContentsMut<'_, T>> {
        Some(ContentsMut::Resident(self.vector))
    };
}

impl<T: GpuType> DerefMut for GpuSliceMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.vector[self.range.clone()]
    }
}

impl<'a, T: GpuType> IntoIterator for &'a mut GpuSliceMut<'_, T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
