//! Puts the axes of an array in another order, which a device does far sooner than the host.

use super::error::require;
use super::{Buffer, Gpu, GpuError};
use crate::profile;
use smallvec::SmallVec;

/// Those of an array, and one more for the parts of an element.
const MAX_AXES: usize = 8;
const THREADS: u32 = 256;

/// Each thread makes a word, of parts that have so many `bits`. The axes are innermost first, each with
/// its length and the parts between its neighbours in `source`.
const SHADER: &str = "
    struct Shape { parts: u32, bits: u32, count: u32, axes: array<vec4<u32>, 8> }
    @group(0) @binding(0) var<storage, read> source: array<u32>;
    @group(0) @binding(1) var<storage, read_write> words: array<u32>;
    @group(1) @binding(0) var<uniform> shape: Shape;
    @compute @workgroup_size(256) fn main(
        @builtin(local_invocation_index) thread: u32,
        @builtin(workgroup_id) group: vec3<u32>,
        @builtin(num_workgroups) groups: vec3<u32>,
    ) {
        let word = (group.y * groups.x + group.x) * 256u + thread;
        let each = 32u / shape.bits;
        if word > (shape.parts - 1u) / each { return; }
        var bits = 0u;
        for (var k = 0u; k < min(each, shape.parts - word * each); k++) {
            var rest = word * each + k;
            var at = 0u;
            for (var axis = 0u; axis < shape.count; axis++) {
                at += rest % shape.axes[axis].x * shape.axes[axis].y;
                rest /= shape.axes[axis].x;
            }
            let part = extractBits(source[at / each], at % each * shape.bits, shape.bits);
            bits |= part << (k * shape.bits);
        }
        words[word] = bits;
    }";

/// How one row-major array is made of another.
pub(crate) struct Permutation {
    /// The length of each axis of the source.
    pub lengths: SmallVec<[usize; 4]>,
    /// For each axis of the result, that of the source.
    pub order: SmallVec<[usize; 4]>,
}

impl Permutation {
    pub fn inverse(&self) -> Permutation {
        let mut order: SmallVec<[usize; 4]> = (0..self.order.len()).collect();
        order.sort_by_key(|axis| self.order[*axis]);
        Permutation { lengths: self.order.iter().map(|axis| self.lengths[*axis]).collect(), order }
    }
}

impl Gpu {
    /// Fills the start of `to` from an array of elements with so many bytes, which is not empty.
    pub fn permute(
        &self,
        [from, to]: [&Buffer; 2],
        Permutation { lengths, order }: &Permutation,
        element_bytes: usize,
    ) -> Result<(), GpuError> {
        let unit = 1 << element_bytes.trailing_zeros().min(2);
        let stride = |axis| lengths[axis + 1..].iter().product::<usize>() * element_bytes / unit;
        let bytes = (lengths[0] * stride(0) * unit) as u64;
        let parts = u32::try_from(bytes / unit as u64).unwrap_or(0);
        require(parts > 0 && order.len() < MAX_AXES, "an array cannot be permuted")?;
        [from, to].iter().try_for_each(|buffer| self.check_range(buffer, 0, bytes))?;
        let outer = order.iter().rev().map(|axis| [lengths[*axis], stride(*axis)]);
        let axes = [[element_bytes / unit, 1]].into_iter().chain(outer);
        let mut shape = vec![[parts, 8 * unit as u32, order.len() as u32 + 1, 0]];
        shape.extend(axes.map(|[length, stride]| [length as u32, stride as u32, 0, 0]));
        let grid = self.target.grid(bytes.div_ceil(4 * u64::from(THREADS)) as u32);
        let compile = || self.compile("permute", SHADER, &[false, true], false);
        let pipeline = self.permuter.get_or_init(compile).as_ref().map_err(Clone::clone)?;
        self.record_dispatch(pipeline, &[from, to], bytemuck::cast_slice(&shape), grid)?;
        profile::get().inspect(|_| from.bill.pass_to(&to.bill));
        Ok(())
    }
}
