//! Loops at the edge of what a transformation may assume.

use crate::support::*;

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

#[twin]
#[gpu_use]
fn totals_of_some_groups(x: &[u32]) -> [Vec<u32>; 3] {
    let [mut halves, mut either, mut earlier] = [(); 3].map(|()| vec![1; x.len() / 64]);
    #[gpu(workgroups)]
    for g in 0..x.len() / 64 {
        #[gpu(threads)]
        for t in 0..64 {
            if g % 2 == 0 {
                halves[g / 2] ^= x[g * 64 + t];
            }
            if g < 4 {
                either[g] += x[g * 64 + t];
            } else {
                either[g] += 2 * x[g * 64 + t];
            }
            if g > 0 {
                earlier[g.saturating_sub(1)] ^= x[g * 64 + t];
            }
        }
    }
    [halves, either, earlier]
}

#[test]
fn a_workgroup_stores_only_the_totals_that_it_added_to() {
    assert_twins!(totals_of_some_groups(&random(64 << 10, 1, |r| r % 1000)));
}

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
fn first_to_settle(x: &[u32], most: u64) -> [Option<usize>; 2] {
    let by_index = gpu!(
        (0..60).position(|i| (0..1u64 << i).fold(1u32, |own, _| own.wrapping_mul(3) ^ 1) == x[i])
    );
    let mut by_exit = None;
    #[gpu]
    for i in 0..x.len() {
        let mut own = x[i];
        for _ in 0..most {
            if own <= 1 {
                break;
            }
            own = if own % 2 == 0 { own / 2 } else { own };
        }
        if own == 1 {
            by_exit = Some(i);
            break;
        }
    }
    [by_index, by_exit]
}

#[test]
fn a_search_does_not_wait_for_the_long_counted_loops_after_it() {
    let mut x = [3; 60];
    x[0] = 2;
    assert_twins!(first_to_settle(&x, u64::MAX));
}

#[twin]
#[gpu_use]
fn filled_then_copied(x: &[u32]) -> Vec<u32> {
    let (mut a, mut out) = ([0u32; 8], vec![0; 8]);
    #[gpu]
    for i in 0..8 {
        a[i] = x[i];
    }
    #[gpu]
    for (own, v) in out.iter_mut().zip(a) {
        *own = v;
    }
    out
}

#[twin]
#[gpu_use]
fn turned_round(x: &[u32]) -> [u32; 1024] {
    let mut a: [u32; 1024] = x.try_into().unwrap();
    #[gpu]
    for (i, v) in a.into_iter().enumerate() {
        a[1023 - i] = v;
    }
    a
}

#[test]
fn a_header_copies_an_array_between_the_loops() {
    let x = random(1024, 1, |r| r);
    assert_twins!(filled_then_copied(&x));
    assert_eq!(turned_round(&x), plain!(turned_round(&x)));
}

#[twin]
#[gpu_use]
fn one_channel(x: &[u32], rows: usize) -> [Vec<u32>; 2] {
    let (width, mut a, mut b) = (x.len() / rows, x.to_vec(), x.to_vec());
    #[gpu]
    for r in 0..rows {
        for j in 0..width {
            a[r * width + j] = x[r * width + j] + 1;
        }
    }
    #[gpu]
    for r in 0..rows {
        for channel in 0..1 {
            for j in 0..width {
                b[(channel * rows + r) * width + j] = x[r * width + j] + 2;
            }
        }
    }
    [a, b]
}

