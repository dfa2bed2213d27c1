//! Decides whether a sum of multiples of bounded integers can land in a range.

use super::interval::Interval;

/// How many choices the search may try before it answers "perhaps".
const BUDGET: u32 = 4096;

/// Whether `Σ coefficient * x` can be in `target`, with each `x` in its own interval. It errs
/// towards `true`.
pub(super) fn is_solvable(terms: &[(i128, Interval)], target: Interval) -> bool {
    if terms.iter().any(|(_, range)| range.is_empty()) {
        return false;
    }
    let positive =
        terms.iter().filter(|term| term.0 != 0).map(|(c, x)| (c.abs(), x.scaled(c.signum())));
    let mut terms: Vec<(i128, Interval)> = positive.collect();
    terms.sort_by_key(|term| -term.0);
    terms.dedup_by(|next, kept| {
        let same = next.0 == kept.0;
        if same {
            kept.1 = kept.1.plus(next.1);
        }
        same
    });
    search(&terms, target, &mut { BUDGET })
}

/// Tries each value of the largest term that the others could make up for. Indices such as
/// `r * w + c` leave one or two.
fn search(terms: &[(i128, Interval)], target: Interval, budget: &mut u32) -> bool {
    let Some(((coefficient, range), others)) = terms.split_first() else {
        return target.contains(0);
    };
    let common = terms.iter().fold(0, |common, term| gcd(common, term.0));
    if multiples(common, target).is_empty() {
        return false;
    }
    let reach = others.iter().fold(Interval::only(0), |sum, (c, x)| sum.plus(x.scaled(*c)));
    let choices = multiples(*coefficient, target.minus(reach)).meet(*range);
    (choices.lo..=choices.hi).any(|x| {
        *budget = budget.saturating_sub(1);
        *budget == 0 || search(others, target.minus(Interval::only(x * coefficient)), budget)
    })
}

/// The `x` for which `factor * x` is in `range`; `factor` is positive.
pub(super) fn multiples(factor: i128, range: Interval) -> Interval {
    let lo = range.lo.div_euclid(factor) + i128::from(range.lo.rem_euclid(factor) != 0);
    Interval::new(lo, range.hi.div_euclid(factor))
}

pub(super) fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_trying_every_value() {
        let ranges = [Interval::new(1, 4), Interval::new(-3, 3), Interval::new(0, 2)];
        let values = |k: usize| ranges[k].lo..=ranges[k].hi;
        for (a, b, c) in
            (-7..=7).flat_map(|a| (0..=7).flat_map(move |b| [-5, 1, 6].map(|c| (a, b, c))))
        {
            let terms = [(a, ranges[0]), (b, ranges[1]), (c, ranges[2])];
            for target in (-30..30).map(|lo| Interval::new(lo, lo + lo.rem_euclid(2))) {
                let reached = values(0).any(|x| {
                    values(1).any(|y| values(2).any(|z| target.contains(a * x + b * y + c * z)))
                });
                assert_eq!(is_solvable(&terms, target), reached, "{terms:?} in {target:?}");
            }
        }
    }
}
