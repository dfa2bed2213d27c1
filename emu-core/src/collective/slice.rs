//! A *slice* of a loop is what it takes to compute one thing, with no effects.
//!
//! If that thing depends on what the iteration has just stored, the slice keeps those stores and
//! makes them in [variables](super::shadow) or, failing that, in a copy of the buffer.

use super::passes::{Entangled, Pass, Purpose, Replace, outer, refill};
use super::shadow::shadowed;
use crate::ir::*;
use crate::schedule::prune::{Roots, prune};
use std::collections::{BTreeMap, BTreeSet};

/// The buffer that a slice uses in place of each that it changes.
type Copies = BTreeMap<BufferId, BufferId>;

pub(super) struct Slicer {
    copies: Copies,
    /// The totals of a scan run in the same kernel as another slice, and so need their own.
    copies_for_totals: Copies,
}

impl Slicer {
    pub fn new(nest: &mut Nest, may_copy: bool) -> Slicer {
        let mut slicer = Slicer { copies: Copies::new(), copies_for_totals: Copies::new() };
        for buffer in reread(nest).into_iter().filter(|_| may_copy) {
            let [first, second] =
                [(); 2].map(|()| nest.add_buffer("copy", BufferKind::Spare(buffer)));
            slicer.copies.insert(buffer, first);
            slicer.copies_for_totals.extend([(buffer, second), (first, second)]);
        }
        slicer
    }

    /// What `nest` does to the `kept` spaces up to the end of its loop. Outside the loop, handles stay.
    pub fn slice(&self, nest: Nest, kept: &[Space]) -> Result<Nest, Entangled> {
        slice(nest, kept, &self.copies)
    }

    /// The slice that only adds up what `nest` scans, if it scans anything.
    pub fn totals(&self, nest: &Nest) -> Result<Option<Nest>, Entangled> {
        let reductions = outer(&nest.body).into_iter().flat_map(|each| &each.reductions);
        let scans = reductions.filter(|reduction| reduction.is_scan);
        let vars: Vec<Space> = scans.flat_map(|scan| scan.vars.clone()).map(Space::Var).collect();
        if vars.is_empty() {
            return Ok(None);
        }
        let nest = refill(nest.clone(), |b, body| {
            let mut body = up_to_last_store(b, body, &vars);
            // The slice runs before its iteration and lacks some checks, so the iteration's own
            // failure must count as the earlier.
            let last = b.int(Scalar::U32, Position::LAST);
            retain(&mut body, &mut |stmt| {
                if let Stmt::Check(check) = stmt {
                    check.position.step = last;
                }
                true
            });
            b.extend(body);
        });
        slice(nest, &vars, &self.copies_for_totals).map(Some)
    }

    /// The pass that fills the copies that `pass` uses, if it uses any.
    pub fn copying(&self, pass: &Pass) -> Option<Pass> {
        let Pass { nest, scanned, .. } = pass;
        let all =
            statements(&nest.body).chain(scanned.iter().flat_map(|each| statements(&each.body)));
        let copies = all.filter_map(|stmt| {
            let Space::Buffer(copy) = nest.access_of(stmt)?.0.space else { return None };
            let BufferKind::Spare(original) = nest.buffers[copy.index()].kind else { return None };
            self.copies.contains_key(&original).then_some((original, copy))
        });
        let copies: BTreeSet<(BufferId, BufferId)> = copies.collect();
        copies.first()?;
        let (mut b, _) = Builder::reopen(nest.clone());
        let (zero, index) = (b.int(Scalar::U32, 0), b.value(Def::Index, Scalar::U32));
        let body = b.block(|b| copies.iter().for_each(|(from, to)| copy_share(b, *from, *to)));
        b.push(Stmt::For(For { role: Role::Axis(0), ..For::serial(index, zero, zero, body) }));
        Some(Pass { nest: b.finish(), purpose: Purpose::Copy, scanned: None, end: None })
    }
}

fn slice(mut nest: Nest, kept: &[Space], copies: &Copies) -> Result<Nest, Entangled> {
    let is_outer = |stmt: &Stmt| outer(std::slice::from_ref(stmt)).is_some();
    nest.body.truncate(nest.body.iter().position(is_outer).map_or(0, |at| at + 1));
    let mut copied = Vec::new();
    loop {
        let (slice, rereads) = (without_effects(nest.clone(), kept, &copied), rereads(&nest));
        let missed = statements(&slice.body).find_map(|stmt| match stmt {
            Stmt::Let(load) => {
                rereads.get(load).filter(|id| !copied.contains(&Space::Buffer(**id)))
            }
            _ => None,
        });
        let Some(&buffer) = missed else { return Ok(slice) };
        if let Some(shadowed) = shadowed(&nest, Space::Buffer(buffer)) {
            nest = shadowed;
            continue;
        }
        let copy = Space::Buffer(*copies.get(&buffer).ok_or(Entangled(buffer))?);
        nest = redirected(nest, Space::Buffer(buffer), copy);
        copied.push(copy);
    }
}

fn without_effects(mut nest: Nest, kept: &[Space], copied: &[Space]) -> Nest {
    let stays = |space: &Space| {
        matches!(space, Space::Var(_)) || kept.contains(space) || copied.contains(space)
    };
    retain(&mut nest.body, &mut |stmt| match stmt {
        Stmt::Store(access, _) => stays(&access.space),
        // The analyses have seen that its result decides nothing that is kept.
        Stmt::Atomic(Atomic { access, old, .. }) if !stays(&access.space) => {
            nest.values[old.index()].def = Def::Const(0);
            false
        }
        _ => !matches!(stmt, Stmt::Break),
    });
    let mut nest = prune(nest, Roots::Only(kept));
    if !copied.is_empty() {
        let mut body = std::mem::take(&mut nest.body);
        drop_unread_stores(&nest, &mut body, &mut copied.to_vec());
        nest = prune(Nest { body, ..nest }, Roots::Only(kept));
    }
    // A check is there only to end a loop that would otherwise run on over made-up values.
    if !statements(&nest.body).any(is_inner_loop) {
        retain(&mut nest.body, &mut |stmt| !matches!(stmt, Stmt::Check(_)));
    }
    nest
}

