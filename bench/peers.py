"""The workloads in NVIDIA Warp, Dr.Jit and Taichi, each written in that library's obvious way.

fetchop_bench starts this script and sends one line a workload: its family, the number of inputs,
and the type and shape of each output. Arrays travel as .npy files. Each peer's first run, from
zeros, gives the result that the benchmark verifies; timed runs include clearing the outputs.
"""

import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import drjit as dr
import numpy as np
import taichi as ti
import warp as wp

FOLDER = Path(os.environ["PEERS_FOLDER"])
DEVICE = os.environ["PEERS_DEVICE"]
TYPES = {"i32": np.int32, "u32": np.uint32, "f32": np.float32, "f64": np.float64}
# Outputs that a run overwrites or adds to, and need not clear.
KEPT = {"compact": 1, "place": 1, "axpy": 0}

Flat = wp.array(dtype=Any)
Ints, Counts, Reals = (wp.array(dtype=t) for t in (wp.int32, wp.uint32, wp.float32))
Rows = wp.array2d(dtype=wp.float32)


@wp.kernel
def warp_count(keys: Ints, cells: Counts):
    wp.atomic_add(cells, keys[wp.tid()], wp.uint32(1))


@wp.kernel
def warp_sum(keys: Ints, values: Flat, cells: Flat):
    wp.atomic_add(cells, keys[wp.tid()], values[wp.tid()])


@wp.kernel
def warp_max(keys: Ints, values: Flat, cells: Flat):
    wp.atomic_max(cells, keys[wp.tid()], values[wp.tid()])


@wp.kernel
def warp_total(values: Reals, total: Reals):
    wp.atomic_add(total, 0, values[wp.tid()])


@wp.kernel
def warp_statistics(values: Reals, total: Reals, least: Reals, most: Reals):
    value = values[wp.tid()]
    wp.atomic_add(total, 0, value)
    wp.atomic_min(least, 0, value)
    wp.atomic_max(most, 0, value)


@wp.kernel
def warp_compact(values: Reals, count: Counts, kept: Reals):
    value = values[wp.tid()]
    if value < 1.0:
        kept[wp.int32(wp.atomic_add(count, 0, wp.uint32(1)))] = value


@wp.kernel
def warp_place(keys: Ints, starts: Counts, filled: Counts, order: Ints):
    key = keys[wp.tid()]
    order[wp.int32(starts[key] + wp.atomic_add(filled, key, wp.uint32(1)))] = wp.tid()


@wp.kernel
def warp_deposit(positions: Rows, grid: wp.array3d(dtype=wp.float32)):
    i = wp.tid()
    x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
    for a in range(2):
        for b in range(2):
            for c in range(2):
                ix, iy, iz = int(x) + a, int(y) + b, int(z) + c
                weight = (1.0 - wp.abs(x - float(ix))) * (1.0 - wp.abs(y - float(iy)))
                wp.atomic_add(grid, ix, iy, iz, weight * (1.0 - wp.abs(z - float(iz))))


@wp.kernel
def warp_rows(keys: Ints, values: Rows, sums: Rows):
    i, j = wp.tid()
    wp.atomic_add(sums, keys[i], j, values[i, j])


@wp.kernel
def warp_kmeans(keys: Ints, values: Rows, sums: Rows, counts: Counts):
    i = wp.tid()
    for j in range(values.shape[1]):
        wp.atomic_add(sums, keys[i], j, values[i, j])
    wp.atomic_add(counts, keys[i], wp.uint32(1))


@wp.kernel
def warp_push(sources: Ints, targets: Ints, shares: Reals, ranks: Reals):
    wp.atomic_add(ranks, targets[wp.tid()], shares[sources[wp.tid()]])


@wp.kernel
def warp_mark(keys: Ints, bits: Counts):
    key = keys[wp.tid()]
    wp.atomic_or(bits, key >> 5, wp.uint32(1) << wp.uint32(key & 31))


@wp.kernel
def warp_axpy(x: Reals, y: Reals):
    wp.atomic_add(y, wp.tid(), 3.0 * x[wp.tid()])


def with_warp(family, inputs, outputs):
    given = [wp.array(array, device=DEVICE) for array in inputs]
    written = [wp.array(array, device=DEVICE) for array in outputs]
    domain = inputs[1].shape if family == "rows" else len(inputs[0])

    def run():
        for at, array in enumerate(written):
            if at != KEPT.get(family):
                array.zero_()
        wp.launch(globals()["warp_" + family], domain, given + written, device=DEVICE)
        wp.synchronize_device(DEVICE)

    return run, lambda: [array.numpy() for array in written]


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


