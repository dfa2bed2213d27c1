//! Faults that people have reported against other GPU tools, restated as plain Rust. Every test also
//! passes with the annotations deleted, in debug and in release.

#![allow(clippy::assign_op_pattern, clippy::manual_clamp)]

use crate::support::*;

fn close(got: f32, want: f32) -> bool {
    (got - want).abs() <= 1e-5 * want.abs()
}

#[gpu_use]
fn add_index(v: &mut [u32]) {
    #[gpu]
    for i in 0..v.len() {
        v[i] += i as u32;
    }
}

// Device limits: more workgroups than one dispatch dimension holds.
#[device_test]
fn more_than_65535_workgroups() {
    let mut v = vec![1u32; 65_535 * 256 + 301];
    add_index(&mut v);
    assert_eq!((0..v.len()).find(|&i| v[i] != i as u32 + 1), None);
}

#[gpu_use]
fn many_slices(n: usize) -> (Vec<u32>, Vec<f32>) {
    let column = |k: u32| -> Vec<u32> { (0..n as u32).map(|i| i + k).collect() };
    let (a, b, c) = (column(1), column(2), column(4));
    let (d, e, f) = (column(8), column(16), column(32));
    let (g, h, p) = (column(64), column(128), column(256));
    let scale = vec![0.5f32; n];
    let only_measured = vec![0u32; n + 2];
    let mut total = vec![0u32; n];
    let mut scaled = vec![0.0f32; n];
    #[gpu]
    for i in 0..n {
        let s = a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i] + p[i];
        total[i] = s + only_measured.len() as u32;
        scaled[i] = s as f32 * scale[i];
    }
    (total, scaled)
}

// Device limits: more than 8 buffers in one loop, one of them used only for its length.
#[device_test]
fn thirteen_slices_in_one_loop() {
    let (total, scaled) = many_slices(3);
    assert_eq!(total, [516, 525, 534]);
    assert_eq!(scaled, [255.5, 260.0, 264.5]);
}

#[gpu_use]
fn fill_then_pick(table: &mut [u32], at: &[usize], out: &mut [u32]) {
    #[gpu]
    for i in 0..table.len() {
        table[i] += i as u32;
    }
    #[gpu]
    for i in 0..at.len() {
        out[i] = table[at[i]];
    }
}

// Device limits: a slice over the 128 MiB binding size, walked in order and then indexed freely.
#[device_test]
fn slice_over_128_mib() {
    let edge = 1usize << 25;
    let mut table = vec![5u32; edge + 1000];
    let at = [edge + 999, 0, edge, edge - 1];
    let mut out = [0u32; 4];
    fill_then_pick(&mut table, &at, &mut out);
    assert_eq!(out, [33_555_436, 5, 33_554_437, 33_554_436]);
    assert_eq!((0..table.len()).find(|&i| table[i] != i as u32 + 5), None);
}

#[gpu_use]
fn bump_range(v: &mut [i32], extra: &[i32], lo: usize, hi: usize) -> i32 {
    let mut sum = 42;
    #[gpu]
    for i in lo..hi {
        v[i] += if i < extra.len() { extra[i] } else { 1 };
        sum += v[i];
    }
    sum
}

// Empty data: no elements, a backwards range, and an empty slice in a loop that does run.
#[device_test]
fn empty_slices_and_ranges() {
    assert_eq!(bump_range(&mut [], &[], 0, 0), 42);
    let mut v = [10, 20, 30, 40];
    assert_eq!(bump_range(&mut v, &[], 3, 1), 42);
    assert_eq!(bump_range(&mut v, &[], 9, 9), 42);
    assert_eq!(v, [10, 20, 30, 40]);
    assert_eq!(bump_range(&mut v, &[], 1, 3), 94);
    assert_eq!(v, [10, 21, 31, 40]);
}

#[gpu_use]
fn stamp_where(mask: &[bool], out: &mut [u8]) {
    #[gpu]
    for i in 0..mask.len() {
        if mask[i] {
            out[i] = (i % 100) as u8;
        }
    }
}

// Odd-sized, partly written data: bytes the loop skips, and bytes around the slice, must survive.
#[device_test]
fn partly_written_odd_length_bytes() {
    for n in [1, 3, 5, 63, 257, 4099] {
        let mask: Vec<bool> = (0..n).map(|i| i % 3 != 1).collect();
        let mut got = vec![0xEEu8; n + 4];
        let mut want = got.clone();
        stamp_where(&mask, &mut got[1..n + 2]);
        for i in (0..n).filter(|&i| mask[i]) {
            want[i + 1] = (i % 100) as u8;
        }
        assert_eq!(got, want, "n = {n}");
    }
}

