//! The WGSL itself. `cargo xtask test --bless` updates the snapshots.

use crate::support::*;
use emu::__private::dispatches;
use quote::quote;

#[gpu_use]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        y[i] += a * x[i];
    }
}

#[test]
fn the_macro_writes_the_arithmetic_and_the_launch_only_fills_its_holes() {
    let function = quote! {
        fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
            #[gpu]
            for i in 0..x.len() {
                y[i] += a * x[i];
            }
        }
    };
    let payload = "fn ${name}(y_0: ${T0}, a_1: ${T1}, x_2: ${T2}) -> ${T} { return ${add4}(y_0, ${mul3}(a_1, x_2)); }";
    assert!(emu_core::syntax::gpu_use(quote!(), function).to_string().contains(payload));

    let holes = [("name", "payload0"), ("add4", "add_f32"), ("mul3", "mul_f32")];
    let holes = holes.into_iter().chain(["T", "T0", "T1", "T2"].map(|ty| (ty, "f32")));
    let filled = holes.fold(payload.to_owned(), |text, (hole, filling)| {
        text.replace(&format!("${{{hole}}}"), filling)
    });
    for len in [3, 1 << 20] {
        let mut y = vec![1.0; len];
        let (_, seen) = dispatches(|| {
            crate::table::LOOSE.install(|| on_device(|| saxpy(2.0, &vec![3.0; len], &mut y)))
        });
        assert!(
            seen[0].wgsl.contains(&filled) && seen[0].wgsl.contains("= payload0("),
            "{}",
            seen[0].wgsl
        );
        assert_eq!(y, vec![7.0; len]);
    }
}

#[test]
fn the_runtime_does_not_link_syn() {
    let arguments = [
        "tree",
        "--package",
        "emu-runtime",
        "--edges",
        "normal,no-proc-macro",
        "--prefix",
        "none",
        "--offline",
    ];
    let output =
        std::process::Command::new(env!("CARGO")).args(arguments).output().expect("cargo runs");
    let tree = String::from_utf8_lossy(&output.stdout);
    assert!(tree.contains("emu-core") && !tree.contains("syn v"), "{tree}");
}

/// The kernels of `work`, for a device that is the same everywhere.
fn snapshot(name: &str, work: impl FnOnce()) {
    let mut text = String::new();
    for kernel in emu::__private::kernels_for(emu_core::target::Target::DESKTOP, work) {
        let module = naga::front::wgsl::parse_str(&kernel.wgsl).expect("it parses");
        let (flags, capabilities) =
            (naga::valid::ValidationFlags::all(), naga::valid::Capabilities::all());
        naga::valid::Validator::new(flags, capabilities).validate(&module).expect("it is valid");
        // What comes before is the prelude, which has its own tests.
        let own = &kernel.wgsl[kernel.wgsl.find("struct Params").expect("every shader has them")..];
        text += &format!("// {}\n{own}\n", kernel.explanation.replace('\n', "\n// "));
    }
    insta::assert_snapshot!(name, text);
}

#[gpu_use]
fn sum(x: &[f32]) -> f32 {
    let mut sum = 0.0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

#[gpu_use]
fn gather(table: &[f32], at: &[u32], out: &mut [f32]) {
    #[gpu]
    for i in 0..at.len() {
        out[i] = table[at[i] as usize];
    }
}

#[test]
fn snapshots() {
    let x = vec![0.0; 1 << 18];
    snapshot("saxpy", || saxpy(2.0, &x, &mut x.clone()));
    snapshot("sum", || _ = sum(&x[..20_000]));
    snapshot("gather", || gather(&x, &[1, 2], &mut [0.0; 2]));
}
