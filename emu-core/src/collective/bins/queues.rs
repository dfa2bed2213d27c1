//! Sorts the updates of a large histogram by its slices, so that each slice can be counted in one
//! workgroup's memory.
//!
//! A workgroup of the loop has a queue of bins for each slice, and leaves them all in scratch memory.
//! An update that finds its queue full is made in place. A second kernel, with a workgroup for each
//! slice, *drains* the queues. The two take turns, so that scratch memory stays small.

use super::*;
use std::collections::BTreeSet;

/// The bytes that a device moves at once. Slices take turns at these, so that a busy part of the
/// histogram is shared by them all.
const SECTOR: u32 = 32;
/// Fewer slices would leave part of a large device idle, and more take too long to pass on at each turn.
const SLICES: std::ops::RangeInclusive<u64> = 128..=256;
/// An entry of 16 bits holds one more than a byte's place in its slice.
const MAX_SLICE_BYTES: u32 = 1 << 15;
/// The entries that one load brings.
const QUAD_ENTRIES: u32 = 8;

/// A histogram that every iteration updates by a constant, which a queue then need not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Counts {
    bins: Bins,
    /// In each iteration.
    pub updates: u32,
    /// Both are powers of two.
    pub slices: u32,
    slice_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Queues {
    counts: Counts,
    /// In each queue.
    entries: u32,
    draining_threads: u32,
}

impl Counts {
    pub fn of(
        histograms @ Histograms { nest, survey, .. }: Histograms,
        target: &Target,
    ) -> Option<Counts> {
        let bins = histograms.only()?;
        let innermost = statements(&nest.body).find_map(|stmt| match stmt {
            Stmt::For(each) if each.index == survey.axes.last()?.index => Some(&each.body),
            _ => None,
        })?;
        let counts = |stmt: &&Stmt| match stmt {
            Stmt::Store(access, value) if histograms.sharing().is_histogram(access) => {
                let Def::Op(op, both) = nest.def(*value) else { return false };
                let defs: Vec<&Def> = both.iter().map(|own| nest.def(*own)).collect();
                // Nothing else becomes a constant once the identity stands for the load.
                matches!(defs[..], [Def::Load(_), Def::Const(_)])
                    && (*op == Op::Add || !bins.ty.is_float())
            }
            _ => false,
        };
        let updates = innermost.iter().filter(counts).count() as u32;

        let bytes = histograms.used_bytes(bins.buffer).next_power_of_two();
        let most = 1 << target.spare_workgroup_bytes().min(MAX_SLICE_BYTES).ilog2();
        let slices = (bytes / most).max(*SLICES.start());
        let slice_bytes = (bytes / slices).max(SECTOR.into()) as u32;
        let buffers: BTreeSet<BufferId> = survey.traffic.iter().map(|own| own.buffer).collect();
        // The queues, the carries and the fault record may each need a binding too.
        let fits = SLICES.contains(&slices)
            && slices <= target.max_workgroups.into()
            && buffers.len() + 3 <= target.max_buffers as usize;
        // Of fused loops, the first to fail need not do so in the earliest round.
        let failing = statements(&nest.body).filter_map(|stmt| match stmt {
            Stmt::Check(own) if survey.ranges.facts.unproved.contains(&own.ok) => {
                Some(own.position.part)
            }
            _ => None,
        });
        (failing.collect::<BTreeSet<u32>>().len() <= 1).then_some(())?;
        (updates > 0 && fits).then_some(Counts {
            bins,
            updates,
            slices: slices as u32,
            slice_bytes,
        })
    }

    /// The slice of the histogram's `byte`, and where it is in that. Mixing in the higher bits spreads
    /// bins that lie a power of two apart.
    fn locate(&self, b: &mut Builder, byte: Value) -> (Value, Value) {
        let [sector, within] = [Op::Div, Op::Rem].map(|op| b.op_by(op, byte, SECTOR));
        let turn = b.op_by(Op::Div, sector, self.slices);
        let (mixed, before) = (b.op(Op::Xor, &[sector, turn]), b.op_by(Op::Mul, turn, SECTOR));
        (b.op_by(Op::Rem, mixed, self.slices), b.op(Op::Add, &[before, within]))
    }

