//! Named iterators and ranges, which searches and loops advance.

use crate::support::*;

each!(searches_advance_an_iterator, NUMBERS, |x: u32, i| -> [u32; 4] {
    let mut it = x[i..].iter();
    let zero = it.position(|v| *v == 0).unwrap_or(9) as u32;
    let (left, second) = (it.len() as u32, it.nth(1).copied().unwrap_or(1));
    let mut odd = x.iter().enumerate().filter(|(_, v)| **v % 2 == 1);
    let _ = odd.any(|(k, _)| k >= i);
    [zero + 10 * left, second, it.sum(), odd.map(|(k, _)| k as u32).sum()]
});

each!(searches_advance_a_range, NUMBERS, |x: u32, i| -> [u32; 4] {
    let (mut open, mut closed, mut endless) = (0..x[i], 250..=u8::MAX, x[i]..);
    let _ = (open.find(|v| *v == 5), closed.all(|v| v - 250 != i as u8), endless.nth(i));
    [open.start, open.sum(), closed.count() as u32, endless.nth(1).unwrap()]
});

each!(adaptors_advance_what_they_borrow, NUMBERS, |x: u32, i| -> [u32; 3] {
    let mut it = x.iter().copied();
    let head = (&mut it).take(i).sum();
    [head, (&mut it).take_while(|v| *v > 0).sum(), it.sum()]
});

each!(a_loop_advances_what_it_borrows, NUMBERS, |x: u32, i| -> u32 {
    let mut it = x[i..].iter();
    for v in &mut it {
        if *v == 0 {
            break;
        }
    }
    it.sum()
});

on_host!(an_iterator_that_counts_is_advanced_on_the_host, "advances", |x, i| {
    let mut it = x.iter().filter(|v| **v > 0).take(4);
    let _ = it.any(|v| *v == x[i]);
    it.sum::<u32>()
});

on_host!(an_iterator_in_a_tuple_is_advanced_on_the_host, "advances", |x, i| {
    let mut both = (x.iter(), 1);
    let _ = both.0.any(|v| *v == x[i]);
    both.0.sum::<u32>() + both.1
});
