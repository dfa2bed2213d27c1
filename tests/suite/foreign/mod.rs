//! Other crates' types, behind Cargo features. `cargo xtask test` turns them all on.

#[cfg(feature = "image")]
mod images;
#[cfg(feature = "ndarray")]
mod ndarrays;
#[cfg(feature = "num-complex")]
mod numbers;
#[cfg(feature = "glam")]
mod vectors;

/// Allows for the last bits of float functions, and for fused products.
#[cfg(any(feature = "num-complex", feature = "glam"))]
#[track_caller]
fn assert_close(got: &[f32], want: &[f32]) {
    assert_eq!(got.len(), want.len());
    for (at, (got, want)) in got.iter().zip(want).enumerate() {
        let is_near = want.is_finite() && (got - want).abs() <= 2e-5 * want.abs().max(1.0);
        let is_same = got == want || (got.is_nan() && want.is_nan());
        assert!(is_near || is_same, "number {at} is {got}, not {want}");
    }
}
