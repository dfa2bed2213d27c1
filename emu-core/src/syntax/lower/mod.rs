//! Lowers a loop or a helper's body to a source tree.
//!
//! A macro knows no types, so lowering also rewrites the syntax that it is given into a *witness
//! copy*: the same code, with its literals, calls and constants passed through zero-sized slots.
//! That copy stands where it can never run. rustc infers the slots' types from it, and the code in
//! [`unit`] reads them off.

mod atomic;
mod call;
mod capture;
mod control;
mod expr;
mod extent;
mod function;
mod items;
mod level;
mod literal;
mod macros;
mod method;
mod pattern;
mod unit;

pub(super) use capture::{Borrow, Capture};
pub(super) use extent::Extent;
pub(super) use function::with_marked_type;
pub(super) use unit::Lowered;

use unit::SpotInfo;

use super::kind::Kind;
use super::limits::{MAX_CAPTURES, MAX_EXPRESSION_DEPTH, NAME_THE_PARTS, TOO_DEEP};
use super::scope::{Name, Path, Scope};
use super::{Errors, hidden, hidden_at, miscounted, private};
use crate::ir::Level;
use crate::ir::source::{self, Expr, Local, Slot, Source, Spot, Target};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

pub(super) struct Lowerer<'a> {
    /// The variables around the loops. A helper has none, and captures nothing.
    host: &'a Scope,
    is_helper: bool,
    /// Whether one of its own `unsafe` blocks is open.
    is_unsafe: bool,
    /// Whether the expression being lowered is a whole argument of a call, as a function may be.
    is_argument: bool,
    /// Whether it is a direct part of something that takes data, and so no function.
    is_data: bool,
    /// How many expressions and blocks are open.
    depth: usize,
    /// Whether it has passed a limit, after which nothing more is lowered.
    has_given_up: bool,
    /// Whether an allocation has been refused, so that growing a local needs no error of its own.
    has_allocated: bool,
    /// That of the innermost marked loop, and the loop that the innermost `for` ends in.
    level: Option<Level>,
    directly_nested: Option<*const syn::ExprForLoop>,
    /// Places that are captured whole, although the loops also name their fields.
    wholes: &'a [Path],
    errors: &'a mut Errors,
    out: Lowered,
    bindings: Vec<Binding>,
    exits: Vec<control::Exit>,
    closures: Vec<call::OpenClosure>,
}

struct Binding {
    name: Name,
    local: Local,
    kind: Kind,
    is_mutable: bool,
    /// The captured place that it plainly is a part of.
    origin: Option<Path>,
}

