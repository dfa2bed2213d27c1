//! Emu as a page sees it. These tests are `async`, so nothing in them can block.

use crate::harness::WARNINGS;
use crate::support::*;
use emu::__private::{Settings, lose, open_with};
use emu::{Device, Stats, wgpu};
use futures::FutureExt;
use futures::future::join_all;
use std::sync::{Arc, Mutex};

/// Asserts that the loops of `work` run on the device.
async fn on_webgpu<T>(work: impl Future<Output = T>) -> (T, Stats) {
    let (value, stats) = counted(work).await;
    assert!(stats.dispatches > 0 && stats.host_runs == 0, "{stats:?}");
    (value, stats)
}

/// A test has its instance's counts to itself.
async fn counted<T>(work: impl Future<Output = T>) -> (T, Stats) {
    let (before, value, after) = (emu::stats(), work.await, emu::stats());
    let stats = Stats {
        dispatches: after.dispatches - before.dispatches,
        host_runs: after.host_runs - before.host_runs,
        bytes_uploaded: after.bytes_uploaded - before.bytes_uploaded,
        bytes_downloaded: after.bytes_downloaded - before.bytes_downloaded,
    };
    (value, stats)
}

fn warnings() -> Vec<String> {
    WARNINGS.lock().unwrap().clone()
}

fn numbers(len: usize) -> Vec<u32> {
    random(len, 1, |r| r)
}

#[twin]
#[gpu_use]
async fn running_hashes(x: &[u32], key: u64) -> (Vec<u64>, u64) {
    let (mut out, mut sum) = (vec![0; x.len()], 0u64);
    #[gpu]
    for i in 0..x.len() {
        sum = sum.wrapping_add(u64::from(x[i]).wrapping_mul(key).rotate_left(17) / 3);
        out[i] = sum;
    }
    (out, sum)
}

#[gpu_use]
async fn bump(v: &mut GpuVec<u32>, by: u32) {
    #[gpu]
    for own in v.iter_mut() {
        *own = own.wrapping_add(by);
    }
}

#[twin]
#[gpu_use]
fn blocking_sum(x: &[u32]) -> u64 {
    let mut sum = 0;
    gpu_do!(load(x));
    #[gpu]
    for own in x {
        sum += u64::from(*own);
    }
    sum
}

fn sum_in_a_job(x: Vec<u32>) -> GpuFuture<u64> {
    gpu_async!(move || gpu!(x.iter().map(|own| u64::from(*own)).sum()))
}

async fn only_on_the_device(len: usize) -> GpuVec<u32> {
    let mut v = GpuVec::from_iter(0..len as u32);
    on_webgpu(bump(&mut v, 1)).await;
    v
}

#[test]
async fn an_async_function_runs_on_the_device_with_64_bit_integers() {
    // The last goes through the staging rings.
    for len in [1, 257, 4099, 1_200_001] {
        let (x, key) = (numbers(len), 0x9e37_79b9_7f4a_7c15);
        let (got, _) = on_webgpu(running_hashes(&x, key)).await;
        assert!(got == plain!(running_hashes(&x, key)).await, "at length {len}");
    }
}

#[twin]
#[gpu_use]
async fn many_ways_back(
    mut rows: Vec<Vec<u32>>,
    mut now: Vec<u32>,
) -> Option<(Vec<Vec<u32>>, Vec<u32>)> {
    let (mut next, mut odd, mut total) = (vec![0; now.len()], vec![1], 0u32);
    for _ in 0..20 {
        #[gpu]
        for i in 1..now.len() - 1 {
            next[i] = now[i - 1] ^ now[i + 1];
        }
        std::mem::swap(&mut now, &mut next);
    }
    #[gpu]
    for own in &now {
        total ^= own;
        if own % 2 == 1 {
            odd.push(*own);
        }
    }
    #[gpu]
    for row in rows.iter_mut() {
        for own in row {
            *own ^= total;
        }
    }
    rows.first()?;
    Some((rows, odd))
}

