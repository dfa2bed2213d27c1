//! Decides which iteration of a scatter stores to each place: the last that wants to.

use crate::analyse::{Places, Sharing};
use crate::ir::*;

/// A buffer for whose places the iterations compete.
pub(super) struct Contest {
    places: Places,
    pub winners: BufferId,
    /// Where losing is a panic, because the user vouched that nobody would.
    site: Option<SiteId>,
}

impl Contest {
    pub fn all(nest: &mut Nest, sharing: &Sharing) -> Vec<Contest> {
        let contests = sharing.contested.iter().filter_map(|places| {
            let site = match nest.buffers[places.buffer.index()].kind {
                BufferKind::Unique(_, site) => Some(site?),
                _ => None,
            };
            let (of, unit) = (places.buffer, (places.period / places.count) as u32);
            let winners = nest.add_buffer("winners", BufferKind::Winners { of, unit });
            Some(Contest { places: places.clone(), winners, site })
        });
        contests.collect()
    }

    /// The word that holds the winner of the place that `access` is to.
    fn word(&self, b: &mut Builder, access: &Access) -> Access {
        let Places { buffer, period, count, ref changes } = self.places;
        let byte = b.op_by(Op::Add, access.address, access.offset);
        let start = b.param(Param::Start(buffer), Scalar::U32);
        let within = b.op(Op::Sub, &[byte, start]);
        let [element, field] = [Op::Div, Op::Rem].map(|op| b.op_by(op, within, period));
        let own = changes.iter().fold(b.int(Scalar::U32, 0), |earlier, (from, place)| {
            let (is_reached, place) = (b.op_by(Op::Ge, field, *from), b.int(Scalar::U32, *place));
            b.op(Op::Select, &[is_reached, place, earlier])
        });
        let first = b.op_by(Op::Mul, element, count);
        let place = b.op(Op::Add, &[first, own]);
        let address = b.op_by(Op::Mul, place, 4);
        Access { valid: access.valid, ..b.access(Space::Buffer(self.winners), address, 4) }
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
        let contest = all.iter().find(|contest| {
            Space::Buffer(contest.places.buffer) == access.space
                && (stores || contest.site.is_some())
        })?;
        let iteration = b.builtin(Builtin::Iteration);
        Some((contest, access, contest.word(b, &access), b.op_by(Op::Add, iteration, 1)))
    }

    pub fn enter(all: &[Contest], b: &mut Builder, names: &mut Renames, stmt: &Stmt) -> Option<()> {
        let (_, _, word, ticket) = Contest::entry(all, b, names, stmt)?;
        b.atomic(Change::Combine(Op::Max), word, ticket);
        None
    }

    pub fn obey(all: &[Contest], b: &mut Builder, names: &mut Renames, stmt: &Stmt) -> Option<()> {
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