def with_taichi(family, inputs, outputs):
    def on_device(array):
        result = ti.ndarray(ti.lang.util.to_taichi_type(array.dtype), array.shape)
        result.from_numpy(array)
        return result

    given, written = ([on_device(array) for array in arrays] for arrays in (inputs, outputs))

    def run():
        for at, array in enumerate(written):
            if at != KEPT.get(family):
                array.fill(0)
        globals()["taichi_" + family](*given, *written)
        ti.sync()

    return run, lambda: [array.to_numpy() for array in written]


def with_drjit(family, inputs, outputs):
    backend = dr.cuda if DEVICE == "cuda" else dr.llvm
    # Its indices are unsigned.
    kinds = {"f4": backend.Float32, "f8": backend.Float64}

    def kind(array):
        return kinds.get(array.dtype.str[1:], backend.UInt32)

    def on_device(array):
        return kind(array)(array.ravel().view(np.uint32) if array.dtype == np.int32 else array.ravel())

    first, *rest = given = [on_device(array) for array in inputs]
    written = [on_device(array) for array in outputs]
    dr.eval(given, written)
    width = outputs[0].shape[-1]

    def solve(target, *others):
        if family in ("count", "sum", "max"):
            op = dr.ReduceOp.Max if family == "max" else dr.ReduceOp.Add
            dr.scatter_reduce(op, target, rest[0] if rest else 1, first)
        elif family in ("total", "statistics"):
            return [reduce(first) for reduce in (dr.sum, dr.min, dr.max)[: len(outputs)]]
        elif family == "compact":
            keeps = first < 1
            zeros = dr.zeros(backend.UInt32, len(first))
            dr.scatter(others[0], first, dr.scatter_inc(target, zeros, keeps), keeps)
        elif family == "place":
            slots = dr.gather(backend.UInt32, rest[0], first) + dr.scatter_inc(target, first)
            dr.scatter(others[0], dr.arange(backend.UInt32, len(first)), slots)
        elif family == "deposit":
            point = dr.unravel(backend.Array3f, first)
            for corner in np.ndindex(2, 2, 2):
                node = backend.Array3u(point) + backend.Array3u(*corner)
                weight = dr.prod(1 - dr.abs(point - backend.Array3f(node)))
                dr.scatter_add(target, weight, (node.x * width + node.y) * width + node.z)
        elif family in ("rows", "kmeans"):
            flat = dr.arange(backend.UInt32, len(rest[0]))
            rows = dr.gather(backend.UInt32, first, flat // width)
            dr.scatter_add(target, rest[0], rows * width + flat % width)
            if others:
                dr.scatter_add(others[0], 1, first)
        elif family == "push":
            dr.scatter_add(target, dr.gather(backend.Float32, rest[1], first), rest[0])
        elif family == "mark":
            dr.scatter_reduce(dr.ReduceOp.Or, target, 1 << (first & 31), first >> 5)
        else:
            return [target + 3 * first]
        return [target, *others]

    def run():
        for at, array in enumerate(outputs):
            if at != KEPT.get(family):
                written[at] = dr.zeros(kind(array), array.size)
        written[:] = solve(*written)
        dr.eval(written)
        dr.sync_thread()

    return run, lambda: [array.numpy() for array in written]


def median_milliseconds(run):
    """As in timing.hpp: a third of a second, and three runs unless one takes a second."""
    times = []
    while not times or (times[0] < 1 and (len(times) < 3 or sum(times) < 0.3)):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main():
    wp.init()
    ti.init(arch=ti.cuda if DEVICE == "cuda" else ti.cpu)
    replies = os.fdopen(3, "w", buffering=1)
    for request in sys.stdin:
        family, count, *described = request.split()
        inputs = [np.load(FOLDER / f"in{at}.npy") for at in range(int(count))]
        outputs = [
            np.zeros([int(extent) for extent in shape.split(",")], TYPES[name])
            for name, shape in (text.split(":") for text in described)
        ]
        for peer, prepare in (("Warp", with_warp), ("Dr.Jit", with_drjit), ("Taichi", with_taichi)):
            run, results = prepare(family, inputs, outputs)
            run()
            for at, array in enumerate(results()):
                np.save(FOLDER / f"{peer}{at}.npy", array)
            print(peer, median_milliseconds(run), file=replies)
        print("done", file=replies)


if __name__ == "__main__":
    main()
