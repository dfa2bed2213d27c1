//! Schedules to time in place of the one that Emu chooses.

use emu::__private::{Schedule, Staging, Sweep, Tiling};

/// Applies a variant such as `4,8,1/64,4,1+1,1,1~2048`: threads, adjacent and spread for each axis,
/// then optionally for the team, then optionally the most workgroups. A last `^16,2` sets the
/// depth and unrolling of staging, and `^` turns it off. Settings such as `:rounds=4` follow.
pub fn change(schedule: &mut Schedule, variant: &str) {
    let number = |text: &str| text.parse::<u32>().expect("a variant is made of numbers");
    let mut settings = variant.split(':');
    let variant = settings.next().unwrap_or_default();
    for setting in settings {
        match setting.split_once('=').map(|(name, value)| (name, number(value))) {
            Some(("rounds", rounds)) => schedule.rounds = rounds,
            Some(("batch", passes)) => schedule.batch = passes,
            Some(("walk", passes)) => schedule.walk = passes,
            Some(("slices", slices)) => schedule.bin_slices = slices,
            Some(("cache", slots)) => schedule.bin_cache = slots,
            Some(("queues", is_on)) => schedule.bin_queues = is_on > 0,
            Some(("major", axis)) => schedule.major = axis as usize,
            Some(("apart", is_on)) => schedule.team_apart = is_on > 0,
            Some(("rows", is_on)) => schedule.copies_rows = is_on > 0,
            Some(("peel", is_on)) => schedule.peels = is_on > 0,
            Some(("hoist", is_on)) => schedule.hoists = is_on > 0,
            Some(("unroll", bound)) => schedule.unrolled = bound,
            _ => panic!("there is no setting `{setting}`"),
        }
    }
    let set = |tiling: &mut Tiling, text: &str| {
        let [threads, adjacent, spread] = text.split(',').map(number).collect::<Vec<_>>()[..]
        else {
            panic!("`{text}` is not threads,adjacent,spread")
        };
        *tiling = Tiling { threads, adjacent, spread, lead: tiling.lead % adjacent };
    };
    if let Some((_, staging)) = variant.split_once('^') {
        schedule.staging = staging.split_once(',').map(|(depth, unroll)| Staging {
            depth: number(depth),
            unroll: number(unroll),
            bytes: u32::MAX,
        });
    }
    let variant = variant.split('^').next().unwrap_or_default();
    let (tilings, workgroups) = variant.split_once('~').unwrap_or((variant, ""));
    let (axes, team) = tilings.split_once('+').unwrap_or((tilings, "1,1,1"));
    if !axes.is_empty() {
        schedule.axes.iter_mut().zip(axes.split('/')).for_each(|(axis, text)| set(axis, text));
        set(&mut schedule.team, team);
    }
    if !workgroups.is_empty() {
        schedule.sweep = Sweep::Strided(number(workgroups));
    }
}
