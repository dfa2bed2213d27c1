//! Types, their declarations and their literals.

use super::Generator;
use std::fmt;
use std::rc::Rc;

pub const SIGNED: [&str; 5] = ["i8", "i16", "i32", "i64", "isize"];
pub const UNSIGNED: [&str; 5] = ["u8", "u16", "u32", "u64", "usize"];
#[rustfmt::skip]
pub const CONSTRUCTS: [&str; 19] = [
    "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize",
    "f32", "f64", "f16", "bool", "array", "tuple", "Option", "struct", "enum",
];

#[derive(Clone, PartialEq)]
pub enum Type {
    Scalar(&'static str),
    Array(Rc<Type>, usize),
    Pair(Rc<[Type; 2]>),
    Option(Rc<Type>),
    Struct(Rc<Record>),
    Enum(String, Rc<[Record]>),
    /// A slice that is not empty. As an expression, a shared reference to one.
    Slice(Rc<Type>),
    /// An iterator that knows its length and can be reversed.
    Dense(Rc<Type>),
    /// Any iterator.
    Items(Rc<Type>),
    /// What statements give.
    Unit,
}

/// A struct or a variant.
#[derive(PartialEq)]
pub struct Record {
    pub path: String,
    /// A tuple's fields are named by their numbers.
    pub fields: Vec<(String, Type)>,
}

impl Record {
    /// A declaration, an expression or a pattern, with `part` for each field.
    pub fn spell(&self, mut part: impl FnMut(&Type) -> String) -> String {
        let is_tuple = self.fields.first().is_some_and(|(name, _)| name == "0");
        let parts = self.fields.iter().map(|(name, ty)| match is_tuple {
            true => part(ty),
            false => format!("{name}: {}", part(ty)),
        });
        match (parts.collect::<Vec<_>>().join(", "), &self.path) {
            (parts, path) if parts.is_empty() => path.clone(),
            (parts, path) if is_tuple => format!("{path}({parts})"),
            (parts, path) => format!("{path} {{ {parts} }}"),
        }
    }
}

impl Type {
    /// Whether a template's `letter` can stand for this.
    pub fn is(&self, letter: char) -> bool {
        match (letter, self) {
            (_, Type::Slice(_) | Type::Dense(_) | Type::Items(_) | Type::Unit) => false,
            ('T' | 'U' | 'V', _) | ('P', Type::Scalar(_)) | ('R', Type::Struct(_)) => true,
            ('S', Type::Scalar(name)) => SIGNED.contains(name),
            ('W', Type::Scalar(name)) => UNSIGNED.contains(name),
            ('F', Type::Scalar(name)) => ["f32", "f64"].contains(name),
            ('I' | 'J', _) => self.is('S') || self.is('W'),
            ('N' | 'M', _) => self.is('I') || self.is('F'),
            ('B', _) => self.is('I') || *self == Type::Scalar("bool"),
            ('O', Type::Pair(parts)) => parts.iter().all(|part| part.is('O')),
            ('O', Type::Option(part) | Type::Array(part, _)) => part.is('O'),
            ('O', _) => self.is('B'),
            _ => false,
        }
    }

    /// The integer of the same width in `family`.
    pub fn counterpart(&self, family: [&'static str; 5]) -> Type {
        let name = self.to_string();
        Type::Scalar(family.into_iter().find(|other| other[1..] == name[1..]).expect("an integer"))
    }

    /// The scalars in it, roughly.
    fn size(&self) -> usize {
        let record = |record: &Record| record.fields.iter().map(|(_, ty)| ty.size()).sum::<usize>();
        match self {
            Type::Array(element, len) => element.size() * len,
            Type::Pair(parts) => parts[0].size() + parts[1].size(),
            Type::Option(content) => content.size() + 1,
            Type::Struct(fields) => record(fields),
            Type::Enum(_, variants) => variants.iter().map(record).sum::<usize>() + 1,
            _ => 1,
        }
    }

    fn construct(&self) -> &'static str {
        match self {
            Type::Scalar(name) => name,
            Type::Pair(_) => "tuple",
            Type::Option(_) => "Option",
            Type::Struct(_) => "struct",
            Type::Enum(..) => "enum",
            _ => "array",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Scalar(name) => f.write_str(name),
            Type::Array(element, len) => write!(f, "[{element}; {len}]"),
            Type::Pair(parts) => write!(f, "({}, {})", parts[0], parts[1]),
            Type::Option(content) => write!(f, "Option<{content}>"),
            Type::Struct(record) => f.write_str(&record.path),
            Type::Enum(name, _) => f.write_str(name),
            Type::Slice(element) => write!(f, "&[{element}]"),
            Type::Dense(item) => write!(f, "impl ExactSizeIterator<Item = {item}>"),
            Type::Items(item) => write!(f, "impl Iterator<Item = {item}>"),
            Type::Unit => Ok(()),
        }
    }
}

impl Generator {
    /// A type for `letter`: often one that a variable has, so that values flow onwards.
    pub fn type_for(&mut self, letter: char) -> Type {
        let variables = self.context.variables.iter().map(|variable| &variable.ty);
        let known: Vec<Type> = variables.filter(|ty| ty.is(letter)).cloned().collect();
        let ty = match letter {
            _ if !known.is_empty() && self.rng.one_in(2) => self.rng.pick(&known),
            'R' => self.user_type(false),
            'T' | 'U' | 'V' | 'O' if self.rng.one_in(3) => self.compound(letter),
            _ => self.scalar(letter),
        };
        self.note(ty.construct());
        ty
    }

