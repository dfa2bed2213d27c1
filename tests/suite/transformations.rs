//! Each transformation is chosen for a loop that gains by it, and keeps the result under any tiling.

use crate::schedules::under_every_schedule;
use crate::support::*;
use emu::__private::{Dispatched, dispatches};

/// Asserts that Emu's own schedule for `check` mentions `what`.
#[track_caller]
pub fn assert_chosen<T>(what: &str, check: impl FnOnce() -> T) -> Vec<Dispatched> {
    let (_, seen) = dispatches(check);
    let all: Vec<&str> = seen.iter().map(|dispatch| dispatch.explanation.as_str()).collect();
    assert!(all.iter().any(|own| own.contains(what)), "{all:#?}");
    seen
}

#[twin]
#[gpu_use]
fn at_the_borders(x: &[i32], width: usize) -> Vec<i32> {
    let (height, mut out) = (x.len() / width, vec![0; x.len()]);
    #[gpu]
    for r in 0..height {
        let above = r.saturating_sub(1);
        for c in 0..width {
            let mut sum = x[above * width + (c + 1).min(width - 1)];
            sum += 3 * x[(r + 1) % height * width + (c + width - 1) % width];
            for d in [-2, 2] {
                let (y, z) = (
                    (r as i32 + d).clamp(0, height as i32 - 1),
                    (c as isize + d as isize).rem_euclid(width as isize),
                );
                sum -= x[y as usize * width + z as usize];
            }
            out[r * width + c] = if c == 0 || r + 1 == height { -1 } else { sum };
        }
    }
    out
}

#[test]
fn borders_are_peeled() {
    let check = |width: usize, height: usize| {
        assert_twins!(at_the_borders(&random(width * height, 1, |r| r as i32), width))
    };
    under_every_schedule(|| _ = check(37, 19));
    assert_chosen("borders peeled", || check(131, 127));
}

#[twin]
#[gpu_use]
fn strided_sums(spans: &[(i32, i32, usize)], x: &[u8]) -> Vec<u32> {
    let mut out = vec![0; spans.len()];
    #[gpu]
    for i in 0..spans.len() {
        let ((start, end, step), mut sum) = (spans[i], 0u32);
        for k in start..=end {
            sum = sum.wrapping_add(x[k as usize * step + 1] as u32);
        }
        out[i] = sum;
    }
    out
}

#[test]
fn checks_leave_inner_loops_and_still_fail_where_they_did() {
    let (x, mut spans) = (
        random(500, 1, |r| r as u8),
        random(300, 2, |r| ((r % 9) as i32, (r % 90) as i32, r as usize % 5)),
    );
    assert_chosen("checks hoisted", || assert_twins!(strided_sums(&spans, &x)));
    // The last two are in range at both ends, once their indices have wrapped.
    for bad in [(3, 200, 4), (-1, 5, 1), (0, 4, 1 << (usize::BITS - 2)), (0, 4, 1 << 30)] {
        spans[77] = bad;
        under_every_schedule(|| _ = assert_twins_panic!(strided_sums(&spans, &x)));
    }
}

#[twin]
#[gpu_use]
fn orbits(seeds: &[u32], limit: i32) -> Vec<(i32, u32, u32, u32)> {
    let mut out = vec![(0, 0, 0, 0); seeds.len()];
    #[gpu]
    for i in 0..seeds.len() {
        let (mut x, mut k) = (seeds[i], seeds[i] as i32 % 5);
        while k < limit && x % 32 != 0 {
            x = x.wrapping_mul(0x9e37_79b9) >> 3;
            k += 1;
        }
        let (mut y, mut found) = (seeds[i], 0);
        for j in 2..limit as u32 {
            y = y.wrapping_mul(5) ^ y >> 7;
            if y % 23 == 0 {
                found = j;
                break;
            } else if y % 2 == 0 {
                y ^= j;
            }
        }
        let mut z = seeds[i];
        while z > 100 {
            z /= 3;
        }
        out[i] = (k, found, y, z);
    }
    out
}

#[test]
fn short_loops_run_in_batches() {
    let check = |len, limit| assert_twins!(orbits(&random(len, 1, |r| r), limit));
    under_every_schedule(|| _ = check(200, 29));
    [0, 8, 45]
        .into_iter()
        .for_each(|limit| _ = assert_chosen("test their exit every", || check(9000, limit)));
}

