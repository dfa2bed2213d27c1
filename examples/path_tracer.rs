//! A path tracer with matte, metal, glass and glowing surfaces. It is plain Rust but for its attributes.
//!
//! `cargo run --release --example path_tracer -- --samples 1000`

mod timing;

use clap::Parser;
use emu::prelude::*;
use indicatif::ProgressIterator;
use rayon::prelude::*;
use std::ops::{Add, Mul, Sub};
use std::path::PathBuf;
use std::process::ExitCode;
use timing::milliseconds;

const MAX_BOUNCES: u32 = 12;
/// A ray must go this far, or rounding would let it hit the surface that it leaves.
const NEAR: f32 = 1e-3;

/// A point, a direction or a colour.
#[derive(Clone, Copy, PartialEq, GpuType)]
struct Vec3(f32, f32, f32);

const BLACK: Vec3 = Vec3(0.0, 0.0, 0.0);
const WHITE: Vec3 = Vec3(1.0, 1.0, 1.0);

#[gpu_fn]
impl Add for Vec3 {
    type Output = Vec3;
    fn add(self, other: Vec3) -> Vec3 {
        Vec3(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

#[gpu_fn]
impl Sub for Vec3 {
    type Output = Vec3;
    fn sub(self, other: Vec3) -> Vec3 {
        self + other * -1.0
    }
}

#[gpu_fn]
impl Mul for Vec3 {
    type Output = Vec3;
    fn mul(self, other: Vec3) -> Vec3 {
        Vec3(self.0 * other.0, self.1 * other.1, self.2 * other.2)
    }
}

#[gpu_fn]
impl Mul<f32> for Vec3 {
    type Output = Vec3;
    fn mul(self, factor: f32) -> Vec3 {
        self * Vec3(factor, factor, factor)
    }
}

#[gpu_fn]
impl Vec3 {
    fn dot(self, other: Vec3) -> f32 {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }

    fn unit(self) -> Vec3 {
        self * (1.0 / self.dot(self).sqrt())
    }

    fn random_unit(rng: &mut Rng) -> Vec3 {
        let [x, y] = rng.normal_pair_f32();
        Vec3(x, y, rng.normal_f32()).unit()
    }
}

#[derive(Clone, Copy, GpuType)]
enum Shape {
    Ball { centre: Vec3, radius: f32 },
    Floor,
}

#[gpu_fn]
impl Shape {
    /// How far a ray goes to meet it, if it does.
    fn distance(&self, from: Vec3, along: Vec3) -> Option<f32> {
        let distance = match *self {
            Shape::Floor => -from.1 / along.1,
            Shape::Ball { centre, radius } => {
                let (offset, middle) = (centre - from, (centre - from).dot(along));
                let squared = radius * radius + middle * middle - offset.dot(offset);
                if squared < 0.0 {
                    return None;
                }
                let half = squared.sqrt();
                if middle - half > NEAR { middle - half } else { middle + half }
            }
        };
        (distance > NEAR).then_some(distance)
    }

    fn normal(&self, at: Vec3) -> Vec3 {
        match *self {
            Shape::Floor => Vec3(0.0, 1.0, 0.0),
            Shape::Ball { centre, .. } => (at - centre).unit(),
        }
    }
}

#[derive(Clone, Copy, GpuType)]
enum Material {
    Matte(Vec3),
    Tiles(Vec3, Vec3),
    Metal { tint: Vec3, roughness: f32 },
    Glass { index: f32 },
    Lamp(Vec3),
}

type Object = (Shape, Material);

/// The light that comes back along a ray.
#[gpu_fn]
fn trace(scene: &[Object], mut at: Vec3, mut along: Vec3, rng: &mut Rng) -> Vec3 {
    let mut kept = WHITE;
    for _ in 0..MAX_BOUNCES {
        let (mut nearest, mut hit) = (f32::INFINITY, None);
        for object in scene {
            if let Some(distance) = object.0.distance(at, along)
                && distance < nearest
            {
                (nearest, hit) = (distance, Some(*object));
            }
        }
        let Some((shape, material)) = hit else {
            return kept * (Vec3(0.95, 0.85, 0.8) - Vec3(0.65, 0.4, 0.0) * along.1.max(0.0).sqrt());
        };
        at = at + along * nearest;
        let (normal, wobble) = (shape.normal(at), Vec3::random_unit(rng));
        let cosine = along.dot(normal);
        let mirrored = along - normal * (2.0 * cosine);
        let (colour, onward) = match material {
            Material::Lamp(light) => return kept * light,
            Material::Matte(colour) => (colour, normal + wobble),
            Material::Tiles(even, odd) => {
                let is_even = (at.0.floor() + at.2.floor()) as i32 % 2 == 0;
                (if is_even { even } else { odd }, normal + wobble)
            }
            Material::Metal { tint, roughness } => (tint, mirrored + wobble * roughness),
            Material::Glass { index } => {
                let ratio = if cosine < 0.0 { 1.0 / index } else { index };
                let squared = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
                // Schlick's share of the light that is reflected.
                let (head_on, tilt) = ((index - 1.0) / (index + 1.0), 1.0 - cosine.abs());
                let grazing = tilt * tilt * tilt * tilt * tilt;
                if squared < 0.0 || rng.next_f32() < grazing + (1.0 - grazing) * head_on * head_on {
                    (WHITE, mirrored)
                } else {
                    let across = (along - normal * cosine) * ratio;
                    (WHITE, across + normal * squared.sqrt().copysign(cosine))
                }
            }
        };
        (kept, along) = (kept * colour, onward.unit());
    }
    BLACK
}

/// The light of one random path through a pixel.
#[gpu_fn]
fn sample(scene: &[Object], [width, height]: [u32; 2], pixel: u32, seed: u32) -> Vec3 {
    let mut rng = Rng::new(seed.into(), pixel.into());
    let x = (pixel % width) as f32 + rng.next_f32() - width as f32 / 2.0;
    let y = height as f32 / 2.0 - (pixel / width) as f32 - rng.next_f32();
    let along = Vec3(0.0, -0.12, -1.0) + Vec3(x, y, 0.0) * (0.9 / width as f32);
    trace(scene, Vec3(0.0, 1.9, 9.0), along.unit(), &mut rng)
}

/// Adds a sample to each pixel. A path magnifies any change in rounding, and `exact` allows none.
#[gpu_use]
fn expose(film: &mut GpuVec<Vec3>, scene: &[Object], size: [u32; 2], seed: u32) {
    #[gpu(exact)]
    for (pixel, light) in film.iter_mut().enumerate() {
        *light = *light + sample(scene, size, pixel as u32, seed);
    }
}

fn scene() -> Vec<Object> {
    let ball = |x, z, radius| Shape::Ball { centre: Vec3(x, radius, z), radius };
    vec![
        (Shape::Floor, Material::Tiles(WHITE * 0.7, Vec3(0.2, 0.25, 0.3))),
        (ball(0.0, 0.5, 1.0), Material::Glass { index: 1.5 }),
        (ball(-2.3, -0.3, 1.0), Material::Matte(Vec3(0.75, 0.12, 0.08))),
        (ball(2.3, -0.3, 1.0), Material::Metal { tint: WHITE * 0.85, roughness: 0.0 }),
        (ball(-1.3, 2.6, 0.4), Material::Metal { tint: Vec3(0.9, 0.65, 0.2), roughness: 0.25 }),
        (ball(1.2, 2.8, 0.35), Material::Matte(Vec3(0.05, 0.3, 0.7))),
        (ball(-2.9, 1.6, 0.3), Material::Lamp(Vec3(4.0, 1.8, 0.4))),
        (ball(2.7, 2.0, 0.3), Material::Matte(Vec3(0.1, 0.55, 0.25))),
    ]
}

/// Renders a scene on the GPU.
#[derive(Parser)]
struct Options {
    /// In pixels. The picture is half as high.
    #[arg(long, default_value_t = 1280, value_parser = clap::value_parser!(u32).range(2..=8192))]
    width: u32,
    /// For each pixel.
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u32).range(2..))]
    samples: u32,
    /// Where the picture goes, as a PNG.
    #[arg(default_value = "path_tracer.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    let outcome = run(&Options::parse()).inspect_err(|problem| eprintln!("path_tracer: {problem}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(&Options { width, samples, ref output }: &Options) -> Result<(), String> {
    let (scene, height, device) = (scene(), width / 2, emu::Device::default());
    let (size, pixels) = ([width, height], 0..width * height);
    let mut film = GpuVec::filled(BLACK, pixels.len());

