//! The feature `ndarray`.

use crate::support::*;
use ndarray::prelude::*;

fn grid(rows: usize, cols: usize, seed: u32) -> Array2<f32> {
    Array2::from_shape_vec((rows, cols), whole_floats(rows * cols, seed)).unwrap()
}

#[twin]
#[gpu_use]
fn mix(from: ArrayView2<f32>, mut to: ArrayViewMut2<f32>) {
    #[gpu]
    for i in 1..to.nrows() {
        for j in 0..to.ncols() {
            to[[i, j]] = 2.0 * to[(i, j)] + from[[i - 1, j]] + from.row(i)[j];
        }
    }
}

#[device_test]
fn views_of_any_stride_write_only_their_own_elements() {
    let (from, row) = (grid(90, 90, 1), grid(1, 21, 2));
    let sources = [
        from.slice(s![..30, ..21]),
        from.slice(s![..;-3, 2..44;2]),
        from.slice(s![5..26, 7..37]).reversed_axes(),
        row.broadcast((30, 21)).unwrap(),
    ];
    let targets: [fn(&mut Array2<f32>) -> ArrayViewMut2<f32>; 4] = [
        |all| all.slice_mut(s![3..33, 4..25]),
        |all| all.slice_mut(s![..21, 1..61;-2]).reversed_axes(),
        |all| all.slice_mut(s![..0, ..;2]),
        |all| all.view_mut().into_shape_with_order((200, 21)).unwrap().slice_move(s![9..39, ..]),
    ];
    for (source, target) in sources.iter().flat_map(|source| targets.map(|own| (source, own))) {
        let (mut got, mut want) = (grid(60, 70, 3), grid(60, 70, 3));
        mix(source.view(), target(&mut got));
        plain!(mix(source.view(), target(&mut want)));
        assert_eq!(got, want);
    }
}

#[test]
fn a_stencil_is_scheduled_as_on_flat_slices() {
    #[gpu_use]
    fn arrays(mut now: Array2<f32>) -> Vec<f32> {
        let (mut next, (rows, cols)) = (now.clone(), now.dim());
        for _ in 0..20 {
            #[gpu]
            for i in 1..rows - 1 {
                for j in 1..cols - 1 {
                    next[[i, j]] = now[[i - 1, j]].max(now[[i + 1, j]]) - now[[i, j + 1]].max(0.0);
                }
            }
            std::mem::swap(&mut now, &mut next);
        }
        now.into_iter().collect()
    }
    #[gpu_use]
    fn flat(mut now: Vec<f32>, rows: usize, cols: usize) -> Vec<f32> {
        let mut next = now.clone();
        for _ in 0..20 {
            #[gpu]
            for i in 1..rows - 1 {
                for j in 1..cols - 1 {
                    let at = i * cols + j;
                    next[at] = now[at - cols].max(now[at + cols]) - now[at + 1].max(0.0);
                }
            }
            std::mem::swap(&mut now, &mut next);
        }
        now
    }
    let start = whole_floats(96 * 128, 1);
    assert_scheduled_alike(|| arrays(grid(96, 128, 1)), || flat(start, 96, 128));
}

#[gpu_fn]
fn corner(a: &ArrayRef2<f32>) -> f32 {
    a[[a.dim().0 - 1, a.shape()[1] - 1]] + a.len() as f32
}

#[device_test]
fn rows_and_iterators() {
    #[twin]
    #[gpu_use]
    fn run(a: &ArrayRef2<f32>, mut b: Array2<f32>) -> (Array2<f32>, Array1<f32>, f32) {
        let mut sums = Array1::zeros(a.nrows());
        #[gpu]
        for (r, row) in a.outer_iter().enumerate() {
            sums[r] = row.sum() + row.iter().zip(a.row(0).iter()).map(|(x, y)| x * y).sum::<f32>();
            b.row_mut(r)[1] = corner(a);
        }
        #[gpu]
        for ((i, j), element) in b.indexed_iter_mut() {
            *element += a[[i, j]] * j as f32;
        }
        #[gpu]
        for mut row in b.outer_iter_mut().step_by(3) {
            row.fill(1.0);
        }
        #[gpu]
        for element in b.iter_mut() {
            *element -= 1.0;
        }
        #[gpu]
        for element in &mut b {
            for other in a.row(2) {
                *element += other;
            }
        }
        let diagonal = gpu!(b.indexed_iter().filter(|((i, j), _)| i == j).map(|(_, x)| *x).sum());
        (b.as_standard_layout().to_owned(), sums, diagonal)
    }
    assert_twins!(run(&grid(30, 17, 1), grid(17, 30, 2).reversed_axes()));
}

