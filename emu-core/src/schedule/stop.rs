//! Ends a thread's loops once it has failed a check.
//!
//! The code after a failed check runs on with made-up values. That is safe, but a loop that
//! searches for something, or whose bound has wrapped, might never end.

use crate::collective::passes::{Pass, outer};
use crate::ir::*;

pub(super) fn stop_after_faults(pass: Pass) -> Pass {
    // The slice shares the nest's variables, so both are copied under the same names.
    let (mut b, body) = Builder::reopen(pass.nest);
    let mut names = Renames::default();
    Stop { latest: None }.statements(&mut b, &mut names, &body);
    let scanned = pass
        .scanned
        .map(|slice| Stop { latest: None }.block(&mut b, &mut names, &[Stmt::For(slice)]));
    let scanned = scanned.and_then(|block| outer(&block).cloned());
    Pass { nest: checked("stop", b.finish()), scanned, ..pass }
}

struct Stop {
    /// The position of the last check passed.
    latest: Option<Position>,
}

/// The position of the first check in `block`.
pub(super) fn first_check(block: &[Stmt]) -> Option<Position> {
    statements(block)
        .find_map(|stmt| if let Stmt::Check(check) = stmt { Some(check.position) } else { None })
}

/// Leaves for `label` if this thread has failed a check at or before `position`.
pub(super) fn exit_if_stopped(b: &mut Builder, position: Position, label: Label) {
    let stopped = b.define(Def::Stopped(position), Scalar::Bool);
    b.when(stopped, |b| b.push(Stmt::Exit(label)));
}

/// The `for` loop that `stmt` is there to stop, if nothing else ends that early.
pub(super) fn stopped_loop<'a>(nest: &Nest, stmt: &'a Stmt) -> Option<&'a For> {
    let (each, rest) = match stmt {
        Stmt::If(_, none, only) if is_stop(nest, stmt) && none.is_empty() => match &only[..] {
            [Stmt::For(each)] => (each, &each.body[..]),
            _ => return None,
        },
        Stmt::Scope(label, only) => match &only[..] {
            [Stmt::For(each)] if exit_on_failure(nest, each.body.get(1)?) == Some(*label) => {
                (each, &each.body[2..])
            }
            _ => return None,
        },
        _ => return None,
    };
    escapes(rest).is_empty().then_some(each)
}

/// Where `stmt` leaves for if the thread has failed, if it does nothing else.
pub(super) fn exit_on_failure(nest: &Nest, stmt: &Stmt) -> Option<Label> {
    let Stmt::If(_, leave, rest) = stmt else { return None };
    match (&leave[..], &rest[..]) {
        ([Stmt::Exit(label)], []) if is_stop(nest, stmt) => Some(*label),
        _ => None,
    }
}

/// Whether `stmt` branches on whether the thread has failed.
fn is_stop(nest: &Nest, stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::If(test, ..) if matches!(nest.def(*test), Def::Stopped(_)))
}

impl Rewrite for Stop {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let may_run_on = match stmt {
            Stmt::Loop(_) => true,
            Stmt::For(each) => {
                let is_literal = b.reads(stmt).iter().all(|bound| b.number(*bound).is_some());
                each.role == Role::Serial && (!is_literal || b.is_endless(each))
            }
            Stmt::Check(check) => {
                self.latest = Some(check.position);
                false
            }
            _ => false,
        };
        if matches!(stmt, Stmt::For(For { role: Role::Serial, .. })) {
            // A later pass comes after all the checks of an earlier one.
            self.latest = self.latest.or(first_check(stmt.blocks()[0]));
        }
        let inside = first_check(stmt.blocks()[0]).filter(|_| may_run_on);
        let Some(position) = inside.or(self.latest).filter(|_| may_run_on) else {
            return self.copy(b, names, stmt);
        };
        let label = b.label();
        let body = b.block(|b| {
            if inside.is_none() {
                exit_if_stopped(b, position, label);
                return self.copy(b, names, stmt);
            }
            let header =
                if let Stmt::For(each) = stmt { Some(names.header(b, each)) } else { None };
            let body = b.block(|b| {
                exit_if_stopped(b, position, label);
                self.statements(b, names, stmt.blocks()[0]);
            });
            b.push(match header {
                Some(header) => Stmt::For(For { body, ..header }),
                None => Stmt::Loop(body),
            });
        });
        b.scope(label, body);
    }
}
