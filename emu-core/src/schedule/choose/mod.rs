//! Every heuristic: picks a schedule from a nest's strides, reuse and trip counts.

mod crew;
mod stencils;
mod team;
mod tile;
mod vectors;
mod walk;

pub(crate) use crew::{choose_crew, explicit_schedule};
pub(crate) use stencils::choose_region;

use super::tiling::SUBGROUP;
use super::{Schedule, Staging, Sweep, Tiling, tables};
use crate::analyse::{Parallel, Step, Survey, Traffic};
use crate::collective::bins;
use crate::ir::*;
use crate::target::{LEAST_SPARE_BYTES, Target};

/// The threads in a workgroup.
const THREADS: u64 = 256;
/// As many as a device is likely to allow.
const MAX_THREADS: u64 = 1024;
/// The threads that keep a large device busy. A thread takes several iterations only beyond these.
const BUSY: u64 = 1 << 16;
/// The threads whose words fill the least that memory delivers.
const NEIGHBOURS: u64 = 8;
/// The widest access, in bytes.
const VECTOR: i128 = 16;
/// From this stride up, each thread's access is a memory transaction of its own.
const LINE: i128 = 128;
/// With fewer, compiling a kernel for each length of an inner loop would cost more than it saves.
const UNROLLED_ITERATIONS: u64 = 1 << 13;
/// The highest bound of an inner loop that is unrolled: usually, and in a convolution.
const SHORT_TRIPS: u32 = 16;
const WINDOW_TRIPS: u32 = 32;
/// A shorter loop is not worth its barriers.
const MIN_STAGED_TRIPS: u64 = 32;
/// The operations in an unrolled loop that still fit a core's instruction cache.
const MAX_OPERATIONS: u64 = 1024;
/// The passes of a short loop between the tests for its exit.
const BATCH: u32 = 8;
/// The workgroups of a reduction: enough to even out, few enough for one workgroup to add up.
const REDUCING_WORKGROUPS: u32 = 1024;
/// The bytes that a device loads in the time of one atomic operation on a buffer.
const ATOMIC_COST: u64 = 40;
/// A reduction of this few iterations is done sooner by one workgroup than by two kernels.
const SMALL_REDUCTION: u64 = 1 << 14;

/// The schedule, and the reasons for it.
pub(crate) fn choose(
    nest: &Nest,
    survey: &Survey,
    bytes: &dyn Fn(BufferId) -> u64,
    target: &Target,
) -> (Schedule, Vec<&'static str>) {
    let iterations = survey.iterations();
    let mut chooser = Chooser { nest, survey, bytes, target, iterations, reasons: Vec::new() };
    let schedule = chooser.schedule();
    chooser.reasons.dedup();
    (schedule, chooser.reasons)
}

/// Whether a product of these rows, columns and terms repays two kernels that prepare its factors.
pub(crate) fn uses_matrix_units([rows, columns, terms]: [u64; 3], batch: u64) -> bool {
    let results = rows.saturating_mul(columns).saturating_mul(batch);
    // A few long sums do better in teams.
    rows.min(columns).min(terms) >= 16
        && results.saturating_mul(terms) >= 1 << 22
        && results >= terms
}

