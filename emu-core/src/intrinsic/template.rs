//! The WGSL in `prelude/`, and its instantiation for types.
//!
//! An *item* is a `fn` or a `const` that starts in the first column. Its name is a stem and one or
//! two type suffixes, as in `cast_u8_f32`, and using such a name pulls the item in. Where several
//! items fit a name, the first wins, so special cases precede general ones. Within an item:
//!
//! | Word | Stands for |
//! |---|---|
//! | `T`, `V` | The first and second type of the name: alone as a WGSL type, after `_` as a suffix. |
//! | `U`, `S` | Likewise the unsigned and signed integers of `T`'s size. |
//! | `BITS`, `ONE`, `MIN`, `MAX` | Constants of the integer `T`, or with a suffix of another: `MAX_V`. |
//! | `FRACTION`, `BIAS` | The number of fraction bits of the float `T`, and its exponent's bias. |
//! | `SIGN`, `EXPONENT` | The masks of those fields of the float `T`. |
//!
//! A line such as `#for signed narrow|i32, !float` limits the items up to the next such line. The
//! words before the comma must all hold for `T`, and those after it for `V`; [`has`] lists them.

use super::NativeTypes;
use super::literal::{integer, is_emulated, type_name};
use super::row::Slot;
use crate::ir::Scalar::{self, *};
use std::collections::HashMap;
use std::sync::LazyLock;

/// `f16` and the emulated integers come first, as exceptions to the others.
const FILES: &[&str] = &[
    include_str!("prelude/half.wgsl"),
    include_str!("prelude/emulated.wgsl"),
    include_str!("prelude/operators.wgsl"),
    include_str!("prelude/cast.wgsl"),
    include_str!("prelude/overflow.wgsl"),
    include_str!("prelude/integer.wgsl"),
    include_str!("prelude/bits.wgsl"),
    include_str!("prelude/ascii.wgsl"),
    include_str!("prelude/float.wgsl"),
    include_str!("prelude/wide.wgsl"),
    include_str!("prelude/divide.wgsl"),
    include_str!("prelude/root.wgsl"),
    include_str!("prelude/series.wgsl"),
    include_str!("prelude/exp.wgsl"),
    include_str!("prelude/log.wgsl"),
    include_str!("prelude/trig.wgsl"),
    include_str!("prelude/fast.wgsl"),
];

/// The items of each stem, in order.
static ITEMS: LazyLock<HashMap<&str, Vec<Item>>> = LazyLock::new(|| {
    let mut items = HashMap::<_, Vec<_>>::new();
    for item in FILES.iter().flat_map(|file| parse(file)) {
        items.entry(item.stem).or_default().push(item);
    }
    items
});

/// The template of a function or constant.
#[derive(Debug)]
pub struct Item {
    stem: &'static str,
    suffixes: Vec<&'static str>,
    condition: &'static str,
    text: &'static str,
}

/// An item's name for particular types.
#[derive(Clone, Debug)]
pub struct Name {
    pub stem: &'static str,
    pub types: Vec<Scalar>,
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.stem)?;
        self.types.iter().try_for_each(|ty| write!(f, "_{ty}"))
    }
}

fn parse(file: &'static str) -> Vec<Item> {
    let mut items = Vec::new();
    let (mut condition, mut rest) = ("", file);
    while let Some((line, _)) = rest.split_once('\n') {
        let mut length = line.len();
        if let Some(words) = line.strip_prefix("#for") {
            condition = words;
        } else if let Some(header) = line.strip_prefix("fn ").or(line.strip_prefix("const ")) {
            // An item ends with its first line, or else with a brace in the first column.
            if !line.trim_end().ends_with(['}', ';']) {
                length = rest.find("\n}").expect("every function is closed") + 2;
            }
            let (stem, suffixes) = split(&header[..word_length(header)]);
            items.push(Item { stem, suffixes, condition, text: &rest[..length] });
        }
        rest = &rest[length + 1..];
    }
    items
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_word(c)).unwrap_or(text.len())
}

fn is_variable(word: &str) -> bool {
    matches!(word, "T" | "V" | "U" | "S")
}

/// A word's stem and type suffixes.
fn split(word: &str) -> (&str, Vec<&str>) {
    let (mut stem, mut suffixes) = (word, Vec::new());
    while let Some((before, last)) = stem.rsplit_once('_')
        && (is_variable(last) || Scalar::named(last).is_some())
    {
        suffixes.insert(0, last);
        stem = before;
    }
    (stem, suffixes)
}

