//! Runs a serial inner loop several passes at a time, with their loads first. A thread that walks
//! through memory by itself then waits once for them all.
//!
//! Where it walks along a row, a few single passes first bring it to an aligned address, so that the
//! accesses of the others merge.

use super::Schedule;
use super::address::{Polynomial, Polynomials};
use crate::ir::*;
use foldhash::HashSet;
use std::collections::BTreeMap;

const QUAD: u32 = 16;
/// The most statements that the passes may add up to.
const MAX_STATEMENTS: usize = 800;
/// The passes that are written out where that only saves branches and loads of arrays. Drivers leave
/// a loop as it is unless its length is a constant.
pub(super) const PLAIN_PASSES: u32 = 4;

pub(super) fn walk(nest: Nest, schedule: &Schedule) -> Nest {
    // Lanes would fall out of step, and their runs are aligned already.
    let (passes, aligns) = (schedule.walk, schedule.axes.iter().all(|axis| axis.adjacent == 1));
    if passes > 1 {
        Walk { passes, aligns, polynomials: Polynomials::default() }.rewrite(nest)
    } else {
        nest
    }
}

struct Walk {
    passes: u32,
    aligns: bool,
    polynomials: Polynomials,
}

/// An address that moves by the same amount at each pass.
struct Stride {
    terms: Polynomial,
    /// That amount, if it is a constant.
    bytes: Option<i32>,
}

/// How one loop's passes are grouped.
struct Groups<'a> {
    each: &'a For,
    passes: u32,
    /// The loads that can be made before all of a group's passes.
    early: Vec<(Value, Access)>,
    strides: BTreeMap<Value, Stride>,
    /// The access that is aligned, and to how many bytes.
    lead: Option<(Access, u32)>,
}

impl Rewrite for Walk {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::For(each) if let Some(groups) = self.groups(b, each) => {
                groups.run(b, names, &mut self.polynomials)
            }
            _ => self.copy(b, names, stmt),
        }
    }
}

impl Walk {
    fn groups<'a>(&mut self, nest: &Nest, each: &'a For) -> Option<Groups<'a>> {
        let room =
            MAX_STATEMENTS / statements(&each.body).map(|own| nest.bulk(own)).sum::<usize>().max(1);
        let passes = self.passes.min(1 << room.max(1).ilog2());
        (is_plain(nest, each) && passes > 1).then_some(())?;

        let Changing { moving, unknown } = nest.changing(Some(each.index), &each.body);
        let accesses = statements(&each.body).filter_map(|stmt| nest.access_of(stmt));
        let accesses: Vec<_> = accesses
            .filter(|(own, _)| {
                matches!(own.space, Space::Buffer(_)) && !nest.is_workgroup(own.space)
            })
            .filter(|(own, _)| moving.contains(&own.address) && !unknown.contains(&own.address))
            .collect();
        let strides = accesses.iter().filter_map(|(access, _)| {
            let terms = self.polynomials.of(nest, access.address);
            Some((access.address, Stride::of(terms, each.index, &moving)?))
        });
        let strides: BTreeMap<Value, Stride> = strides.collect();
        let early = each.body.iter().enumerate().filter_map(|(at, stmt)| {
            let (&Stmt::Let(value), Some((access, _))) = (stmt, nest.access_of(stmt)) else {
                return None;
            };
            let is_safe = nest.is_read_only(access.space)
                || (strides.contains_key(&access.address) && is_updated(nest, each, at, access));
            (is_safe && accesses.contains(&(access, false))).then_some((value, *access))
        });
        let early: Vec<_> = early.collect();
        let leads = accesses.iter().filter_map(|(access, stores)| {
            let unit = strides.get(&access.address)?.unit()?;
            Some(((!stores, unit), (**access, QUAD.min(unit * passes))))
        });
        let lead =
            leads.min_by_key(|(rank, _)| *rank).map(|(_, lead)| lead).filter(|_| self.aligns);
        // Adjacent lanes load from a window in workgroup memory what the next passes want too.
        let slides = |stmt: &Stmt| {
            nest.access_of(stmt).is_some_and(|(own, _)| {
                nest.is_workgroup(own.space) && moving.contains(&own.address)
            })
        };
        let shares_loads = !self.aligns && statements(&each.body).any(slides);
        let passes = match lead.is_some() || !early.is_empty() || shares_loads {
            true => passes,
            false => gains_by_passes(nest, each).then_some(passes.min(PLAIN_PASSES))?,
        };
        Some(Groups { each, passes, early, strides, lead })
    }
}

