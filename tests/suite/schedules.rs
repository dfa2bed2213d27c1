//! Every schedule gives the same result. Each loop here is forced through a spread of them.

use crate::support::*;
use emu::__private::{
    Schedule, Settings, Skew, Staging, Sweep, Tiling, device_with, with_schedule,
};

const fn tiling(threads: u32, adjacent: u32, spread: u32, lead: u32) -> Tiling {
    Tiling { threads, adjacent, spread, lead }
}

/// The tiling of the last axis, that of the others, the team's, and the sweep.
const SCHEDULES: [(Tiling, Tiling, Tiling, Sweep); 7] = [
    (Tiling::ONE, Tiling::ONE, Tiling::ONE, Sweep::Direct),
    (tiling(8, 4, 1, 0), tiling(2, 2, 1, 1), Tiling::ONE, Sweep::Direct),
    (tiling(4, 4, 2, 3), tiling(1, 1, 2, 0), Tiling::ONE, Sweep::Strided(3)),
    (tiling(64, 1, 3, 0), tiling(4, 3, 1, 0), Tiling::ONE, Sweep::Strided(1)),
    (tiling(2, 1, 1, 0), tiling(2, 1, 1, 0), tiling(4, 4, 1, 0), Sweep::Direct),
    (Tiling::ONE, Tiling::ONE, tiling(128, 1, 2, 0), Sweep::Strided(2)),
    (tiling(4, 1, 1, 0), Tiling::ONE, tiling(16, 2, 2, 0), Sweep::Direct),
];

pub fn under_every_schedule(check: impl Fn()) {
    for (number, (last, others, team, sweep)) in SCHEDULES.into_iter().enumerate() {
        let force = move |schedule: &mut Schedule| {
            let count = schedule.axes.len();
            let axes = (1..=count).map(|axis| if axis == count { last } else { others }).collect();
            *schedule = Schedule {
                axes,
                major: number % count,
                skew: (number == 2).then_some(Skew { rows: 1, shifts: [0, 1, 1, 0] }),
                team,
                team_apart: number == 6,
                sweep,
                wide: number == 3,
                unrolled: if number % 3 == 1 { 16 } else { 0 },
                is_ragged: true,
                staging: (number > 0 && number != 2).then_some(Staging {
                    depth: 1 << (number % 4),
                    unroll: 2,
                    bytes: 8192,
                }),
                bin_slices: [1, 3, 0, 0, 1, 2, 1][number],
                bin_cache: [0, 16, 8, 0, 8, 0, 64][number],
                bin_queues: number % 2 == 0,
                copies_rows: number < 4,
                peels: true,
                hoists: number % 2 == 0,
                batch: [1, 2, 3][number % 3],
                walk: [4, 1, 2, 16, 1, 1, 1][number],
                kept_row: None,
                rounds: [0, 1, 1, 2, 0, 0, 0][number],
            };
        };
        println!("schedule {number}");
        with_schedule(force, &check);
    }
}

#[twin]
#[gpu_use]
fn blur(x: &[u8], width: usize) -> Vec<u8> {
    let (height, mut out) = (x.len() / width, vec![9; x.len()]);
    #[gpu]
    for r in 1..height - 1 {
        for c in 1..width - 1 {
            let mut sum = 0;
            for dr in 0..3 {
                for dc in 0..3 {
                    sum += x[(r + dr - 1) * width + c + dc - 1] as u32;
                }
            }
            out[r * width + c] = (sum / 9) as u8;
        }
    }
    out
}

#[test]
fn bytes_in_a_stencil() {
    under_every_schedule(|| {
        [(32, 9), (37, 11)]
            .iter()
            .for_each(|(w, h)| _ = assert_twins!(blur(&random(w * h, 1, |r| r as u8), *w)))
    });
}

