//! Reduces a picture to a few colours by k-means, on `image`'s own types.
//!
//! `cargo run --release --features image --example kmeans -- photo.jpg`

mod picture;
mod timing;

use clap::Parser;
use emu::prelude::*;
use image::{Rgb, RgbImage};
use rayon::prelude::*;
use std::path::PathBuf;
use std::process::ExitCode;
use timing::milliseconds;

const ROUNDS: usize = 10;

/// The sum of each channel over the pixels that are nearest to one colour, and their number.
type Cluster = [u64; 4];

/// The position of the colour in `palette` that is most like `pixel`.
#[gpu_fn]
fn nearest(palette: &[Rgb<u8>], pixel: Rgb<u8>) -> usize {
    let (mut best, mut least) = (0, u32::MAX);
    for (number, colour) in palette.iter().enumerate() {
        let distance = (0..3).map(|c| u32::from(colour[c].abs_diff(pixel[c])).pow(2)).sum();
        if distance < least {
            (best, least) = (number, distance);
        }
    }
    best
}

#[gpu_fn]
fn join(cluster: &mut Cluster, Rgb([red, green, blue]): Rgb<u8>) {
    cluster[0] += u64::from(red);
    cluster[1] += u64::from(green);
    cluster[2] += u64::from(blue);
    cluster[3] += 1;
}

/// Moves each colour to the mean of its cluster.
fn recentre(palette: &mut [Rgb<u8>], clusters: &[Cluster]) {
    for (colour, [sums @ .., count]) in palette.iter_mut().zip(clusters) {
        if *count > 0 {
            *colour = Rgb(sums.map(|sum| ((sum + count / 2) / count) as u8));
        }
    }
}

/// The picture stays on the device from the first round to the last loop.
#[gpu_use]
fn quantise(picture: &mut RgbImage, mut palette: Vec<Rgb<u8>>) {
    for _ in 0..ROUNDS {
        let mut clusters = vec![[0; 4]; palette.len()];
        #[gpu]
        for pixel in picture.pixels() {
            join(&mut clusters[nearest(&palette, *pixel)], *pixel);
        }
        recentre(&mut palette, &clusters);
    }
    #[gpu]
    for pixel in picture.pixels_mut() {
        *pixel = palette[nearest(&palette, *pixel)];
    }
}

fn quantise_plainly(picture: &mut RgbImage, mut palette: Vec<Rgb<u8>>) {
    for _ in 0..ROUNDS {
        let mut clusters = vec![[0; 4]; palette.len()];
        for pixel in picture.pixels() {
            join(&mut clusters[nearest(&palette, *pixel)], *pixel);
        }
        recentre(&mut palette, &clusters);
    }
    for pixel in picture.pixels_mut() {
        *pixel = palette[nearest(&palette, *pixel)];
    }
}

fn quantise_with_rayon(picture: &mut RgbImage, mut palette: Vec<Rgb<u8>>) {
    let pixels = picture.as_chunks_mut().0;
    for _ in 0..ROUNDS {
        let empty = || vec![[0; 4]; palette.len()];
        let shares = pixels.par_iter().fold(empty, |mut clusters, pixel| {
            join(&mut clusters[nearest(&palette, Rgb(*pixel))], Rgb(*pixel));
            clusters
        });
        let clusters = shares.reduce(empty, |mut all, share| {
            all.as_flattened_mut().iter_mut().zip(share.as_flattened()).for_each(|(a, b)| *a += b);
            all
        });
        recentre(&mut palette, &clusters);
    }
    pixels.par_iter_mut().for_each(|pixel| *pixel = palette[nearest(&palette, Rgb(*pixel))].0);
}

/// Reduces a picture to a few colours on the GPU.
#[derive(Parser)]
struct Options {
    /// How many colours to keep.
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=1024))]
    colours: u32,
    /// A PNG or JPEG. Without one, a test picture is made.
    input: Option<PathBuf>,
    /// Where the result goes, as a PNG or JPEG.
    #[arg(default_value = "kmeans.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    let outcome = run(&Options::parse()).inspect_err(|problem| eprintln!("kmeans: {problem}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(Options { colours, input, output }: &Options) -> Result<(), String> {
    let picture = match input {
        Some(path) => picture::read(path)?.into_rgb8(),
        None => test_picture(3000, 2000),
    };
    let result = compare(&picture, *colours)?;
    result.save(output).map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!("wrote {}", output.display());
    Ok(())
}

/// Quantises in all three ways, and prints their times.
fn compare(picture: &RgbImage, colours: u32) -> Result<RgbImage, String> {
    let mut rng = Rng::new(1, 0);
    let mut anywhere = || (rng.next_u32() % picture.width(), rng.next_u32() % picture.height());
    let palette: Vec<_> = (0..colours).map(|_| picture[anywhere()]).collect();
    let timed = |method: fn(&mut RgbImage, Vec<Rgb<u8>>)| {
        let mut copy = picture.clone();
        let ((), ms) = milliseconds(|| method(&mut copy, palette.clone()));
        (copy, ms)
    };
    // The first call compiles the shaders.
    let [_, gpu, rayon, plain] =
        [quantise, quantise, quantise_with_rayon, quantise_plainly].map(timed);
    let device = emu::Device::default();
    if gpu.0 != plain.0 || rayon.0 != plain.0 {
        return Err(format!("{}, rayon and the plain loop do not all agree", device.name()));
    }
    timing::report(&device, "with transfers", [gpu.1, rayon.1, plain.1]);
    Ok(gpu.0)
}

fn test_picture(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        let wave = (20.0 * x as f32 / width as f32 + 9.0 * y as f32 / height as f32).sin();
        Rgb([(255 * x / width) as u8, (255 * y / height) as u8, (128.0 + 127.0 * wave) as u8])
    })
}

#[test]
fn the_colours_agree_with_the_plain_loop_and_the_picture_moves_once() {
    let (result, stats) = emu::measure(|| compare(&test_picture(160, 120), 8).unwrap());
    let colours: std::collections::HashSet<_> = result.pixels().collect();
    assert_eq!((colours.len(), stats.host_runs), (8, 0));
    assert!(stats.dispatches > 0 && stats.bytes_uploaded < 3 * result.len() as u64, "{stats:?}");
}
