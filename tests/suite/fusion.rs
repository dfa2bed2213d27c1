//! Adjacent loops, and sums.

use crate::support::*;

#[twin]
#[gpu_use]
fn squared_distance(x: &[f32], y: &[f32]) -> f32 {
    let mut difference = vec![0.0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        difference[i] = x[i] - y[i];
    }
    let mut sum = 1.0;
    #[gpu]
    for i in 0..difference.len() {
        sum += difference[i] * difference[i];
    }
    sum
}

#[test]
fn two_loops_fuse_and_their_temporary_is_never_made() {
    for len in LENGTHS {
        let (x, y) = (whole_floats(len, 1), whole_floats(len, 2));
        let (stats, seen) = emu::__private::dispatches(|| assert_twins!(squared_distance(&x, &y)));
        // A long sum takes a second kernel to add up the workgroups' totals.
        assert_eq!(stats.dispatches, u64::from(len > 0) + u64::from(len > 100_000));
        assert!(
            stats.bytes_uploaded <= 8 * len as u64 + 4 && stats.bytes_downloaded <= 4,
            "{stats:?}"
        );
        assert!(seen.iter().all(|dispatch| !dispatch.wgsl.contains("difference_b")));
    }
}

#[twin]
#[gpu_use]
fn scale_and_total(x: &mut GpuVec<f32>, total: &mut GpuVec<f32>) {
    #[gpu]
    for i in 0..x.len() {
        x[i] *= 0.5;
    }
    #[gpu]
    for i in 0..x.len() {
        total[0] += x[i] * x[i];
    }
}

#[test]
fn a_sum_into_a_gpu_vec_has_the_same_bits_on_every_run() {
    let x = random(1_000_003, 1, |r| r as f32 / 1e6);
    let run = || {
        let (mut x, mut total) = (GpuVec::from_slice(&x), GpuVec::filled(3.0, 1));
        let (_, stats) = on_device(|| scale_and_total(&mut x, &mut total));
        assert_eq!((stats.dispatches, stats.bytes_downloaded), (2, 0));
        (x.into_vec(), total[0])
    };
    let (scaled, first) = run();
    let (mut want, mut unused) = (GpuVec::from_slice(&x), GpuVec::filled(3.0, 1));
    plain!(scale_and_total(&mut want, &mut unused));
    assert_same(&scaled, &want.into_vec());
    let exact = 3.0 + scaled.iter().map(|x| f64::from(x * x)).sum::<f64>();
    assert!((f64::from(first) - exact).abs() < 1e-6 * exact, "{first} against {exact}");
    (0..5).for_each(|_| assert_eq!(run().1.to_bits(), first.to_bits()));
}

#[twin]
#[gpu_use]
fn reversed_sums(x: &[i32]) -> (Vec<i32>, Vec<i32>) {
    let (n, mut t, mut out) = (x.len(), x.to_vec(), x.to_vec());
    let mut sum = 0;
    #[gpu]
    for i in 0..n {
        t[i] = x[i] ^ 5;
    }
    #[gpu]
    for i in 0..n {
        out[i] = t[n - 1 - i];
        sum ^= out[i];
    }
    #[gpu]
    for i in 0..n {
        t[i] = sum;
    }
    (t, out)
}

#[test]
fn loops_that_depend_on_each_other_stay_apart() {
    assert_eq!(assert_twins!(reversed_sums(&random(999, 1, |r| r as i32))).dispatches, 3);
}

#[twin]
#[gpu_use]
fn statistics(x: &[i32]) -> (i64, i32, i32, u32, bool) {
    let (mut sum, mut least, mut down, mut odd, mut has_zero) =
        (-5i64, i32::MAX, 1000, 7u32, false);
    #[gpu]
    for i in 0..x.len() {
        sum = sum + x[i] as i64;
        least = least.min(x[i]);
        down -= x[i] % 3;
        if x[i] % 2 != 0 {
            odd += 1;
        }
        if x[i] == 0 {
            has_zero = true;
        }
    }
    (sum, least, down, odd, has_zero)
}

#[test]
fn several_reductions_start_from_their_variables() {
    for len in LENGTHS {
        assert_twins!(statistics(&random(len, 1, |r| (r % 2001) as i32 - 1000)));
    }
}

#[twin]
#[gpu_use]
fn sum_of(x: &[i32]) -> i32 {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

#[test]
fn an_integer_sum_is_checked_on_its_total() {
    const BIG: i32 = 2_000_000_000;
    assert_twins!(sum_of(&[-BIG, 0, BIG, BIG]));
    assert_twins!(sum_of(&[BIG, -BIG].repeat(50_000)));
    for too_much in [vec![BIG, 0, BIG], vec![-BIG; 100_000]] {
        match cfg!(debug_assertions) {
            true => _ = assert_twins_panic!(sum_of(&too_much)),
            false => _ = assert_twins!(sum_of(&too_much)),
        }
    }
}
