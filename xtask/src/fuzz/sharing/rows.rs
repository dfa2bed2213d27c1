//! What [`super::patterns`] makes loops from.
//!
//! `$E` is a `u32` below 100, `$C` a condition, `$K` an index below `m`, `$O` a comparison and `$B`
//! some statements. No checked sum overflows and floats are whole, so regrouping changes nothing.

pub struct Variable {
    pub name: &'static str,
    pub start: &'static str,
    /// Its running value, as a `u32`.
    pub read: Option<&'static str>,
}

const fn shown(name: &'static str, start: &'static str, read: &'static str) -> Variable {
    Variable { name, start, read: Some(read) }
}

const fn hidden(name: &'static str, start: &'static str) -> Variable {
    Variable { name, start, read: None }
}

pub const INPUTS: &str = "\
let (n, m, w) = (trial.size(700), 1 + trial.below(40), 1 + trial.below(9));
let x: Vec<u32> = (0..n + 1).map(|_| trial.below(100) as u32).collect();
";

pub static VARIABLES: &[Variable] = &[
    shown("sum", "7u32", "sum"),
    shown("rest", "1u32 << 30", "rest"),
    shown("net", "-3i64", "net as u32"),
    shown("byte", "3u8", "byte as u32"),
    shown("product", "3u32", "product"),
    shown("low", "60u32", "low"),
    shown("bits", "5u32", "bits"),
    shown("real", "-0.0f32", "real as u32"),
    hidden("peak", "f32::NAN"),
    shown("flag", "false", "flag as u32"),
    shown("last", "9u32", "last"),
    shown("best", "50u32", "best"),
    shown("at", "0usize", "at as u32"),
    hidden("score", "(1.0f32, 0usize)"),
    hidden("found", "None::<usize>"),
    shown("line", "(3u32, 4u32)", "line.1"),
    shown("trio", "[1u32 << 30; 3]", "trio[1]"),
    shown("own", "vec![1u32; n + 1]", "own[i]"),
    shown("head", "vec![2u32; n + 2]", "head[0]"),
    hidden("grid", "vec![1u32; n * w + 1]"),
    hidden("bins", "vec![1u32 << 30; m]"),
    hidden("edges", "vec![1u32; 2 * n + 3]"),
    hidden("bytes", "vec![1u8; m]"),
    hidden("reals", "vec![-0.0f32; m]"),
    hidden("peaks", "vec![f32::NAN; m]"),
    hidden("shorts", "vec![-5i16; m]"),
    hidden("options", "vec![Some(1u8); m]"),
    hidden("marks", "vec![false; m]"),
    hidden("pairs", "vec![(1u32 << 30, 5u32); m + 1]"),
    hidden("slots", "vec![7u32; m]"),
    hidden("cells", "vec![(7u32, 8u32); m + 1]"),
    hidden("kept", "vec![4u32]"),
];

pub const HELPERS: [(&str, &str); 2] = [
    (
        "then",
        "#[gpu_fn(associative)] fn then(f: (u32, u32), g: (u32, u32)) -> (u32, u32) {
            (f.0.wrapping_mul(g.0), f.1.wrapping_mul(g.0).wrapping_add(g.1))
        }",
    ),
    ("take", "#[gpu_fn] fn take(from: &mut u32, amount: u32) { *from -= amount; }"),
];

/// Each brings `i` and `j` into scope.
pub const HEADERS: &[&str] = &[
    "i in 0..n { let j = 0usize;",
    "i in 0..n { let j = 0usize;",
    "i in 0..n { let j = 0usize;",
    "i in 0..n { let j = 0usize;",
    "i in 0..n { for j in 0..w {",
    "i in 0..n { for j in 0..w {",
    "i in 0..n { if x[i] > 20 { for j in 0..w {",
    "i in 0..n.min(5) { for j in 0..n / 2 {",
    "i in (0..n).rev() { let j = 0usize;",
    "i in (1..n).step_by(2) { let j = 0usize;",
    "(j, i) in (0..n).filter(|i| x[*i] % 3 > 0).enumerate() {",
    "(i, _) in x[..n].iter().filter(|v| **v > 9).enumerate() { for j in 0..w {",
];

