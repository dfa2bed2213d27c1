"""Each loop as a Taichi kernel on its CUDA back end, with default settings."""

import taichi as ti
import torch

import workloads as w

ti.init(arch=ti.cuda, enable_fallback=False, device_memory_GB=4)
T = ti.template()


@ti.kernel
def saxpy(x: T, y: T):
    for i in x:
        y[i] += 2.0 * x[i]


@ti.kernel
def chain(x: T, y: T, t: T, u: T, z: T):
    for i in x:
        t[i] = 2.0 * x[i] - y[i]
    for i in x:
        u[i] = ti.max(t[i], 0.0) * t[i]
    for i in x:
        z[i] = ti.sqrt(u[i] + x[i])


@ti.kernel
def dot(x: T, y: T, total: T):
    s = 0.0
    for i in x:
        s += x[i] * y[i]
    total[0] = s


@ti.kernel
def histogram(x: T, bins: T):
    for i in x:
        bins[ti.cast(x[i], ti.i32)] += 1


@ti.kernel
def heat(u: T, v: T):
    for r, c in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        around = u[r, c - 1] + u[r, c + 1] + u[r - 1, c] + u[r + 1, c]
        v[r, c] = u[r, c] + 0.1 * (around - 4.0 * u[r, c])


def heat_steps(v, u):
    for _ in range(w.STEPS // 2):
        heat(u, v)
        heat(v, u)


@ti.kernel
def blur(x: T, z: T):
    for r, c in ti.ndrange((1, w.SIDE - 1), (1, w.SIDE - 1)):
        s = ti.u32(0)
        for a, b in ti.static(ti.ndrange((-1, 2), (-1, 2))):
            s += ti.cast(x[r + a, c + b], ti.u32)
        z[r, c] = ti.cast(s // ti.u32(9), ti.u8)


@ti.kernel
def transpose(x: T, z: T):
    for r, c in z:
        z[r, c] = x[c, r]


@ti.kernel
def matmul(a: T, b: T, z: T):
    for r, c in z:
        s = 0.0
        for k in range(w.MATRIX):
            s += a[r, k] * b[k, c]
        z[r, c] = s


@ti.kernel
def nbody(p: T, acc: T):
    for i in range(w.BODIES):
        me = ti.Vector([p[i, 0], p[i, 1], p[i, 2]])
        a = ti.Vector([0.0, 0.0, 0.0])
        for j in range(w.BODIES):
            d = ti.Vector([p[j, 0], p[j, 1], p[j, 2]]) - me
            inv = 1.0 / ti.sqrt(d.dot(d) + 0.01)
            a += d * (p[j, 3] * inv * inv * inv)
        for k in ti.static(range(3)):
            acc[i, k] = a[k]


@ti.kernel
def mandelbrot(z: T):
    for r, c in z:
        cx, cy = -2.0 + 3.0 * c / w.FRACTAL, -1.5 + 3.0 * r / w.FRACTAL
        x, y, k = 0.0, 0.0, 0
        while k < w.MAX_ITERS and x * x + y * y <= 4.0:
            x, y = x * x - y * y + cx, 2.0 * x * y + cy
            k += 1
        z[r, c] = k


@ti.kernel
def softmax(x: T, z: T):
    for r in range(w.ROWS):
        top, s = -3e38, 0.0
        for j in range(w.COLS):
            top = ti.max(top, x[r, j])
        for j in range(w.COLS):
            s += ti.exp(x[r, j] - top)
        for j in range(w.COLS):
            z[r, j] = ti.exp(x[r, j] - top) / s


@ti.kernel
def spmv(starts: T, cols: T, vals: T, x: T, z: T):
    for r in z:
        s = 0.0
        for k in range(starts[r], starts[r + 1]):
            s += vals[k] * x[cols[k]]
        z[r] = s


_TYPES = {torch.float32: ti.f32, torch.int32: ti.i32, torch.uint8: ti.u8}


def prepare(name, arrays):
    kernel = globals().get(name)
    if kernel is None:
        return None
    fields = [ti.field(_TYPES[a.dtype], tuple(a.shape)) for a in arrays]
    for field, array in zip(fields, arrays, strict=True):
        field.from_torch(array)
    return lambda: kernel(*fields), lambda: fields[-1].to_torch(device="cuda")


synchronize = ti.sync
