//! Values: their names and their definitions.

use super::*;

impl Writer<'_> {
    /// An expression for a value that is in scope.
    pub(super) fn value(&mut self, value: Value) -> String {
        let info = &self.nest.values[value.index()];
        match &info.def {
            Def::Const(bits) => self.prelude.literal(info.ty, *bits),
            Def::Builtin(Builtin::Thread) => "thread_id".to_owned(),
            Def::Builtin(Builtin::Workgroup) => "workgroup_id".to_owned(),
            Def::Builtin(placeholder) => unreachable!("{placeholder:?} outlived distribution"),
            Def::Param(param) => {
                let at =
                    self.params.iter().position(|known| *known == value).unwrap_or_else(|| {
                        self.params.push(value);
                        self.params.len() - 1
                    });
                let buffer = |id: &BufferId| &self.nest.buffers[id.index()].name;
                let name = match param {
                    Param::Field(id, _) | Param::Opaque(id, _) => buffer(id).clone(),
                    Param::Len(id) => format!("{}_len", buffer(id)),
                    Param::Start(id) => format!("{}_start", buffer(id)),
                    Param::Room(id) => format!("{}_room", buffer(id)),
                    Param::PackedQuads(id) => format!("{}_quads", buffer(id)),
                    Param::Count(_) => "count".to_owned(),
                    Param::Tiles(_) => "tiles".to_owned(),
                    Param::Workgroups => "workgroups".to_owned(),
                    Param::Planned(_) => "planned".to_owned(),
                };
                identifier(&name, format_args!("p{at}"))
            }
            _ => identifier(info.name.as_deref().unwrap_or(""), self.spellings.number(value)),
        }
    }

    pub(super) fn define(&mut self, value: Value) {
        if !self.spellings.is_needed(value) {
            return;
        }
        let expression = match self.nest.def(value) {
            Def::Op(..) if let Some(call) = self.payload_call(value) => call,
            Def::Op(_, operands) => {
                let function = self.function(value);
                self.call(&function, operands)
            }
            Def::Load(access) => self.load(access),
            Def::Exchange(word, bit) => self.exchange(*word, *bit),
            Def::Broadcast(word) => self.broadcast(*word),
            Def::Stopped(position) => format!("is_stopped({})", self.position(*position)),
            Def::Quad(words) => self.call("vec4<u32>", words),
            Def::Lane(quad, lane) => format!("{}[{lane}]", self.value(*quad)),
            def => unreachable!("{def:?} has no statement"),
        };
        let name = self.value(value);
        self.line(["let ", &name, " = ", &expression, ";"].concat());
    }

    /// The function that computes `value` from its operands.
    pub(super) fn function(&mut self, value: Value) -> String {
        let nest = self.nest;
        let Def::Op(op, operands) = nest.def(value) else {
            unreachable!("only operations have one")
        };
        let hidings = match &self.floats {
            Floats::Strict(strict) if let Some((stem, ty)) = strict.function(nest, value) => {
                return self.prelude.named(stem, ty);
            }
            Floats::Hidden(origins) => origins.hidings(nest, value, *op, operands),
            _ => Vec::new(),
        };
        let types: SmallVec<[Scalar; 4]> = operands.iter().map(|own| nest.ty(*own)).collect();
        let plain = self.intrinsic(*op, &types);
        self.hiding(plain, &types, hidings, nest.ty(value))
    }

    /// The WGSL type that holds `value`.
    pub(super) fn type_of(&mut self, value: Value) -> String {
        let scalar = self.prelude.type_name(self.nest.ty(value));
        match &self.floats {
            Floats::Strict(strict) if strict.is_pair(value) => format!("vec2<{scalar}>"),
            _ => scalar.to_owned(),
        }
    }

    pub(super) fn call(&mut self, function: &str, arguments: &[Value]) -> String {
        let mut text = String::with_capacity(function.len() + 16 * arguments.len());
        text.extend([function, "("]);
        for (k, argument) in arguments.iter().enumerate() {
            text.extend([if k == 0 { "" } else { ", " }, &self.value(*argument)]);
        }
        text + ")"
    }

    pub(super) fn intrinsic(&mut self, op: Op, operands: &[Scalar]) -> String {
        let known = self.intrinsics.entry((op, SmallVec::from_slice(operands)));
        known.or_insert_with(|| self.prelude.function(op, operands, self.nest.floats)).clone()
    }

    /// Expressions for the words of `value`.
    pub(super) fn words(&mut self, value: Value) -> Vec<String> {
        let ty = self.nest.ty(value);
        let words = (0..ty.bytes().div_ceil(4) as u8).map(|k| {
            let word = self.intrinsic(Op::Word(k), &[ty]);
            self.call(&word, &[value])
        });
        words.collect()
    }

    /// An expression for the `ty` whose `k`th word is `word(k)`.
    pub(super) fn join_words(&mut self, ty: Scalar, word: impl FnMut(u32) -> String) -> String {
        let words: Vec<String> = (0..ty.bytes().div_ceil(4)).map(word).collect();
        let function = self.intrinsic(Op::FromWords(ty), &vec![Scalar::U32; words.len()]);
        format!("{function}({})", words.join(", "))
    }

    /// Writes a `let` for each launch value, and gives the uniform's fields and what fills them.
    pub(super) fn declare_params(&mut self) -> (String, Vec<(Param, Scalar)>) {
        let (mut fields, mut words, mut params) = (String::new(), 0, Vec::new());
        for value in self.params.clone() {
            let (Def::Param(param), ty) = (self.nest.def(value), self.nest.ty(value)) else {
                continue;
            };
            params.push((*param, ty));
            let joined = self.join_words(ty, |_| {
                words += 1;
                _ = write!(fields, ", word{words}: u32");
                format!("params.word{words}")
            });
            let name = self.value(value);
            self.line(format!("let {name} = {joined};"));
        }
        (fields, params)
    }
}
