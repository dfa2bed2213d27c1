//! `#[derive(GpuData)]`.

use super::scope::member_name;
use super::{Errors, allow_everything, hidden, private};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Data, DeriveInput, parse_quote};

/// Expands `#[derive(GpuData)]`.
pub fn derive_gpu_data(item: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(item) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let Data::Struct(syn::DataStruct { fields, .. }) = &input.data else {
        let mut errors = Errors::default();
        errors.add(
            &input.ident,
            "only a struct can be `GpuData`",
            "`match` on it before the loop; if it holds no vectors, use `#[derive(Clone, Copy, GpuType)]`",
        );
        return quote!(#errors);
    };
    let (private, allow) = (private(Span::call_site()), allow_everything());
    let (mut bounded, (own_generics, _, own_bounds)) =
        (input.generics.clone(), input.generics.split_for_impl());
    for parameter in bounded.type_params_mut() {
        parameter.bounds.push(parse_quote!(#private::GpuType));
    }
    let (name, (generics, arguments, bounds)) = (&input.ident, bounded.split_for_impl());
    let (text, parts) = (name.to_string(), hidden("parts"));
    let members: Vec<syn::Member> = fields.members().collect();
    let names = members.iter().map(member_name);
    let probes: Vec<TokenStream> = fields
        .iter()
        .map(|syn::Field { ty, .. }| quote!((&#private::Field::<#ty>::new())))
        .collect();
    quote! {
        #allow
        const _: () = {
            use #private::{CapturedField as _, HasDeref as _, LacksDeref as _, OtherField as _};

            #[diagnostic::do_not_recommend]
            impl #generics #private::Capture for #name #arguments #bounds {
                #private::container!();

                const HAS_OWN_LEN: bool = true;

                fn data_type() -> #private::DataType {
                    let fields = ::core::convert::From::from([#(#probes.data_type()),*]);
                    let with_deref = (&#private::Slot::<Self>::new()).name_if_deref(true);
                    #private::DataType::of_fields(#text, &[#(#names),*], fields, with_deref)
                }

                #[inline]
                fn parts<'__emu>(&'__emu self, #parts: &mut #private::Parts<'__emu>) {
                    #(#probes.add(&self.#members, #parts);)*
                }

                fn parts_mut<'__emu>(&'__emu mut self, #parts: &mut #private::Parts<'__emu>) {
                    #(#probes.add_mut(&mut self.#members, #parts);)*
                }
            }

            impl #own_generics #private::Derived for #name #arguments #own_bounds {}
            impl #own_generics #private::Indexed for #name #arguments #own_bounds { type Base = Self; }
            impl #own_generics #private::threads::Windowed for #name #arguments #own_bounds {}
        };
    }
}
