//! Nested loops, and those whose writes lie among each other.

use super::mixed;
use crate::support::*;
use emu::__private::sharing_eagerly;

shared!(6, writes_that_lie_among_each_other_are_shared(x) -> ([Vec<u32>; 5], Vec<[(u8, f32); 2]>) {
    let [mut a, mut b, mut c, mut d, mut e] = [(); 5].map(|()| x.to_vec());
    let (mut pairs, width, height) = (vec![[(1, 0.5); 2]; 600], 30, 20);
    #[gpu]
    for r in 0..height {
        for column in 0..width {
            a[column * height + r] = x[r * width + column];
        }
    }
    #[gpu]
    for i in 0..x.len() {
        let at = i % width * height + i / width;
        b[at] = x[i] / 2 + b[at] * 3;
    }
    #[gpu]
    for column in 0..width {
        for r in 1..height {
            c[r * width + column] += c[(r - 1) * width + column];
        }
    }
    #[gpu]
    for i in (0..x.len()).rev() {
        d[i] = d[i].min(x[599 - i]);
    }
    #[gpu]
    for i in 0..200 {
        let old = e[i];
        e[i] = e[200 + i];
        e[200 + i] = if e[400 + i] > 500 { old } else { mixed(x, i, e[400 + i]) };
        a[i] += 1;
    }
    #[gpu]
    for (i, own) in x.iter().enumerate() {
        pairs[599 - i][i % 2].1 += *own as f32 + f32::from(pairs[599 - i][0].0);
    }
    ([a, b, c, d, e], pairs)
});

#[twin]
#[gpu_use]
fn turn(x: &[u32], y: &mut [u32], width: usize, stride: usize) {
    #[gpu]
    for r in 0..x.len() / width {
        for c in 0..width {
            y[c * stride + r] = 1000 / x[r * width + c];
        }
    }
}

#[test]
fn a_transpose_is_shared_only_if_its_columns_are_apart_and_in_bounds() {
    let mut x = random(600, 1, |r| 1 + r % 9);
    for (stride, loops) in [(1, 0), (19, 0), (20, 1), (21, 1)] {
        let (mut got, mut want) = ([7; 630], [7; 630]);
        plain!(turn(&x, &mut want, 30, stride));
        assert_eq!((sharing_eagerly(|| turn(&x, &mut got, 30, stride)).1, got), (loops, want));
    }
    let both = |x: &[u32], stride| {
        let (got, loops) = sharing_eagerly(|| panic_of(|| turn(x, &mut [0; 630], 30, stride)));
        assert_eq!(got, panic_of(|| plain!(turn(x, &mut [0; 630], 30, stride))));
        loops
    };
    assert_eq!(both(&x, 22), 0);
    x[400] = 0;
    assert_eq!(both(&x, 20), 1);
}

#[twin]
#[gpu_use]
fn weave(y: &mut [u32], [trips, rows, lanes]: [usize; 3], [first, step, pitch]: [isize; 3]) {
    #[gpu]
    for k in 0..trips {
        for r in 0..rows {
            for lane in 0..lanes {
                let at = (first + k as isize * step + r as isize * pitch) as usize + lane;
                y[at] = y[at] % 1000 * 3 + k as u32;
            }
        }
    }
}

#[twin]
#[gpu_use]
fn weave_flat(y: &mut [u32], [skipped, width]: [usize; 2], [first, across, along]: [isize; 3]) {
    #[gpu]
    for i in skipped..30 {
        let at = (first + (i / width) as isize * across + (i % width) as isize * along) as usize;
        y[at] = y[at] % 1000 * 3 + i as u32;
    }
}

#[test]
fn every_element_of_a_spread_slice_goes_to_the_thread_that_indexes_it() {
    let (mut nested, mut flat) = (0, 0);
    let strides = [-31, -30, -20, -10, -9, -6, -3, -2, -1, 1, 2, 3, 5, 6, 10, 11, 20, 29, 30];
    for (a, b) in strides.into_iter().flat_map(|a| strides.map(|b| (a, b))) {
        for own in 1..4 {
            let (mut got, mut want) = ([1; 1200], [1; 1200]);
            nested += sharing_eagerly(|| weave(&mut got, [10, 4, own], [600, a, b])).1;
            plain!(weave(&mut want, [10, 4, own], [600, a, b]));
            flat += sharing_eagerly(|| weave_flat(&mut got, [own - 1, 5], [600, a, b])).1;
            plain!(weave_flat(&mut want, [own - 1, 5], [600, a, b]));
            assert_eq!(got, want);
        }
    }
    assert!(nested > 250 && flat > 150, "only {nested} and {flat} were shared");
}

