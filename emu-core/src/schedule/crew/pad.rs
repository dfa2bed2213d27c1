//! Leaves gaps in an array in workgroup memory, if that spreads a subgroup's accesses over more of
//! the memory's banks, as it does for the columns of a square.

use super::Crew;
use crate::ir::*;
use foldhash::HashMap;

/// The usual number of banks, each a word wide, and of threads that use them at once.
const BANKS: u32 = 32;

/// A gap of `gap` bytes after every `period`, which is a power of two.
#[derive(Clone, Copy)]
struct Padding {
    period: u32,
    gap: u32,
}

/// One access, by the first threads and with every loop at its first pass.
struct Pattern {
    bytes: Vec<u32>,
    /// Whether it may merge with its neighbours into a quad.
    is_in_quad: bool,
    weight: u64,
}

/// The addresses must be normalised, and are not afterwards.
pub(crate) fn pad(mut nest: Nest, crew: &Crew) -> Nest {
    let mut patterns: HashMap<Space, Option<Vec<Pattern>>> = HashMap::default();
    Sampler { nest: &nest, known: HashMap::default() }.block(&nest.body, 1, &mut patterns);
    let size = |buffer: &Buffer| {
        if let BufferKind::Workgroup(bytes) = buffer.kind { u64::from(bytes) } else { 0 }
    };
    // Exchanges may need a word for each thread, and broadcasts and faults a few more.
    let taken = nest.buffers.iter().map(size).sum::<u64>() + 4 * u64::from(crew.threads) + 32;
    let (mut room, mut paddings) =
        (u64::from(crew.max_bytes).saturating_sub(taken), HashMap::default());
    for (buffer, id) in nest.buffers.iter_mut().zip((0..).map(BufferId)) {
        let Some(Some(patterns)) = patterns.get(&Space::Buffer(id)) else { continue };
        let extra = |own: &Padding| {
            (size(buffer).div_ceil(own.period.into()) * u64::from(own.gap)).next_multiple_of(16)
        };
        let all = [0, 4, 16]
            .into_iter()
            .flat_map(|gap| (7..13).map(move |bits| Padding { period: 1 << bits, gap }));
        let cost = |own: &Padding| patterns.iter().map(|pattern| own.cost(pattern)).sum::<u64>();
        if let Some(best) =
            all.filter(|own| extra(own) <= room).min_by_key(cost).filter(|own| own.gap > 0)
        {
            room -= extra(&best);
            buffer.kind = BufferKind::Workgroup((size(buffer) + extra(&best)) as u32);
            paddings.insert(Space::Buffer(id), best);
        }
    }
    let ends = statements(&nest.body).filter_map(|stmt| match stmt {
        Stmt::For(each) if nest.number(each.start)? >= 0 => {
            Some((each.index, nest.number(each.end)? - i128::from(!each.inclusive)))
        }
        _ => None,
    });
    let (ends, threads) = (ends.collect(), crew.threads);
    if paddings.is_empty() { nest } else { Pad { paddings, ends, threads }.revise(nest) }
}

impl Padding {
    /// About the time that `pattern` takes: the most words that it needs from one bank.
    fn cost(self, pattern: &Pattern) -> u64 {
        let words = if pattern.is_in_quad && self.gap != 4 { 4 } else { 1 };
        let bytes = pattern.bytes[..(BANKS / words) as usize].iter();
        let mut units: Vec<u32> = bytes
            .map(|byte| byte.wrapping_add(byte / self.period * self.gap) / (4 * words))
            .collect();
        units.sort_by_key(|unit| (unit % (BANKS / words), *unit));
        units.dedup();
        let banks = units.chunk_by(|a, b| a % (BANKS / words) == b % (BANKS / words));
        let most = banks.map(|bank| bank.len() as u64).max().unwrap_or(0);
        // A quad takes one instruction in place of four, and a gap takes some arithmetic.
        pattern.weight * (most * if words == 4 { 5 } else { 8 } + u64::from(self.gap > 0))
    }
}

struct Sampler<'a> {
    nest: &'a Nest,
    known: HashMap<(Value, u32), Option<i128>>,
}

