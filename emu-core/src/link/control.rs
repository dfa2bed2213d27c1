//! Branches, loops and early exits.

use super::slots::Join;
use super::*;
use crate::ir::source::{Arm, Expr, Pattern, Target};

/// The most blocks inside each other that the macro accepts. WGSL allows 127, of which a kernel needs some for itself.
const MAX_BLOCKS: usize = 120;
/// The most arms of a `match` that are each inside the one before, if it can be halved instead.
const MAX_CHAINED_ARMS: usize = 16;
/// The most arms that one with a guard and `|`s may be written out as.
const MAX_GUARDED_CASES: usize = 64;

/// The end of a block that can be left early.
pub(super) struct Exit {
    label: Label,
    join: Join,
}

/// What a loop does with each of its indices or items.
pub(super) type Each<'a, T> = &'a mut dyn FnMut(&mut Linker, T) -> Eval<()>;

impl Linker {
    /// The statements that `fill` adds. Diverging only ends the block.
    pub(super) fn block(&mut self, fill: impl FnOnce(&mut Linker) -> Eval<()>) -> Eval<Block> {
        if self.blocks == MAX_BLOCKS && self.is_sketch() {
            return Obstacle::Size
                .refuse(format!("its branches and loops nest over {MAX_BLOCKS} deep"));
        }
        self.b.open();
        self.blocks += 1;
        let outcome = fill(self);
        self.blocks -= 1;
        let block = self.b.close();
        match outcome {
            Ok(()) | Err(Stop::Diverged) => Ok(block),
            Err(stop) => Err(stop),
        }
    }

