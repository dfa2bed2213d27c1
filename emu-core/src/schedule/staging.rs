//! Stages in workgroup memory what an inner loop loads for many of a tile's iterations.
//!
//! The loop runs in chunks. While the threads compute one chunk from a table in workgroup memory,
//! together they fetch the next into a second table, so a chunk costs one barrier.

use super::Staging;
use super::jam::Extent;
use super::speculate::{LANES, can_speculate};
use crate::ir::*;
use std::collections::HashSet;

/// Keeps the rows of a table on different memory banks, and aligned for quads.
const PADDING: u32 = 16;
/// Up to chunks this deep, the passes after the last run one by one.
const MAX_ROLLED: u32 = 32;

/// One workgroup's tile.
pub(super) struct Tile<'a> {
    pub extents: &'a [Extent],
    pub threads: u32,
    /// Whether all its iterations exist.
    pub is_whole: bool,
}

/// Loads that share a base address, which moves with the loop and with at most one tiled axis. A
/// table has a row for each pass of the loop, and in that a record for each place along the axis.
struct Table<'a> {
    fields: Vec<(Value, Access)>,
    axis: Option<&'a Extent>,
    /// Whether neighbours in memory are passes of the loop, rather than places along the axis.
    follows_loop: bool,
}

/// `body`, which is one iteration, with its loops staged. `None` if none has anything to stage.
/// Its tables are the buffers from number `next` on, which are added if they do not exist yet.
pub(super) fn stage(
    b: &mut Builder,
    tile: &Tile,
    staging: Staging,
    body: &[Stmt],
    mut next: usize,
) -> Option<Block> {
    let (mut room, mut is_staged) = (staging.bytes, false);
    let block = b.block(|b| {
        let names = &mut Renames::default();
        for stmt in body {
            let tables = if let Stmt::For(each) = stmt { tile.tables(b, each) } else { Vec::new() };
            let bytes_a_pass = 2 * tables.iter().map(Table::row_bytes).sum::<u32>();
            match (stmt, room.checked_div(bytes_a_pass).and_then(u32::checked_ilog2)) {
                (Stmt::For(each), Some(most)) => {
                    let depth = staging.depth.min(1 << most);
                    (room, is_staged) = (room - depth * bytes_a_pass, true);
                    let tables = tables.into_iter().map(|table| {
                        let bytes = (2 * depth * table.row_bytes()).next_multiple_of(16);
                        if next == b.buffers.len() {
                            b.add_buffer("staged", BufferKind::Workgroup(bytes));
                        }
                        next += 1;
                        (table, BufferId::new(next - 1))
                    });
                    let tables = tables.collect();
                    Chunks { tile, each, tables, depth, unroll: staging.unroll.min(depth) }
                        .run(b, names);
                }
                _ => ().copy(b, names, stmt),
            }
        }
    });
    is_staged.then_some(block)
}

impl<'a> Tile<'a> {
    /// Empty unless every thread makes the same passes of `each`, as the barriers need.
    fn tables(&self, nest: &Nest, each: &For) -> Vec<Table<'a>> {
        let mut tables: Vec<Table> = Vec::new();
        if each.inclusive
            || nest.ty(each.index).is_wide()
            || !nest.has_fixed_bounds(each)
            || !escapes(&each.body).is_empty()
        {
            return tables;
        }
        let tiled = || self.extents.iter().filter(|extent| extent.tiling.tile() > 1);
        for stmt in &each.body {
            let (Stmt::Let(value), Some((access, _))) = (stmt, nest.access_of(stmt)) else {
                continue;
            };
            let Some(inputs) = nest.inputs(access.address) else { continue };
            let is_known = |input: &Value| {
                *input == each.index || self.extents.iter().any(|extent| extent.ordinal == *input)
            };
            let axes: Vec<&Extent> =
                tiled().filter(|extent| inputs.contains(&extent.ordinal)).collect();
            let is_shared = inputs.contains(&each.index)
                && inputs.iter().all(is_known)
                && axes.len() < tiled().count().min(2);
            let is_plain = matches!(access.space, Space::Buffer(_))
                && access.size >= 4
                && nest.is_true(access.valid);
            if !(is_shared && is_plain && nest.is_read_only(access.space)) {
                continue;
            }
            let base = |access: &Access| (access.space, access.address);
            match tables.iter_mut().find(|table| base(&table.fields[0].1) == base(access)) {
                Some(table) => table.fields.push((*value, *access)),
                None => {
                    let follows_loop = axes.is_empty()
                        || stride(nest, access.address, each.index)
                            .is_some_and(|bytes| bytes.abs() <= 64);
                    tables.push(Table {
                        fields: vec![(*value, *access)],
                        axis: axes.first().copied(),
                        follows_loop,
                    });
                }
            }
        }
        tables.iter_mut().for_each(|table| table.fields.sort_by_key(|(_, access)| access.offset));
        tables
    }
}

