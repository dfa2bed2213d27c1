//! The pure values in scope, found by their definitions.

use super::*;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use std::hash::BuildHasher;

/// Values stay listed after their block ends, which makes ending one free.
pub(super) struct Known {
    values: HashTable<Entry>,
    /// For each block so far. The first is that of the values that float.
    blocks: Vec<Status>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Open,
    Hidden,
    Ended,
}

struct Entry {
    hash: u64,
    value: Value,
    block: u32,
}

pub(super) fn hash(def: &Def, ty: Scalar) -> u64 {
    let state = FixedState::default();
    match def {
        // Most definitions are these, and one wide word is hashed much sooner than their parts.
        Def::Op(op, operands) => state.hash_one((
            op,
            operands.iter().fold(ty as u128, |all, own| all << 32 | u128::from(own.0)),
        )),
        _ => state.hash_one((def, ty)),
    }
}

impl Known {
    pub const EVERYWHERE: u32 = 0;

    /// The values of `nest` that float, with room for `more`.
    pub fn floating(nest: &Nest, more: usize) -> Known {
        let mut known =
            Known { values: HashTable::with_capacity(more), blocks: vec![Status::Open] };
        for (id, info) in nest.values.iter().enumerate().rev().filter(|(_, own)| own.def.floats()) {
            let hash = hash(&info.def, info.ty);
            if known.find(nest, hash, &info.def, info.ty).is_none() {
                known.add(hash, Value::new(id), Known::EVERYWHERE);
            }
        }
        known
    }

    pub fn new_block(&mut self) -> u32 {
        self.blocks.push(Status::Open);
        self.blocks.len() as u32 - 1
    }

    /// Gives the status that it had.
    pub fn set(&mut self, block: u32, status: Status) -> Status {
        std::mem::replace(&mut self.blocks[block as usize], status)
    }

    pub fn find(&self, nest: &Nest, hash: u64, def: &Def, ty: Scalar) -> Option<Value> {
        let is_same = |own: &Entry| {
            own.hash == hash
                && self.blocks[own.block as usize] == Status::Open
                && (nest.ty(own.value), nest.def(own.value)) == (ty, def)
        };
        self.values.find(hash, is_same).map(|entry| entry.value)
    }

    pub fn add(&mut self, hash: u64, value: Value, block: u32) {
        let entry = Entry { hash, value, block };
        let is_stale =
            |own: &Entry| own.hash == hash && self.blocks[own.block as usize] == Status::Ended;
        // Or a definition that many blocks repeat would be slow to find.
        match self.values.find_mut(hash, is_stale) {
            Some(stale) => *stale = entry,
            None => _ = self.values.insert_unique(hash, entry, |own| own.hash),
        }
    }
}
