//! The skeleton of a pass: copy every statement, and do something else for some.

use super::*;
use foldhash::{HashMap, HashSet};

/// What the handles of the old code stand for in the new. Those not listed stand for themselves.
#[derive(Clone, Default)]
pub(crate) struct Renames {
    pub values: HashMap<Value, Value>,
    pub vars: HashMap<Var, Var>,
    pub labels: HashMap<Label, Label>,
    /// Whether the new code takes over the old handles: see [`Rewrite::revise`].
    pub is_in_place: bool,
}

impl Renames {
    pub fn value(&self, old: Value) -> Value {
        self.values.get(&old).copied().unwrap_or(old)
    }

    pub fn var(&self, old: Var) -> Var {
        self.vars.get(&old).copied().unwrap_or(old)
    }

    pub fn space(&self, old: Space) -> Space {
        if let Space::Var(var) = old { Space::Var(self.var(var)) } else { old }
    }

    pub fn access(&self, old: &Access) -> Access {
        Access {
            space: self.space(old.space),
            address: self.value(old.address),
            valid: self.value(old.valid),
            ..*old
        }
    }

    /// Adds a copy of `old` that makes `access`.
    pub fn atomic(&mut self, b: &mut Builder, old: &Atomic, access: Access) {
        let change = match old.change {
            Change::ReplaceIf(expected) => Change::ReplaceIf(self.value(expected)),
            change => change,
        };
        self.values.insert(old.old, b.atomic(change, access, self.value(old.value)));
    }

    pub fn check(&self, old: &Check) -> Check {
        Check {
            ok: self.value(old.ok),
            site: old.site,
            prints: old.prints,
            shown: old.shown.iter().map(|value| self.value(*value)).collect(),
            position: old.position.map(|value| self.value(value)),
        }
    }

    pub fn reduction(&self, old: &Reduction) -> Reduction {
        Reduction { vars: old.vars.iter().map(|var| self.var(*var)).collect(), ..old.clone() }
    }

    /// Makes `new` stand for `old`, and passes on what is noted about it.
    pub fn replace(&mut self, nest: &mut Nest, old: Value, new: Value) {
        if self.is_in_place && new == old {
            return;
        }
        self.values.insert(old, new);
        if (self.is_in_place || new > old) && !nest.def(new).floats() {
            let ValueInfo { name, payload, accumulates, .. } = nest.values[old.index()].clone();
            let info = &mut nest.values[new.index()];
            info.name = info.name.take().or(name);
            info.payload = info.payload.take().or(payload);
            info.accumulates |= accumulates;
        }
    }

    /// Puts the checks that are copied after those of every iteration.
    pub fn go_last(&mut self, b: &mut Builder) {
        let (position, last) = (b.position(0), b.int(Scalar::U32, Position::LAST));
        self.values.extend([(position.iteration, last), (position.step, last)]);
    }

    /// Computes `old` here from what stands for its [`Nest::inputs`].
    pub fn recompute(&mut self, b: &mut Builder, old: Value) -> Value {
        if !self.values.contains_key(&old) && matches!(b.def(old), Def::Op(..)) {
            let def = b.def(old).clone().map(|operand| self.recompute(b, operand));
            self.redefine(b, old, def);
        }
        self.value(old)
    }

    /// Defines `old` afresh as `def`.
    pub fn redefine(&mut self, b: &mut Builder, old: Value, def: Def) {
        let new = b.define_in(self.is_in_place.then_some(old), def, b.ty(old));
        self.replace(b, old, new);
    }

    /// A copy of a loop's header, with a new index and no body yet.
    pub fn header(&mut self, b: &mut Builder, old: &For) -> For {
        let start = self.value(old.start);
        let index = if self.is_in_place { old.index } else { b.value(Def::Index, b.ty(start)) };
        self.replace(b, old.index, index);
        let reductions = old.reductions.iter().map(|r| self.reduction(r)).collect();
        For { index, start, end: self.value(old.end), reductions, body: Vec::new(), ..*old }
    }
}

