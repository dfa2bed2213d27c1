//! Every heuristic: picks a schedule from a nest's strides, reuse and trip counts.

mod stencils;

pub(crate) use stencils::choose_region;

use super::tiling::{SHORT_TRIPS, SUBGROUP};
use super::{Schedule, Staging, Sweep, Tiling};
use crate::analyse::{Parallel, Step, Survey, Traffic};
use crate::ir::*;

/// The threads in a workgroup.
const THREADS: u64 = 256;
/// As many as a device is likely to allow.
const MAX_THREADS: u64 = 1024;
/// The threads that keep a large device busy. A thread takes several iterations only beyond these.
const BUSY: u64 = 1 << 16;
/// The widest access, in bytes.
const VECTOR: i128 = 16;
/// From this stride up, each thread's access is a memory transaction of its own.
const LINE: i128 = 128;
/// With fewer, compiling a kernel for each length of an inner loop would cost more than it saves.
const UNROLLED_ITERATIONS: u64 = 1 << 13;
/// A shorter loop is not worth its barriers.
const MIN_STAGED_TRIPS: u64 = 32;
/// The passes of a short loop between the tests for its exit.
const BATCH: u32 = 8;
/// The elements of a row that one thread keeps in registers: the usual most, and the very most.
const KEPT: [u64; 2] = [16, 32];
/// The statements that one thread's lanes may add up to.
const MAX_STATEMENTS: u64 = 6000;
const MAX_LANES: u64 = 64;
/// The workgroups of a reduction: enough to even out, few enough for one workgroup to add up.
const REDUCING_WORKGROUPS: u32 = 1024;
/// A reduction of this few iterations is done sooner by one workgroup than by two kernels.
const SMALL_REDUCTION: u64 = 1 << 14;

/// The schedule, and the reasons for it.
pub(crate) fn choose(
    nest: &Nest,
    survey: &Survey,
    bytes: &dyn Fn(BufferId) -> u64,
) -> (Schedule, Vec<&'static str>) {
    let iterations = survey.iterations();
    let mut chooser = Chooser { nest, survey, bytes, iterations, reasons: Vec::new() };
    let schedule = chooser.schedule();
    chooser.reasons.dedup();
    (schedule, chooser.reasons)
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

/// Whether to sum each element of a histogram by itself, if there are this many iterations `before`
/// and `after` that. Too few elements cannot fill the device.
pub(crate) fn sinks(before: u64, after: u64) -> bool {
    after >= BUSY / 64 || before <= BUSY
}

struct Chooser<'a> {
    nest: &'a Nest,
    survey: &'a Survey,
    /// The size of each buffer.
    bytes: &'a dyn Fn(BufferId) -> u64,
    iterations: u64,
    reasons: Vec<&'static str>,
}