#[twin]
#[gpu_use]
fn normalise(x: &[f32], width: usize) -> Vec<f32> {
    let mut out = vec![0.0; x.len()];
    #[gpu]
    for (row, out) in x.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        let (top, mut sum) = (row.iter().fold(f32::MIN, |top, x| top.max(*x)), 0.0);
        for j in 0..width {
            out[j] = row[j] - top;
            sum += out[j];
        }
        for j in 0..width {
            out[j] *= sum;
        }
    }
    out
}

#[test]
fn a_row_stays_in_registers() {
    for width in [771, 1024] {
        let seen = assert_chosen("kept in registers", || {
            assert_twins!(normalise(&whole_floats(300 * width, 1), width))
        });
        let main = &seen[0].wgsl[seen[0].wgsl.find("fn main").unwrap()..];
        assert!(!main.contains("loop {") && !main.contains("= out_b"), "{main}");
    }
}

#[twin]
#[gpu_use]
fn transpose(x: &[f32], rows: usize) -> Vec<f32> {
    let (columns, mut out) = (x.len() / rows, vec![0.0; x.len()]);
    #[gpu]
    for c in 0..columns {
        for r in 0..rows {
            out[c * rows + r] = x[r * columns + c];
        }
    }
    out
}

#[twin]
#[gpu_use]
fn records(
    mut all: Vec<(f64, [i32; 5])>,
    wide: &[[i32; 9]],
    skipped: usize,
) -> (Vec<(f64, [i32; 5])>, Vec<[i32; 6]>, i32) {
    let (mut out, mut total) = (vec![[7; 6]; all.len()], 0);
    #[gpu]
    for i in skipped..all.len() - skipped {
        all[i].0 += 0.5;
        if wide[i][8] % 2 == 0 {
            all[i].1[3] ^= wide[i][0];
        }
        out[i] = [all[i].1[3]; 6];
        total ^= wide[i][4];
    }
    (all, out, total)
}

#[test]
fn transposes_and_records_go_through_workgroup_memory() {
    let transposed = |rows: usize, columns: usize| {
        assert_twins!(transpose(&random(rows * columns, 1, |r| r as f32), rows))
    };
    let updated = |len| {
        assert_twins!(records(
            random(len, 1, |r| (r as f64, [r as i32; 5])),
            &random(len, 2, |r| [r as i32; 9]),
            3
        ))
    };
    under_every_schedule(|| _ = (transposed(37, 23), updated(211)));
    assert_chosen("rows copied", || transposed(301, 223));
    assert_chosen("rows copied", || updated(70_001));
}

#[twin]
#[gpu_use]
fn product_by_rows(a: &[f32], b: &[f32], inner: usize) -> (Vec<f32>, Vec<f32>) {
    let (rows, columns) = (a.len() / inner, b.len() / inner);
    let (mut out, mut firsts) = (vec![1.0; rows * columns], vec![0.0; rows]);
    #[gpu]
    for r in 0..rows {
        let start = a[r * inner];
        for c in 0..columns {
            out[r * columns + c] = start;
        }
        for k in 0..inner {
            for c in 0..columns {
                out[r * columns + c] += a[r * inner + k] * b[k * columns + c];
            }
        }
        firsts[r] = out[r * columns];
    }
    (out, firsts)
}

#[twin]
#[gpu_use]
fn overwrite_with_first(mut x: Vec<i32>, width: usize) -> (Vec<i32>, Vec<i32>) {
    let mut out = vec![0; x.len()];
    #[gpu]
    for r in 0..x.len() / width {
        let first = x[r * width];
        for c in 0..width {
            x[r * width + c] = c as i32;
        }
        for c in 0..width {
            out[r * width + c] = first;
        }
    }
    (x, out)
}

#[test]
fn a_body_is_distributed_unless_a_value_crosses_its_parts() {
    let check =
        || assert_twins!(product_by_rows(&whole_floats(9 * 35, 1), &whole_floats(35 * 70, 2), 35));
    under_every_schedule(|| assert_eq!(check().dispatches, 3));
    assert_eq!(
        assert_twins!(overwrite_with_first(random(4 * 100, 1, |r| r as i32), 100)).dispatches,
        1
    );
}

