//! Whether each iteration of a loop indexes a stretch of a slice that no other does.

use super::*;

impl Ranges {
    /// The iterations of `each`, if their number is fixed.
    pub fn fixed_trips(&self, each: &For) -> Option<i128> {
        self.courses.get(&each.index)?.trips.single()
    }

    /// `(first, step)`, if in iteration `k` of `each` all the `claims` lie in the `step` elements from
    /// `first + k * step` on. A claim is a start, an end, and whether the end is included.
    pub fn lanes(&self, each: &For, claims: &[(Value, Value, bool)]) -> Option<(i128, i128)> {
        let counter = self.courses.get(&each.index)?.atom;
        let ends = claims
            .iter()
            .flat_map(|(start, end, includes)| [(*start, 0), (*end, i128::from(*includes))]);
        // A value that is not known belongs to code that this launch does not reach.
        let forms = ends.filter_map(|(value, beyond)| {
            Some(self.known[value.index()].as_ref()?.form.clone()?.offset(beyond))
        });
        let (mut step, mut all) = (None, None::<Interval>);
        for form in forms {
            let own = form.coefficient(counter);
            (*step.get_or_insert(own) == own).then_some(())?;
            let rest = self.atoms.range(&form.plus(-own, &Affine::atom(counter)), &Vec::new());
            all = Some(all.map_or(rest, |all| all.hull(rest)));
        }
        all.zip(step)
            .filter(|(all, step)| *step > 0 && all.hi - all.lo <= *step)
            .map(|(all, step)| (all.lo, step))
    }
}
