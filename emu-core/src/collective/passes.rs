//! Splits a loop whose iterations depend on their order into passes that do not.
//!
//! Each earlier pass is a [slice](super::slice) of the loop.
//!
//! | For | The earlier pass finds | The loop itself then |
//! |---|---|---|
//! | a scan, or pushes | each workgroup's total | starts each iteration from the total before it |
//! | a search | the first iteration that breaks | runs only as far as that |
//! | a scatter | the last iteration to store to each place | stores only from that one |
//! | `unique`, in debug | the same | checks that it is the only one |

use super::contest::Contest;
use super::search::Round;
use super::slice::Slicer;
use crate::analyse::Sharing;
use crate::ir::*;

/// One run over the iterations.
pub(crate) struct Pass {
    pub nest: Nest,
    pub purpose: Purpose,
    /// The outermost loop's slice that computes what its scans add, if it has scans.
    pub scanned: Option<For>,
    pub end: Option<End>,
}

/// The first iteration that breaks.
#[derive(Clone, Copy)]
pub(crate) struct End {
    /// Holds its complement.
    pub word: BufferId,
    /// Whether the pass may leave out the iterations before it.
    pub is_alone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Copy,
    Totals,
    Search,
    Winners,
    /// With `Winners` before them, these two are repeated for each round of a contest but the last.
    Stores,
    Clear,
    Main,
    /// Counts what `Main` has queued. The two are repeated, each time for further workgroups.
    Drain,
}

/// A slice would need a copy of this buffer, and may not have one.
#[derive(Debug)]
pub(crate) struct Entangled(pub BufferId);

pub(crate) fn outer(body: &[Stmt]) -> Option<&For> {
    body.iter().find_map(|stmt| {
        if let Stmt::For(each @ For { role: Role::Axis(0), .. }) = stmt { Some(each) } else { None }
    })
}

pub(crate) fn split(
    mut nest: Nest,
    sharing: &Sharing,
    may_copy: bool,
) -> Result<Vec<Pass>, Entangled> {
    let Some(each) = outer(&nest.body) else { return Ok(Vec::new()) };
    if let Some(stride) =
        each.reductions.iter().map(|r| r.slot + super::totals::bytes(&nest, r)).max()
    {
        nest.add_buffer("partials", BufferKind::Partials(stride));
    }
    // All the passes must agree on the buffers' numbers.
    let rounds = if sharing.searches { Round::all(&mut nest, sharing) } else { Vec::new() };
    let contests = Contest::all(&mut nest, sharing);
    let slicer = Slicer::new(&mut nest, may_copy);

    let (mut passes, mut end) = (Vec::new(), None);
    for round in &rounds {
        end = Some(End { word: round.tally, is_alone: false });
        let marked = replace(nest.clone(), &mut |b, _, stmt| {
            matches!(stmt, Stmt::Break).then(|| round.note_stop(b))
        });
        let search = slicer.slice(marked, &[Space::Buffer(round.tally)])?;
        let may_run_on = round.is_needed(&search);
        let (totals, search) = with_totals(&slicer, search, Purpose::Search, end)?;
        // The search needs the scans of iterations that may turn out never to run.
        let both = totals.map(|totals| Pass { end: None, ..totals }).into_iter().chain([search]);
        if !may_run_on {
            passes.extend(both);
            break;
        }
        passes.extend(both.map(|pass| round.ration(pass)));
    }

    let ordered = contests.iter().filter(|each| !each.is_raced);
    let winners: Vec<Space> = ordered.map(|each| Space::Buffer(each.winners)).collect();
    let entered = (!winners.is_empty()).then(|| {
        replace(nest.clone(), &mut |b, names, stmt| Contest::enter(&contests, b, names, stmt))
    });
    let in_rounds = || contests.iter().filter(|each| each.has_rounds);
    let cleared = in_rounds().next().map(|_| {
        replace(nest.clone(), &mut |b, names, stmt| Contest::clear(&contests, b, names, stmt))
    });
    let end = end.map(|end| End { is_alone: super::search::acts_only_at_end(&nest), ..end });
    retain(&mut nest.body, &mut |stmt| !matches!(stmt, Stmt::Break));
    let main = replace(nest, &mut |b, names, stmt| Contest::obey(&contests, b, names, stmt));
    let stored = cleared.is_some().then(|| main.clone());
    let (totals, main) = with_totals(&slicer, main, Purpose::Main, end)?;
    passes.extend(totals);
    let outputs: Vec<Space> = in_rounds().map(Contest::space).collect();
    for (nest, kept, purpose) in [
        (entered, &winners, Purpose::Winners),
        (stored, &outputs, Purpose::Stores),
        (cleared, &winners, Purpose::Clear),
    ] {
        if let Some(nest) = nest {
            passes.push(with_totals(&slicer, slicer.slice(nest, kept)?, purpose, end)?.1);
        }
    }
    passes.push(main);
    let after_its_copies = |pass| slicer.copying(&pass).into_iter().chain([pass]);
    Ok(passes.into_iter().flat_map(after_its_copies).collect())
}

/// The pass for `nest`, after the one that adds up what it scans, if it scans anything.
fn with_totals(
    slicer: &Slicer,
    nest: Nest,
    purpose: Purpose,
    end: Option<End>,
) -> Result<(Option<Pass>, Pass), Entangled> {
    let Some(totals) = slicer.totals(&nest)? else {
        return Ok((None, Pass { nest, purpose, scanned: None, end }));
    };
    let scanned = outer(&totals.body).cloned();
    // The slice may have added to the tables.
    let mut nest = Nest { body: nest.body, buffers: nest.buffers, ..totals.clone() };
    // It runs in that pass too, whose loads of its copies must not be taken for constants.
    nest.buffers.iter_mut().zip(&totals.buffers).for_each(|(own, its)| own.written |= its.written);
    let totals = Pass { nest: totals, purpose: Purpose::Totals, scanned: None, end };
    Ok((Some(totals), Pass { nest, purpose, scanned, end }))
}

/// Gives `Some` if it has added something in a statement's place.
type Replacement<'a> = &'a mut dyn FnMut(&mut Builder, &mut Renames, &Stmt) -> Option<()>;

/// A pass that changes only some statements.
pub(super) struct Replace<'a>(pub Replacement<'a>);

impl Rewrite for Replace<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if self.0(b, names, stmt).is_none() {
            self.copy(b, names, stmt);
        }
    }
}

fn replace(nest: Nest, replacement: Replacement) -> Nest {
    Replace(replacement).rewrite(nest)
}

/// Gives the outermost loop the body that `fill` makes of its old one. The code around the loop keeps
/// its handles.
pub(super) fn refill(nest: Nest, fill: impl Fn(&mut Builder, &[Stmt])) -> Nest {
    let (mut b, body) = Builder::reopen(nest);
    for mut stmt in body {
        if let Stmt::For(each @ For { role: Role::Axis(0), .. }) = &mut stmt {
            each.body = b.block(|b| fill(b, &each.body));
        }
        b.push(stmt);
    }
    b.finish()
}
