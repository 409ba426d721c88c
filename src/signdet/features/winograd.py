"""3 x 3 convolutions with their ReLU by Winograd's F(4 x 4, 3 x 3), for inference on a CPU.

torch's direct convolution already runs at the processor's peak, so only less arithmetic is faster.
This takes a quarter of the multiplications. Its rounding error is far below half precision's.

The transforms are those for the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray 2016). They are
compiled, because as tensor operations they cost more than the multiplications that they save.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numba import njit
from numpy import float32, ndarray

from signdet.features.matrices import Matrices

_KERNEL_TIMES_24 = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_TWO, _FOUR, _FIVE, _EIGHT = map(float32, (2, 4, 5, 8))  # a literal would widen the sums to 64 bits


@dataclass(frozen=True)
class Maps:
    """Pictures x rows x columns x channels, in zeros that give a border and fill the last tiles."""

    framed: ndarray
    height: int
    width: int

    @classmethod
    def zeros(cls, count: int, height: int, width: int, channels: int) -> "Maps":
        rows, columns = (4 * -(-length // 4) + 2 for length in (height, width))
        return cls(np.zeros((count, rows, columns, channels), float32), height, width)

    @classmethod
    def of(cls, values: ndarray) -> "Maps":
        maps = cls.zeros(*values.shape)
        maps.values[:] = values
        return maps

    @property
    def values(self) -> ndarray:
        return self.framed[:, 1 : self.height + 1, 1 : self.width + 1]

    def max_pooled(self) -> "Maps":
        height, width = self.height // 2, self.width // 2
        pooled = Maps.zeros(len(self.framed), height, width, self.framed.shape[3])
        even = self.values[:, : 2 * height, : 2 * width]
        rows = np.maximum(even[:, ::2], even[:, 1::2])
        np.maximum(rows[:, :, ::2], rows[:, :, 1::2], out=pooled.values)
        return pooled


class ConvRelu:
    """A Conv2d with a 3 x 3 kernel, stride 1, padding 1 and a bias, and then a ReLU."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        along_one_axis = torch.tensor(_KERNEL_TIMES_24, dtype=torch.float32)
        kernels = weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
        transformed = torch.kron(along_one_axis, along_one_axis) @ kernels / 24**2
        self._kernels = Matrices(transformed.view(36, weight.shape[1], weight.shape[0]))
        self._bias = bias.detach().numpy()

    def __call__(self, maps: Maps) -> Maps:
        count, inputs, outputs = len(maps.framed), maps.framed.shape[3], len(self._bias)
        result = Maps.zeros(count, maps.height, maps.width, outputs)
        rows, columns = (length // 4 for length in maps.framed.shape[1:3])
        # Narrow layers take few tiles at once, which then stay in cache. In wide layers it is the
        # kernels that do not fit, and more tiles share each reading of them.
        step = max(1, outputs // columns)
        for first in range(0, count * rows, step):
            tiles = np.empty((6, 6, min(step, count * rows - first), columns, inputs), float32)
            _transform_inputs(maps.framed, first, tiles)
            terms = self._kernels(torch.from_numpy(tiles).view(36, -1, inputs)).numpy()
            terms[7] += self._bias  # the one term that every output takes exactly once
            _transform_outputs(terms.reshape(*tiles.shape[:4], outputs), first, result.framed)
        result.framed[:, maps.height + 1 :] = result.framed[:, :, maps.width + 1 :] = 0
        return result


# The loops below are kept apart: with more arrays in one, the compiler does not vectorise it.
Rows = tuple[ndarray, ...]


@njit(inline="always")
def _six_terms(d: Rows, terms: Rows) -> None:
    (d0, d1, d2, d3, d4, d5), (t0, t1, t2, t3, t4, t5) = d, terms
    for c in range(len(d0)):
        t0[c] = _FOUR * d0[c] - _FIVE * d2[c] + d4[c]
    for c in range(len(d0)):
        even, odd = d4[c] - _FOUR * d2[c], d3[c] - _FOUR * d1[c]
        t1[c], t2[c] = even + odd, even - odd
    for c in range(len(d0)):
        even, odd = d4[c] - d2[c], _TWO * (d3[c] - d1[c])
        t3[c], t4[c] = even + odd, even - odd
    for c in range(len(d0)):
        t5[c] = _FOUR * d1[c] - _FIVE * d3[c] + d5[c]


@njit(inline="always")
def _four_outputs(terms: Rows, outputs: Rows, floor: float32) -> None:
    (t0, t1, t2, t3, t4, t5), (o0, o1, o2, o3) = terms, outputs
    for c in range(len(t0)):
        o0[c] = max(t0[c] + t1[c] + t2[c] + t3[c] + t4[c], floor)
    for c in range(len(t0)):
        o1[c] = max(t1[c] - t2[c] + _TWO * (t3[c] - t4[c]), floor)
        o2[c] = max(t1[c] + t2[c] + _FOUR * (t3[c] + t4[c]), floor)
    for c in range(len(t0)):
        o3[c] = max(t1[c] - t2[c] + _EIGHT * (t3[c] - t4[c]) + t5[c], floor)


@njit(inline="always")
def _six(array: ndarray, first: int, step: int) -> Rows:
    return (
        array[first],
        array[first + step],
        array[first + 2 * step],
        array[first + 3 * step],
        array[first + 4 * step],
        array[first + 5 * step],
    )


@njit(inline="always")
def _four(array: ndarray, first: int, step: int) -> Rows:
    return array[first], array[first + step], array[first + 2 * step], array[first + 3 * step]


@njit(nogil=True, fastmath={"contract"})
def _transform_inputs(framed: ndarray, first: int, tiles: ndarray) -> None:
    """Fill `tiles` (6 x 6 x tile rows x tile columns x channels) from tile row `first` on."""
    _, height, width, channels = framed.shape
    _, _, rows, columns, _ = tiles.shape
    lines, terms = framed.reshape(-1, width * channels), tiles.reshape(-1, channels)
    halfway = np.empty((6 * width, channels), float32)
    for row in range(rows):
        picture, top = divmod(first + row, height // 4)
        _six_terms(_six(lines, picture * height + 4 * top, 1), _six(halfway.reshape(6, -1), 0, 1))
        for i in range(6):
            for column in range(columns):
                place = (6 * i * rows + row) * columns + column
                _six_terms(
                    _six(halfway, i * width + 4 * column, 1), _six(terms, place, rows * columns)
                )


@njit(nogil=True, fastmath={"contract"})
def _transform_outputs(tiles: ndarray, first: int, framed: ndarray) -> None:
    """The way back, with the ReLU."""
    _, height, width, channels = framed.shape
    _, _, rows, columns, _ = tiles.shape
    lines, pixels = tiles.reshape(36 * rows, -1), framed.reshape(-1, channels)
    halfway = np.empty((4 * 6 * columns, channels), float32)
    for row in range(rows):
        picture, top = divmod(first + row, height // 4)
        for j in range(6):
            outputs = _four(halfway.reshape(4 * 6, -1), j, 6)
            _four_outputs(_six(lines, j * rows + row, 6 * rows), outputs, float32(-np.inf))
        for i in range(4):
            start = (picture * height + 4 * top + i + 1) * width + 1
            for column in range(columns):
                terms = _six(halfway, 6 * i * columns + column, columns)
                _four_outputs(terms, _four(pixels, start + 4 * column, 1), float32(0))
