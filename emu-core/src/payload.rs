//! Payloads: the user's arithmetic as WGSL, written by the macro and completed at launch.
//!
//! The macro knows no types, so a payload has holes: `${name}` for its own name, `${T}` for its
//! result's type, and for step `k` of the expression in postfix order, `${Tk}` for a parameter's
//! type or, say, `${mulk}` for the function that does an operation on the types that it meets.

use std::fmt::Write;

/// The payload for `steps`, given a name for each parameter.
#[cfg(feature = "syntax")]
pub(crate) fn write(steps: &[Option<(crate::ir::Op, u8)>], names: &[String]) -> String {
    let (mut names, mut parameters, mut stack) = (names.iter(), Vec::new(), Vec::new());
    for (k, step) in steps.iter().enumerate() {
        let expression = match step {
            None => {
                let name = identifier(names.next().expect("a name for each parameter"), k);
                parameters.push(format!("{name}: ${{T{k}}}"));
                name
            }
            Some((op, count)) => {
                let operands: Vec<String> = stack.split_off(stack.len() - usize::from(*count));
                format!(
                    "${{{}{k}}}({})",
                    op.name().unwrap_or("op").replace(char::is_numeric, ""),
                    operands.join(", ")
                )
            }
        };
        stack.push(expression);
    }
    format!("fn ${{name}}({}) -> ${{T}} {{ return {}; }}", parameters.join(", "), stack.concat())
}

/// An identifier that shows the user's `name`. The number keeps it from every other identifier and
/// from WGSL's reserved words.
pub(crate) fn identifier(name: &str, number: impl std::fmt::Display) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut text = String::with_capacity(name.len() + 8);
    text.extend(words.flat_map(|word| [word, "_"]));
    if !text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        text.insert_str(0, if text.is_empty() { "v_" } else { "v" });
    }
    _ = write!(text, "{number}");
    text
}
