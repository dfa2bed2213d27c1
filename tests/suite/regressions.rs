//! Programs that `cargo xtask fuzz` found faults with, reduced.

use crate::support::*;

#[twin]
#[gpu_use]
fn sums_of_inner_parts(x: &[u32], ends: &[usize]) -> Vec<u32> {
    let mut out = vec![0; ends.len()];
    #[gpu]
    for i in 0..ends.len() {
        for k in 0..ends[i] {
            out[i] += x[k];
        }
        out[i] += x[1..i % 4 + ends[i]].iter().sum::<u32>();
    }
    out
}

#[test]
fn a_wide_loop_from_a_constant_that_is_narrowed_elsewhere() {
    assert_twins!(sums_of_inner_parts(&[1, 2, 3, 4, 5, 6, 7], &[1, 4, 2, 3]));
}

#[twin]
#[gpu_use]
fn updates_by<const K: u32>(len: usize) -> ([u32; 4], bool) {
    let (mut sum, mut product, mut all, mut any, mut flag) = (5, 6u32, 7, 8, true);
    #[gpu]
    for _ in 0..len {
        sum += K;
        product = product.wrapping_mul(K);
        all &= K;
        any |= K;
        flag &= K == 1;
    }
    ([sum, product, all, any], flag)
}

#[test]
fn reductions_by_constants_that_fold_away() {
    assert_twins!(updates_by::<0>(9));
    assert_twins!(updates_by::<1>(9));
}

#[twin]
#[gpu_use]
fn weighted(all: &[emu_test_helpers::Particle], weights: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; all.len()];
    #[gpu]
    for i in 0..all.len() {
        let inertias = (0..i).map(|k| all[k].inertia());
        let doubled = weights.iter().map(|weight| {
            let mut weight = *weight;
            weight *= 2.0;
            weight
        });
        out[i] = inertias.zip(doubled).map(|(a, b)| a * b).sum();
    }
    out
}

#[test]
fn zip_after_closures_that_only_seem_to_have_effects() {
    let (position, is_free) = ([1.0, 2.0], true);
    let particle = emu_test_helpers::Particle { kind: 0, position, is_free, mass: 3.0, age: 0 };
    assert_twins!(weighted(&[particle; 5], &[1.0, 2.0, 4.0]));
}

#[twin]
#[gpu_use]
fn set_if_there(mut pairs: Vec<[u32; 2]>, at: &[usize]) -> Vec<[u32; 2]> {
    #[gpu]
    for i in 0..pairs.len() {
        if let Some(chosen) = pairs[i].get_mut(at[i]) {
            *chosen += 1;
        }
        if let Some(own) = pairs[i].get_mut(i) {
            *own = 9;
        }
    }
    pairs
}

#[test]
fn an_access_that_only_the_first_iterations_make() {
    assert_twins!(set_if_there(vec![[1, 2]; 4], &[0, 1, 2, 1]));
}

#[twin]
#[gpu_use]
fn sort_by_sign(x: &[i32]) -> [Vec<i32>; 2] {
    let (mut above, mut below) = (vec![0; x.len()], vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        let mut ignored = 0;
        let total = match x[i] {
            1.. => &mut above[i],
            0 => &mut ignored,
            _ => &mut below[i],
        };
        let fixed = 7;
        *total += *(if i % 2 == 0 { &x[i] } else { &fixed }) + x.get(i + 1).unwrap_or(&1);
    }
    [above, below]
}

#[test]
fn references_chosen_between_buffers_locals_and_constants() {
    assert_twins!(sort_by_sign(&[3, 0, -2, 5, -7, 0]));
}

#[twin]
#[gpu_use]
#[rustfmt::skip]
fn slice_on_a_later_line(x: &[u32], out: &mut [usize]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = x
            [1..i].len();
    }
}

#[test]
fn a_bad_range_panics_on_the_line_of_its_brackets() {
    assert_twins_panic!(slice_on_a_later_line(&[1, 2], &mut [0; 2]));
}

#[twin]
#[gpu_use]
fn mirror_chunks(mut x: Vec<u32>, size: usize) -> Vec<u32> {
    #[gpu]
    for chunk in x.chunks_mut(size) {
        chunk.reverse();
        chunk[0] = chunk.iter().rev().fold(0, |digits, digit| digits * 10 + digit);
    }
    x
}

#[test]
fn a_chunk_that_may_be_short_is_read_backwards() {
    assert_twins!(mirror_chunks((0..23).collect(), 5));
}

#[twin]
#[gpu_use]
fn marked_rows(picks: &[u32], width: usize) -> Vec<u32> {
    let mut rows = vec![0; picks.len() * width];
    #[gpu]
    for r in 0..picks.len() {
        for c in 0..width {
            rows[r * width + c] = c as u32;
        }
        rows[r * width + picks[r] as usize % width] *= 7;
    }
    rows
}

