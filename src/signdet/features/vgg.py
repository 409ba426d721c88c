"""A timm VGG up to its first dense layer and that layer's ReLU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from signdet.features.winograd import ConvRelu, Maps

_LARGE_BLOCKS = 3  # one picture's maps fit in a CPU's cache here, a batch's do not


class Vgg(nn.Module):
    def __init__(self, vgg: Any) -> None:
        super().__init__()
        # timm keeps that layer as a 7 x 7 convolution; as a matrix product it is much quicker.
        self._weight, self._bias = vgg.pre_logits.fc1.weight.flatten(1), vgg.pre_logits.fc1.bias
        on_cpu = self._weight.device.type == "cpu"
        self._convolutions = _CpuConvolutions(list(vgg.features)) if on_cpu else vgg.features

    def forward(self, pictures: Tensor) -> Tensor:
        flat = nn.functional.adaptive_avg_pool2d(self._convolutions(pictures), 7).flatten(1)
        return nn.functional.linear(flat, self._weight, self._bias).relu()


class _CpuConvolutions:
    """Each core takes pictures of its own, which is quicker than all working on each picture."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self._blocks: list[list[ConvRelu]] = [[]]
        for layer, following in pairwise(layers):
            if isinstance(layer, nn.MaxPool2d):
                self._blocks.append([])
            elif isinstance(layer, nn.Conv2d):
                normed = isinstance(following, nn.BatchNorm2d)
                whole: Any = fuse_conv_bn_eval(layer, following) if normed else layer
                self._blocks[-1].append(ConvRelu(whole.weight, whole.bias))

    def __call__(self, pictures: Tensor) -> Tensor:
        values, cores = pictures.permute(0, 2, 3, 1).numpy(), torch.get_num_threads()
        if len(values) == 1:  # as in a stream; it is left to torch's own threads
            maps = self._convolve(values)
        else:
            shares = np.array_split(values, min(cores, len(values)))
            try:
                with ThreadPoolExecutor(len(shares), initializer=_keep_to_one_core) as pool:
                    maps = np.concatenate(list(pool.map(self._convolve, shares)))
            finally:
                torch.set_num_threads(cores)  # or later threads would inherit the pool's setting
        return torch.from_numpy(maps).permute(0, 3, 1, 2)

    def _convolve(self, pictures: np.ndarray) -> np.ndarray:
        large, small = self._blocks[:_LARGE_BLOCKS], self._blocks[_LARGE_BLOCKS:]
        return _through(small, np.concatenate([_through(large, one[None]) for one in pictures]))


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
