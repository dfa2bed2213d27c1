//! Loops that panic.

use crate::support::*;

#[twin]
#[gpu_use]
fn gather(table: &[u32], at: &[usize]) -> Vec<u32> {
    let mut out = vec![0; at.len()];
    #[gpu]
    for i in 0..at.len() {
        out[i] = table[at[i]];
    }
    out
}

#[test]
fn a_bad_index_panics_with_rust_s_message_and_the_user_s_line() {
    let panic = assert_twins_panic!(gather(&[11, 22, 33], &[0, 3, 1]));
    assert_eq!(panic.message, "index out of bounds: the len is 3 but the index is 3");
    assert_eq!((panic.file.as_str(), panic.line), (file!(), 11));
    assert_twins_panic!(gather(&[], &[0]));
    // Its low 32 bits are in range.
    assert_twins_panic!(gather(
        &[11, 22, 33],
        &[0, (1u64 << 32).try_into().unwrap_or(usize::MAX - 1) + 1]
    ));
    assert_twins!(gather(&[11, 22, 33], &[2, 0]));
}

#[test]
fn the_first_failing_iteration_is_the_one_reported() {
    for first in [0, 77, 150_000, 299_999] {
        let at: Vec<usize> = (0..300_000).map(|i| if i < first { 0 } else { i + 1 }).collect();
        assert_twins_panic!(gather(&[5], &at));
    }
}

#[test]
fn a_future_resumes_the_panic_where_it_is_awaited() {
    let start = |at: Vec<usize>| {
        let table = [11, 22, 33];
        gpu_async!(move || {
            let mut out = vec![0; at.len()];
            #[gpu]
            for i in 0..at.len() {
                out[i] = table[at[i]];
            }
            out
        })
    };
    let line = line!() - 5;
    let (out, stats) = on_device(|| block_on(async { start(vec![2, 0]).await }));
    assert_eq!((out, stats.dispatches), (vec![33, 11], 1));

    let (panic, stats) = on_device(|| panic_of(|| block_on(async { start(vec![2, 9]).await })));
    assert_eq!(
        (panic.message.as_str(), stats.dispatches),
        ("index out of bounds: the len is 3 but the index is 9", 1)
    );
    assert_eq!((panic.file.as_str(), panic.line), (file!(), line));
}

#[twin]
#[gpu_use]
fn resident_gather(table: &GpuVec<u32>, at: &GpuVec<u32>, out: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..at.len() {
        out[i] = table[at[i] as usize];
    }
}

#[test]
fn a_loop_that_writes_only_gpu_vecs_panics_later_and_once() {
    let (table, at) = (GpuVec::from(vec![1, 0]), GpuVec::from(vec![0, 5]));
    let want = panic_of(|| plain!(resident_gather(&table, &at, &mut GpuVec::filled(0, 2))));
    let failed = || {
        let mut out = GpuVec::filled(0, 2);
        on_device(|| resident_gather(&table, &at, &mut out));
        out
    };
    let out = failed();
    assert_eq!(panic_of(|| out[0]), want);
    assert_eq!(out.into_vec().len(), 2);
    assert_eq!(panic_of(|| drop(failed())), want);
    assert_eq!(panic_of(|| failed().read().wait()), want);

    let (spoiled, mut derived) = (failed(), GpuVec::filled(0, 2));
    resident_gather(&spoiled, &table, &mut derived);
    assert_eq!(panic_of(|| derived.read_range(..1)), want);
    // A second panic while this one unwinds would abort.
    assert_eq!(
        panic_of(|| {
            let _out = failed();
            panic!("first")
        })
        .message,
        "first"
    );
}

#[test]
fn a_later_loop_s_panic_does_not_hide_one_that_is_still_to_come() {
    #[twin]
    #[gpu_use]
    fn run(at: &[usize], x: &mut [u32]) {
        let mut out = GpuVec::filled(0, at.len());
        #[gpu]
        for i in 0..at.len() {
            out[i] = at[at[i]];
        }
        x[0] = 1;
        #[gpu]
        for i in 0..at.len() {
            x[i] += 1;
        }
    }

    let got = on_device(|| panic_of(|| run(&[0, 7], &mut [0]))).0;
    assert_eq!(got, panic_of(|| plain!(run(&[0, 7], &mut [0]))));
}

#[test]
fn a_future_s_panic_is_not_that_of_other_code_on_its_thread() {
    #[gpu_use]
    fn start(at: &[usize], out: &mut GpuVec<usize>) {
        #[gpu]
        for i in 0..at.len() {
            out[i] = at[at[i]];
        }
    }

    #[gpu_use]
    async fn invert(x: &mut [u32]) {
        #[gpu]
        for i in 0..x.len() {
            x[i] = 1 / x[i];
        }
    }

    on_device(|| {
        let mut out = GpuVec::filled(0, 2);
        start(&[0, 7], &mut out);
        assert_eq!(panic_of(|| block_on(invert(&mut [0]))).message, "attempt to divide by zero");
        assert!(panic_of(|| out[0]).message.ends_with("the index is 7"));
    });
}

#[twin]
#[gpu_use]
fn three_loops(at: &[usize], [a, b, c]: &mut [[usize; 4]; 3]) {
    #[gpu]
    for i in 0..at.len() {
        a[i] = i + 1;
    }
    #[gpu]
    for i in 0..at.len() {
        b[i] = at[at[i]];
    }
    #[gpu]
    for i in 0..at.len() {
        c[i] = 7;
    }
}

