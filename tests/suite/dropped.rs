//! Items that an adaptor makes only to drop them, which shows if making one panics.

#![allow(clippy::iter_skip_next, clippy::suspicious_map)]

use crate::support::*;

/// Asserts that `run` and `twin` end alike wherever the one zero among eight numbers is.
#[track_caller]
fn assert_make_the_same(run: fn(&[u32]) -> u32, twin: fn(&[u32]) -> u32) {
    for zero in 0..=8 {
        let x: Vec<u32> = (0..8).map(|at| if at == zero { 0 } else { at + 1 }).collect();
        let want = (zero, outcome(|| twin(&x)));
        assert_eq!((zero, on_device(|| outcome(|| run(&x))).0), want);
        assert_eq!((zero, on_threads(|| outcome(|| run(&x)))), want);
    }
}

/// Tests that the adaptors make the items that std's do, in a marked loop's header and inside one.
macro_rules! makes {
    ($($name:ident: $item:pat = [$($adaptors:tt)*] => $value:expr;)*) => {$(
        #[device_test]
        fn $name() {
            #[twin]
            #[gpu_use]
            fn header(x: &[u32]) -> u32 {
                let mut sum = 0;
                #[gpu]
                for $item in x.iter().map(|v| 100 / v)$($adaptors)* {
                    sum += $value;
                }
                sum
            }

            #[twin]
            #[gpu_use]
            fn inside(x: &[u32]) -> u32 {
                let mut out = [0];
                #[gpu]
                for own in &mut out {
                    *own = x.iter().map(|v| 100 / v)$($adaptors)*.map(|$item| $value).sum();
                }
                out[0]
            }

            assert_make_the_same(header, plain!(header));
            assert_make_the_same(inside, plain!(inside));
        }
    )*};
}

makes! {
    take_then_rev: v = [.take(3).rev()] => v;
    take_nothing_then_rev: v = [.take(0).rev()] => v;
    step_by_then_rev: v = [.step_by(3).rev().take(2)] => v;
    skip_then_rev: v = [.skip(3).rev().step_by(3)] => v;
    rev_twice: v = [.skip(2).take(3).rev().rev()] => v;
    zip_then_rev: (v, k) = [.zip(0..3u32).rev()] => v * k;
    zip_twice_then_rev: ((v, j), k) = [.zip(0..3u32).zip(1..4u32).rev()] => v * j + k;
    zip_twice_shorter_then_rev: ((v, j), k) = [.zip(0..3u32).zip(1..3u32).rev()] => v * j + k;
    zip_then_skip: (v, k) = [.zip(0..6u32).skip(4)] => v * k;
    zip_then_step_by: (v, k) = [.zip(0..6u32).step_by(4)] => v * k;
    skip_then_zip: (v, k) = [.skip(2).zip(0..3u32)] => v * k;
    step_by_then_zip: (v, k) = [.step_by(7).zip(0..9u32)] => v * k;
    skip_then_take: v = [.skip(2).take(3)] => v;
    step_by_then_take: v = [.step_by(3).take(2)] => v;
    step_by_then_take_more: v = [.step_by(3).take(4)] => v;
    skip_then_take_while: v = [.skip(2).take_while(|v| *v > 20)] => v;
}

panics!(the_other_side_of_a_zip_skips, |x, i| {
    (0..i as u32).zip(x.iter().map(|v| 100 / v).skip(6)).map(|(k, v)| k * v).sum::<u32>()
});

panics!(nth_follows_zip, |x, i| {
    x.iter().map(|v| 100 / v).zip(x).nth(6 + i).map_or(1, |(a, b)| a + b)
});

panics!(a_named_iterator_skips, |x, i| {
    let mut it = x.iter().map(|v| 100 / v).skip(2).take(2);
    it.any(|v| v == i as u32) as u32 + it.sum::<u32>()
});

#[cfg(debug_assertions)]
#[test]
fn a_range_with_no_end_overflows_inside_std() {
    define_run!(|x, i| { (250u8..).nth(x[i] as usize).unwrap() as u32 });
    assert_twins_panic!(run(&NUMBERS));
}

panics!(skipped_items_panic, |x, i| {
    x[1..4].iter().map(|v| 100 / v).skip(1).sum::<u32>() + x[i]
});

panics!(items_that_are_stepped_over_panic, |x, i| {
    x.iter().map(|v| 100 / v).step_by(2).enumerate().take(i).map(|(k, v)| k as u32 * v).sum::<u32>()
});

panics!(items_before_the_nth_panic, |x, i| { x.iter().map(|v| 100 / v).nth(6 + i).unwrap_or(1) });

panics!(counted_items_panic, |x, i| { x[..i].iter().map(|v| 100 / v).count() as u32 });

panics!(a_lone_item_s_key_panics, |x, i| { *x[i..=i].iter().min_by_key(|v| 100 / **v).unwrap() });

each!(items_that_std_never_asks_for_do_not_panic, NUMBERS, |x: u32, i| -> [u32; 3] {
    let shares = |from: usize, to: usize| x[from..to].iter().map(|v| 100 / v);
    [
        shares(2, 8).step_by(2).take(2).sum(),
        shares(1, 2).skip(1).take(i).sum(),
        shares(2, 8).nth(2).unwrap(),
    ]
});

#[test]
fn chains_panic_for_what_they_drop() {
    #[twin]
    #[gpu_use]
    fn skipped(x: &[u32]) -> u32 {
        gpu!(x.iter().map(|v| 100 / v).skip(1).sum())
    }

    #[twin]
    #[gpu_use]
    fn least(x: &[u32]) -> Option<u32> {
        gpu!(x.iter().copied().min_by_key(|v| 100 / v))
    }

    #[twin]
    #[gpu_use]
    fn most(x: &[u32]) -> Option<u32> {
        gpu!(x.iter().max_by_key(|v| 100 / **v)).copied()
    }

    assert_twins!(skipped(&[1, 2, 3]));
    assert_twins_panic!(skipped(&[0, 2, 3]));
    assert_twins_panic!(least(&[0]));
    assert_twins_panic!(most(&[0]));
}
