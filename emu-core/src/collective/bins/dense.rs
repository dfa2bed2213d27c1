//! Keeps a small histogram whole in workgroup memory.
//!
//! A larger one is cut into *slices*. Several workgroups then run the same iterations, and each leaves
//! out the updates of the others' slices.

use super::*;

/// A histogram smaller than this is kept several times over, so that threads collide less. The
/// second is for those whose collisions cost retries.
const CROWDED_BYTES: [u64; 2] = [512, 4 << 10];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dense {
    pub(super) bins: Bins,
    /// The size of one copy; a power of two, so that one kernel serves many sizes.
    pub bytes: u32,
    copies: u32,
    slices: u32,
}

impl Dense {
    /// The histograms that fit in so many `slices`, given the workgroup's `room` in bytes.
    pub fn all(histograms: Histograms, room: u32, slices: u32) -> Vec<Dense> {
        if slices == 0 || (slices > 1 && !can_repeat(histograms)) {
            return Vec::new();
        }
        let mut room = u64::from(room);
        let fitting = histograms.all().filter_map(|bins| {
            let bytes = histograms.used_bytes(bins.buffer).div_ceil(slices.into());
            let bytes = bytes.max(8).next_power_of_two();
            let copies =
                (CROWDED_BYTES[usize::from(bins.retries())].min(room / 2) / bytes).clamp(1, 32);
            let copies = 1 << copies.ilog2();
            room = room.checked_sub(bytes * copies)?;
            Some(Dense { bins, bytes: bytes as u32, copies: copies as u32, slices })
        });
        fitting.collect()
    }

    pub(super) fn all_bytes(&self) -> u32 {
        self.bytes * self.copies
    }

    /// The bytes of the histogram before this workgroup's slice.
    fn start(&self, b: &mut Builder) -> Value {
        let workgroup = b.builtin(Builtin::Workgroup);
        let slice = b.op_by(Op::Rem, workgroup, self.slices);
        b.op_by(Op::Mul, slice, self.bytes)
    }
}

/// Whether an iteration could run several times, but for its updates of one histogram.
fn can_repeat(histograms @ Histograms { nest, .. }: Histograms) -> bool {
    let changes_other = |stmt: &Stmt| {
        nest.any_access_of(stmt).is_some_and(|(access, stores)| {
            stores
                && matches!(access.space, Space::Buffer(_))
                && !histograms.sharing().is_histogram(access)
        })
    };
    // Each run would count the carries.
    histograms.only().is_some_and(|bins| !bins.is_checked)
        && !statements(&nest.body).any(changes_other)
        && !has_prints(&nest.body)
}

impl Keeper for Dense {
    type Memory = BufferId;

    fn bins(&self) -> &Bins {
        &self.bins
    }

    fn open(&self, b: &mut Builder, threads: u32) -> BufferId {
        self.bins.empty(b, self.all_bytes(), threads)
    }

    fn update(&self, b: &mut Builder, memory: &BufferId, access: Access, value: Value) -> Value {
        let (byte, start) = (self.bins.byte_of(b, &access), self.start(b));
        let within = b.op(Op::Sub, &[byte, start]);
        let mut valid = access.valid;
        if self.slices > 1 {
            let is_own = b.op_by(Op::Lt, within, self.bytes);
            valid = b.and(valid, is_own);
        }
        let kept = self.bins.copy(b, (*memory, self.copies), within);
        self.bins.update(b, Access { valid, ..kept }, value)
    }

    fn close(&self, b: &mut Builder, memory: &BufferId, threads: u32) {
        let size = self.bins.ty.bytes();
        b.share_out(self.bytes / size, threads, |b, number| {
            let (within, start) = (b.op_by(Op::Mul, number, size), self.start(b));
            let byte = b.op(Op::Add, &[start, within]);
            let bin = self.bins.at(b, byte);
            self.bins.pass_on(b, (*memory, self.copies), number, bin);
        });
    }
}
