//! Iterations that are whole programs, with several loops inside each other or one after another.

use crate::schedules::under_every_schedule;
use crate::support::*;
use crate::transformations::assert_chosen;

const CREW: &str = "a workgroup shares each iteration";
const MOVED: &str = "an inner loop has moved outwards";

fn small(len: usize, seed: u32) -> Vec<i32> {
    random(len, seed, |r| (r % 7) as i32 - 3)
}

#[test]
fn threads_share_the_loops_inside_a_time_loop() {
    #[twin]
    #[gpu_use]
    fn smooth(x: &[i32], width: usize, steps: usize) -> Vec<i32> {
        let (mut rows, mut spare) = (x.to_vec(), vec![0; x.len()]);
        #[gpu]
        for (row, next) in rows.chunks_exact_mut(width).zip(spare.chunks_exact_mut(width)) {
            for step in 0..steps {
                for k in 1..width - 1 {
                    next[k] = (row[k - 1] + row[k] + row[k + 1] + step as i32) % 1000;
                }
                next[0] = row[step % width];
                for k in 0..width - 1 {
                    row[k] = next[k];
                }
            }
        }
        rows
    }

    #[twin]
    #[gpu_use]
    fn best_paths(gains: &[i32], count: usize, states: usize, steps: usize) -> Vec<i32> {
        let mut scores = vec![1; count * steps * states];
        #[gpu]
        for (number, own) in scores.chunks_mut(steps * states).enumerate() {
            for step in 1..steps {
                for to in 0..states {
                    let paths = (0..states)
                        .map(|from| own[(step - 1) * states + from] + gains[from * states + to]);
                    own[step * states + to] = paths.max().unwrap() + gains[number + step];
                }
            }
        }
        scores
    }

    #[twin]
    #[gpu_use]
    fn eliminate(x: &[i32], side: usize) -> Vec<i32> {
        let mut all = x.to_vec();
        #[gpu]
        for matrix in all.chunks_exact_mut(side * side) {
            for k in 0..side {
                for r in k + 1..side {
                    let factor = matrix[r * side + k];
                    for c in k + 1..side {
                        matrix[r * side + c] =
                            (matrix[r * side + c] - factor * matrix[k * side + c]) % 101;
                    }
                }
            }
        }
        all
    }

    for (rows, width) in [(30, 301), (9, 1100)] {
        assert_chosen(CREW, || assert_twins!(smooth(&small(rows * width, 1), width, 40)));
    }
    assert_chosen(CREW, || assert_twins!(best_paths(&small(2000, 2), 250, 37, 9)));
    assert_chosen(CREW, || assert_twins!(eliminate(&small(230 * 39 * 39, 3), 39)));
}

#[test]
fn loops_hand_a_row_on_to_each_other() {
    #[twin]
    #[gpu_use]
    fn attend(x: &[i32], picks: &[usize], width: usize) -> Vec<i32> {
        let count = picks.len();
        let (mut weights, mut out) = (vec![0; count * count], vec![7; count * width]);
        #[gpu]
        for r in 0..count {
            let (row, mut top) = (&mut weights[r * count..][..count], i32::MIN);
            for j in 0..=r {
                row[j] = (0..width).map(|k| x[r * width + k] * x[picks[j] * width + k]).sum();
                top = top.max(row[j]);
            }
            let own = &mut out[r * width..][..width];
            own.fill(0);
            for j in 0..=r {
                for k in 0..width {
                    own[k] += (top - row[j]) % 5 * x[j * width + k];
                }
            }
        }
        out
    }

    let (x, mut picks) = (small(210 * 40, 1), random(210, 2, |r| r as usize % 210));
    assert_chosen(CREW, || assert_twins!(attend(&x, &picks, 40)));
    (picks[150], picks[77]) = (300, 400);
    assert_twins_panic!(attend(&x, &picks, 40));
}

#[test]
fn passes_over_a_whole_plane_move_inside_it() {
    #[twin]
    #[gpu_use]
    fn convolve(x: &[f32], weights: &[f32], [inputs, outputs, side]: [usize; 3]) -> Vec<f32> {
        let (pitch, mut out) = (side + 2, vec![0.0; outputs * side * side]);
        #[gpu]
        for (o, plane) in out.chunks_mut(side * side).enumerate() {
            plane.fill(o as f32);
            for k in 0..inputs {
                for d in 0..3 {
                    for e in 0..3 {
                        let weight = weights[((o * inputs + k) * 3 + d) * 3 + e];
                        for r in 0..side {
                            for c in 0..side {
                                plane[r * side + c] +=
                                    weight * x[(k * pitch + r + d) * pitch + c + e];
                            }
                        }
                    }
                }
            }
        }
        out
    }

    let (x, weights) = (whole_floats(3 * 21 * 21, 1), whole_floats(5 * 3 * 9, 2));
    let seen = assert_chosen(MOVED, || assert_twins!(convolve(&x, &weights, [3, 5, 19])));
    assert!(seen.iter().any(|own| own.explanation.contains("axis 2")));
    under_every_schedule(|| _ = assert_twins!(convolve(&x, &weights, [2, 3, 7])));
}

