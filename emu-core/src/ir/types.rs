//! The types of user data, and how the device lays them out.

use super::Scalar;
use crate::link::Overload;
use std::any::TypeId;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

/// A type that loops can hold in locals and buffers.
#[derive(Clone, Debug)]
pub enum Type {
    /// A primitive.
    Scalar(Scalar),
    /// `[T; N]`.
    Array(Arc<Type>, usize),
    /// A struct, tuple or enum, with the types of its parts. An enum's parts are its tag, then the
    /// fields of every variant side by side.
    Record(Arc<Shape>, Arc<[Type]>),
    /// A type that the macro cannot see, taking up this many made-up bytes.
    Unknown(u64),
}

/// The names in a struct, tuple or enum.
#[derive(Debug, Default)]
pub struct Shape {
    /// The type's name; empty for a tuple.
    pub name: &'static str,
    /// Which of the user's types it is, though all containers share one; `None` for one of std's.
    pub id: Option<TypeId>,
    /// The names of a struct's fields. A tuple needs none.
    pub fields: &'static [&'static str],
    /// An enum's variants, in the order of their tags; empty for anything else.
    pub variants: Vec<Variant>,
    /// The type's operators on itself, for generic code that cannot name them. A derived
    /// comparison is listed with no unit.
    pub operators: Vec<Overload>,
    /// The type's full name if it has a `Deref`, which Rust may have applied to any reference to it.
    pub with_deref: Option<&'static str>,
}

/// One variant of an enum.
#[derive(Debug)]
pub struct Variant {
    /// Its name.
    pub name: &'static str,
    /// The names of its fields.
    pub fields: &'static [&'static str],
    /// What `as` gives for it.
    pub discriminant: i128,
}

impl Shape {
    /// The shape of every tuple.
    pub fn tuple() -> Arc<Shape> {
        static SHAPE: LazyLock<Arc<Shape>> = LazyLock::new(Arc::default);
        SHAPE.clone()
    }

    /// The shape of `Option`, whose tag is a `bool`.
    pub fn option() -> Arc<Shape> {
        static SHAPE: LazyLock<Arc<Shape>> = LazyLock::new(|| {
            let variants = vec![
                Variant { name: "None", fields: &[], discriminant: 0 },
                Variant { name: "Some", fields: &["0"], discriminant: 1 },
            ];
            Arc::new(Shape { name: "Option", variants, ..Shape::default() })
        });
        SHAPE.clone()
    }

    /// The shape of `Result`, whose tag is a `bool`.
    pub(crate) fn result() -> Arc<Shape> {
        static SHAPE: LazyLock<Arc<Shape>> = LazyLock::new(|| {
            let variants = [("Ok", 0), ("Err", 1)].map(|(name, discriminant)| Variant {
                name,
                fields: &["0"],
                discriminant,
            });
            Arc::new(Shape { name: "Result", variants: variants.into(), ..Shape::default() })
        });
        SHAPE.clone()
    }

    /// The shape of every atomic, whose one part is its value.
    pub fn atomic() -> Arc<Shape> {
        static SHAPE: LazyLock<Arc<Shape>> =
            LazyLock::new(|| Arc::new(Shape { name: "Atomic", ..Shape::default() }));
        SHAPE.clone()
    }

    /// The shape of [`std::cmp::Ordering`], whose tag is a `u8`.
    pub fn ordering() -> Arc<Shape> {
        static SHAPE: LazyLock<Arc<Shape>> =
            LazyLock::new(|| Shape::plain("Ordering", -1, &["Less", "Equal", "Greater"]));
        SHAPE.clone()
    }

    /// The shape of [`std::num::FpCategory`], whose tag is a `u8`.
    pub fn category() -> Arc<Shape> {
        static SHAPE: LazyLock<Arc<Shape>> = LazyLock::new(|| {
            Shape::plain("FpCategory", 0, &["Nan", "Infinite", "Zero", "Subnormal", "Normal"])
        });
        SHAPE.clone()
    }

