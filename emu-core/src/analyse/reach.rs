//! How much of each buffer a launch uses, and how long it runs.

use super::survey::{Survey, Traffic};
use crate::ir::*;
use std::ops::Range;

/// What a loop is taken to make if data decides its passes.
const USUAL_TRIPS: u64 = 1 << 10;
/// A bound beyond this says more about an integer's type than about the loop.
const CREDIBLE_TRIPS: i128 = 1 << 24;

/// The bytes that one store covers over the whole launch.
#[derive(Clone, PartialEq)]
struct Lattice {
    /// With every loop at the pass that gives the lowest address.
    lowest: Range<i128>,
    /// The stride and the passes of each loop that moves it, shortest stride first.
    strides: Vec<(i128, i128)>,
    /// The index and signed stride of those loops that are around the block in question. If these are
    /// equal too, two stores cover the same bytes each time that it runs.
    outer: Vec<(Value, i128)>,
}

/// The statements that take as long as threads do to meet after a loop.
const WAITING: u64 = 40;

/// Takes a loop's index.
type Turns<'a> = &'a dyn Fn(Value) -> Option<u64>;

impl Survey {
    /// Bytes that take in all the accesses to `buffer`, or all the stores.
    pub fn span(&self, buffer: BufferId, only_stores: bool) -> Option<Range<i128>> {
        let own = self.ranges.footprints.iter().filter(|footprint| {
            footprint.access.space == Space::Buffer(buffer) && (footprint.stores || !only_stores)
        });
        let spans =
            own.map(|own| own.range.lo..own.range.hi.saturating_add(own.access.size.into()));
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Whether every access lies inside its array, or the `extent` of its buffer.
    pub fn stays_inside(&self, nest: &Nest, extent: impl Fn(BufferId) -> Range<u64>) -> bool {
        self.ranges.footprints.iter().all(|own| {
            let Range { start, end } = match own.access.space {
                Space::Buffer(buffer) => extent(buffer),
                Space::Var(var) => 0..nest.var(var).len as u64,
            };
            own.range.lo >= start.into()
                && own.range.hi <= i128::from(end) - i128::from(own.access.size)
        })
    }

    /// Bytes of `buffer` that are sure to be stored to unless a check fails, if nothing reads what
    /// the buffer held before.
    pub fn overwritten(&self, nest: &Nest, buffer: BufferId) -> Option<Range<i128>> {
        let space = Space::Buffer(buffer);
        (!reads_old_values(nest, space, &nest.body, &mut Vec::new())).then_some(())?;
        let mut lattices = self.certain_lattices(space, &nest.body);
        lattices.sort_by_key(|own| (own.strides.clone(), own.lowest.start));
        // The fields of one element are separate stores.
        lattices.dedup_by(|next, own| {
            let joins = own.strides == next.strides && next.lowest.start <= own.lowest.end;
            own.lowest.end = own.lowest.end.max(if joins { next.lowest.end } else { i128::MIN });
            joins
        });
        let dense = lattices.into_iter().filter_map(|Lattice { lowest, strides, .. }| {
            strides.into_iter().try_fold(lowest, |run, (stride, trips)| {
                (stride <= run.end - run.start).then(|| run.start..run.end + stride * (trips - 1))
            })
        });
        dense.max_by_key(|run| run.end - run.start)
    }

    /// Those of the stores that are made whenever `block` runs.
    fn certain_lattices(&self, space: Space, block: &[Stmt]) -> Vec<Lattice> {
        let (mut found, inside) = (Vec::new(), |block| self.certain_lattices(space, block));
        for stmt in block {
            let leaves = |block| !escapes(block).is_empty() || has_breaks(block);
            match stmt {
                Stmt::Store(access, value) if access.space == space => {
                    let is_proved = !self.ranges.facts.unproved.contains(&access.valid);
                    let is_own =
                        |own: &&Traffic| own.stores && (own.access, own.value) == (*access, *value);
                    let is_plain = is_proved && !self.axes[0].sharing.covers(access);
                    found.extend(
                        self.traffic.iter().find(is_own).filter(|_| is_plain).and_then(lattice),
                    );
                }
                Stmt::If(condition, then, otherwise) => match self.ranges.number(*condition) {
                    Some(truth) => found.extend(inside(if truth == 0 { otherwise } else { then })),
                    None => {
                        let others = inside(otherwise);
                        found.extend(inside(then).into_iter().filter(|own| others.contains(own)));
                    }
                },
                Stmt::For(each) if !leaves(&each.body) => {
                    let course = self.ranges.courses.get(&each.index);
                    if course.is_some_and(|course| course.trips.single().is_some()) {
                        found.extend(inside(&each.body).into_iter().map(|mut own| {
                            own.outer.retain(|(index, _)| *index != each.index);
                            own
                        }));
                    }
                }
                Stmt::Scope(_, body) => found.extend(inside(body)),
                _ => {}
            }
            if leaves(std::slice::from_ref(stmt)) {
                break;
            }
        }
        found
    }

    /// About how many statements `block` runs.
    pub fn work(&self, block: &[Stmt]) -> u64 {
        self.work_within(block, 1, &|_| None)
    }

    /// The same for one thread, which has so many `turns` of the loops that it shares with others.
    pub fn work_of_a_thread(&self, block: &[Stmt], turns: Turns) -> u64 {
        self.work_within(block, 1, turns)
    }

    /// The same inside inner loops of so many `passes`. The more those are, the shorter a loop of
    /// unknown length tends to be.
    fn work_within(&self, block: &[Stmt], passes: u64, turns: Turns) -> u64 {
        let usual = (USUAL_TRIPS / passes.max(1)).max(USUAL_TRIPS / 64);
        let each = block.iter().map(|stmt| {
            let shared = if let Stmt::For(each) = stmt { turns(each.index) } else { None };
            let trips = match stmt {
                _ if let Some(turns) = shared => turns,
                Stmt::For(each) => self.ranges.courses.get(&each.index).map_or(0, |course| {
                    let is_known =
                        course.trips.single().is_some() || course.trips.hi <= CREDIBLE_TRIPS;
                    if is_known { course.trips.hi.try_into().unwrap_or(u64::MAX) } else { usual }
                }),
                Stmt::Loop(_) => usual,
                Stmt::If(_, then, otherwise) if then.is_empty() && only_fails(otherwise) => 0,
                _ => 1,
            };
            let is_axis = matches!(stmt, Stmt::For(each) if self.is_axis(each.index));
            let inside = if is_axis { passes } else { passes.saturating_mul(trips) };
            let [first, second] = stmt.blocks().map(|block| self.work_within(block, inside, turns));
            let waits = shared.map_or(0, |_| WAITING);
            first.max(second).saturating_add(1).saturating_mul(trips).saturating_add(waits)
        });
        each.fold(0, u64::saturating_add)
    }
}

/// Whether `block` is there to find a failure, and so is unlikely to run.
fn only_fails(block: &[Stmt]) -> bool {
    has_checks(block)
        && statements(block).all(|own| !matches!(own, Stmt::Store(..) | Stmt::Atomic(_)))
}

fn lattice(store: &Traffic) -> Option<Lattice> {
    store.is_linear.then_some(())?;
    let (mut first, mut strides) = (store.first, Vec::new());
    for step in &store.steps {
        let (stride, trips) = (step.stride?, i128::from(step.trips));
        first += stride.min(0) * (trips - 1);
        strides.extend((stride != 0).then_some((stride.abs(), trips)));
    }
    strides.sort();
    let outer = store.steps.iter().filter_map(|step| Some((step.index, step.stride?))).collect();
    Some(Lattice { lowest: first..first + i128::from(store.size), strides, outer })
}

/// Whether `block` loads from `space` anything but what its own iteration has `stored`.
fn reads_old_values(nest: &Nest, space: Space, block: &[Stmt], stored: &mut Vec<Access>) -> bool {
    let outer = stored.len();
    let found =
        block.iter().any(|stmt| match nest.access_of(stmt).filter(|own| own.0.space == space) {
            Some((access, true)) => {
                stored.push(*access);
                false
            }
            Some((access, false)) => !stored.contains(access),
            None if matches!(stmt, Stmt::Atomic(own) if own.access.space == space) => true,
            None => {
                stmt.blocks().into_iter().any(|inner| reads_old_values(nest, space, inner, stored))
            }
        });
    stored.truncate(outer);
    found
}
