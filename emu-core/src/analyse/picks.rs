//! Finds `if v > h[k] { h[k] = v }` and its like, which update an element as `max` or `min` would.
//!
//! For integers that is all. Floats keep their comparison as the operation, since it treats NaNs in
//! its own way. Of two zeros it keeps the first or the last, which a contest settles.

use super::body::Body;
use super::ranges::Facts;
use super::updates::Update;
use crate::ir::*;

/// The updates of that form, at any depth.
pub(super) fn picks(body: Body, facts: &Facts) -> Vec<Update> {
    let blocks =
        [body.statements].into_iter().chain(statements(body.statements).flat_map(Stmt::blocks));
    let found = blocks.flat_map(|block| (0..block.len()).map(move |at| (&block[..at], &block[at])));
    found.filter_map(|(before, stmt)| pick(body, facts, before, stmt)).collect()
}

fn pick(body: Body, facts: &Facts, before: &[Stmt], stmt: &Stmt) -> Option<Update> {
    let (nest, Stmt::If(condition, then, otherwise)) = (body.nest, stmt) else { return None };
    let (Stmt::Store(access, stored), rest) = then.split_last()? else { return None };
    let Def::Op(op @ (Op::Lt | Op::Le | Op::Gt | Op::Ge), sides) = nest.def(*condition) else {
        return None;
    };
    let place = |own: &Access| (own.space, own.address, own.offset);
    let is_held = |value| matches!(nest.def(value), Def::Load(own) if place(own) == place(access));
    let side = (0..2).find(|side| is_held(sides[*side]))?;
    let (held, rival, op) = (sides[side], sides[1 - side], [op.mirrored(), *op][side]);
    // On the device the branch is taken more often than in the plain loop, so nothing may notice.
    let is_harmless = |stmt: &Stmt| match stmt {
        Stmt::Check(check) => {
            let is_repeat = |own: &Stmt| matches!(own, Stmt::Check(own) if own.ok == check.ok);
            !check.prints && (!facts.unproved.contains(&check.ok) || before.iter().any(is_repeat))
        }
        _ => matches!(stmt, Stmt::Let(_)),
    };
    let is_pick = otherwise.is_empty()
        && rest.iter().all(is_harmless)
        && before.iter().any(|own| matches!(own, Stmt::Let(value) if *value == held))
        && [held, *condition].iter().all(|value| body.uses(*value) == 1)
        && !body.is_stored_between(held, |s| std::ptr::eq(s, stmt), |a| a.space == access.space)
        && body.are_equal(*stored, rival);
    let op = match op {
        _ if nest.ty(held).is_float() => op,
        _ if !nest.ty(held).is_integer() => return None,
        Op::Gt | Op::Ge => Op::Max,
        _ => Op::Min,
    };
    let (chain, checks, crossed) = (vec![*stored, held], Vec::new(), Vec::new());
    is_pick.then_some(Update { access: *access, op, chain, checks, crossed, is_seen: false })
}
