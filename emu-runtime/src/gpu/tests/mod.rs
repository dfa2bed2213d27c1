//! Runs hand-written shaders on the machine's first adapter.

mod failures;
mod stream;
mod transfers;

use super::*;
use std::sync::LazyLock;

/// A device of the test's own.
fn open() -> Arc<Gpu> {
    static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(Adapter::all);
    ADAPTERS.first().expect("no adapter: `cargo xtask test` installs one").open().unwrap()
}

/// The device that tests share.
fn gpu() -> &'static Gpu {
    static SHARED: LazyLock<Arc<Gpu>> = LazyLock::new(open);
    &SHARED
}

fn write<T: bytemuck::Pod + Sync>(gpu: &Gpu, to: &Buffer, offset: u64, items: &[T]) {
    let encode = |items: &[T], to: &mut [u8]| to.copy_from_slice(bytemuck::cast_slice(items));
    gpu.upload(to, offset, items, size_of::<T>(), encode).unwrap();
}

fn try_read<T: bytemuck::Pod + Send>(
    gpu: &Gpu,
    from: &Buffer,
    offset: u64,
    len: usize,
) -> Result<Vec<T>, GpuError> {
    let decode = |from: &[u8], to: &mut [T]| bytemuck::cast_slice_mut(to).copy_from_slice(from);
    let mut items = vec![T::zeroed(); len];
    gpu.download(from, offset, &mut items, size_of::<T>(), decode).map(|()| items)
}

fn words(gpu: &Gpu, from: &Buffer, len: usize) -> Vec<u32> {
    try_read(gpu, from, 0, len).unwrap()
}

fn buffer_of<T: bytemuck::Pod + Sync>(gpu: &Gpu, items: &[T]) -> Buffer {
    let buffer = gpu.allocate(size_of_val(items) as u64).unwrap();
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
                    record[arrayLength(&record) - 1u] += k;
                }
            }";
        Step(gpu.compile("step", shader, &[false, true], true).unwrap())
    }

    fn run(&self, gpu: &Gpu, x: &Buffer, y: &Buffer, k: u32) -> Result<Receipt, GpuError> {
        gpu.dispatch(&self.0, &[x, y], &k.to_le_bytes(), [1, 1, 1]).map(Option::unwrap)
    }

    fn on_host(x: [u32; 4], y: [u32; 4], k: u32) -> [u32; 4] {
        std::array::from_fn(|i| y[i].wrapping_mul(3).wrapping_add(x[i]).wrapping_add(k))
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
