//! Finds a histogram of which each iteration has a short stretch to itself, as an image of a batch does.

use super::Survey;
use super::affine::Affine;
use crate::ir::*;

/// The stretch of a buffer that one inner loop uses. Launches with the same strides share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OwnBins {
    /// The index of that loop, which stands directly in the last axis.
    pub index: Value,
    pub buffer: BufferId,
    pub ty: Scalar,
    pub len: usize,
    /// The byte at which the first iteration's stretch starts, counted from the buffer's own start.
    pub first: i128,
    /// Each axis, and the bytes from one of its iterations to the next.
    pub strides: Vec<(Value, i128)>,
}

impl Survey {
    /// The first such stretch, of at most `max_bytes`.
    pub fn own_bins(&self, nest: &Nest, max_bytes: i128) -> Option<OwnBins> {
        self.body(nest)?.iter().find_map(|stmt| {
            let Stmt::For(each) = stmt else { return None };
            let loops = self.spreadable(nest, std::slice::from_ref(stmt));
            let histogram = loops.iter().find_map(|own| own.sharing.histograms.first())?;
            let Space::Buffer(buffer) = histogram.accesses[0].space else { return None };
            self.stretch(nest, each, (buffer, histogram.ty), max_bytes)
        })
    }

    fn stretch(
        &self,
        nest: &Nest,
        each: &For,
        (buffer, ty): (BufferId, Scalar),
        max_bytes: i128,
    ) -> Option<OwnBins> {
        let (ranges, size) = (&self.ranges, i128::from(ty.bytes()));
        // What lies between the bins is copied too, and a float might not keep its bits.
        let BufferKind::Argument(elements) = nest.buffers[buffer.index()].kind else { return None };
        (size >= 4 && (ty.is_integer() || i128::from(elements.bytes) == size)).then_some(())?;
        let mut all =
            ranges.inside(each).iter().filter(|f| f.access.space == Space::Buffer(buffer));
        let (model, start) = (all.clone().next()?, ranges.start(nest, buffer));
        let counters = self.axes.iter().map(|axis| ranges.courses[&axis.index].atom);
        let strides: Vec<i128> =
            counters.clone().map(|own| model.address.coefficient(own)).collect();
        let (lo, hi) = all.try_fold((i128::MAX, i128::MIN), |(lo, hi), own| {
            let moves = counters.clone().zip(&strides);
            let within = moves
                .fold(own.address.clone().offset(-start), |rest, (counter, stride)| {
                    rest.plus(-stride, &Affine::atom(counter))
                });
            let range = ranges.atoms.range_given(&within, &own.confined, &own.assumed);
            let is_plain = nest.ty(own.value) == ty && !own.is_atomic && range.lo % size == 0;
            is_plain.then_some((lo.min(range.lo), hi.max(range.hi)))
        })?;
        let bytes =
            Some(hi.saturating_sub(lo).saturating_add(size)).filter(|all| *all <= max_bytes)?;
        let (len, axes) =
            (usize::try_from(bytes / size).ok()?, self.axes.iter().map(|own| own.index));
        let strides = axes.zip(strides).collect();
        Some(OwnBins { index: each.index, buffer, ty, len, first: lo, strides })
    }
}
