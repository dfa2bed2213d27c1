//! What the compiler knows about a device.

use crate::intrinsic::NativeTypes;
use crate::plan::Refusal;

/// The features and limits of a device that code generation depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The optional types that it has.
    pub native: NativeTypes,
    /// The fewest threads in a subgroup; 1 where there are no subgroup operations.
    pub subgroup: u32,
    /// The most threads in a one-dimensional workgroup.
    pub max_threads: u32,
    /// The most bytes of memory in a workgroup.
    pub max_workgroup_bytes: u32,
    /// The most workgroups along one dimension of a dispatch.
    pub max_workgroups: u32,
    /// The most storage buffers in one shader.
    pub max_buffers: u32,
    /// The most bytes in one storage binding.
    pub max_buffer_bytes: u64,
    /// About how many statements one dispatch may run before a display driver resets the device.
    pub max_work: u64,
    /// Whether storing one component of a vector leaves the others untouched. Metal may rewrite
    /// them.
    pub component_stores: bool,
    /// Whether a load from beyond a buffer's end is harmless.
    pub robust_loads: bool,
    /// Whether it can add to an `f32` in a buffer atomically.
    pub float_atomics: bool,
    /// Whether it has every atomic operation on 64-bit integers.
    pub wide_atomics: bool,
    /// Whether one workgroup can make its stores visible to another, by fences and coherent buffers.
    pub publishes: bool,
    /// Whether a buffer's loads can be kept out of caches.
    pub volatile: bool,
    /// Its units for multiplying square matrices of `f16` into `f32`.
    pub matrices: Option<Matrices>,
    /// Whether the driver ends long loops early without an error, as old versions of Mesa's
    /// software driver do.
    pub cuts_loops: bool,
}

/// A device's matrix units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrices {
    /// The side of the matrices: 8 or 16.
    pub side: u32,
    /// The most threads in a subgroup, which hold a matrix between them.
    pub threads: u32,
}

impl Target {
    /// A typical discrete GPU under Vulkan, for looking at shaders without one.
    pub const DESKTOP: Target = Target {
        native: NativeTypes::ALL,
        subgroup: 32,
        max_threads: 1024,
        max_workgroup_bytes: 48 << 10,
        max_workgroups: 65_535,
        max_buffers: 64,
        max_buffer_bytes: 1 << 30,
        max_work: 1 << 41,
        component_stores: true,
        robust_loads: true,
        float_atomics: true,
        wide_atomics: true,
        publishes: true,
        volatile: true,
        matrices: Some(Matrices { side: 16, threads: 32 }),
        cuts_loops: false,
    };

    /// The most bytes that a kernel can use of one buffer.
    pub fn max_bytes(&self) -> u64 {
        self.max_buffer_bytes.min(MAX_BYTES)
    }

    /// The workgroup memory that is left beside what exchanges between threads need.
    pub(crate) fn spare_workgroup_bytes(&self) -> u32 {
        self.max_workgroup_bytes - EXCHANGE_BYTES
    }

    /// Refuses `what` if it takes more than that.
    pub fn check_size(&self, what: impl std::fmt::Display, bytes: u64) -> Result<(), Refusal> {
        let limit = self.max_bytes();
        let refusal =
            || format!("{what} takes {bytes} bytes, and the device binds at most {limit}");
        if bytes <= limit { Ok(()) } else { Err(Refusal::TooLarge(refusal())) }
    }

    /// How many of an array's `len` elements go in each buffer: all, or a power of two.
    pub fn segment_len(&self, element_bytes: u64, len: usize) -> usize {
        match self.max_bytes().checked_div(element_bytes).filter(|most| *most < len as u64) {
            // Fewer would not be whole quads.
            Some(most) => 1 << most.max(16).ilog2(),
            None => len.max(1),
        }
    }

    /// A grid of at least so many `workgroups`, in as few rows as the device allows. There must be one.
    pub fn grid(&self, workgroups: u32) -> [u32; 3] {
        let rows = workgroups.div_ceil(self.max_workgroups);
        [workgroups.div_ceil(rows), rows, 1]
    }
}

/// The bytes of uniform memory that a dispatch's parameters may take.
pub const MAX_PARAMETER_BYTES: usize = 4096;

/// The workgroup memory that exchanges between threads may need.
const EXCHANGE_BYTES: u32 = 4 << 10;
/// What every device has beside that. So little also leaves room for many workgroups at once.
pub(crate) const LEAST_SPARE_BYTES: u32 = (16 << 10) - EXCHANGE_BYTES;

/// How far the base of an address may lie from the address. Bases are signed 32-bit numbers, so a
/// buffer must end this far below 2 GiB.
pub(crate) const ADDRESS_SLACK: u32 = 1 << 20;

pub(crate) const MAX_BYTES: u64 = (1 << 31) - ADDRESS_SLACK as u64;
