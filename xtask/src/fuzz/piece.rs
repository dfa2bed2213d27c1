//! Marks in a program's text that say how it can be made smaller.
//!
//! A *piece* is an expression, statement or item. It can give way to its simplest form, or to a
//! piece of the same kind inside it.

use std::ops::Range;

const OPEN: char = '\u{1}';
const NEXT: char = '\u{2}';
const CLOSE: char = '\u{3}';

pub fn piece(kind: &str, simplest: &str, text: &str) -> String {
    format!("{OPEN}{kind}{NEXT}{simplest}{NEXT}{text}{CLOSE}")
}

/// A piece that can be left out.
pub fn optional(text: &str) -> String {
    piece("", "", text)
}

pub struct Piece<'a> {
    /// Where it is, with its marks.
    pub span: Range<usize>,
    pub kind: &'a str,
    pub simplest: &'a str,
}

/// Every piece, outer ones first.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut found, mut open) = (Vec::new(), Vec::new());
    for (at, mark) in text.match_indices([OPEN, CLOSE]) {
        if mark.starts_with(OPEN) {
            let (kind, rest) = text[at + 1..].split_once(NEXT).expect("a piece has a kind");
            let (simplest, _) = rest.split_once(NEXT).expect("and a simplest form");
            open.push(found.len());
            found.push(Piece { span: at..at, kind, simplest });
        } else {
            found[open.pop().expect("marks pair up")].span.end = at + 1;
        }
    }
    found
}

/// The Rust in `text`.
pub fn plain(text: &str) -> String {
    let parts = text.split(OPEN).map(|part| part.rsplit(NEXT).next().unwrap_or_default());
    parts.flat_map(|part| part.split(CLOSE)).collect()
}
