//! The parallelism of a nest for one launch, and how each of its loops walks through memory.

use super::ThreadsLoop;
use super::affine::Affine;
use super::ranges::{Footprint, Launch, Ranges};
use super::sharing::{Conflict, Sharing};
use crate::ir::*;
use std::cell::LazyCell;

/// The most loops that become axes of a dispatch.
const MAX_AXES: usize = 4;
/// The passes of its inner loops that an iteration may make after it has failed. Some drivers end a
/// thread's loops at twice this, which would hide the failure.
const MAX_FUTILE_PASSES: i128 = 1 << 15;

pub(crate) struct Survey {
    pub ranges: Ranges,
    /// The `#[gpu]` loop and the loops directly nested in it whose iterations are independent too.
    /// Empty if there is no iteration.
    pub axes: Vec<Parallel>,
    /// The loops in the last axis that a team of threads could share: all of them, or none.
    pub shareable: Vec<Parallel>,
    /// At the explicit level, the loops that are marked for a workgroup's threads.
    pub crew: Option<Vec<ThreadsLoop>>,
    /// Whether some axis is inside a branch.
    pub is_guarded: bool,
    /// Whether it is of the iterations clear of the borders, so that the others may differ.
    pub is_interior: bool,
    /// Each access to a buffer.
    pub traffic: Vec<Traffic>,
}

/// A loop whose iterations can run in any order.
#[derive(Clone, Debug)]
pub(crate) struct Parallel {
    pub index: Value,
    /// Its first index, if that is the same throughout the launch.
    pub start: Option<i128>,
    /// The most iterations that it has. An axis always has exactly these.
    pub trips: u64,
    pub has_fixed_trips: bool,
    /// What its iterations share, beyond what the loops around it do.
    pub sharing: Sharing,
}

/// Why a launch cannot run in parallel.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Obstacle {
    Conflict(Conflict),
    /// Its header panics or reads what it writes, or its bounds are not known until it runs.
    Bounds,
    /// It orders its atomics in a place where that cannot be done.
    Ordering,
    /// It needs more than one pass over its iterations, and its atomics might differ between them.
    Unrepeatable,
}

/// How one access moves through its buffer.
#[derive(Clone, Debug)]
pub(crate) struct Traffic {
    pub buffer: BufferId,
    pub access: Access,
    /// The value loaded or stored.
    pub value: Value,
    pub stores: bool,
    pub size: u64,
    /// The address with every atom at zero.
    pub first: i128,
    /// For each loop around it, outermost first.
    pub steps: Vec<Step>,
    /// Whether the address has a part that is not affine in the loops.
    pub is_indirect: bool,
    /// Whether `first` and the strides give the address exactly.
    pub is_linear: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub index: Value,
    pub trips: u64,
    /// The bytes from one iteration to the next; `None` if they vary.
    pub stride: Option<i128>,
    /// The iterations, counted from the first, that the conditions around the access leave.
    pub made: std::ops::Range<i128>,
}

impl Traffic {
    pub fn step(&self, index: Value) -> Option<&Step> {
        self.steps.iter().find(|step| step.index == index)
    }

    /// `None` if it varies, or the access is outside that loop.
    pub fn stride(&self, index: Value) -> Option<i128> {
        self.step(index)?.stride
    }
}

impl Survey {
    /// Surveys a nest whose body ends in its one loop.
    pub fn of(nest: &Nest, launch: Launch) -> Result<Survey, Obstacle> {
        let ranges = Ranges::of(nest, launch);
        let (outer, header) = match nest.body.split_last() {
            Some((Stmt::For(outer), header)) => (Some(outer), header),
            // The loop does nothing, and has been pruned.
            _ => (None, nest.body.as_slice()),
        };
        // Every thread runs the header, while others may be in the loop already.
        let stored = nest.stored(&nest.body);
        let is_raced = |(own, _): (&Access, bool)| {
            matches!(own.space, Space::Buffer(_)) && stored.contains(&own.space)
        };
        let mut accesses = statements(header).filter_map(|stmt| nest.any_access_of(stmt));
        if ranges.facts.may_fail(header) || accesses.any(is_raced) {
            return Err(Obstacle::Bounds);
        }
        let mut survey = Survey {
            ranges,
            axes: Vec::new(),
            shareable: Vec::new(),
            crew: None,
            is_guarded: false,
            is_interior: false,
            traffic: Vec::new(),
        };
        let Some(outer) = outer.filter(|outer| survey.ranges.courses.contains_key(&outer.index))
        else {
            return Ok(survey);
        };
        let first = survey.parallel(nest, outer, &|_| false).map_err(Obstacle::Conflict)?;
        if !first.has_fixed_trips {
            return Err(Obstacle::Bounds);
        }
        let has_passes = first.sharing.searches || first.sharing.scans();
        if has_passes && !nest.observed(&outer.body).is_empty() {
            return Err(Obstacle::Unrepeatable);
        }
        survey.axes.push(first);
        let (mut last, is_explicit) = (outer, outer.role == Role::Marked(Level::Workgroups));
        if has_misplaced_fence(outer) {
            return Err(Obstacle::Ordering);
        }
        // The check of a `unique` claim would take an inner axis's iterations for rivals.
        let is_checked =
            |id: &BufferId| matches!(nest.buffers[id.index()].kind, BufferKind::Unique(_, Some(_)));
        let has_claims = survey.axes[0].sharing.vouched.iter().any(is_checked);
        while !has_claims
            && let Some(inner) = nested(nest, &last.body, &survey.axes[0].sharing)
            && inner.role == outer.role
            && let Ok(axis) =
                survey.parallel(nest, inner, &|access| survey.axes[0].sharing.covers(access))
            && survey.has_room_for_axis()
            && axis.has_fixed_trips
            && axis.sharing.is_independent()
            && (is_explicit || !axis.sharing.has_atomics)
        {
            survey.axes.push(axis);
            survey.is_guarded |= matches!(last.body.last(), Some(Stmt::If(..)));
            last = inner;
        }
        if is_explicit {
            survey.crew = Some(survey.threads_loops(nest, &last.body));
        } else if !survey.axes[0].sharing.has_atomics {
            survey.shareable = survey.shareable(nest, last);
        }
        survey.traffic = survey.traffic(nest);
        Ok(survey)
    }