impl Sampler<'_> {
    /// A space whose accesses are not all words gets `None`.
    fn block(
        &mut self,
        block: &[Stmt],
        weight: u64,
        patterns: &mut HashMap<Space, Option<Vec<Pattern>>>,
    ) {
        let nest = self.nest;
        let accesses = || block.iter().filter_map(|stmt| nest.any_access_of(stmt)).map(|own| own.0);
        for access in accesses().filter(|access| nest.is_workgroup(access.space)) {
            let byte = |thread| {
                Some(
                    (self.sample(access.address, thread)? as u32)
                        .wrapping_add_signed(access.offset),
                )
            };
            let bytes = (0..BANKS).map(byte).collect::<Option<_>>();
            let is_beside = |other: &Access| {
                (other.space, other.address, other.offset ^ 4)
                    == (access.space, access.address, access.offset)
            };
            // Atomics never merge.
            let mut plain = block.iter().filter_map(|stmt| nest.access_of(stmt)).map(|own| own.0);
            let is_in_quad = nest.trailing_zeros(access.address) >= 4 && plain.any(is_beside);
            let own = patterns.entry(access.space).or_insert(Some(Vec::new()));
            own.take_if(|_| access.size != 4);
            own.iter_mut().for_each(|own| {
                own.extend(bytes.clone().map(|bytes| Pattern { bytes, is_in_quad, weight }))
            });
        }
        for stmt in block {
            let weight = if stmt.is_loop() { (8 * weight).min(1 << 20) } else { weight };
            stmt.blocks().into_iter().for_each(|inner| self.block(inner, weight, patterns));
        }
    }

    fn sample(&mut self, value: Value, thread: u32) -> Option<i128> {
        let nest = self.nest;
        match nest.def(value) {
            Def::Builtin(Builtin::Thread) => Some(thread.into()),
            Def::Builtin(_) | Def::Index => Some(0),
            Def::Op(..) if let Some(known) = self.known.get(&(value, thread)) => *known,
            Def::Op(..) => {
                let number = evaluate(nest, value, |operand| self.sample(operand, thread));
                *self.known.entry((value, thread)).or_insert(number)
            }
            _ => nest.number(value),
        }
    }
}

struct Pad {
    paddings: HashMap<Space, Padding>,
    /// The last index of each loop that has constant bounds and no negative index.
    ends: HashMap<Value, i128>,
    threads: u32,
}

impl Pad {
    /// A bound on `value`, if it is plain that there is one and that nothing wraps.
    fn greatest(&self, nest: &Nest, value: Value) -> Option<i128> {
        let of = |value: Value| self.greatest(nest, value);
        let bound = match nest.def(value) {
            Def::Builtin(Builtin::Thread) => i128::from(self.threads) - 1,
            Def::Index => *self.ends.get(&value)?,
            Def::Op(Op::Cast(_), only) => of(only[0])?,
            Def::Op(Op::And, both) => nest.number(both[1])?,
            Def::Op(Op::Rem, both) => of(both[0]).and(nest.number(both[1]))? - 1,
            Def::Op(op @ (Op::Add | Op::Mul), both) => {
                fold(*op, nest.ty(value), &[of(both[0])?, of(both[1])?])?
            }
            Def::Op(op @ (Op::Div | Op::Shr), both) => {
                fold(*op, nest.ty(value), &[of(both[0])?, nest.number(both[1])?])?
            }
            _ => nest.number(value)?,
        };
        (0..=nest.ty(value).greatest()).contains(&bound).then_some(bound)
    }
}

/// Adds `factor * value` to `terms`, taken apart into multiples of other values.
fn expand(nest: &Nest, value: Value, factor: u32, terms: &mut Vec<(Value, u32)>) {
    match nest.def(value) {
        Def::Op(Op::Add, both) => both.iter().for_each(|own| expand(nest, *own, factor, terms)),
        Def::Op(Op::Mul, both)
            if let Some(k) = (0..2).find(|k| nest.number(both[*k]).is_some()) =>
        {
            let by = nest.number(both[k]).unwrap_or_default() as u32;
            expand(nest, both[1 - k], factor.wrapping_mul(by), terms);
        }
        _ => terms.push((value, factor)),
    }
}

impl Rewrite for Pad {
    /// Counts whole periods apart from the rest, which then mostly adds no gap of its own.
    fn redirect(&mut self, b: &mut Builder, access: Access) -> Access {
        let Some(&Padding { period, gap }) = self.paddings.get(&access.space) else {
            return access;
        };
        let (mut terms, signed) = (Vec::new(), period as i32);
        expand(b, access.address, 1, &mut terms);
        // An offset below the alignment crosses no gap, so neighbours keep one address.
        let offset = access.offset & (-1 << b.trailing_zeros(access.address).min(period.ilog2()));
        let [mut periods, mut rest] = [offset.div_euclid(signed), offset.rem_euclid(signed)]
            .map(|start| b.int(Scalar::U32, start));
        for (value, factor) in terms {
            let (sum, factor) = match factor % period {
                0 => (&mut periods, factor as i32 / signed),
                _ => (&mut rest, factor as i32),
            };
            let term = b.op_by(Op::Mul, value, factor);
            *sum = b.op(Op::Add, &[*sum, term]);
        }
        if self.greatest(b, rest).is_none_or(|greatest| greatest >= period.into()) {
            let rest = b.cast(rest, Scalar::I32);
            let more = b.op_by(Op::Shr, rest, period.ilog2());
            let more = b.cast(more, Scalar::U32);
            periods = b.op(Op::Add, &[periods, more]);
        }
        let gaps = b.op_by(Op::Mul, periods, gap);
        Access { address: b.op(Op::Add, &[access.address, gaps]), ..access }
    }
}
