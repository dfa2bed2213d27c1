//! Iterations that are each a small program over their own row, at sizes for which the planner moves,
//! cuts and shares inner loops. Half also scan, push, search or the like.

use super::Sample;
use crate::fuzz::piece::optional;
use crate::fuzz::rng::Rng;

/// Rows, their length, and steps. A thread stays within the passes that software drivers allow.
const SHAPES: &[[usize; 3]] = &[
    [1, 4100, 2],
    [9, 4096, 2],
    [33, 2001, 3],
    [40, 300, 17],
    [130, 128, 9],
    [300, 64, 33],
    [2000, 33, 2],
    [70_000, 3, 2],
    [70, 1000, 0],
    [500, 70, 130],
];

/// A hole, `$` and a letter, and the rows that may fill it. `a«j»` is element `j` of the row of `a`.
/// The first row has no holes, so that filling ends.
const GRAMMAR: &[(char, &[&str])] = &[
    ('B', &["t[i] ^= s;", "$S", "$S", "$S\n$S", "$S\n$S"]),
    (
        'S',
        &[
            "s = 0;",
            "v = $V;",
            "t[i] = $V;",
            "a«0» = $V;",
            "for j in $R { $J }",
            "for j in $R { $J }",
            "for j in $R { $J $J }",
            "for j in $R { s = s.wrapping_add($E); }",
            "for j in $R { b«j» = $E ^ s; }",
            "for q in 0..steps { for j in $R { $J } }",
            "for q in 0..steps { for j in $R { $J } for j in $R { $J } }",
            "for q in 0..steps { for j in $R { $J } v = $V; }",
            "for j in $R { for q in 0..steps { $J } }",
            "for q in 0..steps { if q == i { continue; } v ^= ($R).fold(0, |d, j| d ^ x«j» & w[j + q]); }",
            "for q in 0..steps { let d = ($R).fold(0, |d, j| d ^ $E); if d % 8 > s % 8 { s = d; } }",
            "for q in 0..steps { let d = ($R).fold($V, |d, j| d ^ x«j» & w[j + q]); t[i] ^= d; $B }",
            "for first in (0..m).step_by(32) { for j in first..m.min(first + 32) { $J } }",
            "{ let mut j = 0; while j < m { $J j += 1; } }",
            "{ let mut at = 0; for j in $R { a«at» = $E; at += 1; } }",
            "if $V % 4 != 0 { $B }",
            "v = ($R).map(|j| $E).min().unwrap_or(s);",
            "s = ($R).max_by_key(|&j| $E % 8).unwrap_or(7) as u32;",
            "v = ($R).map(|j| ($E % 8, j)).min_by(|p, r| r.0.cmp(&p.0)).map_or(s, |p| p.1 as u32);",
            "(v, s) = ($R).fold((v % 8, s), |p, j| if $E % 8 > p.0 { (x«j» % 8, j as u32) } else { p });",
            "{ let mut at = 0; for j in $R { if x«j» % 8 <= x«at» % 8 { at = j; } } s = at as u32; }",
            "v = ($R).position(|j| $E % 509 == 0).map_or(s, |at| at as u32);",
            "{ let mut j = 1; while j < m { if $E % 251 == 0 { break; } j += 1; } s = j as u32; }",
            "for j in $R { v = v.wrapping_add(3); if $E % 251 == 0 { break; } $J }",
            "if ($R).all(|j| $E % 509 != 0) { $B }",
            "if ($R).any(|j| ($E % 509) as f32 * 0.5 + 1.0 < 1.25) { $B }",
            "for j in $R { if $E % 251 == 0 { $J break; } }",
            "for j in $R { if $E % 3 == 0 { continue; } if $E % 251 == 0 { continue 'rows; } }",
        ],
    ),
    ('R', &["0..m", "0..m", "0..m", "0..m", "1..m", "0..m.min(i + 1)", "(0..m).rev()", "0..m / 2"]),
    (
        'J',
        &[
            "a«j» ^= x«j»;",
            "a«j» = $E;",
            "b«j» = $E;",
            "a«j» = a«j».wrapping_mul(3).wrapping_add($E);",
            "b«j» = b«j».wrapping_add($E);",
            "s = s.wrapping_add($E);",
            "v = v.max($E);",
            "t[i] = t[i].wrapping_add($E);",
            "s = s.wrapping_add($E); b«j» = s;",
            "bins[$E as usize % 16] ^= $E;",
            "b«x«j» as usize % 3» ^= x«j»;",
            "if $E % 3 == 0 { $J }",
        ],
    ),
    (
        'E',
        &[
            "x«j»",
            "x«j»",
            "a«j»",
            "b«j»",
            "a«m - 1 - j»",
            "b«(j + 1) % m»",
            "w[j + q]",
            "w[x«j» as usize % m]",
            "(j as u32)",
            "$V",
            "$V",
            "($E ^ $E)",
            "$E.wrapping_mul($E)",
        ],
    ),
    ('V', &["s", "v", "v", "(q as u32)", "t[i]", "a«0»", "b«m - 1»", "x«q % m»", "bins[3]"]),
];
/// What an iteration may also do, so that the order of the iterations matters.
const ORDERED: &[&str] = &[
    "v = $V; t[i] = sum; sum = sum.wrapping_add(v);",
    "sum = sum.wrapping_add($V); v = sum;",
    "for j in $R { b«j» = sum; sum = sum.wrapping_add(x«j»); }",
    "{ let key = $V % 64; if key > best.0 { best = (key, i); } }",
    "for j in $R { let key = $E % 64; if key >= best.0 { best = (key, i * m + j); } }",
    "for j in $R { if $E % 251 == 0 { best.1 = i * m + j; } }",
    "if $V % 3 == 0 { kept.push($V); }",
    "if $V % 29 == 0 { kept.push(i as u32); break; }",
    "for j in $R { if $E % 9973 == 0 { best = (j as u32, i); break 'rows; } }",
    "places[$V as usize % 7] = $V;",
    "if a«0» % 2 == 0 { a«0» /= 3; } sum = sum.wrapping_add(a«0»); t[i] = sum;",
];
const MAX_DEPTH: usize = 5;