    /// The iterations of each axis.
    pub fn counts(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.trips).collect()
    }

    /// The product of the axes' iterations.
    pub fn iterations(&self) -> u64 {
        self.axes.iter().fold(1, |all, axis| all.saturating_mul(axis.trips))
    }

    /// The different places in `buffer` that one iteration of the axes loads from, at most.
    pub fn window(&self, buffer: BufferId) -> u64 {
        let is_inner = |step: &&Step| step.stride != Some(0) && !self.is_axis(step.index);
        let loads = self.traffic.iter().filter(|own| own.buffer == buffer && !own.stores);
        let places = loads.map(|own| {
            own.steps
                .iter()
                .filter(is_inner)
                .fold(1, |all: u64, step| all.saturating_mul(step.trips))
        });
        places.fold(0, u64::saturating_add)
    }

    /// The steps that `traffic` takes in inner loops.
    pub fn inner_steps<'t>(&self, traffic: &'t Traffic) -> impl Iterator<Item = &'t Step> {
        traffic.steps.iter().filter(|step| !self.is_axis(step.index))
    }

    /// Whether an iteration may fail, and its inner loops then go on for long.
    pub fn must_stop(&self, nest: &Nest) -> bool {
        let axes = statements(&nest.body).filter_map(|stmt| match stmt {
            Stmt::For(each) if self.is_axis(each.index) => Some(each),
            _ => None,
        });
        let passes = axes.last().map_or(0, |last| self.ranges.most_passes(&last.body));
        let is_open = statements(&nest.body).any(|stmt| matches!(stmt, Stmt::Loop(_)));
        let may_fail = self.ranges.facts.may_fail(&nest.body) || nest.has_checked_monoids();
        may_fail && (is_open || passes > MAX_FUTILE_PASSES)
    }

    pub fn has_room_for_axis(&self) -> bool {
        self.axes.len() < MAX_AXES
    }

    pub fn is_axis(&self, index: Value) -> bool {
        self.axes.iter().any(|axis| axis.index == index)
    }

    /// The first loop in the last axis, if its iterations can run in any order.
    pub fn first_inner(&self, nest: &Nest) -> Option<Parallel> {
        let Stmt::For(each) = self.body(nest)?.iter().find(|stmt| stmt.is_loop())? else {
            return None;
        };
        self.parallel(nest, each, &|_| false).ok()
    }

    /// Whether the passes of the inner loop `each` have nothing in common.
    pub fn is_independent(&self, nest: &Nest, each: &For) -> bool {
        self.parallel(nest, each, &|_| false).is_ok_and(|own| own.sharing == Sharing::default())
    }

    /// What each iteration of the axes runs, unless one of them is in a branch.
    pub fn body<'a>(&self, nest: &'a Nest) -> Option<&'a Block> {
        self.axes.iter().try_fold(&nest.body, |body, axis| match body.last()? {
            Stmt::For(each) if each.index == axis.index => Some(&each.body),
            _ => None,
        })
    }

    /// The stores that every iteration of the axes makes, and that no branch makes before that.
    pub fn certain_stores(&self, nest: &Nest) -> Vec<Access> {
        let (mut certain, mut doubtful) = (Vec::new(), Vec::new());
        for stmt in self.body(nest).into_iter().flatten() {
            match stmt.target() {
                Some(own) if doubtful.contains(&own) => {}
                Some(own) => certain.push(*own),
                None => doubtful.extend(stmt.statements().filter_map(Stmt::target)),
            }
        }
        certain.retain(|access| !self.ranges.facts.unproved.contains(&access.valid));
        certain
    }

    pub(super) fn parallel(
        &self,
        nest: &Nest,
        each: &For,
        is_settled: &dyn Fn(&Access) -> bool,
    ) -> Result<Parallel, Conflict> {
        let outer = self.axes.first().map_or(&[][..], |axis| &axis.sharing.accumulators);
        let sharing = self.ranges.sharing(nest, each, outer, is_settled)?;
        let trips = self.ranges.courses.get(&each.index).map(|course| course.trips);
        let most = trips.map_or(0, |trips| u64::try_from(trips.hi).unwrap_or(u64::MAX));
        let has_fixed_trips = trips.is_some_and(|trips| trips.lo == most.into());
        let start = self.ranges.number(each.start);
        Ok(Parallel { index: each.index, start, trips: most, has_fixed_trips, sharing })
    }

    fn traffic(&self, nest: &Nest) -> Vec<Traffic> {
        let Ranges { courses, footprints, atoms, .. } = &self.ranges;
        let mut courses: Vec<_> = courses
            .iter()
            .map(|(index, course)| (index, course, LazyCell::new(|| nest.varying(*index))))
            .collect();
        courses.sort_by_key(|(index, ..)| **index);
        let traffic = footprints.iter().enumerate().filter_map(|(number, footprint)| {
            let Space::Buffer(buffer) = footprint.access.space else { return None };
            let address = atoms.expand(&footprint.address);
            let opaque =
                || address.terms.iter().map(|term| term.0).filter(|atom| !atoms[*atom].counts);
            let around =
                courses.iter().filter(|(_, course, _)| course.footprints.contains(&number));
            let mut rest = address.clone();
            let steps = around.map(|(index, course, varying)| {
                let digits = atoms.expand(&Affine::atom(course.atom));
                let lowest =
                    digits.terms.iter().min_by_key(|term| term.1).expect("an atom has a digit").0;
                let is_steady = |atom| {
                    atom < course.atom
                        || (atoms.is_triangle(atom) && atoms[atom].root != course.atom)
                        || atoms[atom].source.is_some_and(|own| !varying.contains(&own))
                };
                let stride = opaque().all(is_steady).then(|| address.coefficient(lowest));
                rest = rest.plus(-stride.unwrap_or(0), &digits);
                let made = atoms.range_of(course.atom, &footprint.confined);
                Step {
                    made: made.lo..made.hi + 1,
                    index: **index,
                    trips: u64::try_from(course.trips.hi).unwrap_or(u64::MAX),
                    stride,
                }
            });
            let (steps, size, stores) =
                (steps.collect(), footprint.access.padded_size(), footprint.stores);
            let (first, is_indirect, is_linear) =
                (rest.constant, opaque().next().is_some(), rest.terms.is_empty());
            let Footprint { access, value, .. } = *footprint;
            Some(Traffic {
                buffer,
                access,
                value,
                stores,
                size,
                first,
                steps,
                is_indirect,
                is_linear,
            })
        });
        traffic.collect()
    }
}