#[twin]
#[gpu_use]
fn turn_by_bytes(y: &mut [u32; 256], stride: u8) {
    let y = &mut y[..];
    #[gpu]
    for r in 0..10u8 {
        for c in 0..20u8 {
            y[usize::from(c * stride + r)] = u32::from(r);
        }
    }
}

/// A build may have `debug_assertions` and still wrap, and then two of these iterations meet.
#[test]
fn an_index_that_only_an_overflow_check_keeps_apart_is_not_shared() {
    for (stride, loops) in [(12, 1), (32, 0)] {
        let turned = |turn: fn(&mut [u32; 256], u8)| {
            std::panic::catch_unwind(|| {
                let mut y = [77; 256];
                turn(&mut y, stride);
                y
            })
            .ok()
        };
        let want = turned(plain!(turn_by_bytes));
        assert_eq!(sharing_eagerly(|| turned(turn_by_bytes)), (want, loops));
    }
}

#[twin]
#[gpu_use]
fn batches(x: &[u32], [batch, planes, rows, width]: [usize; 4]) -> ([Vec<u32>; 3], (u32, usize)) {
    let [mut ordered, mut flipped, mut hashes] = [(); 3].map(|()| x.to_vec());
    let (mut best, mut at) = (0, 0);
    #[gpu]
    for b in 0..batch {
        for plane in 0..planes {
            let first = (b * planes + plane) * rows;
            for r in 1..rows {
                for c in 0..=width - 1 {
                    let i = (first + r) * width + c;
                    ordered[i] += x[i - width];
                    if x[i] % 10 >= best {
                        (best, at) = (x[i] % 10, i);
                    }
                }
            }
        }
    }
    #[gpu]
    for b in 0..batch * planes {
        for r in 0..rows {
            for c in 0..width {
                flipped[(b * rows + r) * width + width - 1 - c] += x[c];
            }
        }
    }
    #[gpu]
    for b in 0..batch * planes {
        for i in 0..rows * width {
            hashes[b] = hashes[b] % 1000 * 31 + x[i];
        }
    }
    ([ordered, flipped, hashes], (best, at))
}

#[test]
fn a_nest_with_few_outer_iterations_shares_its_inner_ones() {
    let x = random(600, 1, |r| r % 1000);
    for (shape, loops) in
        [([1, 1, 2, 300], 2), ([1, 3, 10, 20], 3), ([2, 3, 4, 25], 3), ([300, 1, 2, 1], 3)]
    {
        assert_eq!(sharing_eagerly(|| batches(&x, shape)), (plain!(batches(&x, shape)), loops));
    }
}

shared!(2, inner_loops_that_vary_in_length_run_whole(x) -> (u32, Vec<u32>) {
    let (mut hash, mut y) = (0, x.to_vec());
    #[gpu]
    for a in 0..4 {

        for b in 0..x[a] as usize % 9 + 1 {
            hash ^= x[b] << a;
        }
    }
    #[gpu]
    for a in 0..5 {
        for b in 0..1 + a * a % 7 {
            for c in b..9 + a {
                y[a * 100 + b * 7 + c] += 1;
            }
        }
    }
    (hash, y)
});

#[test]
fn tiles_raise_the_earliest_row_s_panic() {
    #[twin]
    #[gpu_use]
    fn checked_turn(x: &[u32], y: &mut [u32], width: usize) {
        #[gpu]
        for r in 0..x.len() / width {
            let scale = 100 / x[r * width];
            for c in 0..width {
                assert!(x[r * width + c] < 10, "at {r}, {c}");
                y[c * (x.len() / width) + r] = scale * x[r * width + c];
            }
        }
    }
    let (mut x, mut got, mut want) =
        (random(300_000, 1, |r| 1 + r % 9), [0; 300_000].to_vec(), [0; 300_000].to_vec());
    assert_eq!(sharing_eagerly(|| checked_turn(&x, &mut got, 100)).1, 1);
    plain!(checked_turn(&x, &mut want, 100));
    assert_eq!(got, want);
    for (at, value) in [(700, 0), (605, 10), (699, 11), (598, 12)] {
        x[at] = value;
        let panic = on_threads(|| panic_of(|| checked_turn(&x, &mut got, 100)));
        assert_eq!(panic, panic_of(|| plain!(checked_turn(&x, &mut want, 100))));
    }
}
