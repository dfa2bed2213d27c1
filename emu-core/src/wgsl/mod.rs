//! Writes one thread's code as a WGSL module.

mod atomics;
mod control;
mod fault;
mod hiding;
mod memory;
mod payload;
mod product;
mod strict;
mod sync;
mod values;

use crate::collective::passes::Purpose;
use crate::intrinsic::{MissingType, NativeTypes, Prelude};
use crate::ir::*;
use crate::payload::identifier;
use crate::schedule::Scheduled;
use crate::target::Target;
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

/// A module, and what a dispatch of it must be given.
#[derive(Debug)]
pub(crate) struct Shader {
    pub wgsl: String,
    /// The buffer at each binding, and whether it is written.
    pub buffers: Vec<(BufferId, bool)>,
    /// What each of them is an array of.
    pub elements: Vec<memory::Element>,
    /// The launch values, whose words follow a zero in the uniform buffer.
    pub params: Vec<(Param, Scalar)>,
    pub has_fault_record: bool,
    /// Whether the driver must be made to compute floats as they are written.
    pub is_strict: bool,
    /// Whether the log of printed lines is bound after the buffers.
    pub prints: bool,
}

/// What a device would need to run a kernel.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Lack {
    #[error(transparent)]
    Type(#[from] MissingType),
    #[error("the device cannot update the 64-bit values in `{0}` atomically")]
    WideAtomics(String),
    #[error("the device cannot order atomics between workgroups")]
    Publication,
    /// naga's SPIR-V for that lacks `VulkanMemoryModelDeviceScope`.
    #[error("a kernel cannot use both the matrix units and atomics")]
    AtomicsBesideMatrices,
    #[error("it needs {0} bytes of workgroup memory, and the device has {1}")]
    WorkgroupMemory(u64, u32),
}

pub(crate) fn emit(kernel: &Scheduled, target: &Target) -> Result<Shader, Lack> {
    let nest = &kernel.nest;
    if sync::publishes(nest) && !target.publishes {
        return Err(Lack::Publication);
    }
    let strict_floats = target.native.strict_floats && nest.floats != FloatMode::Fast;
    let mut writer = Writer {
        nest,
        target,
        threads: kernel.threads,
        prelude: Prelude::new(NativeTypes { strict_floats, ..target.native }),
        intrinsics: Default::default(),
        bindings: memory::bindings(nest, target)?,
        reports: matches!(kernel.purpose, None | Some(Purpose::Main)),
        spellings: payload::Spellings::find(nest),
        floats: match nest.floats {
            FloatMode::Fast => Floats::Free,
            _ if strict_floats => Floats::Strict(strict::Choices::find(nest)),
            _ => Floats::Hidden(hiding::Origins::find(nest)),
        },
        items: BTreeMap::new(),
        payloads: Vec::new(),
        params: Vec::new(),
        tables: BTreeSet::new(),
        frames: Vec::new(),
        text: String::new(),
        depth: 1,
    };
    writer.block(&nest.body);
    writer.finish()
}

/// What keeps the driver from rearranging float arithmetic.
enum Floats {
    Free,
    Strict(strict::Choices),
    Hidden(hiding::Origins),
}

struct Writer<'a> {
    nest: &'a Nest,
    target: &'a Target,
    threads: u32,
    /// Whether its failures count. Those of an earlier pass only end its loops.
    reports: bool,
    prelude: Prelude,
    /// The names that the prelude has given.
    intrinsics: foldhash::HashMap<(Op, SmallVec<[Scalar; 4]>), String>,
    bindings: BTreeMap<BufferId, memory::Element>,
    spellings: payload::Spellings,
    floats: Floats,
    /// Functions and variables at the module's level, by name.
    items: BTreeMap<String, String>,
    /// The payloads in use, with every hole filled but the name.
    payloads: Vec<String>,
    params: Vec<Value>,
    tables: BTreeSet<Var>,
    /// The WGSL loops that are open.
    frames: Vec<control::Frame>,
    /// The body of `main`.
    text: String,
    depth: usize,
}

impl Writer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("  ", self.depth).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }

    fn finish(mut self) -> Result<Shader, Lack> {
        let has_fault_record = self.report_faults();
        let (needed, most) = (self.workgroup_bytes(), self.target.max_workgroup_bytes);
        if needed > most.into() {
            return Err(Lack::WorkgroupMemory(needed, most));
        }
        let enables = product::products(self.nest).next().map_or("", |_| product::ENABLES);
        let body = std::mem::take(&mut self.text);
        self.declare_tables();
        let tables = std::mem::take(&mut self.text);
        let (fields, params) = self.declare_params();
        let bindings = self.declare_bindings();
        if !enables.is_empty() && (has_fault_record || bindings.contains("atomic<")) {
            return Err(Lack::AtomicsBesideMatrices);
        }
        let buffers = self.bound().map(|id| (id, self.nest.buffers[id.index()].written)).collect();
        let elements = self.bound().map(|id| self.bindings[&id]).collect();
        let payloads =
            self.payloads.iter().enumerate().map(|(k, text)| payload::named(text, k) + "\n");
        let items: String =
            self.items.into_values().map(|item| item + "\n").chain(payloads).collect();
        let (prelude, threads, start) = (self.prelude.finish()?, self.threads, self.text);
        let wgsl = format!(
            "{enables}{prelude}
struct Params {{ zero: u32{fields} }}
@group(1) @binding(0) var<uniform> params: Params;
{bindings}
fn opaque_zero() -> u32 {{ return params.zero; }}
{items}
@compute @workgroup_size({threads})
fn main(
  @builtin(local_invocation_index) thread_id: u32,
  @builtin(workgroup_id) group_id: vec3<u32>,
  @builtin(num_workgroups) group_counts: vec3<u32>,
) {{
  let workgroup_id = group_id.y * group_counts.x + group_id.x;
{start}{tables}{body}}}
"
        );
        Ok(Shader {
            wgsl,
            buffers,
            elements,
            params,
            has_fault_record,
            is_strict: matches!(self.floats, Floats::Strict(_)),
            prints: has_prints(&self.nest.body),
        })
    }
}
