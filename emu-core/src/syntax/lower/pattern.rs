//! Patterns.

use super::*;
use crate::ir::source::{Bound, Member, Pattern};
use crate::syntax::last_name;
use crate::syntax::scope::{is_item_name, member_name};
use syn::Pat;
use syn::punctuated::Punctuated;

impl Lowerer<'_> {
    /// Lowers a pattern that matches a `kind`, and brings its names into scope.
    pub(super) fn pattern(&mut self, pattern: &mut Pat, kind: Kind) -> Pattern {
        let first = self.bindings.len();
        for (binding, kind) in
            kind.of_bindings(pattern).into_iter().filter(|(binding, _)| is_binding(binding))
        {
            let name = Name::of(&binding.ident);
            // The cases of `a | b` bind the same names.
            if !self.bindings[first..].iter().any(|earlier| earlier.name == name) {
                let (local, is_mutable) =
                    (self.new_local(&name.text), binding.mutability.is_some());
                self.bindings.push(Binding { name, local, kind, is_mutable, origin: None });
            }
        }
        self.subpattern(pattern)
    }

    fn subpattern(&mut self, pattern: &mut Pat) -> Pattern {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Pattern::Wild,
            Pat::Type(typed) => self.subpattern(&mut typed.pat),
            Pat::Paren(inner) => self.subpattern(&mut inner.pat),
            Pat::Reference(inner) => Pattern::Deref(Box::new(self.subpattern(&mut inner.pat))),
            Pat::Ident(binding) if is_binding(binding) => {
                let local = self.binding(&binding.ident).expect("it was just bound").local;
                let inner =
                    binding.subpat.as_mut().map(|(_, inner)| Box::new(self.subpattern(inner)));
                // A constant in lower case would look like a binding. rustc refuses `constant @ _`.
                let span = binding.ident.span();
                let wild = || Box::new(Pat::Verbatim(quote_spanned!(span=> _)));
                binding.subpat.get_or_insert_with(|| (syn::Token![@](span), wild()));
                Pattern::Bind {
                    local,
                    mutable: binding.mutability.is_some(),
                    by_ref: binding.by_ref.is_some(),
                    inner,
                }
            }
            Pat::Ident(item) => self.item_pattern(&item.ident, &item.ident.to_string()),
            Pat::Path(item) => self.item_pattern(&item, &last_name(&item.path)),
            Pat::Lit(literal) => Pattern::Equal(self.bound(&syn::Expr::Lit(literal.clone()))),
            Pat::Range(range) => {
                let [start, end] =
                    [&range.start, &range.end].map(|end| end.as_ref().map(|end| self.bound(end)));
                Pattern::Range {
                    start,
                    end,
                    inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)),
                }
            }
            Pat::Or(cases) => {
                Pattern::Or(cases.cases.iter_mut().map(|case| self.subpattern(case)).collect())
            }
            Pat::Tuple(tuple) => self.positional(String::new(), &mut tuple.elems),
            Pat::TupleStruct(tuple) => self.positional(last_name(&tuple.path), &mut tuple.elems),
            Pat::Struct(record) => {
                let fields = record.fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    (Member::Named(member_name(&field.member)), self.subpattern(&mut field.pat))
                });
                Pattern::Record { fields: fields.collect(), name: last_name(&record.path) }
            }
            Pat::Slice(slice) => {
                let rest = slice.elems.iter().position(is_rest);
                let mut front: Vec<Pattern> =
                    slice.elems.iter_mut().map(|element| self.subpattern(element)).collect();
                let back = front.split_off(rest.map_or(front.len(), |at| at + 1));
                Pattern::Elements {
                    rest: rest.and_then(|_| front.pop()).map(Box::new),
                    front,
                    back,
                }
            }
            _ => {
                self.errors.add(
                    pattern,
                    "a `#[gpu]` loop cannot contain this pattern",
                    "write it out in full",
                );
                Pattern::Wild
            }
        }
    }

    /// A constant, or a unit variant. rustc cannot always infer a variant's type outside the pattern.
    fn item_pattern(&mut self, path: impl ToTokens, name: &str) -> Pattern {
        match name.contains(char::is_lowercase) && name.starts_with(char::is_uppercase) {
            true => Pattern::Unit(name.to_owned()),
            false => Pattern::Equal(Bound::Constant(self.constant(path).0)),
        }
    }

    fn bound(&mut self, expr: &syn::Expr) -> Bound {
        match self.literal_value(expr) {
            Some((literal, _)) => Bound::Literal(literal),
            None => Bound::Constant(self.constant(expr).0),
        }
    }

    fn positional(&mut self, name: String, parts: &mut Punctuated<Pat, syn::Token![,]>) -> Pattern {
        let (rest, count) = (parts.iter().position(is_rest).unwrap_or(usize::MAX), parts.len());
        let fields =
            parts.iter_mut().enumerate().filter(|(at, _)| *at != rest).map(|(at, part)| {
                let member = if at < rest {
                    Member::Named(at.to_string())
                } else {
                    Member::FromEnd(count - 1 - at)
                };
                (member, self.subpattern(part))
            });
        Pattern::Record { name, fields: fields.collect() }
    }
}

fn is_binding(pattern: &syn::PatIdent) -> bool {
    !is_item_name(&pattern.ident)
        || pattern.mutability.is_some()
        || pattern.by_ref.is_some()
        || pattern.subpat.is_some()
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(binding) => binding.subpat.as_ref().is_some_and(|(_, inner)| is_rest(inner)),
        _ => matches!(pattern, Pat::Rest(_)),
    }
}
