//! Moves elements between the host and a buffer.
//!
//! A small transfer rides in its batch. A large one goes in chunks through a ring of staging
//! buffers, so that the host converts one chunk while the device copies another. Where the device
//! shares the host's memory, an idle buffer is mapped directly instead.
//!
//! No transfer waits for a staging buffer that another one holds, since that one's future may never
//! be polled again. It goes in small pieces until one is free.

use super::batch::{Command, Room, TRANSFER_CAPACITY, Ticket};
use super::convert::{Inbound, Outbound};
use super::error::{require, within_limit};
use super::{Buffer, Gpu, GpuError, exit};
use crate::lock::lock;
use crate::platform::Instant;
use crate::profile;
use crate::stats::{Stats, count};
use crate::wait::{can_wait, give_way};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{mem, thread};
use wgpu::{BufferUsages as Usage, MapMode};

/// Such as a total's starting value. These go as a kernel's parameters.
const TINY_BYTES: usize = 48;
/// A transfer up to this size rides in its batch.
pub(crate) const SMALL_BYTES: usize = TRANSFER_CAPACITY / 4;
const RING_LENGTH: usize = 4;
const MIN_CHUNK_BYTES: usize = 2 << 20;
const MAX_CHUNK_BYTES: usize = 16 << 20;
/// Four elements must fit a batch.
pub(crate) const MAX_ELEMENT_BYTES: usize = MAX_CHUNK_BYTES / 4;
/// A download is widened to whole words at both ends.
const STAGING_BYTES: u64 = MAX_CHUNK_BYTES as u64 + 8;

/// A run of elements in a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub buffer: &'a Buffer,
    /// The byte at which the first one starts.
    pub offset: u64,
    pub len: usize,
    pub element_bytes: usize,
}

impl Span<'_> {
    fn bytes(&self) -> usize {
        self.len * self.element_bytes
    }

    fn offset_of(&self, element: usize) -> u64 {
        self.offset + (element * self.element_bytes) as u64
    }

    /// The elements from `first` on that fill about `bytes`, and whole words.
    fn chunk(&self, first: usize, bytes: usize) -> Range<usize> {
        first..self.len.min(first + (bytes / self.element_bytes / 4).max(1) * 4)
    }

    /// A transfer is cut into several chunks even if it fits one, because nothing overlaps the first
    /// and the last.
    fn staged_chunk(&self, first: usize) -> Range<usize> {
        self.chunk(first, (self.bytes() / RING_LENGTH).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES))
    }

    /// The bytes of a chunk, from the multiple of `alignment` before it to the word after it, and
    /// where among those the chunk lies.
    fn widened(&self, chunk: &Range<usize>, alignment: u64) -> (Range<u64>, Range<usize>) {
        let (start, end) = (self.offset_of(chunk.start), self.offset_of(chunk.end));
        let first = start - start % alignment;
        (first..end.next_multiple_of(4), (start - first) as usize..(end - first) as usize)
    }
}

/// A small download that is in the stream, and that nobody has waited for yet.
pub(crate) struct Request {
    words: Words,
    /// Where the elements lie among the bytes that come back.
    inside: Range<usize>,
}

/// One of a batch's downloads.
struct Words {
    ticket: Arc<Ticket>,
    index: usize,
}

/// The staging buffers of one direction, made when first needed.
#[derive(Default)]
pub(super) struct Ring {
    /// Oldest first, each free once the batch with that serial has finished.
    idle: Mutex<VecDeque<(Staging, u64)>>,
    /// Each staging buffer has a share. One that a failed or abandoned transfer holds is dropped,
    /// so none comes back in an unknown state.
    shares: Arc<()>,
}

struct Staging {
    raw: wgpu::Buffer,
    _share: Arc<()>,
}

enum Offer {
    Free(Staging),
    /// One is free after the batch with this serial.
    After(u64),
    None,
}

impl Ring {
    fn take(&self, gpu: &Gpu, usage: Usage) -> Offer {
        let mut idle = lock(&self.idle);
        if let Some((staging, _)) =
            idle.pop_front_if(|(_, serial)| gpu.stream.has_finished(*serial))
        {
            return Offer::Free(staging);
        }
        let later = idle.front().map_or(Offer::None, |(_, serial)| Offer::After(*serial));
        if Arc::strong_count(&self.shares) > RING_LENGTH {
            return later;
        }
        let share = self.shares.clone();
        drop(idle);
        let raw = gpu.stream.driver.create_buffer("staging", STAGING_BYTES, usage);
        raw.map_or(later, |raw| Offer::Free(Staging { raw, _share: share }))
    }
}

