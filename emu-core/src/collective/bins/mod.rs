//! Makes a histogram's updates in workgroup memory, where atomics are many times faster.
//!
//! | The bins | A workgroup keeps |
//! |---|---|
//! | fit there, whole or in a few slices | them all, or a slice: [`dense`] |
//! | are more | those that it meets first: [`cache`] |
//! | are more, and only count | also a queue of updates for each slice: [`queues`] |

mod cache;
mod dense;
mod queues;

pub(crate) use dense::Dense;
pub(crate) use queues::Counts;

use super::passes::Purpose;
use super::privatise::tally;
use super::totals::carry;
use crate::analyse::{Histogram, Sharing, Survey};
use crate::ir::*;
use crate::schedule::{Schedule, Scheduled};
use crate::target::Target;
use cache::Cache;
use queues::Queues;

/// A loop's histograms, and the size in bytes of each buffer.
#[derive(Clone, Copy)]
pub(crate) struct Histograms<'a> {
    pub nest: &'a Nest,
    pub survey: &'a Survey,
    pub bytes: &'a dyn Fn(BufferId) -> u64,
}

/// How a loop's histograms are kept. Any other is updated in place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binning {
    dense: Vec<Dense>,
    caches: Vec<Cache>,
    queues: Option<Queues>,
}

/// A histogram that has a buffer to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Bins {
    buffer: BufferId,
    op: Op,
    ty: Scalar,
    /// Whether its sums count how often they wrap.
    is_checked: bool,
}

impl<'a> Histograms<'a> {
    fn sharing(self) -> &'a Sharing {
        &self.survey.axes[0].sharing
    }

    /// The bytes of `buffer` as far as the last that the loop may use.
    fn used_bytes(self, buffer: BufferId) -> u64 {
        let end = self.survey.span(buffer, false).and_then(|span| span.end.try_into().ok());
        (self.bytes)(buffer).min(end.unwrap_or(u64::MAX))
    }

    fn all(self) -> impl Iterator<Item = Bins> {
        let all = &self.sharing().histograms;
        all.iter().filter_map(|Histogram { accesses, op, ty, checks }| {
            let space @ Space::Buffer(buffer) = accesses[0].space else { return None };
            let is_alone = all.iter().filter(|other| other.accesses[0].space == space).count() == 1;
            is_alone.then_some(Bins { buffer, op: (*op)?, ty: *ty, is_checked: !checks.is_empty() })
        })
    }

    /// The one histogram, if iterations have nothing else in common.
    fn only(self) -> Option<Bins> {
        let histograms = self.sharing().histograms.first().into_iter().cloned().collect();
        self.all()
            .next()
            .filter(|_| *self.sharing() == Sharing { histograms, ..Sharing::default() })
    }
}

impl Binning {
    /// Turns off in `schedule` whatever these histograms have no use for. `legal` then completes it.
    pub fn of(
        histograms: Histograms,
        mut schedule: Schedule,
        target: &Target,
        legal: impl FnOnce(Schedule) -> Schedule,
    ) -> (Binning, Schedule) {
        let mut room = target.spare_workgroup_bytes();
        let dense = Dense::all(histograms, room, schedule.bin_slices);
        room -= dense.iter().map(Dense::all_bytes).sum::<u32>();
        schedule.bin_slices *= u32::from(!dense.is_empty());
        let counts = Counts::of(histograms, target).filter(|_| dense.is_empty());
        schedule.bin_queues &= counts.is_some();

        let mut schedule = legal(schedule);
        let queues = counts.filter(|_| schedule.bin_queues);
        let queues = queues.and_then(|counts| Queues::of(counts, &schedule, target, &mut room));
        let others = histograms.all().filter(|own| {
            dense.iter().all(|other| other.bins != *own)
                && histograms.used_bytes(own.buffer) < u32::MAX.into()
        });
        let caches: Vec<Cache> =
            others.filter_map(|bins| Cache::of(bins, schedule.bin_cache, &mut room)).collect();
        schedule.bin_cache *= u32::from(!caches.is_empty());
        schedule.bin_queues = queues.is_some();
        (Binning { dense, caches, queues }, schedule)
    }