/// Whether a word of a `#for` line holds for `ty`.
fn has(ty: Scalar, word: &str, native: NativeTypes) -> bool {
    match word {
        "any" => true,
        "int" => ty.is_integer(),
        "signed" => ty.is_signed(),
        "unsigned" => ty.is_integer() && !ty.is_signed(),
        "narrow" => ty.is_integer() && ty.bytes() < 4,
        "long" => ty.is_integer() && ty.bytes() == 8,
        "emulated" => is_emulated(ty, native),
        "float" => matches!(ty, F32 | F64),
        "fused" => native.fused_fma,
        "sound" => native.sound_builtins,
        "strict" => native.strict_floats,
        "int64" => native.int64,
        _ => match word.strip_prefix('!') {
            Some(word) => !has(ty, word, native),
            None => ty == Scalar::named(word).expect("`#for` takes known words"),
        },
    }
}

impl Item {
    /// The first item that defines `name`.
    pub fn find(name: &Name, native: NativeTypes) -> Option<&'static Item> {
        ITEMS.get(name.stem)?.iter().find(|item| item.fits(&name.types, native))
    }

    /// The stem of the function that does `stem`'s job with the device's own operations.
    pub fn fast_stem(stem: &str) -> Option<&'static str> {
        ITEMS.get_key_value(format!("fast_{stem}").as_str()).map(|(stem, _)| *stem)
    }

    fn fits(&self, types: &[Scalar], native: NativeTypes) -> bool {
        let holds = |(words, &ty): (&str, &Scalar)| {
            words.split_whitespace().all(|any| any.split('|').any(|word| has(ty, word, native)))
        };
        self.suffixes.len() == types.len()
            && self.suffixes.iter().zip(types).all(|(suffix, &ty)| resolve(suffix, types) == ty)
            && self.condition.split(',').zip(types).all(holds)
    }

    /// The item's WGSL for `types`, without comments. The names that it uses are added to `uses`.
    pub fn instantiate(
        &self,
        types: &[Scalar],
        native: NativeTypes,
        uses: &mut Vec<Name>,
    ) -> String {
        let mut text = String::new();
        for mut line in self.text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            while let Some(start) = line.find(is_word) {
                let (word, rest) = line[start..].split_at(word_length(&line[start..]));
                text += &line[..start];
                let (stem, suffixes) = split(word);
                let named: Vec<_> = suffixes.iter().map(|suffix| resolve(suffix, types)).collect();
                if is_variable(word) {
                    text += type_name(resolve(word, types), native);
                } else if let Some(value) =
                    constant(stem, *named.first().unwrap_or(&types[0]), native)
                {
                    text += &value;
                } else if named.is_empty() {
                    text += word;
                } else {
                    let name = Name { stem, types: named };
                    text += &name.to_string();
                    uses.push(name);
                }
                line = rest;
            }
            text += line;
            text.push('\n');
        }
        text
    }
}

/// The type that a variable or a type's name stands for.
fn resolve(word: &str, types: &[Scalar]) -> Scalar {
    match word {
        "T" => types[0],
        "V" => types[1],
        "U" => types[0].unsigned(),
        "S" => Slot::Signed.resolve(types[0], types[0]),
        _ => Scalar::named(word).expect("a suffix is a variable or a type"),
    }
}

fn constant(word: &str, ty: Scalar, native: NativeTypes) -> Option<String> {
    let fraction = match ty {
        F16 => 10,
        F32 => 23,
        _ => 52,
    };
    let sign = 1 << (ty.bits() - 1);
    Some(match word {
        "BITS" => format!("{}u", ty.bits()),
        "ONE" => integer(ty, 1, native),
        "MIN" => integer(ty, ty.wrap(ty.least()), native),
        "MAX" => integer(ty, ty.wrap(ty.greatest()), native),
        "FRACTION" => fraction.to_string(),
        "BIAS" => ((sign >> (fraction + 1)) - 1).to_string(),
        "SIGN" => integer(ty.unsigned(), sign, native),
        "EXPONENT" => integer(ty.unsigned(), sign - (1 << fraction), native),
        _ => return None,
    })
}
