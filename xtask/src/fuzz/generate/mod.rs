//! Writes random programs that are well typed, free of races, and sure to end.
//!
//! Nearly every construct is a row in one of the tables under [`cases`], in the notation of
//! [`template`]. To cover a new one, add a row.

mod cases;
mod expr;
mod host;
mod parallel;
mod pattern;
mod scope;
mod template;
mod types;

use super::piece::optional;
use super::rng::Rng;
use host::Host;
use scope::Context;
use std::collections::BTreeSet;
use types::Type;

#[derive(Clone)]
pub struct Program {
    pub number: u64,
    /// Decides its inputs, and whether its schedule is forced.
    pub seed: u64,
    /// Whether it is compiled with `debug_assertions`, and so with overflow checks.
    pub is_checked: bool,
    /// A module with a function `run`, marked as in [`super::piece`].
    pub text: String,
    pub constructs: BTreeSet<&'static str>,
}

struct Generator {
    rng: Rng,
    is_checked: bool,
    /// Whether the program may use what is likely to panic.
    is_risky: bool,
    /// Whether its loops are `#[gpu(exact)]`. If not, it adds and multiplies only whole floats.
    is_exact: bool,
    /// How many more cases the current statement may use.
    fuel: usize,
    names: usize,
    /// The module's types, constants and helpers.
    items: Vec<String>,
    /// The structs and enums among them.
    declared: Vec<Type>,
    host: Host,
    context: Context,
    constructs: BTreeSet<&'static str>,
}

pub fn program(seed: u64, number: u64) -> Program {
    let mut rng = Rng(Rng(seed).next() ^ number);
    let (seed, is_checked) = (rng.next(), number.is_multiple_of(2));
    let mut generator = Generator {
        is_checked,
        is_risky: rng.one_in(4),
        is_exact: rng.one_in(2),
        fuel: 0,
        names: 0,
        items: Vec::new(),
        declared: Vec::new(),
        host: Host::new(&mut rng),
        context: Context::default(),
        constructs: BTreeSet::new(),
        rng,
    };
    let function = generator.function();
    let items: String = generator.items.iter().map(|item| optional(item) + "\n").collect();
    let text = format!("use emu_fuzz_harness::*;\n{items}{function}");
    Program { number, seed, is_checked, text, constructs: generator.constructs }
}

/// Everything that a run must have used.
pub fn constructs() -> BTreeSet<&'static str> {
    let cases = cases::all().map(|case| case.construct);
    cases.chain(types::CONSTRUCTS).chain(host::CONSTRUCTS).chain(parallel::constructs()).collect()
}

impl Generator {
    fn note(&mut self, construct: &'static str) {
        self.constructs.insert(construct);
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}_{}", self.names)
    }
}
