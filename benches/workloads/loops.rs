//! The workloads, each as the loop that one writes first. `../peers/cuda_loops.py` has the same.

#![allow(clippy::needless_range_loop, clippy::manual_memcpy)]

use emu::prelude::*;
use emu_twin::twin;

#[twin]
#[gpu_use]
pub fn saxpy(x: &GpuVec<f32>, y: &mut GpuVec<f32>) {
    #[gpu]
    for i in 0..x.len() {
        y[i] += 2.0 * x[i];
    }
}

/// saxpy's traffic, in elements of any width.
#[twin]
#[gpu_use]
pub fn flip<T: GpuType + std::ops::BitXorAssign>(x: &GpuVec<T>, y: &mut GpuVec<T>) {
    #[gpu]
    for i in 0..x.len() {
        y[i] ^= x[i];
    }
}

#[twin]
#[gpu_use]
pub fn host_saxpy(x: &[f32], y: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        y[i] += 2.0 * x[i];
    }
}

#[twin]
#[gpu_use]
pub fn chain(x: &GpuVec<f32>, y: &GpuVec<f32>, z: &mut GpuVec<f32>) {
    let n = x.len();
    let mut t = vec![0.0f32; n];
    let mut u = vec![0.0f32; n];
    #[gpu]
    for i in 0..n {
        t[i] = 2.0 * x[i] - y[i];
    }
    #[gpu]
    for i in 0..n {
        u[i] = t[i].max(0.0) * t[i];
    }
    #[gpu]
    for i in 0..n {
        z[i] = (u[i] + x[i]).sqrt();
    }
}

#[twin]
#[gpu_use]
pub fn dot<T: GpuType + std::ops::Mul<Output = T> + std::ops::AddAssign>(
    x: &GpuVec<T>,
    y: &GpuVec<T>,
    total: &mut GpuVec<T>,
) {
    #[gpu]
    for i in 0..x.len() {
        total[0] += x[i] * y[i];
    }
}

#[twin]
#[gpu_use]
pub fn heat(u: &GpuVec<f32>, v: &mut GpuVec<f32>, n: usize) {
    #[gpu]
    for r in 1..n - 1 {
        for c in 1..n - 1 {
            let i = r * n + c;
            v[i] = u[i] + 0.1 * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] - 4.0 * u[i]);
        }
    }
}

#[twin]
#[gpu_use]
pub fn heat_steps(u: &mut GpuVec<f32>, v: &mut GpuVec<f32>, n: usize, steps: usize) {
    for _ in 0..steps {
        #[gpu]
        for r in 1..n - 1 {
            for c in 1..n - 1 {
                let i = r * n + c;
                v[i] = u[i] + 0.1 * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] - 4.0 * u[i]);
            }
        }
        std::mem::swap(u, v);
    }
}

#[twin]
#[gpu_use]
pub fn blur(x: &GpuVec<u8>, z: &mut GpuVec<u8>, n: usize) {
    #[gpu]
    for r in 1..n - 1 {
        for c in 1..n - 1 {
            let mut sum = 0;
            for a in 0..3 {
                for b in 0..3 {
                    sum += x[(r + a - 1) * n + c + b - 1] as u32;
                }
            }
            z[r * n + c] = (sum / 9) as u8;
        }
    }
}

#[twin]
#[gpu_use]
pub fn transpose(x: &GpuVec<f32>, z: &mut GpuVec<f32>, n: usize) {
    #[gpu]
    for r in 0..n {
        for c in 0..n {
            z[r * n + c] = x[c * n + r];
        }
    }
}

#[twin]
#[gpu_use]
pub fn matmul(a: &GpuVec<f32>, b: &GpuVec<f32>, z: &mut GpuVec<f32>, rows: usize, n: usize) {
    #[gpu]
    for r in 0..rows {
        for c in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[r * n + k] * b[k * n + c];
            }
            z[r * n + c] = sum;
        }
    }
}

/// The two workloads whose peers use fast math, with the given options.
macro_rules! with_options {
    ($nbody:ident, $mandelbrot:ident, $($options:tt)*) => {
        #[twin]
        #[gpu_use]
        pub fn $nbody(pulled: &GpuVec<[f32; 4]>, bodies: &GpuVec<[f32; 4]>, pull: &mut GpuVec<[f32; 4]>) {
            #[gpu($($options)*)]
            for i in 0..pulled.len() {
                let (me, mut a) = (pulled[i], [0.0; 4]);
                for j in 0..bodies.len() {
                    let other = bodies[j];
                    let (x, y, z) = (other[0] - me[0], other[1] - me[1], other[2] - me[2]);
                    let inverse = 1.0 / (x * x + y * y + z * z + 0.01).sqrt();
                    let strength = other[3] * inverse * inverse * inverse;
                    a[0] += x * strength;
                    a[1] += y * strength;
                    a[2] += z * strength;
                }
                pull[i] = a;
            }
        }

        #[twin]
        #[gpu_use]
        #[allow(dead_code, reason = "both variants are checked against one twin")]
        pub fn $mandelbrot(counts: &mut GpuVec<i32>, n: usize, limit: i32) {
            #[gpu($($options)*)]
            for r in 0..n {
                for c in 0..n {
                    let (cx, cy) = (-2.0 + 3.0 * c as f32 / n as f32, -1.5 + 3.0 * r as f32 / n as f32);
                    let (mut x, mut y, mut k) = (0.0, 0.0, 0);
                    while k < limit && x * x + y * y <= 4.0 {
                        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
                        k += 1;
                    }
                    counts[r * n + c] = k;
                }
            }
        }
    };
}

with_options!(nbody, mandelbrot, fast_math);
with_options!(nbody_default, mandelbrot_default,);

#[twin]
#[gpu_use]
pub fn softmax(x: &GpuVec<f32>, z: &mut GpuVec<f32>, rows: usize, n: usize) {
    #[gpu]
    for r in 0..rows {
        let (mut top, mut sum) = (f32::MIN, 0.0);
        for j in 0..n {
            top = top.max(x[r * n + j]);
        }
        for j in 0..n {
            sum += (x[r * n + j] - top).exp();
        }
        for j in 0..n {
            z[r * n + j] = (x[r * n + j] - top).exp() / sum;
        }
    }
}

/// A sparse matrix in compressed rows.
pub struct Sparse {
    pub starts: GpuVec<u32>,
    pub columns: GpuVec<u32>,
    pub values: GpuVec<f32>,
}

#[twin]
#[gpu_use]
pub fn spmv(m: &Sparse, x: &GpuVec<f32>, z: &mut GpuVec<f32>) {
    #[gpu]
    for r in 0..z.len() {
        let mut sum = 0.0;
        for k in m.starts[r] as usize..m.starts[r + 1] as usize {
            sum += m.values[k] * x[m.columns[k] as usize];
        }
        z[r] = sum;
    }
}
