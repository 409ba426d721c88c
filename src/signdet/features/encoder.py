"""The pretrained network behind picture features."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import timm
import torch
from sklearn.datasets import load_sample_images
from timm.models.vgg import VGG
from torch import Tensor, nn
from torchvision.transforms.v2.functional import normalize

from signdet.core.errors import SetupError
from signdet.features.backbone import Backbone
from signdet.formats.video import stretch
from signdet.system.cache import cached_file
from signdet.system.devices import check_device
from signdet.system.logs import output_to
from signdet.system.onnx_runtime import open_session, without_telemetry
from signdet.system.process import restoring_torch

log = logging.getLogger(__name__)


def named_device(name: str) -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise SetupError(
            f"features.device={name} is not available. Give auto, cpu or a GPU such as cuda:0."
        ) from error


def _cpu_has_bfloat16() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def quickest_precision(device: str) -> str:
    return "bfloat16" if named_device(device).type == "cpu" and _cpu_has_bfloat16() else "float32"


def in_bfloat16(network: nn.Module, device: torch.device) -> Callable[[Tensor], Tensor]:
    network.bfloat16()
    if device.type != "cpu" or _cpu_has_bfloat16():
        return lambda batch: network(batch.bfloat16())
    # Here torch would take nine times as long. Rounding after each layer gives the same features.
    for layer in network.float().modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_hook(lambda _, __, values: values.bfloat16().float())
    return lambda batch: network(batch.bfloat16().float())


Normalise = Callable[[np.ndarray], Tensor]


class Quantized(nn.Module):
    def __init__(self, convolutions: nn.Module, backbone: Backbone, normalise: Normalise) -> None:
        super().__init__()
        if not next(convolutions.parameters()).is_cpu:
            raise SetupError("features.precision=int8 runs on a CPU. Leave features.device out.")

        def convert(path: Path) -> None:
            log.info("Converting %s to int8, once.", backbone.name)
            _quantize(convolutions, normalise(_photographs(backbone.size)), path)

        with cached_file(backbone.settings(), ".onnx", convert) as path:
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


class Encoder:
    """RGB pictures (n x size x size x 3, uint8) to features at half precision."""

    def __init__(self, backbone: Backbone, weights: Path | None) -> None:
        self._device, precision = named_device(backbone.device), backbone.precision
        if precision == "int8" and not backbone.backbone.startswith("vgg"):
            raise SetupError("features.precision=int8 is for VGG backbones. Leave it out.")
        if precision == "int8" and backbone.device == "auto":
            self._device = torch.device("cpu")
        device = check_device(self._device, "features.device")
        log.info("Picture features run on %s, in %s.", device, precision)
        model = _pretrained(backbone.backbone, weights)
        self._mean, self._std = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
        network = up_to_first_dense_layer(model) if isinstance(model, VGG) else model
        network.eval().requires_grad_(False).to(self._device).to(memory_format=torch.channels_last)
        self._network: Callable[[Tensor], Tensor] = network
        if precision == "bfloat16":
            self._network = in_bfloat16(network, self._device)
        elif precision == "int8":
            network[0] = Quantized(network[0], backbone, self._normalised)

    def _normalised(self, pictures: np.ndarray) -> Tensor:
        batch = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2) / 255
        return normalize(batch, self._mean, self._std)

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        return self._network(self._normalised(pictures)).half().cpu().numpy()


def up_to_first_dense_layer(vgg: Any) -> nn.Sequential:
    """timm keeps that layer as a 7 x 7 convolution; as a matrix product it is much quicker."""
    convolution = vgg.pre_logits.fc1
    dense = nn.Linear(convolution.weight[0].numel(), convolution.out_channels, device="meta")
    dense.weight, dense.bias = nn.Parameter(convolution.weight.flatten(1)), convolution.bias
    return nn.Sequential(vgg.features, nn.AdaptiveAvgPool2d(7), nn.Flatten(), dense, nn.ReLU())


def _pretrained(name: str, weights: Path | None) -> Any:
    # A name with a prefix would make timm read a configuration from elsewhere.
    if ":" in name or not timm.is_model(name):
        raise SetupError(
            f"features.backbone is {name!r}, which timm does not know. Give a name from "
            "timm.list_pretrained(), such as vgg16.tv_in1k or resnet18.a1_in1k."
        )
    overlay = {"file": str(weights)} if weights else None
    try:
        with restoring_torch():
            model: Any = timm.create_model(name, True, pretrained_cfg_overlay=overlay)
    except Exception as error:  # timm passes on whatever its hub and loaders raise
        raise SetupError(
            f"The weights of {name} could not be loaded from {weights or 'huggingface.co'} "
            f"({str(error).strip().splitlines()[0]}). Where there is internet, run "
            f"`hf download timm/{name} --local-dir DIR`, and set features.weights=DIR."
        ) from error
    model.reset_classifier(0)
    return model
