//! Moves a tile's data through workgroup memory where neighbouring threads would access it far apart.
//!
//! Each place along the major axis has a *row*: one stretch of a buffer, such as a struct in an
//! array of them or a line of a matrix that is transposed. The threads copy all the tile's rows in
//! together, word by neighbouring word, and back again if they have changed.

use super::Schedule;
use super::jam::Extent;
use crate::analyse::{Survey, Traffic};
use crate::ir::*;
use std::ops::Range;

/// Up to this stride, neighbouring threads' accesses merge.
const DENSE: i128 = 16;
/// The copy of each word is written out.
const MAX_BYTES_A_THREAD: u32 = 192;
const WORD: i128 = 4;

/// One buffer's rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rows {
    buffer: BufferId,
    words: u32,
    paths: Vec<Path>,
    is_fetched: bool,
    pub is_stored: bool,
    /// The first of its [`Param::Planned`]: the address of the first row, then each axis's stride.
    planned: u16,
}

/// How an access moves through its row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Path {
    access: Access,
    first: u32,
    /// The loops that move it, and by how many bytes.
    moves: Vec<(Value, u32)>,
}

/// The buffers with an `extent` that can go this way within `room` bytes. Adds their numbers to `planned`.
pub(crate) fn find(
    nest: &Nest,
    survey: &Survey,
    schedule: &Schedule,
    extent: &dyn Fn(BufferId) -> Option<Range<u64>>,
    mut room: u32,
    planned: &mut Vec<u64>,
) -> Vec<Rows> {
    let mut all = Vec::new();
    for buffer in (0..nest.buffers.len()).map(BufferId::new) {
        let traffic: Vec<&Traffic> =
            survey.traffic.iter().filter(|own| own.buffer == buffer).collect();
        if let BufferKind::Argument(_) = nest.buffers[buffer.index()].kind
            && let Some(extent) = extent(buffer)
            && let Some((rows, numbers)) = Rows::of(nest, survey, schedule, &traffic, extent)
            && rows.bytes(schedule) <= MAX_BYTES_A_THREAD * schedule.threads()
            && let Some(left) = room.checked_sub(rows.bytes(schedule))
        {
            all.push(Rows { planned: planned.len() as u16, ..rows });
            planned.extend(numbers.into_iter().map(|number| number as u64));
            room = left;
        }
    }
    all
}

impl Rows {
    fn of(
        nest: &Nest,
        survey: &Survey,
        schedule: &Schedule,
        traffic: &[&Traffic],
        extent: Range<u64>,
    ) -> Option<(Rows, Vec<i128>)> {
        let strides = |own: &Traffic| {
            survey.axes.iter().map(|axis| own.stride(axis.index)).collect::<Option<Vec<_>>>()
        };
        let (common, low) =
            (strides(traffic.first()?)?, traffic.iter().map(|own| own.first).min()?);
        (common[schedule.major] > DENSE).then_some(())?;
        let (mut bytes, mut paths) = (0, Vec::new());
        for own in traffic {
            let is_regular = own.is_linear && own.first % WORD == 0 && own.size as i128 % WORD == 0;
            (is_regular && strides(own)? == common && !survey.axes[0].sharing.covers(&own.access))
                .then_some(())?;
            let (mut end, mut moves) = (own.first - low + i128::from(own.size), Vec::new());
            for step in &own.steps {
                let stride = step.stride.filter(|stride| *stride >= 0 && stride % WORD == 0)?;
                let places = match survey.axes.iter().position(|axis| axis.index == step.index) {
                    Some(axis) if axis == schedule.major => 1,
                    Some(axis) => schedule.axes[axis].tile().into(),
                    None => step.trips,
                };
                if places > 1 && stride > 0 {
                    end = end.saturating_add(stride.saturating_mul(i128::from(places) - 1));
                    moves.push((step.index, u32::try_from(stride).ok()?));
                }
            }
            bytes = bytes.max(end);
            paths.push(Path {
                access: own.access,
                first: u16::try_from(own.first - low).ok()?.into(),
                moves,
            });
        }
        let words = u16::try_from(bytes / WORD).ok()?.into();
        let is_stored = traffic.iter().any(|own| own.stores);
        if is_stored {
            // A row goes back whole, so it must be one iteration's own.
            let mut axes: Vec<usize> = (0..common.len()).collect();
            axes.sort_by_key(|axis| common[*axis]);
            let size = axes.into_iter().try_fold(bytes, |size, axis| {
                let is_alone = axis == schedule.major || schedule.axes[axis].tile() == 1;
                (is_alone && size <= common[axis])
                    .then(|| size + common[axis] * (i128::from(survey.axes[axis].trips) - 1))
            })?;
            (low >= extent.start.into() && low + size <= extent.end.into()).then_some(())?;
        }
        let certain = survey.certain_stores(nest);
        let is_set = |byte: i128| {
            traffic.iter().any(|own| {
                certain.contains(&own.access)
                    && (own.first..own.first + i128::from(own.size)).contains(&byte)
            })
        };
        let is_fetched = traffic.iter().any(|own| !own.stores)
            || !(low..low + bytes).step_by(WORD as usize).all(is_set);
        Some((
            Rows { buffer: traffic[0].buffer, words, paths, is_fetched, is_stored, planned: 0 },
            [vec![low], common].concat(),
        ))
    }

