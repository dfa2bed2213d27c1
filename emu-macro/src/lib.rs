//! Emu's macros. Use them through the `emu` crate, which documents them.
//!
//! Each passes its tokens to `emu_core::syntax`, where ordinary tests can reach the code.

use emu_core::syntax::{self, Input, guarded};
use proc_macro::{Span, TokenStream};

/// Lets a function have `#[gpu]` loops.
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn scale(factor: f32, x: &mut [f32]) {
///     #[gpu]
///     for i in 0..x.len() {
///         x[i] *= factor;
///     }
/// }
///
/// let mut x = [1.0, 2.0];
/// scale(3.0, &mut x);
/// assert_eq!(x, [3.0, 6.0]);
/// ```
#[proc_macro_attribute]
pub fn gpu_use(arguments: TokenStream, item: TokenStream) -> TokenStream {
    guarded(item.into(), Input::Kept, |item| syntax::gpu_use(arguments.into(), item)).into()
}

/// Lets `#[gpu]` loops call a function, or the functions of a trait or an `impl` block.
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_fn]
/// fn square(x: u32) -> u32 {
///     x * x
/// }
///
/// #[gpu_use]
/// fn sum_of_squares(n: u32) -> u32 {
///     gpu!((1..=n).map(|k| square(k)).sum())
/// }
///
/// assert_eq!(sum_of_squares(2) + square(3), sum_of_squares(3));
/// ```
#[proc_macro_attribute]
pub fn gpu_fn(arguments: TokenStream, item: TokenStream) -> TokenStream {
    guarded(item.into(), Input::Kept, |item| syntax::gpu_fn(arguments.into(), item)).into()
}

/// Runs a `for` loop or an iterator chain on the GPU, inside a `#[gpu_use]` function.
///
/// There, `gpu!(chain)` does the same for a chain in an expression.
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn centre(x: &mut [f32]) {
///     let mean = gpu!(x.iter().sum::<f32>()) / x.len() as f32;
///     #[gpu]
///     for own in x.iter_mut() {
///         *own -= mean;
///     }
/// }
///
/// let mut x = [1.0, 3.0];
/// centre(&mut x);
/// assert_eq!(x, [-1.0, 1.0]);
/// ```
#[proc_macro_attribute]
pub fn gpu(_: TokenStream, item: TokenStream) -> TokenStream {
    guarded(item.into(), Input::Kept, syntax::stray_gpu).into()
}

/// The classic form of `#[gpu]`, inside a `#[gpu_use]` function.
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn squares() -> Vec<usize> {
///     let out = vec![0; 4];
///     gpu_do!(load(out));
///     gpu_do!(launch());
///     for i in 0..4 {
///         out[i] = i * i;
///     }
///     gpu_do!(read(out));
///     out
/// }
///
/// assert_eq!(squares(), [0, 1, 4, 9]);
/// ```
#[proc_macro]
pub fn gpu_do(_: TokenStream) -> TokenStream {
    syntax::outside_gpu_use("gpu_do!").into()
}

/// Starts a closure with `#[gpu]` loops on another thread, and gives a future of its result.
///
/// ```
/// use emu::prelude::*;
///
/// let x = vec![1u32, 2, 3];
/// let job = gpu_async!(move || gpu!(x.iter().sum::<u32>()));
/// assert_eq!(job.wait(), 6);
/// ```
#[proc_macro]
pub fn gpu_async(closure: TokenStream) -> TokenStream {
    guarded(closure.into(), Input::Dropped, syntax::gpu_async).into()
}

/// Lets loops use a `Copy` struct or enum, in locals and in slices.
///
/// ```
/// use emu::prelude::*;
///
/// #[derive(Clone, Copy, GpuType)]
/// enum Shape {
///     Square(f32),
///     Oblong { width: f32, height: f32 },
/// }
///
/// #[gpu_use]
/// fn area(shapes: &[Shape]) -> f32 {
///     let mut sum = 0.0;
///     #[gpu]
///     for shape in shapes {
///         sum += match *shape {
///             Shape::Square(side) => side * side,
///             Shape::Oblong { width, height } => width * height,
///         };
///     }
///     sum
/// }
///
/// assert_eq!(area(&[Shape::Square(2.0), Shape::Oblong { width: 1.0, height: 3.0 }]), 7.0);
/// ```
#[proc_macro_derive(GpuType)]
pub fn derive_gpu_type(item: TokenStream) -> TokenStream {
    let derived = derived_beside().unwrap_or_default();
    guarded(item.into(), Input::Dropped, |item| syntax::derive_gpu_type(item, &derived)).into()
}

/// Lets loops use a struct that holds vectors, through its `#[gpu_fn]` methods and `Index`.
///
/// Each field that a loop could use as a variable goes to the device when a loop uses it. Other
/// fields, such as a `String`, stay on the host.
///
/// ```
/// use emu::prelude::*;
///
/// #[derive(GpuData)]
/// struct Matrix {
///     width: usize,
///     cells: Vec<f32>,
/// }
///
/// #[gpu_fn]
/// impl Matrix {
///     fn at(&self, row: usize, column: usize) -> f32 {
///         self.cells[row * self.width + column]
///     }
/// }
///
/// #[gpu_use]
/// fn trace(m: &Matrix) -> f32 {
///     gpu!((0..m.width).map(|i| m.at(i, i)).sum())
/// }
///
/// assert_eq!(trace(&Matrix { width: 2, cells: vec![1.0, 2.0, 3.0, 4.0] }), 5.0);
/// ```
#[proc_macro_derive(GpuData)]
pub fn derive_gpu_data(item: TokenStream) -> TokenStream {
    guarded(item.into(), Input::Dropped, syntax::derive_gpu_data).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn __gpu_chain(chain: TokenStream) -> TokenStream {
    guarded(chain.into(), Input::Dropped, syntax::gpu_chain).into()
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn foreign(argument: TokenStream, item: TokenStream) -> TokenStream {
    syntax::foreign(argument.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn std_method_probes(_: TokenStream) -> TokenStream {
    syntax::std_method_probes().into()
}

#[doc(hidden)]
#[proc_macro]
pub fn slice_method_decoys(_: TokenStream) -> TokenStream {
    syntax::slice_method_decoys().into()
}

#[doc(hidden)]
#[proc_macro]
pub fn lookout(input: TokenStream) -> TokenStream {
    guarded(input.into(), Input::Dropped, syntax::lookout).into()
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
