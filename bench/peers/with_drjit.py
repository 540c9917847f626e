"""The workloads in Dr.Jit."""

import drjit as dr
import numpy as np
from settings import DEVICE


def prepare(family, inputs, outputs, kept):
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
        elif family == "histogram":
            dr.scatter_add(target, 1, backend.UInt32(first * width))
        elif family == "scan":
            return [dr.cumsum(first)]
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
            if at != kept:
                written[at] = dr.zeros(kind(array), array.size)
        written[:] = solve(*written)
        dr.eval(written)
        dr.sync_thread()

    return run, lambda: [array.numpy() for array in written]
