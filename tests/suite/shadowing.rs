//! Names and syntax that look like std's or like a constructor, and mean something of the user's.

#![allow(non_upper_case_globals, non_snake_case, clippy::ptr_arg, clippy::explicit_auto_deref)]

use crate::support::*;
use std::ops::Deref;

#[gpu_fn]
trait Sample {
    fn to_f32(self) -> f32;
    fn from_f64(level: f32) -> Self;
}

#[gpu_fn]
impl Sample for u8 {
    fn to_f32(self) -> f32 {
        self as f32 / 256.0
    }

    fn from_f64(level: f32) -> u8 {
        (level * 256.0) as u8
    }
}

#[gpu_fn]
impl Sample for bool {
    fn to_f32(self) -> f32 {
        if self { 1.0 } else { -1.0 }
    }

    fn from_f64(level: f32) -> bool {
        level > 8.0
    }
}

each!(a_conversion_of_a_primitive, [0u8, 9, 255], |x: u8, i| -> f32 { x[i].to_f32() });
each!(a_conversion_to_a_primitive, NUMBERS, |x: u32, i| -> bool { bool::from_f64(x[i] as f32) });
on_host!(a_conversion_by_its_path, "outside std", |v| u8::to_f32(v as u8) as u32);

trait Borrowed: Sized {
    fn sqrt(self) -> u32 {
        77
    }

    fn abs(self) -> u32 {
        77
    }

    fn then_some(self, other: u32) -> Option<u32> {
        Some(other + 77)
    }
}

impl Borrowed for u32 {}

trait Total: Sized {
    fn checked_add(self, _: f32) -> Option<f32> {
        None
    }

    fn wrapping_add(self, other: f32) -> f32 {
        other
    }

    fn cmp(&self, _: &f32) -> std::cmp::Ordering {
        std::cmp::Ordering::Less
    }
}

impl Total for f32 {}

on_host!(sqrt_of_an_integer, "std", |v| v.sqrt());
on_host!(abs_of_an_unsigned_integer, "std", |v| v.abs());
on_host!(then_some_of_an_integer, "std", |v| v.then_some(1).unwrap_or(0));
on_host!(checked_add_of_a_float, "std", |v| (v as f32).checked_add(1.0).is_some() as u32);
on_host!(wrapping_add_of_a_float, "std", |v| (v as f32).wrapping_add(1.0) as u32);
on_host!(cmp_of_a_float, "std", |v| (v as f32).cmp(&5.0).is_lt() as u32);

#[gpu_fn(associative)]
fn merge(a: &(u32, u32), b: &(u32, u32)) -> (u32, u32) {
    (a.0 + b.0, a.1.max(b.1))
}

#[gpu_fn(associative)]
fn added(a: &mut u32, b: u32) -> u32 {
    *a += b;
    *a
}

#[device_test]
fn an_associative_helper_that_only_reads_a_mutable_reference() {
    #[twin]
    #[gpu_use]
    fn run(mut a: Vec<(u32, u32)>, b: &[(u32, u32)]) -> Vec<(u32, u32)> {
        #[gpu]
        for (s, t) in a.iter_mut().zip(b) {
            *s = merge(s, t);
        }
        a
    }
    assert_twins!(run(vec![(1, 2), (3, 9)], &[(5, 6), (7, 8)]));
}

#[test]
fn an_associative_helper_cannot_change_its_second_value() {
    let drain = quote::quote!(
        fn drain(a: &mut u32, b: &mut u32) {
            *a += mem::replace(b, 0)
        }
    );
    let expanded = emu_core::syntax::gpu_fn(quote::quote!(associative), drain).to_string();
    assert!(expanded.contains("second value"), "{expanded}");
}

on_host!(an_associative_helper_with_two_results, "`associative`", |v| {
    let mut a = v;
    added(&mut a, 5)
});

#[derive(Clone, Copy, GpuType)]
struct Id(u32);

#[derive(Clone, Copy, GpuType)]
struct Unit {
    hp: u32,
    speed: u32,
}

#[derive(Clone, Copy, GpuType)]
struct Boss {
    base: Unit,
    hp: u32,
}

#[derive(Clone, Copy, GpuType)]
struct Tagged {
    tag: u32,
    pair: (u32, u32),
}

#[derive(GpuData)]
struct Squad<'a> {
    leader: Unit,
    hp: &'a u32,
}

macro_rules! derefs {
    ($($ty:ty => $field:tt: $target:ty;)*) => {$(
        impl Deref for $ty {
            type Target = $target;

            fn deref(&self) -> &$target {
                &self.$field
            }
        }
    )*};
}

derefs! {
    Id => 0: u32;
    Boss => base: Unit;
    Tagged => pair: (u32, u32);
    Squad<'_> => leader: Unit;
}

