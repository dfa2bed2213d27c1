//! Whether two accesses can touch the same memory.

use super::affine::{Affine, Atom};
use super::equation::{gcd, is_solvable, multiples};
use super::inequalities::can_all_hold;
use super::interval::Interval;
use super::ranges::{Footprint, Ranges};
use std::collections::BTreeSet;

/// With more terms in two addresses, relating their conditions would take too long.
const MAX_RELATED_TERMS: usize = 8;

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
            && !self.differ_in_colour([a, b], atom, pairs)
            && !(pairs == Pairs::Distinct && self.lie_in_growing_rows([a, b], atom))
            && (a.assumed.is_empty() && b.assumed.is_empty()
                || (both(Insides::Bounds) && !self.lie_apart_in_rows([a, b], atom, pairs)))
    }

    /// Whether their conditions keep them on different squares of a chequerboard, or the like.
    fn differ_in_colour(&self, both @ [a, b]: [&Footprint; 2], atom: Atom, pairs: Pairs) -> bool {
        let strides = both.into_iter().flat_map(|own| &own.address.terms).map(|term| term.1.abs());
        let (unit, apart) = (strides.fold(0, gcd).max(1), a.address.constant - b.address.constant);
        let Interval { lo, hi } = multiples(unit, overlap(both).minus(Interval::only(apart)));
        let mut all = a.multiples.iter().flat_map(|x| b.multiples.iter().map(move |y| (x, y)));
        all.any(|(x, y)| {
            let modulus = gcd(x.of, y.of);
            // Both equations are asked as one, in which that of the addresses outweighs the other.
            let [first, second] = [x, y].map(|own| self.atoms.range(&own.form, &Vec::new()));
            let turns = multiples(modulus, first.minus(second));
            let weight = 2 * (first.hull(second).hi - first.hull(second).lo) + 1;
            let [x, y] = [(x, a), (y, b)].map(|(own, of)| own.form.plus(weight, &of.address));
            let may_meet = |units: i128| {
                let target = Interval::only(weight * (apart + units * unit));
                self.may_differ_by(
                    both,
                    [x.clone(), y.clone()],
                    (modulus, turns.scaled(-1)),
                    target,
                    atom,
                    pairs,
                )
            };
            let is_small = weight < 1 << 40 && [&x, &y].iter().all(|own| self.atoms.is_tame(own));
            is_small && hi - lo < 3 && !(lo..=hi).any(may_meet)
        })
    }

    /// Whether their conditions keep them in different parts of a grid, such as the two sides of a
    /// diagonal. Any of their strides may be that of its rows.
    fn lie_apart_in_rows(&self, both: [&Footprint; 2], atom: Atom, pairs: Pairs) -> bool {
        let terms = || both.into_iter().flat_map(|own| &own.address.terms);
        if terms().count() > MAX_RELATED_TERMS || terms().any(|term| !self.atoms[term.0].counts) {
            return false;
        }
        // Each side has its own copy of an atom, unless that is settled outside the loop.
        let of_side = |side: usize, form: &Affine| {
            let own = |each: Atom| if self.atoms[each].root < atom { 0 } else { side };
            let terms = form.terms.iter().map(|t| (Atom::new(2 * t.0.index() + own(t.0)), t.1));
            Affine { constant: form.constant, terms: terms.collect() }
        };
        let difference = |[x, y]: &[Affine; 2]| of_side(0, x).plus(-1, &of_side(1, y));
        let within = |form: Affine, range: Interval| {
            [form.scaled(-1).offset(range.hi), form.offset(-range.lo)]
        };
        let mut given = Vec::new();
        for (side, Footprint { address, confined, assumed, .. }) in both.into_iter().enumerate() {
            for (each, _) in assumed.iter().chain([address]).flat_map(|form| &form.terms) {
                let range = self.atoms.range_of(*each, confined);
                given.extend(within(of_side(side, &Affine::atom(*each)), range));
            }
            given.extend(assumed.iter().map(|form| of_side(side, form)));
        }
        let orders = match pairs {
            Pairs::Distinct => {
                let ahead = difference(&[atom; 2].map(Affine::atom));
                vec![ahead.scaled(-1).offset(-1), ahead.offset(-1)]
            }
            Pairs::Any => vec![Affine::default()],
        };
        let pitches: BTreeSet<i128> = terms().map(|term| term.1.abs()).collect();
        pitches.into_iter().any(|pitch| {
            let rows = both.map(|own| rounded(&own.address, pitch));
            let columns = [0, 1].map(|side| both[side].address.plus(-pitch, &rows[side]));
            let [first, second] = [0, 1].map(|side| {
                self.atoms.range_given(&columns[side], &both[side].confined, &both[side].assumed)
            });
            let Interval { lo, hi } = multiples(pitch, overlap(both).minus(first.minus(second)));
            let may_meet = |rows_apart: i128| {
                let bytes = overlap(both).minus(Interval::only(pitch * rows_apart));
                let meeting = [
                    within(difference(&rows), Interval::only(rows_apart)),
                    within(difference(&columns), bytes),
                ];
                let all = given.iter().chain(meeting.iter().flatten());
                orders.iter().any(|order| can_all_hold(all.clone().chain([order]).cloned()))
            };
            hi.saturating_sub(lo) < 3 && !(lo..=hi).any(may_meet)
        })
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
        let overlap = overlap([a, b]);
        if a.range.minus(b.range).meet(overlap).is_empty() {
            return false;
        }
        let [(x, in_a), (y, in_b)] = [a, b].map(|footprint| self.address(footprint, insides, atom));
        let (overlap, nothing) = (overlap.minus(in_a.minus(in_b)), (0, Interval::only(0)));
        self.may_differ_by([a, b], [x, y], nothing, overlap, atom, pairs)
    }

    /// Whether `x` at `a`, less `y` at `b`, plus one `more` term may lie in `overlap`.
    fn may_differ_by(
        &self,
        [a, b]: [&Footprint; 2],
        [x, y]: [Affine; 2],
        more: (i128, Interval),
        overlap: Interval,
        atom: Atom,
        pairs: Pairs,
    ) -> bool {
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
                terms.chain([more]).collect::<Vec<_>>()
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

/// How far the first's address lies after the second's, if they overlap.
fn overlap([a, b]: [&Footprint; 2]) -> Interval {
    Interval::new(1 - i128::from(a.access.size), i128::from(b.access.size) - 1)
}

/// The terms of `form`, each as the nearest multiple of `unit`.
fn rounded(form: &Affine, unit: i128) -> Affine {
    form.terms.iter().fold(Affine::default(), |sum, (atom, coefficient)| {
        sum.plus((coefficient + unit / 2).div_euclid(unit), &Affine::atom(*atom))
    })
}
