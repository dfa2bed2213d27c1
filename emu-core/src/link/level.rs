//! The explicit level: marked loops, and the arrays that are declared between them.

use super::control::Each;
use super::*;
use crate::ir::source::{Expr, Local};

impl Linker {
    /// Marks the loop that `add` ends in for `level`, if that is what comes next. In a helper that
    /// some other loop calls, it is not.
    pub(super) fn marked(
        &mut self,
        level: Option<Level>,
        add: impl FnOnce(&mut Linker) -> Eval<()>,
    ) -> Eval<()> {
        let is_next =
            |level: &Level| *level == Level::Workgroups || self.level == Some(Level::Workgroups);
        let Some(level) = level.filter(is_next) else { return add(self) };
        let outer = self.level.replace(level);
        let block = self.block(add);
        self.level = outer;
        let mut block = block?;
        let mut last = block.last_mut();
        while let Some(Stmt::Scope(_, inner)) = last {
            last = inner.last_mut();
        }
        if let Some(Stmt::For(each)) = last {
            each.role = Role::Marked(level);
        }
        self.b.extend(block);
        Ok(())
    }

    /// A loop of std's over the elements of slices. Between the levels, the threads share it.
    pub(super) fn each_element(&mut self, len: Value, body: Each<Value>) -> Eval<()> {
        self.marked(Some(Level::Library), |linker| linker.count_to(len, body))
    }

    /// Whether a workgroup's threads would share such a loop here, or are sharing one.
    pub(super) fn has_idle_threads(&self) -> bool {
        matches!(self.level, Some(Level::Workgroups | Level::Library))
    }

    /// `let name = vec![value; len];`
    pub(super) fn filled(&mut self, local: Local, value: &Expr, len: &Expr) -> Eval<()> {
        let (value, len) = (self.eval(value)?, self.eval_scalar(len)?);
        if self.is_sketch() {
            self.sketch_array(local);
            return Ok(());
        }
        let Some(element) =
            value.plain_type(&self.b).filter(|_| self.level == Some(Level::Workgroups))
        else {
            return unsupported("a `vec!` holds references, or is not between the explicit levels");
        };
        let array =
            self.reserve(Type::Array(element.into(), Variable::OPEN_LEN), &self.local_name(local));
        let first = self.first_element(&array);
        self.fill(&first, len, value)?;
        self.frame.locals.insert(local, Place::Slice(first, len));
        Ok(())
    }

    /// In a sketch a variable has no elements, so a buffer stands for an array that threads may share.
    pub(super) fn sketch_array(&mut self, local: Local) {
        let (name, start) = (self.local_name(local), self.usize(0));
        let id = self.b.add_buffer(&name, BufferKind::Workgroup(0));
        let array = self.stored(Type::Unknown(place::UNKNOWN_BYTES), Home::Buffer(id), start);
        self.frame.locals.insert(local, Place::Stored(array));
    }
}
