//! The notation of cases: Rust with holes.
//!
//! | Notation | Stands for |
//! |---|---|
//! | `T U V` | Any type. A letter means one type throughout a case. |
//! | `I J`, `S`, `W`, `F`, `N M` | An integer; a signed one; an unsigned one; a float; a number. |
//! | `B`, `P`, `O`, `R` | An integer or `bool`; any scalar; an `Ord` type; a struct. |
//! | `+I`, `-I` | The unsigned and the signed integer of that width. |
//! | `?T`, `[T]`, `&T`, `*T`, `~T` | An `Option`, an array, a slice, a dense iterator, any iterator. |
//! | `@T` | The type's name. |
//! | `%a` | A fresh name, the same throughout the case. `%p` is the place that a case changes. |
//! | `#(a b c)` | One of the words. |
//! | `$T` | An expression that changes nothing outside it and jumps nowhere. |
//! | `$!T` | An expression that may do both. |
//! | `$'T` | An expression that borrows nothing mutable, for what outlives a statement. |
//! | `$^T`, `${T` | The body of a function, which may `return`; statements and then a value. |
//! | `$=T` | A literal. |
//! | `$do`, `$loop`, `$block` | Statements; those of a loop, or block, with the label `'%l`. |
//! | `$let`, `$jump` | Nothing, but what it binds lasts; a `break`, `continue` or `return`. |
//! | `$T<a:U,*b:V,mut c:T>` | Any hole can see more variables. `*b` is behind a reference. |
//! | `item ==> code` | A helper, and the code that uses it. `host` before it is a host statement. |

use super::Generator;
use super::scope::{Access, Context, Exit};
use super::types::{CONSTRUCTS, SIGNED, Type, UNSIGNED};
use std::collections::HashMap;

/// What a case's letters stand for.
#[derive(Default)]
pub struct Bindings {
    pub types: HashMap<char, Type>,
    pub names: HashMap<char, String>,
    len: Option<usize>,
}

impl Bindings {
    /// The bindings under which `pattern` is `ty`.
    pub fn unify(pattern: &str, ty: &Type) -> Option<Bindings> {
        let (first, rest) = (pattern.chars().next()?, &pattern[1..]);
        match (first, ty) {
            ('?', Type::Option(part))
            | ('&', Type::Slice(part) | Type::Array(part, _))
            | ('*', Type::Dense(part) | Type::Items(part))
            | ('~', Type::Items(part)) => Bindings::unify(rest, part),
            ('[', Type::Array(part, len)) => Some(Bindings {
                len: Some(*len),
                ..Bindings::unify(rest.strip_suffix(']')?, part)?
            }),
            (_, Type::Unit) => (pattern == "()").then(Bindings::default),
            (_, Type::Scalar(name)) if *name == pattern => Some(Bindings::default()),
            _ => (rest.is_empty() && ty.is(first))
                .then(|| Bindings { types: [(first, ty.clone())].into(), ..Bindings::default() }),
        }
    }
}

