//! `Vec<Vec<T>>` and the like: a slice of rows, whose elements all lie in one buffer.
//!
//! Loops are linked once for each [`RowForm`] that they meet. Where the runtime can, it starts row
//! `r` at `r * longest`, so that the analyses see the index of a flat loop.

use super::*;

/// How the rows of a launch lie in their buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowForm {
    /// They are equally long.
    Even,
    /// Each has room for the longest.
    Padded,
    /// Only their spans tell. Code for this form is right for the others too.
    Packed,
}

#[derive(Clone)]
pub(super) struct Rows {
    form: RowForm,
    /// The first element of all, and their number.
    elements: (Stored, Value),
    /// The first of the rows' pairs of start and length.
    spans: Stored,
    longest: Value,
}

impl Linker {
    /// The slice of rows that the places of [`Parts::Rows`] make.
    pub(super) fn add_rows(&mut self, parts: [Place; 3]) -> Place {
        let [Place::Slice(first, len), Place::Slice(spans, count), Place::Value(layout)] = parts
        else {
            unreachable!("the runtime gives rows these types")
        };
        let (number, longest) = (self.rows.len(), layout.scalars()[0]);
        let form = self.row_forms.get(number).copied().unwrap_or(RowForm::Packed);
        self.rows.push(Rows { form, elements: (first, len), spans, longest });
        let (unit, zero) = (Type::Record(Shape::tuple(), [].into()), self.usize(0));
        Place::Slice(self.stored(unit, Home::Rows(number), zero), count)
    }

    /// The elements of `place` if it is a row, else `place` itself.
    pub(super) fn opened_row(&mut self, place: Place) -> Place {
        match &place {
            Place::Stored(row @ Stored { home: Home::Rows(_), .. }) => {
                let (first, len) = self.row(row);
                Place::Slice(first, len)
            }
            _ => place,
        }
    }

    fn row(&mut self, row: &Stored) -> (Stored, Value) {
        let Home::Rows(number) = row.home else { unreachable!("a row is chosen only among rows") };
        let Rows { form, elements: (all, total), spans, longest } = self.rows[number].clone();
        // The caps change nothing, and tell the analyses the ranges.
        let span = |linker: &mut Linker, part: usize, cap: Value| {
            let span = linker.element_if(&spans, row.address, row.valid);
            let start = linker.first_element(&span);
            let part = linker.nth(&start, part);
            let number = linker.load(&part).scalars()[0];
            linker.b.op(Op::Min, &[number, cap])
        };
        let start = match form {
            RowForm::Packed => span(self, 0, total),
            _ => self.b.op(Op::Mul, &[row.address, longest]),
        };
        let mut len = if form == RowForm::Even { longest } else { span(self, 1, longest) };
        let mut first = Stored { spot: row.spot, ..self.element_if(&all, start, row.valid) };
        if let Some(other) = &row.or {
            let (other, its_len) = self.row(other);
            first.or = Some(Rc::new(other));
            len = self.b.op(Op::Select, &[row.valid, len, its_len]);
        }
        (first, len)
    }
}
