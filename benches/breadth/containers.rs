//! Each container beside the same loop on flat slices.

use crate::case::{on_device, seconds};
use crate::data::{error, samples};
use emu::prelude::*;

const SIDE: usize = 4000;

/// A loop that stays on the device for `passes`, so that one pass can be told from the transfers.
macro_rules! passes {
    ($name:ident($x:ident: $a:ty, $y:ident: $b:ty) { $($body:tt)* }) => {
        #[gpu_use]
        fn $name($x: &$a, $y: &mut $b, passes: u32) {
            for pass in 0..passes {
                // This keeps Emu from running several passes in one dispatch.
                std::hint::black_box(pass);
                #[gpu]
                $($body)*
            }
        }
    };
}

/// The milliseconds of a call with one pass, and of each further pass, and the first call's result.
fn time<A: ?Sized, B: Clone>(run: fn(&A, &mut B, u32), x: &A, fresh: &B) -> ([f64; 2], B) {
    let (mut first, mut y) = (fresh.clone(), fresh.clone());
    on_device("a container's loop", || run(x, &mut first, 1));
    crate::clocks::raise();
    let mut least = |passes| {
        (0..5).map(|_| 1e3 * seconds(|| run(x, &mut y, passes))).fold(f64::INFINITY, f64::min)
    };
    let [many, one] = [501, 1].map(&mut least);
    ([one, (many - one) / 500.0], first)
}

fn report(name: &str, error: f64, own: [f64; 2], flat: [f64; 2]) {
    assert!(error < 1e-5, "{name} is off by {error:e}");
    println!("| {name} | {:.2} | {:.2} | {:.4} | {:.4} |", own[0], flat[0], own[1], flat[1]);
}

passes!(flat_grid(x: Vec<f32>, y: Vec<f32>) {
    for r in 1..SIDE {
        for c in 1..SIDE {
            y[r * SIDE + c] += x[r * SIDE + c] - 0.5 * (x[(r - 1) * SIDE + c] + x[r * SIDE + c - 1]);
        }
    }
});

passes!(nested(x: Vec<Vec<f32>>, y: Vec<Vec<f32>>) {
    for r in 1..SIDE {
        for c in 1..SIDE {
            y[r][c] += x[r][c] - 0.5 * (x[r - 1][c] + x[r][c - 1]);
        }
    }
});

#[derive(Clone, GpuData)]
struct Field {
    side: usize,
    cells: Vec<f32>,
}

#[gpu_fn]
impl Field {
    fn at(&self, r: usize, c: usize) -> f32 {
        self.cells[r * self.side + c]
    }

    fn add(&mut self, r: usize, c: usize, amount: f32) {
        self.cells[r * self.side + c] += amount;
    }
}

passes!(by_methods(x: Field, y: Field) {
    for r in 1..SIDE {
        for c in 1..SIDE {
            y.add(r, c, x.at(r, c) - 0.5 * (x.at(r - 1, c) + x.at(r, c - 1)));
        }
    }
});

pub fn compare() {
    println!("\n| Container, in ms | A call | On flat slices | A further pass | On flat slices |");
    println!("|---|--:|--:|--:|--:|");
    let [x, y] = [1, 2].map(|seed| samples::<f32>(SIDE * SIDE, seed));
    let (flat, want) = time(flat_grid, &x, &y);
    let [a, b] = [&x, &y].map(|own| Field { side: SIDE, cells: own.clone() });
    let (own, got) = time(by_methods, &a, &b);
    report("`GpuData`", error(&got.cells, &want), own, flat);
    let [a, b] = [&x, &y].map(|own| own.chunks(SIDE).map(<[f32]>::to_vec).collect());
    let (own, got) = time(nested, &a, &b);
    report("`Vec<Vec<f32>>`", error(&got.concat(), &want), own, flat);
    #[cfg(feature = "ndarray")]
    arrays([&x, &y], flat, &want);
    #[cfg(feature = "image")]
    images();
    #[cfg(feature = "glam")]
    vectors();
    #[cfg(feature = "num-complex")]
    complex();
}

