"""A VGG's convolutions in 8-bit integers, through onnxruntime."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_sample_images
from torch import Tensor, nn

from signdet import __version__
from signdet.core.errors import SetupError
from signdet.features.backbone import Backbone
from signdet.formats.display import stretch
from signdet.system.files import atomic, fingerprint
from signdet.system.logs import output_to
from signdet.system.onnx_runtime import open_session, without_telemetry
from signdet.system.user_cache import user_cache

log = logging.getLogger(__name__)

Normalise = Callable[[np.ndarray], Tensor]


class Quantized(nn.Module):
    def __init__(self, convolutions: nn.Module, backbone: Backbone, normalise: Normalise) -> None:
        super().__init__()
        if not next(convolutions.parameters()).is_cpu:
            raise SetupError("features.precision=int8 runs on a CPU. Leave features.device out.")
        with user_cache() as folder:
            path = folder / f"{fingerprint([__version__, backbone.settings()], 32)}.onnx"
            if not path.exists():
                log.info("Converting %s to int8, once.", backbone.name)
                with atomic(path) as partial:
                    _quantize(convolutions, normalise(_photographs(backbone.size)), partial)
            self._session = open_session(path, torch.get_num_threads())

    def forward(self, pictures: Tensor) -> Tensor:
        maps = (self._session.run(None, {"picture": one.numpy()})[0] for one in pictures.split(1))
        return torch.from_numpy(np.concatenate(list(maps)))


def _photographs(size: int) -> np.ndarray:
    """They set each layer's range. No corpus does, or its test set would shape its features."""
    whole = load_sample_images().images
    halves = [half for picture in whole for half in np.array_split(picture, 2, axis=1)]
    return np.stack([stretch(picture, size) for picture in (*whole, *halves)])


class _Calibration:
    def __init__(self, pictures: Tensor) -> None:
        self._feeds: Iterator[Any] = ({"picture": one.numpy()} for one in pictures.split(1))

    def get_next(self) -> Any:
        return next(self._feeds, None)


@without_telemetry()
def _quantize(convolutions: nn.Module, pictures: Tensor, path: Path) -> None:
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        graph = Path(folder, "float.onnx")
        torch.onnx.export(
            convolutions, (pictures[:1],), graph, input_names=["picture"], dynamo=False
        )
        with output_to(os.devnull):  # it gives advice that is meant for us
            quantize_static(
                graph,
                path,
                _Calibration(pictures),
                QuantFormat.QOperator,
                per_channel=True,
                reduce_range=True,  # or sums overflow on processors without VNNI
                activation_type=QuantType.QUInt8,
            )
