//! Completes the [payloads](crate::payload) that a shader calls.
//!
//! The nest has the same operations as separate values, for the analyses to read. Wherever the
//! passes have left an expression whole, the shader calls its payload.

use super::*;
use foldhash::{HashMap, HashSet};

pub(super) fn named(text: &str, number: usize) -> String {
    text.replace("${name}", &format!("payload{number}"))
}

/// Which values the shader names, and which of those it computes with a payload.
pub(super) struct Spellings {
    /// For the root of a payload, the value at each of its steps.
    steps: HashMap<Value, Vec<Value>>,
    /// Small numbers in the order of the code, so that a shader's text depends on nothing else.
    numbers: HashMap<Value, usize>,
    var_numbers: HashMap<Var, usize>,
}

impl Spellings {
    pub fn find(nest: &Nest) -> Spellings {
        let all: Vec<&Stmt> = statements(&nest.body).collect();
        let kept = computed_once(nest);
        let (mut steps, mut needed) = (HashMap::default(), HashSet::default());
        let spells = |root, (payload, values): &(&Payload, Vec<Value>)| {
            let inner = values.iter().zip(&payload.steps).filter(|(_, step)| step.is_some());
            inner.map(|(value, _)| *value).all(|own| own == root || !kept.contains(&own))
        };
        for stmt in all.iter().rev() {
            match stmt {
                Stmt::Let(value) if !needed.contains(value) => {}
                Stmt::Let(value)
                    if let Some((payload, values)) =
                        matched(nest, *value).filter(|own| spells(*value, own)) =>
                {
                    needed.extend(
                        values
                            .iter()
                            .zip(&payload.steps)
                            .filter(|(_, step)| step.is_none())
                            .map(|s| *s.0),
                    );
                    steps.insert(*value, values);
                }
                _ => needed.extend(nest.reads(stmt)),
            }
        }
        let (mut numbers, mut var_numbers) = (HashMap::default(), HashMap::default());
        for stmt in all {
            match stmt {
                Stmt::Let(value) if needed.contains(value) => {
                    _ = numbers.insert(*value, numbers.len())
                }
                Stmt::For(For { index: value, .. }) | Stmt::Atomic(Atomic { old: value, .. }) => {
                    _ = numbers.insert(*value, numbers.len())
                }
                _ => {}
            }
            if let (Stmt::Declare(var), _) | (_, Some((Access { space: Space::Var(var), .. }, _))) =
                (stmt, nest.access_of(stmt))
            {
                let next = var_numbers.len();
                var_numbers.entry(*var).or_insert(next);
            }
        }
        Spellings { steps, numbers, var_numbers }
    }

    pub fn is_needed(&self, value: Value) -> bool {
        self.numbers.contains_key(&value)
    }

    pub fn number(&self, value: Value) -> usize {
        self.numbers[&value]
    }

    pub fn var_number(&self, var: Var) -> usize {
        self.var_numbers[&var]
    }
}

/// The values that no payload may compute again: accurate float functions, and what is made of them,
/// if they have several uses or one in another block. A driver neither merges nor moves their branches.
fn computed_once(nest: &Nest) -> HashSet<Value> {
    let (mut costly, mut kept) = (HashMap::default(), HashSet::default());
    let blocks = [&nest.body[..]].into_iter().chain(statements(&nest.body).flat_map(Stmt::blocks));
    for (number, block) in blocks.enumerate() {
        for stmt in block {
            let mut is_costly = nest.is_slow(stmt);
            for read in nest.reads(stmt) {
                let Some(unused_in) = costly.get_mut(&read) else { continue };
                let is_only_use = Option::take(unused_in) == Some(number);
                kept.extend((!is_only_use).then_some(read));
                is_costly |= is_only_use;
            }
            if let (Stmt::Let(value), true) = (stmt, is_costly) {
                costly.insert(*value, Some(number));
            }
        }
    }
    kept
}

/// The payload of `root` and the value at each of its steps, if `root` is still computed that way.
fn matched(nest: &Nest, root: Value) -> Option<(&Payload, Vec<Value>)> {
    let payload = nest.values[root.index()].payload.as_deref()?;
    let (mut open, mut values) = (vec![root], Vec::new());
    for step in payload.steps.iter().rev() {
        let value = open.pop()?;
        match (step, nest.def(value)) {
            (None, _) => {}
            (Some((op, _)), Def::Op(actual, operands)) if op == actual => open.extend(operands),
            _ => return None,
        }
        values.push(value);
    }
    values.reverse();
    Some((payload, values))
}

impl Writer<'_> {
    pub(super) fn payload_call(&mut self, root: Value) -> Option<String> {
        let nest = self.nest;
        let (values, payload) =
            (self.spellings.steps.get(&root)?.clone(), nest.values[root.index()].payload.as_ref()?);
        let mut pieces = payload.text.split("${");
        let mut text = pieces.next()?.to_owned();
        for (hole, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            text += &match hole.trim_start_matches(|c: char| !c.is_numeric()).parse::<usize>() {
                Ok(k) if payload.steps[k].is_some() => self.function(values[k]),
                Ok(k) => self.type_of(values[k]),
                Err(_) if hole == "T" => self.type_of(root),
                Err(_) => "${name}".to_owned(),
            };
            text += rest;
        }
        let number = self.payloads.iter().position(|known| *known == text).unwrap_or_else(|| {
            self.payloads.push(text);
            self.payloads.len() - 1
        });
        let arguments = values.iter().zip(&payload.steps).filter(|(_, step)| step.is_none());
        Some(self.call(
            &named("${name}", number),
            &arguments.map(|(value, _)| *value).collect::<Vec<_>>(),
        ))
    }
}
