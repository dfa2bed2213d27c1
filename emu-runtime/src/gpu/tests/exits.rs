//! Each of these runs in a process of its own.

use super::*;
use crate::platform::atexit;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

/// Asserts that a process which runs `work` in the calling test ends with `status`.
fn assert_exit(status: i32, work: impl FnOnce()) {
    const IS_CHILD: &str = "EMU_TEST_EXIT";
    if env::var_os(IS_CHILD).is_some() {
        return work();
    }
    let name = thread::current().name().expect("tests are named").to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args(["--exact", &name]).env(IS_CHILD, "1").output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{output:?}");
}

#[test]
fn other_threads_may_be_launching_and_closing_devices() {
    let work = || {
        let (sender, receiver) = mpsc::channel();
        for has_own_device in [false, false, true] {
            let sender = sender.clone();
            thread::spawn(move || {
                loop {
                    let own = has_own_device.then(open);
                    let (gpu, items) = (own.as_deref().unwrap_or(gpu()), vec![1u32; 1 << 20]);
                    let (x, y) = (buffer_of(gpu, &items), buffer_of(gpu, &items));
                    let step = Step::new(gpu);
                    (0..300).for_each(|k| drop(step.run(gpu, &x, &y, k).unwrap()));
                    sender.send(has_own_device).unwrap();
                }
            });
        }
        receiver.iter().find(|had_own_device| *had_own_device);
        process::exit(42);
    };
    (0..3).for_each(|_| assert_exit(42, work));
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod with_glibc {
    use super::*;

    static IS_IN_USE: AtomicBool = AtomicBool::new(true);

    /// Stands for a driver's destructor, whose harm is a matter of luck.
    extern "C" fn destructor() {
        if IS_IN_USE.load(SeqCst) {
            process::abort();
        }
    }

    /// Leaves a thread inside a driver that has just added a destructor.
    fn enter_driver_for(time: Duration) {
        let (sender, receiver) = mpsc::channel();
        let load = move || {
            atexit(destructor);
            sender.send(()).unwrap();
            thread::sleep(time);
            IS_IN_USE.store(false, SeqCst);
        };
        thread::spawn(|| driver::contain(load));
        receiver.recv().unwrap();
    }

    #[test]
    fn main_may_return_while_the_first_driver_loads() {
        assert_exit(0, || enter_driver_for(Duration::from_millis(300)));
    }

    #[test]
    fn a_thread_may_stay_in_a_driver_for_ever() {
        assert_exit(0, || enter_driver_for(Duration::MAX));
    }

    #[test]
    fn a_software_driver_may_work_for_longer_than_the_exit_waits() {
        let Some(adapter) = block(Adapter::all()).into_iter().find(Adapter::is_software) else {
            return;
        };
        assert_exit(42, || {
            atexit(destructor);
            let gpu = block(adapter.open(&Settings::default())).unwrap();
            let shader = "
                @group(0) @binding(0) var<storage, read_write> x: array<u32>;
                @compute @workgroup_size(1) fn main() {
                    for (var i = 0u; i < x[0]; i++) { x[1] = x[1] * 3u + (i ^ (x[1] >> 7u)); }
                }";
            let pipeline = gpu.compile("long", shader, &[true], false).unwrap();
            let x = buffer_of(&gpu, &[60_000u32, 0]);
            gpu.dispatch(&pipeline, &[&x], &[], [60_000, 1000, 1]).unwrap();
            let serial = x.last_use();
            while !gpu.stream.has_submitted(serial) {
                gpu.stream.try_submit(serial).unwrap();
            }
            process::exit(42);
        });
    }
}
