//! Turns a pass over the iterations into the code of one thread of a dispatch.

use super::grid::{Grid, Layout};
use super::jam::Lanes;
use super::{Scheduled, Sweep};
use crate::collective::passes::{Pass, Purpose, outer};
use crate::collective::totals::{self, Total};
use crate::ir::*;

/// A pass's nest is what comes before its loop, the loop, and what stores its totals. Unless one
/// workgroup does it all, that last part becomes a second kernel.
pub(super) fn distribute(pass: Pass, layout: Layout) -> Vec<Scheduled> {
    let schedule = layout.schedule;
    let Pass { nest, purpose, scanned, end } = pass;
    let Some(at) = nest.body.iter().position(|stmt| outer(std::slice::from_ref(stmt)).is_some())
    else {
        return Vec::new();
    };
    let partials = nest
        .buffers
        .iter()
        .position(|buffer| matches!(buffer.kind, BufferKind::Partials(_)))
        .map(BufferId::new);
    let (mut b, body) = Builder::reopen(nest);
    let (before, Stmt::For(each), after) = (&body[..at], &body[at], &body[at + 1..]) else {
        unreachable!("it is a loop")
    };
    let is_scan = |reduction: &Reduction| reduction.is_scan && purpose != Purpose::Totals;
    let (scans, others): (Vec<_>, Vec<_>) = each.reductions.iter().cloned().partition(is_scan);
    let (threads, partials) =
        (schedule.threads(), || partials.expect("a loop with reductions has them"));

    b.extend(before.to_vec());
    let workgroup = b.builtin(Builtin::Workgroup);
    for scan in &scans {
        let earlier = totals::gather(&mut b, partials(), scan, workgroup, threads);
        totals::extend(&mut b, scan, &earlier);
    }
    let grid = Grid::new(&mut b, layout, end, purpose == Purpose::Search);
    let totals =
        Sweeper { grid, scans: &scans, threads }.run(&mut b, each, scanned.as_ref(), &others);
    let waits = |stmt: &Stmt| match b.access_of(stmt).map(|(access, _)| access.space) {
        Some(Space::Buffer(id)) => {
            matches!(b.buffers[id.index()].kind, BufferKind::Tally | BufferKind::Carries)
        }
        _ => false,
    };
    let is_alone = schedule.sweep == Sweep::Strided(1)
        && purpose == Purpose::Main
        && !statements(after).any(waits);
    in_first_thread(&mut b, |b, names| {
        for (reduction, total) in others.iter().zip(&totals) {
            if is_alone {
                totals::extend(b, reduction, total)
            } else {
                totals::leave(b, partials(), reduction, total)
            }
        }
        ().statements(b, names, if is_alone { after } else { &[] });
    });
    let first = Scheduled { nest: b.finish(), threads, purpose: Some(purpose) };
    if is_alone || after.is_empty() {
        return vec![first];
    }

    let (mut b, _) = Builder::reopen(first.nest.clone());
    b.extend(before.to_vec());
    let (workgroups, threads) = (b.param(Param::Workgroups, Scalar::U32), FINISHING_THREADS);
    for reduction in &each.reductions {
        let all = totals::gather(&mut b, partials(), reduction, workgroups, threads);
        totals::extend(&mut b, reduction, &all);
    }
    in_first_thread(&mut b, |b, names| ().statements(b, names, after));
    vec![first, Scheduled { nest: b.finish(), threads, purpose: None }]
}

/// Every device has workgroups of this size.
const FINISHING_THREADS: u32 = 256;

/// Runs what `fill` adds once in the workgroup, as if after every iteration.
fn in_first_thread(b: &mut Builder, fill: impl FnOnce(&mut Builder, &mut Renames)) {
    let (mut names, thread) = (Renames::default(), b.builtin(Builtin::Thread));
    names.go_last(b);
    let is_first = b.op_by(Op::Eq, thread, 0);
    b.when(is_first, |b| fill(b, &mut names));
}

struct Sweeper<'a> {
    grid: Grid<'a>,
    /// Their own variables hold the total of all the iterations before the current tile.
    scans: &'a [Reduction],
    threads: u32,
}

impl Sweeper<'_> {
    /// Runs the workgroup's tiles, and gives its total for each of `reductions`.
    fn run(
        &mut self,
        b: &mut Builder,
        each: &For,
        scanned: Option<&For>,
        reductions: &[Reduction],
    ) -> Vec<Total> {
        let (body, scanned) =
            (self.grid.body(b, each), scanned.map(|slice| self.grid.body(b, slice)));
        let (unordered, ordered): (Vec<_>, Vec<_>) =
            reductions.iter().cloned().partition(|each| each.combiner.is_commutative());
        // Threads keep commutative totals across tiles. The others are combined after each tile.
        let lasting = Lanes::new(&Renames::default(), self.grid.lanes()).with_own(b, &unordered);
        let so_far: Vec<Reduction> =
            ordered.iter().map(|reduction| totals::fresh(b, reduction)).collect();
        let bits = 0..self.threads.ilog2();
        self.grid.sweep(
            b,
            reductions.iter().chain(self.scans).any(Reduction::is_ordered),
            |b, tile| {
                let mut lanes = lasting.with_own(b, &ordered);
                if let Some(scanned) = &scanned {
                    lanes = self.scan(b, tile, scanned, &lanes);
                }
                self.grid.run(b, tile, &lanes, &body, reductions);
                for (reduction, so_far) in ordered.iter().zip(&so_far) {
                    let own = lanes.total(b, reduction);
                    let (_, tile) = totals::across(b, reduction, own, bits.clone());
                    totals::extend(b, so_far, &tile);
                }
            },
        );
        let totals = reductions.iter().map(|reduction| {
            match so_far.iter().find(|own| own.slot == reduction.slot) {
                Some(so_far) => totals::read(b, so_far),
                None => {
                    let own = lasting.total(b, reduction);
                    totals::across(b, reduction, own, bits.clone()).1
                }
            }
        });
        totals.collect()
    }

    /// Gives `lanes` variables that hold each scan's value just before their iterations.
    fn scan(&self, b: &mut Builder, tile: Value, scanned: &[Stmt], lanes: &Lanes) -> Lanes {
        let lanes = lanes.with_own(b, self.scans);
        self.grid.run(b, tile, &lanes, scanned, &[]);
        for scan in self.scans {
            let (own, earlier_tiles) = (lanes.total(b, scan), totals::read(b, scan));
            let (earlier_threads, whole) = totals::across(b, scan, own, 0..self.threads.ilog2());
            let mut running = totals::combined(b, scan, &earlier_tiles, &earlier_threads);
            for copy in lanes.copies(scan) {
                let added = totals::read(b, &copy);
                totals::write(b, &copy, &running);
                running = totals::combined(b, scan, &running, &added);
            }
            totals::extend(b, scan, &whole);
        }
        lanes
    }
}
