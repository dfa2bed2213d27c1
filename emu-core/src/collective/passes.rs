//! Splits a loop whose iterations depend on their order into passes that do not.
//!
//! Each earlier pass is a *slice* of the loop: what it takes to compute one thing, with no effects.
//!
//! | For | The earlier pass finds | The loop itself then |
//! |---|---|---|
//! | a scan, or pushes | each workgroup's total | starts each iteration from the total before it |
//! | a search | the first iteration that breaks | runs only as far as that |
//! | a scatter | the last iteration to store to each place | stores only from that one |
//! | `unique`, in debug | the same | checks that it is the only one |

use crate::analyse::Sharing;
use crate::ir::*;
use crate::schedule::prune::{Roots, prune};

/// One run over the iterations.
pub(crate) struct Pass {
    pub nest: Nest,
    pub purpose: Purpose,
    /// The outermost loop's slice that computes what its scans add, if it has scans.
    pub scanned: Option<For>,
    /// The word that holds the complement of the first iteration that breaks.
    pub end: Option<BufferId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Totals,
    Search,
    Winners,
    Main,
}

/// A slice would need something that the same iteration stores first.
#[derive(Debug)]
pub(crate) struct Entangled(pub BufferId);

pub(crate) fn outer(body: &[Stmt]) -> Option<&For> {
    body.iter().find_map(|stmt| {
        if let Stmt::For(each @ For { role: Role::Axis(0), .. }) = stmt { Some(each) } else { None }
    })
}

pub(crate) fn split(mut nest: Nest, sharing: &Sharing) -> Result<Vec<Pass>, Entangled> {
    let Some(each) = outer(&nest.body) else { return Ok(Vec::new()) };
    if let Some(stride) =
        each.reductions.iter().map(|r| r.slot + super::totals::bytes(&nest, r)).max()
    {
        nest.add_buffer("partials", BufferKind::Partials(stride));
    }
    let end = sharing.searches.then(|| nest.add_buffer("search", BufferKind::Tally));
    let contests = Contest::all(&mut nest, sharing);
    let mut nests = Vec::new();
    if let Some(end) = end {
        let marked = replace(nest.clone(), &mut |b, _, stmt| {
            matches!(stmt, Stmt::Break).then(|| note_break(b, end))
        });
        nests.push((slice(marked, &[Space::Buffer(end)])?, Purpose::Search));
    }
    if !contests.is_empty() {
        let marked =
            replace(nest.clone(), &mut |b, names, stmt| Contest::enter(&contests, b, names, stmt));
        let winners: Vec<Space> =
            contests.iter().map(|contest| Space::Buffer(contest.winners)).collect();
        nests.push((slice(marked, &winners)?, Purpose::Winners));
    }
    retain(&mut nest.body, &mut |stmt| !matches!(stmt, Stmt::Break));
    nests.push((
        replace(nest, &mut |b, names, stmt| Contest::obey(&contests, b, names, stmt)),
        Purpose::Main,
    ));

    let mut passes = Vec::new();
    for (number, (nest, purpose)) in nests.iter().enumerate() {
        let totals = totals(nest)?;
        let scanned = totals.as_ref().and_then(|totals| outer(&totals.body)).cloned();
        // The search may need the scans of iterations that turn out never to run.
        let is_stale = *purpose == Purpose::Search
            || nests[..number].iter().all(|earlier| earlier.1 == Purpose::Search);
        if is_stale {
            let source = if *purpose == Purpose::Search {
                totals
            } else {
                self::totals(&nests[nests.len() - 1].0)?
            };
            let end = end.filter(|_| *purpose != Purpose::Search);
            passes.extend(source.map(|nest| Pass {
                nest,
                purpose: Purpose::Totals,
                scanned: None,
                end,
            }));
        }
        passes.push(Pass { nest: nest.clone(), purpose: *purpose, scanned, end });
    }
    Ok(passes)
}

/// The slice that only adds up what `nest` scans, if it scans anything.
fn totals(nest: &Nest) -> Result<Option<Nest>, Entangled> {
    let scans = outer(&nest.body)
        .into_iter()
        .flat_map(|each| &each.reductions)
        .filter(|reduction| reduction.is_scan);
    let vars: Vec<Space> = scans.flat_map(|scan| scan.vars.clone()).map(Space::Var).collect();
    (!vars.is_empty()).then(|| slice(nest.clone(), &vars)).transpose()
}

