//! Keeps a small histogram in workgroup memory, where atomics are many times faster, and adds it to
//! the real one when the workgroup is done.
//!
//! A larger one is cut into *slices*. Several workgroups then run the same iterations, and each leaves
//! out the updates of the others' slices.

use super::privatise::{CARRIES, tally};
use super::totals::carry;
use crate::analyse::{Sharing, Survey};
use crate::ir::*;

/// A histogram smaller than this is kept several times over, so that threads collide less.
const CROWDED_BYTES: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bins {
    buffer: BufferId,
    op: Op,
    ty: Scalar,
    /// The size of one copy; a power of two, so that one kernel serves many sizes.
    pub bytes: u32,
    copies: u32,
    slices: u32,
    /// Whether its sums count how often they wrap.
    is_checked: bool,
}

/// The histograms that fit in so many `slices`, given each buffer's size and the workgroup's `room` in
/// bytes.
pub(crate) fn private(
    (nest, survey): (&Nest, &Survey),
    bytes: &dyn Fn(BufferId) -> u64,
    room: u32,
    slices: u32,
) -> Vec<Bins> {
    if slices == 0 || (slices > 1 && !only_fills_a_histogram(nest, survey)) {
        return Vec::new();
    }
    let (histograms, mut room) = (&survey.axes[0].sharing.histograms, u64::from(room));
    let bins = histograms.iter().filter_map(|histogram| {
        let space @ Space::Buffer(buffer) = histogram.accesses[0].space else { return None };
        let is_alone =
            histograms.iter().filter(|other| other.accesses[0].space == space).count() == 1;
        let bytes = bytes(buffer).div_ceil(slices.into()).max(8).next_power_of_two();
        let copies = (CROWDED_BYTES / bytes).clamp(1, 32);
        room = room.checked_sub(bytes * copies).filter(|_| is_alone)?;
        Some(Bins {
            buffer,
            op: histogram.op,
            ty: histogram.ty,
            bytes: bytes as u32,
            copies: copies as u32,
            slices,
            is_checked: !histogram.checks.is_empty(),
        })
    });
    bins.collect()
}

/// Whether an iteration could run several times, but for its updates of one histogram.
fn only_fills_a_histogram(nest: &Nest, survey: &Survey) -> bool {
    let sharing = &survey.axes[0].sharing;
    let [histogram] = &sharing.histograms[..] else { return false };
    let changes_other = |stmt: &Stmt| {
        nest.any_access_of(stmt).is_some_and(|(access, stores)| {
            stores && matches!(access.space, Space::Buffer(_)) && !sharing.is_histogram(access)
        })
    };
    *sharing == Sharing { histograms: vec![histogram.clone()], ..Sharing::default() }
        // Each run would count the carries.
        && histogram.checks.is_empty()
        && !statements(&nest.body).any(changes_other)
        && !has_prints(&nest.body)
}

impl Bins {
    /// The address at which this workgroup's slice starts in the real histogram.
    fn start(&self, b: &mut Builder) -> Value {
        let (start, workgroup) =
            (b.param(Param::Start(self.buffer), Scalar::U32), b.builtin(Builtin::Workgroup));
        let slice = b.op_by(Op::Rem, workgroup, self.slices);
        let before = b.op_by(Op::Mul, slice, self.bytes);
        b.op(Op::Add, &[start, before])
    }
}

/// `nest` is the code of one of a workgroup's `threads`.
pub(crate) fn privatise(nest: Nest, bins: &[Bins], threads: u32) -> Nest {
    let (mut b, body) = Builder::reopen(nest);
    let own = |bins: &Bins| {
        (*bins, b.add_buffer("bins", BufferKind::Workgroup(bins.bytes * bins.copies)))
    };
    let mut pass = Redirect(bins.iter().map(own).collect());
    for (bins, private) in &pass.0 {
        each_slot(&mut b, bins.bytes * bins.copies, bins.ty, threads, |b, address| {
            let (access, identity) =
                (slot(b, *private, address, bins.ty), b.identity(bins.op, bins.ty));
            b.atomic(Change::Replace, access, identity);
        });
    }
    b.extend(vec![Stmt::Barrier; usize::from(!bins.is_empty())]);
    pass.statements(&mut b, &mut Renames::default(), &body);
    b.extend(vec![Stmt::Barrier; usize::from(!bins.is_empty())]);
    for (bins, private) in &pass.0 {
        each_slot(&mut b, bins.bytes, bins.ty, threads, |b, address| {
            flush(b, bins, *private, address)
        });
    }
    b.finish()
}

