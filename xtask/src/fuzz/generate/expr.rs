//! Chooses a case for each expression and statement.

use super::Generator;
use super::cases::{self, Case, Form, Needs};
use super::scope::{Access, Exit};
use super::template::Bindings;
use super::types::Type;
use crate::fuzz::piece::{optional, piece};

impl Generator {
    /// An expression that can stand before a `.`.
    pub fn expr(&mut self, ty: &Type) -> String {
        let is_leaf = matches!(ty, Type::Slice(_)) || self.fuel == 0 || self.rng.one_in(5);
        let text = if is_leaf { self.leaf(ty) } else { self.case_for(ty) };
        piece(&ty.to_string(), &self.literal(ty), &text)
    }

    /// One statement or more, the last of which shows the effect of the others if it can.
    pub fn statements(&mut self) -> String {
        let mut text = self.statement();
        while self.fuel > 0 && self.rng.one_in(2) {
            text += &self.statement();
        }
        text
    }

    pub fn statement(&mut self) -> String {
        let can_change = self.context.variables.iter().any(|v| v.access == Access::Mutable);
        let text = if can_change && (self.fuel == 0 || self.rng.one_in(3)) {
            self.change()
        } else if self.fuel == 0 {
            String::new()
        } else {
            self.case_for(&Type::Unit)
        };
        optional(&text) + "\n"
    }

    fn case_for(&mut self, ty: &Type) -> String {
        let (case, bindings) = self.choose(|gives| Bindings::unify(gives, ty));
        self.write(case, bindings, ty)
    }

    /// A statement that changes a variable, or a part of one.
    fn change(&mut self) -> String {
        let mut routes = self.routes();
        routes.retain(|(variable, ..)| variable.access == Access::Mutable);
        let route = self.rng.pick(&routes);
        let (case, mut bindings) = self.choose(|gives| {
            Bindings::unify(gives.strip_prefix("= ").or(gives.strip_prefix("mut "))?, &route.2)
        });
        bindings.names.insert('p', self.place(&route));
        self.scoped(|g| {
            if case.gives.starts_with("mut ") {
                g.context.hide(&route.0);
            }
            g.write(case, bindings, &Type::Unit)
        })
    }

    /// Draws a construct first and then one of its cases, so that one with many forms is not
    /// much more common than the others.
    fn choose(&mut self, fits: impl Fn(&str) -> Option<Bindings>) -> (&'static Case, Bindings) {
        let mut fitting: Vec<&Case> = cases::all().filter(|c| fits(c.gives).is_some()).collect();
        fitting.retain(|case| self.allows(case.needs));
        // Cases for any type outnumber those for a particular one.
        if self.rng.one_in(2) && fitting.iter().any(|case| !case.gives.ends_with('T')) {
            fitting.retain(|case| !case.gives.ends_with('T'));
        }
        let mut constructs: Vec<&str> = fitting.iter().map(|case| case.construct).collect();
        constructs.dedup();
        if !self.rng.one_in(3) {
            let construct = self.rng.pick(&constructs);
            fitting.retain(|case| case.construct == construct);
        }
        let case = self.rng.pick(&fitting);
        (case, fits(case.gives).expect("it fitted"))
    }

    fn allows(&mut self, needs: Needs) -> bool {
        let context = &self.context;
        match needs {
            Needs::Nothing => true,
            Needs::Risk => self.is_risky,
            Needs::Overflow => self.is_risky || !self.is_checked,
            Needs::Wrapping => !self.is_checked,
            Needs::Exact => self.is_exact,
            Needs::Time => context.loops < 2,
            Needs::Exit => !context.exits.is_empty(),
            Needs::OptionResult => matches!(context.exits[..], [Exit::Return(Type::Option(_)), ..]),
            Needs::Buffers => !context.indices.is_empty(),
            Needs::RiskWithBuffers => self.is_risky && !context.indices.is_empty(),
            Needs::Host => context.is_open,
            Needs::HostInexact => context.is_open && !self.is_exact,
            Needs::Outermost => context.is_open && context.axes == 1 && context.loops == 0,
            Needs::Axis => context.is_open && context.loops == 0 && context.axes < self.host.rank,
        }
    }

    fn write(&mut self, case: &Case, mut bindings: Bindings, ty: &Type) -> String {
        self.fuel = self.fuel.saturating_sub(1);
        self.note(case.construct);
        match case.form {
            Form::Template(template) => self.expand(template, &mut bindings),
            Form::Code(write) => write(self, ty),
        }
    }

    /// A variable, an element of a buffer, or failing those a literal.
    fn leaf(&mut self, ty: &Type) -> String {
        let routes = self.routes();
        let of = |wanted: &dyn Fn(&Type) -> bool| -> Vec<_> {
            routes.iter().filter(|route| wanted(&route.2)).collect()
        };
        let (same, numbers) = (of(&|other| other == ty), of(&|other| other.is('N')));
        match ty {
            Type::Dense(item) | Type::Items(item) => {
                format!("{}.iter().copied()", self.leaf(&Type::Slice(item.clone())))
            }
            Type::Slice(element) => {
                let sequences = of(
                    &|other| matches!(other, Type::Array(e, _) | Type::Slice(e) if e == element),
                );
                if !sequences.is_empty() && !self.rng.one_in(4) {
                    let route = self.rng.pick(&sequences);
                    return format!("(&{}[..])", self.place(route));
                }
                self.read_slice(element).unwrap_or_else(|| self.construct(ty, Self::leaf))
            }
            _ if self.rng.one_in(10) => self.literal(ty),
            _ if !same.is_empty() && !self.rng.one_in(4) => {
                // Later variables are likelier, or they would go unused.
                let at = self.rng.below(same.len()).max(self.rng.below(same.len()));
                self.place(same[at])
            }
            _ if (!ty.is('N') || self.rng.one_in(2))
                && let Some(element) = self.read(ty) =>
            {
                element
            }
            Type::Scalar(name) if !numbers.is_empty() => {
                let route = self.rng.pick(&numbers);
                let number = self.place(route);
                match *name {
                    "bool" => format!("({number} as u8 & 1 == 0)"),
                    "f16" => format!("f16::from_f32({number} as f32)"),
                    _ => format!("({number} as {name})"),
                }
            }
            _ => self.construct(ty, Self::leaf),
        }
    }
}
