//! Makes every thread run the code between the levels, and gives the arrays their memory.
//!
//! All threads compute the same values there, each in its own variables. Only the first stores to
//! anything that they share.

use super::{Crew, Memory, Spread};
use crate::ir::*;
use foldhash::{HashMap, HashSet};

/// The scopes in which threads go their own ways, each with the [`Spread::owners`] that hold in it.
pub(super) type Regions = HashMap<Label, Vec<(BufferId, u16)>>;

pub(super) fn widen(nest: Nest, crew: &Crew) -> (Nest, Regions) {
    let (mut b, body) = Builder::reopen(nest);
    let (thread, mut names) = (b.builtin(Builtin::Thread), Renames::default());
    names.values.insert(thread, b.int(Scalar::U32, 0));
    let wide = atomics(&body).filter(|own| b.ty(own.value).bytes() > 4).map(|own| own.access.space);
    let (homes, regions, deferred, winners) = Default::default();
    let mut pass = Widen {
        wide_atomics: wide.collect(),
        may_fail: statements(&body).any(|stmt| matches!(stmt, Stmt::Check(check) if !check.prints)),
        leads: b.op_by(Op::Eq, thread, 0),
        steps: b.declare("steps", Scalar::U32),
        iteration: None,
        fences: None,
        crew,
        thread,
        homes,
        regions,
        deferred,
        winners,
    };
    pass.statements(&mut b, &mut names, &body);
    (b.finish(), pass.regions)
}

pub(super) struct Widen<'a> {
    pub crew: &'a Crew,
    pub thread: Value,
    /// Whether this is the first thread.
    leads: Value,
    /// Where each shared variable is now.
    homes: HashMap<Var, Space>,
    /// The spaces whose every access must be a 64-bit atomic, since some are.
    wide_atomics: HashSet<Space>,
    pub regions: Regions,
    /// Counts the iterations of the threads so far, for [`Position::step`].
    pub steps: Var,
    pub may_fail: bool,
    /// The one of those that is being run.
    pub iteration: Option<Iteration>,
    /// Its stores that wait, and for each array that has such stores, the thread that makes each.
    pub deferred: Vec<Deferred>,
    pub winners: HashMap<Space, BufferId>,
    /// The word that puts all `SeqCst` fences in one order.
    fences: Option<BufferId>,
}

#[derive(Clone)]
pub(super) struct Iteration {
    /// How many come before it, and how many of those are this thread's.
    pub ordinal: Value,
    pub turn: Value,
    pub step: Value,
    /// Its place along each loop of the grid that is still to be entered, outermost last.
    pub places: Vec<Value>,
}

/// The variables that hold a store until it is known which thread's wins.
pub(super) struct Deferred {
    pub stmt: *const Stmt,
    pub array: Space,
    pub address: Var,
    pub value: Var,
    pub is_made: Var,
}

impl Widen<'_> {
    /// Adds code in which threads go their own ways, and that follows the rules of `spread`.
    pub fn region(
        &mut self,
        b: &mut Builder,
        spread: Option<&Spread>,
        fill: impl FnOnce(&mut Self, &mut Builder),
    ) {
        let (label, body) = (b.label(), b.block(|b| fill(self, b)));
        let mut owners = Vec::new();
        for (memory, rule) in spread.iter().flat_map(|spread| &spread.owners) {
            match *memory {
                Memory::Buffer(id) => owners.push((id, *rule)),
                Memory::Array(number) => {
                    owners.extend(self.homes.iter().filter_map(|(var, home)| match home {
                        Space::Buffer(id) if b.var(*var).shared == Some(number) => {
                            Some((*id, *rule))
                        }
                        _ => None,
                    }))
                }
            }
        }
        self.regions.insert(label, owners);
        b.push(Stmt::Scope(label, body));
    }

    fn declare(&mut self, b: &mut Builder, var: Var, number: u16) {
        let Variable { name, ty, len, .. } = b.var(var).clone();
        let home = match self.crew.arrays[usize::from(number)].own.map(|own| own as usize) {
            Some(run) => {
                let own = b.new_var(name, ty, len.div_ceil(run * self.crew.threads as usize) * run);
                b.push(Stmt::Declare(own));
                Space::Var(own)
            }
            None => {
                Space::Buffer(workgroup_memory(b, &name, len.saturating_mul(cell(ty) as usize)))
            }
        };
        self.homes.insert(var, home);
    }

    fn position(&self, b: &mut Builder, position: Position) -> Position {
        let step = match &self.iteration {
            _ if b.number(position.step) == Some(Position::LAST.into()) => position.step,
            Some(iteration) => iteration.step,
            None => b.get(self.steps),
        };
        Position { step, ..position }
    }

    /// `access`, made by one thread alone if all would make it.
    fn once(&self, b: &mut Builder, access: Access) -> Access {
        match (access.space, &self.iteration) {
            (Space::Buffer(_), None) => Access { valid: b.and(access.valid, self.leads), ..access },
            _ => access,
        }
    }

    pub fn store(&mut self, b: &mut Builder, old: Access, value: Value) {
        let access = self.redirect(b, old);
        let access = self.once(b, access);
        match self.wide_atomics.contains(&old.space) {
            true => _ = b.atomic(Change::Store, access, value),
            false => b.store(access, value),
        }
    }

    /// Two fences around a change to one word make a `SeqCst` fence, since those changes have an order.
    fn total_fence(&mut self, b: &mut Builder) {
        let buffer = *self.fences.get_or_insert_with(|| b.add_buffer("fences", BufferKind::Tally));
        let (word, one) = (b.first_word(buffer), b.int(Scalar::U32, 1));
        b.push(Stmt::Fence(Fence::Device));
        b.atomic(Change::Combine(Op::Add), Access { valid: self.leads, ..word }, one);
        b.push(Stmt::Fence(Fence::Device));
    }
}

