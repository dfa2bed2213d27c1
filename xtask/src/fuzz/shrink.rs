//! Makes a failing program smaller. Each round compiles many edits of it at once.

use super::batch::{Verdict, Workshop};
use super::generate::Program;
use super::piece::{pieces, plain};
use crate::shell::Result;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

const EDITS_PER_ROUND: usize = 12;
const MAX_ROUNDS: usize = 24;

struct Edit {
    span: Range<usize>,
    new: String,
}

pub fn shrink(
    workshop: &Workshop,
    program: &Program,
    verdict: &Verdict,
) -> Result<(Program, Verdict)> {
    let (mut best, mut best_verdict) = (program.clone(), verdict.clone());
    let mut in_vain = HashSet::new();
    for _ in 0..MAX_ROUNDS {
        let text = best.text.clone();
        let key = |edit: &Edit| (plain(&text[edit.span.clone()]), plain(&edit.new));
        let mut chosen: Vec<Edit> = Vec::new();
        for edit in edits(&text).into_iter().filter(|edit| !in_vain.contains(&key(edit))) {
            let is_apart = |other: &Edit| {
                other.span.end <= edit.span.start || edit.span.end <= other.span.start
            };
            if chosen.len() < EDITS_PER_ROUND && chosen.iter().all(is_apart) {
                chosen.push(edit);
            }
        }
        if chosen.is_empty() {
            break;
        }
        let mut still_fail = |sets: Vec<Vec<&Edit>>| -> Result<Vec<bool>> {
            let edited = |set: &Vec<_>| Program { text: apply(&text, set), ..program.clone() };
            let candidates: Vec<Program> = sets.iter().map(edited).collect();
            let verdicts = workshop.check(&candidates.iter().collect::<Vec<_>>())?;
            let fails: Vec<bool> =
                verdicts.iter().map(|new| new.kind() == verdict.kind()).collect();
            for at in (0..fails.len()).filter(|at| fails[*at]) {
                if plain(&candidates[at].text).len() < plain(&best.text).len() {
                    (best, best_verdict) = (candidates[at].clone(), verdicts[at].clone());
                }
            }
            Ok(fails)
        };
        let fails = still_fail(chosen.iter().map(|edit| vec![edit]).collect())?;
        let mut good = Vec::new();
        for (edit, fails) in chosen.iter().zip(fails) {
            if fails { good.push(edit) } else { _ = in_vain.insert(key(edit)) }
        }
        if good.len() > 1 {
            still_fail(vec![good[..good.len().div_ceil(2)].to_vec(), good])?;
        }
    }
    Ok((best, best_verdict))
}

/// The edits that leave every name declared, those that remove most first.
fn edits(text: &str) -> Vec<Edit> {
    let (pieces, mut edits) = (pieces(text), Vec::new());
    for (at, piece) in pieces.iter().enumerate() {
        let inside = pieces[at + 1..].iter().take_while(|inner| inner.span.end < piece.span.end);
        let alike = inside.filter(|inner| inner.kind == piece.kind).take(3);
        let new = [piece.simplest].into_iter().chain(alike.map(|inner| &text[inner.span.clone()]));
        edits.extend(new.map(|new| Edit { span: piece.span.clone(), new: new.to_owned() }));
    }
    let saving =
        |edit: &Edit| plain(&text[edit.span.clone()]).len().saturating_sub(plain(&edit.new).len());
    edits.retain(|edit| saving(edit) > 3 && keeps_declarations(text, edit));
    edits.sort_by_cached_key(|edit| std::cmp::Reverse(saving(edit)));
    edits
}

fn apply(text: &str, edits: &[&Edit]) -> String {
    let (mut text, mut edits) = (text.to_owned(), edits.to_vec());
    edits.sort_by_key(|edit| std::cmp::Reverse(edit.span.start));
    edits.iter().for_each(|edit| text.replace_range(edit.span.clone(), &edit.new));
    text
}

/// Generated names are unique and declared where they first appear.
fn keeps_declarations(text: &str, edit: &Edit) -> bool {
    let before = names(&text[..edit.span.start]);
    let (old, new) = (names(&text[edit.span.clone()]), names(&edit.new));
    let after = names(&text[edit.span.end..]);
    old.iter().all(|(name, count)| {
        let kept = new.get(name);
        before.contains_key(name)
            || kept == Some(count)
            || !(kept.is_some() || after.contains_key(name))
    })
}

/// How often each name such as `v_12` appears.
fn names(text: &str) -> HashMap<String, usize> {
    let (mut counts, text) = (HashMap::new(), plain(text));
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    for word in words.filter(|word| word.contains('_') && word.ends_with(|c: char| c.is_numeric()))
    {
        *counts.entry(word.to_owned()).or_default() += 1;
    }
    counts
}
