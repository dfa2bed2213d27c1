//! Keeps in workgroup memory the bins of a large histogram that a workgroup meets first. Those that
//! many iterations update are likely among them, and it is they that make a device's atomics slow.

use super::*;

/// How often a thread tries to add to a float in its slot.
const TRIES: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cache {
    bins: Bins,
    /// A power of two.
    slots: u32,
    /// Whether an update takes one step in a buffer, but in workgroup memory a try for each rival.
    gives_way: bool,
}

pub(super) struct Slots {
    /// For each, one more than the byte of its bin, or zero while it is free.
    owners: BufferId,
    totals: BufferId,
}

impl Cache {
    /// Takes its bytes from `room`.
    pub fn of(bins: Bins, slots: u32, target: &Target, room: &mut u32) -> Option<Cache> {
        *room = room.checked_sub(slots * (4 + bins.ty.bytes())).filter(|_| slots > 0)?;
        let gives_way = (bins.op, bins.ty) == (Op::Add, Scalar::F32) && target.float_atomics;
        Some(Cache { bins, slots, gives_way })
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

    /// Adds `value` to the float at `total` unless other threads keep coming first, and gives whether
    /// it has.
    fn try_to_add(&self, b: &mut Builder, total: Access, value: Value) -> Value {
        let (is_open, seen) = (b.declare("is_open", Scalar::Bool), b.declare("seen", Scalar::F32));
        let (first, tries) = (b.atomic(Change::Nothing, total, value), b.int(Scalar::U32, TRIES));
        b.set(is_open, total.valid);
        b.set(seen, first);
        let done = b.label();
        let attempts = b.block(|b| {
            b.count_to(tries, |b, _| {
                let (is_due, expected) = (b.get(is_open), b.get(seen));
                b.branch(is_due, Vec::new(), vec![Stmt::Exit(done)]);
                let sum = b.op(Op::Add, &[expected, value]);
                let valid = b.bool(true);
                let found = b.atomic(Change::ReplaceIf(expected), Access { valid, ..total }, sum);
                let has_won = b.has_bits_of(found, expected);
                let has_lost = b.not(has_won);
                b.set(is_open, has_lost);
                b.set(seen, found);
            })
        });
        b.scope(done, attempts);
        let is_left = b.get(is_open);
        let is_done = b.not(is_left);
        b.and(total.valid, is_done)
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
            totals: self.bins.empty(b, self.bins.ty.bytes() * self.slots, threads),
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
        let kept = numbered(b, memory.totals, number, self.bins.ty);
        let kept = Access { valid: b.and(access.valid, is_kept), ..kept };
        let outcome = match self.gives_way {
            true => (self.try_to_add(b, kept, value), value),
            false => (is_kept, self.bins.update(b, kept, value)),
        };
        self.bins.update_unless(b, outcome, access, value)
    }

    fn close(&self, b: &mut Builder, memory: &Slots, threads: u32) {
        b.share_out(self.slots, threads, |b, number| {
            let owner = read(b, memory.owners, number, Scalar::U32);
            let byte = b.op_by(Op::Sub, owner, 1);
            let (bin, total) =
                (self.bins.at(b, byte), read(b, memory.totals, number, self.bins.ty));
            self.bins.pass_on(b, bin, total);
        });
    }
}
