//! Moves a tile's data through workgroup memory, as *rows* that are each one stretch of a buffer.
//! The threads copy them in together, word by neighbouring word, and back again if they change.
//!
//! That serves where neighbouring threads would access memory far apart, as in an array of structs
//! or a transpose, and where their windows overlap, as in a convolution.

use super::Schedule;
use super::jam::Extent;
use crate::analyse::{Step, Survey, Traffic};
use crate::ir::*;
use std::ops::Range;

/// Up to this stride, neighbouring threads' accesses merge.
const DENSE: i128 = 16;
/// With fewer loads in an iteration, a window is left to the cache.
const MIN_WINDOW: u64 = 8;
/// The copy of each word is written out.
const MAX_BYTES_A_THREAD: u32 = 192;
const WORD: i128 = 4;

/// One buffer's rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rows {
    buffer: BufferId,
    /// The axis that moves from row to row.
    axis: Option<usize>,
    count: u32,
    /// The words in each, and from each to the next in workgroup memory.
    words: u32,
    pitch: u32,
    paths: Vec<Path>,
    is_fetched: bool,
    pub is_stored: bool,
    /// The first of its [`Param::Planned`]: the first row's distance from the argument's start, then each axis's stride.
    planned: u16,
}

/// How an access moves through the rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Path {
    access: Access,
    first: Distance,
    /// The loops that move it, and how far at each iteration.
    moves: Vec<(Value, Distance)>,
}

