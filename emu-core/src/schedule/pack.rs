//! Lowers accesses to buffers into accesses to words, and merges neighbours.
//!
//! Afterwards a load takes one aligned word or an aligned quad of four. So does a store, unless it
//! is to part of a word that threads share: then it keeps its size, and holds its bits in a `u32`.

use crate::intrinsic::join_for;
use crate::ir::*;
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet};

const WORD: i32 = 4;
const QUAD: i32 = 16;

/// In the `owned` buffers, no two threads store to one word.
pub(super) fn pack(nest: Nest, owned: &[BufferId]) -> Nest {
    let partial = statements(&nest.body).filter_map(|stmt| nest.access_of(stmt));
    let partial = partial.filter(|(access, stores)| *stores && access.padded_size() < WORD as u64);
    let is_shared = |space: &Space| matches!(space, Space::Buffer(id) if !owned.contains(id));
    let updated = atomics(&nest.body).map(|atomic| atomic.access.space);
    let atomic = partial.map(|(access, _)| access.space).filter(is_shared).chain(updated).collect();
    Pack { atomic, wanted: HashMap::default(), pending: Vec::new() }.revise(nest)
}

struct Pack {
    /// The buffers that are arrays of atomics, which have no quads.
    atomic: BTreeSet<Space>,
    /// For each quad, a mask of the bytes at which the current block loads a word or less from it.
    wanted: HashMap<(Space, Value, i32), u16>,
    /// The stores that wait for their neighbours. None overlaps another, unless they share a base.
    pending: Vec<Piece>,
}

impl Rewrite for Pack {
    fn statements(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) {
        let mut wanted = HashMap::default();
        for (access, _) in
            block.iter().filter_map(|stmt| b.access_of(stmt)).filter(|(_, stores)| !stores)
        {
            for at in
                (0..access.size as i32).step_by(WORD as usize).map(|byte| access.offset + byte)
            {
                *wanted.entry(quad_of(access, at)).or_default() |= 1 << at.rem_euclid(QUAD);
            }
        }
        let around = std::mem::replace(&mut self.wanted, wanted);
        block.iter().for_each(|stmt| self.statement(b, names, stmt));
        self.flush(b);
        self.wanted = around;
    }

    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let old = b
            .access_of(stmt)
            .map(|(access, _)| *access)
            .filter(|a| matches!(a.space, Space::Buffer(_)));
        let Some(old) = old else {
            let can_pass =
                matches!(stmt, Stmt::Let(_) | Stmt::Declare(_) | Stmt::Store(..) | Stmt::Check(_));
            if !can_pass || b.waits(stmt) {
                self.flush(b);
            }
            return self.copy(b, names, stmt);
        };
        let access = names.access(&old);
        // A later store to the very same place may wait with the first; they are told apart below.
        let same_place =
            |held: &Access| matches!(stmt, Stmt::Store(..)) && held.address == access.address;
        if self.pending.iter().any(|(held, _)| held.may_overlap(&access) && !same_place(held)) {
            self.flush(b);
        }
        match stmt {
            Stmt::Store(_, value) => self.hold(b, access, names.value(*value)),
            Stmt::Let(value) => {
                let loaded = self.load(b, &old, access, b.ty(*value));
                names.replace(b, *value, loaded);
            }
            _ => unreachable!("nothing else makes an access"),
        }
    }
}

fn quad_of(access: &Access, at: i32) -> (Space, Value, i32) {
    (access.space, access.address, at.div_euclid(QUAD))
}

/// The bytes of its quad that the word with the byte `at` takes.
fn word_mask(at: i32) -> u16 {
    0xf << (at.rem_euclid(QUAD) & -WORD)
}

fn is_aligned(nest: &Nest, access: &Access, unit: i32) -> bool {
    nest.trailing_zeros(access.address) >= unit.ilog2()
}

/// The `size` bytes at `offset` from the base of `model`, which several iterations may share.
fn merged(model: &Access, offset: i32, size: i32, valid: Value) -> Access {
    Access { offset, size: size as u64, padding: 0, valid, iteration: 0, ..*model }
}

impl Pack {
    fn has_quads(&self, nest: &Nest, access: &Access) -> bool {
        is_aligned(nest, access, QUAD) && !self.atomic.contains(&access.space)
    }

