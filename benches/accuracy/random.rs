//! The cost of `emu::Rng`'s draws.

use crate::{Options, picoseconds};
use emu::prelude::*;

/// A draw's text, and a loop that makes it repeatedly, folding what it gives into one word.
macro_rules! draw {
    ($rng:ident.$method:ident($($argument:literal)?), |$value:pat_param| $word:expr) => {{
        #[gpu_use]
        fn kernel(repeats: u32, results: &mut GpuVec<u32>) {
            #[gpu]
            for i in 0..results.len() {
                let (mut $rng, mut result) = (Rng::new(1, i as u64), 0u32);
                for _ in 0..repeats {
                    let $value = $rng.$method($($argument)?);
                    result = result.rotate_left(1) ^ $word;
                }
                results[i] = result;
            }
        }
        (concat!(stringify!($method), "(", $($argument,)? ")"), kernel as fn(u32, &mut GpuVec<u32>))
    }};
}

pub fn print_table(options: &Options) {
    let draws = [
        draw!(rng.next_u32(), |word| word),
        draw!(rng.below(1000), |word| word),
        draw!(rng.next_f32(), |x| x.to_bits()),
        draw!(rng.next_f64(), |x| x.to_bits() as u32),
        draw!(rng.normal_pair_f32(), |[x, y]| x.to_bits() ^ y.to_bits()),
        draw!(rng.normal_pair_f64(), |[x, y]| (x.to_bits() ^ y.to_bits()) as u32),
    ];
    let mut results = GpuVec::filled(0, options.threads);
    println!("\n| `Rng` | Time |\n|---|--:|");
    for (text, kernel) in draws.into_iter().filter(|(text, _)| options.selects("Rng", text)) {
        let time = picoseconds(options.threads, |repeats| kernel(repeats, &mut results));
        println!("| `{text}` | {time:.2} |");
    }
}