    // The host is too slow for more than the first sample, which also compiles the shader.
    let first = |pixel| sample(&scene, size, pixel, 0);
    let (expected, plain_ms) = milliseconds(|| pixels.clone().map(first).collect::<Vec<_>>());
    let (_, rayon_ms) = milliseconds(|| pixels.into_par_iter().map(first).collect::<Vec<_>>());
    expose(&mut film, &scene, size, 0);
    if film != expected {
        return Err(format!("{} and the plain loop disagree", device.name()));
    }
    let ((), ms) = milliseconds(|| {
        for seed in (1..samples).progress() {
            expose(&mut film, &scene, size, seed);
            // Or the bar would show what is queued, not what is done.
            emu::sync();
        }
    });

    let level = |light: f32| ((light / samples as f32).powf(1.0 / 2.2) * 255.0).round() as u8;
    let bytes = Vec::from_iter(film.iter().flat_map(|own| [own.0, own.1, own.2].map(level)));
    image::save_buffer(output, &bytes, width, height, image::ColorType::Rgb8)
        .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    timing::report(&device, "a sample", [ms / f64::from(samples - 1), rayon_ms, plain_ms]);
    println!("wrote {}", output.display());
    Ok(())
}

#[test]
fn the_paths_agree_with_the_plain_loop_and_show_the_scene() {
    let output = std::env::temp_dir().join(format!("emu-paths-{}.png", std::process::id()));
    let options = Options { width: 128, samples: 8, output };
    let ((), stats) = emu::measure(|| run(&options).unwrap());
    let picture = image::open(&options.output).unwrap().into_rgb8();
    std::fs::remove_file(&options.output).unwrap();
    assert_eq!((stats.host_runs, stats.dispatches), (0, 8));
    let ([red, green, _], sky) = (picture[(29, 28)].0, picture[(64, 0)].0);
    assert!(red / 2 > green / 4 * 3 && sky[2] > sky[0], "{red}, {green}, {sky:?}");
}
