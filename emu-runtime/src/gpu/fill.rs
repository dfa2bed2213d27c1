//! Fills buffers with a kernel. A copy or a clear between two dispatches costs the device as much
//! as five more of them.

use super::batch::{Command, Room};
use super::error::require;
use super::{Buffer, Gpu, GpuError};
use emu_core::target::MAX_PARAMETER_BYTES;
use smallvec::SmallVec;
use std::ops::Range;

const HEADER_BYTES: usize = 16;
/// The longest pattern that [`Gpu::fill`] repeats.
pub(crate) const MAX_PATTERN_BYTES: usize = MAX_PARAMETER_BYTES - HEADER_BYTES;
const WORKGROUP_WORDS: u32 = 1024;

pub(super) const SHADER: &str = "
    struct Fill { first: u32, count: u32, period: u32, pattern: array<vec4<u32>, 255> }
    @group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @group(1) @binding(0) var<uniform> fill: Fill;
    @compute @workgroup_size(128) fn main(
        @builtin(local_invocation_index) thread: u32,
        @builtin(workgroup_id) group: vec3<u32>,
        @builtin(num_workgroups) groups: vec3<u32>,
    ) {
        for (var turn = 0u; turn < 8u; turn++) {
            let at = (group.y * groups.x + group.x) * 1024u + turn * 128u + thread;
            if at < fill.count {
                let word = at % fill.period;
                words[fill.first + at] = fill.pattern[word / 4u][word % 4u];
            }
        }
    }";

impl Gpu {
    /// Repeats `pattern`, which is whole words, over the words that `bytes` starts at and reaches.
    pub fn fill(&self, to: &Buffer, bytes: Range<u64>, pattern: &[u8]) -> Result<(), GpuError> {
        let is_whole = bytes.start.is_multiple_of(4) && pattern.len().is_multiple_of(4);
        require(is_whole && (4..=MAX_PATTERN_BYTES).contains(&pattern.len()), "a fill is ragged")?;
        let (offset, length) = (bytes.start, (bytes.end - bytes.start).next_multiple_of(4));
        self.check_range(to, offset, length)?;
        if length == 0 {
            return Ok(());
        }
        if length >= self.least_cleared_bytes && pattern.iter().all(|byte| *byte == 0) {
            let clear = Command::Clear { buffer: to.raw().clone(), offset, bytes: length };
            return self
                .record(&[to], Room::default(), |batch, _| batch.commands.push(clear))
                .map(drop);
        }
        let header = [offset, length, pattern.len() as u64, 0].map(|bytes| (bytes / 4) as u32);
        let mut parameters = SmallVec::<[u8; 64]>::from_slice(bytemuck::cast_slice(&header));
        parameters.extend_from_slice(pattern);
        let grid = self.target.grid(header[1].div_ceil(WORKGROUP_WORDS));
        let pipeline = self.filler.as_ref().expect("it is compiled when the device opens");
        self.record_dispatch(pipeline, &[to], &parameters, grid).map(drop)
    }
}
