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

#[twin]
#[gpu_use]
fn filled_then_copied(x: &[u32]) -> Vec<u32> {
    let (mut a, mut out) = ([0u32; 8], vec![0; 8]);
    #[gpu]
    for i in 0..8 {
        a[i] = x[i];
    }
    #[gpu]
    for (own, v) in out.iter_mut().zip(a) {
        *own = v;
    }
    out
}

#[twin]
#[gpu_use]
fn turned_round(x: &[u32]) -> [u32; 1024] {
    let mut a: [u32; 1024] = x.try_into().unwrap();
    #[gpu]
    for (i, v) in a.into_iter().enumerate() {
        a[1023 - i] = v;
    }
    a
}

#[test]
fn a_header_copies_an_array_between_the_loops() {
    let x = random(1024, 1, |r| r);
    assert_twins!(filled_then_copied(&x));
    // This one overwrites the array that its own header copies, and so runs on the host.
    let (got, stats) = emu::measure(|| turned_round(&x));
    assert_eq!((got, stats.host_runs), (plain!(turned_round(&x)), 1));
}

#[twin]
#[gpu_use]
fn one_channel(x: &[u32], rows: usize) -> [Vec<u32>; 2] {
    let (width, mut a, mut b) = (x.len() / rows, x.to_vec(), x.to_vec());
    #[gpu]
    for r in 0..rows {
        for j in 0..width {
            a[r * width + j] = x[r * width + j] + 1;
        }
    }
    #[gpu]
    for r in 0..rows {
        for channel in 0..1 {
            for j in 0..width {
                b[(channel * rows + r) * width + j] = x[r * width + j] + 2;
            }
        }
    }
    [a, b]
}

#[test]
fn a_loop_of_one_pass_is_not_fused_with_a_longer_one() {
    assert_twins!(one_channel(&random(4096, 1, |r| r), 64));
}
