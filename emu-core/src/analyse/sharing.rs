//! What the iterations of one loop share, and whether they can still run in parallel.

use super::accumulators::{Accumulator, Place};
use super::body::Body;
use super::overlap::Pairs;
use super::picks::picks;
use super::places::Places;
use super::ranges::{Footprint, Ranges};
use super::taint::Taint;
use super::updates::{Update, updates};
use crate::ir::*;

/// The passes of an inner loop that an iteration may make for nothing, since a search has ended.
const MAX_IDLE_TRIPS: i128 = 1 << 14;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sharing {
    pub accumulators: Vec<Accumulator>,
    pub histograms: Vec<Histogram>,
    /// The buffers that iterations store to at places that come from data. The last one wins.
    /// So are those with a histogram by a comparison of floats, whose zeros have an order.
    pub scatters: Vec<BufferId>,
    /// The buffers whose accesses only the user vouches are apart.
    pub vouched: Vec<BufferId>,
    /// Those of both kinds whose places come from atomics, so that no order of the stores is the right one.
    pub raced: Vec<BufferId>,
    /// The places in both kinds of buffer, but for raced scatters of single words.
    pub contested: Vec<Places>,
    /// Whether an iteration may end the loop.
    pub searches: bool,
    /// Whether those after it might count for too long to wait for.
    pub counts_far: bool,
    /// The arrays in workgroup memory that iterations scatter into.
    pub scattered: Vec<Var>,
    /// Whether they have atomics in common, whose operations then interleave.
    pub has_atomics: bool,
}

/// Updates of one buffer, by one operation, at places that iterations may have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Histogram {
    pub accesses: Vec<Access>,
    /// A comparison keeps the new value if that holds of it and the old one. With none, they are stores
    /// that give a place one value whoever makes them, so their order does not matter either.
    pub op: Option<Op>,
    pub ty: Scalar,
    /// The condition of each overflow check of its sums, and the element that it is about.
    pub checks: Vec<(Value, Access)>,
}

/// Why a loop's iterations must run in order.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Conflict {
    /// One iteration may store to what another loads or, if `other_stores`, stores.
    Race {
        #[cfg_attr(not(feature = "syntax"), expect(dead_code))]
        store: Access,
        other: Access,
        other_stores: bool,
    },
    /// What an iteration leaves here depends on what the one before it left.
    Recurrence(Access),
    /// One buffer gets both plain stores and atomic operations.
    Mixed {
        plain: Access,
        #[cfg_attr(not(feature = "syntax"), expect(dead_code))]
        atomic: Access,
    },
    /// An iteration may leave the loop for somewhere else.
    Escape,
    /// Regrouping what is accumulated here could change the result.
    Regrouping(Access),
}

impl Sharing {
    /// Whether the iterations have nothing in common, atomics aside.
    pub fn is_independent(&self) -> bool {
        *self == Sharing { has_atomics: self.has_atomics, ..Sharing::default() }
    }

    /// Whether the order of the iterations matters to any of it.
    pub fn is_ordered(&self) -> bool {
        self.searches || !self.scatters.is_empty() || self.folds_in_order()
    }

    pub fn scans(&self) -> bool {
        self.accumulators.iter().any(|each| each.is_scan)
    }

    pub fn is_histogram(&self, access: &Access) -> bool {
        self.histograms.iter().any(|histogram| histogram.accesses.contains(access))
    }

    /// Whether its totals agree with those of an `outer` loop wherever they have variables in common.
    pub fn nests_in(&self, outer: &Sharing) -> bool {
        let mut all = self.accumulators.iter();
        all.all(|own| outer.accumulators.iter().all(|other| nests(own, other)))
    }

    /// Whether totals must be combined in the order of their iterations.
    pub fn folds_in_order(&self) -> bool {
        self.accumulators.iter().any(|each| each.is_scan || !each.combiner.is_commutative())
    }

