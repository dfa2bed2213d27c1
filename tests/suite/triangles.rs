//! Nests whose inner loop's bounds follow the outer index.

use crate::schedules::under_every_schedule;
use crate::support::*;

const FILLED: &str = "a triangle is filled out";

#[test]
fn the_two_sides_of_a_diagonal_are_apart() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32], n: usize) -> [Vec<u32>; 3] {
        let [mut strict, mut mirrored, mut turned] = [(); 3].map(|()| x.to_vec());
        #[gpu]
        for r in 0..n {
            for c in r + 1..n {
                strict[r * n + c] = x[r] ^ c as u32;
                strict[c * n + r] = x[c];
            }
        }
        #[gpu]
        for r in 0..n {
            for c in 0..=r {
                mirrored[c * n + r] = mirrored[r * n + c] + 1;
            }
        }
        #[gpu]
        for r in 1..n {
            for c in 0..r {
                turned.swap(r * n + c, c * n + r);
            }
        }
        [strict, mirrored, turned]
    }
    for n in [1, 2, 3, 64, 131] {
        assert_twins!(run(&random(n * n, 1, |r| r), n));
    }
    assert!(explained(FILLED, || _ = assert_twins!(run(&random(300 * 300, 1, |r| r), 300))) > 0);
    under_every_schedule(|| _ = assert_twins!(run(&random(23 * 23, 1, |r| r), 23)));
}

#[test]
fn sides_that_cross_keep_their_order() {
    #[twin]
    #[gpu_use]
    fn run(n: usize, back: usize, pitch: usize) -> Vec<usize> {
        let mut out = vec![0; n * n];
        #[gpu]
        for r in back..n {
            for c in r + 1 - back..n {
                out[r * pitch + c] = r;
                out[c * pitch + r] = n + r;
            }
        }
        out
    }
    assert_twins!(run(40, 1, 40));
    for (back, pitch) in [(2, 40), (1, 30), (0, 20)] {
        let (got, stats) = emu::measure(|| run(40, back, pitch));
        assert_eq!((got, stats.host_runs), (plain!(run(40, back, pitch)), 1));
    }
}

#[twin]
#[gpu_use]
fn gram(x: &[f32], terms: usize, n: usize) -> (Vec<f32>, Vec<f32>) {
    let (mut lower, mut both) = (vec![0.5; n * n], vec![0.5; n * n]);
    #[gpu]
    for r in 0..n {
        for c in 0..=r {
            let mut sum = 0.0;
            for k in 0..terms {
                sum += x[r * terms + k] * x[c * terms + k];
            }
            lower[r * n + c] += sum;
        }
    }
    #[gpu]
    for r in 2..n {
        for c in r + 1..n {
            let mut sum = 0.0;
            for k in 0..terms {
                sum += (x[r * terms + k] - x[c * terms + k]).abs();
            }
            (both[r * n + c], both[c * n + r]) = (sum, -sum);
        }
    }
    (lower, both)
}

#[test]
fn a_triangle_of_sums_runs_in_tiles() {
    for (n, terms) in [(200, 33), (263, 40)] {
        let x = whole_floats(n * terms, 1);
        assert_eq!(explained(FILLED, || _ = assert_twins!(gram(&x, terms, n))), 2);
    }
}

#[test]
fn a_triangle_is_not_filled_with_iterations_that_would_fail() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], terms: usize, n: usize) -> Vec<f32> {
        let mut out = vec![0.5; n * n];
        #[gpu]
        for r in 0..n {
            for c in 0..n - r {
                let mut sum = 0.0;
                for k in 0..terms {
                    sum += x[r * terms + k] * x[c * terms + k];
                }
                out[r * n + c] = sum + x[(r + c) * terms];
            }
        }
        #[gpu]
        for r in 1..n {
            for c in 0..r {
                let mut sum = x[(r - c) * terms];
                for k in 0..terms {
                    sum += x[r * terms + k] * x[c * terms + k];
                }
                out[r * n + c] += sum;
            }
        }
        out
    }
    let x = whole_floats(200 * 33, 1);
    assert_eq!(explained(FILLED, || _ = assert_twins!(run(&x, 33, 200))), 1);
}

