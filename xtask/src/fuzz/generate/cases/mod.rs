//! The constructs, one table a topic. Their notation is described in [`super::template`].

mod collectives;
mod control;
mod floats;
mod helpers;
mod indices;
mod integers;
mod iterators;
mod panics;
mod reductions;
mod statements;
mod values;

use super::Generator;
use super::types::Type;

pub struct Case {
    /// What it is counted as.
    pub construct: &'static str,
    /// The type of an expression, or `()` for a statement. `= T` is a statement that changes the
    /// place `%p` of that type, and `mut T` one that borrows it mutably while its holes are evaluated.
    pub gives: &'static str,
    pub form: Form,
    pub needs: Needs,
}

pub enum Form {
    Template(&'static str),
    Code(fn(&mut Generator, &Type) -> String),
}

/// Where a case may be used.
#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    /// In a program that is meant to panic.
    Risk,
    /// There, or where overflow wraps.
    Overflow,
    /// Only where overflow wraps: a checked reduction need not panic for its partial sums.
    Wrapping,
    /// Under `#[gpu(exact)]`.
    Exact,
    /// Inside few enough loops to afford another.
    Time,
    /// Where there is something to jump to.
    Exit,
    /// In a function that gives an `Option`.
    OptionResult,
    /// Outside helpers.
    Buffers,
    /// There, in a program that is meant to panic.
    RiskWithBuffers,
    /// Where the host's variables can be changed.
    Host,
    /// There, and where float sums may be regrouped.
    HostInexact,
    /// There, and inside no loop but the first axis.
    Outermost,
    /// Where another parallel axis can start.
    Axis,
}

const fn case(construct: &'static str, gives: &'static str, template: &'static str) -> Case {
    Case { construct, gives, form: Form::Template(template), needs: Needs::Nothing }
}

const fn code(
    construct: &'static str,
    gives: &'static str,
    write: fn(&mut Generator, &Type) -> String,
) -> Case {
    Case { construct, gives, form: Form::Code(write), needs: Needs::Nothing }
}

impl Case {
    const fn needs(self, needs: Needs) -> Case {
        Case { needs, ..self }
    }
}

pub fn all() -> impl Iterator<Item = &'static Case> {
    let tables = [
        collectives::CASES,
        control::CASES,
        floats::CASES,
        helpers::CASES,
        indices::CASES,
        integers::CASES,
        iterators::CASES,
        panics::CASES,
        reductions::CASES,
        statements::CASES,
        values::CASES,
    ];
    tables.into_iter().flatten()
}
