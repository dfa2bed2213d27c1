//! Each thread's part of a tile: its lanes along each axis.

use super::threads::filling;
use super::*;
use crate::schedule::{speculate, unroll};

/// The statements that one thread's lanes may add up to.
const MAX_STATEMENTS: u64 = 6000;
/// The registers that their arrays may take.
const MAX_ARRAY_WORDS: u64 = 64;
pub(super) const MAX_LANES: u64 = 64;
/// So many loads from places that data picks leave a thread enough to wait for.
const MANY_GATHERS: usize = 8;
/// Four rows, each with the iterations that fill a word.
const SKEWED_LANES: u64 = 16;
/// From this many loads an iteration, overlapping windows go through workgroup memory.
const LARGE_WINDOW: u64 = 32;

impl Chooser<'_> {
    /// The most elements that an iteration reads again at each pass of a loop. Each lane's must stay
    /// in registers or in the cache.
    pub(super) fn revisited(&self) -> u64 {
        let elements = self.survey.traffic.iter().filter_map(|traffic| {
            let mut steps = self.survey.inner_steps(traffic);
            steps.next().filter(|step| step.stride == Some(0))?;
            steps
                .filter(|step| step.stride != Some(0))
                .map(|step| step.trips)
                .reduce(u64::saturating_mul)
        });
        elements.max().unwrap_or(1).max(1)
    }

    /// Whether neighbouring iterations of the axis with this `index` run their inner loops alike.
    fn are_in_step(&self, index: Value) -> bool {
        let varying = self.nest.varying(index);
        let is_common =
            |value: &Value| self.survey.ranges.number(*value).is_some() || !varying.contains(value);
        let is_alike = |stmt: &Stmt| {
            matches!(stmt, Stmt::For(each) if escapes(&each.body).is_empty())
                && self.nest.reads(stmt).iter().all(is_common)
        };
        self.inner_loops().all(is_alike) && self.hoisted.iter().all(is_common)
    }

    /// About the [`Nest::bulk`] of `block` once the loops with bounds up to `unrolled` are.
    fn size(&self, block: &[Stmt], unrolled: u32) -> u64 {
        let size = |stmt: &Stmt| {
            let inner: u64 = stmt.blocks().iter().map(|inner| self.size(inner, unrolled)).sum();
            let Stmt::For(each) = stmt else { return self.nest.bulk(stmt) as u64 + inner };
            let trips = self.survey.ranges.number(each.end).filter(|end| {
                unrolled > 0
                    && *end > 0
                    && unroll::is_short(self.nest, each, *end, unrolled)
                    && !self.survey.is_axis(each.index)
            });
            let fitting =
                trips.filter(|trips| *trips as u64 * inner <= unroll::room(*trips) as u64);
            fitting.map_or(inner, |trips| trips as u64 * inner)
        };
        block.iter().map(size).sum()
    }

    /// Gives whether the tile is shaped for a convolution, whose threads read quads of a window.
    pub(super) fn choose_window(&mut self, schedule: &mut Schedule) -> bool {
        let Survey { axes, traffic, .. } = self.survey;
        let major = &axes[schedule.major];
        let slides = |own: &&Traffic| {
            let is_along_an_axis = |step: &Step| {
                step.stride == Some(0)
                    || axes.iter().any(|axis| own.stride(axis.index) == step.stride.map(i128::abs))
            };
            // Only unrolled passes share their quads, and a long loop is unrolled only if it is in no other.
            let is_unrolled =
                self.survey.inner_steps(own).last().is_none_or(|step| {
                    step.trips <= WINDOW_TRIPS.into() || !self.has_nested_loops()
                });
            own.is_linear
                && own.size == 4
                && own.stride(major.index) == Some(4)
                && self.survey.inner_steps(own).all(is_along_an_axis)
                && is_unrolled
        };
        let window = traffic.iter().filter(slides).find(|own| {
            self.nest.is_read_only(own.access.space)
                && self.survey.window(own.buffer) >= LARGE_WINDOW
        });
        let Some(window) = window.filter(|_| {
            self.iterations >= 8 * BUSY
                && major.trips >= 64
                && axes.iter().all(|axis| self.are_in_step(axis.index))
                && !axes[0].sharing.is_ordered()
        }) else {
            return false;
        };
        let is_tall = |axis: &usize| {
            axes[*axis].trips >= 64 && window.stride(axes[*axis].index) > Some(VECTOR)
        };
        match (0..axes.len()).rfind(is_tall) {
            Some(axis) => {
                let rows = if self.repeats_slow_functions() { 1 } else { 4 };
                for (axis, adjacent) in [(schedule.major, 4), (axis, rows)] {
                    schedule.axes[axis] = Tiling { threads: 16, adjacent, ..Tiling::ONE };
                }
            }
            // Runs of three quads keep threads on different memory banks.
            None if major.trips >= BUSY / 16 => {
                schedule.axes[schedule.major] = Tiling {
                    threads: THREADS as u32,
                    adjacent: if self.iterations >= 16 * BUSY
                        && !self.survey.is_interior
                        && !self.repeats_slow_functions()
                    {
                        12
                    } else {
                        4
                    },
                    ..Tiling::ONE
                }
            }
            None => return false,
        }
        self.reasons.push("neighbouring iterations read windows that overlap");
        (schedule.copies_rows, schedule.unrolled) = (true, WINDOW_TRIPS);
        schedule.walk =
            if self.inner_loops().next().is_none() || self.has_nested_loops() { 1 } else { 16 };
        true
    }

    /// Gives whether the tile is shaped for copying rows.
    pub(super) fn choose_rows(&mut self, schedule: &mut Schedule) -> bool {
        let Survey { axes, traffic, .. } = self.survey;
        let major = axes[schedule.major].index;
        let linear = || traffic.iter().filter(|own| own.is_linear && own.size >= 4);
        if self.iterations < BUSY
            || axes[schedule.major].trips < THREADS
            || (self.inner_loops().next().is_some() && !self.has_short_rows(major))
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
            let widest = linear().filter_map(|own| own.stride(major)).max();
            let is_wide = widest > Some(LINE / 2) && self.inner_loops().next().is_some();
            schedule.axes[schedule.major].threads = THREADS as u32 >> u32::from(is_wide);
        } else {
            return false;
        }
        self.reasons.push("neighbouring threads access memory far apart");
        schedule.copies_rows = true;
        true
    }

    /// Whether inner loops only go once over a line or less, of each iteration's own.
    fn has_short_rows(&self, major: Value) -> bool {
        let mut inside =
            self.survey.traffic.iter().filter(|own| self.survey.inner_steps(own).next().is_some());
        self.revisited() == 1
            && inside.all(|own| {
                own.is_linear
                    && own.size >= 4
                    && own.stride(major).is_some_and(|stride| (1..=LINE).contains(&stride))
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

    /// Whether data says where an iteration goes in an array of its own, or again and again in a buffer.
    fn leans_on_the_cache(&self, major: Value) -> bool {
        let roams = |own: &Traffic| {
            own.stride(major).is_none()
                && self.nest.inputs(own.access.address).is_none()
                && self.survey.inner_steps(own).any(|step| step.stride.is_none())
        };
        let mut indices = self.nest.array_indices(&self.nest.body);
        let gathers = self.survey.traffic.iter().filter(|own| {
            !own.stores && own.size >= 4 && self.nest.inputs(own.access.address).is_none()
        });
        self.survey.traffic.iter().any(roams)
            || gathers.filter(|own| own.stride(major).is_none()).count() >= MANY_GATHERS
            || indices.any(|index| self.nest.inputs(index).is_none())
    }

    pub(super) fn choose_lanes(&mut self, schedule: &mut Schedule) {
        let Survey { axes, traffic, .. } = self.survey;
        let has_loops = self.inner_loops().next().is_some();
        let in_step: Vec<bool> = axes.iter().map(|axis| self.are_in_step(axis.index)).collect();
        if !in_step.contains(&true) {
            return self
                .reasons
                .push("a thread takes one iteration, since their inner loops differ");
        }
        if self.leans_on_the_cache(axes[schedule.major].index) {
            return self
                .reasons
                .push("a thread takes one iteration, whose data must stay in the cache");
        }
        let statements = self.size(&self.nest.body, schedule.unrolled).max(1);
        // Lanes that share a long loop's loads pay even before the device is full, unless the
        // accurate float functions leave each thread waiting for its own results.
        let is_shared = axes.iter().any(|axis| self.survey.shared_trips(axis).is_some());
        let busy = match self.survey.is_product() {
            true if self.iterations < 8 * BUSY => BUSY / 4,
            true => BUSY / 2,
            false if is_shared && self.nest.floats == FloatMode::Fast => BUSY / 2,
            // What counts is the loads in flight.
            false if schedule.walk > 1 => BUSY / 4,
            false => BUSY,
        };
        let most = if self.revisited() > 1 {
            2 * u64::from(SHORT_TRIPS) / self.revisited()
        } else if self.repeats_slow_functions() || self.repeats_checks() {
            speculate::LANES as u64
        } else if has_loops {
            // Lanes save loads, which matter less beside more arithmetic.
            let inside = traffic.iter().filter(|own| self.survey.inner_steps(own).next().is_some());
            (MAX_LANES * inside.count() as u64 / self.pass_cost()).clamp(MAX_LANES / 4, MAX_LANES)
        } else {
            MAX_LANES / 2
        };
        let most = most.min(MAX_ARRAY_WORDS / self.array_words().max(1));
        let mut room = (self.iterations / busy).min(MAX_STATEMENTS / statements).min(most);
        let has_room_to_skew = room >= SKEWED_LANES;
        let mut take = |wanted: u64, axis: usize| {
            let wanted = if in_step[axis] { wanted } else { 1 };
            let most = 1 << wanted.min(room).min(axes[axis].trips).max(1).ilog2();
            let lanes = if has_loops { filling(axes[axis].trips, 1, most) } else { most };
            room /= lanes;
            lanes as u32
        };
        let rereads: Vec<bool> = axes.iter().map(|axis| self.rereads(axis.index)).collect();
        let swept = rereads.iter().filter(|is_reread| **is_reread).count() as u64;
        for axis in schedule.order().collect::<Vec<_>>() {
            let tiling = &mut schedule.axes[axis];
            // In a loop that moves them off their alignment, adjacent loads neither merge nor coalesce.
            let slips = |own: &Traffic| {
                own.stride(axes[axis].index).is_some_and(|stride| (1..VECTOR).contains(&stride))
                    && self.survey.inner_steps(own).any(|step| {
                        step.stride == own.stride(axes[axis].index)
                            && step.trips > SHORT_TRIPS.into()
                            && self.inner_loops().count() > 1
                    })
            };
            // Stores that cannot merge fill whole sectors only if neighbouring threads make them.
            let strays = |own: &Traffic| {
                own.stores
                    && own.size >= 4
                    && !own.is_linear
                    && !has_loops
                    && own.stride(axes[axis].index) != Some(0)
                    && axes[0].sharing.histograms.is_empty()
                    && !axes[0].sharing.folds_in_order()
            };
            let index = axes[axis].index;
            // Long runs would take the drifting loads of neighbouring threads far apart.
            let steady = traffic.iter().filter(|own| own.stride(index).is_some_and(|own| own != 0));
            let drifts =
                traffic.iter().filter(|own| self.drifts(own, index)).count() >= steady.count();
            let run = if drifts { self.word(index) } else { self.vector(index) };
            if let Some((adjacent, lead)) =
                run.filter(|_| !traffic.iter().any(|own| slips(own) || strays(own)))
            {
                // A stencil needs registers for its other rows too.
                tiling.adjacent =
                    take(u64::from(adjacent).min(if swept > 0 { 8 } else { 16 }), axis);
                tiling.lead = lead % tiling.adjacent;
                self.reasons.push("adjacent iterations merge their accesses");
            }
        }
        let major = schedule.major;
        if schedule.axes[major].adjacent == 1
            && has_room_to_skew
            && !in_step.contains(&false)
            && !axes[0].sharing.is_ordered()
            && let Some((adjacent, lead, skew)) = self.skewed_vector(axes[major].index)
        {
            let rows = take(skew.shifts.len() as u64, skew.rows);
            schedule.axes[skew.rows] = Tiling { adjacent: rows, ..Tiling::ONE };
            let adjacent = take(adjacent.into(), major);
            schedule.axes[major] = Tiling { adjacent, lead: lead.min(adjacent - 1), ..Tiling::ONE };
            schedule.skew = Some(skew);
            self.reasons.push("adjacent iterations merge their accesses");
        }
        // The lanes of a stencil along each axis, outermost first. A second axis saves less.
        let mut sweeps = if swept > 1 { &[2, 4][..] } else { &[8] }.iter().copied();
        let in_loop = |traffic: &&Traffic| self.survey.inner_steps(traffic).next().is_some();
        // Neighbours along the major axis share some loads already, so it is the others that count.
        let shares_others = |axis: usize| {
            let mut loads = traffic.iter().filter(in_loop);
            loads.any(|own| {
                [axis, major].map(|k| own.stride(axes[k].index) == Some(0)) == [true, false]
            })
        };
        let mut order: Vec<usize> = schedule.order().rev().collect();
        order.sort_by_key(|axis| !shares_others(*axis));
        for axis in order {
            let (index, tiling) = (axes[axis].index, &mut schedule.axes[axis]);
            let most =
                if traffic.iter().filter(in_loop).any(|traffic| traffic.stride(index) == Some(0))
                    || (!has_loops && self.shares_slow_functions(index))
                {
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
        let lanes = schedule.lanes();
        let widest =
            traffic.iter().filter_map(|traffic| traffic.step(axes[schedule.major].index)?.stride);
        let bytes = widest.map(i128::unsigned_abs).max().unwrap_or(4).clamp(1, 16) as u64
            * u64::from(lanes);
        if !has_loops {
            // A scan's lanes must be adjacent, and its stores coalesce only if they fill one vector.
            let totals = axes[0].sharing.accumulators.len();
            let wanted = if !self.has_totals() || self.scans() {
                16
            } else if totals > 2 {
                32
            } else {
                64
            };
            schedule.axes[schedule.major].spread *= take(wanted / bytes, schedule.major);
        }
    }
}
