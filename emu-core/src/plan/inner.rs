//! The stage of a product on the matrix units: a kernel for each factor, and then its own.

use super::runs::{Origin, Part, Run, is_orderless, surveyed};
use super::{Argument, Program, Scratch, Stage, size};
use crate::schedule::{self, Contraction};

impl Program {
    /// `None` unless `run` has such a product, and the device has the units and the room for it.
    pub(super) fn product(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, origin } = run;
        let units = self.target.matrices.filter(|_| is_orderless(run) && survey.axes.len() > 1)?;
        let major = || schedule::choose(nest, survey, &|id| size(arguments, id)).0.major;
        let (contraction, terms) = Contraction::find(nest, survey, &major, units)?;
        let counts = survey.counts();
        let (([rows, columns], batch), buffers) =
            (contraction.shape(&counts), contraction.buffers(&counts, terms));
        let fits = buffers.iter().all(|(_, bytes)| *bytes <= self.target.max_bytes())
            && survey.iterations() < 1 << 31;
        (fits && schedule::uses_matrix_units([rows, columns, terms], batch)).then_some(())?;

        let axes: Vec<_> = survey.axes.iter().map(|axis| axis.index).collect();
        let mut stage = Stage::default();
        for part in [Part::Factor(0), Part::Factor(1), Part::Product] {
            let nest = match part {
                Part::Factor(number) => contraction.packing(nest, &axes, number),
                Part::Product => contraction.with_buffers(nest),
            };
            let origin = Origin { product: Some((contraction.clone(), part)), ..origin.clone() };
            let own = self.stage(&surveyed(origin, nest, arguments)?, arguments, None).ok()?;
            stage.dispatches.extend(own.dispatches);
        }
        stage.dispatches.last_mut()?.planned.push(contraction.slabs(terms));
        stage
            .scratch
            .extend(buffers.map(|(id, bytes)| (id.index(), Scratch { bytes, is_zeroed: false })));
        Some(self.measured(stage, run, arguments))
    }
}
