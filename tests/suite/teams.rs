//! Rows and columns that are long enough for a team of threads to share.

use crate::support::*;

#[twin]
#[gpu_use]
fn looked_up_then_doubled(keep: &[u32], table: &[f32], rows: usize) -> (Vec<f32>, Vec<f32>) {
    let width = keep.len();
    let (mut y, mut z) = (vec![0.0; rows * width], vec![0.0; rows * width]);
    #[gpu]
    for r in 0..rows {
        for j in 0..width {
            y[r * width + j] = if keep[j] > 0 { table[j] } else { 1.0 };
        }
        for j in 0..width {
            z[r * width + j] = 2.0 * y[r * width + j];
        }
    }
    (y, z)
}

#[test]
fn a_team_s_checked_loop_leaves_each_element_with_its_thread() {
    let keep: Vec<u32> = (0..1024).map(|j| u32::from(j < 8)).collect();
    assert_twins!(looked_up_then_doubled(&keep, &[3.0; 8], 256));
}

#[twin]
#[gpu_use]
fn last_seven_is_odd(x: &[u32], width: usize) -> Vec<bool> {
    let mut out = vec![true; x.len() / width];
    #[gpu]
    for r in 0..out.len() {
        let mut is_odd = false;
        for k in 0..width {
            let mut own = x[r * width + k];
            loop {
                if own == 7 {
                    is_odd = k & 1 == 1;
                }
                if own <= 1 {
                    break;
                }
                own >>= 1;
            }
        }
        out[r] = is_odd;
    }
    out
}

#[test]
fn a_team_keeps_the_last_store_of_a_loop_s_condition() {
    assert_twins!(last_seven_is_odd(&random(64 << 10, 1, |r| 7 * u32::from(r % 200 == 0)), 1024));
}

#[twin]
#[gpu_use]
fn peaks_and_whether_any(x: &[f32], width: usize) -> (Vec<f32>, bool) {
    let (mut out, mut any) = (vec![0.0; x.len() / width], false);
    #[gpu]
    for r in 0..out.len() {
        let mut best = 0.0;
        for j in 0..width {
            let v = x[r * width + j];
            if v > best {
                best = v;
                any = true;
            }
        }
        out[r] = best;
    }
    (out, any)
}

#[test]
fn a_row_s_pick_sets_a_flag_of_the_whole_loop() {
    let mut x = vec![0.0; 256_000];
    x[5] = 1.0;
    assert_twins!(peaks_and_whether_any(&x, 1000));
}

#[twin]
#[gpu_use]
fn doubled_and_scanned(mut y: Vec<f32>, width: usize) -> [Vec<f32>; 2] {
    let mut z = vec![0.0; y.len()];
    #[gpu]
    for r in 0..y.len() / width {
        let mut sum = 0.0;
        for j in 0..width {
            y[r * width + j] *= 2.0;
            sum += y[r * width + j];
            z[r * width + j] = sum;
        }
    }
    [y, z]
}

#[test]
fn a_row_scans_the_floats_that_it_has_just_stored() {
    assert_twins!(doubled_and_scanned(whole_floats(1 << 16, 1), 256));
}

#[twin]
#[gpu_use]
fn spent(x: &[u32], width: usize) -> [Vec<u32>; 2] {
    let [mut left, mut balance] = [(x.len() / width) as u32, 0].map(|own| vec![own; width]);
    #[gpu]
    for c in 0..width {
        let mut used = 0;
        for r in 0..x.len() / width {
            used += x[r * width + c];
        }
        assert!(left[c] >= used);
        left[c] -= used;
    }
    #[gpu]
    for c in 1..width {
        for r in 0..x.len() / width {
            balance[c] += x[r * width + c];
        }
        for r in 0..x.len() / width {
            balance[c] -= x[r * width + c - 1];
        }
    }
    [left, balance]
}

#[test]
fn a_team_does_not_check_what_its_leader_is_overwriting() {
    for width in [64, 512] {
        assert_twins!(spent(&vec![1; 1 << 18], width));
    }
}

#[twin]
#[gpu_use]
fn guarded_sums(x: &[u32], divisors: &[u32], terms: usize) -> Vec<u32> {
    let (columns, mut out) = (divisors.len(), x[..x.len() / terms].to_vec());
    #[gpu]
    for r in 0..out.len() / columns {
        if r % 3 == 1 {
            for c in 0..columns {
                let mut sum = 0;
                for k in 0..terms {
                    sum ^= x[(r * columns + c) * terms + k];
                }
                out[r * columns + c] ^= sum / divisors[c];
            }
        }
    }
    out
}

