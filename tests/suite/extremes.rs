//! Inner loops that pick one item, in each way that Rust has to say so.

use crate::schedules::under_every_schedule;
use crate::support::*;

const WIDTH: usize = 700;
const TEAM: &str = "a team shares";

/// A test that gives each `row` of some rows to an expression, and says whether a team shares that.
macro_rules! picks {
    ($($name:ident($row:ident: $ty:ty = $make:expr) -> $result:ty, $is_shared:literal { $($body:tt)* })*) => {$(
        #[test]
        fn $name() {
            #[twin]
            #[gpu_use]
            fn run(x: &[$ty], width: usize) -> String {
                let mut out = vec![<$result>::default(); 5];
                #[gpu]
                for r in 0..out.len() {
                    let $row = &x[r * width..][..width];
                    out[r] = { $($body)* };
                }
                format!("{out:?}")
            }

            let x = random(5 * WIDTH, 1, $make);
            for width in [0, 1, 2, 41] {
                assert_eq!(outcome(|| run(&x, width)), outcome(|| plain!(run(&x, width))));
            }
            let check = || _ = assert_twins!(run(&x, WIDTH));
            assert_eq!(explained(TEAM, check) > 0, $is_shared);
            under_every_schedule(check);
        }
    )*};
}

/// Few enough values that the best one comes many times.
fn tied(r: u32) -> i32 {
    [i32::MIN, -3, 0, 5, i32::MAX][r as usize % 5]
}

fn numbers(r: u32) -> f32 {
    [-0.0, 0.0, -1.5, f32::NEG_INFINITY][r as usize % 4]
}

fn with_nans(r: u32) -> f32 {
    [f32::NAN, -f32::NAN, numbers(r / 3)][r as usize % 3]
}

picks! {
    min_and_max(row: i32 = tied) -> (Option<i32>, i32), true {
        (row.iter().copied().min(), *row.iter().max().unwrap())
    }

    a_key_keeps_the_first_least_and_the_last_greatest(row: i32 = tied) -> [Option<usize>; 2], true {
        [(0..row.len()).min_by_key(|j| row[*j]), (0..row.len()).max_by_key(|j| row[*j] / 2)]
    }

    keys_that_all_equal_the_worst(row: u8 = |_| 255) -> Option<usize>, true {
        row.iter().enumerate().skip(1).min_by_key(|(_, v)| **v).map(|(j, _)| j)
    }

    total_orders(row: f32 = with_nans) -> [usize; 2], true {
        let least = row.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1));
        let reversed = (0..row.len()).rev().max_by(|a, b| row[*a].total_cmp(&row[*b]).reverse());
        [least.map_or(9999, |(j, _)| j), reversed.unwrap_or(9999)]
    }

    partial_orders_that_are_unwrapped(row: f32 = numbers) -> (usize, f32), true {
        row.iter().copied().enumerate().max_by(|a, b| a.1.partial_cmp(&b.1).unwrap()).unwrap()
    }

    a_fold_that_passes_over_nans(row: f32 = with_nans) -> (usize, f32), true {
        let all = row.iter().copied().enumerate();
        all.fold((9999, -2.0), |best, own| if own.1 >= best.1 { own } else { best })
    }

    an_index_of_the_best(row: f32 = with_nans) -> usize, true {
        let mut at = 0;
        for j in 1..row.len() {
            if row[at] < row[j] {
                at = j;
            }
        }
        at
    }

    reduce_by_an_operation(row: i32 = tied) -> Option<i32>, true {
        row.iter().copied().reduce(|a, b| a ^ b)
    }

    nans_that_win_keep_their_order(row: f32 = with_nans) -> usize, false {
        let order = |a: &f32, b: &f32| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
        row.iter().enumerate().max_by(|a, b| order(a.1, b.1)).map_or(0, |(j, _)| j)
    }

    so_do_two_different_keys(row: i32 = tied) -> Option<usize>, false {
        (0..row.len()).max_by(|a, b| (row[*a] / 2).cmp(&row[*b]))
    }

    and_a_key_that_changes_with_the_pass(row: i32 = tied) -> usize, false {
        let mut at = 0;
        for j in 0..row.len() {
            if row[j] ^ j as i32 > row[at] ^ j as i32 {
                at = j;
            }
        }
        at
    }
}

#[test]
fn a_nan_or_a_bad_first_index_panics_as_in_the_plain_loop() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], width: usize, first: usize) -> Vec<usize> {
        let mut out = vec![0; x.len() / width];
        #[gpu]
        for (own, row) in out.iter_mut().zip(x.chunks_exact(width)) {
            let mut at = first;
            for j in 0..row.len() {
                if row[j].partial_cmp(&row[at]).expect("no NaN").is_gt() {
                    at = j;
                }
            }
            *own = at;
        }
        out
    }

    let mut x = random(3 * WIDTH, 1, numbers);
    assert!(explained(TEAM, || _ = assert_twins!(run(&x, WIDTH, 9))) > 0);
    assert_twins_panic!(run(&x, WIDTH, WIDTH));
    for at in [2 * WIDTH + 9, WIDTH + 600] {
        x[at] = f32::NAN;
        assert_twins_panic!(run(&x, WIDTH, 9));
    }
}

#[test]
fn later_items_may_refer_to_other_data_than_the_first() {
    #[twin]
    #[gpu_use]
    fn run(a: &[i32], b: &[i32]) -> Vec<[i32; 2]> {
        const TABLE: [[i32; 2]; 3] = [[1, 10], [-2, 20], [0, 30]];
        let mut out = vec![[0; 2]; a.len()];
        #[gpu]
        for i in 0..out.len() {
            let row = (0..3).map(|k| &TABLE[k]).max_by_key(|row| row[0] * a[i]);
            let slice = (0..2).map(|k| if k == 0 { a } else { b }).max_by_key(|own| own[i]);
            out[i] = [row.unwrap()[1], slice.unwrap()[0]];
        }
        out
    }

    assert_twins!(run(&[3, -1, 0, 7], &[2, 5, 0, -7]));
}
