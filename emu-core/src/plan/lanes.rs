//! How the host's threads can share out a slice that a loop writes by index.

use super::{Argument, Program, read};
use crate::analyse::{Keys, Ranges};
use crate::fault::Cause;
use crate::ir::*;

/// Iteration `k` of a loop indexes only the `step` elements from `first + k * step` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// It may lie before the slice's start.
    pub first: i128,
    /// Positive.
    pub step: i128,
}

/// How the iterations of a loop keep to elements of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Each has a run of them.
    Lanes(Lanes),
    /// They index single elements, in some other pattern.
    Spread(Keys),
}

impl Program {
    /// For each argument, how it splits in the loop with this number, if it does and no index into it
    /// can be out of bounds. `trips` is how many iterations the host has counted.
    ///
    /// This reads the bounds checks and not the accesses, because it is Rust's own indexing that
    /// must stay inside a thread's part.
    pub fn lanes(&self, number: usize, arguments: &[Argument], trips: usize) -> Vec<Option<Split>> {
        let mut nest = Nest { body: self.linked.loops[number].clone(), ..self.linked.nest.clone() };
        // The host's code has overflow checks by a flag that no macro can read. So the proof is shown
        // only those that every build makes, and must hold for arithmetic that wraps.
        let cause = |check: &Check| self.linked.sites[check.site.index()].cause;
        retain(&mut nest.body, &mut |stmt| match stmt {
            Stmt::Check(check) => matches!(cause(check), Cause::Index | Cause::Slice { .. }),
            _ => true,
        });
        let ranges = Ranges::of(&nest, &|param, ty| read(arguments, param, ty));
        let lanes = |argument: usize| {
            let Some(Stmt::For(each)) = nest.body.last() else { return None };
            (ranges.fixed_trips(each)? == trips as i128).then_some(())?;
            let (len, mut claims) = (Def::Param(Param::Len(BufferId::new(argument))), Vec::new());
            for stmt in statements(&nest.body) {
                let Stmt::Check(check @ Check { ok, shown, .. }) = stmt else { continue };
                claims.push(match (cause(check), shown.as_slice()) {
                    (_, [own, ..]) if *nest.def(*own) != len => continue,
                    (Cause::Index, &[_, index]) => (index, index, true),
                    (Cause::Slice { inclusive }, &[_, start, end]) => (start, end, inclusive),
                    _ => continue,
                });
                (!ranges.facts.unproved.contains(ok)).then_some(())?;
            }
            if let Some((first, step)) = ranges.lanes(each, &claims) {
                return Some(Split::Lanes(Lanes { first, step }));
            }
            let single = |&(start, end, includes)| (start == end && includes).then_some(start);
            let indices: Vec<Value> = claims.iter().map(single).collect::<Option<_>>()?;
            ranges.keys(each, trips as u64, &indices).map(Split::Spread)
        };
        (0..arguments.len()).map(lanes).collect()
    }
}