    /// `if condition { path(true) } else { path(false) }`.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        mut path: impl FnMut(&mut Linker, bool) -> Eval,
    ) -> Eval {
        if let Some(known) = self.b.number(condition) {
            return path(self, known != 0);
        }
        let join = Join::default();
        let [then, otherwise] = [true, false].map(|truth| {
            self.block(|linker| {
                let value = path(linker, truth)?;
                linker.give(&join, value)
            })
        });
        let (then, otherwise) = (then?, otherwise?);
        self.joined(&join, |b| b.branch(condition, then, otherwise))
    }

    pub(super) fn when(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Linker) -> Eval<()>,
    ) -> Eval<()> {
        let then = self.block(then)?;
        self.b.branch(condition, then, Vec::new());
        Ok(())
    }

    /// A block that `body` may [`Linker::leave`] early.
    pub(super) fn exitable(&mut self, body: impl FnOnce(&mut Linker, &Rc<Exit>) -> Eval) -> Eval {
        let exit = Rc::new(Exit { label: self.b.label(), join: Join::default() });
        let body = self.block(|linker| {
            let value = body(linker, &exit)?;
            linker.give(&exit.join, value)
        })?;
        self.joined(&exit.join, |b| b.scope(exit.label, body))
    }

    pub(super) fn leave<T>(&mut self, exit: &Exit, value: Val) -> Eval<T> {
        self.give(&exit.join, value)?;
        self.b.push(Stmt::Exit(exit.label));
        Err(Stop::Diverged)
    }

    pub(super) fn labelled(&mut self, target: Target, body: &Expr) -> Eval {
        self.exitable(|linker, exit| {
            linker.frame.exits.insert(target, exit.clone());
            linker.eval(body)
        })
    }

    pub(super) fn arms(&mut self, scrutinee: &Place, arms: &[Arm]) -> Eval {
        let (front, back) = arms.split_at(arms.len() / 2);
        if arms.len() > MAX_CHAINED_ARMS && front.iter().all(|arm| arm.guard.is_none()) {
            let mut is_in_front = self.b.bool(false);
            for arm in front {
                let matches = self.bind(&arm.pattern, scrutinee.clone())?;
                is_in_front = self.b.op(Op::Or, &[is_in_front, matches]);
            }
            return self.branch(is_in_front, |linker, truth| {
                linker.arms(scrutinee, if truth { front } else { back })
            });
        }
        let Some((arm, later)) = arms.split_first() else { return Err(Stop::Diverged) };
        let matches = self.bind(&arm.pattern, scrutinee.clone())?;
        // rustc has checked that the arms are exhaustive.
        if later.is_empty() && self.b.number(matches) != Some(0) {
            return self.eval(&arm.body);
        }
        if self.b.number(matches) != Some(0) && self.retries_guard(scrutinee, arm)? {
            return self.arms(scrutinee, &[&split(arm), later].concat());
        }
        let taken = match &arm.guard {
            Some(guard) => self.short_circuit(true, matches, guard)?,
            None => matches,
        };
        self.branch(taken, |linker, taken| match taken {
            true => linker.eval(&arm.body),
            false => linker.arms(scrutinee, later),
        })
    }

    /// Whether it can show that Rust tries the guard again for each case of a `|` that matches.
    fn retries_guard(&mut self, scrutinee: &Place, arm: &Arm) -> Eval<bool> {
        let (Some(guard), cases @ 2..) = (&arm.guard, count_cases(&arm.pattern)) else {
            return Ok(false);
        };
        let is_enum = Self::shape(&self.peel(scrutinee.clone()))
            .is_some_and(|(shape, _)| !shape.variants.is_empty());
        if (is_enum || self.is_sketch()) && has_one_case_for_each_name(&arm.pattern) {
            return Ok(false);
        }
        let chooses_bindings = |own: &Pattern| {
            matches!(own, Pattern::Or(_)) && own.has(|part| matches!(part, Pattern::Bind { .. }))
        };
        let shows = arm.pattern.has(chooses_bindings) || self.effects(|l| l.eval(guard))?.add_up();
        if shows && cases > MAX_GUARDED_CASES {
            return Obstacle::Size
                .refuse(format!("a guard is tried for over {MAX_GUARDED_CASES} cases"));
        }
        Ok(shows)
    }

    /// `left && right` if `and`, else `left || right`.
    pub(super) fn short_circuit(&mut self, and: bool, left: Value, right: &Expr) -> Eval<Value> {
        let result = self.branch(left, |linker, truth| match truth == and {
            true => linker.eval(right),
            false => Ok(Val::Scalar(linker.b.bool(truth))),
        })?;
        self.scalar(result)
    }

    pub(super) fn count_to(&mut self, end: Value, body: Each<Value>) -> Eval<()> {
        let start = self.b.int(self.b.ty(end), 0);
        self.count(start, end, false, body)
    }

    pub(super) fn count(
        &mut self,
        start: Value,
        end: Value,
        inclusive: bool,
        body: Each<Value>,
    ) -> Eval<()> {
        let ty = self.b.ty(start);
        let index = self.b.value(Def::Index, ty);
        self.open_loops += 1;
        let body = self.block(|linker| body(linker, index));
        self.open_loops -= 1;
        self.b.push(Stmt::For(For { inclusive, ..For::serial(index, start, end, body?) }));
        Ok(())
    }
}

/// In how many ways a case can be picked from each `|`.
fn count_cases(pattern: &Pattern) -> usize {
    let counts = pattern.parts().into_iter().map(count_cases);
    match pattern {
        Pattern::Or(_) => counts.fold(0, usize::saturating_add),
        _ => counts.fold(1, usize::saturating_mul),
    }
}

/// Whether it is like `A(x) | B(x)`, of which only one case can match an enum.
fn has_one_case_for_each_name(pattern: &Pattern) -> bool {
    let Pattern::Or(cases) = pattern else { return false };
    let names = cases.iter().filter_map(|case| match case {
        Pattern::Record { name, .. } => Some(name),
        _ => None,
    });
    let names: HashSet<_> = names.collect();
    names.len() == cases.len() && names.len() == count_cases(pattern)
}

/// One arm for each case of the leftmost `|`.
fn split(arm: &Arm) -> Vec<Arm> {
    let mut arm = arm.clone();
    let Some(Pattern::Or(cases)) = arm.pattern.first_choice().cloned() else {
        unreachable!("it has several cases")
    };
    let with = |case| {
        let mut own = arm.clone();
        *own.pattern.first_choice().expect("it is a copy") = case;
        own
    };
    cases.into_iter().map(with).collect()
}
