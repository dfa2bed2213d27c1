//! Inner loops that end early, in so few iterations that threads share them.

use crate::support::*;
use crate::transformations::assert_chosen;

const SOUGHT: &str = "an inner search looks at every pass";

#[twin]
#[gpu_use]
fn searched_rows(x: &[u32], width: usize) -> Vec<(Option<usize>, bool, u32)> {
    let mut out = vec![(None, false, 7); x.len() / width];
    #[gpu]
    'rows: for (own, row) in out.iter_mut().zip(x.chunks_exact(width)) {
        own.0 = row.iter().position(|v| *v == 0);
        own.1 = row.iter().all(|v| *v as f32 * 0.5 + 1.0 > 1.75);
        for c in 1..width {
            if row[c] % 2 == 0 {
                continue;
            }
            if row[c] == 3 {
                own.2 = row[c - 1];
                continue 'rows;
            }
        }
        own.2 = 0;
    }
    out
}

#[test]
fn threads_share_the_searches_of_a_few_long_rows() {
    for (rows, width, rarity) in [(101, 1000, 900), (2, 20_001, 9000), (40, 300, 2)] {
        let x = random(rows * width, 1, |r| r % rarity);
        assert_chosen(SOUGHT, || assert_twins!(searched_rows(&x, width)));
    }
}

#[twin]
#[gpu_use]
fn counted_searches(x: &[u32], width: usize) -> Vec<(Option<usize>, u8, usize)> {
    let mut out = vec![(None, 0, 0); x.len() / width];
    #[gpu]
    for (own, row) in out.iter_mut().zip(x.chunks_exact(width)) {
        let mut count = 7u8;
        for v in row {
            count = count.wrapping_add(3);
            if *v == 1 {
                break;
            }
            count = count.wrapping_sub(1);
        }
        let mut at = 2;
        while at < width {
            if row[at] == 2 {
                break;
            }
            at += 1;
        }
        *own = (row.iter().position(|v| *v == 0), count, at);
    }
    out
}

#[test]
fn a_count_of_the_passes_does_not_keep_a_search_in_order() {
    let x = random(101 * 1000, 1, |r| r % 900);
    let seen = assert_chosen(SOUGHT, || assert_twins!(counted_searches(&x, 1000)));
    assert!(!seen[0].wgsl.contains("var left"), "a loop still ends early");
}

#[twin]
#[gpu_use]
fn first_in_grid(x: &[u32], width: usize, wanted: u32) -> Option<(usize, usize)> {
    let mut found = None;
    #[gpu]
    'all: for r in 0..x.len() / width {
        for c in 0..width {
            if x[r * width + c] == wanted {
                found = Some((r, c));
                break 'all;
            }
        }
    }
    found
}

#[test]
fn a_search_of_a_grid_finds_the_first_cell() {
    let x = random(300 * 501, 1, |r| r % 50_000);
    for wanted in [x[0], x[500], x[70_000], x[x.len() - 1], 50_000] {
        assert_chosen(SOUGHT, || assert_twins!(first_in_grid(&x, 501, wanted)));
    }
}

#[twin]
#[gpu_use]
fn first_flagged(keys: &[u32], flags: &[bool]) -> Vec<Option<usize>> {
    gpu!(keys.chunks(1000).map(|row| row.iter().position(|key| flags[*key as usize])).collect())
}

#[device_test]
fn what_lies_past_the_end_of_a_search_cannot_panic() {
    let mut keys = vec![0; 20_000];
    keys.chunks_mut(1000).for_each(|row| (row[600], row[601]) = (1, 9));
    assert_twins!(first_flagged(&keys, &[false, true]));
    keys[7500] = 5;
    assert_twins_panic!(first_flagged(&keys, &[false, true]));
}

#[twin]
#[gpu_use]
fn first_outliers(x: &[f32], width: usize, mean: f32) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    #[gpu]
    for (r, row) in x.chunks_exact(width).enumerate() {
        for c in 0..width {
            if (row[c] - mean).abs() > 4.5 {
                found.push((r, c));
                break;
            }
        }
    }
    found
}

#[test]
fn a_float_search_that_pushes_is_sought_once() {
    let x = whole_floats(100 * 600, 1);
    assert_twins!(first_outliers(&x, 600, 1.0));
}

#[twin]
#[gpu_use]
fn offsets_of_outliers(x: &[f32], width: usize) -> Vec<u32> {
    let (mut ends, mut end) = (vec![0; x.len() / width], 0u32);
    #[gpu]
    for r in 0..ends.len() {
        for c in 0..width {
            if x[r * width + c] * 0.5 > 1.75 {
                end = end.wrapping_add(c as u32);
                break;
            }
        }
        ends[r] = end;
    }
    ends
}

#[test]
fn a_float_search_that_adds_to_a_scan_is_sought_once() {
    let x = whole_floats(100 * 600, 1);
    assert_twins!(offsets_of_outliers(&x, 600));
}

#[gpu_fn(associative)]
fn sum_unless_twenty(a: u32, b: u32) -> u32 {
    assert!(a != 20, "twenty");
    a.wrapping_add(b)
}

#[twin]
#[gpu_use]
fn first_that_makes_five(x: &[u32], width: usize) -> Vec<usize> {
    let mut out = vec![0; x.len() / width];
    #[gpu]
    for r in 0..out.len() {
        for c in 0..width {
            if sum_unless_twenty(x[r * width + c], 1) == 5 {
                out[r] = c;
                break;
            }
        }
    }
    out
}

#[test]
fn an_associative_function_is_not_called_past_the_end_of_a_search() {
    let mut x = vec![0; 50 * 1000];
    x.chunks_mut(1000).for_each(|row| (row[600], row[700]) = (4, 20));
    assert_twins!(first_that_makes_five(&x, 1000));
}

#[twin]
#[gpu_use]
fn ends_before_a_stop(x: &[u32], width: usize) -> Vec<u32> {
    let (mut ends, mut end) = (vec![0; x.len() / width], 0u32);
    #[gpu]
    for r in 0..ends.len() {
        let mut at = 0u32;
        for c in 0..width {
            let v = x[r * width + c];
            if v == 1 {
                at = c as u32;
                break;
            }
            if v > 10 {
                if v > 20 {
                    let rest = v % 5;
                    if rest != 0 {
                        continue;
                    }
                }
                break;
            }
        }
        end = end.wrapping_add(at);
        ends[r] = end;
    }
    ends
}

#[test]
fn a_later_break_does_not_hide_an_earlier_hit() {
    let mut x = vec![0; 50 * 1000];
    x.chunks_mut(1000).for_each(|row| (row[100], row[300], row[700]) = (21, 1, 15));
    assert_twins!(ends_before_a_stop(&x, 1000));
}
