//! Replaces a load by the value that was last stored there or loaded from there.

use crate::ir::*;
use foldhash::{HashMap, HashSet};
use std::rc::Rc;

/// The most places remembered in one space, which keeps the pass linear.
const MAX_REMEMBERED: usize = 256;

pub(super) fn forward(nest: Nest) -> Nest {
    Forward::default().revise(nest)
}

/// A copy of `block` in which that is done.
pub(super) fn forwarded(b: &mut Builder, block: &[Stmt]) -> Block {
    Forward::default().block(b, &mut Renames::default(), block)
}

/// Does this only for the arrays that are filled where they are declared, and never change. That
/// leaves the updates that the analyses look for as they are.
pub(super) fn forward_lists(nest: Nest) -> Nest {
    let mut lists = HashSet::default();
    for block in statements(&nest.body).flat_map(Stmt::blocks) {
        let declared = block
            .iter()
            .filter_map(|stmt| if let Stmt::Declare(var) = stmt { Some(*var) } else { None });
        let declared: Vec<Space> =
            declared.filter(|var| nest.var(*var).len > 1).map(Space::Var).collect();
        if !declared.is_empty() {
            let changed: HashSet<Space> =
                block.iter().flat_map(Stmt::blocks).flat_map(|inner| nest.stored(inner)).collect();
            lists.extend(declared.into_iter().filter(|space| !changed.contains(space)));
        }
    }
    if lists.is_empty() {
        nest
    } else {
        Forward { only: Some(Rc::new(lists)), ..Forward::default() }.rewrite(nest)
    }
}

#[derive(Clone, Default)]
struct Forward {
    /// The spaces to do it for, if not all.
    only: Option<Rc<HashSet<Space>>>,
    known: HashMap<Space, Vec<(Access, Value)>>,
}

impl Forward {
    fn recall(&self, nest: &Nest, access: &Access, ty: Scalar) -> Option<Value> {
        let place = |a: &Access| (a.address, a.offset, a.size);
        let known = self.known.get(&access.space)?.iter().rfind(|(held, value)| {
            place(held) == place(access)
                && nest.ty(*value) == ty
                && (nest.is_true(held.valid) || held.valid == access.valid)
        });
        known.map(|(_, value)| *value)
    }

    fn remember(&mut self, access: Access, value: Value) {
        let known = self.known.entry(access.space).or_default();
        if known.len() == MAX_REMEMBERED {
            known.remove(0);
        }
        known.push((access, value));
    }

    fn store(&mut self, b: &mut Builder, mut access: Access, mut value: Value) {
        // A variable that changes only sometimes is still known: as a choice between two values.
        let always = Access { valid: b.bool(true), ..access };
        if matches!(access.space, Space::Var(var) if b.var(var).len == 1)
            && let Some(old) = self.recall(b, &always, b.ty(value))
        {
            (access, value) = (always, choice(b, access.valid, [value, old]));
        }
        let is_apart = |held: &Access| match (b.number(held.address), b.number(access.address)) {
            (Some(x), Some(y)) if x != y => {
                held.size == access.size && held.offset == access.offset
            }
            _ => !held.may_overlap(&access),
        };
        self.known.entry(access.space).or_default().retain(|(held, _)| is_apart(held));
        if b.number(access.valid) != Some(0) {
            self.remember(access, value);
        }
        b.store(access, value);
    }

    /// Forgets what `stmt` may change, or let other threads change.
    fn forget(&mut self, nest: &Nest, names: &Renames, stmt: &Stmt) {
        if stmt.statements().any(|inner| nest.waits(inner)) {
            // Without a crew, threads share nothing else that they load.
            self.known.retain(|space, _| match space {
                Space::Buffer(_) => !nest.has_crew && !nest.is_workgroup(*space),
                Space::Var(_) => true,
            });
        }
        for space in nest.stored(std::slice::from_ref(stmt)) {
            self.known.remove(&names.space(space));
        }
    }
}

/// The first of the `sides` if `condition` holds, and otherwise the second. The stores in both arms of a
/// branch so make one choice.
fn choice(b: &mut Builder, condition: Value, sides: [Value; 2]) -> Value {
    if let Def::Op(Op::Not, opposite) = b.def(condition) {
        return choice(b, opposite[0], [sides[1], sides[0]]);
    }
    let [yes, no] = [0, 1].map(|side| match b.def(sides[side]) {
        Def::Op(Op::Select, inner) if inner[0] == condition => inner[1 + side],
        _ => sides[side],
    });
    b.op(Op::Select, &[condition, yes, no])
}

impl Rewrite for Forward {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let is_left = |space: Space| self.only.as_ref().is_some_and(|only| !only.contains(&space));
        match (stmt, b.access_of(stmt)) {
            (_, Some((access, _))) if is_left(access.space) => self.copy(b, names, stmt),
            (Stmt::Let(old), Some((access, _))) if !b.is_read_only(access.space) => {
                let access = names.access(access);
                if let Some(value) = self.recall(b, &access, b.ty(*old)) {
                    names.values.insert(*old, value);
                } else {
                    self.copy(b, names, stmt);
                    self.remember(access, names.value(*old));
                }
            }
            (Stmt::Store(access, value), _) => {
                self.store(b, names.access(access), names.value(*value))
            }
            (Stmt::Declare(old), _) => {
                self.copy(b, names, stmt);
                let var = names.var(*old);
                if let Variable { len: 1, ty, .. } = *b.var(var) {
                    self.remember(b.whole(var), b.define(Def::Const(0), ty));
                }
            }
            (Stmt::Let(_) | Stmt::Check(_), _) if !b.waits(stmt) => self.copy(b, names, stmt),
            _ => {
                if stmt.is_loop() {
                    self.forget(b, names, stmt);
                }
                self.copy(b, names, stmt);
                if !matches!(stmt, Stmt::If(condition, ..) if b.number(names.value(*condition)).is_some())
                {
                    self.forget(b, names, stmt);
                }
            }
        }
    }

    fn block(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) -> Block {
        b.block(|b| self.clone().statements(b, names, block))
    }
}
