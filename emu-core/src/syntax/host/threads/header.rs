//! Makes a loop's iterator start and end with a stretch.

use super::indexed::is_repeatable;
use super::{Rewriter, Role};
use crate::syntax::lower::Extent;
use crate::syntax::scope::Path;
use crate::syntax::{bare, hidden, hidden_at, mentions, private};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Expr, parse_quote};

/// The adaptors with which `nth` takes constant time, and the sources that only read.
const SEEKING: [&str; 11] = [
    "rev",
    "step_by",
    "skip",
    "take",
    "copied",
    "cloned",
    "enumerate",
    "iter",
    "chunks",
    "chunks_exact",
    "windows",
];

impl Rewriter<'_> {
    /// The items of one stretch.
    pub(super) fn header(&mut self, items: &Expr) -> Option<Expr> {
        // Such a closure would take a variable away from the later stretches.
        (!mentions(items, "move")).then_some(())?;
        match bare(items) {
            Expr::MethodCall(call) if filters(items) => {
                ["filter", "filter_map", "map", "copied", "cloned"]
                    .iter()
                    .find(|name| call.method == name)?;
                let receiver = self.header(&call.receiver)?;
                Some(self.adapted(call, receiver))
            }
            _ => {
                let extent = Extent::of(items);
                let (confine, items) = match bare(items).clone() {
                    mut range @ Expr::Range(syn::ExprRange {
                        start: Some(_),
                        limits: syn::RangeLimits::HalfOpen(_),
                        end: Some(_),
                        ..
                    }) => {
                        self.visit_expr_mut(&mut range);
                        ("count", range)
                    }
                    _ if mentions(items, "rev") || mentions(items, "step_by") => {
                        ("take", self.resumed(items, None)?)
                    }
                    _ => ("confine", self.resumed(items, None)?),
                };
                Some(of_stretch(confine, &items, extent))
            }
        }
    }

    /// Takes the sub-slices of the `items` in their own order first, in case several would panic. The
    /// copy takes those that are lent before the others.
    pub(super) fn slice_in_order(&mut self, items: &Expr) {
        match bare(items) {
            _ if !self.roles.contains(&Role::Lent) => {}
            Expr::MethodCall(call) => {
                self.slice_in_order(&call.receiver);
                call.args.iter().for_each(|other| self.slice_in_order(other));
            }
            Expr::Reference(borrow) => self.slice_in_order(&borrow.expr),
            part @ Expr::Index(_) if is_repeatable(part) => self.before.push(quote!(_ = &#part;)),
            _ => {}
        }
    }

    fn adapted(&mut self, call: &syn::ExprMethodCall, receiver: Expr) -> Expr {
        let mut call = syn::ExprMethodCall { receiver: Box::new(receiver), ..call.clone() };
        for function in &mut call.args {
            self.is_flat &= matches!(function, Expr::Closure(_));
            self.visit_expr_mut(function);
        }
        Expr::MethodCall(call)
    }

    /// The items from the start of a stretch on. rustc has `blamed` a `zip` if they are no iterator.
    fn resumed(&mut self, items: &Expr, blamed: Option<&syn::Ident>) -> Option<Expr> {
        let (extent, mut items) = (Extent::of(items), bare(items).clone());
        match &items {
            Expr::MethodCall(call) => match (call.method.to_string().as_str(), call.args.first()) {
                ("zip", Some(other)) => {
                    let (own, other) = (
                        self.resumed(&call.receiver, None)?,
                        self.resumed(other, Some(&call.method))?,
                    );
                    let (receiver, args) = (Box::new(own), parse_quote!(#other));
                    return Some(Expr::MethodCall(syn::ExprMethodCall {
                        receiver,
                        args,
                        ..call.clone()
                    }));
                }
                ("enumerate", None) => {
                    let own = self.resumed(&call.receiver, blamed)?;
                    return Some(of_stretch("number", &own, extent));
                }
                ("map" | "copied" | "cloned", _) => {
                    let own = self.resumed(&call.receiver, blamed)?;
                    return Some(self.adapted(call, own));
                }
                ("iter_mut", None) => return self.lent(&call.receiver, None),
                ("chunks_mut" | "chunks_exact_mut", Some(_)) => {
                    return self.lent(&call.receiver, Some(call));
                }
                _ => {}
            },
            Expr::Reference(borrow) if borrow.mutability.is_some() => {
                return self.lent(&borrow.expr, None);
            }
            _ if Path::of(&items).is_some_and(|path| self.is_written(&path)) => {
                return self.lent(&items, None);
            }
            _ => {}
        }
        self.seeks(&items).then_some(())?;
        self.visit_expr_mut(&mut items);
        Some(of_stretch("skip", &items, blamed.map_or(extent, Extent::of_tokens)))
    }

    /// Whether `items` can be made again for each stretch, and skip ahead at once.
    fn seeks(&self, items: &Expr) -> bool {
        match bare(items) {
            Expr::Range(_) => true,
            // A borrow of a reference is a mistake, which one copy is enough to report.
            Expr::Reference(syn::ExprReference { mutability: None, expr, .. }) => {
                !Path::of(expr).is_some_and(|path| self.is_shared_reference(&path))
            }
            Expr::MethodCall(call) if call.method == "into_iter" => self.seeks(&call.receiver),
            Expr::MethodCall(call) => SEEKING
                .iter()
                .position(|name| call.method == name)
                .is_some_and(|at| SEEKING[..=at].contains(&"iter") || self.seeks(&call.receiver)),
            other => Path::of(other).is_some_and(|path| self.is_shared_reference(&path)),
        }
    }

    /// The elements of `slice` one at a time, or in `chunks`.
    fn lent(&mut self, slice: &Expr, chunks: Option<&syn::ExprMethodCall>) -> Option<Expr> {
        let mut whole = bare(slice);
        while let Expr::Index(part) = whole {
            whole = bare(&part.expr);
        }
        let whole = Path::of(whole).filter(|path| self.is_written(path))?;
        let (name, is_new) = self.name(&whole, Role::Lent);
        let (stretch, unit) = (hidden("stretch"), hidden(format_args!("unit{}", self.parts.len())));
        let size = chunks.map_or(parse_quote!(1usize), |call| call.args[0].clone());
        self.before.push(quote!(let #unit = #size;));
        self.parts.push((name.clone(), quote!(#slice.iter_mut().__emu_items(&#unit))));
        self.openings.push(quote!(let #name = #name.from(#stretch);));
        self.passed.push(name.clone());
        // A size of the wrong type is blamed here alone, and as in the loop.
        let held = Extent::of(&size).around(unit);
        is_new.then(|| match chunks {
            Some(call) => Expr::MethodCall(syn::ExprMethodCall {
                receiver: parse_quote!(#name),
                args: parse_quote!(#held),
                ..call.clone()
            }),
            None => parse_quote!(#name.iter_mut()),
        })
    }
}

/// A call of the stretch's `method`. It covers an `extent` at which the loop has its own error about
/// `items` that are no iterator.
fn of_stretch(method: &str, items: &Expr, extent: Extent) -> Expr {
    let (span, stretch) = (extent.first(), hidden("stretch"));
    let (private, method) = (private(span), syn::Ident::new(method, span));
    let (own, items) = (hidden_at("items", span), extent.iterator(items));
    let held = extent.around(&own);
    let call = extent.call(
        quote_spanned!(span=> #private::threads::Stretch::#method),
        quote!(&mut *#stretch, #held),
    );
    let matched = extent.stretched(quote_spanned!(span=> (match #items { #own => #call })));
    parse_quote!(#matched)
}

fn filters(items: &Expr) -> bool {
    mentions(items, "filter") || mentions(items, "filter_map")
}

/// The loop as a statement. A filter's `next` is a loop of its own, which LLVM does not vectorise, so
/// there `for_each` hands over the items. The loop stays around each, for its label and `continue`.
pub(super) fn folded(mut each: syn::ExprForLoop) -> TokenStream {
    if !filters(&each.expr) {
        return quote!(#each);
    }
    let item = hidden("item");
    let items = std::mem::replace(&mut *each.expr, parse_quote!(::core::iter::once(#item)));
    quote!(::core::iter::Iterator::for_each(#items, |#item| #each);)
}
