//! Indices that grow with the square of a loop's counter, as those of a packed triangle do.
//!
//! A counter `k` gets a second atom for its *triangle*, `k * (k - 1) / 2`. Every quadratic with whole
//! values is an affine form of the two, so sums and halves of them need nothing new.

use super::affine::{Affine, Atom, Atoms};
use super::equation::gcd;
use super::interval::Interval;
use super::ranges::{Footprint, Ranges};

/// With a tame form's coefficients, a larger counter or factor could leave an `i128`.
const GREATEST: i128 = 1 << 28;

pub(super) fn triangle(counter: i128) -> i128 {
    counter.saturating_mul(counter - 1) / 2
}

/// The factors of one, a counter and its triangle.
#[derive(Clone, Copy)]
pub(super) struct Quadratic(pub [i128; 3]);

impl Quadratic {
    fn at(self, counter: i128) -> i128 {
        let [constant, linear, square] = self.0;
        let square = square.saturating_mul(triangle(counter));
        constant.saturating_add(linear.saturating_mul(counter)).saturating_add(square)
    }

    pub fn range(self, counter: Interval) -> Interval {
        // From one count to the next it grows by `linear + square * count`.
        let [_, linear, square] = self.0;
        let turn = linear.saturating_neg().checked_div_euclid(square).unwrap_or(counter.lo);
        let inside =
            [turn, turn.saturating_add(1)].into_iter().filter(|own| counter.contains(*own));
        let values = inside.chain([counter.hi]).map(|own| Interval::only(self.at(own)));
        values.fold(Interval::only(self.at(counter.lo)), Interval::hull)
    }

    /// How far it lies above `other` once the counter has gone up by one.
    fn next_above(self, Quadratic(other): Quadratic) -> Quadratic {
        let [constant, linear, square] = self.0;
        let next = [constant + linear, linear + square, square];
        Quadratic(std::array::from_fn(|power| next[power] - other[power]))
    }
}

impl Atoms {
    /// `a * b`, if each moves evenly with the same counter and with nothing else.
    pub fn product(&mut self, a: &Affine, b: &Affine) -> Option<Affine> {
        let ([(counter, p)], [(other, q)]) = (&a.terms[..], &b.terms[..]) else { return None };
        let numbers = [*p, *q, a.constant, b.constant, self[*counter].greatest];
        let is_counter = self[*counter].counts && self[*counter].root == *counter;
        (is_counter && counter == other && numbers.iter().all(|own| own.abs() <= GREATEST))
            .then_some(())?;
        let linear = p * q + p * b.constant + q * a.constant;
        let product = Affine::atom(*counter).scaled(linear).offset(a.constant * b.constant);
        Some(product.plus(2 * p * q, &Affine::atom(self.triangle_of(*counter))))
    }
}

impl Ranges {
    /// Whether each iteration of the loop that `counter` counts has a stretch of its own, after those
    /// of the earlier ones or before them.
    pub(super) fn lie_in_growing_rows(
        &self,
        both @ [a, b]: [&Footprint; 2],
        counter: Atom,
    ) -> bool {
        let Some(triangle) = self.atoms[counter].triangle else { return false };
        let apart = a.address.plus(-1, &b.address);
        if both.iter().all(|own| own.address.coefficient(triangle) == 0)
            || apart.terms.iter().any(|term| self.atoms[term.0].root < counter)
        {
            return false;
        }
        let [first, second] = both.map(|own| self.atoms.range_of(counter, &own.confined));
        let counts = first.hull(second);
        let steps = Interval::new(counts.lo, counts.hi - 1);
        let is_before = |[early, late]: [&Footprint; 2], sign: i128| {
            let ends = self.bounds(early, counter, sign, 1);
            self.bounds(late, counter, sign, -1).into_iter().any(|start| {
                start.next_above(start).range(steps).lo >= 0
                    && ends.iter().any(|end| start.next_above(*end).range(steps).lo > 0)
            })
        };
        [1, -1].into_iter().any(|sign| is_before([a, b], sign) && is_before([b, a], sign))
    }

    /// Bounds on each byte of `footprint` times `sign`: from above if `side` is 1, and from below if it
    /// is -1. They leave out what is settled outside the loop.
    fn bounds(
        &self,
        footprint: &Footprint,
        counter: Atom,
        sign: i128,
        side: i128,
    ) -> Vec<Quadratic> {
        let Footprint { access, address, confined, assumed, .. } = footprint;
        let mut address = address.scaled(sign);
        address.terms.retain(|term| self.atoms[term.0].root >= counter);
        let inner = address.terms.iter().filter(|term| self.atoms[term.0].root > counter);
        let unit = inner.fold(0, |unit, term| gcd(unit, term.1.abs()));
        let bytes = Interval::new(0, i128::from(access.size) - 1).scaled(sign);
        let given = assumed.iter().map(|form| address.plus(side * unit, form));
        let forms = given.chain([address.clone()]).filter(|form| self.atoms.is_tame(form));
        let bounds = forms.map(|mut rest| {
            let own = [Some(counter), self.atoms[counter].triangle];
            let [linear, square] = own.map(|atom| atom.map_or(0, |atom| rest.coefficient(atom)));
            rest.terms.retain(|term| !own.contains(&Some(term.0)));
            let Interval { lo, hi } = self.atoms.range(&rest, confined).plus(bytes);
            Quadratic([if side > 0 { hi } else { lo }, linear, square])
        });
        bounds.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_exact() {
        for (linear, square) in (-12..=12).flat_map(|own| (-4..=4).map(move |other| (own, other))) {
            let curve = Quadratic([3, linear, square]);
            for (lo, hi) in [(0, 0), (0, 1), (0, 15), (2, 5), (6, 20)] {
                let values = (lo..=hi).map(|k| 3 + linear * k + square * (0..k).sum::<i128>());
                let want = values.map(Interval::only).reduce(Interval::hull);
                assert_eq!(Some(curve.range(Interval::new(lo, hi))), want);
                assert_eq!(curve.next_above(curve).at(hi), curve.at(hi + 1) - curve.at(hi));
            }
        }
    }
}
