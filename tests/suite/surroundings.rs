//! The host code around loops keeps its order and its meaning, also when something panics.

use crate::support::*;
use emu::__private::{Settings, device_with};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::swap;
use std::ops::{Index, IndexMut};
use std::sync::Mutex;

/// Asserts that `function(&mut state, arguments)` ends as its twin does, and leaves the same state.
macro_rules! assert_same_aftermath {
    ($function:ident(&mut $state:expr $(, $argument:expr)*)) => {{
        let (mut got, mut want) = ($state, $state);
        let (ending, _) = on_device(|| outcome(|| $function(&mut got $(, $argument)*)));
        assert_same(&ending, &outcome(|| plain!($function(&mut want $(, $argument)*))));
        assert_same(&got, &want);
    }};
}

#[twin]
#[gpu_use]
fn swapped_back<'a>(mut a: &'a mut Vec<u32>, mut b: &'a mut Vec<u32>, steps: u32) {
    for _ in 0..steps {
        #[gpu]
        for i in 0..a.len() {
            b[i] = a[i] + 1;
        }
        swap(&mut a, &mut b);
    }
    if steps % 2 == 1 {
        swap(a, b);
    }
}

#[twin]
#[gpu_use]
fn swapped_in_turn<'a>(mut a: &'a mut Vec<u32>, mut b: &'a mut Vec<u32>, steps: u32) {
    for step in 0..steps {
        #[gpu]
        for i in 0..a.len() {
            b[i] = a[i] + 1;
        }
        if step == 0 {
            swap(&mut a, &mut b);
        } else {
            swap(a, b);
        }
    }
}

#[test]
fn swapping_references_is_not_swapping_their_vectors() {
    type Steps = for<'a> fn(&'a mut Vec<u32>, &'a mut Vec<u32>, u32);
    let after = |run: Steps, steps| {
        let (mut a, mut b) = (vec![1, 2, 3], vec![0; 3]);
        on_device(|| run(&mut a, &mut b, steps));
        (a, b)
    };
    for steps in 1..5 {
        let want = after(plain!(swapped_back), steps);
        assert_eq!(after(swapped_back, steps), want);
        let want = after(plain!(swapped_in_turn), steps);
        assert_eq!(after(swapped_in_turn, steps), want);
    }
}

#[twin]
#[gpu_use]
fn double_then_push(x: &mut [u32], out: &mut GpuVec<u32>) {
    #[gpu]
    for i in 0..x.len() {
        x[i] *= 2;
    }
    #[gpu]
    for i in 0..x.len() {
        out.push(100 / x[i]);
    }
}

#[test]
fn a_failed_push_keeps_what_an_earlier_loop_wrote() {
    assert_same_aftermath!(double_then_push(&mut [1, 0, 2], &mut GpuVec::new()));
}

#[twin]
#[gpu_use]
fn unread_quotients(a: &mut GpuVec<u32>, x: &[u32]) {
    let mut t = GpuVec::filled(0u32, x.len());
    #[gpu]
    for i in 0..a.len() {
        a[i] = 1;
    }
    #[gpu]
    for i in 0..x.len() {
        t[i] = 100 / x[i];
    }
}

#[test]
fn a_last_loop_whose_output_is_unused_still_panics() {
    assert_same_aftermath!(unread_quotients(&mut GpuVec::filled(0, 4), &[1, 0, 1]));
}

fn take(at: &mut usize, count: usize) -> usize {
    *at += count;
    *at
}

struct Cursor {
    pos: usize,
}

impl Cursor {
    fn advance(&mut self, count: usize) -> usize {
        take(&mut self.pos, count)
    }
}

#[twin]
#[gpu_use]
fn moving_bounds(cursor: &mut Cursor, rows: &[[usize; 8]]) -> [Vec<usize>; 3] {
    let (mut a, mut b, mut c, mut at) = (vec![0; 8], vec![0; 8], vec![0; 8], 1);
    #[gpu]
    for i in at..take(&mut at, 2) {
        a[i] = i;
    }
    #[gpu]
    for i in cursor.pos..cursor.advance(3) {
        b[i] = i;
    }
    #[gpu]
    for (i, v) in rows[at][at..][..take(&mut at, 1)].iter().enumerate() {
        c[i] = *v;
    }
    [a, b, c]
}

