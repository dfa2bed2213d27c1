//! Loops on the host's threads. Every comparison with a twin runs there too.

use crate::support::*;
use emu::__private::sharing_eagerly;
use std::cell::RefCell;
use std::rc::Rc;

/// A test that threads share this many of a function's loops, and that it gives what its twin does.
macro_rules! shared {
    ($loops:expr, $name:ident($x:ident) -> $result:ty $body:block) => {
        #[test]
        fn $name() {
            #[twin]
            #[gpu_use]
            fn run($x: &[u32]) -> $result $body

            let x = random(600, 1, |r| r % 1000);
            let (got, loops) = sharing_eagerly(|| run(&x));
            assert_same(&got, &plain!(run(&x)));
            assert_eq!(loops, $loops);
        }
    };
}

shared!(4, indexed_writes_are_shared(x) -> (Vec<u32>, Vec<u32>, Vec<u32>, Vec<u32>) {
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| x.to_vec());
    let width = 30;
    #[gpu]
    #[allow(clippy::redundant_closure_call)]
    for i in 5..a.len() - 5 {
        a[i + 2] += (|k: usize| a[k + 2] + x[k - 1])(i) + a.len() as u32;
    }
    #[gpu]
    for r in 1..19 {
        for column in 1..width - 1 {
            let at = r * width + column;
            b[at] = x[at - width] + x[at + 1];
        }
    }
    #[gpu]
    for r in 0..20 {
        let c = &mut c[r * width..(r + 1) * width];
        c.swap(3, 4);
    }
    #[gpu]
    for (k, i) in (0..x.len()).step_by(3).enumerate() {
        if x[i] % 2 == 0 {
            continue;
        }
        d[i + 1] = d[i + 2] + k as u32;
    }
    (a, b, c, d)
});

#[gpu_fn]
fn mixed(all: &[u32], at: usize, salt: u32) -> u32 {
    all[at] ^ salt
}

shared!(3, so_is_what_an_iterator_lends(x) -> (Vec<u32>, GpuVec<u32>, Vec<u32>) {
    let (mut a, mut b, mut c, salt) = (x.to_vec(), GpuVec::from_slice(x), x.to_vec(), x[0]);
    #[gpu]
    for (i, (own, pair)) in a[7..].iter_mut().zip(x.windows(2).rev()).enumerate() {
        *own = pair[0] + pair[1] + mixed(x, i, salt);
    }
    #[gpu]
    for (b, x) in b.chunks_mut(7).zip(x) {
        b.iter_mut().for_each(|b| *b += x);
    }
    #[gpu]
    c.iter_mut().filter(|own| **own > 500).for_each(|own| *own = 0);
    (a, b, c)
});

shared!(1, so_are_totals(x) -> (f32, f64, u32, u8, i32, bool, (u32, usize)) {
    let (mut sum, mut less, mut bits, mut wrapped, mut least, mut seen) = (0.5, 1.0, 6u32, 9u8, 3i32, false);
    let (mut first, mut first_at) = (0, 0);
    #[gpu]
    for (i, own) in x.iter().enumerate() {
        sum += *own as f32;
        less = less - f64::from(*own);
        bits ^= own;
        wrapped = wrapped.wrapping_sub(*own as u8);
        least = least.min(*own as i32 - 100);
        if *own == x[400] {
            seen = true;
        }
        if own % 10 > first {
            (first, first_at) = (own % 10, i);
        }
    }
    (sum, less, bits, wrapped, least, seen, (first, first_at))
});

shared!(4, and_the_results_of_chains(x) -> (f32, usize, Option<(usize, u32)>, (u32, usize)) {
    let sum = gpu!(x.iter().map(|own| *own as f32).sum());
    let count = gpu!(x.iter().filter(|own| **own > 5).count());
    let most = gpu!(x.iter().copied().enumerate().max_by_key(|own| own.1 % 10));
    let (mut last, mut at) = (9, 0);
    #[gpu]
    for i in 0..x.len() {
        let own = if i < 300 { x[i] % 10 } else { 0 };
        if last <= own {
            last = own;
            at = i;
        }
    }
    (sum, count, most, (last, at))
});

shared!(if cfg!(debug_assertions) { 0 } else { 1 }, a_sum_that_may_overflow_keeps_its_order(x) -> i32 {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        sum += [-2_000_000_000, 2_000_000_000, 2_000_000_000, -2_000_000_000][i % 4];
    }
    sum
});

