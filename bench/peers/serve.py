"""Times the Python peers that are installed, each written in its library's obvious way.

outside_peers.hpp describes the requests and replies. A peer's first run, from zeros, gives the
result that the benchmark verifies; timed runs include clearing the outputs.
"""

import functools
import importlib
import importlib.util
import os
import statistics
import sys
import time
import timeit

import numpy as np
from settings import FOLDER

PACKAGES = {"Warp": "warp", "Dr.Jit": "drjit", "Taichi": "taichi", "PyTorch": "torch"}
TYPES = {"i32": np.int32, "u32": np.uint32, "f32": np.float32, "f64": np.float64}
# Outputs that a run overwrites or adds to, and need not clear.
KEPT = {"compact": 1, "place": 1, "axpy": 0}
# Workloads that not all peers have.
ONLY = {"gradient": ["Warp"], "histogram": ["Warp", "Dr.Jit"], "scan": ["Dr.Jit"]}


def median_milliseconds(run):
    """As in timing.hpp: a third of a second, and three runs unless one takes a second."""
    times = []
    while not times or (times[0] < 1 and (len(times) < 3 or sum(times) < 0.3)):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def rough_milliseconds(run):
    return 1000 * min(timeit.repeat(run, number=1, repeat=2))


@functools.cache
def peer_named(name):
    """Imported when first asked for, so that a library that cannot load fails alone."""
    package = PACKAGES[name]
    return importlib.util.find_spec(package) and importlib.import_module("with_" + package)


def load(family, count, *described):
    arrays = [
        (TYPES[name], [int(extent) for extent in shape.split(",")])
        for name, shape in (text.split(":") for text in described)
    ]
    inputs = [
        np.fromfile(FOLDER / f"in{at}", dtype).reshape(shape)
        for at, (dtype, shape) in enumerate(arrays[: int(count)])
    ]
    return family, inputs, [np.zeros(shape, dtype) for dtype, shape in arrays[int(count) :]]


def answer(verb, name, family, inputs, outputs):
    peer = name in ONLY.get(family, PACKAGES) and peer_named(name)
    prepared = peer and peer.prepare(family, inputs, outputs, KEPT.get(family))
    if not prepared:
        return "none"
    run, results = prepared
    run()
    if verb == "pilot":
        return rough_milliseconds(run)
    for at, array in enumerate(results()):
        array.tofile(FOLDER / f"{name}{at}")
    return median_milliseconds(run)


def main():
    replies = os.fdopen(3, "w", buffering=1)
    workload = None
    for request in sys.stdin:
        verb, *words = request.split()
        if verb == "load":
            workload = load(*words)
        else:
            print(answer(verb, *words, *workload), file=replies)


if __name__ == "__main__":
    main()
