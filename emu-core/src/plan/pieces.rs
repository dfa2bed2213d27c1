//! Divides a loop into stretches of iterations that are launched one after another.
//!
//! That is the order of the plain loop, so whatever its iterations share, the result is the same.
//! The pieces belong to a program of their own, with a few more arguments: their bounds, a flag for
//! a `break`, and the [segments](super::segments) of any argument that even one iteration ranges
//! over too widely.

use super::{Argument, Binding, Count, Plan, Program, Refusal, Stage, segments};
use crate::analyse::Survey;
use crate::ir::*;
use crate::link::Linked;
use std::ops::Range;

/// More than this would take long to plan, and longer to run than the host takes.
const MAX_PIECES: usize = 1 << 16;

/// How one loop of a program is divided.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Division {
    number: usize,
    /// The number of the argument that holds a piece's bounds. The flag and the segments follow it.
    bounds: usize,
    cuts: Vec<Cut>,
}

/// An argument that is bound in segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cut {
    pub argument: usize,
    pub element_bytes: u64,
    pub segments: usize,
    len: usize,
}

impl Cut {
    /// The elements of each segment. No two have parts of one word.
    fn ranges(self, whole: &Argument) -> impl Iterator<Item = Range<usize>> {
        let is_at_word = |elements: &usize| {
            (whole.extent.start + *elements as u64 * self.element_bytes).is_multiple_of(4)
        };
        let early = (0..4).find(|early| is_at_word(&(self.len - early))).unwrap_or(0);
        let start = move |k: usize| (k * self.len).saturating_sub(early).min(whole.len);
        (0..self.segments).map(move |k| start(k)..start(k + 1))
    }
}

impl Division {
    /// The arguments of the piece that runs these iterations, counted from the loop's first.
    pub fn arguments(&self, own: &[Argument], iterations: &Range<u64>) -> Vec<Argument> {
        let mut all: Vec<_> = own
            .iter()
            .map(|own| Argument { shift: 0, is_last_use: false, ..own.clone() })
            .collect();
        // These stand for the program's own scratch buffers.
        all.resize(self.bounds, Argument { is_last_use: true, ..Argument::default() });
        let value = [iterations.start, iterations.end].map(u64::to_le_bytes).concat();
        all.push(Argument { len: 1, extent: 0..16, value: value.into(), ..Argument::default() });
        all.push(Argument { len: 1, extent: 0..4, ..Argument::default() });
        for (cut, whole) in self.cuts.iter().map(|cut| (cut, &own[cut.argument])) {
            all.extend(cut.ranges(whole).map(|elements| {
                let (bytes, size) =
                    (whole.window(&elements), elements.len() as u64 * cut.element_bytes);
                let end = bytes.end - bytes.start;
                Argument { len: elements.len(), extent: end - size..end, ..Argument::default() }
            }));
        }
        all
    }

    /// For each of those, the one of `own` that it is part of and the element at which it starts.
    /// The flag, a `u32` that a `break` makes non-zero, counts as the one after the last.
    pub fn sources(&self, own: &[Argument]) -> Vec<(usize, usize)> {
        let whole = (0..self.bounds + 2).map(|number| (number.min(own.len()), 0));
        let starts = |cut: &Cut| {
            let argument = cut.argument;
            cut.ranges(&own[argument]).map(move |elements| (argument, elements.start))
        };
        whole.chain(self.cuts.iter().flat_map(starts)).collect()
    }
}

