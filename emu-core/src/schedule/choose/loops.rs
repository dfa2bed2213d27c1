//! Whether a plan should change which loops there are, or give an inner one kernels of its own.

use super::*;
use crate::analyse::OwnBins;
use crate::fault::MAX_REPORTERS;
use crate::schedule::span::find_loop;

/// What one kernel may leave for the next, however small the loop's own data is.
const SCRATCH_BYTES: u64 = 16 << 20;
/// The statements that may be run for nothing, past the end of a search.
const MAX_WASTED: u64 = 1 << 32;

/// Whether a product of these rows, columns and terms repays two kernels that prepare its factors.
pub(crate) fn uses_matrix_units([rows, columns, terms]: [u64; 3], batch: u64) -> bool {
    let results = rows.saturating_mul(columns).saturating_mul(batch);
    // A few long sums do better in teams.
    rows.min(columns).min(terms) >= 16
        && results.saturating_mul(terms) >= 1 << 22
        && results >= terms
}

/// Whether neighbouring passes of `inner` use neighbouring elements, and nothing else that moves.
pub(super) fn is_contiguous(survey: &Survey, inner: Value) -> bool {
    let strides =
        survey.traffic.iter().filter_map(|own| Some((own.stride(inner)?.abs(), own.size)));
    let mut moving = strides.filter(|(stride, _)| *stride > 0).peekable();
    moving.peek().is_some() && moving.all(|(stride, size)| stride <= 2 * i128::from(size))
}

/// The first inner loop, if it accumulates and would leave most of the device idle: with one team for
/// each iteration, or with one thread if it is a scan.
pub(crate) fn long_accumulation(nest: &Nest, survey: &Survey) -> Option<Parallel> {
    let iterations =
        Some(survey.iterations()).filter(|all| *all <= BUSY / 4 || !survey.shareable.is_empty())?;
    let inner = survey.shareable.first().cloned().or_else(|| survey.first_inner(nest))?;
    let scans = inner.sharing.scans();
    // A team is widest along a row.
    let (least, most) = match (is_contiguous(survey, inner.index), scans) {
        (true, false) => (1 << 18, 128),
        (true, true) => (1 << 15, 256),
        (false, false) => (1 << 13, inner.trips / 8),
        (false, true) => (1 << 10, BUSY / 4),
    };
    (inner.has_fixed_trips && inner.trips >= least && iterations <= most).then_some(inner)
}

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
    let is_long = |stmt: &&Stmt| matches!(stmt, Stmt::For(own) if whole.ranges.trips(own) >= SHORT_TRIPS.into());
    let is_most = statements(&outer.body).filter(is_long).count() == 1;
    // Otherwise each piece takes as long over what is left of `outer` as all would together.
    let stays_busy = pieces == 1
        || iterations / pieces >= BUSY / 8
        || whole.shareable.iter().any(|own| own.index == outer.index)
        || (is_most && i128::from(pieces) <= terms / 4);
    let is_tiled = first.is_product() && (pieces == 1 || iterations / pieces >= THREADS / 4);
    let gains_teams = iterations <= BUSY / THREADS
        || (terms > MAX_ROW_TRIPS.into() && (pieces == 1 || iterations < BUSY));
    pieces <= whole.axes[0].trips.min(MAX_PIECES)
        && stays_busy
        && (is_tiled || (gains_teams && is_most && has_loop(&outer.body, inner.index)))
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

/// The bins of an iteration's own that it updates often enough to repay copying them.
pub(crate) fn bins_to_keep(nest: &Nest, survey: &Survey) -> Option<OwnBins> {
    let bins = survey.own_bins(nest, (LEAST_SPARE_BYTES / 2).into())?;
    let updates = survey.traffic.iter().filter(|own| own.buffer == bins.buffer && own.stores);
    let passes =
        |own: &Traffic| survey.inner_steps(own).map(|step| step.trips).fold(1, u64::saturating_mul);
    let is_busy = updates.map(passes).fold(0, u64::saturating_add) >= 2 * bins.len as u64;
    let is_fixed =
        |axis: &Parallel| find_loop(nest, axis.index).is_some_and(|own| nest.has_fixed_bounds(own));
    (is_busy && bins.len > 1 && survey.axes.iter().all(is_fixed)).then_some(bins)
}

