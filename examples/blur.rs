//! Blurs a picture on the GPU, and checks the result against the same loop on the host.
//!
//! `cargo run --release --example blur -- photo.jpg`

mod picture;

use clap::Parser;
use emu::prelude::*;
use image::{DynamicImage, RgbaImage};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

/// A binomial kernel, close to a Gaussian. Its weights add up to 64.
const WEIGHTS: [u32; 7] = [1, 6, 15, 20, 15, 6, 1];

#[gpu_use]
fn blur(pixels: &[[u8; 4]], blurred: &mut [[u8; 4]], width: usize) {
    let height = pixels.len() / width;
    #[gpu]
    for y in 0..height {
        for x in 0..width {
            let mut sums = [0; 4];
            for (dy, down) in WEIGHTS.iter().enumerate() {
                let row = (y + dy).saturating_sub(3).min(height - 1);
                for (dx, across) in WEIGHTS.iter().enumerate() {
                    let column = (x + dx).saturating_sub(3).min(width - 1);
                    let pixel = pixels[row * width + column];
                    for channel in 0..4 {
                        sums[channel] += down * across * pixel[channel] as u32;
                    }
                }
            }
            blurred[y * width + x] = sums.map(|sum| ((sum + 2048) / 4096) as u8);
        }
    }
}

/// Blurs a picture on the GPU.
#[derive(Parser)]
struct Options {
    /// A PNG or JPEG. Without one, a test picture is made.
    input: Option<PathBuf>,
    /// Where the result goes, as a PNG or JPEG.
    #[arg(default_value = "blurred.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    run(&Options::parse()).map_or_else(
        |problem| {
            eprintln!("blur: {problem}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(Options { input, output }: &Options) -> Result<(), String> {
    let picture = match input {
        Some(path) => picture::read(path)?,
        None => test_picture(),
    };
    let (has_alpha, picture) = (picture.has_alpha(), picture.into_rgba8());
    let (width, height) = picture.dimensions();
    let timed = |out: &mut RgbaImage| {
        let start = Instant::now();
        let ((), stats) =
            emu::measure(|| blur(picture.as_chunks().0, out.as_chunks_mut().0, width as usize));
        (start.elapsed().as_secs_f64() * 1e3, stats)
    };
    let (mut blurred, mut expected) = (picture.clone(), picture.clone());
    let device = emu::Device::default();
    let (first_ms, stats) = timed(&mut blurred);
    let (ms, _) = timed(&mut blurred);
    // The host device runs the loop as Rust, on its threads.
    let (host_ms, _) = emu::Device::cpu().install(|| timed(&mut expected));
    if blurred != expected {
        return Err(format!("{} and the host disagree", device.name()));
    }

    let blurred = DynamicImage::from(blurred);
    let blurred = if has_alpha { blurred } else { blurred.into_rgb8().into() };
    blurred.save(output).map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    match (stats.host_runs, device.name()) {
        (0, name) => println!("device:     {name}"),
        (_, "cpu") => println!("device:     no GPU is in use, so the loop ran on the host"),
        (_, name) => {
            println!("device:     {name} cannot take this picture, so the loop ran on the host")
        }
    }
    println!("#[gpu]:     {ms:.1} ms with transfers ({first_ms:.1} ms the first time)");
    println!("host:       {host_ms:.1} ms, with the same result");
    println!("wrote {} ({width} x {height})", output.display());
    Ok(())
}

/// Coloured rings that get finer towards the edges, so that the blur shows.
fn test_picture() -> DynamicImage {
    let rings = image::RgbImage::from_fn(3000, 2000, |x, y| {
        let ring = (x.abs_diff(1500).pow(2) + y.abs_diff(1000).pow(2)) / 8000;
        image::Rgb(if ring % 2 == 0 {
            [(x / 12) as u8, (y / 8) as u8, 200]
        } else {
            [250, 240, 220]
        })
    });
    rings.into()
}
