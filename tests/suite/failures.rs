//! Devices that fail.

use crate::support::*;
use emu::__private::{Settings, device_with, lose};

#[gpu_use]
fn double(v: &mut [u32]) {
    #[gpu]
    for own in v {
        *own *= 2;
    }
}

#[gpu_use]
fn double_resident(v: &mut GpuVec<u32>) {
    #[gpu]
    for own in v {
        *own *= 2;
    }
}

#[test]
fn a_rejected_shader_gives_a_panic_or_the_host_s_result() {
    let spoiling = |is_demanded| {
        device_with(Settings { spoils_shaders: true, ..Settings::default() }, is_demanded)
    };
    let mut v = [1, 2];
    let message = spoiling(true).install(|| panic_of(|| double(&mut v))).message;
    assert!(message.contains("did not compile") && message.contains(file!()), "{message}");
    assert_eq!(v, [1, 2]);
    let (_, stats) = emu::measure(|| spoiling(false).install(|| double(&mut v)));
    assert_eq!((v, stats.host_runs), ([2, 4], 1));
}

#[test]
fn exhausted_memory_harms_no_vector() {
    let device = device_with(Settings { memory_bytes: 1 << 20, ..Settings::default() }, true);
    let [mut first, mut second] = [1, 5].map(|own| GpuVec::filled(own, 200_000));
    device.install(|| {
        on_device(|| double_resident(&mut first));
        let message = panic_of(|| double_resident(&mut second)).message;
        assert!(message.contains("no memory left for 800000"), "{message}");
        assert_eq!(first.clone().into_vec(), [2; 200_000]);
        drop(first);
        on_device(|| double_resident(&mut second));
    });
    assert_eq!(second, [10; 200_000]);
}

#[test]
fn a_lost_device_takes_only_what_it_alone_held_and_is_opened_again() {
    let device = device_with(Settings::default(), true);
    let [mut gone, mut read] = [(); 2].map(|()| GpuVec::from(vec![1, 2]));
    device.install(|| {
        double_resident(&mut gone);
        double_resident(&mut read);
        assert_eq!(read, [2, 4]);
        lose(&device);
        let lost = [
            panic_of(|| gone[0]),
            panic_of(|| gone.read().wait()),
            panic_of(|| double_resident(&mut gone)),
        ];
        assert!(lost.iter().all(|own| own.message.contains("the device was lost")), "{lost:?}");
        on_device(|| double_resident(&mut read));
    });
    assert_eq!(read, [4, 8]);
}

#[gpu_use]
fn interrupted(v: &mut [u32], interrupt: impl Fn()) {
    for _ in 0..2 {
        #[gpu]
        for i in 0..v.len() {
            v[i] ^= 4;
        }
        interrupt();
    }
}

#[test]
fn a_loss_between_loops_is_a_panic_and_no_stale_result() {
    let (device, mut v) = (device_with(Settings::default(), false), [1, 2]);
    let message = device.install(|| panic_of(|| interrupted(&mut v, || lose(&device)))).message;
    assert!(message.contains("the device was lost"), "{message}");
    device.install(|| on_device(|| double(&mut v)));
    assert_eq!(v, [2, 4]);
}

#[gpu_use]
fn divide(v: &mut GpuVec<u32>) {
    #[gpu]
    for own in v {
        *own = 10 / *own;
    }
}

#[test]
fn sync_reports_any_thread_s_panic_and_leaves_it_for_the_owner_too() {
    alone(|| {
        let failed = || {
            let mut v = GpuVec::from(vec![1, 0]);
            on_device(|| divide(&mut v));
            v
        };
        let own = failed();
        assert_eq!(panic_of(emu::sync).message, "attempt to divide by zero");
        std::thread::spawn(move || own.into_vec()).join().unwrap();

        let theirs = failed();
        std::thread::spawn(|| panic_of(emu::sync)).join().unwrap();
        std::thread::spawn(emu::sync).join().unwrap();
        assert_eq!(panic_of(|| theirs[0]).message, "attempt to divide by zero");

        let returned = std::thread::spawn(failed).join().unwrap();
        panic_of(emu::sync);
        drop(returned);

        lose(&emu::Device::default());
        assert!(panic_of(emu::sync).message.contains("the device was lost"));
        emu::sync();
    });
}
