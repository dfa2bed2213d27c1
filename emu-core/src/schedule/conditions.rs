//! Evaluates both sides of a cheap `&&` or `||`. Neighbouring threads seldom agree on the first, and
//! code with one branch is faster than code with two.

use crate::ir::*;

const MAX_STATEMENTS: usize = 16;

pub(super) fn flatten(nest: Nest) -> Nest {
    let has_some = statements(&nest.body).any(|stmt| is_lazy(&nest, stmt));
    if has_some { Flatten.rewrite(nest) } else { nest }
}

/// Whether `stmt` is a branch that only computes truth values, by a little arithmetic.
fn is_lazy(nest: &Nest, stmt: &Stmt) -> bool {
    let is_cheap = |stmt: &Stmt| match (stmt, nest.access_of(stmt)) {
        (_, Some((Access { space: Space::Var(var), .. }, stores))) => {
            let Variable { len, ty, shared, .. } = *nest.var(*var);
            len == 1 && shared.is_none() && (!stores || ty == Scalar::Bool)
        }
        (Stmt::Let(value), None) => match nest.def(*value) {
            Def::Op(Op::Method(_) | Op::Div | Op::Rem, operands) => {
                nest.ty(operands[0]).is_integer() && nest.ty(operands[0]).bits() <= 32
            }
            def => matches!(def, Def::Op(..)),
        },
        _ => matches!(stmt, Stmt::Declare(_) | Stmt::If(..)),
    };
    matches!(stmt, Stmt::If(..))
        && stmt.statements().all(is_cheap)
        && stmt.statements().count() <= MAX_STATEMENTS
}

struct Flatten;

impl Rewrite for Flatten {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if !is_lazy(b, stmt) {
            return self.copy(b, names, stmt);
        }
        let always = b.bool(true);
        eagerly(b, names, stmt, always);
    }
}

/// Runs all of `stmt`, whose stores and checks take effect only if it `is_reached`.
pub(super) fn eagerly(b: &mut Builder, names: &mut Renames, stmt: &Stmt, is_reached: Value) {
    match stmt {
        Stmt::If(condition, then, otherwise) => {
            let condition = names.value(*condition);
            for (side, is_taken) in [(then, condition), (otherwise, b.not(condition))] {
                let is_reached = b.and(is_reached, is_taken);
                side.iter().for_each(|stmt| eagerly(b, names, stmt, is_reached));
            }
        }
        Stmt::Store(access, value) => {
            let access = names.access(access);
            let valid = b.and(access.valid, is_reached);
            b.store_by_select(Access { valid, ..access }, names.value(*value));
        }
        Stmt::Check(check) => {
            let (check, is_skipped) = (names.check(check), b.not(is_reached));
            let ok = b.op(Op::Or, &[check.ok, is_skipped]);
            b.check(Check { ok, ..check });
        }
        _ => ().copy(b, names, stmt),
    }
}
