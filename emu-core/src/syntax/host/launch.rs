//! The Rust that stands where a run of loops stood.

use super::gather::Group;
use super::in_order::{copied, copy_of, in_order};
use super::steps::Steps;
use super::threads;
use super::usage::Form;
use crate::syntax::lower::Capture;
use crate::syntax::scope::Path;
use crate::syntax::{allow_everything, hidden, private};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

/// The variable that keeps a place on the device.
#[derive(Clone)]
pub(super) struct Guard {
    pub name: syn::Ident,
    pub path: Path,
    /// `None` for a shared borrow.
    pub form: Option<Form>,
    /// Whether nothing uses the variable after the guard.
    pub is_dead: bool,
}

impl Guard {
    pub fn acquire(&self) -> TokenStream {
        let (path, span) = (&self.path, self.name.span());
        let private = private(span);
        let (method, borrow) = match self.form {
            None => ("shared", quote_spanned!(span=> &#path)),
            Some(Form::Direct) => {
                (if self.is_dead { "last" } else { "exclusive" }, quote_spanned!(span=> &mut #path))
            }
            Some(Form::Reborrow) => ("exclusive", quote_spanned!(span=> &mut *#path)),
            Some(Form::Automatic) => (
                "exclusive",
                quote_spanned!(span=> { use #private::Lend as _; #path.__emu_lend() }),
            ),
        };
        self.call(method, quote_spanned!(span=> ::core::convert::identity(#borrow)))
    }

    /// A call of one of the runtime's functions on guards. Each has the span of the variable, and
    /// none is a method call, so that rustc reports a type that cannot be captured only once.
    pub fn call(&self, function: &str, arguments: TokenStream) -> TokenStream {
        let span = self.name.span();
        let (private, function) = (private(span), syn::Ident::new(function, span));
        quote_spanned!(span=> #private::Guard::#function(#arguments))
    }

    /// `&mut guard`.
    pub fn lent(&self) -> TokenStream {
        let name = &self.name;
        quote_spanned!(name.span()=> &mut #name)
    }

    pub fn release(&self) -> TokenStream {
        let (name, end) = (&self.name, self.call("end", self.lent()));
        let forget = self.call("forget", quote!(#name));
        quote!(#[allow(unreachable_code)] #end; #[allow(unreachable_code)] #forget;)
    }
}

/// The guards that are alive at an await point.
#[derive(Clone, Copy)]
pub(super) struct Awaiting<'a>(pub &'a [Guard]);

impl Awaiting<'_> {
    /// Statements that run `waits` so that no guard blocks if the future is dropped there.
    fn around(self, waits: TokenStream) -> TokenStream {
        let [before, after] = [true, false].map(|is_paused| {
            let exclusive = self.0.iter().filter(|guard| guard.form.is_some());
            let calls = exclusive.map(|guard| {
                let lent = guard.lent();
                guard.call("pause", quote!(#lent, #is_paused))
            });
            quote!(#(#[allow(unreachable_code)] #calls;)*)
        });
        quote!(#before #waits #after)
    }

    /// Statements that await `method` of the runtime's `Lending` of `guards`, which may `end` there.
    pub fn on(self, method: &str, guards: &[&Guard], end: bool) -> TokenStream {
        let (method, lending) =
            (syn::Ident::new(method, Span::call_site()), lending(guards, &|_| end));
        self.around(quote!(#[allow(unreachable_code)] let () = #lending.#method().await;))
    }

    /// Statements after which `guards` can be dropped without waiting.
    pub fn write_back(self, guards: &[&Guard]) -> TokenStream {
        let written: Vec<&Guard> =
            guards.iter().copied().filter(|guard| guard.form.is_some()).collect();
        if written.is_empty() { TokenStream::new() } else { self.on("write_back", &written, true) }
    }
}

fn lending(guards: &[&Guard], ends: &dyn Fn(&Guard) -> bool) -> TokenStream {
    let private = private(Span::call_site());
    let none = quote!(<#private::Lending<'_, ()> as ::core::default::Default>::default());
    guards.iter().fold(none, |earlier, guard| {
        let (name, ends) = (guard.lent(), ends(guard));
        guard.call("lend", quote!(#name, #ends, #earlier))
    })
}

/// Launches the loops, and runs them on the host if that does not happen. Then the guards
/// make way: those `ending` here for good, the others until the loops are done.
pub(super) fn launch<'a>(
    group: &Group,
    guard: &dyn Fn(&Path) -> &'a Guard,
    ending: &[&Guard],
    steps: Option<&Steps>,
    awaiting: Option<Awaiting>,
) -> TokenStream {
    let Group { loops, lowered, when, exact_sums, .. } = group;
    let (allow, ran, span) = (allow_everything(), hidden("ran"), loops[0].for_token.span);
    let guards: Vec<&Guard> = lowered.captures.iter().map(|capture| guard(&capture.path)).collect();
    let ends = |guard: &Guard| ending.iter().any(|ended| ended.name == guard.name);
    let arguments = guards.iter().map(|guard| {
        let (name, ends) = (guard.lent(), ends(guard));
        guard.call("argument", quote!(#name, #ends))
    });
    let sums = lowered.captures.iter().filter(|capture| exact_sums.contains(&capture.path));
    let sums =
        sums.map(|Capture { path, slot, .. }| quote_spanned!(path.span()=> #slot.sums_exactly();));
    let copies = (0..loops.len()).flat_map(|number| copied(group, number));
    let witnesses = lowered.witnesses(copies.map(|name| copy_of(&name)).collect());
    let unit = lowered.unit();
    let count = loops.len() as u64;
    let wanted = when.as_ref().map_or(quote!(true), |when| quote!(#when));
    // The loop's own span gives the runtime its file and line.
    let lent = awaiting.map_or_else(|| quote!(&mut [#(#arguments),*]), |_| lending(&guards, &ends));
    let (private, arguments) = (private(span), quote!(move || #unit, #lent, #count, #wanted));
    let call = match (steps.map(|steps| &steps.name), awaiting) {
        (Some(name), None) => {
            quote_spanned!(span=> #private::Steps::launch(&mut #name, #arguments))
        }
        (None, None) => quote_spanned!(span=> #private::launch(#arguments)),
        (name, Some(_)) => {
            let steps = name.map_or(quote!(None), |name| quote!(Some(&mut #name)));
            quote_spanned!(span=> #private::Lending::launch(#arguments, ::core::option::Option::#steps).await)
        }
    };
    let mut start =
        quote_spanned!(Span::mixed_site()=> #allow let #ran = { #witnesses #(#sums)* #call };);
    if let Some(awaiting) = awaiting {
        start = awaiting.around(start).into_iter().chain(awaiting.write_back(ending)).collect();
    }
    let ended = ending.iter().map(|guard| guard.release());
    let lasting: Vec<&&Guard> = guards.iter().filter(|guard| !ends(guard)).collect();
    let (released, names, acquired) = (
        lasting.iter().map(|g| g.release()),
        lasting.iter().map(|g| &g.name),
        lasting.iter().map(|g| g.acquire()),
    );
    let loops = (0..loops.len()).map(|number| {
        let shared = threads::shared(group, number, &ran);
        let each = in_order(group, number, shared.is_some());
        match shared {
            Some(shared) => quote_spanned!(Span::mixed_site()=> if !#shared { #each }),
            None => each,
        }
    });
    quote_spanned! {Span::mixed_site()=> {
        #start
        #(#ended)*
        if !#ran.has_started() {
            #(#released)*
            #(#loops)*
            #(#names = #acquired;)*
        }
    }}
}