pub const VALUES: &[&str] =
    &["x[i]", "x[i]", "x[i + 1]", "x[(i + j) % n]", "(x[i] / 16)", "((i * 7 + j) as u32 % 97)"];

pub const CONDITIONS: &[&str] = &[
    "$E % 2 == 0",
    "$E > 30",
    "$E < 9",
    "(i + j) % 3 == 1",
    "i == 0",
    "i >= m",
    "$E > 9 && $E < 70",
];

pub const INDICES: &[&str] =
    &["$E as usize % m", "$E as usize % m", "(i + j) % m", "i.min(m - 1)", "i / 2 % m", "m / 2"];

pub const BLOCKS: &[&str] = &[
    "if $C { $B }",
    "if $C { $B } else { $B }",
    "for j in 0..w { $B }",
    "for j in 0..w { $B }",
    "for j in 0..2usize { $B }",
    "for row in 0..m { for j in 0..w + 16 { let j = (row + j) % w; $B } }",
    "for j in 0..$E as usize % 4 { $B }",
    "{ let mut left = $E as usize; while left > 20 { left /= 2; let j = left % 2; $B } }",
    "if $E $O best { $B }",
    "{ let v = $E; if v $O best { best = v; $B } }",
];

pub const JUMPS: &[&str] = &[
    "if $C { continue; }",
    "if $E == 77 { break; }",
    "if i > m && $C { found = Some(i); break; }",
    "if $C { continue 'all; }",
    "if $E == 77 { break 'all; }",
    "if i > m && sum % 64 == 9 { break 'all; }",
    "assert!(i < 3 * m || $E != 13);",
    "own[i] = 100 / ($E + (i < 5 * m) as u32);",
];

pub const PATTERNS: &[&str] = &[
    "sum += $E;",
    "sum += $E; own[i] = sum;",
    "own[i] = sum; sum += $E;",
    "{ let v = own[i] % 50; own[i] = sum; sum += v; }",
    "rest -= $E;",
    "rest = rest - $E + $E;",
    "{ let v = $E; take(&mut rest, v); take(&mut trio[0], v); }",
    "net += $E as i64 - 50;",
    "byte = byte.wrapping_add($E as u8);",
    "product = product.wrapping_mul($E | 1);",
    "low = low.min($E);",
    "bits ^= $E;",
    "real += $E as f32 - 50.0;",
    "peak = peak.max(if $C { f32::NAN } else { $E as f32 });",
    "if $C { flag = true; }",
    "flag = $C;",
    "flag = flag || $C;",
    "flag = $C && flag;",
    "line = line.max(($E, i as u32));",
    "last = $E;",
    "{ let v = $E; best = if v $O best { v } else { best }; }",
    "own[i] = last; if $C { last = $E; }",
    "{ let v = $E; if v $O best { best = v; at = i; } }",
    "{ let v = $E; if best $O v { best = v; own[i] = v; } }",
    "{ let v = [0.0, -0.0, f32::NAN, 1.0, 2.0][$E as usize % 5]; if v $O score.0 { score = (v, i); } }",
    "line = then(line, ($E | 1, $E));",
    "own[i] = then(line, (3, $E)).1; line = then(line, ($E | 1, $E));",
    "for k in 0..3 { trio[k] -= $E; }",
    "trio[$E as usize % 3] += $E;",
    "own[i] = $E;",
    "own[i] ^= $E;",
    "grid[i * w + j % w] = $E;",
    "head[0] += $E; head[i + 1] = head[0];",
    "bins[$K] += $E;",
    "bins[$K] -= $E;",
    "{ let k = $K; bytes[k] = bytes[k].wrapping_add($E as u8); }",
    "{ let k = $K; bytes[k] = bytes[k].max($E as u8); }",
    "reals[$K] += $E as f32;",
    "{ let k = $K; peaks[k] = peaks[k].min(if $C { f32::NAN } else { $E as f32 }); }",
    "{ let k = $K; shorts[k] = shorts[k].min(50 - $E as i16); }",
    "shorts[$K] = $E as i16;",
    "options[$K] = if $C { None } else { Some($E as u8) };",
    "marks[$K] = true;",
    "marks[$K] = $C;",
    "{ let k = $K; let old = pairs[k]; pairs[k] = (old.0 - $E, old.1 + 1); }",
    "edges[2 * i] += $E; edges[2 * i + 2] += $E;",
    "slots[$K] = $E;",
    "slots[$K] = 3;",
    "shorts[$K] = m as i16;",
    "bins[$K] += 1;",
    "{ let k = $K; bytes[k] = bytes[k].wrapping_add(3); }",
    "bytes[$K] |= $E as u8;",
    "{ let from = $E as usize % (n * w + 2 - w.min(n * w + 1)); for j in 0..w.min(n * w + 1) { grid[from + j] = $E; } }",
    "cells[$K] = ($E, i as u32);",
    "cells[$K].1 = $E;",
    "grid[sum as usize % (n * w + 1)] = $E; sum += $E;",
    "{ let k = $K; cells[k].0 = $E; if $C { cells[k].1 = $E; } }",
    "for j in 0..w { grid[j] = $E; }",
    "if $C { own[i] = $E; } sum += own[i] % 7; head[i + 1] = sum;",
    "for j in 1..w { grid[i * w + j] ^= grid[i * w + j - 1] + $E; } if grid[i * w + w / 2] % 3 == 0 { kept.push($E); }",
    "line = then(line, ($E | 1, 3)); if $C { line = then(line, (5, $E)); }",
    "kept.push($E);",
    "if $C { kept.push($E); }",
];

