//! Elements on a device.

use crate::gpu::{
    Buffer, Gpu, GpuError, Inbound, MAX_PATTERN_BYTES, Outbound, Permutation, Request, Span,
    within_limit,
};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// A buffer starts at a multiple of this many bytes of its sequence, which keeps quads aligned.
pub(crate) const QUAD: u64 = 16;

/// Some or all of a sequence's elements, in as many buffers as the device's limit makes necessary.
/// Elements and bytes are numbered as in the whole sequence. A clone shares the buffers.
#[derive(Clone)]
pub(crate) struct DeviceArray {
    pub gpu: Arc<Gpu>,
    /// The elements that it has room for.
    pub room: Range<usize>,
    element_bytes: usize,
    /// The elements in each buffer but the last.
    segment_len: usize,
    segments: SmallVec<[Arc<Buffer>; 1]>,
}

/// A buffer that a kernel can bind, and the byte of a sequence that it starts with.
pub(crate) struct Window {
    pub buffer: Arc<Buffer>,
    pub origin: u64,
}

/// The fewest elements of this size that fill a multiple of `unit` bytes, a power of two.
pub(crate) fn granule(element_bytes: usize, unit: usize) -> usize {
    unit >> element_bytes.trailing_zeros().min(unit.ilog2())
}

impl DeviceArray {
    /// An array with unspecified contents and room for at least the `wanted` elements.
    pub async fn allocate(
        gpu: &Arc<Gpu>,
        element_bytes: usize,
        wanted: Range<usize>,
    ) -> Result<DeviceArray, GpuError> {
        let room = wanted.start - wanted.start % granule(element_bytes, QUAD as usize)..wanted.end;
        let bytes = |len: usize| (len as u64).saturating_mul(element_bytes as u64);
        within_limit(bytes(room.len()), gpu.max_array_bytes())?;
        let segment_len = gpu.target().segment_len(element_bytes as u64, room.len());
        let mut segments = SmallVec::new();
        for first in (0..room.len().max(1)).step_by(segment_len) {
            segments
                .push(Arc::new(gpu.allocate(bytes(segment_len.min(room.len() - first))).await?));
        }
        Ok(DeviceArray { gpu: gpu.clone(), room, element_bytes, segment_len, segments })
    }

    /// The first `len` elements of `buffer`.
    pub fn of(
        gpu: &Arc<Gpu>,
        buffer: &Arc<Buffer>,
        element_bytes: usize,
        len: usize,
    ) -> DeviceArray {
        let (gpu, segments) = (gpu.clone(), [buffer.clone()].into());
        DeviceArray { gpu, room: 0..len, element_bytes, segment_len: len.max(1), segments }
    }

    pub fn is_on(&self, gpu: &Gpu) -> bool {
        self.gpu.id() == gpu.id()
    }

    pub fn bytes_of(&self, elements: &Range<usize>) -> Range<u64> {
        let size = self.element_bytes as u64;
        elements.start as u64 * size..elements.end as u64 * size
    }

    /// The part of `elements` that each buffer holds, after the number of its first element.
    fn spans(&self, elements: Range<usize>) -> impl Iterator<Item = (usize, Span<'_>)> {
        let starts = (self.room.start..).step_by(self.segment_len);
        self.segments.iter().zip(starts).filter_map(move |(buffer, start)| {
            let own =
                elements.start.max(start)..elements.end.min(start.saturating_add(self.segment_len));
            let offset = ((own.start - start) * self.element_bytes) as u64;
            let span = Span { buffer, offset, len: own.len(), element_bytes: self.element_bytes };
            (!own.is_empty()).then_some((own.start, span))
        })
    }