pub(super) fn is_inner_loop(stmt: &Stmt) -> bool {
    stmt.is_loop() && !matches!(stmt, Stmt::For(For { role: Role::Axis(_), .. }))
}

/// `block` as far as its last store to one of `spaces`. The rest may be steered by a running value
/// that the totals do not know, and then fail or never end.
pub(crate) fn up_to_last_store(nest: &Nest, block: &[Stmt], spaces: &[Space]) -> Block {
    let stores = |stmt: &Stmt| {
        nest.stored(std::slice::from_ref(stmt)).iter().any(|space| spaces.contains(space))
    };
    let mut block = block[..block.iter().rposition(stores).map_or(0, |at| at + 1)].to_vec();
    for inner in
        block.last_mut().filter(|last| !last.is_loop()).into_iter().flat_map(Stmt::blocks_mut)
    {
        *inner = up_to_last_store(nest, inner, spaces);
    }
    block
}

/// For the same reason, drops the stores that no load follows. `unread` lists the spaces that
/// nothing after `block` loads.
fn drop_unread_stores(nest: &Nest, block: &mut Block, unread: &mut Vec<Space>) {
    for at in (0..block.len()).rev() {
        let is_loaded = |space: &Space| {
            let mut accesses = block[at].statements().filter_map(|stmt| nest.access_of(stmt));
            accesses.any(|(access, stores)| !stores && access.space == *space)
        };
        match &block[at] {
            Stmt::Store(access, _) if unread.contains(&access.space) => drop(block.remove(at)),
            stmt => {
                if matches!(stmt, Stmt::Let(_)) || is_inner_loop(stmt) {
                    unread.retain(|space| !is_loaded(space));
                }
                for inner in block[at].blocks_mut().into_iter().rev() {
                    drop_unread_stores(nest, inner, unread);
                }
            }
        }
    }
}

/// Moves the loop's plain accesses from one space to another.
fn redirected(nest: Nest, from: Space, to: Space) -> Nest {
    let redirect = |b: &mut Builder, names: &mut Renames, stmt: &Stmt| {
        let (access, _) = b.access_of(stmt).filter(|(access, _)| access.space == from)?;
        let access = Access { space: to, ..names.access(access) };
        match stmt {
            Stmt::Store(_, value) => b.store(access, names.value(*value)),
            Stmt::Let(value) => names.redefine(b, *value, Def::Load(access)),
            _ => unreachable!("nothing else makes an access"),
        }
        Some(())
    };
    refill(nest, |b, body| {
        let Space::Buffer(copy) = to else { unreachable!("a copy is a buffer") };
        b.buffers[copy.index()].written = true;
        Replace(&mut { redirect }).statements(b, &mut Renames::default(), body)
    })
}

/// The buffers from which an iteration may load what it has stored.
pub(super) fn reread(nest: &Nest) -> BTreeSet<BufferId> {
    rereads(nest).into_values().collect()
}

/// Those loads, each with its buffer.
fn rereads(nest: &Nest) -> BTreeMap<Value, BufferId> {
    let (mut stores, mut found) = (Vec::<Access>::new(), BTreeMap::new());
    for stmt in outer(&nest.body).into_iter().flat_map(|each| statements(&each.body)) {
        match (stmt, nest.access_of(stmt)) {
            (Stmt::Store(access, _), _) => stores.push(*access),
            (Stmt::Let(value), Some((access @ Access { space: Space::Buffer(buffer), .. }, _))) => {
                let is_reread = stores.iter().any(|store| store.may_overlap(access));
                found.extend(is_reread.then_some((*value, *buffer)));
            }
            _ if is_inner_loop(stmt) => {
                // An address in a loop is a different one at each pass.
                let earlier = stmt.statements().filter_map(|stmt| {
                    if let Stmt::Store(access, _) = stmt { Some(*access) } else { None }
                });
                stores.extend(earlier.map(|store| Access { address: Value(u32::MAX), ..store }));
            }
            _ => {}
        }
    }
    found
}

/// The first iterations, as many as the outermost axis has, deal a buffer's words among themselves.
fn copy_share(b: &mut Builder, from: BufferId, to: BufferId) {
    let [bytes, count] = [Param::Room(from), Param::Count(0)].map(|p| b.param(p, Scalar::U32));
    let (four, iteration) = (b.int(Scalar::U32, 4), b.builtin(Builtin::Iteration));
    let (words, sharers) = (b.method("div_ceil", &[bytes, four]), b.op_by(Op::Max, count, 1));
    let (turns, shares) =
        (b.method("div_ceil", &[words, sharers]), b.op(Op::Lt, &[iteration, sharers]));
    b.when(shares, |b| {
        b.count_to(turns, |b, turn| {
            let first = b.op(Op::Mul, &[turn, sharers]);
            let word = b.op(Op::Add, &[first, iteration]);
            let (valid, address) = (b.op(Op::Lt, &[word, words]), b.op_by(Op::Mul, word, 4));
            let [from, to] =
                [from, to].map(|id| Access { valid, ..b.access(Space::Buffer(id), address, 4) });
            let bits = b.define(Def::Load(from), Scalar::U32);
            b.store(to, bits);
        })
    });
}