/// In rows, and in bytes along one.
type Distance = [i128; 2];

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
            && rows.bytes() <= MAX_BYTES_A_THREAD * schedule.threads()
            && let Some(left) = room.checked_sub(rows.bytes())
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
        let (common, model) = (strides(traffic.first()?)?, traffic[0].first);
        let (is_stored, is_window) =
            (traffic.iter().any(|own| own.stores), common[schedule.major] <= DENSE);
        let is_useful = !is_window
            || (!is_stored
                && common[schedule.major] > 0
                && survey.window(traffic[0].buffer) >= MIN_WINDOW);
        let is_regular = |own: &&Traffic| {
            // An inner loop may go backwards through a window, as that of a convolution does.
            let may_fall = |step: &Step| is_window && !survey.is_axis(step.index);
            let are_words = own.steps.iter().all(|step| {
                step.stride.is_some_and(|own| (own >= 0 || may_fall(step)) && own % WORD == 0)
            });
            own.is_linear
                && are_words
                && (own.first | i128::from(own.size)) % WORD == 0
                && strides(own).as_ref() == Some(&common)
                && !survey.axes[0].sharing.covers(&own.access)
        };
        (is_useful && traffic.iter().all(is_regular)).then_some(())?;
        let others = (0..common.len()).filter(|axis| {
            *axis != schedule.major && schedule.axes[*axis].tile() > 1 && common[*axis] > DENSE
        });
        let axis =
            if is_window { others.max_by_key(|axis| common[*axis]) } else { Some(schedule.major) };
        let line = axis.map_or(0, |axis| common[axis]);

        let first = |own: &Traffic| {
            let rows = if is_window && line > 0 {
                (own.first - model + line / 2).div_euclid(line)
            } else {
                0
            };
            [rows, own.first - model - rows * line]
        };
        let (mut corner, mut end, mut paths) = ([0, 0], [i128::MIN; 2], Vec::new());
        for own in traffic {
            let mut path = Path { access: own.access, first: first(own), moves: Vec::new() };
            let mut low = path.first;
            let mut high = [low[0] + 1, low[1] + i128::from(own.size)];
            for step in own.steps.iter().filter(|step| step.stride != Some(0)) {
                let own_axis = survey.axes.iter().position(|axis| axis.index == step.index);
                let places = own_axis.map_or(step.trips, |axis| schedule.axes[axis].tile().into());
                let stride = step.stride?;
                let changes_row = if is_window { stride.abs() == line } else { own_axis == axis };
                let distance = if changes_row { [stride.signum(), 0] } else { [0, stride] };
                let reach = if stride < 0 { &mut low } else { &mut high };
                *reach = [0, 1].map(|k| {
                    reach[k].saturating_add(distance[k].saturating_mul(i128::from(places) - 1))
                });
                path.moves.extend((places > 1).then_some((step.index, distance)));
            }
            corner = [0, 1].map(|k| corner[k].min(low[k]));
            end = [0, 1].map(|k| end[k].max(high[k]));
            paths.push(path);
        }
        paths.iter_mut().for_each(|path| path.first = [0, 1].map(|k| path.first[k] - corner[k]));
        let size = [0, 1].map(|k| end[k].saturating_sub(corner[k]));
        let bytes = size[1];
        let [count, words] =
            [size[0], bytes / WORD].map(|number| u16::try_from(number).ok().map(u32::from));
        let (count, words) = (count?, words?);
        let low = model + corner[0] * line + corner[1];
        // Windows are read in quads. An odd pitch puts a column on different memory banks.
        let pitch = if is_window { words.next_multiple_of(4) } else { words | 1 };
        if is_stored {
            // A row goes back whole, so it must be one iteration's own.
            let mut axes: Vec<usize> = (0..common.len()).collect();
            axes.sort_by_key(|axis| common[*axis]);
            let size = axes.into_iter().try_fold(bytes, |size, axis| {
                let is_alone = axis == schedule.major || schedule.axes[axis].tile() == 1;
                (is_alone && size <= common[axis])
                    .then(|| size + common[axis] * (i128::from(survey.axes[axis].trips) - 1))
            })?;
            // The device may hold no more of the buffer than the loop touches.
            let span = survey.span(traffic[0].buffer, false)?;
            let held = span.start.max(extent.start.into())..span.end.min(extent.end.into());
            (low >= held.start && low + size <= held.end).then_some(())?;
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
            Rows {
                buffer: traffic[0].buffer,
                axis,
                count,
                words,
                pitch,
                paths,
                is_fetched,
                is_stored,
                planned: 0,
            },
            [vec![low - i128::from(extent.start)], common].concat(),
        ))
    }

    pub fn bytes(&self) -> u32 {
        (self.pitch * WORD as u32).saturating_mul(self.count).saturating_add(15) & !15
    }

    /// The bytes that `distance` is in workgroup memory.
    fn apart(&self, [rows, bytes]: Distance) -> i128 {
        rows * i128::from(self.pitch) * WORD + bytes
    }

    /// Adds the workgroup memory, and makes the accesses go there. Handles stay.
    pub fn redirect(&self, nest: Nest, axes: &[Value]) -> (Nest, BufferId) {
        let (mut b, body) = Builder::reopen(nest);
        let name = format!("{}_rows", b.buffers[self.buffer.index()].name);
        let table = b.add_buffer(&name, BufferKind::Workgroup(self.bytes()));
        let starts = statements(&body).filter_map(|stmt| {
            if let Stmt::For(each) = stmt { Some((each.index, each.start)) } else { None }
        });
        let starts: std::collections::HashMap<Value, Value> = starts.collect();
        b.redirect(body, &mut |b, access| {
            let Path { first, moves, .. } = self.paths.iter().find(|own| own.access == *access)?;
            let first = b.int(Scalar::U32, self.apart(*first));
            let address = moves.iter().fold(first, |address, &(index, distance)| {
                let count = match axes.iter().position(|axis| *axis == index) {
                    Some(axis) => b.builtin(Builtin::Place(axis as u8)),
                    None => {
                        let both = [index, starts[&index]].map(|value| b.cast(value, Scalar::U32));
                        b.op(Op::Sub, &both)
                    }
                };
                let moved = b.op_by(Op::Mul, count, self.apart(distance));
                b.op(Op::Add, &[address, moved])
            });
            Some(b.access(Space::Buffer(table), address, access.padded_size()))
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
        let (count, thread) = (self.words * self.count, b.builtin(Builtin::Thread));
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
                row = b.op_by(Op::Min, row, self.count - 1);
            }
            let (byte, line) =
                (b.op_by(Op::Mul, column, WORD), b.op_by(Op::Mul, row, self.apart([1, 0])));
            // Only the launch knows where in its buffer the argument starts.
            let origin = [b.param(Param::Start(self.buffer), Scalar::U32), planned(b, 0)];
            let (slot, origin) = (b.op(Op::Add, &[line, byte]), b.op(Op::Add, &origin));
            let slot = b.access(Space::Buffer(table), slot, WORD as u64);
            let mut address = b.op(Op::Add, &[origin, byte]);
            for (axis, extent) in extents.iter().enumerate() {
                let mut ordinal = extent.origin;
                if Some(axis) == self.axis {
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