#[test]
fn a_header_s_operands_are_evaluated_in_order() {
    let rows: [[usize; 8]; 5] = std::array::from_fn(|r| std::array::from_fn(|c| r * 8 + c));
    assert_twins!(moving_bounds(&mut Cursor { pos: 2 }, &rows));
}

#[twin]
#[gpu_use]
fn moving_starts(mut at: usize) -> (usize, usize) {
    #[gpu]
    let first = (0..at).fold(take(&mut at, 4), |sum, i| sum + i);
    #[gpu]
    let second = (0..take(&mut at, 4)).fold(at, |sum, i| sum + i);
    (first, second)
}

#[test]
fn a_fold_s_start_is_evaluated_after_its_source() {
    assert_twins!(moving_starts(3));
}

#[derive(Debug, GpuData)]
struct Bag {
    count: usize,
    items: Vec<u32>,
}

impl Bag {
    fn new() -> Bag {
        Bag { count: 0, items: vec![3, 0, 1, 0, 5] }
    }

    fn len(&self) -> usize {
        self.items.iter().filter(|item| **item > 0).count()
    }
}

#[gpu_fn]
impl Bag {
    fn tally(&mut self) {
        self.count += 1;
    }
}

#[gpu_fn]
impl Index<usize> for Bag {
    type Output = u32;

    fn index(&self, at: usize) -> &u32 {
        &self.items[at]
    }
}

#[gpu_fn]
impl IndexMut<usize> for Bag {
    fn index_mut(&mut self, at: usize) -> &mut u32 {
        &mut self.items[at]
    }
}

#[twin]
#[gpu_use]
fn sized_by_a_count(bag: &mut Bag, n: usize) -> Vec<u32> {
    #[gpu]
    for i in 0..n {
        if bag[i] > 0 {
            bag.tally();
        }
    }
    let mut t = vec![0u32; bag.count];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    t
}

#[twin]
#[gpu_use]
fn sized_by_own_len(bag: &mut Bag, n: usize) -> Vec<u32> {
    #[gpu]
    for i in 0..n {
        bag[i] += 1;
    }
    let mut t = vec![0u32; bag.len()];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    t
}

#[twin]
#[gpu_use]
fn sized_by_the_owner(bag: &mut Bag, n: usize) -> Vec<u32> {
    #[gpu]
    for i in 0..n {
        bag.items[i] += 1;
    }
    let mut t = vec![0u32; bag.len()];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    t
}

#[test]
fn a_length_sees_what_the_loop_before_it_counted() {
    assert_twins!(sized_by_a_count(&mut Bag::new(), 5));
}

#[test]
fn a_len_of_the_user_s_sees_what_the_loop_before_it_wrote() {
    assert_twins!(sized_by_own_len(&mut Bag::new(), 5));
    assert_twins!(sized_by_the_owner(&mut Bag::new(), 5));
}

#[twin]
#[gpu_use]
fn risky_lengths(x: &mut [u32], parts: usize, y: &[u32]) -> (Vec<u32>, Vec<usize>) {
    #[gpu]
    for i in 0..x.len() {
        x[i] += 1;
    }
    let mut t = vec![0u32; 8 / parts];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    #[gpu]
    for i in 0..x.len() {
        x[i] += 1;
    }
    #[gpu]
    let u: Vec<usize> = (0..y.len() - 1).collect();
    (t, u)
}

#[test]
fn a_length_that_panics_does_so_after_the_loop_before_it() {
    assert_same_aftermath!(risky_lengths(&mut [1, 2], 0, &[1]));
    if cfg!(debug_assertions) {
        assert_same_aftermath!(risky_lengths(&mut [1, 2], 2, &[]));
    }
}