#[twin]
#[gpu_use]
fn potentials(x: &[f32]) -> Vec<f32> {
    let mut out = vec![0.0; x.len()];
    #[gpu(exact)]
    for i in 0..x.len() {
        let mut sum = x[i].sqrt();
        for j in 0..x.len() {
            sum = sum.max(x[j] / (x[i] - x[j]).abs().sqrt() / sum);
        }
        out[i] = sum;
    }
    out
}

#[test]
fn lanes_share_the_slow_paths_of_division_and_roots() {
    let x = random(70, 1, |r| {
        [0.0, -1.0, f32::INFINITY, 1e-30].get(r as usize % 50).copied().unwrap_or(r as f32)
    });
    under_every_schedule(|| _ = assert_twins!(potentials(&x)));
}

#[twin]
#[gpu_use]
fn flat(x: &[i32], [depth, height, width]: [usize; 3]) -> (Vec<i32>, i32) {
    let (mut out, mut mixed) = (vec![0; x.len()], 0);
    #[gpu]
    for i in 0..depth * height * width {
        let (z, y, c) = (i / (height * width), i / width % height, i as u32 % width as u32);
        out[i] = x[(z * width + c as usize) * height + y] ^ (i % (height * width)) as i32;
        mixed ^= out[i];
    }
    (out, mixed)
}

#[test]
fn an_index_that_is_taken_apart_becomes_several_axes() {
    let x = random(3 * 17 * 21, 1, |r| r as i32);
    under_every_schedule(|| _ = assert_chosen("axis 2", || assert_twins!(flat(&x, [3, 17, 21]))));
    assert_twins_panic!(flat(&x, [4, 17, 21]));
}

#[twin]
#[gpu_use]
fn product_by_layers(a: &[f32], b: &[f32], inner: usize) -> Vec<f32> {
    let (rows, columns) = (a.len() / inner, b.len() / inner);
    let mut out = vec![1.0; rows * columns];
    #[gpu]
    for k in 0..inner {
        for r in 0..rows {
            for c in 0..columns {
                out[r * columns + c] += a[r * inner + k] * b[k * columns + c];
            }
        }
    }
    out
}

#[test]
fn an_outer_loop_that_only_adds_moves_inside() {
    let check = || {
        assert_twins!(product_by_layers(&whole_floats(9 * 35, 1), &whole_floats(35 * 70, 2), 35))
    };
    under_every_schedule(|| assert!(!dispatches(check).1[0].wgsl.contains("out_b0: array<atomic")));
    assert!(!assert_chosen("axis 1", check)[0].explanation.contains("axis 2"));
}

#[twin]
#[gpu_use]
fn picks(x: &[f32], width: usize) -> Vec<[i32; 3]> {
    let mut out = vec![[0; 3]; x.len() / width];
    #[gpu]
    for r in 0..out.len() {
        let (mut top, mut least, mut picked) = (0.0, 0.0, (-9, -9, -9));
        for c in -5..width as i32 - 5 {
            let value = x[r * width + (c + 5) as usize];
            if value > top {
                (top, picked.0) = (value, c);
            }
            if value <= least {
                (least, picked.1) = (value, c);
            }
            if value == 3.0 {
                picked.2 = c;
            }
        }
        out[r] = [picked.0, picked.1, picked.2];
    }
    out
}

#[test]
fn a_team_picks_from_a_row_with_the_plain_loop_s_ties() {
    let x = random(9 * 300, 1, |r| if r % 7 == 0 { f32::NAN } else { (r % 90) as f32 - 45.0 });
    under_every_schedule(|| _ = assert_twins!(picks(&x, 30)));
    assert_chosen("a team shares", || assert_twins!(picks(&x, 300)));
}

#[twin]
#[gpu_use]
fn convolve(x: &[f32], weights: &[f32], width: usize, columns: usize) -> Vec<f32> {
    let (rows, mut out) = (weights.len() / columns, vec![0.0; x.len()]);
    #[gpu]
    for r in 1..x.len() / width - rows + 1 {
        for c in 0..width - columns {
            let mut sum = x[(r - 1) * width + c + 1];
            for a in 0..rows {
                for b in 0..columns {
                    sum += x[(r + a) * width + c + b] * weights[a * columns + b];
                }
            }
            out[r * width + c] = sum;
        }
    }
    out
}

