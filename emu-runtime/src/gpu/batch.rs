//! Work that is recorded but not yet submitted. It is plain data, so recording never calls the
//! driver, and whichever thread submits it pays for the encoding.

use super::pipeline::Bound;
use crate::platform::Instant;
use emu_core::fault::FAULT_RECORD_WORDS;
use foldhash::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) const MAX_DISPATCHES: usize = 256;
const MAX_COMMANDS: usize = 4 * MAX_DISPATCHES;
/// The coarsest alignment that a device may demand of a uniform binding.
pub(super) const PARAMETER_ALIGNMENT: usize = 256;
/// The bytes of new parameters that a batch carries.
pub(super) const PARAMETER_CAPACITY: usize = 2 * MAX_DISPATCHES * PARAMETER_ALIGNMENT;
/// The bytes of parameters that stay on the device.
pub(super) const KEPT_PARAMETER_BYTES: usize = 8 * PARAMETER_CAPACITY;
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
        offset: u64,
        bytes: u64,
    },
    /// The batch is finished only when the buffer is mapped.
    Map {
        buffer: wgpu::Buffer,
        mode: wgpu::MapMode,
    },
}

pub(super) struct Dispatch {
    pub bound: Arc<Bound>,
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
    pub faults: OnceLock<Vec<(usize, Box<[u32]>)>>,
    /// The bytes of each `Read`, until its caller takes them.
    pub downloads: Mutex<Vec<Vec<u8>>>,
}

/// The parameters that the device's uniform buffer has, or will have by the open batch. A program
/// mostly repeats its launches, and a batch with no new parameters needs no copy before it.
#[derive(Default)]
pub(super) struct Parameters {
    offsets: HashMap<Box<[u8]>, u32>,
    end: usize,
}

impl Parameters {
    /// Gives whether it has forgotten them all. The next batch may then overwrite any.
    pub fn restart_unless_it_has(&mut self, room: Room) -> bool {
        let is_full = self.end + room.parameters > KEPT_PARAMETER_BYTES;
        if is_full {
            self.offsets.clear();
            self.end = 0;
        }
        is_full
    }

    fn offset(&mut self, bytes: &[u8], batch: &mut Batch) -> u32 {
        if let Some(offset) = self.offsets.get(bytes) {
            return *offset;
        }
        let (offset, added) = (self.end, &mut batch.parameters);
        batch.parameter_start = offset - added.len();
        added.extend_from_slice(bytes);
        added.resize(added.len().next_multiple_of(PARAMETER_ALIGNMENT), 0);
        self.end = batch.parameter_start + added.len();
        self.offsets.insert(bytes.into(), offset as u32);
        offset as u32
    }
}

pub(super) struct Batch {
    pub ticket: Arc<Ticket>,
    /// When the first command was recorded.
    pub since: Option<Instant>,
    pub commands: Vec<Command>,
    /// What it adds to the device's parameters, and at which byte.
    pub parameters: Vec<u8>,
    pub parameter_start: usize,
    pub uploads: Vec<u8>,
    pub downloads: Vec<Range<usize>>,
    pub dispatches: usize,
    pub fault_slots: usize,
    /// The statements that its longer dispatches run.
    pub work: u64,
}

impl Batch {
    pub fn new(serial: u64) -> Batch {
        let ticket = Ticket { serial, faults: OnceLock::new(), downloads: Mutex::default() };
        Batch {
            ticket: Arc::new(ticket),
            since: None,
            commands: Vec::new(),
            parameters: Vec::new(),
            parameter_start: 0,
            uploads: Vec::new(),
            downloads: Vec::new(),
            dispatches: 0,
            fault_slots: 0,
            work: 0,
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
        bound: Arc<Bound>,
        (kept, parameters): (&mut Parameters, &[u8]),
        workgroups: [u32; 3],
    ) -> Option<usize> {
        let parameter_offset = kept.offset(parameters, self);
        let fault_slot = bound.has_fault_record.then_some(self.fault_slots);
        self.fault_slots += usize::from(bound.has_fault_record);
        self.dispatches += 1;
        let dispatch = Dispatch { bound, parameter_offset, fault_slot, workgroups };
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
