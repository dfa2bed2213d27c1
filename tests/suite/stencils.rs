//! Stencils that run in overlapping tiles: one after another, and over the steps of a host loop.

use crate::support::*;
use emu::__private::{Schedule, Settings, Tiling, device_with, dispatches, with_schedule};
use std::mem::swap;

/// Runs `check` with the region that Emu chooses, and with small ones that put tiles' edges
/// everywhere. Each time, it must give a number of dispatches that is at most `most`.
fn in_several_regions(most: u64, check: impl Fn() -> emu::Stats) {
    let run = || {
        let (stats, seen) = dispatches(&check);
        assert!(seen.iter().any(|dispatch| dispatch.explanation.contains("tiles overlap")));
        assert!(stats.dispatches <= most, "{stats:?}");
    };
    run();
    for (last, others, rounds) in [((16, 1), (2, 5), 1), ((4, 4), (4, 3), 2)] {
        let tiling = |(threads, adjacent)| Tiling { threads, adjacent, ..Tiling::ONE };
        let force = move |schedule: &mut Schedule| {
            schedule.axes.fill(tiling(others));
            *schedule.axes.last_mut().unwrap() = tiling(last);
            (schedule.rounds, schedule.peels) = (rounds, true);
        };
        with_schedule(force, run);
    }
}

#[twin]
#[gpu_use]
fn diffuse(
    mut u: Vec<u32>,
    mut v: Vec<u32>,
    sources: &[u32],
    width: usize,
    steps: u32,
) -> [Vec<u32>; 2] {
    for _ in 0..steps {
        #[gpu]
        for r in 1..u.len() / width - 1 {
            for c in 1..width - 1 {
                let i = r * width + c;
                v[i] = u[i - 1].rotate_left(1)
                    ^ u[i + 1].wrapping_mul(3)
                    ^ u[i - width] >> 1
                    ^ u[i + width + 1]
                    ^ sources[c];
            }
        }
        swap(&mut u, &mut v);
    }
    [u, v]
}

#[test]
fn a_time_loop_leaves_both_grids_and_their_borders_as_the_plain_one_does() {
    for (width, height, steps) in [(61, 43, 21), (9, 50, 20)] {
        let grid = |seed| random(width * height, seed, |r| r);
        in_several_regions(12, || assert_twins!(diffuse(grid(1), grid(2), &grid(3), width, steps)));
    }
}

#[test]
fn any_number_of_steps_comes_out_right() {
    let grid = |seed| random(12 * 11, seed, |r| r);
    for steps in (0..9).chain([20_000]) {
        let stats = assert_twins!(diffuse(grid(1), grid(2), &grid(3), 12, steps));
        assert!(stats.dispatches <= u64::from(steps.min(8 + steps / 4)), "{stats:?}");
    }
}

#[twin]
#[gpu_use]
fn wave(old: &mut GpuVec<u64>, now: &mut GpuVec<u64>, new: &mut GpuVec<u64>, steps: i32) {
    for _ in 1..=steps {
        swap(old, now);
        swap(now, new);
        #[gpu]
        for i in 0..now.len() {
            let left = if i > 0 { now[i - 1] } else { 7 };
            let right = if i + 1 < now.len() { now[i + 1] } else { 9 };
            new[i] = left.wrapping_mul(5) ^ right.rotate_left(33) ^ old[i];
        }
    }
}

#[test]
fn three_lines_rotate_and_guards_stand_in_for_borders() {
    let lines = || [1, 2, 3].map(|seed| GpuVec::from(random(1001, seed, u64::from)));
    in_several_regions(12, || {
        let ([mut a, mut b, mut c], [mut x, mut y, mut z]) = (lines(), lines());
        let (_, stats) = on_device(|| wave(&mut a, &mut b, &mut c, 26));
        plain!(wave(&mut x, &mut y, &mut z, 26));
        assert_eq!([a, b, c], [x, y, z]);
        stats
    });
}

