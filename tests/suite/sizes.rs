//! Loops beyond a device's limits, which these tests lower.

use crate::support::*;
use emu::__private::{Settings, device_with, dispatches};
use emu::Device;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const BINDING: usize = 64 << 10;
/// Past the binding limit for any element, and no multiple of anything.
const LONG: usize = 70_001;

static NARROW: LazyLock<Device> = LazyLock::new(|| {
    device_with(Settings { max_buffer_bytes: BINDING as u64, ..Settings::default() }, true)
});

fn with_memory(memory_bytes: u64, is_demanded: bool) -> Device {
    device_with(Settings { memory_bytes, ..Settings::default() }, is_demanded)
}

/// A test of a function of `x`, on a device that cannot bind `x` and on one that cannot hold it.
macro_rules! too_large {
    ($name:ident($x:ident: &[u32]) -> $result:ty $body:block) => {
        #[test]
        fn $name() {
            #[twin]
            #[gpu_use]
            fn run($x: &[u32]) -> $result $body

            let x = random(LONG, 1, |r| r % 1000);
            let stats = NARROW.install(|| assert_twins!(run(&x)));
            assert!(stats.dispatches > 1 && stats.bytes_uploaded < 5 * LONG as u64, "{stats:?}");
            with_memory(200_000, true).install(|| assert_twins!(run(&x)));
        }
    };
}

too_large!(a_stencil_runs_in_pieces(x: &[u32]) -> Vec<u8> {
    let mut y = vec![7; x.len()];
    #[gpu]
    for i in (3..=x.len() - 3).rev() {
        y[i] = (x[i - 3] + x[i + 2]) as u8;
    }
    y
});

too_large!(so_do_adjacent_loops(x: &[u32]) -> (u64, Vec<u64>) {
    let mut wide = vec![0; x.len()];
    let mut total = 5;
    #[gpu]
    for (own, value) in wide.iter_mut().zip(x) {
        *own = u64::from(*value) << 30;
    }
    #[gpu]
    for own in &wide {
        total += own;
    }
    (total, wide)
});

too_large!(scans_and_histograms_carry_on_from_piece_to_piece(x: &[u32]) -> (Vec<u32>, [u32; 10], usize) {
    let (mut sums, mut counts, mut so_far) = (vec![0; x.len()], [1; 10], 0);
    let (mut best, mut at) = (0, 0);
    #[gpu]
    for i in 0..x.len() {
        so_far += x[i];
        sums[i] = so_far;
        counts[x[i] as usize % 10] += 1;
        if x[i] >= best {
            (best, at) = (x[i], i);
        }
    }
    (sums, counts, at)
});

too_large!(pushes_keep_their_order(x: &[u32]) -> Vec<(usize, u32)> {
    gpu!(x.iter().copied().enumerate().filter(|(_, value)| value % 3 == 0).collect())
});

too_large!(a_later_piece_may_push_more_than_the_device_binds(x: &[u32]) -> (Vec<u32>, Vec<u8>, Vec<u16>, u64) {
    let (mut wide, mut narrow, mut marks, mut total) = (vec![9], Vec::new(), vec![1; 25_000], 0);
    #[gpu]
    for i in 0..x.len() {
        let copies = if i == 50_000 { 40_000 } else { x[i] % 16 * u32::from(i > 60_000) };
        for k in 0..copies {
            wide.push(x[i] + k);
        }
        if x[i] % 2 == 0 {
            narrow.push(i as u8);
        }
        if i > 46_000 {
            marks[i - 46_000] += x[i] as u16;
        }
        total += u64::from(x[i]);
    }
    (wide, narrow, marks, total)
});

#[twin]
#[gpu_use]
fn expand(runs: &[u32]) -> (GpuVec<u64>, Vec<[u32; 8]>) {
    let (mut all, mut each) = (GpuVec::new(), Vec::new());
    #[gpu]
    for run in runs {
        each.push([*run; 8]);
        for k in 0..*run {
            all.push(u64::from(1000 / (9 - k)));
        }
    }
    (all, each)
}

#[test]
fn so_may_a_loop_whose_inputs_fit() {
    let mut runs = random(9000, 1, |r| r % 10);
    NARROW.install(|| {
        assert_twins!(expand(&runs));
        assert_twins!(expand(&runs[..2000]));
        runs[1900] = 10;
        assert_twins_panic!(expand(&runs[..2000]));
    });
}

#[twin]
#[gpu_use]
fn expand_and_count(runs: &[u32]) -> (Vec<u32>, u32) {
    let (mut all, mut seen) = (Vec::new(), AtomicU32::new(0));
    #[gpu]
    for run in runs {
        seen.fetch_add(1, Relaxed);
        for k in 0..*run {
            all.push(k);
        }
    }
    (all, *seen.get_mut())
}