#[test]
fn overlapping_windows_go_through_workgroup_memory() {
    let check = |width, height: usize, rows: usize, columns| {
        assert_twins!(convolve(
            &whole_floats(width * height, 1),
            &whole_floats(rows * columns, 2),
            width,
            columns
        ))
    };
    under_every_schedule(|| _ = check(29, 13, 3, 4));
    let seen = assert_chosen("windows that overlap", || check(771, 700, 2, 17));
    assert!(seen[0].wgsl.contains("x_rows"));
}

#[twin]
#[gpu_use]
fn life(cells: &[bool], width: usize) -> Vec<bool> {
    let (height, mut next) = (cells.len() / width, cells.to_vec());
    #[gpu]
    for r in 0..height {
        for c in 0..width {
            let mut around = 0;
            for down in [height - 1, 0, 1] {
                for right in [width - 1, 0, 1] {
                    around += cells[(r + down) % height * width + (c + right) % width] as u32;
                }
            }
            next[r * width + c] = around == 3 || (around == 4 && cells[r * width + c]);
        }
    }
    next
}

#[test]
fn offsets_from_a_list_are_seen_through() {
    assert_chosen("borders peeled", || {
        assert_twins!(life(&random(100 * 90, 1, |r| r % 3 == 0), 100))
    });
}

#[twin]
#[gpu_use]
fn least_divisors(x: &[u32]) -> Vec<u32> {
    gpu!(
        x.iter()
            .map(|n| {
                let mut divisor = n % 3;
                while divisor < 2 || (divisor < 99 && !n.is_multiple_of(divisor)) {
                    divisor += 1;
                }
                divisor
            })
            .collect()
    )
}

#[test]
fn a_loop_s_cheap_condition_has_no_branches() {
    let (_, seen) = dispatches(|| assert_twins!(least_divisors(&random(900, 1, |r| r % 9999))));
    assert!(seen[0].wgsl.contains("select_bool"), "{}", seen[0].wgsl);
}

#[twin]
#[gpu_use]
fn column_facts(x: &[i32], width: usize, first: i32) -> (Vec<f32>, Vec<[i32; 3]>, Vec<f32>) {
    let height = (x.len() / width) as i32;
    let (mut means, mut facts) = (vec![0.0; width], vec![[7; 3]; width]);
    let mut products = vec![1.0; width * width];
    #[gpu]
    for c in 1..width {
        let (mut sum, mut least) = (c as f32, 500);
        facts[c][0] = 1;
        for r in first..height {
            let v = x[r as usize * width + c];
            (sum, least) = (sum + v as f32, least.min(v ^ r));
            facts[c][0] ^= if v > 1 { r } else { 0 };
        }
        (means[c], facts[c][1]) = (sum / 4.0, least);
    }
    #[gpu]
    for i in 0..width {
        for j in 0..width {
            for row in x.chunks_exact(width) {
                products[i * width + j] += row[i] as f32 * row[j] as f32;
            }
        }
    }
    (means, facts, products)
}

#[test]
fn a_long_sum_for_few_iterations_is_cut_into_stretches() {
    for (height, width, first) in [(8192, 3, 0), (10_007, 5, 3), (9001, 19, 700)] {
        let x = random(height * width, 1, |r| (r % 7) as i32 - 3);
        let seen =
            assert_chosen("totals stretches", || assert_twins!(column_facts(&x, width, first)));
        assert_eq!(seen.len(), 4, "{width}");
    }
}

#[twin]
#[gpu_use]
fn along_rows(x: &[u8], width: usize) -> (Vec<u32>, Vec<u32>, Vec<u32>) {
    let height = x.len() / width;
    let (mut sums, mut ends, mut bins) = (vec![0; x.len()], vec![0; height], vec![1; height * 256]);
    #[gpu]
    for r in 0..height {
        let mut sum = r as u32;
        for c in 0..width {
            sum = sum.wrapping_add(x[r * width + c].into());
            sums[r * width + c] = sum;
            let bin = &mut bins[r * 256 + x[r * width + c] as usize];
            *bin = u32::wrapping_add(*bin, 2);
        }
        ends[r] = sum;
    }
    (sums, ends, bins)
}

#[test]
fn a_workgroup_scans_and_counts_along_a_row() {
    for (height, width) in [(1100, 65), (70, 1000), (2, 40_001)] {
        let x = random(height * width, 1, |r| r as u8);
        assert_chosen("a workgroup shares each iteration", || assert_twins!(along_rows(&x, width)));
    }
}