#[test]
fn an_inner_loop_is_parted_only_where_its_halves_keep_apart() {
    #[twin]
    #[gpu_use]
    fn gradients(x: &[f32], errors: &[f32], [inputs, outputs]: [usize; 2]) -> [Vec<f32>; 4] {
        let samples = errors.len() / outputs;
        let (mut bias, mut weights) = (vec![1.0; outputs], vec![2.0; outputs * inputs]);
        #[gpu]
        for o in 0..outputs {
            for r in 0..samples {
                bias[o] += errors[r * outputs + o];
                for k in 0..inputs {
                    weights[o * inputs + k] += x[r * inputs + k] * errors[r * outputs + o];
                }
            }
        }
        let (mut fed, mut fed_weights) = (bias.clone(), weights.clone());
        #[gpu]
        for o in 0..outputs {
            for r in 0..samples {
                fed[o] = (fed[o] + errors[r * outputs + o]) % 9.0;
                for k in 0..inputs {
                    fed_weights[o * inputs + k] += x[r * inputs + k] * fed[o];
                }
            }
        }
        [bias, weights, fed, fed_weights]
    }

    let (x, errors) = (whole_floats(50 * 37, 1), whole_floats(50 * 21, 2));
    assert_eq!(explained(MOVED, || _ = assert_twins!(gradients(&x, &errors, [37, 21]))), 1);
}

#[test]
fn chunks_are_scheduled_as_rows_are() {
    #[twin]
    #[gpu_use]
    fn bags(table: &[f32], picks: &[u8], width: usize, len: usize) -> Vec<f32> {
        let mut out = vec![1.0; len];
        #[gpu]
        for (own, picks) in out.chunks_mut(width).zip(picks.chunks(5)) {
            for pick in picks {
                for (sum, value) in own.iter_mut().zip(&table[*pick as usize * width..][..width]) {
                    *sum += value;
                }
            }
        }
        out
    }

    #[twin]
    #[gpu_use]
    fn doubled(x: &[f32], chunk: usize) -> Vec<f32> {
        let mut out = vec![1.0; x.len()];
        #[gpu]
        for (own, from) in out.chunks_mut(chunk).zip(x.chunks(chunk)) {
            for (k, (to, value)) in own.iter_mut().zip(from).enumerate() {
                *to += 2.0 * value + k as f32;
            }
        }
        out
    }

    let (table, picks) = (whole_floats(256 * 24, 1), random(5 * 90, 2, |r| r as u8));
    assert_chosen(MOVED, || assert_twins!(bags(&table, &picks, 24, 24 * 90)));
    assert_twins!(bags(&table, &picks, 24, 24 * 90 - 5));
    assert_twins!(bags(&table, &picks[..448], 24, 24 * 90));
    for len in [100_001, 12_289] {
        assert_chosen("padded to its longest", || {
            assert_twins!(doubled(&whole_floats(len, 3), 4096))
        });
    }
    under_every_schedule(|| _ = assert_twins!(doubled(&whole_floats(1000, 4), 77)));
}

#[test]
fn loops_that_are_blocked_for_a_cache_run_on_the_device() {
    #[twin]
    #[gpu_use]
    fn transpose(x: &[i32], side: usize, block: usize) -> Vec<i32> {
        let mut out = vec![0; x.len()];
        #[gpu]
        for top in (0..side).step_by(block) {
            for left in (0..side).step_by(block) {
                for r in top..(top + block).min(side) {
                    for c in left..(left + block).min(side) {
                        out[c * side + r] = x[r * side + c];
                    }
                }
            }
        }
        out
    }

    for (side, block) in [(100, 32), (101, 7), (1300, 14)] {
        assert_twins!(transpose(&small(side * side, 1), side, block));
    }
    under_every_schedule(|| _ = assert_twins!(transpose(&small(2500, 2), 50, 20)));
}