#[twin]
#[gpu_use]
fn usual_lengths(x: &mut [u32], bag: &mut Bag, w: usize, h: usize) -> [Vec<u32>; 4] {
    #[gpu]
    for i in 0..bag.count - 1 {
        (x[i], bag.items[i]) = (1, 2);
    }
    let mut a = vec![0; x.len()];
    let mut b = vec![0; w * h];
    let mut c = vec![0; bag.count - 1];
    let mut d = vec![0; (w * h).div_ceil(2) * 4 / 2];
    #[gpu]
    for i in 0..x.len() {
        (a[i], b[i], c[i], d[i]) = (x[i], 2, 3, 4);
    }
    [a, b, c, d]
}

#[test]
fn usual_lengths_keep_loops_fused() {
    let stats =
        assert_twins!(usual_lengths(&mut [0; 4], &mut Bag { count: 5, ..Bag::new() }, 2, 2));
    assert_eq!(stats.dispatches, 1);
}

const HUGE: usize = (1 << 20) + 4;

#[gpu_use]
fn number_planes(passes: &mut [u32], out: &mut [[u32; HUGE]]) {
    #[gpu]
    for i in 0..passes.len() {
        passes[i] += 1;
    }
    #[gpu]
    for p in 0..out.len() {
        for i in 0..HUGE {
            out[p][i] = i as u32;
        }
    }
}

#[test]
fn elements_that_could_not_come_back_are_refused_beforehand() {
    let (mut passes, mut out) = ([0], vec![0; 2 * HUGE]);
    let device = device_with(Settings::default(), false);
    let ((), stats) =
        device.install(|| emu::measure(|| number_planes(&mut passes, out.as_chunks_mut().0)));
    assert_eq!((passes, stats.dispatches), ([1], 0));
    assert!(out.iter().enumerate().all(|(at, v)| *v as usize == at % HUGE));
}

#[gpu_use]
fn dot(x: &[u32], shared: &GpuVec<u32>) -> u32 {
    gpu!((0..x.len()).map(|i| x[i] * shared[i]).sum())
}

#[test]
fn two_devices_read_one_vector_at_once() {
    let (x, shared) = (vec![2; 1 << 16], GpuVec::from(vec![3; 1 << 16]));
    std::thread::scope(|scope| {
        for device in [(); 2].map(|()| device_with(Settings::default(), true)) {
            let check = |_| assert_eq!(dot(&x, &shared), 6 << 16);
            scope.spawn(move || device.install(|| (0..300).for_each(check)));
        }
    });
}

#[twin]
#[gpu_use]
fn halves_then_whole(mut x: Vec<u32>) -> Vec<u32> {
    let (lo, hi) = x.split_at_mut(2);
    #[gpu]
    for i in 0..2 {
        lo[i] += hi[i];
    }
    #[gpu]
    for i in 0..x.len() {
        x[i] *= 2;
    }
    x
}

#[twin]
#[gpu_use]
fn read_then_overwritten(mut a: Vec<u32>, mut b: Vec<u32>) -> [Vec<u32>; 2] {
    let old = &a;
    #[gpu]
    for i in 0..b.len() {
        b[i] += old[i];
    }
    #[gpu]
    for i in 0..a.len() {
        a[i] += 1;
    }
    let at = |i: usize| a[i];
    #[gpu]
    for i in 0..b.len() {
        b[i] += at(i);
    }
    #[gpu]
    for i in 0..a.len() {
        a[i] += 1;
    }
    [a, b]
}

#[twin]
#[gpu_use]
fn sized_by_the_lender(x: &mut [u32]) -> Vec<u32> {
    let front = &mut x[..2];
    #[gpu]
    for i in 0..2 {
        front[i] += 1;
    }
    let mut t = vec![0u32; x.len()];
    #[gpu]
    for i in 0..t.len() {
        t[i] = 1;
    }
    t
}

#[test]
fn a_loop_may_use_what_the_loop_before_it_borrowed() {
    assert_twins!(halves_then_whole(vec![1, 2, 3, 4]));
    assert_twins!(read_then_overwritten(vec![1, 2], vec![10, 20]));
    assert_twins!(sized_by_the_lender(&mut [1, 2, 3]));
}

