//! Integers as sums of multiples of unknowns.

use super::interval::Interval;
use super::quadratic::{Quadratic, triangle};
use crate::ir::{Value, handles};

handles! {
    /// An unknown from zero up: how far a loop has got, or how far a value that is not affine lies
    /// above its least. Atoms are numbered in the order of the code.
    Atom,
}

/// `constant` plus each atom times its coefficient.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Affine {
    pub constant: i128,
    /// Sorted by atom, with no zero coefficient.
    pub terms: Vec<(Atom, i128)>,
}

impl Affine {
    pub fn constant(constant: i128) -> Affine {
        Affine { constant, terms: Vec::new() }
    }

    pub fn atom(atom: Atom) -> Affine {
        Affine { constant: 0, terms: vec![(atom, 1)] }
    }

    pub fn offset(mut self, by: i128) -> Affine {
        self.constant += by;
        self
    }

    /// `self + factor * other`.
    pub fn plus(&self, factor: i128, other: &Affine) -> Affine {
        let mut terms = self.terms.clone();
        for (atom, coefficient) in &other.terms {
            let more = coefficient.saturating_mul(factor);
            match terms.binary_search_by_key(atom, |term| term.0) {
                Ok(at) => terms[at].1 = terms[at].1.saturating_add(more),
                Err(at) => terms.insert(at, (*atom, more)),
            }
        }
        terms.retain(|term| term.1 != 0);
        Affine {
            constant: self.constant.saturating_add(other.constant.saturating_mul(factor)),
            terms,
        }
    }

    pub fn scaled(&self, factor: i128) -> Affine {
        Affine::default().plus(factor, self)
    }

    pub fn coefficient(&self, atom: Atom) -> i128 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }
}

/// The ranges that atoms are confined to by the conditions around some code, beyond their own.
pub(super) type Confined = Vec<(Atom, Interval)>;

#[derive(Debug)]
pub(super) struct AtomInfo {
    pub greatest: i128,
    /// The atom that it is a digit or the triangle of, or itself.
    pub root: Atom,
    /// Whether it counts a loop's iterations, or is a digit of one that does.
    pub counts: bool,
    /// Its high digit, the base and its low digit, once `/` or `%` has split it.
    pub digits: Option<(Atom, i128, Atom)>,
    /// What is added to it before it is split.
    pub bias: i128,
    /// The value that is not affine, if it stands for one.
    pub source: Option<Value>,
    /// See [`super::quadratic`].
    pub triangle: Option<Atom>,
}

#[derive(Debug, Default)]
pub(super) struct Atoms(Vec<AtomInfo>);

impl std::ops::Index<Atom> for Atoms {
    type Output = AtomInfo;

    fn index(&self, atom: Atom) -> &AtomInfo {
        &self.0[atom.index()]
    }
}

impl Atoms {
    pub fn add(&mut self, greatest: i128, counts: bool) -> Atom {
        let root = Atom::new(self.0.len());
        let (digits, bias, source, triangle) = Default::default();
        self.0.push(AtomInfo { greatest, root, counts, digits, bias, source, triangle });
        root
    }

    pub fn triangle_of(&mut self, counter: Atom) -> Atom {
        self[counter].triangle.unwrap_or_else(|| {
            let atom = self.add(triangle(self[counter].greatest), false);
            (self.0[atom.index()].root, self.0[counter.index()].triangle) = (counter, Some(atom));
            atom
        })
    }

    pub fn is_triangle(&self, atom: Atom) -> bool {
        !self[atom].counts && self[atom].root != atom
    }

    pub fn add_for(&mut self, source: Value, greatest: i128) -> Atom {
        let atom = self.add(greatest, false);
        self.0[atom.index()].source = Some(source);
        atom
    }

    /// Whether the numbers of `form` are small enough that no arithmetic on it can leave an `i128`.
    /// A coefficient can be large: in the macro's sketch, one element takes 2³⁰ bytes.
    pub fn is_tame(&self, form: &Affine) -> bool {
        let is_small = |(atom, coefficient): &(Atom, i128)| {
            let size = coefficient.unsigned_abs();
            size <= 1 << 60 && size.saturating_mul(self[*atom].greatest.unsigned_abs()) <= 1 << 112
        };
        form.constant.unsigned_abs() <= 1 << 112
            && form.terms.len() <= 32
            && form.terms.iter().all(is_small)
    }

    pub fn range_of(&self, atom: Atom, confined: &Confined) -> Interval {
        let limits = confined.iter().filter(|limit| limit.0 == atom);
        limits.fold(Interval::new(0, self[atom].greatest), |range, limit| range.meet(limit.1))
    }

