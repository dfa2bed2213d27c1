//! Which bytes move.

use crate::support::*;
use emu::Stats;

fn moved(stats: Stats) -> (u64, u64) {
    (stats.bytes_uploaded, stats.bytes_downloaded)
}

#[twin]
#[gpu_use]
fn differences(x: &[u32], mut y: Vec<u32>, from: usize, to: usize) -> Vec<u32> {
    #[gpu]
    for i in from..to {
        y[i] ^= x[i + 1] ^ x[i - 1];
    }
    y
}

#[test]
fn only_the_range_that_a_loop_touches_moves() {
    let x = random(100_000, 1, |r| r);
    for (from, to) in [(1, 99_999), (5, 6), (70_001, 70_102), (99_990, 99_999)] {
        let stats = assert_twins!(differences(&x, random(x.len(), 2, |r| r), from, to));
        let bytes = 4 * (to - from) as u64;
        assert_eq!(moved(stats), (2 * bytes + 8, bytes));
    }
}

#[twin]
#[gpu_use]
fn by_rows(mut y: Vec<u8>, width: usize, rows: &[usize]) -> Vec<u8> {
    for &row in rows {
        #[gpu]
        for c in 0..width {
            y[row * width + c] = y[row * width + c].wrapping_mul(3);
        }
    }
    y
}

#[test]
fn a_range_moves_once_however_the_ranges_overlap() {
    let stats = assert_twins!(by_rows(random(64 * 100, 1, |r| r as u8), 64, &[90, 3, 90, 4, 3]));
    assert_eq!(moved(stats), (3 * 64, 3 * 64));
    // Rows that share words must not undo each other.
    assert_twins!(by_rows(random(7 * 100, 1, |r| r as u8), 7, &[51, 50, 52, 51, 0, 99, 98]));
}

#[derive(Clone, Copy, Debug, GpuType)]
struct Point {
    x: f32,
    y: f32,
}

/// Asserts how many bytes of the 24 by 40 elements of `out` go up for a loop that only writes them.
macro_rules! uploads {
    ($($name:ident: $bytes:expr, $out:ident = $start:expr, $each:expr;)*) => {$(
        #[test]
        fn $name() {
            #[twin]
            #[gpu_use]
            fn run(rows: usize, columns: usize) -> impl std::fmt::Debug {
                let mut $out = [$start].repeat(rows * columns);
                #[gpu]
                for r in 0..rows {
                    for c in 0..columns {
                        let write = $each;
                        write(r, c, rows, columns, &mut $out[..]);
                    }
                }
                $out
            }
            let (got, stats) = on_device(|| format!("{:?}", run(24, 40)));
            assert_eq!((got, stats.bytes_uploaded), (format!("{:?}", plain!(run(24, 40))), $bytes));
        }
    )*};
}

uploads! {
    a_transposed_output_is_not_uploaded: 0, out = 7u32,
        |r, c, rows, _, out: &mut [u32]| out[c * rows + r] = c as u32;
    nor_is_one_written_backwards: 0, out = 7u8,
        |r, c, rows, columns, out: &mut [u8]| out[rows * columns - 1 - (r * columns + c)] = c as u8;
    nor_one_that_both_branches_write: 0, out = 7u32,
        |r: usize, c: usize, _, columns: usize, out: &mut [u32]| {
            if (r ^ c) % 3 == 0 { out[r * columns + c] = 1 } else { out[r * columns + c] = 2 }
        };
    nor_one_written_field_by_field: 0, out = Point { x: 7.0, y: 8.0 },
        |r: usize, c: usize, _, columns: usize, out: &mut [Point]| {
            out[r * columns + c] = Point { x: r as f32, y: c as f32 }
        };
    one_with_a_field_left_alone_is: 24 * 40 * 8, out = Point { x: 7.0, y: 8.0 },
        |r: usize, c: usize, _, columns: usize, out: &mut [Point]| out[r * columns + c].y = 1.0;
    so_is_one_that_a_branch_skips: 24 * 40 * 4, out = 7u32,
        |r: usize, c: usize, _, columns: usize, out: &mut [u32]| {
            if (r ^ c) % 3 == 0 {
                out[r * columns + c] = 1
            }
        };
    and_one_that_is_left_early: 24 * 40 * 4, out = 7u32,
        |r: usize, c: usize, _, columns: usize, out: &mut [u32]| {
            for k in 0..c % 5 {
                if (r ^ k) == 3 {
                    return;
                }
            }
            out[r * columns + c] = 1
        };
}

