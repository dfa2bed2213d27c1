//! Device buffers, and the pool that saves allocating and zeroing them again.

use super::GpuError;
use super::driver::Driver;
use super::pipeline::Pipeline;
use super::stream::Stream;
use crate::lock::lock;
use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const MAX_IDLE_BUFFERS: usize = 256;
const MAX_BIND_GROUPS: usize = 1024;

/// Storage on one device.
///
/// Dropping it frees it for reuse at once, even with work recorded on it: every access goes
/// through the device's one stream, so the next owner's work comes after that.
pub(crate) struct Buffer {
    block: Block,
    size: u64,
    pool: Arc<Pool>,
}

#[derive(Clone)]
struct Block {
    id: u64,
    raw: wgpu::Buffer,
    capacity: u64,
}

impl Buffer {
    /// The bytes that a shader sees.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn raw(&self) -> &wgpu::Buffer {
        &self.block.raw
    }

    pub(super) fn is(&self, other: &Buffer) -> bool {
        self.block.id == other.block.id
    }

    pub(super) fn is_from(&self, pool: &Arc<Pool>) -> bool {
        Arc::ptr_eq(&self.pool, pool)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut state = lock(&self.pool.state);
        state.idle_bytes += self.block.capacity;
        state.idle.push_back(self.block.clone());
        state.shrink_to(self.pool.max_idle_bytes);
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("id", &self.block.id).field("size", &self.size).finish()
    }
}

pub(super) struct Pool {
    max_idle_bytes: u64,
    max_capacity: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    idle: VecDeque<Block>,
    idle_bytes: u64,
    /// Bytes that have left the pool, but that recorded work may still keep alive.
    evicted_bytes: u64,
    /// By pipeline, then by the id and size of each buffer. They are kept here because a bind
    /// group keeps its buffers alive, so it has to go when one of them does.
    bind_groups: HashMap<(u64, Vec<(u64, u64)>), wgpu::BindGroup>,
}

impl State {
    fn shrink_to(&mut self, bytes: u64) {
        while self.idle_bytes > bytes || self.idle.len() > MAX_IDLE_BUFFERS {
            let Some(block) = self.idle.pop_front() else { break };
            self.idle_bytes -= block.capacity;
            self.evicted_bytes += block.capacity;
            self.bind_groups.retain(|(_, bound), _| bound.iter().all(|&(id, _)| id != block.id));
        }
    }

    fn take(&mut self, capacity: u64) -> Option<Block> {
        let newest = self.idle.iter().rposition(|block| block.capacity == capacity)?;
        self.idle_bytes -= capacity;
        self.idle.remove(newest)
    }
}

impl Pool {
    pub fn new(max_idle_bytes: u64, max_capacity: u64) -> Arc<Pool> {
        Arc::new(Pool { max_idle_bytes, max_capacity, state: Mutex::default() })
    }

    pub fn allocate(self: &Arc<Self>, stream: &Stream, bytes: u64) -> Result<Buffer, GpuError> {
        let size = bytes.max(1).next_multiple_of(16);
        let capacity = size_class(size).min(self.max_capacity);
        let idle = lock(&self.state).take(capacity);
        let block = match idle {
            Some(block) => block,
            None => self.create(stream, capacity).map_err(|error| match error {
                GpuError::OutOfMemory { .. } => GpuError::OutOfMemory { bytes },
                other => other,
            })?,
        };
        Ok(Buffer { block, size, pool: self.clone() })
    }

    fn create(&self, stream: &Stream, capacity: u64) -> Result<Block, GpuError> {
        use wgpu::BufferUsages as Usage;
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let create = || stream.driver.create_buffer("storage", capacity, usage);
        let release_evicted = || {
            lock(&self.state).evicted_bytes = 0;
            stream.wait()
        };
        // Otherwise a host that runs ahead could pile up dead buffers without bound.
        if lock(&self.state).evicted_bytes > self.max_idle_bytes {
            release_evicted()?;
        }
        let raw = create().or_else(|_| {
            lock(&self.state).shrink_to(0);
            release_evicted()?;
            create()
        })?;
        Ok(Block { id: NEXT_ID.fetch_add(1, Relaxed), raw, capacity })
    }

    /// Group 0 of a dispatch. Creating one costs more than all the rest of recording it.
    pub fn bind_group(
        &self,
        driver: &Driver,
        pipeline: &Pipeline,
        buffers: &[&Buffer],
    ) -> Result<wgpu::BindGroup, GpuError> {
        let key = (pipeline.id, buffers.iter().map(|b| (b.block.id, b.size)).collect());
        if let Some(group) = lock(&self.state).bind_groups.get(&key) {
            return Ok(group.clone());
        }
        let entries: Vec<_> =
            (0..).zip(buffers).map(|(i, b)| super::pipeline::entry(i, b.raw(), b.size)).collect();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries: &entries };
        let group = driver.call(|| driver.device.create_bind_group(&descriptor))?;
        let mut state = lock(&self.state);
        if state.bind_groups.len() >= MAX_BIND_GROUPS {
            state.bind_groups.clear();
        }
        state.bind_groups.insert(key, group.clone());
        Ok(group)
    }

    #[cfg(test)]
    pub fn idle_bytes(&self) -> u64 {
        lock(&self.state).idle_bytes
    }
}

/// Eight classes to a doubling: near sizes share buffers, and at most an eighth is wasted.
fn size_class(size: u64) -> u64 {
    size.next_multiple_of((size.next_power_of_two() / 16).max(256))
}
