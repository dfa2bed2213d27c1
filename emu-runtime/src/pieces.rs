//! Runs loops that are too large or too long for one launch, or faster so, a stretch of iterations at a time.

use crate::array::DeviceArray;
use crate::future::offload;
use crate::gpu::{Gpu, GpuError};
use crate::guard::Guard;
use crate::lent::{Afterwards, Lent};
use crate::loaded::{Key, Loaded};
use crate::lock::lock;
use crate::prepared::{Need, Prepared, rooms};
use crate::recent::Recent;
use crate::run::Run;
use emu_core::plan::{Argument, Division, Reach, Refusal};
use foldhash::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// What a piece moves if data streams through the device, and the least that is worth trying.
const STREAMED_BYTES: u64 = 64 << 20;
const LEAST_STREAMED_BYTES: u64 = 16 << 10;

/// How many launches' pieces are kept. Each piece costs an analysis, but they may be thousands.
const RECENT_COURSES: usize = 8;

/// What is kept of a run of loops between the launches that divide it.
#[derive(Default)]
pub(crate) struct Divided {
    programs: Mutex<HashMap<Division, Arc<Loaded>>>,
    /// Also by the bytes that a piece was to use.
    recent: Recent<(Key, u64), Courses, RECENT_COURSES>,
}

type Courses = Arc<[Course]>;

/// The pieces of one loop.
struct Course {
    division: Division,
    loaded: Arc<Loaded>,
    pieces: Vec<(Range<u64>, Prepared)>,
}

impl Loaded {
    fn courses(&self, gpu: &Gpu, arguments: &[Argument], bytes: u64) -> Result<Courses, Refusal> {
        let key = (self.key(arguments, None), bytes);
        if let Some(known) = self.divided.recent.get(&key) {
            return Ok(known);
        }
        let courses =
            (0..self.writes.len()).map(|number| self.course(number, gpu, arguments, bytes));
        let courses: Courses = courses.collect::<Result<_, _>>()?;
        self.divided.recent.add(key, courses.clone());
        Ok(courses)
    }

    fn course(
        &self,
        number: usize,
        gpu: &Gpu,
        arguments: &[Argument],
        bytes: u64,
    ) -> Result<Course, Refusal> {
        let (division, iterations) = lock(&self.program).divide(number, arguments)?;
        let known = lock(&self.divided.programs).get(&division).cloned();
        let loaded = match known {
            Some(loaded) => loaded,
            None => Loaded::new(lock(&self.program).divided(&division)?, self.location),
        };
        lock(&self.divided.programs).insert(division.clone(), loaded.clone());
        let plans = lock(&loaded.program).pieces(&division, arguments, iterations, bytes)?;
        let sources = division.sources(arguments);
        let pieces = plans.into_iter().map(|(iterations, plan)| {
            let prepared =
                loaded.prepare(gpu, plan, &division.arguments(arguments, &iterations))?;
            Ok((iterations, prepared.drawing_on(&sources)))
        });
        let pieces = pieces.collect::<Result<_, Refusal>>()?;
        Ok(Course { division, loaded, pieces })
    }
}

impl Run<'_, '_> {
    /// Does what [`Run::start`] does.
    pub async fn start_in_pieces(&mut self) -> Result<(), Refusal> {
        let limit = self.context.gpu.target().max_bytes();
        let has_segments = self.arguments.iter().any(|argument| argument.extent.end > limit);
        // A piece that straddles two of an array's buffers works on a copy, so few should.
        let courses = self.plan_pieces(if has_segments { limit / 4 } else { u64::MAX }).await?;
        let Err(mut refusal) = self.keep_resident(&courses).await.map_err(Refusal::from) else {
            return self.run_courses(&courses, false).await;
        };
        let mut bytes = STREAMED_BYTES.min(limit / 4).min(self.context.gpu.max_array_bytes() / 4);
        while bytes >= LEAST_STREAMED_BYTES.min(limit / 4)
            && matches!(refusal, Refusal::TooLarge(_))
        {
            let courses = self.plan_pieces(bytes).await?;
            let Err((error, most)) = self.rehearse(&courses).await else {
                return self.run_courses(&courses, true).await;
            };
            refusal = error.into();
            // Smaller pieces do not help if each needs all of something.
            if most / 4 > bytes {
                break;
            }
            bytes /= 4;
        }
        Err(refusal)
    }

    async fn plan_pieces(&self, bytes: u64) -> Result<Courses, Refusal> {
        let (loaded, gpu) = (self.loaded.clone(), self.context.gpu.clone());
        let plain = |own: &Argument| Argument {
            shift: 0,
            is_last_use: false,
            can_restore: false,
            ..own.clone()
        };
        let arguments: Vec<Argument> = self.arguments.iter().map(plain).collect();
        offload(move || loaded.courses(&gpu, &arguments, bytes)).await
    }

