//! Lets loops read a small value from the buffer in which an earlier loop has left it, so that the
//! host need not wait for it and pass it on.

use super::Program;
use crate::ir::*;
use crate::link::Linked;

impl Program {
    /// The program that takes these arguments in buffers rather than by value, if there is one.
    pub fn taking_in_buffers(&self, arguments: &[usize]) -> Option<Program> {
        let Linked { nest, loops, sites, by_value } = &self.linked;
        let field = |value: Value| match *nest.def(value) {
            Def::Param(Param::Field(id, at) | Param::Opaque(id, at))
                if arguments.contains(&id.index()) =>
            {
                Some((value, id, at))
            }
            _ => None,
        };
        // These stand outside the loops, where nothing can be loaded.
        let tables = nest
            .vars
            .iter()
            .flat_map(|var| var.table.iter().flat_map(|table| table.iter().copied()));
        let monoids = nest.monoids.iter().flat_map(|monoid| {
            statements(&monoid.body)
                .flat_map(|stmt| nest.reads(stmt))
                .chain(monoid.results.iter().copied())
        });
        tables.chain(monoids).all(|value| field(value).is_none()).then_some(())?;
        let fields: Vec<_> = (0..nest.values.len()).map(Value::new).filter_map(field).collect();
        let (mut b, _) = Builder::reopen(nest.clone());
        let load = |b: &mut Builder, &(old, id, at): &(Value, BufferId, u32)| {
            let address = b.int(Scalar::Usize, at);
            let access = b.access(Space::Buffer(id), address, nest.ty(old).bytes().into());
            (old, b.define(Def::Load(access), nest.ty(old)))
        };
        let loops = loops.iter().map(|block| {
            b.block(|b| {
                let values = fields.iter().map(|field| load(b, field)).collect();
                ().statements(b, &mut Renames { values, ..Renames::default() }, block);
            })
        });
        let (loops, mut nest) = (loops.collect(), b.finish());
        fields.iter().for_each(|(old, ..)| nest.values[old.index()].def = Def::Const(0));
        let by_value =
            (0..).zip(by_value).map(|(number, own)| *own && !arguments.contains(&number));
        let linked = Linked { nest, loops, sites: sites.clone(), by_value: by_value.collect() };
        Some(Program::of(linked, self.target.clone()))
    }
}