#[device_test]
fn a_remainder_of_data_stays_in_its_row() {
    assert_twins!(marked_rows(&random(300, 1, |r| r), 13));
}

#[twin]
#[gpu_use]
fn those_after(x: &[u32], first: usize) -> Vec<u32> {
    let mut kept = vec![7];
    #[gpu]
    for i in 0..x.len() {
        if i >= first {
            kept.push(x[i]);
        }
    }
    kept
}

#[test]
fn pushes_that_the_sizes_rule_out_or_make_certain() {
    for (len, first) in [(5, 9), (5, 0), (5, 4), (1, 0), (1, 1)] {
        assert_twins!(those_after(&[3; 5][..len], first));
    }
}

#[twin]
#[gpu_use]
fn shares(x: &[u32], width: usize) -> Vec<u32> {
    let mut out = vec![0; x.len() / width];
    #[gpu]
    for r in 0..out.len() {
        let mut sum = 0;
        for c in 0..width {
            sum += x[r * width + c];
        }
        out[r] = 1_000_000 / sum;
    }
    out
}

#[test]
fn teams_past_the_last_row_do_not_panic() {
    assert_twins!(shares(&[1; 37 * 200], 200));
}

/// A test that `swap`, which exchanges the bytes of `half`, is right where NVIDIA's compiler has
/// been wrong.
macro_rules! swaps {
    ($($name:ident: |$half:ident| $swap:expr;)*) => {$(
        #[device_test]
        fn $name() {
            #[twin]
            #[gpu_use]
            #[allow(clippy::manual_rotate)]
            fn run(mut rows: Vec<[u32; 4]>, picks: &[usize]) -> Vec<[u32; 4]> {
                #[gpu]
                for i in (0..picks.len()).filter(|i| i % 3 != 1) {
                    let (old, $half) = (rows[i][1], rows[i][1] as u16);
                    let swapped = $swap;
                    rows[i][1] = (swapped as u32).wrapping_add(rows[i][picks[i].min(3)]);
                    rows[i][1] = old ^ rows[i][picks[i] % 4];
                }
                rows
            }
            let rows = random(7, 1, |r| [r, r.wrapping_mul(977), 0, !r]);
            assert_twins!(run(rows.clone(), &[5, 1, 1, 9, 1, 5, 1]));
        }
    )*};
}

swaps! {
    bytes_swapped_through_an_array: |half| i16::from_be_bytes(half.to_le_bytes());
    bytes_swapped_by_rotation: |half| half.rotate_left(8);
    bytes_swapped_by_name: |half| half.swap_bytes();
    bytes_swapped_by_or: |half| half << 8 | half >> 8;
    bytes_swapped_by_xor: |half| half << 8 ^ half >> 8;
    bytes_swapped_by_addition: |half| (half << 8) + (half >> 8);
    bytes_swapped_by_adding_words: |half| ((half as u32 & 0xff) << 8) + (half as u32 >> 8);
    bytes_swapped_by_xor_of_words: |half| ((half as u32 & 0xff) << 8) ^ (half as u32 >> 8);
    bytes_swapped_in_64_bits: |half| (((half as u64).rotate_right(8) >> 48) | (half as u64 >> 8)) as u16;
    bytes_swapped_by_wrapping_addition: |half| (half << 8).wrapping_add(half >> 8);
    bytes_swapped_by_wrapping_products: |half| half.wrapping_mul(256).wrapping_add(half / 256);
    bytes_swapped_by_division: |half| half % 256 * 256 + half / 256;
}

#[twin]
#[gpu_use]
fn swapped_pairs(x: &[[u8; 4]]) -> Vec<[u8; 4]> {
    let mut out = vec![[0; 4]; x.len()];
    #[gpu]
    for i in 0..x.len() {
        out[i] = [x[i][1], x[i][0], 0, x[i][2] / 3];
    }
    out
}

#[device_test]
fn bytes_swapped_by_their_stores() {
    assert_twins!(swapped_pairs(&random(999, 1, |r| r.wrapping_mul(977).to_le_bytes())));
}

#[twin]
#[gpu_use]
#[rustfmt::skip]
#[allow(clippy::ptr_arg)]
fn brackets_on_a_later_line(vector: &Vec<u32>, slice: &[u32], at: [usize; 3]) -> Vec<u32> {
    let mut out = vec![0; 3];
    #[gpu]
    for i in 0..out.len() {
        out[i] = vector
            [at[0]] + slice
            [at[1]] + slice
            [at[2]..].len() as u32;
    }
    out
}

