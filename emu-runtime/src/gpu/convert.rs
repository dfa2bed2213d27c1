//! Converts between elements and mapped memory on several threads. One core copies at a fraction of
//! the bus's speed.

use crate::GpuType;
use crate::lock::lock;
use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::{panic, thread};

/// Small enough to stay in a core's cache between encoding and copying.
const PIECE_BYTES: usize = 64 << 10;
/// Of a transposed array, this many take in enough rows to use whole cache lines.
const GATHERED_BYTES: usize = 4 * PIECE_BYTES;
/// A thread copies about this many in the time that it takes to wake another.
const BYTES_FOR_A_THREAD: usize = 6 * PIECE_BYTES;
/// More threads than this only contend for memory.
const MAX_THREADS: usize = 16;

/// Not rayon's global pool, whose workers may all be waiting for the transfer that needs them.
static POOL: LazyLock<Option<rayon_core::ThreadPool>> = LazyLock::new(|| {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let builder = rayon_core::ThreadPoolBuilder::new().thread_name(|i| format!("emu-copy-{i}"));
    (threads > 1).then(|| builder.num_threads(threads - 1).build().ok())?
});

/// Memory that is on its way to a device.
pub(crate) struct Outbound<'a>(pub(super) wgpu::WriteOnly<'a, [u8]>);

/// Memory that has come from a device. It has no alignment.
pub(crate) struct Inbound<'a>(pub(super) &'a [u8]);

impl Outbound<'_> {
    /// Fills it with `elements`, and zeros after them.
    pub fn put<T: GpuType>(self, elements: &[T]) {
        self.put_pieces(0..elements.len(), PIECE_BYTES, &|own| Cow::Borrowed(&elements[own]));
    }

    /// The same with `elements` that `gather` gives, a piece at a time.
    pub fn put_gathered<T: GpuType>(self, elements: Range<usize>, gather: Gather<'_, T>) {
        self.put_pieces(elements, GATHERED_BYTES, gather);
    }

    fn put_pieces<T: GpuType>(
        mut self,
        elements: Range<usize>,
        bytes: usize,
        gather: Gather<'_, T>,
    ) {
        let (size, all) = (T::LAYOUT.size, self.0.len());
        let pieces = elements.clone().step_by(bytes.div_ceil(size)).map(|first| {
            let own = first..elements.end.min(first + bytes.div_ceil(size));
            let to = self.0.split_off(..own.len() * size).expect("the mapping holds the elements");
            (own, to)
        });
        share(all, pieces, |(own, mut to)| {
            let piece = gather(own);
            match T::as_bytes(&piece) {
                Some(bytes) => to.copy_from_slice(bytes),
                None => through_scratch(to, &|scratch| T::encode_all(&piece, scratch)),
            }
        });
        self.0.fill(0);
    }
}

type Gather<'a, T> = &'a (dyn Fn(Range<usize>) -> Cow<'a, [T]> + Sync);

/// Mapped memory may be write-combined: fast for whole lines, very slow for the scattered stores
/// that `encode` makes.
fn through_scratch(mut to: wgpu::WriteOnly<'_, [u8]>, encode: &dyn Fn(&mut [u8])) {
    thread_local! {
        static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    }
    let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
    scratch.resize(to.len(), 0);
    encode(&mut scratch);
    to.copy_from_slice(&scratch);
    _ = SCRATCH.try_with(|cell| cell.set(scratch));
}

impl Inbound<'_> {
    /// Replaces `elements` by those that it holds.
    pub fn take<T: GpuType>(self, elements: &mut [T]) {
        let count = PIECE_BYTES.div_ceil(T::LAYOUT.size);
        let pieces = self.0.chunks(count * T::LAYOUT.size).zip(elements.chunks_mut(count));
        share(self.0.len(), pieces, |(from, piece)| T::decode_all(from, piece));
    }

    /// About how many elements make a piece for [`Inbound::deal`].
    pub fn piece_len<T: GpuType>() -> usize {
        GATHERED_BYTES.div_ceil(T::LAYOUT.size)
    }

    /// Lets `scatter` take what each of `pieces` needs, on several threads.
    pub fn deal<P>(
        self,
        pieces: impl Iterator<Item = P> + Send,
        scatter: impl Fn(P, &Self) + Sync,
    ) {
        share(self.0.len(), pieces, |piece| scatter(piece, &self));
    }

    /// Replaces `elements` by those that it holds from number `first` on.
    pub fn take_from<T: GpuType>(&self, first: usize, elements: &mut [T]) {
        let size = T::LAYOUT.size;
        T::decode_all(&self.0[first * size..][..elements.len() * size], elements);
    }
}

/// The `pieces` have so many `bytes` together.
fn share<P>(bytes: usize, pieces: impl Iterator<Item = P> + Send, convert: impl Fn(P) + Sync) {
    let (threads, pieces) = (bytes / BYTES_FOR_A_THREAD, Mutex::new(pieces));
    on_threads(threads, &|| std::iter::from_fn(|| lock(&pieces).next()).for_each(&convert));
}

/// Runs `work` on up to this many threads at once. The caller starts without waiting for the others.
fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    let Some(pool) = (threads > 1).then(|| POOL.as_ref()).flatten() else { return work() };
    let run = || {
        pool.in_place_scope(|scope| {
            (0..pool.current_num_threads().min(threads - 1)).for_each(|_| scope.spawn(|_| work()));
            work();
        });
    };
    if rayon_core::current_thread_index().is_none() {
        return run();
    }
    // A rayon worker runs other jobs while a scope ends, and one of them could want a lock that this
    // thread holds. Joining a thread only blocks.
    thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|p| panic::resume_unwind(p));
}