    /// The spaces that hold something for which the order of the iterations matters.
    pub fn ordered_spaces(&self) -> impl Iterator<Item = Space> {
        let ordered =
            self.accumulators.iter().filter(|each| each.is_scan || !each.combiner.is_commutative());
        let buffers = self.scatters.iter().chain(&self.vouched).copied().map(Space::Buffer);
        ordered.flat_map(|each| &each.places).map(|place| place.accesses[0].space).chain(buffers)
    }

    /// Whether `access` is to a total or a histogram.
    pub fn combines(&self, access: &Access) -> bool {
        self.accumulators.iter().any(|each| each.has(access)) || self.is_histogram(access)
    }

    /// Whether `access` is one that this makes safe between any iterations, of inner loops too.
    pub fn covers(&self, access: &Access) -> bool {
        self.combines(access)
            || self.scatters.iter().any(|buffer| Space::Buffer(*buffer) == access.space)
            || self.scattered.iter().any(|var| Space::Var(*var) == access.space)
    }
}

/// Whether the totals of `inner` can be added to those of `outer`, if they are the same variables.
fn nests(inner: &Accumulator, outer: &Accumulator) -> bool {
    let is_within = |(own, other): (&Place, &Place)| other.accesses.contains(&own.accesses[0]);
    let is_same = inner.places.len() == outer.places.len()
        && inner.places.iter().zip(&outer.places).all(is_within)
        && (inner.combiner == outer.combiner
            || (inner.combiner, outer.combiner) == (Combiner::CheckedSum, Combiner::Op(Op::Add)));
    is_same
        || !inner.places.iter().any(|own| outer.places.iter().any(|other| is_within((own, other))))
}

/// Whether each thread that runs iterations of `each` would have a copy of `space` to itself, so that
/// what one iteration leaves there no other sees.
pub(super) fn is_private(nest: &Nest, each: &For, space: Space) -> bool {
    let is_for_threads = matches!(each.role, Role::Marked(Level::Threads | Level::Library));
    matches!(space, Space::Var(var) if !is_for_threads || nest.var(var).len == 1)
}

impl Ranges {
    pub(super) fn inside(&self, each: &For) -> &[Footprint] {
        self.courses
            .get(&each.index)
            .map_or(&[], |course| &self.footprints[course.footprints.clone()])
    }

    /// What the iterations of `each` share, leaving aside the accesses that are `settled`. Threads
    /// have their own copies of the totals of an `outer` loop.
    pub fn sharing(
        &self,
        nest: &Nest,
        each: &For,
        outer: &[Accumulator],
        is_settled: &dyn Fn(&Access) -> bool,
    ) -> Result<Sharing, Conflict> {
        if !self.courses.contains_key(&each.index) {
            return Ok(Sharing::default());
        }
        if !escapes(&each.body).is_empty() {
            return Err(Conflict::Escape);
        }
        let shared = nest.outliving(&each.body);
        let footprints = self
            .inside(each)
            .iter()
            .filter(|f| shared.contains(&f.access.space) && !is_settled(&f.access));
        let mut footprints: Vec<&Footprint> = footprints.collect();
        let atomics: Vec<Access> =
            footprints.iter().filter(|f| f.is_atomic).map(|f| f.access).collect();
        let atomic =
            |f: &Footprint| atomics.iter().copied().find(|own| own.space == f.access.space);
        if let Some((plain, atomic)) = footprints
            .iter()
            .filter(|f| f.stores && !f.is_atomic)
            .find_map(|f| Some((f.access, atomic(f)?)))
        {
            return Err(Conflict::Mixed { plain, atomic });
        }
        footprints.retain(|f| atomic(f).is_none());
        let has_fences = statements(&each.body).any(|stmt| matches!(stmt, Stmt::Fence(_)));
        let mut updates = updates(nest, &each.body);
        updates.retain(|update| !self.is_interrupted(each, &footprints, update));
        let accumulators = self.accumulators(nest, each, outer, &mut footprints, &updates)?;
        let searches = has_breaks(&each.body);
        let mut sharing = Sharing {
            accumulators,
            searches,
            counts_far: searches && self.most_passes(&each.body) > MAX_IDLE_TRIPS,
            has_atomics: has_fences || !atomics.is_empty(),
            ..Sharing::default()
        };
        for space in shared {
            let own: Vec<&Footprint> =
                footprints.iter().copied().filter(|f| f.access.space == space).collect();
            self.settle(nest, each, &own, &updates, &mut sharing)?;
        }
        Ok(sharing)
    }

