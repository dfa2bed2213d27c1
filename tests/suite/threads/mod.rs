//! Loops on the host's threads. Every comparison with a twin runs there too.

use crate::support::*;
use emu::__private::sharing_eagerly;
use std::cell::RefCell;
use std::rc::Rc;
use totals::highest;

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

mod launches;
mod nests;
mod totals;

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
