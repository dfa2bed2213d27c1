//! The compile-time race check.
//!
//! The macro has no sizes, so it runs the launch-time analysis on a spread of made-up ones. A loop
//! that races for all of them is refused; any other is checked again at each launch.

use super::Errors;
use super::lower::{Borrow, Lowered};
use crate::analyse::{Conflict, Ranges, Sharing, Taint};
use crate::collective::normalise::mark_breaks;
use crate::ir::source::Usage;
use crate::ir::*;
use crate::link::{Sketch, sketch};
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Far enough apart that one can be a row length, a multiple of it, or the size of a plane.
const SIZES: [u64; 7] = [2, 3, 4, 9, 16, 48, 256];
/// The length of the buffer under test, which no offset should be able to step over.
const LONG: u64 = 10_007;
const SAMPLES: u64 = 128;

/// Reports the races of one loop, and gives the captures that it sums or multiplies into.
pub(super) fn check(lowered: &Lowered, each: &syn::ExprForLoop, errors: &mut Errors) -> Vec<usize> {
    let mut source = lowered.source.clone();
    for (capture, seen) in source.captures.iter_mut().zip(&lowered.captures) {
        capture.exclusive = seen.borrow == Borrow::Written;
    }
    let mut sketch = match sketch(source) {
        Ok(sketch) => sketch,
        Err(reason) => {
            let help =
                "index the data directly, choosing between values rather than between references";
            errors.add(each.for_token, format!("this loop cannot run on a GPU: {reason}"), help);
            return Vec::new();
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
                "do this in a second loop, or count in a variable of your own",
            );
            return Vec::new();
        }
    }
    sketch.nest.body = sketch.loops.remove(0);
    sketch.nest = mark_breaks(sketch.nest);
    let Some(Stmt::For(outer)) = sketch.nest.body.last() else {
        let help = "move `take`, `skip` and `enumerate` before `filter`, or test the condition inside the loop";
        errors.add(&each.expr, IN_ORDER, help);
        return Vec::new();
    };
    let nest = &sketch.nest;
    let from_helpers =
        (0..nest.values.len()).map(Value::new).filter(|value| *nest.def(*value) == Def::Unknown);
    let buffers = (0..nest.buffers.len()).map(|id| Space::Buffer(BufferId::new(id))).collect();
    let checker = Checker {
        unknown: Taint::of(nest, &nest.body, from_helpers, buffers).values,
        sketch: &sketch,
        outer,
        lowered,
    };
    let mut summed = Vec::new();
    for space in sketch.nest.stored(&outer.body) {
        let is_private = statements(&outer.body)
            .any(|stmt| matches!(stmt, Stmt::Declare(var) if Space::Var(*var) == space));
        match (space, if is_private { Ok(Sharing::default()) } else { checker.verdict(space) }) {
            (Space::Buffer(id), Ok(sharing)) => {
                let totals = sharing.accumulators.iter().map(|accumulator| accumulator.combiner);
                let mut all = totals
                    .chain(sharing.histograms.iter().map(|histogram| Combiner::Op(histogram.op)));
                summed.extend(
                    all.any(|c| matches!(c, Combiner::Op(Op::Add | Op::Mul))).then_some(id.index()),
                );
            }
            (Space::Buffer(id), Err((_, Conflict::Recurrence(access)))) => {
                checker.recurrence(errors, id, access)
            }
            (Space::Buffer(id), Err((ranges, Conflict::Race { store, other, other_stores }))) => {
                checker.report(errors, id, &ranges, store, (other, other_stores));
            }
            (_, Err(_)) => {
                errors.add(
                    &each.expr,
                    IN_ORDER,
                    "move `enumerate` and `skip` before `filter`, or test inside the loop",
                );
                break;
            }
            (Space::Var(_), Ok(_)) => {}
        }
    }
    summed
}

const IN_ORDER: &str =
    "each item of this iterator depends on those before it, so the loop cannot run in parallel";

/// Whether `value` is the same throughout a launch.
fn is_fixed(nest: &Nest, value: Value) -> bool {
    match nest.def(value) {
        Def::Op(_, operands) => operands.iter().all(|operand| is_fixed(nest, *operand)),
        def => def.floats(),
    }
}

struct Checker<'a> {
    sketch: &'a Sketch,
    outer: &'a For,
    lowered: &'a Lowered,
    /// The values that come from helpers.
    unknown: HashSet<Value>,
}

