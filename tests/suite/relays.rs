//! Inner loops that run before the scan, push, pick or search that they decide.

use crate::support::*;
use crate::transformations::assert_chosen;
use emu::__private::{Settings, device_with};

const MOVED: &str = "totals pass through memory";

#[twin]
#[gpu_use]
fn offsets_and_heavy_rows(x: &[u32], width: usize) -> (Vec<u32>, Vec<(usize, bool)>) {
    let (mut starts, mut heavy, mut end) = (vec![0; x.len() / width], Vec::new(), 5u32);
    #[gpu]
    for r in 0..starts.len() {
        starts[r] = end;
        let (mut sum, mut has_zero) = (0u32, false);
        for c in 0..width {
            sum = sum.wrapping_add(x[r * width + c]);
            has_zero |= x[r * width + c] == 0;
        }
        end = end.wrapping_add(sum);
        if sum % 3 == 0 {
            heavy.push((r, has_zero));
        }
    }
    (starts, heavy)
}

#[test]
fn a_row_s_sum_is_shared_although_the_rows_are_scanned() {
    for (rows, width) in [(301, 700), (3, 300_001)] {
        let x = random(rows * width, 1, |r| r % 900);
        assert_chosen(MOVED, || assert_twins!(offsets_and_heavy_rows(&x, width)));
    }
}

#[twin]
#[gpu_use]
fn nearest_allowed(x: &[f32], query: &[f32], allowed: &[bool]) -> (f32, usize) {
    let (mut least, mut at) = (f32::INFINITY, 0);
    #[gpu]
    for (r, row) in x.chunks_exact(query.len()).enumerate() {
        if allowed[r] {
            let distance: f32 = row.iter().zip(query).map(|(a, b)| (a - b).abs()).sum();
            if distance <= least {
                (least, at) = (distance, r);
            }
        }
    }
    (least, at)
}

#[test]
fn the_nearest_row_keeps_its_ties() {
    let (x, query) = (whole_floats(200 * 500, 1).repeat(3), whole_floats(500, 2));
    let allowed = random(600, 3, |r| r % 4 > 0);
    assert_chosen(MOVED, || assert_twins!(nearest_allowed(&x, &query, &allowed)));
}

#[twin]
#[gpu_use]
fn changed_then_scanned(mut x: Vec<u32>, width: usize) -> [Vec<u32>; 2] {
    let (mut ends, mut end) = (vec![0; x.len() / width], 0u32);
    #[gpu]
    for r in 0..ends.len() {
        x[r * width] = 1;
        for c in 0..width {
            x[r * width + c] = x[r * width + c].wrapping_mul(3);
        }
        end = end.wrapping_add((0..width).fold(0, |all, c| all ^ x[r * width + c]));
        ends[r] = end;
        x[r * width + 1] = end;
    }
    [x, ends]
}

#[test]
fn a_row_is_changed_once_and_never_copied() {
    let x = random(300 * 500, 1, |r| r);
    let seen = assert_chosen(MOVED, || assert_twins!(changed_then_scanned(x.clone(), 500)));
    assert!(seen.iter().all(|own| own.scratch < size_of_val(&x[..]) as u64 / 100));
}

#[twin]
#[gpu_use]
fn marked_until_heavy(x: &[u32], width: usize, limit: u32) -> (Vec<u32>, Option<usize>) {
    let (mut marks, mut found) = (vec![0; x.len()], None);
    #[gpu]
    for r in 0..x.len() / width {
        let greatest = (0..width).fold(0, |most, c| x[r * width + c].max(most));
        for c in 0..width {
            marks[r * width + c] = greatest;
        }
        if greatest > limit {
            found = Some(r);
            break;
        }
    }
    (marks, found)
}

#[test]
fn rows_after_a_break_are_left_alone() {
    let mut x = random(200 * 400, 1, |r| r % 1000);
    (x[77 * 400 + 5], x[150 * 400]) = (2000, 3000);
    for limit in [0, 1000, 2000, 3000] {
        assert_chosen(MOVED, || assert_twins!(marked_until_heavy(&x, 400, limit)));
    }
}

#[twin]
#[gpu_use]
fn looked_up_and_placed(keys: &[u32], table: &[u32], slots: usize) -> Vec<u32> {
    let (mut out, mut end) = (vec![0; slots], 0u32);
    #[gpu]
    for r in 0..keys.len() / 500 {
        let mut bits = 0;
        for c in 0..500 {
            bits ^= table[keys[r * 500 + c] as usize];
        }
        end = end.wrapping_add(bits);
        out[r] = end;
    }
    out
}

#[test]
fn the_earliest_panic_is_raised_wherever_it_stands() {
    let (mut keys, table) = (random(200 * 500, 1, |r| r % 50), random(50, 2, |r| r));
    assert_chosen(MOVED, || assert_twins!(looked_up_and_placed(&keys, &table, 200)));
    (keys[90 * 500 + 400], keys[120 * 500]) = (70, 60);
    for slots in [200, 100, 90, 50] {
        assert_twins_panic!(looked_up_and_placed(&keys, &table, slots));
    }
}

