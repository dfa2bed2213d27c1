//! Loops that pass data to each other on one grid, each iteration reading cells near its own.
//!
//! A *plane* is one scalar for each cell, in a buffer that changes. A *tap* is an access to a plane
//! at a fixed offset from the iteration's cell. Where a host loop repeats the loops and swaps their
//! buffers, a *round* is as many of its steps as bring every buffer back to its place.

use super::ranges::{Facts, Launch, Ranges};
use super::sharing::Sharing;
use super::survey::{Survey, Traffic};
use crate::ir::*;
use std::collections::BTreeMap;
use std::ops::Range;

/// The furthest that a tap may reach along an axis.
const MAX_OFFSET: i128 = 16;
/// The most loops in a round, and the most planes. Each takes code or registers for every cell.
const MAX_PASSES: usize = 12;
const MAX_PLANES: usize = 24;

/// A box of cells: a range along each axis.
pub(crate) type Cells = Vec<Range<i128>>;
/// For each axis, a number of cells before and a number after.
pub(crate) type Reach = Vec<[u32; 2]>;

/// What kernels depend on. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stencils {
    pub facts: Facts,
    pub loops: Vec<Stencil>,
    pub planes: Vec<Plane>,
    /// The loops of a round, each with the plane that every plane of its taps then stands for.
    pub passes: Vec<(usize, Vec<usize>)>,
    /// How far from a cell lies what one round computes it from.
    pub reach: Reach,
    pub repeats: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stencil {
    pub axes: Vec<Value>,
    pub taps: Vec<Tap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tap {
    pub access: Access,
    pub plane: usize,
    pub offset: Vec<i32>,
    pub stores: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Plane {
    pub buffer: BufferId,
    pub ty: Scalar,
    /// The loop that sets it in all its own cells, before a round reads any.
    pub set_by: Option<usize>,
    /// Whether some of its cells must be loaded before the first round.
    pub is_loaded: bool,
    /// Whether it must be stored after the last.
    pub is_kept: bool,
}

/// Where one launch's cells are.
#[derive(Debug)]
pub(crate) struct Geometry {
    /// For each loop, the cells of its iterations.
    pub domains: Vec<Cells>,
    /// For each plane.
    pub placements: Vec<Placement>,
    /// All that is kept.
    pub kept: Cells,
    /// Those that every loop computes, and every plane uses and keeps if it keeps any.
    pub inside: Cells,
    /// About how many statements the loops run in one step.
    pub work: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Placement {
    /// The address that the cell with every index at zero would have.
    pub origin: i128,
    pub strides: Vec<i128>,
    /// The cells that are tapped, and those that are stored at the end.
    pub used: Cells,
    pub kept: Cells,
}

impl Placement {
    /// That of the first of `cells`.
    pub fn address(&self, cells: &Cells) -> i128 {
        self.origin + at(&self.strides, cells)
    }
}

/// What a launch says about its arguments.
pub(crate) struct Surroundings<'a> {
    pub launch: Launch<'a>,
    /// The bytes that each takes up in its buffer.
    pub extents: Vec<Range<u64>>,
    /// Those that nothing reads afterwards.
    pub dead: Vec<BufferId>,
    /// If the loops repeat: for each, the argument that takes its place at the next step.
    pub successors: Option<&'a [usize]>,
}

impl Survey {
    /// Whether iterations can be repeated over made-up data with no harm.
    pub fn is_repeatable(&self, nest: &Nest) -> bool {
        let ends = |block: &[Stmt]| !statements(block).any(|stmt| nest.may_run_on(stmt));
        let is_plain = |traffic: &Traffic| {
            matches!(nest.buffers[traffic.buffer.index()].kind, BufferKind::Argument(_))
        };
        self.axes.first().is_some_and(|axis| axis.sharing == Sharing::default())
            && self.crew.is_none()
            && !self.ranges.facts.may_fail(&nest.body)
            && ends(&nest.body)
            && nest.monoids.iter().all(|monoid| !has_checks(&monoid.body) && ends(&monoid.body))
            && self.traffic.iter().all(is_plain)
    }
}

impl Stencils {
    /// `None` unless the loops of `nest` are stencils that can run in overlapping tiles.
    pub fn of(nest: &Nest, around: &Surroundings) -> Option<(Stencils, Geometry)> {
        let loops = separate(nest, around.launch)?;
        let identity: Vec<usize> = (0..around.extents.len()).collect();
        let successors = around.successors.unwrap_or(&identity);
        let mut finder =
            Finder { successors, grids: BTreeMap::new(), fields: Vec::new(), tapped: Vec::new() };
        let domain = |survey: &Survey| {
            survey
                .axes
                .iter()
                .map(|axis| Some(axis.start?..axis.start? + i128::from(axis.trips)))
                .collect()
        };
        let domains: Vec<Cells> =
            loops.iter().map(|(survey, _)| domain(survey)).collect::<Option<_>>()?;
        for ((survey, _), domain) in loops.iter().zip(&domains) {
            for store in survey.traffic.iter().filter(|traffic| traffic.stores) {
                finder.add_grid(survey, domain, store, around)?;
            }
        }
        // Only a plane can follow its buffer through a swap.
        (0..successors.len())
            .all(|id| successors[id] == id || finder.grids.contains_key(&finder.family(id)))
            .then_some(())?;
        let stencils = loops
            .iter()
            .zip(&domains)
            .map(|((survey, _), domain)| finder.stencil(nest, survey, domain));
        let stencils: Vec<Stencil> = stencils.collect::<Option<_>>()?;
        finder.grids.iter().all(|(id, grid)| grid.fits(&around.extents[*id])).then_some(())?;

        let passes = finder.passes(stencils.len())?;
        let facts = Ranges::of(nest, around.launch).facts;
        let mut found = Stencils {
            facts,
            loops: stencils,
            planes: Vec::new(),
            passes,
            reach: Vec::new(),
            repeats: around.successors.is_some(),
        };
        let needs = found.needs(finder.fields.len());
        found.reach = needs.iter().fold(needs.first()?.clone(), |all, own| widest(&all, own));
        let mut placements = Vec::new();
        for (number, field) in finder.fields.iter().enumerate() {
            let taps = || found.taps().filter(|(_, plane, _)| *plane == number);
            let set_by = taps()
                .next()
                .filter(|(by, _, tap)| tap.stores && loops[*by].1.contains(&tap.access))
                .map(|(by, ..)| by);
            let grid = &finder.grids[&finder.family(field.buffer.index())];
            let stored = taps()
                .filter(|(.., tap)| tap.stores)
                .map(|(by, ..)| domains[by].clone())
                .reduce(|a, b| hull(&a, &b));
            let kept = if found.repeats {
                Some(grid.used.clone())
            } else {
                stored.filter(|_| !around.dead.contains(&field.buffer))
            };
            let is_set =
                |cells: &Cells| set_by.is_some_and(|by| hull(&domains[by], cells) == domains[by]);
            let is_needed_around = needs[number].as_flattened().iter().any(|cells| *cells > 0);
            // In place, a tile must not load what its neighbour may already have stored.
            if !found.repeats && is_needed_around && kept.as_ref().is_some_and(|kept| !is_set(kept))
            {
                return None;
            }
            let is_loaded = !finder.tapped[number].iter().chain(&kept).all(is_set);
            found.planes.push(Plane {
                buffer: field.buffer,
                ty: field.ty,
                set_by,
                is_loaded,
                is_kept: kept.is_some(),
            });
            let (origin, kept) = (grid.origin + field.byte, kept.unwrap_or_default());
            placements.push(Placement {
                origin,
                kept,
                strides: grid.strides.clone(),
                used: grid.used.clone(),
            });
        }
        let kept = placements
            .iter()
            .filter(|own| !own.kept.is_empty())
            .map(|own| own.kept.clone())
            .reduce(|a, b| hull(&a, &b))?;
        let is_near = |cells: &Cells| {
            hull(cells, &kept).iter().all(|range| range.end - range.start < 1 << 30)
        };
        let zones = placements
            .iter()
            .flat_map(|own| [&own.used, &own.kept])
            .chain(&domains)
            .filter(|cells| !cells.is_empty());
        let inside = zones.fold(kept.clone(), |all, own| common(&all, own));
        let each = loops.iter().zip(nest.body.iter().filter(|stmt| stmt.is_loop()));
        let work = each
            .map(|((survey, _), stmt)| survey.work(std::slice::from_ref(stmt)))
            .fold(0, u64::saturating_add);
        domains
            .iter()
            .all(is_near)
            .then_some((found, Geometry { domains, placements, kept, inside, work }))
    }

    /// A round's taps in order, each with its loop and the plane that it then stands for.
    pub fn taps(&self) -> impl Iterator<Item = (usize, usize, &Tap)> {
        self.passes.iter().flat_map(|(by, planes)| {
            self.loops[*by].taps.iter().map(|tap| (*by, planes[tap.plane], tap))
        })
    }

    /// How far around a cell each plane must be right before a round, for the cell to be after it.
    fn needs(&self, planes: usize) -> Vec<Reach> {
        let none = vec![[0; 2]; self.loops[0].axes.len()];
        let mut needs = vec![none.clone(); planes];
        for (by, planes) in self.passes.iter().rev() {
            let taps = &self.loops[*by].taps;
            let computed = taps
                .iter()
                .filter(|tap| tap.stores)
                .fold(none.clone(), |all, tap| widest(&all, &needs[planes[tap.plane]]));
            for tap in taps.iter().filter(|tap| !tap.stores) {
                let read = computed.iter().zip(&tap.offset).map(|([before, after], offset)| {
                    [before.saturating_add_signed(-offset), after.saturating_add_signed(*offset)]
                });
                needs[planes[tap.plane]] = widest(&needs[planes[tap.plane]], &read.collect());
            }
        }
        needs
    }
}

/// The survey of each of the nest's loops, and the stores that all its iterations make.
fn separate(nest: &Nest, launch: Launch) -> Option<Vec<(Survey, Vec<Access>)>> {
    nest.body.last().filter(|last| last.is_loop())?;
    let (mut alone, mut loops) = (Nest { body: Vec::new(), ..nest.clone() }, Vec::new());
    for stmt in &nest.body {
        alone.body.push(stmt.clone());
        if stmt.is_loop() {
            let survey = Survey::of(&alone, launch).ok().filter(|own| own.is_repeatable(&alone))?;
            let certain = survey.certain_stores(&alone);
            loops.push((survey, certain));
            alone.body.pop();
        }
    }
    let axes = loops.first()?.0.axes.len();
    loops.iter().all(|(survey, _)| survey.axes.len() == axes).then_some(loops)
}

fn hull(a: &Cells, b: &Cells) -> Cells {
    a.iter().zip(b).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect()
}

fn common(a: &Cells, b: &Cells) -> Cells {
    let both = a.iter().zip(b).map(|(a, b)| (a.start.max(b.start), a.end.min(b.end)));
    both.map(|(start, end)| start..end.max(start)).collect()
}

fn widest(a: &Reach, b: &Reach) -> Reach {
    a.iter().zip(b).map(|(a, b)| [a[0].max(b[0]), a[1].max(b[1])]).collect()
}

/// How cells lie in the buffers that are swapped with each other.
struct Grid {
    origin: i128,
    strides: Vec<i128>,
    used: Cells,
    /// The bytes of a cell, up to the end of its last field.
    bytes: i128,
}

impl Grid {
    /// The axes from the smallest stride to the largest.
    fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.strides.len()).collect();
        order.sort_by_key(|axis| self.strides[*axis]);
        order
    }

    /// The offset of the cell that lies `bytes` from another, and the byte within it.
    fn locate(&self, mut bytes: i128) -> Option<(Vec<i32>, i128)> {
        let byte = bytes.rem_euclid(*self.strides.iter().min()?);
        let mut offset = vec![0; self.strides.len()];
        bytes -= byte;
        for axis in self.order().into_iter().rev() {
            let cells = (bytes + self.strides[axis] / 2).div_euclid(self.strides[axis]);
            offset[axis] = (cells.abs() <= MAX_OFFSET).then_some(cells as i32)?;
            bytes -= cells * self.strides[axis];
        }
        (bytes == 0).then_some((offset, byte))
    }

    /// Whether every cell in use has bytes of its own, inside `extent`.
    fn fits(&self, extent: &Range<u64>) -> bool {
        let size = self.order().into_iter().try_fold(self.bytes, |size, axis| {
            let (stride, used) = (self.strides[axis], &self.used[axis]);
            (size <= stride).then(|| size + stride * (used.end - used.start - 1))
        });
        let first = self.origin + at(&self.strides, &self.used);
        size.is_some_and(|size| first >= extent.start.into() && first + size <= extent.end.into())
    }
}

