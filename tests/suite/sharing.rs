//! Loops whose iterations share data.

use crate::schedules::under_every_schedule;
use crate::support::*;

/// A test of a function of `x`, at every length and under every schedule.
macro_rules! shares {
    ($(#[$note:meta])* $name:ident($x:ident: &[$ty:ty] = $element:expr) -> $result:ty $body:block) => {
        $(#[$note])*
        #[$crate::support::device_test]
        fn $name() {
            #[$crate::support::twin]
            #[gpu_use]
            fn run($x: &[$ty]) -> $result $body

            for len in LENGTHS {
                assert_twins!(run(&random(len, 1, $element)));
            }
            $crate::schedules::under_every_schedule(|| _ = assert_twins!(run(&random(1031, 2, $element))));
        }
    };
}

pub(crate) use shares;

fn with_nans(r: u32) -> f32 {
    if r % 37 == 0 { f32::NAN } else { (r % 1000) as f32 }
}

shares!(several_reductions(x: &[i32] = |r| (r % 200) as i32 - 100) -> (i64, i32, i32, [i32; 3], bool) {
    let (mut sum, mut rest, mut least, mut bits, mut seen) = (5i64, 7, 50, [-1, 0, 0], false);
    #[gpu]
    for i in 0..x.len() {
        sum += x[i] as i64;
        if x[i] > 0 {
            rest -= x[i];
        }
        least = least.min(x[i]);
        bits[0] &= x[i] | 5;
        bits[1] |= x[i] & 6;
        bits[2] ^= x[i];
        if x[i] == 99 {
            seen = true;
        }
    }
    (sum, rest, least, bits, seen)
});

shares!(arg_max_and_min_keep_their_ties(x: &[f32] = with_nans) -> [(f32, usize); 2] {
    let (mut best, mut at, mut worst) = (3.0, 0, (f32::INFINITY, usize::MAX));
    #[gpu]
    for i in 0..x.len() {
        if x[i] > best {
            best = x[i];
            at = i;
        }
        if i % 3 != 0 && x[i] <= worst.0 {
            worst = (x[i], i);
        }
    }
    [(best, at), worst]
});

shares!(an_arg_max_into_an_element(x: &[f32] = with_nans) -> GpuVec<(f32, u32)> {
    let mut best = GpuVec::filled((-1.0, 0), 2);
    #[gpu]
    for i in 0..x.len() {
        if x[i] > best[1].0 {
            best[1] = (x[i], i as u32);
        }
    }
    best
});

shares!(the_last_assignment_wins(x: &[i32] = |r| (r % 900) as i32 - 1) -> usize {
    let mut found = 0;
    #[gpu]
    for i in 0..x.len() {
        if x[i] < 0 {
            found = i;
        }
    }
    found
});

/// The map `t -> scale * t + shift`. Composing these is associative, and not commutative.
#[derive(Clone, Copy, Debug, GpuType)]
struct Line {
    scale: u32,
    shift: u32,
}

#[gpu_fn(associative)]
impl std::ops::Mul for Line {
    type Output = Line;

    fn mul(self, next: Line) -> Line {
        Line {
            scale: self.scale.wrapping_mul(next.scale),
            shift: self.shift.wrapping_mul(next.scale).wrapping_add(next.shift),
        }
    }
}

#[gpu_fn]
impl Line {
    #[gpu_fn(associative)]
    fn extend_by(&mut self, next: &Line) {
        *self = *self * *next;
    }
}

#[gpu_fn(associative)]
fn widest(a: (u32, u32), b: (u32, u32)) -> (u32, u32) {
    (a.0.min(b.0), a.1.max(b.1))
}

shares!(associative_functions(x: &[u32] = |r| r) -> (Line, (u32, u32)) {
    let (mut all, mut range) = (Line { scale: 3, shift: 4 }, (u32::MAX, 0));
    #[gpu]
    for i in 0..x.len() {
        if x[i] % 5 != 0 {
            all.extend_by(&Line { scale: x[i] | 1, shift: i as u32 });
        }
        range = widest(range, (x[i], x[i]));
    }
    (all, range)
});

shares!(a_scan_by_an_associative_operator(x: &[u32] = |r| r) -> Vec<u32> {
    let (mut so_far, mut out) = (Line { scale: 1, shift: 9 }, vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        so_far = so_far * Line { scale: x[i] | 1, shift: x[i] };
        out[i] = so_far.shift;
    }
    out
});

shares!(histograms_of_every_size(x: &[u32] = |r| r) -> (Vec<u32>, Vec<u32>, Vec<f32>, Vec<i32>) {
    let (mut one, mut many, mut sums, mut most) = (vec![3; 1], vec![1; 70_001], vec![0.5; 256], vec![-5; 10]);
    #[gpu]
    for i in 0..x.len() {
        let k = x[i] as usize;
        one[k >> 30] += 1;
        many[k % 70_001] += 2;
        sums[k & 255] += (k % 7) as f32;
        most[k % 10] = most[k % 10].max(x[i] as i32 % 1000 - 500);
    }
    (one, many, sums, most)
});

shares!(histograms_of_every_width(x: &[u32] = |r| r) -> (Vec<u8>, Vec<usize>, Vec<f64>, Vec<(i16, f32)>) {
    let (mut bytes, mut counts, mut sums, mut pairs) = (vec![0u8; 13], vec![0; 100], vec![0.0; 3], vec![(0i16, 1.0f32); 5000]);
    #[gpu]
    for &value in x {
        let k = value as usize;
        bytes[k % 13] = bytes[k % 13].wrapping_add(value as u8);
        counts[k % 100] += k;
        sums[k % 3] -= k as f64;
        pairs[k % 5000].0 -= 1;
        pairs[k % 5000].1 += 2.0;
    }
    (bytes, counts, sums, pairs)
});

shares!(column_sums(x: &[f32] = |r| (r % 9) as f32) -> Vec<f32> {
    let mut sums = vec![1.0; 33];
    #[gpu]
    for r in 0..x.len() / 33 {
        for c in 0..33 {
            sums[c] += x[r * 33 + c];
        }
    }
    sums
});

shares!(the_last_scatter_wins(x: &[u32] = |r| r) -> (Vec<(u32, u8)>, Vec<u8>) {
    let (mut pairs, mut bytes) = (vec![(0, 0); 501], vec![7; 1003]);
    #[gpu]
    for i in 0..x.len() {
        pairs[x[i] as usize % 501] = (i as u32, x[i] as u8);
        if i % 2 == 0 {
            bytes[x[i] as usize % 1003] = i as u8;
        }
    }
    (pairs, bytes)
});

shares!(scans_of_both_kinds(x: &[u32] = |r| r % 50) -> (Vec<u32>, Vec<f32>, Vec<u32>, u32) {
    let (mut sum, mut before, mut peak) = (10, 0.0, 3);
    let (mut inclusive, mut exclusive, mut peaks) = (x.to_vec(), vec![0.0; x.len()], vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        sum += inclusive[i];
        inclusive[i] = sum;
        exclusive[i] = before;
        before += x[i] as f32;
        peak = peak.max(x[i]);
        peaks[i] = peak;
    }
    (inclusive, exclusive, peaks, sum)
});

shares!(a_counter_that_numbers_the_gaps(x: &[u32] = |r| r % 4) -> (Vec<u32>, u32) {
    let (mut ids, mut next) = (x.to_vec(), 100);
    #[gpu]
    for i in 0..ids.len() {
        if ids[i] == 0 {
            ids[i] = next;
            next += 1;
        }
    }
    (ids, next)
});

shares!(a_compaction_by_hand(x: &[u32] = |r| r % 100) -> (Vec<u32>, usize) {
    let (mut kept, mut count) = (vec![0; x.len()], 0);
    #[gpu]
    for &value in x {
        if value > 60 {
            kept[count] = value;
            count += 1;
        }
    }
    (kept, count)
});

shares!(pushes_keep_their_order(x: &[u32] = |r| r % 100) -> (Vec<u8>, GpuVec<(usize, u32)>, Vec<u32>) {
    let (mut small, mut repeated, mut both) = (vec![1, 2], GpuVec::new(), Vec::new());
    #[gpu]
    for i in 0..x.len() {
        if x[i] < 30 {
            small.push(x[i] as u8);
        }
        for k in 0..x[i] % 3 {
            repeated.push((i, k));
        }
        both.push(x[i]);
        both.push(x[i] + 1);
    }
    (small, repeated, both)
});

shares!(a_search_stops_everything(x: &[u32] = |r| r % 700) -> (Option<usize>, u32, Vec<u32>, Vec<u32>) {
    let (mut found, mut sum, mut copy, mut odd) = (None, 0, vec![0; x.len()], Vec::new());
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        if x[i] == 13 {
            found = Some(i);
            break;
        }
        copy[i] = 1000 / (x[i] ^ 13);
        if x[i] % 2 == 1 {
            odd.push(x[i]);
        }
    }
    (found, sum, copy, odd)
});

shares!(a_search_through_a_grid(x: &[u32] = |r| r % 500) -> (usize, usize) {
    let mut at = (usize::MAX, 0);
    #[gpu]
    'rows: for r in 0..x.len() / 10 {
        for c in 0..10 {
            if x[r * 10 + c] == 7 {
                at = (r, c);
                break 'rows;
            }
        }
    }
    at
});

