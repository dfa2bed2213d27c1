//! Atomic operations. What a device cannot do in one instruction is a compare-and-swap loop.

use super::memory::Element;
use super::*;

const FLOAT_SUM: (Change, Scalar) = (Change::Combine(Op::Add), Scalar::F32);

/// WGSL's function for making `change` to a `ty` that fills an unsigned atomic.
fn native(change: Change, ty: Scalar) -> Option<&'static str> {
    Some(match change {
        Change::Nothing => "atomicLoad",
        Change::Store => "atomicStore",
        Change::Replace => "atomicExchange",
        Change::Combine(op) if ty.is_integer() => match op {
            Op::Add => "atomicAdd",
            Op::And => "atomicAnd",
            Op::Or => "atomicOr",
            Op::Xor => "atomicXor",
            Op::Min if !ty.is_signed() => "atomicMin",
            Op::Max if !ty.is_signed() => "atomicMax",
            _ => return None,
        },
        _ => return None,
    })
}

/// Makes the buffers that have atomic updates arrays of the right atomics.
pub(super) fn add_bindings(
    nest: &Nest,
    target: &Target,
    bindings: &mut BTreeMap<BufferId, Element>,
) -> Result<(), Lack> {
    let mut updates: BTreeMap<BufferId, Vec<(Change, Scalar)>> = BTreeMap::new();
    for Atomic { change, access, value, .. } in atomics(&nest.body) {
        let Space::Buffer(id) = access.space else {
            unreachable!("a thread's variables are its own")
        };
        updates.entry(id).or_default().push((*change, nest.ty(*value)));
    }
    for (id, updates) in updates {
        let (Buffer { name, kind, .. }, is_only_updated) =
            (&nest.buffers[id.index()], !bindings.contains_key(&id));
        let is_for_floats = |(change, ty): &(Change, Scalar)| {
            *ty == Scalar::F32
                && !matches!(change, Change::ReplaceIf(_))
                && native(*change, *ty).is_some()
                || (*change, *ty) == FLOAT_SUM
        };
        let adds_floats = updates.contains(&FLOAT_SUM) && updates.iter().all(is_for_floats);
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
        let expected =
            if let Change::ReplaceIf(expected) = change { Some(*expected) } else { None };
        let operands: String = [*value]
            .into_iter()
            .chain(expected)
            .map(|own| format!(", {}", self.value(own)))
            .collect();
        let [value, old, valid] = [*value, *old, access.valid].map(|value| self.value(value));
        let call = format!("{function}({byte}{operands})");
        self.line(match self.nest.is_true(access.valid) {
            true => format!("let {old} = {call};"),
            false => format!("var {old} = {value}; if ({valid}) {{ {old} = {call}; }}"),
        });
    }

    fn atomic_function(&mut self, id: BufferId, change: Change, ty: Scalar) -> String {
        let (buffer, element) = (self.buffer(id), self.bindings[&id]);
        let (unit, bytes) = if element == Element::AtomicPair { ("u64", 8) } else { ("u32", 4) };
        let cell = format!("&{buffer}[byte / {bytes}u]");
        let (given, seen, native) = match element {
            Element::AtomicFloat => {
                ("value".to_owned(), "seen".to_owned(), native(change, ty).or(Some("atomicAdd")))
            }
            _ => (self.bits_of("value", ty, unit), self.value_in("seen", ty), native(change, ty)),
        };
        let fills = ty.bytes() == bytes;
        let body = match (native.filter(|_| fills), change) {
            (Some(native), Change::Nothing) => {
                format!("let seen = {native}({cell});\n  return {seen};")
            }
            (Some(native), Change::Store) => format!("{native}({cell}, {given});\n  return value;"),
            (Some(native), _) => format!("let seen = {native}({cell}, {given});\n  return {seen};"),
            // WGSL's may fail for no reason, and Rust's must not.
            (None, Change::ReplaceIf(_)) if fills => format!(
                "let wanted = {};
  loop {{
    let outcome = atomicCompareExchangeWeak({cell}, wanted, {given});
    let seen = outcome.old_value;
    if (outcome.exchanged || seen != wanted) {{ return {seen}; }}
  }}
  return value;",
                self.bits_of("expected", ty, unit)
            ),
            (None, Change::Combine(op @ (Op::And | Op::Or | Op::Xor))) => {
                let native = self::native(change, Scalar::U32).expect("WGSL has these");
                // The rest of the cell gets the bits that leave it as it is.
                let (flip, mask) =
                    (if op == Op::And { "~" } else { "" }, u32::MAX >> (32 - 8 * ty.bytes()));
                format!(
                    "let shift = byte % {bytes}u * 8u;
  let seen = {native}({cell}, {flip}(({flip}{given} & {unit}({mask}u)) << shift));
  return {};",
                    self.value_in("(seen >> shift)", ty)
                )
            }
            (None, _) => self.retrying(change, ty, &cell, (unit, bytes)),
        };
        let type_name = self.prelude.type_name(ty);
        let (verb, expected) = match change {
            Change::Combine(op) => (op.name().expect("it is an operator"), String::new()),
            Change::Replace => ("replace", String::new()),
            Change::ReplaceIf(_) => ("replace_if", format!(", expected: {type_name}")),
            Change::Store => ("store", String::new()),
            Change::Nothing => ("load", String::new()),
        };
        let name = format!("{buffer}_{verb}_{ty}_at");
        self.items.insert(
            name.clone(),
            format!(
                "fn {name}(byte: u32, value: {type_name}{expected}) -> {type_name} {{\n  {body}\n}}"
            ),
        );
        name
    }

    /// Statements that make any `change` to a `ty` in `cell`, which it need not fill.
    fn retrying(
        &mut self,
        change: Change,
        ty: Scalar,
        cell: &str,
        (unit, bytes): (&str, u32),
    ) -> String {
        let [old, value, expected] =
            ["old", "value", "expected"].map(|own| self.bits_of(own, ty, unit));
        let new = match change {
            Change::Combine(op) if op.is_comparison() => {
                format!("select({old}, {value}, {}(value, old))", self.intrinsic(op, &[ty, ty]))
            }
            Change::Combine(op) => {
                let combined = format!("{}(old, value)", self.intrinsic(op, &[ty, ty]));
                self.bits_of(&combined, ty, unit)
            }
            Change::Replace | Change::Store => value,
            Change::ReplaceIf(_) => format!("select({old}, {value}, {old} == {expected})"),
            Change::Nothing => old.clone(),
        };
        format!(
            "let shift = byte % {bytes}u * 8u;
  var seen = atomicLoad({cell});
  loop {{
    let old = {};
    let wanted = seen ^ (({old} ^ {new}) << shift);
    if (wanted == seen) {{ return old; }}
    let outcome = atomicCompareExchangeWeak({cell}, seen, wanted);
    if (outcome.exchanged) {{ return old; }}
    seen = outcome.old_value;
  }}
  return value;",
            self.value_in("(seen >> shift)", ty),
        )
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
