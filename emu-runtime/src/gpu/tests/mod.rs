//! Runs hand-written shaders on the machine's first adapter.

mod cache;
mod exits;
mod failures;
mod stream;
mod transfers;

use super::*;
use crate::GpuType;
use crate::wait::block;
use std::sync::LazyLock;

/// A device of the test's own.
fn open() -> Arc<Gpu> {
    open_with(Settings::default())
}

fn open_with(settings: Settings) -> Arc<Gpu> {
    static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| block(Adapter::all()));
    let adapter = ADAPTERS.first().expect("no adapter: `cargo xtask test` installs one");
    block(adapter.open(&settings)).unwrap()
}

/// The shared device, and one that stages its transfers even if it could map its buffers.
fn both_kinds() -> [&'static Gpu; 2] {
    static STAGING: LazyLock<Arc<Gpu>> =
        LazyLock::new(|| open_with(Settings { maps_storage: false, ..Settings::default() }));
    [gpu(), &STAGING]
}

/// The device that tests share.
fn gpu() -> &'static Gpu {
    static SHARED: LazyLock<Arc<Gpu>> = LazyLock::new(open);
    &SHARED
}

fn span<T: GpuType>(buffer: &Buffer, offset: u64, len: usize) -> Span<'_> {
    Span { buffer, offset, len, element_bytes: T::LAYOUT.size }
}

fn write<T: GpuType>(gpu: &Gpu, to: &Buffer, offset: u64, items: &[T]) {
    block(gpu.upload(span::<T>(to, offset, items.len()), |own, to| to.put(&items[own]))).unwrap();
}

async fn fetch<T: GpuType + Default>(
    gpu: &Gpu,
    from: &Buffer,
    offset: u64,
    len: usize,
) -> Result<Vec<T>, GpuError> {
    let mut items = vec![T::default(); len];
    let read =
        gpu.download(span::<T>(from, offset, len), true, |own, from| from.take(&mut items[own]));
    read.await.map(|()| items)
}

fn try_read<T: GpuType + Default>(
    gpu: &Gpu,
    from: &Buffer,
    offset: u64,
    len: usize,
) -> Result<Vec<T>, GpuError> {
    block(fetch(gpu, from, offset, len))
}

fn words(gpu: &Gpu, from: &Buffer, len: usize) -> Vec<u32> {
    try_read(gpu, from, 0, len).unwrap()
}

fn buffer_of<T: GpuType>(gpu: &Gpu, items: &[T]) -> Buffer {
    let buffer = block(gpu.allocate((items.len() * T::LAYOUT.size) as u64)).unwrap();
    write(gpu, &buffer, 0, items);
    buffer
}

/// `y = 3 * y + x + k` on four words, so that the order of dispatches shows in the result. An odd
/// `k` is reported as a fault.
struct Step(Pipeline);

impl Step {
    fn new(gpu: &Gpu) -> Step {
        let shader = "
            @group(0) @binding(0) var<storage> x: array<u32>;
            @group(0) @binding(1) var<storage, read_write> y: array<u32>;
            @group(1) @binding(0) var<uniform> k: u32;
            @group(1) @binding(1) var<storage, read_write> record: array<u32>;
            @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
                y[i] = 3u * y[i] + x[i] + k;
                if i == 0u {
                    record[0] += k & 1u;
                    record[arrayLength(&record) - 1u] += k * (k & 1u);
                }
            }";
        Step(gpu.compile("step", shader, &[false, true], true).unwrap())
    }

    fn run(&self, gpu: &Gpu, x: &Buffer, y: &Buffer, k: u32) -> Result<Claim, GpuError> {
        block(gpu.throttle())?;
        let (receipt, slot) = gpu.dispatch(&self.0, &[x, y], &k.to_le_bytes(), [1, 1, 1])?.unwrap();
        Ok(Claim(receipt, slot))
    }

    fn on_host(x: [u32; 4], y: [u32; 4], k: u32) -> [u32; 4] {
        std::array::from_fn(|i| y[i].wrapping_mul(3).wrapping_add(x[i]).wrapping_add(k))
    }
}

struct Claim(Receipt, usize);

impl Claim {
    fn wait(&self, gpu: &Gpu) -> Result<Option<Box<[u32]>>, GpuError> {
        let faults = block(self.0.wait(gpu))?;
        Ok(faults.iter().find(|(slot, _)| *slot == self.1).map(|(_, record)| record.clone()))
    }

    fn has_finished(&self) -> bool {
        self.0.faults().is_some()
    }
}

#[test]
fn handles_cross_threads() {
    fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<(Gpu, Buffer, Pipeline, Receipt, GpuError, crate::GpuFuture<u8>)>();
}

#[test]
fn the_probe_agrees_with_a_long_loop() {
    let gpu = gpu();
    let shader = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main() {
            for (var i = 0u; i < x[0]; i++) { x[1u + (i & 1u)] += 1u; }
        }";
    let pipeline = gpu.compile("count", shader, &[true], false).unwrap();
    let x = buffer_of(gpu, &[100_000u32, 0, 0]);
    assert!(gpu.dispatch(&pipeline, &[&x], &[], [1, 1, 1]).unwrap().is_none());
    assert_eq!(words(gpu, &x, 3) != [100_000, 50_000, 50_000], gpu.target().cuts_loops);
}

#[test]
fn only_the_users_work_is_counted() {
    let ((), counted) = crate::measure(|| {
        let gpu = open();
        let (x, y) = (buffer_of(&gpu, &[1u8; 13]), buffer_of(&gpu, &[2u32; 4]));
        Step::new(&gpu).run(&gpu, &x, &y, 0).unwrap();
        try_read::<u8>(&gpu, &y, 1, 5).unwrap();
    });
    let expected = Stats { dispatches: 1, host_runs: 0, bytes_uploaded: 29, bytes_downloaded: 5 };
    assert_eq!(counted, expected);
}
