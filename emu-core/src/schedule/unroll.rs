//! Unrolls short inner loops with constant bounds, so that their indices are constants too.

use crate::ir::*;

const MAX_TRIPS: u32 = 32;
/// The same where that keeps a row in registers: an array, or what each pass of another loop loads.
pub(super) const MAX_ROW_TRIPS: u32 = 64;
const MAX_OPEN_TRIPS: i128 = 2;
const MAX_CREW_TRIPS: i128 = 4;
/// The most statements that a loop of the usual length may become.
pub(super) const MAX_STATEMENTS: usize = 1200;

pub(super) fn unroll(nest: Nest) -> Nest {
    unroll_up_to(nest, MAX_TRIPS)
}

/// Also unrolls loops of so many `trips`, if that is more than usual.
pub(super) fn unroll_up_to(nest: Nest, trips: u32) -> Nest {
    Unroll { trips: trips.max(MAX_TRIPS), inside: false }.rewrite(nest)
}

struct Unroll {
    trips: u32,
    inside: bool,
}

impl Rewrite for Unroll {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Stmt::For(each) = stmt else { return self.copy(b, names, stmt) };
        let was_inside = std::mem::replace(&mut self.inside, true);
        match self.indices(b, names, each).filter(|all| {
            let trips = all.end - all.start;
            was_inside && can_copy(b, stmt, trips) && self.size(b, names, stmt) <= room(trips)
        }) {
            Some(indices) => {
                for index in indices {
                    names.values.insert(each.index, b.int(b.ty(each.index), index));
                    self.statements(b, names, &each.body);
                }
            }
            None => self.copy(b, names, stmt),
        }
        self.inside = was_inside;
    }
}

/// Each copy of a loop between the levels has workgroup memory of its own, for totals and arrays.
fn can_copy(nest: &Nest, each: &Stmt, trips: i128) -> bool {
    let is_serial = |stmt: &Stmt| !matches!(stmt, Stmt::For(own) if own.role != Role::Serial);
    let is_light = |stmt: &Stmt| match stmt {
        Stmt::For(own) => matches!(own.role, Role::Serial | Role::Threads(_)),
        Stmt::Declare(var) => nest.var(*var).shared.is_none(),
        _ => true,
    };
    each.statements().all(is_serial)
        || (is_serial(each) && trips <= MAX_CREW_TRIPS && each.statements().all(is_light))
}

impl Unroll {
    fn indices(&self, nest: &Nest, names: &Renames, each: &For) -> Option<std::ops::Range<i128>> {
        let [start, end] = [each.start, each.end].map(|bound| nest.number(names.value(bound)));
        let all = start?..end? + i128::from(each.inclusive);
        is_short(nest, each, all.end - all.start, self.trips).then_some(all)
    }

    /// About how many statements `stmt` becomes if all its short loops are unrolled.
    fn size(&self, nest: &Nest, names: &Renames, stmt: &Stmt) -> usize {
        let inner = stmt.blocks().into_iter().flatten().map(|own| self.size(nest, names, own));
        let inner = inner.fold(0, usize::saturating_add);
        match stmt {
            Stmt::For(each) => {
                inner.saturating_mul(self.indices(nest, names, each).map_or(1, Iterator::count))
            }
            _ => inner.saturating_add(nest.bulk(stmt)),
        }
    }
}

/// Whether `each`, with so many `trips`, is unrolled where other loops of `most` are.
pub(super) fn is_short(nest: &Nest, each: &For, trips: i128, most: u32) -> bool {
    // Beside a loop whose length comes from data, the copies would save nothing.
    let is_open = |stmt: &Stmt| match stmt {
        Stmt::For(inner) => nest.inputs(inner.end).is_none(),
        _ => stmt.is_loop(),
    };
    let is_useless = || statements(&each.body).any(|own| is_open(own) || revisits(nest, each, own));
    (trips <= most.into() && (trips <= MAX_OPEN_TRIPS || !is_useless()))
        || (trips <= MAX_ROW_TRIPS.into() && nest.walks_an_array(each))
}

/// Whether `stmt` is a long loop that stores to the same elements at each pass of `each`. Copies of it
/// could not become one axis.
fn revisits(nest: &Nest, each: &For, stmt: &Stmt) -> bool {
    let Stmt::For(inner @ For { role: Role::Serial, .. }) = stmt else { return false };
    let mut stores = statements(&inner.body).filter_map(Stmt::target);
    nest.number(inner.end).is_none_or(|end| end > MAX_TRIPS.into())
        && stores.any(|Access { space, address, .. }| {
            matches!(space, Space::Buffer(_))
                && nest
                    .inputs(*address)
                    .is_some_and(|all| all.contains(&inner.index) && !all.contains(&each.index))
        })
}

/// The most statements that a loop of so many `trips` may become.
pub(super) fn room(trips: i128) -> usize {
    if trips > MAX_TRIPS.into() { 2 * MAX_STATEMENTS } else { MAX_STATEMENTS }
}
