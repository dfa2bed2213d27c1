//! `#[gpu(workgroups)]` and `#[gpu(threads)]`.

use crate::support::*;
use emu::__private::{Dispatched, Settings, device_with, dispatches, imitate_webgpu};
use emu::Device;
use std::sync::LazyLock;

#[path = "../../examples"]
mod examples {
    pub mod job_queue;
    pub mod radix_sort;
    pub mod tiled_product;
}

/// A device with no more than WebGPU promises.
pub static BASELINE: LazyLock<Device> =
    LazyLock::new(|| device_with(Settings { narrow: imitate_webgpu, ..Settings::default() }, true));

/// Compares a function with its twin on this device and on a lesser one. Gives its first kernel,
/// after checking that the threads share all its loops.
macro_rules! shared {
    ($($call:tt)*) => {{
        BASELINE.install(|| assert_twins!($($call)*));
        let (_, seen) = dispatches(|| assert_twins!($($call)*));
        seen.iter().for_each(|own| assert!(!own.explanation.contains("in order"), "{}", own.explanation));
        seen.into_iter().rfind(|own| own.explanation.starts_with("workgroups of")).unwrap()
    }};
}

/// Those of the loops themselves, and not of a fault's report.
fn barriers(kernel: &Dispatched) -> usize {
    kernel.wgsl.split("fn main(").last().unwrap().matches("workgroupBarrier").count()
}

fn numbers(len: usize) -> Vec<u32> {
    random(len, 1, |r| r % 1000)
}

#[twin]
#[gpu_use]
fn reversed(x: &[f32]) -> Vec<f32> {
    let mut y = vec![0.0; x.len()];
    #[gpu(workgroups)]
    for g in 0..x.len() / 256 {
        let mut tile = [0.0f32; 256];
        #[gpu(threads)]
        for t in 0..256 {
            tile[t] = x[g * 256 + t];
        }
        #[gpu(threads)]
        for t in 0..256 {
            y[g * 256 + t] = tile[255 - t];
        }
    }
    y
}

#[test]
fn threads_see_what_earlier_loops_stored_after_one_barrier() {
    let kernel = shared!(reversed(&whole_floats(256 * 70, 1)));
    assert!(kernel.explanation.contains("256 threads; arrays: 1 in workgroup memory"));
    assert_eq!((barriers(&kernel), kernel.grid), (1, [70, 1, 1]));
}

#[twin]
#[gpu_use]
fn kept_apart(x: &[u32]) -> Vec<u32> {
    let mut y = vec![0; x.len()];
    #[gpu(workgroups)]
    for (out, x) in y.chunks_exact_mut(600).zip(x.chunks_exact(600)) {
        let mut pairs = [(1u8, [0u64; 2]); 600];
        #[gpu(threads)]
        for t in 0..600 {
            pairs[t].1 = [x[t].into(), u64::from(x[t]) << 33];
        }
        for round in 0..3 {
            #[gpu(threads)]
            for (t, pair) in pairs.iter_mut().enumerate() {
                pair.0 += (pair.1[(t + round) % 2] % 7) as u8;
            }
        }
        #[gpu(threads)]
        for t in 0..600 {
            out[t] = pairs[t].0.into();
        }
    }
    y
}

#[test]
fn an_array_that_each_thread_has_its_own_part_of_is_in_registers() {
    let kernel = shared!(kept_apart(&numbers(600 * 9)));
    assert!(
        kernel.explanation.contains("0 in workgroup memory, 2 in registers"),
        "{}",
        kernel.explanation
    );
    assert_eq!(barriers(&kernel), 0);
}

#[twin]
#[gpu_use]
fn tree_sums(x: &[u32], width: usize, total: &mut [u32]) -> Vec<u32> {
    #[gpu(workgroups)]
    for g in 0..x.len() / width {
        let mut tile = vec![0; width];
        tile.copy_from_slice(&x[g * width..][..width]);
        let mut stride = width / 2;
        while stride > 0 {
            #[gpu(threads)]
            for t in 0..stride {
                tile[t] += tile[t + stride];
            }
            stride /= 2;
        }
        total[g] += tile[0];
        #[gpu(threads)]
        for t in 0..width {
            tile[t] += total[g];
        }
        total[g] += tile[width - 1];
    }
    total.to_vec()
}

