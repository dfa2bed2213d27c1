//! Every heuristic: picks a schedule from a nest's strides, reuse and trip counts.

mod bins;
mod body;
mod crew;
mod loops;
mod reduction;
mod relay;
mod staging;
mod stencils;
mod team;
mod threads;
mod tile;
mod vectors;
mod walk;

pub(crate) use crew::{choose_crew, crew_pays, explicit_schedule, wants_crew};
pub(crate) use loops::*;
pub(crate) use relay::*;
pub(crate) use stencils::choose_region;

use super::tiling::SUBGROUP;
use super::unroll::MAX_ROW_TRIPS;
use super::{Schedule, Staging, Sweep, Tiling, hoist, tables};
use crate::analyse::{Parallel, Step, Survey, Traffic};
use crate::collective::bins::{Counts, Dense, Histograms};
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
/// The statements that repay such a kernel if it keeps a row in registers, however few the iterations.
const UNROLLED_WORK: u64 = 1 << 28;
/// The highest bound of an inner loop that is unrolled: usually, and in a convolution.
const SHORT_TRIPS: u32 = 16;
const WINDOW_TRIPS: u32 = 32;
/// The passes of a short loop between the tests for its exit.
const BATCH: u32 = 8;
/// A reduction of this few iterations is done sooner by one workgroup than by two kernels.
const SMALL_REDUCTION: u64 = 1 << 14;
/// The workgroups of a reduction: enough to even out, few enough for one workgroup to add up.
const REDUCING_WORKGROUPS: u32 = 1024;
/// What one kernel may leave for the next, however small the loop's own data is.
const SCRATCH_BYTES: u64 = 16 << 20;

/// The schedule, and the reasons for it.
pub(crate) fn choose(
    nest: &Nest,
    survey: &Survey,
    bytes: &dyn Fn(BufferId) -> u64,
    target: &Target,
) -> (Schedule, Vec<&'static str>) {
    let iterations = survey.iterations();
    let hoisted = hoist::conditions(nest, survey);
    let mut chooser =
        Chooser { nest, survey, bytes, target, iterations, hoisted, reasons: Vec::new() };
    let schedule = chooser.schedule();
    chooser.reasons.dedup();
    (schedule, chooser.reasons)
}

struct Chooser<'a> {
    nest: &'a Nest,
    survey: &'a Survey,
    /// The size of each buffer.
    bytes: &'a dyn Fn(BufferId) -> u64,
    target: &'a Target,
    iterations: u64,
    /// The conditions that decide whether an inner loop runs with its checks.
    hoisted: Vec<Value>,
    reasons: Vec<&'static str>,
}

impl Chooser<'_> {
    fn schedule(&mut self) -> Schedule {
        let axes = &self.survey.axes;
        let cost = |axis: &usize| self.cost(self.survey.traffic.iter(), |_| axes[*axis].index);
        let long = (0..axes.len()).rev().filter(|axis| axes[*axis].trips > 1);
        let (bin_slices, bin_bytes) = self.bins();
        let mut schedule = Schedule {
            major: long
                .min_by_key(cost)
                .filter(|_| !axes[0].sharing.is_ordered())
                .unwrap_or(axes.len() - 1),
            unrolled: self.unrolled(),
            bin_slices,
            ..Schedule::plain(axes.len())
        };
        let may_fail = |each: &Stmt| self.survey.ranges.facts.may_fail(each.blocks()[0]);
        schedule.hoists = self.iterations >= THREADS && !self.hoisted.is_empty();
        if self.iterations >= UNROLLED_ITERATIONS
            && self.inner_loops().any(|each| !may_fail(each) && self.only_computes(each))
        {
            self.reasons.push("an inner loop only computes, until a test ends it");
            schedule.batch = BATCH;
        }
        if !self.survey.is_product() {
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
        self.choose_plain_walk(&mut schedule);
        if self.has_totals() || bin_slices > 0 {
            self.choose_reduction(&mut schedule, bin_bytes);
        } else if self.has_large_table() {
            self.reasons.push("each workgroup copies a table, so it takes several tiles");
            schedule.sweep = Sweep::Strided(8 * REDUCING_WORKGROUPS);
        }
        self.choose_large_bins(&mut schedule);
        schedule
    }

    fn unrolled(&self) -> u32 {
        let row =
            u32::try_from(self.revisited()).ok().filter(|row| (2..=MAX_ROW_TRIPS).contains(row));
        match row.filter(|_| self.survey.work(&self.nest.body) >= UNROLLED_WORK) {
            Some(row) => row.max(SHORT_TRIPS),
            None if self.iterations < UNROLLED_ITERATIONS => 0,
            None => self.inner_loops().next().map_or(0, |_| SHORT_TRIPS),
        }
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

    /// Whether `traffic` is a load whose place is computed from `index`, but not by even steps. Those of
    /// neighbouring iterations still tend to be neighbours.
    fn drifts(&self, traffic: &Traffic, index: Value) -> bool {
        !traffic.stores
            && traffic.stride(index).is_none()
            && self.nest.inputs(traffic.access.address).is_some_and(|all| all.contains(&index))
    }

    fn scans(&self) -> bool {
        self.survey.axes[0].sharing.scans()
    }

    /// The loops inside the last axis, but for those that this launch cannot reach.
    fn inner_loops(&self) -> impl Iterator<Item = &Stmt> {
        statements(&self.nest.body).filter(|stmt| match stmt {
            Stmt::For(each) => {
                !self.survey.is_axis(each.index) && self.survey.ranges.trips(each) > 0
            }
            _ => stmt.is_loop(),
        })
    }

    fn has_nested_loops(&self) -> bool {
        self.inner_loops().any(|each| statements(each.blocks()[0]).any(Stmt::is_loop))
    }

    /// The memory moved if neighbouring threads take neighbouring iterations of the loop that
    /// `along` gives for each access.
    fn cost<'t>(
        &self,
        traffic: impl Iterator<Item = &'t Traffic>,
        along: impl Fn(&Traffic) -> Value,
    ) -> u128 {
        let cost = |traffic: &Traffic| {
            let inner = self.survey.inner_steps(traffic);
            let repeats =
                inner.fold(1, |all: u128, step| (all * u128::from(step.trips)).min(1 << 20));
            let index = along(traffic);
            // What an innermost loop's index is taken apart into mostly moves by one element.
            let is_near =
                self.survey.inner_steps(traffic).last().is_some_and(|own| own.index == index)
                    && self.drifts(traffic, index);
            let stride = traffic.step(index).map_or(Some(0), |step| step.stride);
            let stride = stride.or(is_near.then_some(traffic.size.into()));
            // A store that misses its neighbours costs more than such a load.
            repeats
                * stride.map_or(LINE, |stride| stride.abs().min(LINE)) as u128
                * (2 + u128::from(traffic.stores))
        };
        traffic.map(cost).sum()
    }
}
