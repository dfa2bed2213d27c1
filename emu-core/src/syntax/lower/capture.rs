//! The variables that loops use from outside, and how they must be borrowed.

use super::*;
use crate::syntax::scope::{is_item_name, member_name};
use crate::syntax::{bare, mentions};

#[derive(Clone)]
pub(in crate::syntax) struct Capture {
    pub path: Path,
    /// The slot that learns its type.
    pub slot: syn::Ident,
    pub borrow: Borrow,
    /// Whether it has atomics. The loops share those, but its guard must borrow them exclusively.
    pub is_atomic: bool,
    /// Whether the loops index it or iterate over it.
    pub is_sequence: bool,
    /// Whether they assign to the whole of it, and not through it.
    pub is_assigned: bool,
    /// Where they first do anything with it but push.
    pub first_use: Option<Spot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::syntax) enum Borrow {
    Shared,
    /// A helper may change it, and it can be borrowed mutably.
    Lent,
    Written,
}

impl Lowerer<'_> {
    /// The place outside the loops that `expr` names, if it names one.
    pub(super) fn outside(&self, expr: &syn::Expr) -> Option<Path> {
        let path = Path::of(expr)?;
        // A name that the function does not declare is an item, unless a macro declared it.
        let may_be_hidden = !is_item_name(&path.root)
            && self.host.may_hide()
            && (self.host.is_partial || !self.is_argument || !path.fields.is_empty());
        let is_variable = self.host.find(&path.root).is_some() || may_be_hidden;
        (is_variable && self.binding(&path.root).is_none() && !self.is_helper).then_some(path)
    }

    /// Whether `expr` starts with a name in lower case that is no variable. It is misspelt, or else a
    /// function or an unusual constant.
    pub(super) fn is_undeclared(&self, expr: &syn::Expr) -> bool {
        self.outside(expr).is_none()
            && Path::of(expr)
                .is_some_and(|own| !is_item_name(&own.root) && self.binding(&own.root).is_none())
    }

    /// Whether `place`, which is not captured, is a `const`, a `static` or a field of one.
    pub(super) fn is_in_item(&self, place: &syn::Expr) -> bool {
        match bare(place) {
            syn::Expr::Field(field) => self.is_in_item(&field.base),
            syn::Expr::Path(own) => {
                own.path.get_ident().is_none_or(|own| self.binding(own).is_none())
            }
            _ => false,
        }
    }

    pub(super) fn capture(&mut self, expr: &syn::Expr) -> Option<Expr> {
        let path = self.outside(expr)?;
        let (number, spot) = (self.capture_number(&path), self.blamed(expr));
        self.out.captures[number].first_use.get_or_insert(spot);
        if path.fields.is_empty() && self.host.find(&path.root).is_some_and(|own| own.is_atomic) {
            self.note_atomic(expr);
        }
        if self.host.find(&path.root).is_none_or(|own| own.is_mutable) {
            self.closures.iter_mut().for_each(|own| _ = own.captures.insert(number as u32));
        }
        let inside = &path.fields[self.out.captures[number].path.fields.len()..];
        let field = |base, member| Expr::Field(Box::new(base), member_name(member));
        Some(inside.iter().fold(Expr::Capture(number as u32, spot), field))
    }

    /// `vector.push(value)`, if the vector is outside the loops.
    pub(super) fn push(&mut self, vector: &syn::Expr, value: &mut syn::Expr) -> Option<Expr> {
        self.note_written(vector);
        if self.is_undeclared(vector) {
            return Some(Expr::UNIT);
        }
        let number = self.capture_number(&self.outside(vector)?);
        self.note_sequence(vector);
        self.out.source.captures[number].usage = source::Usage::Pushed;
        Some(Expr::Push(number as u32, self.boxed(value)))
    }

    fn capture_number(&mut self, path: &Path) -> usize {
        let path = self.wholes.iter().find(|whole| whole.holds(path)).unwrap_or(path);
        self.out.captures.iter().position(|capture| capture.path == *path).unwrap_or_else(|| {
            let span = path.span();
            self.count_variables(path, self.out.captures.len());
            if self.host.find(&path.root).is_some_and(|variable| variable.kind.has_objects()) {
                self.errors.add(
                    path,
                    "a `#[gpu]` loop cannot use a trait object",
                    format!("in the type of `{}`, replace `dyn` by a type parameter, or by an enum that derives `GpuType` and has a variant for each type", path.root),
                );
            }
            let (slot, name) = self.slot(span, |name| quote_spanned!(span=> #name.data()));
            self.out.source.captures.push(source::Capture {
                name: path.to_string(),
                slot,
                exclusive: false,
                usage: source::Usage::Plain,
                read_fields: Vec::new(),
            });
            self.out.captures.push(Capture {
                path: path.clone(),
                slot: name,
                borrow: Borrow::Shared,
                is_atomic: false,
                is_sequence: false,
                is_assigned: false,
                first_use: None,
            });
            self.out.captures.len() - 1
        })
    }

    /// Notes that the loops use `name` from outside, after so many `others`.
    fn count_variables(&mut self, name: impl ToTokens, others: usize) {
        if others == MAX_CAPTURES {
            let problem =
                format!("a `#[gpu]` loop can use at most {MAX_CAPTURES} variables from outside");
            self.give_up(name, problem, "gather them in an array or a `GpuType` struct");
        }
    }

    /// A `let` for each of the function's closures that `each` calls. The loop gets its own copy,
    /// which must see the same variables with the same values.
    pub(super) fn host_closures(&mut self, each: &syn::ExprForLoop) -> Vec<syn::Stmt> {
        let (mut users, mut closures) = (each.to_token_stream(), Vec::new());
        for (at, variable) in self.host.variables.iter().enumerate().rev() {
            let (name, (earlier, later)) = (&variable.name.text, self.host.variables.split_at(at));
            let Some(definition) = variable
                .closure
                .as_ref()
                .filter(|_| later[1..].iter().all(|v| v.name.text != *name))
            else {
                continue;
            };
            let (pattern, closure) = &**definition;
            if self.has_given_up || !mentions(&users, name) {
                continue;
            }
            self.count_variables(pattern, closures.len());
            let copied = earlier.iter().filter(|v| v.is_mutable && closure.capture.is_some());
            let is_own = |name: &str| closure.inputs.iter().any(|input| mentions(input, name));
            if let Some(changed) = later
                .iter()
                .chain(copied)
                .map(|v| &v.name.text)
                .find(|v| mentions(&closure.body, v) && !is_own(v))
            {
                let problem = format!(
                    "a `#[gpu]` loop calls this closure, but `{changed}` may have changed by then"
                );
                self.errors.add(closure, problem, "define the closure inside the loop");
            }
            closure.to_tokens(&mut users);
            closures.insert(0, syn::parse_quote!(let #pattern = #closure;));
        }
        closures
    }

    /// The captured place that `place` is or lies in.
    fn root(&self, place: &syn::Expr) -> Option<Path> {
        self.outside(base(place))
    }

    fn borrow(&mut self, path: &Path, borrow: Borrow) {
        let number = self.capture_number(path);
        self.out.captures[number].borrow = self.out.captures[number].borrow.max(borrow);
        self.out.source.captures[number].exclusive = true;
    }

    pub(super) fn note_written(&mut self, place: &syn::Expr) {
        match bare(place) {
            syn::Expr::Tuple(parts) => parts.elems.iter().for_each(|part| self.note_written(part)),
            syn::Expr::Array(parts) => parts.elems.iter().for_each(|part| self.note_written(part)),
            _ if self.is_undeclared(base(place)) => self.out.writes_undeclared = true,
            _ => _ = self.root(place).inspect(|path| self.borrow(path, Borrow::Written)),
        }
    }

    /// The captured place that `value` refers into, or whose elements it gives.
    pub(super) fn origin(&self, value: &syn::Expr) -> Option<Path> {
        self.outside(value).or_else(|| match bare(value) {
            syn::Expr::Path(name) => self.binding(name.path.get_ident()?)?.origin.clone(),
            syn::Expr::MethodCall(call) if call.method != "zip" && call.method != "map" => {
                self.origin(&call.receiver)
            }
            syn::Expr::Index(syn::ExprIndex { expr: inner, .. })
            | syn::Expr::Field(syn::ExprField { base: inner, .. })
            | syn::Expr::Unary(syn::ExprUnary { expr: inner, .. })
            | syn::Expr::Reference(syn::ExprReference { expr: inner, .. }) => self.origin(inner),
            _ => None,
        })
    }

    /// Lowers a pattern whose bindings have this [`Lowerer::origin`].
    pub(super) fn pattern_of(
        &mut self,
        pattern: &mut syn::Pat,
        kind: Kind,
        origin: Option<Path>,
    ) -> source::Pattern {
        let first = self.bindings.len();
        let lowered = self.pattern(pattern, kind);
        self.bindings[first..].iter_mut().for_each(|binding| binding.origin.clone_from(&origin));
        lowered
    }

    /// `place` is an atomic, or has some.
    pub(super) fn note_atomic(&mut self, place: &syn::Expr) {
        let Some(path) = self.origin(place) else { return };
        let number = self.capture_number(&path);
        self.out.source.captures[number].exclusive = true;
        let is_new = !std::mem::replace(&mut self.out.captures[number].is_atomic, true);
        if is_new
            && self
                .host
                .find(&path.root)
                .is_some_and(|own| own.reference == Some(false) || own.is_counted)
        {
            let help = format!(
                "take `{}` as a `&mut`, or count in a local atomic and add that to it after the loop",
                path.root
            );
            self.errors.add(path, super::atomic::SHARED_ATOMICS, help);
        }
    }

    pub(super) fn note_assigned(&mut self, place: &syn::Expr) {
        self.note_written(place);
        if let Some(path) = self.outside(place).filter(|path| path.fields.is_empty()) {
            let number = self.capture_number(&path);
            self.out.captures[number].is_assigned = true;
        }
    }

    /// `value` is passed on whole, which reborrows it if it is a `&mut`.
    pub(super) fn note_passed(&mut self, value: &syn::Expr) {
        if let Some(path) = self.outside(value).filter(|path| path.fields.is_empty())
            && self.host.find(&path.root).is_some_and(|variable| variable.reference == Some(true))
        {
            self.borrow(&path, Borrow::Lent);
        }
    }

    /// `place` is the receiver of a helper, which may take `&mut self`.
    pub(super) fn note_receiver(&mut self, place: &syn::Expr) {
        // A deeper field may lie behind a shared reference.
        if let Some(path) = self.root(place).filter(|path| path.fields.len() <= 1)
            && let Some(variable) = self.host.find(&path.root)
            && (variable.reference == Some(true) || (variable.is_mutable && path.fields.is_empty()))
            && !self.host.shared.iter().any(|shared| shared.may_overlap(&path))
        {
            self.borrow(&path, Borrow::Lent);
        }
    }

    /// A slot for what a helper does to its receiver, if that is or lies in a capture.
    pub(super) fn receiver_slot(&mut self, place: &syn::Expr, span: Span) -> Option<syn::Ident> {
        let place = if let syn::Expr::Reference(lent) = bare(place) { &lent.expr } else { place };
        let (capture, is_whole) = (self.root(place)?, Path::of(place).is_some());
        let (slot, capture) = (self.unanswered_slot(span), self.capture_number(&capture));
        self.out.receivers.push(unit::Receiver { capture, is_whole, slot: slot.clone() });
        Some(slot)
    }

    pub(super) fn note_sequence(&mut self, place: &syn::Expr) {
        if let Some(path) = self.outside(place) {
            let number = self.capture_number(&path);
            self.out.captures[number].is_sequence |= self.out.captures[number].path == path;
        }
    }
}

/// The variable or field that `place` is or lies in, if it has one.
fn base(place: &syn::Expr) -> &syn::Expr {
    match bare(place) {
        _ if Path::of(place).is_some() => place,
        syn::Expr::Index(syn::ExprIndex { expr: inner, .. })
        | syn::Expr::Field(syn::ExprField { base: inner, .. })
        | syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => {
            base(inner)
        }
        _ => place,
    }
}

/// The [`source::Capture::read_fields`] of `whole`, given what the loops capture while its fields
/// are still kept apart.
pub(super) fn read_fields(whole: &Path, apart: &[Capture]) -> Vec<String> {
    let is_replaced =
        |own: &Capture| own.path == *whole && own.borrow == Borrow::Written && !own.is_sequence;
    let field = |own: &Capture| {
        own.path.fields.get(whole.fields.len()).filter(|_| whole.holds(&own.path)).map(member_name)
    };
    let is_changed = |name: &String| {
        let changed = apart.iter().filter(|own| own.borrow != Borrow::Shared || own.is_atomic);
        changed.clone().any(|own| is_replaced(own) || field(own).as_ref() == Some(name))
    };
    apart.iter().filter_map(field).filter(|name| !is_changed(name)).collect()
}
