//! The loops that are marked for a workgroup's threads: which can be shared between them, and which
//! thread then uses which memory.

use super::affine::{Affine, Atom};
use super::interval::Interval;
use super::overlap::Pairs;
use super::ranges::Footprint;
use super::rehearse::{Dispute, rehearse};
use super::taint::ancestors;
use super::{Parallel, Sharing, Survey};
use crate::ir::*;
use std::collections::BTreeMap;

/// One such loop that is in no other.
pub(crate) struct ThreadsLoop {
    pub level: Level,
    /// It and the loops directly nested in it that can form a grid with it, or why it runs in order.
    pub grid: Result<Vec<Parallel>, &'static str>,
    /// About how much of the workgroup's work it is.
    pub weight: u64,
}

/// A rule that gives each element to one thread. Loops with equal rules need no barrier between them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Owner {
    /// From the elements of one iteration to those of the next.
    pub stride: i128,
    /// Where the first iteration's lie: the terms that depend on the workgroup, and whole strides.
    base: (Vec<(Atom, i128)>, i128),
}

/// What a loop is taken to make, at most, if its iterations vary.
const USUAL_TRIPS: i128 = 256;

/// With fewer, the loops inside a loop are better for threads to share.
const ENOUGH_TRIPS: u64 = 16;

const RACES: &str = "with these sizes, its iterations may depend on each other";

impl Survey {
    /// Surveys the marked loops in `body`, which is one iteration of the axes.
    pub(super) fn threads_loops(&mut self, nest: &Nest, body: &[Stmt]) -> Vec<ThreadsLoop> {
        let mut loops = Vec::new();
        outermost(body, 1, &mut loops);
        let marked = loops.iter().flat_map(|(each, _)| nested(each));
        let disputes: Vec<Dispute> = marked.flat_map(|each| self.disputes(nest, each)).collect();
        let (apart, proved) = match disputes.is_empty() {
            true => Default::default(),
            false => rehearse(nest, &self.ranges, &disputes),
        };
        self.ranges.facts.unproved.retain(|condition| !proved.contains(condition));
        let loops = loops.into_iter().map(|(each, repeats)| {
            let Role::Marked(level) = each.role else { unreachable!("it is marked") };
            let trips = self
                .ranges
                .courses
                .get(&each.index)
                .map_or(0, |own| own.trips.single().unwrap_or(own.trips.hi.min(USUAL_TRIPS)));
            let weight = self.work(&each.body).saturating_mul(trips as u64).saturating_mul(repeats);
            ThreadsLoop { level, grid: self.grid(nest, each, &apart), weight }
        });
        loops.collect()
    }

    /// The loops in `block` that a workgroup's threads could share if they were marked, at any depth.
    pub fn spreadable(&self, nest: &Nest, block: &[Stmt]) -> Vec<Parallel> {
        let found = block.iter().flat_map(|stmt| {
            let inside = || stmt.blocks().map(|inner| self.spreadable(nest, inner)).concat();
            let Stmt::For(each) = stmt else { return inside() };
            let marked = For { role: Role::Marked(Level::Threads), ..each.clone() };
            let own = self.parallel(nest, &marked, &|_| false).ok().filter(|own| {
                own.trips > 2 && !own.sharing.searches && own.sharing.contested.is_empty()
            });
            match own {
                Some(own) if own.trips >= ENOUGH_TRIPS && own.sharing.histograms.is_empty() => {
                    vec![own]
                }
                own => Some(inside()).filter(|all| !all.is_empty()).unwrap_or(Vec::from_iter(own)),
            }
        });
        found.collect()
    }

    /// The arrays that the iterations of `each` seem to share, at indices that data has no part in.
    fn disputes(&self, nest: &Nest, each: &For) -> Vec<Dispute> {
        let all: Vec<&Stmt> = statements(&nest.body).collect();
        let is_data = |value: &Value| match nest.def(*value) {
            Def::Load(Access { space: Space::Var(var), .. }) => {
                nest.var(*var).len > 1 && nest.var(*var).table.is_none()
            }
            def => matches!(def, Def::Load(_)),
        };
        let disputes = nest.stored(&each.body).into_iter().filter_map(|space| {
            let Space::Var(var) = space else { return None };
            (nest.var(var).len > 1).then_some(())?;
            let sharing = self.ranges.sharing(nest, each, &[], &|access| access.space != space);
            let is_settled =
                sharing.is_ok_and(|own| own.histograms.is_empty() && own.scattered.is_empty());
            let accesses = self.ranges.inside(each).iter().filter(|own| own.access.space == space);
            let is_computed = || {
                let addresses = accesses.map(|own| own.access.address).collect();
                !ancestors(nest, &all, addresses).iter().any(is_data)
            };
            (!is_settled && is_computed()).then_some((each.index, var))
        });
        disputes.collect()
    }

