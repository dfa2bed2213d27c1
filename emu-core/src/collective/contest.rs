//! Decides which iteration of a scatter stores to each place: the last that wants to.
//!
//! A histogram by a comparison of floats has a contest too, which only zeros enter: they alone are
//! equal without being the same.
//!
//! Where an element has several places, their winners would take more than a word for each element.
//! Such a contest is held in *rounds*, each for the window of places that the plan has room for.

use super::passes::outer;
use super::shadow::shadowed;
use super::slice::reread;
use crate::analyse::{Places, Sharing};
use crate::ir::*;

/// A buffer for whose places the iterations compete.
pub(super) struct Contest {
    places: Places,
    pub winners: BufferId,
    /// Where losing is a panic, because the user vouched that nobody would.
    site: Option<SiteId>,
    /// Whether it may be held in rounds.
    pub has_rounds: bool,
    /// Whether places come from atomics, which cannot be run twice. The first to want one gets it.
    pub is_raced: bool,
    /// The index and the start of the outermost loop, whose iterations compete for whole rows.
    outer: [Value; 2],
}

impl Contest {
    pub fn all(nest: &mut Nest, sharing: &Sharing) -> Vec<Contest> {
        // Otherwise a round's stores may need a copy of a slice, which is more than they save.
        let is_plain = !sharing.contested.is_empty()
            && reread(nest).into_iter().all(|id| shadowed(nest, Space::Buffer(id)).is_some());
        let contests = sharing.contested.iter().filter_map(|places| {
            let site = match nest.buffers[places.buffer.index()].kind {
                BufferKind::Unique(_, site) => Some(site?),
                _ => None,
            };
            let (of, unit) = (places.buffer, (places.period / places.count) as u32);
            let winners = nest.add_buffer("winners", BufferKind::Winners { of, unit });
            // A round stores before the loop itself runs, which must not be able to tell.
            let is_read = statements(&nest.body).any(|stmt| match stmt {
                Stmt::Atomic(atomic) => atomic.access.space == Space::Buffer(of),
                _ => nest
                    .access_of(stmt)
                    .is_some_and(|(own, stores)| !stores && own.space == Space::Buffer(of)),
            });
            let is_raced = sharing.raced.contains(&of);
            let has_rounds =
                places.count > 1 && !is_raced && site.is_none() && is_plain && !is_read;
            let outer = outer(&nest.body).map(|each| [each.index, each.start])?;
            Some(Contest { places: places.clone(), winners, site, has_rounds, is_raced, outer })
        });
        contests.collect()
    }

    pub fn space(&self) -> Space {
        Space::Buffer(self.places.buffer)
    }

    /// The period that `access` is to, and the byte of that.
    fn locate(&self, b: &mut Builder, access: &Access) -> [Value; 2] {
        let byte = b.op_by(Op::Add, access.address, access.offset);
        let start = b.param(Param::Start(self.places.buffer), Scalar::U32);
        let within = b.op(Op::Sub, &[byte, start]);
        [Op::Div, Op::Rem].map(|op| b.op_by(op, within, self.places.period))
    }

    /// The word that holds the winner of the place that `access` is to.
    fn word(&self, b: &mut Builder, access: &Access) -> Access {
        let Places { count, ref changes, .. } = self.places;
        let [element, field] = self.locate(b, access);
        let own = changes.iter().fold(b.int(Scalar::U32, 0), |earlier, (from, place)| {
            let (is_reached, place) = (b.op_by(Op::Ge, field, *from), b.int(Scalar::U32, *place));
            b.op(Op::Select, &[is_reached, place, earlier])
        });
        let first = b.op_by(Op::Mul, element, count);
        let (mut place, mut valid) = (b.op(Op::Add, &[first, own]), access.valid);
        if self.has_rounds {
            let [start, len] =
                [Param::Start, Param::Len].map(|p| b.param(p(self.winners), Scalar::U32));
            place = b.op(Op::Sub, &[place, start]);
            let is_inside = b.op(Op::Lt, &[place, len]);
            valid = b.and(valid, is_inside);
        }
        let address = b.op_by(Op::Mul, place, 4);
        Access { valid, ..b.access(Space::Buffer(self.winners), address, 4) }
    }

