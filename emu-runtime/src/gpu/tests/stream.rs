use super::*;
use crate::lock::lock;
use emu_core::fault::FAULT_RECORD_WORDS;
use futures::executor::block_on;
use futures::future::join_all;
use std::thread;

const X: [u32; 4] = [1, 2, 3, 4];

#[test]
fn dispatches_and_uploads_keep_their_order_across_batches() {
    let (gpu, step) = (gpu(), Step::new(gpu()));
    thread::scope(|scope| {
        for seed in 0..4 {
            let step = &step;
            scope.spawn(move || {
                let (mut host_x, mut host_y) = (X, [seed; 4]);
                let (x, y) = (buffer_of(gpu, &host_x), buffer_of(gpu, &host_y));
                for k in 0..2000 {
                    if k % 7 == 0 {
                        host_x[1] = k;
                        write(gpu, &x, 4, &[k]);
                    }
                    step.run(gpu, &x, &y, k).unwrap();
                    host_y = Step::on_host(host_x, host_y, k);
                    if k % 501 == 0 {
                        assert_eq!(words(gpu, &y, 4), host_y);
                    }
                }
                assert_eq!(words(gpu, &y, 4), host_y);
            });
        }
    });
}

#[test]
fn each_dispatch_has_a_zeroed_record_of_its_own() {
    let (gpu, step) = (gpu(), Step::new(gpu()));
    let (x, y) = (buffer_of(gpu, &X), buffer_of(gpu, &X));
    let receipts: Vec<_> = (0..5000).map(|k| step.run(gpu, &x, &y, k).unwrap()).collect();
    for (k, receipt) in (0..).zip(receipts) {
        let mut expected = vec![0; FAULT_RECORD_WORDS];
        (expected[0], expected[FAULT_RECORD_WORDS - 1]) = (1, k);
        assert_eq!(receipt.wait(gpu).unwrap(), (k % 2 == 1).then(|| expected.into()));
    }
}

#[test]
fn the_largest_parameters_arrive_whole() {
    let gpu = gpu();
    let shader = "
        @group(0) @binding(0) var<storage, read_write> sum: vec4<u32>;
        @group(1) @binding(0) var<uniform> p: array<vec4<u32>, 256>;
        @compute @workgroup_size(1) fn main() { sum += p[0] + p[255]; }";
    let pipeline = gpu.compile("ends", shader, &[true], false).unwrap();
    let sum = buffer_of(gpu, &[0u32; 4]);
    for k in 0..300u32 {
        let parameters = [k; MAX_PARAMETER_BYTES / 4];
        gpu.dispatch(&pipeline, &[&sum], bytemuck::cast_slice(&parameters), [1, 1, 1]).unwrap();
    }
    assert_eq!(words(gpu, &sum, 4), [299 * 300; 4]);
}

#[test]
fn work_finishes_with_nobody_waiting() {
    let gpu = open();
    let (x, y) = (buffer_of(&gpu, &X), buffer_of(&gpu, &X));
    let step = Step::new(&gpu);
    while !lock(&gpu.stream.state).pump_is_asleep {
        thread::yield_now();
    }
    let receipt = step.run(&gpu, &x, &y, 0).unwrap();
    while !receipt.has_finished() {
        thread::yield_now();
    }
}

#[test]
fn tasks_are_woken_after_the_work_before_them() {
    let gpu = open();
    let (x, y) = (buffer_of(&gpu, &X), buffer_of(&gpu, &X));
    let step = Step::new(&gpu);
    let task = async |_| {
        let claim = step.run(&gpu, &x, &y, 0).unwrap();
        gpu.finish().await.unwrap();
        claim.has_finished()
    };
    assert_eq!(block_on(join_all((0..100).map(task))), [true; 100]);
}

#[test]
fn work_in_flight_is_bounded() {
    let gpu = open();
    let (x, y) = (buffer_of(&gpu, &X), buffer_of(&gpu, &X));
    let step = Step::new(&gpu);
    let bound = (crate::gpu::stream::MAX_FLIGHTS as usize + 2) * batch::MAX_DISPATCHES;
    let mut receipts = Vec::new();
    for i in 0..3 * bound {
        receipts.push(step.run(&gpu, &x, &y, 0).unwrap());
        assert!(i < bound || receipts[i - bound].has_finished());
    }
}

#[test]
fn a_buffer_is_reused_behind_its_recorded_work() {
    let gpu = open();
    let (step, y) = (Step::new(&gpu), buffer_of(&gpu, &X));
    let mut expected = X;
    for k in 0..50 {
        step.run(&gpu, &buffer_of(&gpu, &[k; 4]), &y, 0).unwrap();
        expected = Step::on_host([k; 4], expected, 0);
    }
    assert_eq!(words(&gpu, &y, 4), expected);
    assert_eq!(gpu.pool.idle_bytes(), 256);
}

#[test]
fn the_pool_is_bounded() {
    let gpu = open();
    let pool = buffer::Pool::new(buffer::Policy {
        max_idle_bytes: 1 << 20,
        max_capacity: 1 << 20,
        max_bytes: 2 << 20,
        usage: Usage::STORAGE,
    });
    for step in 1..200 {
        let buffer = block(pool.allocate(&gpu.stream, step * 5000)).unwrap();
        assert!(buffer.size() >= step * 5000 && buffer.size().is_multiple_of(16));
        drop(buffer);
        assert!((1..=1 << 20).contains(&pool.idle_bytes()));
    }
    assert_eq!(block(gpu.allocate(0)).unwrap().size(), 16);
}
