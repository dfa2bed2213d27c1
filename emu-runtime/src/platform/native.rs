//! An operating system's side. [`IS_BROWSER`] keeps callers from what only an event loop can do.

use std::ffi::c_int;
pub(crate) use std::time::Instant;

pub(crate) const IS_BROWSER: bool = false;

// SAFETY: this is the signature of C's `atexit`, which takes any function.
unsafe extern "C" {
    pub(crate) safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// An environment variable, or nothing.
pub(crate) fn variable(name: &str) -> String {
    std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned()
}

#[inline]
pub(crate) fn can_block() -> bool {
    true
}

pub(crate) fn suspend() {
    unreachable!("Emu's futures wait in place when they may")
}

pub(crate) fn resume() {}

pub(crate) fn spawn_local(_: impl Future<Output = ()> + 'static) {
    unreachable!("only a browser has an event loop")
}

#[inline]
pub(crate) fn stir() {}

pub(crate) async fn stirred() {
    unreachable!("only a browser has an event loop")
}
