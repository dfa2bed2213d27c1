//! The ways in which a device fails.

/// Why a device could not do what it was asked. It stays usable after any error but `Lost`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum GpuError {
    #[error("the device could not be opened: {0}")]
    Unavailable(String),
    #[error("the device has no memory left for {bytes} more bytes, beside the {held} in use")]
    OutOfMemory { bytes: u64, held: u64 },
    #[error("{bytes} bytes are more than the device's limit of {limit}")]
    TooLarge { bytes: u64, limit: u64 },
    #[error("the shader for {label} did not compile: {info}")]
    Shader { label: String, info: String },
    /// A request that was refused before anything was recorded.
    #[error("a bug in Emu: {0}")]
    Invalid(&'static str),
    /// Recorded work may not have run, so no buffer of the device can be trusted again.
    #[error("the device was lost: {0}")]
    Lost(String),
}

impl GpuError {
    /// Panics because this error has made data on `gpu` unreadable.
    pub fn raise_unreadable(&self, gpu: &super::Gpu) -> ! {
        panic!("data that existed only on {} cannot be read: {self}", gpu.name())
    }
}

/// Refuses a request that wgpu would reject only at submission, along with its whole batch.
pub(super) fn require(holds: bool, otherwise: &'static str) -> Result<(), GpuError> {
    if holds { Ok(()) } else { Err(GpuError::Invalid(otherwise)) }
}

pub(crate) fn within_limit(bytes: u64, limit: u64) -> Result<(), GpuError> {
    if bytes <= limit { Ok(()) } else { Err(GpuError::TooLarge { bytes, limit }) }
}