#[test]
fn each_pass_over_a_few_long_columns_fills_the_device() {
    #[twin]
    #[gpu_use]
    fn standardise(x: &[f32], columns: usize) -> (Vec<f32>, Vec<f32>) {
        let (rows, mut out, mut counts) =
            (x.len() / columns, vec![0.0; x.len()], vec![0.0; columns]);
        #[gpu]
        for c in 0..columns {
            let (mut low, mut high, mut above) = (f32::MAX, f32::MIN, 0.0);
            for r in 0..rows {
                (low, high) = (low.min(x[r * columns + c]), high.max(x[r * columns + c]));
            }
            let middle = (low + high) / 2.0 + c as f32;
            for r in 0..rows {
                above += f32::from(x[r * columns + c] > middle);
            }
            counts[c] = above;
            for r in 0..rows {
                out[r * columns + c] = x[r * columns + c] - low + above;
            }
        }
        (out, counts)
    }

    let x = random(3 * 9001, 1, |r| (r % 50_000) as f32);
    let seen = assert_chosen("totals pass through memory", || assert_twins!(standardise(&x, 3)));
    assert_eq!(seen.iter().filter(|own| own.explanation.contains("totals stretches")).count(), 2);
}

#[test]
fn counters_are_indices() {
    #[twin]
    #[gpu_use]
    fn spread(x: &[i32], [height, width]: [usize; 2]) -> (Vec<i32>, Vec<usize>) {
        let count = x.len() / (height * width);
        let (mut out, mut ends) = (vec![0; 2 * x.len()], vec![0; count]);
        #[gpu]
        for image in 0..count {
            let (mut from, mut to) = ((image + 1) * height * width, 2 * image * height * width);
            for r in 0..height {
                let mut c = 0;
                while c < width {
                    from -= 1;
                    out[to] = x[from] + c as i32;
                    to += 1;
                    out[to] = r as i32;
                    to += 1;
                    c += 1;
                }
            }
            ends[image] = from + to;
        }
        (out, ends)
    }

    let x = small(4 * 9 * 31, 1);
    assert_eq!(explained("finds the last iteration", || _ = assert_twins!(spread(&x, [9, 31]))), 0);
    under_every_schedule(|| _ = assert_twins!(spread(&x, [3, 31])));
}

each!(counters_wrap_and_outlive_their_loops, NUMBERS, |x: u32, i| -> (u8, i64, u32, u32) {
    let (mut byte, mut wide, mut k, mut mixed) = (x[i] as u8, -5i64, x[i] % 9, 0u32);
    for _ in 3..x[i] as i32 {
        mixed = mixed.rotate_left(3) ^ u32::from(byte) ^ wide as u32;
        byte = byte.wrapping_add(77);
        wide -= i as i64;
    }
    while k < 5 {
        k += 1;
        mixed ^= k << k;
    }
    (byte, wide, k, mixed)
});

#[test]
fn a_row_may_be_changed_at_any_computed_index() {
    #[twin]
    #[gpu_use]
    fn butterflies(x: &[i32], width: usize) -> Vec<i32> {
        let mut rows = x.to_vec();
        #[gpu]
        for row in rows.chunks_mut(width) {
            let mut half = 1;
            while half < width {
                for group in (0..width).step_by(2 * half) {
                    for k in group..group + half {
                        (row[k], row[k + half]) = (row[k] + row[k + half], row[k] - row[k + half]);
                    }
                }
                half *= 2;
            }
        }
        rows
    }
    assert_twins!(butterflies(&small(64 * 50, 1), 64));
}

#[test]
fn a_value_loaded_before_the_steps_is_not_loaded_again_after_them() {
    #[twin]
    #[gpu_use]
    fn stepped(start: &[i32], width: usize, steps: u32) -> (Vec<i32>, Vec<i32>) {
        let (mut x, mut y) = (start.to_vec(), start.to_vec());
        #[gpu]
        for i in 0..start.len() / width {
            let first = x[i * width];
            for _ in 0..steps {
                for j in 0..width {
                    x[i * width + j] = x[i * width + j].wrapping_mul(3).wrapping_add(1);
                }
                for j in 0..width {
                    y[i * width + j] = y[i * width + j].wrapping_mul(5).wrapping_add(first);
                }
            }
        }
        (x, y)
    }
    assert_twins!(stepped(&small(8 * 4096, 1), 4096, 3));
}

#[test]
fn threads_each_sum_an_element_of_a_weighted_sum_of_rows() {
    #[twin]
    #[gpu_use]
    fn attend(x: &[i32], tokens: usize, width: usize) -> (Vec<i32>, Vec<i32>) {
        let (mut weights, mut out) = (vec![0i32; tokens * tokens], vec![0i32; x.len()]);
        #[gpu]
        for token in 0..tokens {
            for j in 0..=token {
                let products =
                    (0..width).map(|k| x[token * width + k].wrapping_mul(x[j * width + k]));
                weights[token * tokens + j] = products.fold(0, i32::wrapping_add);
            }
            for j in 0..=token {
                for k in 0..width {
                    let term = weights[token * tokens + j].wrapping_mul(x[j * width + k]);
                    out[token * width + k] = out[token * width + k].wrapping_add(term);
                }
            }
        }
        (weights, out)
    }
    assert_twins!(attend(&small(300 * 40, 1), 300, 40));
}