#[test]
fn but_with_atomics_it_goes_to_the_host_before_anything_changes() {
    let settings = Settings { max_buffer_bytes: BINDING as u64, ..Settings::default() };
    let mut runs = vec![0; LONG];
    runs[LONG - 1] = 40_000;
    device_with(settings, false).install(|| {
        assert_twins!(expand_and_count(&[3, 0, 2]));
        for runs in [&runs[..], &runs[LONG - 9..]] {
            let (got, stats) = emu::measure(|| expand_and_count(runs));
            assert!(got == plain!(expand_and_count(runs)) && stats.host_runs == 1, "{stats:?}");
        }
    });
}

too_large!(a_break_ends_the_later_pieces(x: &[u32]) -> (Vec<u16>, usize) {
    let (mut y, mut last) = (vec![7; x.len()], 0);
    #[gpu]
    for i in 0..x.len() {
        if i > 40_000 && x[i] == 5 {
            last = i;
            break;
        }
        y[i] = x[i] as u16;
    }
    (y, last)
});

#[twin]
#[gpu_use]
fn anywhere(table: &[u32], at: &[usize]) -> (Vec<u32>, Vec<u32>, Vec<u8>) {
    let (mut picked, mut counts, mut marks) =
        (vec![0; at.len()], vec![1; table.len()], vec![0; table.len()]);
    #[gpu]
    for i in 0..at.len() {
        picked[i] = table[at[i]];
    }
    #[gpu]
    for i in 0..at.len() {
        counts[at[i]] += picked[i] % 7;
    }
    #[gpu]
    for i in 0..at.len() {
        marks[at[i]] = i as u8;
    }
    (picked, counts, marks)
}

#[test]
fn a_slice_past_the_binding_limit_can_be_indexed_freely() {
    let (table, mut at) = (random(LONG, 1, |r| r), random(20_000, 2, |r| r as usize % LONG));
    at.extend([0, BINDING / 4 - 1, BINDING / 4, LONG - 1]);
    NARROW.install(|| {
        assert_twins!(anywhere(&table, &at));
        at[15_000] = LONG;
        at[19_000] = LONG + 1;
        assert_twins_panic!(anywhere(&table, &at));
    });
}

#[twin]
#[gpu_use]
fn transpose(x: &GpuSlice<u16>, y: &mut GpuSliceMut<u16>, rows: usize, columns: usize) {
    #[gpu]
    for r in 0..rows {
        for c in 0..columns {
            y[c * rows + r] ^= x[r * columns + c];
        }
    }
}

#[test]
fn a_gpu_vec_past_the_binding_limit_stays_on_the_device() {
    let (rows, columns, vector) =
        (301, 333, |seed| GpuVec::from(random(100_300, seed, |r| r as u16)));
    let (x, mut got, mut want) = (vector(1), vector(2), vector(2));
    NARROW.install(|| {
        for start in [0, 1, 8] {
            let (_, stats) = on_device(|| {
                transpose(&x.slice(start..), &mut got.slice_mut(start..), rows, columns)
            });
            assert_eq!((stats.bytes_uploaded > 0, stats.bytes_downloaded), (start == 0, 0));
            plain!(transpose(&x.slice(start..), &mut want.slice_mut(start..), rows, columns));
        }
    });
    got.write_range(BINDING / 2 - 1, &[1, 2]);
    want.write_range(BINDING / 2 - 1, &[1, 2]);
    assert_eq!(got.clone(), want);
}

#[twin]
#[gpu_use]
fn many(
    n: usize,
    a: &[u32],
    b: &[u8],
    c: &[[f32; 4]],
    table: [u32; 100],
) -> impl std::fmt::Debug + use<> {
    let (d, e) = (a.to_vec(), b.to_vec());
    let (mut p, mut q, mut r) = (a.to_vec(), a.to_vec(), b.to_vec());
    let (mut sum, mut most, mut bits) = (0u32, 0u32, 0u32);
    #[gpu]
    for i in 5..n {
        p[i] += d[i - 5] + table[usize::from(b[i]) % 100];
        q[i] = c[i][1] as u32 + a[i];
        r[i] ^= e[n - 1 - i];
        sum += a[i] % 9;
        most = most.max(d[i]);
        bits |= p[i];
    }
    format!("{:?}", (p, q, r, sum, most, bits))
}

