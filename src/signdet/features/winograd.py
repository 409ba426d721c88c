"""3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3), for inference on a CPU.

torch's direct convolution already runs at the processor's peak, so only less arithmetic is faster.
This takes a quarter of the multiplications. Its rounding error is far below half precision's.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

# The transforms for the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray 2016).
_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL_TIMES_24 = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
_WORKING_VALUES = 2**20  # in the tiles that are transformed at once, so that they stay in cache


def _in_two_dimensions(matrix: list[list[int]]) -> Tensor:
    rows = torch.tensor(matrix, dtype=torch.float32)
    return torch.kron(rows, rows)


class WinogradConv(nn.Module):
    """Stands in for a Conv2d with a 3 x 3 kernel, stride 1, padding 1 and a bias."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        kernels = weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
        transformed = _in_two_dimensions(_KERNEL_TIMES_24) @ kernels / 24**2
        self._kernels = transformed.view(36, weight.shape[1], weight.shape[0])
        self._input, self._output = _in_two_dimensions(_INPUT), _in_two_dimensions(_OUTPUT)
        self._bias = bias.detach()

    def forward(self, pictures: Tensor) -> Tensor:
        count, _, height, width = pictures.shape
        rows, columns, channels = -(-height // 4), -(-width // 4), self._kernels.shape[2]
        margins = (0, 0, 1, 4 * columns - width + 1, 1, 4 * rows - height + 1)
        padded = functional.pad(pictures.permute(0, 2, 3, 1), margins)
        tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3)
        result = pictures.new_empty(count, rows, 4, columns, 4, channels)
        # Wide layers take more tiles at once, as their kernels are what leaves the cache.
        step = max(_WORKING_VALUES // (36 * channels), channels) // columns or 1
        some_pictures = step // rows or 1
        for n in (slice(i, i + some_pictures) for i in range(0, count, some_pictures)):
            for r in (slice(i, i + step) for i in range(0, rows, step)):
                part = tiles[:, :, n, r]
                inputs = (self._input @ part.reshape(36, -1)).view(36, -1, part.shape[-1])
                products = torch.bmm(inputs, self._kernels)
                products[7] += self._bias  # the one term that every output takes exactly once
                outputs = (self._output @ products.view(36, -1)).view(4, 4, *part.shape[2:5], -1)
                result[n, r] = outputs.permute(2, 3, 0, 4, 1, 5)
        return result.view(count, 4 * rows, 4 * columns, -1)[:, :height, :width].permute(0, 3, 1, 2)