#[gpu_fn]
impl Unit {
    fn health(&self) -> u32 {
        self.hp
    }
}

#[gpu_fn]
impl Boss {
    fn new(hp: u32) -> Boss {
        Boss { base: Unit { hp, speed: 2 }, hp: 100 }
    }

    fn total(&self) -> u32 {
        self.hp + self.base.health()
    }

    fn unit(&self) -> &Unit {
        let unit: &Unit = self;
        unit
    }
}

on_host!(an_explicit_deref, "`Deref`", |v| *Id(v));
on_host!(a_method_through_deref, "`Deref`", |v| Boss::new(v).health());
on_host!(a_field_through_deref, "`Deref`", |v| Boss::new(v).speed);
on_host!(a_position_through_deref, "`Deref`", |v| Tagged { tag: 9, pair: (v, 1) }.0);
on_host!(an_argument_through_deref, "`Deref`", |v| Unit::health(&Boss::new(v)));
on_host!(a_binding_through_deref, "`Deref`", |v| Boss::new(v).unit().hp);
on_host!(a_container_through_deref, "`Deref`", |v| {
    Squad { leader: Unit { hp: 4, speed: 1 }, hp: &v }.health()
});
each!(a_type_with_deref_has_its_own_members, NUMBERS, |x: u32, i| -> u32 {
    Boss::new(x[i]).total() + [Id(x[i])].iter().map(|id| id.0).sum::<u32>()
});

#[derive(Clone, Copy, PartialEq, GpuType)]
struct Tile(u32);

impl Tile {
    const Wall: Tile = Tile(1);

    fn Double(half: u32) -> Tile {
        Tile(2 * half)
    }
}

on_host!(a_constant_named_like_a_variant, "`Wall`", |v| matches!(Tile(v), Tile::Wall) as u32);
on_host!(a_function_named_like_a_variant, "`Double`", |v| Tile::Double(v).0);

#[derive(Clone, Copy, GpuType)]
enum Shape<T> {
    Circle(T),
    Square(T),
}

fn Circle(diameter: u32) -> Shape<u32> {
    Shape::Circle(diameter / 2)
}

impl Tile {
    fn Square(area: u32) -> Shape<u32> {
        Shape::Square(area.isqrt())
    }
}

#[gpu_fn]
impl Shape<u32> {
    fn width(self) -> u32 {
        match self {
            Shape::Circle(radius) => 2 * radius,
            Shape::Square(side) => side,
        }
    }

    fn grown(self) -> Self {
        Self::Square(self.width() + 1)
    }
}

on_host!(a_function_named_like_a_variant_of_its_result, "`Circle`", |v| Circle(v).width());
on_host!(a_method_named_like_a_variant_of_its_result, "`Square`", |v| Tile::Square(v).width());
on_host!(a_variant_under_the_name_of_another, "`Square`", |v| {
    use Shape::Circle as Square;
    Square(v).width()
});
each!(a_variant_by_any_path, NUMBERS, |x: u32, i| -> [u32; 3] {
    use Shape::Square;
    [Square(x[i]).width(), Shape::<u32>::Circle(x[i]).width(), Shape::Circle(x[i]).grown().width()]
});

#[device_test]
fn disabled_code_in_macros() {
    #[twin]
    #[gpu_use]
    fn run(n: u32) -> Vec<u32> {
        let step = gpu_closure!(|mut v: u32| {
            #[cfg(any())]
            {
                v += 100;
            }
            v += 1;
            v
        });
        gpu!(
            (0..n)
                .map(|mut v| {
                    #[cfg(any())]
                    {
                        v += 10;
                    }
                    #[cfg(any())]
                    assert!(v > 1000);
                    v += 1;
                    step(v)
                })
                .collect()
        )
    }
    assert_twins!(run(9));
}

each!(code_under_a_literal_false, NUMBERS, |x: u32, i| -> u32 {
    #[cfg(false)]
    assert!(x[i] > 1000);
    x[i]
});

#[device_test]
fn disabled_code_in_a_job() {
    let job = gpu_async!(move || {
        let mut out = vec![0u32; 3];
        #[gpu]
        for i in 0..out.len() {
            #[cfg(any())]
            {
                out[i] += 10;
            }
            #[cfg(test)]
            {
                out[i] += 1;
            }
        }
        out
    });
    assert_eq!(block_on(job), [1; 3]);
}

#[derive(Clone, Copy, PartialEq, PartialOrd, GpuType)]
#[repr(u64)]
enum Bit {
    Low = 1,
    High = 1 << 63,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, GpuType)]
#[repr(u8)]
enum Code {
    Known(u32) = 1,
    Other = !0,
}

