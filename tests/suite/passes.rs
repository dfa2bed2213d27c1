//! What the earlier passes of scans, pushes, scatters and searches must cope with, and the memory
//! that they take.

use crate::schedules::under_every_schedule;
use crate::sharing::shares;
use crate::support::*;

shares!(a_push_steered_by_its_own_store(x: &[u32] = |r| r % 100) -> (Vec<u8>, Vec<usize>) {
    let (mut marks, mut hits) = (vec![3u8; x.len()], Vec::new());
    #[gpu]
    for i in 0..x.len() {
        if x[i] > 40 {
            marks[i] += x[i] as u8;
        }
        if marks[i] % 3 == 0 {
            hits.push(i);
        }
    }
    (marks, hits)
});

shares!(every_pass_reads_a_row_that_it_has_changed(x: &[u32] = |r| r % 100) -> String {
    let width = x.len() % 3 + 2;
    let (mut rows, mut sums, mut last, mut sum) = (x.to_vec(), vec![0; x.len()], vec![0; 7], 0);
    #[gpu]
    for (r, row) in rows.chunks_exact_mut(width).enumerate() {
        for c in 1..width {
            row[c] += row[c - 1];
        }
        sum += row[width - 1];
        last[row[1] as usize % 7] = sum;
        if sum + row[1] > 30_000 {
            break;
        }
        (sums[r], row[0]) = (sum, sum);
    }
    format!("{rows:?} {sums:?} {last:?} {sum}")
});

shares!(totals_ignore_what_the_running_value_steers(x: &[u32] = |r| r % 9) -> Vec<u32> {
    let (table, mut out, mut sum) = (vec![1u32; 100 * x.len()], vec![0; x.len()], 50);
    #[gpu]
    'items: for i in 0..x.len() {
        for k in 0..x[i] {
            sum += k;
        }
        for k in 0..x[i] as usize {
            if table[sum as usize - 50 + k] == 0 {
                continue 'items;
            }
        }
        out[i] = sum;
    }
    out
});

#[twin]
#[gpu_use]
fn two_bad_indices(x: &[u32], out: &mut [u32], far: usize) -> Vec<usize> {
    let mut hits = Vec::new();
    #[gpu]
    for i in 0..x.len() {
        out[i + far] = 1;
        if (0..x[i] as usize).any(|k| x[i + far + k] == 7) {
            hits.push(i);
        }
    }
    hits
}

#[test]
fn a_check_that_the_totals_leave_out_still_fails_first() {
    assert_twins_panic!(two_bad_indices(&[2; 9], &mut [0; 9], 9));
}

/// The steps to 1, which never comes after 0.
#[gpu_fn]
fn collatz(mut n: u32) -> u32 {
    let mut steps = 0u32;
    while n != 1 {
        n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        steps = steps.wrapping_add(1);
    }
    steps
}

#[twin]
#[gpu_use]
fn first_long_runs(x: &[u32]) -> (Option<usize>, u32) {
    let (first, mut sum) = (gpu!(x.iter().position(|n| collatz(*n) > 100)), 0);
    #[gpu]
    for i in 0..x.len() {
        sum += collatz(x[i]);
        if sum > 100 {
            break;
        }
    }
    (first, sum)
}

#[device_test]
fn a_search_ends_although_later_iterations_would_not() {
    if driver_cuts_loops() {
        assert_twins!(first_long_runs(&[1, 27, 0]));
        return;
    }
    for at in [0, 5, 1000] {
        let mut x = vec![0; 3000];
        x[..at].fill(1);
        x[at] = 27;
        assert_twins!(first_long_runs(&x));
        crate::schedules::under_every_schedule(|| _ = assert_twins!(first_long_runs(&x)));
    }
}

#[twin]
#[gpu_use]
fn first_multiple_of_seven(ends: &[u32]) -> Option<usize> {
    gpu!(
        ends.iter()
            .position(|end| (0..*end).fold(1u32, |hash, k| hash.rotate_left(3) ^ k) % 7 == 0)
    )
}

#[device_test]
fn a_long_iteration_before_the_break_runs_to_its_end() {
    for long in 20_000..20_012 {
        assert_twins!(first_multiple_of_seven(&[0, 1, long, 2, 3, 4, 5, 6, 7, 8, 9]));
    }
}

