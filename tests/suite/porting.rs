//! The rewrites in `docs/porting.md`. `manual.rs` checks that the page shows this code.

use crate::support::*;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[twin]
#[gpu_use]
fn smooth(mut v: Vec<f32>) -> Vec<f32> {
    let old = v.to_vec();
    #[gpu]
    for i in 1..v.len() - 1 {
        v[i] = 0.5 * (old[i - 1] + old[i + 1]);
    }
    v
}

#[twin]
#[gpu_use]
fn shortest_paths(mut dist: Vec<u32>, n: usize) -> Vec<u32> {
    let mut via = vec![0; n];
    for k in 0..n {
        #[gpu]
        for j in 0..n {
            via[j] = dist[k * n + j];
        }
        #[gpu]
        for i in 0..n {
            let to_k = dist[i * n + k];
            for j in 0..n {
                dist[i * n + j] = dist[i * n + j].min(to_k + via[j]);
            }
        }
    }
    dist
}

#[twin]
#[gpu_use]
fn forces(mut position: Vec<f32>, mut velocity: Vec<f32>) -> Vec<f32> {
    #[gpu]
    for i in 0..position.len() {
        for j in 0..position.len() {
            velocity[i] += position[j] - position[i];
        }
    }
    #[gpu]
    for i in 0..position.len() {
        position[i] += velocity[i];
    }
    position
}

#[twin]
#[gpu_use]
fn pair_products(x: &[f32], mut out: Vec<f32>) -> Vec<f32> {
    #[gpu]
    for i in 0..out.len() {
        let mut scratch = [0.0; 2];
        for k in 0..2 {
            scratch[k] = x[2 * i + k] + 1.0;
        }
        out[i] = scratch[0] * scratch[1];
    }
    out
}

#[twin]
#[gpu_use]
fn steps_in_time(mut heat: Vec<f32>, steps: usize) -> Vec<f32> {
    for _ in 0..steps {
        #[gpu]
        for i in 0..heat.len() {
            heat[i] = heat[i] * 0.5 + 1.0;
        }
    }
    heat
}

#[twin]
#[gpu_use]
fn vouched(mut out: Vec<f32>, place: &[usize]) -> Vec<f32> {
    #[gpu(unsafe(unique(out)))]
    for i in 0..place.len() {
        out[place[i]] = out[place[i]] * 0.5 + 1.0;
    }
    out
}

#[twin]
#[gpu_use]
fn capped(x: &[u32]) -> u32 {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        if sum >= 100 {
            break;
        }
    }
    sum
}

#[twin]
#[gpu_use]
fn steered(x: &[u32], mut out: Vec<usize>) -> Vec<usize> {
    let (mut sum, mut sums) = (0, vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        sums[i] = sum;
    }
    #[gpu]
    for i in 0..x.len() {
        if sums[i] > 9 {
            out.push(i);
        }
    }
    out
}

#[twin]
#[gpu_use]
fn counted(x: &[u32]) -> Vec<(usize, u32)> {
    let kept: Vec<u32> = gpu!(x.iter().copied().filter(|v| *v > 1).collect());
    gpu!(kept.iter().copied().enumerate().skip(2).collect())
}

#[twin]
#[gpu_use]
fn streams(mut out: Vec<u32>) -> Vec<u32> {
    #[gpu]
    for i in 0..out.len() {
        let mut rng = Rng::new(7, i as u64);
        out[i] = rng.next_u32();
    }
    out
}

#[derive(Clone, Copy, GpuType)]
struct Point(f32, f32);

#[gpu_fn]
impl Point {
    fn radius(self) -> f32 {
        (self.0 * self.0 + self.1 * self.1).sqrt()
    }
}

#[twin]
#[gpu_use]
fn norms(points: &[Point], mut out: Vec<f32>) -> Vec<f32> {
    #[gpu]
    for i in 0..out.len() {
        out[i] = points[i].radius();
    }
    out
}

#[gpu_fn]
fn factorial(n: u32) -> u32 {
    (1..=n).product()
}

#[twin]
#[gpu_use]
fn factorials(x: &[u32]) -> Vec<u32> {
    gpu!(x.iter().map(|n| factorial(*n)).collect())
}

