//! Unrolls short inner loops with constant bounds, so that their indices are constants too.

use crate::ir::*;

const MAX_TRIPS: i128 = 32;
const MAX_CREW_TRIPS: i128 = 4;
/// The most statements that one loop may become.
pub(super) const MAX_STATEMENTS: usize = 1200;

pub(super) fn unroll(nest: Nest) -> Nest {
    Unroll { inside: false }.rewrite(nest)
}

struct Unroll {
    inside: bool,
}

impl Rewrite for Unroll {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Stmt::For(each) = stmt else { return self.copy(b, names, stmt) };
        let was_inside = std::mem::replace(&mut self.inside, true);
        match indices(b, names, each).filter(|all| {
            was_inside
                && can_copy(b, stmt, all.end - all.start)
                && size(b, names, stmt) <= MAX_STATEMENTS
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

fn indices(nest: &Nest, names: &Renames, each: &For) -> Option<std::ops::Range<i128>> {
    let [start, end] = [each.start, each.end].map(|bound| nest.number(names.value(bound)));
    Some(start?..end? + i128::from(each.inclusive))
        .filter(|range| range.end - range.start <= MAX_TRIPS)
}

/// About how many statements `stmt` becomes if all its short loops are unrolled.
fn size(nest: &Nest, names: &Renames, stmt: &Stmt) -> usize {
    let inner = stmt.blocks().into_iter().flatten();
    let inner = inner.fold(0, |sum: usize, stmt| sum.saturating_add(size(nest, names, stmt)));
    match stmt {
        Stmt::For(each) => {
            inner.saturating_mul(indices(nest, names, each).map_or(1, Iterator::count))
        }
        _ => inner.saturating_add(1),
    }
}
