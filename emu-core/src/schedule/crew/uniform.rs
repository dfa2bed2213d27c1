//! Makes the first thread decide each branch and loop that has a barrier in it.
//!
//! The threads would agree anyway, unless a check has failed. This makes sure of it, and lets WGSL's
//! own analysis see it.

use crate::analyse::Taint;
use crate::ir::*;
use std::collections::HashSet;

pub(super) fn broadcast_conditions(nest: Nest) -> Nest {
    let may_differ = |value: &Value| match nest.def(*value) {
        Def::Load(Access { space: space @ Space::Buffer(_), .. }) => !nest.is_read_only(*space),
        def => matches!(def, Def::Builtin(Builtin::Thread) | Def::Exchange(..) | Def::Stopped(_)),
    };
    let sources = (0..nest.values.len()).map(Value::new).filter(may_differ);
    let sources = sources.chain(atomics(&nest.body).map(|own| own.old));
    Uniform(Taint::of(&nest, &nest.body, sources, Vec::new()).values).rewrite(nest)
}

/// With the values that may differ between threads.
struct Uniform(HashSet<Value>);

impl Rewrite for Uniform {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let matters = b.needs_all_threads(stmt) || !escapes(std::slice::from_ref(stmt)).is_empty();
        if !matters {
            return ().copy(b, names, stmt);
        }
        let mut stmt = stmt.clone();
        let deciding = match &mut stmt {
            Stmt::If(condition, ..) => vec![condition],
            Stmt::For(each) => vec![&mut each.start, &mut each.end],
            _ => Vec::new(),
        };
        for value in deciding.into_iter().filter(|value| self.0.contains(value)) {
            *value = b.by_words(names.value(*value), Def::Broadcast);
        }
        self.copy(b, names, &stmt);
    }
}
