//! Whether a plan should change which loops there are, or give an inner one kernels of its own.

use super::*;
use crate::analyse::OwnBins;
use crate::fault::MAX_REPORTERS;
use crate::schedule::span::has_fixed_axes;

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

/// The bins of an iteration's own that it updates often enough to repay copying them.
pub(crate) fn bins_to_keep(nest: &Nest, survey: &Survey) -> Option<OwnBins> {
    let bins = survey.own_bins(nest, (LEAST_SPARE_BYTES / 2).into())?;
    let updates = survey.traffic.iter().filter(|own| own.buffer == bins.buffer && own.stores);
    let passes =
        |own: &Traffic| survey.inner_steps(own).map(|step| step.trips).fold(1, u64::saturating_mul);
    let is_busy = updates.map(passes).fold(0, u64::saturating_add) >= 2 * bins.len as u64;
    (is_busy && bins.len > 1 && has_fixed_axes(nest, survey)).then_some(bins)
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
