//! Device buffers, and the pool that saves allocating and zeroing them again.

use super::GpuError;
use super::driver::Driver;
use super::exit::Held;
use super::pipeline::{Bound, Pipeline};
use super::stream::Stream;
use crate::lock::lock;
use crate::profile::Bill;
use crate::wait::can_wait;
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const MAX_IDLE_BUFFERS: usize = 256;
const MAX_BIND_GROUPS: usize = 1024;

/// Storage on one device.
///
/// Dropping it frees it for reuse at once, even with work recorded on it: every access goes
/// through the device's one stream, so the next owner's work comes after that. One that the program's
/// own wgpu code has had is never reused.
pub(crate) struct Buffer {
    block: Block,
    size: u64,
    /// The serial of the last batch that uses it.
    last_use: AtomicU64,
    pool: Arc<Pool>,
    pub(super) bill: Bill,
}

#[derive(Clone)]
struct Block {
    id: u64,
    raw: Arc<Held<wgpu::Buffer>>,
    capacity: u64,
    /// The same, as its last owner left it.
    last_use: u64,
}

impl Block {
    fn new(raw: wgpu::Buffer, capacity: u64) -> Block {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, raw) = (NEXT_ID.fetch_add(1, Relaxed), Arc::new(raw.into()));
        Block { id, raw, capacity, last_use: 0 }
    }
}

impl Buffer {
    /// The [`Buffer::size`] of one that holds `bytes`.
    pub(super) fn size_for(bytes: u64) -> u64 {
        bytes.max(1).next_multiple_of(16)
    }

    pub(super) fn last_use(&self) -> u64 {
        self.last_use.load(Relaxed)
    }

    pub(super) fn note_use(&self, serial: u64) {
        if self.last_use() < serial {
            self.last_use.fetch_max(serial, Relaxed);
        }
    }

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
        if !state.shared.is_empty() && state.shared.remove(self.raw()) {
            return state.release(&self.block);
        }
        state.idle_bytes += self.block.capacity;
        state.idle.push_back(Block { last_use: self.last_use(), ..self.block.clone() });
        state.shrink_to(self.pool.policy.max_idle_bytes);
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("id", &self.block.id).field("size", &self.size).finish()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub max_idle_bytes: u64,
    /// The size of one buffer.
    pub max_capacity: u64,
    /// The size of all of them. Beyond it the pool fails as the driver would.
    pub max_bytes: u64,
    pub usage: wgpu::BufferUsages,
}

pub(super) struct Pool {
    policy: Policy,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    idle: VecDeque<Block>,
    idle_bytes: u64,
    /// Those that are in use as well.
    all_bytes: u64,
    /// Bytes that have left the pool, but that recorded work may still keep alive.
    evicted_bytes: u64,
    /// Those in use that the program has too.
    shared: HashSet<wgpu::Buffer>,
    /// By pipeline, then by the id and size of each buffer. They are kept here because a bind
    /// group keeps its buffers alive, so it has to go when one of them does.
    bind_groups: HashMap<GroupKey, Arc<Bound>>,
}

type GroupKey = (u64, SmallVec<[(u64, u64); 6]>);

impl State {
    fn shrink_to(&mut self, bytes: u64) {
        while self.idle_bytes > bytes || self.idle.len() > MAX_IDLE_BUFFERS {
            let Some(block) = self.idle.pop_front() else { break };
            self.idle_bytes -= block.capacity;
            self.release(&block);
        }
    }

    fn release(&mut self, block: &Block) {
        self.all_bytes -= block.capacity;
        self.evicted_bytes += block.capacity;
        self.bind_groups.retain(|(_, bound), _| bound.iter().all(|&(id, _)| id != block.id));
    }

    fn take(&mut self, capacity: u64) -> Option<Block> {
        let newest = self.idle.iter().rposition(|block| block.capacity == capacity)?;
        self.idle_bytes -= capacity;
        self.idle.remove(newest)
    }
}

impl Pool {
    pub fn new(policy: Policy) -> Arc<Pool> {
        Arc::new(Pool { policy, state: Mutex::default() })
    }

    pub async fn allocate(
        self: &Arc<Self>,
        stream: &Stream,
        bytes: u64,
    ) -> Result<Buffer, GpuError> {
        let size = Buffer::size_for(bytes);
        let capacity = size_class(size).min(self.policy.max_capacity);
        let idle = lock(&self.state).take(capacity);
        let block = match idle {
            Some(block) => block,
            None => self.make_room_for(stream, capacity).await?.ok_or_else(|| {
                GpuError::OutOfMemory { bytes, held: lock(&self.state).all_bytes }
            })?,
        };
        Ok(self.buffer(block, size))
    }

    fn buffer(self: &Arc<Self>, block: Block, size: u64) -> Buffer {
        let (last_use, bill) = (block.last_use.into(), Bill::default());
        Buffer { last_use, block, size, pool: self.clone(), bill }
    }

    /// `None` if one of this pool's has it already. The memory stays the program's concern.
    pub fn import(self: &Arc<Self>, raw: wgpu::Buffer, size: u64) -> Option<Buffer> {
        let is_new = lock(&self.state).shared.insert(raw.clone());
        is_new.then(|| self.buffer(Block::new(raw, 0), size))
    }

    /// Notes that the program has `buffer` too.
    pub fn share(&self, buffer: &Buffer) {
        lock(&self.state).shared.insert(buffer.raw().clone());
    }

    async fn make_room_for(
        &self,
        stream: &Stream,
        capacity: u64,
    ) -> Result<Option<Block>, GpuError> {
        // Otherwise a host that runs ahead could pile up dead buffers without bound.
        let has_backlog = lock(&self.state).evicted_bytes > self.policy.max_idle_bytes;
        if !has_backlog || !can_wait().await {
            if let Some(block) = self.create(stream, capacity) {
                return Ok(Some(block));
            }
            lock(&self.state).shrink_to(0);
        }
        lock(&self.state).evicted_bytes = 0;
        stream.finish().await?;
        Ok(self.create(stream, capacity).or_else(|| {
            lock(&self.state).shrink_to(0);
            self.create(stream, capacity)
        }))
    }

    fn create(&self, stream: &Stream, capacity: u64) -> Option<Block> {
        (lock(&self.state).all_bytes + capacity <= self.policy.max_bytes).then_some(())?;
        let raw = stream.driver.create_buffer("storage", capacity, self.policy.usage).ok()?;
        lock(&self.state).all_bytes += capacity;
        Some(Block::new(raw, capacity))
    }

    /// Group 0 of a dispatch. Creating one costs more than all the rest of recording it.
    pub fn bind_group(
        &self,
        driver: &Driver,
        pipeline: &Pipeline,
        buffers: &[&Buffer],
    ) -> Result<Arc<Bound>, GpuError> {
        let key = (pipeline.id, buffers.iter().map(|b| (b.block.id, b.size)).collect());
        if let Some(group) = lock(&self.state).bind_groups.get(&key) {
            return Ok(group.clone());
        }
        let entries: Vec<_> =
            (0..).zip(buffers).map(|(i, b)| super::pipeline::entry(i, b.raw(), b.size)).collect();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries: &entries };
        let group = Arc::new(Bound {
            pipeline: pipeline.raw.clone(),
            buffers: driver.call(|| driver.device.create_bind_group(&descriptor).into())?,
            has_fault_record: pipeline.has_fault_record,
            account: pipeline.account,
        });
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
