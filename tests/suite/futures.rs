//! Loops in futures. A stalled device stands for a long kernel: whatever blocks on it never returns.

use crate::support::*;
use emu::__private::{Settings, device_with, stall};
use emu::Device;
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::join_all;
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};

fn own_device() -> Device {
    device_with(Settings { maps_storage: false, ..Settings::default() }, true)
}

/// Asserts that `future` gives way while the device is stalled, and gives its result afterwards.
fn without_blocking<F: Future + Send>(make: impl Fn() -> F) -> F::Output {
    let device = own_device();
    device.install(|| {
        block_on(make());
        let (stalled, mut future) = (stall(&device), pin!(make()));
        let (result, stats) = on_device(|| {
            assert!((0..100).all(|_| future.as_mut().now_or_never().is_none()));
            drop(stalled);
            block_on(future)
        });
        assert!(stats.dispatches > 0);
        result
    })
}

/// A test that an `async fn` never blocks, and gives what its twin does.
macro_rules! awaits {
    ($name:ident($($argument:ident: $ty:ty = $value:expr),*) -> $result:ty $body:block) => {
        #[test]
        fn $name() {
            #[twin]
            #[gpu_use]
            async fn run($($argument: $ty),*) -> $result $body

            assert!(without_blocking(|| run($($value),*)) == block_on(plain!(run($($value),*))));
        }
    };
}

awaits!(a_total_is_awaited(x: Vec<u32> = random(1000, 1, |r| r % 9)) -> u32 {
    gpu!(x.iter().sum())
});

awaits!(so_are_large_transfers(x: Vec<u32> = vec![3; 5 << 20]) -> Vec<u32> {
    let mut y = x.clone();
    gpu_do!(load(y));
    #[gpu]
    for i in 0..x.len() {
        y[i] ^= x[i] << 4;
    }
    y
});

awaits!(so_are_pushes(x: Vec<u32> = random(1000, 1, |r| r)) -> Vec<u32> {
    gpu!(x.iter().copied().filter(|own| own % 3 == 0).collect())
});

awaits!(so_is_what_a_swap_of_ones_own_looks_at(steps: u32 = 3) -> Vec<u32> {
    fn swap(a: &mut Vec<u32>, b: &mut Vec<u32>) {
        b[0] += a[1];
        std::mem::swap(a, b)
    }
    let (mut a, mut b) = (vec![1; 16], vec![2; 16]);
    for step in 0..steps {
        #[gpu]
        for i in 0..a.len() {
            b[i] = a[15 - i] + step;
        }
        swap(&mut a, &mut b);
    }
    a
});

awaits!(so_is_a_host_that_is_far_ahead(steps: u32 = 3000) -> Vec<u32> {
    let (mut a, mut b) = (vec![1; 16], vec![2; 16]);
    for step in 0..steps {
        #[gpu]
        for i in 0..a.len() {
            b[i] = a[15 - i] ^ step;
        }
        std::mem::swap(&mut a, &mut b);
    }
    a
});

awaits!(so_is_what_an_early_exit_writes_back(stop: Option<u32> = None) -> Vec<u32> {
    let mut y = Vec::from([1, 2]);
    let finished = async {
        #[gpu]
        for own in &mut y {
            *own ^= 8;
        }
        stop?;
        #[gpu]
        for own in &mut y {
            *own /= 8;
        }
        Some(())
    };
    finished.await;
    y
});

awaits!(so_is_the_read_of_a_gpu_vec(wanted: bool = false) -> u32 {
    let (mut v, mut total) = (GpuVec::filled(3, 100), 0);
    #[gpu]
    for i in 0..v.len() {
        v[i] ^= i as u32;
    }
    if !wanted {
        total += v.read().await[7];
    }
    total
});

#[twin]
#[gpu_use]
async fn relax(u: &mut Vec<u32>, steps: usize) -> usize {
    let mut next = u.clone();
    let mut made = 0;
    loop {
        #[gpu]
        for i in 1..u.len() - 1 {
            next[i] = (u[i - 1] + u[i + 1]) / 2;
        }
        std::mem::swap(u, &mut next);
        made += 1;
        assert!(made < 100);
        if made == steps {
            break made;
        }
    }
}