#[test]
fn statements_between_the_levels_act_once() {
    for width in [2, 64, 2048] {
        shared!(tree_sums(&numbers(width * 13), width, &mut numbers(13)));
    }
}

#[twin]
#[gpu_use]
fn sorted_tiles(x: &[u32]) -> Vec<u32> {
    let mut y = x.to_vec();
    #[gpu(workgroups)]
    for part in y.chunks_exact_mut(128) {
        let mut tile = [0; 128];
        tile.copy_from_slice(part);
        for level in 1..=7 {
            for bit in (0..level).rev() {
                #[gpu(threads)]
                for t in 0..128usize {
                    let other = t ^ (1 << bit);
                    if other > t && (tile[t] > tile[other]) == (t >> level & 1 == 0) {
                        tile.swap(t, other);
                    }
                }
            }
        }
        part.copy_from_slice(&tile);
    }
    y
}

#[test]
fn a_sorting_network_is_seen_to_have_no_race() {
    shared!(sorted_tiles(&numbers(128 * 5)));
    assert!(sorted_tiles(&numbers(128)).is_sorted());
}

#[twin]
#[gpu_use]
fn settled(x: &[u32]) -> Vec<(u32, u32)> {
    let mut steps = vec![(0, 0); x.len() / 100];
    #[gpu(workgroups)]
    for g in 0..steps.len() {
        let mut now = [0; 100];
        let mut next = [0; 100];
        now.copy_from_slice(&x[g * 100..][..100]);
        while now[0] > 20 {
            #[gpu(threads)]
            for t in 0..100 {
                if t % 7 == 6 {
                    continue;
                }
                next[t] = (now[t] + now[(t + 1) % 100]) / 3;
            }
            std::mem::swap(&mut now, &mut next);
            steps[g] = (steps[g].0 + 1, now[50]);
        }
    }
    steps
}

#[test]
fn barriers_do_not_diverge_on_data_or_at_a_continue() {
    let kernel = shared!(settled(&numbers(100 * 40)));
    assert!(kernel.wgsl.contains("workgroupUniformLoad"));
}

#[twin]
#[gpu_use]
fn transposed(x: &[f32], rows: usize, columns: usize) -> Vec<f32> {
    let mut y = vec![0.0; x.len()];
    #[gpu(workgroups)]
    for down in 0..rows / 32 {
        #[gpu(workgroups)]
        for across in 0..columns / 32 {
            let mut tile = [[0.0; 32]; 32];
            #[gpu(threads)]
            for r in 0..32 {
                #[gpu(threads)]
                for c in 0..32 {
                    tile[r][c] = x[(down * 32 + r) * columns + across * 32 + c];
                }
            }
            #[gpu(threads)]
            for r in 0..32 {
                for c in 0..32 {
                    y[(across * 32 + r) * rows + down * 32 + c] = tile[c][r];
                }
            }
        }
    }
    y
}

#[test]
fn nested_loops_make_grids_and_a_square_is_padded() {
    let kernel = shared!(transposed(&random(96 * 160, 1, |r| r as f32), 96, 160));
    assert_eq!(kernel.grid, [15, 1, 1]);
    let padded = ["array<u32, 1056>", "array<vec4<u32>, 288>"];
    assert!(padded.iter().any(|own| kernel.wgsl.contains(own)), "{}", kernel.wgsl);
}

#[twin]
#[gpu_use]
fn turned_cubes(x: &[u32]) -> Vec<u32> {
    let mut y = vec![0; x.len()];
    #[gpu(workgroups)]
    for a in 0..2 {
        for b in 0..3 {
            for c in 0..4 {
                let first = ((a * 3 + b) * 4 + c) * 210;
                let mut cube = [[[0; 7]; 6]; 5];
                #[gpu(threads)]
                for i in 0..5 {
                    for j in 0..6 {
                        for k in 0..7 {
                            cube[i][j][k] = x[first + (i * 6 + j) * 7 + k];
                        }
                    }
                }
                #[gpu(threads)]
                for k in 0..7 {
                    for j in 0..6 {
                        for i in 0..5 {
                            y[first + (k * 6 + j) * 5 + i] = cube[i][j][k];
                        }
                    }
                }
            }
        }
    }
    y
}

