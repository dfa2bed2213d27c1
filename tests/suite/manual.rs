//! The examples in `docs/`, each in the function that its page leaves out. The README's are doc tests.

use crate::support::*;
use half::f16;
use std::fs;
use std::ops::AddAssign;
use std::path::Path;
use std::process::Command;

/// `text` without what rustfmt may change.
fn squeezed(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || c == ',', "")
}

#[test]
fn every_example_on_a_page_is_tested() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &Path| fs::read_to_string(root.join(path)).unwrap();
    let all_in = |directory: &str| {
        let paths = fs::read_dir(root.join(directory)).unwrap().map(|file| file.unwrap().path());
        squeezed(&paths.filter(|path| path.is_file()).map(|path| read(&path)).collect::<String>())
    };
    let (working, refused) = (all_in("tests/suite") + &all_in("examples"), all_in("ui-tests"));
    for page in ["data", "devices", "explicit", "language", "porting", "runtime", "sharing", "wgpu"]
    {
        let text = read(format!("docs/{page}.md").as_ref());
        for block in text.split("```rust").skip(1) {
            let (kind, code) = block.split("```").next().unwrap().split_once('\n').unwrap();
            let tested = if kind == ",compile_fail" { &refused } else { &working };
            for part in code.split("\n\n") {
                assert!(
                    tested.contains(&squeezed(part)),
                    "no test has this, from {page}.md:\n{part}"
                );
            }
        }
    }
}

#[test]
fn every_rule_of_the_model_names_a_test_that_exists() {
    let listed = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    let page = include_str!("../../docs/semantics.md");
    let is_test = |name: &&str| name.contains("::") && !name.starts_with("emu::");
    for name in page.split('`').skip(1).step_by(2).filter(is_test) {
        assert!(listed.lines().any(|line| line == format!("{name}: test")), "{name}");
    }
    for row in page.lines().filter(|line| line.starts_with("| ") && !line.ends_with("| Test |")) {
        assert!(row.rsplit(" | ").next().is_some_and(|cell| is_test(&cell)), "{row}");
    }
}

#[twin]
#[gpu_use]
fn layer(a: &[f16], b: &[f16], bias: &[f32], terms: usize) -> Vec<f32> {
    let (rows, columns) = (a.len() / terms, bias.len());
    let mut z = vec![0.0; rows * columns];
    #[gpu]
    for r in 0..rows {
        for c in 0..columns {
            let mut sum = 0.0;
            for k in 0..terms {
                sum += a[r * terms + k].to_f32() * b[k * columns + c].to_f32();
            }
            z[r * columns + c] = (sum + bias[c]).max(0.0);
        }
    }
    z
}

#[twin]
#[gpu_use]
fn separate(x: &[f32], y: &[f32], stride: usize) -> Vec<f32> {
    let (height, width) = (x.len(), y.len());
    let mut out = vec![0.0; height * stride];
    #[gpu]
    for r in 0..height {
        for c in 0..width {
            out[r * stride + c] = x[r] * y[c];
        }
    }
    out
}

#[twin]
#[gpu_use]
fn reductions(x: &[f32]) -> (f32, f32, bool) {
    let (mut sum, mut low, mut has_nan) = (0.0, f32::INFINITY, false);
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        low = low.min(x[i]);
        if x[i].is_nan() {
            has_nan = true;
        }
    }
    (sum, low, has_nan)
}

#[twin]
#[gpu_use]
fn position(x: &[f32]) -> (f32, usize) {
    let (mut best, mut at) = (f32::NEG_INFINITY, 0);
    #[gpu]
    for i in 0..x.len() {
        if x[i] > best {
            best = x[i];
            at = i;
        }
    }
    (best, at)
}

/// The map `v -> a * v + b` that does `f` and then `g`.
#[gpu_fn(associative)]
fn then(f: (u32, u32), g: (u32, u32)) -> (u32, u32) {
    (f.0.wrapping_mul(g.0), f.1.wrapping_mul(g.0).wrapping_add(g.1))
}

#[twin]
#[gpu_use]
fn own_operation(steps: &[(u32, u32)]) -> (u32, u32) {
    let mut whole = (1, 0);
    #[gpu]
    for i in 0..steps.len() {
        whole = then(whole, steps[i]);
    }
    whole
}

#[twin]
#[gpu_use]
fn histogram(bytes: &[u8]) -> [u32; 256] {
    let mut counts = [0u32; 256];
    #[gpu]
    for i in 0..bytes.len() {
        counts[bytes[i] as usize] += 1;
    }
    counts
}

#[twin]
#[gpu_use]
fn scatter(x: &[f32], place: &[usize], mut out: Vec<f32>) -> Vec<f32> {
    #[gpu]
    for i in 0..x.len() {
        out[place[i]] = x[i];
    }
    out
}

#[twin]
#[gpu_use]
fn unique(x: &[f32], permutation: &[usize], mut out: Vec<f32>) -> Vec<f32> {
    #[gpu(unsafe(unique(out)))]
    for i in 0..x.len() {
        out[permutation[i]] = out[permutation[i]] * 0.5 + x[i];
    }
    out
}

#[twin]
#[gpu_use]
fn scan(lengths: &[u32], mut starts: Vec<u32>) -> Vec<u32> {
    let mut end = 0;
    #[gpu]
    for i in 0..lengths.len() {
        starts[i] = end;
        end += lengths[i];
    }
    starts
}

