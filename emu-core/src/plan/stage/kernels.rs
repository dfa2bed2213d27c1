//! A stage's kernels, and the dispatches and scratch memory that one launch needs for them.

use super::*;

/// The most bytes that a stage's scatters take for their winners, beyond a word for each element.
const SPARE_WINNER_BYTES: u64 = 8 << 20;

/// The most bytes of a histogram's queues. So few also stay in a large device's cache.
const QUEUE_BYTES: u64 = 15 << 20;

/// How rounds divide between them what a scratch buffer is for: the places of a scatter, or the
/// workgroups that fill queues.
#[derive(Clone, Copy)]
struct Rounds {
    buffer: BufferId,
    all: u64,
    each: u64,
}

/// A stage's kernels, and the byte of a workgroup's partial totals that counts each buffer's pushes.
#[derive(Debug)]
pub(in crate::plan) struct Kernels {
    all: Vec<Arc<Kernel>>,
    counters: BTreeMap<BufferId, u32>,
}

impl Kernels {
    /// Numbers them from `next_id` on. The error says what the device lacks.
    pub fn new(
        scheduled: &[Scheduled],
        counters: BTreeMap<BufferId, u32>,
        about: &str,
        target: &Target,
        next_id: &mut usize,
    ) -> Result<Kernels, String> {
        let all = scheduled.iter().map(|kernel| {
            *next_id += 1;
            Kernel::new(kernel, *next_id, about, target).map(Arc::new)
        });
        Ok(Kernels { all: all.collect::<Result<_, _>>()?, counters })
    }

    /// Their dispatches over axes of these iterations and tiles.
    pub fn stage(
        &self,
        arguments: &[Argument],
        axes: &[(u64, u64)],
        workgroups: u32,
        target: &Target,
    ) -> Stage {
        let (mut stage, queues) = (Stage::default(), self.queues(workgroups, target));
        let mut repeated = self.scatters(arguments, target);
        repeated.extend(queues.map(|(rounds, _)| rounds));
        let in_a_round = |id| repeated.iter().find(|own| own.buffer == id).map(|own| own.each);
        for kernel in &self.all {
            for id in kernel.buffers() {
                let (bytes, is_zeroed) = match kernel.kinds[id.index()] {
                    BufferKind::Tally | BufferKind::Carries => (16, true),
                    BufferKind::Partials(each) => (u64::from(each) * u64::from(workgroups), false),
                    BufferKind::Winners { of, unit } => {
                        (4 * in_a_round(id).unwrap_or(places(&arguments[of.index()], unit)), true)
                    }
                    BufferKind::Queues { each, .. } => {
                        (u64::from(each) * in_a_round(id).expect("they have rounds"), false)
                    }
                    BufferKind::Spare(of) => (arguments[of.index()].extent.end, false),
                    BufferKind::Pushed { each, bytes, counter } => {
                        let count = each.map_or_else(
                            || self.count(kernel, id, counter),
                            |each| Count::Known(axes[0].0.saturating_mul(each.into())),
                        );
                        stage.growths.push(Growth { argument: id.index(), bytes, count });
                        continue;
                    }
                    _ => continue,
                };
                stage.scratch.insert(id.index(), Scratch { bytes, is_zeroed });
            }
        }
        let rounds = repeated.iter().map(|own| own.all.div_ceil(own.each)).max().unwrap_or(0);
        for (kernel, round) in self.in_order(rounds.max(1)) {
            let count = match (kernel.purpose, queues) {
                (None, _) => 1,
                (Some(Purpose::Drain), Some((_, slices))) => slices,
                (_, Some((rounds, _))) => rounds.window(round).count() as u32,
                _ => workgroups,
            };
            stage.dispatches.push(Dispatch {
                kernel: kernel.clone(),
                grid: target.grid(count),
                axes: axes.to_vec(),
                workgroups,
                planned: Vec::new(),
                windows: repeated.iter().map(|own| (own.buffer, own.window(round))).collect(),
            });
        }
        stage
    }

