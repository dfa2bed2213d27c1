//! A vector that stays on the device.

use crate::array::DeviceArray;
use crate::fault::Pending;
use crate::future::spawn_after;
use crate::gpu::{Buffer, Gpu, GpuError};
use crate::lock::lock;
use crate::{GpuFuture, GpuType};
use std::fmt;
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A vector that keeps its copy on the device from one call to the next.
///
/// Loops use it like a slice. It also dereferences to one, and moves its elements only when the side
/// that asks for them has no current copy. A function keeps them on the device only if it takes the
/// `GpuVec` itself: a `&[T]` is always the host's copy.
///
/// A loop that writes only `GpuVec`s does not make the host wait. If it fails, it panics when one of
/// them is read or dropped, or at [`sync`](crate::sync).
pub struct GpuVec<T: GpuType> {
    len: usize,
    /// Each of these three that is present holds the current elements, and at least one is.
    host: OnceLock<Vec<T>>,
    device: Mutex<Option<DeviceArray>>,
    repeated: Option<T>,
}

impl<T: GpuType> GpuVec<T> {
    /// A copy of `elements`.
    pub fn from_slice(elements: &[T]) -> GpuVec<T> {
        elements.to_vec().into()
    }

    /// `len` copies of `value`. They take no memory on a side that never uses them.
    pub fn filled(value: T, len: usize) -> GpuVec<T> {
        GpuVec { len, host: OnceLock::new(), device: Mutex::new(None), repeated: Some(value) }
    }

    /// The number of elements. This moves none of them.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The elements, once the loops that write them are done.
    pub fn into_vec(mut self) -> Vec<T> {
        self.host.take().unwrap_or_else(|| self.fetch(0..self.len))
    }

    /// The elements as the loops started so far leave them, without blocking.
    pub fn read(&self) -> GpuFuture<Vec<T>> {
        let mut snapshot = self.clone();
        let gpu = snapshot.device_mut().as_ref().map(|array| array.gpu.clone());
        spawn_after(gpu.as_deref(), move || snapshot.into_vec())
    }

    /// Some of the elements, moving no others.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as a slice would.
    #[track_caller]
    pub fn read_range(&self, range: impl RangeBounds<usize>) -> Vec<T> {
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => self.len,
        };
        self.fetch(self.checked(start..end))
    }

    /// Replaces the elements from `start` on, moving no others.
    ///
    /// # Panics
    ///
    /// If they do not all fit, as a slice would.
    #[track_caller]
    pub fn write_range(&mut self, start: usize, elements: &[T]) {
        let range = self.checked(start..start.saturating_add(elements.len()));
        if self.device_mut().is_none() {
            return self[range].copy_from_slice(elements);
        }
        // The device takes whole words, so small elements bring their neighbours along.
        let unit = if T::LAYOUT.size.is_multiple_of(4) { 1 } else { 4 };
        let (first, end) = (start / unit * unit, range.end.next_multiple_of(unit).min(self.len));
        let padded =
            [&self.fetch_unchecked(first..start), elements, &self.fetch_unchecked(range.end..end)]
                .concat();
        let array = self.device_mut().as_ref().expect("it was just seen");
        array.write(first, &padded).unwrap_or_else(|error| panic!("{}: {error}", array.gpu.name()));
        self.host
            .get_mut()
            .iter_mut()
            .for_each(|host| host[range.clone()].copy_from_slice(elements));
        self.repeated = None;
    }

    /// `range`, after the check and with the panic of a slice of this length.
    #[track_caller]
    fn checked(&self, range: Range<usize>) -> Range<usize> {
        _ = &[(); usize::MAX][..self.len][range.clone()];
        range
    }

    fn device_mut(&mut self) -> &mut Option<DeviceArray> {
        self.device.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn fetch(&self, range: Range<usize>) -> Vec<T> {
        let elements = self.fetch_unchecked(range);
        self.pending().raise();
        elements
    }

    /// The elements, even if a loop that wrote them has failed.
    fn fetch_unchecked(&self, range: Range<usize>) -> Vec<T> {
        match (self.host.get(), self.repeated) {
            (Some(host), _) => host[range].to_vec(),
            (_, Some(value)) => vec![value; range.len()],
            _ => lock(&self.device).as_ref().expect("the elements are somewhere").to_vec(range),
        }
    }

    pub(crate) fn pending(&self) -> Pending {
        lock(&self.device).as_ref().map(|array| array.pending.clone()).unwrap_or_default()
    }

    /// The buffer that holds the elements on `gpu`, where they go first if need be.
    pub(crate) fn bind(&self, gpu: &Arc<Gpu>) -> Result<Arc<Buffer>, GpuError> {
        if let Some(array) = lock(&self.device).as_ref().filter(|array| array.is_on(gpu)) {
            return Ok(array.buffer.clone());
        }
        let array = match self.repeated {
            Some(value) => DeviceArray::filled(gpu, value, self.len)?,
            None => DeviceArray::from_slice(gpu, self)?,
        };
        Ok(lock(&self.device).insert(array).buffer.clone())
    }

    /// Notes that launches, which may yet turn out to have failed, write the bound buffer.
    pub(crate) fn wrote(&mut self, pending: &Pending) {
        if let Some(array) = self.device_mut() {
            array.pending.add(pending);
            (self.host, self.repeated) = (OnceLock::new(), None);
        }
    }

    #[cold]
    fn move_to_host(&mut self) {
        let _: &[T] = self;
        (*self.device_mut(), self.repeated) = (None, None);
    }
}