shared!(6, so_are_writes_that_lie_among_each_other(x) -> ([Vec<u32>; 5], Vec<[(u8, f32); 2]>) {
    let [mut a, mut b, mut c, mut d, mut e] = [(); 5].map(|()| x.to_vec());
    let (mut pairs, width, height) = (vec![[(1, 0.5); 2]; 600], 30, 20);
    #[gpu]
    for r in 0..height {
        for column in 0..width {
            a[column * height + r] = x[r * width + column];
        }
    }
    #[gpu]
    for i in 0..x.len() {
        let at = i % width * height + i / width;
        b[at] = x[i] / 2 + b[at] * 3;
    }
    #[gpu]
    for column in 0..width {
        for r in 1..height {
            c[r * width + column] += c[(r - 1) * width + column];
        }
    }
    #[gpu]
    for i in (0..x.len()).rev() {
        d[i] = d[i].min(x[599 - i]);
    }
    #[gpu]
    for i in 0..200 {
        let old = e[i];
        e[i] = e[200 + i];
        e[200 + i] = if e[400 + i] > 500 { old } else { mixed(x, i, e[400 + i]) };
        a[i] += 1;
    }
    #[gpu]
    for (i, own) in x.iter().enumerate() {
        pairs[599 - i][i % 2].1 += *own as f32 + f32::from(pairs[599 - i][0].0);
    }
    ([a, b, c, d, e], pairs)
});

#[twin]
#[gpu_use]
fn turn(x: &[u32], y: &mut [u32], width: usize, stride: usize) {
    #[gpu]
    for r in 0..x.len() / width {
        for c in 0..width {
            y[c * stride + r] = 1000 / x[r * width + c];
        }
    }
}

#[test]
fn a_transpose_is_shared_only_if_its_columns_are_apart_and_in_bounds() {
    let mut x = random(600, 1, |r| 1 + r % 9);
    for (stride, loops) in [(1, 0), (19, 0), (20, 1), (21, 1)] {
        let (mut got, mut want) = ([7; 630], [7; 630]);
        plain!(turn(&x, &mut want, 30, stride));
        assert_eq!((sharing_eagerly(|| turn(&x, &mut got, 30, stride)).1, got), (loops, want));
    }
    let both = |x: &[u32], stride| {
        let (got, loops) = sharing_eagerly(|| panic_of(|| turn(x, &mut [0; 630], 30, stride)));
        assert_eq!(got, panic_of(|| plain!(turn(x, &mut [0; 630], 30, stride))));
        loops
    };
    assert_eq!(both(&x, 22), 0);
    x[400] = 0;
    assert_eq!(both(&x, 20), 1);
}

#[twin]
#[gpu_use]
fn weave(y: &mut [u32], [trips, rows, lanes]: [usize; 3], [first, step, pitch]: [isize; 3]) {
    #[gpu]
    for k in 0..trips {
        for r in 0..rows {
            for lane in 0..lanes {
                let at = (first + k as isize * step + r as isize * pitch) as usize + lane;
                y[at] = y[at] % 1000 * 3 + k as u32;
            }
        }
    }
}

#[twin]
#[gpu_use]
fn weave_flat(y: &mut [u32], [skipped, width]: [usize; 2], [first, across, along]: [isize; 3]) {
    #[gpu]
    for i in skipped..30 {
        let at = (first + (i / width) as isize * across + (i % width) as isize * along) as usize;
        y[at] = y[at] % 1000 * 3 + i as u32;
    }
}

#[test]
fn every_element_of_a_spread_slice_goes_to_the_thread_that_indexes_it() {
    let (mut nested, mut flat) = (0, 0);
    let strides = [-31, -30, -20, -10, -9, -6, -3, -2, -1, 1, 2, 3, 5, 6, 10, 11, 20, 29, 30];
    for (a, b) in strides.into_iter().flat_map(|a| strides.map(|b| (a, b))) {
        for own in 1..4 {
            let (mut got, mut want) = ([1; 1200], [1; 1200]);
            nested += sharing_eagerly(|| weave(&mut got, [10, 4, own], [600, a, b])).1;
            plain!(weave(&mut want, [10, 4, own], [600, a, b]));
            flat += sharing_eagerly(|| weave_flat(&mut got, [own - 1, 5], [600, a, b])).1;
            plain!(weave_flat(&mut want, [own - 1, 5], [600, a, b]));
            assert_eq!(got, want);
        }
    }
    assert!(nested > 250 && flat > 150, "only {nested} and {flat} were shared");
}