    /// The kernels that take the place of `kernel`.
    pub fn apply(&self, kernel: Scheduled) -> Vec<Scheduled> {
        if kernel.purpose != Some(Purpose::Main) {
            return vec![kernel];
        }
        let Scheduled { nest, threads, .. } = kernel;
        let nest = keep(keep(nest, &self.dense, threads), &self.caches, threads);
        let kernel = Scheduled { nest, ..kernel };
        match &self.queues {
            Some(queues) => queues.apply(kernel),
            None => vec![kernel],
        }
    }
}

/// A way to keep a histogram's updates in workgroup memory until the workgroup is done.
trait Keeper {
    /// The buffers that it takes.
    type Memory;

    fn bins(&self) -> &Bins;

    /// Makes them, empty.
    fn open(&self, b: &mut Builder, threads: u32) -> Self::Memory;

    /// Stands for an update of `access` by `value`, and gives what the value was combined with.
    fn update(&self, b: &mut Builder, memory: &Self::Memory, access: Access, value: Value)
    -> Value;

    /// Passes on what they hold.
    fn close(&self, b: &mut Builder, memory: &Self::Memory, threads: u32);
}

/// `nest` is the code of one of a workgroup's `threads`.
fn keep(nest: Nest, keepers: &[impl Keeper], threads: u32) -> Nest {
    if keepers.is_empty() {
        return nest;
    }
    let (mut b, body) = Builder::reopen(nest);
    let all: Vec<_> = keepers.iter().map(|own| (own, own.open(&mut b, threads))).collect();
    b.push(Stmt::Barrier);
    let mut redirect = |b: &mut Builder, names: &mut Renames, stmt: &Stmt| {
        let Stmt::Atomic(Atomic { access, value, old, .. }) = stmt else { return None };
        let (keeper, memory) = all.iter().find(|(own, _)| own.bins().is_updated_by(stmt))?;
        let held = keeper.update(b, memory, names.access(access), names.value(*value));
        names.values.insert(*old, held);
        Some(())
    };
    super::passes::Replace(&mut redirect).statements(&mut b, &mut Renames::default(), &body);
    b.push(Stmt::Barrier);
    all.iter().for_each(|(keeper, memory)| keeper.close(&mut b, memory, threads));
    checked("bins", b.finish())
}

impl Bins {
    fn is_updated_by(&self, stmt: &Stmt) -> bool {
        matches!(stmt, Stmt::Atomic(own) if own.access.space == Space::Buffer(self.buffer))
    }

    /// How far `access` lies from the first bin.
    fn byte_of(&self, b: &mut Builder, access: &Access) -> Value {
        let start = b.param(Param::Start(self.buffer), Scalar::U32);
        let within = b.op(Op::Sub, &[access.address, start]);
        b.op_by(Op::Add, within, access.offset)
    }

    /// The bin that lies so far from the first.
    fn at(&self, b: &mut Builder, byte: Value) -> Access {
        let start = b.param(Param::Start(self.buffer), Scalar::U32);
        let address = b.op(Op::Add, &[start, byte]);
        slot(b, self.buffer, address, self.ty)
    }

    /// Whether it sums floats. Threads that update one bin together then each try until they come first.
    fn retries(&self) -> bool {
        self.op == Op::Add && self.ty.is_float()
    }

    /// This thread's copy of the bin at `byte`, in `memory` that has so many `copies` of each.
    fn copy(&self, b: &mut Builder, (memory, copies): (BufferId, u32), byte: Value) -> Access {
        let (first, thread) = (b.op_by(Op::Mul, byte, copies), b.builtin(Builtin::Thread));
        let copy = b.op_by(Op::And, thread, copies - 1);
        let further = b.op_by(Op::Mul, copy, self.ty.bytes());
        let address = b.op(Op::Add, &[first, further]);
        slot(b, memory, address, self.ty)
    }