#[test]
fn grids_have_three_dimensions_at_both_levels() {
    let kernel = shared!(turned_cubes(&numbers(24 * 210)));
    assert!(kernel.grid == [24, 1, 1] && kernel.explanation.contains("256 threads"));
}

#[twin]
#[gpu_use]
fn row_facts(x: &[u32], starts: &[usize]) -> (Vec<u32>, Vec<(u32, usize, bool)>, u64) {
    let (mut running, mut facts, mut all) =
        (vec![0; x.len()], vec![(0, 0, false); starts.len() - 1], 5);
    #[gpu(workgroups, unsafe(unique(running)))]
    for g in 0..facts.len() {
        let (mut sum, mut best, mut at, mut has_zero) = (g as u32, 0, 0, false);
        #[gpu(threads)]
        for i in starts[g]..starts[g + 1] {
            sum += x[i];
            running[i] = sum;
            has_zero |= x[i] == 0;
            all += u64::from(x[i]) << 20;
            if x[i] > best {
                (best, at) = (x[i], i);
            }
        }
        facts[g] = (sum + best, at, has_zero);
    }
    (running, facts, all)
}

#[test]
fn threads_reduce_and_scan_over_any_number_of_iterations() {
    let kernel = shared!(row_facts(&numbers(9000), &[0, 0, 1, 256, 513, 1000, 9000]));
    let has_subgroups = emu::__private::target().unwrap().subgroup > 1;
    assert_eq!(kernel.wgsl.contains("subgroupShuffleXor"), has_subgroups);
}

#[twin]
#[gpu_use]
fn binned(x: &[u32]) -> (Vec<u32>, Vec<u32>, Vec<u32>) {
    let (mut totals, mut last, mut kept) = (vec![1; 50], vec![0; x.len() / 700 * 50], Vec::new());
    #[gpu(workgroups)]
    for g in 0..x.len() / 700 {
        let mut counts = [0; 50];
        let mut latest = [0; 50];
        #[gpu(threads)]
        for t in 0..700 {
            let value = x[g * 700 + t];
            counts[value as usize % 50] += 1;
            latest[value as usize / 20] = t as u32;
        }
        #[gpu(threads)]
        for k in 0..50 {
            totals[k] += counts[k];
            last[g * 50 + k] = latest[k];
            if counts[k] > 15 {
                kept.push(latest[k]);
            }
        }
    }
    (totals, last, kept)
}

#[test]
fn threads_make_histograms_scatter_and_push() {
    shared!(binned(&numbers(700 * 30)));
}

#[twin]
#[gpu_use]
fn until_a_heavy_tile(x: &[u32], limit: u32) -> (Vec<u32>, Vec<usize>, u32) {
    let (mut before, mut owners, mut sum) = (vec![0; x.len() / 64], vec![0; 9], 0);
    #[gpu(workgroups)]
    for g in 0..before.len() {
        let mut own = 0;
        #[gpu(threads)]
        for t in 0..64 {
            own += x[g * 64 + t];
        }
        if own > limit {
            break;
        }
        before[g] = sum;
        sum += own;
        owners[own as usize % 9] = g;
    }
    (before, owners, sum)
}

#[test]
fn workgroups_scan_scatter_and_search_like_any_iterations() {
    for limit in [0, 38_000, u32::MAX] {
        shared!(until_a_heavy_tile(&numbers(64 * 700), limit));
    }
}

