//! Every access to a buffer or a variable.

use super::*;

/// What a buffer is an array of, in one shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Element {
    Word,
    Quad,
    /// Words that threads share, because some store only part of one.
    Atomic,
    /// Only ever added to, loaded or replaced, on a device that can do that atomically.
    AtomicFloat,
    /// Pairs of words that are only ever updated atomically.
    AtomicPair,
    /// What the matrix units load.
    Half,
    /// What they store.
    Float,
}

/// An access, and whether it is sure to be in range. One that is not gets clamped.
struct Located {
    space: Space,
    address: Value,
    offset: i32,
    size: u64,
    valid: bool,
}

pub(super) fn bindings(nest: &Nest, target: &Target) -> Result<BTreeMap<BufferId, Element>, Lack> {
    let (mut bindings, mut narrow_stores) = (BTreeMap::new(), BTreeSet::new());
    for (access, stores) in statements(&nest.body).filter_map(|stmt| nest.access_of(stmt)) {
        let Space::Buffer(buffer) = access.space else { continue };
        let element = match access.size {
            4 => Element::Word,
            16 => Element::Quad,
            _ => Element::Atomic,
        };
        bindings
            .entry(buffer)
            .and_modify(|all: &mut Element| *all = element.max(*all))
            .or_insert(element);
        if stores && element == Element::Word && !target.component_stores {
            narrow_stores.insert(buffer);
        }
    }
    for (_, element) in
        bindings.iter_mut().filter(|(id, e)| **e == Element::Quad && narrow_stores.contains(id))
    {
        *element = Element::Word;
    }
    for Product { factors, strip, .. } in product::products(nest) {
        bindings.extend(factors.map(|id| (id, Element::Half)));
        bindings.insert(*strip, Element::Float);
    }
    super::atomics::add_bindings(nest, target, &mut bindings)?;
    Ok(bindings)
}