#[test]
fn threads_cannot_race_even_if_the_analysis_is_misled() {
    macro_rules! matches {
        ($($any:tt)*) => {
            true
        };
    }

    #[gpu_use]
    fn crowd(y: &mut [usize]) {
        #[gpu]
        for i in 0..600 {
            y[if matches!(0, 1) { 0 } else { 599 - i }] = i;
        }
    }
    let panic = on_threads(|| panic_of(|| crowd(&mut [0; 600])));
    assert!(panic.message.contains("not its own"), "{panic:?}");
}

#[twin]
#[gpu_use]
fn turn_by_bytes(y: &mut [u32; 256], stride: u8) {
    let y = &mut y[..];
    #[gpu]
    for r in 0..10u8 {
        for c in 0..20u8 {
            y[usize::from(c * stride + r)] = u32::from(r);
        }
    }
}

/// A build may have `debug_assertions` and still wrap, and then two of these iterations meet.
#[test]
fn an_index_that_only_an_overflow_check_keeps_apart_is_not_shared() {
    for (stride, loops) in [(12, 1), (32, 0)] {
        let turned = |turn: fn(&mut [u32; 256], u8)| {
            std::panic::catch_unwind(|| {
                let mut y = [77; 256];
                turn(&mut y, stride);
                y
            })
            .ok()
        };
        let want = turned(plain!(turn_by_bytes));
        assert_eq!(sharing_eagerly(|| turned(turn_by_bytes)), (want, loops));
    }
}

shared!(5, histograms_have_private_bins(x) -> ([u8; 7], Vec<f32>, Vec<i32>, Vec<bool>, Vec<u32>, Vec<f64>) {
    let (mut counts, mut weights, mut least) = ([250u8; 7], vec![0.5; 10], vec![400; 13]);
    let (mut seen, mut y, mut columns) = (vec![false; 1000], x.to_vec(), vec![1.0; 30]);
    #[gpu]
    for own in x {
        counts[*own as usize % 7] = counts[*own as usize % 7].wrapping_sub(3);
    }
    #[gpu]
    for i in 1..x.len() {
        weights[x[i] as usize % 10] += x[i - 1] as f32;
        weights[i % 3] += 1.0;
        y[i] ^= 5;
    }
    #[gpu]
    for (i, own) in x.iter().enumerate() {
        let bin = i % 13;
        least[bin] = least[bin].min(*own as i32);
    }
    #[gpu]
    for own in x {
        seen[*own as usize] = true;
    }
    #[gpu]
    for row in x.chunks(30) {
        for c in 0..30 {
            columns[c] -= f64::from(row[c]);
        }
    }
    (counts, weights, least, seen, y, columns)
});

shared!(if cfg!(debug_assertions) { 0 } else { 1 }, counts_that_may_overflow_keep_their_order(x) -> Vec<u32> {
    let mut bins = vec![0; 1000];
    #[gpu]
    for own in x {
        bins[*own as usize] += 1;
    }
    bins
});

shared!(0, so_do_bins_that_are_no_histogram(x) -> (Vec<u32>, Vec<u32>, Vec<u32>, [f32; 2], Vec<f32>) {
    let (mut mixed, mut read, mut sums) = (vec![1; 20], vec![1; 20], [0.0; 2]);
    let (mut y, mut exact) = (x.to_vec(), vec![0.0; 600]);
    #[gpu]
    for own in x {
        mixed[*own as usize % 10] |= own;
        mixed[*own as usize % 10 + 10] ^= own;
    }
    #[gpu]
    for i in 0..x.len() {
        read[x[i] as usize % 10] ^= x[i];
        y[i] = read[15];
    }
    #[gpu]
    for own in x {
        sums[1] += *own as f32;
    }
    let stride = x.len() % 100;
    #[gpu(exact)]
    for i in 0..x.len() {
        exact[i * stride] += x[i] as f32 * 0.1;
    }
    (mixed, read, y, sums, exact)
});