#[gpu_use]
fn histogram(keys: &[u32], counts: &mut [u32], weights: &mut [f32]) {
    #[gpu]
    for i in 0..keys.len() {
        let k = keys[i] as usize;
        counts[k] += 1;
        weights[k] += 0.5;
    }
}

// Accepted races: many iterations add into the same few bins, which do not start at zero.
#[device_test]
fn contended_scatter_add() {
    let keys: Vec<u32> = (0..200_000).map(|i| [0, 0, 3, 0, 1][i % 5]).collect();
    let mut counts = [1, 2, 3, 4];
    let mut weights = [0.25f32; 4];
    histogram(&keys, &mut counts, &mut weights);
    assert_eq!(counts, [120_001, 40_002, 3, 40_004]);
    // Every partial sum is exact in f32, so the order of the additions cannot matter.
    assert_eq!(weights, [60_000.25, 20_000.25, 0.25, 20_000.25]);
}

#[gpu_use]
fn ledger(x: &[i32]) -> (i32, i32, i32, u32) {
    let mut up = 1000;
    let mut down = 1000;
    let mut spelled_out = -5;
    let mut threes = 7u32;
    #[gpu]
    for i in 0..x.len() {
        up += x[i];
        down -= x[i];
        spelled_out = spelled_out - x[i];
        if x[i] == 3 {
            threes += 1;
        }
    }
    (up, down, spelled_out, threes)
}

// Reductions: the start value counts exactly once, and subtraction keeps its sign.
#[device_test]
fn reduction_start_value_and_subtraction() {
    let x: Vec<i32> = (0..10_004).map(|i| i % 4).collect();
    assert_eq!(ledger(&x), (16_006, -14_006, -15_011, 2508));
}

#[gpu_use]
fn extremes(x: &[f32], lo_start: f32, hi_start: f32) -> (f32, f32) {
    let mut lo = lo_start;
    let mut hi = hi_start;
    #[gpu]
    for i in 0..x.len() {
        lo = lo.min(x[i]);
        hi = hi.max(x[i]);
    }
    (lo, hi)
}

// Reductions: min and max must not see a padding zero, must honour the start, and skip NaN.
#[device_test]
fn min_max_start_value_and_nan() {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let positive: Vec<f32> = (0..301).map(|i| i as f32 + 2.0).collect();
    let negative: Vec<f32> = positive.iter().map(|v| -v).collect();
    assert_eq!(extremes(&positive, inf, -inf), (2.0, 302.0));
    assert_eq!(extremes(&negative, inf, -inf), (-302.0, -2.0));
    assert_eq!(extremes(&positive, -1.0, 999.0), (-1.0, 999.0));
    assert_eq!(extremes(&[nan, 4.0, nan, -3.0, nan], inf, -inf), (-3.0, 4.0));
}

#[gpu_use]
fn float_functions(x: &[f32], tanh: &mut [f32], cube: &mut [f32], round: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        tanh[i] = x[i].tanh();
        cube[i] = x[i].powf(3.0);
        round[i] = x[i].round();
    }
}

// Float functions: tanh of a large value, a power of a negative base, and rounding of halves.
#[device_test]
fn tanh_powf_and_round_match_std() {
    let x = [0.5f32, -0.5, 2.5, -2.5, 44.0, 100.0, -1000.0];
    let (mut tanh, mut cube, mut round) = ([9.0f32; 7], [9.0f32; 7], [9.0f32; 7]);
    float_functions(&x, &mut tanh, &mut cube, &mut round);
    for i in 0..x.len() {
        let v = x[i];
        assert!(close(tanh[i], v.tanh()), "tanh({v}) = {}", tanh[i]);
        assert!(close(cube[i], v * v * v), "{v}^3 = {}", cube[i]);
    }
    assert_eq!(round, [1.0, -1.0, 3.0, -3.0, 44.0, 100.0, -1000.0]);
}

#[gpu_use]
fn signed_ops(a: &[i32], b: &[i32], out: &mut [[i32; 5]]) {
    #[gpu]
    for i in 0..a.len() {
        let narrow = ((a[i] as i8) >> 1) as i32;
        out[i] = [a[i] % b[i], a[i] / b[i], a[i].rem_euclid(b[i]), a[i] >> 1, narrow];
    }
}

// Integers and shifts: remainder, division and right shift of negative values.
#[device_test]
fn negative_remainder_and_shift() {
    let mut out = [[0; 5]; 4];
    signed_ops(&[-7, 7, -200, i32::MIN], &[3, -3, -11, 10], &mut out);
    assert_eq!(out[0], [-1, -2, 2, -4, -4]);
    assert_eq!(out[1], [1, -2, 1, 3, 3]);
    assert_eq!(out[2], [-2, 18, 9, -100, 28]);
    assert_eq!(out[3], [-8, -214_748_364, 2, -1_073_741_824, 0]);
}

