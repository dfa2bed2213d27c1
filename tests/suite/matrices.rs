//! Products of `f16`s on the matrix units.

use crate::explicit::BASELINE;
use crate::support::*;
use emu::__private::{dispatches, target};
use half::f16;

fn halves(len: usize, seed: u32) -> Vec<f16> {
    whole_floats(len, seed).into_iter().map(f16::from_f32).collect()
}

/// Compares a function with its twin, and gives whether it used the units, or would have on a device
/// that has them.
macro_rules! uses_units {
    ($($call:tt)*) => {{
        let has_them = |seen: Vec<emu::__private::Dispatched>| seen.iter().any(|own| own.wgsl.contains("coopMultiplyAdd"));
        let here = has_them(dispatches(|| assert_twins!($($call)*)).1);
        let desktop = has_them(on_threads(|| emu::__private::kernels_for(emu_core::target::Target::DESKTOP, || drop($($call)*))));
        assert_eq!(here, desktop && target().unwrap().matrices.is_some());
        desktop
    }};
}

#[twin]
#[gpu_use]
fn layer(a: &[f16], b: &[f16], bias: &[f32], terms: usize) -> Vec<f32> {
    let (rows, columns) = (a.len() / terms, bias.len());
    let mut sums = vec![0.0; rows * columns];
    let mut z = vec![0.0; rows * columns];
    #[gpu]
    for r in 0..rows {
        for c in 0..columns {
            let mut sum = bias[c];
            for k in 0..terms {
                sum += a[r * terms + k].to_f32() * b[k * columns + c].to_f32();
            }
            sums[r * columns + c] = sum;
        }
    }
    #[gpu]
    for r in 0..rows {
        for c in 0..columns {
            z[r * columns + c] = f32::max(sums[r * columns + c], 0.0);
        }
    }
    z
}

#[twin]
#[gpu_use]
fn narrow_product(a: &[f16], b: &[f16], columns: usize) -> Vec<f16> {
    let (rows, terms) = (a.len() / 256, 256);
    let mut z = vec![f16::ZERO; rows * columns];
    #[gpu]
    for r in 0..rows {
        for c in 0..columns {
            let terms = (0..terms).map(|k| a[r * terms + k].to_f32() * b[k * columns + c].to_f32());
            z[r * columns + c] = f16::from_f32(terms.sum());
        }
    }
    z
}

#[device_test]
fn halves_that_share_a_word_between_threads_keep_a_product_off_them() {
    let a = halves(128 * 256, 1);
    assert!(uses_units!(narrow_product(&a, &halves(256 * 192, 2), 192)));
    assert!(!uses_units!(narrow_product(&a, &halves(256 * 191, 2), 191)));
}

#[device_test]
fn a_product_of_any_size_uses_them_with_its_next_step_fused() {
    for [rows, columns, terms] in [[128, 192, 256], [171, 133, 203], [17, 4099, 65]] {
        let (a, b, bias) =
            (halves(rows * terms + 1, 1), halves(terms * columns, 2), whole_floats(columns, 3));
        assert!(uses_units!(layer(&a[1..], &b, &bias, terms)));
        assert!(
            BASELINE.install(|| assert_twins!(layer(&a[1..], &b, &bias, terms))).dispatches == 1
        );
        assert!(on_device(|| layer(&a[1..], &b, &bias, terms)).1.dispatches <= 3);
    }
}

#[twin]
#[gpu_use]
fn batched(a: &[f16], b: &[f16], n: usize) -> Vec<f32> {
    let mut z = whole_floats(a.len(), 3);
    #[gpu]
    for m in 0..a.len() / (n * n) {
        for r in 0..n {
            for c in 1..n {
                for k in 2..n {
                    let (own, term) =
                        (&mut z[(m * n + c) * n + r], f32::from(a[(m * n + k) * n + r]));
                    *own = term.mul_add(b[c * n + k].into(), *own);
                }
            }
        }
    }
    z
}

#[twin]
#[gpu_use]
fn by_chains(a: &[f16], b: &[f16], n: usize) -> Vec<f32> {
    let mut z = vec![0.0; n * n];
    #[gpu]
    for (out, row) in z.chunks_exact_mut(n).zip(a.chunks_exact(n)) {
        for (out, column) in out.iter_mut().zip(b.chunks_exact(n)) {
            *out = 1.0 + row.iter().zip(column).map(|(x, y)| x.to_f32() * y.to_f32()).sum::<f32>();
        }
    }
    z
}

#[twin]
#[gpu_use]
fn by_rows(a: &[f16], b: &[f16], n: usize) -> Vec<f32> {
    let mut z = whole_floats(n * n, 3);
    #[gpu]
    for r in 0..n {
        for k in 0..n {
            for c in 0..n {
                z[r * n + c] += a[r * n + k].to_f32() * b[k * n + c].to_f32();
            }
        }
    }
    z
}

#[device_test]
fn batches_transposes_chains_and_other_orders_use_them() {
    assert!(uses_units!(batched(&halves(9 * 85 * 85, 1), &halves(85 * 85, 2), 85)));
    let (a, b) = (halves(170 * 170, 1), halves(170 * 170, 2));
    assert!(uses_units!(by_chains(&a, &b, 170)));
    assert!(uses_units!(by_rows(&a, &b, 170)));
}

#[twin]
#[gpu_use]
fn unrounded(a: &[f32], b: &[f16], n: usize) -> (Vec<f32>, Vec<f32>) {
    let (mut mixed, mut exact) = (vec![0.0; n * n], vec![0.0; n * n]);
    #[gpu]
    for r in 0..n {
        for c in 0..n {
            mixed[r * n + c] =
                (0..n).map(|k| a[r * n + k] * b[k * n + c].to_f32()).sum::<f32>() + 0.5;
        }
    }
    #[gpu(exact)]
    for r in 0..n {
        for c in 0..n {
            exact[r * n + c] = (0..n).map(|k| b[r * n + k].to_f32() * b[k * n + c].to_f32()).sum();
        }
    }
    (mixed, exact)
}

#[device_test]
fn they_never_get_an_f32_or_an_exact_loop() {
    let a = random(170 * 170, 1, |r| (r % 9999) as f32);
    assert!(!uses_units!(unrounded(&a, &halves(170 * 170, 2), 170)));
}

#[twin]
#[gpu_use]
fn same_product(a: &[f16], terms: usize) -> Vec<f32> {
    let mut z = vec![0.0; a.len() * a.len()];
    #[gpu]
    for r in 0..a.len() {
        for c in 0..a.len() {
            let (product, mut sum) = (a[r].to_f32() * a[c].to_f32(), 0.0);
            for _ in 0..terms {
                sum += product;
            }
            z[r * a.len() + c] = sum;
        }
    }
    z
}

#[test]
fn a_product_from_outside_its_sum_is_not_a_matrix_s() {
    assert_twins!(same_product(&random(256, 1, |r| f16::from((r % 5) as u8)), 256));
}
