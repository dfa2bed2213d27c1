//! Finds the source of a marked function that is called or passed on.

use super::call::wrapped;
use super::method::is_repeatable;
use super::*;
use crate::ir::Scalar;
use crate::syntax::methods::{self, Meaning, meaning};
use crate::syntax::scope::is_item_name;
use crate::syntax::{bare, last_name};
use syn::Expr as Syn;

/// The most arguments for which a call checks that it reached the right function's source.
const MAX_PAIRED: usize = 12;

/// The functions of std that the linker knows, with the number of their arguments.
const STD_FUNCTIONS: [(&str, &str, usize); 5] = [
    ("mem", "swap", 2),
    ("mem", "replace", 2),
    ("cmp", "min", 2),
    ("cmp", "max", 2),
    ("array", "from_fn", 1),
];

impl Lowerer<'_> {
    /// A function that is passed to a helper.
    pub(super) fn function_value(&mut self, expr: &mut Syn) -> Expr {
        let Syn::Path(function) = expr.clone() else { unreachable!("the caller matched it") };
        let (name, span) = (last_name(&function.path), function.span());
        let owner = function.path.segments.iter().nth_back(1).map(|segment| &segment.ident);
        if owner.is_some_and(|owner| Scalar::named(&owner.to_string()).is_some())
            && let Some(count) = (1..=3).find(|count| {
                !matches!(meaning(&name, count - 1), Meaning::Helper | Meaning::Library)
            })
        {
            *expr = wrapped(&function, count);
            return self.operand(expr);
        }
        let is_associated = function.qself.is_some() || owner.is_some_and(is_item_name);
        let (slot, slot_name) = self.slot(span, |name| quote!(#name.passed_callee(#is_associated)));
        let sibling = match is_associated {
            true => self.associated_sibling(function.clone()).into_token_stream(),
            false => free_sibling(&function.path, StandIn::Unmarked(None)),
        };
        *expr = Syn::Verbatim(quote_spanned!(span=> (#function, #sibling).__emu_pair(#slot_name)));
        Expr::Function(slot)
    }

    pub(super) fn sibling(&mut self, method: &syn::Ident) -> syn::Ident {
        let sibling = methods::sibling(method);
        self.out.siblings.insert(sibling.to_string());
        sibling
    }

    /// Whether std has a method of this name, in which case a call of that has no error of Emu's.
    pub(super) fn may_be_miscounted(
        &mut self,
        name: &syn::Ident,
        arguments: usize,
        is_dotted: bool,
    ) -> bool {
        let call = miscounted::Call { name: name.to_string(), arguments, is_dotted };
        let may_be = call.may_be_miscounted();
        self.out.miscounted.extend(may_be.then_some(call));
        may_be
    }

    fn associated_sibling(&mut self, mut function: syn::ExprPath) -> syn::ExprPath {
        let name = &mut function.path.segments.last_mut().expect("a path has a segment").ident;
        *name = self.sibling(name);
        function
    }

    pub(super) fn associated_function(&mut self, expr: &mut Syn, path: syn::ExprPath) -> Expr {
        let Syn::Call(call) = expr else { unreachable!("the caller matched it") };
        let (span, spot) = (last_segment(&path.path).ident.span(), self.spot(&path));
        let is_suspect =
            self.may_be_miscounted(&last_segment(&path.path).ident, call.args.len(), false);
        let written = (is_suspect && is_repeatable(&call.args)).then(|| call.clone());
        *call.func = Syn::Path(self.associated_sibling(path));
        let arguments = self.arguments(&mut call.args);
        let (callee, name) = self.slot(span, |name| quote!(#name.callee()));
        *expr = Syn::Verbatim(match written {
            // A miscounted call's sibling does not know the result's type.
            Some(written) => {
                let own = self.unanswered_slot(span);
                quote_spanned!(span=> (#own.see(#written), #expr).1.callee(#name).own_result(#own))
            }
            None => quote_spanned!(span=> #expr.callee(#name).result()),
        });
        Expr::Call { callee, arguments, dotted: false, spot }
    }

    pub(super) fn free_function(&mut self, expr: &mut Syn, path: syn::Path, owner: &str) -> Expr {
        let Syn::Call(call) = expr else { unreachable!("the caller matched it") };
        let (name, count, spot) = (last_name(&path), call.args.len(), self.spot(&path));
        let written = is_repeatable(&call.args).then(|| call.clone());
        // Through a pointer, rustc would not infer a closure's parameters.
        let has_closure = call.args.iter().any(|own| matches!(bare(own), Syn::Closure(_)));
        let may_be_unsafe = self.is_unsafe && !has_closure;
        let (arguments, span) = (self.arguments(&mut call.args), last_segment(&path).ident.span());
        let of_std = STD_FUNCTIONS
            .iter()
            .find(|f| (f.1, f.2) == (name.as_str(), count) && (owner.is_empty() || owner == f.0));
        let of_std = of_std.map(|(module, name, _)| format!("{module}::{name}"));
        let stand_in =
            if of_std.is_some() { StandIn::Std(count) } else { StandIn::Unmarked(Some(count)) };
        let sibling = free_sibling(&path, stand_in);
        let (slot, slot_name) = self.slot(span, |name| match count {
            0..=MAX_PAIRED => quote_spanned!(span=> #name.paired_callee()),
            _ => quote!(#name.callee()),
        });
        if count > MAX_PAIRED {
            let arguments = &call.args;
            let called = quote_spanned!(span=> (#sibling)(#arguments).callee(#slot_name).result());
            *expr = Syn::Verbatim(called);
        } else {
            // rustc says no more about a tuple that has an error. So if there is no such function, its
            // error about the call as written is the only one.
            let result = written.is_some().then(|| self.unanswered_slot(span));
            let function = imported_value(&path, written.is_some());
            let mut both = quote_spanned!(span=> (#function, #sibling));
            if let Some(result) = &result {
                both = quote_spanned!(span=> (#result.see(#written), #both).1);
            }
            // The function itself is called, so that a mistake gives the same error as in the loop.
            let mut paired = quote_spanned!(span=> #both.__emu_pair(#slot_name));
            if may_be_unsafe && of_std.is_none() {
                let (own, blanks) = (hidden_at("both", span), vec![quote!(_); count]);
                let pointer = quote!(unsafe fn(#(#blanks),*) -> _);
                paired = quote_spanned!(span=> (match #both {
                    #own => #own.__emu_pair_as::<#pointer, #pointer, _, _, _, _>(#slot_name, #own.0, #own.1)
                }));
            }
            *call.func = Syn::Verbatim(Extent::of(&call.func).stretched(paired));
            result.inspect(|result| expr::through(result, "peek", expr));
        }
        if of_std.is_none() {
            self.out.callees.push(path);
        }
        match of_std {
            Some(name) => self.library(expr, &name, arguments, Some(slot), spot),
            None => Expr::Call { callee: slot, arguments, dotted: false, spot },
        }
    }
}

/// What a function is taken for if it has no `#[gpu_fn]`, with the number of its arguments.
enum StandIn {
    Std(usize),
    /// The call still has a type, so its error is the only one.
    Unmarked(Option<usize>),
}

fn last_segment(path: &syn::Path) -> &syn::PathSegment {
    path.segments.last().expect("a path has a segment")
}

fn free_sibling(function: &syn::Path, stand_in: StandIn) -> TokenStream {
    let syn::PathSegment { ident, arguments } = last_segment(function);
    let (stand_in, generics) = match stand_in {
        StandIn::Std(count) => (format!("StdFunction{count}"), None),
        StandIn::Unmarked(None | Some(..=MAX_PAIRED)) if arguments.is_none() => {
            ("Unmarked".into(), None)
        }
        StandIn::Unmarked(_) => ("ThisFunction".into(), Some(arguments)),
    };
    with_marked_type(
        function,
        &stand_in,
        |marked| quote_spanned!(ident.span()=> <#marked::Source>::__gpu_fn #generics),
    )
}

/// A `#[gpu_fn]` declares a type of the same name, so importing the function's path finds it. Where
/// there is none, the name falls through to a stand-in. `value` is given that type as a `GpuFn`.
pub(in crate::syntax) fn with_marked_type(
    function: &syn::Path,
    stand_in: &str,
    value: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    let (span, decoy) = (last_segment(function).ident.span(), function.get_ident());
    let (private, decoy) = (private(span), decoy.map(|name| quote!(fn #name() {})));
    imported(function, stand_in, decoy, |name| {
        value(quote_spanned!(span=> <#name as #private::GpuFn>))
    })
}

/// The function itself. If there is none, rustc says so only unless it `may_be_missing`.
pub(super) fn imported_value(function: &syn::Path, may_be_missing: bool) -> TokenStream {
    let generics = &last_segment(function).arguments;
    let decoy = function.get_ident().filter(|_| may_be_missing).map(|name| quote!(struct #name {}));
    imported(function, "ThisFunction", decoy, |name| quote!(#name #generics))
}

/// A block in which `value` is given another name for `function`. An import fails only if no namespace
/// has the name, so a `decoy` in the one that is not wanted keeps it silent.
fn imported(
    function: &syn::Path,
    stand_in: &str,
    decoy: Option<TokenStream>,
    value: impl FnOnce(&syn::Ident) -> TokenStream,
) -> TokenStream {
    let mut import = function.clone();
    let last = import.segments.last_mut().expect("a path has a segment");
    last.arguments = syn::PathArguments::None;
    let span = last.ident.span();
    let [stand_in, callee] = [stand_in, "__emu_Callee"].map(|name| syn::Ident::new(name, span));
    let (private, allow, value) =
        (private(span), crate::syntax::allow_everything(), value(&callee));
    let decoy = decoy.map(|item| quote!(#allow #item));
    quote_spanned!(span=> { use #private::#stand_in as #callee; #decoy { use #import as #callee; #value } })
}
