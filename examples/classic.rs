use emu::prelude::*;

#[gpu_use]
fn main() {
    let mut a = vec![0.2; 1000];
    let mut b = vec![0.3; 1000];
    let c = vec![0.0; 1000];

    gpu_do!(load(a));
    gpu_do!(load(b));
    gpu_do!(load(c));
    gpu_do!(launch());
    for i in 0..1000 {
        c[i] = a[i] + b[i];
    }
    gpu_do!(read(c));

    println!("{:?}", c);
}