#[test]
fn a_team_inside_a_branch_shares_its_loop_before_its_leader_checks() {
    assert_twins!(guarded_sums(&random(1 << 20, 1, |r| r), &[3; 16], 1024));
}

#[test]
fn a_few_long_columns_get_the_largest_workgroups() {
    #[twin]
    #[gpu_use]
    fn run(x: &[i32], width: usize) -> Vec<i32> {
        let (height, mut spreads) = (x.len() / width, vec![0; width]);
        #[gpu]
        for c in 0..width {
            let top = (0..height).fold(i32::MIN, |top, r| top.max(x[r * width + c]));
            spreads[c] = (0..height).fold(0, |all, r| all ^ top.wrapping_sub(x[r * width + c]));
        }
        spreads
    }
    for width in [3, 203] {
        assert_twins!(run(&random(9001 * width, 1, |r| r as i32), width));
    }
}

#[test]
fn teams_share_rows_whose_bounds_come_from_data() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], rows: &[[u32; 2]], apart: &[u32]) -> (Vec<f32>, Vec<f32>) {
        let (mut out, mut own) = (vec![0.5; x.len()], x.to_vec());
        #[gpu]
        for &[start, end] in rows {
            let sum: f32 = x[start as usize..end as usize].iter().sum();
            for k in start as usize..end as usize {
                out[k] = x[k] - sum;
            }
        }
        #[gpu(unsafe(unique(own)))]
        for i in 1..apart.len() {
            let (start, end) = (apart[i - 1] as usize, apart[i] as usize);
            let mut sum = 0.0;
            for k in start..end {
                sum += own[k];
            }
            for k in start..end {
                own[k] -= sum;
            }
        }
        (out, own)
    }
    let x = whole_floats(40_000, 1);
    let rows = random(300, 2, |r| [r % 39_000, r % 39_000 + r % 997]);
    let apart: Vec<u32> = (0..200).map(|k| k * k).collect();
    let (_, seen) = emu::__private::dispatches(|| assert_twins!(run(&x, &rows, &apart)));
    assert_eq!(seen.iter().filter(|own| own.explanation.contains("team:")).count(), 2);
    crate::schedules::under_every_schedule(|| {
        _ = assert_twins!(run(&x, &rows[..40], &apart[..40]))
    });
}

#[test]
fn a_store_after_a_scattered_row_comes_after_it() {
    #[twin]
    #[gpu_use]
    fn run(starts: &[usize]) -> Vec<usize> {
        let mut out = vec![0; 9000];
        #[gpu]
        for i in 0..starts.len() {
            for k in 0..500 {
                out[starts[i] + k] = i + k;
            }
            out[starts[i] + 77] = 1;
        }
        out
    }
    crate::schedules::under_every_schedule(|| {
        _ = assert_twins!(run(&random(50, 1, |r| r as usize % 8000)))
    });
}

#[test]
fn a_large_team_reports_its_first_failure() {
    #[twin]
    #[gpu_use]
    fn run(at: &[usize], table: &[u32], width: usize) -> Vec<u32> {
        let mut out = vec![0; at.len() / width];
        #[gpu]
        for r in 0..out.len() {
            out[r] = (0..width).fold(0, |all, j| all ^ table[at[r * width + j]]);
        }
        out
    }

    let (mut at, table) = (random(3 * 8000, 1, |r| r as usize % 50), random(50, 2, |r| r));
    assert_eq!(explained("team: 256 threads", || _ = assert_twins!(run(&at, &table, 8000))), 1);
    (9100..at.len()).for_each(|k| at[k] = k);
    assert_twins_panic!(run(&at, &table, 8000));
}

#[twin]
#[gpu_use]
fn closest_pairs(x: &[f32]) -> [(f32, usize, usize); 2] {
    let (mut first, mut last) = ((f32::INFINITY, 0, 0), (f32::INFINITY, 0, 0));
    #[gpu]
    for i in 0..x.len() {
        for j in i + 1..x.len() {
            let distance = (x[i] - x[j]).abs();
            if distance < first.0 {
                first = (distance, i, j);
            }
            if distance <= last.0 {
                last = (distance, i, j);
            }
        }
    }
    [first, last]
}

#[test]
fn a_team_picks_for_the_whole_loop_with_the_plain_loop_s_ties() {
    let x = random(701, 1, |r| (r % 20_000) as f32);
    assert_eq!(explained("team:", || _ = assert_twins!(closest_pairs(&x))), 1);
    crate::schedules::under_every_schedule(|| _ = assert_twins!(closest_pairs(&x[..301])));
}
