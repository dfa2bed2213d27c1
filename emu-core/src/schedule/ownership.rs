//! Finds the buffers whose words no two threads both store to.
//!
//! Devices store whole words. A thread that owns a word can change part of it with a plain load and
//! store; any other needs an atomic, and that keeps the whole buffer from being stored in quads.

use super::Schedule;
use crate::analyse::{Survey, Traffic};
use crate::ir::BufferId;

const WORD: i128 = 4;

/// Those of them that have stores of less than a word.
pub(crate) fn owned_words(survey: &Survey, schedule: &Schedule) -> Vec<BufferId> {
    let stores = || survey.traffic.iter().filter(|traffic| traffic.stores);
    let mut buffers: Vec<BufferId> =
        stores().filter(|store| i128::from(store.size) < WORD).map(|store| store.buffer).collect();
    buffers.sort();
    buffers.dedup();
    buffers.retain(|buffer| {
        let own: Vec<&Traffic> = stores().filter(|store| store.buffer == *buffer).collect();
        schedule.team.threads == 1
            && schedule.skew.is_none()
            && survey.crew.is_none()
            && is_owned(survey, schedule, &own).is_some()
    });
    buffers
}

/// Each iteration must store within its own element, each thread's run of elements must fill whole
/// words, and the rows of runs must not overlap even where they reach past the loop's ends.
fn is_owned(survey: &Survey, schedule: &Schedule, stores: &[&Traffic]) -> Option<()> {
    let (mut low, mut high, mut axes) = (i128::MAX, i128::MIN, Vec::new());
    for store in stores {
        store.is_linear.then_some(())?;
        let inner = survey.inner_steps(store);
        let reaches: Vec<i128> = inner
            .map(|step| Some(step.stride? * (i128::from(step.trips) - 1)))
            .collect::<Option<_>>()?;
        low = low.min(store.first + reaches.iter().map(|reach| reach.min(&0)).sum::<i128>());
        high = high.max(
            store.first
                + i128::from(store.size)
                + reaches.iter().map(|reach| reach.max(&0)).sum::<i128>(),
        );
    }
    for (axis, tiling) in survey.axes.iter().zip(&schedule.axes).filter(|(axis, _)| axis.trips > 1)
    {
        let stride = |store: &Traffic| store.step(axis.index)?.stride.filter(|stride| *stride != 0);
        let common = stride(stores[0])
            .filter(|first| stores.iter().all(|store| stride(store) == Some(*first)))?;
        axes.push((common, axis.trips, *tiling));
    }
    axes.sort_by_key(|axis| axis.0.abs());
    // Seen in a mirror, which keeps words whole, a walk backwards goes forwards.
    if axes.first()?.0 < 0 {
        (low, high) = (-high, -low);
    }
    axes.iter_mut().for_each(|axis| axis.0 = axis.0.abs());
    let ((stride, trips, tiling), rows) = axes.split_first()?;
    let element = low - (low - i128::from(tiling.lead) * stride).rem_euclid(WORD);
    (high <= element + stride && i128::from(tiling.adjacent) * stride % WORD == 0).then_some(())?;
    let covered = (trips + u64::from(tiling.lead)).next_multiple_of(tiling.adjacent.into());
    let row = |extent, (stride, trips, _): &(i128, u64, _)| {
        (*stride >= extent && stride % WORD == 0).then(|| stride * i128::from(*trips))
    };
    rows.iter().try_fold(i128::from(covered) * stride, row).map(drop)
}
