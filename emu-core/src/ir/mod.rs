//! The compiler's data: types, operations, source trees and nests.

mod op;
mod scalar;

pub use op::{FloatMode, Op};
pub use scalar::Scalar;
