//! Makes one loop of inner loops that each consist of the next, such as those over an image's rows and
//! columns. The passes keep their order. A team, or stretches, can then share all of them.

use super::span::{Span, find_loop, split_last_loop};
use super::team::ORDINAL_BITS;
use crate::analyse::Survey;
use crate::ir::*;

/// Such nests, each by the indices of its loops. Many launches share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Collapsed(Vec<Vec<Value>>);

impl Collapsed {
    /// Those that a team could share, and that `pays` accepts. It is given the index and the passes of
    /// each loop.
    pub fn of(nest: &Nest, survey: &Survey, pays: impl Fn(&[(Value, u64)]) -> bool) -> Collapsed {
        let nests = survey.shareable.iter().map(|outermost| {
            let levels = std::iter::successors(find_loop(nest, outermost.index), |each| {
                let (inner, between) = split_last_loop(&each.body)?;
                between.iter().all(|own| nest.is_repeatable(own)).then_some(inner)
            });
            let counted = levels.map_while(|each| {
                let passes = u64::try_from(survey.ranges.fixed_trips(each)?).ok()?;
                (passes > 0 && nest.has_fixed_bounds(each)).then_some((each.index, passes))
            });
            counted.collect::<Vec<_>>()
        });
        // A team tells the failures of only so many passes apart.
        let bits = if survey.ranges.facts.may_fail(&nest.body) { ORDINAL_BITS } else { u32::BITS };
        let fits = |levels: &[(Value, u64)]| {
            levels.iter().fold(1u64, |all, own| all.saturating_mul(own.1)) < 1 << bits
        };
        let nests = nests.filter(|own| own.len() > 1 && fits(own) && pays(own));
        Collapsed(nests.map(|levels| levels.iter().map(|own| own.0).collect()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, nest: &Nest) -> Nest {
        super::written_out(checked("collapse", Collapse(self, nest).rewrite(nest.clone())))
    }
}

struct Collapse<'a>(&'a Collapsed, &'a Nest);

impl Rewrite for Collapse<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Collapse(Collapsed(all), nest) = *self;
        let (outermost, levels) = match stmt {
            Stmt::For(each) if let Some(own) = all.iter().find(|own| own[0] == each.index) => {
                (each, own)
            }
            _ => return self.copy(b, names, stmt),
        };
        let spans: Vec<Span> =
            levels.iter().map(|index| Span::unless_empty(b, nest, *index)).collect();
        let passes =
            spans[1..].iter().fold(spans[0].count, |all, own| b.op(Op::Mul, &[all, own.count]));
        b.count_to(passes, |b, mut number| {
            for span in spans[1..].iter().rev() {
                let [rest, ordinal] = [Op::Div, Op::Rem].map(|op| b.op(op, &[number, span.count]));
                names.values.extend([span.at(b, ordinal)]);
                number = rest;
            }
            names.values.extend([spans[0].at(b, number)]);
            let innermost = spans[1..].iter().fold(outermost, |each, _| {
                let (inner, between) = split_last_loop(&each.body).expect("it ends in the next");
                ().statements(b, names, between);
                inner
            });
            ().statements(b, names, &innermost.body);
        });
    }
}
