//! Nests over rows whose starts grow with the square of their number, and whose lengths may not fit.

use super::Sample;
use crate::fuzz::rng::Rng;

/// Where a row starts, its columns, and the place of a column in it.
const LAYOUTS: [[&str; 3]; 8] = [
    ["r * (r - 1) / 2", "0..r", "c"],
    ["r * (r + 1) / 2", "0..=r", "c"],
    ["((r * r + r) >> 1)", "(0..r + 1).rev()", "c"],
    ["r * r", "0..2 * r + 1", "c"],
    ["n * r - r * (r + 1) / 2", "r + 1..n", "(c - r - 1)"],
    ["r * (2 * n - r - 1) / 2", "r..n", "c"],
    ["(n - r) * (n - r - 1) / 2", "0..n - r", "c"],
    ["(r + 2) * (r + 5) / 2", "0..r + 4", "c"],
];
const ROWS: [&str; 6] = ["0..n", "0..n", "1..n", "(0..n).rev()", "(1..n).step_by(2)", "n / 2..n"];
const GUARDS: [&str; 7] =
    ["", "", "", "if c > 0", "if r > 3", "if c < r / 2", "if (r + c) % 2 == 0"];

pub(super) fn sample(rng: &mut Rng) -> Sample {
    let (layout, width) = (rng.pick(&LAYOUTS), rng.pick(&[1, 1, 1, 2, 3]));
    let part = |rng: &mut Rng, at: usize| match rng.one_in(12) {
        true => rng.pick(&LAYOUTS)[at],
        false => layout[at],
    };
    let [store, load] = [(); 2].map(|()| {
        let beyond = if rng.one_in(8) { width } else { rng.below(width) };
        format!("a[({} + {}) * {width} + {beyond}]", part(rng, 0), part(rng, 2))
    });
    let n = 2 + rng.pick(&[0, 10, 60, 300]) + rng.below(9);
    let len = width * if rng.one_in(6) { n * (n - 1) / 2 } else { (n + 5) * (n + 5) };
    let (rows, columns, guard) = (rng.pick(&ROWS), part(rng, 1), rng.pick(&GUARDS));
    let value = match rng.one_in(3) {
        true => "(r * 512 + c) as u32".to_owned(),
        false => format!("{load}.rotate_left(5) ^ (r * 512 + c) as u32"),
    };
    let body = format!(
        "let n: usize = std::hint::black_box({n});\nlet mut a: Vec<u32> = trial.vec({len});\n#[gpu]\n\
         for r in {rows} {{ for c in {columns} {{ {guard} {{ {store} = {value}; }} }} }}\n\
         trial.see(\"a\", &a);\n"
    );
    Sample { body, is_independent: false }
}
