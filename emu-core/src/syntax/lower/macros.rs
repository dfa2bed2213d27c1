//! std's macros, most of which panic or print.
//!
//! The device records the values that a message shows, and the host formats them with the user's
//! own format string.

use super::*;
use crate::syntax::last_name;
use syn::Expr as Syn;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;

/// The arguments of a `panic!` for the host, and the expressions whose values they show.
#[derive(Default)]
struct Message {
    arguments: TokenStream,
    /// A `let` for each variable that the format string names, so that it can stay as it was written.
    variables: TokenStream,
    shown: Vec<Syn>,
}

impl Message {
    /// An expression for the host that stands for `value`.
    fn show(&mut self, value: Syn) -> TokenStream {
        let (failure, number, extent) = (hidden("failure"), self.shown.len(), Extent::of(&value));
        self.shown.push(value);
        extent.around(quote!(#failure.shown(#number)))
    }

    /// `call`, which has the arguments, where it finds the variables.
    fn around(&self, call: TokenStream) -> TokenStream {
        let variables = &self.variables;
        quote!({ #variables #call })
    }

    /// Adds a format string and its arguments.
    fn format(&mut self, lowerer: &Lowerer, mut parts: impl Iterator<Item = Syn>) {
        let Some(format) = parts.next() else { return };
        format.to_tokens(&mut self.arguments);
        let mut named = Vec::new();
        for part in parts {
            let argument = match part {
                Syn::Lit(_) => part.into_token_stream(),
                Syn::Assign(syn::ExprAssign { left, right, .. }) => {
                    let value = self.show(*right);
                    named.push(left.to_token_stream().to_string());
                    quote!(#left = #value)
                }
                _ => self.show(part),
            };
            self.arguments.extend(quote!(, #argument));
        }
        let Syn::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. }) =
            crate::syntax::bare(&format)
        else {
            return;
        };
        for hole in format.value().replace("{{", "").split('{').skip(1) {
            let name = hole.split(['}', ':']).next().unwrap_or_default().trim();
            if let Ok(mut ident) = syn::parse_str::<syn::Ident>(name)
                && !named.iter().any(|known| known == name)
            {
                ident.set_span(format.span());
                let variable = syn::parse_quote!(#ident);
                if lowerer.is_in_item(&variable) && lowerer.outside(&variable).is_none() {
                    // The host finds an item by itself, and rustc a misspelt name in the same place.
                    let (locals, variables) =
                        (lowerer.names_in_scope(format.span()), &self.variables);
                    self.variables = quote!(#locals #variables);
                } else {
                    let value = self.show(variable);
                    self.variables.extend(quote!(let #ident = #value;));
                }
                named.push(name.to_owned());
            }
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn macro_call(&mut self, expr: &mut Syn) -> Expr {
        let Syn::Macro(syn::ExprMacro { mac: call, .. }) = expr.clone() else {
            unreachable!("the caller matched it")
        };
        let name = last_name(&call.path);
        let lowered = match name.as_str() {
            _ if crate::syntax::cfg::has_disabled(&call.tokens) => {
                let problem = "a `#[gpu]` loop cannot have `#[cfg]` here";
                Ok(self.refuse(&call, problem, "move that code out of the macro, into a `let`"))
            }
            // The runtime's `#[foreign]` code has two macros of its own.
            "cfg" | "__emu_on_host" => Ok(self.host_value(expr)),
            "__emu_from_fields" => call.parse_body().map(|mut making: syn::ExprCall| {
                let field =
                    |value: &mut Syn| (value.to_token_stream().to_string(), self.expr(value));
                let fields = making.args.iter_mut().map(field).collect();
                Expr::Construct {
                    ty: self.see_for("made", expr),
                    name: String::new(),
                    fields,
                    rest: None,
                }
            }),
            "matches" => call.parse_body_with(matches_as_match).map(|choice| {
                *expr = choice;
                self.operand(expr)
            }),
            "panic" | "unreachable" | "todo" | "unimplemented" | "assert" | "assert_eq"
            | "assert_ne" => self.panicking(expr, &call, &name),
            _ if let Some(plain) =
                name.strip_prefix("debug_").filter(|plain| plain.starts_with("assert")) =>
            {
                let mut condition = syn::parse_quote!(::core::cfg!(debug_assertions));
                let is_on = self.boxed(&mut condition);
                self.panicking(expr, &call, plain).map(|check| {
                    *expr = Syn::Verbatim(quote!((if #condition { #expr; })));
                    Expr::If(
                        is_on,
                        Box::new(Expr::Block(vec![check, Expr::UNIT])),
                        Box::new(Expr::UNIT),
                    )
                })
            }
            "vec" => Ok(self.refuse_allocation(&call, call::USE_AN_ARRAY)),
            "format" => Ok(self.refuse_allocation(&call, call::USE_BYTES)),
            "write" | "writeln" => {
                let help = "store or `push` the values, and write them after the loop";
                Ok(self.refuse(&call, "a `#[gpu]` loop cannot write to a file or a string", help))
            }
            "gpu" | "gpu_do" => {
                let problem = format!("this `{name}!` is already inside code for the GPU");
                Ok(self.refuse(&call.path, problem, "remove it"))
            }
            "gpu_closure" => call.parse_body().map(|closure| {
                *expr = Syn::Closure(closure);
                self.operand(expr)
            }),
            "print" | "println" | "eprint" | "eprintln" | "dbg" => {
                self.printing(expr, &call, &name)
            }
            _ => {
                let problem = format!("a `#[gpu]` loop cannot see what `{name}!` expands to");
                Ok(self.refuse(&call, problem, "write it as a `#[gpu_fn]` function"))
            }
        };
        // rustc reports malformed arguments, from the loop as the user wrote it.
        lowered.unwrap_or_else(|_| {
            self.refuse(&call.path, "these arguments cannot be read", "correct them")
        })
    }

    fn panicking(&mut self, expr: &mut Syn, call: &syn::Macro, name: &str) -> syn::Result<Expr> {
        let mut parts = Punctuated::<Syn, syn::Token![,]>::parse_terminated
            .parse2(call.tokens.clone())?
            .into_iter();
        let (span, mut message) = (call.path.span(), Message::default());
        let mut operand =
            || parts.next().ok_or_else(|| syn::Error::new(span, "an argument is missing"));
        let (mut test, panic): (Option<Syn>, _) = match name {
            "assert" => {
                let condition = operand()?;
                message.format(self, parts);
                let (arguments, text) = (&message.arguments, source_text(call, &condition));
                let panic = match arguments.is_empty() {
                    true if self.out.source.tracks_caller => {
                        self.raising("panic", quote!("assertion failed: {}", #text), span)
                    }
                    true => {
                        quote_spanned!(span=> ::std::panic::panic_any(::core::concat!("assertion failed: ", #text)))
                    }
                    false => self.raising("panic", arguments.clone(), span),
                };
                (Some(condition), panic)
            }
            "assert_eq" | "assert_ne" => {
                let (left, right, sides) =
                    (operand()?, operand()?, [hidden("left"), hidden("right")]);
                let [shown_left, shown_right] =
                    sides.clone().map(|side| message.show(syn::parse_quote!(#side)));
                message.format(self, parts);
                let (op, arguments) =
                    (if name == "assert_eq" { quote!(==) } else { quote!(!=) }, &message.arguments);
                let (lead, own) = match arguments.is_empty() {
                    true => (format!("assertion `left {op} right` failed"), quote!("")),
                    false => (
                        format!("assertion `left {op} right` failed: "),
                        quote!(::core::format_args!(#arguments)),
                    ),
                };
                let all = quote_spanned!(span=> "{}{}\n  left: {:?}\n right: {:?}", #lead, #own, #shown_left, #shown_right);
                let panic = self.raising("panic", all, span);
                let [a, b] = sides;
                return Ok(self.scoped(|lowerer| {
                    let mut sides: Syn = syn::parse_quote!(let (#a, #b) = (#left, #right));
                    let bound = lowerer.expr(&mut sides);
                    let check = lowerer.check(
                        expr,
                        Some(&mut syn::parse_quote!(#a #op #b)),
                        call,
                        panic,
                        message,
                    );
                    *expr = Syn::Verbatim(quote!({ #sides; #expr }));
                    Expr::Block(vec![bound, check])
                }));
            }
            _ => {
                message.format(self, parts);
                (None, self.raising(name, message.arguments.clone(), span))
            }
        };
        Ok(self.check(expr, test.as_mut(), call, panic, message))
    }

    /// What the host runs for std's panicking macro `name` with these `arguments`.
    pub(super) fn raising(&self, name: &str, arguments: TokenStream, span: Span) -> TokenStream {
        if !self.out.source.tracks_caller || !self.closures.is_empty() {
            let name = syn::Ident::new(name, span);
            return quote_spanned!(span=> ::core::#name!(#arguments));
        }
        let lead = match name {
            "unreachable" => "internal error: entered unreachable code",
            "todo" => "not yet implemented",
            "unimplemented" => "not implemented",
            _ => "explicit panic",
        };
        let text = match (name, arguments.is_empty()) {
            (_, true) => quote!(#lead),
            ("panic", _) => arguments,
            _ => quote!("{}: {}", #lead, ::core::format_args!(#arguments)),
        };
        let failure = hidden("failure");
        quote_spanned!(span=> #failure.raise_at_caller(::std::format!(#text)))
    }

    fn printing(&mut self, expr: &mut Syn, call: &syn::Macro, name: &str) -> syn::Result<Expr> {
        let parts =
            Punctuated::<Syn, syn::Token![,]>::parse_terminated.parse2(call.tokens.clone())?;
        let (span, mut message) = (call.path.span(), Message::default());
        if name != "dbg" {
            message.format(self, parts.into_iter());
            let (name, arguments) = (syn::Ident::new(name, span), &message.arguments);
            return Ok(self.print(
                expr,
                call,
                message.around(quote_spanned!(span=> ::std::#name!(#arguments))),
                message.shown,
            ));
        }
        let ([value], held) = (
            Vec::from_iter(parts).try_into().map_err(|_| syn::Error::new(span, "one value"))?,
            hidden("value"),
        );
        let shown = message.show(syn::parse_quote!(#held));
        let text = source_text(call, &value);
        let place = quote_spanned!(span=> ::core::file!(), ::core::line!(), ::core::column!());
        let line =
            quote_spanned!(span=> ::std::eprintln!("[{}:{}:{}] {} = {:#?}", #place, #text, #shown));
        Ok(self.scoped(|lowerer| {
            let mut binding: Syn = syn::parse_quote!(let #held = (#value));
            let steps = [
                lowerer.expr(&mut binding),
                lowerer.print(expr, call, line, message.shown),
                lowerer.expr(&mut syn::parse_quote!(#held)),
            ];
            *expr = Syn::Verbatim(quote!(({ #binding; #held })));
            Expr::Block(steps.into())
        }))
    }

    /// Has the host run `line`, and makes `expr` the witness copy of that.
    fn print(
        &mut self,
        expr: &mut Syn,
        call: &syn::Macro,
        line: TokenStream,
        mut shown: Vec<Syn>,
    ) -> Expr {
        let (values, spot) = (self.exprs(&mut shown), self.spot(call));
        self.out.spots[spot.index()].panic = Some(line);
        *expr = Syn::Verbatim(quote!(({ #(let _ = &(#shown);)* })));
        Expr::Print(spot, values)
    }

    /// Panics unless `test` holds, and makes `expr` the witness copy of that.
    fn check(
        &mut self,
        expr: &mut Syn,
        test: Option<&mut Syn>,
        call: &syn::Macro,
        panic: TokenStream,
        message: Message,
    ) -> Expr {
        let (panic, mut shown) = (message.around(panic), message.shown);
        let test = test.map(|test| (self.boxed(test), test));
        let values = self.exprs(&mut shown);
        let (failure, never) = (self.panic_with(call, panic, values), never());
        let copy = quote!({ #(let _ = &(#shown);)* #never });
        let Some((test, test_copy)) = test else {
            *expr = Syn::Verbatim(quote!((#copy)));
            return failure;
        };
        // Only the macro itself gives the loop's own errors about what it tests.
        let tokens = match test_copy {
            Syn::Binary(syn::ExprBinary { left, right, .. })
                if !last_name(&call.path).ends_with("assert") =>
            {
                quote!(#left, #right)
            }
            _ => quote!(#test_copy),
        };
        let assertion = syn::Macro { tokens, ..call.clone() };
        *expr = Syn::Verbatim(quote!((if true { #assertion; } else #copy)));
        Expr::If(test, Box::new(Expr::UNIT), Box::new(failure))
    }

    pub(super) fn panic_with(
        &mut self,
        at: impl ToTokens,
        panic: TokenStream,
        shown: Vec<Expr>,
    ) -> Expr {
        let spot = self.spot(at);
        self.out.spots[spot.index()].panic = Some(panic);
        Expr::Panic(spot, shown)
    }
}

/// A literal for the one argument of `call`. Its tokens have lost their spacing, which rustc's own
/// message would keep.
fn source_text(call: &syn::Macro, argument: &Syn) -> TokenStream {
    let text = call.delimiter.span().join().source_text().filter(|text| !text.contains('$'));
    let inside = text.as_ref().and_then(|text| text.get(1..text.len() - 1));
    let lines = inside.map(|inside| {
        inside.trim().trim_end_matches(',').lines().map(str::trim).collect::<Vec<_>>().join(" ")
    });
    lines.map_or_else(|| quote!(::core::stringify!(#argument)), |text| quote!(#text))
}

fn matches_as_match(input: ParseStream) -> syn::Result<Syn> {
    let (value, _) = (input.parse::<Syn>()?, input.parse::<syn::Token![,]>()?);
    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
    let guard =
        input.parse::<Option<syn::Token![if]>>()?.map(|_| input.parse::<Syn>()).transpose()?;
    input.parse::<Option<syn::Token![,]>>()?;
    let guard = guard.map(|guard| quote!(if #guard));
    Ok(syn::parse_quote!((match (#value) { #pattern #guard => true, _ => false })))
}
