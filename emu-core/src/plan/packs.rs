//! Puts buffers side by side in one, for a kernel with more than the device can bind.

use super::{Argument, Binding, Kernel, Stage};
use crate::ir::*;
use crate::schedule::Scheduled;
use crate::wgsl::Shader;
use std::collections::BTreeMap;
use std::ops::Range;

/// One buffer in a [`Binding::Pack`].
#[derive(Clone, Debug)]
pub struct Member {
    /// The pack's number.
    pub pack: usize,
    /// An argument, or scratch memory.
    pub own: Binding,
    /// The bytes of its extent that are copied in.
    pub bytes: Range<u64>,
    /// Where in the pack they go.
    pub offset: u64,
    /// Whether they are copied back.
    pub is_written: bool,
}

impl Member {
    /// The byte of its own buffer at which the copy starts.
    pub fn start(&self, arguments: &[Argument]) -> u64 {
        match self.own {
            Binding::Argument(number) => self.bytes.start.wrapping_add(arguments[number].shift),
            _ => self.bytes.start,
        }
    }
}

/// The kernel with up to `excess` fewer buffers, and for each packed one the first in its pack.
pub(super) fn pack(
    kernel: &Scheduled,
    shader: &Shader,
    mut excess: usize,
) -> (Scheduled, BTreeMap<BufferId, BufferId>) {
    let (mut firsts, mut leaders) = (BTreeMap::new(), BTreeMap::new());
    let mut bound: Vec<_> = shader.buffers.iter().zip(&shader.elements).collect();
    let own = |id: BufferId| Binding::of(id, kernel.nest.buffers[id.index()].kind);
    // What is only read needs no copying back.
    bound.sort_by_key(|((_, is_written), _)| *is_written);
    for ((id, is_written), element) in bound {
        // A tail's size is not known until the stage runs.
        if !matches!(own(*id), Binding::Tail(_)) {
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
    /// The buffers that one of its kernels has in packs.
    pub fn members(&self, kernel: &Kernel, arguments: &[Argument]) -> Vec<Member> {
        let mut sizes = BTreeMap::new();
        let members = kernel.leaders.iter().map(|(id, leader)| {
            let (pack, own) = (leader.index(), kernel.own(*id));
            let bytes = match own {
                Binding::Argument(own) => {
                    arguments[own].window(&self.reach(own, arguments).touched)
                }
                _ => 0..self.scratch[&id.index()].bytes,
            };
            let size: &mut u64 = sizes.entry(pack).or_default();
            let offset =
                std::mem::replace(size, (*size + bytes.end - bytes.start).next_multiple_of(16));
            Member { pack, own, bytes, offset, is_written: kernel.writes(*leader) }
        });
        members.collect()
    }
}
