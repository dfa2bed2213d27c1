//! Structs that derive `GpuData`.

use crate::support::*;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

#[derive(Clone, Debug, GpuData)]
struct Matrix<T> {
    name: String,
    rows: usize,
    cols: usize,
    data: Vec<T>,
}

impl Matrix<f32> {
    fn random(rows: usize, cols: usize, seed: u32) -> Self {
        Matrix { name: "m".to_owned(), rows, cols, data: whole_floats(rows * cols, seed) }
    }

    /// Not the number of elements, and a reader of them.
    fn len(&self) -> usize {
        self.data.iter().filter(|element| **element > 0.0).count()
    }
}

#[gpu_fn]
impl<T: GpuType> Matrix<T> {
    fn at(&self, r: usize, c: usize) -> Option<T> {
        (r < self.rows && c < self.cols).then(|| self[(r, c)])
    }

    fn set(&mut self, r: usize, c: usize, value: T) {
        self[(r, c)] = value;
    }

    fn row_mut(&mut self, r: usize) -> &mut [T] {
        let Matrix { cols, data, .. } = self;
        &mut data[r * *cols..][..*cols]
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.data.iter_mut().step_by(2)
    }

    fn name_length(&self) -> usize {
        self.name.len()
    }
}

#[gpu_fn]
impl<T: GpuType> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (r, c): (usize, usize)) -> &T {
        &self.data[r * self.cols + c]
    }
}

#[gpu_fn]
impl<T: GpuType> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (r, c): (usize, usize)) -> &mut T {
        &mut self.data[r * self.cols + c]
    }
}

#[gpu_fn]
impl<T: GpuType> Index<usize> for Matrix<T> {
    type Output = [T];

    fn index(&self, r: usize) -> &[T] {
        &self.data[r * self.cols..(r + 1) * self.cols]
    }
}

#[gpu_fn]
impl<T: GpuType> IndexMut<usize> for Matrix<T> {
    fn index_mut(&mut self, r: usize) -> &mut [T] {
        &mut self.data[r * self.cols..(r + 1) * self.cols]
    }
}

#[twin]
#[gpu_use]
fn product(a: &Matrix<f32>, b: &Matrix<f32>) -> Vec<f32> {
    let mut out = Matrix::random(a.rows, b.cols, 0);
    #[gpu]
    for r in 0..out.rows {
        for c in 0..out.cols {
            let mut sum = 0.0;
            for k in 0..a.cols {
                sum += a[(r, k)] * b[(k, c)];
            }
            out[(r, c)] = sum;
        }
    }
    out.data
}

#[device_test]
fn a_product_through_index() {
    for (n, k, m) in [(0, 3, 2), (1, 1, 1), (33, 70, 65)] {
        assert_twins!(product(&Matrix::random(n, k, 1), &Matrix::random(k, m, 2)));
    }
}

#[test]
fn a_product_is_scheduled_as_on_flat_slices() {
    #[gpu_use]
    fn flat(a: &[f32], b: &[f32], n: usize, inner: usize, m: usize) -> Vec<f32> {
        let mut out = whole_floats(n * m, 0);
        #[gpu]
        for r in 0..n {
            for c in 0..m {
                let mut sum = 0.0;
                for k in 0..inner {
                    sum += a[r * inner + k] * b[k * m + c];
                }
                out[r * m + c] = sum;
            }
        }
        out
    }
    let (a, b) = (Matrix::random(256, 64, 1), Matrix::random(64, 128, 2));
    assert_scheduled_alike(|| product(&a, &b), || flat(&a.data, &b.data, 256, 64, 128));
}

#[gpu_fn]
fn trace_from(m: &Matrix<f32>, r: usize) -> f32 {
    (0..m.cols).filter_map(|k| m.at(r + k, k)).sum()
}

#[gpu_fn]
fn bump(m: &mut Matrix<f32>, r: usize, by: f32) {
    m[r][0] += by;
}