#[device_test]
fn three_axes_and_a_field() {
    #[derive(GpuData)]
    struct Volume {
        cells: Array3<u8>,
    }
    #[gpu_fn]
    impl Volume {
        fn at(&self, i: usize, j: usize, k: usize) -> u32 {
            self.cells[(i, j, k)].into()
        }
    }
    #[twin]
    #[gpu_use]
    fn run(volume: &Volume) -> Vec<u32> {
        gpu!((0..5).map(|j| volume.at(2, j, 1) * 256 + volume.at(6, 4, j % 3)).collect())
    }
    let cells = Array::from_shape_vec((3, 7, 5), random(105, 1, |r| r as u8)).unwrap();
    let volume = Volume { cells: cells.permuted_axes([1, 2, 0]) };
    assert_twins!(run(&volume));
}

#[device_test]
fn each_axis_is_checked() {
    let (from, mut to) = (grid(9, 4, 1), grid(8, 5, 2));
    let got = panic_of(|| mix(from.view(), to.view_mut()));
    let want = panic_of(|| plain!(mix(from.view(), to.view_mut())));
    assert_eq!(got.message, "ndarray: index out of bounds");
    assert_eq!((got.file, got.line), (want.file, want.line));
}

#[device_test]
fn large_strided_arrays_move_in_blocks() {
    #[twin]
    #[gpu_use]
    fn run(mut whole: ndarray::Array3<u32>, skipped: usize) -> ndarray::Array3<u32> {
        let cropped = whole.slice_mut(ndarray::s![1.., ..;-2, 3..]);
        let mut view = cropped.permuted_axes([2, 0, 1]);
        let (planes, rows, columns) = view.dim();
        #[gpu]
        for p in skipped..planes {
            for r in skipped..rows {
                for c in skipped..columns - skipped {
                    view[[p, r, c]] ^= (p * 1000 + r * 31 + c) as u32;
                }
            }
        }
        whole
    }
    for shape in [(301, 601, 6), (5, 9, 20_003)] {
        let values = random(shape.0 * shape.1 * shape.2, 1, |r| r);
        let whole = ndarray::Array3::from_shape_vec(shape, values).unwrap();
        assert!([0, 1].iter().all(|k| run(whole.clone(), *k) == plain!(run(whole.clone(), *k))));
    }
}

#[device_test]
fn the_device_puts_large_arrays_in_order_whatever_their_elements() {
    #[twin]
    #[gpu_use]
    fn run<T: GpuType>(values: Vec<T>, order: [usize; 3], rows: std::ops::Range<usize>) -> Vec<T> {
        let whole = Array3::from_shape_vec((41, 83, 101), values).unwrap();
        let (from, mut to) =
            (whole.view().permuted_axes(order), whole.clone().permuted_axes(order));
        let (_, height, width) = from.dim();
        #[gpu]
        for p in rows.start..rows.end {
            for r in 0..height {
                for c in 0..width {
                    to[[p, r, c]] = from[[p, height - 1 - r, (c + 1) % width]];
                }
            }
        }
        to.into_raw_vec_and_offset().0
    }
    const LEN: usize = 41 * 83 * 101;
    for (order, rows) in [([2, 1, 0], 0..101), ([1, 2, 0], 3..70), ([2, 0, 1], 9..10)] {
        assert_twins!(run(random(LEN, 1, |r| r as u8), order, rows.clone()));
        assert_twins!(run(
            random(LEN, 2, |r| [r as u16, 7, (r >> 16) as u16]),
            order,
            rows.clone()
        ));
        assert_twins!(run(random(LEN, 3, |r| u64::from(r) << 9), order, rows.clone()));
    }
}
