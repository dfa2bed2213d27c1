//! How a failed check on the device becomes Rust's own panic on the host.
//!
//! A dispatch's fault record starts with a header: the number of entries ever written, then
//! for each fused loop the complement of its earliest failing iteration. A thread writes an entry
//! only while it is that earliest one, so the ring of entries that follows keeps the failure that
//! the plain program would have met first.

use crate::ir::{Scalar, Type};
use std::fmt;

/// The `u32`s in a dispatch's fault record. The record starts as zeros, and its first word stays
/// zero unless something fails.
pub const FAULT_RECORD_WORDS: usize = 1024;
/// The words before the first entry.
pub(crate) const HEADER_WORDS: usize = 16;
/// An entry: the position's three words, the site, and the values that the message shows.
pub(crate) const ENTRY_WORDS: usize = 16;
pub(crate) const SHOWN_WORDS: usize = ENTRY_WORDS - 4;
pub(crate) const ENTRIES: usize = (FAULT_RECORD_WORDS - HEADER_WORDS) / ENTRY_WORDS;
/// The most threads of one iteration that may each write an entry. More must first agree on one.
pub(crate) const MAX_REPORTERS: u32 = 32;
/// The most loops that one record can tell apart, and so the most that are launched together.
#[cfg(feature = "syntax")]
pub(crate) const MAX_PARTS: usize = HEADER_WORDS - 1;
/// The lines that one dispatch can print.
pub const LOG_LINES: usize = 16_384;
/// The size of the log that holds them: a count, then an entry for each.
pub const LOG_WORDS: usize = (1 + LOG_LINES) * ENTRY_WORDS;
/// The site of a loop that the driver ended early.
pub(crate) const CUT_SHORT: u32 = u32::MAX;

/// Generated code that panics with the file and line of the numbered spot.
pub type Raise = fn(u32, &Failure);

/// One way in which loops can panic.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub raise: Raise,
    pub spot: u32,
    /// For the user's own panic in a `#[track_caller]` helper, the spot of the call.
    pub caller: Option<(Raise, u32)>,
    pub cause: Cause,
    pub shown: Vec<Type>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause {
    /// `{0}`, `{1}` and so on stand for the values shown.
    Message(&'static str),
    /// Shows the length and the index.
    Index,
    /// Shows the length, the start and the end.
    Slice { inclusive: bool },
    /// The user's own `panic!` or `assert!`, which [`Site::raise`] formats.
    Written,
    /// No failure, but a `println!` or the like. It goes to the log, and the code carries on.
    Printed,
}

/// A check that failed on the device.
#[derive(Clone, Debug)]
pub struct Failure {
    position: [u32; 3],
    site: Site,
    shown: Vec<Shown>,
    /// The message, once a helper has formatted it for its caller.
    text: Option<String>,
}

/// What a dispatch's fault record says.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The plain program would have panicked.
    Panic(Failure),
    /// The driver ended a loop early.
    CutShort,
}

impl Fault {
    /// Reads a record whose first word is not zero.
    pub(crate) fn read(record: &[u32], sites: &[Site]) -> Fault {
        let written = (record[0] as usize).min(ENTRIES);
        let entries = record[HEADER_WORDS..].chunks_exact(ENTRY_WORDS).take(written);
        let first = entries.min_by_key(|entry| &entry[..4]).expect("the record has an entry");
        Failure::read(first, sites).map_or(Fault::CutShort, Fault::Panic)
    }
}

/// Prints the lines of a log in the plain program's order, as far as `end` if the loops failed
/// there. Gives how many more there were than the log holds.
pub(crate) fn print(log: &[u32], sites: &[Site], end: Option<&Failure>) -> usize {
    let mut entries: Vec<&[u32]> =
        log[ENTRY_WORDS..].chunks_exact(ENTRY_WORDS).take(log[0] as usize).collect();
    entries.sort_by_key(|entry| &entry[..3]);
    for line in entries.iter().filter_map(|entry| Failure::read(entry, sites)) {
        if end.is_none_or(|end| line.position <= end.position) {
            (line.site.raise)(line.site.spot, &line);
        }
    }
    log[0] as usize - entries.len()
}

impl Failure {
    fn read(entry: &[u32], sites: &[Site]) -> Option<Failure> {
        let (site, mut words) = (sites.get(entry[3] as usize)?.clone(), entry[4..].iter().copied());
        let shown = site.shown.iter().map(|ty| Shown::read(ty, &mut words)).collect();
        Some(Failure { position: [entry[0], entry[1], entry[2]], site, shown, text: None })
    }

    /// The number of the loop that it belongs to, in its run of adjacent ones.
    pub fn part(&self) -> usize {
        self.position[0] as usize
    }

    /// Panics as the plain loop would have, at the user's file and line.
    pub fn panic(&self) -> ! {
        (self.site.raise)(self.site.spot, self);
        unreachable!("every spot that can fail has a panic")
    }

    /// The `index`th value that the user's message shows.
    pub fn shown(&self, index: usize) -> &Shown {
        &self.shown[index]
    }

    /// Panics with the message of a `#[track_caller]` helper, where that was called.
    #[track_caller]
    pub fn raise_at_caller(&self, text: String) {
        let failure = Failure { text: Some(text), ..self.clone() };
        match self.site.caller {
            Some((raise, spot)) => raise(spot, &failure),
            None => failure.raise(),
        }
    }

