//! Misuse of `#[gpu_use]`, `gpu_do!` and `gpu_async!`.

use emu::prelude::*;

#[gpu_use]
struct OnAStruct;

#[gpu_use]
impl OnAStruct {
    fn clear(x: &mut [u32]) {
        #[gpu]
        for i in 0..x.len() {
            x[i] = 0;
        }
    }
}

#[gpu_use(exact = true)]
fn with_an_option() {}

#[gpu_use]
fn launch_without_a_loop(x: &mut [u32]) {
    gpu_do!(launch());
    x[0] = 1;
}

#[gpu_use]
fn bad_commands(x: &[u32], y: &[u32]) {
    gpu_do!(upload(x));
    gpu_do!(load(x, y));
    gpu_do!(read(x[0]));
    gpu_do!(launch(64));
}

#[gpu_use]
fn command_as_a_value(x: &[u32]) {
    let _back = gpu_do!(read(x));
}

fn classic_form_outside(x: &[u32]) {
    gpu_do!(load(x));
}

fn async_without_a_closure() -> GpuFuture<u32> {
    gpu_async!(1 + 1)
}

fn async_with_a_parameter() {
    gpu_async!(move |n: u32| n + 1).wait();
}

fn main() {}
