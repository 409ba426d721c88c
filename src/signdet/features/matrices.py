"""Products with a stack of fixed matrices, by the quickest of torch's libraries."""

import torch
from torch import Tensor

_LARGE = 128  # inputs; below this, a call for each matrix costs more than oneDNN saves


class Matrices:
    """`count` x inputs x outputs. Calling it with `count` x rows x inputs is `torch.bmm`."""

    def __init__(self, stack: Tensor) -> None:
        # torch's BLAS leaves AVX-512 unused on AMD processors, where oneDNN is twice as quick.
        wide = stack.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX512"
        by_onednn = wide and torch.backends.mkldnn.is_available() and stack.shape[1] >= _LARGE
        self._stack = [_pack(matrix) for matrix in stack] if by_onednn else stack

    def __call__(self, rows: Tensor) -> Tensor:
        if isinstance(self._stack, Tensor):
            return torch.bmm(rows, self._stack)
        return torch.stack([_multiply(*pair) for pair in zip(rows, self._stack, strict=True)])


def _pack(matrix: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(matrix.T.contiguous())


def _multiply(rows: Tensor, packed: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, packed, None, "none", [], "")
