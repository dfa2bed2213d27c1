"""Times the algorithms of the explicit level's examples in CUDA: python3 explicit.py

Each kernel does what its example does, with the same tiles and threads. The product of halves is
the plain loop, and cuBLAS with `f32` sums.
"""

import cupy
import torch
from run import median_ms, report

_SOURCE = r"""
#include <cuda_fp16.h>
#define K extern "C" __global__ void
#define IN(T) const T* __restrict__
typedef unsigned int u32;

K tiled_product(IN(float) a, IN(float) b, float* z, int n) {
  __shared__ __align__(16) float rows[16][68], columns[16][64];
  int t = threadIdx.x, y = t / 16, x = t % 16, top = blockIdx.y * 64, left = blockIdx.x * 64;
  float sums[4][4] = {};
  for (int first = 0; first < n; first += 16) {
    float4 part = *(const float4*)&a[(top + t / 4) * n + first + t % 4 * 4];
    for (int j = 0; j < 4; j++) rows[t % 4 * 4 + j][t / 4] = ((float*)&part)[j];
    *(float4*)&columns[y][x * 4] = *(const float4*)&b[(first + y) * n + left + x * 4];
    __syncthreads();
    #pragma unroll
    for (int k = 0; k < 16; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += rows[k][y * 4 + i] * columns[k][x * 4 + j];
    __syncthreads();
  }
  for (int i = 0; i < 4; i++)
    *(float4*)&z[(top + y * 4 + i) * n + left + x * 4] = *(float4*)sums[i];
}

// The sum over the threads before this one, and in `all` over the block of 256.
template <class T> __device__ T scan(T own, T& all) {
  __shared__ T parts[8];
  u32 t = threadIdx.x;
  T sum = own;
  for (int step = 1; step < 32; step *= 2) {
    T theirs = __shfl_up_sync(~0u, sum, step);
    if (t % 32 >= step) sum += theirs;
  }
  if (t % 32 == 31) parts[t / 32] = sum;
  __syncthreads();
  all = 0;
  for (int warp = 0; warp < 8; warp++) {
    if (warp == t / 32) sum += all;
    all += parts[warp];
  }
  return sum - own;
}

K count_digits(IN(u32) keys, u32* starts, u32* sizes, int shift) {
  __shared__ u32 counts[16];
  int t = threadIdx.x;
  if (t < 16) counts[t] = 0;
  __syncthreads();
  #pragma unroll
  for (int i = 0; i < 8; i++)
    atomicAdd(&counts[keys[blockIdx.x * 2048 + i * 256 + t] >> shift & 15], 1);
  __syncthreads();
  if (t >= 16) return;
  u32 start = 0;
  for (int e = 0; e < 16; e++) start += counts[e] * (e < t);
  sizes[t * gridDim.x + blockIdx.x] = counts[t];
  starts[blockIdx.x * 16 + t] = start;
}

K scan_sizes(IN(uint4) sizes, uint4* places, u32* totals, int tiles) {
  u32 before = 0, own[8], all;
  for (int part = threadIdx.x; part < tiles / 8; part += 256) {
    u32 at = blockIdx.x * tiles / 4 + 2 * part, sum = 0;
    for (int k = 0; k < 2; k++) ((uint4*)own)[k] = sizes[at + k];
    for (int k = 0; k < 8; k++) sum += own[k];
    sum = before + scan(sum, all);
    for (int k = 0; k < 8; k++) { u32 size = own[k]; own[k] = sum; sum += size; }
    for (int k = 0; k < 2; k++) places[at + k] = ((uint4*)own)[k];
    before += all;
    __syncthreads();
  }
  if (threadIdx.x == 0) totals[blockIdx.x] = before;
}

#define SORTED(i) sorted[(i) + (i) / 32]
K move_keys(IN(u32) keys, IN(u32) starts, IN(u32) places, IN(u32) totals, u32* spare, int shift) {
  __shared__ u32 sorted[2048 + 64], shifts[16];
  u32 t = threadIdx.x, own[8], ranks[8];
  for (int k = 0; k < 2; k++)
    ((uint4*)own)[k] = ((const uint4*)keys)[blockIdx.x * 512 + t * 2 + k];
  if (t < 16) {
    u32 first = places[t * gridDim.x + blockIdx.x];
    for (int e = 0; e < 16; e++) first += totals[e] * (e < t);
    shifts[t] = first - starts[blockIdx.x * 16 + t];
  }
  #pragma unroll
  for (int half = 0; half < 2; half++) {
    auto field = [&](u32 key) { return 16 * (key >> (shift + 2 * half) & 3); };
    if (half) for (int k = 0; k < 8; k++) own[k] = SORTED(t * 8 + k);
    unsigned long long counts = 0, total;
    for (int k = 0; k < 8; k++) {
      ranks[k] = counts >> field(own[k]);
      counts += 1ull << field(own[k]);
    }
    counts = scan(counts, total);
    counts += total * 0x0001000100010000ull;
    for (int k = 0; k < 8; k++) SORTED((ranks[k] + u32(counts >> field(own[k]))) % 2048) = own[k];
    __syncthreads();
  }
  for (int k = 0; k < 8; k++) {
    u32 i = k * 256 + t, key = SORTED(i);
    spare[shifts[key >> shift & 15] + i] = key;
  }
}

__device__ bool is_prime(u32 n) {
  u32 divisor = 3;
  while (divisor * divisor <= n && n % divisor != 0) divisor += 2;
  return n == 2 || (n > 2 && n % 2 == 1 && divisor * divisor > n);
}

// `state` is the next job, the workers that have finished, the total and each worker's part.
K job_queue(u32* state, u32 end) {
  __shared__ u32 given;
  u32 t = threadIdx.x, own = 0, all;
  while (true) {
    if (t == 0) given = atomicAdd(&state[0], 1024);
    __syncthreads();
    u32 first = given, found = 0;
    if (first >= end) break;
    for (u32 n = first + t; n < min(end, first + 1024); n += 256) found += is_prime(n);
    scan(found, all);
    own += all;
  }
  __syncthreads();
  if (t == 0) {
    state[3 + blockIdx.x] = own;
    __threadfence();
    given = atomicAdd(&state[1], 1);
  }
  __syncthreads();
  if (given != gridDim.x - 1) return;
  __threadfence();
  u32 parts = 0;
  for (u32 w = t; w < gridDim.x; w += 256) parts += ((volatile u32*)state)[3 + w];
  scan(parts, all);
  if (t == 0) state[2] = all;
}

K half_product(IN(__half) a, IN(__half) b, float* z, int n) {
  int c = blockIdx.x * 16 + threadIdx.x, r = blockIdx.y * 16 + threadIdx.y;
  if (r >= n || c >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += __half2float(a[r * n + k]) * __half2float(b[k * n + c]);
  z[r * n + c] = fmaxf(sum, 0);
}
"""
_MODULE = cupy.RawModule(code=_SOURCE, options=("--use_fast_math",))


