//! `#[derive(GpuType)]`.

use super::operators::OperatorTrait;
use super::scope::member_name;
use super::{Errors, allow_everything, hidden, last_name, private};
use crate::ir::Op;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields, parse_quote};

/// Expands `#[derive(GpuType)]`. `derived` names the other traits in the same `derive`.
pub fn derive_gpu_type(item: TokenStream, derived: &[String]) -> TokenStream {
    gpu_type(item, derived, None)
}

/// The same for another crate's struct, which `item` restates. It may reach its fields through
/// `Deref`, so it is made by a `constructor`.
pub(super) fn foreign_gpu_type(item: TokenStream, constructor: TokenStream) -> TokenStream {
    gpu_type(item, &["PartialEq".to_owned()], Some(constructor))
}

fn gpu_type(
    item: TokenStream,
    derived: &[String],
    constructor: Option<TokenStream>,
) -> TokenStream {
    let input: DeriveInput = match syn::parse2(item) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let (private, allow) = (private(Span::call_site()), allow_everything());
    let mut errors = Errors::default();
    let cases = cases(&input, &mut errors);
    if !errors.is_empty() {
        return quote!(#errors);
    }
    let comparisons = derived_comparisons(&input, derived);
    let (mut bounded, (own_generics, _, own_bounds)) =
        (input.generics.clone(), input.generics.split_for_impl());
    for parameter in bounded.type_params_mut() {
        parameter.bounds.push(parse_quote!(#private::GpuType));
    }
    let (name, (generics, arguments, bounds)) = (&input.ident, bounded.split_for_impl());
    let tag = match (&input.data, cases.len()) {
        (Data::Enum(_), 0..=256) => Some(quote!(u8)),
        (Data::Enum(_), _) => Some(quote!(u32)),
        _ => None,
    };
    let parts: Vec<TokenStream> =
        tag.iter().cloned().chain(cases.iter().flat_map(Case::types)).collect();
    let parts: Vec<TokenStream> = parts.iter().map(as_gpu_type).collect();
    // With a lifetime in it, a bound that does not hold is no error of its own.
    let mut if_copy = bounded.clone();
    if_copy
        .make_where_clause()
        .predicates
        .push(parse_quote!(for<'__emu> Self: ::core::marker::Copy));
    let if_copy = &if_copy.where_clause;
    let shape = shape(&input, &cases, constructor.is_some());
    // rustc's lists of the types that have a trait should not depend on Cargo features.
    let hidden_from_errors = constructor.is_some().then(|| quote!(#[diagnostic::do_not_recommend]));
    let (encode, decode) = match constructor {
        None => {
            let ends = (cases.len() > 1).then(|| quote!(let __emu_ends = const { &#private::Layout::ends([#(#parts::LAYOUT),*]) };));
            let (encode, decode) = (encode(&cases, &tag), decode(&cases, &tag));
            (quote!(#ends #encode), quote!(#ends #decode))
        }
        Some(constructor) => {
            let (types, members) = (cases[0].types(), cases[0].fields.members());
            let puts = types.iter().zip(members).map(|(ty, member)| put(ty, quote!(self.#member)));
            let takes = types.iter().map(take);
            (puts.collect(), quote!(#constructor(#(#takes),*)))
        }
    };
    quote! {
        #allow
        const _: () = {
            #hidden_from_errors
            impl #generics #private::GpuType for #name #arguments #bounds {
                const LAYOUT: #private::Layout = #private::Layout::of_record(&[#(#parts::LAYOUT),*]);

                fn describe() -> #private::Type {
                    use #private::probes::*;
                    #private::Type::Record(#shape.into(), [#(#parts::describe()),*].into())
                }

                #[inline]
                fn encode(&self, bytes: &mut [u8]) {
                    let mut __emu_end = 0;
                    #encode
                }

                #[inline]
                fn decode(bytes: &[u8]) -> Self {
                    let mut __emu_end = 0;
                    #decode
                }
            }

            #private::capture_by_value!([#generics] #name #arguments [#if_copy] const HAS_OWN_LEN: bool = true;);
            impl #own_generics #private::UserType for #name #arguments #own_bounds {}
            impl #own_generics #private::Derived for #name #arguments #own_bounds {}
            impl #own_generics #private::Indexed for #name #arguments #own_bounds { type Base = Self; }
            impl #own_generics #private::Concrete for #name #arguments #own_bounds {}
            #(#[diagnostic::do_not_recommend] impl #own_generics #private::Overload<#comparisons, Self> for #name #arguments #own_bounds {})*
        };
    }
}

/// A struct, or one variant of an enum.
struct Case<'a> {
    path: TokenStream,
    fields: &'a Fields,
    /// How many fields the variants before it have.
    earlier: usize,
}

impl Case<'_> {
    fn types(&self) -> Vec<TokenStream> {
        let types = self.fields.iter().map(|syn::Field { ty, .. }| match ty {
            // It may end in a `+`, which would take whatever follows for a bound.
            syn::Type::TraitObject(_) | syn::Type::ImplTrait(_) => quote!((#ty)),
            _ => quote!(#ty),
        });
        types.collect()
    }

    fn names(&self) -> TokenStream {
        let names = self.fields.members().map(|member| member_name(&member));
        quote!(&[#(#names),*])
    }

    /// A pattern or an expression for the case, and the name that it gives each field.
    fn with_fields(&self, number: usize) -> (TokenStream, Vec<syn::Ident>) {
        let names: Vec<_> =
            (0..self.fields.len()).map(|k| hidden(format_args!("field{number}_{k}"))).collect();
        let (path, members) = (&self.path, self.fields.members());
        (quote!(#path { #(#members: #names),* }), names)
    }
}

fn cases<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Vec<Case<'a>> {
    if let Some(lifetime) = input.generics.lifetimes().next() {
        errors.add(
            lifetime,
            "a `GpuType` cannot hold references",
            "write `#[derive(GpuData)]` on a struct that does, or store an index into a slice instead",
        );
    }
    match &input.data {
        Data::Struct(data) => vec![Case { path: quote!(Self), fields: &data.fields, earlier: 0 }],
        Data::Enum(data) if !data.variants.is_empty() => data
            .variants
            .iter()
            .scan(0, |count, syn::Variant { ident, fields, .. }| {
                let earlier = std::mem::replace(count, *count + fields.len());
                Some(Case { path: quote!(Self::#ident), fields, earlier })
            })
            .collect(),
        Data::Enum(_) => {
            errors.add(&input.ident, "a `GpuType` must have values", "give the enum a variant");
            Vec::new()
        }
        Data::Union(_) => {
            errors.add(
                &input.ident,
                "a union cannot be a `GpuType`",
                "store the bits as an integer and convert them with `from_bits` and `to_bits`",
            );
            Vec::new()
        }
    }
}

/// The numbers of the comparison traits that the type derives, which therefore go field by field.
fn derived_comparisons(input: &DeriveInput, beside: &[String]) -> Vec<usize> {
    let mut derived = beside.to_vec();
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("derive")) {
        _ = attribute.parse_nested_meta(|item| {
            derived.push(last_name(&item.path));
            Ok(())
        });
    }
    let comparisons = OperatorTrait::all().filter(|(name, operator)| {
        matches!(operator.op, Op::Eq | Op::Lt | Op::Max) && derived.contains(name)
    });
    comparisons.map(|(_, operator)| operator.number()).collect()
}

fn shape(input: &DeriveInput, cases: &[Case], is_foreign: bool) -> TokenStream {
    let (private, name) = (private(Span::call_site()), input.ident.to_string());
    let (mut fields, mut variants) = (quote!(&[]), Vec::new());
    if let Data::Enum(data) = &input.data {
        let is_plain = cases.iter().all(|case| matches!(case.fields, Fields::Unit));
        let (mut base, mut offset, repr) = (quote!(0), 0i128, discriminant_type(input));
        for (variant, case) in data.variants.iter().zip(cases) {
            let (name, names, path) = (variant.ident.to_string(), case.names(), &case.path);
            if let Some((_, value)) = &variant.discriminant {
                (base, offset) = (quote!(::core::convert::identity::<#repr>(#value) as i128), 0);
            }
            let discriminant =
                if is_plain { quote!(#path as i128) } else { quote!(#base + #offset) };
            offset += 1;
            variants.push(quote!(#private::Variant { name: #name, fields: #names, discriminant: #discriminant }));
        }
    } else {
        fields = cases[0].names();
    }
    // Shifts seldom have one type on both sides.
    let operators = OperatorTrait::all()
        .map(|(_, operator)| operator)
        .filter(|o| !matches!(o.op, Op::Shl | Op::Shr));
    let operators = operators.map(|operator| {
        let (number, op, assigns) = (
            operator.number(),
            format_ident!("{}", format!("{:?}", operator.op)),
            operator.assigns,
        );
        quote!((&#private::Own::<#number, Self>::new()).listed(#private::Op::#op, #assigns))
    });
    // Another crate's `Deref` leads only to the fields that are restated.
    let with_deref = match is_foreign {
        true => quote!(::core::option::Option::None),
        false => quote!({
            use #private::{HasDeref as _, LacksDeref as _};
            (&#private::Slot::<Self>::new()).name_if_deref(false)
        }),
    };
    quote! {
        #private::Shape {
            name: #name,
            id: ::core::option::Option::Some(::core::any::TypeId::of::<Self>()),
            fields: #fields,
            variants: [#(#variants),*].into(),
            operators: [#(#operators),*].into_iter().flatten().collect(),
            with_deref: #with_deref,
        }
    }
}

/// The integer that an enum's `repr` names.
fn discriminant_type(input: &DeriveInput) -> TokenStream {
    let reprs = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let words =
        reprs.filter_map(|own| Some(own.meta.require_list().ok()?.tokens.clone())).flatten();
    let mut integers = words.filter(|word| word.to_string().starts_with(['i', 'u']));
    integers.next().map_or(quote!(isize), |integer| quote!(#integer))
}

fn encode(cases: &[Case], tag: &Option<TokenStream>) -> TokenStream {
    let arms = cases.iter().enumerate().map(|(number, case)| {
        let (pattern, names) = case.with_fields(number);
        let tag = tag.as_ref().map(|ty| put(ty, quote!(#number as #ty)));
        let (skipped, types) = (skip(case), case.types());
        let fields = types.iter().zip(names).map(|(ty, name)| put(ty, quote!(#name)));
        quote!(#pattern => { #tag #skipped #(#fields)* })
    });
    quote!(match *self { #(#arms)* })
}

/// Any bytes give a valid value: a tag that is too large stands for the last variant.
fn decode(cases: &[Case], tag: &Option<TokenStream>) -> TokenStream {
    let arms = cases.iter().enumerate().map(|(number, case)| {
        let (value, names) = case.with_fields(number);
        let pattern = if number + 1 == cases.len() { quote!(_) } else { quote!(#number) };
        let (skipped, fields) = (skip(case), case.types().into_iter().map(|ty| take(&ty)));
        quote!(#pattern => { #skipped #(let #names = #fields;)* #value })
    });
    let tag = tag.as_ref().map_or(quote!(0usize), take);
    quote!(match #tag as usize { #(#arms)* })
}

/// Every use of a field's type goes through this, so that rustc has only one error for a wrong one.
fn as_gpu_type(ty: &TokenStream) -> TokenStream {
    let private = private(Span::call_site());
    quote_spanned!(ty.span()=> <#ty as #private::GpuType>)
}

/// Writes the next part of `bytes`, which starts at or after `__emu_end`.
fn put(ty: &TokenStream, value: TokenStream) -> TokenStream {
    let ty = as_gpu_type(ty);
    quote!(#ty::encode(&(#value), &mut bytes[#ty::LAYOUT.place(&mut __emu_end)]);)
}

fn take(ty: &TokenStream) -> TokenStream {
    let ty = as_gpu_type(ty);
    quote!(#ty::decode(&bytes[#ty::LAYOUT.place(&mut __emu_end)]))
}

/// Moves past the tag and the fields of the variants before.
fn skip(&Case { earlier, .. }: &Case) -> Option<TokenStream> {
    (earlier > 0).then(|| quote!(__emu_end = __emu_ends[#earlier];))
}