    pub fn range(&self, form: &Affine, confined: &Confined) -> Interval {
        form.terms.iter().fold(Interval::only(form.constant), |range, &(atom, coefficient)| {
            let AtomInfo { root, triangle, .. } = self[atom];
            // A counter's term is taken together with its triangle's.
            if triangle.is_some_and(|own| form.coefficient(own) != 0) {
                return range;
            }
            let own = self.range_of(atom, confined).scaled(coefficient);
            if !self.is_triangle(atom) {
                return range.plus(own);
            }
            let (counts, linear) = (self.range_of(root, confined), form.coefficient(root));
            let apart = own.plus(counts.scaled(linear));
            let together = Quadratic([0, linear, coefficient]).range(counts).meet(apart);
            range.plus(if together.is_empty() { apart } else { together })
        })
    }

    /// The same, narrowed by forms that are `assumed` not to be negative.
    pub fn range_given(&self, form: &Affine, confined: &Confined, assumed: &[Affine]) -> Interval {
        let range = |form: &Affine| self.range(form, confined);
        let related = assumed.iter().filter(|a| a.terms.iter().any(|t| form.coefficient(t.0) != 0));
        related.fold(range(form), |so_far, assumed| {
            so_far.meet(Interval::new(
                range(&form.plus(-1, assumed)).lo,
                range(&form.plus(1, assumed)).hi,
            ))
        })
    }

    /// A form for a number that is one of these two, if they have the same multiples of the atoms
    /// that count iterations.
    pub fn either(&mut self, a: &Affine, b: &Affine) -> Option<Affine> {
        let counted =
            |form: &Affine| form.terms.iter().copied().filter(|term| self[term.0].counts).collect();
        let common = Affine { constant: 0, terms: counted(a) };
        if a == b || common.terms.is_empty() || common.terms != counted(b) {
            return (a == b).then(|| a.clone());
        }
        let [a, b] = [a, b].map(|form| self.range(&form.plus(-1, &common), &Vec::new()));
        let Interval { lo, hi } = a.hull(b);
        Some(common.plus(1, &Affine::atom(self.add(hi - lo, false))).offset(lo))
    }

    /// The same number in terms of atoms that are not split.
    pub fn expand(&self, form: &Affine) -> Affine {
        form.terms.iter().fold(Affine::constant(form.constant), |sum, (atom, coefficient)| {
            let term = match self[*atom].digits {
                None => Affine::atom(*atom),
                Some((high, base, low)) => self.expand(
                    &Affine::atom(low).plus(base, &Affine::atom(high)).offset(-self[*atom].bias),
                ),
            };
            sum.plus(*coefficient, &term)
        })
    }

    /// The quotient, rounded down, and the remainder of `form` by a positive `divisor`, if they are
    /// affine. For that an atom may be split into digits, as `i / w` and `i % w` split `i`.
    pub fn divide(&mut self, form: &Affine, divisor: i128) -> Option<(Affine, Affine)> {
        for may_split in [true, false] {
            let form = self.expand(form);
            let (whole, terms): (Vec<_>, Vec<_>) =
                form.terms.iter().partition(|t| t.1 % divisor == 0);
            let rest = Affine { constant: form.constant, terms };
            let range = self.range(&rest, &Vec::new());
            let carry = range.lo.div_euclid(divisor);
            if carry == range.hi.div_euclid(divisor) {
                let terms =
                    whole.into_iter().map(|(atom, coefficient)| (atom, coefficient / divisor));
                return Some((
                    Affine { constant: carry, terms: terms.collect() },
                    rest.offset(-carry * divisor),
                ));
            }
            let &(atom, coefficient) = rest.terms.iter().max_by_key(|term| term.1)?;
            if !may_split || !self[atom].counts || coefficient < 0 || divisor % coefficient != 0 {
                break;
            }
            let base = divisor / coefficient;
            self.split(atom, base, range.lo.div_euclid(coefficient).rem_euclid(base));
        }
        None
    }

    fn split(&mut self, atom: Atom, base: i128, bias: i128) {
        let (root, greatest) = (self[atom].root, self[atom].greatest + bias);
        let [high, low] = [greatest / base, base - 1].map(|greatest| {
            let digit = self.add(greatest, true);
            self.0[digit.index()].root = root;
            digit
        });
        (self.0[atom.index()].digits, self.0[atom.index()].bias) = (Some((high, base, low)), bias);
    }
}