    /// The bin that [`Counts::locate`] gives these for.
    fn bin(&self, b: &mut Builder, slice: Value, place: Value) -> Access {
        let [turn, within] = [Op::Div, Op::Rem].map(|op| b.op_by(op, place, SECTOR));
        let (mixed, first) = (b.op(Op::Xor, &[slice, turn]), b.op_by(Op::Mul, turn, self.slices));
        let own = b.op_by(Op::Rem, mixed, self.slices);
        let sector = b.op(Op::Add, &[first, own]);
        let before = b.op_by(Op::Mul, sector, SECTOR);
        let byte = b.op(Op::Add, &[before, within]);
        self.bins.at(b, byte)
    }
}

impl Queues {
    /// Takes their bytes from `room`.
    pub fn of(
        counts: Counts,
        schedule: &Schedule,
        target: &Target,
        room: &mut u32,
    ) -> Option<Queues> {
        let tile: u32 = schedule.axes.iter().map(|axis| axis.tile()).product();
        let usual = (tile * counts.updates).div_ceil(counts.slices);
        // Of updates that fall at random, about one in a hundred then finds its queue full.
        let entries = (usual + usual.isqrt()).next_multiple_of(QUAD_ENTRIES);
        let queues = Queues { counts, entries, draining_threads: target.max_threads.min(1024) };
        *room = room.checked_sub(queues.bytes() + 4 * counts.slices)?;
        Some(queues)
    }

    /// Those of one workgroup's queues.
    fn bytes(&self) -> u32 {
        2 * self.entries * self.counts.slices
    }

    pub fn apply(&self, Scheduled { mut nest, threads, purpose }: Scheduled) -> Vec<Scheduled> {
        let is_count = |stmt: &Stmt| match stmt {
            Stmt::Atomic(own) if self.counts.bins.is_updated_by(stmt) => {
                matches!(nest.def(own.value), Def::Const(_)).then_some(own.value)
            }
            _ => None,
        };
        let Some(amount) = statements(&nest.body).find_map(is_count) else {
            return vec![Scheduled { nest, threads, purpose }];
        };
        let kind = BufferKind::Queues { each: self.bytes(), slices: self.counts.slices };
        let turn = Turn { queues: *self, amount, scratch: nest.add_buffer("queues", kind) };
        let drain = Scheduled {
            nest: checked("drain", turn.drain(nest.clone())),
            threads: self.draining_threads,
            purpose: Some(Purpose::Drain),
        };
        let nest = keep(turn.after_earlier_turns(nest), &[turn], threads);
        vec![Scheduled { nest, threads, purpose }, drain]
    }
}

/// One turn of the two kernels. The start and length of `scratch` are those of the loop's workgroups
/// that it has.
#[derive(Clone, Copy)]
struct Turn {
    queues: Queues,
    /// What each entry stands for.
    amount: Value,
    scratch: BufferId,
}

struct Filling {
    /// How many updates have come to each queue.
    lengths: BufferId,
    entries: BufferId,
}

impl Turn {
    fn after_earlier_turns(&self, nest: Nest) -> Nest {
        let (mut b, body) = Builder::reopen(nest);
        let (own, mut names) = (b.builtin(Builtin::Workgroup), Renames::default());
        let earlier = b.param(Param::Start(self.scratch), Scalar::U32);
        names.values.insert(own, b.op(Op::Add, &[earlier, own]));
        ().statements(&mut b, &mut names, &body);
        b.finish()
    }

    fn drain(&self, nest: Nest) -> Nest {
        let Queues { counts, entries, draining_threads: threads } = self.queues;
        let (Counts { bins, .. }, (mut b, _)) = (counts, Builder::reopen(nest));
        let (slice, thread) = (b.builtin(Builtin::Workgroup), b.builtin(Builtin::Thread));
        let totals = bins.empty(&mut b, counts.slice_bytes, threads);
        b.push(Stmt::Barrier);

        let fillers = b.param(Param::Len(self.scratch), Scalar::U32);
        let quads = b.op_by(Op::Mul, fillers, entries / QUAD_ENTRIES);
        let rounded = b.op_by(Op::Add, quads, threads - 1);
        let passes = b.op_by(Op::Div, rounded, threads);
        b.count_to(passes, |b, pass| {
            let first = b.op_by(Op::Mul, pass, threads);
            let quad = b.op(Op::Add, &[first, thread]);
            let exists = b.op(Op::Lt, &[quad, quads]);
            b.when(exists, |b| {
                for entry in self.entries(b, slice, quad) {
                    let (valid, place) = (b.op_by(Op::Ne, entry, 0), b.op_by(Op::Sub, entry, 1));
                    let kept = slot(b, totals, place, bins.ty);
                    let held = bins.update(b, Access { valid, ..kept }, self.amount);
                    let bin = counts.bin(b, slice, place);
                    bins.count_carry(b, &Access { valid, ..bin }, held, self.amount);
                }
            });
        });

        b.push(Stmt::Barrier);
        b.share_out(counts.slice_bytes / bins.ty.bytes(), threads, |b, number| {
            let place = b.op_by(Op::Mul, number, bins.ty.bytes());
            let bin = counts.bin(b, slice, place);
            bins.pass_on(b, (totals, 1), number, bin);
        });
        b.finish()
    }