impl Rewrite for Widen<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let is_between = self.iteration.is_none();
        match stmt {
            Stmt::For(each @ For { role: Role::Threads(number), .. }) => {
                match &mut self.iteration {
                    None => self.share(b, names, each, &self.crew.loops[usize::from(*number)]),
                    Some(iteration) => {
                        let place = iteration.places.pop().expect("the loop is in the grid");
                        crate::schedule::grid::enter(b, names, each, place);
                        self.statements(b, names, &each.body);
                    }
                }
            }
            Stmt::Declare(var) if let Some(number) = b.var(*var).shared => {
                self.declare(b, *var, number)
            }
            Stmt::Store(access, value) => {
                let (access, value) = (names.access(access), names.value(*value));
                let Some(waiting) = self.deferred.iter().find(|own| std::ptr::eq(own.stmt, stmt))
                else {
                    return self.store(b, access, value);
                };
                let address = b.op_by(Op::Add, access.address, access.offset);
                let parts = [
                    (waiting.address, address),
                    (waiting.value, value),
                    (waiting.is_made, access.valid),
                ];
                parts.into_iter().for_each(|(var, part)| b.set(var, part));
            }
            Stmt::Atomic(atomic) => {
                let access = self.redirect(b, names.access(&atomic.access));
                let access = self.once(b, access);
                names.atomic(b, atomic, access);
                if is_between {
                    names
                        .values
                        .insert(atomic.old, b.by_words(names.value(atomic.old), Def::Broadcast));
                }
            }
            Stmt::Let(value) => match *b.def(*value) {
                Def::Load(access) if self.wide_atomics.contains(&access.space) => {
                    let (access, zero) = (
                        self.redirect(b, names.access(&access)),
                        b.define(Def::Const(0), b.ty(*value)),
                    );
                    names.values.insert(*value, b.atomic(Change::Nothing, access, zero));
                }
                Def::Stopped(position) => {
                    let position = self.position(b, position.map(|own| names.value(own)));
                    let own = b.define(Def::Stopped(position), Scalar::Bool);
                    names.values.insert(*value, if is_between { self.any(b, own) } else { own });
                }
                _ => self.copy(b, names, stmt),
            },
            Stmt::Check(check) => {
                let check = names.check(check);
                let position = self.position(b, check.position);
                let is_silent =
                    if is_between && check.prints { b.not(self.leads) } else { b.bool(false) };
                let ok = b.op(Op::Or, &[check.ok, is_silent]);
                b.check(Check { ok, position, ..check });
            }
            Stmt::Fence(Fence::Total) => self.total_fence(b),
            _ => self.copy(b, names, stmt),
        }
    }

    fn redirect(&mut self, b: &mut Builder, access: Access) -> Access {
        let Space::Var(var) = access.space else { return access };
        let (Some(&space), Some(number)) = (self.homes.get(&var), b.var(var).shared) else {
            return access;
        };
        let address = b.op_by(Op::Add, access.address, access.offset);
        let (address, size) = match (self.crew.arrays[usize::from(number)].own, &self.iteration) {
            (Some(run), Some(Iteration { ordinal, turn, .. })) => {
                let others = b.op(Op::Sub, &[*ordinal, *turn]);
                let (others, address) = (b.cast(others, Scalar::U32), b.cast(address, Scalar::U32));
                let passed = b.op_by(Op::Mul, others, run);
                (b.op(Op::Sub, &[address, passed]), 1)
            }
            _ => {
                let size = cell(b.var(var).ty);
                (b.op_by(Op::Mul, address, size), size.into())
            }
        };
        Access { space, address, offset: 0, size, ..access }
    }
}

/// The bytes that an element takes. With a word each, threads can store small ones by themselves.
fn cell(ty: Scalar) -> u32 {
    ty.bytes().max(4)
}

pub(super) fn workgroup_memory(b: &mut Builder, name: &str, bytes: usize) -> BufferId {
    let bytes = bytes.clamp(1, 1 << 31).next_multiple_of(16) as u32;
    b.add_buffer(name, BufferKind::Workgroup(bytes))
}