    /// The contest that `stmt` takes part in, its access, the winner's word, and its own ticket.
    fn entry<'a>(
        all: &'a [Contest],
        b: &mut Builder,
        names: &Renames,
        stmt: &Stmt,
    ) -> Option<(&'a Contest, Access, Access, Value)> {
        let (access, stores, pick) = match stmt {
            Stmt::Atomic(Atomic { change: Change::Combine(op), access, value, .. })
                if op.is_comparison() =>
            {
                (access, true, Some((*op, names.value(*value))))
            }
            _ => b.access_of(stmt).map(|(access, stores)| (access, stores, None))?,
        };
        let access = names.access(access);
        let contest = all.iter().find(|contest| {
            contest.space() == access.space && (stores || contest.site.is_some())
        })?;
        let (mut iteration, mut word) = (b.builtin(Builtin::Iteration), contest.word(b, &access));
        if contest.places.leader.is_some() {
            let bounds = contest.outer.map(|own| b.cast(names.value(own), Scalar::U32));
            iteration = b.op(Op::Sub, &bounds);
        }
        if let Some((_, value)) = pick {
            let is_zero = b.op_by(Op::Eq, value, 0);
            word.valid = b.and(word.valid, is_zero);
        }
        let ticket = match pick {
            Some((Op::Lt | Op::Gt, _)) => b.op(Op::Not, &[iteration]),
            _ => b.op_by(Op::Add, iteration, 1),
        };
        Some((contest, access, word, ticket))
    }

    pub fn enter(all: &[Contest], b: &mut Builder, names: &mut Renames, stmt: &Stmt) -> Option<()> {
        let (contest, access, mut word, ticket) = Contest::entry(all, b, names, stmt)?;
        if let Some(leader) = contest.places.leader {
            let [_, byte] = contest.locate(b, &access);
            let leads = b.op_by(Op::Eq, byte, leader);
            word.valid = b.and(word.valid, leads);
        }
        b.atomic(Change::Combine(Op::Max), word, ticket);
        None
    }

    /// Empties the words that a round has used, for the next.
    pub fn clear(all: &[Contest], b: &mut Builder, names: &mut Renames, stmt: &Stmt) -> Option<()> {
        let (_, _, word, _) = Contest::entry(all, b, names, stmt)?;
        let zero = b.int(Scalar::U32, 0);
        b.atomic(Change::Combine(Op::And), word, zero);
        None
    }

    pub fn obey(all: &[Contest], b: &mut Builder, names: &mut Renames, stmt: &Stmt) -> Option<()> {
        let (contest, access, word, ticket) = Contest::entry(all, b, names, stmt)?;
        let winner = if contest.is_raced {
            let nobody = b.int(Scalar::U32, 0);
            let holder = b.atomic(Change::ReplaceIf(nobody), word, ticket);
            let was_free = b.op(Op::Eq, &[holder, nobody]);
            b.op(Op::Select, &[was_free, ticket, holder])
        } else {
            b.define(Def::Load(word), Scalar::U32)
        };
        let wins = b.op(Op::Eq, &[winner, ticket]);
        match (contest.site, stmt) {
            (None, Stmt::Store(_, value)) => {
                let valid = b.and(word.valid, wins);
                b.store(Access { valid, ..access }, names.value(*value));
                Some(())
            }
            (None, Stmt::Atomic(Atomic { change, value, .. })) => {
                let is_unopposed = b.not(word.valid);
                let may_update = b.op(Op::Or, &[wins, is_unopposed]);
                let valid = b.and(access.valid, may_update);
                b.atomic(*change, Access { valid, ..access }, names.value(*value));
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
