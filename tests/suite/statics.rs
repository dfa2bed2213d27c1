//! `const`s and `static`s, which a loop reads when it is linked.

use crate::support::*;
use std::sync::LazyLock;

const fn powers<const N: usize>() -> [u64; N] {
    let (mut all, mut k) = ([0; N], 0);
    while k < N {
        all[k] = (k as u64).pow(4);
        k += 1;
    }
    all
}

#[test]
fn a_table_may_be_long() {
    static JUST_OVER: [u64; 513] = powers();
    static LONG: [u64; 5000] = powers();

    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> Vec<u64> {
        gpu!(x.iter().map(|v| LONG[*v as usize] ^ JUST_OVER[*v as usize % 513]).collect())
    }

    assert_twins!(run(&(0..5000).rev().collect::<Vec<_>>()));
}

#[test]
fn a_field_is_read_whatever_else_its_struct_holds() {
    struct Settings {
        name: String,
        levels: (u32, [u32; 3]),
    }

    static FIXED: Settings = Settings { name: String::new(), levels: (9, [4, 5, 6]) };
    static LATE: LazyLock<Settings> =
        LazyLock::new(|| Settings { name: "late".to_owned(), levels: (2, [7, 8, 9]) });

    #[gpu_fn]
    fn level(at: u32) -> u32 {
        FIXED.levels.1[at as usize % FIXED.levels.1.len()]
    }

    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> Vec<u32> {
        let mut out = vec![FIXED.name.len() as u32; x.len()];
        #[gpu]
        for i in 0..x.len() {
            out[i] += level(x[i]) * FIXED.levels.0 + LATE.levels.1.iter().sum::<u32>();
        }
        out
    }

    assert_twins!(run(&random(100, 1, |r| r)));
}
