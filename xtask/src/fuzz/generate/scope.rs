//! What the code being written may read, change and jump to. These rules keep the borrow checker
//! content.

use super::Generator;
use super::types::Type;

#[derive(Clone)]
pub struct Variable {
    /// A place, such as `v_1`, `(*v_2)` or `out_3[i]`.
    pub place: String,
    pub ty: Type,
    pub access: Access,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Constant,
    Mutable,
    /// Mutable, but something around this code may be borrowing it.
    Frozen,
}

#[derive(Clone)]
pub enum Exit {
    /// The `#[gpu]` loop, which can only be continued.
    Parallel(String),
    Loop(String),
    Block(String),
    Return(Type),
}

#[derive(Clone, Default)]
pub struct Context {
    pub variables: Vec<Variable>,
    pub exits: Vec<Exit>,
    /// Indices that are in bounds for every buffer. A helper has none, and sees no buffers.
    pub indices: Vec<String>,
    /// How many of the parallel axes `i`, `c` and `k` enclose this code.
    pub axes: usize,
    /// Whether this code may accumulate into the host's variables, and start further axes.
    pub is_open: bool,
    /// The sequential loops around it, which multiply its running time.
    pub loops: usize,
}

impl Context {
    /// Forbids changing what is outside, and leaving: for closures, and operands beside a borrow.
    pub fn seal(&mut self) {
        for variable in self.variables.iter_mut().filter(|v| v.access == Access::Mutable) {
            variable.access = Access::Frozen;
        }
        (self.exits, self.is_open) = (Vec::new(), false);
    }

    /// Hides what can change: for closures and iterators that outlive their expression.
    pub fn keep_constants(&mut self) {
        self.variables.retain(|variable| variable.access == Access::Constant);
        self.seal();
    }

    pub fn hide(&mut self, hidden: &Variable) {
        self.variables.retain(|variable| variable.place != hidden.place);
    }

    pub fn declare(&mut self, place: String, ty: Type, access: Access) {
        self.variables.push(Variable { place, ty, access });
    }
}

/// A way from a variable to a part of it.
pub type Route = (Variable, Vec<Step>, Type);

#[derive(Clone)]
pub enum Step {
    Field(String),
    /// An element of an array of this length, or of a slice.
    Element(Option<usize>),
}

impl Generator {
    /// Runs `write`, and then forgets what it declared.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.context.clone();
        let text = write(self);
        self.context = outer;
        text
    }

    /// The variables and all their parts.
    pub fn routes(&self) -> Vec<Route> {
        let whole = self.context.variables.iter().map(|v| (v.clone(), Vec::new(), v.ty.clone()));
        let mut routes: Vec<Route> = whole.collect();
        let mut next = 0;
        while let Some((variable, steps, ty)) = routes.get(next).cloned() {
            let field = |name: &str, ty: &Type| (Step::Field(name.to_owned()), ty.clone());
            let parts = match &ty {
                Type::Array(element, len) => vec![(Step::Element(Some(*len)), (**element).clone())],
                Type::Slice(element) => vec![(Step::Element(None), (**element).clone())],
                Type::Pair(parts) => vec![field("0", &parts[0]), field("1", &parts[1])],
                Type::Struct(record) => record.fields.iter().map(|(n, ty)| field(n, ty)).collect(),
                _ => Vec::new(),
            };
            for (step, ty) in parts {
                routes.push((variable.clone(), [&steps[..], &[step]].concat(), ty));
            }
            next += 1;
        }
        routes
    }

    pub fn place(&mut self, (variable, steps, _): &Route) -> String {
        self.scoped(|g| {
            g.context.seal();
            g.context.hide(variable);
            steps.iter().fold(variable.place.clone(), |place, step| match step {
                Step::Field(name) => format!("{place}.{name}"),
                Step::Element(len) if g.rng.one_in(2) => {
                    format!("{place}[{}]", g.rng.below(len.unwrap_or(1)))
                }
                Step::Element(len) => {
                    let len = len.map_or(format!("{place}.len()"), |len| len.to_string());
                    let slip = if g.is_risky && g.rng.one_in(6) { " + 1" } else { "" };
                    match g.expr(&Type::Scalar("usize")) {
                        index if g.rng.one_in(4) => {
                            format!("{place}[{index}.min({len} - 1{slip})]")
                        }
                        index => format!("{place}[{index} % {len}{slip}]"),
                    }
                }
            })
        })
    }

    /// `break`, `continue` or `return`.
    pub fn jump(&mut self) -> String {
        let at = self.rng.below(self.context.exits.len());
        let is_bare = at + 1 == self.context.exits.len() && !self.rng.one_in(3);
        let (keyword, label) = match self.context.exits[at].clone() {
            Exit::Return(ty) => {
                self.note("return");
                return format!("return {}", self.expr(&ty));
            }
            Exit::Block(label) => return format!("break '{label}"),
            Exit::Parallel(label) => ("continue", label),
            Exit::Loop(label) => (self.rng.pick(&["break", "continue"]), label),
        };
        if is_bare { keyword.to_owned() } else { format!("{keyword} '{label}") }
    }
}
