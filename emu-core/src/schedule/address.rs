//! Rewrites each address as a 32-bit base in one canonical form, plus a constant.
//!
//! Accesses that lie a constant apart then share their base, which is what lets loads be reused and
//! merged. Only the low 32 bits of an address matter, and those of a sum or product depend only on
//! the low bits of its operands, so this needs no facts about overflow.

use crate::ir::*;
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet};

/// The most terms in a polynomial; anything larger stays as it is computed.
const MAX_TERMS: usize = 24;
const MAX_DEGREE: usize = 6;
/// Larger constants join the base, which keeps that within [`crate::target::ADDRESS_SLACK`] of a
/// real address.
const MAX_OFFSET: u32 = crate::target::ADDRESS_SLACK / 2;

/// The coefficient of each product of values, modulo 2³². Factors are sorted newest first, so the
/// terms that change least come first.
pub(super) type Polynomial = BTreeMap<Vec<Value>, u32>;

pub(super) fn normalise(nest: Nest) -> Nest {
    // After a failed check a divisor may be zero, and the parts of a number then do not add up to it.
    // At the explicit level, the user has chosen which parts to compute.
    let rejoins = !has_checks(&nest.body) && !nest.has_crew;
    Normalise { rejoins, ..Normalise::default() }.revise(nest)
}

#[derive(Default)]
pub(super) struct Polynomials(HashMap<Value, Polynomial>);

#[derive(Default)]
struct Normalise {
    polynomials: Polynomials,
    paces: HashMap<Value, Pace>,
    rejoins: bool,
}

/// How often a value changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pace {
    Launch,
    Thread,
    Pass,
}

impl Rewrite for Normalise {
    fn redirect(&mut self, b: &mut Builder, access: Access) -> Access {
        let terms = self.polynomials.of(b, access.address);
        let mut terms = self.rejoined(b, &terms).unwrap_or(terms);
        let constant =
            terms.remove(&Vec::new()).unwrap_or(0).wrapping_add_signed(access.offset) as i32;
        let offset = if constant.unsigned_abs() < MAX_OFFSET { constant } else { constant & 15 };
        // With its alignment as the last step, a driver sees that and does not mask each access.
        let large = constant - offset;
        let alignment =
            1 << terms.values().fold(large as u32 | 16, |all, own| all | own).trailing_zeros();
        // Accesses mostly differ in their launch constants, and loops change only the last part.
        let [mut threads, mut fixed] =
            [0, large / alignment].map(|start| b.int(Scalar::U32, start));
        let mut changing = Vec::new();
        for (factors, coefficient) in terms {
            let coefficient = b.int(Scalar::U32, coefficient as i32 / alignment);
            let product = factors.into_iter().rfold(coefficient, |product, factor| {
                let factor = b.cast(factor, Scalar::U32);
                b.op(Op::Mul, &[product, factor])
            });
            match self.pace(b, product) {
                Pace::Launch => fixed = b.op(Op::Add, &[fixed, product]),
                Pace::Thread => threads = b.op(Op::Add, &[threads, product]),
                Pace::Pass => changing.push(product),
            }
        }
        let units = [fixed]
            .into_iter()
            .chain(changing)
            .fold(threads, |sum, term| b.op(Op::Add, &[sum, term]));
        let address = b.op_by(Op::Mul, units, alignment);
        Access { address, offset, ..access }
    }
}