    fn grid(
        &self,
        nest: &Nest,
        each: &For,
        apart: &[Dispute],
    ) -> Result<Vec<Parallel>, &'static str> {
        let global = &self.axes[0].sharing;
        let is_settled = |each: &For, access: &Access| {
            global.is_histogram(access)
                || matches!(access.space, Space::Var(var) if apart.contains(&(each.index, var)))
        };
        let first =
            self.parallel(nest, each, &|access| is_settled(each, access)).map_err(|conflict| {
                match conflict {
                    super::Conflict::Escape => "an iteration may end it",
                    _ => RACES,
                }
            })?;
        let (sharing, mut grid, mut last) = (first.sharing.clone(), vec![first], each);
        for inner in nested(each).skip(1) {
            let own = self.parallel(nest, inner, &|access| {
                sharing.covers(access) || is_settled(inner, access)
            });
            let fits = |own: &Parallel| {
                grid.iter().fold(own.trips, |all, outer| all.saturating_mul(outer.trips)) <= 1 << 30
            };
            match own.ok().filter(|own| {
                own.sharing.is_independent() && own.has_fixed_trips && grid[0].has_fixed_trips
            }) {
                Some(own) if sharing.scatters.is_empty() && fits(&own) => grid.push(own),
                _ => break,
            }
            last = inner;
        }
        if sharing.contested.iter().any(|places| sharing.scatters.contains(&places.buffer)) {
            Err(
                "it writes a slice at indices that may repeat; `unsafe(unique(…))` or atomics would free it",
            )
        } else if !sharing.nests_in(global) {
            Err("it changes a total in another way than the rest of the workgroup does")
        } else if global.searches && is_rationed(nest, each, global) {
            Err("a search may have to cut its loops short")
        } else if !can_defer(nest, &last.body, &sharing.scattered) {
            Err("it scatters into an array from an inner loop, or reads that array too")
        } else if !self.can_slice(nest, each, &sharing) {
            Err("what it scans depends on atomics, or on what it has just stored")
        } else {
            Ok(grid)
        }
    }

    /// Whether what an iteration of `each` adds to its scans can be worked out without its effects.
    fn can_slice(&self, nest: &Nest, each: &For, sharing: &Sharing) -> bool {
        let scans =
            sharing.accumulators.iter().filter(|each| each.is_scan).flat_map(|each| &each.places);
        let scanned: Vec<Access> = scans.flat_map(|place| place.accesses.iter().copied()).collect();
        let adds = |own: &Stmt| matches!(own, Stmt::Store(access, _) if scanned.contains(access));
        let Some(last) = each.body.iter().rposition(|stmt| stmt.statements().any(adds)) else {
            return true;
        };
        let (body, ranges) = (&each.body[..=last], &self.ranges);
        let own: Vec<Space> = declared(body).map(Space::Var).collect();
        let is_in = |block: &[Stmt], footprint: &Footprint| {
            statements(block)
                .any(|stmt| nest.any_access_of(stmt).is_some_and(|own| *own.0 == footprint.access))
        };
        let shared: Vec<&Footprint> = ranges
            .inside(each)
            .iter()
            .filter(|f| {
                !own.contains(&f.access.space) && !sharing.covers(&f.access) && is_in(body, f)
            })
            .collect();
        let within = |each: &For| ranges.courses.get(&each.index).map(|course| course.atom);
        let reaches = |(stored, store): (usize, &Footprint),
                       (loaded, load): (usize, &Footprint)| {
            let follows = |atom: Atom| {
                stored < loaded && ranges.may_meet(store, load, Atom(atom.0 + 1), Pairs::Any)
            };
            let mut around = statements(body).filter(|stmt| {
                stmt.is_loop() && [store, load].iter().all(|f| is_in(stmt.blocks()[0], f))
            });
            within(each).is_some_and(follows)
                || around.any(|stmt| match stmt {
                    Stmt::For(inner) => within(inner)
                        .is_some_and(|atom| ranges.may_meet(store, load, atom, Pairs::Distinct)),
                    _ => true,
                })
        };
        let with = |stores: bool| {
            shared.iter().copied().enumerate().filter(move |own| own.1.stores == stores)
        };
        nest.observed(body).is_empty()
            && !with(true).any(|store| {
                with(false)
                    .any(|load| store.1.access.space == load.1.access.space && reaches(store, load))
            })
    }

    /// For each space that `grid` uses and that is written, the rule by which its iterations divide
    /// that among so many `threads`, and whether each has just the stride of its own number.
    pub fn owners(
        &self,
        nest: &Nest,
        grid: &[Parallel],
        threads: u32,
    ) -> BTreeMap<Space, Option<(Owner, bool)>> {
        let (atoms, course) =
            (&self.ranges.atoms, |own: &Parallel| self.ranges.courses.get(&own.index));
        let (Some(outer), Some(last_axis)) = (course(&grid[0]), self.axes.last().and_then(course))
        else {
            return BTreeMap::new();
        };
        let ordinal = grid.iter().fold(Affine::default(), |so_far, own| {
            let counter = course(own).map_or(Affine::default(), |own| Affine::atom(own.atom));
            counter.plus(own.trips.into(), &so_far)
        });
        let ordinal = atoms.expand(&ordinal);
        let unit = ordinal.terms.iter().find(|term| term.1 == 1).map(|term| term.0);
        let mut owners = BTreeMap::new();
        for own in &self.ranges.footprints[outer.footprints.clone()] {
            let rule = unit.and_then(|unit| {
                let address = atoms.expand(&own.address);
                let stride = Some(address.coefficient(unit)).filter(|stride| *stride > 0)?;
                let Affine { constant, terms: all } = address.plus(-stride, &ordinal);
                // A whole round of the threads leads back to the same one.
                let kept = all.iter().filter(|term| term.1 % (stride * i128::from(threads)) != 0);
                let (base, terms): (Vec<_>, Vec<_>) =
                    kept.partition(|term| atoms[term.0].root <= last_axis.atom);
                let is_whole = terms.len() == all.len();
                let Interval { lo, hi } = atoms.range(&Affine { constant, terms }, &own.confined);
                let [first, last] =
                    [lo, hi + i128::from(own.access.size) - 1].map(|end| end.div_euclid(stride));
                (first == last).then_some((
                    Owner { stride, base: (base, first) },
                    is_whole && first == 0 && !own.is_atomic,
                ))
            });
            if !nest.is_read_only(own.access.space) {
                let known = owners.entry(own.access.space).or_insert_with(|| rule.clone());
                *known = known
                    .take()
                    .zip(rule)
                    .filter(|(a, b)| a.0 == b.0)
                    .map(|(a, b)| (a.0, a.1 && b.1));
            }
        }
        owners
    }

    /// One more than the highest element of `var` that is used.
    pub fn used_len(&self, var: Var) -> i128 {
        let own = self.ranges.footprints.iter().filter(|own| own.access.space == Space::Var(var));
        own.map(|own| own.range.hi + 1).max().unwrap_or(0)
    }
}

