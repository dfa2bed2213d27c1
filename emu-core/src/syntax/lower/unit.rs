//! The Rust that carries a lowered unit into the user's program.

use super::*;
use std::collections::BTreeSet;
use syn::ext::IdentExt;

/// Constants are read once, when a loop is linked.
const STATIC_MUT: &str =
    "a `#[gpu]` loop cannot use a `static mut`; copy it into a variable before the loop";

#[derive(Default)]
pub(in crate::syntax) struct Lowered {
    pub source: Source,
    pub captures: Vec<Capture>,
    /// Whether it has a mark of the explicit level.
    pub(super) is_explicit: bool,
    /// Whether it is a helper that takes `self`.
    pub is_method: bool,
    /// Whether it reads or writes what may be a misspelt variable.
    pub reads_undeclared: bool,
    pub writes_undeclared: bool,
    /// The witness copy.
    pub(super) copy: TokenStream,
    pub(super) slots: Vec<syn::Ident>,
    /// For each slot, the expression that gives its witness.
    pub(super) answers: Vec<TokenStream>,
    pub(super) spots: Vec<SpotInfo>,
    pub(super) payloads: Vec<String>,
    /// Whether it declares an item that may hide a function.
    hides_callees: bool,
    /// The free functions that it calls.
    pub(super) callees: Vec<syn::Path>,
    pub(super) targets: u32,
    pub(super) receivers: Vec<Receiver>,
    /// The siblings of the methods and associated functions that it calls.
    pub(super) siblings: BTreeSet<String>,
    /// Those of its calls that may be of std's methods after all.
    pub(super) miscounted: BTreeSet<miscounted::Call>,
}

/// A call of a helper on a capture, or on a part of one.
pub(super) struct Receiver {
    pub capture: usize,
    pub is_whole: bool,
    /// The slot that learns what the helper does to it.
    pub slot: syn::Ident,
}

pub(super) struct SpotInfo {
    pub first: Span,
    pub last: Span,
    /// What the host runs if something fails here, over the values that the failure shows.
    pub panic: Option<TokenStream>,
}

impl SpotInfo {
    pub fn over(tokens: impl ToTokens) -> SpotInfo {
        let Extent(first, last) = Extent::of_tokens(tokens);
        SpotInfo { first, last, panic: None }
    }