#[twin]
#[gpu_use]
fn highest(keys: &[usize], bins: &mut [usize]) {
    #[gpu]
    for i in 0..keys.len() {
        bins[keys[i]] = bins[keys[i]].max(i);
    }
}

#[test]
fn a_histogram_panics_as_the_plain_loop_does() {
    let mut keys = random(600, 1, |r| r as usize % 9);
    (keys[300], keys[500]) = (77, 88);
    let want = panic_of(|| plain!(highest(&keys, &mut [0; 9])));
    assert_eq!(sharing_eagerly(|| panic_of(|| highest(&keys, &mut [0; 9]))), (want, 1));
}

#[test]
fn long_loops_and_short_ones_give_the_plain_result_at_their_own_pace() {
    for len in [0, 1, 1000, 1 << 14, 3 << 20] {
        let keys = random(len, 1, |r| r as usize % 1000);
        let (mut got, mut want) = (vec![0; 1000], vec![0; 1000]);
        let (_, stats) = emu::measure(|| emu::Device::cpu().install(|| highest(&keys, &mut got)));
        plain!(highest(&keys, &mut want));
        assert_eq!((got, stats.host_runs), (want, 1));
    }
}

#[gpu_fn]
fn noted(own: u32) -> u32 {
    if own > 1000 {
        println!("{own} is too large");
    }
    own
}

shared!(0, a_helper_that_prints_keeps_the_order(x) -> Vec<u32> {
    gpu!(x.iter().map(|own| noted(*own)).max()).into_iter().collect()
});

shared!(0, what_cannot_be_split_runs_in_order(x) -> (Vec<u32>, Vec<u32>, Vec<u32>, u32) {
    let (mut last, mut turned, mut sums, mut so_far) = (vec![0; 1000], x.to_vec(), x.to_vec(), 0);
    let counted = Rc::new(x.to_vec());
    #[gpu]
    for (i, own) in x.iter().enumerate() {
        last[*own as usize] = i as u32;
    }
    let width = x.len() / 30 - 1;
    #[gpu]
    for r in 0..20 {
        for c in 0..30 {
            turned[c * width + r] = x[r * 30 + c];
        }
    }
    #[gpu]
    for i in 0..x.len() {
        so_far ^= x[i];
        sums[i] = so_far;
    }
    #[gpu]
    for i in 0..x.len() {
        sums[i] += counted[i];
    }
    (last, turned, sums, so_far)
});

struct Field {
    values: Vec<u32>,
    weights: Vec<u32>,
    total: f32,
    notes: RefCell<Vec<String>>,
}

impl Field {
    #[gpu_use]
    fn weigh(&mut self) {
        #[gpu]
        for i in 0..self.values.len() {
            self.values[i] *= self.weights[i];
            self.total += self.weights[i] as f32;
        }
        self.notes.borrow_mut().push("weighed".to_owned());
    }
}

#[test]
fn fields_are_shared_whatever_else_their_struct_holds() {
    let mut field = Field {
        values: vec![2; 100],
        weights: vec![3; 100],
        total: 1.0,
        notes: RefCell::default(),
    };
    assert_eq!(sharing_eagerly(|| field.weigh()).1, 1);
    assert_eq!((field.values, field.total), (vec![6; 100], 301.0));
}

#[twin]
#[gpu_use]
fn tenths(x: &[u32]) -> (f32, Vec<u32>) {
    let (mut sum, mut y) = (0.0, vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        assert!(x[i] < 1000, "element {i} is {}", x[i]);
        y[i] = x[i];
        sum += x[i] as f32 * 0.1;
    }
    (sum, y)
}

#[test]
fn the_earliest_panic_wins_and_float_totals_repeat_their_bits() {
    let mut x = random(300_000, 1, |r| r % 1000);
    let sums = [(); 5].map(|()| emu::Device::cpu().install(|| tenths(&x)).0);
    assert!(
        sums.iter().all(|sum| *sum == sums[0])
            && (sums[0] / plain!(tenths(&x)).0 - 1.0).abs() < 1e-3
    );
    (150_000..x.len()).step_by(997).for_each(|at| x[at] = at as u32);
    assert_eq!(on_threads(|| panic_of(|| tenths(&x))), panic_of(|| plain!(tenths(&x))));
}