impl Builder {
    /// Adds `block` with the accesses that `elsewhere` gives in place of its own. Handles stay, so
    /// facts about them hold. A store still happens only where it was valid.
    pub fn redirect(
        &mut self,
        block: Block,
        elsewhere: &mut dyn FnMut(&mut Builder, &Access) -> Option<Access>,
    ) {
        for mut stmt in block {
            let old = self.access_of(&stmt).map(|(access, _)| *access);
            match (old.and_then(|old| elsewhere(self, &old)), &mut stmt) {
                (Some(new), Stmt::Store(old, _)) => *old = Access { valid: old.valid, ..new },
                (Some(new), Stmt::Let(value)) => self.values[value.index()].def = Def::Load(new),
                _ => {}
            }
            for inner in stmt.blocks_mut() {
                *inner = self.block(|b| b.redirect(std::mem::take(inner), elsewhere));
            }
            self.push(stmt);
        }
    }
}

/// A pass. `()` is the one that changes nothing.
pub(crate) trait Rewrite: Sized {
    /// Adds what `stmt` becomes.
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        self.copy(b, names, stmt);
    }

    /// What an access of a copied statement becomes, once it has been renamed.
    fn redirect(&mut self, _: &mut Builder, access: Access) -> Access {
        access
    }

    /// Adds what each statement of `block` becomes.
    fn statements(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.statement(b, names, stmt));
    }

    /// What `block` becomes.
    fn block(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) -> Block {
        b.block(|b| self.statements(b, names, block))
    }

    /// Adds `stmt` as it is, with the blocks in it rewritten.
    fn copy(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::Let(old) => {
                let def = match b.def(*old) {
                    Def::Load(access) => Def::Load(self.redirect(b, names.access(access))),
                    def => def.map(|operand| names.value(operand)),
                };
                names.redefine(b, *old, def);
            }
            Stmt::Declare(_) if names.is_in_place => b.push(stmt.clone()),
            Stmt::Declare(old) => {
                names.vars.insert(*old, b.declare_like(*old));
            }
            Stmt::Store(access, value) => {
                let access = self.redirect(b, names.access(access));
                b.store(access, names.value(*value));
            }
            Stmt::Atomic(atomic) => {
                let access = self.redirect(b, names.access(&atomic.access));
                names.atomic(b, atomic, access);
            }
            Stmt::Product(old) => {
                let [starts, strides] =
                    [old.starts, old.strides].map(|two| two.map(|own| names.value(own)));
                let slabs = names.value(old.slabs);
                b.push(Stmt::Product(Box::new(Product { starts, strides, slabs, ..**old })));
            }
            Stmt::Barrier | Stmt::Fence(_) | Stmt::Break => b.push(stmt.clone()),
            Stmt::Check(check) => b.check(names.check(check)),
            Stmt::If(condition, then, otherwise) => {
                let condition = names.value(*condition);
                match b.number(condition) {
                    Some(0) => self.statements(b, names, otherwise),
                    Some(_) => self.statements(b, names, then),
                    None => {
                        let then = self.block(b, names, then);
                        let otherwise = self.block(b, names, otherwise);
                        b.branch(condition, then, otherwise);
                    }
                }
            }
            Stmt::For(old) => {
                let header = names.header(b, old);
                let body = self.block(b, names, &old.body);
                b.push(Stmt::For(For { body, ..header }));
            }
            Stmt::Loop(body) => {
                let body = self.block(b, names, body);
                b.push(Stmt::Loop(body));
            }
            Stmt::Scope(old, body) => {
                let label = b.label();
                names.labels.insert(*old, label);
                let body = self.block(b, names, body);
                b.scope(label, body);
            }
            Stmt::Exit(old) => b.push(Stmt::Exit(*names.labels.get(old).unwrap_or(old))),
        }
    }

    fn rewrite(self, nest: Nest) -> Nest {
        run(self, nest, Renames::default())
    }

    /// The same with far less memory, for a pass that copies no statement twice. Values keep their
    /// handles as their definitions change, so afterwards an operand may be newer than its user.
    fn revise(self, nest: Nest) -> Nest {
        run(self, nest, Renames { is_in_place: true, ..Renames::default() })
    }
}

fn run(mut pass: impl Rewrite, nest: Nest, mut names: Renames) -> Nest {
    let (mut b, body) = Builder::reopen(nest);
    pass.statements(&mut b, &mut names, &body);
    b.finish()
}

impl Rewrite for () {}

/// Leaves out the definitions of these values, for which the names already have something.
#[derive(Default)]
pub(crate) struct Given(pub HashSet<Value>);

impl Rewrite for Given {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if !matches!(stmt, Stmt::Let(value) if self.0.contains(value)) {
            self.copy(b, names, stmt);
        }
    }
}