#[device_test]
fn rows_methods_and_helpers() {
    #[twin]
    #[gpu_use]
    fn run(a: Arc<Matrix<f32>>, lent: &mut Matrix<f32>) -> [Matrix<f32>; 2] {
        let mut own = Matrix::random(a.rows, a.cols, 3);
        #[gpu]
        for r in 0..own.rows {
            for c in 0..own.cols {
                own[r][c] = own[r][c] * 2.0 + a[r][c] + own.cols as f32;
            }
        }
        #[gpu]
        for r in 0..a.rows {
            lent.row_mut(r).fill(a[r].iter().sum());
            lent.set(r, 1, trace_from(&a, r));
            bump(lent, r, 1.0);
            bump(&mut own, r, 2.0);
        }
        #[gpu]
        for element in own.iter_mut() {
            *element = -*element;
        }
        [own, lent.clone()]
    }
    assert_twins!(run(Arc::new(Matrix::random(70, 9, 1)), &mut Matrix::random(70, 9, 2)));
}

#[gpu_fn]
impl<T: GpuType> Matrix<T> {
    fn get(&self, (r, c): (usize, usize)) -> Option<&T> {
        if r >= self.rows {
            return None;
        }
        if c < self.cols { Some(&self[(r, c)]) } else { None }
    }

    fn even_row_mut(&mut self, r: usize) -> Option<&mut [T]> {
        match r % 2 {
            1 => None,
            _ => Some(self.row_mut(r)),
        }
    }
}

#[device_test]
fn optional_references() {
    #[twin]
    #[gpu_use]
    fn run(a: &Matrix<f32>, mut out: Matrix<f32>) -> Vec<f32> {
        #[gpu]
        for r in 0..out.rows {
            if let Some(row) = out.even_row_mut(r) {
                for (c, element) in row.iter_mut().enumerate() {
                    *element = a.get((r, c)).copied().unwrap_or(9.0);
                }
            }
        }
        out.data
    }
    assert_twins!(run(&Matrix::random(20, 3, 1), Matrix::random(31, 5, 2)));
}

#[derive(Clone, Debug, GpuData)]
struct Life {
    cells: Matrix<u8>,
    next: Vec<u8>,
    births: u32,
}

#[gpu_fn]
impl Life {
    fn neighbours(&self, x: usize, y: usize) -> u8 {
        let Matrix { rows, cols, .. } = self.cells;
        let mut count = 0;
        for dy in [rows - 1, 0, 1] {
            for dx in [cols - 1, 0, 1] {
                count += self.cells[((y + dy) % rows, (x + dx) % cols)];
            }
        }
        count - self.cells[(y, x)]
    }
}

impl Life {
    #[twin]
    #[gpu_use]
    fn step(&mut self) {
        #[gpu]
        for y in 0..self.cells.rows {
            for x in 0..self.cells.cols {
                let (count, old) = (self.neighbours(x, y), self.cells[y][x]);
                let new = u8::from(count == 3 || (count == 2 && old == 1));
                self.next[y * self.cells.cols + x] = new;
                self.births += u32::from(new > old);
            }
        }
        std::mem::swap(&mut self.cells.data, &mut self.next);
    }
}

#[device_test]
fn a_method_reads_some_fields_while_the_loop_writes_others() {
    let data = random(40 * 52, 1, |r| (r % 2) as u8);
    let cells = Matrix { name: String::new(), rows: 40, cols: 52, data };
    let mut life = Life { cells, next: vec![0; 40 * 52], births: 0 };
    let mut twin = life.clone();
    for _ in 0..3 {
        life.step();
        twin.step_plain();
    }
    assert_same(&life, &twin);
}