impl Writer<'_> {
    /// The buffers that the host binds, in order.
    pub(super) fn bound(&self) -> impl Iterator<Item = BufferId> {
        self.bindings.keys().copied().filter(|id| !self.nest.is_workgroup(Space::Buffer(*id)))
    }

    pub(super) fn declare_bindings(&self) -> String {
        let declarations = self.bindings.iter().map(|(id, element)| {
            let (name, Buffer { written, kind, .. }) =
                (self.buffer(*id), &self.nest.buffers[id.index()]);
            let (ty, bytes) = match element {
                Element::Word => ("u32", 4),
                Element::Quad => ("vec4<u32>", 16),
                Element::Atomic => ("atomic<u32>", 4),
                Element::AtomicFloat => ("atomic<f32>", 4),
                Element::AtomicPair => ("atomic<u64>", 8),
                Element::Half => ("f16", 2),
                Element::Float => ("f32", 4),
            };
            if let BufferKind::Workgroup(size) = kind {
                return format!("var<workgroup> {name}: array<{ty}, {}>;\n", size / bytes);
            }
            let (binding, mode) = (
                self.bound().take_while(|other| other != id).count(),
                if *written { "read_write" } else { "read" },
            );
            let decorations = self.decorations(*id);
            format!("@group(0) @binding({binding}) {decorations}var<storage, {mode}> {name}: array<{ty}>;\n")
        });
        declarations.collect()
    }

    pub(super) fn buffer(&self, id: BufferId) -> String {
        identifier(&self.nest.buffers[id.index()].name, format_args!("b{}", id.0))
    }

    fn variable(&self, var: Var) -> String {
        identifier(&self.nest.var(var).name, format_args!("m{}", self.spellings.var_number(var)))
    }

    pub(super) fn declare(&mut self, var: Var) {
        let Variable { ty, len, .. } = *self.nest.var(var);
        let ty = self.prelude.type_name(ty);
        let ty = if len == 1 { ty.to_owned() } else { format!("array<{ty}, {}>", len.max(1)) };
        self.line(format!("var {} = {ty}();", self.variable(var)));
    }

    /// Tables hold words, since WGSL cannot spell every float as a constant.
    pub(super) fn declare_tables(&mut self) {
        for var in self.tables.clone() {
            let (name, elements) =
                (self.variable(var), self.nest.var(var).table.as_deref().unwrap_or(&[]));
            let (mut words, mut is_constant) = (Vec::new(), true);
            for element in elements {
                if let Def::Const(bits) = self.nest.def(*element) {
                    let halves = [*bits as u32, (bits >> 32) as u32].map(|word| format!("{word}u"));
                    words.extend_from_slice(
                        &halves[..self.nest.ty(*element).bytes().div_ceil(4) as usize],
                    );
                } else {
                    words.extend(self.words(*element));
                    is_constant = false;
                }
            }
            words.resize(words.len().max(2), "0u".to_owned());
            let table = format!("{name} = {};", table_constructor(words));
            match is_constant {
                true => _ = self.items.insert(name, format!("var<private> {table}")),
                false => self.line(format!("var {table}")),
            }
        }
    }

    fn locate(&self, access: &Access) -> Located {
        let Access { space, address, offset, size, valid, .. } = *access;
        Located { space, address, offset, size, valid: self.nest.is_true(valid) }
    }

    pub(super) fn load(&mut self, access: &Access) -> String {
        let access = &self.locate(access);
        match access.space {
            Space::Var(var) if self.nest.var(var).table.is_some() => {
                self.tables.insert(var);
                let (name, index, ty) =
                    (self.variable(var), self.var_index(var, access), self.nest.var(var).ty);
                let words = ty.bytes().div_ceil(4);
                let has_rows = self.nest.var(var).len * words as usize > TABLE_ROW;
                self.join_words(ty, |word| match format!("{index} * {words}u + {word}u") {
                    at if has_rows => {
                        format!("{name}[({at}) / {TABLE_ROW}u][({at}) % {TABLE_ROW}u]")
                    }
                    at => format!("{name}[{at}]"),
                })
            }
            Space::Var(var) => self.var_element(var, access),
            Space::Buffer(id) => match (self.bindings[&id], access.size) {
                (Element::Atomic, _) => format!("atomicLoad(&{})", self.word(id, access, 0)),
                (Element::Quad, 16) => self.quad(id, access, 0),
                (_, 16) => format!(
                    "vec4({})",
                    [0, 4, 8, 12].map(|at| self.word(id, access, at)).join(", ")
                ),
                _ => self.word(id, access, 0),
            },
        }
    }

    pub(super) fn store(&mut self, access: &Access, value: Value) {
        let (guard, value) = (access.valid, self.value(value));
        let access = &Located { valid: true, ..self.locate(access) };
        let store = match access.space {
            Space::Var(var) => format!("{} = {value};", self.var_element(var, access)),
            Space::Buffer(id) => match (self.bindings[&id], access.size) {
                (Element::Atomic, 4) => {
                    format!("atomicStore(&{}, {value});", self.word(id, access, 0))
                }
                (Element::Atomic, size) => {
                    let (function, mask) = (self.partial_store(id), (1u32 << (8 * size)) - 1);
                    format!(
                        "{function}({}, {mask}u, {value});",
                        self.index(access.address, access.offset, 1)
                    )
                }
                (Element::Quad, 16) => format!("{} = {value};", self.quad(id, access, 0)),
                (_, 16) => [0, 1, 2, 3]
                    .map(|k| format!("{} = {value}[{k}];", self.word(id, access, 4 * k)))
                    .join(" "),
                _ => format!("{} = {value};", self.word(id, access, 0)),
            },
        };
        if self.nest.is_true(guard) {
            return self.line(store);
        }
        let guard = self.value(guard);
        self.line(format!("if ({guard}) {{ {store} }}"));
    }

    /// No other thread stores to these bits, so flipping those that differ needs no retry.
    fn partial_store(&mut self, id: BufferId) -> String {
        let buffer = self.buffer(id);
        let name = format!("{buffer}_store");
        let item = format!(
            "fn {name}(byte: u32, mask: u32, bits: u32) {{
  let shift = (byte & 3u) * 8u;
  let old = atomicLoad(&{buffer}[byte >> 2u]);
  atomicXor(&{buffer}[byte >> 2u], (old ^ (bits << shift)) & (mask << shift));
}}"
        );
        self.items.insert(name.clone(), item);
        name
    }

    fn var_element(&mut self, var: Var, access: &Located) -> String {
        match self.nest.var(var).len {
            1 => self.variable(var),
            _ => format!("{}[{}]", self.variable(var), self.var_index(var, access)),
        }
    }

    fn var_index(&mut self, var: Var, access: &Located) -> String {
        let index = self.index(access.address, access.offset, 1);
        // WGSL rejects a constant index that is out of range, even in code that never runs.
        match access.valid && self.nest.number(access.address).is_none() {
            true => index,
            false => format!("min({index}, {}u)", self.nest.var(var).len.saturating_sub(1)),
        }
    }

    /// The word `further` bytes into an access.
    fn word(&mut self, id: BufferId, access: &Located, further: i32) -> String {
        let at = access.offset + further;
        match self.bindings[&id] {
            Element::Quad => {}
            Element::Float => return format!("bitcast<u32>({})", self.element(id, access, at, 4)),
            _ => return self.element(id, access, at, 4),
        }
        let component = match self.nest.trailing_zeros(access.address) >= 4 {
            true => format!("{}", at.rem_euclid(16) / 4),
            false => format!("{} & 3u", self.index(access.address, at, 4)),
        };
        format!("{}[{component}]", self.quad(id, access, further))
    }

    fn quad(&mut self, id: BufferId, access: &Located, further: i32) -> String {
        self.element(id, access, access.offset + further, 16)
    }

    fn element(&mut self, id: BufferId, access: &Located, offset: i32, unit: i32) -> String {
        let (buffer, index) = (self.buffer(id), self.index(access.address, offset, unit));
        let is_constant = self.nest.number(access.address).is_some();
        match self.nest.buffers[id.index()].kind {
            // WGSL rejects a constant index that is out of range, even in code that never runs.
            BufferKind::Workgroup(bytes) if !access.valid || is_constant => {
                format!("{buffer}[min({index}, {}u)]", bytes / unit as u32 - 1)
            }
            _ if access.valid || self.target.robust_loads => format!("{buffer}[{index}]"),
            _ => format!("{buffer}[min({index}, arrayLength(&{buffer}) - 1u)]"),
        }
    }

    /// `(base + offset) / unit`, with the constant last where it can be, so that the driver folds it
    /// into the instruction. The base alone may be negative.
    pub(super) fn index(&mut self, base: Value, offset: i32, unit: i32) -> String {
        let shift = unit.ilog2();
        if let Some(base) = self.nest.number(base) {
            return format!("{}u", (base as u32).wrapping_add_signed(offset) >> shift);
        }
        let (is_aligned, base) = (self.nest.trailing_zeros(base) >= shift, self.value(base));
        match (shift, is_aligned) {
            (0, _) => format!("({base} + {}u)", offset as u32),
            (_, true) => format!("u32((i32({base}) >> {shift}u) + {})", offset >> shift),
            (_, false) => format!("(({base} + {}u) >> {shift}u)", offset as u32),
        }
    }
}

/// WGSL promises only 2,047 arguments to a constructor, so a longer table has rows of this many words.
const TABLE_ROW: usize = 1024;

fn table_constructor(mut words: Vec<String>) -> String {
    if words.len() <= TABLE_ROW {
        return format!("array<u32, {}>({})", words.len(), words.join(", "));
    }
    words.resize(words.len().next_multiple_of(TABLE_ROW), "0u".to_owned());
    let rows: Vec<_> = words.chunks(TABLE_ROW).map(|row| table_constructor(row.to_vec())).collect();
    format!("array({})", rows.join(", "))
}
