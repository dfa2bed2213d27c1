//! The `gpu_do!` form.

use crate::support::*;

#[twin]
#[gpu_use]
fn add_vectors() -> Vec<f64> {
    let mut a = vec![0.2; 1000];
    let mut b = vec![0.3; 1000];
    let mut c = vec![0.0; 1000];
    (a[7], b[8]) = (1.0, 2.0);

    gpu_do!(load(a));
    gpu_do!(load(b));
    gpu_do!(load(c));
    gpu_do!(launch());
    for i in 0..1000 {
        c[i] = a[i] + b[i];
    }
    gpu_do!(read(c));

    c
}

#[test]
fn load_launch_and_read() {
    let stats = assert_twins!(add_vectors());
    assert_eq!(
        (stats.dispatches, stats.bytes_uploaded, stats.bytes_downloaded),
        (1, 16_000, 8_000)
    );
}

mod program {
    /// The example's own `println!` goes here instead.
    macro_rules! println {
        ($($arguments:tt)*) => { assert_eq!(format!($($arguments)*), format!("{:?}", [0.5; 1000])) };
    }

    include!("../../examples/classic.rs");

    #[test]
    fn prints_a_thousand_halves() {
        assert_eq!(crate::support::on_device(main).1.dispatches, 1);
    }
}

#[twin]
#[gpu_use(multiply)]
fn multiply(mut data: Vec<f32>, scalar: f32) -> Vec<f32> {
    gpu_do!(launch());
    for i in 0..data.len() {
        data[i] *= scalar;
    }
    data
}

#[gpu_use(multiply)]
fn multiply_twice() -> Vec<f32> {
    let data = whole_floats(1000, 1);
    gpu_do!(load(data));
    data = multiply(data, 10.0);
    data = multiply(data, 0.5);
    gpu_do!(read(data));
    data
}

#[test]
fn helper_keeps_its_signature() {
    let _: fn(Vec<f32>, f32) -> Vec<f32> = multiply;
    let (got, stats) = on_device(multiply_twice);
    assert_eq!(got, plain!(multiply(plain!(multiply(whole_floats(1000, 1), 10.0)), 0.5)));
    assert_eq!(stats.dispatches, 2);
}

#[twin]
#[gpu_use]
fn without_load_or_read(mut v: Vec<i32>) -> (i32, Vec<i32>) {
    gpu_do!(load(v));
    v[0] = 100;
    gpu_do!(launch());
    for i in 0..v.len() {
        v[i] += 1;
    }
    (v[0], v)
}

#[test]
fn leaving_out_a_transfer_gives_no_stale_data() {
    assert_eq!(assert_twins!(without_load_or_read(vec![1, 2, 3])).dispatches, 1);
}
