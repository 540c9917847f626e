"""The workloads in Taichi."""

import taichi as ti
from settings import DEVICE

ti.init(arch=ti.cuda if DEVICE == "cuda" else ti.cpu)

Nd = ti.types.ndarray()


@ti.kernel
def taichi_count(keys: Nd, cells: Nd):
    for i in keys:
        cells[keys[i]] += ti.u32(1)


@ti.kernel
def taichi_sum(keys: Nd, values: Nd, cells: Nd):
    for i in keys:
        cells[keys[i]] += values[i]


@ti.kernel
def taichi_max(keys: Nd, values: Nd, cells: Nd):
    for i in keys:
        ti.atomic_max(cells[keys[i]], values[i])


@ti.kernel
def taichi_total(values: Nd, total: Nd):
    partial = 0.0
    for i in values:
        partial += values[i]
    total[0] = partial


@ti.kernel
def taichi_statistics(values: Nd, total: Nd, least: Nd, most: Nd):
    partial, low, high = 0.0, 0.0, 0.0
    for i in values:
        partial += values[i]
        ti.atomic_min(low, values[i])
        ti.atomic_max(high, values[i])
    total[0], least[0], most[0] = partial, low, high


@ti.kernel
def taichi_compact(values: Nd, count: Nd, kept: Nd):
    for i in values:
        if values[i] < 1.0:
            kept[ti.i32(ti.atomic_add(count[0], ti.u32(1)))] = values[i]


@ti.kernel
def taichi_place(keys: Nd, starts: Nd, filled: Nd, order: Nd):
    for i in keys:
        order[ti.i32(starts[keys[i]] + ti.atomic_add(filled[keys[i]], ti.u32(1)))] = i


@ti.kernel
def taichi_deposit(positions: Nd, grid: Nd):
    for i in range(positions.shape[0]):
        point = ti.Vector([positions[i, 0], positions[i, 1], positions[i, 2]])
        for corner in ti.static(ti.grouped(ti.ndrange(2, 2, 2))):
            node = ti.cast(point, ti.i32) + corner
            weights = 1.0 - ti.abs(point - node)
            grid[node] += weights[0] * weights[1] * weights[2]


@ti.kernel
def taichi_rows(keys: Nd, values: Nd, sums: Nd):
    for i, j in values:
        sums[keys[i], j] += values[i, j]


@ti.kernel
def taichi_kmeans(keys: Nd, values: Nd, sums: Nd, counts: Nd):
    for i in keys:
        for j in range(values.shape[1]):
            sums[keys[i], j] += values[i, j]
        counts[keys[i]] += ti.u32(1)


@ti.kernel
def taichi_push(sources: Nd, targets: Nd, shares: Nd, ranks: Nd):
    for e in sources:
        ranks[targets[e]] += shares[sources[e]]


@ti.kernel
def taichi_mark(keys: Nd, bits: Nd):
    for i in keys:
        bits[keys[i] >> 5] |= ti.u32(1) << ti.u32(keys[i] & 31)


@ti.kernel
def taichi_axpy(x: Nd, y: Nd):
    for i in x:
        y[i] += 3.0 * x[i]


def prepare(family, inputs, outputs, kept):
    def on_device(array):
        result = ti.ndarray(ti.lang.util.to_taichi_type(array.dtype), array.shape)
        result.from_numpy(array)
        return result

    given, written = ([on_device(array) for array in arrays] for arrays in (inputs, outputs))

    def run():
        for at, array in enumerate(written):
            if at != kept:
                array.fill(0)
        globals()["taichi_" + family](*given, *written)
        ti.sync()

    return run, lambda: [array.to_numpy() for array in written]
