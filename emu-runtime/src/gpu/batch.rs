//! Work that is recorded but not yet submitted. It is plain data, so recording never calls the
//! driver, and whichever thread submits it pays for the encoding.

use emu_core::target::FAULT_RECORD_WORDS;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

pub(super) const MAX_DISPATCHES: usize = 256;
const MAX_COMMANDS: usize = 4 * MAX_DISPATCHES;
/// The coarsest alignment that a device may demand of a uniform binding.
const PARAMETER_ALIGNMENT: usize = 256;
pub(super) const PARAMETER_CAPACITY: usize = 2 * MAX_DISPATCHES * PARAMETER_ALIGNMENT;
/// The bytes of small uploads that a batch carries, and of small downloads.
pub(super) const TRANSFER_CAPACITY: usize = 1 << 20;
pub(super) const FAULT_RECORD_BYTES: usize = 4 * FAULT_RECORD_WORDS;

pub(super) enum Command {
    Dispatch(Dispatch),
    /// From a range of the batch's `uploads`.
    Write {
        from: Range<usize>,
        to: wgpu::Buffer,
        offset: u64,
    },
    /// To a range of what the batch reads back.
    Read {
        from: wgpu::Buffer,
        offset: u64,
        to: Range<usize>,
    },
    Copy {
        from: wgpu::Buffer,
        from_offset: u64,
        to: wgpu::Buffer,
        to_offset: u64,
        bytes: u64,
    },
    Clear {
        buffer: wgpu::Buffer,
        bytes: u64,
    },
    /// The batch is finished only when the buffer is mapped.
    Map {
        buffer: wgpu::Buffer,
        mode: wgpu::MapMode,
    },
}

pub(super) struct Dispatch {
    pub pipeline: wgpu::ComputePipeline,
    pub buffers: wgpu::BindGroup,
    pub parameter_offset: u32,
    pub fault_slot: Option<usize>,
    pub workgroups: [u32; 3],
}

/// The room that something to be recorded takes in a batch, in bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub parameters: usize,
    pub upload: usize,
    pub download: usize,
}

/// Names a batch, and receives what it read back.
#[derive(Debug)]
pub(super) struct Ticket {
    /// Batches are numbered from 1, and finish in that order.
    pub serial: u64,
    /// The records whose first word is not zero, by slot. Set once the batch has finished.
    pub faults: OnceLock<Vec<(usize, Arc<[u32]>)>>,
    /// The bytes of each `Read`, until its caller takes them.
    pub downloads: Mutex<Vec<Vec<u8>>>,
}

pub(super) struct Batch {
    pub ticket: Arc<Ticket>,
    /// When the first command was recorded.
    pub since: Option<Instant>,
    pub commands: Vec<Command>,
    pub parameters: Vec<u8>,
    pub uploads: Vec<u8>,
    pub downloads: Vec<Range<usize>>,
    pub dispatches: usize,
    pub fault_slots: usize,
}

impl Batch {
    pub fn new(serial: u64) -> Batch {
        let ticket = Ticket { serial, faults: OnceLock::new(), downloads: Mutex::default() };
        Batch {
            ticket: Arc::new(ticket),
            since: None,
            commands: Vec::new(),
            parameters: Vec::new(),
            uploads: Vec::new(),
            downloads: Vec::new(),
            dispatches: 0,
            fault_slots: 0,
        }
    }

    pub fn has(&self, room: Room) -> bool {
        self.dispatches < MAX_DISPATCHES
            && self.commands.len() < MAX_COMMANDS
            && self.parameters.len() + room.parameters <= PARAMETER_CAPACITY
            && self.uploads.len() + room.upload <= TRANSFER_CAPACITY
            && self.download_bytes() + room.download <= TRANSFER_CAPACITY
    }

    pub fn download_bytes(&self) -> usize {
        self.downloads.last().map_or(0, |range| range.end)
    }

    /// Returns the dispatch's slot among the fault records.
    pub fn dispatch(
        &mut self,
        pipeline: &super::Pipeline,
        buffers: wgpu::BindGroup,
        parameters: &[u8],
        workgroups: [u32; 3],
    ) -> Option<usize> {
        let parameter_offset = self.parameters.len() as u32;
        self.parameters.extend_from_slice(parameters);
        self.parameters.resize(self.parameters.len().next_multiple_of(PARAMETER_ALIGNMENT), 0);
        let fault_slot = pipeline.has_fault_record.then_some(self.fault_slots);
        self.fault_slots += usize::from(pipeline.has_fault_record);
        self.dispatches += 1;
        let pipeline = pipeline.raw.clone();
        let dispatch = Dispatch { pipeline, buffers, parameter_offset, fault_slot, workgroups };
        self.commands.push(Command::Dispatch(dispatch));
        fault_slot
    }

    pub fn write(&mut self, bytes: &[u8], to: &wgpu::Buffer, offset: u64) {
        let from = self.uploads.len()..self.uploads.len() + bytes.len();
        self.uploads.extend_from_slice(bytes);
        self.commands.push(Command::Write { from, to: to.clone(), offset });
    }

    /// Returns the index of the bytes in the ticket's `downloads`.
    pub fn read(&mut self, from: &wgpu::Buffer, offset: u64, bytes: usize) -> usize {
        let to = self.download_bytes()..self.download_bytes() + bytes;
        self.downloads.push(to.clone());
        self.commands.push(Command::Read { from: from.clone(), offset, to });
        self.downloads.len() - 1
    }

    pub fn copy(&mut self, from: (&wgpu::Buffer, u64), to: (&wgpu::Buffer, u64), bytes: u64) {
        let (from_offset, to_offset) = (from.1, to.1);
        let (from, to) = (from.0.clone(), to.0.clone());
        self.commands.push(Command::Copy { from, from_offset, to, to_offset, bytes });
    }
}