each!(discriminants_have_the_type_of_their_repr, NUMBERS, |x: u32, i| -> [bool; 2] {
    [(if x[i] > 5 { Bit::High } else { Bit::Low }) > Bit::Low, Code::Known(x[i]) < Code::Other]
});

#[test]
fn a_chain_cannot_end_in_a_move_closure_that_changes_part_of_its_copy() {
    use quote::quote;
    let is_refused = |change| {
        let function = quote! {
            fn run(x: &[u32], out: &mut [u32], mut pair: (u32, u32), mut bins: [u32; 4]) {
                gpu!(x.iter().for_each(move |v| { #change; }));
            }
        };
        emu_core::syntax::gpu_use(quote!(), function).to_string().contains("remove `move`")
    };
    let changes =
        [quote!(pair.0 += v), quote!(bins[1] += v), quote!(bins.fill(1)), quote!(pair.add_in(v))];
    assert_eq!(changes.map(is_refused), [true; 4]);
    assert!(!is_refused(quote!(out[0] += v + bins.len() as u32)));
}

#[device_test]
fn the_source_of_an_extreme_is_evaluated_once() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> (Option<u32>, usize) {
        let mut calls = 0;
        let least = gpu!(
            x.iter()
                .skip({
                    calls += 1;
                    calls
                })
                .min()
        );
        (least.copied(), calls)
    }
    assert_twins!(run(&NUMBERS));
}

#[device_test]
#[deny(unsafe_code)]
fn a_loop_keeps_its_allowances() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> Vec<u32> {
        let mut out = vec![0; x.len()];
        #[gpu]
        #[allow(unsafe_code)]
        for i in 0..x.len() {
            // SAFETY: `i` is below the length.
            out[i] = unsafe { *x.get_unchecked(i) };
        }
        out
    }
    assert_twins!(run(&NUMBERS));
}

#[twin]
#[gpu_use]
fn cleared(mut out: Vec<Option<u32>>, keep: Option<u32>) -> Vec<Option<u32>> {
    match keep {
        Some(_) => {}
        None =>
        {
            #[gpu]
            for i in 0..out.len() {
                out[i] = None;
            }
        }
    }
    out
}

#[test]
fn none_in_a_host_pattern_is_no_variable() {
    assert_twins!(cleared(vec![Some(1); 3], None));
    let keep = (None::<u32>, 2);
    let job = gpu_async!(move || {
        let mut out = vec![Some(1u32); 3];
        if let (None, n) = keep {
            #[gpu]
            for i in 0..n {
                out[i] = None;
            }
        }
        out
    });
    assert_eq!(block_on(job), [None, None, Some(1)]);
}

const offset: u32 = 5;
static primes: [u32; 4] = [2, 3, 5, 7];

each!(items_in_lower_case, NUMBERS, |x: u32, i| -> u32 {
    let (step, first) = (offset, primes[x[i] as usize % 4]);
    first * step + primes.len() as u32
});

#[test]
fn variables_that_macros_declare() {
    macro_rules! declare {
        ($name:ident = $value:expr) => {
            let mut $name = $value;
        };
    }

    macro_rules! first {
        ($name:ident) => {
            ($name, _)
        };
    }

    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> u32 {
        declare!(sum = x[0]);
        let first!(factor) = (x[2], ());
        #[gpu]
        for i in 0..x.len() {
            sum += factor * x[i];
        }
        sum
    }

    assert_twins!(run(&NUMBERS));
}

#[test]
fn macros_that_declare_out_of_sight() {
    macro_rules! declare {
        ($name:ident = $value:expr) => {
            let $name = $value;
        };
    }

    macro_rules! kernel {
        ($x:ident, $($setup:stmt),* => $term:expr) => {
            #[twin]
            #[gpu_use]
            #[allow(redundant_semicolons)]
            fn run($x: &[u32]) -> Vec<u32> {
                $($setup;)*
                let mut out = vec![];
                #[gpu]
                for i in 0..$x.len() {
                    out.push($x[i] + $term);
                }
                [out, $x].concat()
            }
        };
    }

    kernel!(x, declare!(last = x[2]), declare!(x = x.to_vec()) => last + 1);
    assert_twins!(run(&NUMBERS));
}

#[test]
fn a_move_closure_copies_an_array_that_the_loop_writes() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> (Vec<u32>, [u32; 4]) {
        let (mut out, mut latest) = (vec![], [1u32; 4]);
        #[gpu]
        for i in 0..1 {
            let old = move |k: usize| latest[k + 1];
            latest[i + 1] = x[i] + 5;
            out.push(old(i));
        }
        (out, latest)
    }

    assert_twins!(run(&NUMBERS));
}