def launch(name, grid, block, *arguments):
    """Tensors go as pointers, and numbers as 32-bit integers."""
    own = [cupy.int32(a) if isinstance(a, int) else a.data_ptr() for a in arguments]
    _MODULE.get_function(name)(grid, block, tuple(own))


def time(workload, peer, run):
    run()
    torch.cuda.synchronize()
    report(workload, peer, median_ms(run, torch.cuda.synchronize))


def tiled_product(n=4096):
    a, b, z = (torch.rand(n, n, device="cuda") for _ in range(3))
    grid = (n // 64, n // 64)
    time("tiled_product", "cuda_loops", lambda: launch("tiled_product", grid, (256,), a, b, z, n))
    assert torch.allclose(z, a @ b, rtol=1e-3)


def radix_sort(count=1 << 24):
    start = torch.randint(-(2**31), 2**31, (count,), device="cuda", dtype=torch.int32)
    buffers, tiles = [start.clone(), start.clone()], count // 2048
    sizes, starts, places, totals = torch.zeros(4, 16 * tiles, device="cuda", dtype=torch.int32)

    def run():
        buffers[0].copy_(start)
        for shift in range(0, 32, 4):
            keys, spare = buffers
            launch("count_digits", (tiles,), (256,), keys, starts, sizes, shift)
            launch("scan_sizes", (16,), (256,), sizes, places, totals, tiles)
            launch("move_keys", (tiles,), (256,), keys, starts, places, totals, spare, shift)
            buffers.reverse()

    time("radix_sort", "cuda_loops", run)
    got, want = (keys.long() % 2**32 for keys in (buffers[0], start))
    assert torch.equal(got, want.sort().values)


def job_queue(end=1 << 22):
    def run():
        state = torch.zeros(3 + 1024, device="cuda", dtype=torch.int32)
        launch("job_queue", (1024,), (256,), state, end)
        assert state[2].item() == 295_947

    time("job_queue", "cuda_loops", run)


def half_product(workload, n):
    a, b = (torch.rand(n, n, device="cuda").half() for _ in range(2))
    z, grid = torch.empty(n, n, device="cuda"), (-(-n // 16),) * 2
    time(workload, "cuda_loops", lambda: launch("half_product", grid, (16, 16), a, b, z, n))
    assert torch.allclose(z, a.float() @ b.float(), rtol=1e-3)
    time(workload, "libraries", lambda: torch.mm(a, b, out_dtype=torch.float32).relu_())


if __name__ == "__main__":
    tiled_product()
    radix_sort()
    job_queue()
    half_product("half_product", 4096)
    half_product("odd_half_product", 3001)
