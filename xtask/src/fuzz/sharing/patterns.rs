//! Loops that mix reductions, scans, histograms, scatters, pushes and searches, and near misses.

use super::Sample;
use super::rows::{self, Variable};
use crate::fuzz::piece::optional;
use crate::fuzz::rng::Rng;
use std::fmt::Write;

struct Generator<'a> {
    rng: &'a mut Rng,
    /// The variables that the loops use so far.
    used: Vec<&'static Variable>,
    /// How many blocks are open.
    depth: usize,
}

pub(super) fn sample(rng: &mut Rng) -> Sample {
    let mut generator = Generator { rng, used: Vec::new(), depth: 0 };
    let mut loops = String::new();
    for _ in 0..generator.rng.pick(&[1, 1, 2]) {
        let (header, count) =
            (generator.rng.pick(rows::HEADERS), generator.rng.pick(&[1, 2, 2, 3]));
        let body = generator.statements(count);
        let end = "}".repeat(header.matches('{').count());
        _ = writeln!(loops, "#[gpu]\n'all: for {header}\n{body}{end}");
    }
    let (mut before, mut after) = (rows::INPUTS.to_owned(), String::new());
    for Variable { name, start, .. } in generator.used {
        _ = writeln!(before, "let mut {name} = {start};");
        let is_slice = start.starts_with("vec!") || start.starts_with("Vec");
        let seen = if is_slice { name.to_string() } else { format!("[{name}]") };
        _ = writeln!(after, "trial.see(\"{name}\", &{seen});");
    }
    Sample { body: before + &loops + &after, is_independent: false }
}

impl Generator<'_> {
    fn statements(&mut self, count: usize) -> String {
        (0..count).map(|_| optional(&self.statement()) + "\n").collect()
    }

    fn statement(&mut self) -> String {
        let table = match self.rng.below(16) {
            0..4 if self.depth < 2 => rows::BLOCKS,
            4 | 5 => rows::JUMPS,
            6 | 7 => rows::NEAR_MISSES,
            _ => rows::PATTERNS,
        };
        self.any(table)
    }

    fn any(&mut self, table: &[&str]) -> String {
        let row = self.rng.pick(table);
        for word in row.split(|c: char| !c.is_alphanumeric()) {
            let named = rows::VARIABLES.iter().find(|variable| variable.name == word);
            let is_new = self.used.iter().all(|variable| variable.name != word);
            self.used.extend(named.filter(|_| is_new));
        }
        let mut parts = row.split('$');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| text + &self.hole(&part[..1]) + &part[1..])
    }

    fn hole(&mut self, kind: &str) -> String {
        match kind {
            "E" => {
                let running: Vec<_> = self.used.iter().filter_map(|used| used.read).collect();
                match running.is_empty() || !self.rng.one_in(8) {
                    true => self.any(rows::VALUES),
                    false => format!("({} % 61)", self.rng.pick(&running)),
                }
            }
            "C" => self.any(rows::CONDITIONS),
            "K" => self.any(rows::INDICES),
            "O" => self.rng.pick(&["<", "<=", ">", ">="]).to_owned(),
            "B" => {
                self.depth += 1;
                let count = 1 + self.rng.below(2);
                let block = self.statements(count);
                self.depth -= 1;
                block
            }
            _ => unreachable!("no hole is called {kind}"),
        }
    }
}