#[test]
async fn no_transfer_of_an_async_function_blocks() {
    for rows in [vec![], vec![numbers(3), numbers(70)]] {
        let (got, _) = on_webgpu(many_ways_back(rows.clone(), numbers(5000))).await;
        assert_eq!(got, plain!(many_ways_back(rows, numbers(5000))).await);
    }
}

#[test]
async fn jobs_that_start_at_once_share_the_device_that_the_first_opens() {
    let jobs = async { join_all((1..=300).map(|len| sum_in_a_job(numbers(len)))).await };
    let (sums, _) = on_webgpu(jobs).await;
    assert_eq!(sums, Vec::from_iter((1..=300).map(|len| plain!(blocking_sum(&numbers(len))))));
    assert_eq!(Vec::from_iter(Device::all().iter().map(Device::name)), ["WebGPU", "cpu"]);
}

#[test]
async fn a_job_runs_though_its_future_is_dropped() {
    let (sender, receiver) = futures::channel::oneshot::channel();
    let x = numbers(1000);
    let want = x.iter().copied().max();
    let (got, _) = on_webgpu(async {
        drop(gpu_async!(move || {
            let most = gpu!(x.iter().copied().max());
            sender.send(most)
        }));
        receiver.await.unwrap()
    })
    .await;
    assert_eq!(got, want);
}

#[test]
async fn a_blocking_function_runs_on_the_host_and_logs_why_once() {
    let x = numbers(100_000);
    for is_open in [false, true] {
        if is_open {
            Device::request().await;
        }
        let (sum, stats) = emu::measure(|| blocking_sum(&x));
        assert_eq!(sum, plain!(blocking_sum(&x)));
        assert_eq!(stats, Stats { host_runs: 1, ..Stats::default() });
    }
    let [warning] = &warnings()[..] else { panic!("{:?}", warnings()) };
    assert!(warning.contains(file!()) && warning.contains("a browser cannot wait"), "{warning}");
}

#[test]
async fn a_job_that_is_waited_for_or_holds_a_lock_runs_on_the_host() {
    let want = plain!(blocking_sum(&numbers(500)));
    let (sum, stats) = emu::measure(|| sum_in_a_job(numbers(500)).wait());
    assert_eq!((sum, stats.host_runs), (want, 1));

    let total = Arc::new(Mutex::new(0));
    let add = |total: Arc<Mutex<u64>>, x: Vec<u32>| {
        gpu_async!(move || {
            let mut total = total.lock().unwrap();
            let sum: u64 = gpu!(x.iter().map(|own| u64::from(*own)).sum());
            *total += sum;
        })
    };
    let (_, stats) = counted(join_all([0; 2].map(|_| add(total.clone(), numbers(500))))).await;
    assert_eq!((*total.lock().unwrap(), stats.host_runs), (2 * want, 2));
}

#[test]
async fn a_blocking_read_of_the_device_s_data_panics_and_names_the_way_out() {
    let reads: [fn(GpuVec<u32>) -> u64; 4] = [
        |v| v[0].into(),
        |v| v.read_range(1..2)[0].into(),
        |v| v.into_vec()[0].into(),
        |v| blocking_sum(&v),
    ];
    for read in reads {
        let v = only_on_the_device(1000).await;
        let Panic { message, .. } = panic_of(|| read(v));
        assert!(message.contains("`read().await`"), "{message}");
    }
    assert_eq!(only_on_the_device(3).await.read().await, [1, 2, 3]);
}

#[test]
async fn the_default_device_must_be_requested_first() {
    let Panic { message, .. } = panic_of(Device::default);
    assert!(message.contains("`Device::request().await`"), "{message}");
    assert_eq!(Device::request().await.name(), "WebGPU");
    assert_eq!(Device::default().name(), "WebGPU");
}