#[test]
fn a_false_condition_runs_the_plain_loop() {
    #[gpu_use]
    fn double(v: &mut [u32]) {
        #[gpu(when = v.len() > 1000)]
        for own in v.iter_mut() {
            *own *= 2;
        }
    }
    let mut v = [3; 100];
    assert_eq!((sharing_eagerly(|| double(&mut v)).1, v), (0, [6; 100]));
}

#[twin]
#[gpu_use]
fn batches(x: &[u32], [batch, planes, rows, width]: [usize; 4]) -> ([Vec<u32>; 3], (u32, usize)) {
    let [mut ordered, mut flipped, mut hashes] = [(); 3].map(|()| x.to_vec());
    let (mut best, mut at) = (0, 0);
    #[gpu]
    for b in 0..batch {
        for plane in 0..planes {
            let first = (b * planes + plane) * rows;
            for r in 1..rows {
                for c in 0..=width - 1 {
                    let i = (first + r) * width + c;
                    ordered[i] += x[i - width];
                    if x[i] % 10 >= best {
                        (best, at) = (x[i] % 10, i);
                    }
                }
            }
        }
    }
    #[gpu]
    for b in 0..batch * planes {
        for r in 0..rows {
            for c in 0..width {
                flipped[(b * rows + r) * width + width - 1 - c] += x[c];
            }
        }
    }
    #[gpu]
    for b in 0..batch * planes {
        for i in 0..rows * width {
            hashes[b] = hashes[b] % 1000 * 31 + x[i];
        }
    }
    ([ordered, flipped, hashes], (best, at))
}

#[test]
fn a_nest_with_few_outer_iterations_shares_its_inner_ones() {
    let x = random(600, 1, |r| r % 1000);
    for (shape, loops) in
        [([1, 1, 2, 300], 2), ([1, 3, 10, 20], 3), ([2, 3, 4, 25], 3), ([300, 1, 2, 1], 3)]
    {
        assert_eq!(sharing_eagerly(|| batches(&x, shape)), (plain!(batches(&x, shape)), loops));
    }
}

shared!(2, inner_loops_that_vary_in_length_run_whole(x) -> (u32, Vec<u32>) {
    let (mut hash, mut y) = (0, x.to_vec());
    #[gpu]
    for a in 0..4 {

        for b in 0..x[a] as usize % 9 + 1 {
            hash ^= x[b] << a;
        }
    }
    #[gpu]
    for a in 0..5 {
        for b in 0..1 + a * a % 7 {
            for c in b..9 + a {
                y[a * 100 + b * 7 + c] += 1;
            }
        }
    }
    (hash, y)
});

#[test]
fn tiles_raise_the_earliest_row_s_panic() {
    #[twin]
    #[gpu_use]
    fn checked_turn(x: &[u32], y: &mut [u32], width: usize) {
        #[gpu]
        for r in 0..x.len() / width {
            let scale = 100 / x[r * width];
            for c in 0..width {
                assert!(x[r * width + c] < 10, "at {r}, {c}");
                y[c * (x.len() / width) + r] = scale * x[r * width + c];
            }
        }
    }
    let (mut x, mut got, mut want) =
        (random(300_000, 1, |r| 1 + r % 9), [0; 300_000].to_vec(), [0; 300_000].to_vec());
    assert_eq!(sharing_eagerly(|| checked_turn(&x, &mut got, 100)).1, 1);
    plain!(checked_turn(&x, &mut want, 100));
    assert_eq!(got, want);
    for (at, value) in [(700, 0), (605, 10), (699, 11), (598, 12)] {
        x[at] = value;
        let panic = on_threads(|| panic_of(|| checked_turn(&x, &mut got, 100)));
        assert_eq!(panic, panic_of(|| plain!(checked_turn(&x, &mut want, 100))));
    }
}

#[derive(GpuData, Clone, Debug)]
struct Set {
    has: Vec<bool>,
    ages: Vec<u32>,
}

#[gpu_fn]
impl Set {
    fn len(&self) -> usize {
        self.has.iter().filter(|own| **own).count()
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = (&mut bool, &mut u32)> {
        self.has.iter_mut().zip(self.ages.iter_mut())
    }

    fn age(&self, at: usize) -> u32 {
        self.ages[at]
    }
}

#[gpu_fn]
impl std::ops::Index<usize> for Set {
    type Output = bool;

