//! The Mandelbrot set in a browser. `index.html` has the controls, and `docs/browser.md` the commands.

#![cfg(target_family = "wasm")]

use emu::prelude::*;
use wasm_bindgen::prelude::*;

/// A colour for a point of the plane, by how soon it escapes.
#[gpu_fn]
fn colour(re: f32, im: f32, limit: u32) -> [u8; 4] {
    let (mut x, mut y, mut steps) = (0.0f32, 0.0f32, 0);
    while steps < limit && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        steps += 1;
    }
    if steps == limit {
        return [0, 0, 0, 255];
    }
    let t = (steps as f32 / limit as f32).sqrt();
    let u = 1.0 - t;
    let [r, g, b] = [9.0 * u * t * t * t, 15.0 * u * u * t * t, 8.5 * u * u * u * t];
    [(255.0 * r) as u8, (255.0 * g) as u8, (255.0 * b) as u8, 255]
}

/// The function is `async` because a page cannot block. With `exact`, the GPU gives the host's pixels.
#[gpu_use]
async fn draw(side: usize, [re, im, span]: [f32; 3], limit: u32, on_gpu: bool) -> Vec<[u8; 4]> {
    let (mut pixels, step) = (vec![[0; 4]; side * side], span / side as f32);
    let (left, top) = (re - span / 2.0, im + span / 2.0);
    #[gpu(exact, when = on_gpu)]
    for row in 0..side {
        for column in 0..side {
            pixels[row * side + column] =
                colour(left + column as f32 * step, top - row as f32 * step, limit);
        }
    }
    pixels
}

/// A picture, and where it was made.
#[wasm_bindgen(getter_with_clone)]
pub struct Frame {
    /// Red, green, blue and alpha for each pixel.
    pub bytes: Vec<u8>,
    /// The device's name.
    pub device: String,
}

/// Draws a square of `side` pixels, which is `span` wide and centred on `re + im i`.
#[wasm_bindgen]
pub async fn render(side: usize, re: f32, im: f32, span: f32, limit: u32, on_gpu: bool) -> Frame {
    let host_runs = emu::stats().host_runs;
    let bytes = draw(side, [re, im, span], limit, on_gpu).await.into_flattened();
    let device = match emu::stats().host_runs == host_runs {
        true => emu::Device::request().await,
        false => emu::Device::cpu(),
    };
    Frame { bytes, device: device.name().to_owned() }
}
