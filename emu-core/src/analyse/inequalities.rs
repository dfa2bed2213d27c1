//! Decides whether several forms can all be at least zero, by eliminating their atoms one at a time.

use super::affine::Affine;
use super::equation::gcd;

/// Past either of these, the answer is "perhaps".
const MAX_FORMS: usize = 256;
const MAX_NUMBER: u128 = 1 << 60;

/// Whether some integers make none of the `forms` negative. It errs towards `true`.
pub(super) fn can_all_hold(forms: impl IntoIterator<Item = Affine>) -> bool {
    let mut forms: Vec<Affine> = forms.into_iter().map(tightened).collect();
    loop {
        if forms.iter().any(|form| form.terms.is_empty() && form.constant < 0) {
            return false;
        }
        forms.retain(|form| !form.terms.is_empty() && is_small(form));
        // Of those that differ only in their constant, the least says most.
        forms.sort_by(|a, b| (&a.terms, a.constant).cmp(&(&b.terms, b.constant)));
        forms.dedup_by(|next, kept| next.terms == kept.terms);
        let last = forms.iter().filter_map(|form| Some(form.terms.last()?.0)).max();
        let Some(atom) = last.filter(|_| forms.len() <= MAX_FORMS) else { return true };
        let [lower, upper] = [1, -1].map(|sign| {
            forms.extract_if(.., |form| form.coefficient(atom).signum() == sign).collect::<Vec<_>>()
        });
        for (low, high) in lower.iter().flat_map(|low| upper.iter().map(move |high| (low, high))) {
            let sum = low.scaled(-high.coefficient(atom)).plus(low.coefficient(atom), high);
            forms.push(tightened(sum));
        }
    }
}

/// The least multiple of `form` that says the same of integers.
fn tightened(mut form: Affine) -> Affine {
    let common = form.terms.iter().fold(0, |common, term| gcd(common, term.1.abs())).max(1);
    form.terms.iter_mut().for_each(|term| term.1 /= common);
    Affine { constant: form.constant.div_euclid(common), ..form }
}

/// Whether multiples of two such forms can be added in an `i128`.
fn is_small(form: &Affine) -> bool {
    let mut numbers = form.terms.iter().map(|term| term.1).chain([form.constant]);
    numbers.all(|number| number.unsigned_abs() <= MAX_NUMBER)
}

#[cfg(test)]
mod tests {
    use super::super::affine::Atom;
    use super::*;

    #[test]
    fn never_misses_a_solution() {
        let form = |[constant, p, q]: [i128; 3]| {
            let [x, y] = [0, 1].map(|number| Affine::atom(Atom::new(number)));
            Affine::constant(constant).plus(p, &x).plus(q, &y)
        };
        let all = || (0..343).map(|k| [k / 49 - 3, k / 7 % 7 - 3, k % 7 - 3]);
        let mut refuted = 0;
        for (a, b) in all().flat_map(|a| all().step_by(5).map(move |b| (a, b))) {
            let rows = [a, b, [0, 1, 0], [3, -1, 0], [0, 0, 1], [3, 0, -1]];
            let holds =
                |at: i128| rows.iter().all(|[c, p, q]| c + p * (at / 4) + q * (at % 4) >= 0);
            let verdict = can_all_hold(rows.map(form));
            assert!(verdict || !(0..16).any(holds), "{rows:?}");
            refuted += usize::from(!verdict);
        }
        assert!(refuted > 5000);
    }
}