/// How far `value` moves when `index` moves by one, if that is a constant.
fn stride(nest: &Nest, value: Value, index: Value) -> Option<i32> {
    let of = |operand: Value| stride(nest, operand, index);
    let scaled = |x: Value, by: Value| Some(of(x)?.wrapping_mul(nest.number(by)? as i32));
    match nest.def(value) {
        _ if value == index => Some(1),
        _ if !nest.inputs(value)?.contains(&index) => Some(0),
        Def::Op(Op::Cast(_), only) => of(only[0]),
        Def::Op(Op::Add, both) => Some(of(both[0])?.wrapping_add(of(both[1])?)),
        Def::Op(Op::Mul, both) => scaled(both[0], both[1]).or_else(|| scaled(both[1], both[0])),
        _ => None,
    }
}

impl Table<'_> {
    fn record_bytes(&self) -> u32 {
        self.fields.iter().map(|(_, access)| access.size as u32).sum()
    }

    fn places(&self) -> u32 {
        self.axis.map_or(1, |axis| axis.tiling.tile())
    }

    fn row_bytes(&self) -> u32 {
        self.places() * self.record_bytes() + self.axis.map_or(0, |_| PADDING)
    }

    /// Where each field lies in the record at a row and a place.
    fn record(&self, b: &mut Builder, buffer: BufferId, row: Value, place: Value) -> Vec<Access> {
        let (row, place) =
            (b.op_by(Op::Mul, row, self.row_bytes()), b.op_by(Op::Mul, place, self.record_bytes()));
        let address = b.op(Op::Add, &[row, place]);
        let first = b.access(Space::Buffer(buffer), address, 0);
        let fields = self.fields.iter().scan(0, |offset, (_, Access { size, .. })| {
            *offset += *size as i32;
            Some(Access { offset: *offset - *size as i32, size: *size, ..first })
        });
        fields.collect()
    }
}

/// One loop that is being staged.
struct Chunks<'a> {
    tile: &'a Tile<'a>,
    each: &'a For,
    tables: Vec<(Table<'a>, BufferId)>,
    depth: u32,
    unroll: u32,
}