#[test]
fn a_loop_of_one_pass_is_not_fused_with_a_longer_one() {
    assert_twins!(one_channel(&random(4096, 1, |r| r), 64));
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
fn same_product(a: &[half::f16], terms: usize) -> Vec<f32> {
    let mut z = vec![0.0; a.len() * a.len()];
    #[gpu]
    for r in 0..a.len() {
        for c in 0..a.len() {
            let (product, mut sum) = (a[r].to_f32() * a[c].to_f32(), 0.0);
            for _ in 0..terms {
                sum += product;
            }
            z[r * a.len() + c] = sum;
        }
    }
    z
}

#[test]
fn a_product_from_outside_its_sum_is_not_a_matrix_s() {
    assert_twins!(same_product(&random(256, 1, |r| half::f16::from((r % 5) as u8)), 256));
}

#[twin]
#[gpu_use]
fn first_busy_group(x: &[u32]) -> Option<usize> {
    let mut found = None;
    #[gpu(workgroups)]
    for g in 0..x.len() / 64 {
        let mut bits = 0u32;
        #[gpu(threads)]
        for t in 0..64 {
            let (mut v, mut own) = (x[g * 64 + t], 0u32);
            while v > 0 {
                (v, own) = (v / 2, own + 1);
            }
            bits += own;
        }
        if bits > 10 {
            found = Some(g);
            break;
        }
    }
    found
}

#[test]
fn a_search_of_workgroups_lets_each_thread_finish_its_loop() {
    let x: Vec<u32> = (0..512).map(|k| if k % 64 == 0 { 0 } else { 255 }).collect();
    assert_twins!(first_busy_group(&x));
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
fn odd_parts(x: &[u32], y: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        let mut v = x[i];
        for _ in 0..100 {
            while v & 1 == 0 {
                v >>= 1;
            }
            v = v.wrapping_sub(1);
            assert!(v != 0);
        }
        y[i] = v;
    }
}

#[twin]
#[gpu_use]
fn odd_part_of_least(x: &[u32], width: usize) -> Vec<u32> {
    let mut out = vec![0; x.len() / width];
    #[gpu]
    for r in 0..out.len() {
        let mut least = u32::MAX;
        for j in 0..width {
            assert!(x[r * width + j] > 0);
            least = least.min(x[r * width + j]);
        }
        while least & 1 == 0 {
            least >>= 1;
        }
        out[r] = least;
    }
    out
}

#[test]
fn a_failed_check_ends_the_loops_that_it_guards() {
    assert_twins_panic!(odd_parts(&[1; 64], &mut [0; 64]));
    let mut x = vec![1; 256_000];
    x[5] = 0;
    assert_twins_panic!(odd_part_of_least(&x, 1000));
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
fn first_sum_of_cubes(most: u64) -> Option<usize> {
    gpu!((1..most).position(|n| {
        (1..n).any(|a| (1..n).any(|b| (1..n).any(|c| a.pow(3) + b.pow(3) + c.pow(3) == n.pow(3))))
    }))
}

#[test]
fn nor_does_a_search_wait_for_short_loops_within_each_other() {
    assert_twins!(first_sum_of_cubes(10_000));
}

#[twin]
#[gpu_use]
fn of_one_thread(x: &[u32]) -> (u32, (u32, usize)) {
    let (mut last, mut best, mut at) = (0, 0, 0);
    #[gpu(workgroups)]
    for g in 0..x.len() / 64 {
        #[gpu(threads)]
        for t in 0..64 {
            if t == 63 {
                last = x[g * 64 + t];
            }
            if t == 5 {
                let own = x[g * 64 + t];
                if own > best {
                    (best, at) = (own, g);
                }
            }
        }
    }
    (last, (best, at))
}

#[test]
fn one_thread_s_store_reaches_the_whole_loop_s_total() {
    assert_twins!(of_one_thread(&random(512, 1, |r| r)));
}

#[twin]
#[gpu_use]
fn by_either_branch(x: &[u32], choice: &[usize], width: usize) -> [Vec<u32>; 2] {
    let (mut totals, mut rows) = (vec![0; 4], vec![0; 8]);
    #[gpu]
    for i in 0..x.len() {
        let k = choice[0];
        if k < 2 {
            totals[k] ^= x[i];
        } else {
            totals[k] ^= 2 * x[i];
        }
    }
    #[gpu]
    for r in 0..rows.len() {
        let mut own = [0u32; 8];
        for j in 0..width {
            if r < 4 {
                own[r] ^= x[r * width + j];
            } else {
                own[r] ^= 2 * x[r * width + j];
            }
        }
        rows[r] = own[r];
    }
    [totals, rows]
}

#[test]
fn an_idle_total_does_not_overwrite_another_of_its_element() {
    for choice in [0, 3] {
        assert_twins!(by_either_branch(&random(8008, 1, |r| r), &[choice], 1001));
    }
}

#[twin]
#[gpu_use]
fn pushed_odd_parts(x: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let (mut out, mut sum, mut sums) = (Vec::new(), 0, vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        let mut v = x[i];
        assert!(i == 0 || sum > 0);
        assert!(v != 0);
        while v & 1 == 0 {
            v >>= 1;
        }
        if v > 1 {
            out.push(v);
        }
        sum += v;
        sums[i] = sum;
    }
    (out, sums)
}

#[twin]
#[gpu_use]
fn counted_up_to(x: &[u64]) -> Vec<u64> {
    let mut out = vec![0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        for k in 0..u64::MAX {
            assert!(k < 1000);
            if k == x[i] {
                out[i] = k;
                break;
            }
        }
    }
    out
}

#[test]
fn an_assertion_ends_an_earlier_pass_and_a_count_with_no_end() {
    let mut x = [6; 640];
    assert_twins!(pushed_odd_parts(&x));
    x[5] = 0;
    assert_twins_panic!(pushed_odd_parts(&x));
    assert_twins_panic!(counted_up_to(&[3, 4, u64::MAX, 5]));
}

#[twin]
#[gpu_use]
fn first_added_to_row(order: &[u32], width: usize) -> Vec<u32> {
    let mut m = vec![1; order.len() * width];
    #[gpu(unsafe(unique(m)))]
    for r in 0..order.len() {
        let first = order[r] as usize * width;
        for c in 1..width {
            m[first + c] += m[first];
        }
    }
    m
}

#[test]
fn a_unique_element_may_be_read_throughout_its_iteration() {
    for width in [8, 5000] {
        assert_twins!(first_added_to_row(&[1, 0], width));
    }
}

#[twin]
#[gpu_use]
fn reset_then_spread(x: &[u32]) -> [Vec<u32>; 2] {
    let (mut state, mut out) = (x.to_vec(), x.to_vec());
    #[gpu]
    for (i, own) in state.iter_mut().enumerate() {
        if x[i] % 5 == 0 {
            *own = 0;
        }
        *own ^= x[i] / 2;
    }
    #[gpu]
    for i in 1..x.len() - 1 {
        out[i] = state[i - 1] | state[i + 1];
    }
    [state, out]
}

#[test]
fn a_conditional_store_does_not_set_a_stencil_s_plane() {
    assert_twins!(reset_then_spread(&random(100_000, 1, |r| r)));
}

#[twin]
#[gpu_use]
fn some_column_sums(x: &[f32], width: usize, split: usize) -> [Vec<f32>; 2] {
    let (mut all, mut last, rows) = (x[..width].to_vec(), x[..width].to_vec(), x.len() / width);
    #[gpu]
    for c in 0..width {
        for r in 0..rows {
            if c < split {
                all[..split][c] += 1.0;
            }
            all[c] += x[r * width + c];
        }
    }
    let first = width - split;
    #[gpu]
    for c in 0..width {
        for r in 0..rows {
            if c >= first {
                last[c] += x[r * width + c];
            }
        }
    }
    [all, last]
}

#[test]
fn partial_sums_go_only_to_the_totals_that_are_made() {
    assert_twins!(some_column_sums(&whole_floats(16 << 13, 1), 16, 4));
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

#[twin]
#[gpu_use]
fn chosen_total_of_one_thread(x: &[u32], choice: &[usize]) -> Vec<u32> {
    let mut totals = vec![0; 4];
    #[gpu(workgroups)]
    for g in 0..x.len() / 64 {
        let k = choice[0];
        #[gpu(threads)]
        for t in 0..64 {
            if t == 63 {
                totals[k] ^= x[g * 64 + t];
            }
        }
    }
    totals
}

#[test]
fn any_thread_s_store_counts_as_one_to_a_chosen_total() {
    assert_twins!(chosen_total_of_one_thread(&random(64 * 101, 1, |r| r), &[1]));
}
