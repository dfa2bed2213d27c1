//! Brings the loops that a team shares out of the branches around them. Every thread of a workgroup must
//! get to the exchanges after such a loop, although its teams may take different branches.

use crate::ir::*;

/// The body of each such loop becomes one branch. Where that is not taken the bounds are made up, so the
/// team must test it first: see [`guard`].
pub(super) fn unbranch(nest: Nest) -> Nest {
    if !statements(&nest.body).any(is_obstacle) {
        return nest;
    }
    checked("unbranch", Unbranch { is_reached: None, own: Vec::new() }.rewrite(nest))
}

/// The condition under which the passes of `each` do anything, if it is the same for all, and what they do.
pub(super) fn guard(each: &For) -> (Option<Value>, &[Stmt]) {
    match &each.body[..] {
        [Stmt::If(test, then, none)] if none.is_empty() => (Some(*test), then),
        body => (None, body),
    }
}

/// Whether `stmt` is such a branch. One around an axis is the same for the whole workgroup.
fn is_obstacle(stmt: &Stmt) -> bool {
    let roles = stmt.statements().filter_map(|own| match own {
        Stmt::For(each) if each.role != Role::Serial => Some(each.role),
        _ => None,
    });
    matches!(stmt, Stmt::If(..)) && { roles }.next() == Some(Role::Shared)
}

struct Unbranch {
    /// Whether the plain loop would be running this code, if it was in a branch.
    is_reached: Option<Value>,
    /// The single variables that this branch has declared, which nothing else sees.
    own: Vec<Space>,
}

impl Rewrite for Unbranch {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match (stmt, self.is_reached) {
            (Stmt::If(condition, then, otherwise), around) if is_obstacle(stmt) => {
                let condition = names.value(*condition);
                for (side, is_taken) in [(then, condition), (otherwise, b.not(condition))] {
                    let is_reached = Some(around.map_or(is_taken, |own| b.and(own, is_taken)));
                    Unbranch { is_reached, own: Vec::new() }.statements(b, names, side);
                }
            }
            (_, None) | (Stmt::Let(_) | Stmt::Store(..) | Stmt::Atomic(_), _) => {
                self.copy(b, names, stmt)
            }
            (Stmt::Declare(var), _) => {
                self.copy(b, names, stmt);
                self.own.extend((b.var(*var).len == 1).then(|| Space::Var(names.var(*var))));
            }
            (Stmt::For(each @ For { role: Role::Shared, .. }), Some(is_reached)) => {
                let header = names.header(b, each);
                let body = b.block(|b| b.when(is_reached, |b| ().statements(b, names, &each.body)));
                b.push(Stmt::For(For { body, ..header }));
            }
            (_, Some(is_reached)) => b.when(is_reached, |b| ().copy(b, names, stmt)),
        }
    }

    fn redirect(&mut self, b: &mut Builder, access: Access) -> Access {
        match self.is_reached.filter(|_| !self.own.contains(&access.space)) {
            Some(is_reached) => Access { valid: b.and(access.valid, is_reached), ..access },
            None => access,
        }
    }
}