impl Normalise {
    /// `terms` with each `x % y` as `x - x / y * y`, if that leaves fewer divisions. An index that was
    /// taken apart is then whole again.
    fn rejoined(&mut self, b: &mut Builder, terms: &Polynomial) -> Option<Polynomial> {
        let divisions = |nest: &Nest, terms: &Polynomial| {
            let divides = |own: &&Value| matches!(nest.def(**own), Def::Op(Op::Div | Op::Rem, _));
            terms.keys().flatten().filter(divides).collect::<BTreeSet<_>>().len()
        };
        let before = Some(divisions(b, terms)).filter(|count| *count > 1 && self.rejoins)?;
        let mut all = Polynomial::new();
        for (factors, coefficient) in terms {
            let term = factors.iter().fold([(Vec::new(), *coefficient)].into(), |term, factor| {
                let mut same = *factor;
                if let Def::Op(Op::Rem, both) = b.def(same).clone() {
                    let quotient = b.op(Op::Div, &both);
                    let whole = b.op(Op::Mul, &[quotient, both[1]]);
                    same = b.op(Op::Sub, &[both[0], whole]);
                }
                product(&term, &self.polynomials.of(b, same))
            });
            all = sum(all, term);
        }
        all.retain(|_, coefficient| *coefficient != 0);
        (all.len() <= terms.len() && divisions(b, &all) < before).then_some(all)
    }

    fn pace(&mut self, nest: &Nest, value: Value) -> Pace {
        match nest.def(value) {
            Def::Const(_) | Def::Param(_) => Pace::Launch,
            Def::Builtin(_) => Pace::Thread,
            Def::Op(..) if let Some(known) = self.paces.get(&value) => *known,
            Def::Op(_, operands) => {
                let pace =
                    operands.iter().fold(Pace::Launch, |all, own| all.max(self.pace(nest, *own)));
                *self.paces.entry(value).or_insert(pace)
            }
            _ => Pace::Pass,
        }
    }
}

impl Polynomials {
    pub fn of(&mut self, nest: &Nest, value: Value) -> Polynomial {
        if let Some(known) = self.0.get(&value) {
            return known.clone();
        }
        let expanded = self.expand(nest, value).filter(|terms| {
            terms.len() <= MAX_TERMS && terms.keys().all(|factors| factors.len() <= MAX_DEGREE)
        });
        let mut terms = expanded.unwrap_or_else(|| [(vec![value], 1)].into());
        terms.retain(|_, coefficient| *coefficient != 0);
        self.0.insert(value, terms.clone());
        terms
    }

    fn expand(&mut self, nest: &Nest, value: Value) -> Option<Polynomial> {
        let constant = |number: u32| Polynomial::from([(Vec::new(), number)]);
        if let Some(number) = nest.number(value) {
            return Some(constant(number as u32));
        }
        let Def::Op(op, operands) = nest.def(value) else { return None };
        let keeps_low_bits =
            |value: Value| nest.ty(value).is_integer() && nest.ty(value).bits() >= 32;
        if !keeps_low_bits(value) || !keeps_low_bits(operands[0]) {
            return None;
        }
        let mut operand = |k: usize| self.of(nest, operands[k]);
        Some(match op {
            Op::Cast(_) => operand(0),
            Op::Add => sum(operand(0), operand(1)),
            Op::Sub => sum(operand(0), product(&operand(1), &constant(u32::MAX))),
            Op::Neg => product(&operand(0), &constant(u32::MAX)),
            Op::Mul => product(&operand(0), &operand(1)),
            Op::Shl => {
                let count = nest.number(operands[1]).filter(|count| (0..32).contains(count))?;
                product(&operand(0), &constant(1 << count))
            }
            _ => return None,
        })
    }
}

fn sum(mut terms: Polynomial, more: impl IntoIterator<Item = (Vec<Value>, u32)>) -> Polynomial {
    for (factors, coefficient) in more {
        let total = terms.entry(factors).or_default();
        *total = total.wrapping_add(coefficient);
    }
    terms
}

fn product(a: &Polynomial, b: &Polynomial) -> Polynomial {
    let terms = a.iter().flat_map(|x| b.iter().map(move |y| (x, y))).map(|(x, y)| {
        let mut factors = [x.0.as_slice(), y.0].concat();
        factors.sort_by(|a, b| b.cmp(a));
        (factors, x.1.wrapping_mul(*y.1))
    });
    sum(Polynomial::new(), terms)
}