/// Each resembles a pattern, but means something else.
pub const NEAR_MISSES: &[&str] = &[
    "{ let old = sum; sum += $E; sum = old + $E; }",
    "{ let new = rest - $E; if $C { continue; } rest = new; }",
    "rest = rest.wrapping_sub($E) - $E;",
    "{ let old = trio[0]; trio[m % 2] += 1; trio[0] = old + $E; }",
    "{ let (a, b) = ($E, $E); if a > best { best = a; } else if b > best { best = b; } }",
    "{ let (a, b) = ($E, $E); if a > best { best = a; if b > best { best = b; } } }",
    "{ let old = best; for j in 0..w { let v = $E; if v $O old { best = v; } } }",
    "for j in 0..w { let v = $E; if v $O best { best = v; break; } }",
    "{ let v = $E; if v $O best { at = i; if $C { continue; } best = v; } }",
    "if sum % 7 == 0 { last = 1; } sum += $E; if $C { last = 1; } own[i] = last;",
    "{ let old = line; for j in 0..w { line = then(old, ($E | 1, $E)); } }",
    "{ let new = then(line, ($E | 1, $E)); line.0 = new.0; if $C { line.1 = new.1; } }",
    "line = then(($E | 1, $E), line);",
    "head[i + 1] = head[0] % 5; head[0] += head[i + 1];",
    "{ let (a, b) = ($K, $K); (bins[a], bins[b]) = (bins[a] + 1, bins[b] + 1); }",
    "{ let k = $K; bins[k] = bins[k].wrapping_sub($E) - 1; }",
    "edges[2 * i] ^= 6; edges[2 * i + 2] ^= $E; if i == 0 { last = edges[0]; }",
    "{ let e = &mut edges[i / 2]; if i >= 10 { *e ^= $E; } else { own[i] = *e; } }",
    "{ let k = $K; cells[k].1 = $E; cells[k + 1].0 = $E; }",
    "own[i] = $E; if own[(i + m) % n] == 77 { break; }",
    "own[i] = own[i + 1] % 100 + $E;",
];
