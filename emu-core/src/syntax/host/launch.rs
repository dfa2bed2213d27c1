//! The Rust that stands where a run of loops stood.

use super::gather::Group;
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
        let (path, span) = (&self.path, self.path.span());
        let private = private(span);
        match self.form {
            None => quote_spanned!(span=> #private::Guard::shared(&#path)),
            Some(Form::Direct) if self.is_dead => {
                quote_spanned!(span=> #private::Guard::last(&mut #path))
            }
            Some(Form::Direct) => quote_spanned!(span=> #private::Guard::exclusive(&mut #path)),
            Some(Form::Reborrow) => quote_spanned!(span=> #private::Guard::exclusive(&mut *#path)),
            Some(Form::Automatic) => {
                quote_spanned!(span=> #private::Guard::exclusive({ use #private::Lend as _; #path.__emu_lend() }))
            }
        }
    }

    pub fn release(&self) -> TokenStream {
        let name = &self.name;
        quote!(#[allow(unreachable_code)] ::core::mem::drop(#name);)
    }
}

/// Launches the loops, and runs them as they were written if that does not happen. Then the guards
/// make way: those `ending` here for good, the others until the loops are done.
pub(super) fn launch<'a>(
    group: &Group,
    guard: &dyn Fn(&Path) -> &'a Guard,
    ending: &[&Guard],
) -> TokenStream {
    let Group { loops, lowered, when, exact_sums, .. } = group;
    let (allow, ran, span) = (allow_everything(), hidden("ran"), loops[0].for_token.span);
    let guards: Vec<&Guard> = lowered.captures.iter().map(|capture| guard(&capture.path)).collect();
    let ends = |guard: &Guard| ending.iter().any(|ended| ended.name == guard.name);
    let arguments = guards.iter().map(|guard| {
        let (name, ends) = (&guard.name, ends(guard));
        quote!(#name.argument(#ends))
    });
    let sums = lowered.captures.iter().filter(|capture| exact_sums.contains(&capture.path));
    let sums =
        sums.map(|Capture { path, slot, .. }| quote_spanned!(path.span()=> #slot.sums_exactly();));
    let (witnesses, unit) = (lowered.witnesses(), lowered.unit());
    let count = loops.len() as u64;
    let wanted = when.as_ref().map_or(quote!(true), |when| quote!(#when));
    // The loop's own span gives the runtime its file and line.
    let (private, arguments) =
        (private(span), quote!(move || #unit, &mut [#(#arguments),*], #count, #wanted));
    let call = quote_spanned!(span=> #private::launch(#arguments));
    let ended = ending.iter().map(|guard| guard.release());
    let lasting: Vec<&&Guard> = guards.iter().filter(|guard| !ends(guard)).collect();
    let (released, names, acquired) = (
        lasting.iter().map(|g| g.release()),
        lasting.iter().map(|g| &g.name),
        lasting.iter().map(|g| g.acquire()),
    );
    quote_spanned! {Span::mixed_site()=> {
        #allow
        let #ran = { #witnesses #(#sums)* #call };
        #(#ended)*
        if !#ran {
            #(#released)*
            #(#loops)*
            #(#names = #acquired;)*
        }
    }}
}
