//! How dispatches report their faults.

use super::batch::Ticket;
use super::{Gpu, GpuError};
use std::sync::Arc;

/// A claim on the fault records of one batch.
#[derive(Clone, Debug)]
pub(crate) struct Receipt(pub(super) Arc<Ticket>);

/// The records whose first word is not zero, with their slots.
pub(crate) type Faults = [(usize, Box<[u32]>)];

impl Receipt {
    /// Greater for a later batch of the same device.
    pub fn serial(&self) -> u64 {
        self.0.serial
    }

    /// `None` until the batch has finished.
    pub fn faults(&self) -> Option<&Faults> {
        self.0.faults.get().map(Vec::as_slice)
    }

    /// Waits for the batch, which must be one of `gpu`'s.
    pub async fn wait(&self, gpu: &Gpu) -> Result<&Faults, GpuError> {
        gpu.stream.until(self.serial()).await?;
        Ok(self.faults().expect("a finished batch has its fault records"))
    }
}