shares!(a_scatter_to_an_index_that_does_not_vary(x: &[u32] = |r| r) -> (Vec<u32>, Vec<u32>) {
    let (mut one, mut last_row) = (vec![0; 1], vec![0; x.len() % 5 + 40]);
    #[gpu]
    for i in 0..x.len() {
        let place = x[i] as usize % one.len();
        one[place] = x[i];
        for c in 0..last_row.len() {
            last_row[c] = x[i] + c as u32;
        }
    }
    (one, last_row)
});

shares!(a_scatter_that_straddles_odd_elements(x: &[u32] = |r| r) -> Vec<[u32; 3]> {
    let (mut cells, skipped) = (vec![[0; 3]; 50], x.len() % 4);
    #[gpu]
    for i in 0..x.len() {
        let (part, k, j) = (&mut cells[skipped..], x[i] as usize % 40, x[i] as usize % 7);
        if j == 1 {
            (part[k][j], part[k][j + 1], part[k + 1][j - 1]) = (x[i], x[i] + 1, x[i] + 2);
        }
    }
    cells
});

shares!(fields_have_winners_of_their_own(x: &[u32] = |r| r) -> Vec<(u32, u8, u16, u32)> {
    let mut cells = vec![(0, 0, 0, 0); 41];
    #[gpu]
    'items: for i in 0..x.len() {
        let cell = &mut cells[x[i] as usize % 41];
        (cell.0, cell.2) = (x[i], i as u16);
        for k in 0..x[i] % 3 {
            if (x[i] >> k) % 5 == 0 {
                continue 'items;
            }
        }
        (cell.1, cell.3) = (i as u8, !x[i]);
    }
    cells
});

/// The most scratch memory that any stage of `work` has.
fn scratch<T>(work: impl FnOnce() -> T) -> u64 {
    let (_, seen) = emu::__private::dispatches(|| on_device(work));
    seen.iter().map(|dispatch| dispatch.scratch).max().expect("something was dispatched")
}

#[gpu_use]
fn all_but_scatters(x: &[u32]) -> String {
    let (mut sum, mut best, mut sums, mut kept) = (0u32, (0, 0), vec![0; x.len()], Vec::new());
    let (mut few, mut many) = ([0u32; 16], vec![0.0f32; 1 << 20]);
    #[gpu]
    for i in 0..x.len() {
        sum = sum.wrapping_add(x[i]);
        sums[i] = sum;
        if x[i] % 2 == 0 {
            kept.push(x[i]);
        }
        if x[i] == 12_345 {
            break;
        }
    }
    let length = kept.len();
    #[gpu]
    for i in 0..x.len() {
        if sums[i] > best.0 {
            best = (sums[i], i);
        }
        few[x[i] as usize % 16] += 1;
        many[x[i] as usize % (1 << 20)] += 1.0;
    }
    format!("{length} {best:?} {few:?} {}", many[0])
}

#[test]
fn scratch_memory_is_under_a_hundredth_of_the_input() {
    let x = vec![2; 1 << 21];
    let bytes = scratch(|| all_but_scatters(&x));
    assert!((1..=size_of_val(&x[..]) as u64 / 100).contains(&bytes), "{bytes} bytes");
}

#[twin]
#[gpu_use]
fn clamped_and_summed(mut x: Vec<u32>, order: &[usize]) -> (Vec<u32>, Vec<u32>, Vec<u32>) {
    let (mut sums, mut kept, mut sum) = (vec![0; order.len()], Vec::new(), 0u32);
    #[gpu(unsafe(unique(x)))]
    for i in 0..order.len() {
        let pair = 2 * order[i];
        if x[pair] > 50 {
            x[pair] = 50;
        }
        let either = pair + x[pair] as usize % 2;
        x[either] ^= 9;
        sum = sum.wrapping_add(x[pair]);
        sums[i] = sum;
        if x[pair + 1] % 3 == 0 {
            kept.push(x[pair + 1]);
        }
    }
    (x, sums, kept)
}

