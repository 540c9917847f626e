"""The workloads that PyTorch's index_add_ can do, on a GPU."""

import numpy as np
import torch
from settings import DEVICE


def prepare(family, inputs, outputs, _kept):
    if DEVICE != "cuda" or not torch.cuda.is_available() or family not in ("count", "sum", "rows"):
        return None
    keys = torch.from_numpy(inputs[0]).cuda()
    # It has no unsigned 32-bit sums.
    ones = np.ones(len(keys), np.int32)
    values = torch.from_numpy(ones if family == "count" else inputs[1]).cuda()
    cells = torch.zeros(outputs[0].shape, dtype=values.dtype, device="cuda")

    def run():
        cells.zero_().index_add_(0, keys, values)
        torch.cuda.synchronize()

    return run, lambda: [cells.cpu().numpy()]