#[test]
fn fused_loops_before_a_panic_finish_and_those_after_it_never_ran() {
    let mut out = [[0; 4]; 3];
    assert_twins_panic!(three_loops(&[0, 1, 9, 2], &mut [[0; 4]; 3]));
    let (_, stats) = on_device(|| panic_of(|| three_loops(&[0, 1, 9, 2], &mut out)));
    assert_eq!((out[0], out[2], stats.dispatches), ([1, 2, 3, 4], [0; 4], 1));
}

#[twin]
#[gpu_use]
fn lengths(text: &[u8], starts: &[usize]) -> Vec<usize> {
    let mut out = vec![0; starts.len()];
    #[gpu]
    for i in 0..starts.len() {
        let mut end = starts[i];
        while text[end] != 0 {
            end += 1;
        }
        out[i] = end - starts[i];
    }
    out
}

#[test]
fn a_search_that_runs_off_the_end_panics_rather_than_spins() {
    assert_twins!(lengths(b"ab\0cde\0", &[0, 3]));
    assert_twins_panic!(lengths(b"ab\0cde", &[0, 3]));
}

#[twin]
#[gpu_use]
fn validate(at: &[u32], len: u32) {
    #[gpu]
    for i in 0..at.len() {
        assert!(at[i] < len, "entry {i} is {:#x}, not below {len}", at[i]);
    }
}

#[test]
fn a_loop_that_writes_nothing_still_panics_at_once() {
    assert_twins!(validate(&[1, 2], 3));
    assert_twins_panic!(validate(&[1, 255, 9], 3));
}

#[twin]
#[gpu_use]
fn guarded(x: &[u32], parts: u32) -> Vec<u32> {
    let mut y = vec![0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        y[i] = if i > 0 { x[i - 1] } else { 0 }
            + if parts > 0 { x[i] / parts } else { 0 }
            + x[i] % x[0];
    }
    y
}

#[test]
fn guards_keep_correct_loops_from_panicking() {
    assert_twins!(guarded(&[5, 6, 7], 0));
    assert_twins!(guarded(&[5, 6, 7], 2));
    assert_twins_panic!(guarded(&[0, 6, 7], 2));
}

#[twin]
#[gpu_use]
fn squares_and_windows(x: &[u32], count: usize, width: usize) -> Vec<u32> {
    let mut y = vec![0; count];
    #[gpu]
    for i in 0..count {
        y[i] = x[i * i] + x[i..i + width][width - 1];
    }
    y
}

#[test]
fn indices_that_are_not_affine_and_sub_slices_are_checked() {
    assert_twins!(squares_and_windows(&[1; 10], 4, 2));
    assert_twins_panic!(squares_and_windows(&[1; 10], 5, 2));
    assert_twins_panic!(squares_and_windows(&[1; 10], 4, 9));
}

#[derive(Clone, Copy, Debug, PartialEq, GpuType)]
enum Light {
    Red,
    Green,
}

#[gpu_use]
fn lights(table: &[bool], at: &[usize], flags: &mut [bool], lights: &mut GpuVec<Light>) {
    #[gpu]
    for i in 0..at.len() {
        flags[i] = table[at[i]];
        lights[i] = if flags[i] { Light::Green } else { Light::Red };
    }
}

#[test]
fn a_fault_leaves_only_valid_values() {
    // This leaves the pool with buffers of other bytes.
    on_device(|| gather(&[u32::MAX], &[0; 1024]));
    let (mut flags, mut all) = ([true; 4096], GpuVec::filled(Light::Green, 4096));
    let at: Vec<usize> = (0..4096).map(|i| usize::from(i > 9)).collect();
    on_device(|| panic_of(|| lights(&[true], &at, &mut flags, &mut all)));
    assert!(flags.iter().all(|own| std::hint::black_box(*own as u8) <= 1));
    assert!(all.iter().all(|own| std::hint::black_box(*own as u8) <= 1));
}

#[twin]
#[gpu_use]
fn strided(k: u8, x: &[u8]) -> [u8; 256] {
    let mut out = [0; 256];
    #[gpu]
    for i in 0..100u8 {
        out[(i * k) as usize] = x[usize::from(i ^ k)];
    }
    out
}

#[test]
fn an_index_that_wraps_is_not_taken_for_disjoint() {
    let x = random(128, 1, |r| r as u8);
    assert_twins!(strided(2, &x));
    assert_twins_panic!(strided(2, &x[..90]));
    if cfg!(debug_assertions) {
        assert_twins_panic!(strided(4, &x));
    } else {
        assert_twins!(strided(4, &x));
    }
}

#[twin]
#[gpu_use]
fn total(x: &[i32]) -> i32 {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

#[device_test]
fn regrouping_does_not_overflow_where_the_total_fits() {
    assert_twins!(total(&[-2_000_000_000, 0, 2_000_000_000, 2_000_000_000]));
}

#[test]
fn an_index_that_is_taken_apart_by_zero_panics() {
    #[twin]
    #[gpu_use]
    fn run(at: &[usize], width: usize) -> Vec<usize> {
        let mut out = vec![0; at.len()];
        #[gpu]
        for i in 0..at.len() {
            let (row, column) = (at[i] / width, at[i] % width);
            out[i] = at[row * width + column];
        }
        out
    }
    let at = random(3000, 1, |r| r as usize % 3000);
    assert_twins!(run(&at, 7));
    assert_eq!(assert_twins_panic!(run(&at, 0)).message, "attempt to divide by zero");
}
