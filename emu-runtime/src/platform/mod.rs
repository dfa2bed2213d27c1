//! What a browser does differently: it has one thread, which may not wait, and an event loop.

cfg_select! {
    all(target_family = "wasm", target_os = "unknown") => {
        mod browser;
        pub use browser::*;
    }
    _ => {
        mod native;
        pub(crate) use native::*;
    }
}

/// Whether a panic is running destructors. In a browser none does, and a page may call in again
/// after one, while std takes the thread to be panicking for good.
pub(crate) fn is_unwinding() -> bool {
    cfg!(panic = "unwind") && std::thread::panicking()
}