#[twin]
#[gpu_use]
fn stamp(mut bytes: Vec<u8>, from: usize, to: usize) -> Vec<u8> {
    #[gpu]
    for i in from..to {
        bytes[i] = i as u8;
    }
    bytes
}

#[test]
fn the_ragged_ends_of_an_overwritten_range_keep_their_neighbours() {
    for (from, to, uploaded) in
        [(0, 1001, 0), (4, 1000, 0), (1, 999, 8), (502, 503, 4), (998, 1001, 4)]
    {
        let stats = assert_twins!(stamp(vec![0xee; 1001], from, to));
        assert_eq!(moved(stats), (uploaded, (to - from) as u64));
    }
}

#[gpu_use]
fn look_up(table: &[u32], at: &[usize], out: &mut [u32]) {
    #[gpu]
    for i in 0..at.len() {
        out[i] = table[at[i]];
    }
}

#[test]
fn what_a_failed_loop_wrote_is_not_written_back() {
    let (mut at, mut out) = (vec![1; 5000], vec![9; 5000]);
    at[4000] = 2;
    let (_, stats) = on_device(|| panic_of(|| look_up(&[3, 4], &at, &mut out)));
    assert_eq!((moved(stats), out), ((8 + size_of_val(&at[..]) as u64, 0), vec![9; 5000]));
}

#[gpu_use]
fn look_up_rows(table: &[u32], at: &[usize], out: &mut [u32]) {
    for row in 0..2 {
        #[gpu]
        for i in 1000 * row..1000 * (row + 1) {
            out[i] = table[at[i]];
        }
    }
}

#[test]
fn nor_is_it_when_earlier_loops_have_written_other_parts() {
    let (mut at, mut out) = (vec![1; 2000], vec![9; 2000]);
    at[1500] = 2;
    let (_, stats) = on_device(|| panic_of(|| look_up_rows(&[3, 4], &at, &mut out)));
    assert_eq!((stats.bytes_uploaded, out), (8 + 8 * 2000, [[4; 1000], [9; 1000]].concat()));
}

#[twin]
#[gpu_use]
fn from_constants(n: usize) -> (u32, Vec<[u8; 3]>) {
    let ones = vec![0x0101_0102u32; n];
    let mut colours = vec![[1u8, 2, 3]; n];
    let mut total = 0u32;
    #[gpu]
    for i in 0..n {
        colours[i][i % 3] = 0;
        total ^= ones[(i * i) % n].rotate_left(i as u32);
    }
    (total, colours)
}

#[test]
fn a_local_vector_of_any_element_is_made_on_the_device() {
    assert_eq!(moved(assert_twins!(from_constants(10_001))), (4, 4 + 3 * 10_001));
}

#[twin]
#[gpu_use]
fn normalise(mut x: Vec<f32>) -> Vec<f32> {
    let (mut total, mut count) = (0.0, 0usize);
    #[gpu]
    for i in 0..x.len() {
        total += x[i];
        count += usize::from(x[i] > 0.0);
    }
    #[gpu]
    for i in 0..x.len() {
        x[i] = x[i] - total + count as f32;
    }
    x
}

#[twin]
#[gpu_use]
fn clear_as_many(mut x: Vec<f32>) -> Vec<f32> {
    let mut count = 0usize;
    #[gpu]
    for i in 0..x.len() {
        count += usize::from(x[i] > 0.0);
    }
    #[gpu]
    for i in 0..count {
        x[i] = 0.0;
    }
    x
}

