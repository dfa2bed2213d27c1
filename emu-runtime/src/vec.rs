//! A vector that stays on the device.

use crate::array::{DeviceArray, granule};
use crate::fault::Pending;
use crate::future::spawn_async;
use crate::placement::Placement;
use crate::wait::block;
use crate::{GpuFuture, GpuType};
use std::fmt;
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};
use std::sync::OnceLock;

/// A vector that keeps its copy on the device from one call to the next.
///
/// Loops use it like a slice. It also dereferences to one, and moves its elements only when the side
/// that asks for them has no current copy. A function keeps them on the device only if it takes the
/// `GpuVec` itself: a `&[T]` is always the host's copy.
///
/// Outside `async` code, a loop that writes only `GpuVec`s does not make the host wait. If it fails,
/// it panics when one of them is read or dropped, or at [`sync`](crate::sync).
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn double(v: &mut GpuVec<u32>) {
///     #[gpu]
///     for own in v.iter_mut() {
///         *own *= 2;
///     }
/// }
///
/// let mut v = GpuVec::from(vec![1, 2, 3]);
/// double(&mut v);
/// double(&mut v); // Nothing moves between the two calls.
/// assert_eq!(v[2], 12);
/// ```
pub struct GpuVec<T: GpuType> {
    len: usize,
    /// Each of these three that is present holds the current elements, and at least one is.
    host: OnceLock<Vec<T>>,
    pub(crate) device: Placement,
    pub(crate) repeated: Option<T>,
}

impl<T: GpuType> GpuVec<T> {
    /// An empty vector.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// assert_eq!(GpuVec::<f32>::new().len(), 0);
    /// ```
    pub fn new() -> GpuVec<T> {
        GpuVec::default()
    }

    /// A copy of `elements`.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// assert_eq!(GpuVec::from_slice(&[1, 2]), [1, 2]);
    /// ```
    pub fn from_slice(elements: &[T]) -> GpuVec<T> {
        elements.to_vec().into()
    }

    /// `len` copies of `value`. They take no memory on a side that never uses them.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// assert_eq!(GpuVec::filled(0.5, 3), [0.5; 3]);
    /// ```
    pub fn filled(value: T, len: usize) -> GpuVec<T> {
        GpuVec { len, host: OnceLock::new(), device: Placement::default(), repeated: Some(value) }
    }

    /// The number of elements. This moves none of them.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// assert_eq!(GpuVec::filled(0u8, 1 << 30).len(), 1 << 30);
    /// ```
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// assert!(GpuVec::filled(7, 0).is_empty());
    /// ```
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Appends an element on the host. What a `#[gpu]` loop pushes onto an empty vector stays on the
    /// device.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// let mut v = GpuVec::from(vec![1]);
    /// v.push(2);
    /// assert_eq!(v, [1, 2]);
    /// ```
    pub fn push(&mut self, element: T) {
        self.grow(|host| host.push(element));
    }

    /// The elements, once the loops that write them are done.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// assert_eq!(GpuVec::filled(7, 2).into_vec(), vec![7, 7]);
    /// ```
    pub fn into_vec(mut self) -> Vec<T> {
        self.host.take().unwrap_or_else(|| self.read_range(..))
    }

    /// The elements as the loops started so far leave them, without blocking.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// let mut v = GpuVec::from(vec![1, 2]);
    /// let earlier = v.read();
    /// v[0] = 9;
    /// assert_eq!(earlier.wait(), [1, 2]); // Or `.await` it.
    /// ```
    pub fn read(&self) -> GpuFuture<Vec<T>> {
        let mut snapshot = self.snapshot();
        let pending = snapshot.device.with(|placed| placed.pending.clone()).unwrap_or_default();
        let mut future = spawn_async(async move {
            if let Some(host) = snapshot.host.take() {
                return host;
            }
            let elements = snapshot.copy(0..snapshot.len).await;
            // Otherwise dropping the snapshot would raise the failure.
            drop(std::mem::take(&mut snapshot.device));
            elements
        });
        future.pending = pending;
        future
    }

    /// Some of the elements, moving no others.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// assert_eq!(GpuVec::from(vec![1, 2, 3]).read_range(1..), [2, 3]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as a slice would.
    #[track_caller]
    pub fn read_range(&self, range: impl RangeBounds<usize>) -> Vec<T> {
        block(self.fetch(checked(range, 0..self.len)))
    }

    /// Replaces the elements from `start` on, moving no others.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// let mut v = GpuVec::filled(0, 4);
    /// v.write_range(1, &[5, 6]);
    /// assert_eq!(v, [0, 5, 6, 0]);
    /// ```
    ///
    /// # Panics
    ///
    /// If they do not all fit, as a slice would.
    #[track_caller]
    pub fn write_range(&mut self, start: usize, elements: &[T]) {
        let range = checked(start..start.saturating_add(elements.len()), 0..self.len);
        if self.device.is_empty() {
            return self[range].copy_from_slice(elements);
        }
        // The device takes whole words, so small elements bring their neighbours along.
        let unit = granule(T::LAYOUT.size, 4);
        let (first, end) = (start / unit * unit, range.end.next_multiple_of(unit).min(self.len));
        let [before, after] = [first..start, range.end..end].map(|edge| block(self.copy(edge)));
        let padded = ((first..end) != range).then(|| [&before, elements, &after].concat());
        let words = padded.as_deref().unwrap_or(elements);
        let written = self
            .device
            .write(first..end, &mut |own, to| to.put(&words[own.start - first..own.end - first]));
        if written.is_err() {
            return self[range].copy_from_slice(elements);
        }
        self.host
            .get_mut()
            .iter_mut()
            .for_each(|host| host[range.clone()].copy_from_slice(elements));
        self.repeated = None;
    }

    pub(crate) fn on_device(array: DeviceArray) -> GpuVec<T> {
        let (len, device) = (array.room.end, Placement::of(array, Pending::default()));
        GpuVec { len, host: OnceLock::new(), device, repeated: None }
    }

    pub(crate) fn grow(&mut self, change: impl FnOnce(&mut Vec<T>)) {
        let _: &mut [T] = self;
        let host = self.host.get_mut().expect("the elements have moved there");
        change(host);
        self.len = host.len();
    }

    fn snapshot(&self) -> GpuVec<T> {
        if let Some(value) = self.repeated {
            return GpuVec::filled(value, self.len);
        }
        match self.is_only_on_device().then(|| self.device.duplicate()) {
            Some(Ok(device)) => {
                GpuVec { len: self.len, host: OnceLock::new(), device, repeated: None }
            }
            _ => self.read_range(..).into(),
        }
    }

    fn is_only_on_device(&self) -> bool {
        self.host.get().is_none() && self.repeated.is_none()
    }

    /// After this, dereferencing does not wait for a device.
    pub(crate) async fn bring_to_host(&self) {
        if self.is_only_on_device() {
            _ = self.host.set(self.fetch(0..self.len).await);
        }
    }

    async fn fetch(&self, range: Range<usize>) -> Vec<T> {
        let elements = self.copy(range).await;
        self.device.check().await;
        elements
    }

    /// The elements, even if a loop that wrote them has failed.
    async fn copy(&self, range: Range<usize>) -> Vec<T> {
        match (self.host.get(), self.repeated) {
            (Some(host), _) => host[range].to_vec(),
            (_, Some(value)) => vec![value; range.len()],
            _ => {
                let mut elements = vec![T::decode(&vec![0; T::LAYOUT.size]); range.len()];
                let first = range.start;
                self.device
                    .read(range, &mut |own, from| {
                        from.take(&mut elements[own.start - first..own.end - first])
                    })
                    .await;
                elements
            }
        }
    }

    /// Notes that loops write the device's copy.
    pub(crate) fn outdate_host(&mut self) {
        (self.host, self.repeated) = (OnceLock::new(), None);
    }

    #[cold]
    fn move_to_host(&mut self) {
        let _: &[T] = self;
        (self.device, self.repeated) = (Placement::default(), None);
    }
}

/// The part of `whole` that `range` picks, after the check and with the panic of a slice.
#[track_caller]
pub(crate) fn checked(range: impl RangeBounds<usize>, whole: Range<usize>) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(start) => *start,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(end) => *end,
        Bound::Unbounded => whole.len(),
    };
    _ = &[(); usize::MAX][..whole.len()][start..end];
    whole.start + start..whole.start + end
}

impl<T: GpuType> From<Vec<T>> for GpuVec<T> {
    fn from(elements: Vec<T>) -> GpuVec<T> {
        GpuVec {
            len: elements.len(),
            host: elements.into(),
            device: Placement::default(),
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
        self.host.get_or_init(|| self.read_range(..))
    }
}

impl<T: GpuType> DerefMut for GpuVec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        if !self.device.stays_empty() || self.repeated.is_some() {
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
        self.device.throttle();
        self.snapshot()
    }
}

impl<T: GpuType> Drop for GpuVec<T> {
    fn drop(&mut self) {
        // In a browser, only a future that was dropped leaves a loop unchecked.
        if !self.device.is_empty() && crate::platform::can_block() {
            block(self.device.check());
        }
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
