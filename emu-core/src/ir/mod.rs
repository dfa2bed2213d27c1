//! The compiler's data: types, operations, source trees and nests.

mod builder;
mod fold;
mod known;
mod nest;
mod op;
mod print;
mod query;
mod rewrite;
mod scalar;
pub(crate) mod source;
mod types;
mod verify;

pub(crate) use builder::Builder;
pub(crate) use fold::{evaluate, fold};
pub(crate) use nest::*;
pub use op::{FloatMode, Op};
pub(crate) use query::*;
pub(crate) use rewrite::{Given, Renames, Rewrite};
pub use scalar::Scalar;
pub use types::{Layout, Shape, Type, Variant};
pub(crate) use verify::checked;

/// Declares index types that cannot be mixed up.
macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(crate) struct $name(pub u32);

        #[allow(dead_code)]
        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
pub(crate) use handles;