    fn load(&mut self, b: &mut Builder, old: &Access, access: Access, ty: Scalar) -> Value {
        // A load that may be out of range is clamped, whatever the reason.
        let valid = b.bool(b.is_true(access.valid));
        let access = Access { valid, ..access };
        let words = if access.size >= WORD as u64 {
            (0..access.size as i32 / WORD)
                .map(|k| self.word(b, old, access, access.offset + k * WORD))
                .collect()
        } else if is_aligned(b, &access, WORD) {
            let word = self.word(b, old, access, access.offset & -WORD);
            vec![b.op_by(Op::Shr, word, access.offset.rem_euclid(WORD) * 8)]
        } else if b.is_read_only(access.space) && self.shares_word(old) {
            let word = unaligned_word(b, &access);
            vec![b.op_by(Op::Shr, word, access.offset.rem_euclid(WORD) * 8)]
        } else {
            let (word, shift) = enclosing_word(b, &access);
            let word = b.define(Def::Load(word), Scalar::U32);
            vec![b.op(Op::Shr, &[word, shift])]
        };
        b.op(Op::FromWords(ty), &words)
    }

    /// Whether the block loads something else from the word that `access` would lie in, if its base
    /// were aligned.
    fn shares_word(&self, access @ &Access { offset, size, .. }: &Access) -> bool {
        (self.wanted[&quad_of(access, offset)] & word_mask(offset)).count_ones() > 1
            && offset.rem_euclid(WORD) + size as i32 <= WORD
    }

    fn word(&mut self, b: &mut Builder, old: &Access, access: Access, at: i32) -> Value {
        if self.has_quads(b, &access) && self.wanted[&quad_of(old, at)] & !word_mask(at) != 0 {
            let quad =
                b.define(Def::Load(merged(&access, at & -QUAD, QUAD, access.valid)), Scalar::U32);
            return b.define(Def::Lane(quad, (at.rem_euclid(QUAD) / WORD) as u32), Scalar::U32);
        }
        let iteration = if access.size < WORD as u64 { 0 } else { access.iteration };
        b.define(
            Def::Load(Access { iteration, ..merged(&access, at, WORD, access.valid) }),
            Scalar::U32,
        )
    }

    fn hold(&mut self, b: &mut Builder, access: Access, value: Value) {
        for (word, k) in b.words(value).into_iter().zip(0..) {
            let mut piece = Access {
                offset: access.offset + k * WORD,
                size: access.padded_size().min(WORD as u64),
                padding: 0,
                ..access
            };
            let place = |held: &Access| (held.space, held.address, held.offset, held.size);
            let mut word = word;
            // The two sides of a flattened branch become one store of a choice.
            if let Some(at) = self.pending.iter().position(|(held, _)| place(held) == place(&piece))
            {
                let (earlier, other) = self.pending.remove(at);
                word = b.op(Op::Select, &[piece.valid, word, other]);
                piece.valid = b.op(Op::Or, &[piece.valid, earlier.valid]);
                piece.iteration =
                    if piece.iteration == earlier.iteration { piece.iteration } else { 0 };
            }
            self.pending.push((piece, word));
        }
    }

    fn flush(&mut self, b: &mut Builder) {
        let mut quads: BTreeMap<_, Vec<Piece>> = BTreeMap::new();
        for (access, word) in std::mem::take(&mut self.pending) {
            quads.entry(quad_of(&access, access.offset)).or_default().push((access, word));
        }
        for mut pieces in quads.into_values() {
            pieces.sort_by_key(|(access, _)| access.offset);
            match self.has_quads(b, &pieces[0].0) {
                true => self.store(b, &pieces, QUAD),
                false => words(&pieces).for_each(|word| self.store(b, word, WORD)),
            }
        }
    }