#[twin]
#[gpu_use]
fn leapfrog(
    mut cells: Vec<(u8, i16)>,
    mut flux: Vec<bool>,
    side: usize,
    steps: usize,
) -> (Vec<(u8, i16)>, Vec<bool>) {
    for _ in 0..steps {
        #[gpu]
        for z in 0..side - 1 {
            for y in 0..side {
                for x in 0..side - 1 {
                    let i = (z * side + y) * side + x;
                    flux[i] ^= cells[i + 1].0 > cells[i + side * side].0;
                }
            }
        }
        #[gpu]
        for z in 1..side {
            for y in 1..side {
                for x in 0..side {
                    let i = (z * side + y) * side + x;
                    if flux[i - side] != flux[i - side * side] {
                        cells[i].0 = cells[i].0.wrapping_mul(5) ^ cells[i].1 as u8;
                    }
                }
            }
        }
    }
    (cells, flux)
}

#[test]
fn two_loops_update_each_other_in_place_in_three_dimensions() {
    let (side, len) = (11, 11 * 11 * 11);
    in_several_regions(12, || {
        assert_twins!(leapfrog(
            random(len, 1, |r| (r as u8, (r >> 8) as i16)),
            random(len, 2, |r| r % 2 == 0),
            side,
            11
        ))
    });
}

#[twin]
#[gpu_use]
fn separable(x: &[f32], out: &mut [f32], width: usize, margin: usize) {
    let height = x.len() / width;
    let mut across = vec![5.0; x.len()];
    #[gpu]
    for r in margin..height - margin {
        for c in 2..width - 2 {
            across[r * width + c] = (0..5).map(|k| x[r * width + c + k - 2]).sum();
        }
    }
    #[gpu]
    for r in 2..height - 2 {
        for c in 2..width - 2 {
            out[r * width + c] += (0..5).map(|k| across[(r + k - 2) * width + c]).sum::<f32>();
        }
    }
}

#[test]
fn a_stencil_of_a_stencil_is_one_dispatch() {
    // With a margin, the second loop reads cells that the first leaves as they were.
    for margin in [0, 1] {
        in_several_regions(1, || {
            let (x, mut got, mut want) =
                (whole_floats(37 * 45, 1), whole_floats(37 * 45, 2), whole_floats(37 * 45, 2));
            let ((_, stats), seen) =
                dispatches(|| on_device(|| separable(&x, &mut got, 37, margin)));
            plain!(separable(&x, &mut want, 37, margin));
            assert_same(&got, &want);
            assert_eq!(seen[0].wgsl.contains("> across_b"), margin > 0, "the temporary is stored");
            on_device(|| separable(&x, &mut got, 37, margin));
            stats
        });
    }
}

#[twin]
#[gpu_use]
fn smooth_twice(mut a: Vec<u32>, mut b: Vec<u32>) -> [Vec<u32>; 2] {
    #[gpu]
    for i in 1..a.len() - 1 {
        b[i] = a[i - 1] ^ a[i + 1] >> 1;
    }
    #[gpu]
    for i in 1..a.len() - 1 {
        a[i] = b[i - 1] ^ b[i + 1] >> 1;
    }
    [a, b]
}

#[twin]
#[gpu_use]
fn rows_that_wrap(mut u: Vec<u32>, mut v: Vec<u32>, width: usize) -> Vec<u32> {
    for _ in 0..9 {
        #[gpu]
        for r in 1..u.len() / width - 1 {
            for c in 0..width {
                v[r * width + c] = u[r * width + c - 1] ^ u[r * width + c + 1] >> 1;
            }
        }
        swap(&mut u, &mut v);
    }
    u
}

#[test]
fn stencils_stay_apart_where_tiles_would_race_or_cells_are_not_distinct() {
    let line = |seed| random(5000, seed, |r| r);
    assert_eq!(assert_twins!(smooth_twice(line(1), line(2))).dispatches, 2);
    assert_eq!(assert_twins!(rows_that_wrap(line(1), line(2), 100)).dispatches, 9);
}

/// One loop's rows and columns, and how far its store and two loads lie from its own cell.
type Shape = (usize, usize, usize, usize, [isize; 3]);

