//! Moves items between the host and a buffer.
//!
//! A small transfer rides in its batch. A large one goes in chunks through a ring of staging
//! buffers, so that the host converts one chunk while the device copies another.

use super::batch::{Command, Room, TRANSFER_CAPACITY};
use super::convert::with_converter;
use super::error::within_limit;
use super::stream::Stream;
use super::{GpuError, exit};
use crate::lock::lock;
use std::collections::VecDeque;
use std::mem;
use std::sync::Mutex;
use wgpu::{BufferUsages as Usage, MapMode};

const SMALL_BYTES: usize = TRANSFER_CAPACITY / 4;
const RING_LENGTH: usize = 4;
const MIN_CHUNK_BYTES: usize = 2 << 20;
const MAX_CHUNK_BYTES: usize = 16 << 20;
/// A download is widened to whole words at both ends.
const STAGING_BYTES: u64 = MAX_CHUNK_BYTES as u64 + 8;

/// The staging buffers, made when first needed. A transfer takes each out while it uses it, so
/// one that fails or panics leaves none behind in an unknown state.
#[derive(Default)]
pub(super) struct Rings {
    /// Oldest first, each mapped once the batch with that serial has finished.
    up: Mutex<VecDeque<(wgpu::Buffer, u64)>>,
    /// Unmapped.
    down: Mutex<Vec<wgpu::Buffer>>,
}

impl Rings {
    pub fn upload<T: Sync>(
        &self,
        stream: &Stream,
        (to, mut offset): (&wgpu::Buffer, u64),
        items: &[T],
        item_bytes: usize,
        encode: fn(&[T], &mut [u8]),
    ) -> Result<(), GpuError> {
        let bytes = items.len() * item_bytes;
        if bytes <= SMALL_BYTES {
            let mut encoded = vec![0; bytes.next_multiple_of(4)];
            encode(items, &mut encoded[..bytes]);
            let room = Room { upload: encoded.len(), ..Room::default() };
            return stream.record(room, |batch| batch.write(&encoded, to, offset)).map(drop);
        }
        let chunks = items.chunks(items_per_chunk(bytes, item_bytes)?);
        let (driver, ring) = (&stream.driver, &mut *lock(&self.up));
        with_converter(bytes, |converter| {
            for items in chunks {
                let is_reusable = ring.len() == RING_LENGTH
                    || ring.front().is_some_and(|&(_, serial)| stream.has_finished(serial));
                let staging = match is_reusable.then(|| ring.pop_front()).flatten() {
                    Some((staging, serial)) => stream.wait_for(serial).map(|()| staging)?,
                    None => {
                        let usage = Usage::MAP_WRITE | Usage::COPY_SRC;
                        driver.create_buffer("upload", STAGING_BYTES, usage)?
                    }
                };
                let bytes = (items.len() * item_bytes).next_multiple_of(4) as u64;
                let view = driver.call(|| staging.get_mapped_range_mut(..bytes))?;
                let mut view = view.map_err(|error| driver.health.lose(error))?;
                let hold = exit::hold();
                converter.encode(items, item_bytes, encode, view.slice(..));
                drop((view, hold));
                driver.call(|| staging.unmap())?;
                let serial =
                    copy_and_map(stream, (&staging, 0), (to, offset), bytes, MapMode::Write)?;
                ring.push_back((staging, serial));
                offset += bytes;
            }
            Ok(())
        })
    }

    pub fn download<T: Send>(
        &self,
        stream: &Stream,
        (from, mut offset): (&wgpu::Buffer, u64),
        items: &mut [T],
        item_bytes: usize,
        decode: fn(&[u8], &mut [T]),
    ) -> Result<(), GpuError> {
        let bytes = items.len() * item_bytes;
        // Chunks are whole words, so each starts this far into one.
        let skipped = (offset % 4) as usize;
        offset -= skipped as u64;
        let widened = |bytes: usize| (skipped + bytes).next_multiple_of(4);
        if bytes <= SMALL_BYTES {
            let room = Room { download: widened(bytes), ..Room::default() };
            let (ticket, index) =
                stream.record(room, |batch| batch.read(from, offset, room.download))?;
            stream.wait_for(ticket.serial)?;
            let encoded = mem::take(&mut lock(&ticket.downloads)[index]);
            decode(&encoded[skipped..][..bytes], items);
            return Ok(());
        }
        let mut chunks = items.chunks_mut(items_per_chunk(bytes, item_bytes)?);
        // Earlier kernels may take long, and neither the ring nor the pool should be held for them.
        if bytes > MIN_CHUNK_BYTES {
            stream.wait()?;
        }
        let (driver, idle) = (&stream.driver, &mut *lock(&self.down));
        with_converter(bytes, |converter| {
            let mut requested = VecDeque::new();
            loop {
                for items in chunks.by_ref().take(RING_LENGTH - requested.len()) {
                    let usage = Usage::MAP_READ | Usage::COPY_DST;
                    let create = || driver.create_buffer("download", STAGING_BYTES, usage);
                    let staging = idle.pop().map_or_else(create, Ok)?;
                    let bytes = items.len() * item_bytes;
                    let (source, words) = ((from, offset), widened(bytes) as u64);
                    let serial = copy_and_map(stream, source, (&staging, 0), words, MapMode::Read)?;
                    requested.push_back((staging, serial, items));
                    offset += bytes as u64;
                }
                let Some((staging, serial, items)) = requested.pop_front() else { return Ok(()) };
                stream.wait_for(serial)?;
                let view = driver.call(|| staging.get_mapped_range(..))?;
                let view = view.map_err(|error| driver.health.lose(error))?;
                let encoded = &view[skipped..][..items.len() * item_bytes];
                let hold = exit::hold();
                converter.decode(encoded, item_bytes, decode, items);
                drop((view, hold));
                driver.call(|| staging.unmap())?;
                idle.push(staging);
            }
        })
    }
}

/// A multiple of four, so that chunks are whole words. A transfer is cut into several chunks
/// even if it fits one, because nothing overlaps the first and the last.
fn items_per_chunk(bytes: usize, item_bytes: usize) -> Result<usize, GpuError> {
    within_limit(item_bytes as u64, MAX_CHUNK_BYTES as u64 / 4)?;
    let chunk_bytes = (bytes / RING_LENGTH).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
    Ok((chunk_bytes / item_bytes / 4).max(1) * 4)
}

/// Submits a chunk's copy, after which the staging end of it is mapped. Returns the batch's serial.
fn copy_and_map(
    stream: &Stream,
    from: (&wgpu::Buffer, u64),
    to: (&wgpu::Buffer, u64),
    bytes: u64,
    mode: MapMode,
) -> Result<u64, GpuError> {
    let buffer = if mode == MapMode::Write { from.0 } else { to.0 }.clone();
    let (ticket, ()) = stream.record(Room::default(), |batch| {
        batch.copy(from, to, bytes);
        batch.commands.push(Command::Map { buffer, mode });
    })?;
    stream.submit(ticket.serial)?;
    Ok(ticket.serial)
}
