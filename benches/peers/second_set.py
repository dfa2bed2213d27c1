"""Times the second set as same-loop CUDA kernels: python3 second_set.py

`threadIdx.x` runs along the unit-stride axis. Launches are replayed from a CUDA graph, so that
Python's cost stays out of the small sizes.
"""

import math

import cupy
import torch
from run import median_ms, report

_SOURCE = r"""
#define K extern "C" __global__ void
#define IN(T) const T* __restrict__
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)
__constant__ float W[5] = {.0625f, .25f, .375f, .25f, .0625f};
K matvec_rows(IN(float) a, IN(float) x, float* y, int m, int n) {
  int r = X; if (r >= m) return; float sum = 0;
  for (int k = 0; k < n; k++) sum += a[r * n + k] * x[k];
  y[r] = sum;
}
K matvec_columns(IN(float) a, IN(float) x, float* y, int n, int m) {
  int c = X; if (c >= n) return; float sum = 0;
  for (int r = 0; r < m; r++) sum += a[r * n + c] * x[r];
  y[c] = sum;
}
K tall_product(IN(float) a, IN(float) b, float* z, int m, int inner, int width) {
  int r = X / width, c = X % width; if (r >= m) return; float sum = 0;
  for (int k = 0; k < inner; k++) sum += a[r * inner + k] * b[k * width + c];
  z[r * width + c] = sum;
}
K stencil_3d(IN(float) u, float* v, int n) {
  int x = X + 1, y = Y + 1, z = blockIdx.z + 1; if (x >= n - 1 || y >= n - 1) return;
  int i = (z * n + y) * n + x;
  v[i] = .4f * u[i] + .1f * (u[i-1] + u[i+1] + u[i-n] + u[i+n] + u[i-n*n] + u[i+n*n]);
}
K blur_across(IN(float) x, float* t, int n) {
  int c = X, r = Y; if (c < 2 || c >= n - 2 || r >= n) return; float sum = 0;
  for (int k = 0; k < 5; k++) sum += W[k] * x[r * n + c + k - 2];
  t[r * n + c] = sum;
}
K blur_down(IN(float) t, float* z, int n) {
  int c = X, r = Y; if (c < 2 || c >= n - 2 || r < 2 || r >= n - 2) return; float sum = 0;
  for (int k = 0; k < 5; k++) sum += W[k] * t[(r + k - 2) * n + c];
  z[r * n + c] = sum;
}
K layer_norm(IN(float) x, IN(float) gain, float* z, int m, int n) {
  int r = X; if (r >= m) return; x += r * n; z += r * n; float mean = 0, variance = 0;
  for (int j = 0; j < n; j++) mean += x[j];
  mean /= n;
  for (int j = 0; j < n; j++) variance += (x[j] - mean) * (x[j] - mean);
  float scale = 1 / sqrtf(variance / n + 1e-5f);
  for (int j = 0; j < n; j++) z[j] = (x[j] - mean) * scale * gain[j];
}
K nearest_centre(IN(float) p, IN(float) c, int* labels, int n, int centres, int d) {
  int i = X; if (i >= n) return; float least = 3e38f;
  for (int k = 0; k < centres; k++) {
    float sum = 0;
    for (int j = 0; j < d; j++) { float gap = p[i * d + j] - c[k * d + j]; sum += gap * gap; }
    if (sum < least) { least = sum; labels[i] = k; }
  }
}
struct Particle { float at[3], speed[3], drag; };
K particles(Particle* all, int n) {
  int i = X; if (i >= n) return; Particle& p = all[i];
  for (int k = 0; k < 3; k++) {
    p.speed[k] -= .01f * (p.at[k] + p.drag * p.speed[k]); p.at[k] += .01f * p.speed[k];
  }
}
K polynomial_f64(IN(double) x, IN(double) terms, double* y, int n, int count) {
  int i = X; if (i >= n) return; double value = 0;
  for (int k = 0; k < count; k++) value = value * x[i] + terms[k];
  y[i] = value;
}
K blend_chain(IN(float) a, IN(float) b, float* z, int n) {
  int i = X; if (i < n) z[i] = a[i] + (b[i] - a[i]) * (a[i] * a[i] * (3 - 2 * a[i]));
}
K convolve(IN(float) x, IN(float) taps, float* y, int n, int count) {
  int i = X; if (i >= n) return; float sum = 0;
  for (int k = 0; k < count; k++) sum += x[i + k] * taps[k];
  y[i] = sum;
}
K embed(IN(float) table, IN(int) words, float* z, int n, int d) {
  int r = X / d, c = X % d; if (r < n) z[r * d + c] = table[words[r] * d + c];
}
"""
_MODULE = cupy.RawModule(code=_SOURCE, options=("--use_fast_math",))
_REPLAYS = 20
_MATRICES = (515, 2053, 8191)
_LINES = (100_003, 2_000_003, 30_000_001)


