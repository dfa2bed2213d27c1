//! Patterns for any type, and the constructs that use them.

use super::Generator;
use super::scope::Access;
use super::types::Type;
use crate::fuzz::piece::optional;

impl Generator {
    /// A pattern for `ty`, whose names come into scope.
    fn pattern(&mut self, ty: &Type, can_fail: bool) -> String {
        let part = |g: &mut Self, ty: &Type| match g.rng.below(6) {
            0 => "_".to_owned(),
            1..4 => g.binding(ty),
            _ => g.pattern(ty, can_fail),
        };
        match ty {
            Type::Pair(parts) if self.rng.one_in(5) => format!("(.., {})", part(self, &parts[1])),
            Type::Pair(parts) => format!("({}, {})", part(self, &parts[0]), part(self, &parts[1])),
            Type::Array(element, len) if *len > 1 && self.rng.one_in(2) => {
                let rest = self.binding(&Type::Array(element.clone(), len - 1));
                match self.rng.below(3) {
                    0 => format!("[{}, {rest} @ ..]", part(self, element)),
                    _ => format!("[{rest} @ .., {}]", part(self, element)),
                }
            }
            Type::Array(element, len) => {
                let elements: Vec<String> = (0..*len).map(|_| part(self, element)).collect();
                format!("[{}]", elements.join(", "))
            }
            Type::Struct(record) => record.spell(|ty| part(self, ty)),
            _ if !can_fail => self.binding(ty),
            Type::Option(_) if self.rng.one_in(5) => "None".to_owned(),
            Type::Option(content) => format!("Some({})", part(self, content)),
            Type::Enum(_, variants) => {
                variants[self.rng.below(variants.len())].spell(|ty| part(self, ty))
            }
            Type::Scalar("bool") => self.rng.one_in(2).to_string(),
            _ if ty.is('F') => self.rng.pick(&["0.0", "(..0.5)", "-2.0..=4.0"]).to_owned(),
            _ if ty.is('I') => {
                let tests =
                    ["0", "(1 | 3 | 8)", "2..=6", "(..5)", "(7..)", "-9..0", "(-1 | 4..100)"];
                let test = self.rng.pick(&tests[..if ty.is('S') { 7 } else { 5 }]);
                if self.rng.one_in(3) {
                    format!("{} @ {test}", self.binding(ty))
                } else {
                    test.to_owned()
                }
            }
            _ => self.binding(ty),
        }
    }

    fn binding(&mut self, ty: &Type) -> String {
        let (name, is_mutable) = (self.name("v"), self.rng.one_in(3));
        let access = if is_mutable { Access::Mutable } else { Access::Constant };
        self.context.declare(name.clone(), ty.clone(), access);
        if is_mutable { format!("mut {name}") } else { name }
    }

    /// A value to take apart, and its type.
    fn scrutinee(&mut self) -> (String, Type) {
        let ty = self.type_for('T');
        let ty = if ty.is('P') { self.type_for('T') } else { ty };
        (self.expr(&ty), ty)
    }

    fn branch(&mut self, ty: &Type) -> String {
        match ty {
            Type::Unit => format!("{{\n{}}}", self.scoped(Self::statements)),
            _ => format!("{{ {} }}", self.expr(ty)),
        }
    }

    fn condition(&mut self, before: &str) -> String {
        if !self.rng.one_in(3) {
            return String::new();
        }
        self.scoped(|g| {
            g.context.seal();
            optional(&format!(" {before} {}", g.expr(&Type::Scalar("bool"))))
        })
    }

    pub fn match_(&mut self, ty: &Type) -> String {
        let (value, matched) = self.scrutinee();
        let mut arms = String::new();
        for _ in 0..1 + self.rng.below(2) {
            arms += &self.scoped(|g| {
                let (pattern, guard) = (g.pattern(&matched, true), g.condition("if"));
                optional(&format!("{pattern}{guard} => {}\n", g.branch(ty)))
            });
        }
        enclosed(ty, format!("match {value} {{\n{arms}_ => {}\n}}", self.branch(ty)))
    }

    pub fn if_let(&mut self, ty: &Type) -> String {
        let (value, matched) = self.scrutinee();
        let then = self.scoped(|g| {
            let (pattern, chain) = (g.pattern(&matched, true), g.condition("&&"));
            format!("if let {pattern} = {value}{chain} {}", g.branch(ty))
        });
        enclosed(ty, format!("{then} else {}", self.branch(ty)))
    }

    pub fn matches(&mut self, _: &Type) -> String {
        let (value, matched) = self.scrutinee();
        self.scoped(|g| {
            format!("matches!({value}, {}{})", g.pattern(&matched, true), g.condition("if"))
        })
    }

    pub fn let_pattern(&mut self, _: &Type) -> String {
        let (value, matched) = self.scrutinee();
        format!("let {} = {value};", self.pattern(&matched, false))
    }

    pub fn let_else(&mut self, _: &Type) -> String {
        let ((value, matched), jump) = (self.scrutinee(), self.jump());
        format!("let ({}) = ({value}) else {{ {jump} }};", self.pattern(&matched, true))
    }
}

fn enclosed(ty: &Type, text: String) -> String {
    if *ty == Type::Unit { text } else { format!("({text})") }
}