#[cfg(feature = "ndarray")]
fn arrays(both: [&Vec<f32>; 2], flat: [f64; 2], want: &[f32]) {
    use ndarray::Array2;
    passes!(indexed(x: Array2<f32>, y: Array2<f32>) {
        for r in 1..SIDE {
            for c in 1..SIDE {
                y[[r, c]] += x[[r, c]] - 0.5 * (x[[r - 1, c]] + x[[r, c - 1]]);
            }
        }
    });
    let by_rows = both.map(|own| Array2::from_shape_fn((SIDE, SIDE), |(r, c)| own[r * SIDE + c]));
    let by_columns =
        by_rows.each_ref().map(|own| own.t().as_standard_layout().into_owned().reversed_axes());
    for (name, [a, b]) in [("`Array2`", by_rows), ("`Array2`, transposed", by_columns)] {
        let (own, got) = time(indexed, &a, &b);
        report(name, error(&got.into_iter().collect::<Vec<_>>(), want), own, flat);
    }
}

#[cfg(feature = "image")]
fn images() {
    use image::{Rgb, RgbImage};
    const WIDTH: u32 = SIDE as u32;
    passes!(bytes(x: Vec<u8>, y: Vec<u8>) {
        for r in 0..SIDE {
            for c in 0..SIDE {
                let at = 3 * (r * SIDE + c);
                (y[at], y[at + 1], y[at + 2]) = (x[at + 2], x[at + 1] / 2, x[at]);
            }
        }
    });
    passes!(pixels(x: RgbImage, y: RgbImage) {
        for r in 0..WIDTH {
            for c in 0..WIDTH {
                let Rgb([red, green, blue]) = *x.get_pixel(c, r);
                y.put_pixel(c, r, Rgb([blue, green / 2, red]));
            }
        }
    });
    let [x, y] = [1, 2].map(|seed| samples::<u8>(3 * SIDE * SIDE, seed));
    let (flat, want) = time(bytes, &x, &y);
    let [a, b] = [x, y].map(|own| RgbImage::from_raw(WIDTH, WIDTH, own).expect("it is that large"));
    let (own, got) = time(pixels, &a, &b);
    report("`RgbImage`", error(got.as_raw(), &want), own, flat);
}

#[cfg(feature = "glam")]
fn vectors() {
    use glam::Vec3;
    passes!(triples(x: Vec<[f32; 3]>, y: Vec<[f32; 3]>) {
        for i in 0..x.len() {
            let dot = x[i][0] * x[i][0] + x[i][1] * x[i][1] + x[i][2] * x[i][2];
            for axis in 0..3 {
                y[i][axis] += x[i][axis] * dot;
            }
        }
    });
    passes!(own_type(x: Vec<Vec3>, y: Vec<Vec3>) {
        for i in 0..x.len() {
            y[i] += x[i] * x[i].length_squared();
        }
    });
    let [x, y] = [1, 2].map(|seed| samples::<[f32; 3]>(SIDE * SIDE, seed));
    let (flat, want) = time(triples, &x, &y);
    let [a, b] = [x, y].map(|own| own.into_iter().map(Vec3::from).collect());
    let (own, got) = time(own_type, &a, &b);
    report("`Vec3`", error(&got.iter().map(Vec3::to_array).collect::<Vec<_>>(), &want), own, flat);
}

#[cfg(feature = "num-complex")]
fn complex() {
    use num_complex::Complex32;
    passes!(pairs(x: Vec<[f32; 2]>, y: Vec<[f32; 2]>) {
        for i in 0..x.len() {
            let [re, im] = x[i];
            y[i] = [y[i][0] + re * re - im * im, y[i][1] + 2.0 * re * im];
        }
    });
    passes!(own_type(x: Vec<Complex32>, y: Vec<Complex32>) {
        for i in 0..x.len() {
            y[i] += x[i] * x[i];
        }
    });
    let [x, y] = [1, 2].map(|seed| samples::<[f32; 2]>(SIDE * SIDE, seed));
    let (flat, want) = time(pairs, &x, &y);
    let [a, b] = [x, y].map(|own| own.iter().map(|[re, im]| Complex32::new(*re, *im)).collect());
    let (own, got) = time(own_type, &a, &b);
    let got: Vec<_> = got.iter().map(|own| [own.re, own.im]).collect();
    report("`Complex32`", error(&got, &want), own, flat);
}