#[test]
fn data_stays_on_the_device_through_a_future_s_time_loop() {
    let run = async || {
        let mut u = random(1000, 1, |r| r);
        (relax(&mut u, 5).await, u)
    };
    let mut want = random(1000, 1, |r| r);
    block_on(plain!(relax(&mut want, 5)));
    assert_eq!(without_blocking(run), (5, want));
    let (_, stats) = on_device(|| block_on(run()));
    assert!(stats.bytes_uploaded <= 8000 && stats.bytes_downloaded <= 4000, "{stats:?}");
}

#[gpu_use]
async fn two_loops(y: &mut [u32], between: impl Future<Output = ()>) {
    #[gpu]
    for i in 0..y.len() {
        y[i] += 1;
    }
    between.await;
    #[gpu]
    for i in 0..y.len() {
        y[i] *= 10;
    }
}

#[test]
fn a_future_may_be_dropped_or_forgotten_at_any_point() {
    let device = own_device();
    for (forgets, polls) in
        [false, true].into_iter().flat_map(|own| (0..8).map(move |polls| (own, polls)))
    {
        let mut y = vec![1; 1 << 20];
        device.install(|| {
            let mut future = Box::pin(two_loops(&mut y, async {}));
            let has_finished = (0..polls).any(|_| {
                on_device(|| block_on(two_loops(&mut [0], async {})));
                future.as_mut().now_or_never().is_some()
            });
            let stalled = stall(&device);
            if forgets {
                std::mem::forget(future)
            } else {
                drop(future)
            }
            drop(stalled);
            assert!(y.iter().all(|own| *own == 20 || (!has_finished && [1, 2].contains(own))));
        });
    }
}

#[test]
fn what_a_loop_wrote_is_there_before_the_next_await_of_the_user_s() {
    for forgets in [false, true] {
        let (mut y, (sender, reached)) = ([1, 2], futures::channel::oneshot::channel());
        let between = async { (sender.send(()).unwrap(), std::future::pending().await).1 };
        let left = on_device(|| {
            block_on(futures::future::select(Box::pin(two_loops(&mut y, between)), reached))
        })
        .0;
        if forgets {
            std::mem::forget(left)
        } else {
            drop(left)
        }
        assert_eq!(y, [2, 3]);
    }
}

#[test]
fn a_future_panics_as_the_plain_loop_does() {
    #[twin]
    #[gpu_use]
    async fn divide(v: &mut GpuVec<u32>) {
        #[gpu]
        for own in v {
            *own = 10 / *own;
        }
    }
    let want = panic_of(|| block_on(plain!(divide(&mut GpuVec::filled(0, 3)))));
    assert_eq!(on_device(|| panic_of(|| block_on(divide(&mut GpuVec::filled(0, 3))))).0, want);
}

fn job(seed: u32, len: usize) -> GpuFuture<u32> {
    gpu_async!(move || {
        let x = vec![seed; len].into_boxed_slice();
        let mut last = [0];
        #[gpu]
        for i in 0..1 {
            last[i] = x.iter().fold(len as u32 - 1, |all, own| all | own);
        }
        last[0]
    })
}

#[test]
fn ten_thousand_jobs_wait_for_the_device_without_a_thread_each() {
    let device = own_device();
    device.install(|| {
        job(0, 4).wait();
        let stalled = stall(&device);
        let jobs: Vec<_> = (0..10_000).map(|seed| job(seed, 4)).collect();
        // It is queued behind them all.
        assert_eq!(gpu_async!(|| 7).wait(), 7);
        drop(stalled);
        assert!(block_on(join_all(jobs)).into_iter().eq((0..10_000).map(|seed| seed | 3)));
    });
}

#[test]
fn one_job_is_staged_while_another_s_kernel_is_still_to_run() {
    let device = own_device();
    device.install(|| {
        job(0, 4).wait();
        let (stalled, (sender, receiver)) = (stall(&device), mpsc::channel());
        let both = std::thread::scope(|scope| {
            let first = job(1, 4);
            let second = scope.spawn(|| {
                let mut y = vec![1; 1 << 20];
                let mut future = pin!(two_loops(&mut y, async {}));
                let mut poll =
                    || emu::measure(|| device.install(|| future.as_mut().now_or_never())).1;
                while poll().bytes_uploaded == 0 {}
                sender.send(()).unwrap();
            });
            receiver.recv().unwrap();
            drop(stalled);
            (first.wait(), second.join().is_ok())
        });
        assert_eq!(both, (3, true));
    });
}

