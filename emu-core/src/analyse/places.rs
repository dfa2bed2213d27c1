//! Divides a buffer that iterations compete for into as few places as give the right result.
//!
//! Fields that are always stored together have the same winner, so they are one place.

use super::equation::gcd;
use super::ranges::{Footprint, Ranges};
use crate::ir::*;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Places {
    pub buffer: BufferId,
    /// The bytes after which the pattern repeats: an element's, unless an index reaches inside one.
    pub period: u64,
    /// The places in each period.
    pub count: u64,
    /// From each of these bytes of a period on, the fields belong to this place. It starts with place 0.
    pub changes: Vec<(u64, u64)>,
}

impl Ranges {
    /// `entrants` are the accesses of `each` that compete for `buffer`.
    pub(super) fn places(
        &self,
        nest: &Nest,
        each: &For,
        (buffer, elements): (BufferId, Elements),
        entrants: &[&Footprint],
    ) -> Places {
        let strides = entrants.iter().flat_map(|f| &f.address.terms).map(|term| term.1.abs());
        let period = strides.fold(elements.bytes.into(), gcd);
        let start =
            nest.values.iter().position(|info| info.def == Def::Param(Param::Start(buffer)));
        let start = start.and_then(|at| self.number(Value::new(at))).unwrap_or(0);
        let footprints: HashMap<_, _> =
            entrants.iter().map(|f| ((f.access, f.value), *f)).collect();

        // A visit is the accesses to one element that are all made if one is.
        let (mut visits, mut fields) = (HashMap::new(), BTreeMap::<u64, Vec<usize>>::new());
        for (run, stmts) in straight_runs(&each.body).enumerate() {
            for stmt in stmts {
                let (Stmt::Store(_, value) | Stmt::Let(value)) = stmt else { continue };
                let found = nest.access_of(stmt).and_then(|(a, _)| footprints.get(&(*a, *value)));
                let Some(Footprint { access, address, .. }) = found else { continue };
                let (byte, next) = (address.constant - start, visits.len());
                let visit = (run, access.valid, &address.terms, byte.div_euclid(period));
                let own = fields.entry(byte.rem_euclid(period) as u64).or_default();
                own.push(*visits.entry(visit).or_insert(next));
            }
        }
        let (mut places, mut changes) = (HashMap::new(), Vec::new());
        for (field, mut visits) in fields {
            visits.sort();
            visits.dedup();
            let next = places.len() as u64;
            let place = *places.entry(visits).or_insert(next);
            if changes.last().map_or(0, |(_, last)| *last) != place {
                changes.push((field, place));
            }
        }
        Places { buffer, period: period as u64, count: places.len().max(1) as u64, changes }
    }
}