#[twin]
#[gpu_use]
fn best_matches(x: &[f32], y: &[f32], terms: usize) -> (Vec<(u32, f32)>, [u32; 4]) {
    let (mut best, mut votes) = (vec![(0, 0.0); x.len() / terms], [0; 4]);
    #[gpu]
    for i in 0..best.len() {
        let row = &x[i * terms..][..terms];
        let (mut top, mut at, length) = (f32::MIN, 0, row.iter().map(|v| v * v).sum::<f32>());
        for c in 0..y.len() / terms {
            let mut dot = 0.0;
            for k in 0..terms {
                dot += row[k] * y[c * terms + k];
            }
            if 2.0 * dot - length > top {
                (top, at) = (2.0 * dot - length, c as u32);
            }
        }
        best[i] = (at, top);
        votes[at as usize % 4] += 1;
    }
    (best, votes)
}

#[test]
fn the_dot_products_that_a_row_picks_from_are_one_product() {
    let (x, y) = (whole_floats(301 * 70, 1), whole_floats(203 * 70, 2));
    let seen = assert_chosen(MOVED, || assert_twins!(best_matches(&x, &y, 70)));
    assert!(seen[0].explanation.contains("shared loads staged"), "{}", seen[0].explanation);
}

#[test]
fn a_product_whose_results_would_not_fit_runs_in_pieces() {
    let small = Settings { max_buffer_bytes: 512 << 10, ..Settings::default() };
    let (x, y) = (whole_floats(1100 * 70, 1), whole_floats(500 * 70, 2));
    let run = || assert_twins!(best_matches(&x, &y, 70));
    let seen = device_with(small, true).install(|| assert_chosen(MOVED, run));
    assert!(seen.iter().filter(|own| own.explanation.contains("shared loads staged")).count() > 3);
}

#[twin]
#[gpu_use]
fn chained_dots(x: &[u32], y: &[u32], terms: usize) -> Vec<u32> {
    let mut out = vec![0; x.len() / terms];
    #[gpu]
    for i in 0..out.len() {
        let mut offset = 0u32;
        for c in 0..y.len() / terms {
            let mut dot = 0u32;
            for k in 0..terms {
                dot ^= x[i * terms + k].wrapping_add(offset).wrapping_mul(y[c * terms + k]);
            }
            out[i] ^= dot;
            offset = offset.wrapping_add(c as u32);
        }
    }
    out
}

#[test]
fn a_loop_that_needs_the_passes_before_it_stays_where_it_is() {
    let (x, y) = (random(301 * 70, 1, |r| r), random(203 * 70, 2, |r| r));
    assert_eq!(explained(MOVED, || _ = assert_twins!(chained_dots(&x, &y, 70))), 0);
}

#[twin]
#[gpu_use]
fn medians_by_weight(weights: &[f32], width: usize) -> Vec<usize> {
    let mut out = vec![0; weights.len() / width];
    #[gpu]
    for (median, row) in out.iter_mut().zip(weights.chunks_exact(width)) {
        let mut left = row.iter().sum::<f32>() / 2.0;
        for c in 0..width {
            left -= row[c];
            if left <= 0.0 {
                *median = c;
                break;
            }
        }
    }
    out
}

#[test]
fn a_team_does_not_repeat_the_walk_that_follows_its_sum() {
    let weights = random(100 * 1500, 1, |r| (r % 9) as f32);
    let seen = assert_chosen(MOVED, || assert_twins!(medians_by_weight(&weights, 1500)));
    let has_team = seen.iter().map(|own| own.explanation.contains("team:"));
    assert_eq!(has_team.collect::<Vec<_>>(), [true, false]);
}

#[twin]
#[gpu_use]
fn marked_by_count(x: &[u32], columns: usize) -> [Vec<u32>; 2] {
    let rows = x.len() / columns;
    let (mut marks, mut y) = (vec![0; columns * (rows + 1)], vec![0; x.len()]);
    #[gpu]
    for c in 0..columns {
        let mut count = 0u32;
        for r in 0..rows {
            count = count.wrapping_add((x[r * columns + c] == 0) as u32);
        }
        marks[c * (rows + 1) + count as usize] = c as u32 + 1;
        for r in 0..rows {
            y[r * columns + c] = x[r * columns + c] ^ count;
        }
    }
    [marks, y]
}

#[test]
fn a_store_at_a_count_survives_the_relay() {
    // Each stretch of 128 rows counts 4 in every column, and the first column's ticket is 1.
    let x: Vec<u32> = (0..8192 * 8).map(|i| (i / 8 % 32) as u32).collect();
    assert_twins!(marked_by_count(&x, 8));
}

#[twin]
#[gpu_use]
fn nearest_others(x: &[f32], terms: usize, [rows, tried]: [usize; 2]) -> Vec<f32> {
    let mut least = vec![f32::MAX; rows];
    #[gpu]
    for i in 0..least.len() {
        for other in 0..tried {
            if other == i || other >= rows {
                continue;
            }
            let both = x[i * terms..][..terms].iter().zip(&x[other * terms..][..terms]);
            least[i] = least[i].min(both.map(|(a, b)| (a - b).abs()).sum());
        }
    }
    least
}

#[test]
fn a_pass_that_is_skipped_is_computed_only_if_that_is_harmless() {
    let x = whole_floats(301 * 70, 1);
    let moved = |counts| explained(MOVED, || _ = assert_twins!(nearest_others(&x, 70, counts)));
    // The passes that are skipped would go past the slice, or past the part of it that is uploaded.
    assert_eq!([[301, 301], [301, 305], [250, 301]].map(moved), [2, 0, 0]);
}