#[test]
async fn a_vector_stays_on_the_device_through_a_long_burst() {
    let mut v = only_on_the_device(100).await;
    let ((), stats) = on_webgpu(async {
        for step in 0..5000 {
            bump(&mut v, step).await;
        }
    })
    .await;
    assert_eq!((stats.bytes_uploaded, stats.bytes_downloaded), (0, 0));
    assert_eq!(v.read().await, Vec::from_iter((1..=100).map(|own| own + 4999 * 2500)));
}

#[test]
async fn writing_and_cloning_a_vector_never_wait() {
    const LEN: usize = 1 << 20;
    let (mut v, mut copies) = (only_on_the_device(LEN).await, Vec::new());
    // More than the staging ring and the batches in flight hold.
    for round in 0..12 {
        v.write_range(1, &vec![round; LEN - 1]);
        copies.push(v.clone());
    }
    for (round, copy) in (0..).zip(copies) {
        let got = copy.read().await;
        assert!(got[0] == 1 && got[1..].iter().all(|own| *own == round), "in round {round}");
    }
}

#[twin]
#[gpu_use]
async fn gather(table: &[u32], at: &[usize], out: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..at.len() {
        out[i] = table[at[i]];
    }
}

#[test]
async fn an_async_function_panics_as_its_twin_does() {
    let out = || GpuVec::filled(0, 3);
    // A page may go on after a panic, and must hear of the next.
    for bad in [7, 9] {
        let (table, at) = ([4, 5], [0, bad, 1]);
        let got = async { panic_of(|| block_on(gather(&table, &at, &mut out()))) };
        let want = panic_of(|| block_on(plain!(gather(&table, &at, &mut out()))));
        assert_eq!(on_webgpu(got).await.0, want);
    }
}

#[test]
async fn a_future_may_be_dropped_while_its_loop_runs() {
    let (table, mut out) = ([4, 5], GpuVec::filled(0, 3));
    on_webgpu(gather(&table, &[1, 1, 0], &mut out)).await;
    on_webgpu(async { assert!(gather(&table, &[0, 1, 1], &mut out).now_or_never().is_none()) })
        .await;
    drop(out);
    assert_eq!(only_on_the_device(2).await.read().await, [1, 2]);
}

#[test]
async fn a_shader_that_the_browser_rejects_moves_its_loop_to_the_host() {
    let device = open_with(Settings { spoils_shaders: true, ..Settings::default() }, false).await;
    let (sum, stats) = counted(device.install(|| sum_in_a_job(numbers(500)))).await;
    assert_eq!((sum, stats.host_runs), (plain!(blocking_sum(&numbers(500))), 1));
    assert!(warnings().concat().contains("did not compile"), "{:?}", warnings());
}

#[test]
async fn a_lost_device_gives_no_stale_data_and_is_opened_again() {
    let v = only_on_the_device(1000).await;
    lose(&Device::default());
    let mut v = std::panic::AssertUnwindSafe(v);
    let at_once = panic_of(|| block_on(gather(&[1], &[0], &mut v)));
    assert!(at_once.message.contains("the device was lost"), "{at_once:?}");
    assert_eq!(only_on_the_device(2).await.read().await, [1, 2]);
}

#[test]
async fn a_page_s_own_device_shares_its_buffers() {
    let adapter = wgpu::Instance::default().request_adapter(&Default::default()).await.unwrap();
    let (own, queue) = adapter.request_device(&Default::default()).await.unwrap();
    let device = Device::from_wgpu(own, queue.clone());
    let mut v = GpuVec::from(vec![1u32, 2, 3, 4]);
    queue.write_buffer(&v.as_wgpu_mut(&device), 4, &20u32.to_le_bytes());
    let doubled = device.install(|| {
        gpu_async!(move || {
            #[gpu]
            for own in v.iter_mut() {
                *own *= 2;
            }
            v
        })
    });
    assert_eq!(on_webgpu(doubled.then(|v| v.read())).await.0, [2, 40, 6, 8]);
}