#[twin]
#[gpu_use]
fn stacks(mut out: Vec<usize>) -> Vec<usize> {
    #[gpu]
    for i in 0..out.len() {
        let (mut stack, mut len) = ([0; 8], 0);
        for item in [i, i + 1] {
            stack[len] = item;
            len += 1;
        }
        out[i] = stack[..len].len();
    }
    out
}

#[twin]
#[gpu_use]
fn has_zero(x: &[u32]) -> bool {
    let mut found = false;
    #[gpu]
    for i in 0..x.len() {
        if x[i] == 0 {
            found = true;
            break;
        }
    }
    found
}

#[twin]
#[gpu_use]
fn both_sums(x: &[u32], y: &[u32]) -> u32 {
    gpu!(x.iter().sum::<u32>()) + gpu!(y.iter().sum::<u32>())
}

#[twin]
#[gpu_use]
fn lengths(names: &[String], mut out: Vec<usize>) -> Vec<usize> {
    let (mut text, mut starts) = (Vec::<u8>::new(), vec![0]);
    for name in names {
        text.extend(name.bytes());
        starts.push(text.len());
    }
    #[gpu]
    for i in 0..out.len() {
        let name = &text[starts[i]..starts[i + 1]];
        out[i] = name.len();
    }
    out
}

#[twin]
#[gpu_use]
fn looked_up(prices: &HashMap<u32, f32>, keys: &[u32], mut out: Vec<f32>) -> Vec<f32> {
    let mut table = vec![0.0; 1000];
    for (key, price) in prices {
        table[*key as usize] = *price;
    }
    #[gpu]
    for i in 0..out.len() {
        out[i] = table[keys[i] as usize];
    }
    out
}

#[derive(Clone, Copy, GpuType)]
enum Shape {
    Square(f32),
    Oblong(f32, f32),
}

#[twin]
#[gpu_use]
fn areas(shapes: &[Shape], mut out: Vec<f32>) -> Vec<f32> {
    #[gpu]
    for i in 0..out.len() {
        out[i] = match shapes[i] {
            Shape::Square(side) => side * side,
            Shape::Oblong(width, height) => width * height,
        };
    }
    out
}

#[twin]
#[gpu_use]
fn classic() -> Vec<f32> {
    let mut data = vec![0.1; 1000];
    gpu_do!(load(data));
    gpu_do!(launch());
    for i in 0..1000 {
        data[i] *= 10.0;
    }
    gpu_do!(read(data));
    data
}

#[twin]
#[gpu_use]
fn written_once(x: &[f32], mut out: Vec<f32>) -> Vec<f32> {
    #[gpu]
    for i in 0..=x.len() {
        out[i] = if i < x.len() { x[i] } else { 0.0 };
    }
    out
}

#[twin]
#[gpu_use]
fn topped_up(x: &[u32], mut out: Vec<u32>) -> Vec<u32> {
    let room = 10usize.saturating_sub(out.len());
    #[gpu]
    for i in 0..x.len().min(room) {
        out.push(x[i]);
    }
    out
}

#[twin]
#[gpu_use]
fn exact_terms(x: &[f32]) -> f32 {
    let mut terms = vec![0.0; x.len()];
    #[gpu(exact)]
    for i in 0..x.len() {
        terms[i] = x[i] / 3.0;
    }
    terms.iter().sum()
}

#[twin]
#[gpu_use]
fn chosen(a: &[u32], b: &[u32], mut out: Vec<u32>) -> Vec<u32> {
    #[gpu]
    for i in 0..out.len() {
        out[i] = if i % 2 == 0 { b[i] } else { a[i] };
    }
    out
}

#[twin]
#[gpu_use]
fn fresh_closure(mut x: Vec<u32>) -> Vec<u32> {
    let factor = 2;
    let scaled = move |v: u32| v * factor;
    let scale = factor + 1;
    #[gpu]
    for i in 0..x.len() {
        x[i] = scaled(x[i]) + scale;
    }
    x
}

