//! Checks the rules of a nest between passes.

use super::*;
use crate::intrinsic::result_type;
use std::collections::HashSet;

/// Passes `nest` on. Debug builds first verify it, and blame `pass` if it is broken.
pub(crate) fn checked(pass: &str, nest: Nest) -> Nest {
    if cfg!(debug_assertions) {
        let mut verifier = Verifier { nest: &nest, scope: HashSet::new() };
        if let Err(problem) = verifier.block(&nest.body) {
            panic!("a bug in Emu: after `{pass}`, {problem}\n{nest}");
        }
    }
    nest
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Name {
    Value(Value),
    Var(Var),
    Label(Label),
}

struct Verifier<'a> {
    nest: &'a Nest,
    scope: HashSet<Name>,
}

impl Verifier<'_> {
    fn block(&mut self, block: &[Stmt]) -> Result<(), String> {
        let mut declared = Vec::new();
        for stmt in block {
            if let Some(name) = self.uses(stmt).into_iter().find(|n| !self.scope.contains(n)) {
                return Err(format!("{name:?} is used out of scope"));
            }
            if !self.is_well_typed(stmt) {
                return Err(format!("the types are wrong at {:?}", self.nest.reads(stmt)));
            }
            let (name, outlives) = match stmt {
                Stmt::Let(value) | Stmt::Atomic(Atomic { old: value, .. }) => {
                    (Some(Name::Value(*value)), true)
                }
                Stmt::Declare(var) => (Some(Name::Var(*var)), true),
                Stmt::For(each) => (Some(Name::Value(each.index)), false),
                Stmt::Scope(label, _) => (Some(Name::Label(*label)), false),
                _ => (None, false),
            };
            if let Some(name) = name.filter(|name| !self.scope.insert(*name)) {
                return Err(format!("{name:?} is defined twice"));
            }
            stmt.blocks().into_iter().try_for_each(|inner| self.block(inner))?;
            match name {
                Some(name) if outlives => declared.push(name),
                Some(name) => _ = self.scope.remove(&name),
                None => {}
            }
        }
        declared.iter().for_each(|name| _ = self.scope.remove(name));
        Ok(())
    }

    fn uses(&self, stmt: &Stmt) -> Vec<Name> {
        let nest = self.nest;
        let values = nest.reads(stmt).into_iter().filter(|value| !nest.def(*value).floats());
        let other = match (stmt, nest.access_of(stmt)) {
            (Stmt::Exit(label), _) => Some(Name::Label(*label)),
            (_, Some((Access { space: Space::Var(var), .. }, _))) => {
                nest.var(*var).table.is_none().then_some(Name::Var(*var))
            }
            _ => None,
        };
        values.map(Name::Value).chain(other).collect()
    }

    fn is_well_typed(&self, stmt: &Stmt) -> bool {
        let ty = |value: &Value| self.nest.ty(*value);
        let holds = |access: &Access, value| {
            ty(&access.valid) == Scalar::Bool
                && !matches!(access.space, Space::Var(var) if self.nest.var(var).ty != ty(value))
        };
        match stmt {
            Stmt::Let(value) => match self.nest.def(*value) {
                Def::Op(op, operands) => {
                    let types: Vec<Scalar> = operands.iter().map(ty).collect();
                    result_type(*op, &types) == Some(ty(value))
                }
                Def::Load(access) => holds(access, value),
                _ => true,
            },
            Stmt::Store(access, value) => holds(access, value),
            Stmt::Check(Check { ok: truth, .. }) | Stmt::If(truth, ..) => ty(truth) == Scalar::Bool,
            Stmt::For(each) => [each.start, each.end].iter().all(|v| ty(v) == ty(&each.index)),
            _ => true,
        }
    }
}