#[gpu_use]
fn to_integers(x: &[f32], signed: &mut [i32], unsigned: &mut [u32], byte: &mut [u8]) {
    #[gpu]
    for i in 0..x.len() {
        signed[i] = x[i] as i32;
        unsigned[i] = x[i] as u32;
        byte[i] = x[i] as u8;
    }
}

// Casts: float to integer saturates at the integer's own limits, and NaN becomes zero.
#[device_test]
fn float_to_integer_casts_saturate() {
    let x = [-1.9, 300.7, 3e9, 7e25, f32::NEG_INFINITY, f32::NAN];
    let (mut signed, mut unsigned, mut byte) = ([9i32; 6], [9u32; 6], [9u8; 6]);
    to_integers(&x, &mut signed, &mut unsigned, &mut byte);
    assert_eq!(signed, [-1, 300, i32::MAX, i32::MAX, i32::MIN, 0]);
    assert_eq!(unsigned, [0, 300, 3_000_000_000, u32::MAX, 0, 0]);
    assert_eq!(byte, [0, 255, 255, 255, 0, 0]);
}

#[gpu_use]
fn special_values(x: &[f32], out: &mut [f32], was_nan: &mut [bool]) {
    #[gpu]
    for i in 0..x.len() {
        was_nan[i] = x[i].is_nan();
        out[i] = match i {
            0 => f32::NEG_INFINITY,
            1 => f32::NAN,
            2 => 1.0 / 0.0,
            _ => f32::MAX,
        };
    }
}

// NaN and infinity literals: WGSL cannot spell them, and drivers may fold a NaN test to false.
#[device_test]
fn nan_and_infinity_literals() {
    let (mut out, mut was_nan) = ([7.0f32; 4], [false, true, true, false]);
    special_values(&[f32::NAN, 1.0, f32::INFINITY, -f32::NAN], &mut out, &mut was_nan);
    assert_eq!(out[0], f32::NEG_INFINITY);
    assert!(out[1].is_nan());
    assert_eq!(out[2..], [f32::INFINITY, f32::MAX]);
    assert_eq!(was_nan, [true, false, false, true]);
}

#[derive(Clone, Copy, Debug, PartialEq, GpuType)]
struct Body {
    tag: u8,
    pos: [f32; 3],
    alive: bool,
    vel: [f32; 3],
    age: u16,
}

#[gpu_use]
fn advance(bodies: &mut [Body], dt: f32) {
    #[gpu]
    for i in 0..bodies.len() {
        if bodies[i].alive {
            for axis in 0..3 {
                bodies[i].pos[axis] += bodies[i].vel[axis] * dt;
            }
            bodies[i].age += bodies[i].tag as u16;
        }
    }
}

// Struct layout: three-float arrays are not vec3, and rustc is free to reorder the fields.
#[device_test]
fn struct_with_triples_and_small_fields() {
    let body = |i: u8| Body {
        tag: 200 + i,
        pos: [i as f32, 10.0, 20.0],
        alive: i != 2,
        vel: [2.0, -4.0, i as f32],
        age: 1000,
    };
    let mut got: Vec<Body> = (0..5).map(body).collect();
    let mut want = got.clone();
    advance(&mut got, 0.5);
    for i in [0, 1, 3, 4] {
        want[i].pos = [i as f32 + 1.0, 8.0, 20.0 + i as f32 / 2.0];
        want[i].age = 1200 + i as u16;
    }
    assert_eq!(got, want);
}

#[gpu_fn]
fn select(from: u32, var: u32) -> u32 {
    from * 10 + var
}

#[gpu_use]
fn awkward_names(storage: &[u32], target: &mut [u32], uniform: u32) {
    #[gpu]
    for i in 0..storage.len() {
        let min = storage[i].min(uniform);
        let r#type = select(min, 1);
        let packed = r#type + 1;
        let packed = packed * 2;
        let __half = {
            let i = 1000;
            packed + i
        };
        let größe = __half.min(1100);
        target[i] = größe;
    }
}

// Reserved names: identifiers that WGSL or a backend reserves, and names that shadow each other.
#[device_test]
fn reserved_and_shadowed_names() {
    let mut target = [0; 3];
    awkward_names(&[1, 3, 9], &mut target, 6);
    assert_eq!(target, [1024, 1064, 1100]);
}

