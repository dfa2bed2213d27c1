//! When data moves.

use crate::support::*;
use std::mem::{self, swap};

#[twin]
#[gpu_use]
fn heat(u: &mut Vec<f32>, width: usize, steps: usize) {
    let mut next = vec![0.0; u.len()];
    for _ in 0..steps {
        let height = u.len() / width;
        #[gpu]
        for r in 0..height {
            for c in 0..width {
                let i = r * width + c;
                next[i] = if r > 0 && c > 0 && r < height - 1 && c < width - 1 {
                    (u[i - 1] + u[i + 1] + u[i - width] + u[i + width]) * 0.25
                } else {
                    u[i]
                };
            }
        }
        mem::swap(u, &mut next);
    }
}

#[test]
fn a_time_loop_transfers_once_in_and_once_out() {
    for (width, height, steps) in [(1, 1, 1), (5, 4, 2), (67, 33, 7), (512, 520, 4), (515, 511, 3)]
    {
        let (mut got, bytes) = (whole_floats(width * height, 1), (width * height * 4) as u64);
        let mut want = got.clone();
        let ((_, stats), seen) =
            emu::__private::dispatches(|| on_device(|| heat(&mut got, width, steps)));
        plain!(heat(&mut want, width, steps));
        assert_same(&got, &want);
        assert_eq!(
            (stats.dispatches, stats.bytes_uploaded, stats.bytes_downloaded),
            (steps as u64, bytes, bytes)
        );
        assert!(!seen[0].wgsl.contains("fault"), "the guard proves every access");
    }
}

#[twin]
#[gpu_use]
fn rotate<'a>(mut a: &'a mut [u32], mut b: &'a mut [u32], steps: u32) {
    for step in 0..steps {
        #[gpu]
        for i in 0..a.len() {
            b[i] = a[(i + 1) % a.len()] + step;
        }
        std::mem::swap(&mut a, &mut b);
    }
}

#[test]
fn swapped_references_are_written_back_where_they_point() {
    for steps in 0..4 {
        let (mut got, mut want) = (([1, 2, 3], [9; 3]), ([1, 2, 3], [9; 3]));
        assert_eq!(
            on_device(|| rotate(&mut got.0, &mut got.1, steps)).1.dispatches,
            u64::from(steps)
        );
        plain!(rotate(&mut want.0, &mut want.1, steps));
        assert_eq!(got, want);
    }
}

struct Swarm {
    position: Vec<i32>,
    speed: Vec<i32>,
    time: i32,
}

impl Swarm {
    fn kick(&mut self) {
        self.position[0] += 1000;
    }

    #[gpu_use]
    fn advance(&mut self, steps: usize) {
        for _ in 0..steps {
            #[gpu]
            for i in 0..self.position.len() {
                self.position[i] += self.speed[i] * self.time;
            }
            self.time += 1;
        }
        self.kick();
        #[gpu]
        for i in 0..self.position.len() {
            self.position[i] *= 2;
        }
    }
}

#[test]
fn fields_stay_on_the_device_until_a_method_may_reach_them() {
    let mut swarm = Swarm { position: vec![0, 10], speed: vec![1, 2], time: 1 };
    let (_, stats) = on_device(|| swarm.advance(3));
    assert_eq!((swarm.position, swarm.time), (vec![2012, 44], 4));
    assert_eq!((stats.dispatches, stats.bytes_uploaded, stats.bytes_downloaded), (4, 24, 16));
}

#[twin]
#[gpu_use]
fn host_looks_between(mut y: Vec<u32>) -> (Vec<String>, Vec<Vec<u32>>) {
    let (mut log, mut history, mut k) = (Vec::new(), Vec::new(), [0]);
    while y[0] < 3 {
        #[gpu]
        for i in 0..y.len() {
            y[i] += 1;
        }
    }
    macro_rules! note {
        () => {
            log.push(y[1].to_string())
        };
    }
    for step in 0..3 {
        k[0] = step;
        #[gpu]
        for i in 0..y.len() {
            y[i] += k[0];
        }
        note!();
    }
    #[gpu]
    for i in 0..y.len() {
        y[i] *= 2;
    }
    log.push(format!("{y:?}"));
    history.push(y);
    y = vec![7; 5];
    #[gpu]
    for i in 0..y.len() {
        y[i] += i as u32;
    }
    history.push(y);
    (log, history)
}

#[test]
fn the_host_always_sees_fresh_data() {
    assert_eq!(assert_twins!(host_looks_between(vec![0, 5])).dispatches, 8);
}

#[twin]
#[gpu_use]
fn leave_early(mut v: Vec<u32>, early: bool) -> Vec<u32> {
    let s = &mut v[..];
    #[gpu]
    for i in 0..s.len() {
        s[i] += 1;
    }
    if early {
        return v;
    }
    #[gpu]
    for i in 0..s.len() {
        s[i] *= 10;
    }
    v
}

#[test]
fn an_early_return_may_consume_the_owner() {
    assert_eq!(assert_twins!(leave_early(vec![1, 2], true)).dispatches, 1);
    assert_eq!(assert_twins!(leave_early(vec![1, 2], false)).dispatches, 2);
}

#[gpu_use]
fn bump_then_divide(v: &mut [u32], divisors: &[u32]) {
    for divisor in divisors {
        #[gpu]
        for i in 0..v.len() {
            v[i] += 1;
        }
        std::hint::black_box(100 / divisor);
    }
}