    /// An enum with no fields, whose discriminants count up from `first`.
    fn plain(name: &'static str, first: i128, variants: &[&'static str]) -> Arc<Shape> {
        let variants = variants.iter().zip(first..);
        let variants =
            variants.map(|(name, discriminant)| Variant { name, fields: &[], discriminant });
        Arc::new(Shape { name, variants: variants.collect(), ..Shape::default() })
    }

    /// The part that holds a struct's or tuple's field.
    pub(crate) fn field(&self, name: &str) -> Option<usize> {
        match self.id {
            Some(_) => self.fields.iter().position(|field| *field == name),
            None => name.parse().ok(),
        }
    }

    /// The tag of an enum's variant, and the parts that hold its fields.
    pub(crate) fn variant(&self, name: &str) -> Option<(usize, Range<usize>)> {
        let tag = self.variants.iter().position(|variant| variant.name == name)?;
        let first = 1 + self.variants[..tag].iter().map(|v| v.fields.len()).sum::<usize>();
        Some((tag, first..first + self.variants[tag].fields.len()))
    }
}

/// The size and alignment of a type on the device, where parts lie in order as in `#[repr(C)]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The size in bytes, a multiple of the alignment.
    pub size: usize,
    /// The alignment in bytes.
    pub align: usize,
}

impl Layout {
    /// The layout of a primitive.
    pub const fn of_scalar(ty: Scalar) -> Layout {
        Layout { size: ty.bytes() as usize, align: ty.bytes() as usize }
    }

    /// The layout of a record with these parts.
    pub const fn of_record(parts: &[Layout]) -> Layout {
        let (mut end, mut align, mut next) = (0, 1, 0);
        while next < parts.len() {
            parts[next].place(&mut end);
            if parts[next].align > align {
                align = parts[next].align;
            }
            next += 1;
        }
        Layout { size: end.next_multiple_of(align), align }
    }

    /// Where each of a record's parts ends.
    pub const fn ends<const N: usize>(parts: [Layout; N]) -> [usize; N] {
        let (mut ends, mut end, mut next) = ([0; N], 0, 0);
        while next < N {
            ends[next] = parts[next].place(&mut end).end;
            next += 1;
        }
        ends
    }

    /// The layout of an array of `len` of these.
    pub const fn repeat(self, len: usize) -> Layout {
        Layout { size: self.size * len, align: self.align }
    }

    /// The bytes of a part that follows `end`, which moves past it.
    #[inline]
    pub const fn place(self, end: &mut usize) -> Range<usize> {
        let start = end.next_multiple_of(self.align);
        *end = start + self.size;
        start..*end
    }
}

impl Type {
    /// The type's size and alignment on the device.
    pub fn layout(&self) -> Layout {
        match self {
            Type::Scalar(ty) => Layout::of_scalar(*ty),
            Type::Array(element, len) => element.layout().repeat(*len),
            Type::Record(_, parts) => {
                Layout::of_record(&parts.iter().map(Type::layout).collect::<Vec<_>>())
            }
            Type::Unknown(bytes) => Layout { size: *bytes as usize, align: 1 },
        }
    }

    /// Whether it is an atomic or has one in it, and so can change under a shared reference.
    pub(crate) fn has_atomic(&self) -> bool {
        match self {
            Type::Array(element, _) => element.has_atomic(),
            Type::Record(shape, parts) => {
                Arc::ptr_eq(shape, &Shape::atomic()) || parts.iter().any(Type::has_atomic)
            }
            _ => false,
        }
    }

    /// The byte offset of each of a record's `parts`.
    pub(crate) fn offsets(parts: &[Type]) -> impl Iterator<Item = usize> {
        parts.iter().scan(0, |end, part| Some(part.layout().place(end).start))
    }

    /// Each primitive field, with how many of it the type holds: more than one inside an array.
    pub(crate) fn leaves(&self) -> Vec<(Scalar, usize)> {
        match self {
            Type::Scalar(ty) => vec![(*ty, 1)],
            Type::Array(element, len) => {
                element.leaves().into_iter().map(|(ty, count)| (ty, count * len)).collect()
            }
            Type::Record(_, parts) => parts.iter().flat_map(Type::leaves).collect(),
            Type::Unknown(_) => vec![(Scalar::I64, 1)],
        }
    }
}
