//! Branches, loops and early exits.

use super::*;
use crate::ir::source::{Arm, Expr, Target};
use std::cell::RefCell;

/// Where several paths leave their values for the code that follows them.
#[derive(Default)]
pub(super) struct Join {
    slots: RefCell<Option<(Val, Rc<[Var]>)>>,
}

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
        self.b.open();
        let outcome = fill(self);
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
        let Some((arm, later)) = arms.split_first() else { return Err(Stop::Diverged) };
        let matches = self.bind(&arm.pattern, scrutinee.clone())?;
        // rustc has checked that the arms are exhaustive.
        if later.is_empty() {
            return self.eval(&arm.body);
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
        let body = self.block(|linker| body(linker, index))?;
        self.b.push(Stmt::For(For { inclusive, ..For::serial(index, start, end, body) }));
        Ok(())
    }

    /// Leaves `value` in `join`.
    pub(super) fn give(&mut self, join: &Join, value: Val) -> Eval<()> {
        let value = self.settled(value)?;
        let mut slots = join.slots.borrow_mut();
        let (model, vars) =
            slots.get_or_insert_with(|| (value.clone(), self.new_slots(&value, "result")));
        self.set_slots(model, vars, value)
    }

    /// The latest value given to `join`.
    pub(super) fn take(&mut self, join: &Join) -> Eval {
        let slots = join.slots.borrow();
        let (model, vars) = slots.as_ref().ok_or(Stop::Diverged)?;
        Ok(self.get_slots(model, vars))
    }

    /// Adds the code that gives values to `join`, and takes the one that it left.
    pub(super) fn joined(&mut self, join: &Join, add: impl FnOnce(&mut Builder)) -> Eval {
        for var in join.slots.borrow().iter().flat_map(|(_, vars)| vars.iter()) {
            self.b.push(Stmt::Declare(*var));
        }
        add(&mut self.b);
        self.take(join)
    }

    /// Makes `value` like as many others as can be. Nothing changes under a shared reference, so
    /// one to a small value may as well hold a copy of it.
    pub(super) fn settled(&mut self, value: Val) -> Eval {
        Ok(match value {
            Val::Record(_, ref parts) | Val::Array(ref parts)
                if self.is_sketch() && !parts.is_empty() && value.plain_type(&self.b).is_some() =>
            {
                self.unknown()
            }
            Val::Ref(Place::Stored(stored), false)
                if !place::has_array(&stored.ty) && !self.is_sketch() =>
            {
                Val::Ref(self.read(&Place::Stored(stored))?.into(), false)
            }
            Val::Record(shape, parts) => {
                let parts = parts.into_iter().map(|part| self.settled(part));
                Val::Record(shape, parts.collect::<Eval<_>>()?)
            }
            value => value,
        })
    }

    pub(super) fn new_slots(&mut self, model: &Val, name: &str) -> Rc<[Var]> {
        let types: Vec<Scalar> = model.scalars().into_iter().map(|v| self.b.ty(v)).collect();
        types.into_iter().map(|ty| self.b.new_var(name.into(), ty, 1)).collect()
    }

    pub(super) fn get_slots(&mut self, model: &Val, vars: &[Var]) -> Val {
        let mut vars = vars.iter();
        model.map(&mut |_| self.b.get(*vars.next().expect("a variable for each scalar")))
    }

    pub(super) fn set_slots(&mut self, model: &Val, vars: &[Var], value: Val) -> Eval<()> {
        let value = self.settled(value)?;
        if !model.is_like(&value) {
            return unsupported(
                "a run-time condition chooses between closures, iterators or references to \
                 different variables",
            );
        }
        vars.iter().zip(value.scalars()).for_each(|(var, scalar)| self.b.set(*var, scalar));
        Ok(())
    }
}
