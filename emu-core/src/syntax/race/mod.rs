//! The compile-time race check.
//!
//! The macro has no sizes, so it runs the launch-time analysis on a spread of made-up ones. A loop
//! that races for all of them is refused; any other is checked again at each launch.

mod report;

use super::Errors;
use super::lower::{Borrow, Capture, Lowered, Lowerer};
use super::scope::Scope;
use crate::analyse::{Conflict, Ranges, Sharing, Taint, ancestors};
use crate::collective::atomics::orderings_matter;
use crate::collective::normalise::mark_breaks;
use crate::ir::source::{Spot, Usage};
use crate::ir::*;
use crate::link::{Obstacle, Sketch, sketch};
use proc_macro2::TokenStream;
use quote::ToTokens;
use std::cell::{Cell, LazyCell};
use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Far enough apart that one can be a row length, a multiple of it, or the size of a plane.
const SIZES: [u64; 7] = [2, 3, 4, 9, 16, 48, 256];
/// The length of the buffer under test, which no offset should be able to step over.
const LONG: u64 = 10_007;
const SAMPLES: u64 = 128;
/// With a larger size, no buffer that is long enough has addresses that fit.
const MAX_SIZE: i128 = 1 << 26;

/// The most pairs of accesses that are compared, for one set of sizes and for one loop. Past that, the
/// loop is left to its launches, whose code is optimised and needs only one set.
const MAX_PAIRS: usize = 128 * 128;
const BUDGET: usize = 300_000;

/// What the iterations of a loop share.
#[derive(Default)]
pub(super) struct Findings {
    /// The captures that it sums or multiplies into.
    pub summed: Vec<usize>,
    has_recurrence: bool,
}

/// Whether each iteration of a loop, whose variables are all from outside, needs a value that the
/// one before left.
pub(super) fn has_recurrence(each: &syn::ExprForLoop) -> bool {
    let (scope, mut errors) = (Scope { is_partial: true, ..Scope::default() }, Errors::default());
    let lowered = Lowerer::loops(std::slice::from_ref(each), &scope, &mut errors);
    errors.is_empty() && check(&lowered, each, &scope, true, &mut errors).has_recurrence
}