    fn scalar(&mut self, letter: char) -> Type {
        let names = CONSTRUCTS[..14].iter().chain(&["u32", "i32", "f32", "f32", "u8", "bool"]);
        let types = names.map(|name| Type::Scalar(name)).filter(|ty| ty.is(letter));
        self.rng.pick(&types.collect::<Vec<_>>())
    }

    fn compound(&mut self, letter: char) -> Type {
        match self.rng.below(if letter == 'O' { 3 } else { 5 }) {
            0 => Type::Array(self.part(letter).into(), 1 + self.rng.below(4)),
            1 => Type::Pair([self.part(letter), self.part(letter)].into()),
            2 => Type::Option(self.part(letter).into()),
            kind => self.user_type(kind == 3),
        }
    }

    fn part(&mut self, letter: char) -> Type {
        let nested = self.rng.one_in(6).then(|| self.compound(letter));
        nested.filter(|ty| ty.size() <= 3).unwrap_or_else(|| self.scalar(letter))
    }

    fn user_type(&mut self, is_enum: bool) -> Type {
        if let Some(known) = self.declared.iter().find(|ty| ty.is('R') != is_enum) {
            return known.clone();
        }
        let name = self.name(if is_enum { "Enum" } else { "Struct" });
        let any = |_: &Type| "t.any()".to_owned();
        let (ty, declaration, random) = if is_enum {
            let names = &["Aa", "Bb", "Cc"][..2 + self.rng.below(2)];
            let variants: Rc<[Record]> =
                names.iter().map(|variant| self.record(format!("{name}::{variant}"), 0)).collect();
            let declared =
                variants.iter().map(|v| v.spell(Type::to_string)[name.len() + 2..].to_owned());
            let declaration =
                format!("enum {name} {{ {} }}", declared.collect::<Vec<_>>().join(", "));
            let values: Vec<String> = variants.iter().map(|variant| variant.spell(any)).collect();
            let random = format!("[{}][t.below({})]", values.join(", "), values.len());
            (Type::Enum(name.clone(), variants), declaration, random)
        } else {
            let record = self.record(name.clone(), 1);
            let (fields, random) = (record.spell(Type::to_string), record.spell(any));
            let end = if fields.ends_with(')') { ";" } else { "" };
            (Type::Struct(record.into()), format!("struct {fields}{end}"), random)
        };
        self.items.push(format!(
            "#[derive(Clone, Copy, Debug, PartialEq, GpuType)]\n{declaration}\n\
             impl Random for {name} {{ fn random(t: &mut Trial) -> Self {{ {random} }} }}"
        ));
        self.declared.push(ty.clone());
        ty
    }

    fn record(&mut self, path: String, fewest: usize) -> Record {
        let names = if self.rng.one_in(3) { ["0", "1", "2"] } else { ["a", "b", "c"] };
        let names = &names[..fewest + self.rng.below(3)];
        Record {
            path,
            fields: names.iter().map(|name| (name.to_string(), self.part('T'))).collect(),
        }
    }

    /// A value of `ty`, with `part` for each of its parts.
    pub fn construct(&mut self, ty: &Type, part: fn(&mut Self, &Type) -> String) -> String {
        match ty {
            Type::Scalar(name) => self.scalar_literal(name),
            Type::Array(element, len) if *len > 2 && self.rng.one_in(2) => {
                format!("[{}; {len}]", part(self, element))
            }
            Type::Array(element, len) => {
                let elements: Vec<String> = (0..*len).map(|_| part(self, element)).collect();
                format!("[{}]", elements.join(", "))
            }
            Type::Pair(parts) => format!("({}, {})", part(self, &parts[0]), part(self, &parts[1])),
            Type::Option(content) if self.rng.one_in(5) => format!("None::<{content}>"),
            Type::Option(content) => format!("Some({})", part(self, content)),
            Type::Struct(record) => format!("({})", record.spell(|ty| part(self, ty))),
            Type::Enum(_, variants) => {
                format!("({})", variants[self.rng.below(variants.len())].spell(|ty| part(self, ty)))
            }
            Type::Slice(element) => {
                format!("(&[{}, {}][..])", part(self, element), part(self, element))
            }
            Type::Dense(item) | Type::Items(item) => {
                format!("[{}, {}].into_iter()", part(self, item), part(self, item))
            }
            Type::Unit => String::new(),
        }
    }

    pub fn literal(&mut self, ty: &Type) -> String {
        self.construct(ty, Self::literal)
    }

    fn scalar_literal(&mut self, name: &str) -> String {
        let text = match name {
            "bool" => self.rng.one_in(2).to_string(),
            "f16" => format!("f16::from_bits({:#x})", self.rng.pick(&[0, 0x3c00, 0xc248, 0x5a01])),
            "f32" | "f64" if self.rng.one_in(8) => {
                format!(
                    "{name}::{}",
                    self.rng.pick(&["NAN", "INFINITY", "NEG_INFINITY", "EPSILON"])
                )
            }
            "f32" | "f64" => {
                let numbers = ["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.0", "0.1", "-7.25", "3e9"];
                format!("{}{name}", self.rng.pick(&numbers))
            }
            _ if self.rng.one_in(10) => format!("{name}::{}", self.rng.pick(&["MIN", "MAX"])),
            _ => {
                let bits = name[1..].parse().unwrap_or(64);
                let high = self.rng.integer(bits) << (64 - bits);
                match name.starts_with('i') {
                    true => format!("{}{name}", high as i64 >> (64 - bits)),
                    false => format!("{}{name}", high >> (64 - bits)),
                }
            }
        };
        if text.starts_with('-') { format!("({text})") } else { text }
    }
}