impl<T: GpuType> From<Vec<T>> for GpuVec<T> {
    fn from(elements: Vec<T>) -> GpuVec<T> {
        GpuVec {
            len: elements.len(),
            host: elements.into(),
            device: Mutex::new(None),
            repeated: None,
        }
    }
}

impl<T: GpuType> FromIterator<T> for GpuVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> GpuVec<T> {
        Vec::from_iter(elements).into()
    }
}

impl<T: GpuType> Default for GpuVec<T> {
    fn default() -> GpuVec<T> {
        Vec::new().into()
    }
}

impl<T: GpuType> Deref for GpuVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.host.get_or_init(|| self.fetch(0..self.len))
    }
}

impl<T: GpuType> DerefMut for GpuVec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        if self.device_mut().is_some() || self.repeated.is_some() {
            self.move_to_host();
        }
        self.host.get_mut().expect("nothing else holds the elements")
    }
}

impl<'a, T: GpuType> IntoIterator for &'a GpuVec<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T: GpuType> IntoIterator for &'a mut GpuVec<T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<T: GpuType> Clone for GpuVec<T> {
    /// Elements that are only on the device are copied there.
    fn clone(&self) -> GpuVec<T> {
        if let Some(value) = self.repeated {
            return GpuVec::filled(value, self.len);
        }
        let only_there = lock(&self.device)
            .as_ref()
            .filter(|_| self.host.get().is_none())
            .map(|a| a.duplicate::<T>(self.len));
        match only_there {
            Some(Ok(copy)) => GpuVec {
                len: self.len,
                host: OnceLock::new(),
                device: Mutex::new(Some(copy)),
                repeated: None,
            },
            _ => self.fetch(0..self.len).into(),
        }
    }
}

impl<T: GpuType> Drop for GpuVec<T> {
    fn drop(&mut self) {
        self.device_mut().iter_mut().for_each(|array| array.pending.raise());
    }
}

impl<T: GpuType + fmt::Debug> fmt::Debug for GpuVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        <[T]>::fmt(self, f)
    }
}

impl<T: GpuType> AsRef<[T]> for GpuVec<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: GpuType + PartialEq, Other: AsRef<[T]> + ?Sized> PartialEq<Other> for GpuVec<T> {
    fn eq(&self, other: &Other) -> bool {
        **self == *other.as_ref()
    }
}