#[twin]
#[gpu_use]
fn any_shape(
    mut u: Vec<u32>,
    mut v: Vec<u32>,
    width: usize,
    [p, q]: [Shape; 2],
    steps: u32,
) -> [Vec<u32>; 2] {
    let ((top, bottom, left, right, [to, a, b]), (high, low, first, last, [at, d, e])) = (p, q);
    for _ in 0..steps {
        #[gpu]
        for r in top..bottom {
            for c in left..right {
                let i = (r * width + c) as isize;
                v[(i + to) as usize] =
                    u[(i + a) as usize].wrapping_mul(3) ^ u[(i + b) as usize] >> 1;
            }
        }
        #[gpu]
        for r in high..low {
            for c in first..last {
                let i = (r * width + c) as isize;
                u[(i + at) as usize] ^=
                    v[(i + d) as usize].wrapping_mul(5) ^ v[(i + e) as usize] >> 1;
            }
        }
        swap(&mut u, &mut v);
    }
    [u, v]
}

#[test]
fn random_bounds_and_offsets_come_out_right_whether_or_not_they_overlap() {
    let overlapped = (0..24).filter(|seed| {
        let mut numbers = random(32, *seed, |r| r as usize).into_iter();
        let mut below = |limit: usize| numbers.next().unwrap() % limit;
        let (width, height) = (20 + below(60), 12 + below(50));
        let shapes = [(); 2].map(|()| {
            let mut offsets =
                [(); 3].map(|()| (below(3) * width + below(5)) as isize - width as isize - 2);
            offsets[0] *= isize::from(below(6) == 0);
            (2 + below(3), height - 2 - below(3), 1 + below(4), width - 1 - below(4), offsets)
        });
        let (grid, steps) = (|seed| random(width * height, seed, |r| r), [1, 9, 14][below(3)]);
        assert_twins!(any_shape(grid(1), grid(2), width, shapes, steps)).dispatches
            < 2 * u64::from(steps)
    });
    assert!(overlapped.count() > 0);
}

/// Runs `check` with stencils in small overlapping tiles wherever that is legal.
fn overlapping<T>(check: impl FnOnce() -> T) -> T {
    let force = |schedule: &mut Schedule| {
        schedule.axes.fill(Tiling { threads: 32, ..Tiling::ONE });
        schedule.rounds = 2;
    };
    with_schedule(force, check)
}

#[gpu_fn(associative)]
fn checked_sum(a: u32, b: u32) -> u32 {
    assert!(a != 20, "twenty");
    a.wrapping_add(b)
}

#[twin]
#[gpu_use]
fn sums_of_neighbours(mut u: Vec<u32>, mut v: Vec<u32>, steps: u32) -> Vec<u32> {
    for _ in 0..steps {
        #[gpu]
        for i in 1..u.len() {
            v[i] = checked_sum(u[i], u[i - 1].min(1));
        }
        swap(&mut u, &mut v);
    }
    u
}

#[test]
fn a_check_in_an_associative_function_keeps_steps_apart() {
    overlapping(|| {
        assert_eq!(assert_twins!(sums_of_neighbours(vec![1; 99], vec![1; 99], 9)).dispatches, 9);
        assert_twins_panic!(sums_of_neighbours(vec![1; 99], vec![1; 99], 30));
    });
}

#[twin]
#[gpu_use]
fn churns(mut u: Vec<u32>, mut v: Vec<u32>, passes: u32) -> Vec<u32> {
    for _ in 0..5 {
        #[gpu]
        for i in 1..u.len() {
            let mut own = u[i - 1];
            for k in 0..passes {
                own = (own ^ k).wrapping_mul(2_654_435_761).rotate_left(5);
            }
            v[i] = own;
        }
        swap(&mut u, &mut v);
    }
    u
}

#[test]
fn long_steps_are_split_and_not_joined() {
    let device = device_with(Settings { max_work: Some(1 << 23), ..Settings::default() }, true);
    let line = |seed| random(40_000, seed, |r| r);
    let [short, long] = [1, 40].map(|passes| {
        overlapping(|| device.install(|| assert_twins!(churns(line(1), line(2), passes))))
    });
    assert!(short.dispatches < 5 && long.dispatches >= 10, "{short:?} {long:?}");
}

