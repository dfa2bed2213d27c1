//! Expressions other than calls and control flow.

use super::*;
use crate::ir::source::{Literal, Operator, TypeRef};
use crate::ir::{Op, Scalar};
use crate::link::MAX_LOCAL_SCALARS;
use crate::syntax::kind::primitive;
use crate::syntax::operators::{self, OperatorTrait};
use crate::syntax::scope::{is_item_name, member_name};
use crate::syntax::{bare, last_name, respanned};
use syn::Expr as Syn;

type Steps = Vec<Option<(Op, u8)>>;

pub(super) const NO_SUCH_TYPE: &str = "a `#[gpu]` loop cannot hold a value of this type";
pub(super) const OTHER_TYPES: &str =
    "use `bool`, a float, or an integer of up to 64 bits; for text use bytes, such as `b'a'`";

impl Lowerer<'_> {
    /// Lowers `expr`, and writes the WGSL for its arithmetic.
    pub(super) fn expr(&mut self, expr: &mut Syn) -> Expr {
        match self.operand(expr) {
            arithmetic @ Expr::Apply(Operator { op, .. }, _) if !op.is_comparison() => {
                Expr::Payload(self.payload(&[&arithmetic], None), Box::new(arithmetic))
            }
            other => other,
        }
    }

    pub(super) fn boxed(&mut self, expr: &mut Syn) -> Box<Expr> {
        Box::new(self.expr(expr))
    }

    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Syn>) -> Vec<Expr> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// Lowers `expr` as part of a larger payload, or of an index, which needs none.
    pub(super) fn operand(&mut self, expr: &mut Syn) -> Expr {
        let (extent, outer) = (Extent::of(expr), self.is_data);
        self.is_data = match expr {
            Syn::Path(_) | Syn::Paren(_) | Syn::Group(_) => outer && !self.is_argument,
            Syn::Binary(_) | Syn::Unary(_) | Syn::Cast(_) | Syn::Range(_) => true,
            _ => matches!(expr, Syn::Field(_) | Syn::Index(_) | Syn::MethodCall(_)),
        };
        let lowered = self.deeper(extent.first(), |lowerer| lowerer.by_form(expr));
        self.is_data = outer;
        extent.cover(expr);
        lowered
    }

    fn by_form(&mut self, expr: &mut Syn) -> Expr {
        if let Some(capture) = self.capture(expr) {
            return capture;
        }
        if let Some(literal) = self.literal(expr, |_| None) {
            return literal;
        }
        match expr {
            Syn::Paren(inner) => self.operand(&mut inner.expr),
            Syn::Group(inner) => self.operand(&mut inner.expr),
            Syn::Const(_) if let Some(atomic) = self.constant_atomic(expr) => atomic,
            Syn::Path(_) | Syn::Const(_) => self.name(expr),
            Syn::Unary(unary) => self.unary(unary),
            Syn::Binary(binary) => self.binary(binary),
            Syn::Cast(_) => self.cast(expr),
            // The rest of a `static` need not be able to go to a device.
            Syn::Field(field) if self.is_in_item(&field.base) => match self.is_undeclared(expr) {
                true => self.undeclared(expr, expr.span()),
                false => self.host_value(expr),
            },
            Syn::Field(field) => {
                Expr::Field(self.boxed(&mut field.base), member_name(&field.member))
            }
            Syn::Index(index) => self.index(index),
            Syn::Reference(reference) => {
                let mutable = reference.mutability.is_some();
                if mutable {
                    self.note_written(&reference.expr);
                }
                Expr::Borrow { place: self.boxed(&mut reference.expr), mutable }
            }
            Syn::Range(range) => self.range(range),
            Syn::Tuple(tuple) => Expr::Tuple(self.exprs(&mut tuple.elems)),
            Syn::Array(array) => Expr::Array(self.exprs(&mut array.elems)),
            Syn::Repeat(repeat) if is_too_long(&repeat.len) => {
                let problem = format!(
                    "an array in a `#[gpu]` loop can hold at most {MAX_LOCAL_SCALARS} numbers"
                );
                let help = "make a vector before the loop, and give each iteration a part of it";
                self.refuse(&repeat.len, problem, help)
            }
            Syn::Repeat(repeat) => Expr::Repeat(self.boxed(&mut repeat.expr), self.see_array(expr)),
            Syn::Struct(literal) => {
                let fields = literal.fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    (member_name(&field.member), self.expr(&mut field.expr))
                });
                let (fields, name) = (fields.collect(), last_name(&literal.path));
                let rest = literal.rest.as_mut().map(|rest| self.boxed(rest));
                let span = expr.span();
                let (ty, slot) = self.slot(span, |slot| quote_spanned!(span=> #slot.made()));
                through(&slot, "peek", expr);
                Expr::Construct { ty, name, fields, rest }
            }
            Syn::Assign(assign) => {
                self.note_assigned(&assign.left);
                Expr::Assign {
                    value: self.boxed(&mut assign.right),
                    place: self.boxed(&mut assign.left),
                }
            }
            Syn::Infer(_) => Expr::Block(Vec::new()),
            Syn::Call(_) => self.call(expr),
            Syn::MethodCall(_) => self.method_call(expr),
            Syn::Closure(closure) => self.closure(closure),
            Syn::Macro(_) => self.macro_call(expr),
            _ => self.control(expr),
        }
    }

    fn name(&mut self, expr: &mut Syn) -> Expr {
        if let Syn::Path(path) = expr {
            if let Some(binding) = path.path.get_ident().and_then(|ident| self.binding(ident)) {
                let (local, is_mutable) = (binding.local, binding.is_mutable);
                self.closures.iter_mut().for_each(|closure| closure.note_use(local, is_mutable));
                let is_shared = is_mutable && self.level == Some(Level::Threads);
                return Expr::Local(local, is_shared.then(|| self.blamed(&expr)));
            }
            let last = &path.path.segments.last().expect("a path has a segment").ident;
            let (is_item, name) = (is_item_name(last), last.clone());
            let is_undeclared = self.is_undeclared(expr);
            let is_data = self.is_data || (is_undeclared && !self.is_helper && !self.is_argument);
            if !is_item && !is_data {
                return self.function_value(expr);
            } else if is_undeclared {
                return self.undeclared(expr, name.span());
            }
        }
        if !is_none(expr) {
            return self.host_value(expr);
        }
        let span = expr.span();
        let (slot, name) = self.slot(span, |name| quote_spanned!(span=> (&#name).none(&#expr)));
        through(&name, "peek", expr);
        Expr::Constant(slot)
    }

    /// Leaves `expr` for the host to evaluate, once.
    pub(super) fn host_value(&mut self, expr: &mut Syn) -> Expr {
        let (slot, name) = self.constant(&expr);
        through(&name, "peek", expr);
        Expr::Constant(slot)
    }

    /// The same for a name that may be misspelt.
    fn undeclared(&mut self, expr: &mut Syn, span: Span) -> Expr {
        self.out.reads_undeclared = true;
        let scope = self.names_in_scope(span);
        let (slot, name) =
            self.slot(span, |name| quote_spanned!(span=> { #scope #name.constant(&#expr) }));
        through(&name, "peek", expr);
        Expr::Constant(slot)
    }

    /// A `let` for each local. For a misspelt name rustc suggests a variable, so its errors are equal
    /// only if it finds the same ones in scope.
    pub(super) fn names_in_scope(&self, span: Span) -> TokenStream {
        let names = self.bindings.iter().map(|own| syn::Ident::new_raw(&own.name.text, span));
        quote!(#(let #names = ();)*)
    }

    fn range(&mut self, range: &mut syn::ExprRange) -> Expr {
        let [start, end] = match [&mut range.start, &mut range.end] {
            [Some(start), Some(end)] => self.pair([start, end], true, Self::operand).map(Some),
            bounds => bounds.map(|bound| bound.as_mut().map(|bound| self.operand(bound))),
        };
        let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
        let overflow = (start.is_some() && end.is_none()).then(|| self.overflow_spot(range.limits));
        Expr::Range { start: start.map(Box::new), end: end.map(Box::new), inclusive, overflow }
    }

    /// Where `start..` overflows. std's panic is located in std, so the host causes that very one.
    fn overflow_spot(&mut self, dots: syn::RangeLimits) -> Spot {
        let spot = self.spot(dots);
        let panic = &mut self.out.spots[spot.index()].panic;
        let cause = quote!(::core::iter::Iterator::next(&mut (::core::primitive::u8::MAX..)));
        *panic = Some(quote!({ let _ = #cause; #panic }));
        spot
    }

    fn index(&mut self, index: &mut syn::ExprIndex) -> Expr {
        let is_std = matches!(self.kind(&index.expr), Kind::Sequence(_));
        if !is_std && matches!(bare(&index.index), Syn::Reference(_)) {
            return self.refuse(
                index,
                "a `#[gpu]` loop cannot look up a key in a map",
                call::USE_A_TABLE,
            );
        }
        let spot = self.spot(&index);
        self.note_sequence(&index.expr);
        let base = self.boxed(&mut index.expr);
        let at =
            self.literal(&mut index.index, |_| is_std.then_some(TypeRef::Known(Scalar::Usize)));
        let at = Box::new(at.unwrap_or_else(|| self.operand(&mut index.index)));
        let own = (!is_std).then(|| {
            let [shared, mutable] = ["Index", "IndexMut"]
                .map(|name| operators::looked_up(name).expect("it is listed").0);
            let (slot, name) = self.see_operands(
                quote!(trying::<#shared>().indexing),
                &mut index.expr,
                Some(&mut index.index),
            );
            let span = name.span();
            self.out
                .answers
                .push(quote_spanned!(span=> #name.trying::<#mutable>().indexing_mutably()));
            [slot, Slot::new(self.out.answers.len() - 1)]
        });
        // A call of `Index` panics at the brackets, and built-in indexing where the expression starts.
        let open = index.bracket_token.span.open();
        let is_later = !Extent::of(&index.expr).starts_beside(open);
        let brackets = is_later.then(|| {
            let (slot, _) =
                self.see_operands(quote!(calls_index), &mut index.expr, Some(&mut index.index));
            (slot, self.spot(quote_spanned!(open=> _)))
        });
        Expr::Index { base, index: at, own, brackets, spot }
    }

    fn cast(&mut self, expr: &mut Syn) -> Expr {
        let Syn::Cast(cast) = expr else { unreachable!("the caller matched it") };
        if ["u128", "i128"].contains(&cast.ty.to_token_stream().to_string().as_str()) {
            return self.refuse(&cast.ty, NO_SUCH_TYPE, OTHER_TYPES);
        }
        let known = primitive(&cast.ty);
        // rustc gives a literal the cast's type, but would not through a slot.
        let settled = |literal| {
            let fits = |ty: &Scalar| match literal {
                Literal::Integer(_) => ty.is_integer(),
                Literal::Float(..) => ty.is_float(),
            };
            known.filter(fits).map(TypeRef::Known)
        };
        let operand =
            self.literal(&mut cast.expr, settled).unwrap_or_else(|| self.expr(&mut cast.expr));
        Expr::Cast(
            Box::new(operand),
            known.map_or_else(|| TypeRef::Slot(self.see_type(expr)), TypeRef::Known),
        )
    }

    fn unary(&mut self, unary: &mut syn::ExprUnary) -> Expr {
        let op = match unary.op {
            syn::UnOp::Neg(_) => Op::Neg,
            syn::UnOp::Not(_) => Op::Not,
            _ => return self.deref(&mut unary.expr),
        };
        let (spot, is_plain) = (self.spot(unary.op), self.kind(&unary.expr) == Kind::Primitive);
        let operand = self.operand(&mut unary.expr);
        let overload =
            (!is_plain).then(|| self.see_operands(lookup(op, false), &mut unary.expr, None).0);
        Expr::Apply(Operator { op, wrapping: false, overload, spot }, vec![operand])
    }

    fn deref(&mut self, reference: &mut Syn) -> Expr {
        let (span, lowered) = (first_token(reference).span(), self.boxed(reference));
        let is_double = (!matches!(*lowered, Expr::Capture(..))).then(|| {
            let (slot, name) = self.slot(span, |name| quote!(#name.is_double_reference()));
            through(&name, "peek", reference);
            slot
        });
        Expr::Deref(lowered, is_double)
    }

    fn binary(&mut self, binary: &mut syn::ExprBinary) -> Expr {
        let Some((op, assigns)) = operators::binary(&binary.op) else {
            let is_and = matches!(binary.op, syn::BinOp::And(_));
            return Expr::ShortCircuit(
                is_and,
                self.boxed(&mut binary.left),
                self.boxed(&mut binary.right),
            );
        };
        let spot = self.spot(first_token(&binary.left));
        let is_plain =
            [&binary.right, &binary.left].iter().all(|side| self.kind(side) == Kind::Primitive);
        if assigns {
            self.note_assigned(&binary.left);
        }
        let are_alike = is_plain && !matches!(op, Op::Shl | Op::Shr);
        let lower = if op.is_comparison() { Self::expr } else { Self::operand };
        let [left, right] = self.pair([&mut binary.left, &mut binary.right], are_alike, lower);
        let overload = (!is_plain).then(|| {
            self.see_operands(lookup(op, assigns), &mut binary.left, Some(&mut binary.right)).0
        });
        let operator = Operator { op, wrapping: false, overload, spot };
        if !assigns {
            return Expr::Apply(operator, vec![left, right]);
        }
        let payload = Some(self.payload(&[&left, &right], Some(op)));
        Expr::Update { place: Box::new(left), operator, value: Box::new(right), payload }
    }

    /// Passes an operator's operands through a slot, which finds the user's `impl` if there is one.
    pub(super) fn see_operands(
        &mut self,
        lookup: TokenStream,
        left: &mut Syn,
        right: Option<&mut Syn>,
    ) -> (Slot, syn::Ident) {
        let span = first_token(left).span();
        let lookup = respanned(lookup, span);
        let (slot, name) = self.slot(span, |name| quote_spanned!(span=> #name.#lookup()));
        through(&name, if right.is_some() { "left" } else { "only" }, left);
        right.into_iter().for_each(|right| through(&name, "right", right));
        (slot, name)
    }

    /// Writes the WGSL for `trees`, joined by `last` if there are two.
    fn payload(&mut self, trees: &[&Expr], last: Option<Op>) -> u32 {
        let (mut steps, mut names) = (Steps::new(), Vec::new());
        trees.iter().for_each(|tree| self.flatten(tree, &mut steps, &mut names));
        steps.extend(last.map(|op| Some((op, 2))));
        self.out.payloads.push(crate::payload::write(&steps, &names));
        self.out.source.payloads.push(steps);
        self.out.payloads.len() as u32 - 1
    }

    fn flatten(&self, tree: &Expr, steps: &mut Steps, names: &mut Vec<String>) {
        match tree {
            Expr::Apply(operator, operands) if !operator.op.is_comparison() => {
                operands.iter().for_each(|operand| self.flatten(operand, steps, names));
                steps.push(Some((operator.op, operands.len() as u8)));
            }
            _ => {
                steps.push(None);
                names.push(self.name_of(tree).to_owned());
            }
        }
    }

    fn name_of<'e>(&'e self, expr: &'e Expr) -> &'e str {
        match expr {
            Expr::Local(local, _) => &self.out.source.locals[local.index()],
            Expr::Capture(number, _) => &self.out.source.captures[*number as usize].name,
            Expr::Field(_, name) => name,
            Expr::Index { base: inner, .. } | Expr::Deref(inner, _) | Expr::Cast(inner, _) => {
                self.name_of(inner)
            }
            _ => "",
        }
    }
}

/// Whether an array's length is a number that no local can have.
fn is_too_long(len: &Syn) -> bool {
    matches!(bare(len), Syn::Lit(syn::ExprLit { lit: syn::Lit::Int(digits), .. })
        if digits.base10_parse().is_ok_and(|len: usize| len > MAX_LOCAL_SCALARS))
}

pub(super) fn is_none(expr: &Syn) -> bool {
    matches!(bare(expr), Syn::Path(name) if name.path.is_ident("None"))
}

/// Passes `operand` through `method` of a slot. Going through a reference leaves a place a place, and
/// moves nothing.
pub(super) fn through(slot: &syn::Ident, method: &str, operand: &mut Syn) {
    let (span, extent) = (slot.span(), Extent::of(operand));
    let method = syn::Ident::new(method, span);
    let mut copy = quote_spanned!(span=> #slot.#method(&(#operand)).place);
    // rustc suggests removing a borrow only if it sees one.
    if let Syn::Reference(syn::ExprReference { and_token, mutability: None, expr, .. }) = operand {
        let inner = Extent::of(expr);
        let reference = inner.stretched(copy);
        copy = quote_spanned!(inner.first()=> #and_token *#reference);
    }
    *operand = Syn::Verbatim(extent.stretched(copy));
}

/// The method that finds the source of an operator.
fn lookup(op: Op, assigns: bool) -> TokenStream {
    let number = OperatorTrait::of(op, assigns).number();
    let method = if op.is_comparison() { quote!(comparison) } else { quote!(operator) };
    quote!(trying::<#number>().#method)
}

/// Tokens that start where `expr` does, found without printing all of it.
pub(super) fn first_token(expr: &Syn) -> TokenStream {
    match expr {
        Syn::Binary(binary) => first_token(&binary.left),
        Syn::MethodCall(call) => first_token(&call.receiver),
        Syn::Call(call) => first_token(&call.func),
        Syn::Index(index) => first_token(&index.expr),
        Syn::Paren(inner) => quote_spanned!(inner.paren_token.span.open()=> _),
        _ => expr.to_token_stream().into_iter().take(1).collect(),
    }
}