/// Reports the races of one loop. Unless it `is_complete`, parts of it have been refused already.
pub(super) fn check(
    lowered: &Lowered,
    each: &syn::ExprForLoop,
    scope: &Scope,
    is_complete: bool,
    errors: &mut Errors,
) -> Findings {
    let mut source = lowered.source.clone();
    for (capture, seen) in source.captures.iter_mut().zip(&lowered.captures) {
        capture.exclusive = seen.borrow == Borrow::Written || seen.is_atomic;
    }
    let mut sketch = match sketch(source) {
        Ok(sketch) => sketch,
        Err(_) if !is_complete => return Findings::default(),
        Err(reason) => {
            let help = match reason.1 {
                Obstacle::AdaptorOrder => {
                    "move it before `filter` and before closures that change variables, or test the condition inside the loop"
                }
                Obstacle::Size => {
                    "write what repeats as a loop or a `const` table, or divide this into several loops"
                }
                Obstacle::Other => {
                    "make the choice where the data is used, as in `if near { a[i] } else { b[i] }`"
                }
            };
            errors.add(each.for_token, format!("this loop cannot run on a GPU: {reason}"), help);
            return Findings::default();
        }
    };
    for (capture, seen) in lowered.source.captures.iter().zip(&lowered.captures) {
        if let (Usage::Pushed, Some(spot)) = (capture.usage, seen.first_use) {
            let problem = format!(
                "the loop pushes onto `{}`, so it cannot use it in any other way",
                capture.name
            );
            errors.add(
                lowered.tokens_at(spot),
                problem,
                format!("use `{}` after the loop, or read what you need from it into a variable beforehand", capture.name),
            );
            return Findings::default();
        }
    }
    sketch.nest.body = sketch.loops.remove(0);
    sketch.nest = mark_breaks(sketch.nest);
    let Some(Stmt::For(outer)) = sketch.nest.body.last() else {
        if is_complete {
            errors.add(&each.expr, IN_ORDER, REORDER);
        }
        return Findings::default();
    };
    let nest = &sketch.nest;
    let from_helpers =
        (0..nest.values.len()).map(Value::new).filter(|value| *nest.def(*value) == Def::Unknown);
    let buffers = (0..nest.buffers.len()).map(|id| Space::Buffer(BufferId::new(id))).collect();
    let end_of = |index: &Capture| {
        lowered
            .captures
            .iter()
            .position(|end| scope.is_below(&index.path, &end.path))
            .map(BufferId::new)
    };
    let checker = Checker {
        unknown: Taint::of(nest, &nest.body, from_helpers, buffers).values,
        ends: lowered.captures.iter().map(end_of).collect(),
        sketch: &sketch,
        outer,
        serial: None,
        budget: &Cell::new(BUDGET),
        lowered,
        keyword: each.for_token.to_token_stream(),
    };
    let (mut findings, mut scanned, before) = (Findings::default(), Vec::new(), errors.0.len());
    let is_private = |space: &Space| {
        nest.is_workgroup(*space) || declared(&outer.body).any(|var| Space::Var(var) == *space)
    };
    let mut refused = Vec::new();
    let shared: Vec<Space> =
        nest.stored(&outer.body).into_iter().filter(|space| !is_private(space)).collect();
    for space in &shared {
        let verdict = checker.verdict(&[*space]);
        refused.extend(verdict.is_err().then_some(*space));
        match (*space, verdict) {
            (space, Ok(sharing)) => {
                scanned.extend(sharing.scans().then_some(space));
                let totals = sharing.accumulators.iter().map(|accumulator| accumulator.combiner);
                let mut all = totals
                    .chain(sharing.histograms.iter().filter_map(|own| own.op.map(Combiner::Op)));
                if let Space::Buffer(id) = space
                    && !checker.is_pushed(id)
                    && all.any(|c| matches!(c, Combiner::Op(Op::Add | Op::Mul)))
                {
                    findings.summed.push(id.index());
                }
            }
            (Space::Buffer(_), Err((_, Conflict::Recurrence(access)))) => {
                findings.has_recurrence = true;
                checker.recurrence(errors, access);
            }
            (Space::Buffer(id), Err((ranges, Conflict::Race { store, other, other_stores }))) => {
                checker.race(errors, id, &ranges, store, (other, other_stores));
            }
            (Space::Buffer(id), Err((_, Conflict::Mixed { plain, atomic }))) => {
                checker.mixed(errors, id, plain, atomic)
            }
            (_, Err(_)) => {
                errors.add(&each.expr, IN_ORDER, REORDER);
                break;
            }
        }
    }
    // Scans that are sound by themselves may still steer each other.
    if scanned.len() > 1
        && errors.0.len() == before
        && let Err((_, Conflict::Recurrence(access))) = checker.verdict(&shared)
    {
        findings.has_recurrence = true;
        checker.steered(errors, each, access, &scanned);
    }
    checker.check_threads(errors, &outer.body, &mut Vec::new(), &mut refused);
    if let Some(spot) = sketch.stray_fences.first().filter(|_| orderings_matter(nest, outer)) {
        errors.add(
            lowered.tokens_at(*spot),
            "only whole workgroups can publish to each other, so this ordering cannot be honoured here",
            "write `Relaxed` if no other atomic depends on this one, or read those in a later loop; otherwise mark the loop `#[gpu(workgroups)]`, and put this outside its `#[gpu(threads)]` loops",
        );
    }
    findings
}

const IN_ORDER: &str =
    "each item of this iterator depends on those before it, so the loop cannot run in parallel";
const REORDER: &str = "move `take`, `skip`, `step_by` and `enumerate` before `filter`, or `collect` the filtered items first";