impl Chunks<'_> {
    fn run(&self, b: &mut Builder, names: &mut Renames) {
        let [start, end] = [self.each.start, self.each.end].map(|bound| names.value(bound));
        let (last, first) = (b.op(Op::Max, &[start, end]), b.cast(start, Scalar::U32));
        let last = b.cast(last, Scalar::U32);
        let passes = b.op(Op::Sub, &[last, first]);
        let (chunks, zero) = (b.op_by(Op::Div, passes, self.depth), b.int(Scalar::U32, 0));
        let has_chunks = b.op_by(Op::Ne, chunks, 0);
        b.when(has_chunks, |b| {
            let stores = self.fetch(b, first, zero);
            publish(b, stores);
            b.count_to(chunks, |b, chunk| {
                let (next, last) = (b.op_by(Op::Add, chunk, 1), b.op_by(Op::Sub, chunks, 1));
                // The last chunk fetches itself again, into the table that nothing will read.
                let fetched = b.op(Op::Min, &[next, last]);
                let (index, row) = (self.first_index(b, first, fetched), self.first_row(b, next));
                let stores = self.fetch(b, index, row);
                let (index, row) = (self.first_index(b, first, chunk), self.first_row(b, chunk));
                let turns = b.int(Scalar::U32, self.depth / self.unroll);
                self.compute(b, names, turns, index, Some(row));
                publish(b, stores);
            });
        });
        let mut rest = self.first_index(b, first, chunks);
        // After a deep chunk, much can be left.
        if self.unroll > 1 && self.depth > MAX_ROLLED {
            let left = b.op(Op::Sub, &[last, rest]);
            let turns = b.op_by(Op::Div, left, self.unroll);
            self.compute(b, names, turns, rest, None);
            let done = b.op_by(Op::Mul, turns, self.unroll);
            rest = b.op(Op::Add, &[rest, done]);
        }
        let rest = For { start: b.cast(rest, b.ty(start)), ..self.each.clone() };
        ().copy(b, names, &Stmt::For(rest));
    }

    fn first_index(&self, b: &mut Builder, first: Value, chunk: Value) -> Value {
        let passed = b.op_by(Op::Mul, chunk, self.depth);
        b.op(Op::Add, &[first, passed])
    }

    fn first_row(&self, b: &mut Builder, chunk: Value) -> Value {
        let half = b.op_by(Op::And, chunk, 1);
        b.op_by(Op::Mul, half, self.depth)
    }

    /// Loads this thread's share of the chunk that starts at `index`, for the rows from `row` on.
    fn fetch(&self, b: &mut Builder, index: Value, row: Value) -> Vec<(Access, Value)> {
        let (mut stores, thread, threads) =
            (Vec::new(), b.builtin(Builtin::Thread), self.tile.threads);
        for (table, buffer) in &self.tables {
            // Threads take runs of neighbours in memory, in turn. Spare ones repeat another's run.
            let (count, width) = (
                self.depth * table.places(),
                if table.follows_loop { self.depth } else { table.places() },
            );
            let run = 1 << (16 / table.record_bytes()).max(1).ilog2().min(width.trailing_zeros());
            for (turn, step) in (0..(count / run).div_ceil(threads))
                .flat_map(|turn| (0..run).map(move |step| (turn, step)))
            {
                let number = b.op_by(Op::Add, thread, turn * threads);
                let number = b.op_by(Op::Rem, number, count / run);
                let (across, along) =
                    (b.op_by(Op::Div, number, width / run), b.op_by(Op::Rem, number, width / run));
                let along = b.op_by(Op::Mul, along, run);
                let along = b.op_by(Op::Add, along, step);
                let (pass, place) =
                    if table.follows_loop { (along, across) } else { (across, along) };
                let (index, row) = (b.op(Op::Add, &[index, pass]), b.op(Op::Add, &[row, pass]));
                let address = self.address(b, table, index, place);
                for ((value, source), slot) in
                    table.fields.iter().zip(table.record(b, *buffer, row, place))
                {
                    stores.push((
                        slot,
                        b.define(Def::Load(Access { address, ..*source }), b.ty(*value)),
                    ));
                }
            }
        }
        stores
    }

    /// The base that a table's loads have at a pass of the loop and a place along its axis.
    fn address(&self, b: &mut Builder, table: &Table, index: Value, place: Value) -> Value {
        let mut names = Renames::default();
        names.values.insert(self.each.index, b.cast(index, b.ty(self.each.index)));
        for extent in self.tile.extents {
            let mut ordinal = extent.origin;
            if table.axis.is_some_and(|axis| axis.ordinal == extent.ordinal) {
                let place = b.cast(place, b.ty(ordinal));
                ordinal = b.op(Op::Add, &[ordinal, place]);
            }
            if !self.tile.is_whole {
                let last = b.op_by(Op::Sub, extent.count, 1);
                ordinal = b.op(Op::Min, &[ordinal, last]);
            }
            names.values.insert(extent.ordinal, ordinal);
        }
        names.recompute(b, table.fields[0].1.address)
    }

    /// Runs `turns` of unrolled passes from `index` on, which lies at `row` of the tables if it is staged.
    fn compute(
        &self,
        b: &mut Builder,
        names: &Renames,
        turns: Value,
        index: Value,
        row: Option<Value>,
    ) {
        let (early, late) = self.independent(b);
        b.count_to(turns, |b, turn| {
            let passes = (0..self.unroll).map(|step| {
                let pass = b.op_by(Op::Mul, turn, self.unroll);
                let pass = b.op_by(Op::Add, pass, step);
                let (index, row, mut names) = (
                    b.op(Op::Add, &[index, pass]),
                    row.map(|row| b.op(Op::Add, &[row, pass])),
                    names.clone(),
                );
                names.values.insert(self.each.index, b.cast(index, b.ty(self.each.index)));
                (names, row.map_or(Vec::new(), |row| self.slots(b, row)))
            });
            let run = |b: &mut Builder,
                       stmt: &Stmt,
                       (names, slots): &mut (Renames, Vec<(Value, Access)>)| {
                match slots.iter().find(|(value, _)| matches!(stmt, Stmt::Let(own) if own == value))
                {
                    Some((value, slot)) => names.redefine(b, *value, Def::Load(*slot)),
                    None => ().copy(b, names, stmt),
                }
            };
            for group in passes.collect::<Vec<_>>().chunks_mut(LANES) {
                early.iter().for_each(|stmt| group.iter_mut().for_each(|pass| run(b, stmt, pass)));
                group.iter_mut().for_each(|pass| late.iter().for_each(|stmt| run(b, stmt, pass)));
            }
        });
    }

    /// The statements that several passes should run side by side, and the others. That lets them
    /// share the branches of accurate float functions.
    fn independent(&self, nest: &Nest) -> (Vec<&Stmt>, Vec<&Stmt>) {
        let (is_wanted, mut carried) = (can_speculate(nest, &self.each.body), HashSet::new());
        self.each.body.iter().partition(|stmt| {
            let (Stmt::Let(value) | Stmt::Atomic(Atomic { old: value, .. })) = **stmt else {
                return false;
            };
            let is_pure = match nest.def(value) {
                Def::Load(access) => nest.is_read_only(access.space),
                def => matches!(def, Def::Op(..)),
            };
            let is_free =
                is_wanted && is_pure && !nest.reads(stmt).iter().any(|read| carried.contains(read));
            carried.extend((!is_free).then_some(value));
            is_free
        })
    }

    /// Each staged load, and where its value is at a `row` of the tables.
    fn slots(&self, b: &mut Builder, row: Value) -> Vec<(Value, Access)> {
        let slots = self.tables.iter().flat_map(|(table, buffer)| {
            let zero = b.int(Scalar::U32, 0);
            let place = table.axis.map_or(zero, |axis| b.op(Op::Sub, &[axis.ordinal, axis.origin]));
            let place = b.cast(place, Scalar::U32);
            table.fields.iter().map(|field| field.0).zip(table.record(b, *buffer, row, place))
        });
        slots.collect()
    }
}

fn publish(b: &mut Builder, stores: Vec<(Access, Value)>) {
    stores.into_iter().for_each(|(slot, value)| b.store(slot, value));
    b.push(Stmt::Barrier);
}
