"""Times the Python peers that are installed, each written in its library's obvious way.

outside_peers.hpp describes the requests and replies. A peer's first run, from zeros, gives the
result that the benchmark verifies; timed runs include clearing the outputs.
"""

import importlib
import importlib.util
import os
import statistics
import sys
import time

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


def main():
    peers = {
        name: importlib.import_module("with_" + package)
        for name, package in PACKAGES.items()
        if importlib.util.find_spec(package)
    }
    replies = os.fdopen(3, "w", buffering=1)
    for request in sys.stdin:
        family, count, *described = request.split()
        arrays = [
            np.zeros([int(extent) for extent in shape.split(",")], TYPES[name])
            for name, shape in (text.split(":") for text in described)
        ]
        inputs, outputs = arrays[: int(count)], arrays[int(count) :]
        for at, array in enumerate(inputs):
            array.flat = np.fromfile(FOLDER / f"in{at}", array.dtype)
        for name, peer in peers.items():
            if name not in ONLY.get(family, peers):
                continue
            prepared = peer.prepare(family, inputs, outputs, KEPT.get(family))
            if prepared is None:
                continue
            run, results = prepared
            run()
            for at, array in enumerate(results()):
                array.tofile(FOLDER / f"{name}{at}")
            print(name, median_milliseconds(run), file=replies)
        print("done", file=replies)


if __name__ == "__main__":
    main()
