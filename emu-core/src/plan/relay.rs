//! The stage of a loop whose first inner loops run before the rest: see [`Relay`].

use super::runs::{Gain, Run, has_live_checks, is_orderless, pushed, surveyed};
use super::{Argument, Program, Stage, size};
use crate::ir::*;
use crate::schedule::{self, Relay, Relayed};

impl Program {
    /// `None` unless the order of `run`'s iterations matters, or it starts with a long accumulation.
    pub(super) fn relayed(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, .. } = run;
        let mut all = Relay::all(nest, survey);
        if !survey.axes[0].sharing.is_ordered() || survey.crew.is_some() {
            let inner = schedule::long_accumulation(nest, survey).filter(|_| is_orderless(run));
            let inner = inner.filter(|own| !own.sharing.scans())?;
            all.retain(|own| own.cuts_after(nest, inner.index));
        }
        all.iter().rev().find_map(|own| self.in_two(run, own, arguments))
    }

    fn in_two(&mut self, run: &Run, relay: &Relay, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, origin } = run;
        let Relayed { first, mut rest, totals } = relay.apply(nest)?;
        let first = surveyed(origin.with(Gain::Moved(relay.clone())), first, arguments)?;
        let totals =
            totals.iter().map(|(id, each)| (*id, each.saturating_mul(survey.iterations())));
        let is_ordered = survey.axes[0].sharing.is_ordered();
        let mut stage = self.with_scratch(totals)?;
        let bytes = stage.scratch.values().map(|own| own.bytes).sum();
        let input = (0..arguments.len()).map(|id| size(arguments, BufferId::new(id))).sum();
        let pays =
            !is_ordered || schedule::relays(survey, (&first.nest, &first.survey), bytes, input);
        (pays && can_go_first(&first, run, arguments)).then_some(())?;
        self.append(&mut stage, &first, arguments)?;

        // The passes of an ordered loop need scratch memory that nothing has used.
        let used = stage.scratch.keys().next_back().copied().filter(|_| is_ordered);
        while used.is_some_and(|last| rest.buffers.len() <= last) {
            rest.add_buffer("used", BufferKind::Interim);
        }
        let rest =
            surveyed(origin.with(Gain::Left(relay.clone(), rest.buffers.len())), rest, arguments)?;
        // A failure in the first part must be the earliest, and its leavings may steer no loop.
        let is_open = || statements(&rest.nest.body).any(|own| rest.nest.may_run_on(own));
        let is_right = !has_live_checks(&first) || !(has_live_checks(&rest) || is_open());
        (is_right && rest.survey.iterations() >= survey.iterations()).then_some(())?;
        self.append(&mut stage, &rest, arguments)?;
        Some(self.measured(stage, run, arguments))
    }

    /// Adds the dispatches of a `part` to a `stage`.
    fn append(&mut self, stage: &mut Stage, part: &Run, arguments: &[Argument]) -> Option<()> {
        for made in self.stages(part, arguments, None).ok()? {
            stage.dispatches.extend(made.dispatches);
            stage.growths.extend(made.growths);
            // Parts that run one after another may number their buffers alike.
            for (id, scratch) in made.scratch {
                let all = stage.scratch.entry(id).or_insert(scratch);
                all.bytes = all.bytes.max(scratch.bytes);
            }
        }
        Some(())
    }
}

/// Whether all the iterations of a `first` part can run before any of the rest of the `whole`.
fn can_go_first(first: &Run, whole: &Run, arguments: &[Argument]) -> bool {
    let Run { nest, survey, .. } = first;
    let changes =
        |space: &Space| matches!(space, Space::Buffer(id) if id.index() < arguments.len());
    let is_pure = !nest.stored(&nest.body).iter().any(changes);
    let is_finite = || !statements(&nest.body).any(|stmt| nest.may_run_on(stmt));
    let sharing = &survey.axes[0].sharing;
    // A search may never reach an iteration, and the host may take over once it has counted pushes.
    let is_harmless = match whole.survey.axes[0].sharing.searches {
        true => is_pure && !has_live_checks(first) && is_finite(),
        false => is_pure || pushed(whole).next().is_none(),
    };
    is_harmless && !sharing.is_ordered() && sharing.histograms.is_empty()
}