/// Whether the outermost loop has a fence that does not stand between the explicit levels.
fn has_misplaced_fence(outer: &For) -> bool {
    let is_explicit = outer.role == Role::Marked(Level::Workgroups);
    let suspects = statements(&outer.body).filter(|stmt| !is_explicit || stmt.is_for_threads());
    suspects.flat_map(Stmt::statements).any(|stmt| matches!(stmt, Stmt::Fence(_)))
}

/// The loop that `body` ends in, if the rest of it can be repeated for each iteration of that loop.
fn nested<'a>(nest: &Nest, body: &'a [Stmt], sharing: &Sharing) -> Option<&'a For> {
    // A scatter puts only stores in order, so loads beside them could race between inner iterations.
    let reads_scatter = |stmt: &Stmt| match nest.access_of(stmt) {
        Some((Access { space: Space::Buffer(id), .. }, false)) => sharing.scatters.contains(id),
        _ => false,
    };
    if statements(body).any(reads_scatter) {
        return None;
    }
    let is_repeatable = |block: &[Stmt]| {
        statements(block).all(|stmt| match nest.access_of(stmt) {
            Some((Access { space: space @ Space::Buffer(_), .. }, _)) => nest.is_read_only(*space),
            Some((access, _)) => !sharing.covers(access),
            _ => {
                !stmt.is_loop()
                    && !matches!(stmt, Stmt::Atomic(_) | Stmt::Check(Check { prints: true, .. }))
            }
        })
    };
    match body.split_last().filter(|(_, before)| is_repeatable(before))?.0 {
        Stmt::For(each) => Some(each),
        Stmt::If(_, only, other) | Stmt::If(_, other, only) if is_repeatable(other) => {
            nested(nest, only, sharing)
        }
        _ => None,
    }
}
