//! Lowers accesses to buffers into accesses to words, and merges neighbours.
//!
//! Afterwards a load takes one aligned word or an aligned quad of four. So does a store, unless it
//! cannot fill a word: then it keeps its size, and holds its bits in a `u32`.

use crate::ir::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};

const WORD: i32 = 4;
const QUAD: i32 = 16;

pub(super) fn pack(nest: Nest) -> Nest {
    // A buffer with a store of less than a word is an array of atomics, which has no quads.
    let partial = statements(&nest.body).filter_map(|stmt| nest.access_of(stmt));
    let partial = partial.filter(|(access, stores)| *stores && access.size < WORD as u64);
    let atomic = partial.map(|(access, _)| access.space).collect();
    Pack { atomic, wanted: HashMap::new(), pending: Vec::new() }.rewrite(nest)
}

struct Pack {
    atomic: BTreeSet<Space>,
    /// For each quad, a mask of the words that the current block loads from it.
    wanted: HashMap<(Space, Value, i32), u8>,
    /// The stores that wait for their neighbours. None overlaps another, unless they share a base.
    pending: Vec<(Access, Value)>,
}

impl Rewrite for Pack {
    fn statements(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) {
        let mut wanted = HashMap::new();
        for (access, _) in
            block.iter().filter_map(|stmt| b.access_of(stmt)).filter(|(_, stores)| !stores)
        {
            for at in
                (0..access.size as i32).step_by(WORD as usize).map(|byte| access.offset + byte)
            {
                *wanted.entry(quad_of(access, at)).or_default() |=
                    1 << (at.rem_euclid(QUAD) / WORD);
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
            if !matches!(stmt, Stmt::Let(_) | Stmt::Declare(_) | Stmt::Store(..) | Stmt::Check(_)) {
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

fn is_aligned(nest: &Nest, access: &Access, unit: i32) -> bool {
    nest.trailing_zeros(access.address) >= unit.ilog2()
}

/// The `size` bytes at `offset` from the base of `model`, which several iterations may share.
fn merged(model: &Access, offset: i32, size: i32, valid: Value) -> Access {
    Access { offset, size: size as u64, valid, iteration: 0, ..*model }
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
        } else {
            let byte = b.op_by(Op::Add, access.address, access.offset);
            let (address, within) =
                (b.op_by(Op::And, byte, -WORD), b.op_by(Op::And, byte, WORD - 1));
            let word = b.define(
                Def::Load(Access { address, ..merged(&access, 0, WORD, valid) }),
                Scalar::U32,
            );
            let shift = b.op_by(Op::Mul, within, 8);
            vec![b.op(Op::Shr, &[word, shift])]
        };
        b.op(Op::FromWords(ty), &words)
    }

    fn word(&mut self, b: &mut Builder, old: &Access, access: Access, at: i32) -> Value {
        if self.has_quads(b, &access) && self.wanted[&quad_of(old, at)].count_ones() > 1 {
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
                size: access.size.min(WORD as u64),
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
        let mut quads: BTreeMap<_, Vec<(Access, Value)>> = BTreeMap::new();
        for (access, word) in std::mem::take(&mut self.pending) {
            quads.entry(quad_of(&access, access.offset)).or_default().push((access, word));
        }
        for mut pieces in quads.into_values() {
            pieces.sort_by_key(|(access, _)| access.offset);
            if self.has_quads(b, &pieces[0].0) {
                store_whole(b, &pieces, QUAD);
            } else {
                let words = pieces.chunk_by(|a, b| a.0.offset & -WORD == b.0.offset & -WORD);
                words.for_each(|word| store_whole(b, word, WORD));
            }
        }
    }
}

/// Stores `pieces` at once if they fill an aligned `unit` and all are valid, and else one by one.
fn store_whole(b: &mut Builder, pieces: &[(Access, Value)], unit: i32) {
    let one_by_one =
        |b: &mut Builder| pieces.iter().for_each(|(access, word)| b.store(*access, *word));
    let (first, bytes) = (pieces[0].0, pieces.iter().map(|(access, _)| access.size).sum::<u64>());
    if pieces.len() == 1 || bytes < unit as u64 || !is_aligned(b, &first, unit) {
        return one_by_one(b);
    }
    let always = b.bool(true);
    let all = pieces.iter().fold(always, |all, (access, _)| b.and(all, access.valid));
    let at_once = b.block(|b| {
        let value = match pieces {
            [w, x, y, z] if unit == QUAD => b.define(Def::Quad([w.1, x.1, y.1, z.1]), Scalar::U32),
            _ => pieces[1..].iter().fold(pieces[0].1, |word, (access, bits)| {
                let placed = b.op_by(Op::Shl, *bits, (access.offset - first.offset) * 8);
                b.op(Op::Or, &[word, placed])
            }),
        };
        b.store(merged(&first, first.offset, unit, always), value);
    });
    let otherwise = b.block(one_by_one);
    b.branch(all, at_once, otherwise);
}
