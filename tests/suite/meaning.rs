//! Programs whose meaning a macro could easily get wrong. Those that are refused are in `ui-tests/`.

use crate::support::*;

#[derive(Clone, Copy, Debug, GpuType)]
struct Counter(u32);

#[gpu_fn]
impl Counter {
    fn next(&mut self) -> u32 {
        self.0 += 3;
        self.0
    }

    fn peek(&self, more: u32) -> u32 {
        Self::sum(self.0, more)
    }

    fn sum(a: u32, b: u32) -> u32 {
        a + b
    }
}

#[twin]
#[gpu_use]
fn hidden_mutation(counters: &mut [Counter], mut shared: Counter) -> (Vec<u32>, Vec<Counter>) {
    let mut out = vec![0; counters.len()];
    shared.next();
    #[gpu]
    for i in 0..out.len() {
        out[i] = shared.peek(counters[i].next());
        counters[i].0 += 1;
    }
    (out, counters.to_vec())
}

#[device_test]
fn a_method_that_takes_mut_self_changes_its_own_element() {
    assert_twins!(hidden_mutation(&mut [Counter(1), Counter(10)], Counter(100)));
}

#[twin]
#[gpu_use]
fn square<T: GpuType + std::ops::MulAssign, const TIMES: usize>(mut x: Vec<T>) -> Vec<T> {
    #[gpu]
    for i in 0..x.len() {
        for _ in 0..TIMES {
            let value = x[i];
            x[i] *= value;
        }
    }
    x
}

#[device_test]
fn each_instance_of_a_generic_function_has_its_own_kernel() {
    assert_twins!(square::<f32, 1>(vec![1.5, -2.0]));
    assert_twins!(square::<i32, 1>(vec![3, -4]));
    assert_twins!(square::<i32, 2>(vec![3, -4]));
}

mod library {
    use emu::prelude::*;

    #[gpu_fn]
    #[allow(dead_code)]
    pub fn act(x: u32) -> u32 {
        x + 1
    }

    #[gpu_fn]
    pub fn min(a: u32, b: u32) -> u32 {
        a * b
    }
}

mod shadowed {
    use super::library::*;
    use crate::support::*;

    fn act(x: u32) -> u32 {
        x + 2
    }

    #[gpu_use]
    fn acted(mut x: Vec<u32>) -> Vec<u32> {
        #[gpu]
        for i in 0..x.len() {
            x[i] = act(x[i]);
        }
        x
    }

    #[test]
    fn a_plain_function_that_shadows_a_marked_one_never_gets_its_body() {
        match catch_unwind(|| acted(vec![10])) {
            Ok(on_the_host) => assert_eq!(on_the_host, [12]),
            Err(refusal) => {
                assert!(refusal.downcast_ref::<String>().unwrap().contains("has no `#[gpu_fn]`"))
            }
        }
    }

    each!(a_helper_with_the_name_of_one_of_std_s, [3, 4], |x: u32, i| -> u32 { min(x[i], 10) });
}

each!(paths_to_functions, [4.0, 2.25], |x: f32, i| -> (f32, u32) {
    (f32::sqrt(x[i]) + <f32>::max(x[i], 3.0), Counter::sum(1, 2) + self::library::min(2, i as u32))
});

each!(cfg_inside_the_loop, [1, 2], |x: u32, i| -> u32 {
    let mut y = x[i];
    #[cfg(not(target_endian = "little"))]
    {
        y = no_such_function(y);
    }
    #[cfg(target_endian = "little")]
    {
        y *= 10;
    }
    match y {
        #[cfg(windows)]
        10 => 1,
        _ if cfg!(test) => y,
        _ => 0,
    }
});

macro_rules! scaled_by_two {
    ($name:ident, $t:ident, $value:expr) => {
        #[gpu_use]
        fn $name($t: f32) -> [f32; 2] {
            let mut out = [0.0; 2];
            #[gpu]
            for i in 0..2 {
                let t = 2.0;
                out[i] = t * $value;
            }
            out
        }
    };
}

scaled_by_two!(hygienic, t, t + 1.0);

#[device_test]
fn macro_hygiene_keeps_variables_apart() {
    assert_eq!(hygienic(10.0), [22.0; 2]);
}

#[test]
fn a_macro_s_argument_stays_one_expression_on_the_host_too() {
    assert_eq!(emu::Device::cpu().install(|| hygienic(10.0)), [22.0; 2]);
}

each!(literals_keep_their_types, [1u8], |x: u8, i| -> (u64, u32, i64, f32, bool) {
    #[allow(clippy::unnecessary_cast)]
    let (big, shifted, least) =
        (3_000_000_000 as u64, (1 << 31) as u32, -9_223_372_036_854_775_808);
    let untyped = 0.1 + 0.2;
    (big + u64::from(x[i]), shifted, least, 16_777_217.0, untyped > 0.3)
});
