//! Collects the WGSL functions that one shader needs.

use super::literal::{self, fixed};
use super::row::Slot;
use super::template::{Item, Name};
use super::{result_type, table};
use crate::ir::Scalar::{self, Bool, F16, F32, F64};
use crate::ir::{FloatMode, Op};
use std::collections::BTreeMap;

/// The optional arithmetic that a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NativeTypes {
    /// `u64` and `i64`. Without them they are emulated.
    pub int64: bool,
    /// `f64`. It is used only together with `int64`, the one way to its bits.
    pub float64: bool,
    /// Whether WGSL's `fma` rounds once, for every float type. `false` is right on any device, but
    /// slower.
    pub fused_fma: bool,
    /// Whether, for `f32`, `min` and `max` drop a NaN and `exp2` is within 2 ulps for any operand, and
    /// whether it rounds any number to a whole one or an `f16` rightly, and saturates its casts.
    pub sound_builtins: bool,
    /// Whether it can be made to compute floats as they are written, with their NaNs, infinities and
    /// signed zeros, and with a `min` and `max` that drop a NaN. Nothing need be hidden from it then.
    pub strict_floats: bool,
}

impl NativeTypes {
    /// Everything, as desktop GPUs have under Vulkan.
    pub const ALL: NativeTypes = NativeTypes {
        int64: true,
        float64: true,
        fused_fma: true,
        sound_builtins: true,
        strict_floats: true,
    };
    /// Only what WGSL promises.
    pub const NONE: NativeTypes = NativeTypes {
        int64: false,
        float64: false,
        fused_fma: false,
        sound_builtins: false,
        strict_floats: false,
    };
}

/// The device lacks a type that the shader needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the device has no {0}")]
pub struct MissingType(pub Scalar);

/// A way to keep a driver from seeing where a float came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hiding {
    /// An operation on its bits.
    Bits,
    /// Another, whose result the driver cannot match with that of `Bits`.
    Twin,
    /// A multiplication by one. It is free before a sum, but safe only far from other products.
    Scaling,
}

impl Hiding {
    /// The name of its WGSL function, without the type.
    pub fn stem(self) -> &'static str {
        match self {
            Hiding::Bits => "hide",
            Hiding::Twin => "twin",
            Hiding::Scaling => "times_one",
        }
    }
}

/// The start of a shader: its `enable` directives, and the functions that it asked for.
///
/// The shader must define `fn opaque_zero() -> u32`, a zero that the driver cannot see through.
#[derive(Debug)]
pub struct Prelude {
    native: NativeTypes,
    uses_f64: bool,
    /// The text of each item, by name.
    items: BTreeMap<String, String>,
}

impl Prelude {
    /// An empty prelude for a device with these types.
    pub fn new(native: NativeTypes) -> Prelude {
        Prelude { native, uses_f64: false, items: BTreeMap::new() }
    }

    /// The WGSL type that holds a `ty`.
    pub fn type_name(&mut self, ty: Scalar) -> &'static str {
        self.uses_f64 |= ty == F64;
        literal::type_name(ty, self.native)
    }

    /// An expression, valid in a function's body, for the `ty` with these bits.
    pub fn literal(&mut self, ty: Scalar, bits: u64) -> String {
        self.uses_f64 |= ty == F64;
        match ty {
            Bool => (bits != 0).to_string(),
            F16 | F32 | F64 => literal::float(ty, bits).unwrap_or_else(|| {
                let from_bits = self.named("from_bits", ty);
                let bits = literal::integer(ty.unsigned(), bits, self.native);
                format!("{}({from_bits}({bits}))", self.hide(ty, Hiding::Bits))
            }),
            _ => literal::integer(ty, bits, self.native),
        }
    }

    /// The name of the function that computes `op`, which is added if it is new.
    ///
    /// # Panics
    ///
    /// If [`result_type`] rejects the operands.
    pub fn function(&mut self, op: Op, operands: &[Scalar], mode: FloatMode) -> String {
        let result = result_type(op, operands)
            .unwrap_or_else(|| panic!("{op:?} does not take {operands:?}"));
        let row = table::row_of(op);
        let types = match op {
            Op::Select | Op::FromWords(_) => vec![result],
            Op::Cast(_) => vec![operands[0], result],
            _ if row.arguments == [Slot::Count] => operands.to_vec(),
            _ => vec![operands[0]],
        };
        let name = Name { stem: row.stem, types: types.into_iter().map(fixed).collect() };
        if name.types == [F16] && Item::find(&name, self.native).is_none() {
            return self.through_f32(op, operands, mode, name);
        }
        let fast = (mode == FloatMode::Fast)
            .then(|| Some(Name { stem: Item::fast_stem(name.stem)?, ..name.clone() }))
            .flatten()
            .filter(|fast| Item::find(fast, self.native).is_some());
        self.include(fast.unwrap_or(name))
    }

    /// The name of an identity function on the float type `ty` that the driver cannot see through.
    pub fn hide(&mut self, ty: Scalar, how: Hiding) -> String {
        self.named(how.stem(), if ty == F16 { F32 } else { ty })
    }

    /// The name of the function with this stem for `ty`, which is added if it is new.
    pub fn named(&mut self, stem: &'static str, ty: Scalar) -> String {
        self.include(Name { stem, types: vec![ty] })
    }

    /// The text, with functions in a deterministic order.
    pub fn finish(self) -> Result<String, MissingType> {
        if self.uses_f64 && !(self.native.float64 && self.native.int64) {
            return Err(MissingType(F64));
        }
        let enables = if self.uses_f64 { "enable wgpu_f64;\n" } else { "" };
        Ok(self.items.values().fold(enables.to_owned(), |text, item| text + item))
    }

    /// Adds the item called `name` and all that it uses.
    fn include(&mut self, name: Name) -> String {
        let spelling = name.to_string();
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            self.uses_f64 |= name.types.contains(&F64);
            self.items.entry(name.to_string()).or_insert_with(|| {
                let item = Item::find(&name, self.native)
                    .unwrap_or_else(|| panic!("the prelude has no `{name}`"));
                item.instantiate(&name.types, self.native, &mut pending)
            });
        }
        spelling
    }

    /// An `f16` operation as the `half` crate computes it: in `f32`, and then rounded.
    fn through_f32(&mut self, op: Op, operands: &[Scalar], mode: FloatMode, name: Name) -> String {
        let widened: Vec<_> = operands.iter().map(|&ty| if ty == F16 { F32 } else { ty }).collect();
        let inner = self.function(op, &widened, mode);
        if result_type(op, operands) != Some(F16) {
            return inner;
        }
        let round = self.function(Op::Cast(F16), &[F32], mode);
        let name =
            if inner.starts_with("fast_") { format!("fast_{name}") } else { name.to_string() };
        let arguments = &["a", "b", "c"][..operands.len()];
        let parameters: Vec<_> = std::iter::zip(arguments, widened)
            .map(|(argument, ty)| format!("{argument}: {}", self.type_name(ty)))
            .collect();
        let (parameters, arguments) = (parameters.join(", "), arguments.join(", "));
        let text =
            format!("fn {name}({parameters}) -> f32 {{ return {round}({inner}({arguments})); }}\n");
        self.items.insert(name.clone(), text);
        name
    }
}