    /// The entries in one `quad` of all that are queued for `slice`.
    fn entries(&self, b: &mut Builder, slice: Value, quad: Value) -> Vec<Value> {
        let Queues { entries, .. } = self.queues;
        let [filler, within] =
            [Op::Div, Op::Rem].map(|op| b.op_by(op, quad, entries / QUAD_ENTRIES));
        let terms = [(filler, self.queues.bytes()), (slice, 2 * entries), (within, 16)];
        let address = terms.into_iter().fold(b.int(Scalar::U32, 0), |sum, (number, bytes)| {
            let term = b.op_by(Op::Mul, number, bytes);
            b.op(Op::Add, &[sum, term])
        });
        let first = slot(b, self.scratch, address, Scalar::U32);
        let words = [0, 4, 8, 12]
            .map(|offset| b.define(Def::Load(Access { offset, ..first }), Scalar::U32));
        let halves = |word| [b.op_by(Op::And, word, 0xffff), b.op_by(Op::Shr, word, 16)];
        words.into_iter().flat_map(halves).collect()
    }
}

impl Keeper for Turn {
    type Memory = Filling;

    fn bins(&self) -> &Bins {
        &self.queues.counts.bins
    }

    fn open(&self, b: &mut Builder, threads: u32) -> Filling {
        let zero = b.int(Scalar::U32, 0);
        Filling {
            lengths: filled(b, "lengths", 4 * self.queues.counts.slices, zero, threads),
            entries: filled(b, "entries", self.queues.bytes(), zero, threads),
        }
    }

    fn update(&self, b: &mut Builder, memory: &Filling, access: Access, value: Value) -> Value {
        let Queues { counts, entries, .. } = self.queues;
        if b.def(value) != b.def(self.amount) {
            return counts.bins.update(b, access, value);
        }
        let byte = counts.bins.byte_of(b, &access);
        let ((slice, place), one) = (counts.locate(b, byte), b.int(Scalar::U32, 1));
        let length = numbered(b, memory.lengths, slice, Scalar::U32);
        let ahead =
            b.atomic(Change::Combine(Op::Add), Access { valid: access.valid, ..length }, one);
        let (fits, first) = (b.op_by(Op::Lt, ahead, entries), b.op_by(Op::Mul, slice, entries));
        let number = b.op(Op::Add, &[first, ahead]);
        let [word, half] = [Op::Div, Op::Rem].map(|op| b.op_by(op, number, 2));
        let (entry, shift) = (b.op(Op::Add, &[place, one]), b.op_by(Op::Mul, half, 16));
        let (word, valid) =
            (numbered(b, memory.entries, word, Scalar::U32), b.and(access.valid, fits));
        let bits = b.op(Op::Shl, &[entry, shift]);
        b.atomic(Change::Combine(Op::Or), Access { valid, ..word }, bits);
        let nothing = b.identity(counts.bins.op, counts.bins.ty);
        counts.bins.update_unless(b, (fits, nothing), access, value)
    }

    fn close(&self, b: &mut Builder, memory: &Filling, threads: u32) {
        let (words, workgroup) = (self.queues.bytes() / 4, b.builtin(Builtin::Workgroup));
        let first = b.op_by(Op::Mul, workgroup, words);
        b.share_out(words, threads, |b, number| {
            let (word, at) =
                (read(b, memory.entries, number, Scalar::U32), b.op(Op::Add, &[first, number]));
            let place = numbered(b, self.scratch, at, Scalar::U32);
            b.store(place, word);
        });
    }
}
