//! Totals that only some iterations, threads or branches add to.

use crate::support::*;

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