/// Takes `prefix` off `text`, if it is there.
fn eat(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn letter(text: &mut &str) -> char {
    let letter = text.chars().next().expect("the template goes on");
    *text = &text[1..];
    letter
}

impl Generator {
    pub fn expand(&mut self, template: &str, bindings: &mut Bindings) -> String {
        if let Some((first, code)) = template.split_once("==>") {
            let text = self.scoped(|g| {
                g.context = Context { loops: g.context.loops, ..Context::default() };
                g.expand(first.trim_start_matches("host "), bindings)
            });
            if first.starts_with("host ") {
                self.host.surround(&text)
            } else {
                self.add_item(text)
            }
            return self.expand(code.trim_start(), bindings);
        }
        let (mut rest, mut text) = (template, String::new());
        while !rest.is_empty() {
            let is_sigil = !rest[1..].starts_with([' ', '=']) || rest.starts_with('$');
            if eat(&mut rest, "#(") {
                let mut depth = 1;
                let closes = |c| {
                    depth += i32::from(c == '(') - i32::from(c == ')');
                    depth == 0
                };
                let (words, after) = rest.split_once(closes).expect("alternatives end");
                text += self.rng.pick(&words.split(' ').collect::<Vec<_>>());
                rest = after;
            } else if is_sigil && eat(&mut rest, "%") {
                text += &self.name_for(letter(&mut rest), bindings);
            } else if is_sigil && eat(&mut rest, "@") {
                text += &self.read_type(&mut rest, bindings).to_string();
            } else if eat(&mut rest, "$") {
                text += &self.hole(&mut rest, bindings);
            } else {
                text.push(letter(&mut rest));
            }
        }
        text
    }

    /// A type can implement an operator only once, so the first `impl` stands.
    fn add_item(&mut self, item: String) {
        let header = item.split_inclusive('{').next().filter(|header| header.contains(" for "));
        if !header.is_some_and(|header| self.items.iter().any(|old| old.starts_with(header))) {
            self.items.push(item);
        }
    }

    fn name_for(&mut self, letter: char, bindings: &mut Bindings) -> String {
        bindings.names.entry(letter).or_insert_with(|| self.name(&letter.to_string())).clone()
    }

    fn read_type(&mut self, rest: &mut &str, bindings: &mut Bindings) -> Type {
        if let Some(name) = CONSTRUCTS[..14].iter().find(|name| eat(rest, name)) {
            return Type::Scalar(name);
        }
        let first = letter(rest);
        if first.is_ascii_uppercase() {
            return bindings.types.entry(first).or_insert_with(|| self.type_for(first)).clone();
        }
        let part = self.read_type(rest, bindings);
        match first {
            '+' => part.counterpart(UNSIGNED),
            '-' => part.counterpart(SIGNED),
            '?' => Type::Option(part.into()),
            '&' => Type::Slice(part.into()),
            '*' => Type::Dense(part.into()),
            '~' => Type::Items(part.into()),
            '[' if eat(rest, "]") => {
                Type::Array(part.into(), *bindings.len.get_or_insert(1 + self.rng.below(3)))
            }
            _ => panic!("a template has no type at `{first}{rest}`"),
        }
    }

    fn hole(&mut self, rest: &mut &str, bindings: &mut Bindings) -> String {
        let kinds = ["do", "loop", "block", "let", "jump", "!", "'", "^", "{", "=", ""];
        let kind = kinds.into_iter().find(|kind| eat(rest, kind)).expect("one is empty");
        let ty = if kind.len() > 1 { Type::Unit } else { self.read_type(rest, bindings) };
        if kind == "let" {
            self.bind(rest, bindings);
            return String::new();
        }
        self.scoped(|g| {
            match kind {
                "" | "^" => g.context.seal(),
                "'" => g.context.keep_constants(),
                _ => {}
            }
            g.bind(rest, bindings);
            match kind {
                "^" => g.context.exits.push(Exit::Return(ty.clone())),
                "block" => g.context.exits.push(Exit::Block(bindings.names[&'l'].clone())),
                "loop" => {
                    g.context.exits.push(Exit::Loop(bindings.names[&'l'].clone()));
                    g.context.loops += 1;
                }
                _ => {}
            }
            match kind {
                "jump" => g.jump(),
                "=" => g.literal(&ty),
                "do" | "loop" | "block" => g.statements(),
                "^" | "{" => format!("\n{}{}", g.statements(), g.expr(&ty)),
                _ => g.expr(&ty),
            }
        })
    }

    fn bind(&mut self, rest: &mut &str, bindings: &mut Bindings) {
        let mut more = eat(rest, "<");
        while more {
            let access = if eat(rest, "mut ") { Access::Mutable } else { Access::Constant };
            let is_reference = eat(rest, "*");
            let name = match eat(rest, "self") {
                true => "self".to_owned(),
                false => self.name_for(letter(rest), bindings),
            };
            assert!(eat(rest, ":"), "a template has no type before `{rest}`");
            let ty = self.read_type(rest, bindings);
            self.context.declare(
                if is_reference { format!("(*{name})") } else { name },
                ty,
                access,
            );
            more = letter(rest) == ',';
        }
    }
}
