//! The runs of adjacent iterations whose accesses merge into aligned words or quads.

use super::*;
use crate::schedule::Skew;

const WORD: i128 = 4;

/// The access along a loop that is most worth aligning.
struct Main<'a> {
    traffic: &'a Traffic,
    index: Value,
    /// The bytes from one iteration to the next, whichever way they go.
    stride: i128,
    /// The lowest address that the first iteration uses.
    first: i128,
    /// The iterations that fill quads, and the fewest that fill words.
    adjacent: [i128; 2],
}

impl Main<'_> {
    /// The alignment that runs of so many iterations can keep.
    fn width(&self, adjacent: i128) -> i128 {
        1 << (adjacent * self.stride).trailing_zeros().min(VECTOR.ilog2())
    }

    /// The other loops that move it off that alignment.
    fn uneven(&self, adjacent: i128) -> impl Iterator<Item = &Step> {
        self.traffic.steps.iter().filter(move |step| {
            step.index != self.index
                && step.trips > 1
                && step.stride.is_none_or(|stride| stride % self.width(adjacent) != 0)
        })
    }

    /// Runs of so many iterations and their lead, if they are aligned in every row.
    fn aligned(&self, adjacent: i128) -> Option<(u32, u32)> {
        let is_even = adjacent > 1 && self.uneven(adjacent).next().is_none();
        is_even.then(|| (adjacent as u32, self.lead(adjacent, 0)))
    }

    /// How early runs start, to be aligned in a row that lies `further` bytes on.
    fn lead(&self, adjacent: i128, further: i128) -> u32 {
        // The lowest address of a run is its last if it goes backwards.
        let lowest = |lead: i128| match self.traffic.stride(self.index) > Some(0) {
            true => self.first - lead * self.stride,
            false => self.first + (lead + 1) * self.stride,
        };
        let misses = |lead: &i128| (lowest(*lead) + further).rem_euclid(self.width(adjacent));
        (0..adjacent).min_by_key(misses).unwrap_or(0) as u32
    }
}

impl Chooser<'_> {
    fn main(&self, index: Value) -> Option<Main<'_>> {
        let dense = self.survey.traffic.iter().filter_map(|traffic| {
            let stride = traffic.stride(index)?.abs();
            (!traffic.is_indirect && (1..VECTOR).contains(&stride)).then_some((traffic, stride))
        });
        let fill = |unit: i128, stride: i128| unit >> stride.trailing_zeros().min(unit.ilog2());
        let narrowest = dense.clone().map(|(_, stride)| fill(WORD, stride)).max()?;
        let widest = dense.clone().map(|(_, stride)| fill(VECTOR, stride)).min()?.max(narrowest);
        let (traffic, stride) = dense.clone().max_by_key(|(traffic, _)| traffic.stores)?;
        let fields = dense.map(|(own, _)| own).filter(|own| {
            (own.buffer, own.stores) == (traffic.buffer, traffic.stores)
                && (0..stride).contains(&(traffic.first - own.first))
        });
        let first = fields.map(|own| own.first).min()?;
        Some(Main { traffic, index, stride, first, adjacent: [widest, narrowest] })
    }

    /// The adjacent iterations, and the lead, that turn a loop's accesses into aligned vectors.
    pub(super) fn vector(&self, index: Value) -> Option<(u32, u32)> {
        let main = self.main(index)?;
        // Rows that are too uneven for quads may still do for words.
        main.adjacent.into_iter().find_map(|adjacent| main.aligned(adjacent))
    }

    /// The same for words.
    pub(super) fn word(&self, index: Value) -> Option<(u32, u32)> {
        self.main(index).and_then(|main| main.aligned(main.adjacent[1]))
    }

    /// The same for a loop that stores parts of words in rows that are not whole words. Each store
    /// would otherwise be an atomic operation.
    pub(super) fn skewed_vector(&self, index: Value) -> Option<(u32, u32, Skew)> {
        let main = self.main(index).filter(|main| main.traffic.stores)?;
        let adjacent = main.adjacent[1];
        let [step] = main.uneven(adjacent).collect::<Vec<_>>()[..] else { return None };
        let rows = self.survey.axes.iter().position(|axis| axis.index == step.index)?;
        let pitch = step.stride.filter(|_| adjacent > 1 && step.trips >= 16)?;
        let leads = [0, 1, 2, 3].map(|row| main.lead(adjacent, row * pitch));
        let lead = leads.into_iter().max()?;
        // A run of two words shares more of its loads.
        let adjacent = adjacent.max(2 * WORD / main.stride);
        Some((adjacent as u32, lead, Skew { rows, shifts: leads.map(|own| lead - own) }))
    }
}