impl<'a> Lowerer<'a> {
    fn new(host: &'a Scope, wholes: &'a [Path], errors: &'a mut Errors) -> Lowerer<'a> {
        let (out, bindings, exits, closures) = Default::default();
        Lowerer {
            host,
            is_helper: false,
            is_unsafe: false,
            is_argument: false,
            is_data: false,
            depth: 0,
            has_given_up: false,
            has_allocated: false,
            level: None,
            directly_nested: None,
            wholes,
            errors,
            out,
            bindings,
            exits,
            closures,
        }
    }

    /// Lowers a run of adjacent `#[gpu]` loops.
    pub fn loops(loops: &[syn::ExprForLoop], host: &Scope, errors: &mut Errors) -> Lowered {
        let lower = |wholes: &[Path], errors: &mut Errors| {
            let mut lowerer = Lowerer::new(host, wholes, errors);
            for mut each in loops.iter().cloned() {
                let (mut closures, first) = (lowerer.host_closures(&each), lowerer.bindings.len());
                let mut body: Vec<Expr> =
                    closures.iter_mut().map(|stmt| lowerer.statement(stmt)).collect();
                body.push(lowerer.for_loop(&mut each));
                lowerer.bindings.truncate(first);
                lowerer.out.source.bodies.push(Expr::Block(body));
                lowerer.out.copy.extend(quote!({ #(#closures)* #each }));
            }
            lowerer.out
        };
        let lowered = lower(&[], errors);
        let paths = || lowered.captures.iter().map(|capture| &capture.path);
        let is_whole = |path: &&Path| paths().any(|part| path.holds(part) && part != *path);
        let mut wholes: Vec<Path> = paths().filter(is_whole).cloned().collect();
        wholes.sort_by_key(|path| path.fields.len());
        if wholes.is_empty() {
            return lowered;
        }
        let mut merged = lower(&wholes, &mut Errors::default());
        for (capture, seen) in merged.source.captures.iter_mut().zip(&merged.captures) {
            capture.read_fields = capture::read_fields(&seen.path, &lowered.captures);
        }
        merged
    }

    /// Lowers a helper. Each parameter comes with an expression of its type for the witness copy.
    pub fn helper(
        parameters: Vec<(syn::Pat, TokenStream)>,
        result: &syn::ReturnType,
        body: &syn::Block,
        tracks_caller: bool,
        errors: &mut Errors,
    ) -> Lowered {
        let (host, mut body) = (Scope::default(), body.clone());
        let mut lowerer = Lowerer { is_helper: true, ..Lowerer::new(&host, &[], errors) };
        lowerer.out.source.tracks_caller = tracks_caller;
        let mut declarations = TokenStream::new();
        for (mut pattern, value) in parameters {
            let lowered = lowerer.pattern(&mut pattern, Kind::Unknown);
            lowerer.out.source.parameters.push(lowered);
            declarations.extend(quote!(let #pattern = #value;));
        }
        let lowered = lowerer.returnable(result, |lowerer| lowerer.block(&mut body));
        lowerer.out.source.bodies.push(lowered);
        // rustc words the lack of a result differently for a closure.
        if matches!(
            body.stmts.last(),
            None | Some(syn::Stmt::Expr(_, Some(_)) | syn::Stmt::Local(_))
        ) && !super::mentions(result, "impl")
        {
            body.stmts.push(syn::Stmt::Expr(syn::Expr::Verbatim(never()), None));
        }
        let (never, result) =
            (never(), Some(result).filter(|result| !super::mentions(result, "impl")));
        lowerer.out.copy = quote!(let _ = || #result { #never #declarations #body };);
        lowerer.out
    }

    /// A new slot. `answer` makes its witness from its name.
    fn slot(
        &mut self,
        span: Span,
        answer: impl FnOnce(&syn::Ident) -> TokenStream,
    ) -> (Slot, syn::Ident) {
        let number = self.out.answers.len();
        let name = hidden_at(format_args!("slot{number}"), span);
        self.out.answers.push(answer(&name));
        self.out.slots.push(name.clone());
        (Slot::new(number), name)
    }

    /// A slot that only the witness copy uses.
    fn unanswered_slot(&mut self, span: Span) -> syn::Ident {
        let name = hidden_at(format_args!("spare{}", self.out.slots.len()), span);
        self.out.slots.push(name.clone());
        name
    }

    /// Passes `expr` through a new slot, which learns its type.
    fn see_type(&mut self, expr: &mut syn::Expr) -> Slot {
        self.see_for("ty", expr)
    }

    /// The same, with this method of the slot's for its answer.
    fn see_for(&mut self, answer: &str, expr: &mut syn::Expr) -> Slot {
        let span = expr.span();
        let answer = syn::Ident::new(answer, span);
        let (slot, name) = self.slot(span, |name| quote_spanned!(span=> #name.#answer()));
        // As an argument, it would be blamed for a type that is expected of the slot.
        expr::through(&name, "peek", expr);
        slot
    }

    /// A slot for the value of `expr`, which the host works out when it links the loop.
    fn constant(&mut self, expr: impl ToTokens) -> (Slot, syn::Ident) {
        let span = expr.span();
        self.slot(span, |name| quote_spanned!(span=> #name.constant(&#expr)))
    }

    /// A spot that covers `tokens`, where only std's own panics happen.
    fn spot(&mut self, tokens: impl ToTokens) -> Spot {
        self.out.spots.push(SpotInfo::over(tokens).raising());
        Spot::new(self.out.spots.len() - 1)
    }

    /// A spot where nothing panics, for an error to point at.
    fn blamed(&mut self, tokens: impl ToTokens) -> Spot {
        self.out.spots.push(SpotInfo::over(tokens));
        Spot::new(self.out.spots.len() - 1)
    }

    /// Reports an error, and gives a stand-in for the expression.
    fn refuse(
        &mut self,
        tokens: impl ToTokens,
        problem: impl std::fmt::Display,
        help: impl std::fmt::Display,
    ) -> Expr {
        self.errors.add(tokens, problem, help);
        Expr::Refused
    }

    fn binding(&self, ident: &syn::Ident) -> Option<&Binding> {
        let name = Name::of(ident);
        let alike = || self.bindings.iter().rev().filter(|binding| binding.name.text == name.text);
        let is_outside = self.host.find(ident).is_some_and(|variable| variable.name == name);
        alike()
            .find(|binding| binding.name == name)
            .or_else(|| alike().next().filter(|_| !is_outside))
    }

    fn new_local(&mut self, name: &str) -> Local {
        self.out.source.locals.push(name.trim_start_matches("__emu_").to_owned());
        Local::new(self.out.source.locals.len() - 1)
    }

    fn kind(&self, expr: &syn::Expr) -> Kind {
        Kind::of(expr, &|ident| match self.binding(ident) {
            Some(binding) => binding.kind.clone(),
            None => self.host.find(ident).map(|variable| variable.kind.clone()).unwrap_or_default(),
        })
    }

    fn give_up(&mut self, tokens: impl ToTokens, problem: impl std::fmt::Display, help: &str) {
        if !std::mem::replace(&mut self.has_given_up, true) {
            self.errors.add(tokens, problem, help);
        }
    }

    /// Runs `lower` one level deeper, unless that passes the limit at `span`.
    fn deeper(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Expr) -> Expr {
        if self.depth == MAX_EXPRESSION_DEPTH {
            self.give_up(quote_spanned!(span=> _), TOO_DEEP, NAME_THE_PARTS);
        }
        if self.has_given_up {
            return Expr::Refused;
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    /// Runs `lower`, then forgets the bindings that it made.
    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bindings.len();
        let result = lower(self);
        self.bindings.truncate(outer);
        result
    }
}

/// A statement after which rustc checks types but not borrows, and generates no code.
pub(in crate::syntax) fn never() -> TokenStream {
    let private = private(Span::call_site());
    quote!(#private::never();)
}