    fn index(&self, at: usize) -> &bool {
        &self.has[at]
    }
}

#[gpu_fn]
impl std::ops::IndexMut<usize> for Set {
    fn index_mut(&mut self, at: usize) -> &mut bool {
        &mut self.has[at]
    }
}

impl Set {
    #[gpu_use]
    fn copy_ages(&self, out: &mut [u32]) {
        #[gpu]
        for i in 0..out.len() {
            out[i] = self.age(i);
        }
    }
}

#[test]
fn a_loop_may_use_self_whole() {
    let (set, mut out) = (Set { has: vec![true; 9], ages: (0..9).collect() }, [0; 9]);
    assert_eq!((sharing_eagerly(|| set.copy_ages(&mut out)).1, &out[..]), (1, &set.ages[..]));
}

shared!(0, a_container_s_own_length_and_items_keep_their_meaning(x) -> (Set, Vec<usize>) {
    let (mut set, mut sizes) = (Set { has: vec![false; 1000], ages: vec![1; 1000] }, vec![0; 600]);
    #[gpu]
    for i in 0..x.len() {
        set[x[i] as usize] = true;
        sizes[i] = set.len();
    }
    #[gpu]
    for (has, age) in set.iter_mut() {
        *age += u32::from(*has);
    }
    (set, sizes)
});

shared!(1, a_move_closure_may_use_the_function_s_variables(x) -> Vec<u32> {
    let (mut y, width) = (vec![0; 20], x.len() / 20);
    #[gpu]
    for r in 0..y.len() {
        y[r] = (0..width).map(move |c| x[r * width + c]).sum();
    }
    y
});

shared!(0, a_best_value_keeps_its_order_if_another_could_tell(x) -> (u32, (f32, f32)) {
    let (mut best, mut share, mut pair) = (0, 0, (0.0, 0.0));
    #[gpu]
    for i in 0..x.len() {
        let own = if i == 0 { 1000 } else { x[i] };
        if own > best {
            best = own;
            share = 100 / (own / 1000);
        }
    }
    let pairs: Vec<_> = (0..600).map(|i| (1.0, if i == 1 { f32::NAN } else { i as f32 })).collect();
    let pairs = &pairs[..];
    #[gpu]
    for i in 0..pairs.len() {
        if pairs[i] > pair {
            pair = pairs[i];
        }
    }
    (share, pair)
});

#[gpu_fn]
fn announced(x: &[u32]) -> &[u32] {
    println!("the header has run");
    x
}

shared!(0, a_header_that_prints_runs_once(x) -> Option<u32> {
    gpu!(announced(x).iter().copied().max())
});

#[test]
fn a_header_s_first_bad_range_panics() {
    #[twin]
    #[gpu_use]
    fn copy(x: &[u32], y: &mut [u32], len: usize) {
        #[gpu]
        for (from, to) in x[..len].iter().zip(y[..len].iter_mut()) {
            *to = *from;
        }
    }
    let got = on_threads(|| panic_of(|| copy(&[0; 2], &mut [0; 3], 5)));
    assert_eq!(got, panic_of(|| plain!(copy(&[0; 2], &mut [0; 3], 5))));
}

#[test]
fn a_float_reduce_repeats_its_bits() {
    use rayon::prelude::*;

    #[gpu_use]
    fn total(x: &[f32]) -> f32 {
        gpu!(x.par_iter().copied().reduce(|| 0.0, |a, b| a + b))
    }
    let x = random(1 << 20, 1, |r| r as f32);
    let totals = [(); 5].map(|()| emu::Device::cpu().install(|| total(&x)));
    assert_eq!(totals, [totals[0]; 5]);
}

#[test]
fn a_loop_does_not_wait_for_workers_that_are_waiting_for_it() {
    alone(|| {
        let gate = std::sync::Arc::new(std::sync::Barrier::new(rayon::current_num_threads() + 1));
        let theirs = gate.clone();
        rayon::spawn_broadcast(move |_| _ = [theirs.wait(), theirs.wait()]);
        gate.wait();
        let (keys, mut got) = (random(3 << 20, 1, |r| r as usize % 9), [0; 9]);
        emu::Device::cpu().install(|| highest(&keys, &mut got));
        gate.wait();
        assert_eq!(got[keys[keys.len() - 1]], keys.len() - 1);
    });
}
