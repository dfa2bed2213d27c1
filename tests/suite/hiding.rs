//! Methods that Rust finds before another of the same name.

#![allow(clippy::ptr_arg, clippy::borrowed_box, clippy::box_collection)]

use crate::support::*;
use emu_test_helpers::Priced;

const UNMARKED: &str = "no `#[gpu_fn]`";

#[gpu_fn]
trait Bits {
    fn contains(&self, bit: &u32) -> bool;
    fn last(&self) -> u32;
}

#[gpu_fn]
impl Bits for Vec<u32> {
    fn contains(&self, bit: &u32) -> bool {
        self[0] >> (*bit % 32) & 1 == 1
    }

    fn last(&self) -> u32 {
        self[1]
    }
}

#[gpu_fn]
impl Bits for [u32; 2] {
    fn contains(&self, bit: &u32) -> bool {
        *bit < self[1]
    }

    fn last(&self) -> u32 {
        self[0]
    }
}

#[device_test]
fn a_trait_on_a_vector_comes_before_the_methods_of_slices() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32], set: &Vec<u32>) -> Vec<[bool; 4]> {
        let mut out = vec![[false; 4]; x.len()];
        #[gpu]
        for i in 0..x.len() {
            let (v, pair) = (x[i], [x[i], 8]);
            out[i] = [set.contains(&v), set[..].contains(&v), pair.contains(&v), set.last() > v];
        }
        out
    }
    assert_twins!(run(&NUMBERS, &vec![0b1010, 7, 25]));
}

#[test]
fn a_trait_cannot_hide_the_iterators_of_a_vector() {
    let expand = |block| emu_core::syntax::gpu_fn(quote::quote!(), block).to_string();
    let hiding = [
        quote::quote!(impl Bits for Vec<u32> { fn iter(&self) -> u32 { 0 } }),
        quote::quote!(impl Point for [f32; 2] { fn len(&self) -> f32 { 0.0 } }),
    ];
    assert!(hiding.map(expand).iter().all(|own| own.contains("another name")));
    let hidden = quote::quote!(impl Bits for Vec<u32> { fn len(&self) -> usize { 0 } });
    assert!(!expand(hidden).contains("another name"));
}

#[test]
fn a_trait_behind_a_box_comes_before_them_too() {
    #[twin]
    #[gpu_use]
    fn run(set: &Box<Vec<u32>>) -> usize {
        gpu!((0..32).filter(|bit| set.contains(bit)).count())
    }
    let set = Box::new(vec![0b1010, 7, 25]);
    assert_refused(UNMARKED, || run(&set), plain!(run(&set)));
}

mod unmarked {
    use super::UNMARKED;
    use crate::support::*;

    trait Stack {
        fn first(&self) -> u32;
        fn iter(&self) -> std::ops::Range<u32>;
    }

    impl Stack for Vec<u32> {
        fn first(&self) -> u32 {
            self[self.len() - 1]
        }

        fn iter(&self) -> std::ops::Range<u32> {
            0..self[0]
        }
    }

    trait Set {
        fn contains(&self, bit: &u32) -> bool {
            *bit > 5
        }
    }

    impl Set for Vec<u32> {}
    impl Set for Box<[u32]> {}
    impl Set for GpuVec<u32> {}

    trait Pair: Sized {
        fn len(&self) -> usize {
            7
        }

        fn fill(&mut self, value: u32);

        fn reverse(self) {}
    }

    impl Pair for [u32; 2] {
        fn fill(&mut self, value: u32) {
            self[0] = value;
        }
    }

    macro_rules! hidden {
        ($name:ident, |$set:ident: $ty:ty = $value:expr, $v:pat_param| $body:expr) => {
            #[test]
            fn $name() {
                #[twin]
                #[gpu_use]
                fn run($set: &$ty) -> u32 {
                    gpu!((0..32u32).map(|$v| $body).sum())
                }
                let set: $ty = $value;
                assert_refused(UNMARKED, || run(&set), plain!(run(&set)));
            }
        };
    }

    hidden!(on_a_vector, |set: Vec<u32> = vec![1], v| set.contains(&v) as u32);
    hidden!(on_a_boxed_slice, |set: Box<[u32]> = [1].into(), v| set.contains(&v) as u32);
    hidden!(on_a_gpu_vector, |set: GpuVec<u32> = vec![1].into(), v| set.contains(&v) as u32);
    hidden!(on_a_row, |rows: Vec<Vec<u32>> = vec![vec![1]], v| rows[0].contains(&v) as u32);
    hidden!(with_another_result, |stack: Vec<u32> = vec![1, 2], v| stack.first() + v);
    hidden!(as_an_iterator, |stack: Vec<u32> = vec![9], _| stack.iter().fold(0, |n, _| n + 1));

    on_host!(as_the_length_of_an_array, "no `#[gpu_fn]`", |v| [v, 1].len() as u32);
    on_host!(that_changes_an_array, "no `#[gpu_fn]`", |v| {
        let mut pair = [1u32, 2];
        pair.fill(v);
        pair[1]
    });
    on_host!(that_takes_an_array, "no `#[gpu_fn]`", |v| {
        let pair = [1, v];
        pair.reverse();
        pair[1]
    });

    each!(leaves_slices_and_other_arrays_alone, NUMBERS, |x: u32, i| -> (bool, usize, [u32; 3]) {
        let mut three = [1, 2, 3];
        three[..2].fill(x[i]);
        three.reverse();
        (x.contains(&(i as u32)), three.len(), three)
    });
}

#[derive(Clone, Copy, GpuType)]
struct Tile(u32);

#[derive(Clone, Copy, GpuType)]
struct Unit {
    hp: u32,
    speed: u32,
}

#[gpu_fn]
trait Measured {
    fn size(&self) -> u32;