#[twin]
#[gpu_use]
fn shifted(x: &[u32], by: usize) -> Vec<u32> {
    let mut y = vec![0; x.len()];
    #[gpu(workgroups)]
    for part in y.chunks_exact_mut(64) {
        let mut tile = [1; 128];
        let mut distance = by;
        while distance > 0 {
            #[gpu(threads)]
            for t in 0..64 {
                tile[t + distance] = (tile[t + distance] + tile[t] + x[t]) % 1000;
            }
            distance -= by;
        }
        #[gpu(threads)]
        for t in 0..64 {
            if tile[t + by] > 990 {
                break;
            }
            part[t] = tile[t + by];
        }
    }
    y
}

#[test]
fn a_threads_loop_that_needs_its_order_keeps_it() {
    let in_order = |by| {
        let (_, seen) = dispatches(|| assert_twins!(shifted(&numbers(640), by)));
        seen[0].explanation.matches("runs in order").count()
    };
    assert_eq!([3, 64].map(in_order), [2, 1]);
}

#[gpu_fn]
fn sum_by_tree(tile: &mut [u32; 64]) -> u32 {
    for step in 1..=6 {
        #[gpu(threads)]
        for t in 0..64 >> step {
            tile[t] += tile[t + (64 >> step)];
        }
    }
    tile[0]
}

#[twin]
#[gpu_use]
fn through_a_helper(x: &[[u32; 64]]) -> Vec<[u32; 2]> {
    let mut sums = vec![[0; 2]; x.len()];
    #[gpu(workgroups)]
    for g in 0..x.len() {
        sums[g][0] = sum_by_tree(&mut x[g].clone());
    }
    #[gpu]
    for g in 0..x.len() {
        sums[g][1] = sum_by_tree(&mut x[g].clone());
    }
    sums
}

#[test]
fn a_helper_may_have_threads_loops() {
    shared!(through_a_helper(numbers(64 * 9).as_chunks().0));
}

#[twin]
#[gpu_use]
fn chased(links: &[usize], rounds: usize) -> Vec<usize> {
    let mut ends = vec![0; links.len() / 200];
    #[gpu(workgroups)]
    for g in 0..ends.len() {
        let mut at = [0; 200];
        let mut left = rounds;
        while at[3] != 1000 && left > 0 {
            #[gpu(threads)]
            for t in 0..200 {
                at[t] = links[at[t] + g * 200 + t];
                assert!(at[t] != 77, "thread {t} of {g} is stuck");
            }
            left -= 1;
        }
        ends[g] = at[3];
    }
    ends
}

#[test]
fn the_first_fault_is_reported_and_ends_the_workgroup() {
    shared!(chased(&[0; 1000], 5));
    let mut links = vec![0; 1000];
    // Thread 150 fails a round before all the others do.
    links[400..600].iter_mut().enumerate().for_each(|(t, link)| *link = 5000 + t);
    links[550] = 77;
    links[3] = 1000;
    links[203] = 1000;
    assert_eq!(
        assert_twins_panic!(chased(&links[..600], usize::MAX)).message,
        "thread 150 of 2 is stuck"
    );
    links[550] = 0;
    assert!(assert_twins_panic!(chased(&links[..600], usize::MAX)).message.contains("5400"));
}

#[test]
fn too_much_workgroup_memory_is_a_clear_error_or_runs_on_the_host() {
    let (x, width) = (numbers(1 << 17), 1 << 16);
    let strict = BASELINE.install(|| panic_of(|| tree_sums(&x, width, &mut [0; 2])));
    assert!(
        strict.message.contains("bytes of workgroup memory, and the device has 16384"),
        "{strict:?}"
    );
    let lenient = device_with(Settings::default(), false);
    let (got, stats) = emu::measure(|| lenient.install(|| tree_sums(&x, width, &mut [0; 2])));
    assert_eq!((got, stats.host_runs), (plain!(tree_sums(&x, width, &mut [0; 2])), 1));
}

#[test]
fn the_examples_run_with_all_their_threads() {
    for example in
        [examples::tiled_product::main, examples::radix_sort::main, examples::job_queue::main]
    {
        let (_, seen) = dispatches(|| dispatching(example));
        seen.iter()
            .for_each(|own| assert!(!own.explanation.contains("in order"), "{}", own.explanation));
    }
}