#[twin]
#[gpu_use]
fn pushing(x: &[f32], threshold: f32) -> Vec<usize> {
    let mut hits = Vec::new();
    #[gpu]
    for i in 0..x.len() {
        if x[i] > threshold {
            hits.push(i);
        }
    }
    hits
}

#[twin]
#[gpu_use]
fn search(x: &[f32], wanted: f32) -> Option<usize> {
    let mut found = None;
    #[gpu]
    for i in 0..x.len() {
        if x[i] == wanted {
            found = Some(i);
            break;
        }
    }
    found
}

#[twin]
#[gpu_use]
fn chains(x: &[f32], y: &[f32], mut out: Vec<f32>) -> (Vec<f32>, Vec<f32>) {
    #[gpu]
    let dot: f32 = x.iter().zip(y).map(|(a, b)| a * b).sum();

    #[gpu]
    out.iter_mut().for_each(|v| *v /= dot);

    let positive: Vec<f32> = gpu!(x.iter().copied().filter(|v| *v > 0.0).collect());
    (out, positive)
}

#[derive(Clone, Copy, PartialEq, GpuType)]
enum Shape {
    Dot,
    Circle(f32),
    Box { size: [u8; 2], filled: bool },
}

#[twin]
#[gpu_use]
fn own_type(shapes: &[Shape]) -> usize {
    gpu!(shapes.iter().filter(|shape| **shape != Shape::Dot).count())
}

#[twin]
#[gpu_use]
fn rows(mut image: Vec<u8>, width: usize) -> Vec<u8> {
    #[gpu]
    for (r, row) in image.chunks_mut(width).enumerate() {
        row.fill(r as u8);
    }
    image
}

#[gpu_fn]
pub fn total<T: GpuType + AddAssign>(start: T, row: &[T]) -> T {
    let mut sum = start;
    for element in row {
        sum += *element;
    }
    sum
}

#[twin]
#[gpu_use]
fn helper(x: &[u32]) -> Vec<u32> {
    gpu!(x.chunks(7).map(|row| total(1, row)).collect())
}

#[test]
fn the_loops_run_on_the_device() {
    assert_twins!(separate(&whole_floats(300, 1), &[1.0, 2.0], 3));
    assert_twins!(reductions(&whole_floats(300, 1)));
    assert_twins!(layer(&[f16::ONE; 6], &[f16::NEG_ONE; 6], &[1.0, 5.0], 3));
    assert_twins!(position(&whole_floats(300, 1)));
    assert_twins!(own_operation(&random(300, 1, |r| (r | 1, r))));
    assert_twins!(histogram(b"abracadabra"));
    assert_twins!(scatter(&[1.0, 2.0, 3.0], &[1, 0, 1], vec![0.0; 2]));
    assert_twins!(unique(&[1.0, 2.0], &[1, 0], vec![4.0; 2]));
    assert_twins!(scan(&random(300, 1, |r| r % 7), vec![0; 300]));
    assert_twins!(pushing(&whole_floats(300, 1), 1.0));
    assert_twins!(search(&whole_floats(300, 1), 3.0));
    assert_twins!(chains(&[2.0, -1.0], &[3.0, 2.0], vec![8.0; 3]));
    assert_twins!(own_type(&[
        Shape::Dot,
        Shape::Circle(1.0),
        Shape::Box { size: [1, 2], filled: true }
    ]));
    assert_twins!(rows(vec![9; 300], 7));
    assert_twins!(helper(&random(300, 1, |r| r % 7)));
}

#[gpu_use]
fn squared_distance(x: &[f32], y: &[f32]) -> f32 {
    let mut sum = 0.0;
    #[gpu]
    for i in 0..x.len() {
        let gap = x[i] - y[i];
        sum += gap * gap;
    }
    sum
}

#[gpu_use]
fn brighten(pixels: &mut GpuSliceMut<u8>) {
    #[gpu]
    for pixel in pixels {
        *pixel = pixel.saturating_add(16);
    }
}

#[device_test]
fn a_view_is_passed_to_a_function() {
    let (mut image, width) = (GpuVec::filled(250, 6), 2);
    brighten(&mut image.slice_mut(width..2 * width));
    assert_eq!(image, [250, 250, 255, 255, 250, 250]);
}

#[gpu_use]
async fn largest(x: &[u32]) -> Option<u32> {
    gpu!(x.iter().copied().max())
}

#[device_test]
fn a_loop_is_awaited() {
    assert_eq!(block_on(largest(&[4, 9, 2])), Some(9));
}

#[test]
fn work_is_counted_and_devices_are_chosen() {
    let (x, y) = (vec![4.0, 6.0], vec![1.0, 2.0]);
    let (sum, stats) = emu::measure(|| squared_distance(&x, &y));
    assert_eq!(stats.host_runs, 0);
    println!(
        "{} dispatches, {} bytes up, {} down",
        stats.dispatches, stats.bytes_uploaded, stats.bytes_downloaded
    );
    assert_eq!(sum, 25.0);
    for device in emu::Device::all() {
        let sum = device.install(|| squared_distance(&x, &y));
        println!("{}: {sum}", device.name());
    }
}