#[test]
fn what_an_iteration_has_just_stored_is_read_back_without_a_copy() {
    let (x, order) =
        (random(2002, 1, |r| r % 100), Vec::from_iter((0..1001).map(|i| i * 5 % 1001)));
    let run = || _ = assert_twins!(clamped_and_summed(x.clone(), &order));
    assert_eq!(explained("copies what", run), 0);
    under_every_schedule(run);
}

#[gpu_use]
fn scatter_two_fields(places: &[usize], out: &mut [(f32, u8, f64)]) {
    #[gpu]
    for i in 0..places.len() {
        out[places[i]].0 = i as f32;
        out[places[i]].1 = i as u8;
    }
}

#[test]
fn a_scatter_takes_one_index_for_each_element() {
    let places = random(5000, 1, |r| r as usize % 1000);
    assert_eq!(scratch(|| scatter_two_fields(&places, &mut [(0.0, 0, 0.0); 1000])), 4 * 1000);
}

#[twin]
#[gpu_use]
fn scatter_rows(x: &[u32], places: &[u16], pitch: usize, skip: usize) -> Vec<(u32, u8)> {
    let (width, mut out) = (x.len() / places.len(), vec![(0, 0); 40 * pitch + skip + 20]);
    #[gpu]
    for i in 0..places.len() {
        if places[i] % 7 != 3 {
            for c in 0..width {
                out[places[i] as usize * pitch + skip + c] = (x[i * width + c], i as u8);
            }
        }
    }
    out
}

#[test]
fn a_scatter_of_rows_takes_one_index_for_each_row() {
    let (x, mut places) = (random(300 * 50, 1, |r| r), random(300, 2, |r| r as u16 % 40));
    assert!(scratch(|| scatter_rows(&x, &places, 50, 0)) <= 4 * 41);
    // In the last two, rows overlap or straddle the pitch.
    for (pitch, skip) in [(50, 0), (57, 7), (49, 0), (57, 8)] {
        under_every_schedule(|| _ = assert_twins!(scatter_rows(&x, &places, pitch, skip)));
    }
    places[200] = 40;
    assert_twins_panic!(scatter_rows(&x, &places, 50, 0));
}

shares!(a_scatter_of_parts_of_rows(x: &[u32] = |r| r) -> [Vec<u32>; 3] {
    let width = 35 + x.len() % 3;
    let [mut some, mut short, mut apart] = [0, 1, 2].map(|fill| vec![fill; 9 * width]);
    #[gpu]
    for i in 0..x.len() / width {
        let (row, start) = (&x[i * width..][..width], x[i] as usize % 9 * width);
        for c in 0..width {
            if row[c] % 4 == 0 {
                some[start + c] = row[c];
            }
        }
        for c in 0..row[0] as usize % width {
            short[start + c] = row[c];
        }
        for c in 0..width {
            apart[row[c] as usize % 9 * width + c] = row[c];
        }
    }
    [some, short, apart]
});

#[test]
fn stores_of_one_value_need_no_contest() {
    #[twin]
    #[gpu_use]
    fn run(places: &[usize], mark: u8) -> (Vec<u8>, Vec<(f32, i16)>) {
        let (mut seen, mut pairs) = (vec![0x55; 1001], vec![(0.5, 3); 1001]);
        #[gpu]
        for &place in places {
            seen[place] = mark;
            if place % 3 == 0 {
                seen[place / 2] = mark;
                pairs[place] = (-1.0, -7);
            }
        }
        (seen, pairs)
    }
    let places = random(5000, 1, |r| r as usize % 700 * 10 / 7);
    assert_eq!(explained("finds the last", || _ = assert_twins!(run(&places, 0xa3))), 0);
    under_every_schedule(|| _ = assert_twins!(run(&places[..900], 0)));
}

#[test]
fn stores_of_two_values_keep_their_order() {
    #[twin]
    #[gpu_use]
    fn run(places: &[usize]) -> (Vec<u8>, Vec<u32>) {
        let (mut sides, mut seen) = (vec![0; 100], vec![0; 100]);
        #[gpu]
        for i in 0..places.len() - 1 {
            sides[places[i]] = 1;
            sides[places[i + 1] / 2] = 2;
            if i < 100 {
                seen[i] = i as u32;
            }
            seen[places[i]] = 7;
        }
        (sides, seen)
    }
    assert_twins!(run(&random(5000, 1, |r| r as usize % 100)));
}
