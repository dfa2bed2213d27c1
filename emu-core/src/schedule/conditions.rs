//! Evaluates both sides of a cheap `&&` or `||` in the condition of a `while` loop. The second is
//! needed on nearly every pass, and a pass with one branch is faster than a pass with two.

use crate::ir::*;

const MAX_STATEMENTS: usize = 12;

pub(super) fn flatten(nest: Nest) -> Nest {
    let has_some = statements(&nest.body).any(|stmt| match stmt {
        Stmt::Loop(body) => split(body).0.iter().any(|own| is_lazy(&nest, own)),
        _ => false,
    });
    if has_some { Flatten.rewrite(nest) } else { nest }
}

/// The statements of a loop's body before the first that may leave it, and the others.
fn split(body: &[Stmt]) -> (&[Stmt], &[Stmt]) {
    let leaves = |stmt: &Stmt| !escapes(std::slice::from_ref(stmt)).is_empty();
    body.split_at(body.iter().position(leaves).unwrap_or(0))
}

/// Whether `stmt` is a branch that only computes truth values, by a little arithmetic.
fn is_lazy(nest: &Nest, stmt: &Stmt) -> bool {
    let is_cheap = |stmt: &Stmt| match (stmt, nest.access_of(stmt)) {
        (_, Some((Access { space: Space::Var(var), .. }, stores))) => {
            nest.var(*var).len == 1 && (!stores || nest.var(*var).ty == Scalar::Bool)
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
        let Stmt::Loop(body) = stmt else { return self.copy(b, names, stmt) };
        let ((condition, rest), always) = (split(body), b.bool(true));
        let body = b.block(|b| {
            for stmt in condition {
                match is_lazy(b, stmt) {
                    true => eagerly(b, names, stmt, always),
                    false => self.statement(b, names, stmt),
                }
            }
            self.statements(b, names, rest);
        });
        b.push(Stmt::Loop(body));
    }
}

/// Runs all of `stmt`, whose stores take effect only if it `is_reached`.
fn eagerly(b: &mut Builder, names: &mut Renames, stmt: &Stmt, is_reached: Value) {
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
        _ => ().copy(b, names, stmt),
    }
}