#[test]
fn a_bad_index_names_the_line_that_rust_names() {
    for at in [[9, 0, 0], [0, 9, 0], [0, 0, 9]] {
        assert_twins_panic!(brackets_on_a_later_line(&vec![1; 4], &[2; 4], at));
    }
}

#[twin]
#[gpu_use]
fn far_rows(mut cells: Vec<[u32; 9]>, first: usize) -> Vec<[u32; 9]> {
    #[gpu]
    for i in first..first + 70 {
        cells[i][2] ^= cells[i][7];
    }
    cells
}

#[test]
fn rows_are_found_in_a_buffer_that_holds_part_of_a_slice() {
    let cells = random(400, 1, |r| [r, 1, 2, 3, 4, 5, 6, !r, 8]);
    crate::schedules::under_every_schedule(|| _ = assert_twins!(far_rows(cells.clone(), 201)));
}

each!(indices_that_the_macro_cannot_type, random(99, 1, |r| r % 99), |x: u32, i| -> u32 {
    [i, x[i] as usize].into_iter().rev().fold(0, |sum, at| sum + x[at])
});

#[twin]
#[gpu_use]
fn chosen_or_capped(mut x: Vec<u32>, at: &[usize], width: usize) -> Vec<u32> {
    #[gpu]
    for (i, row) in x.chunks_mut(width).enumerate() {
        let mut spare = 0;
        let chosen = if at[i] % 2 == 0 { &mut spare } else { &mut row[at[i].min(row.len() - 1)] };
        *chosen = *chosen / 2 + 1;
    }
    x
}

#[device_test]
fn a_capped_index_stays_in_its_row() {
    assert_twins!(chosen_or_capped(random(99, 1, |r| r), &random(20, 2, |r| r as usize % 9), 5));
}

#[twin]
#[gpu_use]
fn filled_by_a_quotient(mut rows: Vec<[f32; 3]>, values: &[f32], width: usize) -> Vec<[f32; 3]> {
    #[gpu]
    for (i, row) in rows.iter_mut().enumerate() {
        let half = ((3 * i) << (values[i] as u32 % usize::BITS)) / 2;
        for (cell, _) in row[..width].iter_mut().zip(i % 3..half.wrapping_sub(1) % 7) {
            *cell = values[i];
        }
    }
    rows
}

#[test]
fn a_constant_is_added_to_a_wide_quotient() {
    let values = random(150, 1, |r| (r % 500) as f32 - 250.0);
    crate::schedules::under_every_schedule(|| {
        assert_twins!(filled_by_a_quotient(vec![[0.5; 3]; 150], &values, 2));
    });
}

#[twin]
#[gpu_use]
fn low_bytes_after_rounding(x: &[usize]) -> (i32, Vec<(u16, i8)>) {
    let (mut sum, mut low) = (0, vec![(0, 0); x.len()]);
    #[gpu(exact)]
    for x in x {
        sum += *x as f32 as usize as u8 as i32;
    }
    #[gpu(exact)]
    for i in 0..x.len() {
        low[i] = (x[i] as f32 as u64 as u16, -(x[i] as f32) as i64 as i8);
    }
    (sum, low)
}

#[device_test]
fn a_narrowing_cast_wraps_after_a_saturating_one() {
    assert_twins!(low_bytes_after_rounding(&random(150, 1, |r| (r as usize).wrapping_shl(r % 33))));
}

each!(a_narrowing_cast_wraps_after_one_to_32_bits, random(999, 2, |r| r << (r % 9)), |x: u32,
                                                                                      i|
 -> (
    u8,
    u16,
    i8,
    i16,
    u8
) {
    let (single, double) = (x[i] as f32, f64::from(x[i]));
    (
        single as u32 as u8,
        single as u32 as u16,
        -single as i32 as i8,
        -double as i32 as i16,
        (single / 1e3) as u16 as u8,
    )
});

#[twin]
#[gpu_use]
fn looked_up_twice(at: &[usize]) -> Vec<u32> {
    let (table, mut out) = (GpuVec::from(vec![1, 2, 3]), vec![0; at.len()]);
    #[gpu]
    for i in 0..at.len() {
        out[i] = table[0];
        out[i] += table[at[i]];
    }
    out
}

#[test]
fn a_panic_names_the_line_of_a_vector_s_second_use() {
    assert_twins_panic!(looked_up_twice(&[0, 1, 2, 1, 3, 0]));
}