#[twin]
#[gpu_use]
fn matmul(a: &[f32], b: &[f32], [rows, inner, columns]: [usize; 3]) -> Vec<f32> {
    let mut c = vec![1.0; rows * columns];
    #[gpu]
    for r in 0..rows {
        for j in 0..columns {
            for k in 0..inner {
                c[r * columns + j] += a[r * inner + k] * b[k * columns + j];
            }
        }
    }
    c
}

#[test]
fn an_inner_sum_into_memory() {
    under_every_schedule(|| {
        for shape @ [rows, inner, columns] in [[5, 37, 11], [4, 16, 36]] {
            assert_twins!(matmul(
                &whole_floats(rows * inner, 1),
                &whole_floats(inner * columns, 2),
                shape
            ));
        }
    });
}

#[twin]
#[gpu_use]
fn centre_rows(x: &[i32], width: usize) -> (Vec<i32>, Vec<i32>, i64) {
    let (mut out, mut tops, mut all) = (vec![0; x.len()], vec![0; x.len() / width], 3i64);
    #[gpu]
    for r in 0..tops.len() {
        let mut top = i32::MIN;
        for c in 0..width {
            top = top.max(x[r * width + c]);
        }
        let mut sum = 0;
        for c in 0..width {
            out[r * width + c] = x[r * width + c] - top;
            sum += out[r * width + c];
            all += c as i64;
        }
        for c in 0..width {
            out[r * width + c] *= sum;
        }
        tops[r] += top;
        all += sum as i64;
    }
    (out, tops, all)
}

#[test]
fn several_passes_over_a_row_and_a_total_over_all() {
    under_every_schedule(|| {
        [(5, 131), (9, 16)].iter().for_each(|(h, w)| {
            _ = assert_twins!(centre_rows(&random(w * h, 1, |r| (r % 50) as i32), *w))
        })
    });
}

#[twin]
#[gpu_use]
fn sparse_product(starts: &[u32], columns: &[u32], x: &[f32]) -> Vec<f32> {
    let mut y = vec![0.0; starts.len() - 1];
    #[gpu]
    for r in 0..y.len() {
        let mut sum = 0.0;
        for k in starts[r]..starts[r + 1] {
            sum += x[columns[k as usize] as usize];
        }
        y[r] = sum;
    }
    y
}

#[test]
fn ragged_rows_and_their_first_bad_index() {
    let (starts, x) = ([0, 0, 70, 73, 73, 200, 201], whole_floats(50, 1));
    under_every_schedule(|| {
        assert_twins!(sparse_product(&starts, &random(201, 2, |r| r % 50), &x));
        assert_twins_panic!(sparse_product(&starts, &Vec::from_iter(0..201), &x));
        assert_twins_panic!(sparse_product(&[0, 5, u32::MAX], &[1; 100], &x));
    });
}

#[twin]
#[gpu_use]
fn sort_out(x: &[i32], mut small: Vec<[u16; 3]>) -> (Vec<[u16; 3]>, u32) {
    let mut skipped = 0;
    #[gpu]
    for i in 0..x.len() {
        if x[i] % 5 == 0 {
            skipped += 1;
            continue;
        }
        let mut n = x[i];
        while n > 100 {
            n /= 3;
        }
        match n % 3 {
            0 => small[i] = [n as u16; 3],
            k => small[i][k as usize] += 1,
        }
    }
    (small, skipped)
}

#[test]
fn branches_and_loops_that_differ_between_iterations() {
    under_every_schedule(|| {
        _ = assert_twins!(sort_out(&random(333, 1, |r| r as i32), vec![[1, 2, 3]; 334]))
    });
}

#[twin]
#[gpu_use]
fn matmul_by_rows(a: &[f32], b: &[f32], [rows, inner, columns]: [usize; 3]) -> Vec<f32> {
    let mut out = vec![1.0; rows * columns];
    #[gpu]
    for r in 0..rows {
        for k in 0..inner {
            let scale = a[r * inner + k];
            for c in 0..columns {
                out[r * columns + c] += scale * b[k * columns + c];
            }
        }
    }
    out
}

