//! Updates in place that a remainder keeps apart, as on a chequerboard.

use crate::schedules::under_every_schedule;
use crate::support::*;

#[twin]
#[gpu_use]
fn relax(x: &[u32], side: usize, colours: usize, reach: usize) -> Vec<u32> {
    let mut grid = x.to_vec();
    for colour in 0..colours {
        #[gpu]
        for r in reach..side - reach {
            for c in reach..side - reach {
                if (r + c) % colours == colour {
                    let at = r * side + c;
                    let across = grid[at - reach] + grid[at + reach];
                    grid[at] = (across + grid[at - reach * side] + grid[at + reach * side]) / 4;
                }
            }
        }
    }
    grid
}

#[test]
fn each_colour_reads_only_the_others() {
    for (side, colours, reach) in [(64, 2, 1), (301, 2, 1), (45, 3, 2), (700, 2, 3)] {
        assert_twins!(relax(&random(side * side, 1, |r| r), side, colours, reach));
    }
    under_every_schedule(|| _ = assert_twins!(relax(&random(900, 2, |r| r), 30, 2, 1)));
}

#[test]
fn neighbours_of_the_same_colour_keep_their_order() {
    let x = random(900, 1, |r| r);
    let (got, stats) = emu::measure(|| relax(&x, 30, 2, 2));
    assert_eq!((got, stats.host_runs), (plain!(relax(&x, 30, 2, 2)), 2));
}

#[device_test]
fn bytes_skip_the_other_colour_by_a_mask() {
    #[twin]
    #[gpu_use]
    fn flip(x: &[u8], side: i32) -> Vec<u8> {
        let mut spins = x.to_vec();
        #[gpu]
        for r in 1..side - 1 {
            for c in 1..side - 1 {
                if (r + c) & 1 != 0 {
                    continue;
                }
                let at = |r: i32, c: i32| (r * side + c) as usize;
                spins[at(r, c)] ^= spins[at(r - 1, c)] & spins[at(r, c + 1)];
            }
        }
        spins
    }
    for side in [37, 600] {
        assert_twins!(flip(&random(side * side, 1, |r| r as u8), side as i32));
    }
}