#[test]
fn a_triangle_of_totals_gets_a_thread_for_each() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], side: usize) -> Vec<f32> {
        let mut moments = vec![0.5; side * side];
        #[gpu]
        for i in 0..x.len() / side {
            for j in 0..side {
                for k in 0..=j {
                    moments[j * side + k] += x[i * side + j] * x[i * side + k];
                }
            }
        }
        moments
    }
    for (rows, side) in [(300, 70), (9001, 7)] {
        let x = whole_floats(rows * side, 1);
        assert!(explained(FILLED, || _ = assert_twins!(run(&x, side))) > 0);
    }
}

#[test]
fn lanes_run_along_the_axis_that_an_inner_bound_does_not_follow() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], side: usize, width: usize) -> Vec<f32> {
        let mut out = vec![0.0; side * width];
        #[gpu]
        for r in 0..side {
            for c in 0..width {
                let mut sum = 0.0;
                for k in 0..=r {
                    sum += x[r * side + k] * x[k * width + c];
                }
                out[r * width + c] = sum;
            }
        }
        out
    }
    let x = whole_floats(40 * 8000, 1);
    assert!(explained("4 adjacent", || _ = assert_twins!(run(&x, 40, 8000))) > 0);
}

#[test]
fn a_triangle_is_not_filled_with_loads_from_beyond_a_slice() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], weights: &[f32], terms: usize) -> Vec<f32> {
        let (n, mut out) = (weights.len(), vec![0.5; weights.len() * weights.len()]);
        #[gpu]
        for r in 0..n {
            for (c, weight) in weights[r..].iter().enumerate() {
                let mut sum = *weight;
                for k in 0..terms {
                    sum += x[r * terms + k] * x[c * terms + k];
                }
                out[r * n + c] = sum;
            }
        }
        out
    }
    let (x, weights) = (whole_floats(200 * 33, 1), whole_floats(200, 2));
    assert_eq!(explained(FILLED, || _ = assert_twins!(run(&x, &weights, 33))), 0);
}

#[twin]
#[gpu_use]
fn packed(x: &[u32], n: usize) -> [Vec<u32>; 5] {
    let [mut lower, mut upper, mut halved, mut backwards] = [(); 4].map(|()| x.to_vec());
    let (size, mut several) = (n * (n + 1) / 2, x.repeat(3));
    #[gpu]
    for r in 0..n {
        for c in 0..r {
            let at = r * (r - 1) / 2 + c;
            lower[at] = lower[at].rotate_left(3) ^ x[r].abs_diff(x[c]);
        }
    }
    #[gpu]
    for r in 0..n {
        for c in r + 1..n {
            let at = n * r + c - r * (r + 1) / 2 - r - 1;
            upper[at] = upper[at].rotate_left(3) ^ x[r].abs_diff(x[c]);
        }
    }
    #[gpu]
    for r in 0..n {
        let row = &mut halved[(r * (2 * n - r + 1)) >> 1..][..n - r];
        for c in 1..row.len() {
            row[c] ^= row[c - 1].rotate_left(7);
        }
    }
    #[gpu]
    for r in (0..n).rev() {
        for c in 0..=r {
            backwards[(r * r + r) / 2 + c] = backwards[(r * r + r) / 2 + c].rotate_left(c as u32);
        }
    }
    #[gpu]
    for matrix in 0..3 {
        for r in 0..n {
            for c in 0..=r {
                let at = matrix * size + r * (r + 1) / 2 + c;
                several[at] = several[at].rotate_left(1) ^ x[c];
            }
        }
    }
    [lower, upper, halved, backwards, several]
}

#[test]
fn the_rows_of_a_packed_triangle_are_apart() {
    let elements = |n: usize| random(n * (n + 1) / 2, 1, |r| r);
    for n in [2, 3, 64, 301] {
        assert_twins!(packed(&elements(n), n));
    }
    under_every_schedule(|| _ = assert_twins!(packed(&elements(23), 23)));
}

#[test]
fn packed_rows_that_overlap_keep_their_order() {
    #[twin]
    #[gpu_use]
    fn run(n: usize, more: usize, back: usize) -> Vec<u32> {
        let mut out = random(n * n, 1, |r| r);
        #[gpu]
        for r in 0..n {
            for c in 0..r + more {
                let at = 1 + r * (r + 1) / 2 + c;
                out[at] = out[at - back].rotate_left(1) ^ r as u32;
            }
        }
        out
    }
    assert_twins!(run(40, 1, 0));
    for (more, back) in [(2, 0), (1, 1)] {
        let (got, stats) = emu::measure(|| run(40, more, back));
        assert_eq!((got, stats.host_runs), (plain!(run(40, more, back)), 1));
    }
}
