//! A plan, with everything worked out that is the same each time that it runs.

use crate::gpu::Pipeline;
use emu_core::plan::{Argument, Binding, Member, Plan, Reach, Scratch, Stage};
use std::ops::Range;
use std::sync::Arc;

pub(crate) struct Prepared {
    pub plan: Plan,
    /// For each stage.
    pub steps: Vec<Step>,
    /// For each argument that a kernel binds.
    pub needs: Vec<Need>,
    /// Whether a kernel has a loop that a failed launch's leavings could keep running.
    pub has_open_loops: bool,
    /// How many launches of a host loop it stands for.
    pub launches: u64,
}

pub(crate) struct Step {
    /// For each dispatch.
    pub pipelines: Vec<(Arc<Pipeline>, Vec<Member>)>,
    pub scratch: Vec<(Binding, Scratch)>,
    /// The number of each need that it writes, and the elements.
    pub writes: Vec<(usize, Range<usize>)>,
}

/// What a launch wants of one argument. Elements are numbered as in the captured variable.
#[derive(Clone, Debug, Default)]
pub(crate) struct Need {
    pub argument: usize,
    /// The captured variable, and its element at which the argument starts.
    pub source: (usize, usize),
    pub touched: Range<usize>,
    /// The elements whose old values do not matter unless the launch fails.
    pub overwritten: Range<usize>,
    pub may_fail: bool,
    /// Whether its buffer must start with the argument's first quad.
    pub is_anchored: bool,
}

impl Prepared {
    /// `pipelines` has those of each stage.
    pub fn new(plan: Plan, pipelines: Vec<Vec<Arc<Pipeline>>>, arguments: &[Argument]) -> Prepared {
        let (mut needs, mut steps) = (Vec::new(), Vec::new());
        for (stage, pipelines) in plan.stages.iter().zip(pipelines) {
            let members =
                stage.dispatches.iter().map(|dispatch| stage.members(&dispatch.kernel, arguments));
            steps.push(Step {
                pipelines: pipelines.into_iter().zip(members).collect(),
                scratch: stage.own_buffers(arguments).into_iter().collect(),
                writes: add_needs(&mut needs, stage, arguments),
            });
        }
        let has_open_loops = plan.dispatches().any(|dispatch| dispatch.kernel.has_open_loops);
        Prepared { plan, steps, needs, has_open_loops, launches: 1 }
    }

    /// Whether a kernel binds the need with this number to write it.
    pub fn writes(&self, need: usize) -> bool {
        self.steps.iter().flat_map(|step| &step.writes).any(|(own, _)| *own == need)
    }

    /// The same for arguments that are parts of variables, given the [`Need::source`] of each.
    pub fn drawing_on(mut self, sources: &[(usize, usize)]) -> Prepared {
        let moved = |elements: &mut Range<usize>, by: usize| {
            *elements = elements.start + by..elements.end + by
        };
        for need in &mut self.needs {
            need.source = sources[need.argument];
            moved(&mut need.touched, need.source.1);
            moved(&mut need.overwritten, need.source.1);
        }
        for (need, elements) in self.steps.iter_mut().flat_map(|step| &mut step.writes) {
            moved(elements, self.needs[*need].source.1);
        }
        self
    }
}

/// Each variable that `needs` draw on, and elements that take in theirs.
pub(crate) fn rooms(needs: &[Need]) -> impl Iterator<Item = (usize, Range<usize>)> {
    needs.iter().enumerate().filter_map(|(number, need)| {
        let is_part = |other: &&Need| other.source.0 == need.source.0;
        let all = needs[number..]
            .iter()
            .filter(is_part)
            .fold(0..0, |all, own| Reach::hull(&all, &own.touched));
        needs[..number].iter().all(|earlier| !is_part(&earlier)).then_some((need.source.0, all))
    })
}

/// Gives what the stage writes.
fn add_needs(
    needs: &mut Vec<Need>,
    stage: &Stage,
    arguments: &[Argument],
) -> Vec<(usize, Range<usize>)> {
    let may_fail = stage.dispatches.iter().any(|dispatch| dispatch.kernel.can_fail());
    let mut writes = Vec::new();
    for (binding, is_written) in stage.bindings() {
        let Binding::Argument(argument) = binding else { continue };
        let Reach { touched, written, overwritten, is_anchored } = stage.reach(argument, arguments);
        let number = needs.iter().position(|need| need.argument == argument).unwrap_or_else(|| {
            let (source, touched) = ((argument, 0), touched.clone());
            needs.push(Need { argument, source, touched, overwritten, may_fail, is_anchored });
            needs.len() - 1
        });
        needs[number].touched = Reach::hull(&needs[number].touched, &touched);
        needs[number].is_anchored |= is_anchored;
        writes.extend(is_written.then_some((number, written)));
    }
    writes
}
