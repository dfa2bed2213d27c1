//! How a dispatch reports a fault.

use super::GpuError;
use super::batch::Ticket;
use super::stream::Stream;
use std::fmt;
use std::sync::Arc;

/// A claim on the fault record of one dispatch.
#[derive(Clone)]
pub(crate) struct Receipt {
    pub(super) stream: Arc<Stream>,
    pub(super) ticket: Arc<Ticket>,
    pub(super) slot: usize,
}

impl Receipt {
    /// Waits for the dispatch, and gives its record unless the first word is zero.
    pub fn wait(&self) -> Result<Option<Arc<[u32]>>, GpuError> {
        self.stream.wait_for(self.ticket.serial)?;
        Ok(self.record().expect("a finished batch has its fault records").cloned())
    }

    /// Whether the dispatch has finished with no fault. Never blocks.
    pub fn is_clean(&self) -> bool {
        self.record() == Some(None)
    }

    fn record(&self) -> Option<Option<&Arc<[u32]>>> {
        let faults = self.ticket.faults.get()?;
        Some(faults.iter().find(|(slot, _)| *slot == self.slot).map(|(_, record)| record))
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Receipt(batch {}, slot {})", self.ticket.serial, self.slot)
    }
}
