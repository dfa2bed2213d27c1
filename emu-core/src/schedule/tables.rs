//! Copies into workgroup memory the tables that threads index each in their own way. Where a device
//! keeps constants, it serves one address at a time.

use crate::ir::*;
use crate::target::LEAST_SPARE_BYTES;
use std::collections::BTreeMap;

/// One thread writes out a table of up to this many elements.
pub(super) const SMALL: usize = 32;

/// The table that `stmt` reads, unless its index is the same in every thread.
pub(super) fn looked_up(nest: &Nest, stmt: &Stmt) -> Option<Var> {
    let (&Access { space: Space::Var(var), address, .. }, _) = nest.access_of(stmt)? else {
        return None;
    };
    let is_thread = |input: &Value| *nest.def(*input) == Def::Builtin(Builtin::Thread);
    let varies = || nest.inputs(address).is_none_or(|inputs| inputs.iter().any(is_thread));
    (nest.var(var).table.is_some() && nest.var(var).len > 1 && varies()).then_some(var)
}

/// `nest` is the code of one of a workgroup's `threads`.
pub(super) fn share(nest: Nest, threads: u32) -> Nest {
    let wanted: Vec<Var> =
        statements(&nest.body).filter_map(|stmt| looked_up(&nest, stmt)).collect();
    if wanted.is_empty() || nest.has_crew {
        return nest;
    }
    let (mut b, body) = Builder::reopen(nest);
    let taken = b.buffers.iter().map(|buffer| match buffer.kind {
        BufferKind::Workgroup(bytes) => bytes,
        _ => 0,
    });
    let (mut room, mut copies) = (LEAST_SPARE_BYTES.saturating_sub(taken.sum()), BTreeMap::new());
    for var in wanted {
        let bytes = (b.var(var).len as u64 * u64::from(size(&b, var))).next_multiple_of(16);
        if bytes <= room.into() && !copies.contains_key(&var) {
            let name = b.var(var).name.clone();
            let copy = b.add_buffer(&name, BufferKind::Workgroup(bytes as u32));
            fill(&mut b, var, copy, threads);
            copies.insert(var, copy);
            room -= bytes as u32;
        }
    }
    b.extend(vec![Stmt::Barrier; usize::from(!copies.is_empty())]);
    b.redirect(body, &mut |b, access| {
        let Space::Var(var) = access.space else { return None };
        let (copy, first) = (*copies.get(&var)?, b.cast(access.address, Scalar::U32));
        let index = b.op_by(Op::Add, first, access.offset);
        Some(Access { valid: access.valid, ..slot(b, var, copy, index) })
    });
    checked("tables", b.finish())
}

/// Narrow elements get a word each, so that no two threads store to one.
fn size(nest: &Nest, table: Var) -> u32 {
    nest.var(table).ty.bytes().max(4)
}

fn slot(b: &mut Builder, table: Var, copy: BufferId, index: Value) -> Access {
    let size = size(b, table);
    let address = b.op_by(Op::Mul, index, size);
    b.access(Space::Buffer(copy), address, size.into())
}

fn fill(b: &mut Builder, table: Var, copy: BufferId, threads: u32) {
    let Variable { ty, len, table: elements, .. } = b.var(table).clone();
    let elements = elements.expect("it is a table");
    let store = |b: &mut Builder, index, value| {
        let slot = slot(b, table, copy, index);
        b.store(slot, value)
    };
    // To index launch values, every thread would first have to make an array of them.
    if len <= SMALL || elements.iter().any(|own| !matches!(b.def(*own), Def::Const(_))) {
        let thread = b.builtin(Builtin::Thread);
        let is_first = b.op_by(Op::Eq, thread, 0);
        return b.when(is_first, |b| {
            for (element, index) in elements.iter().zip(0..) {
                let index = b.int(Scalar::U32, index);
                store(b, index, *element);
            }
        });
    }
    b.share_out(len as u32, threads, |b, index| {
        let element = Def::Load(b.access(Space::Var(table), index, 1));
        let value = b.define(element, ty);
        store(b, index, value);
    });
}