#[test]
fn a_loop_may_use_more_buffers_than_the_device_binds() {
    let device = device_with(Settings { max_buffers: 8, ..Settings::default() }, true);
    let (a, b, c) =
        (random(5000, 1, |r| r), random(5000, 2, |r| r as u8), random(5000, 3, |r| [r as f32; 4]));
    let table = std::array::from_fn(|k| k as u32);
    for n in [6, 1001, 5000] {
        let (got, seen) =
            dispatches(|| device.install(|| on_device(|| many(n, &a, &b, &c, table)).0));
        assert!(format!("{got:?}") == format!("{:?}", plain!(many(n, &a, &b, &c, table))));
        assert!(seen.iter().all(|own| own.wgsl.matches("var<storage").count() <= 8));
    }
}

#[twin]
#[gpu_use]
fn churn(mut state: Vec<u32>, steps: u32) -> Vec<u32> {
    #[gpu]
    for own in &mut state {
        for k in 0..steps {
            *own = (*own ^ k).wrapping_mul(2_654_435_761).rotate_left(5);
        }
    }
    state
}

#[test]
fn a_long_launch_is_split() {
    let device = device_with(Settings { max_work: Some(1 << 22), ..Settings::default() }, true);
    let [short, long] =
        [1, 60].map(|steps| device.install(|| assert_twins!(churn(random(LONG, 1, |r| r), steps))));
    assert_eq!((short.dispatches, long.bytes_uploaded), (1, 4 * LONG as u64));
    assert!(long.dispatches >= 4, "{long:?}");
}

#[gpu_use]
fn bump_then_pick(out: &mut [u32], table: &[u32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] += 1;
    }
    #[gpu]
    for i in 0..out.len() {
        out[i] = table[out[i] as usize];
    }
}

#[test]
fn what_cannot_fit_is_refused_with_the_host_s_data_intact() {
    let (table, mut out) = (Vec::from_iter(10..10 + LONG as u32), [1, 2, 3]);
    let strict = with_memory(200_000, true);
    let message = strict.install(|| panic_of(|| bump_then_pick(&mut out, &table))).message;
    assert!(message.contains("280004") && message.contains("200000"), "{message}");
    assert_eq!(out, [1, 2, 3]);
    strict.install(|| on_device(|| bump_then_pick(&mut out, &table[..10])));

    let (_, stats) =
        emu::measure(|| with_memory(200_000, false).install(|| bump_then_pick(&mut out, &table)));
    assert_eq!((out, stats.host_runs, stats.dispatches), ([23, 24, 25], 2, 0));
}

#[gpu_use]
fn count_up(v: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..10 {
        v[i] += 1;
    }
}

#[test]
fn an_absurd_vector_is_refused_at_once() {
    let mut v = GpuVec::filled(3, 1 << 50);
    let message = NARROW.install(|| panic_of(|| count_up(&mut v))).message;
    assert!(message.contains("4503599627370496 bytes"), "{message}");
    assert_eq!(v.read_range(..2), [3, 3]);
}

#[twin]
#[gpu_use]
fn through_a_choice(x: &mut [u32], wide: &[u64]) -> Vec<u64> {
    let mut out = vec![0; wide.len()];
    #[gpu]
    for i in 0..wide.len() {
        let (own, last) = (x[i], x.len() - 1 - i);
        x[last] += 1;
        let chosen = if wide[i] % 2 == 0 { &x[last] } else { &own };
        out[i] = *chosen as u64 + wide[i];
    }
    out
}

#[test]
fn a_reference_that_points_elsewhere_chooses_no_segment() {
    let wide = random(9, 2, |r| u64::from(r) << 33 | u64::from(r % 2));
    NARROW.install(|| assert_twins!(through_a_choice(&mut random(LONG, 1, |r| r), &wide)));
}

too_large!(pushes_go_onto_a_vector_that_is_too_large_already(x: &[u32]) -> Vec<u32> {
    let mut out: Vec<u32> = (0..20_000).collect();
    #[gpu]
    for i in 0..x.len() {
        if x[i] % 8 == 0 {
            out.push(x[i]);
        }
    }
    out
});

#[test]
fn an_element_that_is_read_twice_is_one_value_in_any_segment() {
    #[twin]
    #[gpu_use]
    fn run(places: &[u32], big: &mut [u32]) -> (u32, usize) {
        let (mut best, mut at) = (0, 0);
        #[gpu]
        for i in 0..big.len() {
            big[i] ^= 5;
        }
        #[gpu]
        for i in 0..places.len() {
            if big[places[i] as usize] > best {
                best = big[places[i] as usize];
                at = i;
            }
        }
        (best, at)
    }
    let places = random(500, 2, |r| r % LONG as u32);
    NARROW.install(|| assert_twins!(run(&places, &mut random(LONG, 1, |r| r))));
}
