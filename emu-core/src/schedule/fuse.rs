//! Joins two loops over the same iterations into one. Whether that is legal is asked of the result.

use crate::ir::*;

/// The nest's body and `second` each end in `depth` directly nested loops, whose bounds are equal in this
/// launch. Gives `None` if they are not nested that plainly, or count in different types.
pub(crate) fn fuse(nest: Nest, second: &[Stmt], depth: usize) -> Option<Nest> {
    let (mut b, first) = Builder::reopen(nest);
    join(&mut b, &mut Renames::default(), [&first, second], depth)?;
    Some(b.finish())
}

fn join(b: &mut Builder, names: &mut Renames, blocks: [&[Stmt]; 2], depth: usize) -> Option<()> {
    if depth == 0 {
        blocks.into_iter().for_each(|block| ().statements(b, names, block));
        return Some(());
    }
    let [first, second] = blocks.map(|block| match block.split_last() {
        Some((Stmt::For(each), before)) => {
            ().statements(b, names, before);
            Some(each)
        }
        _ => None,
    });
    let (first, second) = (first?, second?);
    (b.ty(first.index) == b.ty(second.index)).then_some(())?;
    let header = names.header(b, first);
    names.values.insert(second.index, header.index);
    b.open();
    join(b, names, [&first.body, &second.body], depth - 1)?;
    let body = b.close();
    b.push(Stmt::For(For { body, ..header }));
    Some(())
}