impl Checker<'_> {
    fn verdict(&self, space: Space) -> Result<Sharing, (Box<Ranges>, Conflict)> {
        let nest = &self.sketch.nest;
        // A helper's result may be a fine index, and a whole struct may be read for another field.
        let stores = statements(&nest.body)
            .filter_map(|stmt| nest.access_of(stmt))
            .filter(|(a, stores)| *stores && a.space == space);
        let stores: Vec<Access> = stores.map(|(access, _)| *access).collect();
        // Without its type, a total that is stored whole and read by field cannot be followed.
        let is_total = stores.iter().all(|store| is_fixed(nest, store.address));
        let excused = |access: &Access| {
            access.space != space
                || (is_total && stores.iter().any(|store| access.size != store.size))
                || (!stores.contains(access) && stores.iter().any(|store| access.size > store.size))
                || self.unknown.contains(&access.address)
        };
        let accesses = statements(&nest.body).filter_map(|stmt| nest.access_of(stmt));
        let accesses = accesses.filter(|(access, _)| access.space == space).count();
        let mut best: Option<(usize, Result<_, _>)> = None;
        for sample in 0..SAMPLES {
            let ranges = Ranges::of(nest, &|param, _| match param {
                Param::Len(id) if Space::Buffer(id) == space => LONG,
                _ if sample == 0 => SIZES[3],
                _ => {
                    SIZES[BuildHasherDefault::<DefaultHasher>::new().hash_one((param, sample))
                        as usize
                        % SIZES.len()]
                }
            });
            // Sizes for which some code never runs prove nothing about that code.
            let reached = ranges.footprints.iter().filter(|f| f.access.space == space).count();
            let reached = if ranges.trips(self.outer) < 3 { 0 } else { reached };
            let verdict = ranges
                .sharing(nest, self.outer, &excused)
                .map_err(|conflict| (Box::new(ranges), conflict));
            if verdict.is_ok() && reached == accesses {
                return verdict;
            }
            if best
                .as_ref()
                .is_none_or(|(most, known)| (reached, verdict.is_ok()) > (*most, known.is_ok()))
            {
                best = Some((reached, verdict));
            }
        }
        best.expect("there are samples").1
    }

    /// Tokens that stand where a load or store does.
    fn at(&self, access: (Access, bool)) -> proc_macro2::TokenStream {
        let spot = self.sketch.spots.get(&access).or(self.sketch.spots.get(&(access.0, !access.1)));
        spot.map_or_else(|| quote::quote!(#[gpu]), |spot| self.lowered.tokens_at(*spot))
    }

    fn recurrence(&self, errors: &mut Errors, id: BufferId, access: Access) {
        let name = self.lowered.captures[id.index()].path.to_string();
        let (what, help) = match name.starts_with("__emu_") {
            true => ("this total".to_owned(), "combine each item with one operation, as in `|total, x| total + x`, or with a `#[gpu_fn(associative)]`".to_owned()),
            false => (format!("`{name}`"), format!("compute it from the loop's index, or change it by one operation whose amount does not depend on it, as in `{name} += x`")),
        };
        errors.add(self.at((access, false)), format!("each iteration needs the value of {what} that the one before left, so the loop cannot run in parallel"), help);
    }

    fn report(
        &self,
        errors: &mut Errors,
        id: BufferId,
        ranges: &Ranges,
        store: Access,
        other: (Access, bool),
    ) {
        let (nest, capture) = (&self.sketch.nest, &self.lowered.captures[id.index()]);
        let name = capture.path.to_string();
        let at = |access| self.at(access);
        let (follows_index, follows_data) = ranges.moves(&store, self.outer);
        let is_read = statements(&self.outer.body).any(|stmt| {
            nest.access_of(stmt).is_some_and(|(a, stores)| !stores && a.space == store.space)
        });
        if follows_data {
            let problem = format!(
                "this index into `{name}` comes from data or is not linear, so two iterations may use the same element"
            );
            let help = format!(
                "only assign to `{name}[…]`, or only update it by one operation such as `+=`; if the indices never repeat, say so with `#[gpu(unsafe(unique({name})))]`"
            );
            errors.add(at((store, true)), problem, help);
            if other.0 != store {
                errors.0.push(syn::Error::new_spanned(
                    at(other),
                    format!("another iteration may use that element of `{name}` here"),
                ));
            }
        } else if !capture.is_sequence && is_read {
            let problem = format!(
                "`{name}` changes from one iteration to the next, so its value can be read only after the loop"
            );
            let help = format!(
                "compute the value from the loop's index, or only accumulate into it, as in `{name} += x`"
            );
            errors.add(at(other), problem, help);
        } else if !capture.is_sequence {
            let problem = format!(
                "several iterations may assign `{name}`, which is declared outside the loop"
            );
            let help = format!(
                "declare it inside the loop, or accumulate: `{name} += x`, `{name} = {name}.max(x)`, `{name} = true`"
            );
            errors.add(at((store, true)), problem, help);
        } else if !follows_index {
            let problem = format!(
                "this index does not depend on the loop's, so every iteration writes the same elements of `{name}`"
            );
            let help = "for scratch space, declare an array inside the loop, such as `let mut scratch = [0.0; 4];`";
            errors.add(at((store, true)), problem, help);
        } else if other == (store, true) {
            let problem = format!("two iterations may write the same element of `{name}` here");
            errors.add(
                at(other),
                problem,
                "give each iteration its own elements, as `out[r * width + c]` does",
            );
        } else {
            let verb = if other.1 { "writes" } else { "reads" };
            let problem = format!(
                "this {verb} an element of `{name}` that another iteration may write, so the loop cannot run in parallel"
            );
            errors.add(
                at(other),
                problem,
                format!("write the results to a second slice, or read from a copy of `{name}`"),
            );
            errors.0.push(syn::Error::new_spanned(
                at((store, true)),
                format!("the other iteration writes `{name}` here"),
            ));
        }
    }
}
