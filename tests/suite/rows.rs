//! `Vec<Vec<T>>` and its kin.

use crate::support::*;
use emu::__private::{Settings, device_with};

fn rows_of(lengths: impl Iterator<Item = usize>) -> Vec<Vec<i32>> {
    lengths.zip(0..).map(|(len, seed)| random(len, seed % 200, |r| (r % 19) as i32 - 9)).collect()
}

/// No rows, empty ones, even ones and ragged ones.
fn paddable() -> [Vec<Vec<i32>>; 4] {
    [(0, 0, 1), (5, 0, 1), (70, 33, 1), (300, 0, 23)]
        .map(|(rows, least, spread)| rows_of((0..rows).map(|r| least + r * 7 % spread)))
}

/// So uneven that they are not padded.
fn skewed() -> Vec<Vec<i32>> {
    rows_of((0..900).map(|r| if r == 17 { 2000 } else { r % 4 }))
}

#[device_test]
fn reading() {
    #[twin]
    #[gpu_use]
    fn run(rows: &[Vec<i32>]) -> (Vec<(i32, usize, Option<i32>)>, i32) {
        let mut out = vec![(0, 0, None); rows.len()];
        #[gpu]
        for r in 0..rows.len() {
            let below = rows.get(r + 1).and_then(|row| row.last().copied());
            out[r] = (rows[r].iter().sum(), rows[r].len(), below);
        }
        let firsts =
            gpu!(rows.windows(2).filter(|two| !two[1].is_empty()).map(|two| two[1][0]).sum());
        (out, firsts)
    }
    for rows in paddable().into_iter().chain([skewed()]) {
        assert_twins!(run(&rows));
    }
}

#[device_test]
fn writing() {
    #[twin]
    #[gpu_use]
    fn run(mut rows: Vec<Vec<i32>>) -> Vec<Vec<i32>> {
        #[gpu]
        for r in 0..rows.len() {
            for c in 0..rows[r].len() {
                rows[r][c] = rows[r][c] * 3 + c as i32;
            }
        }
        assert!(rows.len() < 1000);
        #[gpu]
        for (r, row) in rows.iter_mut().enumerate().skip(2) {
            for element in row {
                *element = element.wrapping_mul(*element).wrapping_sub(r as i32);
            }
        }
        rows
    }
    for rows in paddable() {
        assert_twins!(run(rows.clone()));
    }
    // Rows longer than a piece of a transfer, and many to a piece.
    for rows in [rows_of((0..4).map(|r| 70_000 + r)), rows_of((0..999).map(|r| r % 400))] {
        assert!(run(rows.clone()) == plain!(run(rows.clone())));
    }
    assert_same(&run_anywhere(|| run(skewed())), &plain!(run(skewed())));
}

/// Runs `work` outside the enclosing test's count of host runs.
fn run_anywhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[device_test]
fn bytes_in_rows_that_share_words() {
    #[twin]
    #[gpu_use]
    fn run(rows: &mut [Vec<u8>; 3]) -> [Vec<u8>; 3] {
        #[gpu]
        for c in 0..rows[1].len() {
            rows[1][c] = rows[0][c] + 1;
        }
        rows.clone()
    }
    assert_twins!(run(&mut [vec![3; 7], vec![0; 5], vec![9; 6]]));
}

#[twin]
#[gpu_use]
fn product(a: &[Vec<i32>], b: &[Vec<i32>], inner: usize, m: usize) -> Vec<i32> {
    let mut out = vec![vec![0; m]; a.len()];
    #[gpu]
    for r in 0..a.len() {
        for c in 0..m {
            let mut sum = 0i32;
            for k in 0..inner {
                sum = sum.wrapping_add(a[r][k].wrapping_mul(b[k][c]));
            }
            out[r][c] = sum;
        }
    }
    out.concat()
}

#[device_test]
fn even_rows_are_scheduled_as_flat_slices() {
    #[gpu_use]
    fn flat(a: &[i32], b: &[i32], n: usize, inner: usize, m: usize) -> Vec<i32> {
        let mut out = vec![0; n * m];
        #[gpu]
        for r in 0..n {
            for c in 0..m {
                let mut sum = 0i32;
                for k in 0..inner {
                    sum = sum.wrapping_add(a[r * inner + k].wrapping_mul(b[k * m + c]));
                }
                out[r * m + c] = sum;
            }
        }
        out
    }
    let (a, b) = (rows_of([64; 256].into_iter()), rows_of([128; 64].into_iter()));
    assert_twins!(product(&a, &b, 64, 128));
    let flat = || flat(&a.concat(), &b.concat(), 256, 64, 128);
    assert_scheduled_alike(|| product(&a, &b, 64, 128), flat);
}