/// Whether `each` is a plain innermost loop whose passes are short enough for their branch to count.
pub(super) fn gains_by_passes(nest: &Nest, each: &For) -> bool {
    is_plain(nest, each)
        && escapes(&each.body).is_empty()
        && !statements(&each.body).any(|stmt| nest.is_slow(stmt))
        && nest.number(each.end).is_none()
}

fn is_plain(nest: &Nest, each: &For) -> bool {
    each.role == Role::Serial
        && (escapes(&each.body).is_empty() || !nest.is_endless(each))
        && !statements(&each.body).any(|stmt| stmt.is_loop() || nest.waits(stmt))
}

/// Whether all that the loop stores to the buffer of `load`, statement `at`, is that place, later.
fn is_updated(nest: &Nest, each: &For, at: usize, load: &Access) -> bool {
    let place = |access: &Access| (access.address, access.offset, access.size);
    let is_harmless = |stmt: &Stmt| match stmt {
        Stmt::Store(access, _) => access.space != load.space || place(access) == place(load),
        Stmt::Atomic(atomic) => atomic.access.space != load.space,
        _ => true,
    };
    !nest.stored(&each.body[..at]).contains(&load.space) && statements(&each.body).all(is_harmless)
}

impl Stride {
    fn of(terms: Polynomial, index: Value, moving: &HashSet<Value>) -> Option<Stride> {
        let changes = |factors: &[Value]| -> Vec<Value> {
            factors.iter().copied().filter(|own| moving.contains(own)).collect()
        };
        let steps: Vec<_> = terms.iter().filter(|(own, _)| !changes(own).is_empty()).collect();
        steps.iter().all(|(factors, _)| changes(factors) == [index]).then_some(())?;
        let bytes = match steps[..] {
            [(factors, bytes)] if factors.len() == 1 => Some(*bytes as i32),
            _ => None,
        };
        Some(Stride { terms, bytes })
    }

    /// The steps in which the address moves within a quad, if passes can bring it to the first.
    fn unit(&self) -> Option<u32> {
        let bytes = self.bytes?.unsigned_abs();
        let unit = 1 << bytes.trailing_zeros().min(QUAD.ilog2());
        (unit < QUAD && bytes < 4 * QUAD && remainder(&self.terms, unit).is_some()).then_some(unit)
    }
}

/// What `terms` leave when divided by `modulus`, if that is always the same.
fn remainder(terms: &Polynomial, modulus: u32) -> Option<u32> {
    let is_fixed = terms.iter().all(|(factors, own)| factors.is_empty() || own % modulus == 0);
    is_fixed.then(|| terms.get(&Vec::new()).map_or(0, |constant| constant % modulus))
}

