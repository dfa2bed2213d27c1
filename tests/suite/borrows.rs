//! The host's borrows around loops.

use crate::lengths::{Bag, Series};
use crate::support::*;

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