    /// Workgroup memory for `bytes` of bins, which hold the identity.
    fn empty(&self, b: &mut Builder, bytes: u32, threads: u32) -> BufferId {
        let mut identity = b.identity(self.op, self.ty);
        if let narrow @ (1 | 2) = self.ty.bytes() {
            let bits = b.words(identity)[0];
            identity = b.op_by(Op::Mul, bits, u32::MAX / ((1 << (8 * narrow)) - 1));
        }
        filled(b, "bins", bytes, identity, threads)
    }

    fn update(&self, b: &mut Builder, access: Access, value: Value) -> Value {
        b.atomic(Change::Combine(self.op), access, value)
    }

    /// Updates `bin` itself, unless the value `is_kept` elsewhere, beside what was `held` there. Gives
    /// what it was combined with.
    fn update_unless(
        &self,
        b: &mut Builder,
        (is_kept, held): (Value, Value),
        bin: Access,
        value: Value,
    ) -> Value {
        let is_left = b.not(is_kept);
        let valid = b.and(bin.valid, is_left);
        let old = self.update(b, Access { valid, ..bin }, value);
        b.op(Op::Select, &[is_kept, held, old])
    }

    /// Notes it if `held + added`, which are on their way to `bin`, wraps.
    fn count_carry(&self, b: &mut Builder, bin: &Access, held: Value, added: Value) {
        let word = b.buffers.iter().position(|buffer| buffer.kind == BufferKind::Carries);
        if let Some(word) = word.filter(|_| self.is_checked) {
            let carry = carry(b, false, held, added);
            tally(b, BufferId::new(word), bin, carry);
        }
    }

    /// Adds the `copies` of the bin with this `number` in `memory` to `bin`, which need not exist if
    /// they are empty.
    fn pass_on(
        &self,
        b: &mut Builder,
        (memory, copies): (BufferId, u32),
        number: Value,
        bin: Access,
    ) {
        let first = b.op_by(Op::Mul, number, copies);
        let total = (1..copies).fold(read(b, memory, first, self.ty), |total, copy| {
            let number = b.op_by(Op::Add, first, copy);
            let part = read(b, memory, number, self.ty);
            if self.op.is_comparison() {
                let wins = b.op(self.op, &[part, total]);
                return b.op(Op::Select, &[wins, part, total]);
            }
            self.count_carry(b, &bin, total, part);
            b.op(self.op, &[total, part])
        });
        let identity = b.identity(self.op, self.ty);
        let (own, empty, none) = (b.words(total), b.words(identity), b.bool(false));
        let valid = own.into_iter().zip(empty).fold(none, |is_used, (own, empty)| {
            let differs = b.op(Op::Ne, &[own, empty]);
            b.op(Op::Or, &[is_used, differs])
        });
        let bin = Access { valid, ..bin };
        let held = self.update(b, bin, total);
        self.count_carry(b, &bin, held, total);
    }
}

fn slot(b: &mut Builder, buffer: BufferId, address: Value, ty: Scalar) -> Access {
    b.access(Space::Buffer(buffer), address, ty.bytes().into())
}

/// The `ty` with this `number` in `buffer`.
fn numbered(b: &mut Builder, buffer: BufferId, number: Value, ty: Scalar) -> Access {
    let address = b.op_by(Op::Mul, number, ty.bytes());
    slot(b, buffer, address, ty)
}

/// The value of that `ty`, in a buffer that has atomic updates.
fn read(b: &mut Builder, buffer: BufferId, number: Value, ty: Scalar) -> Value {
    let (access, unused) = (numbered(b, buffer, number, ty), b.define(Def::Const(0), ty));
    b.atomic(Change::Nothing, access, unused)
}

/// New workgroup memory, which the threads fill with `value`.
fn filled(b: &mut Builder, name: &str, bytes: u32, value: Value, threads: u32) -> BufferId {
    let (buffer, ty) = (b.add_buffer(name, BufferKind::Workgroup(bytes)), b.ty(value));
    b.share_out(bytes / ty.bytes(), threads, |b, number| {
        let access = numbered(b, buffer, number, ty);
        b.atomic(Change::Store, access, value);
    });
    buffer
}
