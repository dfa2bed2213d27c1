//! How the host's threads can share out a slice that a loop writes by index.

use super::{Argument, Program, read};
use crate::analyse::{Keys, Lanes, Ranges};
use crate::fault::Cause;
use crate::ir::*;

/// How the iterations of a loop keep to elements of their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// It counts this many iterations as one: those of the inner loops that must stay together.
    pub unit: usize,
    /// Which elements those have.
    pub pattern: Pattern,
}

/// See [`Split`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Each has a run of them.
    Lanes(Lanes),
    /// They index single elements, in some other pattern.
    Spread(Keys),
}

impl Program {
    /// For each argument, how it splits in the loop with this number, if it does and no index into it
    /// can be out of bounds. `trips` has the iterations that the host has counted of it, and of any inner
    /// loops that it would share too.
    ///
    /// This reads the bounds checks and not the accesses, because it is Rust's own indexing that
    /// must stay inside a thread's part.
    pub fn lanes(
        &self,
        number: usize,
        arguments: &[Argument],
        trips: &[usize],
    ) -> Vec<Option<Split>> {
        let mut nest = self.linked_nest(number);
        // The host's code has overflow checks by a flag that no macro can read. So the proof is shown
        // only those that every build makes, and must hold for arithmetic that wraps.
        let cause = |check: &Check| self.linked.sites[check.site.index()].cause;
        retain(&mut nest.body, &mut |stmt| match stmt {
            Stmt::Check(check) => matches!(cause(check), Cause::Index | Cause::Slice { .. }),
            _ => true,
        });
        let ranges = Ranges::of(&nest, &|param, ty| read(arguments, param, ty));
        let outer = last_loop(&nest.body);
        let loops: Vec<&For> = std::iter::successors(outer, |each| only_loop(&each.body))
            .zip(trips)
            .map_while(|(each, own)| (ranges.fixed_trips(each)? == *own as i128).then_some(each))
            .collect();
        let split =
            |depth: usize, pattern| Split { unit: trips[depth..].iter().product(), pattern };
        let lanes = |argument: usize| {
            let each = loops.first()?;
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
            for depth in (1..=loops.len()).rev() {
                if let Some(lanes) = ranges.lanes(&loops[..depth], &claims) {
                    return Some(split(depth, Pattern::Lanes(lanes)));
                }
            }
            let single = |&(start, end, includes)| (start == end && includes).then_some(start);
            let indices: Vec<Value> = claims.iter().map(single).collect::<Option<_>>()?;
            Some(split(1, Pattern::Spread(ranges.keys(each, trips[0] as u64, &indices)?)))
        };
        (0..arguments.len()).map(lanes).collect()
    }
}

/// The `for` loop that is or contains every loop in `block`.
fn only_loop(block: &[Stmt]) -> Option<&For> {
    let loops = |block| statements(block).filter(|stmt| stmt.is_loop());
    let Stmt::For(each) = loops(block).next()? else { return None };
    (loops(block).count() == 1 + loops(&each.body).count()).then_some(each)
}
