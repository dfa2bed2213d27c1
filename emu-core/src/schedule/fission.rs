//! Distributes the axes over the parts of their body, so that each part becomes a nest of its own.
//!
//! That is right if the iterations are independent and cannot fail, and no part needs a value from
//! an earlier one that it cannot compute again. An inner loop's passes need not be independent, so
//! its parts must also keep to different memory.

use super::prune::{Roots, prune};
use crate::ir::*;
use std::collections::HashSet;
use std::ops::Range;

/// The nests, in order, each with the statements of the loop `last` that it runs. That is the last
/// axis, or a loop directly in it.
pub(crate) fn fission(nest: &Nest, last: Value, is_axis: bool) -> Vec<(Range<usize>, Nest)> {
    let body = body_of(nest, last);
    let stores =
        |block: &[Stmt]| nest.stored(block).iter().any(|space| matches!(space, Space::Buffer(_)));
    if !has_all_stores(nest, body) {
        return Vec::new();
    }
    let (mut parts, mut start) = (Vec::new(), 0);
    for cut in (1..body.len()).filter(|cut| body[cut - 1].is_loop() || body[*cut].is_loop()) {
        if stores(&body[start..cut])
            && stores(&body[cut..])
            && (is_axis || keep_apart(nest, body.split_at(cut)))
            && is_independent(nest, last, cut..body.len())
        {
            parts.push(start..cut);
            start = cut;
        }
    }
    parts.push(start..body.len());
    parts
        .into_iter()
        .map(|range| (range.clone(), checked("fission", part(nest, last, range))))
        .collect()
}

/// A store elsewhere than in `body` would be repeated by every part.
fn has_all_stores(nest: &Nest, body: &[Stmt]) -> bool {
    let count = |block: &[Stmt]| {
        let stores = statements(block).filter_map(Stmt::target);
        stores.filter(|own| matches!(own.space, Space::Buffer(_))).count()
    };
    count(body) == count(&nest.body)
}

fn body_of(nest: &Nest, axis: Value) -> &[Stmt] {
    super::span::find_loop(nest, axis).map_or(&[], |each| &each.body)
}

/// The nest that has only the effects of the statements in `range`. Handles stay.
fn part(nest: &Nest, last: Value, range: Range<usize>) -> Nest {
    let mut nest = nest.clone();
    retain(&mut nest.body, &mut |stmt| {
        if let Stmt::For(each) = stmt
            && each.index == last
        {
            each.body.truncate(range.end);
            let own = each.body.split_off(range.start);
            retain(&mut each.body, &mut |stmt| {
                !matches!(
                    stmt,
                    Stmt::Store(Access { space: Space::Buffer(_), .. }, _) | Stmt::Check(_)
                )
            });
            each.body.extend(own);
        }
        true
    });
    prune(nest, Roots::AllBut(&[]))
}

/// Whether the `earlier` statements of a loop could make all their passes before the `later` ones.
fn keep_apart(nest: &Nest, (earlier, later): (&[Stmt], &[Stmt])) -> bool {
    let meets = |writer: &[Stmt], other: &[Stmt]| {
        let stored = nest.stored(writer);
        let mut used = statements(other).filter_map(|stmt| nest.any_access_of(stmt));
        used.any(|(access, _)| stored.contains(&access.space))
    };
    [earlier, later].iter().all(|own| escapes(own).is_empty())
        && !meets(earlier, later)
        && !meets(later, earlier)
}

/// Whether what the statements in `range` need from earlier ones is cheap and safe to repeat.
fn is_independent(nest: &Nest, last: Value, range: Range<usize>) -> bool {
    let handle = |stmt: &Stmt| match stmt {
        Stmt::Let(value) | Stmt::For(For { index: value, .. }) => Some(*value),
        _ => None,
    };
    let is_costly = |stmt: &&Stmt| match nest.access_of(stmt) {
        Some((Access { space: space @ Space::Buffer(_), .. }, _)) => !nest.is_read_only(*space),
        _ => stmt.is_loop(),
    };
    let body = body_of(nest, last);
    let overwritten = nest.stored(&body[..range.start]);
    let costly = statements(&body[..range.start]).filter(is_costly);
    let mut costly: HashSet<Value> = costly.flat_map(Stmt::statements).filter_map(handle).collect();
    // What is loaded before the loop would be loaded again once the earlier parts have run.
    let inside: HashSet<Value> = statements(body).filter_map(handle).collect();
    let stale = statements(&nest.body).filter(|stmt| {
        let space = nest.access_of(stmt).map(|(access, _)| access.space);
        space.is_some_and(|own| matches!(own, Space::Buffer(_)) && overwritten.contains(&own))
    });
    costly.extend(stale.filter_map(handle).filter(|value| !inside.contains(value)));
    !statements(&part(nest, last, range).body)
        .filter_map(handle)
        .any(|value| costly.contains(&value))
}
