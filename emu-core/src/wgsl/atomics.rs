//! Atomic updates. What a device cannot do in one instruction is a compare-and-swap loop.

use super::memory::Element;
use super::*;

/// Makes the buffers that have atomic updates arrays of the right atomics.
pub(super) fn add_bindings(
    nest: &Nest,
    target: &Target,
    bindings: &mut BTreeMap<BufferId, Element>,
) -> Result<(), Lack> {
    let mut updates: BTreeMap<BufferId, Vec<(Change, Scalar)>> = BTreeMap::new();
    for stmt in statements(&nest.body) {
        if let Stmt::Atomic(Atomic {
            change,
            access: Access { space: Space::Buffer(id), .. },
            value,
            ..
        }) = stmt
        {
            updates.entry(*id).or_default().push((*change, nest.ty(*value)));
        }
    }
    for (id, updates) in updates {
        let (Buffer { name, kind, .. }, is_only_updated) =
            (&nest.buffers[id.index()], !bindings.contains_key(&id));
        let adds_floats =
            updates.iter().all(|update| *update == (Change::Combine(Op::Add), Scalar::F32));
        let element = match updates.iter().any(|(_, ty)| ty.bytes() == 8) {
            true if is_only_updated && target.wide_atomics && target.native.int64 => {
                Element::AtomicPair
            }
            true => return Err(Lack::WideAtomics(name.clone())),
            false
                if is_only_updated
                    && adds_floats
                    && target.float_atomics
                    && !matches!(kind, BufferKind::Workgroup(_)) =>
            {
                Element::AtomicFloat
            }
            false => Element::Atomic,
        };
        bindings.insert(id, element);
    }
    Ok(())
}

impl Writer<'_> {
    pub(super) fn atomic(&mut self, Atomic { change, access, value, old }: &Atomic) {
        let Space::Buffer(id) = access.space else {
            unreachable!("a thread's variables are its own")
        };
        let ty = self.nest.ty(*value);
        let (function, byte) =
            (self.atomic_function(id, *change, ty), self.index(access.address, access.offset, 1));
        let [value, old, valid] = [*value, *old, access.valid].map(|value| self.value(value));
        let line = match self.nest.is_true(access.valid) {
            true => format!("let {old} = {function}({byte}, {value});"),
            false => format!(
                "var {old} = {value}; if ({valid}) {{ {old} = {function}({byte}, {value}); }}"
            ),
        };
        self.line(line);
    }

    fn atomic_function(&mut self, id: BufferId, change: Change, ty: Scalar) -> String {
        let (buffer, element) = (self.buffer(id), self.bindings[&id]);
        let (verb, operation) = match change {
            Change::Combine(op) => (
                op.name().expect("it is an operator"),
                format!("{}(old, value)", self.intrinsic(op, &[ty, ty])),
            ),
            Change::Replace => ("replace", "value".to_owned()),
            Change::Nothing => ("load", "old".to_owned()),
        };
        let (unit, bytes) = if element == Element::AtomicPair { ("u64", 8) } else { ("u32", 4) };
        let cell = format!("&{buffer}[byte / {bytes}u]");
        let (bits, value) = (
            |writer: &mut Self, of| writer.bits_of(of, ty, unit),
            |writer: &mut Self, of| writer.value_in(of, ty),
        );
        let fills = ty.bytes() == bytes;
        let native = match change {
            Change::Replace if fills => Some("atomicExchange"),
            Change::Combine(op) if fills && ty.is_integer() => match op {
                Op::Add => Some("atomicAdd"),
                Op::And => Some("atomicAnd"),
                Op::Or => Some("atomicOr"),
                Op::Xor => Some("atomicXor"),
                Op::Min if !ty.is_signed() => Some("atomicMin"),
                Op::Max if !ty.is_signed() => Some("atomicMax"),
                _ => None,
            },
            _ => None,
        };
        let body = match native {
            _ if element == Element::AtomicFloat => format!("return atomicAdd({cell}, value);"),
            Some(native) => format!(
                "let seen = {native}({cell}, {});\n  return {};",
                bits(self, "value"),
                value(self, "seen")
            ),
            None => format!(
                "let shift = byte % {bytes}u * 8u;
  var seen = atomicLoad({cell});
  loop {{
    let old = {};
    let combined = {operation};
    let wanted = seen ^ (({} ^ {}) << shift);
    if (wanted == seen) {{ return old; }}
    let outcome = atomicCompareExchangeWeak({cell}, seen, wanted);
    if (outcome.exchanged) {{ return old; }}
    seen = outcome.old_value;
  }}
  return value;",
                value(self, "(seen >> shift)"),
                bits(self, "old"),
                bits(self, "combined"),
            ),
        };
        let (name, ty) = (format!("{buffer}_{verb}_{ty}_at"), self.prelude.type_name(ty));
        self.items.insert(
            name.clone(),
            format!("fn {name}(byte: u32, value: {ty}) -> {ty} {{\n  {body}\n}}"),
        );
        name
    }

    /// The bits of the `ty` called `name`, as a `unit`.
    fn bits_of(&mut self, name: &str, ty: Scalar, unit: &str) -> String {
        let words = (0..ty.bytes().div_ceil(4) as u8).map(|k| {
            format!("({unit}({}({name})) << {}u)", self.intrinsic(Op::Word(k), &[ty]), 32 * k)
        });
        format!("({})", words.collect::<Vec<_>>().join(" | "))
    }

    /// The `ty` in the low bits of `bits`.
    fn value_in(&mut self, bits: &str, ty: Scalar) -> String {
        self.join_words(ty, |word| format!("u32({bits} >> {}u)", 32 * word))
    }
}