/// Adds the marked loops that are in no other, each with about how often it runs.
fn outermost<'a>(block: &'a [Stmt], repeats: u64, found: &mut Vec<(&'a For, u64)>) {
    for stmt in block {
        match stmt {
            Stmt::For(each) if stmt.is_for_threads() => found.push((each, repeats)),
            _ => {
                let repeats = repeats.saturating_mul(if stmt.is_loop() { 16 } else { 1 });
                stmt.blocks().into_iter().for_each(|inner| outermost(inner, repeats, found));
            }
        }
    }
}

/// `each`, and the marked loops directly nested in it.
fn nested(each: &For) -> impl Iterator<Item = &For> {
    std::iter::successors(Some(each), |each| match each.body.last()? {
        stmt @ Stmt::For(inner) if stmt.is_for_threads() => Some(inner),
        _ => None,
    })
}

/// Whether `each`, or a loop in it, is one that a round of the `search` rations.
fn is_rationed(nest: &Nest, each: &For, search: &Sharing) -> bool {
    let is_open = |stmt: &Stmt| nest.may_run_on(stmt) || (search.counts_far && stmt.is_loop());
    !nest.has_fixed_bounds(each) || statements(&each.body).any(is_open)
}

/// Whether an iteration's stores to `arrays` can wait in registers until its end.
fn can_defer(nest: &Nest, body: &[Stmt], arrays: &[Var]) -> bool {
    let is_scattered = |space: &Space| matches!(space, Space::Var(var) if arrays.contains(var));
    statements(body).all(|stmt| match nest.access_of(stmt) {
        Some((access, stores)) => stores || !is_scattered(&access.space),
        None => !stmt.is_loop() || !nest.stored(stmt.blocks()[0]).iter().any(is_scattered),
    })
}
