//! Whether two accesses can touch the same memory.

use super::affine::{Affine, Atom};
use super::equation::is_solvable;
use super::interval::Interval;
use super::ranges::{Footprint, Ranges};

/// Which pairs of iterations to compare.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairs {
    Distinct,
    Any,
}

impl Ranges {
    /// Whether `a` and `b` may overlap in some `pairs` of iterations of the loop that `atom` counts,
    /// within one iteration of the loops around it.
    pub(super) fn may_meet(&self, a: &Footprint, b: &Footprint, atom: Atom, pairs: Pairs) -> bool {
        // Each order keeps the whole range of one side's counter, and only bounds the other's.
        self.may_reach(a, b, atom, pairs) && self.may_reach(b, a, atom, pairs)
    }

    fn may_reach(&self, a: &Footprint, b: &Footprint, atom: Atom, pairs: Pairs) -> bool {
        let overlap = Interval::new(1 - i128::from(a.access.size), i128::from(b.access.size) - 1);
        if a.range.minus(b.range).meet(overlap).is_empty() {
            return false;
        }
        // Conditions on an atom say nothing of its digits, so both views are worth a try.
        let whole = (a.address.clone(), b.address.clone(), Affine::atom(atom));
        let expand = |form| self.atoms.expand(form);
        let split = (expand(&whole.0), expand(&whole.1), expand(&whole.2));
        let views = if split == whole { vec![whole] } else { vec![whole, split] };
        views.iter().all(|(x, y, digits)| {
            let target = overlap.minus(Interval::only(x.constant - y.constant));
            let mut atoms: Vec<Atom> =
                [x, y, digits].iter().flat_map(|f| &f.terms).map(|t| t.0).collect();
            atoms.sort();
            atoms.dedup();
            // The terms of `x - y`, given how far one digit in `a` lies from the same in `b`.
            let terms = |apart: Option<(Atom, Interval)>| {
                let terms = atoms.iter().flat_map(|each| {
                    let (p, q) = (x.coefficient(*each), y.coefficient(*each));
                    let [in_a, in_b] = [a, b].map(|f| self.atoms.range_of(*each, &f.confined));
                    match apart {
                        Some((digit, gap)) if digit == *each => {
                            [(p, gap.meet(in_a.minus(in_b))), (p - q, in_b)]
                        }
                        _ if self.atoms[*each].root < atom => [(p - q, in_a.meet(in_b)), (0, in_a)],
                        _ => [(p, in_a), (-q, in_b)],
                    }
                });
                terms.collect::<Vec<_>>()
            };
            let ahead = Interval::new(1, i128::MAX);
            let mut differences =
                digits.terms.iter().flat_map(|t| [(t.0, ahead), (t.0, ahead.scaled(-1))]);
            is_solvable(&terms(None), target)
                && (pairs == Pairs::Any
                    || differences.any(|apart| is_solvable(&terms(Some(apart)), target)))
        })
    }
}