#[twin]
#[gpu_use]
fn one_closure(mut y: Vec<u32>, double: bool) -> Vec<u32> {
    let op = |v: u32| if double { v * 2 } else { v + 1 };
    #[gpu]
    for i in 0..y.len() {
        y[i] = op(y[i]);
    }
    y
}

#[twin]
#[gpu_use]
fn large_table(mut y: Vec<f32>) -> Vec<f32> {
    let table = vec![1.0; 100_000];
    #[gpu]
    for i in 0..y.len() {
        y[i] = table[i];
    }
    y
}

#[twin]
#[gpu_use]
fn first_above(x: &[u32]) -> Option<u32> {
    gpu!(x.iter().copied().find(|v| *v > 1))
}

#[twin]
#[gpu_use]
fn greatest(x: &[f32]) -> Option<f32> {
    gpu!(x.iter().copied().max_by(|a, b| a.total_cmp(b)))
}

#[twin]
#[gpu_use]
fn counted_zeros(x: &[u32], zeros: &AtomicU32) -> u32 {
    let mut count = 0;
    #[gpu]
    for i in 0..x.len() {
        if x[i] == 0 {
            count += 1;
        }
    }
    zeros.fetch_add(count, Relaxed);
    zeros.load(Relaxed)
}

#[test]
fn every_rewrite_runs_on_the_device() {
    assert_twins!(smooth(whole_floats(300, 1)));
    assert_twins!(shortest_paths(random(81, 1, |r| r % 50), 9));
    assert_twins!(forces(whole_floats(70, 1), whole_floats(70, 2)));
    assert_twins!(pair_products(&whole_floats(300, 1), vec![0.0; 150]));
    assert_twins!(steps_in_time(whole_floats(300, 1), 3));
    assert_twins!(vouched(whole_floats(300, 1), &[7, 2, 299, 0]));
    assert_twins!(capped(&random(300, 1, |r| r % 7)));
    assert_twins!(steered(&random(300, 1, |r| r % 7), Vec::new()));
    assert_twins!(counted(&random(300, 1, |r| r % 7)));
    assert_twins!(streams(vec![0; 300]));
    assert_twins!(norms(&[Point(0.0, 4.0), Point(2.0, 0.0)], vec![0.0; 2]));
    assert_twins!(factorials(&random(300, 1, |r| r % 7)));
    assert_twins!(stacks(vec![0; 300]));
    assert_twins!(has_zero(&random(300, 1, |r| r % 7)));
    assert_twins!(both_sums(&random(300, 1, |r| r % 7), &[1, 2]));
    assert_twins!(lengths(&["emu".to_owned(), "rhea".to_owned()], vec![0; 2]));
    assert_twins!(looked_up(&HashMap::from([(3, 1.5), (900, 2.5)]), &[900, 3], vec![0.0; 2]));
    assert_twins!(areas(&[Shape::Square(3.0), Shape::Oblong(2.0, 4.0)], vec![0.0; 2]));
    assert_twins!(classic());
    assert_twins!(written_once(&whole_floats(300, 1), vec![1.0; 301]));
    assert_twins!(topped_up(&random(300, 1, |r| r % 7), vec![1, 2]));
    assert_twins!(exact_terms(&whole_floats(300, 1)));
    assert_twins!(chosen(&random(300, 1, |r| r % 7), &[9; 300], vec![0; 300]));
    assert_twins!(fresh_closure(random(300, 1, |r| r % 7)));
    assert_twins!(one_closure(random(300, 1, |r| r % 7), true));
    assert_twins!(large_table(vec![0.0; 300]));
    assert_twins!(first_above(&random(300, 1, |r| r % 7)));
    assert_twins!(greatest(&whole_floats(300, 1)));
    assert_twins!(counted_zeros(&random(300, 1, |r| r % 7), &AtomicU32::new(1)));
}

