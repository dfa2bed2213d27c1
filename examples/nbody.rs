//! Two galaxies collide. Loops move the stars, and wgpu draws them from the very same buffer.
//!
//! `cargo run --release --example nbody -- --stars 16384`

mod timing;

use clap::Parser;
use emu::prelude::*;
use emu::wgpu;
use futures::executor::block_on;
use rayon::prelude::*;
use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use timing::milliseconds;

const STEP: f32 = 0.005;
/// Added to each squared distance, so that close stars do not fling each other away.
const SOFTENING: f32 = 0.002;
/// Of the picture, in pixels.
const SIDE: u32 = 1024;

#[derive(Clone, Copy, GpuType)]
struct Star {
    position: [f32; 2],
    velocity: [f32; 2],
}

/// Where `star` is a step later. All the stars together weigh one.
#[gpu_fn]
fn moved(star: Star, all: &[Star]) -> Star {
    let ([x, y], [u, v]) = (star.position, star.velocity);
    let (mut ax, mut ay) = (0.0, 0.0);
    for other in all {
        let (dx, dy) = (other.position[0] - x, other.position[1] - y);
        let squared = dx * dx + dy * dy + SOFTENING;
        let pull = 1.0 / (squared * squared.sqrt());
        ax += dx * pull;
        ay += dy * pull;
    }
    let kick = STEP / all.len() as f32;
    let (u, v) = (u + ax * kick, v + ay * kick);
    Star { position: [x + u * STEP, y + v * STEP], velocity: [u, v] }
}

#[gpu_use]
fn simulate(stars: &mut GpuVec<Star>, steps: u32) {
    let mut next = stars.clone();
    for _ in 0..steps {
        #[gpu]
        for i in 0..stars.len() {
            next[i] = moved(stars[i], stars);
        }
        std::mem::swap(stars, &mut next);
    }
}

/// Two spinning discs that pass each other closely.
fn galaxies(count: u32) -> GpuVec<Star> {
    let star = |i: u32| {
        let side = if i.is_multiple_of(2) { 1.0 } else { -1.0 };
        let radius = 0.4 * (i as f32 + 1.0) / count as f32;
        let ((sin, cos), speed) = ((i as f32 * 1.2).sin_cos(), 1.1 * radius / radius.hypot(0.05));
        Star {
            position: [0.9 * side + radius * cos, 0.35 * side + radius * sin],
            velocity: [-0.4 * side - speed * sin, speed * cos],
        }
    };
    (0..count).map(star).collect()
}

const SHADER: &str = "
    struct Dot { @builtin(position) at: vec4f, @location(0) colour: vec4f }
    @vertex fn place(@location(0) position: vec2f, @builtin(vertex_index) i: u32) -> Dot {
        let colour = select(vec4f(0.9, 0.55, 0.25, 1), vec4f(0.3, 0.55, 0.9, 1), i % 2 == 0);
        return Dot(vec4f(position / 1.6, 0, 1), colour);
    }
    @fragment fn shade(dot: Dot) -> @location(0) vec4f { return dot.colour; }";

/// Draws a dot for each star, and gives the pixels.
fn draw(own: &wgpu::Device, device: &emu::Device, stars: &GpuVec<Star>) -> Vec<[u8; 4]> {
    let (format, side) = (wgpu::TextureFormat::Rgba8Unorm, SIDE);
    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let module = &own.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let pipeline = own.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[Some(wgpu::VertexBufferLayout {
                array_stride: size_of::<Star>() as u64,
                step_mode: wgpu::VertexStepMode::Vertex,
                attributes: &wgpu::vertex_attr_array![0 => Float32x2],
            })],
        },
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::PointList,
            ..Default::default()
        },
        depth_stencil: None,
        multisample: Default::default(),
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(format.into())],
        }),
        multiview_mask: None,
        cache: None,
    });
    let size = wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 };
    let texture = own.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });

    let mut encoder = own.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &texture.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations {
                load: wgpu::LoadOp::Clear(wgpu::Color::BLACK),
                ..Default::default()
            },
        })],
        ..Default::default()
    });
    pass.set_pipeline(&pipeline);
    pass.set_vertex_buffer(0, stars.as_wgpu(device).slice(..));
    pass.draw(0..stars.len() as u32, 0..1);
    drop(pass);

    let mut pixels = GpuVec::filled([0u8; 4], (side * side) as usize);
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * side), ..Default::default() };
    let to = wgpu::TexelCopyBufferInfo { buffer: &pixels.as_wgpu_mut(device), layout };
    encoder.copy_texture_to_buffer(texture.as_image_copy(), to, size);
    own.queue().submit([encoder.finish()]);
    pixels.into_vec()
}

/// Simulates stars on the GPU, and draws where they end up.
#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 16_384, value_parser = clap::value_parser!(u32).range(1..=1 << 22))]
    stars: u32,
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
    /// Where the picture goes, as a PNG.
    #[arg(default_value = "nbody.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    let outcome = run(&Options::parse()).inspect_err(|problem| eprintln!("nbody: {problem}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(Options { stars, steps, output }: &Options) -> Result<(), Box<dyn Error>> {
    let instance = wgpu::Instance::default();
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let wanted = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    let adapter = block_on(instance.request_adapter(&wanted))?;
    let (own, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        // For `EMU_PROFILE`.
        required_features: adapter.features() & wgpu::Features::TIMESTAMP_QUERY,
        required_limits: adapter.limits(),
        ..Default::default()
    }))?;
    let device = &emu::Device::from_wgpu(own.clone(), queue);
    let advance = |stars: &mut GpuVec<Star>, steps| {
        device.install(|| simulate(stars, steps));
        emu::sync();
    };

    // The host is too slow for more than the first step, which also compiles the shader.
    let mut stars = galaxies(*stars);
    let start = stars.to_vec();
    let step = |star: &Star| moved(*star, &start);
    let (expected, plain_ms) = milliseconds(|| start.iter().map(step).collect::<Vec<_>>());
    let (_, rayon_ms) = milliseconds(|| start.par_iter().map(step).collect::<Vec<_>>());
    advance(&mut stars, 1);
    let numbers = |all: &[Star]| {
        Vec::from_iter(all.iter().flat_map(|own| [own.position, own.velocity]).flatten())
    };
    if !numbers(&stars).iter().zip(numbers(&expected)).all(|(a, b)| (a - b).abs() < 1e-4) {
        return Err(format!("{} and the plain loop disagree", device.name()).into());
    }
    let ((), ms) = milliseconds(|| advance(&mut stars, *steps));

    let pixels = draw(&own, device, &stars);
    image::save_buffer(output, pixels.as_flattened(), SIDE, SIDE, image::ColorType::Rgba8)
        .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    timing::report(device, "a step", [ms / f64::from(*steps), rayon_ms, plain_ms]);
    println!("wrote {}", output.display());
    Ok(())
}

#[test]
fn the_stars_agree_with_the_plain_loop_and_are_drawn() {
    let output = std::env::temp_dir().join(format!("emu-nbody-{}.png", std::process::id()));
    let options = Options { stars: 500, steps: 5, output };
    let ((), stats) = emu::measure(|| run(&options).unwrap());
    let picture = image::open(&options.output).unwrap().into_rgb8();
    std::fs::remove_file(&options.output).unwrap();
    let lit = picture.pixels().filter(|pixel| pixel.0 != [0; 3]).count();
    assert!((450..=500).contains(&lit) && stats.host_runs == 0, "{lit} stars, {stats:?}");
}
