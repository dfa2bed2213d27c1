//! Nests as text, for whoever debugs the compiler.

use super::*;
use std::fmt::{self, Display, Formatter};

impl Display for Nest {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.print_block(f, &self.body, 0)
    }
}

impl Nest {
    fn print_block(&self, f: &mut Formatter<'_>, block: &[Stmt], depth: usize) -> fmt::Result {
        for stmt in block {
            writeln!(f, "{:depth$}{}", "", self.show_statement(stmt))?;
            let [first, second] = stmt.blocks();
            self.print_block(f, first, depth + 2)?;
            if !second.is_empty() {
                writeln!(f, "{:depth$}else", "")?;
                self.print_block(f, second, depth + 2)?;
            }
        }
        Ok(())
    }

    fn show_statement(&self, stmt: &Stmt) -> String {
        let reads: Vec<String> = self.reads(stmt).into_iter().map(|v| self.show(v)).collect();
        match stmt {
            Stmt::Let(value) => {
                let def = match self.def(*value) {
                    Def::Op(Op::Method(m), _) => format!("{}({})", m.name(), reads.join(", ")),
                    Def::Op(op, _) => format!("{op:?}({})", reads.join(", ")),
                    Def::Load(access) => self.show_access(access),
                    def => format!("{def:?}"),
                };
                format!("v{}: {} = {def}", value.0, self.ty(*value))
            }
            Stmt::Declare(id) => {
                let var = self.var(*id);
                format!("var {}.{}: [{}; {}]", var.name, id.0, var.ty, var.len)
            }
            Stmt::Store(access, _) => format!("{} = {}", self.show_access(access), reads[2]),
            Stmt::Check(check) => format!("check {} else site {}", reads[0], check.site.0),
            Stmt::Atomic(Atomic { change, access, old, .. }) => {
                format!(
                    "v{} = atomic {change:?} {} with {}",
                    old.0,
                    self.show_access(access),
                    reads[2]
                )
            }
            Stmt::Barrier | Stmt::Fence(_) | Stmt::Product(_) | Stmt::Break => format!("{stmt:?}"),
            Stmt::If(..) => format!("if {}", reads[0]),
            Stmt::For(each) => {
                let range = reads.join(if each.inclusive { "..=" } else { ".." });
                format!("for v{} in {range} ({:?})", each.index.0, each.role)
            }
            Stmt::Loop(_) => "loop".to_owned(),
            Stmt::Scope(label, _) => format!("scope {}", label.0),
            Stmt::Exit(label) => format!("exit {}", label.0),
        }
    }

    fn show_access(&self, access: &Access) -> String {
        let name = match access.space {
            Space::Buffer(buffer) => self.buffers[buffer.index()].name.clone(),
            Space::Var(var) => format!("{}.{}", self.var(var).name, var.0),
        };
        let (address, valid) = (self.show(access.address), self.show(access.valid));
        format!("{name}[{address}{:+}; {} if {valid}]", access.offset, access.size)
    }

    fn show(&self, value: Value) -> String {
        match (self.number(value), self.def(value)) {
            (Some(number), _) => number.to_string(),
            (_, def) if def.floats() => format!("{def:?}"),
            _ => format!("v{}", value.0),
        }
    }
}
