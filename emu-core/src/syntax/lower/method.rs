//! Calls of methods.

use super::call::{USE_AN_ARRAY, USE_BYTES, wrapped};
use super::*;
use crate::ir::source::Operator;
use crate::link::methods::{SLICE_ITERATORS, changes_receiver};
use crate::syntax::methods::{self, Meaning, meaning};
use crate::syntax::{bare, last_name};
use syn::Expr as Syn;
use syn::visit::{self, Visit};

impl Lowerer<'_> {
    pub(super) fn method_call(&mut self, expr: &mut Syn) -> Expr {
        let Syn::MethodCall(call) = expr else { unreachable!("the caller matched it") };
        let (name, count, span) = (call.method.to_string(), call.args.len(), call.method.span());
        match (name.as_str(), count) {
            _ if crate::syntax::atomic::is_atomic_call(call) => return self.atomic_call(call),
            ("push", 1) if let Some(pushed) = self.push(&call.receiver, &mut call.args[0]) => {
                return pushed;
            }
            ("push" | "extend" | "insert", _)
                if self.has_allocated
                    && Path::of(&call.receiver)
                        .is_some_and(|path| self.binding(&path.root).is_some()) =>
            {
                return Expr::UNIT;
            }
            // glam's vectors have one that takes a number.
            ("extend", _)
                if [&*call.receiver].into_iter().chain(&call.args).any(|operand| {
                    matches!(self.kind(operand), Kind::Sequence(_) | Kind::Items(_))
                }) =>
            {
                return self.refuse_allocation(
                    &call.method,
                    "`push` the items one by one, onto a vector from outside the loop",
                );
            }
            ("insert", _) => {
                return self.refuse_allocation(
                    &call.method,
                    "`push` the entries onto a vector, and insert them after the loop",
                );
            }
            ("to_string", _) => return self.refuse_allocation(&call.method, USE_BYTES),
            ("to_vec" | "to_owned", _) => {
                return self.refuse_allocation(
                    &call.method,
                    "borrow the elements with `&`, or copy them into an array such as `[0.0; 16]`",
                );
            }
            ("push", 1) | ("collect", _) => {
                return self.refuse_allocation(&call.method, USE_AN_ARRAY);
            }
            (name, _)
                if methods::OTHER_ADAPTORS.contains(&name)
                    && matches!(self.kind(&call.receiver), Kind::Items(_)) =>
            {
                let problem = format!("a `#[gpu]` loop cannot use `{name}`");
                return self.refuse(&call.method, problem, methods::ADAPTOR_HELP);
            }
            ("into", 0) => {
                let value = self.expr(&mut call.receiver);
                return self.conversion(expr, value);
            }
            ("expect", 1) => {
                let (option, message) = (self.expr(&mut call.receiver), &call.args[0]);
                let panic = self.raising("panic", quote!("{}", #message), span);
                // It takes `self`, whereas a `match` on a reference would bind one.
                let option = self.by_value("clone", vec![option], &call.method);
                let panic = self.panic_with(&call.method, panic, Vec::new());
                return self.unwrap_or(option, panic);
            }
            _ => {}
        }
        let meaning = meaning(&name, count);
        let kind = self.kind(&call.receiver);
        let is_std = kind != Kind::Unknown;
        self.note_effects(call, &meaning, is_std);
        let spot = self.spot(&call.method);
        let is_helper = matches!(meaning, Meaning::Helper);
        let is_probed = match kind {
            Kind::Unknown => methods::has_probe(&name, count),
            Kind::Items(_) => false,
            _ => methods::may_be_hidden(&name, count),
        };
        let trials = match kind {
            Kind::Unknown | Kind::Sequence(_) => methods::trials(&name, count),
            _ => &[],
        };
        let effect =
            (is_helper || is_probed).then(|| self.receiver_slot(&call.receiver, span)).flatten();
        let watched = |call: TokenStream| match &effect {
            Some(slot) => quote_spanned!(span=> #call.receiver(#slot)),
            None => call,
        };
        if let (Meaning::Library, Some(last)) = (&meaning, call.args.last_mut()) {
            self.wrap_function(last, &name);
        }
        let is_repeatable = is_repeatable(&call.args);
        // Such a call is most likely miscounted, or on std's iterators misspelt.
        let is_suspect = is_helper
            && (self.may_be_miscounted(&call.method, count, true)
                || matches!(kind, Kind::Items(_)));
        let written =
            (is_suspect || (is_repeatable && (is_helper || is_probed))).then(|| as_written(call));
        let extent = Extent::of(&call.receiver);
        let parts = [&mut *call.receiver].into_iter().chain(&mut call.args);
        let operands = match meaning {
            Meaning::Operator { .. } => parts.map(|operand| self.operand(operand)).collect(),
            _ => {
                let mut parts = parts;
                let receiver = parts.next().map(|receiver| self.expr(receiver));
                receiver.into_iter().chain(self.arguments(parts)).collect()
            }
        };
        let (private, reference) = (private(span), hidden("receiver"));
        let held = quote_spanned!(span=> #private::held(#reference));
        let own_call = written.map(|rest| {
            let receiver = extent.stretched(quote_spanned!(span=> #held.place));
            quote!(#receiver #rest)
        });
        // rustc looks up no methods on a part of a tuple that has an error. So if Rust has no such
        // method, its own error about `own_call` is the only one.
        if is_helper {
            let (callee, name) = self.slot(span, |name| quote!(#name.callee()));
            let mut result = quote_spanned!(span=> result());
            if let Some(own_call) = own_call {
                let (own, receiver) = (self.unanswered_slot(span), &call.receiver);
                let checked = quote_spanned!(span=> (match &(#receiver) { #reference => (#own.see(#own_call), #held) }).1.place);
                *call.receiver = Syn::Verbatim(extent.stretched(checked));
                if is_repeatable {
                    result = quote_spanned!(span=> own_result(#own));
                }
            }
            call.method = self.sibling(&call.method);
            let called = watched(expr.to_token_stream());
            *expr = Syn::Verbatim(quote_spanned!(span=> #called.callee(#name).#result));
            return Expr::Call { callee, arguments: operands, dotted: true, spot };
        }
        let overload = (is_probed || !trials.is_empty()).then(|| {
            // The others may need their result to infer types, and every type answers their probes.
            let own_call = own_call.filter(|_| matches!(meaning, Meaning::Operator { .. }));
            let referent = quote_spanned!(span=> (#reference.__emu_referent(), #own_call).0.__emu_peel().__emu_peel());
            let probe = methods::probe(&name, count, span);
            let answer = match is_probed {
                true => watched(quote_spanned!(span=> (*#referent.0).#probe())),
                false => quote_spanned!(span=> #private::OfStd::new(#private::Std)),
            };
            let (slot, seen) = self.see_answer(call, answer, &referent, trials);
            let receiver = &call.receiver;
            let probed = quote_spanned!(span=> ({ let #reference = &(#receiver); #seen; #held }).place);
            *call.receiver = Syn::Verbatim(extent.stretched(probed));
            slot
        });
        match meaning {
            Meaning::Operator { op, wrapping } => {
                Expr::Apply(Operator { op, wrapping, overload, spot }, operands)
            }
            _ => self.library(expr, &name, operands, overload, spot),
        }
    }

    /// Passes a probe's `answer` through a new slot, and then through each of the `trials`.
    fn see_answer(
        &mut self,
        call: &syn::ExprMethodCall,
        answer: TokenStream,
        referent: &TokenStream,
        trials: &[(&str, &str)],
    ) -> (Slot, TokenStream) {
        let (method, span) = (&call.method, call.method.span());
        let verdict = (!trials.is_empty()).then(|| self.unanswered_slot(span));
        let (slot, name) = self.slot(span, |name| match &verdict {
            Some(verdict) => quote!(#name.callee_unless_hidden(#verdict)),
            None => quote!(#name.callee()),
        });
        let (private, suspect) = (private(span), hidden("suspect"));
        let arguments = vec![quote_spanned!(span=> #private::conjure()); call.args.len()];
        let mut answer = quote_spanned!(span=> #answer.callee(#name));
        for (receiver, last) in trials {
            let [receiver, last] = [receiver, last].map(|own| syn::Ident::new(own, span));
            answer = quote_spanned! {span=>
                match &#private::Suspect(#answer, #referent) {
                    #suspect => { use #private::#last as _; #suspect.#receiver().#method(#(#arguments),*) }
                }
            };
        }
        match verdict {
            Some(verdict) => (slot, quote_spanned!(span=> #verdict.see(#answer))),
            None => (slot, answer),
        }
    }

    fn note_effects(&mut self, call: &syn::ExprMethodCall, meaning: &Meaning, is_std: bool) {
        let name = call.method.to_string();
        match meaning {
            // It may be the user's own, or `Ordering::reverse`.
            Meaning::Library if name == "reverse" && !is_std => self.note_receiver(&call.receiver),
            Meaning::Library if changes_receiver(&name) => self.note_written(&call.receiver),
            Meaning::Helper => self.note_receiver(&call.receiver),
            Meaning::Library if name == "into_iter" => self.note_passed(&call.receiver),
            _ => {}
        }
        if SLICE_ITERATORS.contains(&(name.as_str(), call.args.len())) {
            self.note_sequence(&call.receiver);
        }
        for other in call.args.iter().filter(|_| name == "zip") {
            let other = if let Syn::Reference(lent) = bare(other) { &lent.expr } else { other };
            if matches!(self.kind(other), Kind::Sequence(_)) {
                self.note_sequence(other);
            }
        }
    }

    /// Turns the `f32::max` of `fold(0.0, f32::max)` into a closure.
    fn wrap_function(&mut self, argument: &mut Syn, method: &str) {
        let count = match method {
            "fold" | "reduce" | "min_by" | "max_by" => 2,
            "unwrap_or_else" | "or_else" | "then" => 0,
            "map" | "map_or" | "map_or_else" | "filter" | "filter_map" | "take_while"
            | "for_each" | "any" | "all" | "position" | "find" | "min_by_key" | "max_by_key"
            | "and_then" | "is_some_and" | "is_none_or" => 1,
            _ => return,
        };
        if let Syn::Path(function) = bare(argument)
            && !self.is_variable(function)
            && (count > 0 || !last_name(&function.path).starts_with(char::is_uppercase))
        {
            *argument = wrapped(function, count);
        }
    }
}

/// What follows the receiver.
fn as_written(call: &syn::ExprMethodCall) -> TokenStream {
    let syn::ExprMethodCall { dot_token, method, turbofish, .. } = call;
    let mut tokens = quote!(#dot_token #method #turbofish);
    call.paren_token.surround(&mut tokens, |tokens| call.args.to_tokens(tokens));
    tokens
}

/// Whether a second copy of the arguments would have the same types, and need no lowering.
pub(super) fn is_repeatable<'a>(arguments: impl IntoIterator<Item = &'a Syn>) -> bool {
    struct Plain(bool);

    impl Visit<'_> for Plain {
        fn visit_expr(&mut self, expr: &Syn) {
            match expr {
                Syn::Closure(_) | Syn::Macro(_) => self.0 = false,
                _ => visit::visit_expr(self, expr),
            }
        }

        fn visit_stmt(&mut self, stmt: &syn::Stmt) {
            match stmt {
                syn::Stmt::Expr(value, None) if !matches!(value, Syn::ForLoop(_)) => {
                    self.visit_expr(value)
                }
                _ => self.0 = false,
            }
        }
    }

    let mut plain = Plain(true);
    arguments.into_iter().for_each(|argument| plain.visit_expr(argument));
    plain.0
}
