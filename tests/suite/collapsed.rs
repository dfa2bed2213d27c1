//! Nests of inner loops that become one loop.

use crate::schedules::under_every_schedule;
use crate::support::*;

const COLLAPSED: &str = "nested inner loops are one";

/// Takes each channel's first peak and its sum from `[batch, channels, height, width]` elements, in rows
/// of `pitch`.
#[twin]
#[gpu_use]
fn centre(x: &[f32], shape: [usize; 4], pitch: usize) -> (Vec<f32>, Vec<[usize; 3]>) {
    let [batch, channels, height, width] = shape;
    let (mut out, mut peaks) = (vec![0.5; x.len()], vec![[0; 3]; channels]);
    #[gpu]
    for channel in 0..channels {
        let (mut sum, mut best, mut at) = (0.0, f32::MIN, [0; 3]);
        for image in 0..batch {
            let top = (image * channels + channel) * height;
            for r in 0..height {
                for c in 1..=width {
                    let value = x[(top + r) * pitch + c - 1];
                    sum += value;
                    if value > best {
                        (best, at) = (value, [image, r, c]);
                    }
                }
            }
        }
        for image in 0..batch {
            for r in 0..height {
                for c in 0..width {
                    let place = ((image * channels + channel) * height + r) * pitch + c;
                    out[place] = x[place] - sum;
                }
            }
        }
        peaks[channel] = at;
    }
    (out, peaks)
}

#[test]
fn a_team_shares_all_the_passes_of_a_nest() {
    for (shape, pitch) in [([3, 5, 7, 33], 33), ([2, 70, 9, 20], 23), ([40, 3, 1, 8], 8)] {
        let x = whole_floats(shape[..3].iter().product::<usize>() * pitch, 1);
        assert!(explained(COLLAPSED, || _ = assert_twins!(centre(&x, shape, pitch))) > 0);
    }
    let x = whole_floats(3 * 5 * 7 * 19, 2);
    under_every_schedule(|| _ = assert_twins!(centre(&x, [3, 5, 7, 17], 19)));
    assert_twins!(centre(&x, [3, 5, 0, 17], 19));
}

#[test]
fn a_collapsed_nest_panics_at_its_first_bad_index() {
    let x = whole_floats(3 * 5 * 7 * 33 - 40, 1);
    assert_twins_panic!(centre(&x, [3, 5, 7, 33], 33));
}

#[test]
fn a_few_large_planes_are_summed_in_stretches() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], height: i32, width: usize) -> [f32; 3] {
        let mut sums = [0.5; 3];
        #[gpu]
        for plane in 0..3 {
            let mut sum = 0.0;
            for r in -2..height - 2 {
                for c in 0..width {
                    sum += x[(plane * height as usize + (r + 2) as usize) * width + c];
                }
            }
            sums[plane] = sum;
        }
        sums
    }
    let x = whole_floats(3 * 501 * 603, 1);
    assert!(explained("totals stretches", || _ = assert_twins!(run(&x, 501, 603))) > 0);
}

#[test]
fn a_nest_that_can_be_axes_or_a_window_stays_one() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], side: usize, reach: usize) -> (Vec<f32>, Vec<f32>, [bool; 2]) {
        let (mut turned, mut sums, mut done) = (x.to_vec(), x.to_vec(), [false; 2]);
        #[gpu]
        for image in 0..2 {
            for r in 0..side {
                for c in 0..side {
                    turned[(image * side + c) * side + r] = x[(image * side + r) * side + c];
                }
            }
            done[image] = true;
        }
        #[gpu]
        for r in 0..side {
            for c in 0..side - reach {
                let mut sum = 0.0;
                for down in 0..reach {
                    for across in 0..reach {
                        sum += x[down * reach + across] * x[(r + down) * side + c + across];
                    }
                }
                sums[r * side + c] = sum;
            }
        }
        (turned, sums, done)
    }
    let x = whole_floats(2 * 150 * 150, 1);
    assert_eq!(explained(COLLAPSED, || _ = assert_twins!(run(&x, 150, 17))), 0);
}
