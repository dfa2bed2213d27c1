//! Drops the orderings, and the atomicity, that no iteration could notice.

use crate::ir::*;
use std::collections::BTreeSet;

/// Plain updates gain what the analyses do for them: a counter becomes a reduction, and bins may be
/// kept in workgroup memory.
pub(crate) fn simplify(mut nest: Nest) -> Nest {
    let is_fence = |stmt: &Stmt| matches!(stmt, Stmt::Fence(_));
    let Some(Stmt::For(outer)) = nest.body.last() else { return nest };
    let is_ordered = statements(&outer.body).any(is_fence) && orderings_matter(&nest, outer);
    let is_plain = |space: &Space| match *space {
        Space::Var(var) => !is_shared_by_threads(&outer.body, var),
        // At the explicit level, the user has chosen how to contend.
        Space::Buffer(_) => {
            outer.role == Role::Serial && !is_ordered && only_adds_up(&nest, outer, *space)
        }
    };
    let spaces: BTreeSet<Space> = atomics(&nest.body).map(|own| own.access.space).collect();
    let plain: Vec<Space> = spaces.into_iter().filter(is_plain).collect();
    retain(&mut nest.body, &mut |stmt| is_ordered || !is_fence(stmt));
    if plain.is_empty() { nest } else { Plain(plain).rewrite(nest) }
}

/// Whether stronger orderings could rule out a result of `outer` that `Relaxed` allows. They cannot
/// if no iteration learns anything from an atomic, or if each uses only one.
pub(crate) fn orderings_matter(nest: &Nest, outer: &For) -> bool {
    let all: Vec<&Atomic> = atomics(&outer.body).collect();
    let mut repeated = BTreeSet::new();
    for stmt in statements(&outer.body).filter(|stmt| stmt.is_loop()).flat_map(Stmt::statements) {
        match stmt {
            Stmt::Let(value) if matches!(nest.def(*value), Def::Op(..)) => {
                let moves = nest.reads(stmt).iter().any(|read| repeated.contains(read));
                repeated.extend(moves.then_some(*value));
            }
            Stmt::Let(value)
            | Stmt::For(For { index: value, .. })
            | Stmt::Atomic(Atomic { old: value, .. }) => _ = repeated.insert(*value),
            _ => {}
        }
    }
    let place = |own: &Atomic| (own.access.space, own.access.address);
    let is_single = all
        .iter()
        .all(|own| place(own) == place(all[0]) && !repeated.contains(&own.access.address));
    !is_single && !all.iter().all(|own| only_adds_up(nest, outer, own.access.space))
}

/// Whether the atomics on `space` all combine it with something in one way, and give nothing back.
fn only_adds_up(nest: &Nest, outer: &For, space: Space) -> bool {
    let own: Vec<&Atomic> = atomics(&outer.body).filter(|own| own.access.space == space).collect();
    let observed = nest.observed(&outer.body);
    own.iter().all(|each| {
        matches!(each.change, Change::Combine(_))
            && each.change == own[0].change
            && !observed.contains(&each.old)
    })
}

fn is_shared_by_threads(block: &[Stmt], var: Var) -> bool {
    let mut loops =
        statements(block).filter(|stmt| stmt.is_for_threads()).map(|stmt| stmt.blocks()[0]);
    loops.any(|body| {
        atomics(body).any(|own| own.access.space == Space::Var(var))
            && !declared(body).any(|own| own == var)
    })
}

/// Makes the atomics on these spaces a load and a store.
struct Plain(Vec<Space>);

impl Rewrite for Plain {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Stmt::Atomic(atomic) = stmt else { return self.copy(b, names, stmt) };
        if !self.0.contains(&atomic.access.space) {
            return self.copy(b, names, stmt);
        }
        let (access, value) = (names.access(&atomic.access), names.value(atomic.value));
        let old = b.define(Def::Load(access), b.ty(value));
        names.values.insert(atomic.old, old);
        let new = match atomic.change {
            Change::Nothing => return,
            Change::Combine(op) => b.op(op, &[old, value]),
            Change::Replace | Change::Store => value,
            Change::ReplaceIf(expected) => {
                let is_expected = b.has_bits_of(old, names.value(expected));
                b.op(Op::Select, &[is_expected, value, old])
            }
        };
        b.store(access, new);
    }
}
