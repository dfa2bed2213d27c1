//! The shapes that a ray tracer has before anyone thinks of a GPU.

use crate::support::*;
use std::ops::Range;

#[derive(Clone, Copy, Debug, GpuType)]
struct Colour([u32; 3]);

#[gpu_fn]
impl Colour {
    fn map(self, f: impl Fn(u32) -> u32) -> Colour {
        Colour(self.0.map(f))
    }

    fn fold<F>(&self, start: u32, mut f: F) -> u32
    where
        F: FnMut(u32, u32) -> u32,
    {
        let first = f(start, self.0[0]);
        f(first, self.0[2])
    }

    #[gpu_fn(skip)]
    fn shades(self, count: usize) -> Vec<Colour> {
        let Some(others) = count.checked_sub(1) else { return Vec::new() };
        [vec![self], self.map(|own| own + 3).shades(others)].concat()
    }
}

#[gpu_fn]
impl From<Colour> for [u8; 3] {
    fn from(colour: Colour) -> [u8; 3] {
        colour.0.map(|own| own as u8)
    }
}

#[derive(GpuData)]
struct Hit<'a> {
    distance: f32,
    colour: &'a Colour,
}

#[gpu_fn]
trait Shape {
    fn hit(&self, from: f32, within: Range<f32>) -> Option<Hit<'_>>;

    fn priority(&self) -> u32 {
        1
    }

    #[gpu_fn(skip)]
    fn name(&self) -> String {
        "a shape".to_owned()
    }
}

#[derive(Clone, Copy, GpuType)]
struct Wall(f32, Colour);

#[gpu_fn]
impl Shape for Wall {
    fn hit(&self, from: f32, within: Range<f32>) -> Option<Hit<'_>> {
        let distance = (!within.is_empty()).then_some(self.0 - from)?;
        within.contains(&distance).then(|| Hit { distance, colour: &self.1 })
    }

    #[gpu_fn(skip)]
    fn priority(&self) -> u32 {
        self.name().len() as u32
    }
}

#[gpu_fn]
fn nearest<'a>(walls: &'a [impl Shape], from: f32, reach: &f32) -> Option<Hit<'a>> {
    let mut best = None;
    for wall in walls {
        let end = best.as_ref().map_or(*reach, |hit: &Hit| hit.distance);
        if let Some(hit) = wall.hit(from, 0.0..end) {
            best = Some(hit);
        }
    }
    best
}

fn walls() -> Vec<Wall> {
    let colours = Colour([1, 20, 100]).shades(9);
    whole_floats(9, 1).into_iter().zip(colours).map(|(at, colour)| Wall(at, colour)).collect()
}

#[twin]
#[gpu_use]
fn look(walls: &[Wall], eyes: &[f32]) -> Vec<Option<([u8; 3], u32)>> {
    let mut seen = vec![None; eyes.len()];
    #[gpu]
    for (seen, eye) in seen.iter_mut().zip(eyes) {
        let mut last = None;
        for wall in walls.iter().filter(|wall| wall.0 < *eye) {
            last = Some(wall);
        }
        let Some(Hit { distance, colour }) = nearest(walls, *eye, &1.5) else { continue };
        let lit = colour.map(|own| own + distance as u32);
        *seen = Some((lit.into(), last.map_or(0, |wall| wall.1.fold(5, |a, b| 2 * a + b))));
    }
    seen
}

#[test]
fn a_struct_of_references_is_made_kept_and_returned() {
    assert_twins!(look(&walls(), &whole_floats(300, 2)));
}

#[derive(GpuData)]
struct Angle(u32);

impl PartialEq for Angle {
    fn eq(&self, other: &Angle) -> bool {
        self.0 % 360 == other.0 % 360
    }
}

#[derive(GpuData)]
struct Stamp<'a>(&'a mut u32);

impl Drop for Stamp<'_> {
    fn drop(&mut self) {
        *self.0 = 7;
    }
}

#[twin]
#[gpu_use]
fn hidden_code(walls: &[Wall], turn: &Angle, none: &Angle) -> [[u32; 9]; 3] {
    let [mut skipped, mut compared, mut dropped] = [[0; 9]; 3];
    gpu!(skipped.iter_mut().zip(walls).for_each(|(own, wall)| *own = wall.priority()));
    assert_ne!(skipped[0], 0);
    gpu!(compared.iter_mut().for_each(|own| *own = u32::from(turn == none)));
    assert_ne!(compared[0], 2);
    gpu!(dropped.iter_mut().for_each(|own| _ = Stamp(own)));
    [skipped, compared, dropped]
}

#[test]
fn code_that_a_kernel_would_miss_keeps_its_loop_on_the_host() {
    let (device, walls) = (emu::__private::device_with(Default::default(), false), walls());
    let (got, stats) =
        emu::measure(|| device.install(|| hidden_code(&walls, &Angle(360), &Angle(0))));
    assert_eq!((got, stats.host_runs), (plain!(hidden_code(&walls, &Angle(360), &Angle(0))), 3));
}
