//! Nests that read and write one slice at affine indices, and the trace that says if they race.
//!
//! Indices start from a layout that gives each iteration its own elements, and are then knocked
//! about, so that most loops lie close to the line between the two answers.

use super::Sample;
use crate::fuzz::rng::Rng;
use std::collections::HashMap;
use std::fmt::Write;

const COUNTERS: [&str; 3] = ["i", "j", "k"];

/// A literal, or a variable that holds its value only at run time.
#[derive(Clone)]
struct Number {
    text: String,
    value: usize,
}

struct Loop {
    start: usize,
    end: Number,
    step: usize,
    is_reversed: bool,
    /// Whether it also stops after the index of the outermost loop.
    is_triangular: bool,
}

#[derive(Clone)]
struct Index {
    offset: Number,
    /// For each loop: its stride, and whether it counts down from its end.
    terms: Vec<(Number, bool)>,
}

/// A condition on the loops' indices.
#[derive(Clone)]
enum Guard {
    Always,
    Below(usize, Number),
    AtLeast(usize, Number),
    Before(usize, usize),
    /// Their sum leaves this remainder by a number.
    Colour(usize, Number),
}

struct Statement {
    guard: Guard,
    store: Index,
    loads: Vec<Index>,
    /// Whether it adds to the element, rather than overwriting it.
    adds: bool,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    declarations: String,
    variables: usize,
}

pub(super) fn sample(rng: &mut Rng) -> Sample {
    let mut generator = Generator { rng, declarations: String::new(), variables: 0 };
    let depth = generator.rng.pick(&[1, 1, 2, 2, 2, 3]);
    let mut loops: Vec<Loop> = (0..depth).map(|level| generator.each(level)).collect();
    // A square, or a triangle in one.
    if depth > 1 && generator.rng.one_in(4) {
        (loops[1].end, loops[1].is_triangular) = (loops[0].end.clone(), generator.rng.one_in(2));
    }
    let (layout, span) = generator.layout(&loops);
    let count = generator.rng.pick(&[1, 1, 2]);
    let body: Vec<Statement> = (0..count).map(|_| generator.statement(&layout, span)).collect();
    let (len, is_independent) = trace(&loops, &body);

    let mut text = generator.declarations;
    _ = writeln!(text, "let mut a: Vec<u32> = trial.vec({len});\n#[gpu]");
    for (each, counter) in loops.iter().zip(COUNTERS) {
        _ = writeln!(text, "for {counter} in {} {{", each.text());
    }
    body.iter().for_each(|statement| text += &statement.text(&loops));
    _ = writeln!(text, "{}\ntrial.see(\"a\", &a);", "}".repeat(depth));
    Sample { body: text, is_independent }
}

/// The length that the slice needs, and whether no iteration uses an element that another writes.
fn trace(loops: &[Loop], body: &[Statement]) -> (usize, bool) {
    let points = loops.iter().fold(vec![Vec::new()], |outer: Vec<Vec<usize>>, each| {
        let extended = outer.iter().flat_map(|at| {
            let end =
                if each.is_triangular { each.end.value.min(at[0] + 1) } else { each.end.value };
            (each.start..end)
                .step_by(each.step)
                .map(move |index| [at.as_slice(), &[index]].concat())
        });
        extended.collect()
    });
    // For each element: its first iteration, whether it has a second, and whether it is written.
    let mut elements: HashMap<usize, (usize, bool, bool)> = HashMap::new();
    for at in &points {
        for statement in body.iter().filter(|statement| statement.guard.holds(at)) {
            let loads = statement.loads.iter().map(|load| (load, false));
            for (index, stores) in loads.chain([(&statement.store, true)]) {
                let seen = elements.entry(index.at(loops, at)).or_insert((at[0], false, false));
                *seen = (seen.0, seen.1 || seen.0 != at[0], seen.2 || stores);
            }
        }
    }
    let len = elements.keys().max().map_or(1, |last| last + 1);
    (len, elements.values().all(|&(_, is_shared, is_written)| !(is_shared && is_written)))
}