#[test]
fn a_product_whose_loops_are_interchanged() {
    let check = |sizes: [usize; 3]| {
        let (a, b) = (whole_floats(sizes[0] * sizes[1], 1), whole_floats(sizes[1] * sizes[2], 2));
        emu::__private::dispatches(|| assert_twins!(matmul_by_rows(&a, &b, sizes))).1
    };
    under_every_schedule(|| _ = check([9, 21, 70]));
    let explanation = &check([301, 67, 260])[0].explanation;
    assert!(explanation.contains("axis 1") && explanation.contains("staged"), "{explanation}");
}

#[twin]
#[gpu_use]
fn nearest(points: &[(f32, f64)], centres: &[(f32, f64)]) -> Vec<(f64, i32)> {
    let mut out = vec![(0.0, 0); points.len()];
    #[gpu]
    for i in 0..points.len() {
        let mut best = (f64::MAX, 0);
        for k in 1..centres.len() as i32 {
            let centre = centres[k as usize];
            let distance = (points[i].0 - centre.0).abs() as f64 + (points[i].1 - centre.1).abs();
            if distance < best.0 {
                best = (distance, k);
            }
        }
        out[i] = best;
    }
    out
}

#[test]
fn records_that_every_iteration_reads() {
    let points = |len, seed| random(len, seed, |r| ((r % 31) as f32, (r % 37) as f64));
    under_every_schedule(|| {
        [0, 2, 45, 301]
            .into_iter()
            .for_each(|centres| _ = assert_twins!(nearest(&points(777, 1), &points(centres, 2))))
    });
}

#[twin]
#[gpu_use]
fn sums_of_some_rows(x: &[i32], columns: usize, depth: usize) -> Vec<i32> {
    let mut out = vec![0; x.len() / depth];
    #[gpu]
    for r in 0..out.len() / columns {
        if r % 3 == 1 {
            for c in 0..columns {
                out[r * columns + c] =
                    x[(r * columns + c) * depth..][..depth].iter().fold(0, |all, x| all ^ x);
            }
        }
    }
    out
}

#[test]
fn teams_inside_a_branch_take_it_together() {
    under_every_schedule(|| {
        _ = assert_twins!(sums_of_some_rows(&random(7 * 3 * 90, 1, |r| r as i32), 3, 90))
    });
}

#[twin]
#[gpu_use]
fn odd_parts_of_sums(x: &[u32], width: usize) -> Vec<u32> {
    let mut out = vec![0; x.len() / width];
    #[gpu]
    for r in 0..out.len() {
        let mut sum = 0u32;
        for c in 0..width {
            sum = sum.wrapping_add(x[r * width + c]);
        }
        while sum % 2 == 0 {
            sum /= 2;
        }
        out[r] = sum;
    }
    out
}

#[twin]
#[gpu_use]
fn remainders_by_the_first(x: &[u32], width: usize) -> Vec<u32> {
    let mut out = vec![0; x.len()];
    #[gpu]
    for r in 0..x.len() / width {
        let mut last = 0;
        for c in 0..width {
            last |= if c + 1 == width { x[r * width + c] } else { 0 };
        }
        for c in 0..width {
            let mut own = x[r * width + c];
            while own >= last {
                own = own.wrapping_sub(last);
            }
            out[r * width + c] = own;
        }
    }
    out
}

#[test]
fn a_team_with_no_iteration_does_not_loop_on_its_empty_totals() {
    let x = random(7 * 35, 1, |r| 1 + r % 50);
    under_every_schedule(|| {
        assert_twins!(odd_parts_of_sums(&x, 35));
        assert_twins!(remainders_by_the_first(&x, 35));
    });
}

