//! Brings a linked loop's early exits, grids and pushes into the forms that the analyses know.

use crate::ir::*;

/// Turns each jump out of the outermost loop into a [`Stmt::Break`] that ends its own iteration.
pub(crate) fn mark_breaks(nest: Nest) -> Nest {
    let (mut b, mut body) = Builder::reopen(nest);
    let mut ends = Vec::new();
    while let Some(Stmt::Scope(label, inner)) = body.pop_if(|last| matches!(last, Stmt::Scope(..)))
    {
        ends.push(label);
        body.extend(inner);
    }
    if let Some(Stmt::For(each)) = body.last_mut().filter(|_| !ends.is_empty()) {
        let next = b.label();
        mark(&mut each.body, &ends, next);
        each.body = b.block(|b| b.scope(next, std::mem::take(&mut each.body)));
    }
    b.extend(body);
    b.finish()
}

fn mark(block: &mut Block, ends: &[Label], next: Label) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| mark(inner, ends, next));
    if block.pop_if(|last| matches!(last, Stmt::Exit(label) if ends.contains(label))).is_some() {
        block.extend([Stmt::Break, Stmt::Exit(next)]);
    }
}

/// Passes each mark of the explicit level on to the loops that are directly nested in its own.
pub(crate) fn mark_grids(mut nest: Nest) -> Nest {
    let mut body = std::mem::take(&mut nest.body);
    mark_nested(&nest, &mut body);
    Nest { body, ..nest }
}

fn mark_nested(nest: &Nest, block: &mut Block) {
    for stmt in block {
        if let Stmt::For(For { role: role @ Role::Marked(_), body, .. }) = stmt
            && let Some((Stmt::For(inner @ For { role: Role::Serial, .. }), before)) =
                body.split_last_mut()
            && only_computes(nest, before)
        {
            inner.role = *role;
        }
        stmt.blocks_mut().into_iter().for_each(|inner| mark_nested(nest, inner));
    }
}

/// Whether running `block` again would make no difference.
fn only_computes(nest: &Nest, block: &[Stmt]) -> bool {
    let own: Vec<Space> = declared(block).map(Space::Var).collect();
    escapes(block).is_empty()
        && statements(block).all(|stmt| match nest.any_access_of(stmt) {
            Some((access, _)) => nest.is_read_only(access.space) || own.contains(&access.space),
            None => {
                !stmt.is_loop()
                    && !matches!(stmt, Stmt::Fence(_) | Stmt::Check(Check { prints: true, .. }))
            }
        })
}

/// Where every iteration pushes the same number of elements, their places need no counting.
pub(crate) fn place_regular_pushes(mut nest: Nest) -> Nest {
    for id in 0..nest.buffers.len() {
        let (BufferKind::Pushed { counter, bytes, .. }, Some(Stmt::For(each))) =
            (nest.buffers[id].kind, nest.body.last())
        else {
            continue;
        };
        let counts = |stmt: &&Stmt| matches!(stmt, Stmt::Store(access, _) if access.space == Space::Buffer(counter));
        let pushes = each.body.iter().filter(counts).count();
        if pushes == statements(&each.body).filter(counts).count() && !has_breaks(&each.body) {
            nest.buffers[id].kind =
                BufferKind::Pushed { counter, each: Some(pushes as u32), bytes };
            nest = Regular {
                counter: Space::Buffer(counter),
                each: pushes as u32,
                so_far: 0,
                first: None,
            }
            .rewrite(nest);
        }
    }
    nest
}

struct Regular {
    counter: Space,
    each: u32,
    so_far: u32,
    /// The index and the start of the outermost loop.
    first: Option<[Value; 2]>,
}

impl Rewrite for Regular {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match (
            stmt,
            b.access_of(stmt).filter(|(access, _)| access.space == self.counter),
            self.first,
        ) {
            (Stmt::Let(count), Some(_), Some(first)) => {
                let [index, start] = first.map(|value| b.cast(names.value(value), Scalar::I64));
                let ordinal = b.op(Op::Sub, &[index, start]);
                let earlier = b.op_by(Op::Mul, ordinal, self.each);
                let place = b.op_by(Op::Add, earlier, self.so_far);
                names.values.insert(*count, b.cast(place, Scalar::U32));
            }
            (_, Some(_), _) => self.so_far += 1,
            (Stmt::For(each), _, None) => {
                self.first = Some([each.index, each.start]);
                self.copy(b, names, stmt);
            }
            _ => self.copy(b, names, stmt),
        }
    }
}