    /// Panics with std's message, at the caller's location.
    #[track_caller]
    pub fn raise(&self) {
        let number = |index: usize| match self.shown[index] {
            Shown::Scalar(_, bits) => bits as usize,
            _ => unreachable!("lengths and indices are numbers"),
        };
        // Repeating the access on a slice of nothing gives this Rust version's own words.
        let units = || &[(); usize::MAX][..number(0)];
        match self.site.cause {
            Cause::Index => units()[number(1)],
            Cause::Slice { inclusive: false } => _ = &units()[number(1)..number(2)],
            Cause::Slice { inclusive: true } => _ = &units()[number(1)..=number(2)],
            Cause::Message(text) if !text.contains('{') => std::panic::panic_any(text),
            Cause::Message(text) => {
                let fill = |text: String, (at, value)| {
                    text.replace(&format!("{{{at}}}"), &format!("{value:?}"))
                };
                std::panic::panic_any(self.shown.iter().enumerate().fold(text.to_owned(), fill))
            }
            Cause::Written if let Some(text) = &self.text => std::panic::panic_any(text.clone()),
            Cause::Written | Cause::Printed => {}
        }
    }
}

/// A value from the device that formats as it would have on the host.
#[derive(Clone)]
pub enum Shown {
    /// A primitive's type and bits.
    Scalar(Scalar, u64),
    /// An array's elements.
    List(Vec<Shown>),
    /// A tuple, struct or variant as `#[derive(Debug)]` shows it: its name and its fields.
    Record(&'static str, Vec<(&'static str, Shown)>),
}

impl Shown {
    fn read(ty: &Type, words: &mut dyn Iterator<Item = u32>) -> Shown {
        match ty {
            Type::Scalar(ty) => {
                let halves = words.take(ty.bytes().div_ceil(4) as usize).zip([0, 32]);
                let bits = halves.map(|(word, shift)| u64::from(word) << shift).sum::<u64>();
                Shown::Scalar(*ty, ty.wrap(bits.into()))
            }
            Type::Array(element, len) => {
                Shown::List((0..*len).map(|_| Shown::read(element, words)).collect())
            }
            Type::Record(shape, parts) => {
                let mut parts: Vec<Shown> = parts.iter().map(|p| Shown::read(p, words)).collect();
                let (mut name, mut fields) = (shape.name, shape.fields);
                if let Some(Shown::Scalar(_, tag)) = parts.first()
                    && let Some(variant) = shape.variants.get(*tag as usize)
                    && let Some((_, held)) = shape.variant(variant.name)
                {
                    (name, fields, parts) = (variant.name, variant.fields, parts[held].to_vec());
                }
                let names = fields.iter().copied().chain(std::iter::repeat("0"));
                Shown::Record(name, names.zip(parts).collect())
            }
            Type::Unknown(_) => unreachable!("only linked loops run"),
        }
    }
}

/// Implements formatting traits by those of the primitive that a [`Shown`] holds.
macro_rules! format_as_primitive {
    ($($name:ident: [$($ty:ident => $convert:expr),*] else $other:expr;)*) => {$(
        impl fmt::$name for Shown {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                use fmt::$name as Format;
                match *self {
                    $(Shown::Scalar(Scalar::$ty, bits) => Format::fmt(&$convert(bits), f),)*
                    _ => $other(self, f, |number: i128, f: &mut _| Format::fmt(&number, f)),
                }
            }
        }
    )*};
}

format_as_primitive! {
    Debug: [Bool => truth, F16 => half, F32 => single, F64 => f64::from_bits] else show;
    Display: [Bool => truth, F16 => half, F32 => single, F64 => f64::from_bits] else show;
    LowerExp: [F16 => half, F32 => single, F64 => f64::from_bits] else show;
    UpperExp: [F16 => half, F32 => single, F64 => f64::from_bits] else show;
    LowerHex: [] else show_bits;
    UpperHex: [] else show_bits;
    Octal: [] else show_bits;
    Binary: [] else show_bits;
}

fn truth(bits: u64) -> bool {
    bits != 0
}

fn half(bits: u64) -> half::f16 {
    half::f16::from_bits(bits as u16)
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

type ShowNumber = fn(i128, &mut fmt::Formatter<'_>) -> fmt::Result;

fn show_bits(shown: &Shown, f: &mut fmt::Formatter<'_>, number: ShowNumber) -> fmt::Result {
    match shown {
        Shown::Scalar(_, bits) => number((*bits).into(), f),
        _ => show(shown, f, number),
    }
}

fn show(shown: &Shown, f: &mut fmt::Formatter<'_>, number: ShowNumber) -> fmt::Result {
    match shown {
        Shown::Scalar(ty, bits) => number(ty.number(*bits), f),
        Shown::List(elements) => f.debug_list().entries(elements).finish(),
        Shown::Record("", fields) if fields.is_empty() => f.pad("()"),
        Shown::Record(name, fields) if fields.iter().all(|f| f.0.parse::<u32>().is_ok()) => {
            fields.iter().fold(&mut f.debug_tuple(name), |t, (_, v)| t.field(v)).finish()
        }
        Shown::Record(name, fields) => {
            fields.iter().fold(&mut f.debug_struct(name), |s, (n, v)| s.field(n, v)).finish()
        }
    }
}