#[twin]
#[gpu_use]
fn copies_and_neighbours(bag: &mut Bag, a: &mut [u32], b: &[u32]) -> Vec<u32> {
    let pivot = a[0];
    let half = a.len() as u32 / 2;
    let (count, old) = (&bag.count, &b[..]);
    let mut t = vec![0; a.len()];
    #[gpu]
    for i in 0..t.len() {
        t[i] = pivot + half + old[i] + *count as u32;
    }
    #[gpu]
    for i in 0..a.len() {
        (a[i], bag.items[i]) = (t[i], b[i]);
    }
    a.to_vec()
}

#[test]
fn values_that_cannot_clash_keep_loops_fused() {
    let stats = assert_twins!(copies_and_neighbours(&mut Bag::new(), &mut [1, 2], &[3, 4]));
    assert_eq!(stats.dispatches, 1);
}

#[derive(Debug)]
struct Config {
    steps: u32,
}

#[derive(Debug)]
struct Series {
    name: String,
    config: Config,
    data: Vec<u32>,
}

impl Series {
    fn new() -> Series {
        Series { name: "odd".into(), config: Config { steps: 3 }, data: vec![1; 1000] }
    }

    fn len(&self) -> usize {
        self.data.len() - self.name.len()
    }

    fn config(&self) -> &Config {
        &self.config
    }
}

#[twin]
#[gpu_use]
fn counted_by_strangers(mut s: Series, names: Vec<String>, queue: &VecDeque<u8>) -> Series {
    #[gpu]
    for i in 0..s.len() {
        s.data[i] *= 2;
    }
    #[gpu]
    for i in 0..names.len() {
        s.data[i] += 1;
    }
    #[gpu]
    for v in s.data.iter_mut().take(s.name.len() + queue.len()) {
        *v += 10;
    }
    s
}

#[test]
fn a_bound_may_be_the_length_of_anything() {
    assert_twins!(counted_by_strangers(Series::new(), vec![String::new(); 2], &[1, 2].into()));
}

#[twin]
#[gpu_use]
fn counted_by_neighbours(s: &mut Series, text: &str, out: &mut [u32]) -> u32 {
    for _ in 0..3 {
        #[gpu]
        for i in 0..s.data.len() - 1 {
            out[i] ^= 1;
        }
        #[gpu]
        for i in 0..text.len() - 1 {
            s.data[i] ^= out[i];
        }
        #[gpu]
        for i in 0..s.data.len() - 1 {
            out[i] |= 2;
        }
    }
    out[0] + s.data[0]
}

#[test]
fn such_a_length_costs_no_transfer_or_fusion() {
    let text = "a".repeat(1000);
    let stats = assert_twins!(counted_by_neighbours(&mut Series::new(), &text, &mut [0; 1000]));
    assert!(stats.dispatches == 3 && stats.bytes_uploaded <= 8000, "{stats:?}");
}

#[twin]
#[gpu_use]
fn grown_in_a_branch(mut v: Vec<u32>, again: bool) -> Vec<u32> {
    let s = &mut v[..];
    #[gpu]
    for i in 0..s.len() {
        s[i] += 1;
    }
    if again {
        #[gpu]
        for i in 0..s.len() {
            s[i] *= 2;
        }
        v.push(0);
    }
    v
}

#[twin]
#[gpu_use]
fn configured(mut s: Series) -> Series {
    let config = s.config();
    for _ in 0..config.steps {
        #[gpu]
        for i in 0..s.data.len() {
            s.data[i] += 1;
        }
    }
    s
}

#[twin]
#[gpu_use]
fn configured_otherwise(mut s: Series) -> Series {
    let config = s.config();
    for step in (0..config.steps.min(s.data.len() as u32)).rev() {
        #[gpu]
        for i in 0..s.data.len() {
            s.data[i] += step;
        }
    }
    let config = s.config();
    if config.steps > 0 {
        for _ in 0..2 {
            #[gpu]
            for i in 0..s.data.len() {
                s.data[i] *= 2;
            }
        }
    }
    s
}

#[test]
fn a_borrow_may_end_inside_a_statement_with_loops() {
    assert_twins!(grown_in_a_branch(vec![1, 2], true));
    assert_eq!(assert_twins!(configured(Series::new())).bytes_uploaded, 4000);
    assert_eq!(assert_twins!(configured_otherwise(Series::new())).bytes_uploaded, 8000);
}

