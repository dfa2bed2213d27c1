//! Methods of `Option`.

use super::*;

pub(crate) const OPTION_METHODS: &[Signature] = &[
    ("is_some", 0),
    ("is_none", 0),
    ("is_some_and", 1),
    ("is_none_or", 1),
    ("unwrap", 0),
    ("unwrap_or", 1),
    ("unwrap_or_else", 1),
    ("map", 1),
    ("map_or", 2),
    ("map_or_else", 2),
    ("and_then", 1),
    ("and", 1),
    ("or", 1),
    ("or_else", 1),
    ("filter", 1),
    ("zip", 1),
    ("as_ref", 0),
    ("copied", 0),
    ("cloned", 0),
];

impl Linker {
    /// Whether an `Option` is `Some`, and what it then holds.
    pub(super) fn unpack(&mut self, option: Val) -> Eval<(Value, Val)> {
        match option {
            Val::Record(_, parts) if parts.len() == 2 => {
                Ok((parts[0].scalars()[0], parts[1].clone()))
            }
            _ => Ok((self.scalar(option)?, self.unknown_or("an `Option` is expected")?)),
        }
    }

    /// An `Option` that is known to be `None` if its content is missing.
    pub(super) fn option_of(&mut self, is_some: Value, content: Val) -> Val {
        Val::option(if let Val::Missing = content { self.b.bool(false) } else { is_some }, content)
    }

    /// `condition.then(make).flatten()`. A `None` holds zeros, which as references are not valid.
    pub(super) fn option_if(
        &mut self,
        condition: Value,
        make: impl FnOnce(&mut Linker) -> Eval,
    ) -> Eval {
        let join = slots::Join::default();
        let then = self.block(|linker| {
            let option = make(linker)?;
            linker.give(&join, option)
        })?;
        match self.joined(&join, |b| b.branch(condition, then, Vec::new())) {
            Err(Stop::Diverged) => Ok(Val::option(self.b.bool(false), self.missing())),
            option => option,
        }
    }

    pub(super) fn option_method(&mut self, call: &Call, is_some: Value, content: Val) -> Eval {
        let argument = |k: usize| call.arguments[k].clone();
        // Code that needs a missing content never runs.
        let held = || match &content {
            Val::Missing => Err(Stop::Diverged),
            content => Ok(content.clone()),
        };
        let apply = |l: &mut Linker| l.invoke(&argument(call.arguments.len() - 1), vec![held()?]);
        match call.name {
            "is_some" => Ok(Val::Scalar(is_some)),
            "is_none" => Ok(Val::Scalar(self.b.not(is_some))),
            "unwrap" => {
                self.insist(is_some, call, "called `Option::unwrap()` on a `None` value")?;
                held()
            }
            "as_ref" => Ok(Val::option(is_some, self.borrow(content.into(), false))),
            "copied" | "cloned" => {
                let place = self.deref_untyped(content.into())?;
                Ok(Val::option(is_some, self.read(&place)?))
            }
            "zip" => {
                let (also, other) = self.unpack(argument(0))?;
                Ok(Val::option(self.b.and(is_some, also), Val::tuple([content, other])))
            }
            "and" => self.option_if(is_some, |_| Ok(argument(0))),
            "and_then" => self.option_if(is_some, apply),
            "map" => self.option_if(is_some, |linker| {
                let mapped = apply(linker)?;
                Ok(Val::option(linker.b.bool(true), mapped))
            }),
            "filter" => self.option_if(is_some, |linker| {
                let borrowed = linker.borrow(held()?.into(), false);
                let kept = linker.invoke(&argument(0), vec![borrowed])?;
                Ok(Val::option(linker.scalar(kept)?, content.clone()))
            }),
            name => self.branch(is_some, |linker, some| match (name, some) {
                ("unwrap_or" | "unwrap_or_else", true) => Ok(content.clone()),
                ("or" | "or_else", true) => Ok(Val::option(is_some, content.clone())),
                (_, true) => apply(linker),
                ("is_some_and" | "is_none_or", false) => {
                    Ok(Val::Scalar(linker.b.bool(name == "is_none_or")))
                }
                _ if name.ends_with("_else") => linker.invoke(&argument(0), Vec::new()),
                _ => Ok(argument(0)),
            }),
        }
    }
}
