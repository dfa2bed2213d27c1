//! Emu's macros. Use them through the `emu` crate, which documents them.
//!
//! Each passes its tokens to `emu_core::syntax`, where ordinary tests can reach the code.

use emu_core::syntax;
use proc_macro::{Span, TokenStream};

/// Lets a function have `#[gpu]` loops.
#[proc_macro_attribute]
pub fn gpu_use(arguments: TokenStream, item: TokenStream) -> TokenStream {
    syntax::keeping_item(item.into(), |item| syntax::gpu_use(arguments.into(), item)).into()
}

/// Lets `#[gpu]` loops call a function, or the functions of a trait or an `impl` block.
#[proc_macro_attribute]
pub fn gpu_fn(arguments: TokenStream, item: TokenStream) -> TokenStream {
    syntax::keeping_item(item.into(), |item| syntax::gpu_fn(arguments.into(), item)).into()
}

/// Runs a `for` loop or an iterator chain on the GPU, inside a `#[gpu_use]` function.
///
/// There, `gpu!(chain)` does the same for a chain in an expression.
#[proc_macro_attribute]
pub fn gpu(_: TokenStream, item: TokenStream) -> TokenStream {
    syntax::stray_gpu(item.into()).into()
}

/// The classic form of `#[gpu]`, inside a `#[gpu_use]` function.
#[proc_macro]
pub fn gpu_do(_: TokenStream) -> TokenStream {
    syntax::outside_gpu_use("gpu_do!").into()
}

/// Starts a closure with `#[gpu]` loops on another thread, and gives a future of its result.
#[proc_macro]
pub fn gpu_async(closure: TokenStream) -> TokenStream {
    syntax::gpu_async(closure.into()).into()
}

/// Lets loops use a `Copy` struct or enum, in locals and in slices.
#[proc_macro_derive(GpuType)]
pub fn derive_gpu_type(item: TokenStream) -> TokenStream {
    syntax::derive_gpu_type(item.into(), &derived_beside().unwrap_or_default()).into()
}

/// Lets loops use a struct that holds vectors, through its `#[gpu_fn]` methods and `Index`.
///
/// Each field that a loop could use as a variable goes to the device when a loop uses it. Other
/// fields, such as a `String`, stay on the host.
#[proc_macro_derive(GpuData)]
pub fn derive_gpu_data(item: TokenStream) -> TokenStream {
    syntax::derive_gpu_data(item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn __gpu_chain(chain: TokenStream) -> TokenStream {
    syntax::gpu_chain(chain.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn std_method_probes(_: TokenStream) -> TokenStream {
    syntax::std_method_probes().into()
}

/// The traits in the `#[derive(…)]` that is being expanded. A loop may compare a type field by field
/// only if its `PartialEq` is derived, and rustc shows a derive macro everything but its own list.
fn derived_beside() -> Option<Vec<String>> {
    let span = Span::call_site();
    let text = std::fs::read_to_string(span.local_file()?).ok()?;
    let line: usize = text.split_inclusive('\n').take(span.line() - 1).map(str::len).sum();
    let (before, after) =
        text.split_at(line + text[line..].char_indices().nth(span.column() - 1)?.0);
    let list = [before.rsplit_once("derive(")?.1, after.split_once(')')?.0].concat();
    let list = list.lines().filter_map(|line| line.split("//").next()).collect::<String>();
    let names = list.split(',').filter_map(|path| path.rsplit("::").next());
    (!list.contains(')')).then(|| names.map(|name| name.trim().to_owned()).collect())
}