#[gpu_fn]
impl Bag {
    fn weigh(&self, at: usize, by: u32) -> u32 {
        self.items[at] * by
    }
}

struct Shop {
    bag: Bag,
    prices: Vec<u32>,
}

#[twin]
#[gpu_use]
fn weighed(shop: &mut Shop) -> (Vec<u32>, usize) {
    for by in &shop.bag.items {
        #[gpu]
        for i in 0..shop.prices.len() {
            shop.prices[i] += shop.bag.weigh(i, *by);
        }
    }
    let some = &shop.bag.items[..2];
    for by in some {
        #[gpu]
        for i in 0..shop.prices.len() {
            shop.prices[i] += shop.bag.weigh(i, *by);
        }
    }
    let first = &shop.bag.items[0];
    #[gpu]
    for i in 0..shop.prices.len() {
        shop.prices[i] += shop.bag.weigh(i, *first);
    }
    #[gpu]
    for _ in 0..3 {
        shop.bag.tally();
    }
    (shop.prices.clone(), shop.bag.count)
}

#[twin]
#[gpu_use]
fn weighed_in_closures() -> (u32, u32, usize) {
    let mut bag = Bag::new();
    let mut count = || {
        #[gpu]
        for _ in 0..3 {
            bag.tally();
        }
    };
    count();
    count();
    let total = |by: u32| {
        let mut sum = 0;
        #[gpu]
        for i in 0..5 {
            sum += bag.weigh(i, by);
        }
        sum
    };
    (total(1), total(2), bag.count)
}

#[test]
fn a_helper_may_read_a_receiver_that_the_host_shares() {
    assert_twins!(weighed(&mut Shop { bag: Bag::new(), prices: vec![1; 5] }));
    assert_twins!(weighed_in_closures());
}

#[twin]
#[gpu_use]
fn cleared(mut out: Vec<Option<u32>>, keep: Option<u32>) -> Vec<Option<u32>> {
    match keep {
        Some(_) => {}
        None =>
        {
            #[gpu]
            for i in 0..out.len() {
                out[i] = None;
            }
        }
    }
    out
}

#[test]
fn none_in_a_host_pattern_is_no_variable() {
    assert_twins!(cleared(vec![Some(1); 3], None));
    let keep = (None::<u32>, 2);
    let job = gpu_async!(move || {
        let mut out = vec![Some(1u32); 3];
        if let (None, n) = keep {
            #[gpu]
            for i in 0..n {
                out[i] = None;
            }
        }
        out
    });
    assert_eq!(block_on(job), [None, None, Some(1)]);
}

#[twin]
#[gpu_use]
fn twice_as_long(w: &[u32]) -> Vec<u32> {
    let mut w = vec![0u32; w.len() * 2];
    #[gpu]
    for i in 0..w.len() {
        w[i] = i as u32;
    }
    w
}

#[test]
fn a_filled_vector_may_shadow_the_one_that_sizes_it() {
    assert_eq!(assert_twins!(twice_as_long(&[7; 100])).bytes_uploaded, 0);
}

#[twin]
#[gpu_use]
fn locked_in_many_ways() -> Option<Bag> {
    let lock = Mutex::new(Bag { count: 1, ..Bag::new() });
    if let Ok(mut g) = lock.lock() {
        #[gpu]
        for i in 0..g.items.len() {
            g.items[i] += g.count as u32;
        }
    }
    match lock.lock() {
        Ok(mut g) =>
        {
            #[gpu]
            for i in 0..g.items.len() {
                g.items[i] += g.count as u32;
            }
        }
        Err(_) => unreachable!("nothing has panicked"),
    }
    let mut g = match lock.lock() {
        Ok(g) => g,
        Err(poisoned) => poisoned.into_inner(),
    };
    #[gpu]
    for i in 0..g.items.len() {
        g.items[i] += g.count as u32;
    }
    drop(g);
    let cell = RefCell::new(lock.into_inner().ok()?);
    let Ok(mut g) = cell.try_borrow_mut() else { return None };
    #[gpu]
    for i in 0..g.items.len() {
        g.items[i] += g.count as u32;
    }
    drop(g);
    let mut g = cell.try_borrow_mut().map_err(drop).ok()?;
    #[gpu]
    for i in 0..g.items.len() {
        g.items[i] += g.count as u32;
    }
    drop(g);
    Some(cell.into_inner())
}

