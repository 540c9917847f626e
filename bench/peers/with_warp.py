"""The workloads in NVIDIA Warp."""

from typing import Any

import warp as wp
from settings import DEVICE

wp.init()

Flat = wp.array(dtype=Any)
Ints, Counts, Reals = (wp.array(dtype=t) for t in (wp.int32, wp.uint32, wp.float32))
Rows = wp.array2d(dtype=wp.float32)


@wp.kernel
def warp_count(keys: Ints, cells: Counts):
    wp.atomic_add(cells, keys[wp.tid()], wp.uint32(1))


@wp.kernel
def warp_histogram(samples: Reals, counts: Counts):
    wp.atomic_add(counts, int(samples[wp.tid()] * float(counts.shape[0])), wp.uint32(1))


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


@wp.kernel
def warp_step(sources: Ints, targets: Ints, w: Reals, x: Reals, y: Reals):
    e = wp.tid()
    wp.atomic_add(y, targets[e], w[e] * x[sources[e]])


def prepare_gradient(inputs, outputs):
    sources, targets, w, x, seed = (wp.array(array, device=DEVICE) for array in inputs)
    y, dw, dx = (wp.array(array, device=DEVICE) for array in outputs)
    arrays = {"inputs": [sources, targets, w, x], "outputs": [y], "device": DEVICE}
    adjoints = {"adj_inputs": [None, None, dw, dx], "adj_outputs": [seed], "adjoint": True}

    def run():
        y.zero_()
        wp.launch(warp_step, len(w), **arrays)
        wp.launch(warp_step, len(w), **arrays, **adjoints)
        wp.synchronize_device(DEVICE)

    return run, lambda: [array.numpy() for array in (y, dw, dx)]


def prepare(family, inputs, outputs, kept):
    if family == "gradient":
        return prepare_gradient(inputs, outputs)
    given = [wp.array(array, device=DEVICE) for array in inputs]
    written = [wp.array(array, device=DEVICE) for array in outputs]
    domain = inputs[1].shape if family == "rows" else len(inputs[0])

    def run():
        for at, array in enumerate(written):
            if at != kept:
                array.zero_()
        wp.launch(globals()["warp_" + family], domain, given + written, device=DEVICE)
        wp.synchronize_device(DEVICE)

    return run, lambda: [array.numpy() for array in written]
