//! Whether inner loops should run before the rest of their iteration, or past their early ends.

use super::*;

/// The statements that may be run for nothing, past the end of a search.
const MAX_WASTED: u64 = 1 << 32;

/// The most bytes that one kernel may leave for the next, in a loop with an `input` of so many.
pub(crate) fn room_for_totals(input: u64, target: &Target) -> u64 {
    (SCRATCH_BYTES + input / 128).min(target.max_bytes())
}

/// Whether inner loops, which make the `first` part of an ordered loop, had better run beforehand.
pub(crate) fn relays(whole: &Survey, (nest, first): (&Nest, &Survey)) -> bool {
    let work = first.work(&nest.body);
    work / whole.iterations() >= THREADS
        && (!whole.axes[0].sharing.searches || (start_together(whole) && work <= MAX_WASTED))
}

/// Whether an iteration has a loop that a team would share, and a long one that each member would then
/// run in full.
pub(crate) fn is_mixed(nest: &Nest, survey: &Survey) -> bool {
    let loops =
        survey.body(nest).into_iter().flatten().filter(|own| own.statements().any(Stmt::is_loop));
    let (shared, serial): (Vec<_>, Vec<_>) = loops.partition(|own| survey.shares_some_of(own));
    let work = |all: Vec<&Stmt>| -> u64 {
        all.into_iter()
            .map(|own| survey.work(std::slice::from_ref(own)))
            .fold(0, u64::saturating_add)
    };
    let (shared, serial) = (work(shared), work(serial));
    shared >= 4 * THREADS && serial >= shared / 16 && survey.iterations() >= SUBGROUP.into()
}

/// Whether to try taking the `inner` loop out of the inner loop `outer`. What a short one reads again at
/// each pass of that stays in registers, which does as well if the iterations fill the device.
pub(crate) fn unnests(survey: &Survey, [outer, inner]: [&For; 2]) -> bool {
    let [passes, terms] = [outer, inner].map(|each| survey.ranges.trips(each));
    let all = passes.saturating_mul(terms).saturating_mul(survey.iterations().into());
    let least = if survey.iterations() < BUSY { SHORT_TRIPS } else { MAX_ROW_TRIPS + 1 };
    passes > 1 && terms >= least.into() && all >= 1 << 22 && !survey.axes[0].sharing.searches
}

/// Whether the `first` part that this gives is worth having, in so many `pieces`.
pub(crate) fn unnesting_pays(
    whole: &Survey,
    [outer, inner]: [&For; 2],
    first: &Survey,
    pieces: u64,
) -> bool {
    /// Each is planned by itself.
    const MAX_PIECES: u64 = 512;
    let (iterations, terms) = (whole.iterations(), whole.ranges.trips(inner));
    let is_long = |own: &For| whole.ranges.trips(own) >= SHORT_TRIPS.into();
    let long =
        statements(&outer.body).filter(|stmt| matches!(stmt, Stmt::For(own) if is_long(own)));
    let is_only = long.count() == 1;
    // Otherwise each piece takes as long over what is left of `outer` as all would together.
    let stays_busy = pieces == 1
        || iterations / pieces >= BUSY / 8
        || whole.shareable.iter().any(|own| own.index == outer.index)
        || (is_only && i128::from(pieces) <= terms / 4);
    let is_tiled = first.is_product() && (pieces == 1 || iterations / pieces >= THREADS / 4);
    let gains_teams = iterations <= BUSY / THREADS
        || (terms > MAX_ROW_TRIPS.into() && (pieces == 1 || iterations < BUSY));
    pieces <= whole.axes[0].trips.min(MAX_PIECES)
        && stays_busy
        && (is_tiled || (gains_teams && is_only && has_loop(&outer.body, inner.index)))
}

/// Whether the iterations of a search all start before any has ended it.
fn start_together(survey: &Survey) -> bool {
    survey.iterations() <= 2 * BUSY
}

/// Whether to look at every pass of `each`, so that threads can share them, though one may end it. With
/// few iterations the device is otherwise idle, and waits for the one that goes furthest.
pub(crate) fn seeks(survey: &Survey, each: &For) -> bool {
    let passes = u64::try_from(survey.ranges.trips(each)).unwrap_or(u64::MAX);
    let work = passes.saturating_mul(survey.work(&each.body));
    let is_idle = survey.iterations() <= BUSY / 4
        || (survey.axes[0].sharing.searches && start_together(survey));
    is_idle && passes >= THREADS && work.saturating_mul(survey.iterations()) <= MAX_WASTED
}