#[test]
fn a_lock_s_guard_may_be_bound_in_any_usual_way() {
    assert_twins!(locked_in_many_ways());
}

#[twin]
#[gpu_use]
fn stepped_behind_a_lock(lock: Mutex<Series>) -> Series {
    if let Ok(mut g) = lock.lock() {
        for _ in 0..3 {
            #[gpu]
            for i in 0..g.data.len() {
                g.data[i] += 1;
            }
        }
    }
    lock.into_inner().unwrap()
}

#[test]
fn a_lone_field_behind_a_lock_stays_on_the_device() {
    assert_eq!(assert_twins!(stepped_behind_a_lock(Series::new().into())).bytes_uploaded, 4000);
}

#[derive(GpuData)]
struct Cells {
    values: Vec<u32>,
}

#[gpu_fn]
impl Cells {
    fn len(&self) -> usize {
        self.values.len()
    }
}

#[test]
fn a_container_s_length_keeps_it_on_the_device_in_a_host_loop() {
    #[gpu_use]
    fn raise(cells: &mut Cells) {
        for _ in 0..5 {
            #[gpu]
            for i in 0..cells.len() {
                cells.values[i] += 1;
            }
        }
    }
    let mut cells = Cells { values: vec![0; 1000] };
    let stats = on_device(|| raise(&mut cells)).1;
    assert_eq!((cells.values, stats.bytes_downloaded), (vec![5; 1000], 4000));
}

fn ramp(start: &mut u32, len: usize) -> Vec<u32> {
    (*start..).take(len).collect()
}

#[twin]
#[gpu_use]
fn from_a_call(len: usize) -> (Vec<u32>, u32) {
    let x = ramp(&mut 1, len);
    let mut a = vec![0; len];
    #[gpu]
    for i in 0..len {
        a[i] = x[i] * 2;
    }
    let mut b = vec![0; len];
    #[gpu]
    for i in 0..len {
        b[i] = a[i] + 1;
    }
    let mean = gpu!(x.iter().sum::<u32>()) / len as u32;
    (b, gpu!(x.iter().map(|own| own.abs_diff(mean)).sum::<u32>()) / len as u32)
}

#[test]
fn a_call_s_result_does_not_borrow_the_numbers_that_it_got() {
    let stats = assert_twins!(from_a_call(1000));
    assert!(stats.bytes_uploaded < 5000 && stats.bytes_downloaded < 5000, "{stats:?}");
}

struct Columns {
    ids: Vec<u32>,
    values: Vec<u32>,
}

#[test]
fn lengths_in_several_headers_move_no_data() {
    #[gpu_use]
    fn raise(cells: &mut Cells) -> Vec<u32> {
        #[gpu]
        for i in 0..cells.len() {
            cells.values[i] += 1;
        }
        #[gpu]
        for i in 0..cells.len() {
            cells.values[i] *= 2;
        }
        let mut own = Columns { ids: vec![0; 1000], values: vec![0; 1000] };
        for _ in 0..5 {
            #[gpu]
            for i in 0..own.ids.len() {
                own.values[i] += 1;
            }
        }
        own.values
    }
    let (values, stats) = on_device(|| raise(&mut Cells { values: vec![0; 1000] }));
    assert_eq!((values, stats.bytes_downloaded), (vec![5; 1000], 8000));
}

#[test]
fn a_chain_may_use_two_fields_behind_a_lock() {
    #[gpu_use]
    fn add(lock: &std::sync::Mutex<Columns>) {
        let mut own = lock.lock().unwrap();
        gpu!((0..2).for_each(|i| own.values[i] += own.ids[i]));
    }
    let lock = std::sync::Mutex::new(Columns { ids: vec![1, 2], values: vec![3, 4] });
    dispatching(|| add(&lock));
    assert_eq!(lock.into_inner().unwrap().values, [4, 6]);
}
