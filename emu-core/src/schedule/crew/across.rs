//! Combines the totals of a workgroup's threads: first within each subgroup, and then, through
//! workgroup memory, with one barrier.

use super::widen::{Widen, workgroup_memory};
use crate::collective::totals::{self, Total};
use crate::ir::*;

/// Every thread reads the total of each subgroup. With more than this, they do better in pairs.
const MAX_SUBGROUPS: u32 = 32;

impl Widen<'_> {
    /// The total of the threads before this one, if it is for a scan, and that of them all.
    pub(super) fn across(
        &mut self,
        b: &mut Builder,
        reduction: &Reduction,
        own: Total,
    ) -> (Total, Total) {
        let (threads, near) = (self.crew.threads, self.crew.subgroup.min(self.crew.threads));
        let subgroups = threads / near;
        if !(2..=MAX_SUBGROUPS).contains(&subgroups) {
            return totals::across(b, reduction, own, 0..threads.ilog2());
        }
        let (neighbours_before, part) = totals::across(b, reduction, own, 0..near.ilog2());
        let (subgroup, place) =
            (b.op_by(Op::Div, self.thread, near), b.op_by(Op::Rem, self.thread, near));
        let columns: Vec<_> = part
            .iter()
            .map(|value| {
                let size = b.ty(*value).bytes().max(4);
                (Space::Buffer(workgroup_memory(b, "totals", (subgroups * size) as usize)), size)
            })
            .collect();
        let cell = |b: &mut Builder, (space, size): (Space, u32), row: Value| {
            let address = b.op_by(Op::Mul, row, size);
            b.access(space, address, size.into())
        };
        self.region(b, None, |_, b| {
            let valid = b.op_by(Op::Eq, place, 0);
            for (column, value) in columns.iter().zip(&part) {
                let access = Access { valid, ..cell(b, *column, subgroup) };
                b.store(access, *value);
            }
        });
        let (mut before, mut all) = (totals::identity(b, reduction), None::<Total>);
        for row in 0..subgroups {
            let row = b.int(Scalar::U32, row);
            let theirs = columns.iter().zip(&part).map(|(column, like)| {
                let access = cell(b, *column, row);
                b.define(Def::Load(access), b.ty(*like))
            });
            let theirs: Total = theirs.collect();
            all = Some(all.map_or(theirs.clone(), |earlier| {
                let is_own = b.op(Op::Eq, &[subgroup, row]);
                before = totals::chosen(b, is_own, &earlier, &before);
                totals::combined(b, reduction, &earlier, &theirs)
            }));
        }
        (
            totals::combined(b, reduction, &before, &neighbours_before),
            all.expect("there are subgroups"),
        )
    }

    /// Whether `own` is true in any thread.
    pub(super) fn any(&mut self, b: &mut Builder, own: Value) -> Value {
        let vars = vec![b.new_var("any".into(), Scalar::Bool, 1)];
        let flags = Reduction {
            combiner: Combiner::Op(Op::Or),
            vars,
            is_scan: false,
            is_ranked: false,
            slot: 0,
            counts: None,
        };
        self.across(b, &flags, vec![own]).1[0]
    }
}
