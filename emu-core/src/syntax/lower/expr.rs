//! Expressions other than calls and control flow.

use super::*;
use crate::ir::source::{Literal, Operator, TypeRef};
use crate::ir::{Op, Scalar};
use crate::syntax::kind::primitive;
use crate::syntax::operators::{self, OperatorTrait};
use crate::syntax::scope::{is_item_name, member_name};
use crate::syntax::{bare, last_name};
use syn::Expr as Syn;

type Steps = Vec<Option<(Op, u8)>>;

const NO_SUCH_TYPE: &str = "a `#[gpu]` loop cannot hold a value of this type";
const OTHER_TYPES: &str =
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
        let extent = Extent::of(expr);
        let lowered = self.by_form(expr);
        extent.cover(expr);
        lowered
    }

    fn by_form(&mut self, expr: &mut Syn) -> Expr {
        if let Some(capture) = self.capture(expr) {
            return capture;
        }
        if let Some(literal) = self.literal(expr, None) {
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
            Syn::Range(range) => {
                let [start, end] = [&mut range.start, &mut range.end]
                    .map(|bound| bound.as_mut().map(|bound| Box::new(self.operand(bound))));
                Expr::Range {
                    start,
                    end,
                    inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)),
                }
            }
            Syn::Tuple(tuple) => Expr::Tuple(self.exprs(&mut tuple.elems)),
            Syn::Array(array) => Expr::Array(self.exprs(&mut array.elems)),
            Syn::Repeat(repeat) => Expr::Repeat(self.boxed(&mut repeat.expr), self.see_array(expr)),
            Syn::Struct(literal) => {
                let fields = literal.fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    (member_name(&field.member), self.expr(&mut field.expr))
                });
                let (fields, name) = (fields.collect(), last_name(&literal.path));
                let rest = literal.rest.as_mut().map(|rest| self.boxed(rest));
                Expr::Construct { ty: self.see_for("made", expr), name, fields, rest }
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

    /// A literal, with its sign. `cast_to` is the type that it is cast to at once.
    fn literal(&mut self, expr: &mut Syn, cast_to: Option<Scalar>) -> Option<Expr> {
        let (literal, ty) = self.literal_value(expr)?;
        // rustc gives such a literal the cast's type, but would not through a slot.
        let expected = cast_to.filter(|ty| match literal {
            Literal::Integer(_) => ty.is_integer(),
            Literal::Float(..) => ty.is_float(),
        });
        let ty = ty.or(expected).map_or_else(|| TypeRef::Slot(self.see_type(expr)), TypeRef::Known);
        Some(Expr::Literal(literal, ty))
    }

    /// The value of a literal and the type that it spells out.
    pub(super) fn literal_value(&mut self, expr: &Syn) -> Option<(Literal, Option<Scalar>)> {
        let (sign, literal) = match bare(expr) {
            Syn::Lit(literal) => (1, &literal.lit),
            Syn::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. })
                if let Syn::Lit(literal) = bare(expr) =>
            {
                (-1, &literal.lit)
            }
            _ => return None,
        };
        let ty = Scalar::named(literal.suffix());
        let float = |digits: &str| {
            Some(Literal::Float(
                digits.parse::<f32>().ok()? * sign as f32,
                digits.parse::<f64>().ok()? * sign as f64,
            ))
        };
        let value = match literal {
            _ if ty.is_none() && !literal.suffix().is_empty() => None,
            syn::Lit::Bool(truth) => {
                return Some((Literal::Integer(truth.value.into()), Some(Scalar::Bool)));
            }
            syn::Lit::Byte(byte) => {
                return Some((Literal::Integer(byte.value().into()), Some(Scalar::U8)));
            }
            syn::Lit::Int(digits) if ty.is_some_and(Scalar::is_float) => {
                float(digits.base10_digits())
            }
            syn::Lit::Int(digits) => {
                digits.base10_parse::<i128>().ok().map(|number| Literal::Integer(number * sign))
            }
            syn::Lit::Float(digits) => float(digits.base10_digits()),
            _ => None,
        };
        Some((
            value.unwrap_or_else(|| {
                self.errors.add(literal, NO_SUCH_TYPE, OTHER_TYPES);
                Literal::Integer(0)
            }),
            ty,
        ))
    }

    fn name(&mut self, expr: &mut Syn) -> Expr {
        if let Syn::Path(path) = expr {
            if let Some(binding) = path.path.get_ident().and_then(|ident| self.binding(ident)) {
                let (local, is_mutable) = (binding.local, binding.is_mutable);
                self.closures.iter_mut().for_each(|closure| closure.note_use(local, is_mutable));
                return Expr::Local(local);
            }
            if !is_item_name(&path.path.segments.last().expect("a path has a segment").ident) {
                return self.function_value(expr);
            }
        }
        if !is_none(expr) {
            return self.host_value(expr);
        }
        let span = expr.span();
        let (slot, name) = self.slot(span, |name| quote_spanned!(span=> (&#name).none(&#expr)));
        *expr = Syn::Verbatim(quote_spanned!(span=> (*#name.peek(&#expr))));
        Expr::Constant(slot)
    }

    /// Leaves `expr` for the host to evaluate, once.
    pub(super) fn host_value(&mut self, expr: &mut Syn) -> Expr {
        let (slot, name) = self.constant(&expr);
        *expr = Syn::Verbatim(quote_spanned!(expr.span()=> (*#name.peek(&#expr))));
        Expr::Constant(slot)
    }

    fn index(&mut self, index: &mut syn::ExprIndex) -> Expr {
        if matches!(bare(&index.index), Syn::Reference(_)) {
            return self.refuse(
                index,
                "a `#[gpu]` loop cannot look up a key in a map",
                call::USE_A_TABLE,
            );
        }
        let (spot, is_std) =
            (self.spot(&index), matches!(self.kind(&index.expr), Kind::Sequence(_)));
        self.note_sequence(&index.expr);
        let (base, at) = (self.boxed(&mut index.expr), Box::new(self.operand(&mut index.index)));
        let own = (!is_std).then(|| {
            let [shared, mutable] = ["Index", "IndexMut"]
                .map(|name| operators::looked_up(name).expect("it is listed").0);
            let (slot, name) = self.see_operands(
                quote!(indexing::<#shared>),
                &mut index.expr,
                Some(&mut index.index),
            );
            let span = name.span();
            self.out
                .answers
                .push(quote_spanned!(span=> (&#name.trying::<#mutable>()).indexing_mutably()));
            [slot, Slot::new(self.out.answers.len() - 1)]
        });
        // A call of `Index` panics at the brackets, and built-in indexing where the expression starts.
        let open = index.bracket_token.span.open();
        let is_later = !share_a_line(open, self.out.spots[spot.index()].first);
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
        let operand =
            self.literal(&mut cast.expr, known).unwrap_or_else(|| self.expr(&mut cast.expr));
        Expr::Cast(
            Box::new(operand),
            known.map_or_else(|| TypeRef::Slot(self.see_type(expr)), TypeRef::Known),
        )
    }

    fn unary(&mut self, unary: &mut syn::ExprUnary) -> Expr {
        let op = match unary.op {
            syn::UnOp::Neg(_) => Op::Neg,
            syn::UnOp::Not(_) => Op::Not,
            _ => return Expr::Deref(self.boxed(&mut unary.expr)),
        };
        let (spot, is_plain) = (self.spot(unary.op), self.kind(&unary.expr) == Kind::Primitive);
        let operand = self.operand(&mut unary.expr);
        let overload =
            (!is_plain).then(|| self.see_operands(lookup(op, false), &mut unary.expr, None).0);
        Expr::Apply(Operator { op, wrapping: false, overload, spot }, vec![operand])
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
        let extents = [&binary.left, &binary.right].map(|side| Extent::of(side));
        let [left, right] = [&mut binary.left, &mut binary.right]
            .map(|side| if op.is_comparison() { self.expr(side) } else { self.operand(side) });
        let overload = (!is_plain).then(|| {
            let (left, right) = (&mut *binary.left, &mut *binary.right);
            let (slot, _) = self.see_operands(lookup(op, assigns), left, Some(right));
            extents.into_iter().zip([left, right]).for_each(|(extent, side)| extent.cover(side));
            slot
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
        let lookup = lookup.into_iter().map(|mut tree| {
            tree.set_span(span);
            tree
        });
        let (slot, name) = self.slot(span, |name| quote_spanned!(span=> (&#name).#(#lookup)*()));
        // Going through a reference leaves a place a place, and moves nothing.
        *left = Syn::Verbatim(match right {
            Some(right) => {
                *right = Syn::Verbatim(quote_spanned!(span=> (*#name.right(&(#right)))));
                quote_spanned!(span=> (*#name.left(&(#left))))
            }
            None => quote_spanned!(span=> (*#name.only(&(#left)))),
        });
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
            Expr::Local(local) => &self.out.source.locals[local.index()],
            Expr::Capture(number, _) => &self.out.source.captures[*number as usize].name,
            Expr::Field(_, name) => name,
            Expr::Index { base: inner, .. } | Expr::Deref(inner) | Expr::Cast(inner, _) => {
                self.name_of(inner)
            }
            _ => "",
        }
    }
}

pub(super) fn is_none(expr: &Syn) -> bool {
    matches!(bare(expr), Syn::Path(name) if name.path.is_ident("None"))
}

/// Only rustc's own spans have lines.
fn share_a_line(a: Span, b: Span) -> bool {
    extern crate proc_macro;
    !proc_macro::is_available() || a.unwrap().line() == b.unwrap().line()
}

/// The method that finds the source of an operator.
fn lookup(op: Op, assigns: bool) -> TokenStream {
    let number = OperatorTrait::of(op, assigns).number();
    if op.is_comparison() { quote!(comparison::<#number>) } else { quote!(operator::<#number>) }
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