    /// Makes room for all that the loops touch, so that it stays on the device for later ones.
    async fn keep_resident(&mut self, courses: &[Course]) -> Result<(), GpuError> {
        let (gpu, mut all) = (&self.context.gpu, vec![None; self.lent.len()]);
        for (source, room) in pieces(courses).flat_map(|piece| rooms(&piece.needs)) {
            if let Some(own) = all.get_mut(source) {
                *own = Some(Reach::hull(&own.take().unwrap_or_default(), &room));
            }
        }
        let all =
            || all.iter().enumerate().filter_map(|(source, room)| Some((source, room.as_ref()?)));
        let copied = all().filter(|(source, _)| !self.lent[*source].is_resident());
        gpu.check_copies(copied.map(|(source, room)| self.lent[source].size_of(room)).sum())?;
        for (source, room) in all() {
            self.make_room(source, room).await?;
        }
        for course in courses {
            self.try_buffers(course, false).await.map_err(|(error, _)| error)?;
        }
        Ok(())
    }

    /// A `GpuVec` moves at once, since it would not keep an empty array.
    async fn make_room(&mut self, source: usize, room: &Range<usize>) -> Result<(), GpuError> {
        let lent = &mut self.lent[source];
        lent.reserve(&self.context.gpu, room, false).await?;
        if lent.is_resident() { lent.update(&Need::default()).await } else { Ok(()) }
    }

    /// Shows that streaming will find memory, while nothing has changed yet. An error comes with the
    /// bytes that were wanted.
    async fn rehearse(&mut self, courses: &[Course]) -> Result<(), (GpuError, u64)> {
        self.evict().await;
        for (source, room) in pieces(courses).flat_map(|piece| rooms(&piece.needs)) {
            if self.lent.get(source).is_some_and(Lent::is_resident) {
                self.make_room(source, &room).await.map_err(|error| (error, u64::MAX))?;
            }
        }
        for course in courses {
            self.try_buffers(course, true).await?;
        }
        Ok(())
    }

    /// Allocates and frees what the largest piece of a loop needs beside the arrays that there are.
    async fn try_buffers(&self, course: &Course, streams: bool) -> Result<(), (GpuError, u64)> {
        let sizes = |piece: &Prepared| -> Vec<u64> {
            let copied = piece.needs.iter().filter_map(|need| {
                let lent = self.lent.get(need.source.0)?;
                let is_in_place = (!streams || lent.is_resident())
                    && lent.window_in_place(&self.context.gpu, need).is_some();
                (!is_in_place).then(|| lent.size_of(&need.touched))
            });
            copied
                .chain(piece.steps.iter().flat_map(|step| &step.scratch).map(|(_, own)| own.bytes))
                .collect()
        };
        let all = course.pieces.iter().map(|(_, piece)| sizes(piece));
        let largest = all.max_by_key(|sizes| sizes.iter().sum::<u64>()).unwrap_or_default();
        let mut held = Vec::new();
        for bytes in &largest {
            let array = DeviceArray::allocate(&self.context.gpu, 1, 0..*bytes as usize).await;
            held.push(array.map_err(|error| (error, largest.iter().sum()))?);
        }
        Ok(())
    }

    async fn evict(&mut self) {
        for lent in self.lent.iter_mut() {
            lent.move_to_host().await;
        }
    }

    async fn run_courses(&mut self, courses: &[Course], streams: bool) -> Result<(), Refusal> {
        let mut has_started = false;
        for course in courses {
            if streams {
                self.evict().await;
            }
            for (iterations, piece) in &course.pieces {
                match self.run_piece(course, iterations, piece, streams).await {
                    Ok(has_broken) => {
                        has_started = true;
                        if has_broken {
                            break;
                        }
                    }
                    Err(refusal) if has_started => self.fail(refusal),
                    Err(refusal) => return Err(refusal),
                }
            }
        }
        Ok(())
    }

    /// Gives whether an iteration has ended the loop.
    async fn run_piece(
        &mut self,
        Course { division, loaded, .. }: &Course,
        iterations: &Range<u64>,
        piece: &Prepared,
        streams: bool,
    ) -> Result<bool, Refusal> {
        let moving = rooms(&piece.needs).filter(|(source, room)| {
            streams
                && self
                    .lent
                    .get(*source)
                    .is_some_and(|lent| !lent.is_resident() && !lent.mirror.has_room(room))
        });
        let moving: Vec<_> = moving.collect();
        for (source, _) in &moving {
            self.lent[*source].move_to_host().await;
        }
        for (source, room) in &moving {
            self.lent[*source].reserve(&self.context.gpu, room, true).await?;
        }
        let mut arguments = division.arguments(self.arguments, iterations);
        for need in &piece.needs {
            arguments[need.argument].can_restore =
                self.lent.get(need.source.0).is_some_and(Lent::can_restore);
        }
        let mut has_broken = 0u32;
        let mut flag = Guard::exclusive(&mut has_broken);
        let kept =
            self.lent.iter_mut().map(|own| Lent { afterwards: Afterwards::Kept, ..own.reborrow() });
        let mut lent: Vec<Lent<'_>> = kept.chain([flag.argument(true)]).collect();
        let (context, arguments) = (self.context, &mut arguments);
        Run { context, loaded, lent: &mut lent, arguments, defers: false }.start(piece).await?;
        flag.argument(false).move_to_host().await;
        drop(flag);
        Ok(has_broken != 0)
    }
}

fn pieces(courses: &[Course]) -> impl Iterator<Item = &Prepared> {
    courses.iter().flat_map(|course| &course.pieces).map(|(_, piece)| piece)
}
