//! Statements. WGSL can leave only its innermost loop, so a longer jump sets a flag.

use super::*;

/// One open WGSL `loop`.
#[derive(Default)]
pub(super) struct Frame {
    /// The label that `break` reaches.
    end: Option<Label>,
    /// The label that `continue` reaches.
    next: Option<Label>,
    /// The labels further out that code in this loop has set a flag for.
    flagged: BTreeSet<Label>,
}

impl Writer<'_> {
    pub(super) fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Let(value) => self.define(*value),
            Stmt::Declare(var) => self.declare(*var),
            Stmt::Store(access, value) => self.store(access, *value),
            Stmt::Atomic(atomic) => self.atomic(atomic),
            Stmt::Barrier => self.line("workgroupBarrier();"),
            Stmt::Fence(_) => self.fence(),
            Stmt::Product(product) => self.product(product),
            Stmt::Break => unreachable!("a search has become passes"),
            Stmt::Check(check) => self.check(check),
            Stmt::If(condition, then, otherwise) => {
                let condition = self.value(*condition);
                self.line(format!("if ({condition}) {{"));
                self.block(then);
                if !otherwise.is_empty() {
                    self.line("} else {");
                    self.block(otherwise);
                }
                self.line("}");
            }
            Stmt::For(_) | Stmt::Loop(_) => self.repeat(stmt, None),
            Stmt::Scope(label, body) => {
                self.declare_flag(*label, body);
                match body.split_last() {
                    Some((last, before)) if last.is_loop() && !escapes(before).contains(label) => {
                        self.block(before);
                        self.repeat(last, Some(*label));
                    }
                    _ => self.frame(Frame { end: Some(*label), ..Frame::default() }, |writer| {
                        writer.block(body);
                        if !matches!(body.last(), Some(Stmt::Exit(_))) {
                            writer.line("break;");
                        }
                    }),
                }
            }
            Stmt::Exit(label) => self.exit(*label, false),
        }
    }

    fn declare_flag(&mut self, label: Label, body: &[Stmt]) {
        // The driver drops the flag if it turns out that `break` does the job.
        let is_frame = |stmt: &&Stmt| stmt.is_loop() || matches!(stmt, Stmt::Scope(..));
        if statements(body).filter(is_frame).any(|stmt| escapes(stmt.blocks()[0]).contains(&label))
        {
            self.line(format!("var left{} = false;", label.0));
        }
    }

    fn repeat(&mut self, stmt: &Stmt, end: Option<Label>) {
        // WGSL takes threads that `continue` apart to stay apart, and then allows them no barrier.
        let meets = |stmt: &Stmt| self.nest.needs_all_threads(stmt);
        let (before, next, body) = match stmt.blocks()[0].split_last() {
            Some((last @ Stmt::Scope(next, body), before))
                if meets(last) || !before.iter().any(meets) =>
            {
                (before, Some(*next), body.as_slice())
            }
            _ => (stmt.blocks()[0], None, &[][..]),
        };
        let body = |writer: &mut Self| {
            writer.block(before);
            next.inspect(|next| writer.declare_flag(*next, body));
            writer.block(body);
        };
        let frame = Frame { end, next, ..Frame::default() };
        let Stmt::For(each) = stmt else { return self.frame(frame, body) };
        let ty = self.nest.ty(each.index);
        let [index, start, last] =
            [each.index, each.start, each.end].map(|value| self.value(value));
        let [less, add] = [Op::Lt, Op::Add].map(|op| self.intrinsic(op, &[ty, ty]));
        let (counter, one) = (format!("{index}_next"), self.prelude.literal(ty, 1));
        self.line(format!("var {counter} = {start};"));
        self.frame(frame, |writer| {
            writer.line(format!("let {index} = {counter};"));
            writer.line(match each.inclusive {
                true => format!("if ({less}({last}, {index})) {{ break; }}"),
                false => format!("if (!{less}({index}, {last})) {{ break; }}"),
            });
            body(writer);
            // An inclusive range may end at its type's greatest value, where the counter wraps.
            let wraps = if each.inclusive {
                format!(" break if !{less}({index}, {last});")
            } else {
                String::new()
            };
            writer.line(format!("continuing {{ {counter} = {add}({index}, {one});{wraps} }}"));
        });
    }

    fn frame(&mut self, frame: Frame, body: impl FnOnce(&mut Self)) {
        self.frames.push(frame);
        self.line("loop {");
        body(self);
        self.line("}");
        for label in self.frames.pop().expect("it was pushed").flagged {
            self.line(format!("if (left{}) {{", label.0));
            self.exit(label, true);
            self.line("}");
        }
    }

    fn exit(&mut self, label: Label, is_flagged: bool) {
        let frame = self.frames.last_mut().expect("an exit is inside its scope");
        if frame.next == Some(label) {
            return self.line("continue;");
        }
        if frame.end != Some(label) {
            frame.flagged.insert(label);
            if !is_flagged {
                self.line(format!("left{} = true;", label.0));
            }
        }
        self.line("break;");
    }
}