    fn weight(&self) -> u32 {
        1
    }
}

macro_rules! heavy {
    () => {
        fn weight(&self) -> u32 {
            50
        }
    };
}

#[gpu_fn]
impl Measured for Tile {
    fn size(&self) -> u32 {
        self.0
    }

    heavy!();
}

impl Tile {
    fn size(&self) -> u32 {
        self.0 + 7
    }
}

#[gpu_fn]
impl Measured for Unit {
    fn size(&self) -> u32 {
        self.hp
    }
}

#[gpu_fn]
impl Unit {
    fn size(&self) -> u32 {
        self.speed + Measured::size(self)
    }
}

on_host!(an_unmarked_method_before_a_traits, "no `#[gpu_fn]`", |v| Tile(v).size());
on_host!(a_macro_that_replaces_a_default, "no `#[gpu_fn]`", |v| Tile(v).weight());
each!(a_marked_method_before_a_traits, NUMBERS, |x: u32, i| -> u32 {
    Unit { hp: x[i], speed: 3 }.size()
});

#[gpu_fn]
trait Scored {
    fn points(&self) -> u32;

    fn bonus(&self) -> u32 {
        1
    }

    fn scaled<F: Fn(u32) -> u32>(&self, f: F) -> u32 {
        f(self.points())
    }
}

#[derive(Clone, Copy, GpuType)]
struct Coin(u32);

#[derive(Clone, Copy, GpuType)]
struct Purse<T: Copy>(T);

#[derive(Clone, Copy, GpuType)]
struct Chest<T>(T);

#[derive(GpuData)]
struct Loan<'a>(&'a u32);

/// Implements `Scored`, and hides some of it behind unmarked methods.
macro_rules! hiding {
    ($([$($generics:tt)*] $ty:ty: $($name:ident),*;)*) => {$(
        #[gpu_fn]
        impl<$($generics)*> Scored for $ty {
            fn points(&self) -> u32 {
                2
            }
        }

        impl<$($generics)*> $ty {
            $(fn $name(&self) -> u32 {
                77
            })*
        }
    )*};
}

hiding! {
    [] Coin: bonus;
    [T: GpuType + PartialOrd] Purse<T>: points, bonus;
    [] Chest<u32>: points;
    [] Chest<bool>: ;
    [] Chest<&u8>: ;
    [] Loan<'_>: points;
}

#[gpu_fn]
impl Priced for Coin {}

impl Coin {
    fn price(&self) -> u32 {
        self.0
    }
}

on_host!(an_unmarked_method_before_a_default, "no `#[gpu_fn]`", |v| Coin(v).bonus());
on_host!(or_before_one_of_another_crate, "no `#[gpu_fn]`", |v| Coin(v).price());
on_host!(or_in_a_generic_impl, "no `#[gpu_fn]`", |v| Purse(v).points());
on_host!(or_before_a_default_of_a_generic_impl, "no `#[gpu_fn]`", |v| Purse(v).bonus());
on_host!(or_for_one_type_argument, "no `#[gpu_fn]`", |v| Chest(v).points());
on_host!(or_of_a_container, "no `#[gpu_fn]`", |v| Loan(&v).points());
each!(what_is_not_hidden_runs_on_the_device, NUMBERS, |x: u32, i| -> [u32; 4] {
    let v = x[i];
    [Coin(v).points(), Coin(v).scaled(|p| p + v), Chest(v).bonus(), Chest(v > 0).points()]
});

#[gpu_fn]
impl Scored for Unit {
    fn points(&self) -> u32 {
        self.hp
    }
}

#[gpu_fn]
impl Unit {
    fn scaled(&self, f: impl Fn(u32) -> u32) -> u32 {
        f(self.speed)
    }

    fn bonus<T: GpuType>(&self, prize: T) -> T {
        prize
    }
}

each!(a_marked_generic_method_before_a_traits, NUMBERS, |x: u32, i| -> [u32; 3] {
    let unit = Unit { hp: x[i], speed: 3 };
    [unit.scaled(|v| v + 1), unit.bonus(x[i]), Scored::bonus(&unit)]
});

#[device_test]
fn traits_may_share_names_with_each_other_and_with_derives() {
    #[derive(Clone, Copy, Hash, GpuType)]
    struct Key<T>(T);

    #[gpu_fn]
    trait Hash {
        fn bonus(&self) -> u32 {
            9
        }
    }

    #[gpu_fn]
    impl<T> Hash for Key<T> where Self: Copy {}

    #[gpu_fn]
    impl<T> Scored for Key<T> {
        fn points(&self) -> u32 {
            4
        }
    }

    define_run!(|x, i| { Hash::bonus(&Key(x[i])) + Scored::bonus(&Key(x[i])) });
    assert_twins!(run(&NUMBERS));
}

#[device_test]
fn a_marked_trait_is_implemented_for_types_that_borrow() {
    #[derive(GpuData)]
    struct View<'a, T: GpuType>(&'a [T]);
    struct Nested<'a, 'b, T>(&'a &'b [T]);

    #[gpu_fn]
    trait Size {
        fn size(&self) -> usize;
    }

    #[gpu_fn]
    impl<T: GpuType> Size for View<'_, T> {
        fn size(&self) -> usize {
            self.0.len()
        }
    }

    #[gpu_fn]
    impl<'b, T> Size for Nested<'_, 'b, T> {
        fn size(&self) -> usize {
            self.0.len()
        }
    }

    #[twin]
    #[gpu_use]
    fn run(view: &View<u32>) -> Vec<usize> {
        let mut out = vec![0; Nested(&view.0).size()];
        #[gpu]
        for i in 0..out.len() {
            out[i] = view.size() + i;
        }
        out
    }
    assert_twins!(run(&View(&NUMBERS)));
}