#[twin]
#[gpu_use]
fn all_then_the_rest(x: &[u32]) -> Vec<u32> {
    let mut out = vec![0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        let mut own = 0u32;
        for k in 0..x.len() {
            own = own.wrapping_mul(3) ^ x[k];
        }
        for j in 0..x.len() - i {
            for k in 0..x.len() - i {
                own = own.wrapping_mul(5) ^ (j ^ k) as u32;
            }
        }
        out[i] = own;
    }
    out
}

#[test]
fn a_thread_that_only_helps_to_stage_does_not_loop_on_made_up_bounds() {
    let force = |schedule: &mut Schedule| {
        (schedule.axes[0], schedule.team) = (tiling(16, 1, 1, 0), Tiling::ONE);
        schedule.staging = Some(Staging { depth: 4, unroll: 2, bytes: 8192 });
    };
    with_schedule(force, || assert_twins!(all_then_the_rest(&random(21, 1, |r| r))));
}

#[twin]
#[gpu_use]
fn last_records(mut a: Vec<[u32; 6]>, mut b: Vec<[u32; 6]>, first: usize) -> [Vec<[u32; 6]>; 2] {
    #[gpu]
    for i in 0..a.len() {
        if i >= first {
            (a[i][0], b[i][5]) = (a[i][5] ^ 1, b[i][0] ^ 2);
        }
    }
    [a, b]
}

#[test]
fn rows_are_not_stored_beyond_what_the_loop_touches() {
    // In one buffer, what lies before the touched part of `b` is `a`.
    let packing = device_with(Settings { max_buffers: 1, ..Settings::default() }, true);
    let records = |seed| random(128, seed, |r| [r, 1, 2, 3, 4, !r]);
    let force = |schedule: &mut Schedule| {
        (schedule.axes[0], schedule.copies_rows) = (tiling(64, 1, 1, 0), true);
    };
    let check = || assert_twins!(last_records(records(1), records(2), 118));
    with_schedule(force, || packing.install(check));
}

#[twin]
#[gpu_use]
fn neighbours(x: &[[u8; 3]], width: usize) -> (Vec<[u8; 3]>, Vec<u16>) {
    let (mut out, mut turned) = (vec![[9; 3]; x.len()], vec![7; x.len()]);
    let height = x.len() / width;
    #[gpu]
    for r in 1..height {
        for c in 0..width - 1 {
            let [own, right, up] = [x[r * width + c], x[r * width + c + 1], x[(r - 1) * width + c]];
            out[r * width + c] = [own[0] ^ right[1], own[1] ^ up[2], right[2].abs_diff(up[0])];
        }
    }
    #[gpu]
    for r in 0..height {
        for c in 0..width {
            turned[c * height + r] = x[r * width + c][1] as u16 * 3;
        }
    }
    (out, turned)
}

fn pixels(count: usize) -> Vec<[u8; 3]> {
    random(count, 1, |r| [r as u8, (r >> 8) as u8, (r >> 16) as u8])
}

#[test]
fn parts_of_words_in_rows_of_any_length() {
    under_every_schedule(|| _ = assert_twins!(neighbours(&pixels(37 * 11), 37)));
}

#[test]
fn runs_are_aligned_in_each_row_of_a_large_image() {
    for width in [1101, 1102, 1103] {
        let (_, seen) = emu::__private::dispatches(|| {
            assert_twins!(blur(&random(width * 1001, 1, |r| r as u8), width));
        });
        assert!(seen.iter().any(|own| own.explanation.contains("runs aligned in each row")));
    }
    assert_twins!(neighbours(&pixels(1101 * 1001), 1101));
}

#[twin]
#[gpu_use]
fn moving_sums(x: &[i32], width: usize) -> Vec<i32> {
    let mut out = vec![0; x.len() - width];
    #[gpu]
    for i in 0..out.len() {
        for k in 0..width {
            out[i] += x[i + k];
        }
    }
    out
}

#[test]
fn a_window_with_no_weights() {
    assert_twins!(moving_sums(&random(600_001, 1, |r| (r % 1000) as i32), 37));
}