    /// The most passes that any `for` loop in `block` may make, with those around it.
    pub(super) fn most_passes(&self, block: &[Stmt]) -> i128 {
        let passes = block.iter().map(|stmt| {
            let course =
                if let Stmt::For(each) = stmt { self.courses.get(&each.index) } else { None };
            let [first, second] = stmt.blocks().map(|inner| self.most_passes(inner));
            first.max(second).saturating_mul(course.map_or(1, |course| course.trips.hi))
        });
        passes.fold(1, i128::max)
    }

    /// Whether something may store to the element of `update` after it has been loaded.
    fn is_interrupted(&self, each: &For, footprints: &[&Footprint], update: &Update) -> bool {
        let atom = self.courses[&each.index].atom;
        let of = |access: Access| footprints.iter().filter(move |f| f.stores && f.access == access);
        let mut others = update.crossed.iter().flat_map(|other| of(*other));
        others.any(|other| of(update.access).any(|own| self.may_meet(own, other, atom, Pairs::Any)))
    }

    /// `racing`, and those of `all` that touch the same elements, if only within one iteration. An
    /// atomic update may land late, so it cannot share an element with a plain access.
    fn with_neighbours<'a>(
        &self,
        each: &For,
        racing: &[&'a Footprint],
        all: &[&'a Footprint],
    ) -> Vec<&'a Footprint> {
        let (atom, mut found) = (self.courses[&each.index].atom, racing.to_vec());
        let mut others = all.to_vec();
        others.retain(|other| !racing.iter().any(|own| std::ptr::eq(*own, *other)));
        let mut done = 0;
        while let Some(&own) = found.get(done) {
            found.extend(others.extract_if(.., |other| {
                own.access == other.access || self.may_meet(own, other, atom, Pairs::Any)
            }));
            done += 1;
        }
        found
    }

