//! Code that is very deep or very large. The macros take it, or refuse it before it can hurt them.

use crate::support::*;
use emu::__private::{Settings, device_with};
use emu_core::syntax::{self, Input};
use proc_macro2::TokenTree as Tree;

/// The errors of `#[gpu_use]` for a function with this body, on less stack than rustc has.
fn expanded(body: String) -> String {
    let expand = move || {
        let item = format!("fn f(x: &[f32], y: &mut [f32], a: f32, n: usize) {{ {body} }}");
        let expand = |item| syntax::gpu_use(Default::default(), item);
        // Printing recurses too, so only what follows each `compile_error!` is printed.
        let (mut open, mut errors) =
            (vec![syntax::guarded(item.parse().unwrap(), Input::Kept, expand)], String::new());
        while let Some(tokens) = open.pop() {
            let trees = Vec::from_iter(tokens);
            for (at, tree) in trees.iter().enumerate() {
                match (tree, at.checked_sub(2).map(|at| &trees[at])) {
                    (Tree::Group(_), Some(Tree::Ident(name))) if name == "compile_error" => {
                        errors += &tree.to_string()
                    }
                    (Tree::Group(group), _) => open.push(group.stream()),
                    _ => {}
                }
            }
        }
        errors
    };
    std::thread::Builder::new().stack_size(6 << 20).spawn(expand).unwrap().join().unwrap()
}

fn in_loop(body: String) -> String {
    format!("#[gpu] for i in 0..n {{ {body} }}")
}

/// `text` for each number below `count`, with that for its `@` and the next for its `$`.
fn repeated(text: &str, count: usize) -> String {
    let own = |k: usize| text.replace('@', &k.to_string()).replace('$', &(k + 1).to_string());
    (0..count).map(own).collect()
}

#[test]
fn deep_code_is_taken_up_to_a_limit() {
    let forms = [
        ("y[i] = ", "(", "a", ")", ";", 100),
        ("y[i] = ", "-", "a", "", ";", 100),
        ("y[i] = ", "x[i + @] * a + ", "a", "", ";", 150),
        ("y[i] = a", ".abs()", "", "", ";", 150),
        ("y[i] = a", " as f32", "", "", ";", 150),
        ("y[i] = ", "a.blend(", "a", ")", ";", 80),
        ("y[i] = ", "if x[i] < @.0 { 0.5 } else ", "{ a }", "", ";", 100),
        ("", "while a > @.0 { ", "y[i] = a;", "}", "", 30),
        ("", "for j@ in 0..n { ", "y[i] += a;", "}", "", 40),
        ("let f = ", "|u, v| ", "a", "", ";", 100),
        ("let v: ", "A<B, ", "C", ">", " = a;", 100),
        ("let mut v = (); ", "v = ", "()", "", ";", 100),
        ("assert!(", "!", "true", "", ");", 100),
    ];
    for (start, open, middle, close, end, taken) in forms {
        let errors = |n| {
            expanded(in_loop([start, &repeated(open, n), middle, &close.repeat(n), end].concat()))
        };
        assert_eq!(errors(taken), "", "{open}");
        for depth in [200, 1000, 5000] {
            assert_eq!(errors(depth).matches("nested too deeply").count(), 1, "{depth} of {open}");
        }
    }
}

#[test]
fn large_code_is_taken_up_to_a_limit() {
    let refusals = [
        (in_loop(repeated("y[i] += x[i + @];", 1000)), ""),
        (in_loop(repeated("y[i] += x[i + @];", 3000)), "over 25000 tokens"),
        (repeated("let v@ = g(a, @);", 30_000), "at most 250000 tokens"),
        (repeated("#[gpu] for i in 0..n { y[i] = @.0; } g(y);", 300), "at most 256 loops"),
        (
            repeated("let v@ = a;", 300) + &in_loop(repeated("y[i] += v@;", 300)),
            "at most 256 variables",
        ),
        (in_loop("let t = [a; 16384]; y[i] = t[i];".into()), ""),
        (in_loop("let t = [a; 1_000_000_000];".into()), "at most 16384 numbers"),
        (
            in_loop(format!("y[i] = {} {{ a }};", repeated("if i == @ { a } else ", 130))),
            "over 120 deep",
        ),
    ];
    for (body, refusal) in refusals {
        let errors = expanded(body);
        assert!(errors.contains(refusal), "{refusal}: {errors}");
        assert_eq!(errors.matches("help:").count(), usize::from(!refusal.is_empty()), "{errors}");
    }
}

/// Each would take 2^40 steps if nothing were shared or counted.
#[test]
fn code_that_doubles_ends_at_once() {
    let forms = [
        ("let v0 = || ();", "let v$ = || { v@(); v@() };", "v40();", "written out in full"),
        ("let v0 = a;", "let v$ = (v@, v@);", "", "written out in full"),
        (
            "let v0 = 0..n;",
            "let v$ = v@.clone().zip(v@);",
            "y[i] = v40.count();",
            "written out in full",
        ),
        ("let v0 = n;", "let v$ = v@ ^ (v@ >> 1);", "y[v40] += a;", ""),
    ];
    for (start, step, end, refusal) in forms {
        let errors = expanded(in_loop([start, &repeated(step, 40), end].concat()));
        assert!(
            errors.contains(refusal) && errors.is_empty() == refusal.is_empty(),
            "{step}: {errors}"
        );
    }
    let chains = format!("let v = {}n{};", "gpu!((0..".repeat(40), ").count())".repeat(40));
    assert!(expanded(chains).contains("nested too deeply"));
}

macro_rules! long_choices {
    ($($k:literal)*) => {
        #[twin]
        #[gpu_use]
        fn long_choices(x: &[u32]) -> Vec<[u32; 3]> {
            let mut out = vec![[0; 3]; x.len()];
            #[gpu]
            for i in 0..x.len() {
                out[i][0] = $(if x[i] == $k { x[$k] } else)* { 0 };
                out[i][1] = $(x[$k] + x[$k + 1] +)* x[i];
                out[i][2] = match (x[i] % 3, x[i] / 3) {
                    $((0, $k) => x[$k],)*
                    $((1, own @ $k) => own * 2,)*
                    $((_, $k) if i % 2 == 0 => 7,)*
                    (_, other) => other,
                };
            }
            out
        }
    };
}

long_choices!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24
    25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49
    50 51 52 53 54 55 56 57 58 59
);

/// A test's thread has 2 MiB of stack, and a kernel's blocks may nest 127 deep.
#[test]
fn long_choices_and_sums_run_on_the_device() {
    assert_twins!(long_choices(&random(1000, 1, |r| r % 200)));
}

const HUGE: usize = (1 << 20) + 4;

#[gpu_use]
fn number_planes(passes: &mut [u32], out: &mut [[u32; HUGE]]) {
    #[gpu]
    for i in 0..passes.len() {
        passes[i] += 1;
    }
    #[gpu]
    for p in 0..out.len() {
        for i in 0..HUGE {
            out[p][i] = i as u32;
        }
    }
}

#[test]
fn elements_that_could_not_come_back_are_refused_beforehand() {
    let (mut passes, mut out) = ([0], vec![0; 2 * HUGE]);
    let device = device_with(Settings::default(), false);
    let ((), stats) =
        device.install(|| emu::measure(|| number_planes(&mut passes, out.as_chunks_mut().0)));
    assert_eq!((passes, stats.dispatches), ([1], 0));
    assert!(out.iter().enumerate().all(|(at, v)| *v as usize == at % HUGE));
}
