//! Sequences of vectors, whose elements go to the device as one buffer.

use crate::GpuType;
use crate::capture::Capture;
use crate::gathered::{Fixed, Scattered, blank};
use crate::gpu::Inbound;
use crate::guard::Place;
use crate::parts::Parts;
use emu_core::link::{self, DataType, RowForm};
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

/// Rows are padded to the longest unless that takes over this many times their elements, and over
/// [`CHEAP_ELEMENTS`] more. Only padded rows can be proved apart.
const MAX_PADDING: usize = 4;
const CHEAP_ELEMENTS: usize = 1 << 16;

/// Where the rows lie in the buffer.
pub(crate) struct RowLayout {
    /// The start and length of each.
    spans: Vec<[usize; 2]>,
    /// The elements of the buffer.
    len: usize,
    longest: usize,
    form: RowForm,
}

/// The longest row's length, and the form. That keeps a plan from being carried across the swap of
/// two variables whose forms differ.
type Summary = (usize, u8);

impl RowLayout {
    fn of<T>(rows: &[Vec<T>]) -> RowLayout {
        let lengths = || rows.iter().map(Vec::len);
        let (longest, total) = (lengths().max().unwrap_or(0), lengths().sum::<usize>());
        let padded = longest.saturating_mul(rows.len());
        let is_padded = padded <= total.saturating_mul(MAX_PADDING).saturating_add(CHEAP_ELEMENTS);
        let mut len = 0;
        let spans = lengths().map(|own| {
            let start = len;
            len += if is_padded { longest } else { own };
            [start, own]
        });
        let form = match is_padded {
            _ if padded == total => RowForm::Even,
            true => RowForm::Padded,
            false => RowForm::Packed,
        };
        RowLayout { spans: spans.collect(), len, longest, form }
    }

    /// Each row that has some of the buffer's `elements`: its number, those of its own, and where
    /// they are among `elements`.
    fn pieces(
        &self,
        elements: Range<usize>,
    ) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
        let Range { start: low, end: high } = elements;
        let first = self.spans.partition_point(|[start, len]| start + len <= low);
        let rows = (first..).zip(&self.spans[first..]).take_while(move |(_, span)| span[0] < high);
        rows.map(move |(row, [start, len])| {
            let (from, to) = (low.max(*start), high.min(start + len));
            (row, from - start..to - start, from - low..to - low)
        })
    }
}

struct Elements<'a, T>(Place<'a, [Vec<T>]>, Arc<RowLayout>);

impl<T: GpuType> Scattered for Elements<'_, T> {
    type Element = T;

    fn len(&self) -> usize {
        self.1.len
    }

    fn row_form(&self) -> Option<RowForm> {
        Some(self.1.form)
    }

    fn gather(&self, elements: Range<usize>) -> Cow<'_, [T]> {
        let (rows, mut values) = (self.0.variable(), blank(elements.len()));
        for (row, own, among) in self.1.pieces(elements) {
            values[among].copy_from_slice(&rows[row][own]);
        }
        Cow::Owned(values)
    }

    fn scatter(&mut self, elements: Range<usize>, from: Inbound<'_>) {
        let Place::Exclusive(rows) = &mut self.0 else { return };
        let (most, mut rows) = (Inbound::piece_len::<T>(), rows.iter_mut());
        let mut passed = 0;
        let mut runs = self.1.pieces(elements).flat_map(|(number, own, among)| {
            let row = rows.nth(number - std::mem::replace(&mut passed, number + 1));
            among.step_by(most).zip(row.expect("the layout has it")[own].chunks_mut(most))
        });
        // Short rows go several at a time.
        let pieces = std::iter::from_fn(|| {
            let (mut piece, mut len) = (Vec::new(), 0);
            while len < most
                && let Some(run) = runs.next()
            {
                len += run.1.len();
                piece.push(run);
            }
            (len > 0).then_some(piece)
        });
        from.deal(pieces, |piece, from| {
            piece.into_iter().for_each(|(first, run)| from.take_from(first, run))
        });
    }
}

struct Spans(Arc<RowLayout>);

impl Scattered for Spans {
    type Element = [usize; 2];

    fn len(&self) -> usize {
        self.0.spans.len()
    }

    fn gather(&self, rows: Range<usize>) -> Cow<'_, [[usize; 2]]> {
        Cow::Borrowed(&self.0.spans[rows])
    }
}

fn add_rows<'a, T: GpuType>(rows: Place<'a, [Vec<T>]>, parts: &mut Parts<'a>) {
    let all = rows.variable();
    if parts.only_counts(|| Some(all.len().wrapping_mul(all.first().map_or(0, Vec::len) + 1))) {
        return;
    }
    let layout = parts.layout(|| RowLayout::of(rows.variable()));
    parts.add_scattered(Elements(rows, layout.clone()));
    parts.add_scattered(Spans(layout.clone()));
    parts.add_scattered(Fixed([(layout.longest, layout.form as u8)]));
}

macro_rules! sequences_of_rows {
    ($([$($generics:tt)*] $ty:ty $(, $method:item)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: GpuType, $($generics)*> Capture for $ty {
            crate::container!();

            fn data_type() -> DataType {
                let parts = [<[T]>::data_type(), <[[usize; 2]]>::data_type(), Summary::data_type()];
                DataType::container(link::Parts::Rows(Box::new(parts)))
            }

            fn parts<'a>(&'a self, parts: &mut Parts<'a>) {
                add_rows(Place::Shared(&self[..]), parts);
            }

            fn parts_mut<'a>(&'a mut self, parts: &mut Parts<'a>) {
                add_rows(Place::Exclusive(&mut self[..]), parts);
            }

            $($method)?
        }
    )*};
}

sequences_of_rows! {
    [] [Vec<T>];
    [const N: usize] [Vec<T>; N];
    [] Vec<Vec<T>>, fn repeat(&mut self, len: usize) {
        *self = vec![self.swap_remove(0); len];
    };
}