impl Program {
    /// How to divide the loop with this number, and its iterations.
    pub fn divide(
        &mut self,
        number: usize,
        arguments: &[Argument],
    ) -> Result<(Division, u64), Refusal> {
        let mut division =
            Division { number, bounds: self.linked.nest.buffers.len(), cuts: Vec::new() };
        let whole = self.survey(number, arguments)?;
        let Some(axis) = whole.axes.first() else { return Ok((division, 0)) };
        let mut uncut = self.divided(&division)?;
        let mut sample =
            |at: u64| uncut.survey(number, &division.arguments(arguments, &(at..at + 1)));
        let samples = [sample(0)?, sample(axis.trips / 2)?, sample(axis.trips - 1)?];
        let limit = self.target.max_bytes();
        for (argument, own) in arguments.iter().enumerate() {
            let (id, element_bytes) = (BufferId::new(argument), own.element_bytes());
            // No kernel sees what a vector held before its pushes.
            if let BufferKind::Pushed { .. } = self.linked.nest.buffers[argument].kind {
                continue;
            }
            let is_wide = samples.iter().any(|survey| {
                let bytes = own.window(&own.elements(survey.span(id, false), false));
                bytes.end - bytes.start > limit / 2 && own.extent.end > limit
            });
            // A scatter needs a word of scratch memory for each element, however few it reaches.
            let is_scattered =
                axis.sharing.scatters.contains(&id) || axis.sharing.vouched.contains(&id);
            let size = if is_scattered { element_bytes.max(4) } else { element_bytes };
            if is_wide || (is_scattered && (own.len as u64).saturating_mul(size) > limit) {
                // A segment that starts inside a quad takes the start of that along.
                let len =
                    self.target.segment_len(size, own.len) >> u32::from(own.extent.start != 0);
                let slack = if own.extent.start.is_multiple_of(4) { 0 } else { 3 };
                let segments = (own.len + slack).div_ceil(len);
                self.check_segments(argument, own, segments)?;
                division.cuts.push(Cut { argument, element_bytes, segments, len });
            }
        }
        Ok((division, axis.trips))
    }

    fn check_segments(
        &self,
        number: usize,
        argument: &Argument,
        segments: usize,
    ) -> Result<(), Refusal> {
        let most = segments::MAX_SEGMENTS.min(self.target.max_buffers as usize);
        (segments <= most).then_some(()).ok_or_else(|| {
            Refusal::TooLarge(format!(
                "an iteration may use any of the {} bytes of `{}`, and a kernel reaches at most {most} times {}",
                argument.extent.end - argument.extent.start,
                self.linked.nest.buffers[number].name,
                self.target.max_bytes(),
            ))
        })
    }

    pub(super) fn survey(
        &mut self,
        number: usize,
        arguments: &[Argument],
    ) -> Result<Survey, Refusal> {
        Ok(self.run(number..number + 1, 0, arguments)?.survey)
    }

    /// The program that runs a piece. The loop keeps its number, and the others do nothing.
    pub fn divided(&self, division: &Division) -> Result<Program, Refusal> {
        let mut nest = self.linked.nest.clone();
        let bounds = nest.add_buffer("piece", BufferKind::Argument(Elements { bytes: 16 }));
        let flag = nest.add_buffer("ended", BufferKind::Argument(Elements { bytes: 4 }));
        nest.buffers[bounds.index()].written = false;
        let (mut b, _) = Builder::reopen(nest);
        let block = self.linked.loops[division.number].clone();
        if !resumes(&b, &block) {
            return Err(Refusal::Lacking(
                "it is too large for one launch, and its iterator cannot be resumed".to_owned(),
            ));
        }
        restrict(&mut b, block, bounds, flag);
        let mut nest = segments::cut(b.finish(), &division.cuts);
        let (mut loops, mut by_value) =
            (vec![Block::new(); self.loops()], self.linked.by_value.clone());
        loops[division.number] = std::mem::take(&mut nest.body);
        by_value.resize(nest.buffers.len(), false);
        by_value[bounds.index()] = true;
        Ok(Program::of(
            Linked { nest, loops, sites: self.linked.sites.clone(), by_value },
            self.target.clone(),
        ))
    }