/// The axis that is better written out inside the others than dealt to threads.
pub(crate) fn short_axis(nest: &Nest, survey: &Survey) -> Option<usize> {
    let loops = statements(&nest.body).filter(|stmt| stmt.is_loop()).count();
    let level = survey.axes.iter().rposition(|axis| (2..=4).contains(&axis.trips))?;
    (loops == survey.axes.len() && survey.iterations() >= BUSY).then_some(level)
}

/// The passes in each stretch of such a loop, if the totals of one stretch take so many `bytes`.
pub(crate) fn stretch(passes: u64, bytes: u64) -> u32 {
    let least = passes.div_ceil((SCRATCH_BYTES / bytes).max(1));
    (passes.isqrt() / 2).max(least).max(128).next_power_of_two().min(1 << 30) as u32
}

/// Whether an inner loop whose length varies should become an axis, with threads that are idle.
pub(crate) fn pads(survey: &Survey) -> bool {
    survey.iterations() < if survey.shareable.is_empty() { BUSY } else { 4 * BUSY / THREADS }
}

/// Whether there are enough iterations for every core, with a team for each if it can have one.
pub(crate) fn fills_device(survey: &Survey) -> bool {
    survey.iterations() >= if survey.shareable.is_empty() { BUSY } else { BUSY / THREADS }
}

/// The most threads in a team. A large one that `may_fail` must agree on its first failure, which pays
/// only if small ones would leave the device idle.
pub(crate) fn max_team(survey: &Survey, may_fail: bool) -> u32 {
    match survey.shareable.is_empty() {
        true => 1,
        false if may_fail && survey.iterations() >= BUSY / u64::from(MAX_REPORTERS) => {
            MAX_REPORTERS
        }
        false => u32::MAX,
    }
}

/// Whether a launch is large enough to look for an interior.
pub(crate) fn peels(survey: &Survey) -> bool {
    survey.iterations() >= UNROLLED_ITERATIONS
}

/// Whether the parts of a body should become nests of their own, if that gives one more axes. A team
/// does better, unless it cannot share all the loops or there are too few teams.
pub(crate) fn distributes(nest: &Nest, survey: &Survey) -> bool {
    let loops = statements(&nest.body).filter(|stmt| stmt.is_loop()).count() - survey.axes.len();
    loops > 0 && (loops > survey.shareable.len() || survey.iterations() < BUSY / THREADS)
}

/// Whether to sum each element of a histogram by itself, which gives the nest that is `after`. A few
/// short sums cannot fill the device, and do better in workgroup memory if they fit.
pub(crate) fn sinks(
    (before, survey): (&Nest, &Survey),
    bytes: &dyn Fn(BufferId) -> u64,
    (nest, after): (&Nest, &Survey),
) -> bool {
    let fit =
        !Dense::all(Histograms { nest: before, survey, bytes }, LEAST_SPARE_BYTES, 1).is_empty();
    after.iterations() >= BUSY / 64
        || survey.iterations() <= BUSY
        || !(fit || after.shareable.is_empty())
        || long_accumulation(nest, after).is_some()
}

/// Whether inner loops with these indices and passes, outermost first, had better be one. A team shares
/// only the outermost, which may leave most of the device idle, or each thread with a row of its own.
pub(crate) fn collapses(survey: &Survey, levels: &[(Value, u64)]) -> bool {
    let (innermost, row) = levels[levels.len() - 1];
    let passes: u64 = levels.iter().map(|own| own.1).product();
    let is_apart = |own: &Traffic| {
        let strides = survey.axes.iter().filter_map(|axis| own.stride(axis.index));
        let least = strides.map(i128::abs).filter(|stride| *stride > 0).min();
        own.stride(innermost).is_some_and(|stride| stride != 0) && least > Some(4 * VECTOR)
    };
    let has_rows = row > SHORT_TRIPS.into()
        && is_contiguous(survey, innermost)
        && survey.traffic.iter().any(is_apart);
    let threads = survey.iterations().saturating_mul((levels[0].1 / 16).clamp(1, THREADS));
    passes >= THREADS && (threads < BUSY / 4 || has_rows) && !survey.is_product()
}

/// Whether the last axis walks along rows of some memory and down the columns of other.
pub(crate) fn crosses_rows(survey: &Survey) -> bool {
    let [.., rows, columns] = &survey.axes[..] else { return false };
    let is_transposed = |own: &Traffic| {
        own.stride(columns.index).is_some_and(|stride| stride.abs() >= LINE)
            && own.stride(rows.index).is_some_and(|stride| (1..=VECTOR).contains(&stride.abs()))
    };
    survey.iterations() >= BUSY && survey.traffic.iter().any(is_transposed)
}