#[derive(Clone)]
struct Checker<'a> {
    sketch: &'a Sketch,
    outer: &'a For,
    /// If that is a `#[gpu(threads)]` loop, the indices of the loops between the levels around it.
    serial: Option<Vec<Value>>,
    /// Where an error goes that has no better place.
    keyword: TokenStream,
    lowered: &'a Lowered,
    /// What is left of [`BUDGET`].
    budget: &'a Cell<usize>,
    /// The values that come from helpers.
    unknown: HashSet<Value>,
    /// For each capture that is a host loop's index, the capture that it stays below.
    ends: Vec<Option<BufferId>>,
}

impl Checker<'_> {
    fn is_pushed(&self, id: BufferId) -> bool {
        self.lowered.source.captures[id.index()].usage == Usage::Pushed
    }

    /// Reports the races in the `#[gpu(threads)]` loops of `block`, on spaces not yet `refused`.
    fn check_threads(
        &self,
        errors: &mut Errors,
        block: &[Stmt],
        serial: &mut Vec<Value>,
        refused: &mut Vec<Space>,
    ) {
        let nest = &self.sketch.nest;
        for stmt in block {
            let outer = serial.len();
            match stmt {
                Stmt::For(each) if each.role == Role::Marked(Level::Threads) => {
                    let own = Checker { outer: each, serial: Some(serial.clone()), ..self.clone() };
                    let mut shared = nest.stored(&each.body);
                    shared.retain(|space| {
                        !refused.contains(space)
                            && !declared(&each.body).any(|var| Space::Var(var) == *space)
                    });
                    refused.extend(shared.into_iter().filter(|space| own.refuses(errors, *space)));
                    continue;
                }
                Stmt::For(each) => serial.push(each.index),
                _ => {}
            }
            stmt.blocks()
                .into_iter()
                .for_each(|inner| self.check_threads(errors, inner, serial, refused));
            serial.truncate(outer);
        }
    }

    /// Reports the race of a `#[gpu(threads)]` loop on `space`, if it has one.
    fn refuses(&self, errors: &mut Errors, space: Space) -> bool {
        // One variable stands for all of a struct, whose fields may each be a fine total.
        let is_opaque = |stmt: &Stmt| match stmt {
            Stmt::Store(access, value) => access.space == space && self.unknown.contains(value),
            _ => false,
        };
        match (space, self.verdict(&[space])) {
            (Space::Var(_), _) if statements(&self.outer.body).any(is_opaque) => return false,
            (_, Err((_, Conflict::Recurrence(access)))) => self.recurrence(errors, access),
            (Space::Buffer(id), Err((ranges, Conflict::Race { store, other, other_stores }))) => {
                self.race(errors, id, &ranges, store, (other, other_stores))
            }
            (Space::Buffer(id), Err((_, Conflict::Mixed { plain, atomic }))) => {
                self.mixed(errors, id, plain, atomic)
            }
            _ => return false,
        }
        true
    }

    /// Whether a thread's index is computed, but not linear in its own: in a tree or a network, say.
    /// A launch works those out for each thread.
    fn is_left_to_launch(&self, access: &Access) -> bool {
        let (Some(serial), nest) = (&self.serial, &self.sketch.nest) else { return false };
        let sources =
            ancestors(nest, &statements(&nest.body).collect::<Vec<_>>(), vec![access.address]);
        let is_data = |value: &Value| {
            matches!(nest.def(*value), Def::Load(Access { space: Space::Buffer(_), .. }))
        };
        let is_linear = |value: &Value| match nest.def(*value) {
            Def::Op(op, _) => matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Neg),
            def => def.floats() || (*def == Def::Index && !serial.contains(value)),
        };
        !sources.iter().any(is_data) && !sources.iter().all(is_linear)
    }

    /// A made-up launch value.
    fn size(&self, param: Param, sample: u64, sizes: &[u64]) -> u64 {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((param, sample));
        let size = sizes[if sample == 0 { 3 } else { hash as usize % sizes.len() }];
        match param {
            Param::Field(id, at) if let Some(&Some(end)) = self.ends.get(id.index()) => {
                size.min(self.size(Param::Field(end, at), sample, sizes).saturating_sub(1))
            }
            _ => size,
        }
    }

    /// The usual sizes, and those that the loop's own numbers suggest: a stride must be as long as
    /// the row that is written out.
    fn suggested_sizes(&self) -> Vec<u64> {
        let nest = &self.sketch.nest;
        let numbers = (0..nest.values.len()).filter_map(|value| nest.number(Value::new(value)));
        let numbers = numbers.filter(|number| (2..MAX_SIZE).contains(number));
        let near = numbers.flat_map(|number| [number, number + 1, 4 * number].map(|n| n as u64));
        let others: BTreeSet<u64> = near.chain([1, 5, 4099]).collect();
        SIZES.into_iter().chain(others).collect()
    }

    /// What the iterations share of `spaces`, with the sizes that suit them best.
    fn verdict(&self, spaces: &[Space]) -> Result<Sharing, (Box<Ranges>, Conflict)> {
        let nest = &self.sketch.nest;
        let spend = |pairs: usize| {
            let left = self.budget.get().checked_sub(pairs + nest.values.len() / 2);
            left.filter(|_| pairs <= MAX_PAIRS).map(|left| self.budget.set(left)).is_some()
        };
        if !spend(0) {
            return Ok(Sharing::default());
        }
        let accesses: Vec<(&Access, bool)> = statements(&nest.body)
            .filter_map(|stmt| nest.access_of(stmt))
            .filter(|(access, _)| spaces.contains(&access.space))
            .collect();
        // A helper's result may be a fine index, and a whole struct may be read for another field.
        let excused = |access: &Access| {
            let stores = || {
                accesses
                    .iter()
                    .filter(|(own, stores)| *stores && own.space == access.space)
                    .map(|(own, _)| *own)
            };
            // Without its type, a total that is stored whole and read by field cannot be followed.
            let is_total = stores().all(|store| nest.is_fixed(store.address));
            !spaces.contains(&access.space)
                || (is_total && stores().any(|store| access.size != store.size))
                || (stores().all(|store| store != access)
                    && stores().any(|store| access.size > store.size))
                || self.unknown.contains(&access.address)
                || self.is_left_to_launch(access)
        };
        let mut best: Option<(usize, Result<_, _>)> = None;
        let suggested = LazyCell::new(|| self.suggested_sizes());
        for sample in 0..3 * SAMPLES {
            if !spend(accesses.len().pow(2)) {
                let verdict = best.map(|(_, verdict)| verdict).filter(Result::is_ok);
                return verdict.unwrap_or_else(|| Ok(Sharing::default()));
            }
            let is_usual = sample < SAMPLES;
            let sizes = if is_usual { &SIZES[..] } else { &suggested[..] };
            let long = LONG.max(39 * sizes.iter().max().expect("there are sizes"));
            let ranges = Ranges::of(nest, &|param, _| match param {
                Param::Len(id) if spaces.contains(&Space::Buffer(id)) => long,
                _ => self.size(param, sample, sizes),
            });
            // Sizes for which some code never runs prove nothing about that code.
            let reached =
                ranges.footprints.iter().filter(|f| spaces.contains(&f.access.space)).count();
            let reached = if ranges.trips(self.outer) < 3 { 0 } else { reached };
            let verdict = ranges
                .sharing(nest, self.outer, &[], &excused)
                .map_err(|conflict| (Box::new(ranges), conflict));
            if verdict.is_ok() && reached == accesses.len() {
                return verdict;
            }
            // The others are only a second chance for a loop that would be refused.
            if !is_usual && best.as_ref().is_some_and(|(_, known)| known.is_ok()) {
                break;
            }
            if is_usual
                && best
                    .as_ref()
                    .is_none_or(|(most, known)| (reached, verdict.is_ok()) > (*most, known.is_ok()))
            {
                best = Some((reached, verdict));
            }
        }
        best.expect("there are samples").1
    }
}