impl Generator<'_> {
    fn number(&mut self, value: usize) -> Number {
        if value == 0 || self.rng.one_in(if value > 3 { 4 } else { 2 }) {
            return Number { text: value.to_string(), value };
        }
        self.variables += 1;
        let text = format!("n{}", self.variables);
        _ = writeln!(self.declarations, "let {text}: usize = std::hint::black_box({value});");
        Number { text, value }
    }

    fn each(&mut self, level: usize) -> Loop {
        let (start, step) = (self.rng.pick(&[0, 0, 0, 1, 2]), self.rng.pick(&[1, 1, 1, 1, 2, 3]));
        let trips = 2 + self.rng.below(if level == 0 { 40 } else { 7 });
        Loop {
            start,
            end: self.number(start + trips * step),
            step,
            is_reversed: self.rng.one_in(8),
            is_triangular: level > 0 && self.rng.one_in(8),
        }
    }

    /// The loops as the digits of an index, in any order, and the elements that it spans.
    fn layout(&mut self, loops: &[Loop]) -> (Index, usize) {
        let (mut left, mut strides) = ((0..loops.len()).collect::<Vec<_>>(), vec![0; loops.len()]);
        let mut span = self.rng.pick(&[1, 1, 2, 3, 4]);
        while !left.is_empty() {
            let level = left.swap_remove(self.rng.below(left.len()));
            strides[level] = match self.rng.below(12) {
                0 => span - 1,
                1 => 1 + self.rng.below(2 * span),
                _ => span,
            };
            span = span.max(strides[level] * loops[level].end.value) + self.rng.pick(&[0, 0, 1, 5]);
        }
        let terms = strides.into_iter().map(|stride| (self.number(stride), self.rng.one_in(8)));
        (Index { terms: terms.collect(), offset: self.number(0) }, span)
    }

    fn near(&mut self, layout: &Index, span: usize) -> Index {
        let (mut index, level) = (layout.clone(), self.rng.below(layout.terms.len()));
        let stride = layout.terms[level].0.value;
        match self.rng.below(14) {
            8 | 9 => index.terms.swap(0, level),
            0 | 1 => index.offset = self.number(1),
            2 | 3 => index.offset = self.number(span),
            4 => index.offset = self.number(stride),
            5 => {
                let offset = self.rng.below(span + 1);
                index.offset = self.number(offset);
            }
            6 => index.terms[level].1 ^= true,
            7 => {
                let (stride, offset) =
                    (self.rng.below(2 * stride + 1), self.rng.pick(&[0, 1, span]));
                (index.terms[level].0, index.offset) = (self.number(stride), self.number(offset));
            }
            _ => {}
        }
        index
    }

    fn statement(&mut self, layout: &Index, span: usize) -> Statement {
        let (level, bound) = (self.rng.below(layout.terms.len()), 3 + self.rng.below(4));
        let guard = match self.rng.below(10) {
            0 => Guard::Below(level, self.number(bound)),
            1 => Guard::AtLeast(level, self.number(bound - 2)),
            2 if level > 0 => Guard::Before(level, 0),
            3 | 4 => Guard::Colour(self.rng.below(2), self.number(bound.min(4) - 1)),
            _ => Guard::Always,
        };
        let loads = (0..self.rng.pick(&[0, 1, 1, 2])).map(|_| self.near(layout, span)).collect();
        Statement { guard, store: self.near(layout, span), loads, adds: self.rng.one_in(4) }
    }
}

impl Loop {
    fn text(&self) -> String {
        let Loop { start, end: Number { text: end, .. }, step, .. } = self;
        let end = if self.is_triangular { format!("(i + 1).min({end})") } else { end.clone() };
        let step = if *step > 1 { format!(".step_by({step})") } else { String::new() };
        format!("({start}usize..{end}){step}{}", if self.is_reversed { ".rev()" } else { "" })
    }
}

impl Index {
    fn at(&self, loops: &[Loop], at: &[usize]) -> usize {
        let terms = self.terms.iter().zip(loops).zip(at).map(|(((stride, is_down), each), at)| {
            stride.value * if *is_down { each.end.value - 1 - at } else { *at }
        });
        self.offset.value + terms.sum::<usize>()
    }

    fn text(&self, loops: &[Loop]) -> String {
        let terms = self.terms.iter().zip(loops).zip(COUNTERS);
        let terms = terms.map(|(((stride, is_down), each), counter)| match is_down {
            true => format!("({} - 1 - {counter}) * {} + ", each.end.text, stride.text),
            false => format!("{counter} * {} + ", stride.text),
        });
        format!("a[{}{}]", terms.collect::<String>(), self.offset.text)
    }
}

impl Guard {
    fn holds(&self, at: &[usize]) -> bool {
        match self {
            Guard::Always => true,
            Guard::Below(level, bound) => at[*level] < bound.value,
            Guard::AtLeast(level, bound) => at[*level] >= bound.value,
            Guard::Before(a, b) => at[*a] < at[*b],
            Guard::Colour(rest, colours) => at.iter().sum::<usize>() % colours.value == *rest,
        }
    }

    fn text(&self, depth: usize) -> String {
        match self {
            Guard::Colour(rest, colours) => {
                format!("if ({}) % {} == {rest}", COUNTERS[..depth].join(" + "), colours.text)
            }
            Guard::Always => String::new(),
            Guard::Below(level, bound) => format!("if {} < {}", COUNTERS[*level], bound.text),
            Guard::AtLeast(level, bound) => format!("if {} >= {}", COUNTERS[*level], bound.text),
            Guard::Before(a, b) => format!("if {} < {}", COUNTERS[*a], COUNTERS[*b]),
        }
    }
}

impl Statement {
    fn text(&self, loops: &[Loop]) -> String {
        let own = format!("({}) as u32", COUNTERS[..loops.len()].join(" * 64 + "));
        let loads = self.loads.iter().map(|load| format!(" ^ ({} >> 1)", load.text(loops)));
        let (store, value) = (self.store.text(loops), own + &loads.collect::<String>());
        let value = if self.adds { format!("{store}.wrapping_add({value})") } else { value };
        format!("{} {{ {store} = {value}; }}\n", self.guard.text(loops.len()))
    }
}
