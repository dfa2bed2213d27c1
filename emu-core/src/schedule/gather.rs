//! Puts the checks of straight code behind one branch. Nothing relies on a check for safety, so it
//! can wait until something asks whether the thread has failed.
//!
//! Indices that lie a constant apart share one test ahead of that branch.

use crate::ir::*;
use foldhash::HashMap;

/// What the tests compare stays in registers while they wait.
const MAX_TESTS: usize = 16;
const MAX_CHECKS: usize = 128;
/// The furthest that an index may lie from its base.
const MAX_DISTANCE: i128 = 1 << 20;

pub(super) fn gather_checks(nest: Nest) -> Nest {
    if has_checks(&nest.body) { Gather::default().revise(nest) } else { nest }
}

#[derive(Default)]
struct Gather {
    /// What [`Gather::split`] has given in the current block.
    splits: HashMap<Value, (Value, i128)>,
}

/// A check that `index`, which is `base + distance`, lies below `len`.
#[derive(Clone, Copy)]
struct Bound {
    index: Value,
    base: Value,
    distance: i128,
    len: Value,
}

/// The checks that have not been made yet.
#[derive(Default)]
struct Waiting {
    checks: Vec<(Check, Option<Bound>)>,
    /// The numbers of the checks that each test is for.
    tests: Vec<Vec<usize>>,
}

impl Rewrite for Gather {
    fn statements(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) {
        let (mut waiting, around) = (Waiting::default(), std::mem::take(&mut self.splits));
        for stmt in block {
            let can_pass = match stmt {
                Stmt::Check(check) => !check.prints,
                Stmt::Let(value) => !matches!(b.def(*value), Def::Stopped(_)),
                _ => matches!(stmt, Stmt::Declare(_) | Stmt::Store(..) | Stmt::Atomic(_)),
            };
            if !can_pass || waiting.tests.len() > MAX_TESTS || waiting.checks.len() == MAX_CHECKS {
                std::mem::take(&mut waiting).flush(b);
            }
            match stmt {
                Stmt::Check(check) if can_pass => {
                    let check = names.check(check);
                    waiting.add(self.bound(b, check.ok), check)
                }
                _ => self.copy(b, names, stmt),
            }
        }
        waiting.flush(b);
        self.splits = around;
    }
}

impl Gather {
    fn bound(&mut self, b: &mut Builder, condition: Value) -> Option<Bound> {
        let Def::Op(Op::Lt, both) = b.def(condition) else { return None };
        let (index, len, ty) = (both[0], both[1], b.ty(both[0]));
        (ty.is_integer() && !ty.is_signed() && ty.bits() >= 32).then(|| {
            let (base, distance) = self.split(b, index);
            Bound { index, base, distance, len }
        })
    }

    /// A value and a constant whose wrapping sum is `value`.
    fn split(&mut self, b: &mut Builder, value: Value) -> (Value, i128) {
        if let Some(known) = self.splits.get(&value) {
            return *known;
        }
        let ty = b.ty(value);
        let parts = match b.def(value).clone() {
            Def::Const(bits) => (b.int(ty, 0), ty.number(bits)),
            Def::Op(op @ (Op::Add | Op::Sub), both) => {
                let [(x, first), (y, second)] = [0, 1].map(|k| self.split(b, both[k]));
                (b.op(op, &[x, y]), if op == Op::Add { first + second } else { first - second })
            }
            Def::Op(Op::Mul, both) if let Some(factor) = b.number(both[1]) => {
                let (base, distance) = self.split(b, both[0]);
                (b.op(Op::Mul, &[base, both[1]]), distance * factor)
            }
            _ => (value, 0),
        };
        let parts = if parts.1.abs() <= MAX_DISTANCE { parts } else { (value, 0) };
        self.splits.insert(value, parts);
        parts
    }
}

impl Waiting {
    fn add(&mut self, bound: Option<Bound>, check: Check) {
        let key = |bound: Option<Bound>| bound.map(|own| (own.base, own.len));
        let serves = |test: &&mut Vec<usize>| key(self.checks[test[0]].1) == key(bound);
        match self.tests.iter_mut().find(serves).filter(|_| bound.is_some()) {
            Some(test) => test.push(self.checks.len()),
            None => self.tests.push(vec![self.checks.len()]),
        }
        self.checks.push((check, bound));
    }

    fn flush(mut self, b: &mut Builder) {
        let mut all_pass = b.bool(true);
        for test in &self.tests {
            let passes = match test[..] {
                [only] => {
                    self.checks[only].1 = None;
                    self.checks[only].0.ok
                }
                _ => are_all_below(b, test.iter().filter_map(|own| self.checks[*own].1).collect()),
            };
            all_pass = b.and(all_pass, passes);
        }
        let any_fails = if self.checks.len() == 1 { b.bool(true) } else { b.not(all_pass) };
        b.when(any_fails, |b| {
            for (mut check, bound) in self.checks {
                // From its base, so that nothing else need be kept for it.
                if let Some(Bound { index, base, distance, len }) = bound {
                    let again = b.op_by(Op::Add, base, distance);
                    check.ok = b.op(Op::Lt, &[again, len]);
                    check
                        .shown
                        .iter_mut()
                        .filter(|own| **own == index)
                        .for_each(|own| *own = again);
                }
                b.check(check);
            }
        });
    }
}

/// A condition under which all these `bounds` hold. They have one base and one length.
fn are_all_below(b: &mut Builder, mut bounds: Vec<Bound>) -> Value {
    bounds.sort_by_key(|own| own.distance);
    let (Bound { base, distance, len, .. }, last) = (bounds[0], bounds[bounds.len() - 1]);
    let (least, span) =
        (b.op_by(Op::Add, base, distance), b.int(b.ty(len), last.distance - distance));
    let limit = b.method("saturating_sub", &[len, span]);
    b.op(Op::Lt, &[least, limit])
}
