//! Makes before a serial loop the loads that are the same at each of its passes. Drivers repeat them
//! if the loop has a branch or a store.

use crate::ir::*;
use foldhash::HashSet;

/// The most bytes that wait in registers. With more, none does.
const MAX_BYTES: u64 = 128;

pub(super) fn lift(nest: Nest) -> Nest {
    let has_some = statements(&nest.body).any(|stmt| !steady_loads(&nest, stmt).is_empty());
    if has_some { Lift.rewrite(nest) } else { nest }
}

/// Those that a serial loop makes at each pass, from buffers that nothing writes.
fn steady_loads(nest: &Nest, stmt: &Stmt) -> Vec<(Value, Access)> {
    let Stmt::For(each @ For { role: Role::Serial, .. }) = stmt else { return Vec::new() };
    let (mut changing, mut loads) = (HashSet::from_iter([each.index]), Vec::new());
    for stmt in &each.body {
        let (Stmt::Let(value) | Stmt::Atomic(Atomic { old: value, .. })) = *stmt else { continue };
        match nest.def(value) {
            Def::Op(_, operands) if !operands.iter().any(|own| changing.contains(own)) => continue,
            Def::Load(access @ Access { space: space @ Space::Buffer(_), .. })
                if nest.is_read_only(*space) && !changing.contains(&access.address) =>
            {
                loads.push((value, *access))
            }
            _ => {}
        }
        changing.insert(value);
    }
    let bytes: u64 = loads.iter().map(|(_, access)| access.size.max(4)).sum();
    if bytes <= MAX_BYTES { loads } else { Vec::new() }
}

struct Lift;

impl Rewrite for Lift {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let loads = steady_loads(b, stmt);
        if loads.is_empty() {
            return self.copy(b, names, stmt);
        }
        // The loop may make no pass, and then they need not be in range.
        let (valid, mut early) = (b.bool(false), names.clone());
        for (value, access) in &loads {
            let address = early.recompute(b, access.address);
            names.redefine(b, *value, Def::Load(Access { address, valid, ..*access }));
        }
        Given(loads.into_iter().map(|(value, _)| value).collect()).copy(b, names, stmt);
    }
}
