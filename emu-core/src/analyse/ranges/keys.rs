//! Puts a slice's elements in the order of the iterations that index them, where that is not their
//! own order: the loop goes backwards, or down columns.
//!
//! An index's key is its product with a little over `2⁶⁴ / period`, wrapped. That sorts indices by
//! their remainder and then by their quotient, at the cost of one multiplication.

use super::*;

/// The elements across a column that leaves most of a cache line to others.
const NARROW: i128 = 4;

/// Gives each index a key, so that a stretch of iterations has a range of keys to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Keys {
    /// An index's key is `index * factor + offset`, wrapped.
    pub factor: u64,
    /// See `factor`.
    pub offset: u64,
    /// If each iteration goes down columns that share cache lines with its neighbours', its step.
    pub column_step: Option<u64>,
    trips: u64,
    digits: Digits,
    /// What a unit of the high digit adds to an iteration's least key, and one of the low digit.
    weights: [u64; 2],
}

/// Iteration `k` has the two digits of `k + bias`. Unless the loop divides its counter, the base is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Digits {
    base: u64,
    bias: u64,
}

impl Keys {
    /// Earlier iterations have the keys below this, and the others have the rest.
    pub fn before(&self, iteration: usize) -> u64 {
        if iteration as u64 >= self.trips {
            return u64::MAX;
        }
        let (Digits { base, bias }, [high, low]) = (self.digits, self.weights);
        let own = iteration as u64 + bias;
        (own / base).wrapping_mul(high).wrapping_add((own % base).wrapping_mul(low))
    }
}

/// The elements that iterations index, measured in the direction in which the loop moves.
struct Layout {
    origin: i128,
    /// How far from there a unit of each digit takes an iteration.
    strides: [i128; 2],
    digits: Digits,
    period: Option<i128>,
}

impl Ranges {
    /// Keys for the `indices` in the `trips` iterations of `each`, if no two have one in common.
    pub fn keys(&self, each: &For, trips: u64, indices: &[Value]) -> Option<Keys> {
        let counter = self.courses.get(&each.index)?.atom;
        // A value that is not known belongs to code that this launch does not reach.
        let reached = indices.iter().filter_map(|index| self.known[index.index()].as_ref());
        let forms: Vec<&Affine> = reached.map(|own| own.form.as_ref()).collect::<Option<_>>()?;
        [1, -1].into_iter().find_map(|sign: i128| {
            let forms: Vec<Affine> = forms.iter().map(|form| form.scaled(sign)).collect();
            let Layout { origin, strides, digits, period } =
                self.by_counter(counter, &forms).or_else(|| self.by_digits(counter, &forms))?;
            let furthest = self.hull(forms.iter().cloned())?.hi - origin;
            let scale = period.map_or(1, |period| (1 << 64) / period + 1);
            // Otherwise the quotients would spill into the next remainder's keys.
            (furthest < period.map_or(u64::MAX.into(), |period| scale - period)).then_some(())?;
            let scaled = |distance: i128| distance.wrapping_mul(scale) as u64;
            let weights = strides.map(scaled);
            let is_narrow = digits.base == 1 && strides[0] <= NARROW;
            let column_step = period.filter(|_| is_narrow).map(|period| period as u64);
            let (factor, offset) = (scaled(sign), scaled(-origin));
            Some(Keys { factor, offset, column_step, trips, digits, weights })
        })
    }

    pub(super) fn hull(&self, forms: impl Iterator<Item = Affine>) -> Option<Interval> {
        forms.map(|form| self.atoms.range(&form, &Vec::new())).reduce(Interval::hull)
    }

    /// For indices that all move by one step, beside multiples of a period.
    fn by_counter(&self, counter: Atom, forms: &[Affine]) -> Option<Layout> {
        let (first, step) = (forms.first()?.constant, forms[0].coefficient(counter));
        (step > 0 && forms.iter().all(|form| form.coefficient(counter) == step)).then_some(())?;
        let rests = || forms.iter().map(|form| form.plus(-step, &Affine::atom(counter)));
        let (all, length) = (self.hull(rests())?, step * self.atoms[counter].greatest);
        let layout = |origin, period| {
            Some(Layout { origin, strides: [step, 0], digits: Digits { base: 1, bias: 0 }, period })
        };
        if all.hi - all.lo < step {
            return layout(all.lo, None);
        }
        let jumps = forms
            .iter()
            .flat_map(|form| form.terms.iter().map(|term| term.1).chain([form.constant - first]));
        jumps.map(i128::abs).filter(|period| *period > length.max(1)).find_map(|period| {
            let nearest = |own: i128| (own + period / 2).rem_euclid(period) - period / 2;
            let Interval { lo, hi } = self.hull(rests().map(|rest| Affine {
                constant: first + nearest(rest.constant - first),
                terms: rest.terms.iter().map(|(atom, own)| (*atom, nearest(*own))).collect(),
            }))?;
            (hi - lo < step && length + hi - lo < period).then_some(())?;
            layout(all.lo - (all.lo - lo).rem_euclid(period), Some(period))
        })
    }

    /// For one index that is made of `i / w` and `i % w`.
    fn by_digits(&self, counter: Atom, forms: &[Affine]) -> Option<Layout> {
        let (high, base, low) = self.atoms[counter].digits?;
        let form = self.atoms.expand(forms.first()?);
        let strides @ [across, along] = [high, low].map(|digit| form.coefficient(digit));
        let is_only = forms.iter().all(|other| self.atoms.expand(other) == form);
        (is_only && form.terms.len() == 2 && across > 0 && along > 0).then_some(())?;
        let period = (along * (base - 1) >= across).then_some(along);
        let digits = Digits { base: base as u64, bias: self.atoms[counter].bias as u64 };
        let is_sorted = period.is_none_or(|own| own > across * self.atoms[high].greatest.max(1));
        is_sorted.then_some(Layout { origin: form.constant, strides, digits, period })
    }
}
