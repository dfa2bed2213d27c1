//! The stage of a loop whose first inner loops run before the rest: see [`Relay`].

use super::runs::{Gain, Run, has_live_checks, is_orderless, pushed, surveyed};
use super::{Argument, Program, Stage, size};
use crate::ir::*;
use crate::schedule::{self, Relay, Relayed};
use crate::target::Target;

/// A run whose `first` part has been surveyed.
struct Parts {
    relay: Relay,
    first: Run,
    rest: Nest,
    /// The buffers between them, and the bytes of each.
    totals: Vec<(BufferId, u64)>,
}

impl Parts {
    /// Each iteration of `run` has its totals so many `times`.
    fn of(run: &Run, relay: Relay, times: u64, arguments: &[Argument]) -> Option<Parts> {
        let Relayed { first, rest, mut totals } = relay.apply(&run.nest)?;
        let first = surveyed(run.origin.with(Gain::Moved(relay.clone())), first, arguments)?;
        let count = run.survey.iterations().saturating_mul(times);
        totals.iter_mut().for_each(|(_, bytes)| *bytes = bytes.saturating_mul(count));
        can_go_first(&first, run, arguments).then_some(Parts { relay, first, rest, totals })
    }

    /// The least number of pieces for each of whose totals there is room.
    fn pieces(&self, arguments: &[Argument], target: &Target) -> u64 {
        let input = (0..arguments.len()).map(|id| size(arguments, BufferId::new(id))).sum();
        let bytes = self.totals.iter().fold(0, |all: u64, own| all.saturating_add(own.1));
        bytes.div_ceil(schedule::room_for_totals(input, target)).max(1)
    }
}

impl Program {
    /// `None` unless the order of `run`'s iterations matters, or it starts with a long accumulation.
    pub(super) fn relayed(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, .. } = run;
        let is_ordered = survey.axes[0].sharing.is_ordered();
        let all = if is_ordered {
            Relay::all(nest, survey)
        } else {
            is_orderless(run).then_some(())?;
            let inner =
                schedule::long_accumulation(nest, survey).filter(|own| !own.sharing.scans())?;
            let all = Relay::all(nest, survey).into_iter();
            all.filter(|own| own.cuts_after(nest, inner.index)).collect()
        };
        all.into_iter().rev().find_map(|own| {
            let parts = Parts::of(run, own, 1, arguments)?;
            let pays = parts.pieces(arguments, &self.target) == 1
                && schedule::relays(survey, (&parts.first.nest, &parts.first.survey));
            (pays || !is_ordered).then(|| self.in_two(run, parts, arguments))?
        })
    }

    /// `None` unless a team would share some of the loops of `run`, and be wasted on the others.
    pub(super) fn unmixed(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, .. } =
            Some(run).filter(|own| schedule::is_mixed(&own.nest, &own.survey))?;
        let is_of_one_kind = |own: &Relay| {
            let kinds: Vec<bool> =
                own.moved(nest).map(|stmt| survey.shares_some_of(stmt)).collect();
            kinds.iter().all(|kind| *kind == kinds[0])
        };
        let relay = Relay::all(nest, survey).into_iter().take_while(is_of_one_kind).last()?;
        let parts = Parts::of(run, relay, 1, arguments)?;
        (parts.pieces(arguments, &self.target) == 1).then(|| self.in_two(run, parts, arguments))?
    }

    /// `None` unless an inner loop of `run` has a long one in it, which gains an axis by moving out.
    pub(super) fn unnested(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, .. } = run;
        let (parts, pieces) = survey.body(nest)?.iter().find_map(|stmt| {
            let Stmt::For(outer) = stmt else { return None };
            let both = [outer, outer.body.iter().flat_map(loops_in).next()?];
            let passes =
                survey.ranges.fixed_trips(outer).filter(|_| schedule::unnests(survey, both));
            let passes = u64::try_from(passes?).ok()?;
            let parts = Parts::of(run, Relay::out_of(nest, survey, both)?, passes, arguments)?;
            let (first, pieces) = (&parts.first, parts.pieces(arguments, &self.target));
            let gains = first.survey.axes.len() > survey.axes.len()
                && schedule::unnesting_pays(survey, both, &first.survey, pieces);
            // It runs for passes that the plain loop may skip, or never reach.
            let is_harmless =
                is_orderless(first) && is_finite(first) && stays_within(first, run, arguments);
            (gains && is_harmless).then_some((parts, pieces))
        })?;
        match pieces {
            1 => self.in_two(run, parts, arguments),
            _ => Some(Stage { wants_pieces: true, ..self.stage(run, arguments, None).ok()? }),
        }
    }

    fn in_two(&mut self, run: &Run, parts: Parts, arguments: &[Argument]) -> Option<Stage> {
        let Parts { relay, first, mut rest, totals } = parts;
        let mut stage = self.with_scratch(totals)?;
        self.append(&mut stage, &first, arguments)?;
        // The rest may need scratch memory that starts as zeros.
        let used = stage.scratch.keys().next_back();
        while used.is_some_and(|last| rest.buffers.len() <= *last) {
            rest.add_buffer("used", BufferKind::Interim);
        }
        let rest =
            surveyed(run.origin.with(Gain::Left(relay, rest.buffers.len())), rest, arguments)?;
        // A failure in the first part must be the earliest, and its leavings may steer no loop.
        let is_right = !has_live_checks(&first) || (!has_live_checks(&rest) && is_finite(&rest));
        (is_right && rest.survey.iterations() >= run.survey.iterations()).then_some(())?;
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
                let is_new = !stage.scratch.contains_key(&id);
                let all = stage.scratch.entry(id).or_insert(scratch);
                (is_new || !(all.is_zeroed || scratch.is_zeroed)).then_some(())?;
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
    let sharing = &survey.axes[0].sharing;
    // A search may never reach an iteration, and the host may take over once it has counted pushes.
    let is_harmless = match whole.survey.axes[0].sharing.searches {
        true => is_pure && !has_live_checks(first) && is_finite(first),
        false => is_pure || pushed(whole).next().is_none(),
    };
    is_harmless && !sharing.is_ordered() && sharing.histograms.is_empty()
}

/// Whether no data could keep the loops of `run` going.
fn is_finite(Run { nest, .. }: &Run) -> bool {
    let blocks = nest.monoids.iter().map(|own| &own.body).chain([&nest.body]);
    !blocks.flat_map(|block| statements(block)).any(|stmt| nest.may_run_on(stmt))
}

/// Whether a `part` uses only elements within the reach of the `whole`. The device may have no others.
fn stays_within(part: &Run, whole: &Run, arguments: &[Argument]) -> bool {
    part.survey.stays_inside(&part.nest, |id| match arguments.get(id.index()) {
        Some(own) => own.bytes(&own.elements(whole.survey.span(id, false), false)),
        None => 0..u64::MAX,
    })
}