    /// The same, where one of std's own panics may happen.
    pub fn raising(self) -> SpotInfo {
        let failure = hidden("failure");
        SpotInfo { panic: Some(quote_spanned!(self.first=> __emu_raise(#failure))), ..self }
    }
}

impl Lowered {
    /// Tokens that stand where `spot` does, for an error to point at.
    pub fn tokens_at(&self, spot: Spot) -> TokenStream {
        let SpotInfo { first, last, .. } = self.spots[spot.index()];
        [first, last].into_iter().flat_map(|span| quote_spanned!(span=> _)).collect()
    }

    /// Gives the items of `block` to the answers and panics that come from it, which start at these
    /// numbers. Constants may be long, so they go only where one of them is named.
    pub(super) fn enclose(&mut self, (answer, spot): (usize, usize), block: &syn::Block) {
        let (mut names, mut constants, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for stmt in &block.stmts {
            match stmt {
                syn::Stmt::Item(
                    syn::Item::Const(syn::ItemConst { ident, .. })
                    | syn::Item::Static(syn::ItemStatic { ident, .. }),
                ) => {
                    names.push(ident.unraw().to_string());
                    constants.push(stmt);
                }
                syn::Stmt::Item(_) => others.push(stmt),
                _ => {}
            }
        }
        self.hides_callees |= !others.is_empty();
        let panics = self.spots[spot..].iter_mut().filter_map(|own| own.panic.as_mut());
        for code in self.answers[answer..].iter_mut().chain(panics) {
            let is_named = names.iter().any(|name| crate::syntax::mentions(&*code, name));
            if is_named || !others.is_empty() {
                let constants = constants.iter().filter(|_| is_named);
                *code = quote!({ #(#others)* #(#constants)* #code });
            }
        }
    }

    /// Takes the user's word that iterations use different elements of `path`, if the loops write it.
    pub fn vouch_for(&mut self, path: &Path) -> bool {
        let found = self
            .captures
            .iter()
            .position(|capture| capture.path == *path && capture.borrow != Borrow::Shared);
        let Some(number) =
            found.filter(|number| self.source.captures[*number].usage != source::Usage::Pushed)
        else {
            return false;
        };
        self.source.captures[number].usage = source::Usage::Unique(Spot::new(self.spots.len()));
        self.spots.push(SpotInfo::over(path).raising());
        true
    }

    /// Whether the loop must be launched by itself.
    pub fn is_solitary(&self) -> bool {
        self.is_explicit
            || self.captures.iter().any(|capture| capture.is_atomic)
            || self.source.captures.iter().any(|capture| capture.usage != source::Usage::Plain)
    }

    /// The functions that it calls by name, once each. Its own items would hide which they are.
    pub fn plain_callees(&self) -> Vec<syn::Path> {
        let (mut seen, is_plain) = (BTreeSet::new(), !self.hides_callees);
        let is_new = |path: &&syn::Path| seen.insert(path.to_token_stream().to_string());
        self.callees.iter().filter(|_| is_plain).filter(is_new).cloned().collect()
    }

    /// Statements that have rustc report the unmarked among those, for code that has been refused and
    /// so has no witness copy.
    pub fn check_callees(&self) -> TokenStream {
        let allow = crate::syntax::allow_everything();
        let checks = self.plain_callees().into_iter().map(|callee| {
            let check = with_marked_type(&callee, "ThisFunction", |marked| quote!(#marked::CALLEE));
            quote!(#allow let _ = #check;)
        });
        checks.collect()
    }

    /// Declares the slots, and has rustc infer their types from the copy after an `opening`.
    pub fn witnesses(&self, opening: TokenStream) -> TokenStream {
        let (private, never, Lowered { copy, slots, .. }) =
            (private(Span::call_site()), never(), self);
        let captures =
            self.captures.iter().map(|Capture { path, slot, .. }| quote!(#slot.peek(&#path);));
        let receivers =
            self.receivers.iter().map(|Receiver { capture, is_whole, slot }| {
                match self.captures[*capture].borrow {
                    Borrow::Shared => quote_spanned!(slot.span()=> #slot.needs_no_loan();),
                    _ if *is_whole => quote_spanned!(slot.span()=> #slot.can_be_shared();),
                    _ => TokenStream::new(),
                }
            });
        let unmarked = (!self.siblings.is_empty()).then(|| {
            let names = self.siblings.iter().map(|name| quote::format_ident!("{name}"));
            quote! {
                // With `&self`, rustc would word its own error for a receiver that is a reference.
                trait __emu_Unmarked { #(fn #names(&mut self) {})* }
                impl<__emu_T: ?Sized + #private::Marked> __emu_Unmarked for __emu_T {}
            }
        });
        let miscounted = miscounted::siblings(&self.miscounted);
        quote! {
            use #private::probes::*;
            // With the macro's own `mut`, rustc asks for a missing type elsewhere than here.
            #(let mut #slots = #private::Slot::new();)*
            if false {
                #unmarked
                #miscounted
                #never
                #(#captures)*
                #opening
                #copy
                #(#receivers)*
            }
        }
    }

    /// An expression for the `Option<Unit>`, valid after [`Lowered::witnesses`].
    pub fn unit(&self) -> TokenStream {
        let Lowered { answers, payloads, .. } = self;
        let (private, [failure, all]) =
            (private(Span::call_site()), ["failure", "all"].map(hidden));
        let source = postcard::to_allocvec(&self.source).expect("a source tree is plain data");
        let source = proc_macro2::Literal::byte_string(&source);
        // A panic takes its file and line from the tokens of the call, so each spot needs its own.
        let panics = (self.spots.iter().zip(0u32..)).filter_map(|(spot, number)| {
            spot.panic.as_ref().map(|panic| quote!(#number => #panic,))
        });
        let owner = match self.is_method {
            true => quote!(Some(::core::any::type_name::<Self>())),
            false => quote!(None),
        };
        quote! {
            ::core::option::Option::Some(#private::Unit {
                source: #source,
                payloads: &[#(#payloads),*],
                witnesses: {
                    #[deny(static_mut_refs, reason = #STATIC_MUT)]
                    let #all = [#(#answers),*];
                    ::core::convert::From::from(#all)
                },
                raise: |spot, #failure| match spot { #(#panics)* _ => {} },
                owner: ::core::option::Option::#owner,
                debug: ::core::cfg!(debug_assertions),
            })
        }
    }
}