#[twin]
#[gpu_use]
fn near_misses(x: &[u32], rng: Rng, mut m: Vec<u32>, n: usize) -> String {
    // Scans and pushes that do not steer each other.
    let (mut sum, mut best, mut at, mut kept) = (0, 0, 0, Vec::new());
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        if x[i] > best {
            best = x[i];
            at = i;
        }
        if x[i] > 3 {
            kept.push(sum);
        }
    }
    // A push is no sum, and each iteration draws from its own copy.
    let mut drawn = Vec::new();
    #[gpu(exact)]
    for i in 0..x.len() {
        let mut own = rng;
        drawn.push(own.below(9) as f32 + x[i] as f32);
    }
    // Row `k` is read, and only later rows are written.
    for k in 0..n {
        #[gpu]
        for r in k + 1..n {
            for c in 0..n {
                m[r * n + c] ^= m[k * n + c];
            }
        }
    }
    format!("{at} {kept:?} {drawn:?} {m:?}")
}

#[test]
fn loops_that_resemble_refused_ones_run_on_the_device() {
    let x = random(300, 1, |r| r % 7);
    assert_twins!(near_misses(&x, Rng::new(1, 2), x.clone(), 9));
}

#[derive(Clone, Copy, Debug, GpuType)]
struct Noise(u32);

#[gpu_fn]
impl Noise {
    fn draw(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1);
        self.0
    }
}

#[twin]
#[gpu_use]
#[allow(clippy::needless_borrow)]
fn drawn(mut all: Vec<Noise>, mut out: Vec<u32>) -> (Vec<Noise>, Vec<u32>) {
    let sources = all.as_mut_slice();
    #[gpu]
    for i in 0..out.len() {
        out[i] = (&mut sources[i]).draw();
    }
    (all, out)
}

#[device_test]
fn a_borrow_in_plain_sight() {
    assert_twins!(drawn(random(99, 1, Noise), vec![0; 99]));
}

#[twin]
#[gpu_use]
fn scan_of_a_scan(force: &[i32], mut path: Vec<i32>) -> Vec<i32> {
    let (mut speed, mut place, mut speeds) = (0, 0, vec![0; force.len()]);
    #[gpu]
    for i in 0..force.len() {
        speed += force[i];
        speeds[i] = speed;
    }
    #[gpu]
    for i in 0..force.len() {
        place += speeds[i];
        path[i] = place;
    }
    path
}

#[twin]
#[gpu_use]
fn scan_under_a_scan(x: &[i32], mut out: Vec<u32>) -> Vec<u32> {
    let (mut depth, mut count, mut depths) = (0, 0, vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        depth += x[i];
        depths[i] = depth;
    }
    #[gpu]
    for i in 0..x.len() {
        if depths[i] > 0 {
            count += 1;
        }
        out[i] = count;
    }
    out
}

#[test]
fn scans_that_steer_each_other_run_as_two_loops() {
    let x = random(5000, 1, |r| (r % 7) as i32 - 3);
    assert_twins!(scan_of_a_scan(&x, vec![0; 5000]));
    assert_twins!(scan_under_a_scan(&x, vec![0; 5000]));
}

#[gpu_fn]
fn near(n: u32) -> u32 {
    far::left(n) + far::right(n) + far::left(n + 1)
}

/// Calls that meet again, and namesakes, are no cycle.
mod far {
    use super::gpu_fn;

    #[gpu_fn]
    pub fn left(n: u32) -> u32 {
        near(n) + right(n)
    }

    #[gpu_fn]
    pub fn right(n: u32) -> u32 {
        near(n / 2)
    }

    #[gpu_fn]
    fn near(n: u32) -> u32 {
        let left = |n: u32| n % 5;
        left(n)
    }
}

#[twin]
#[gpu_use]
fn through_namesakes(x: &[u32]) -> u32 {
    gpu!(x.iter().map(|n| near(*n)).sum())
}

#[test]
fn helpers_that_resemble_recursive_ones_run_on_the_device() {
    assert_twins!(through_namesakes(&random(300, 1, |r| r)));
}

#[twin]
#[gpu_use]
fn collected(x: &[i32]) -> i32 {
    #[gpu]
    let squares: Vec<_> = x.iter().map(|v| v * v).collect();
    #[gpu]
    let sum: i32 = squares.iter().sum();
    sum
}

#[test]
fn a_collection_that_only_a_sum_uses_is_one_pass() {
    assert_eq!(assert_twins!(collected(&[3, -4, 5])).dispatches, 1);
}
