//! Finds room for what a loop pushes, which is known only once its first dispatches have counted it.
//!
//! What does not fit one buffer is made in rounds. Each runs the remaining dispatches and keeps the next
//! stretch of their pushes, and each but the last then undoes their other writes. So a piece of a loop
//! can push any amount, when it is too late for the host to take over.

use crate::array::DeviceArray;
use crate::fault::Pending;
use crate::gpu::{Buffer, GpuError};
use crate::prepared::Prepared;
use crate::run::{Buffers, Run};
use emu_core::plan::{Binding, Count, Growth, Refusal, Stage};
use std::ops::Range;
use std::sync::Arc;

/// The most rounds that are made for want of memory. With less still, streaming is the better way.
const MAX_CRAMPED_ROUNDS: u64 = 64;

/// Each argument that is pushed onto, and the elements.
pub(crate) type Tails = Vec<(usize, DeviceArray)>;

impl Run<'_, '_> {
    /// Readies the `rest` of a stage's dispatches for their last round, and gives what that will push.
    /// If it is refused, no variable has changed.
    pub async fn make_tails(
        &mut self,
        prepared: &Prepared,
        number: usize,
        rest: Range<usize>,
        buffers: &mut Buffers,
    ) -> Result<Tails, Refusal> {
        let (gpu, stage) = (&self.context.gpu, &prepared.plan.stages[number]);
        let mut counts = Vec::new();
        for growth in &stage.growths {
            let find = |binding| buffers.bound(prepared, number, binding);
            counts.push(self.count(stage, growth, find).await);
        }
        let most = counts.iter().copied().max().unwrap_or(0);
        let is_summed = |growth: &Growth| matches!(growth.count, Count::Summed { .. });
        match self.bind_tails(stage, number, &counts, 0..most, buffers).await {
            // Atomics may interleave differently in each round.
            Err(Refusal::TooLarge(_))
                if !self.loaded.has_atomics && stage.growths.iter().any(is_summed) => {}
            outcome => return outcome,
        }

        let saved = self.save(prepared, number, buffers).await?;
        let widest = stage.growths.iter().filter(|own| is_summed(own)).map(|own| own.bytes).max();
        let mut len = (gpu.target().max_bytes() / widest.unwrap_or(1)).clamp(1, most.max(1));
        let mut done = 0;
        loop {
            let kept = done..most.min(done + len);
            let tails = match self.bind_tails(stage, number, &counts, kept.clone(), buffers).await {
                Ok(tails) => tails,
                Err(Refusal::TooLarge(_)) if len > most.div_ceil(MAX_CRAMPED_ROUNDS) => {
                    len = len.div_ceil(2);
                    continue;
                }
                Err(refusal) if done == 0 => return Err(refusal),
                Err(refusal) => self.fail(refusal),
            };
            if kept.end == most {
                return Ok(tails);
            }
            let mut pending = Pending::default();
            self.dispatch_all(prepared, number, rest.clone(), buffers, &mut pending);
            for (buffer, copy) in &saved {
                gpu.copy((copy, 0), (buffer, 0), copy.size()).unwrap_or_else(|why| self.fail(why));
            }
            // The last round fails in the same way, and reports it.
            if pending.settle().await.is_some() {
                return Ok(Tails::new());
            }
            let summed = tails.into_iter().zip(&stage.growths).filter(|(_, own)| is_summed(own));
            self.append(summed.map(|(tail, _)| tail).collect()).await;
            done = kept.end;
        }
    }

    pub async fn append(&mut self, tails: Tails) {
        for (argument, tail) in tails {
            self.lent[argument].move_to_host().await;
            self.lent[argument].variable.append(tail).await;
        }
    }

    async fn count<'x>(
        &self,
        stage: &Stage,
        growth: &Growth,
        find: impl Fn(Binding) -> &'x Arc<Buffer>,
    ) -> u64 {
        match growth.count {
            Count::Known(count) => count,
            Count::Summed { scratch, first, step, .. } => {
                let words = first..stage.scratch[&scratch].bytes as usize / 4;
                let words = self.words(find(Binding::Scratch(scratch)), words).await;
                words.into_iter().step_by(step).map(u64::from).sum()
            }
        }
    }

    /// Binds buffers for the pushes whose numbers are `kept`, or for all where no counter places them.
    async fn bind_tails(
        &mut self,
        stage: &Stage,
        number: usize,
        counts: &[u64],
        kept: Range<u64>,
        buffers: &mut Buffers,
    ) -> Result<Tails, Refusal> {
        let (gpu, mut tails) = (&self.context.gpu, Tails::new());
        buffers.own.retain(|own| !matches!(own.1, Binding::Tail(_)));
        for (growth, &(mut count)) in stage.growths.iter().zip(counts) {
            if let Count::Summed { counter, .. } = growth.count {
                // A kernel drops the pushes that lie outside its buffer, and these wrap to do so.
                let skipped = u32::try_from(count).map(|count| kept.start.min(count.into()) as u32);
                let skipped = skipped.map_err(|_| too_many(count))?;
                if skipped > 0 {
                    let counter = buffers.own(number, Binding::Scratch(counter));
                    let start = skipped.wrapping_neg().to_le_bytes();
                    gpu.fill(counter.expect("it is bound"), 0..4, &start)?;
                }
                count = count.min(kept.end) - u64::from(skipped);
            }
            let bytes = count.saturating_mul(growth.bytes);
            gpu.target().check_size("what it pushes", bytes)?;
            self.arguments[growth.argument].extent = 0..bytes;
            let buffer = Arc::new(gpu.allocate(bytes).await?);
            let array = DeviceArray::of(gpu, &buffer, growth.bytes as usize, count as usize);
            buffers.own.push((number, Binding::Tail(growth.argument), buffer));
            tails.push((growth.argument, array));
        }
        Ok(tails)
    }

    /// Each buffer that the stage writes, tails aside, and a copy of it.
    async fn save(
        &self,
        prepared: &Prepared,
        number: usize,
        buffers: &Buffers,
    ) -> Result<Vec<(Arc<Buffer>, Buffer)>, GpuError> {
        let (gpu, mut saved) = (&self.context.gpu, Vec::new());
        for (binding, is_written) in prepared.plan.stages[number].bindings() {
            if is_written && !matches!(binding, Binding::Tail(_)) {
                let buffer = buffers.bound(prepared, number, binding);
                let copy = gpu.allocate(buffer.size()).await?;
                gpu.copy((buffer, 0), (&copy, 0), buffer.size())?;
                saved.push((buffer.clone(), copy));
            }
        }
        Ok(saved)
    }
}

fn too_many(count: u64) -> Refusal {
    Refusal::TooLarge(format!("it pushes {count} elements, and a kernel counts to {}", u32::MAX))
}