#[test]
fn a_job_with_loops_ends_unpolled_and_may_wait_for_others() {
    let (sender, receiver) = mpsc::channel();
    for forgets in [false, true].repeat(40) {
        let sender = sender.clone();
        let future = gpu_async!(move || -> Result<(), mpsc::SendError<u32>> {
            let x = [job(4, 4).wait(), 2];
            sender.send(gpu!(x.iter().sum()))?;
            Ok(())
        });
        if forgets { std::mem::forget(future) } else { drop(future) }
    }
    drop(sender);
    assert_eq!(Vec::from_iter(receiver), [9; 80]);
}

#[test]
fn a_job_that_holds_a_lock_or_an_rc_keeps_its_thread() {
    let shared = Arc::new(Mutex::new(vec![0u32; 8]));
    let jobs = (0..50).flat_map(|_| {
        let (first, second) = (shared.clone(), shared.clone());
        let named = gpu_async!(move || {
            let (step, mut all) = (Rc::new(1), first.lock().unwrap());
            let all = &mut all[..];
            #[gpu]
            for own in all {
                *own += *step;
            }
        });
        let unnamed = gpu_async!(move || {
            for half in second.lock().unwrap().chunks_mut(4) {
                #[gpu]
                for own in half.iter_mut() {
                    *own += 2;
                }
            }
        });
        [named, unnamed]
    });
    on_device(|| block_on(join_all(jobs.collect::<Vec<_>>())));
    assert_eq!(*shared.lock().unwrap(), [150; 8]);
}

async fn joined_and_selected() -> (u32, [u32; 2], Vec<u8>, u32) {
    let (mut y, vector) = ([1, 2], GpuVec::filled(5, 2));
    let (most, (), read) = futures::join!(job(8, 4), two_loops(&mut y, async {}), vector.read());
    let first = futures::select! {
        own = job(16, 4).fuse() => own,
        () = std::future::pending::<()>().fuse() => 0,
    };
    (most, y, read, first)
}

#[test]
fn futures_run_on_any_executor() {
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let by_tokio = tokio.block_on(async {
        tokio::select! { own = tokio::spawn(joined_and_selected()) => own.unwrap(), _ = std::future::pending::<()>() => unreachable!() }
    });
    let by_smol = smol::block_on(smol::spawn(joined_and_selected()));
    let by_futures = on_device(|| block_on(joined_and_selected())).0;
    assert_eq!([by_tokio, by_smol, by_futures].to_vec(), vec![(11, [20, 30], vec![5, 5], 19); 3]);
}

#[test]
fn jobs_may_each_wait_for_the_one_before() {
    let (first, mut latest) = std::sync::mpsc::channel::<Vec<u32>>();
    for _ in 0..100 {
        let (sender, next) = std::sync::mpsc::channel();
        let own = std::mem::replace(&mut latest, next);
        drop(gpu_async!(move || {
            let mut x = own.recv().unwrap();
            #[gpu]
            for i in 0..x.len() {
                x[i] += 1;
            }
            sender.send(x).unwrap();
        }));
    }
    first.send(vec![0; 1 << 16]).unwrap();
    assert_eq!(latest.recv().unwrap(), [100; 1 << 16]);
}

#[test]
fn a_read_that_is_dropped_leaves_its_panic_with_the_vector() {
    #[gpu_use]
    fn divide(v: &mut GpuVec<u32>, x: &[u32]) {
        #[gpu]
        for i in 0..x.len() {
            v[i] = 100 / x[i];
        }
    }
    alone(|| {
        let mut v = GpuVec::filled(0, 3);
        dispatching(|| divide(&mut v, &[1, 0, 2]));
        drop(v.read());
        std::thread::sleep(std::time::Duration::from_millis(200));
        assert!(panic_of(|| v.read().wait()).message.contains("divide by zero"));
    });
}