def _rand(count, dtype=torch.float32):
    return torch.rand(count, device="cuda", dtype=dtype)


def _launch(name, extent, *args, block=(256,)):
    """Covers `extent` with blocks. The closure keeps the tensors alive."""
    grid = tuple(math.ceil(n / size) for n, size in zip(extent, block, strict=True))
    raw = [cupy.uint64(a.data_ptr()) if torch.is_tensor(a) else cupy.int32(a) for a in args]
    kernel = _MODULE.get_function(name)
    return lambda: (kernel(grid, block, raw), args)


def _matvec(name, n):
    arrays = _rand(n * (n + 18)), _rand(n + 18), _rand(n)
    return [_launch(name, (n,), *arrays, n, n + 18, block=(64,))]


def _tall_product(name, n):
    return [_launch(name, (n * 13,), _rand(n * 67), _rand(67 * 13), _rand(n * 13), n, 67, 13)]


def _stencil_3d(name, n):
    return [_launch(name, (n - 2,) * 3, _rand(n**3), _rand(n**3), n, block=(32, 8, 1))]


def _separable_blur(_, n):
    x, across, z = (_rand(n * n) for _ in range(3))
    return [
        _launch("blur_across", (n, n), x, across, n, block=(32, 8)),
        _launch("blur_down", (n, n), across, z, n, block=(32, 8)),
    ]


def _layer_norm(name, n):
    return [_launch(name, (n,), _rand(n * 771), _rand(771), _rand(n * 771), n, 771, block=(64,))]


def _nearest_centre(name, n):
    return [_launch(name, (n,), _rand(n * 9), _rand(61 * 9), _rand(n), n, 61, 9)]


def _particles(name, n):
    return [_launch(name, (n,), _rand(7 * n), n)]


def _polynomial(name, n):
    return [_launch(name, (n,), *(_rand(count, torch.float64) for count in (n, 11, n)), n, 11)]


def _blend(name, n):
    return [_launch(name, (n,), _rand(n), _rand(n), _rand(n), n)]


def _convolve(name, n):
    return [_launch(name, (n,), _rand(n + 64), _rand(65), _rand(n), n, 65)]


def _embed(name, n):
    words = torch.randint(0, 50_021, (n,), device="cuda", dtype=torch.int32)
    return [_launch(name, (n * 97,), _rand(50_021 * 97), words, _rand(n * 97), n, 97)]


FAMILIES = {
    "matvec_rows": (_MATRICES, _matvec),
    "matvec_columns": (_MATRICES, _matvec),
    "tall_product": ((4099, 65_537, 1_000_003), _tall_product),
    "stencil_3d": ((47, 131, 401), _stencil_3d),
    "separable_blur": (_MATRICES, _separable_blur),
    "layer_norm": ((257, 4099, 65_537), _layer_norm),
    "nearest_centre": ((10_007, 200_003, 2_000_003), _nearest_centre),
    "particles": ((50_021, 1_000_003, 10_000_019), _particles),
    "polynomial_f64": (_LINES, _polynomial),
    "blend_chain": (_LINES, _blend),
    "convolve": ((100_003, 2_000_003, 10_000_019), _convolve),
    "embed": ((1009, 30_011, 500_009), _embed),
}


def main():
    for name, (sizes, prepare) in FAMILIES.items():
        for size in sizes:
            launches = prepare(name, size)
            torch.cuda.synchronize()
            with cupy.cuda.Stream(non_blocking=True) as stream:
                stream.begin_capture()
                for launch in launches * _REPLAYS:
                    launch()
                graph = stream.end_capture()
            ms = median_ms(graph.launch, torch.cuda.synchronize) / _REPLAYS
            report(f"{name}/{size}", "cuda_loops", ms)


if __name__ == "__main__":
    main()
