//! Launches that skip the runtime, which only those outside a `measure` do.

use crate::support::*;
use emu::__private::sharing_eagerly;
use emu::Device;

#[derive(GpuData)]
struct Field {
    values: GpuVec<u32>,
    rows: Vec<Vec<u32>>,
}

#[gpu_use]
fn bump(field: &mut Field, is_wanted: bool) {
    #[gpu(when = is_wanted)]
    for i in 0..field.values.len() {
        field.values[i] += field.rows[i % 2][0];
    }
}

fn field() -> Field {
    Field { values: vec![0; 100].into(), rows: vec![vec![1], vec![1, 9]] }
}

/// The value that all its elements have, and whether a device had them.
fn look(field: &Field) -> (u32, bool) {
    let (values, stats) = emu::measure(|| field.values.to_vec());
    assert_eq!(values, [values[0]; 100]);
    (values[0], stats.bytes_downloaded > 0)
}

#[test]
fn each_launch_heeds_the_device_of_its_time() {
    let (mut field, gpu) = (field(), Device::default());
    let mut on_host = |then: &dyn Fn(&mut Field)| {
        Device::cpu().install(|| {
            (0..3).for_each(|_| bump(&mut field, true));
            then(&mut field);
        })
    };
    on_host(&|field| assert_eq!(look(field), (3, false)));
    on_host(&|field| assert_eq!(emu::measure(|| bump(field, true)).1.host_runs, 1));
    on_host(&|field| {
        gpu.install(|| bump(field, true));
        assert_eq!(look(field), (11, true));
    });
    on_host(&|field| gpu.install(|| bump(field, true)));
    on_host(&|_| {});
    bump(&mut field, true);
    assert_eq!(look(&field), (19, true));
}

#[test]
fn a_condition_is_asked_each_time() {
    let mut field = field();
    [false, false, true].into_iter().for_each(|is_wanted| bump(&mut field, is_wanted));
    assert_eq!(look(&field), (3, true));
    [true, false, false].into_iter().for_each(|is_wanted| bump(&mut field, is_wanted));
    assert_eq!(look(&field), (6, false));
}

#[test]
fn threads_that_have_ended_stay_counted() {
    let before = emu::stats().host_runs;
    for _ in 0..4 {
        let mut field = field();
        std::thread::spawn(move || (0..5000).for_each(|_| bump(&mut field, false))).join().unwrap();
    }
    assert!(emu::stats().host_runs - before >= 20_000);
}

#[test]
fn a_brief_loop_may_change_its_size_and_its_cost() {
    #[twin]
    #[gpu_use]
    fn run(rows: std::ops::Range<i32>, passes: u32, y: &mut [u32]) {
        #[gpu]
        for r in rows.start..rows.end {
            for pass in 0..passes {
                y[(r + 5) as usize] = y[(r + 5) as usize].rotate_left(3) ^ pass ^ r as u32;
            }
        }
    }

    let (mut got, mut want) = (vec![1; 3000], vec![1; 3000]);
    let sizes = [(-5, 3, 2), (-2, 1, 2), (4, 2, 2), (-5, 3, 9000), (-5, 2995, 40)];
    for (start, end, passes) in sizes.into_iter().flat_map(|own| [own; 70]) {
        Device::cpu().install(|| run(start..end, passes, &mut got));
        plain!(run(start..end, passes, &mut want));
        assert_eq!(got, want);
    }
}

shared!(1, a_filtered_loop_may_continue(x) -> u32 {
    let mut sum = 0u32;
    #[gpu]
    'items: for own in x.iter().filter(|own| **own > 100) {
        for divisor in 2..5 {
            if own % divisor == 0 {
                continue 'items;
            }
        }
        sum = sum.wrapping_add(*own);
    }
    sum
});