    /// Stores `pieces` at once if they fill an aligned `unit` and all are valid, and else in parts.
    fn store(&self, b: &mut Builder, pieces: &[Piece], unit: i32) {
        let in_parts = |b: &mut Builder| match unit {
            WORD => self.store_in_word(b, pieces),
            _ => words(pieces).for_each(|word| self.store(b, word, WORD)),
        };
        let (first, bytes) =
            (pieces[0].0, pieces.iter().map(|(access, _)| access.size).sum::<u64>());
        if bytes != unit as u64 || pieces.len() == 1 || !is_aligned(b, &first, unit) {
            return in_parts(b);
        }
        let always = b.bool(true);
        let all = pieces.iter().fold(always, |all, (access, _)| b.and(all, access.valid));
        let at_once = b.block(|b| {
            let words: Vec<Value> =
                words(pieces).map(|word| joined(b, word, |_, piece| piece.1)).collect();
            let value = words[..]
                .try_into()
                .map_or(words[0], |quad| b.define(Def::Quad(quad), Scalar::U32));
            b.store(merged(&first, first.offset, unit, always), value);
        });
        let agree = pieces.iter().all(|(access, _)| access.valid == first.valid);
        let otherwise = if agree { Vec::new() } else { b.block(in_parts) };
        b.branch(all, at_once, otherwise);
    }

    fn store_in_word(&self, b: &mut Builder, pieces: &[Piece]) {
        let first = pieces[0].0;
        if first.size == WORD as u64 || self.atomic.contains(&first.space) {
            return pieces.iter().for_each(|(access, bits)| b.store(*access, *bits));
        }
        for pieces in pieces.chunks(if is_aligned(b, &first, WORD) { pieces.len() } else { 1 }) {
            let mask = joined(b, pieces, |b, (access, _)| {
                let [all, none] =
                    [(1u32 << (8 * access.size)) - 1, 0].map(|bits| b.int(Scalar::U32, bits));
                b.op(Op::Select, &[access.valid, all, none])
            });
            let (bits, changes) = (joined(b, pieces, |_, piece| piece.1), b.op_by(Op::Ne, mask, 0));
            b.when(changes, |b| {
                let always = b.bool(true);
                let (word, shift) = enclosing_word(b, &Access { valid: always, ..pieces[0].0 });
                let [bits, mask] = [bits, mask].map(|value| b.op(Op::Shl, &[value, shift]));
                let old = b.define(Def::Load(word), Scalar::U32);
                let differing = b.op(Op::Xor, &[old, bits]);
                let flips = b.op(Op::And, &[differing, mask]);
                let new = b.op(Op::Xor, &[old, flips]);
                b.store(word, new);
            });
        }
    }
}

/// A store of at most a word, and its bits.
type Piece = (Access, Value);

fn words(pieces: &[Piece]) -> impl Iterator<Item = &[Piece]> {
    pieces.chunk_by(|a, b| a.0.offset & -WORD == b.0.offset & -WORD)
}

/// The `bits` of each piece, placed as the pieces lie from the first.
fn joined(
    b: &mut Builder,
    pieces: &[Piece],
    bits: impl Fn(&mut Builder, &Piece) -> Value,
) -> Value {
    let all: Vec<Value> = pieces.iter().map(|piece| bits(b, piece)).collect();
    let join = join_for(b, &all);
    let first = all[0];
    pieces.iter().zip(all).skip(1).fold(first, |word, (piece, bits)| {
        let placed = b.op_by(Op::Shl, bits, (piece.0.offset - pieces[0].0.offset) * 8);
        b.op(join, &[word, placed])
    })
}

/// The word that a smaller access lies in, and the bit at which it starts.
fn enclosing_word(b: &mut Builder, access: &Access) -> (Access, Value) {
    if is_aligned(b, access, WORD) {
        let shift = b.int(Scalar::U32, access.offset.rem_euclid(WORD) * 8);
        return (merged(access, access.offset & -WORD, WORD, access.valid), shift);
    }
    let byte = b.op_by(Op::Add, access.address, access.offset);
    let (address, within) = (b.op_by(Op::And, byte, -WORD), b.op_by(Op::And, byte, WORD - 1));
    (Access { address, ..merged(access, 0, WORD, access.valid) }, b.op_by(Op::Mul, within, 8))
}

/// The four bytes that `access` lies among, counting in fours from its base.
fn unaligned_word(b: &mut Builder, access: &Access) -> Value {
    let [address, within] = [-WORD, WORD - 1].map(|mask| b.op_by(Op::And, access.address, mask));
    // Either may lie outside the buffer, if none of its bytes is wanted.
    let (unsure, shift) = (b.bool(false), b.op_by(Op::Mul, within, 8));
    let [low, high] = [0, WORD].map(|further| {
        let word = merged(access, (access.offset & -WORD) + further, WORD, unsure);
        b.define(Def::Load(Access { address, ..word }), Scalar::U32)
    });
    b.method("funnel", &[low, high, shift])
}