fn flush(b: &mut Builder, bins: &Bins, private: BufferId, address: Value) {
    let (identity, start) = (b.identity(bins.op, bins.ty), bins.start(b));
    let place = b.op(Op::Add, &[start, address]);
    let real = slot(b, bins.buffer, place, bins.ty);
    let is_word = |buffer: &Buffer| buffer.kind == BufferKind::Tally && buffer.name == CARRIES;
    let word = b.buffers.iter().position(is_word).filter(|_| bins.is_checked).map(BufferId::new);
    let count = |b: &mut Builder, held, added| {
        let Some(word) = word else { return };
        let carry = carry(b, false, held, added);
        tally(b, word, &real, carry);
    };
    let total = (0..bins.copies).fold(identity, |total, copy| {
        let access =
            Access { offset: (copy * bins.bytes) as i32, ..slot(b, private, address, bins.ty) };
        let part = b.atomic(Change::Nothing, access, identity);
        match copy {
            0 => part,
            _ if bins.op.is_comparison() => {
                let wins = b.op(bins.op, &[part, total]);
                b.op(Op::Select, &[wins, part, total])
            }
            _ => {
                count(b, total, part);
                b.op(bins.op, &[total, part])
            }
        }
    });
    // Slots past the real histogram's end are never used, so this also keeps inside it.
    let (own, empty, none) = (b.words(total), b.words(identity), b.bool(false));
    let is_used = own.into_iter().zip(empty).fold(none, |is_used, (own, empty)| {
        let differs = b.op(Op::Ne, &[own, empty]);
        b.op(Op::Or, &[is_used, differs])
    });
    let held = b.atomic(Change::Combine(bins.op), Access { valid: is_used, ..real }, total);
    count(b, held, total);
}

fn slot(b: &mut Builder, buffer: BufferId, address: Value, ty: Scalar) -> Access {
    b.access(Space::Buffer(buffer), address, ty.bytes().into())
}

/// Shares the `ty`s in `bytes` between the threads.
fn each_slot(
    b: &mut Builder,
    bytes: u32,
    ty: Scalar,
    threads: u32,
    body: impl FnOnce(&mut Builder, Value),
) {
    b.share_out(bytes / ty.bytes(), threads, |b, number| {
        let address = b.op_by(Op::Mul, number, ty.bytes());
        body(b, address)
    });
}

struct Redirect(Vec<(Bins, BufferId)>);

impl Rewrite for Redirect {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let found = |access: &Access| {
            self.0.iter().find(|(bins, _)| Space::Buffer(bins.buffer) == access.space)
        };
        let Stmt::Atomic(atomic @ Atomic { access, .. }) = stmt else {
            return self.copy(b, names, stmt);
        };
        let Some((bins, private)) = found(access) else { return self.copy(b, names, stmt) };
        let (access, thread) = (names.access(access), b.builtin(Builtin::Thread));
        let (start, copy) = (bins.start(b), b.op_by(Op::And, thread, bins.copies - 1));
        let (within, first) =
            (b.op(Op::Sub, &[access.address, start]), b.op_by(Op::Mul, copy, bins.bytes));
        let mut valid = access.valid;
        if bins.slices > 1 {
            let place = b.op_by(Op::Add, within, access.offset);
            let is_own = b.op_by(Op::Lt, place, bins.bytes);
            valid = b.and(valid, is_own);
        }
        let (space, address) = (Space::Buffer(*private), b.op(Op::Add, &[first, within]));
        names.atomic(b, atomic, Access { space, address, valid, ..access });
    }
}
