//! The iterations that are clear of the axes' borders, where guards hold and clamps do nothing.

use super::ranges::{Decision, Facts, Launch, Ranges};
use super::survey::Survey;
use crate::ir::*;
use std::collections::BTreeMap;

/// The widths of border that are tried.
const MARGINS: [u64; 7] = [1, 2, 4, 8, 16, 64, 256];
/// A border takes at most this part of its axis, at each end.
const SHARE: u64 = 8;

/// What holds for those iterations. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Interior {
    /// The iterations that are left out at both ends of each axis.
    pub margins: Vec<u32>,
    pub facts: Facts,
    pub decisions: BTreeMap<Value, Decision>,
}

impl Survey {
    /// The interior, if anything is simpler there, and the survey of a nest that is all like it.
    pub fn interior(&self, nest: &Nest, launch: Launch) -> Option<(Interior, Survey)> {
        let values = statements(&nest.body)
            .filter_map(|stmt| if let Stmt::Let(value) = stmt { Some(*value) } else { None });
        let choices: Vec<Value> = values.filter(|value| Ranges::chooses(nest, *value)).collect();
        let is_open = |value: &Value| {
            self.ranges.decision(nest, *value).is_none()
                && nest
                    .inputs(*value)
                    .is_some_and(|inputs| self.axes.iter().any(|axis| inputs.contains(&axis.index)))
        };
        choices.iter().any(is_open).then_some(())?;

        let attempt = |margin: u64| {
            let margins = self
                .axes
                .iter()
                .map(|axis| axis.start.map_or(0, |_| margin.min(axis.trips / SHARE) as u32));
            let margins: Vec<u32> = margins.collect();
            let inner = self.shrunk(nest, &margins);
            let ranges = Ranges::of(&inner, launch);
            let decisions: BTreeMap<_, _> = choices
                .iter()
                .filter_map(|value| Some((*value, ranges.decision(nest, *value)?)))
                .collect();
            (inner, Interior { margins, facts: ranges.facts, decisions })
        };
        let (widest, narrower) = MARGINS.split_last().expect("there are some");
        let best = Some(attempt(*widest)).filter(|best| best.1.decisions.keys().any(is_open))?;
        let (inner, mut interior) = narrower
            .iter()
            .map(|margin| attempt(*margin))
            .find(|own| own.1.decisions == best.1.decisions)
            .unwrap_or(best);
        // The new bounds are not among the values that later passes know.
        interior.facts.values = nest.values.len();

        let mut survey = Survey::of(&inner, launch).ok()?;
        survey
            .axes
            .iter()
            .map(|axis| axis.index)
            .eq(self.axes.iter().map(|axis| axis.index))
            .then_some(())?;
        for traffic in &mut survey.traffic {
            for (axis, margin) in self.axes.iter().zip(&interior.margins) {
                traffic.first -= traffic.stride(axis.index).unwrap_or(0) * i128::from(*margin);
            }
        }
        (survey.axes, survey.is_interior) = (self.axes.clone(), true);
        Some((interior, survey))
    }

    /// `nest` without the first and last `margins` iterations of its axes. Handles stay.
    fn shrunk(&self, nest: &Nest, margins: &[u32]) -> Nest {
        let (mut b, mut body) = Builder::reopen(nest.clone());
        retain(&mut body, &mut |stmt| {
            if let Stmt::For(each) = stmt
                && let Some((axis, margin)) = self
                    .axes
                    .iter()
                    .zip(margins)
                    .find(|(axis, margin)| axis.index == each.index && **margin > 0)
                && let Some(start) = axis.start
            {
                let (ty, margin) = (b.ty(each.index), i128::from(*margin));
                (each.start, each.end) =
                    (b.int(ty, start + margin), b.int(ty, start + i128::from(axis.trips) - margin));
                each.inclusive = false;
            }
            true
        });
        Nest { body, ..b.finish() }
    }
}
