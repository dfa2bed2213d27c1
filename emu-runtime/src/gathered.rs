//! Sequences that are one buffer on the device, but not one slice of the user's.

use crate::array::DeviceArray;
use crate::gpu::{Inbound, Outbound};
use crate::gpu_type::{GpuType, encoded};
use crate::lent::{Turned, Variable};
use emu_core::link::{MAX_BYTES_BY_VALUE, RowForm};
use futures_core::future::LocalBoxFuture;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::Range;

/// Elements that are copied together for each transfer. They are numbered as on the device.
pub(crate) trait Scattered: Sync {
    type Element: GpuType;

    fn len(&self) -> usize;

    /// See [`Variable::row_form`].
    fn row_form(&self) -> Option<RowForm> {
        None
    }

    fn gather(&self, elements: Range<usize>) -> Cow<'_, [Self::Element]>;

    /// Replaces some elements. It is called only if loops may write them.
    fn scatter(&mut self, _elements: Range<usize>, _from: Inbound<'_>) {}

    fn turned(&mut self) -> Option<Turned<'_>> {
        None
    }
}

/// Values that Emu makes to describe a container.
pub(crate) struct Fixed<S>(pub S);

impl<T: GpuType, const N: usize> Scattered for Fixed<[T; N]> {
    type Element = T;

    fn len(&self) -> usize {
        N
    }

    fn gather(&self, elements: Range<usize>) -> Cow<'_, [T]> {
        Cow::Borrowed(&self.0[elements])
    }
}

/// `len` values that stand in until they are replaced.
pub(crate) fn blank<T: GpuType>(len: usize) -> Vec<T> {
    vec![T::decode(&vec![0; T::LAYOUT.size]); len]
}

/// A [`Scattered`] sequence as a launch sees it.
pub(crate) struct Gathered<S>(pub S);

impl<S: Scattered> Variable for Gathered<S> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn unplaced_len(&self) -> Option<usize> {
        Some(self.len())
    }

    fn row_form(&self) -> Option<RowForm> {
        self.0.row_form()
    }

    fn element_bytes(&self) -> usize {
        S::Element::LAYOUT.size
    }

    fn is_small_value(&self) -> bool {
        self.len() * self.element_bytes() <= MAX_BYTES_BY_VALUE
    }

    fn encoded(&self) -> SmallVec<[u8; 16]> {
        encoded(&self.0.gather(0..self.len())).into()
    }

    fn put(&self, elements: Range<usize>, to: Outbound<'_>) {
        to.put_gathered(elements, &|own| self.0.gather(own));
    }

    fn take(&mut self, elements: Range<usize>, from: Inbound<'_>) {
        self.0.scatter(elements, from);
    }

    fn turned(&mut self) -> Option<Turned<'_>> {
        self.0.turned()
    }

    fn append(&mut self, _: DeviceArray) -> LocalBoxFuture<'_, ()> {
        unreachable!("the linker refuses a push onto a container")
    }
}