#[device_test]
fn padding_cannot_be_indexed() {
    let (a, b) = (rows_of([4, 4, 3, 4].into_iter()), rows_of([2; 4].into_iter()));
    assert_twins_panic!(product(&a, &b, 4, 2));
    assert_twins_panic!(product(&b, &a[..1], 2, 2));
}

#[derive(GpuData)]
struct Graph {
    edges: Vec<Vec<u32>>,
    weights: Vec<i32>,
}

#[gpu_fn]
impl Graph {
    fn around(&self, node: usize) -> impl Iterator<Item = i32> {
        self.edges[node].iter().map(|other| self.weights[*other as usize])
    }
}

#[device_test]
fn rows_in_a_container() {
    #[twin]
    #[gpu_use]
    fn run(graph: &Graph) -> Vec<Option<i32>> {
        gpu!((0..graph.edges.len()).map(|node| graph.around(node).max()).collect())
    }
    let edges = skewed().into_iter().map(|row| row.iter().map(|x| (x + 9) as u32).collect());
    let graph = Graph { edges: edges.collect(), weights: (0..19).rev().collect() };
    assert_twins!(run(&graph));
}

#[device_test]
fn swapped_rows_of_different_shapes() {
    #[twin]
    #[gpu_use]
    fn run(mut a: Vec<Vec<i32>>, mut b: Vec<Vec<i32>>) -> [Vec<Vec<i32>>; 2] {
        for _ in 0..7 {
            #[gpu]
            for r in 1..20 {
                for c in 0..5 {
                    b[r][c] = a[r - 1][c] + a[r][c];
                }
            }
            std::mem::swap(&mut a, &mut b);
        }
        [a, b]
    }
    let even = || rows_of([6; 20].into_iter());
    assert_twins!(run(rows_of([5; 24].into_iter()), even()));
    assert_twins!(run(rows_of((0..20).map(|r| 5 + r % 2)), even()));
    assert_twins!(run(even(), even()));
}

#[device_test]
fn rows_beyond_one_buffer_run_in_pieces() {
    #[twin]
    #[gpu_use]
    fn run(mut rows: Vec<Vec<i32>>) -> Vec<Vec<i32>> {
        #[gpu]
        for r in 0..rows.len() {
            for element in &mut rows[r] {
                *element = *element * 5 + r as i32;
            }
        }
        rows
    }
    let settings = Settings { max_buffer_bytes: 64 << 10, ..Settings::default() };
    let rows = rows_of((0..700).map(|r| 90 + r % 11));
    let stats = device_with(settings, true).install(|| assert_twins!(run(rows.clone())));
    assert!(stats.dispatches > 1, "{stats:?}");
}

#[device_test]
fn packed_rows_are_assigned_or_vouched_for() {
    #[twin]
    #[gpu_use]
    fn run(mut rows: Vec<Vec<i32>>) -> Vec<Vec<i32>> {
        gpu_do!(load(rows));
        #[gpu]
        for r in 0..rows.len() {
            if let [first, ..] = &mut rows[r][..] {
                *first = r as i32;
            }
        }
        #[gpu(unsafe(unique(rows)))]
        for row in rows.iter_mut() {
            row.iter_mut().for_each(|element| *element = *element * *element + 1);
        }
        rows
    }
    assert_twins!(run(skewed()));
}

#[device_test]
fn a_histogram_in_rows() {
    #[twin]
    #[gpu_use]
    fn run(pairs: &[(u8, u8)]) -> Vec<Vec<u32>> {
        let mut counts = vec![vec![0; 7]; 5];
        #[gpu(exact)]
        for (r, c) in pairs {
            counts[*r as usize][*c as usize] += 1;
        }
        counts
    }
    assert_twins!(run(&random(5000, 1, |r| ((r % 5) as u8, (r % 7) as u8))));
}

#[test]
fn an_index_that_only_goes_down_stays_in_its_row() {
    #[twin]
    #[gpu_use]
    fn run(mut x: Vec<u32>, width: usize) -> Vec<u32> {
        #[gpu]
        for row in 0..x.len() / width {
            for k in 1..width {
                let mut at = k;
                while at > 0 && x[row * width + at - 1] > x[row * width + at] {
                    x.swap(row * width + at - 1, row * width + at);
                    at -= 1;
                }
            }
        }
        x
    }
    assert_twins!(run(random(13 * 300, 1, |r| r % 50), 13));
}