pub(super) fn sample(rng: &mut Rng) -> Sample {
    let [n, m, steps] = rng.pick(SHAPES);
    let mut texts = vec!["$S"; 1 + rng.below(3)];
    if rng.below(2) == 0 {
        let at = texts.len() - rng.below(3) / 2;
        texts.insert(at, rng.pick(ORDERED));
    }
    let statements = texts.into_iter().map(|text| optional(&filled(rng, text, 0)) + "\n");
    let mut statements: String = statements.collect();
    statements += rng.pick(&["", "", "t[i] = s ^ v;\n"]);
    let mut row = format!("let mut v: u32 = {};\n{statements}", rng.pick(&["0", "a«0»", "t[i]"]));
    for name in ["a", "b", "x"] {
        let start = rng.pick(&["i * m + (", "i * m + (", "i + n * ("]);
        row = row.replace(&format!("{name}«"), &format!("{name}[{start}"));
    }
    let body = format!(
        "let [n, m, steps]: [usize; 3] = std::hint::black_box([{n}, {m}, {steps}]);\n\
         let [mut a, mut b, x, w, mut t] =\n\
         [n * m, n * m, n * m, m + steps, n].map(|len| trial.vec::<u32>(len));\n\
         let (mut sum, mut best, mut places) = (1u32, (0u32, 0usize), vec![0u32; 7]);\n\
         let mut kept: Vec<u32> = Vec::new();\n\
         #[gpu]\n'rows: for i in 0..n {{\n\
         let (q, mut s, mut bins) = (0usize, 0u32, [0u32; 16]);\n{}}}\n\
         trial.see(\"a\", &a);\ntrial.see(\"b\", &b);\ntrial.see(\"t\", &t);\n\
         trial.see(\"totals\", &vec![sum, best.0, best.1 as u32]);\n\
         trial.see(\"places\", &places);\ntrial.see(\"kept\", &kept);\n",
        row.replace('»', ")]")
    );
    Sample { body, is_independent: true }
}

fn filled(rng: &mut Rng, text: &str, depth: usize) -> String {
    let mut parts = text.split('$');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let (_, rows) =
            GRAMMAR.iter().find(|(hole, _)| part.starts_with(*hole)).expect("it is known");
        let row = if depth < MAX_DEPTH { rng.pick(rows) } else { rows[0] };
        text + &filled(rng, row, depth + 1) + &part[1..]
    })
}