/// What `nest` does to the `kept` spaces up to the end of its loop, and nothing else. Handles stay.
fn slice(mut nest: Nest, kept: &[Space]) -> Result<Nest, Entangled> {
    let is_outer = |stmt: &Stmt| outer(std::slice::from_ref(stmt)).is_some();
    nest.body.truncate(nest.body.iter().position(is_outer).map_or(0, |at| at + 1));
    let mut stale = Vec::new();
    outer(&nest.body).inspect(|each| stale_loads(&nest, &each.body, &mut Vec::new(), &mut stale));
    retain(&mut nest.body, &mut |stmt| match stmt {
        Stmt::Store(access, _) | Stmt::Atomic(Atomic { access, .. }) => {
            matches!(access.space, Space::Var(_)) || kept.contains(&access.space)
        }
        _ => !matches!(stmt, Stmt::Break),
    });
    let mut nest = prune(nest, Roots::Only(kept));
    // A check is there only to end a loop that would otherwise run on over made-up values.
    if !statements(&nest.body)
        .any(|stmt| stmt.is_loop() && !matches!(stmt, Stmt::For(For { role: Role::Axis(_), .. })))
    {
        retain(&mut nest.body, &mut |stmt| !matches!(stmt, Stmt::Check(_)));
    }
    let is_needed = |value: Value| {
        statements(&nest.body).any(|stmt| matches!(stmt, Stmt::Let(own) if *own == value))
    };
    stale
        .into_iter()
        .find(|(value, _)| is_needed(*value))
        .map_or(Ok(()), |(_, buffer)| Err(Entangled(buffer)))?;
    Ok(nest)
}

/// Finds the loads that may see one of their own iteration's `stores`.
fn stale_loads(
    nest: &Nest,
    block: &[Stmt],
    stores: &mut Vec<Access>,
    stale: &mut Vec<(Value, BufferId)>,
) {
    for stmt in block {
        match (stmt, nest.access_of(stmt)) {
            (Stmt::Store(access, _), _) => stores.push(*access),
            (Stmt::Let(value), Some((access @ Access { space: Space::Buffer(buffer), .. }, _))) => {
                stale.extend(
                    stores
                        .iter()
                        .any(|store| store.may_overlap(access))
                        .then_some((*value, *buffer)),
                );
            }
            (Stmt::Loop(body) | Stmt::For(For { role: Role::Serial, body, .. }), _) => {
                // An address in a loop is a different one at each pass.
                let earlier = statements(body).filter_map(|stmt| {
                    if let Stmt::Store(access, _) = stmt { Some(*access) } else { None }
                });
                stores.extend(earlier.map(|store| Access { address: Value(u32::MAX), ..store }));
            }
            _ => {}
        }
        stmt.blocks().into_iter().for_each(|inner| stale_loads(nest, inner, stores, stale));
    }
}

/// Gives `Some` if it has added something in a statement's place.
type Replacement<'a> = &'a mut dyn FnMut(&mut Builder, &mut Renames, &Stmt) -> Option<()>;

fn replace(nest: Nest, replacement: Replacement) -> Nest {
    struct Replace<'a>(Replacement<'a>);

    impl Rewrite for Replace<'_> {
        fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
            if self.0(b, names, stmt).is_none() {
                self.copy(b, names, stmt);
            }
        }
    }

    Replace(replacement).rewrite(nest)
}

fn note_break(b: &mut Builder, end: BufferId) {
    let (word, iteration) = (b.first_word(end), b.builtin(Builtin::Iteration));
    let complement = b.not(iteration);
    b.atomic(Change::Combine(Op::Max), word, complement);
}

/// A buffer for whose places the iterations compete.
struct Contest {
    buffer: BufferId,
    winners: BufferId,
    unit: u32,
    /// Where losing is a panic, because the user vouched that nobody would.
    site: Option<SiteId>,
}