#[test]
fn a_host_panic_leaves_what_earlier_loops_wrote() {
    let mut v = [0, 10];
    on_device(|| panic_of(|| bump_then_divide(&mut v, &[1, 0, 1])));
    assert_eq!(v, [2, 12]);
}

mod own {
    pub fn swap(a: &mut Vec<u32>, b: &mut Vec<u32>) {
        a.extend(b.first());
        b.push(0);
    }
}

#[twin]
#[gpu_use]
fn with_own_swap(mut a: Vec<u32>, mut b: Vec<u32>) -> (Vec<u32>, Vec<u32>) {
    for _ in 0..2 {
        #[gpu]
        for i in 0..a.len() {
            b[i] += a[i];
        }
        own::swap(&mut a, &mut b);
    }
    (a, b)
}

#[test]
fn a_function_that_is_only_called_swap_keeps_its_meaning() {
    assert_eq!(assert_twins!(with_own_swap(vec![1, 2], vec![10, 20])).dispatches, 2);
}

#[test]
fn the_host_device_runs_the_plain_loop() {
    let (mut got, mut want) = (whole_floats(30, 1), whole_floats(30, 1));
    let (_, stats) = emu::measure(|| emu::Device::cpu().install(|| heat(&mut got, 5, 3)));
    plain!(heat(&mut want, 5, 3));
    assert_eq!((got, stats.host_runs, stats.dispatches), (want, 3, 0));
}

#[derive(Debug)]
struct Pair {
    a: Vec<u32>,
    b: Vec<u32>,
}

#[twin]
#[gpu_use]
fn behind_a_lock(a: Vec<u32>, b: Vec<u32>) -> Pair {
    let shared = std::sync::Mutex::new(Pair { a, b });
    let mut g = shared.lock().unwrap();
    #[gpu]
    for i in 0..g.a.len() {
        g.a[i] = g.b[i] + 1;
    }
    drop(g);
    shared.into_inner().unwrap()
}

#[test]
fn a_loop_may_use_two_fields_behind_one_smart_pointer() {
    assert_eq!(assert_twins!(behind_a_lock(vec![1, 2], vec![10, 20])).dispatches, 1);
}

#[twin]
#[gpu_use]
fn growing(x: &[u32]) -> Vec<usize> {
    let (mut out, mut lengths) = (Vec::new(), Vec::new());
    for least in [5, 8] {
        #[gpu]
        for own in x {
            if *own > least {
                out.push(*own);
            }
        }
        lengths.push(out.len());
    }
    lengths
}

#[device_test]
fn a_length_includes_what_loops_have_pushed() {
    assert_twins!(growing(&random(100, 1, |r| r % 10)));
}

#[twin]
#[gpu_use]
fn sized_between_loops(mut a: Vec<u32>) -> (Vec<u32>, String) {
    #[gpu]
    for i in 0..a.len() {
        a[i] += 1;
    }
    let label = format!("{} and {}", a.len(), a.len() / 2);
    let mut b = vec![0; a.len()];
    assert_eq!(a.len(), b.len());
    #[gpu]
    for i in 0..a.len() {
        b[i] = a[a.len() - 1 - i];
    }
    (b, label)
}

#[test]
fn a_length_inside_a_macro_moves_no_data() {
    let stats = assert_twins!(sized_between_loops(random(1000, 1, |r| r)));
    assert_eq!((stats.bytes_uploaded, stats.bytes_downloaded), (4000, 4000));
}

#[twin]
#[gpu_use]
fn eliminate(table: &[u32], steps: usize) -> (Vec<u32>, u32) {
    let (mut x, mut own, mut seen) = (vec![1u32; table.len()], table.to_vec(), 0);
    let twos = vec![2u32; table.len()];
    for step in 0..steps {
        let pivot = table[step];
        if twos[step] > 1 {
            seen += table[twos[0] as usize] + own[step];
        }
        #[gpu]
        for i in 0..table.len() {
            x[i] = x[i] % 100 * pivot + table[i] * twos[i] + own[i];
        }
        own[step + 1] += 1;
    }
    (x, seen)
}

#[test]
fn what_loops_only_read_stays_while_the_host_copies_its_elements() {
    let table = random(10_000, 1, |r| r % 100);
    let stats = assert_twins!(eliminate(&table, 10));
    // Only `own`, which the host changes, goes up for each step.
    assert!(stats.bytes_uploaded <= (10 + 3) * 40_000, "{stats:?}");
}

#[twin]
#[gpu_use]
fn drift(x: &mut [u32], by: &[u32], steps: u32) -> u32 {
    use rayon::prelude::*;
    let mut highest = 0;
    for _ in 0..steps {
        #[gpu]
        x.par_iter_mut().zip(by.par_iter()).for_each(|(x, by)| *x += by);
        highest ^= gpu!(x.par_iter().copied().max()).unwrap();
    }
    highest
}

#[test]
fn rayon_s_chains_keep_their_data_on_the_device_too() {
    let by = random(10_000, 1, |r| r % 100);
    let (mut got, mut want) = (by.clone(), by.clone());
    let (highest, stats) = on_device(|| drift(&mut got, &by, 10));
    assert_eq!((highest, &got), (plain!(drift(&mut want, &by, 10)), &want));
    assert!(stats.bytes_uploaded < 3 * 40_000 && stats.bytes_downloaded < 2 * 40_000, "{stats:?}");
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
