//! Puts arguments side by side in one buffer, for a kernel with more than the device can bind.

use super::{Argument, Kernel, Stage};
use crate::ir::*;
use crate::schedule::Scheduled;
use crate::wgsl::Shader;
use std::collections::BTreeMap;
use std::ops::Range;

/// One argument in a [`super::Binding::Pack`].
#[derive(Clone, Debug)]
pub struct Member {
    /// The pack's number.
    pub pack: usize,
    /// The argument's.
    pub argument: usize,
    /// The bytes of its extent that are copied in.
    pub bytes: Range<u64>,
    /// Where in the pack they go.
    pub offset: u64,
    /// Whether they are copied back.
    pub is_written: bool,
}

/// The kernel with up to `excess` fewer buffers, and for each packed argument the first in its pack.
pub(super) fn pack(
    kernel: &Scheduled,
    shader: &Shader,
    mut excess: usize,
) -> (Scheduled, BTreeMap<BufferId, BufferId>) {
    let (mut firsts, mut leaders) = (BTreeMap::new(), BTreeMap::new());
    let mut bound: Vec<_> = shader.buffers.iter().zip(&shader.elements).collect();
    // What is only read needs no copying back.
    bound.sort_by_key(|((_, is_written), _)| *is_written);
    for ((id, is_written), element) in bound {
        if matches!(
            kernel.nest.buffers[id.index()].kind,
            BufferKind::Argument(_) | BufferKind::Unique(..)
        ) {
            let first = *firsts.entry((is_written, element)).or_insert(*id);
            if first != *id && excess > 0 {
                leaders.extend([(first, first), (*id, first)]);
                excess -= 1;
            }
        }
    }
    (
        Scheduled {
            nest: checked("packs", Redirect(&leaders).rewrite(kernel.nest.clone())),
            ..*kernel
        },
        leaders,
    )
}

struct Redirect<'a>(&'a BTreeMap<BufferId, BufferId>);

impl Rewrite for Redirect<'_> {
    fn redirect(&mut self, b: &mut Builder, access: Access) -> Access {
        let Space::Buffer(id) = access.space else { return access };
        let Some(leader) = self.0.get(&id) else { return access };
        let quads = b.param(Param::PackedQuads(id), Scalar::U32);
        let (offset, own) = (b.op_by(Op::Mul, quads, 16), b.cast(access.address, Scalar::U32));
        Access { space: Space::Buffer(*leader), address: b.op(Op::Add, &[own, offset]), ..access }
    }
}

impl Stage {
    /// The arguments that one of its kernels has in packs.
    pub fn members(&self, kernel: &Kernel, arguments: &[Argument]) -> Vec<Member> {
        let mut sizes = BTreeMap::new();
        let members = kernel.leaders.iter().map(|(id, leader)| {
            let (pack, argument) = (leader.index(), id.index());
            let bytes = arguments[argument].window(&self.reach(argument, arguments).touched);
            let size: &mut u64 = sizes.entry(pack).or_default();
            let offset =
                std::mem::replace(size, (*size + bytes.end - bytes.start).next_multiple_of(16));
            Member { pack, argument, bytes, offset, is_written: kernel.writes(*leader) }
        });
        members.collect()
    }
}