#[gpu_use]
fn guarded(x: &[i32], out: &mut [[i32; 3]]) {
    #[gpu]
    for i in 0..out.len() {
        let small = i < x.len() && (x[i] == 0 || 100 / x[i] > 10);
        let mut calls = 0;
        let either = small || {
            calls += 1;
            i == 3
        };
        let before_and_after = calls + {
            calls += 10;
            calls
        };
        out[i] = [small as i32, either as i32, before_and_after];
    }
}

// Evaluation order: `&&` and `||` skip their right side, and operands are read left to right.
#[device_test]
fn short_circuit_and_operand_order() {
    let mut out = [[-1; 3]; 5];
    guarded(&[0, 5, 50], &mut out);
    assert_eq!(out, [[1, 1, 10], [1, 1, 10], [0, 0, 12], [0, 1, 12], [0, 0, 12]]);
}

#[gpu_use]
fn inner_control_flow(stop: &[u32], out: &mut [u32]) {
    #[gpu]
    for i in 0..stop.len() {
        let mut total = 0;
        for k in 1..8u32 {
            let mut fresh = [0u32; 2];
            fresh[(k % 2) as usize] += k;
            match k ^ stop[i] {
                0 => break,
                1 => continue,
                _ => {}
            }
            total += fresh[0] + fresh[1];
        }
        out[i] = total;
    }
}

// Control flow: a local restarts on every pass, and `break` in a `match` leaves the loop.
#[device_test]
fn loop_locals_reset_and_break_leaves_match() {
    let mut out = [99; 4];
    inner_control_flow(&[1, 4, 5, 100], &mut out);
    assert_eq!(out, [0, 6, 6, 28]);
}

#[gpu_use]
fn gather(table: &[u32], at: &[usize]) -> Vec<u32> {
    let mut out = vec![0u32; at.len()];
    #[gpu]
    for i in 0..at.len() {
        out[i] = table[at[i]];
    }
    out
}

// Swallowed errors: a bad index panics every time, and later good calls still work.
#[device_test]
fn out_of_bounds_panics_every_time() {
    let table = [11, 22, 33];
    assert_eq!(gather(&table, &[2, 0]), [33, 11]);
    // The last index would be valid if it were cut down to 32 bits.
    for bad in [3, 3, usize::MAX, usize::MAX / 2 + 2] {
        let result = catch_unwind(|| gather(&table, &[0, bad, 1]));
        assert!(result.is_err(), "index {bad} gave {result:?}");
        assert_eq!(gather(&table, &[1, 2, 0]), [22, 33, 11]);
    }
}

#[gpu_use]
fn scale_and_patch(v: &mut [i32], mut factor: i32) -> i32 {
    let mut seen = 0;
    for round in 0..2 {
        #[gpu]
        for i in 0..v.len() {
            v[i] *= factor;
        }
        seen += v[1];
        v[0] = round + 1;
        factor += 1;
    }
    seen
}

// Stale state: CPU reads and writes between loops and calls, with new scalars and lengths.
#[device_test]
fn cpu_edits_between_loops_and_calls() {
    let mut v = [1, 2, 3, 4];
    assert_eq!(scale_and_patch(&mut v[..3], 2), 16);
    assert_eq!(v, [2, 12, 18, 4]);
    v[1] = -1;
    assert_eq!(scale_and_patch(&mut v[..3], 3), -15);
    assert_eq!(v, [2, -12, 216, 4]);
    assert_eq!(scale_and_patch(&mut v, 1), -36);
    assert_eq!(v, [2, -24, 432, 8]);
}

#[gpu_use]
fn offset_and_sum(shared: &[u32], out: &mut [u32], offset: u32) -> u32 {
    let mut sum = 0;
    #[gpu]
    for i in 0..out.len() {
        out[i] = shared[i] + offset;
        sum += out[i];
    }
    sum
}

// Threads: eight threads start the same loop at once on one shared input, each with its own output.
#[test]
fn same_loop_from_eight_threads() {
    let shared: Vec<u32> = (0..1000).collect();
    let start = std::sync::Barrier::new(8);
    std::thread::scope(|scope| {
        for t in 0..8u32 {
            let (shared, start) = (&shared, &start);
            scope.spawn(move || {
                start.wait();
                for round in 0..20 {
                    let (n, offset) = (900 + t, t * 100 + round);
                    let mut out = vec![0; n as usize];
                    let (sum, stats) = on_device(|| offset_and_sum(shared, &mut out, offset));
                    assert_eq!(stats.dispatches, 1);
                    assert_eq!(sum, n * (n - 1) / 2 + n * offset);
                    assert!(out.into_iter().eq(offset..offset + n));
                }
            });
        }
    });
}
