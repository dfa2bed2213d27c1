//! Why a launch runs on the host, in the user's terms.

use super::Refusal;
use crate::analyse::{Conflict, Obstacle, Survey};
use crate::collective::passes::Entangled;
use crate::ir::*;

pub(super) fn obstacle(nest: &Nest, obstacle: Obstacle) -> Refusal {
    let name = |access: Access| match access.space {
        Space::Buffer(id) => format!("`{}`", nest.buffers[id.index()].name),
        Space::Var(_) => "its iterator".to_owned(),
    };
    Refusal::InOrder(match obstacle {
        Obstacle::Bounds => "its bounds panic or depend on data, or it iterates over a copy of what it writes".to_owned(),
        Obstacle::Unrepeatable => "it uses the results of atomics, and also scans, pushes or breaks".to_owned(),
        Obstacle::Ordering => {
            "an ordering above `Relaxed` matters, and is not between `#[gpu(workgroups)]` and `#[gpu(threads)]`".to_owned()
        }
        Obstacle::Conflict(Conflict::Mixed { plain, .. }) => {
            format!("it uses {} both as atomics and as plain data", name(plain))
        }
        Obstacle::Conflict(Conflict::Escape) => "an iteration may jump out of it".to_owned(),
        Obstacle::Conflict(Conflict::Recurrence(access)) => {
            format!(
                "what an iteration leaves in {} depends on what the one before left",
                name(access)
            )
        }
        Obstacle::Conflict(Conflict::Regrouping(access)) => {
            format!("regrouping what it accumulates in {} could change the result", name(access))
        }
        Obstacle::Conflict(Conflict::Race { other, other_stores, .. }) => {
            let (verb, name) = (if other_stores { "write" } else { "read" }, name(other));
            format!(
                "with these sizes, an iteration may {verb} a part of {name} that another writes"
            )
        }
    })
}

pub(super) fn entangled(nest: &Nest, Entangled(buffer): Entangled) -> Refusal {
    let name = &nest.buffers[buffer.index()].name;
    Refusal::InOrder(format!(
        "what its iterations share depends on what each first writes to `{name}`"
    ))
}

/// The start of a line about a `#[gpu(threads)]` loop that one thread runs.
pub(super) const IN_ORDER: &str = "a `#[gpu(threads)]` loop runs in order";

pub(super) fn loops_in_order(survey: &Survey) -> impl Iterator<Item = String> {
    let written = survey.crew.iter().flatten().filter(|own| own.level == Level::Threads);
    written.filter_map(|own| Some(format!("{IN_ORDER}: {}", own.grid.as_ref().err()?)))
}
