//! Divides a buffer that iterations compete for into as few places as give the right result.
//!
//! Fields that are always stored together have the same winner, so they are one place. So are
//! the elements of a row that is always stored whole.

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
    /// If a period is a row, the byte of it whose store competes for all.
    pub leader: Option<u64>,
}

impl Ranges {
    /// The rows of `buffer` as places, if an inner loop makes all the `stores` of `each`, and always to
    /// the same elements of one row.
    pub(super) fn rows(
        &self,
        nest: &Nest,
        each: &For,
        buffer: BufferId,
        stores: &[&Footprint],
    ) -> Option<Places> {
        let has_all = |inner: &For| {
            stores.iter().all(|own| inner.certain_stores().any(|access| *access == own.access))
                && stores.iter().all(|own| self.inside(inner).iter().any(|f| std::ptr::eq(f, *own)))
        };
        let inner = each.body.iter().flat_map(loops_in).find(|own| has_all(own))?;
        let trips = self.fixed_trips(inner).filter(|_| escapes(&inner.body).is_empty())?;
        let (counter, varying) = (self.courses[&inner.index].atom, nest.varying(inner.index));
        let terms = &stores[0].address.terms;
        let step = stores[0].address.coefficient(counter);
        let mut others = terms.iter().filter(|term| term.0 != counter);
        let period = others.clone().fold(0, |all, term| gcd(all, term.1.abs()));
        let is_steady = others.all(|(atom, _)| {
            *atom < counter || self.atoms[*atom].source.is_some_and(|own| !varying.contains(&own))
        });
        let bytes = stores.iter().map(|own| own.address.constant - self.start(nest, buffer));
        let (first, last) = (bytes.clone().min()?, bytes.max()?);
        let leader = first.checked_rem_euclid(period)?;
        let is_row = is_steady
            && stores.iter().all(|own| own.address.terms == *terms)
            && last - first < step
            && leader + (trips - 1).saturating_mul(step) + (last - first) < period
            && period <= i32::MAX.into();
        let (period, leader) = (period as u64, Some(leader as u64));
        is_row.then_some(Places { buffer, period, count: 1, changes: Vec::new(), leader })
    }

    /// The byte at which `buffer` starts.
    pub(super) fn start(&self, nest: &Nest, buffer: BufferId) -> i128 {
        nest.start_of(buffer).and_then(|start| self.number(start)).unwrap_or(0)
    }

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
        let start = self.start(nest, buffer);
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
        Places {
            buffer,
            period: period as u64,
            count: places.len().max(1) as u64,
            changes,
            leader: None,
        }
    }
}