    /// Accounts for the `footprints` of one space that are not accumulators.
    fn settle(
        &self,
        nest: &Nest,
        each: &For,
        footprints: &[&Footprint],
        updates: &[Update],
        sharing: &mut Sharing,
    ) -> Result<(), Conflict> {
        let atom = self.courses[&each.index].atom;
        let meet = |a: &Footprint, b: &Footprint| {
            is_private(nest, each, a.access.space) || self.may_meet(a, b, atom, Pairs::Distinct)
        };
        let rival = |own: &Footprint| {
            footprints.iter().copied().find(|other| other.stores && meet(own, other))
        };
        let is_raced = |own: &&Footprint| {
            rival(own).is_some() || (own.stores && footprints.iter().any(|other| meet(own, other)))
        };
        let racing: Vec<&Footprint> = footprints.iter().copied().filter(is_raced).collect();
        let Some(first) = racing.first() else { return Ok(()) };
        let space = first.access.space;
        let kind =
            if let Space::Buffer(id) = space { Some(nest.buffers[id.index()].kind) } else { None };
        // Only the iterations of an ordinary loop can hold a contest for their zeros.
        let has_contests =
            matches!(kind, Some(BufferKind::Argument(_))) && !matches!(each.role, Role::Marked(_));
        let mut picks = picks(Body { nest, statements: &each.body }, &self.facts);
        picks.retain(|pick| has_contests || !pick.op.is_comparison());
        let update_of = |footprint: &Footprint| {
            let end = |update: &Update| {
                if footprint.stores {
                    update.chain[0]
                } else {
                    update.chain[update.chain.len() - 1]
                }
            };
            let place = |access: &Access| (access.space, access.address);
            updates.iter().chain(&picks).find(|u| {
                !u.is_seen
                    && end(u) == footprint.value
                    && place(&u.access) == place(&footprint.access)
            })
        };
        if !is_private(nest, each, space) {
            // An index from data may happen not to vary in this launch.
            let is_scattered = |f: &&Footprint| {
                let atoms = || f.address.terms.iter().map(|term| &self.atoms[term.0]);
                let is_derived =
                    || nest.inputs(f.access.address).is_some_and(|all| all.contains(&each.index));
                atoms().any(|own| !own.counts)
                    || (atoms().all(|own| own.root != atom) && !is_derived())
            };
            let has_accumulators = || {
                sharing
                    .accumulators
                    .iter()
                    .any(|a| a.places[0].accesses[0].space == first.access.space)
            };
            let is_scatter = || {
                racing.iter().all(|f| f.stores)
                    && racing.iter().any(is_scattered)
                    && !has_accumulators()
            };
            let is_raced = || {
                let results = nest.observed(&each.body);
                !results.is_empty()
                    && Taint::of(nest, &each.body, results, Vec::new()).steers(space)
            };
            match (space, kind) {
                (_, Some(BufferKind::Pushed { .. })) => return Ok(()),
                (Space::Buffer(buffer), Some(BufferKind::Unique(elements, _))) => {
                    sharing.vouched.push(buffer);
                    sharing.raced.extend(is_raced().then_some(buffer));
                    sharing.contested.push(self.places(nest, each, (buffer, elements), footprints));
                    return Ok(());
                }
                _ if let Some(found) = self
                    .with_neighbours(each, &racing, footprints)
                    .iter()
                    .map(|f| Some((*f, update_of(f)?)))
                    .collect::<Option<Vec<_>>>()
                    && let Some(histograms) = self.histograms(nest, each, &found)? =>
                {
                    if let (Space::Buffer(buffer), Some(BufferKind::Argument(elements))) =
                        (space, kind)
                        && histograms.iter().any(|own| own.op.is_some_and(Op::is_comparison))
                        && !is_raced()
                    {
                        let stores: Vec<_> =
                            footprints.iter().copied().filter(|f| f.stores).collect();
                        sharing.scatters.push(buffer);
                        sharing.contested.push(self.places(
                            nest,
                            each,
                            (buffer, elements),
                            &stores,
                        ));
                    }
                    sharing.histograms.extend(histograms);
                    return Ok(());
                }
                (_, Some(BufferKind::Argument(_)))
                    if is_scatter()
                        && let Some(marks) = self.marks(nest, each, &racing, footprints) =>
                {
                    sharing.histograms.extend(marks);
                    return Ok(());
                }
                (Space::Buffer(buffer), Some(BufferKind::Argument(elements))) if is_scatter() => {
                    let stores: Vec<_> = footprints.iter().copied().filter(|f| f.stores).collect();
                    let is_raced = is_raced();
                    sharing.scatters.push(buffer);
                    sharing.raced.extend(is_raced.then_some(buffer));
                    // A word cannot be torn, so whichever store comes last may stand.
                    if !(is_raced
                        && elements.bytes == 4
                        && stores.iter().all(|f| f.access.size == 4))
                    {
                        let rows = self.rows(nest, each, buffer, &stores).filter(|_| !is_raced);
                        let places = || self.places(nest, each, (buffer, elements), &stores);
                        sharing.contested.push(rows.unwrap_or_else(places));
                    }
                    return Ok(());
                }
                (Space::Var(var), _) if is_scatter() => {
                    sharing.scattered.push(var);
                    return Ok(());
                }
                // A sketch has such a buffer in place of that variable.
                (_, Some(BufferKind::Workgroup(_))) if is_scatter() => return Ok(()),
                _ => {}
            }
        }
        // The most telling access to blame is a plain read, and then a plain write.
        let other = racing
            .iter()
            .min_by_key(|f| (update_of(f).is_some(), f.stores))
            .expect("there is a race");
        let store = rival(other).unwrap_or(other).access;
        let other = if rival(other).is_some() {
            other
        } else {
            racing.iter().find(|f| meet(other, f)).unwrap_or(other)
        };
        Err(Conflict::Race { store, other: other.access, other_stores: other.stores })
    }