impl Contest {
    fn all(nest: &mut Nest, sharing: &Sharing) -> Vec<Contest> {
        let contests = sharing.scatters.iter().chain(&sharing.vouched).filter_map(|buffer| {
            let (elements, site) = match nest.buffers[buffer.index()].kind {
                BufferKind::Argument(elements) => (elements, None),
                BufferKind::Unique(elements, site) => (elements, Some(site?)),
                _ => return None,
            };
            let unit = Contest::unit(nest, *buffer, elements)?;
            let winners = nest.add_buffer("winners", BufferKind::Winners { of: *buffer, unit });
            Some(Contest { buffer: *buffer, winners, unit, site })
        });
        contests.collect()
    }

    /// One winner does for an element if every store is of a whole one.
    fn unit(nest: &Nest, buffer: BufferId, elements: Elements) -> Option<u32> {
        let own = |block: &[Stmt]| -> Vec<(Access, bool)> {
            let accesses = block.iter().filter_map(|stmt| nest.access_of(stmt));
            accesses
                .filter(|(access, _)| access.space == Space::Buffer(buffer))
                .map(|(a, stores)| (*a, stores))
                .collect()
        };
        let blocks: Vec<_> = statements(&nest.body).flat_map(Stmt::blocks).map(own).collect();
        let mut runs = blocks.iter().flat_map(|block| {
            block.chunk_by(|a, b| {
                (a.0.address, a.0.valid, a.1) == (b.0.address, b.0.valid, b.1)
                    && a.0.offset < b.0.offset
            })
        });
        let element = |access: &Access| i64::from(access.offset).div_euclid(elements.bytes as i64);
        let is_whole = runs.all(|run| {
            run.len() == elements.scalars
                && run[0].1
                && element(&run[0].0) == element(&run[run.len() - 1].0)
        });
        let least = blocks.iter().flatten().map(|(access, _)| access.size).min()?;
        Some(if is_whole { elements.bytes } else { least } as u32)
    }

    /// The contest that `stmt` takes part in, its access, the winner's word, and its own ticket.
    fn entry<'a>(
        all: &'a [Contest],
        b: &mut Builder,
        names: &Renames,
        stmt: &Stmt,
    ) -> Option<(&'a Contest, Access, Access, Value)> {
        let (access, stores) =
            b.access_of(stmt).map(|(access, stores)| (names.access(access), stores))?;
        let contest = all
            .iter()
            .find(|c| Space::Buffer(c.buffer) == access.space && (stores || c.site.is_some()))?;
        let (byte, start) = (
            b.op_by(Op::Add, access.address, access.offset),
            b.param(Param::Start(contest.buffer), Scalar::U32),
        );
        let within = b.op(Op::Sub, &[byte, start]);
        let place = b.op_by(Op::Div, within, contest.unit);
        let (address, iteration) = (b.op_by(Op::Mul, place, 4), b.builtin(Builtin::Iteration));
        let word =
            Access { valid: access.valid, ..b.access(Space::Buffer(contest.winners), address, 4) };
        Some((contest, access, word, b.op_by(Op::Add, iteration, 1)))
    }

    fn enter(all: &[Contest], b: &mut Builder, names: &mut Renames, stmt: &Stmt) -> Option<()> {
        let (_, _, word, ticket) = Contest::entry(all, b, names, stmt)?;
        b.atomic(Change::Combine(Op::Max), word, ticket);
        None
    }

    fn obey(all: &[Contest], b: &mut Builder, names: &mut Renames, stmt: &Stmt) -> Option<()> {
        let (contest, access, word, ticket) = Contest::entry(all, b, names, stmt)?;
        let winner = b.define(Def::Load(word), Scalar::U32);
        let wins = b.op(Op::Eq, &[winner, ticket]);
        match (contest.site, stmt) {
            (None, Stmt::Store(_, value)) => {
                let valid = b.and(access.valid, wins);
                b.store(Access { valid, ..access }, names.value(*value));
                Some(())
            }
            (site, _) => {
                let (is_void, position) = (b.not(access.valid), b.position(0));
                let ok = b.op(Op::Or, &[wins, is_void]);
                b.check(Check { ok, site: site?, shown: Vec::new(), position, prints: false });
                None
            }
        }
    }
}
