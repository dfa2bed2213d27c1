//! Keeps an iteration's stores to a buffer in variables, which its later loads consult. A
//! [slice](super::slice) then sees those stores without making them.

use super::passes::{Replace, outer, refill};
use super::slice::is_inner_loop;
use crate::ir::*;

/// Each load looks at all the stores before it, so there may not be many.
const MAX_STORES: usize = 32;

/// One store: whether it was made, and its byte and value.
struct Shadow {
    access: Access,
    vars: [Var; 3],
}

/// `nest` without its loop's stores to `space`. `None` if one is in an inner loop, or may cover only a
/// part of what is loaded.
pub(super) fn shadowed(nest: &Nest, space: Space) -> Option<Nest> {
    let body = &outer(&nest.body)?.body;
    let accesses = statements(body).filter_map(|stmt| {
        let (Stmt::Store(_, value) | Stmt::Let(value)) = stmt else { return None };
        let (access, stores) = nest.access_of(stmt).filter(|own| own.0.space == space)?;
        Some((*access, nest.ty(*value), stores))
    });
    let (stores, loads): (Vec<_>, Vec<_>) = accesses.partition(|own| own.2);
    let is_clear = |(store, ty, _): &(Access, Scalar, bool)| {
        loads.iter().all(|(load, own, _)| own == ty || !load.may_overlap(store))
    };
    let repeats =
        |stmt: &Stmt| is_inner_loop(stmt) && nest.stored(stmt.blocks()[0]).contains(&space);
    if stores.len() > MAX_STORES || !stores.iter().all(is_clear) || statements(body).any(repeats) {
        return None;
    }
    Some(refill(nest.clone(), |b, body| {
        let shadows = stores.iter().map(|(access, ty, _)| Shadow {
            access: *access,
            vars: [Scalar::Bool, Scalar::U32, *ty].map(|ty| b.declare("stored", ty)),
        });
        let (shadows, mut made): (Vec<Shadow>, _) = (shadows.collect(), 0);
        let mut replace = |b: &mut Builder, names: &mut Renames, stmt: &Stmt| {
            let old = *b.access_of(stmt).filter(|own| own.0.space == space)?.0;
            let access = names.access(&old);
            let address = b.cast(access.address, Scalar::U32);
            let byte = b.op_by(Op::Add, address, access.offset);
            match *stmt {
                Stmt::Store(_, value) => {
                    let parts = [access.valid, byte, names.value(value)];
                    shadows[made].vars.into_iter().zip(parts).for_each(|(var, to)| b.set(var, to));
                    made += 1;
                }
                Stmt::Let(value) => {
                    let earlier = shadows[..made].iter().filter(|own| own.access.may_overlap(&old));
                    let loaded = b.define(Def::Load(access), b.ty(value));
                    let latest = earlier.fold(loaded, |older, own| own.over(b, byte, older));
                    names.values.insert(value, latest);
                }
                _ => unreachable!("nothing else makes an access"),
            }
            Some(())
        };
        Replace(&mut replace).statements(b, &mut Renames::default(), body)
    }))
}

impl Shadow {
    /// What `byte` holds after this store, if it held `older` before.
    fn over(&self, b: &mut Builder, byte: Value, older: Value) -> Value {
        let [is_made, own, value] = self.vars.map(|var| b.get(var));
        let is_same = b.op(Op::Eq, &[own, byte]);
        let hits = b.and(is_made, is_same);
        b.op(Op::Select, &[hits, value, older])
    }
}
