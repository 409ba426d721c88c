"""A timm VGG up to its first dense layer and that layer's ReLU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from signdet.features.matrices import Matrices
from signdet.features.winograd import ConvRelu, Maps

_LARGE_BLOCKS = 3  # one picture's maps fit in a CPU's cache here, a batch's do not


class Vgg(nn.Module):
    def __init__(self, vgg: Any) -> None:
        super().__init__()
        # timm keeps that layer as a 7 x 7 convolution; as a matrix product it is much quicker.
        dense = vgg.pre_logits.fc1
        self._weight, self._bias = Matrices(dense.weight.detach().flatten(1).T[None]), dense.bias
        on_cpu = dense.weight.is_cpu
        self._convolutions = _CpuConvolutions(list(vgg.features)) if on_cpu else vgg.features

    def forward(self, pictures: Tensor) -> Tensor:
        flat = nn.functional.adaptive_avg_pool2d(self._convolutions(pictures), 7).flatten(1)
        return (self._weight(flat[None])[0] + self._bias).relu()


class _CpuConvolutions:
    """Each core takes pictures of its own, which is quicker than all working on each picture."""

    def __init__(self, layers: Sequence[Any]) -> None:
        blocks: list[list[Any]] = [[]]
        for layer, following in pairwise(layers):
            if isinstance(layer, nn.MaxPool2d):
                blocks.append([])
            elif isinstance(layer, nn.Conv2d):
                normed = isinstance(following, nn.BatchNorm2d)
                blocks[-1].append(fuse_conv_bn_eval(layer, following) if normed else layer)
        # With three colours for input, Winograd's transforms would cost more than they save.
        self._first = blocks[0].pop(0).requires_grad_(False)
        self._blocks = [[ConvRelu(one.weight, one.bias) for one in block] for block in blocks]

    def __call__(self, pictures: Tensor) -> Tensor:
        cores = torch.get_num_threads()
        if len(pictures) == 1:  # as in a stream; it is left to torch's own threads
            maps = self._convolve(pictures)
        else:
            shares = pictures.tensor_split(min(cores, len(pictures)))
            try:
                with ThreadPoolExecutor(len(shares), initializer=_keep_to_one_core) as pool:
                    maps = np.concatenate(list(pool.map(self._convolve, shares)))
            finally:
                torch.set_num_threads(cores)  # or later threads would inherit the pool's setting
        return torch.from_numpy(maps).permute(0, 3, 1, 2)

    def _convolve(self, pictures: Tensor) -> np.ndarray:
        large, small = self._blocks[:_LARGE_BLOCKS], self._blocks[_LARGE_BLOCKS:]
        firsts = (self._first(one).relu_().permute(0, 2, 3, 1).numpy() for one in pictures.split(1))
        return _through(small, np.concatenate([_through(large, one) for one in firsts]))


def _keep_to_one_core() -> None:
    torch.get_num_threads()  # a thread's first question to torch would undo the next line
    torch.set_num_threads(1)


def _through(blocks: Sequence[Sequence[ConvRelu]], values: np.ndarray) -> np.ndarray:
    maps = Maps.of(values)
    for block in blocks:
        for layer in block:
            maps = layer(maps)
        maps = maps.max_pooled()
    return maps.values
