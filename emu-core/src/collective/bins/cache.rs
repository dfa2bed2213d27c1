//! Keeps in workgroup memory the bins of a large histogram that a workgroup meets first. Those that
//! many iterations update are likely among them, and it is they that make a device's atomics slow.

use super::*;

/// The most copies of a total whose updates may need retries.
const COPIES: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cache {
    bins: Bins,
    /// A power of two.
    slots: u32,
    copies: u32,
}

pub(super) struct Slots {
    /// For each, one more than the byte of its bin, or zero while it is free.
    owners: BufferId,
    totals: BufferId,
}

impl Cache {
    /// Takes its bytes from `room`.
    pub fn of(bins: Bins, slots: u32, room: &mut u32) -> Option<Cache> {
        let most = if bins.retries() { COPIES } else { 1 };
        let each = room.checked_div(slots)?.checked_sub(4)?;
        let copies = most.min(1 << (each / bins.ty.bytes()).checked_ilog2()?);
        *room -= slots * (4 + copies * bins.ty.bytes());
        Some(Cache { bins, slots, copies })
    }

    /// Neighbouring bins get neighbouring slots, so that they are passed on together.
    fn slot_of(&self, b: &mut Builder, byte: Value) -> Value {
        let bin = b.op_by(Op::Shr, byte, self.bins.ty.bytes().ilog2());
        let mixed = [1, 2].into_iter().fold(bin, |mixed, digit| {
            let higher = b.op_by(Op::Shr, bin, digit * self.slots.ilog2());
            b.op(Op::Xor, &[mixed, higher])
        });
        b.op_by(Op::And, mixed, self.slots - 1)
    }
}

impl Keeper for Cache {
    type Memory = Slots;

    fn bins(&self) -> &Bins {
        &self.bins
    }

    fn open(&self, b: &mut Builder, threads: u32) -> Slots {
        let nobody = b.int(Scalar::U32, 0);
        Slots {
            owners: filled(b, "owners", 4 * self.slots, nobody, threads),
            totals: self.bins.empty(b, self.bins.ty.bytes() * self.copies * self.slots, threads),
        }
    }

    fn update(&self, b: &mut Builder, memory: &Slots, access: Access, value: Value) -> Value {
        let byte = self.bins.byte_of(b, &access);
        let (number, own) = (self.slot_of(b, byte), b.op_by(Op::Add, byte, 1));
        // Most slots are soon taken, and a load costs less than a claim.
        let (seen, nobody) = (read(b, memory.owners, number, Scalar::U32), b.int(Scalar::U32, 0));
        let is_free = b.op(Op::Eq, &[seen, nobody]);
        let (valid, word) =
            (b.and(access.valid, is_free), numbered(b, memory.owners, number, Scalar::U32));
        let before = b.atomic(Change::ReplaceIf(nobody), Access { valid, ..word }, own);
        let owner = b.op(Op::Select, &[is_free, before, seen]);
        let [is_first, is_own] = [nobody, own].map(|other| b.op(Op::Eq, &[owner, other]));
        let is_kept = b.op(Op::Or, &[is_first, is_own]);
        let place = b.op_by(Op::Mul, number, self.bins.ty.bytes());
        let kept = self.bins.copy(b, (memory.totals, self.copies), place);
        let valid = b.and(access.valid, is_kept);
        let held = self.bins.update(b, Access { valid, ..kept }, value);
        self.bins.update_unless(b, (is_kept, held), access, value)
    }

    fn close(&self, b: &mut Builder, memory: &Slots, threads: u32) {
        b.share_out(self.slots, threads, |b, number| {
            let owner = read(b, memory.owners, number, Scalar::U32);
            let byte = b.op_by(Op::Sub, owner, 1);
            let bin = self.bins.at(b, byte);
            self.bins.pass_on(b, (memory.totals, self.copies), number, bin);
        });
    }
}