    /// An odd number of words puts a column of the rows on different memory banks.
    fn pitch(&self) -> u32 {
        (self.words | 1) * WORD as u32
    }

    pub fn bytes(&self, schedule: &Schedule) -> u32 {
        self.pitch().saturating_mul(schedule.axes[schedule.major].tile()).saturating_add(15) & !15
    }

    /// Adds the workgroup memory, and makes the accesses go there. Handles stay.
    pub fn redirect(&self, nest: Nest, axes: &[Value], schedule: &Schedule) -> (Nest, BufferId) {
        let (mut b, body) = Builder::reopen(nest);
        let name = format!("{}_rows", b.buffers[self.buffer.index()].name);
        let table = b.add_buffer(&name, BufferKind::Workgroup(self.bytes(schedule)));
        let starts = statements(&body).filter_map(|stmt| {
            if let Stmt::For(each) = stmt { Some((each.index, each.start)) } else { None }
        });
        let starts: std::collections::HashMap<Value, Value> = starts.collect();
        b.redirect(body, &mut |b, access| {
            let Path { first, moves, .. } = self.paths.iter().find(|own| own.access == *access)?;
            let moves = moves.iter().copied().chain([(axes[schedule.major], self.pitch())]);
            let first = b.int(Scalar::U32, *first);
            let address = moves.fold(first, |address, (index, bytes)| {
                let count = match axes.iter().position(|axis| *axis == index) {
                    Some(axis) => b.builtin(Builtin::Place(axis as u8)),
                    None => {
                        let both = [index, starts[&index]].map(|value| b.cast(value, Scalar::U32));
                        b.op(Op::Sub, &both)
                    }
                };
                let moved = b.op_by(Op::Mul, count, bytes);
                b.op(Op::Add, &[address, moved])
            });
            Some(b.access(Space::Buffer(table), address, access.size))
        });
        (b.finish(), table)
    }

    /// Copies the tile's rows into `table`, if they are needed there.
    pub(super) fn fetch(
        &self,
        b: &mut Builder,
        table: BufferId,
        extents: &[Extent],
        schedule: &Schedule,
    ) {
        b.buffers[table.index()].written = true;
        if self.is_fetched {
            let unsure = b.bool(false);
            let words = self.words(b, table, extents, schedule).into_iter();
            let words = words.map(|(word, slot)| {
                (slot, b.define(Def::Load(Access { valid: unsure, ..word }), Scalar::U32))
            });
            words.collect::<Vec<_>>().into_iter().for_each(|(slot, word)| b.store(slot, word));
        }
    }

    /// Copies them back.
    pub(super) fn store(
        &self,
        b: &mut Builder,
        table: BufferId,
        extents: &[Extent],
        schedule: &Schedule,
    ) {
        b.buffers[self.buffer.index()].written = true;
        for (word, slot) in self.words(b, table, extents, schedule) {
            let bits = b.define(Def::Load(slot), Scalar::U32);
            b.store(word, bits);
        }
    }

    /// This thread's share of the words, in the buffer and in `table`.
    fn words(
        &self,
        b: &mut Builder,
        table: BufferId,
        extents: &[Extent],
        schedule: &Schedule,
    ) -> Vec<(Access, Access)> {
        let planned = |b: &mut Builder, k: usize| {
            b.param(Param::Planned(self.planned + k as u16), Scalar::U32)
        };
        let (count, thread) =
            (self.words * extents[schedule.major].tiling.tile(), b.builtin(Builtin::Thread));
        let turns = (0..count).step_by(schedule.threads() as usize).map(|first| {
            let (number, mut valid) = (b.op_by(Op::Add, thread, first), b.bool(true));
            let (mut row, column) = match schedule.threads() % self.words {
                0 => {
                    let row = b.op_by(Op::Div, thread, self.words);
                    (
                        b.op_by(Op::Add, row, first / self.words),
                        b.op_by(Op::Rem, thread, self.words),
                    )
                }
                _ => (b.op_by(Op::Div, number, self.words), b.op_by(Op::Rem, number, self.words)),
            };
            // Spare threads repeat the last row.
            if first + schedule.threads() > count {
                row = b.op_by(Op::Min, row, count / self.words - 1);
            }
            let (byte, line) =
                (b.op_by(Op::Mul, column, WORD), b.op_by(Op::Mul, row, self.pitch()));
            let (slot, origin) = (b.op(Op::Add, &[line, byte]), planned(b, 0));
            let slot = b.access(Space::Buffer(table), slot, WORD as u64);
            let mut address = b.op(Op::Add, &[origin, byte]);
            for (axis, extent) in extents.iter().enumerate() {
                let mut ordinal = extent.origin;
                if axis == schedule.major {
                    let row = b.cast(row, b.ty(ordinal));
                    ordinal = b.op(Op::Add, &[ordinal, row]);
                }
                let (exists, stride) =
                    (b.op(Op::Lt, &[ordinal, extent.count]), planned(b, 1 + axis));
                let ordinal = b.cast(ordinal, Scalar::U32);
                let moved = b.op(Op::Mul, &[ordinal, stride]);
                (address, valid) = (b.op(Op::Add, &[address, moved]), b.and(valid, exists));
            }
            (Access { valid, ..b.access(Space::Buffer(self.buffer), address, WORD as u64) }, slot)
        });
        turns.collect()
    }
}
