//! Whether each iteration of a loop indexes a stretch of a slice that no other does.

use super::*;

/// The iterations of some nested loops, in order, each index a run of elements after the one before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// It may lie before the slice's start.
    first: i128,
    /// From the outermost, each loop's iterations and how far one of them moves.
    levels: Vec<(usize, i128)>,
}

impl Lanes {
    /// Earlier iterations have the elements below this, and the others have the rest.
    pub fn before(&self, iteration: usize) -> usize {
        let inwards = self.levels.iter().rev();
        let (beyond, at) = inwards.fold((iteration, self.first), |(rest, at), (trips, step)| {
            (rest / trips, at + step * (rest % trips) as i128)
        });
        if beyond > 0 { usize::MAX } else { at.clamp(0, usize::MAX as i128) as usize }
    }
}

impl Ranges {
    /// The iterations of `each`, if their number is fixed.
    pub fn fixed_trips(&self, each: &For) -> Option<i128> {
        self.courses.get(&each.index)?.trips.single()
    }

    /// The lanes of the `claims` in these nested `loops`, whose trips are fixed. A claim is a start, an
    /// end, and whether the end is included.
    pub fn lanes(&self, loops: &[&For], claims: &[(Value, Value, bool)]) -> Option<Lanes> {
        let ends = claims
            .iter()
            .flat_map(|(start, end, includes)| [(*start, 0), (*end, i128::from(*includes))]);
        // A value that is not known belongs to code that this launch does not reach.
        let forms = ends.filter_map(|(value, beyond)| {
            Some(self.known[value.index()].as_ref()?.form.clone()?.offset(beyond))
        });
        let (mut forms, mut levels) = (forms.collect::<Vec<Affine>>(), Vec::new());
        for each in loops {
            let counter = self.courses.get(&each.index)?.atom;
            let step = forms.first()?.coefficient(counter);
            forms.iter().all(|form| form.coefficient(counter) == step).then_some(())?;
            forms.iter_mut().for_each(|form| *form = form.plus(-step, &Affine::atom(counter)));
            levels.push((self.fixed_trips(each)? as usize, step));
        }
        let Interval { lo, hi } = self.hull(forms.into_iter())?;
        levels.iter().rev().try_fold((hi - lo).max(1), |width, &(trips, step)| {
            (trips == 1 || step >= width).then(|| width + step * (trips as i128 - 1))
        })?;
        Some(Lanes { first: lo, levels })
    }
}
