//! Gives the module a main thread's stack. In a debug build, 48 nested helpers overflow the usual 1 MiB.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "wasm") {
        println!("cargo::rustc-link-arg=-zstack-size={}", 8 << 20);
    }
}
