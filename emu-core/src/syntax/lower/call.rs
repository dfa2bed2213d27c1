//! Calls of functions and closures.

use super::extent::last_token;
use super::*;
use crate::intrinsic::Method;
use crate::ir::source::{Closure, MethodCall, Operator};
use crate::ir::{Op, Scalar};
use crate::syntax::methods::{Meaning, meaning};
use crate::syntax::operators::looked_up;
use crate::syntax::scope::is_item_name;
use crate::syntax::{bare, last_name};
use std::collections::BTreeSet;
use syn::Expr as Syn;

pub(super) const USE_AN_ARRAY: &str =
    "use an array such as `[0.0; 16]`, or make the vector before the loop and index it";
pub(super) const USE_BYTES: &str =
    "compute numbers or bytes in the loop, and make the text from them afterwards";
pub(super) const USE_A_TABLE: &str =
    "number the keys before the loop, and index a slice with those numbers";

/// A closure whose body is being lowered.
pub(super) struct OpenClosure {
    first_local: Local,
    /// The mutable locals from outside that it uses.
    uses: Vec<Local>,
    /// The captures that it uses, of variables that are or may be `mut`.
    pub captures: BTreeSet<u32>,
}

impl OpenClosure {
    pub fn note_use(&mut self, local: Local, is_mutable: bool) {
        if is_mutable && local < self.first_local && !self.uses.contains(&local) {
            self.uses.push(local);
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn refuse_allocation(
        &mut self,
        tokens: impl ToTokens,
        help: impl std::fmt::Display,
    ) -> Expr {
        self.has_allocated = true;
        self.refuse(tokens, "this allocates memory, which a `#[gpu]` loop cannot do", help)
    }

    pub(super) fn closure(&mut self, closure: &mut syn::ExprClosure) -> Expr {
        let (first_local, end) =
            (Local::new(self.out.source.locals.len()), last_token(&closure.body));
        self.closures.push(OpenClosure {
            first_local,
            uses: Vec::new(),
            captures: BTreeSet::new(),
        });
        let (parameters, body) = self.scoped(|lowerer| {
            let parameters = closure
                .inputs
                .iter_mut()
                .map(|input| lowerer.pattern(input, Kind::Unknown))
                .collect();
            (
                parameters,
                lowerer.returnable(&closure.output, |lowerer| lowerer.expr(&mut closure.body)),
            )
        });
        let (never, copy) = (never(), &closure.body);
        *closure.body = Syn::Verbatim(quote_spanned!(end=> { #never #copy }));
        let OpenClosure { uses, captures, .. } = self.closures.pop().expect("it was pushed");
        let (moved, moved_captures) =
            closure.capture.map(|_| (uses, Vec::from_iter(captures))).unwrap_or_default();
        Expr::Closure(Closure { parameters, body, moved, moved_captures }.into())
    }

    pub(super) fn arguments<'e>(
        &mut self,
        arguments: impl IntoIterator<Item = &'e mut Syn>,
    ) -> Vec<Expr> {
        let lower = |argument: &mut Syn| {
            self.is_argument = matches!(bare(argument), Syn::Path(_));
            self.note_passed(argument);
            let lowered = self.expr(argument);
            self.is_argument = false;
            lowered
        };
        arguments.into_iter().map(lower).collect()
    }

    pub(super) fn call(&mut self, expr: &mut Syn) -> Expr {
        let Syn::Call(call) = expr else { unreachable!("the caller matched it") };
        let path = match bare(&call.func) {
            Syn::Path(path) if !self.is_variable(path) => path.clone(),
            _ => {
                return Expr::Invoke(self.boxed(&mut call.func), self.arguments(&mut call.args));
            }
        };
        if let Some(lowered) = self.atomic_function(expr, &path.path) {
            return lowered;
        }
        let Syn::Call(call) = expr else { unreachable!("the caller matched it") };
        let mut names = path.path.segments.iter().rev().map(|segment| &segment.ident);
        let (function, owner) = (names.next().expect("a path has a segment"), names.next());
        let (name, owner_name) =
            (last_name(&path.path), owner.map(ToString::to_string).unwrap_or_default());
        let primitive = match &path.qself {
            Some(qualified) if qualified.position == 0 => {
                crate::syntax::kind::primitive(&qualified.ty)
            }
            _ => Scalar::named(&owner_name),
        };
        match (name.as_str(), call.args.len()) {
            _ if owner_name == "chain" && crate::syntax::mentions(&path, "__private") => {
                self.chain_step(&name, call)
            }
            ("Some", 1) => Expr::Some(self.boxed(&mut call.args[0])),
            ("default", 0) => self.host_value(expr),
            _ if let Some(help) = instead_of(&owner_name).filter(|_| !is_item_name(function)) => {
                self.refuse_allocation(path, help)
            }
            ("from", 1) if owner.is_some() || path.qself.is_some() => {
                let value = self.expr(&mut call.args[0]);
                self.conversion(expr, value)
            }
            // Such as `T::PI()`, or a variant with no fields.
            (_, 0) if is_item_name(function) => self.host_value(expr),
            _ if is_item_name(function) => {
                let may_be_missing = path.path.get_ident().is_some_and(|own| own != "Self");
                let written =
                    (may_be_missing && method::is_repeatable(&call.args)).then(|| call.clone());
                let fields =
                    (0..).map(|k: u32| k.to_string()).zip(self.exprs(&mut call.args)).collect();
                let ty = self.see_constructor(expr, &name, written.map(|call| (call, &path.path)));
                Expr::Construct { ty, name, fields, rest: None }
            }
            _ if let Some(lowered) =
                primitive.and_then(|ty| self.primitive_function(expr, ty, &name)) =>
            {
                lowered
            }
            _ if path.qself.is_some() || primitive.is_some() || owner.is_some_and(is_item_name) => {
                self.associated_function(expr, path)
            }
            _ => self.free_function(expr, path.path, &owner_name),
        }
    }

    /// A slot for what a call makes, if `name` is that of its struct or variant and not of a function.
    /// If there is no such name, the call as `written` has the only error, as for a free function.
    fn see_constructor(
        &mut self,
        expr: &mut Syn,
        name: &str,
        written: Option<(syn::ExprCall, &syn::Path)>,
    ) -> Slot {
        let span = expr.span();
        let Syn::Call(call) = expr else { unreachable!("the caller matched it") };
        let function = self.unanswered_slot(span);
        let (slot, made) =
            self.slot(span, |own| quote_spanned!(span=> #own.made_by(#function, #name)));
        let (extent, path) = (Extent::of(&call.func), &call.func);
        let seen = match written {
            Some((written, path)) => {
                let value = function::imported_value(path, true);
                quote_spanned!(span=> (#made.see(#written), #function.see(#value)).1)
            }
            None => quote_spanned!(span=> #function.see(#path)),
        };
        *call.func = Syn::Verbatim(extent.stretched(seen));
        *expr = Syn::Verbatim(quote_spanned!(span=> #made.see(#expr)));
        slot
    }

    /// A call that stands for one step of an iterator chain's last method.
    fn chain_step(&mut self, name: &str, call: &mut syn::ExprCall) -> Expr {
        if name == "typed" {
            return self.expr(&mut call.args[0]);
        }
        if name == "ordered" || name == "owned" {
            let keys = self.exprs(&mut call.args);
            let method = if name == "owned" { "clone" } else { "chain::ordered" };
            return self.by_value(method, keys, &call.func);
        }
        let Syn::Reference(syn::ExprReference { expr: mut result, .. }) = call.args[0].clone()
        else {
            return Expr::Combine(self.exprs(&mut call.args));
        };
        let op = match name {
            "push" => return self.push(&result, &mut call.args[1]).unwrap_or(Expr::UNIT),
            "sum" => Op::Add,
            _ => Op::Mul,
        };
        self.note_written(&result);
        let operator =
            Operator { op, wrapping: false, overload: None, spot: self.spot(&call.func) };
        Expr::Update {
            place: self.boxed(&mut result),
            operator,
            value: self.boxed(&mut call.args[1]),
            payload: None,
        }
    }

    /// A call of the linker's own `name`, which reads through references and needs no witness.
    pub(super) fn by_value(&mut self, name: &str, operands: Vec<Expr>, at: impl ToTokens) -> Expr {
        let (name, spot) = (name.to_owned(), self.blamed(at));
        Expr::Method(Box::new(MethodCall { name, operands, overload: None, result: None, spot }))
    }

    pub(super) fn is_variable(&self, path: &syn::ExprPath) -> bool {
        path.path
            .get_ident()
            .is_some_and(|name| self.binding(name).is_some() || self.host.find(name).is_some())
    }

    /// `f32::sqrt(x)`, `u32::from(x)` and the like.
    fn primitive_function(&mut self, expr: &mut Syn, ty: Scalar, name: &str) -> Option<Expr> {
        let Syn::Call(call) = expr else { return None };
        let (arguments, spot) = (call.args.len().checked_sub(1)?, self.spot(&call.func));
        let row = |name: &str| {
            Some(Meaning::Operator { op: Op::Method(Method::named(name, 1)?), wrapping: false })
        };
        let (name, meaning) = match name {
            "from_f32" | "from_f64" if ty == Scalar::F16 => ("From::from", Meaning::Library),
            "from_le_bytes" | "from_be_bytes" => (name, Meaning::Library),
            "from_ne_bytes" => ("from_le_bytes", Meaning::Library),
            "from_bits" => (name, row(&format!("{ty}_from_bits"))?),
            "from_le" | "from_be" => (name, row(name)?),
            _ => (name, meaning(name, arguments)),
        };
        match meaning {
            Meaning::Operator { op, wrapping } => {
                let operands = call.args.iter_mut().map(|operand| self.operand(operand)).collect();
                Some(Expr::Apply(Operator { op, wrapping, overload: None, spot }, operands))
            }
            Meaning::Library => {
                let operands = self.exprs(&mut call.args);
                Some(self.library(expr, name, operands, None, spot))
            }
            Meaning::Helper => None,
        }
    }

    pub(super) fn library(
        &mut self,
        expr: &mut Syn,
        name: &str,
        operands: Vec<Expr>,
        overload: Option<Slot>,
        spot: Spot,
    ) -> Expr {
        let typed = [
            "sum",
            "product",
            "From::from",
            "to_f32",
            "to_f64",
            "to_int_unchecked",
            "from_le_bytes",
            "from_be_bytes",
        ];
        let result = match name {
            "array::from_fn" => Some(self.see_array(expr)),
            _ => typed.contains(&name).then(|| self.see_type(expr)),
        };
        Expr::Method(Box::new(MethodCall {
            name: name.to_owned(),
            operands,
            overload,
            result,
            spot,
        }))
    }

    /// `T::from(value)` or `value.into()`.
    pub(super) fn conversion(&mut self, expr: &mut Syn, value: Expr) -> Expr {
        let (span, number) = (expr.span(), looked_up("From").expect("it is listed").0);
        let (spot, (slot, name)) = (
            self.spot(&expr),
            self.slot(span, |name| quote_spanned!(span=> #name.trying::<#number>().operator())),
        );
        let source = match expr {
            Syn::Call(call) => &mut call.args[0],
            Syn::MethodCall(call) => &mut *call.receiver,
            _ => unreachable!("the caller matched it"),
        };
        expr::through(&name, "right", source);
        expr::through(&name, "left", expr);
        self.library(expr, "From::from", vec![value], Some(slot), spot)
    }
}

/// What to use in place of one of std's types that allocate.
fn instead_of(ty: &str) -> Option<&'static str> {
    match ty {
        "Vec" | "VecDeque" => Some(USE_AN_ARRAY),
        "Box" => Some("hold the value itself"),
        "String" => Some(USE_BYTES),
        "HashMap" | "HashSet" | "BTreeMap" => Some(USE_A_TABLE),
        _ => None,
    }
}

/// A closure that calls `function` with its `count` parameters.
pub(super) fn wrapped(function: &syn::ExprPath, count: usize) -> Syn {
    let parameters: Vec<_> = (0..count).map(|k| hidden(format_args!("argument{k}"))).collect();
    syn::parse_quote!(|#(#parameters),*| #function(#(#parameters),*))
}