/// Whether neighbouring passes of `inner` use neighbouring elements, and nothing else that moves.
fn is_contiguous(survey: &Survey, inner: Value) -> bool {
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

/// The axis that is better written out inside the others than dealt to threads.
pub(crate) fn short_axis(nest: &Nest, survey: &Survey) -> Option<usize> {
    let loops = statements(&nest.body).filter(|stmt| stmt.is_loop()).count();
    let level = survey.axes.iter().rposition(|axis| (2..=4).contains(&axis.trips))?;
    (loops == survey.axes.len() && survey.iterations() >= BUSY).then_some(level)
}

/// The passes in each stretch of such a loop, if the totals of one stretch take so many `bytes`.
pub(crate) fn stretch(passes: u64, bytes: u64) -> u32 {
    const SCRATCH_BYTES: u64 = 16 << 20;
    let least = passes.div_ceil((SCRATCH_BYTES / bytes).max(1));
    (passes.isqrt() / 2).max(least).max(128).next_power_of_two().min(1 << 30) as u32
}

/// Whether an inner loop that no team can share is a row that a whole workgroup had better walk along.
pub(crate) fn wants_crew(survey: &Survey, inner: Value) -> bool {
    let trips = survey.traffic.iter().find_map(|own| own.step(inner)).map_or(0, |step| step.trips);
    trips >= 2 * u64::from(SUBGROUP)
        && trips.saturating_mul(survey.iterations()) >= BUSY
        && survey.shareable.iter().all(|own| own.index != inner)
        && is_contiguous(survey, inner)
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
    before @ (_, survey): (&Nest, &Survey),
    bytes: &dyn Fn(BufferId) -> u64,
    (nest, after): (&Nest, &Survey),
) -> bool {
    after.iterations() >= BUSY / 64
        || survey.iterations() <= BUSY
        || bins::private(before, bytes, LEAST_SPARE_BYTES, 1).is_empty()
        || long_accumulation(nest, after).is_some()
}

struct Chooser<'a> {
    nest: &'a Nest,
    survey: &'a Survey,
    /// The size of each buffer.
    bytes: &'a dyn Fn(BufferId) -> u64,
    target: &'a Target,
    iterations: u64,
    reasons: Vec<&'static str>,
}

