//! Whether two accesses can touch the same memory.

use super::affine::{Affine, Atom};
use super::equation::{gcd, is_solvable};
use super::interval::Interval;
use super::ranges::{Footprint, Ranges};

/// Which pairs of iterations to compare.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairs {
    Distinct,
    Any,
}

/// How to take the part of an address that varies within an iteration.
#[derive(Clone, Copy, PartialEq)]
enum Insides {
    /// Term by term, which sees strides.
    Terms,
    /// As one range, which sees that the index of `start..width` stays below `width`.
    Bounds,
}

impl Ranges {
    /// Whether `a` and `b` may overlap in some `pairs` of iterations of the loop that `atom` counts,
    /// within one iteration of the loops around it. For [`Pairs::Any`], the atom need not exist.
    pub(super) fn may_meet(&self, a: &Footprint, b: &Footprint, atom: Atom, pairs: Pairs) -> bool {
        // Each order keeps the whole range of one side's counter, and only bounds the other's.
        let both = |insides| {
            self.may_reach([a, b], insides, atom, pairs)
                && self.may_reach([b, a], insides, atom, pairs)
        };
        both(Insides::Terms)
            && (a.assumed.is_empty() && b.assumed.is_empty() || both(Insides::Bounds))
    }

    /// The address of `footprint` as terms, and the range of what they leave out.
    fn address(&self, footprint: &Footprint, insides: Insides, atom: Atom) -> (Affine, Interval) {
        let Footprint { address, confined, assumed, .. } = footprint;
        let is_bounded =
            |term: &&(Atom, i128)| insides == Insides::Bounds && self.atoms[term.0].root > atom;
        let terms: Vec<_> = address.terms.iter().filter(is_bounded).copied().collect();
        let unit = terms.iter().fold(0, |unit, term| gcd(unit, term.1.abs()));
        let steps = terms.iter().map(|(atom, coefficient)| (*atom, coefficient / unit));
        let steps = Affine { constant: 0, terms: steps.collect() };
        let range = self.atoms.range_given(&steps, confined, assumed).scaled(unit);
        (address.plus(-unit, &steps), range)
    }

    fn may_reach(
        &self,
        [a, b]: [&Footprint; 2],
        insides: Insides,
        atom: Atom,
        pairs: Pairs,
    ) -> bool {
        let overlap = Interval::new(1 - i128::from(a.access.size), i128::from(b.access.size) - 1);
        if a.range.minus(b.range).meet(overlap).is_empty() {
            return false;
        }
        let [(x, in_a), (y, in_b)] = [a, b].map(|footprint| self.address(footprint, insides, atom));
        let overlap = overlap.minus(in_a.minus(in_b));
        // Conditions on an atom say nothing of its digits, so both views are worth a try.
        let counter = if pairs == Pairs::Distinct { Affine::atom(atom) } else { Affine::default() };
        let whole = (x, y, counter);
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
