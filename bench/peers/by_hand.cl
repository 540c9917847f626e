// The hand-written OpenCL peers. None checks an index.
//
// Each takes the workload's arrays, then the number of items, the cells of the first output, and
// that output's last extent. `_global` kernels have one work-item an item. `_local` kernels are
// the textbook copy in local memory, on a grid that strides. REAL_BYTES is a build option.

#if REAL_BYTES == 8
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
typedef double real;
typedef ulong word;
#define as_real as_double
#define as_word as_ulong
#define swap atom_cmpxchg
#else
typedef float real;
typedef uint word;
#define as_real as_float
#define as_word as_uint
#define swap atomic_cmpxchg
#endif

#define RETRY(space, address, next, done)                               \
  {                                                                     \
    volatile space word *place = (volatile space word *)(address);      \
    word seen = *place, expected;                                       \
    do {                                                                \
      const real old = as_real(expected = seen);                        \
      if (done) break;                                                  \
      seen = swap(place, expected, as_word(next));                      \
    } while (seen != expected);                                         \
  }
#define ADD(space, address, value) { const real v = value; RETRY(space, address, old + v, false) }
#define MAX(space, address, value) { const real v = value; RETRY(space, address, v, old >= v) }
#define MIN(space, address, value) { const real v = value; RETRY(space, address, v, old <= v) }
#define COUNT(space, address, value) atomic_add(address, value);
#define OR(space, address, value) atomic_or(address, value);

#define SIZES uint n, uint m, uint d
#define ITEM const uint i = get_global_id(0); if (i >= n) return;

// BODY(space, target) updates `target` for item i.
#define BOTH(name, type, MERGE, BODY, ...)                                          \
  __kernel void name##_global(__VA_ARGS__, __global type *cells, SIZES) {           \
    ITEM BODY(__global, cells)                                                      \
  }                                                                                 \
  __kernel void name##_local(__VA_ARGS__, __global type *cells, SIZES,              \
                             __local type *tile) {                                  \
    for (uint c = get_local_id(0); c < m; c += get_local_size(0)) tile[c] = 0;      \
    barrier(CLK_LOCAL_MEM_FENCE);                                                   \
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) {               \
      BODY(__local, tile)                                                           \
    }                                                                               \
    barrier(CLK_LOCAL_MEM_FENCE);                                                   \
    for (uint c = get_local_id(0); c < m; c += get_local_size(0)) {                 \
      if (tile[c] != 0) MERGE(__global, &cells[c], tile[c])                         \
    }                                                                               \
  }

#define KEYS __global const int *keys
#define VALUES __global const real *values

#define COUNT_BODY(space, target) atomic_inc(&target[keys[i]]);
BOTH(count, uint, COUNT, COUNT_BODY, KEYS)

#define HISTOGRAM_BODY(space, target) atomic_inc(&target[(uint)(values[i] * m)]);
BOTH(histogram, uint, COUNT, HISTOGRAM_BODY, VALUES)

#define SUM_BODY(space, target) ADD(space, &target[keys[i]], values[i])
BOTH(sum, real, ADD, SUM_BODY, KEYS, VALUES)

#define MAX_BODY(space, target) MAX(space, &target[keys[i]], values[i])
BOTH(max, real, MAX, MAX_BODY, KEYS, VALUES)

#define TOTAL_BODY(space, target) ADD(space, target, values[i])
BOTH(total, real, ADD, TOTAL_BODY, VALUES)

#define ROWS_BODY(space, target) ADD(space, &target[keys[i / d] * d + i % d], values[i])
BOTH(rows, real, ADD, ROWS_BODY, KEYS, VALUES)

#define MARK_BODY(space, target) atomic_or(&target[keys[i] >> 5], 1u << keys[i]);
BOTH(mark, uint, OR, MARK_BODY, KEYS)

#define PUSH_BODY(space, target) ADD(space, &target[targets[i]], values[keys[i]])
BOTH(push, real, ADD, PUSH_BODY, KEYS, __global const int *targets, VALUES)

#define DEPOSIT_BODY(space, target)                                                     \
  const real x = values[3 * i], y = values[3 * i + 1], z = values[3 * i + 2];           \
  const int ix = x, iy = y, iz = z;                                                     \
  for (int k = 0; k < 8; ++k) {                                                         \
    const int a = k >> 2, b = k >> 1 & 1, c = k & 1;                                    \
    ADD(space, &target[((ix + a) * d + iy + b) * d + iz + c],                           \
        (a ? x - ix : 1 - (x - ix)) * (b ? y - iy : 1 - (y - iy)) *                     \
            (c ? z - iz : 1 - (z - iz)))                                                \
  }
BOTH(deposit, real, ADD, DEPOSIT_BODY, VALUES)

__kernel void statistics_global(VALUES, __global real *sum, __global real *least,
                                __global real *most, SIZES) {
  ITEM
  ADD(__global, sum, values[i])
  MIN(__global, least, values[i])
  MAX(__global, most, values[i])
}

__kernel void compact_global(VALUES, __global uint *count, __global real *kept, SIZES) {
  ITEM
  if (values[i] < 1) kept[atomic_inc(count)] = values[i];
}

__kernel void compact_local(VALUES, __global uint *count, __global real *kept, SIZES,
                            __local uint *tile) {
  __local uint first;
  for (uint base = get_group_id(0) * get_local_size(0); base < n; base += get_global_size(0)) {
    const uint i = base + get_local_id(0);
    if (get_local_id(0) == 0) *tile = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const bool keeps = i < n && values[i] < 1;
    const uint ticket = keeps ? atomic_inc(tile) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) first = atomic_add(count, *tile);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (keeps) kept[first + ticket] = values[i];
  }
}

__kernel void place_global(KEYS, __global const uint *starts, __global uint *filled,
                           __global int *order, SIZES) {
  ITEM
  order[starts[keys[i]] + atomic_inc(&filled[keys[i]])] = i;
}

__kernel void kmeans_global(KEYS, VALUES, __global real *sums, __global uint *counts, SIZES) {
  ITEM
  for (uint j = 0; j < d; ++j) ADD(__global, &sums[keys[i] * d + j], values[i * d + j])
  atomic_inc(&counts[keys[i]]);
}

__kernel void axpy_global(VALUES, __global real *y, SIZES) {
  ITEM
  ADD(__global, &y[i], 3 * values[i])
}
