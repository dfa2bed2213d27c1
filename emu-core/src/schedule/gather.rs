//! Puts the checks of straight code behind one branch. Nothing relies on a check for safety, so it
//! can wait until something asks whether the thread has failed.

use crate::ir::*;

/// What the checks show stays in registers while they wait.
const MAX_WAITING: usize = 16;

pub(super) fn gather_checks(nest: Nest) -> Nest {
    if has_checks(&nest.body) { Gather.revise(nest) } else { nest }
}

struct Gather;

impl Rewrite for Gather {
    fn statements(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) {
        let mut waiting = Vec::new();
        for stmt in block {
            let can_pass = match stmt {
                Stmt::Check(check) => !check.prints,
                Stmt::Let(value) => !matches!(b.def(*value), Def::Stopped(_)),
                _ => matches!(stmt, Stmt::Declare(_) | Stmt::Store(..) | Stmt::Atomic(_)),
            };
            if !can_pass || waiting.len() == MAX_WAITING {
                flush(b, std::mem::take(&mut waiting));
            }
            match stmt {
                Stmt::Check(check) if can_pass => waiting.push(names.check(check)),
                _ => self.copy(b, names, stmt),
            }
        }
        flush(b, waiting);
    }
}

fn flush(b: &mut Builder, checks: Vec<Check>) {
    let always = b.bool(true);
    let all_pass = checks.iter().fold(always, |all, check| b.and(all, check.ok));
    let any_fails = if checks.len() == 1 { always } else { b.not(all_pass) };
    b.when(any_fails, |b| checks.into_iter().for_each(|check| b.check(check)));
}
