//! Code that cannot be in a loop.

use emu::prelude::*;

#[gpu_use]
fn returning(x: &[u32]) -> bool {
    #[gpu]
    for i in 0..x.len() {
        if x[i] == 0 {
            return true;
        }
    }
    false
}

#[gpu_use]
fn question_mark(x: &[u32], out: &mut [u32]) -> Option<()> {
    #[gpu]
    for i in 0..x.len() {
        out[i] = x[i].checked_sub(1)?;
    }
    Some(())
}

#[gpu_use]
fn leaving_a_host_loop(x: &mut [u32]) {
    'steps: loop {
        #[gpu]
        for i in 0..x.len() {
            if x[i] == 0 {
                break 'steps;
            }
        }
    }
}

#[gpu_use]
async fn awaiting(out: &mut [u32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = std::future::ready(1).await;
    }
}

#[gpu_use]
fn declaring_a_function(out: &mut [u32]) {
    #[gpu]
    for i in 0..out.len() {
        fn twice(v: u32) -> u32 {
            v * 2
        }
        out[i] = twice(out[i]);
    }
}

macro_rules! twice {
    ($v:expr) => {
        $v * 2
    };
}

#[gpu_use]
fn own_macro(out: &mut [u32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = twice!(out[i]);
    }
}

#[gpu_use]
fn writing_to_a_file(x: &[u32], file: &mut impl std::io::Write) {
    #[gpu]
    for i in 0..x.len() {
        writeln!(file, "{}", x[i]).unwrap();
    }
}

#[gpu_use]
fn let_in_a_guard(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = match x[i] {
            v if let Some(less) = v.checked_sub(1) => less,
            _ => 0,
        };
    }
}

#[gpu_use]
fn question_mark_in_a_closure(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        let less = |v: u32| Some(v.checked_sub(1)? / 2);
        x[i] = less(x[i]).unwrap_or(0);
    }
}

#[gpu_use]
fn stale_closure(x: &mut [u32]) {
    let mut scale = 2;
    let scaled = move |v: u32| v * scale;
    scale += 1;
    #[gpu]
    for i in 0..x.len() {
        x[i] = scaled(x[i]) + scale;
    }
}

#[gpu_use]
fn raw_pointer(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        let element = &raw mut x[i];
        unsafe { *element = 1 };
    }
}

#[gpu_use]
fn pointing_at_another_slice(a: &[u32], b: &[u32], out: &mut [u32]) {
    #[gpu]
    for i in 0..out.len() {
        let mut from = &a[..];
        if i % 2 == 0 {
            from = &b[..];
        }
        out[i] = from[i];
    }
}

fn main() {}
