//! Lets one launch run the next steps of a host loop as well as its own.

use crate::guard::is_std_swap;
use crate::launch::{on_device, start, straight_to_host};
use crate::lent::Lent;
use crate::loaded::Site;
use crate::profile;
use crate::shortcut;
use crate::threads::Outcome;
use crate::wait::block;
use emu_core::link::Unit;
use emu_core::plan::Repetition;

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
        self.is_refused |= !is_std_swap(&swap);
        if self.made == 1 {
            self.successors.swap(a, b);
        }
        swap
    }

    /// Does what [`crate::launch::launch`] does.
    #[inline]
    #[track_caller]
    pub fn launch<F: Fn() -> Option<Unit> + Copy>(
        &mut self,
        _: F,
        lent: &mut [Lent<'_>],
        loops: u64,
        is_wanted: bool,
    ) -> Outcome {
        let site = Site::of::<F>();
        let outcome = self.is_on_host().then(|| shortcut::take(site, lent, loops, is_wanted));
        outcome.flatten().unwrap_or_else(|| self.launch_here(site, lent, loops, is_wanted))
    }

    /// Whether no launch can have run a later step, or will.
    #[inline]
    fn is_on_host(&self) -> bool {
        self.made == 0 && self.is_refused
    }

    #[inline(never)]
    fn launch_here(
        &mut self,
        site: Site,
        lent: &mut [Lent<'_>],
        loops: u64,
        is_wanted: bool,
    ) -> Outcome {
        let outcome = (self.made == 0).then(|| straight_to_host(site, lent, loops, is_wanted));
        self.is_refused |= matches!(outcome, Some(Some(_)));
        outcome.flatten().unwrap_or_else(|| block(self.start(site, lent, loops, is_wanted)))
    }

    pub(crate) async fn start(
        &mut self,
        site: Site,
        lent: &mut [Lent<'_>],
        loops: u64,
        is_wanted: bool,
    ) -> Outcome {
        if self.made == 0 {
            self.successors = (0..lent.len()).collect();
        } else if self.started <= self.made && self.made + MIN_STEPS <= self.all && !self.is_refused
        {
            let repetition =
                Repetition { successors: self.successors.clone(), steps: self.all - self.made };
            match Box::pin(on_device(site, lent, Some(&repetition))).await {
                Ok(steps) => self.started = self.made + steps,
                Err(_) => (self.started, self.is_refused) = (0, true),
            }
        }
        self.made += 1;
        if self.made > self.started {
            return start(site, lent, loops, is_wanted).await;
        }
        profile::note_call(site.location, loops);
        Outcome::STARTED
    }
}