#[test]
fn a_total_stays_on_the_device_unless_a_plan_depends_on_it() {
    assert_eq!(assert_twins!(normalise(whole_floats(1000, 1))).bytes_downloaded, 4000);
    assert_twins!(clear_as_many(whole_floats(1000, 1)));
}

#[gpu_use]
fn fill_with_indices(v: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..v.len() {
        v[i] = i as u32;
    }
}

#[test]
fn a_gpu_vec_that_is_overwritten_is_not_uploaded() {
    let mut v = GpuVec::from(vec![9; 1000]);
    assert_eq!(moved(on_device(|| fill_with_indices(&mut v)).1), (0, 0));
    assert_eq!(v, Vec::from_iter(0..1000));
}

#[twin]
#[gpu_use]
fn mix(from: &GpuSlice<u8>, to: &mut GpuSliceMut<u8>, counts: &mut GpuSliceMut<u32>) {
    let len = to.len();
    #[gpu]
    for i in 0..to.len() {
        to[i] = to[i].wrapping_add(from[i]);
        counts[usize::from(from[i]) % 5] += 1;
    }
    #[gpu]
    for (i, own) in from.iter().enumerate() {
        to[usize::from(*own) % len] = i as u8;
    }
}

#[twin]
#[gpu_use]
fn smooth<'a>(a: &mut GpuSliceMut<'a, u32>, b: &mut GpuSliceMut<'a, u32>, steps: usize) {
    for _ in 0..steps {
        #[gpu]
        for i in 1..a.len() - 1 {
            b[i] = (a[i - 1] + a[i] + a[i + 1]) / 3;
        }
        std::mem::swap(a, b);
    }
}

#[test]
fn views_stay_on_the_device_and_leave_the_rest_alone() {
    let bytes = |seed| GpuVec::from(random(3000, seed, |r| r as u8));
    let words = |seed| GpuVec::from(random(3000, seed, |r| r));
    let (from, mut got, mut want) =
        (bytes(1), (bytes(2), words(3), words(4)), (bytes(2), words(3), words(4)));
    let mut uploaded = 0;
    for (start, len) in [(0, 2000), (1, 2), (16, 64), (333, 1001), (1998, 1000)] {
        let (own, from) = (start..start + len, from.slice(1..).slice(start..start + len));
        let (_, stats) = on_device(|| {
            mix(&from, &mut got.0.slice_mut(own.clone()), &mut got.1.slice_mut(start..start + 5));
            smooth(&mut got.1.slice_mut(own.clone()), &mut got.2.slice_mut(2..2 + len), 21);
        });
        plain!(mix(
            &from,
            &mut want.0.slice_mut(own.clone()),
            &mut want.1.slice_mut(start..start + 5)
        ));
        plain!(smooth(&mut want.1.slice_mut(own), &mut want.2.slice_mut(2..2 + len), 21));
        assert_eq!(stats.bytes_downloaded, 0);
        uploaded += stats.bytes_uploaded;
    }
    assert_eq!(uploaded, 2 * 3000 + 2 * 12_000);
    assert_eq!(emu::measure(|| got.0.slice(7..10).to_vec()).1.bytes_downloaded, 3);
    assert_eq!(got, want);
    assert_eq!(panic_of(|| from.slice(5..).slice(..2996).len()).file, file!());
}

#[twin]
#[gpu_use]
fn from_either_end(c: &[u32], width: usize) -> Vec<u32> {
    let mut y: Vec<u32> = (7..).take(c.len()).collect();
    #[gpu]
    for r in 0..c.len() / width {
        for j in 0..width {
            if c[r * width + j] > 0 {
                y[r * width + j] = 1;
            } else {
                y[r * width + (width - 1 - j)] = 2;
            }
        }
    }
    y
}

#[test]
fn branches_that_store_in_opposite_directions_overwrite_nothing() {
    assert_twins!(from_either_end(&random(10_000, 1, |r| r % 2), 100));
}
