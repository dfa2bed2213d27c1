//! Lets one launch run the next steps of a host loop as well as its own.

use crate::guard::{Lent, is_std_swap};
use crate::launch::{launch, on_device};
use crate::witness;
use emu_core::link::Unit;
use emu_core::plan::Repetition;
use std::panic::Location;

/// Fewer steps gain too little to be worth planning.
const MIN_STEPS: u64 = 4;

/// Follows a host loop that does nothing but launch the same loops and swap their arguments.
///
/// Its first step shows what the swaps do. They go on as written while launches are skipped, since
/// they only rename buffers that already hold the later results.
#[derive(Default)]
pub struct Steps {
    /// The launches that the loop has made, that it will make, and whose work has been started.
    made: u64,
    all: u64,
    started: u64,
    /// For each argument of the first launch, the one that has taken its place since.
    successors: Vec<usize>,
    is_refused: bool,
}

impl Steps {
    /// Notes the loop's range.
    pub fn over<I: Iterator>(&mut self, range: I) -> I {
        self.all = range.size_hint().0 as u64;
        range
    }

    /// Notes that `swap` is about to be called on two arguments.
    pub fn swap<F>(&mut self, swap: F, a: usize, b: usize) -> F {
        self.is_refused |= !is_std_swap::<F>();
        if self.made == 1 {
            self.successors.swap(a, b);
        }
        swap
    }

    /// Does what [`launch`] does.
    #[track_caller]
    pub fn launch<F: Fn() -> Option<Unit> + Copy>(
        &mut self,
        unit: F,
        arguments: &mut [&mut dyn Lent],
        loops: u64,
        is_wanted: bool,
    ) -> bool {
        if self.made == 0 {
            self.successors = (0..arguments.len()).collect();
        } else if self.started <= self.made && self.made + MIN_STEPS <= self.all && !self.is_refused
        {
            let repetition =
                Repetition { successors: self.successors.clone(), steps: self.all - self.made };
            let outcome = on_device(
                witness::describe::<F>,
                arguments,
                Location::caller(),
                |loaded, arguments| {
                    let (plan, steps) = loaded.plan_steps(arguments, &repetition)?;
                    self.started = self.made + steps;
                    Ok(plan)
                },
            );
            if outcome.is_err() {
                (self.started, self.is_refused) = (0, true);
            }
        }
        self.made += 1;
        self.made <= self.started || launch(unit, arguments, loops, is_wanted)
    }
}
