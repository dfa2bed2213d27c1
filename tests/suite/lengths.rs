//! Lengths that the host asks for between loops and in their headers.

use crate::support::*;
use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

#[derive(Debug, GpuData)]
pub struct Bag {
    pub count: usize,
    pub items: Vec<u32>,
}

impl Bag {
    pub fn new() -> Bag {
        Bag { count: 0, items: vec![3, 0, 1, 0, 5] }
    }

    fn len(&self) -> usize {
        self.items.iter().filter(|item| **item > 0).count()
    }
}

#[gpu_fn]
impl Bag {
    pub fn tally(&mut self) {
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

#[derive(Debug)]
pub struct Config {
    pub steps: u32,
}

#[derive(Debug)]
pub struct Series {
    name: String,
    config: Config,
    pub data: Vec<u32>,
}

impl Series {
    pub fn new() -> Series {
        Series { name: "odd".into(), config: Config { steps: 3 }, data: vec![1; 1000] }
    }

    fn len(&self) -> usize {
        self.data.len() - self.name.len()
    }

    pub fn config(&self) -> &Config {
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

pub struct Columns {
    pub ids: Vec<u32>,
    pub values: Vec<u32>,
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