    /// Writes whole words: the elements must start at one, and end at one or at the sequence's end.
    pub async fn upload(
        &self,
        elements: Range<usize>,
        mut put: impl FnMut(Range<usize>, Outbound<'_>),
    ) -> Result<(), GpuError> {
        for (first, span) in self.spans(elements) {
            self.gpu.upload(span, |own, to| put(first + own.start..first + own.end, to)).await?;
        }
        Ok(())
    }

    /// Repeats the bytes of one element, over a range such as [`DeviceArray::upload`] takes.
    pub async fn fill(&self, elements: Range<usize>, element: &[u8]) -> Result<(), GpuError> {
        let pattern = match element.iter().all(|byte| *byte == 0) {
            true => vec![0; 4],
            false => element.repeat(granule(element.len(), 4)),
        };
        if pattern.len() > MAX_PATTERN_BYTES {
            return self.upload(elements, |own, to| to.put(&element.repeat(own.len()))).await;
        }
        self.spans(elements).try_for_each(|(_, Span { buffer, offset, len, .. })| {
            self.gpu.fill(buffer, offset..offset + (len * element.len()) as u64, &pattern)
        })
    }

    /// `is_private` says that no other thread is using the array.
    pub async fn download(
        &self,
        elements: Range<usize>,
        is_private: bool,
        mut take: impl FnMut(Range<usize>, Inbound<'_>),
    ) -> Result<(), GpuError> {
        for (first, span) in self.spans(elements) {
            let take = |own: Range<usize>, from: Inbound<'_>| {
                take(first + own.start..first + own.end, from)
            };
            self.gpu.download(span, is_private, take).await?;
        }
        Ok(())
    }

    /// Whether one buffer holds all of a sequence of `len` elements.
    pub fn is_whole(&self, len: usize) -> bool {
        self.room == (0..len) && self.segments.len() == 1
    }

    /// An array with the same room, and unspecified contents.
    pub async fn another(&self) -> Result<DeviceArray, GpuError> {
        DeviceArray::allocate(&self.gpu, self.element_bytes, self.room.clone()).await
    }

    /// Fills another from this one. Both must be whole.
    pub fn permute_to(&self, to: &DeviceArray, how: &Permutation) -> Result<(), GpuError> {
        self.gpu.permute([&self.segments[0], &to.segments[0]], how, self.element_bytes)
    }

    /// Begins to download a few elements, if one buffer has them all.
    pub fn request(&self, elements: &Range<usize>) -> Option<Request> {
        let (_, span) = self.spans(elements.clone()).find(|(_, own)| own.len == elements.len())?;
        // The download that then takes its place reports an error.
        self.gpu.request(span).ok()
    }

    /// Each buffer, and the bytes that it holds.
    fn buffers(&self) -> impl Iterator<Item = (&Arc<Buffer>, Range<u64>)> {
        let Range { start, end } = self.bytes_of(&self.room);
        let step = self.segment_len as u64 * self.element_bytes as u64;
        let held =
            move |k: u64| start + k * step..end.min(start + (k + 1) * step).next_multiple_of(4);
        self.segments.iter().zip((0..).map(held))
    }

    /// The buffer that holds all of `bytes`, if one does.
    pub fn window(&self, bytes: &Range<u64>) -> Option<Window> {
        let holds = |held: &Range<u64>| {
            bytes.is_empty() || (held.start <= bytes.start && bytes.end <= held.end)
        };
        let (buffer, held) = self.buffers().find(|(_, held)| holds(held))?;
        Some(Window { buffer: buffer.clone(), origin: held.start })
    }

    /// Copies the words that `bytes` reaches into `window`.
    pub fn copy_to(&self, window: &Window, bytes: &Range<u64>) -> Result<(), GpuError> {
        self.overlaps(window, bytes)
            .try_for_each(|(own, other, bytes)| self.gpu.copy(own, other, bytes))
    }

    /// Copies them back.
    pub fn copy_from(&self, window: &Window, bytes: &Range<u64>) -> Result<(), GpuError> {
        self.overlaps(window, bytes)
            .try_for_each(|(own, other, bytes)| self.gpu.copy(other, own, bytes))
    }

    /// Copies `elements` from another array of the same sequence.
    pub fn adopt(&self, other: &DeviceArray, elements: &Range<usize>) -> Result<(), GpuError> {
        let bytes = self.bytes_of(elements);
        self.buffers().try_for_each(|(buffer, held)| {
            let window = Window { buffer: buffer.clone(), origin: held.start };
            other.copy_to(&window, &(bytes.start.max(held.start)..bytes.end.min(held.end)))
        })
    }

    fn overlaps<'a>(
        &'a self,
        window: &'a Window,
        bytes: &Range<u64>,
    ) -> impl Iterator<Item = ((&'a Buffer, u64), (&'a Buffer, u64), u64)> {
        let Range { start, end } = *bytes;
        self.buffers().filter_map(move |(buffer, held)| {
            let (start, end) = (start.max(held.start), end.min(held.end));
            let first = (start < end).then_some(start & !3)?;
            Some((
                (&**buffer, first - held.start),
                (&*window.buffer, first - window.origin),
                end - first,
            ))
        })
    }
}