#[twin]
#[gpu_use]
fn diffuse(mut now: Matrix<f32>, steps: usize) -> Vec<f32> {
    let mut next = now.clone();
    let (rows, cols) = (now.rows, now.cols);
    for _ in 0..steps {
        #[gpu]
        for r in 1..rows - 1 {
            for c in 1..cols - 1 {
                next[(r, c)] = now[(r - 1, c)].max(now[(r + 1, c)])
                    - now[(r, c - 1)].min(now[(r, c + 1)]).max(0.0);
            }
        }
        std::mem::swap(&mut now, &mut next);
    }
    now.data
}

#[device_test]
fn swapped_containers_stay_on_the_device() {
    #[gpu_use]
    fn flat(mut now: Vec<f32>, rows: usize, cols: usize, steps: usize) -> Vec<f32> {
        let mut next = now.clone();
        for _ in 0..steps {
            #[gpu]
            for r in 1..rows - 1 {
                for c in 1..cols - 1 {
                    let i = r * cols + c;
                    next[i] =
                        now[i - cols].max(now[i + cols]) - now[i - 1].min(now[i + 1]).max(0.0);
                }
            }
            std::mem::swap(&mut now, &mut next);
        }
        now
    }
    let start = Matrix::random(96, 128, 1);
    let stats = assert_twins!(diffuse(start.clone(), 21));
    assert!(stats.bytes_uploaded <= 2 * 4 * 96 * 128, "{stats:?}");
    assert_scheduled_alike(|| diffuse(start.clone(), 21), || flat(start.data.clone(), 96, 128, 21));
}

#[device_test]
fn an_own_len_sees_what_the_loops_wrote() {
    #[twin]
    #[gpu_use]
    fn run(mut m: Matrix<f32>) -> Vec<usize> {
        let mut counts = Vec::new();
        for _ in 0..3 {
            #[gpu]
            for r in 0..20 {
                m[(r, 0)] += 2.0;
            }
            counts.push(m.len());
        }
        counts
    }
    assert_twins!(run(Matrix::random(20, 3, 1)));
}

#[derive(GpuData)]
struct Resident(GpuVec<f32>, f32);

#[gpu_fn]
impl Resident {
    fn scale(&mut self, i: usize) {
        self.0[i] *= self.1;
    }
}

#[device_test]
fn a_gpu_vec_field_stays_on_the_device() {
    #[gpu_use]
    fn run(all: &mut Resident) {
        #[gpu]
        for i in 0..all.0.len() {
            all.scale(i);
        }
    }
    let start = whole_floats(1000, 1);
    let mut all = Resident(start.clone().into(), 2.0);
    run(&mut all);
    let (_, stats) = on_device(|| run(&mut all));
    assert_eq!((stats.bytes_uploaded, stats.bytes_downloaded), (0, 0));
    assert_eq!(all.0.into_vec(), start.iter().map(|x| x * 4.0).collect::<Vec<_>>());
}

#[derive(Clone, Copy, GpuData)]
struct Strided<'a> {
    data: &'a [f32],
    stride: usize,
}

#[gpu_fn]
impl Strided<'_> {
    fn nth_doubled(mut self, k: usize) -> f32 {
        self.stride *= 2;
        self.data[k * self.stride]
    }
}

#[device_test]
fn a_view_is_copied_into_a_helper() {
    #[twin]
    #[gpu_use]
    fn run(mut view: Strided) -> (Vec<f32>, usize) {
        view.stride += 1;
        let out = gpu!((0..100).map(|k| view.nth_doubled(k)).collect());
        (out, view.stride)
    }
    assert_twins!(run(Strided { data: &whole_floats(600, 1), stride: 2 }));
}

#[device_test]
fn an_index_out_of_bounds_panics_at_the_brackets() {
    let (a, b) = (Matrix::random(9, 8, 1), Matrix::random(7, 5, 2));
    assert_twins_panic!(product(&a, &b));
}