#[twin]
#[gpu_use]
fn placed_by_lengths(x: &[u32], ends: &[[usize; 2]]) -> (Vec<u32>, Vec<u64>) {
    let (mut owners, mut before) = (vec![0; 9], vec![0; ends.len()]);
    let mut total = 0u64;
    #[gpu]
    for (i, [start, end]) in ends.iter().enumerate() {
        let hash = x[*start..*end].iter().fold(7u64, |hash, _| (hash ^ hash >> 3).wrapping_mul(5));
        owners[hash as usize % 9] = i as u32;
        before[i] = total;
        total ^= hash;
    }
    (owners, before)
}

#[test]
fn a_bad_range_ends_the_passes_that_only_use_its_length() {
    assert_twins!(placed_by_lengths(&[0; 9], &[[0, 4], [2, 9], [5, 5]]));
    assert_twins_panic!(placed_by_lengths(&[0; 9], &[[0, 4], [3, 2], [5, 5]]));
}

#[twin]
#[gpu_use]
fn pushed_by_reshaped_loops(x: &[f32], rows: usize) -> [Vec<f32>; 4] {
    let width = x.len() / rows;
    let split = gpu!((0..x.len()).map(|i| x[i % width * rows + i / width]).collect());
    let stretched = gpu!(x.chunks_exact(width).map(|row| row.iter().sum::<f32>()).collect());
    let (mut marks, mut y) = (Vec::new(), vec![0.0; rows * 128]);
    #[gpu]
    for r in 0..rows {
        marks.push(r as f32);
        for c in 0..128 {
            y[r * 128 + c] = 1.0;
        }
        for k in 0..width.min(128) {
            for c in 0..128 {
                y[r * 128 + c] += x[r * width + k] * x[c];
            }
        }
        marks.push(-1.0);
    }
    [split, stretched, marks, y]
}

#[test]
fn pushes_survive_split_axes_partial_sums_and_distribution() {
    for (len, rows) in [(1 << 18, 4), (128 * 128, 128), (64 * 36, 36)] {
        assert_twins!(pushed_by_reshaped_loops(&whole_floats(len, 1), rows));
    }
}

#[test]
fn a_loop_that_does_nothing_once_its_inner_bound_is_settled() {
    #[twin]
    #[gpu_use]
    fn run(n: usize) -> Vec<usize> {
        let mut out = vec![7; 9];
        #[gpu]
        for r in (1..n).step_by(2) {
            for c in 0..r {
                if c < r / 2 {
                    out[r + c] = r;
                }
            }
        }
        out
    }

    assert_twins!(run(2));
}

#[test]
fn a_slice_whose_only_store_is_dead() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (mut kept, mut changed) = (x.to_vec(), x.to_vec());
        #[gpu]
        for i in 0..x.len() {
            for own in [1u8, 5].into_iter().filter_map(|_| None::<u32>) {
                kept[i] = own;
            }
            changed[i] += kept[i];
        }
        (kept, changed)
    }

    assert_twins!(run(&[1, 2, 3]));
}

#[test]
fn a_term_that_is_added_and_taken_away_does_not_cancel() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32]) -> Vec<(bool, u32)> {
        let mut out = vec![(false, 0); x.len()];
        #[gpu]
        for i in 0..x.len() {
            let mut rest = x[i];
            for _ in 0..3 {
                rest -= x[i];
            }
            out[i] = (rest.is_nan(), if rest.is_nan() { 0 } else { rest.to_bits() });
        }
        out
    }

    let check = || _ = assert_twins!(run(&[0.0, 1.5, f32::INFINITY]));
    crate::floats::both_ways(|| {
        check();
        emu::__private::with_schedule(|schedule| schedule.unrolled = 16, check);
    });
}

#[test]
fn nor_does_a_value_cancel_with_a_copy_of_itself() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], is_early: bool) -> Vec<bool> {
        let mut out = vec![false; x.len()];
        #[gpu]
        for i in 0..x.len() {
            let copy = 'found: {
                if is_early {
                    break 'found x[i];
                }
                x[i]
            };
            out[i] = (x[i] - copy).is_nan();
        }
        out
    }

    // Only some drivers would cancel them.
    let check = || _ = assert_twins!(run(&[0.0, f32::NAN, f32::INFINITY], true));
    check();
    let kernels = crate::table::LOOSE.install(|| emu::__private::dispatches(check).1);
    assert!(kernels[0].wgsl.contains("twin_f32"));
}

#[test]
fn the_rest_of_an_array_is_a_copy() {
    #[twin]
    #[gpu_use]
    fn run(start: [u32; 4]) -> Vec<u32> {
        let mut out = vec![0; 9];
        #[gpu]
        for i in 0..out.len() {
            let [mut front @ .., last] = start;
            front[i % 3] = last;
            let [rest @ .., _] = start;
            out[i] = front[0] + [rest, front][i % 2][1];
        }
        out
    }

    assert_twins!(run([1, 2, 3, 4]));
}