impl Gpu {
    /// Writes a span that starts at a word, and zeros up to the next word after it. `put` gets some
    /// of its elements at a time. No other thread may be using the buffer.
    pub async fn upload(
        &self,
        to: Span<'_>,
        mut put: impl FnMut(Range<usize>, Outbound<'_>),
    ) -> Result<(), GpuError> {
        require(to.offset.is_multiple_of(4), "an upload starts inside a word")?;
        self.check_span(&to)?;
        let (mut first, timing) = (0, profile::get().map(|profile| (profile, Instant::now())));
        while first < to.len && to.bytes() > 0 {
            if first > 0 {
                give_way().await;
            }
            self.stream.throttle().await?;
            first = if to.bytes() <= SMALL_BYTES {
                self.upload_in_batch(to, 0..to.len, &mut put)?
            } else if self.maps_storage && self.stream.has_finished(to.buffer.last_use()) {
                let chunk = to.chunk(first, MAX_CHUNK_BYTES);
                let (bytes, inside) = to.widened(&chunk, wgpu::MAP_ALIGNMENT);
                let _mapping = self.map_idle(to.buffer, MapMode::Write, bytes.clone())?;
                self.write_mapped(to.buffer.raw(), bytes, inside.start, |out| {
                    put(chunk.clone(), out)
                })?;
                chunk.end
            } else {
                match self.up.take(self, Usage::MAP_WRITE | Usage::COPY_SRC) {
                    Offer::Free(staging) => self.upload_staged(to, first, staging, &mut put)?,
                    Offer::After(serial) if can_wait().await => {
                        self.stream.contend(serial).await.map(|()| first)?
                    }
                    _ => self.upload_in_batch(to, to.chunk(first, SMALL_BYTES), &mut put)?,
                }
            };
        }
        if let Some((profile, started)) = timing {
            profile.uploaded(&to.buffer.bill, to.bytes() as u64, started);
        }
        count(Stats { bytes_uploaded: to.bytes() as u64, ..Stats::default() });
        Ok(())
    }

    /// Gives the end of the chunk, as the next function does.
    fn upload_in_batch(
        &self,
        to: Span<'_>,
        chunk: Range<usize>,
        put: &mut dyn FnMut(Range<usize>, Outbound<'_>),
    ) -> Result<usize, GpuError> {
        let (bytes, _) = to.widened(&chunk, 4);
        let mut encoded = vec![0; (bytes.end - bytes.start) as usize];
        put(chunk.clone(), Outbound(encoded.as_mut_slice().into()));
        if encoded.len() <= TINY_BYTES {
            return self.fill(to.buffer, bytes, &encoded).map(|()| chunk.end);
        }
        for (piece, offset) in encoded.chunks(SMALL_BYTES).zip(bytes.step_by(SMALL_BYTES)) {
            let room = Room { upload: piece.len(), ..Room::default() };
            self.record(&[to.buffer], room, |batch, _| {
                batch.write(piece, to.buffer.raw(), offset)
            })?;
        }
        Ok(chunk.end)
    }

    fn upload_staged(
        &self,
        to: Span<'_>,
        first: usize,
        staging: Staging,
        put: &mut dyn FnMut(Range<usize>, Outbound<'_>),
    ) -> Result<usize, GpuError> {
        let chunk = to.staged_chunk(first);
        let (Range { start, end }, _) = to.widened(&chunk, 4);
        self.write_mapped(&staging.raw, 0..end - start, 0, |out| put(chunk.clone(), out))?;
        self.stream.driver.call(|| staging.raw.unmap())?;
        let serial = self.stage(to.buffer, start..end, &staging, MapMode::Write)?;
        lock(&self.up.idle).push_back((staging, serial));
        Ok(chunk.end)
    }

    /// Reads a span once the work before it has run. If the device is lost midway, `take` has had
    /// only some of its elements. `is_private` says that no other thread is using the buffer.
    pub async fn download(
        &self,
        from: Span<'_>,
        is_private: bool,
        mut take: impl FnMut(Range<usize>, Inbound<'_>),
    ) -> Result<(), GpuError> {
        self.check_span(&from)?;
        // The wait for a kernel is no part of the transfer's time.
        if profile::get().is_some() {
            self.stream.until(from.buffer.last_use()).await?;
        }
        let timing = profile::get().map(|profile| (profile, Instant::now()));
        if from.bytes() > SMALL_BYTES && self.maps_storage && is_private {
            self.download_directly(from, &mut take).await?;
        } else if from.bytes() > SMALL_BYTES {
            self.download_staged(from, &mut take).await?;
        } else if from.bytes() > 0 {
            self.download_in_batch(from, 0..from.len, &mut take).await?;
        }
        if let Some((profile, started)) = timing {
            profile.downloaded(&from.buffer.bill, from.bytes() as u64, started);
        }
        count(Stats { bytes_downloaded: from.bytes() as u64, ..Stats::default() });
        Ok(())
    }

    /// Has a span of at most [`SMALL_BYTES`] read once the work before it has run, so that one wait
    /// serves for that work and for several downloads.
    pub fn request(&self, from: Span<'_>) -> Result<Request, GpuError> {
        self.check_span(&from)?;
        let (words, inside) = from.widened(&(0..from.len), 4);
        Ok(Request { words: self.request_words(from.buffer, words)?, inside })
    }

    /// Ends the download that [`Gpu::request`] began.
    pub async fn receive(
        &self,
        request: Request,
        take: impl FnOnce(Inbound<'_>),
    ) -> Result<(), GpuError> {
        let words = self.words_of(&request.words).await?;
        count(Stats { bytes_downloaded: request.inside.len() as u64, ..Stats::default() });
        take(Inbound(&words[request.inside]));
        Ok(())
    }

    fn request_words(&self, from: &Buffer, words: Range<u64>) -> Result<Words, GpuError> {
        let download = (words.end - words.start) as usize;
        let recorded = self.record(&[from], Room { download, ..Room::default() }, |batch, _| {
            let index = batch.read(from.raw(), words.start, download);
            Words { ticket: batch.ticket.clone(), index }
        });
        recorded.map(|(_, request)| request)
    }

    async fn words_of(&self, Words { ticket, index }: &Words) -> Result<Vec<u8>, GpuError> {
        self.stream.until(ticket.serial).await?;
        Ok(mem::take(&mut lock(&ticket.downloads)[*index]))
    }

    async fn download_in_batch(
        &self,
        from: Span<'_>,
        chunk: Range<usize>,
        take: &mut impl FnMut(Range<usize>, Inbound<'_>),
    ) -> Result<(), GpuError> {
        let ((bytes, inside), mut encoded) = (from.widened(&chunk, 4), Vec::new());
        for offset in bytes.clone().step_by(2 * SMALL_BYTES) {
            self.stream.throttle().await?;
            let piece = offset..bytes.end.min(offset + 2 * SMALL_BYTES as u64);
            let request = self.request_words(from.buffer, piece)?;
            encoded.extend(self.words_of(&request).await?);
        }
        take(chunk, Inbound(&encoded[inside]));
        Ok(())
    }

    async fn download_staged(
        &self,
        from: Span<'_>,
        take: &mut impl FnMut(Range<usize>, Inbound<'_>),
    ) -> Result<(), GpuError> {
        // Earlier kernels may take long, and the ring should not be held for them.
        if from.bytes() > MIN_CHUNK_BYTES {
            self.stream.until(from.buffer.last_use()).await?;
        }
        let (mut first, mut requested) = (0, VecDeque::new());
        while first < from.len || !requested.is_empty() {
            while first < from.len
                && let Offer::Free(staging) =
                    self.down.take(self, Usage::MAP_READ | Usage::COPY_DST)
            {
                let chunk = from.staged_chunk(first);
                let serial =
                    self.stage(from.buffer, from.widened(&chunk, 4).0, &staging, MapMode::Read)?;
                first = chunk.end;
                requested.push_back((staging, serial, chunk));
            }
            let Some((staging, serial, chunk)) = requested.pop_front() else {
                let chunk = from.chunk(first, SMALL_BYTES);
                first = chunk.end;
                self.download_in_batch(from, chunk, take).await?;
                continue;
            };
            self.stream.until(serial).await?;
            let (Range { start, end }, inside) = from.widened(&chunk, 4);
            self.read_mapped(&staging.raw, 0..end - start, inside, |bytes| take(chunk, bytes))?;
            self.stream.driver.call(|| staging.raw.unmap())?;
            lock(&self.down.idle).push_front((staging, 0));
            if first < from.len {
                give_way().await;
            }
        }
        Ok(())
    }

    async fn download_directly(
        &self,
        from: Span<'_>,
        take: &mut impl FnMut(Range<usize>, Inbound<'_>),
    ) -> Result<(), GpuError> {
        self.stream.until(from.buffer.last_use()).await?;
        let mut first = 0;
        while first < from.len {
            give_way().await;
            let chunk = from.chunk(first, MAX_CHUNK_BYTES);
            let (bytes, inside) = from.widened(&chunk, wgpu::MAP_ALIGNMENT);
            let _mapping = self.map_idle(from.buffer, MapMode::Read, bytes.clone())?;
            first = chunk.end;
            self.read_mapped(from.buffer.raw(), bytes, inside, |bytes| take(chunk, bytes))?;
        }
        Ok(())
    }

    fn check_span(&self, span: &Span<'_>) -> Result<(), GpuError> {
        within_limit(span.element_bytes as u64, MAX_ELEMENT_BYTES as u64)?;
        let bytes = (span.len as u64).saturating_mul(span.element_bytes as u64);
        self.check_range(span.buffer, span.offset, bytes)
    }

    /// Starts a chunk's copy, after which its staging buffer is mapped. Gives the batch's serial.
    fn stage(
        &self,
        buffer: &Buffer,
        bytes: Range<u64>,
        staging: &Staging,
        mode: MapMode,
    ) -> Result<u64, GpuError> {
        let (own, staged) = ((buffer.raw(), bytes.start), (&staging.raw, 0));
        let (from, to) = if mode == MapMode::Write { (staged, own) } else { (own, staged) };
        let (serial, ()) = self.record(&[buffer], Room::default(), |batch, _| {
            batch.copy(from, to, bytes.end - bytes.start);
            batch.commands.push(Command::Map { buffer: staging.raw.clone(), mode });
        })?;
        self.stream.try_submit(serial).map(|()| serial)
    }

    /// Maps a buffer that no unfinished work uses, which takes no more than a poll.
    fn map_idle<'a>(
        &'a self,
        buffer: &'a Buffer,
        mode: MapMode,
        bytes: Range<u64>,
    ) -> Result<Mapping<'a>, GpuError> {
        let (driver, is_done) = (&self.stream.driver, Arc::new(AtomicBool::new(false)));
        let (health, done) = (driver.health.clone(), is_done.clone());
        driver.call(|| {
            buffer.raw().map_async(mode, bytes, move |result| {
                _ = result.map_err(|error| health.lose(error));
                done.store(true, Ordering::Release);
            });
        })?;
        loop {
            driver.poll(wgpu::PollType::Poll)?;
            if is_done.load(Ordering::Acquire) {
                return Ok(Mapping(self, buffer));
            }
            // The callback is running on another thread that polled.
            thread::yield_now();
        }
    }

    fn write_mapped(
        &self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
        skipped: usize,
        put: impl FnOnce(Outbound<'_>),
    ) -> Result<(), GpuError> {
        let driver = &self.stream.driver;
        let view = driver.call(|| buffer.get_mapped_range_mut(bytes))?;
        let mut view = view.map_err(|error| driver.health.lose(error))?;
        let _exit = exit::hold();
        put(Outbound(view.slice(skipped..)));
        Ok(())
    }

    fn read_mapped(
        &self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
        inside: Range<usize>,
        take: impl FnOnce(Inbound<'_>),
    ) -> Result<(), GpuError> {
        let driver = &self.stream.driver;
        let view = driver.call(|| buffer.get_mapped_range(bytes))?;
        let view = view.map_err(|error| driver.health.lose(error))?;
        let _exit = exit::hold();
        take(Inbound(&view[inside]));
        Ok(())
    }
}

/// Unmaps a storage buffer, in a panic too.
struct Mapping<'a>(&'a Gpu, &'a Buffer);

impl Drop for Mapping<'_> {
    fn drop(&mut self) {
        // A failure stays in the driver's health, where the next call finds it.
        _ = self.0.stream.driver.call(|| self.1.raw().unmap());
    }
}
