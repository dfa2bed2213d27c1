//! Replaces an argument that is too large to bind by several, between which each access chooses.
//!
//! This comes before the analyses, which treat the segments as the separate slices that they are.

use super::pieces::Cut;
use crate::ir::*;

/// The most copies that are made of any statement.
pub(super) const MAX_SEGMENTS: usize = 128;

pub(super) fn cut(mut nest: Nest, cuts: &[Cut]) -> Nest {
    let mut all = Vec::new();
    for cut in cuts {
        all.push((*cut, nest.buffers.len()));
        nest.buffers.extend(vec![nest.buffers[cut.argument].clone(); cut.segments]);
    }
    if all.is_empty() {
        nest
    } else {
        Segments { all, chosen: Vec::new(), copies: 1 }.rewrite(nest)
    }
}

struct Segments {
    /// With the buffer of each one's first segment.
    all: Vec<(Cut, usize)>,
    /// The addresses whose segment is known here, with its buffer and their address in that.
    chosen: Vec<((Space, Value), (Space, Value))>,
    /// How many copies are being made of the statements here.
    copies: usize,
}

impl Segments {
    fn open_choice(&self, access: &Access) -> Option<(Cut, usize)> {
        let is_own =
            |(cut, _): &&(Cut, usize)| access.space == Space::Buffer(BufferId::new(cut.argument));
        let is_chosen = self.chosen.iter().any(|(own, _)| *own == (access.space, access.address));
        self.all.iter().find(is_own).filter(|_| !is_chosen).copied()
    }

    /// Adds a branch for each segment that `access` may lie in, which `fill` fills.
    fn choose(
        &mut self,
        b: &mut Builder,
        access: &Access,
        fill: &mut dyn FnMut(&mut Self, &mut Builder),
    ) {
        let (cut, first) = self.open_choice(access).expect("there is a choice");
        let mut start = b.param(Param::Start(BufferId::new(cut.argument)), Scalar::Usize);
        let starts = (first..first + cut.segments).map(BufferId::new).map(|id| {
            let len = b.param(Param::Len(id), Scalar::Usize);
            let bytes = b.op_by(Op::Mul, len, cut.element_bytes);
            let next = b.op(Op::Add, &[start, bytes]);
            (id, std::mem::replace(&mut start, next))
        });
        let starts: Vec<_> = starts.collect();
        self.copies *= cut.segments;
        self.bisect(b, access, &starts, fill);
        self.copies /= cut.segments;
    }

    fn bisect(
        &mut self,
        b: &mut Builder,
        access: &Access,
        starts: &[(BufferId, Value)],
        fill: &mut dyn FnMut(&mut Self, &mut Builder),
    ) {
        let address = b.cast(access.address, Scalar::Usize);
        if let [(id, start)] = *starts {
            let (within, own) =
                (b.op(Op::Sub, &[address, start]), b.param(Param::Start(id), Scalar::Usize));
            let place = (Space::Buffer(id), b.op(Op::Add, &[own, within]));
            self.chosen.push(((access.space, access.address), place));
            fill(self, b);
            self.chosen.pop();
            return;
        }
        let (low, high) = starts.split_at(starts.len() / 2);
        let mut is_low = b.op(Op::Lt, &[address, high[0].1]);
        // What the analyses know of a reference's address holds only where it has been set.
        if may_be_unset(b, address) {
            let is_void = b.not(access.valid);
            is_low = b.op(Op::Or, &[is_void, is_low]);
        }
        let [low, high] = [low, high].map(|half| b.block(|b| self.bisect(b, access, half, fill)));
        b.branch(is_low, low, high);
    }
}

fn may_be_unset(nest: &Nest, address: Value) -> bool {
    match nest.def(address) {
        Def::Load(Access { space: Space::Var(var), .. }) => nest.var(*var).is_address,
        Def::Op(Op::Add | Op::Cast(_), operands) => {
            operands.iter().any(|own| may_be_unset(nest, *own))
        }
        _ => false,
    }
}

impl Rewrite for Segments {
    fn statements(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) {
        for (at, stmt) in block.iter().enumerate() {
            let found = b.any_access_of(stmt).map(|(access, _)| names.access(access));
            let Some((access, (cut, _))) =
                found.and_then(|own| Some((own, self.open_choice(&own)?)))
            else {
                self.copy(b, names, stmt);
                continue;
            };
            let (Stmt::Let(loaded) | Stmt::Atomic(Atomic { old: loaded, .. })) = stmt else {
                self.choose(b, &access, &mut |pass, b| pass.copy(b, &mut names.clone(), stmt));
                continue;
            };
            // Uses of one element must stay in one branch, to be known for an update or a pick.
            let place = |stmt: &Stmt| b.access_of(stmt).map(|(own, _)| (own.space, own.address));
            let is_used_again = !b.is_read_only(access.space)
                && matches!(stmt, Stmt::Let(_))
                && statements(&block[at + 1..]).any(|later| place(later) == place(stmt));
            if is_used_again && self.copies * cut.segments <= MAX_SEGMENTS {
                return self.choose(b, &access, &mut |pass, b| {
                    pass.statements(b, &mut names.clone(), &block[at..])
                });
            }
            let (ty, name) = (b.ty(*loaded), b.buffers[cut.argument].name.clone());
            let var = b.declare(&name, ty);
            self.choose(b, &access, &mut |pass, b| {
                let mut names = names.clone();
                pass.copy(b, &mut names, stmt);
                b.set(var, names.value(*loaded));
            });
            let value = b.get(var);
            names.replace(b, *loaded, value);
        }
    }

    fn redirect(&mut self, _: &mut Builder, access: Access) -> Access {
        let chosen = self.chosen.iter().find(|(own, _)| *own == (access.space, access.address));
        chosen.map_or(access, |(_, (space, address))| Access {
            space: *space,
            address: *address,
            ..access
        })
    }
}