    /// The `racing` stores, if those that may meet store one value that is fixed for the launch. Each
    /// must fit in a word, to be atomic on every device.
    fn marks(
        &self,
        nest: &Nest,
        each: &For,
        racing: &[&Footprint],
        all: &[&Footprint],
    ) -> Option<Vec<Histogram>> {
        let (atom, stores) =
            (self.courses[&each.index].atom, self.with_neighbours(each, racing, all));
        let agree = |a: &Footprint, b: &Footprint| {
            a.value == b.value || !self.may_meet(a, b, atom, Pairs::Any)
        };
        let marks = stores.iter().map(|own| {
            let ty = nest.ty(own.value);
            (own.stores && nest.is_fixed(own.value) && ty.bytes() <= 4).then_some(())?;
            let mark = Histogram { accesses: vec![own.access], op: None, ty, checks: Vec::new() };
            stores.iter().all(|other| agree(own, other)).then_some(mark)
        });
        marks.collect()
    }

    /// Groups racing updates by their operation. `None` if two that differ may meet.
    fn histograms(
        &self,
        nest: &Nest,
        each: &For,
        found: &[(&Footprint, &Update)],
    ) -> Result<Option<Vec<Histogram>>, Conflict> {
        let kind = |(footprint, update): &(&Footprint, &Update)| {
            (update.op, nest.ty(footprint.value), update.checks.is_empty())
        };
        let atom = self.courses[&each.index].atom;
        let mut histograms: Vec<Histogram> = Vec::new();
        for own @ (footprint, update) in found {
            let (op, ty, is_unchecked) = kind(own);
            if found.iter().any(|other| {
                kind(other) != kind(own) && self.may_meet(footprint, other.0, atom, Pairs::Any)
            }) {
                return Ok(None);
            }
            let rounds =
                ty.is_float() && matches!(op, Op::Add | Op::Mul) && nest.floats == FloatMode::Exact;
            if rounds || !(is_unchecked || update.can_count()) {
                return Err(Conflict::Regrouping(footprint.access));
            }
            let at = histograms
                .iter()
                .position(|h| (h.op, h.ty, h.checks.is_empty()) == (Some(op), ty, is_unchecked))
                .unwrap_or_else(|| {
                    histograms.push(Histogram {
                        accesses: Vec::new(),
                        op: Some(op),
                        ty,
                        checks: Vec::new(),
                    });
                    histograms.len() - 1
                });
            histograms[at].accesses.push(footprint.access);
            let checks = update.checks.iter().map(|ok| (*ok, update.access));
            histograms[at].checks.extend(checks);
        }
        Ok(Some(histograms))
    }

    /// The most iterations that `each` has.
    pub fn trips(&self, each: &For) -> i128 {
        self.courses.get(&each.index).map_or(0, |course| course.trips.hi)
    }

    /// Whether the address of `access` moves with the index of `each`, and whether with data.
    #[cfg(feature = "syntax")]
    pub fn moves(&self, access: &Access, each: &For) -> (bool, bool) {
        let counter = self.courses[&each.index].atom;
        let footprints = self.inside(each).iter().filter(|footprint| footprint.access == *access);
        let atoms: Vec<_> =
            footprints.flat_map(|f| &f.address.terms).map(|term| &self.atoms[term.0]).collect();
        (atoms.iter().any(|atom| atom.root == counter), atoms.iter().any(|atom| !atom.counts))
    }
}