#[gpu_fn]
impl Matrix<f32> {
    #[track_caller]
    fn checked(&self, r: usize, kind: u8) -> f32 {
        match kind {
            0 => assert!(r < self.rows),
            1 => assert!(r < self.rows, "row {r} of {}", self.rows),
            2 => assert_ne!(r, self.rows),
            3 if r == self.rows => unreachable!("{}", r),
            4 if r == self.rows => todo!(),
            5 => (r..r + 1).for_each(|own| assert!(own < self.rows, "in a closure")),
            _ => {}
        }
        self[r][0]
    }
}

#[device_test]
fn track_caller_moves_a_helper_s_panics() {
    #[twin]
    #[gpu_use]
    fn run(m: &Matrix<f32>, kind: u8) -> Vec<f32> {
        gpu!((0..10).map(|r| m.checked(r, kind)).collect())
    }
    for kind in 0..7 {
        assert_twins_panic!(run(&Matrix::random(9, 2, 1), kind));
    }
}

#[test]
fn a_race_inside_a_container_runs_in_order() {
    #[twin]
    #[gpu_use]
    fn run(mut m: Matrix<f32>) -> Matrix<f32> {
        #[gpu]
        for r in 1..m.rows {
            m[(r, 0)] = m[(r - 1, 0)].min(3.0) + m[(r, 1)];
        }
        m
    }
    let (got, stats) = emu::measure(|| run(Matrix::random(300, 2, 1)));
    assert_same(&got, &plain!(run(Matrix::random(300, 2, 1))));
    assert_eq!((stats.host_runs, stats.dispatches), (1, 0));
}

#[test]
fn a_field_that_stays_on_the_host_is_named() {
    #[gpu_use]
    fn run(m: &Matrix<f32>) -> usize {
        gpu!((0..4).map(|k| k + m.name_length()).sum())
    }
    let m = Matrix::random(1, 1, 1);
    // With `EMU_DEVICE` set, a loop that cannot run there panics.
    match std::env::var_os("EMU_DEVICE") {
        Some(_) => assert!(panic_of(|| run(&m)).message.contains("it uses `m.name`")),
        None => assert_eq!(run(&m), 10),
    }
}

#[device_test]
fn a_container_in_a_future() {
    #[gpu_use]
    async fn run(mut m: Matrix<f32>) -> Vec<f32> {
        #[gpu]
        for r in 0..m.rows {
            m[(r, 1)] = 7.0;
        }
        m.data
    }
    fn sendable<F: Send>(future: F) -> F {
        future
    }
    let got = block_on(sendable(run(Matrix::random(50, 2, 1))));
    let want = whole_floats(100, 1).chunks(2).flat_map(|row| [row[0], 7.0]).collect::<Vec<_>>();
    assert_eq!(got, want);
}

#[test]
fn the_host_s_threads_share_a_loop_that_reads_a_container() {
    #[twin]
    #[gpu_use]
    fn run(m: &Matrix<f32>, out: &mut [f32]) -> Vec<f32> {
        #[gpu]
        for r in 0..m.rows {
            out[r] = trace_from(m, r);
        }
        out.to_vec()
    }
    let m = Matrix::random(500, 4, 1);
    let (got, shared) = emu::__private::sharing_eagerly(|| run(&m, &mut [0.0; 500]));
    assert_eq!((got, shared), (plain!(run(&m, &mut [0.0; 500])), 1));
}

/// Its `Index` is not that of the slice that it dereferences to.
#[derive(Debug, GpuData)]
struct Ring(Box<[u32]>);

impl std::ops::Deref for Ring {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0
    }
}

#[gpu_fn]
impl Index<usize> for Ring {
    type Output = u32;

    fn index(&self, i: usize) -> &u32 {
        &self.0[i % self.0.len()]
    }
}

#[device_test]
fn an_own_index_comes_before_deref() {
    #[twin]
    #[gpu_use]
    fn run(ring: &Ring) -> Vec<u32> {
        gpu!((0..50).map(|i| ring[i * 7]).collect())
    }
    assert_twins!(run(&Ring((0..9).collect())));
}