/// How far the first of `cells` lies from the origin.
fn at(strides: &[i128], cells: &Cells) -> i128 {
    strides.iter().zip(cells).map(|(stride, range)| stride.saturating_mul(range.start)).sum()
}

/// A plane, as a part of each cell.
#[derive(PartialEq)]
struct Field {
    buffer: BufferId,
    byte: i128,
    ty: Scalar,
}

struct Finder<'a> {
    successors: &'a [usize],
    /// By [`Finder::family`].
    grids: BTreeMap<usize, Grid>,
    fields: Vec<Field>,
    /// For each field, the cells of each of its taps.
    tapped: Vec<Vec<Cells>>,
}

impl Finder<'_> {
    /// The arguments that take the place of `id` in turn, itself first.
    fn cycle(&self, id: usize) -> Vec<usize> {
        std::iter::successors(Some(id), |own| {
            Some(self.successors[*own]).filter(|next| *next != id)
        })
        .collect()
    }

    fn family(&self, id: usize) -> usize {
        self.cycle(id).into_iter().fold(id, usize::min)
    }

    /// The first store to a family of buffers says where their cells are.
    fn add_grid(
        &mut self,
        survey: &Survey,
        domain: &Cells,
        store: &Traffic,
        around: &Surroundings,
    ) -> Option<()> {
        let (id, strides) = (store.buffer.index(), strides(survey, store)?);
        let extent = &around.extents[id];
        self.cycle(id).iter().all(|other| around.extents[*other] == *extent).then_some(())?;
        let cell = store.first
            - (store.first - i128::from(extent.start)).rem_euclid(*strides.iter().min()?);
        let grid =
            Grid { origin: cell - at(&strides, domain), strides, used: domain.clone(), bytes: 0 };
        self.grids.entry(self.family(id)).or_insert(grid);
        Some(())
    }

    fn stencil(&mut self, nest: &Nest, survey: &Survey, domain: &Cells) -> Option<Stencil> {
        let mut taps = Vec::new();
        for traffic in &survey.traffic {
            let family = self.family(traffic.buffer.index());
            let Some(grid) = self.grids.get_mut(&family) else { continue };
            (strides(survey, traffic)? == grid.strides).then_some(())?;
            let (offset, byte) =
                grid.locate(traffic.first - at(&grid.strides, domain) - grid.origin)?;
            let cells = survey.axes.iter().zip(domain).zip(&offset).map(|((axis, own), offset)| {
                let (first, made) =
                    (own.start + i128::from(*offset), &traffic.step(axis.index)?.made);
                Some(first + made.start..first + made.end)
            });
            let cells: Cells = cells.collect::<Option<_>>()?;
            (grid.used, grid.bytes) =
                (hull(&grid.used, &cells), grid.bytes.max(byte + i128::from(traffic.size)));
            if traffic.stores {
                grid.used = hull(&grid.used, domain);
            }
            let plane =
                self.plane(Field { buffer: traffic.buffer, byte, ty: nest.ty(traffic.value) })?;
            self.tapped[plane].push(cells);
            taps.push(Tap { access: traffic.access, plane, offset, stores: traffic.stores });
        }
        taps.iter().find(|tap| tap.stores)?;
        // What a loop stores, it uses only in its own cell.
        let is_stored = |plane| taps.iter().any(|tap| tap.stores && tap.plane == plane);
        taps.iter()
            .all(|tap| !is_stored(tap.plane) || tap.offset.iter().all(|cells| *cells == 0))
            .then_some(())?;
        Some(Stencil { axes: survey.axes.iter().map(|axis| axis.index).collect(), taps })
    }

    /// The number of `field`. A new one is added for its whole family.
    fn plane(&mut self, field: Field) -> Option<usize> {
        if let Some(known) = self.fields.iter().position(|known| *known == field) {
            return Some(known);
        }
        let end = |field: &Field| field.byte + i128::from(field.ty.bytes());
        let overlaps = |known: &Field| {
            known.buffer == field.buffer && known.byte < end(&field) && field.byte < end(known)
        };
        (!self.fields.iter().any(overlaps) && self.fields.len() < MAX_PLANES).then_some(())?;
        let (number, family) = (self.fields.len(), self.cycle(field.buffer.index()));
        self.fields
            .extend(family.into_iter().map(|id| Field { buffer: BufferId::new(id), ..field }));
        self.tapped.resize(self.fields.len(), Vec::new());
        Some(number)
    }

    fn passes(&self, loops: usize) -> Option<Vec<(usize, Vec<usize>)>> {
        let successor = |field: &Field| {
            let next =
                Field { buffer: BufferId::new(self.successors[field.buffer.index()]), ..*field };
            self.fields
                .iter()
                .position(|known| *known == next)
                .expect("a family has the same fields")
        };
        let first: Vec<usize> = (0..self.fields.len()).collect();
        let next = |planes: &Vec<usize>| {
            Some(self.fields.iter().map(|field| planes[successor(field)]).collect())
                .filter(|next| *next != first)
        };
        let steps = std::iter::successors(Some(first.clone()), next);
        let passes: Vec<_> = steps
            .flat_map(|planes| (0..loops).map(move |by| (by, planes.clone())))
            .take(MAX_PASSES + 1)
            .collect();
        (passes.len() <= MAX_PASSES).then_some(passes)
    }
}

/// The strides along the axes, if they alone move the access, and all forwards.
fn strides(survey: &Survey, traffic: &Traffic) -> Option<Vec<i128>> {
    let moves = traffic.steps.iter().filter(|step| step.stride != Some(0));
    (traffic.is_linear && moves.count() == survey.axes.len()).then_some(())?;
    survey.axes.iter().map(|axis| traffic.stride(axis.index).filter(|stride| *stride > 0)).collect()
}