shares!(a_loop_fuses_with_the_scan_of_its_result(x: &[u32] = |r| r % 50) -> (Vec<u32>, u32) {
    let (mut doubled, mut sums, mut sum) = (vec![0; x.len()], vec![0; x.len()], 0);
    #[gpu]
    for i in 0..x.len() {
        doubled[i] = 2 * x[i];
    }
    #[gpu]
    for i in 0..x.len() {
        sum += doubled[i];
        sums[i] = sum;
    }
    (sums, sum)
});

#[twin]
#[gpu_use]
fn permuted(order: &[u32], values: &mut [u32]) {
    #[gpu(unsafe(unique(values)))]
    for i in 0..order.len() {
        let k = order[i] as usize;
        values[k] = values[k] * 3 + i as u32;
    }
}

#[device_test]
fn vouched_indices_may_be_read_and_written() {
    let order: Vec<u32> = (0..5003).map(|i| i * 77 % 5003).collect();
    let (mut got, mut want) = (order.clone(), order.clone());
    permuted(&order, &mut got);
    plain!(permuted(&order, &mut want));
    assert_eq!(got, want);
}

#[cfg(debug_assertions)]
#[device_test]
fn debug_builds_verify_what_is_vouched_for() {
    let panic = panic_of(|| permuted(&[0, 1, 2, 1], &mut [0; 3]));
    assert!(panic.message.contains("`unique`"), "{panic:?}");
}