#[test]
fn tables_are_shared_by_a_workgroup() {
    static SQUARES: [(u8, i64); 100] = {
        let (mut all, mut at) = ([(0, 0); 100], 0);
        while at < 100 {
            all[at] = (at as u8 * 2, -((at * at) as i64) << 30);
            at += 1;
        }
        all
    };
    #[twin]
    #[gpu_use]
    fn run(x: &[u8], gains: [i16; 40]) -> Vec<i64> {
        let mut out = vec![0; x.len()];
        #[gpu]
        for i in 0..x.len() {
            let (double, square) = SQUARES[x[i] as usize];
            out[i] = square + gains[double as usize % 40] as i64 * [3, -5, 7][i % 3];
        }
        out
    }
    let (mut x, gains) =
        (random(5000, 1, |r| (r % 100) as u8), std::array::from_fn(|k| 9 - k as i16));
    let seen = assert_chosen("copies a table", || assert_twins!(run(&x, gains)));
    assert!(seen[0].wgsl.contains("var<workgroup> gains"), "{}", seen[0].wgsl);
    under_every_schedule(|| _ = assert_twins!(run(&x, gains)));
    x[4321] = 100;
    assert_twins_panic!(run(&x, gains));
}

#[test]
fn a_store_covers_its_padding_and_nothing_else() {
    type Padded = (u8, u8, f32, i16, u8, u16, bool, u64);
    #[twin]
    #[gpu_use]
    fn run(mut all: Vec<Padded>, mut flags: Vec<(bool, f32)>) -> (Vec<Padded>, Vec<(bool, f32)>) {
        #[gpu]
        for (i, own) in all.iter_mut().enumerate() {
            (own.4, own.6) = (i as u8, i % 3 == 0);
            *if i % 2 == 0 { &mut own.1 } else { &mut own.0 } = 200;
        }
        assert!(!all.is_empty());
        #[gpu]
        for flag in &mut flags {
            flag.0 = flag.1 > 0.0;
        }
        (all, flags)
    }
    let all = random(999, 1, |r| (1, 2, r as f32, -4, 5, 6, true, u64::MAX));
    let flags = random(999, 2, |r| (false, (r % 5) as f32));
    let (_, seen) = dispatches(|| assert_twins!(run(all.clone(), flags.clone())));
    assert!(!seen[1].wgsl.contains("atomic"), "{}", seen[1].wgsl);
    under_every_schedule(|| _ = assert_twins!(run(all.clone(), flags.clone())));
}

#[test]
fn a_loop_through_an_array_is_unrolled() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32], len: usize) -> Vec<u32> {
        let mut out = vec![0; x.len()];
        #[gpu]
        for i in 0..x.len() {
            let mut own = [x[i]; 64];
            for k in 1..len {
                own[k] = own[k - 1].rotate_left(3) ^ own[k / 2];
            }
            out[i] = own[len - 1];
        }
        out
    }
    let (_, seen) = emu::__private::dispatches(|| assert_twins!(run(&random(9000, 1, |r| r), 50)));
    let main = seen[0].wgsl.split("@compute").last().unwrap();
    assert!(!main.contains("loop {"), "{main}");
}

#[test]
fn a_window_may_be_read_backwards() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], taps: &[f32], side: usize, width: usize) -> (Vec<f32>, Vec<f32>) {
        let (mut line, mut image) = (vec![0.5; x.len()], vec![0.5; x.len()]);
        #[gpu]
        for i in 0..x.len() {
            let mut sum = 0.0;
            for k in 0..taps.len() {
                if i >= k {
                    sum += taps[k] * x[i - k];
                }
            }
            line[i] = sum;
        }
        #[gpu]
        for r in side - 1..x.len() / width {
            for c in side - 1..width {
                let mut sum = 0.0;
                for up in 0..side {
                    for left in 0..side {
                        sum += taps[up * side + left] * x[(r - up) * width + c - left];
                    }
                }
                image[r * width + c] = sum;
            }
        }
        (line, image)
    }
    let (x, taps) = (whole_floats(771 * 703, 1), whole_floats(37, 2));
    assert_eq!(explained("rows copied", || _ = assert_twins!(run(&x, &taps, 6, 703))), 2);
    under_every_schedule(|| _ = assert_twins!(run(&x[..31 * 40], &taps, 3, 31)));
}