    /// Plans the pieces of a [`Program::divided`]. Each uses at most `bytes` more than one of its
    /// iterations does.
    pub fn pieces(
        &mut self,
        division: &Division,
        arguments: &[Argument],
        iterations: u64,
        bytes: u64,
    ) -> Result<Vec<(Range<u64>, Plan)>, Refusal> {
        let mut plan = |iterations: &Range<u64>| {
            let arguments = division.arguments(arguments, iterations);
            self.plan(&arguments, None).map(|plan| (used_bytes(&plan, &arguments), plan))
        };
        // Powers of two keep pieces inside the buffers that hold a long array.
        let (mut pieces, mut first, mut count) =
            (Vec::new(), 0, iterations.checked_next_power_of_two().unwrap_or(1 << 63));
        while first < iterations {
            let own = first..iterations.min(first.saturating_add(count));
            let fitting = match plan(&own) {
                Ok((_, only)) if count == 1 => Some(only),
                Ok((used, piece)) => {
                    let fits =
                        used <= bytes || used.saturating_sub(plan(&(first..first + 1))?.0) <= bytes;
                    (fits && !piece.wants_pieces()).then_some(piece)
                }
                Err(Refusal::TooLarge(_)) if count > 1 => None,
                Err(refusal) => return Err(refusal),
            };
            match fitting {
                Some(piece) => {
                    first = own.end;
                    pieces.push((own, piece));
                }
                None => count /= 2,
            }
            if (iterations - first) / count > (MAX_PIECES - pieces.len().min(MAX_PIECES)) as u64 {
                return Err(Refusal::TooLarge(format!(
                    "its {iterations} iterations need over {MAX_PIECES} launches"
                )));
            }
        }
        // Such a piece cannot make its pushes in rounds, and the earlier ones cannot be undone.
        let stages = pieces.iter().skip(1).flat_map(|(_, piece)| &piece.stages);
        let mut growths = stages.flat_map(|stage| &stage.growths);
        if self.has_atomics() && growths.any(|own| matches!(own.count, Count::Summed { .. })) {
            return Err(Refusal::Lacking(
                "it is too large for one launch, and both uses atomics and pushes".to_owned(),
            ));
        }
        Ok(pieces)
    }
}

fn used_bytes(plan: &Plan, arguments: &[Argument]) -> u64 {
    let windows = plan.stages.iter().flat_map(|stage| {
        stage.bindings().into_keys().filter_map(|binding| {
            let Binding::Argument(number) = binding else { return None };
            Some(arguments[number].window(&stage.reach(number, arguments).touched))
        })
    });
    let tails = plan.stages.iter().map(Stage::pushed_bytes);
    windows.map(|bytes| bytes.end - bytes.start).chain(tails).fold(0, u64::saturating_add)
}

/// Whether what comes before the loop gives the same when it is run again for a later piece.
fn resumes(nest: &Nest, block: &[Stmt]) -> bool {
    let (mut header, mut rest) = (Vec::new(), block);
    while let Some((last, before)) = rest.split_last() {
        header.extend(statements(before));
        let Stmt::Scope(_, inner) = last else { break };
        rest = inner;
    }
    let changed = nest.stored(rest.last().map_or(&[], std::slice::from_ref));
    !header.into_iter().any(|stmt| match (stmt, nest.any_access_of(stmt)) {
        (Stmt::Declare(var), _) => changed.contains(&Space::Var(*var)),
        (_, access) => access.is_some_and(|(access, _)| changed.contains(&access.space)),
    })
}

/// Adds `block` with its loop confined to the iterations in `bounds`.
fn restrict(b: &mut Builder, mut block: Block, bounds: BufferId, flag: BufferId) {
    let last = block.pop();
    b.extend(block);
    match last {
        Some(Stmt::Scope(label, inner)) => {
            let inner = b.block(|b| restrict(b, inner, bounds, flag));
            b.push(Stmt::Scope(label, inner));
        }
        Some(Stmt::For(mut each)) => {
            [each.start, each.end] = [(0, false), (8, each.inclusive)].map(|(at, is_included)| {
                let ordinal = b.param(Param::Field(bounds, at), Scalar::U64);
                let ordinal = b.op_by(Op::Sub, ordinal, is_included);
                let distance = b.cast(ordinal, b.ty(each.start));
                b.op(Op::Add, &[each.start, distance])
            });
            let (first, one) = (b.int(Scalar::Usize, 0), b.int(Scalar::U32, 1));
            let (raised, ends) =
                (Stmt::Store(b.access(Space::Buffer(flag), first, 4), one), escapes(&each.body));
            note_breaks(&mut each.body, &ends, &raised);
            b.push(Stmt::For(each));
        }
        other => b.extend(other.into_iter().collect()),
    }
}

fn note_breaks(block: &mut Block, ends: &[Label], note: &Stmt) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| note_breaks(inner, ends, note));
    if matches!(block.last(), Some(Stmt::Exit(label)) if ends.contains(label)) {
        block.insert(block.len() - 1, note.clone());
    }
}