#[twin]
#[gpu_use]
fn counted(mut u: Vec<u32>, mut v: Vec<u32>, step: u32) -> Vec<u32> {
    #[gpu]
    for i in 0..u.len() {
        u[i] ^= step;
    }
    for step in 0..9u32 {
        #[gpu]
        for i in 1..u.len() {
            v[i] = u[i - 1].rotate_left(1) ^ step;
        }
        swap(&mut u, &mut v);
    }
    #[gpu]
    for i in 0..u.len() {
        u[i] = u[i].wrapping_add(step);
    }
    u
}

#[test]
fn a_stencil_sees_the_number_of_each_step() {
    overlapping(|| assert_twins!(counted(random(99, 1, |r| r), random(99, 2, |r| r), 77)));
}

#[twin]
#[gpu_use]
fn in_views<'a>(mut u: emu::GpuSliceMut<'a, u8>, mut v: emu::GpuSliceMut<'a, u8>) {
    for _ in 0..9 {
        #[gpu]
        for i in 3..u.len() - 20 {
            v[i] = u[i - 1].rotate_left(1) ^ u[i + 2];
        }
        swap(&mut u, &mut v);
    }
}

#[test]
fn steps_run_in_views_that_start_anywhere() {
    for (first, second) in [(35, 51), (35, 2)] {
        let lines = || [1, 2].map(|seed| GpuVec::from(random(400, seed, |r| r as u8)));
        let ([mut a, mut b], [mut x, mut y]) = (lines(), lines());
        let (one, other) = (first..first + 301, second..second + 301);
        overlapping(|| {
            on_device(|| in_views(a.slice_mut(one.clone()), b.slice_mut(other.clone())))
        });
        plain!(in_views(x.slice_mut(one), y.slice_mut(other)));
        assert_eq!([a, b], [x, y]);
    }
}

#[test]
fn steps_run_on_grids_that_share_a_buffer() {
    let packing = device_with(Settings { max_buffers: 4, ..Settings::default() }, true);
    let grid = |seed| random(23 * 19, seed, |r| r);
    packing.install(|| {
        in_several_regions(12, || assert_twins!(diffuse(grid(1), grid(2), &grid(3), 23, 13)))
    });
}

#[twin]
#[gpu_use]
async fn awaited(mut u: Vec<u32>, mut v: Vec<u32>) -> [Vec<u32>; 2] {
    for _ in 0..11 {
        #[gpu]
        for i in 1..u.len() {
            v[i] = u[i - 1] ^ u[i] >> 1;
        }
        swap(&mut u, &mut v);
    }
    [u, v]
}

#[test]
fn a_future_runs_several_steps_at_once() {
    let line = |seed| random(99, seed, |r| r);
    in_several_regions(10, || {
        let (got, stats) = on_device(|| block_on(awaited(line(1), line(2))));
        assert_eq!(got, block_on(plain!(awaited(line(1), line(2)))));
        stats
    });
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

#[test]
fn a_stencil_may_use_an_associative_operation() {
    #[gpu_fn(associative)]
    fn merged(a: u32, b: u32) -> u32 {
        a.wrapping_add(b).wrapping_add(a.wrapping_mul(b))
    }

    #[twin]
    #[gpu_use]
    fn run(mut a: Vec<u32>, mut b: Vec<u32>) -> Vec<u32> {
        for _ in 0..9 {
            #[gpu]
            for i in 1..a.len() - 1 {
                b[i] = merged(a[i - 1], a[i + 1]);
            }
            swap(&mut a, &mut b);
        }
        a
    }

    let [a, b] = [1, 2].map(|seed| random(700, seed, |r| r));
    in_several_regions(9, || {
        let (got, stats) = on_device(|| run(a.clone(), b.clone()));
        assert_same(&got, &plain!(run(a.clone(), b.clone())));
        stats
    });
}