impl Chooser<'_> {
    fn schedule(&mut self) -> Schedule {
        let axes = &self.survey.axes;
        let cost = |axis: &usize| self.cost(self.survey.traffic.iter(), |_| axes[*axis].index);
        let long = (0..axes.len()).rev().filter(|axis| axes[*axis].trips > 1);
        let (bin_slices, bin_bytes) = self.bins();
        let has_many_bins = bin_bytes > LEAST_SPARE_BYTES.into();
        let mut schedule = Schedule {
            major: long
                .min_by_key(cost)
                .filter(|_| !axes[0].sharing.is_ordered())
                .unwrap_or(axes.len() - 1),
            unrolled: if self.iterations >= UNROLLED_ITERATIONS
                && self.inner_loops().next().is_some()
            {
                SHORT_TRIPS
            } else {
                0
            },
            bin_slices,
            ..Schedule::plain(axes.len())
        };
        let may_fail = |each: &Stmt| self.survey.ranges.facts.may_fail(each.blocks()[0]);
        schedule.hoists = self.iterations >= THREADS && self.inner_loops().any(may_fail);
        if self.iterations >= UNROLLED_ITERATIONS
            && self.inner_loops().any(|each| !may_fail(each) && self.only_computes(each))
        {
            self.reasons.push("an inner loop only computes, until a test ends it");
            schedule.batch = BATCH;
        }
        if !self.is_product() {
            self.choose_team(&mut schedule);
        }
        if schedule.team.threads == 1
            && !self.choose_window(&mut schedule)
            && !self.choose_rows(&mut schedule)
            && !self.choose_walk(&mut schedule)
        {
            self.choose_lanes(&mut schedule);
        }
        self.choose_threads(&mut schedule);
        schedule.staging = self.staging(&schedule);
        if self.has_totals() || bin_slices > 0 {
            let is_small =
                self.iterations <= SMALL_REDUCTION && self.inner_loops().next().is_none();
            let mut workgroups = if is_small { 1 } else { REDUCING_WORKGROUPS };
            let others = schedule.threads() / schedule.axes[schedule.major].threads;
            let major = &mut schedule.axes[schedule.major];
            if !is_small
                && axes[0].sharing.folds_in_order()
                && !self.scans()
                && major.threads > SUBGROUP
            {
                self.reasons.push("small workgroups combine each tile's totals with no barrier");
                (major.threads, workgroups) = (SUBGROUP, 4 * workgroups);
            }
            if has_many_bins {
                self.reasons.push("few large workgroups keep the bins, which each must add up");
                major.threads = major.threads.max(MAX_THREADS as u32 / others);
                workgroups = (self.iterations / bin_bytes).min(256) as u32 / bin_slices;
            }
            schedule.sweep = Sweep::Strided(workgroups);
        } else if self.has_large_table() {
            self.reasons.push("each workgroup copies a table, so it takes several tiles");
            schedule.sweep = Sweep::Strided(8 * REDUCING_WORKGROUPS);
        }
        schedule
    }

    /// The slices of the histograms that workgroups had better keep, and the bytes of one of each.
    fn bins(&self) -> (u32, u64) {
        let is_heavy = |stmt: &Stmt| self.nest.is_slow(stmt);
        let loads = self
            .survey
            .traffic
            .iter()
            .filter(|own| !self.survey.axes[0].sharing.is_histogram(&own.access));
        let work = statements(&self.nest.body).map(|own| if is_heavy(own) { 16 } else { 1 });
        let visit = loads.map(|own| own.size).sum::<u64>().max(work.sum::<u64>() / 8).max(2);
        let most = if self.inner_loops().next().is_some() { 1 } else { ATOMIC_COST / visit };
        let room = self.target.spare_workgroup_bytes();
        let fits = (1..=most.max(1) as u32).find_map(|slices| {
            let bins = bins::private((self.nest, self.survey), self.bytes, room, slices);
            Some((slices, bins.iter().map(|own| u64::from(own.bytes)).reduce(u64::saturating_add)?))
        });
        let pays = |(_, bytes): &(u32, u64)| {
            let to_add_up = if *bytes > LEAST_SPARE_BYTES.into() { 64 * bytes } else { 0 };
            self.iterations > SMALL_REDUCTION.max(to_add_up)
        };
        fits.filter(pays).unwrap_or_default()
    }

    fn has_large_table(&self) -> bool {
        let mut read =
            statements(&self.nest.body).filter_map(|own| tables::looked_up(self.nest, own));
        self.inner_loops().next().is_none()
            && read.any(|var| self.nest.var(var).len > tables::SMALL)
    }

    fn has_totals(&self) -> bool {
        let sharing = &self.survey.axes[0].sharing;
        !sharing.accumulators.is_empty() || sharing.searches
    }

    /// The steps that `traffic` takes in inner loops.
    fn inner_steps<'t>(&self, traffic: &'t Traffic) -> impl Iterator<Item = &'t Step> {
        traffic.steps.iter().filter(|step| !self.survey.is_axis(step.index))
    }

    /// The trips of a long loop in which all iterations along `axis` make the same load.
    fn shared_trips(&self, axis: &Parallel) -> Option<u64> {
        let is_shared = |traffic: &&Traffic| {
            !traffic.stores
                && traffic.is_linear
                && traffic.step(axis.index).is_some_and(|step| step.stride == Some(0))
        };
        let steps = self
            .survey
            .traffic
            .iter()
            .filter(is_shared)
            .filter_map(|traffic| self.inner_steps(traffic).next());
        steps
            .filter(|step| step.trips >= MIN_STAGED_TRIPS && step.stride != Some(0))
            .map(|step| step.trips)
            .min()
    }

    /// Whether, as in a matrix product, every load of an inner loop is shared along one of several
    /// long axes. Tiles then do better than teams, whatever the strides.
    fn is_product(&self) -> bool {
        let shared = || {
            self.survey
                .axes
                .iter()
                .filter(|axis| axis.trips >= 16 && self.shared_trips(axis).is_some())
        };
        let mut inside =
            self.survey.traffic.iter().filter(|own| {
                !own.stores && self.inner_steps(own).any(|step| step.stride != Some(0))
            });
        self.iterations >= BUSY / 2
            && shared().count() > 1
            && inside.all(|own| shared().any(|axis| own.stride(axis.index) == Some(0)))
    }

    fn staging(&mut self, schedule: &Schedule) -> Option<Staging> {
        let Survey { axes, ranges, .. } = self.survey;
        let tiled = || axes.iter().zip(&schedule.axes).filter(|(_, tiling)| tiling.tile() > 1);
        let trips = tiled().filter_map(|(axis, _)| self.shared_trips(axis)).min()?;
        if schedule.team.threads > 1 || ranges.facts.may_fail(&self.nest.body) {
            return None;
        }
        self.reasons.push("a tile's iterations load the same values in an inner loop");
        // A chunk must take long enough to hide the fetch of the next.
        let lanes: u32 = schedule.axes.iter().map(|axis| axis.lanes()).product();
        let depth = if tiled().count() > 1 { (512 / u64::from(lanes)).min(32) } else { THREADS };
        let most = MAX_OPERATIONS / (u64::from(lanes) * self.pass_cost());
        let unroll = if self.inner_loops().count() > 1 { 1 } else { 1 << most.clamp(1, 8).ilog2() };
        Some(Staging { depth: 1 << depth.min(trips / 2).ilog2(), unroll, bytes: 40 << 10 })
    }

    /// About the instructions that each lane spends in a pass of the inner loops. Lanes share the
    /// arithmetic of indices and the loads.
    fn pass_cost(&self) -> u64 {
        let mut data = foldhash::HashSet::default();
        let mut cost = |stmt: &Stmt| {
            let Stmt::Let(value) = *stmt else {
                return 2 * u64::from(matches!(stmt, Stmt::If(..)));
            };
            match self.nest.def(value) {
                Def::Load(_) => _ = data.insert(value),
                Def::Op(op, operands) if operands.iter().any(|own| data.contains(own)) => {
                    data.insert(value);
                    return match op {
                        Op::Cast(_) => 0,
                        Op::Add | Op::Sub | Op::Mul => 1,
                        _ => 3,
                    };
                }
                _ => {}
            }
            0
        };
        let each = self.inner_loops().map(|each| each.statements().map(&mut cost).sum());
        each.max().unwrap_or(0).max(1)
    }

    /// Whether an innermost loop has an exit, and no access to a buffer.
    fn only_computes(&self, each: &Stmt) -> bool {
        let is_slow = |stmt: &Stmt| {
            stmt.is_loop()
                || matches!(
                    self.nest.any_access_of(stmt),
                    Some((Access { space: Space::Buffer(_), .. }, _))
                )
        };
        !escapes(each.blocks()[0]).is_empty() && !statements(each.blocks()[0]).any(is_slow)
    }

    /// Whether an innermost loop has accurate float functions. Their code outweighs the loads that
    /// more lanes would share, and soon outgrows the instruction cache.
    fn repeats_slow_functions(&self) -> bool {
        let bodies = self.inner_loops().map(|each| each.blocks()[0]);
        let innermost = bodies.filter(|body| !statements(body).any(Stmt::is_loop));
        innermost.flat_map(statements).any(|stmt| self.nest.is_slow(stmt))
    }

    fn scans(&self) -> bool {
        self.survey.axes[0].sharing.scans()
    }

    /// The loops inside the last axis.
    fn inner_loops(&self) -> impl Iterator<Item = &Stmt> {
        let is_axis =
            |stmt: &Stmt| matches!(stmt, Stmt::For(each) if self.survey.is_axis(each.index));
        statements(&self.nest.body).filter(move |stmt| stmt.is_loop() && !is_axis(stmt))
    }

    /// The memory moved if neighbouring threads take neighbouring iterations of the loop that
    /// `along` gives for each access.
    fn cost<'t>(
        &self,
        traffic: impl Iterator<Item = &'t Traffic>,
        along: impl Fn(&Traffic) -> Value,
    ) -> u128 {
        let cost = |traffic: &Traffic| {
            let inner = traffic.steps.iter().filter(|step| !self.survey.is_axis(step.index));
            let repeats =
                inner.fold(1, |all: u128, step| (all * u128::from(step.trips)).min(1 << 20));
            let stride = traffic.step(along(traffic)).map_or(Some(0), |step| step.stride);
            // A store that misses its neighbours costs more than such a load.
            repeats
                * stride.map_or(LINE, |stride| stride.abs().min(LINE)) as u128
                * (2 + u128::from(traffic.stores))
        };
        traffic.map(cost).sum()
    }
}