#[twin]
#[gpu_use]
fn first_multiple(x: &[u32], divisors: &[u32]) -> Option<usize> {
    let mut found = None;
    #[gpu]
    for i in 0..x.len() {
        if x[i] % divisors[i] == 0 {
            found = Some(i);
            break;
        }
    }
    found
}

#[test]
fn only_iterations_before_a_break_can_panic() {
    under_every_schedule(|| {
        let (x, mut divisors) = (vec![7; 900], vec![2; 600]);
        (divisors[300], divisors[301]) = (7, 0);
        assert_twins!(first_multiple(&x, &divisors));
        divisors[299] = 0;
        assert_twins_panic!(first_multiple(&x, &divisors));
    });
}

#[twin]
#[gpu_use]
fn tally(x: &[u32], bins: usize) -> Vec<u8> {
    let mut counts = vec![0; bins];
    #[gpu]
    for i in 0..x.len() {
        counts[x[i] as usize] += 1;
    }
    counts
}

#[test]
fn a_histogram_panics_as_the_plain_loop_does() {
    assert_twins_panic!(tally(&random(1000, 1, |r| r % 100), 90));
    if cfg!(debug_assertions) {
        assert_twins_panic!(tally(&random(30_000, 1, |r| r % 100), 100));
    }
}

#[test]
fn private_bins_count_what_they_carry() {
    #[twin]
    #[gpu_use]
    fn run(x: &[(usize, i32)], bins: usize) -> Vec<i32> {
        let mut sums = vec![1; bins];
        #[gpu]
        for &(bin, amount) in x {
            sums[bin] += amount;
        }
        sums
    }
    // Each bin's terms cancel in turn, but a share of them may wrap.
    let terms =
        |len: usize, bins| (0..len).map(move |k| (k / 2 % bins, [1 << 30, -1 << 30][k % 2]));
    let most = emu::__private::target().unwrap().max_workgroup_bytes as usize / 8 - 90;
    let most = most.min(4000);
    for (len, bins) in [(40_000, 3), (40_000, 500), (1 << 21, most)] {
        let mut x: Vec<_> = terms(len, bins).collect();
        crate::transformations::assert_chosen("histograms in workgroup", || {
            assert_twins!(run(&x, bins))
        });
        if cfg!(debug_assertions) {
            x[1].1 = 1 << 30;
            assert_twins_panic!(run(&x, bins));
        }
    }
}