    /// The scatters that may be held in rounds.
    fn scatters(&self, arguments: &[Argument], target: &Target) -> Vec<Rounds> {
        let entering = self.all.iter().filter(|kernel| kernel.purpose == Some(Purpose::Winners));
        let all = entering.flat_map(|kernel| {
            kernel.shader.params.iter().filter_map(|(param, _)| {
                let Param::Len(winners) = *param else { return None };
                let BufferKind::Winners { of, unit } = kernel.kinds[winners.index()] else {
                    return None;
                };
                Some((winners, &arguments[of.index()], unit))
            })
        });
        let all: BTreeMap<_, _> = all.map(|(winners, of, unit)| (winners, (of, unit))).collect();
        let spare = SPARE_WINNER_BYTES.min(target.max_bytes() / 16) / 4 / all.len().max(1) as u64;
        let rounds = all.into_iter().map(|(winners, (of, unit))| {
            let places = places(of, unit);
            Rounds { buffer: winners, all: places, each: places.min(of.len as u64 + spare).max(1) }
        });
        rounds.collect()
    }

    /// The rounds in which `workgroups` fill a histogram's queues, and its slices.
    fn queues(&self, workgroups: u32, target: &Target) -> Option<(Rounds, u32)> {
        let drain = self.all.iter().find(|kernel| kernel.purpose == Some(Purpose::Drain))?;
        drain.buffers().find_map(|buffer| {
            let BufferKind::Queues { each, slices } = drain.kinds[buffer.index()] else {
                return None;
            };
            let fitting = QUEUE_BYTES.min(target.max_bytes()) / u64::from(each);
            let (all, most) =
                (u64::from(workgroups), fitting.clamp(1, target.max_workgroups.into()));
            Some((Rounds { buffer, all, each: all.div_ceil(all.div_ceil(most)) }, slices))
        })
    }

    /// The kernel and the round of each dispatch.
    fn in_order(&self, rounds: u64) -> impl Iterator<Item = (&Arc<Kernel>, u64)> {
        let at = |purpose| self.all.iter().position(|kernel| kernel.purpose == Some(purpose));
        // The kernels from `entered` to `cleared` are left out of the last round.
        let (first, entered, cleared) =
            match [Purpose::Winners, Purpose::Clear, Purpose::Drain].map(at) {
                [Some(winners), Some(clear), _] => (winners, winners + 1, clear + 1),
                [.., Some(drain)] => (drain - 1, drain + 1, drain + 1),
                _ => (0, 0, 0),
            };
        let earlier = (0..rounds - 1).map(move |round| (first..cleared, round));
        let last = [first..entered, cleared..self.all.len()].map(|kernels| (kernels, rounds - 1));
        let all = [(0..first, 0)].into_iter().chain(earlier).chain(last);
        all.flat_map(|(kernels, round)| self.all[kernels].iter().map(move |own| (own, round)))
    }

    fn count(&self, kernel: &Kernel, pushed: BufferId, counter: BufferId) -> Count {
        let summed = kernel.kinds.iter().enumerate().find_map(|(scratch, kind)| {
            let BufferKind::Partials(each) = *kind else { return None };
            Some(Count::Summed {
                scratch,
                first: *self.counters.get(&pushed)? as usize / 4,
                step: each as usize / 4,
                counter: counter.index(),
            })
        });
        // Nothing counts the pushes if this launch cannot reach them.
        summed.unwrap_or(Count::Known(0))
    }
}

/// The places of `unit` bytes in an argument.
fn places(argument: &Argument, unit: u32) -> u64 {
    argument.extent.end.div_ceil(unit.into())
}

impl Rounds {
    fn window(self, round: u64) -> Range<u64> {
        let [start, end] = [round, round + 1].map(|round| self.all.min(round * self.each));
        start..end
    }
}