impl Groups<'_> {
    fn run(&self, b: &mut Builder, names: &Renames, polynomials: &mut Polynomials) {
        // The last pass of an inclusive range is left over, so that this cannot wrap.
        let header =
            For { inclusive: false, body: Vec::new(), reductions: Vec::new(), ..*self.each };
        let count = super::grid::iterations(b, names, &header);
        let (none, head) = (b.int(b.ty(count), 0), self.head(b, names, polynomials));
        let head = b.cast(head, b.ty(count));
        let head = if head == none { none } else { b.op(Op::Min, &[head, count]) };
        let rest = b.op(Op::Sub, &[count, head]);
        let (whole, is_safe) = (b.op_by(Op::Div, rest, self.passes), self.are_apart(b, names));
        let groups = b.op(Op::Select, &[is_safe, whole, none]);
        if head != none {
            b.count_to(head, |b, ordinal| {
                let mut names = self.at(b, names, ordinal);
                ().statements(b, &mut names, &self.each.body)
            });
        }
        b.count_to(groups, |b, group| {
            let passed = b.op_by(Op::Mul, group, self.passes);
            let first = b.op(Op::Add, &[head, passed]);
            self.together(b, names, first);
        });
        let grouped = b.op_by(Op::Mul, groups, self.passes);
        let done = b.op(Op::Add, &[head, grouped]);
        let (start, mut names) = (self.at(b, names, done).value(self.each.index), names.clone());
        let header = For { start, ..names.header(b, self.each) };
        let body = ().block(b, &mut names, &self.each.body);
        b.push(Stmt::For(For { body, ..header }));
    }

    /// The names for the pass with this `ordinal`.
    fn at(&self, b: &mut Builder, names: &Renames, ordinal: Value) -> Renames {
        let mut names = names.clone();
        super::grid::enter(b, &mut names, self.each, ordinal);
        names
    }

    fn address(&self, b: &mut Builder, names: &Renames, access: &Access, ordinal: u32) -> Value {
        let ordinal = b.int(Scalar::U32, ordinal);
        self.at(b, names, ordinal).recompute(b, access.address)
    }

    /// Whether each pass updates places of its own, which a stride of nothing would not give.
    fn are_apart(&self, b: &mut Builder, names: &Renames) -> Value {
        self.early.iter().fold(b.bool(true), |all, (_, access)| {
            if b.is_read_only(access.space) {
                return all;
            }
            let both = [0, 1].map(|ordinal| self.address(b, names, access, ordinal));
            let gap = match self.strides[&access.address].bytes {
                Some(bytes) => b.int(Scalar::U32, bytes.unsigned_abs()),
                None => b.method("abs_diff", &both),
            };
            let is_apart = b.op_by(Op::Ge, gap, access.size);
            b.and(all, is_apart)
        })
    }

    /// The remainder that the lead's address has at the start of each group.
    fn goal(&self, (lead, modulus): (Access, u32)) -> u32 {
        let stride = &self.strides[&lead.address];
        let unit = stride.unit().expect("a lead has one");
        let constant = remainder(&stride.terms, unit).expect("it has a unit");
        let lowest = constant.wrapping_add_signed(lead.offset) % unit;
        // Backwards, it is a group's last access that starts a quad.
        lowest.wrapping_add_signed(stride.bytes.unwrap_or(0).min(0) - lead.offset) % modulus
    }

    /// The passes that it takes to get there.
    fn head(&self, b: &mut Builder, names: &Renames, polynomials: &mut Polynomials) -> Value {
        let Some((lead, modulus)) = self.lead else { return b.int(Scalar::U32, 0) };
        let bytes = self.strides[&lead.address].bytes.expect("a lead has a constant stride");
        let mut first = self.address(b, names, &lead, 0);
        if let Some(known) = remainder(&polynomials.of(b, first), modulus) {
            first = b.int(Scalar::U32, known);
        }
        let (goal, zeros) =
            (b.int(Scalar::U32, self.goal((lead, modulus))), bytes.trailing_zeros());
        let gap = b.op(Op::Sub, &[goal, first]);
        let units = b.op_by(Op::Shr, gap, zeros);
        // The cube of an odd number is its inverse modulo 16.
        let passes = b.op_by(Op::Mul, units, (bytes >> zeros).pow(3));
        b.op_by(Op::And, passes, (modulus >> zeros) - 1)
    }

    /// The remainder of an address at the start of each group, if that follows from the lead's.
    fn phase(&self, own: &Stride) -> Option<(u32, u32)> {
        let lead @ (access, modulus) = self.lead?;
        (0..modulus).find_map(|times| {
            let mut rest = own.terms.clone();
            for (factors, coefficient) in &self.strides[&access.address].terms {
                let term = rest.entry(factors.clone()).or_default();
                *term = term.wrapping_sub(coefficient.wrapping_mul(times));
            }
            Some(((remainder(&rest, modulus)? + times * self.goal(lead)) % modulus, modulus))
        })
    }

    fn together(&self, b: &mut Builder, names: &Renames, first: Value) {
        let passes = (0..self.passes).map(|pass| {
            let ordinal = b.op_by(Op::Add, first, pass);
            self.at(b, names, ordinal)
        });
        let (mut passes, mut given) = (passes.collect::<Vec<_>>(), Given::default());
        for (address, stride) in &self.strides {
            let Some((bytes, (phase, modulus))) = stride.bytes.zip(self.phase(stride)) else {
                continue;
            };
            let start = passes[0].clone().recompute(b, *address);
            // Spelled like this, its alignment shows.
            let base = b.op_by(Op::Sub, start, phase);
            let units = b.op_by(Op::Shr, base, modulus.ilog2());
            let base = b.op_by(Op::Mul, units, modulus);
            for (names, pass) in passes.iter_mut().zip(0..) {
                let offset = i128::from(phase) + pass * i128::from(bytes);
                names.values.insert(*address, b.op_by(Op::Add, base, offset));
            }
            given.0.insert(*address);
        }
        // What is proved of a load may not hold once an earlier pass has ended the loop.
        let is_reached = escapes(&self.each.body).is_empty();
        for names in &mut passes {
            for (value, access) in &self.early {
                let address = names.recompute(b, access.address);
                let valid = b.bool(is_reached && b.is_true(access.valid));
                names.redefine(b, *value, Def::Load(Access { address, valid, ..*access }));
            }
        }
        given.0.extend(self.early.iter().map(|(value, _)| *value));
        passes.iter_mut().for_each(|names| given.statements(b, names, &self.each.body));
    }
}