#[twin]
#[gpu_use]
fn running_total(x: &[f32]) -> Vec<f32> {
    let (mut sum, mut out) = (0.0, vec![0.0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
        out[i] = sum;
    }
    out
}

#[device_test]
fn a_float_scan_repeats_its_bits() {
    let x = random(200_000, 1, |r| r as f32 / 7e6);
    let (got, want) = (running_total(&x), plain!(running_total(&x)));
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= 1e-3 * want));
    assert_same(&got, &running_total(&x));
}

shares!(two_associative_calls_on_one_state(x: &[u32] = |r| r) -> (Line, Vec<u32>) {
    let (mut all, mut range, mut widths) = (Line { scale: 3, shift: 4 }, (9000, 9000), x.to_vec());
    #[gpu]
    for i in 0..x.len() {
        all = all * Line { scale: x[i] | 1, shift: 1 };
        if x[i] % 3 == 0 {
            all = all * Line { scale: 5, shift: x[i] };
        }
        range = widest(range, (x[i], x[i]));
        widths[i] = range.1 - range.0;
        range = widest(range, (x[i] / 2, 0));
    }
    (all, widths)
});

#[derive(Clone, Copy, Debug, GpuType)]
struct Counter {
    next: u32,
    largest: u32,
}

#[gpu_fn]
impl Counter {
    fn take(&mut self, count: u32) -> u32 {
        self.largest = self.largest.max(count);
        self.next += count;
        self.next - count
    }

    fn allot(&mut self, count: u32) -> u32 {
        self.take(count)
    }

    fn scramble(&mut self) {
        self.next = self.next % 1000 * 7 + 1;
    }
}

shares!(methods_change_what_they_are_lent(x: &[u32] = |r| r % 9) -> (Counter, Vec<Counter>) {
    let mut counter = Counter { next: 5, largest: 0 };
    let mut all = vec![counter; x.len()];
    let own = all.as_mut_slice();
    #[gpu]
    #[allow(clippy::needless_borrow)]
    for i in 0..x.len() {
        (&mut own[i]).take(counter.allot(x[i]) % 99);
        (&mut own[i]).scramble();
    }
    (counter, all)
});

#[twin]
#[gpu_use]
fn long_rows(mut x: Vec<u8>, stride: usize) -> u8 {
    #[gpu]
    for r in 0..x.len() / (1 << 20) {
        for c in 0..3000 {
            x[r * stride + c] = x[r * stride + c] / 2 + r as u8;
        }
    }
    #[gpu]
    for r in 0..x.len().div_ceil(1 << 22) {
        x[r * (1 << 22)] = x[r * (1 << 22)] / 2 + x[r * (1 << 22) + 1];
    }
    x[0] + x[stride] + x[1 << 22]
}

#[device_test]
fn long_strides_are_accepted() {
    assert_twins!(long_rows(vec![20; (1 << 22) + 2], 3001));
}

shares!(flags_set_by_lazy_operators(x: &[u32] = |r| r % 700) -> [bool; 4] {
    let (mut any, mut all, mut late, mut safe) = (false, true, false, false);
    #[gpu]
    for i in 0..x.len() {
        any = any || x[i] == 5 || (x[i] > 690 && i % 2 == 0);
        all = all && x[i] < 700;
        late = x[i] == 13 || late;
        safe = safe || 700 / (1 - i.min(1)) > 0;
    }
    [any, all, late, safe]
});

shares!(extremes_of_tuples(x: &[u32] = |r| r % 700) -> ((u32, usize), Option<u32>) {
    let (mut least, mut most) = ((u32::MAX, 0), None);
    #[gpu]
    for i in 0..x.len() {
        least = least.min((x[i], i));
        most = most.max(x[i].checked_sub(300));
    }
    (least, most)
});

#[twin]
#[gpu_use]
fn first_added_to_row(order: &[u32], width: usize) -> Vec<u32> {
    let mut m = vec![1; order.len() * width];
    #[gpu(unsafe(unique(m)))]
    for r in 0..order.len() {
        let first = order[r] as usize * width;
        for c in 1..width {
            m[first + c] += m[first];
        }
    }
    m
}

#[test]
fn a_unique_element_may_be_read_throughout_its_iteration() {
    for width in [8, 5000] {
        assert_twins!(first_added_to_row(&[1, 0], width));
    }
}