impl Chooser<'_> {
    fn schedule(&mut self) -> Schedule {
        let axes = &self.survey.axes;
        let cost = |axis: &usize| self.cost(self.survey.traffic.iter(), |_| axes[*axis].index);
        let long = (0..axes.len()).rev().filter(|axis| axes[*axis].trips > 1);
        let mut schedule = Schedule {
            major: long
                .min_by_key(cost)
                .filter(|_| !axes[0].sharing.is_ordered())
                .unwrap_or(axes.len() - 1),
            unrolls: self.iterations >= UNROLLED_ITERATIONS && self.inner_loops().next().is_some(),
            private_bins: self.iterations > SMALL_REDUCTION && self.has_small_histogram(),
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
        self.choose_team(&mut schedule);
        if schedule.team.threads == 1 && !self.choose_rows(&mut schedule) {
            self.choose_lanes(&mut schedule);
        }
        self.choose_threads(&mut schedule);
        schedule.staging = self.staging(&schedule);
        if self.has_totals() || schedule.private_bins {
            let is_small =
                self.iterations <= SMALL_REDUCTION && self.inner_loops().next().is_none();
            let mut workgroups = if is_small { 1 } else { REDUCING_WORKGROUPS };
            let major = &mut schedule.axes[schedule.major];
            if !is_small
                && axes[0].sharing.folds_in_order()
                && !self.scans()
                && major.threads > SUBGROUP
            {
                self.reasons.push("small workgroups combine each tile's totals with no barrier");
                (major.threads, workgroups) = (SUBGROUP, 4 * workgroups);
            }
            schedule.sweep = Sweep::Strided(workgroups);
        }
        schedule
    }

    fn has_totals(&self) -> bool {
        let sharing = &self.survey.axes[0].sharing;
        !sharing.accumulators.is_empty() || sharing.searches
    }

    /// The steps that `traffic` takes in inner loops.
    fn inner_steps<'t>(&self, traffic: &'t Traffic) -> impl Iterator<Item = &'t Step> {
        traffic.steps.iter().filter(|step| !self.is_axis(step.index))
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

    /// The most elements that an iteration reads again at each pass of a loop. Each lane's must stay
    /// in registers or in the cache.
    fn revisited(&self) -> u64 {
        let elements = self.survey.traffic.iter().filter_map(|traffic| {
            let mut steps = self.inner_steps(traffic);
            steps.next().filter(|step| step.stride == Some(0))?;
            steps.map(|step| step.trips).reduce(u64::saturating_mul)
        });
        elements.max().unwrap_or(1).max(1)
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
        let unroll = if self.inner_loops().count() > 1 { 1 } else { 8 };
        Some(Staging { depth: 1 << depth.min(trips / 2).ilog2(), unroll, bytes: 40 << 10 })
    }

    /// Whether an innermost loop has an exit, and no access to a buffer.
    fn only_computes(&self, each: &Stmt) -> bool {
        let is_slow = |stmt: &Stmt| {
            stmt.is_loop()
                || matches!(
                    self.nest.access_of(stmt),
                    Some((Access { space: Space::Buffer(_), .. }, _))
                )
        };
        !escapes(each.blocks()[0]).is_empty() && !statements(each.blocks()[0]).any(is_slow)
    }

    fn scans(&self) -> bool {
        self.survey.axes[0].sharing.accumulators.iter().any(|each| each.is_scan)
    }

    fn has_small_histogram(&self) -> bool {
        !crate::collective::bins::private(self.survey, self.bytes, THREADS as u32).is_empty()
    }

    /// The loops inside the last axis.
    fn inner_loops(&self) -> impl Iterator<Item = &Stmt> {
        let is_axis = |stmt: &Stmt| matches!(stmt, Stmt::For(each) if self.is_axis(each.index));
        statements(&self.nest.body).filter(move |stmt| stmt.is_loop() && !is_axis(stmt))
    }

    fn is_axis(&self, index: Value) -> bool {
        self.survey.axes.iter().any(|axis| axis.index == index)
    }

    /// The memory moved if neighbouring threads take neighbouring iterations of the loop that
    /// `along` gives for each access.
    fn cost<'t>(
        &self,
        traffic: impl Iterator<Item = &'t Traffic>,
        along: impl Fn(&Traffic) -> Value,
    ) -> u128 {
        let cost = |traffic: &Traffic| {
            let inner = traffic.steps.iter().filter(|step| !self.is_axis(step.index));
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

    /// The usual trips of a loop. Rows of varying length share the buffer that they walk.
    fn trips(&self, shared: &Parallel) -> u64 {
        let walked = self.survey.traffic.iter().filter_map(|traffic| {
            let stride = traffic
                .step(shared.index)?
                .stride
                .filter(|stride| *stride != 0 && traffic.is_indirect)?;
            Some((self.bytes)(traffic.buffer) / stride.unsigned_abs() as u64 / self.iterations)
        });
        walked.filter(|_| !shared.has_fixed_trips).fold(shared.trips, u64::min)
    }

    fn choose_team(&mut self, schedule: &mut Schedule) {
        let Survey { shareable, axes, traffic, .. } = self.survey;
        let Some(longest) = shareable.iter().max_by_key(|shared| self.trips(shared)) else {
            return;
        };
        let trips = self.trips(longest);
        let shared_loop = |traffic: &Traffic| {
            shareable.iter().map(|s| s.index).find(|i| traffic.step(*i).is_some())
        };
        let inside = || traffic.iter().filter(|traffic| shared_loop(traffic).is_some());
        let alone = self.cost(inside(), |_| axes[schedule.major].index);
        let together =
            self.cost(inside(), |traffic| shared_loop(traffic).expect("it is inside one"));
        let to_fill = (BUSY / self.iterations).min(trips / 16);
        let threads = if together * 3 < alone * 2 && trips >= 16 {
            self.reasons.push("a team shares each inner loop, whose accesses are neighbours");
            (trips / if longest.has_fixed_trips { 16 } else { 8 }).max(to_fill).clamp(4, THREADS)
        } else if to_fill > 1 {
            self.reasons.push(
                "a team shares each inner loop, since the axes are too short to fill the device",
            );
            schedule.team_apart = alone < together;
            let neighbours =
                if schedule.team_apart { axes[schedule.major].trips.min(8) } else { 1 };
            to_fill.min(THREADS / neighbours.next_power_of_two())
        } else {
            return;
        };
        let mut threads = threads.next_power_of_two();
        let lanes = if self.inner_loops().count() > shareable.len() {
            1
        } else {
            (trips / threads).clamp(1, 16)
        };
        let adjacent = self
            .vector(longest.index)
            .filter(|(adjacent, lead)| *lead == 0 && u64::from(*adjacent) <= lanes);
        let adjacent = adjacent.map_or(1, |(adjacent, _)| adjacent);
        let mut spread = 1 << (lanes as u32 / adjacent).min(4).ilog2();
        let is_revisited = shareable.len() > 1
            && self.inner_loops().count() == shareable.len()
            && shareable.iter().all(|shared| shared.has_fixed_trips);
        if is_revisited
            && !schedule.team_apart
            && trips <= KEPT[1] * THREADS
            && !self.survey.ranges.facts.may_fail(&self.nest.body)
        {
            self.reasons.push("several passes go over a row that fits in the team's registers");
            threads = threads.max(trips.div_ceil(KEPT[0]).next_power_of_two()).min(THREADS);
            spread = trips.div_ceil(threads * u64::from(adjacent)) as u32;
        }
        schedule.team = Tiling { threads: threads as u32, adjacent, spread, lead: 0 };
    }

    /// Gives whether the tile is shaped for copying rows.
    fn choose_rows(&mut self, schedule: &mut Schedule) -> bool {
        let Survey { axes, traffic, .. } = self.survey;
        let major = axes[schedule.major].index;
        let linear = || traffic.iter().filter(|own| own.is_linear && own.size >= 4);
        if self.iterations < BUSY
            || axes[schedule.major].trips < THREADS
            || self.inner_loops().next().is_some()
            || axes[0].sharing.is_ordered()
        {
            return false;
        }
        // The cache makes up for short strides between loads, and most of all between quads.
        let is_scattered = |own: &Traffic| {
            own.stride(major).is_some_and(|stride| {
                stride <= LINE
                    && stride > if own.stores || stride % VECTOR != 0 { VECTOR } else { 4 * VECTOR }
            })
        };
        let is_transposed = |axis: &usize| {
            linear().any(|own| {
                !own.stores
                    && own.stride(major) > Some(LINE)
                    && own
                        .stride(axes[*axis].index)
                        .is_some_and(|stride| (1..=VECTOR / 2).contains(&stride))
            })
        };
        if let Some(axis) =
            (0..axes.len()).find(is_transposed).filter(|axis| axes[*axis].trips >= 64)
        {
            // Quads along both axes transpose in registers.
            if [major, axes[axis].index].iter().all(|index| self.vector(*index).is_some()) {
                return false;
            }
            schedule.axes[schedule.major].threads = 64;
            schedule.axes[axis] = Tiling { threads: 4, adjacent: 8, ..Tiling::ONE };
        } else if linear().any(is_scattered) {
            schedule.axes[schedule.major].threads = THREADS as u32;
        } else {
            return false;
        }
        self.reasons.push("neighbouring threads access memory far apart");
        schedule.copies_rows = true;
        true
    }

    /// The adjacent iterations, and the lead, that turn a loop's accesses into aligned vectors.
    fn vector(&self, index: Value) -> Option<(u32, u32)> {
        let dense = self.survey.traffic.iter().filter_map(|traffic| {
            let stride =
                traffic.step(index)?.stride.filter(|stride| (1..VECTOR).contains(stride))?;
            (!traffic.is_indirect).then_some((traffic, stride))
        });
        let dense: Vec<(&Traffic, i128)> = dense.collect();
        let fill = |unit: i128, stride: i128| unit >> stride.trailing_zeros().min(unit.ilog2());
        let narrowest = dense.iter().map(|(_, stride)| fill(4, *stride)).max()?;
        let adjacent = dense.iter().map(|(_, stride)| fill(VECTOR, *stride)).min()?.max(narrowest);
        let (main, stride) = dense.iter().max_by_key(|(traffic, _)| traffic.stores)?;
        let others = main.steps.iter().filter(|step| step.index != index && step.trips > 1);
        // Rows that are too uneven for quads may still do for words.
        [adjacent, narrowest].into_iter().filter(|adjacent| *adjacent > 1).find_map(|adjacent| {
            let width = 1 << (adjacent * stride).trailing_zeros().min(VECTOR.ilog2());
            others
                .clone()
                .all(|step| step.stride.is_some_and(|stride| stride % width == 0))
                .then_some(())?;
            let lead = (0..adjacent)
                .find(|lead| (main.first - lead * stride).rem_euclid(width) < *stride)?;
            Some((adjacent as u32, lead as u32))
        })
    }

    /// Whether an iteration of a loop loads what the one before it did, from another line.
    fn rereads(&self, index: Value) -> bool {
        let traffic = &self.survey.traffic;
        traffic.iter().filter(|a| !a.stores && a.stride(index) >= Some(LINE)).any(|a| {
            traffic
                .iter()
                .any(|b| a.buffer == b.buffer && a.stride(index) == Some(b.first - a.first))
        })
    }

    fn choose_lanes(&mut self, schedule: &mut Schedule) {
        let Survey { axes, traffic, ranges, .. } = self.survey;
        let in_step = |stmt: &Stmt| {
            matches!(stmt, Stmt::For(each) if escapes(&each.body).is_empty())
                && self.nest.reads(stmt).into_iter().all(|bound| ranges.number(bound).is_some())
        };
        let has_loops = self.inner_loops().next().is_some();
        if !self.inner_loops().all(in_step) || (has_loops && ranges.facts.may_fail(&self.nest.body))
        {
            return self
                .reasons
                .push("a thread takes one iteration, since their inner loops differ");
        }
        let statements = statements(&self.nest.body).count() as u64;
        // Lanes that share a long loop's loads pay even before the device is full, unless the
        // accurate float functions leave each thread waiting for its own results.
        let is_shared = axes.iter().any(|axis| self.shared_trips(axis).is_some());
        let busy = if is_shared && self.nest.floats == FloatMode::Fast { BUSY / 2 } else { BUSY };
        let most = if self.revisited() > 1 {
            2 * SHORT_TRIPS / self.revisited()
        } else if has_loops {
            MAX_LANES
        } else {
            MAX_LANES / 2
        };
        let mut room = (self.iterations / busy).min(MAX_STATEMENTS / statements).min(most);
        let mut take = |wanted: u64, axis: usize| {
            let lanes = 1 << wanted.min(room).min(axes[axis].trips).max(1).ilog2();
            room /= lanes;
            lanes as u32
        };
        let rereads: Vec<bool> = axes.iter().map(|axis| self.rereads(axis.index)).collect();
        let swept = rereads.iter().filter(|is_reread| **is_reread).count() as u64;
        for axis in schedule.order().collect::<Vec<_>>() {
            let tiling = &mut schedule.axes[axis];
            if let Some((adjacent, lead)) = self.vector(axes[axis].index) {
                // A stencil needs registers for its other rows too.
                tiling.adjacent =
                    take(u64::from(adjacent).min(if swept > 0 { 8 } else { 16 }), axis);
                tiling.lead = lead % tiling.adjacent;
                self.reasons.push("adjacent iterations merge their accesses");
            }
        }
        // The lanes of a stencil along each axis, outermost first. A second axis saves less.
        let mut sweeps = if swept > 1 { &[2, 4][..] } else { &[8] }.iter().copied();
        for axis in schedule.order().collect::<Vec<_>>().into_iter().rev() {
            let (index, tiling) = (axes[axis].index, &mut schedule.axes[axis]);
            let in_loop = |traffic: &&Traffic| self.inner_steps(traffic).next().is_some();
            let most =
                if traffic.iter().filter(in_loop).any(|traffic| traffic.stride(index) == Some(0)) {
                    8
                } else if rereads[axis] {
                    sweeps.next().unwrap_or(1)
                } else {
                    continue;
                };
            // A short major axis is left to threads, whose accesses coalesce.
            let most =
                if axis == schedule.major { (axes[axis].trips / 16).clamp(1, most) } else { most };
            let more = take(most / u64::from(tiling.adjacent).min(most), axis);
            *(if axis == schedule.major { &mut tiling.spread } else { &mut tiling.adjacent }) *=
                more;
            self.reasons.push("a thread's iterations reuse each other's loads");
        }
        let lanes: u32 = schedule.axes.iter().map(|axis| axis.lanes()).product();
        let widest =
            traffic.iter().filter_map(|traffic| traffic.step(axes[schedule.major].index)?.stride);
        let bytes = widest.map(i128::unsigned_abs).max().unwrap_or(4).clamp(1, 16) as u64
            * u64::from(lanes);
        if !has_loops {
            // A scan's lanes must be adjacent, and its stores coalesce only if they fill one vector.
            let wanted = if self.has_totals() && !self.scans() { 64 } else { 16 };
            schedule.axes[schedule.major].spread *= take(wanted / bytes, schedule.major);
        }
    }

    fn choose_threads(&mut self, schedule: &mut Schedule) {
        let axes = &self.survey.axes;
        let is_dense = |axis: usize| {
            let strides =
                self.survey.traffic.iter().filter_map(|t| t.step(axes[axis].index)?.stride);
            strides.into_iter().any(|stride| (1..=VECTOR).contains(&stride))
        };
        // A square workgroup shares more cache lines, and its threads' loops end closer together.
        let is_square = schedule.team.threads == 1
            && (self.inner_loops().next().is_some() || schedule.order().skip(1).any(is_dense));
        // Neighbouring rows tend to gather from the same places, and a workgroup has one cache.
        let gathers = schedule.team.threads > 1
            && self.iterations >= BUSY
            && self
                .survey
                .traffic
                .iter()
                .any(|own| self.inner_steps(own).any(|step| step.stride.is_none()));
        let mut left = (if gathers {
            MAX_THREADS
        } else if axes.len() > 2 && !is_square {
            THREADS / 2
        } else {
            THREADS
        } / u64::from(schedule.threads()))
        .max(1);
        let order: Vec<usize> = schedule.order().collect();
        for most in [
            if is_square {
                16
            } else if axes.len() > 2 {
                SUBGROUP.into()
            } else {
                THREADS
            },
            THREADS,
        ] {
            for axis in &order {
                let tiling = &mut schedule.axes[*axis];
                let needed = axes[*axis]
                    .trips
                    .div_ceil(tiling.tile().into())
                    .min(THREADS)
                    .next_power_of_two();
                let more = needed.min(left).min(most);
                (tiling.threads, left) = (tiling.threads * more as u32, left / more);
            }
        }
    }
}
