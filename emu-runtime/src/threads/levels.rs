//! Loops that each consist of the next, whose inner iterations the closure can run some at a time.
//!
//! That lets threads share a nest with few outer iterations, and go down columns in tiles.

use emu_core::HOST_LEVELS;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

/// With this many iterations, further levels would not even out the threads' work.
const ENOUGH_TRIPS: usize = 256;
/// The rows and columns of a tile.
const TILE: [usize; 2] = [256, 32];
/// The first level of cache has room for only so many lines that are a multiple of so many elements apart.
const ALIGNED: (usize, u64) = (8, 64);
const ALL: Range<usize> = 0..usize::MAX;

/// The iterations to run of each inner loop, and what the closure has seen of them.
pub struct Windows {
    ranges: [Range<usize>; HOST_LEVELS - 1],
    /// The most iterations that each has had.
    trips: [usize; HOST_LEVELS - 1],
    /// How many outer iterations have begun.
    rows: usize,
}

impl Windows {
    fn of(ranges: &[Range<usize>]) -> Windows {
        let ranges = std::array::from_fn(|level| ranges.get(level).cloned().unwrap_or(ALL));
        Windows { ranges, trips: Default::default(), rows: 0 }
    }
}

/// Starts each outer iteration.
#[inline(always)]
pub fn begin_row(windows: &mut Option<&mut Windows>) {
    if let Some(windows) = windows {
        windows.rows += 1;
    }
}

/// Those of an inner loop's `items` that are to run.
#[inline(always)]
pub fn window<I: DoubleEndedIterator>(
    windows: &mut Option<&mut Windows>,
    inner: usize,
    mut items: I,
) -> I {
    if let Some(Windows { ranges, trips, .. }) = windows {
        let len = items.size_hint().0;
        trips[inner] = trips[inner].max(len);
        len.saturating_sub(ranges[inner].end).checked_sub(1).map(|last| items.nth_back(last));
        ranges[inner].start.checked_sub(1).map(|last| items.nth(last));
    }
    items
}

/// Calls the closure for these outer iterations.
pub(super) type Run<'a> = &'a mut dyn FnMut(Range<usize>, Option<&mut Windows>);

/// The outermost loops of a nest, whose iterations are numbered together in the order that they run.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    trips: [usize; HOST_LEVELS],
    depth: usize,
}

impl Levels {
    pub fn outer(trips: usize) -> Levels {
        Levels { trips: [trips; HOST_LEVELS], depth: 1 }
    }

    pub fn are_enough(&self) -> bool {
        self.total() >= ENOUGH_TRIPS
    }

    /// With as many of the `inner` loops as it takes to have enough iterations. Runs none of them.
    pub fn deepened(mut self, inner: usize, run: Run<'_>) -> Levels {
        let mut first = Windows::of(&[const { 0..1 }; HOST_LEVELS - 1]);
        first.ranges[inner - 1] = 0..0;
        run(0..1, Some(&mut first));
        for trips in first.trips.into_iter().take(inner) {
            if self.are_enough() || !(1..usize::MAX / ENOUGH_TRIPS).contains(&trips) {
                break;
            }
            self.trips[self.depth] = trips;
            self.depth += 1;
        }
        self
    }

    pub fn trips(&self) -> &[usize] {
        &self.trips[..self.depth]
    }

    pub fn total(&self) -> usize {
        self.trips().iter().product()
    }

    /// Runs the iterations with these numbers, in order.
    pub fn run(&self, numbers: Range<usize>, run: Run<'_>) {
        match self.depth {
            1 => run(numbers, None),
            _ => self.run_within([ALL; HOST_LEVELS], 0, numbers, run),
        }
    }

    /// `chosen` has one iteration of each loop outside `level`, and `numbers` count from there.
    fn run_within(
        &self,
        mut chosen: [Range<usize>; HOST_LEVELS],
        level: usize,
        mut numbers: Range<usize>,
        run: Run<'_>,
    ) {
        let unit: usize = self.trips()[level + 1..].iter().product();
        let run_whole = |chosen: &[Range<usize>], run: Run<'_>| {
            run(chosen[0].clone(), (level > 0).then(|| Windows::of(&chosen[1..])).as_mut())
        };
        while !numbers.is_empty() {
            let (own, within) = (numbers.start / unit, numbers.start % unit);
            let whole = if within == 0 { numbers.len() / unit } else { 0 };
            chosen[level] = own..own + whole.max(1);
            match whole {
                0 => {
                    let part = within..unit.min(numbers.end - own * unit);
                    self.run_within(chosen.clone(), level + 1, part, run)
                }
                _ => run_whole(&chosen, run),
            }
            numbers.start = chosen[level].end * unit;
        }
        // The loop may be longer here than where it was counted.
        if level > 0 && numbers.end == self.trips[level] * unit {
            chosen[level] = self.trips[level]..usize::MAX;
            run_whole(&chosen, run);
        }
    }
}

/// Runs `rows` that are independent, a few inner iterations of each in turn.
///
/// # Panics
///
/// As the earliest of them would.
pub(super) fn run_in_tiles(rows: Range<usize>, column_step: u64, run: Run<'_>) {
    let ([height, width], (ways, alignment)) = (TILE, ALIGNED);
    let width = if column_step.is_multiple_of(alignment) { ways } else { width };
    for top in rows.clone().step_by(height) {
        let (mut rows, mut failure) = (top..rows.end.min(top + height), None);
        for left in (0..).step_by(width) {
            let mut windows = Windows::of(std::slice::from_ref(&(left..left + width)));
            let tile = AssertUnwindSafe(|| run(rows.clone(), Some(&mut windows)));
            if let Err(payload) = panic::catch_unwind(tile) {
                (rows.end, failure) = (top + windows.rows.saturating_sub(1), Some(payload));
            }
            if windows.trips[0] <= left + width {
                break;
            }
        }
        if let Some(payload) = failure {
            panic::resume_unwind(payload);
        }
    }
}
