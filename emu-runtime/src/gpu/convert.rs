//! Converts between items and mapped memory on several threads. One core copies at a fraction of
//! the bus's speed.

use rayon::prelude::*;
use std::cell::Cell;
use std::sync::LazyLock;
use std::{panic, thread};

/// Small enough to stay in a core's cache between encoding and copying.
const PIECE_BYTES: usize = 64 << 10;
/// Below this, waking the threads costs more than they save.
const PARALLEL_BYTES: usize = 2 << 20;
/// More threads than this only contend for memory.
const MAX_THREADS: usize = 16;

/// Not rayon's global pool, whose workers may all be waiting for the transfer that needs them.
static POOL: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    builder.thread_name(|i| format!("emu-copy-{i}")).build().ok()
});

/// Leave to convert items, on the pool if it was given there.
#[derive(Clone, Copy)]
pub(super) struct Converter {
    is_parallel: bool,
}

/// Runs a transfer of `bytes` where its conversions are fastest.
pub(super) fn with_converter<R: Send>(
    bytes: usize,
    transfer: impl FnOnce(Converter) -> R + Send,
) -> R {
    let Some(pool) = (bytes >= PARALLEL_BYTES).then(|| POOL.as_ref()).flatten() else {
        return transfer(Converter { is_parallel: false });
    };
    let install = || pool.install(|| transfer(Converter { is_parallel: true }));
    if rayon::current_thread_index().is_none() {
        return install();
    }
    // A rayon worker runs other jobs while `install` waits, and one of them could want a lock that
    // this thread holds. Joining a thread only blocks.
    thread::scope(|scope| scope.spawn(install).join()).unwrap_or_else(|p| panic::resume_unwind(p))
}

impl Converter {
    /// Fills `to`, with zeros after the items.
    pub fn encode<T: Sync>(
        self,
        items: &[T],
        item_bytes: usize,
        encode: fn(&[T], &mut [u8]),
        mut to: wgpu::WriteOnly<'_, [u8]>,
    ) {
        thread_local! {
            static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
        }
        let mut split = |bytes| to.split_off(..bytes).expect("the mapping holds the items");
        let pieces: Vec<_> = items
            .chunks(PIECE_BYTES.div_ceil(item_bytes))
            .map(|items| (items, split(items.len() * item_bytes)))
            .collect();
        to.fill(0);
        // Mapped memory may be write-combined: fast for whole lines, very slow for the scattered
        // stores or the reads that `encode` is free to make.
        self.for_each(pieces, |(items, mut to)| {
            let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
            scratch.resize(to.len(), 0);
            encode(items, &mut scratch);
            to.copy_from_slice(&scratch);
            let _ = SCRATCH.try_with(|cell| cell.set(scratch));
        });
    }

    pub fn decode<T: Send>(
        self,
        from: &[u8],
        item_bytes: usize,
        decode: fn(&[u8], &mut [T]),
        items: &mut [T],
    ) {
        let count = PIECE_BYTES.div_ceil(item_bytes);
        let pieces = from.chunks(count * item_bytes).zip(items.chunks_mut(count)).collect();
        self.for_each(pieces, |(from, items)| decode(from, items));
    }

    fn for_each<P: Send>(self, pieces: Vec<P>, convert: impl Fn(P) + Send + Sync) {
        if self.is_parallel {
            pieces.into_par_iter().for_each(convert);
        } else {
            pieces.into_iter().for_each(convert);
        }
    }
}
