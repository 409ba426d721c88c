"""The pretrained network behind picture features, in float32, bfloat16 or int8."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from sklearn.datasets import load_sample_images
from timm.models.vgg import VGG
from torch import Tensor, nn
from torchvision.transforms.v2.functional import normalize

from signdet.core.errors import SetupError
from signdet.formats.video import stretch
from signdet.system.cache import cached_file
from signdet.system.devices import check_device
from signdet.system.logs import output_to
from signdet.system.process import open_session, restoring_torch, without_telemetry

log = logging.getLogger(__name__)


class Network(NamedTuple):
    name: str  # in timm
    weights: Path | None  # None fetches them from huggingface.co
    weights_digest: str | None
    size: int  # of the pictures

    @property
    def is_vgg(self) -> bool:
        return self.name.startswith("vgg")


class Encoder:
    """Turns RGB pictures (n x size x size x 3, uint8) into features (n x values, float16)."""

    def __init__(self, network: Network, device: str, precision: str) -> None:
        self._device = _named_device("cpu" if (device, precision) == ("auto", "int8") else device)
        if precision == "int8" and not network.is_vgg:
            raise SetupError("features.precision=int8 is for VGG backbones. Leave it out.")
        if precision == "int8" and self._device.type != "cpu":
            raise SetupError("features.precision=int8 runs on a CPU. Leave features.device out.")
        name = check_device(self._device, "features.device")
        advice = _faster_setting(network, self._device) if precision == "float32" else ""
        log.info("Picture features run on %s, in %s.%s", name, precision, advice)

        model = _pretrained(network.name, network.weights)
        self._mean, self._std = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
        layers = up_to_first_dense_layer(model) if isinstance(model, VGG) else model
        layers.eval().requires_grad_(False).to(self._device).to(memory_format=torch.channels_last)
        self._layers: Callable[[Tensor], Tensor] = layers
        if precision == "int8":
            layers[0] = _InInt8(layers[0], network, self._normalised)
        if isinstance(model, VGG) and self._device.type == "cpu":
            layers[0] = _OneByOne(layers[0])
        if precision == "bfloat16":
            self._layers = in_bfloat16(layers, self._device)

    def _normalised(self, pictures: np.ndarray) -> Tensor:
        batch = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2) / 255
        return normalize(batch, self._mean, self._std)

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        # Left to itself, a recent NVIDIA GPU rounds float32 convolutions to 10 bits.
        exactly = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
        with exactly if self._device.type == "cuda" else nullcontext():
            return self._layers(self._normalised(pictures)).half().cpu().numpy()


def _named_device(name: str) -> torch.device:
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


def _faster_setting(network: Network, device: torch.device) -> str:
    """A sentence that names the precisions that are faster than float32 here, if any are."""
    faster = {"bfloat16": _cpu_has_bfloat16(), "int8": network.is_vgg}
    names = " or ".join(f"features.precision={name}" for name in faster if faster[name])
    return f" A new run is faster with {names}." if names and device.type == "cpu" else ""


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


def up_to_first_dense_layer(vgg: Any) -> nn.Sequential:
    """timm keeps that layer as a 7 x 7 convolution; as a matrix product it is much faster."""
    convolution = vgg.pre_logits.fc1
    dense = nn.Linear(convolution.weight[0].numel(), convolution.out_channels, device="meta")
    dense.weight, dense.bias = nn.Parameter(convolution.weight.flatten(1)), convolution.bias
    return nn.Sequential(vgg.features, nn.AdaptiveAvgPool2d(7), nn.Flatten(), dense, nn.ReLU())


def in_bfloat16(layers: nn.Module, device: torch.device) -> Callable[[Tensor], Tensor]:
    layers.bfloat16()
    if device.type != "cpu" or _cpu_has_bfloat16():
        return lambda batch: layers(batch.bfloat16())
    # Without the instructions, torch takes four times as long in bfloat16 as in float32. Computing
    # in float32 and rounding after each layer gives the same features.
    for layer in layers.float().modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_hook(lambda _, __, values: values.bfloat16().float())
    return lambda batch: layers(batch.bfloat16().float())


class _OneByOne(nn.Sequential):
    """The maps of one picture fit into a processor's cache, and those of a batch do not."""

    def forward(self, pictures: Tensor) -> Tensor:
        return torch.cat([self[0](one) for one in pictures.split(1)])


class _InInt8(nn.Module):
    """A VGG's convolutions, converted once and then run by onnxruntime."""

    def __init__(
        self, convolutions: nn.Module, network: Network, normalise: Callable[[np.ndarray], Tensor]
    ) -> None:
        super().__init__()

        def convert(path: Path) -> None:
            log.info("Converting %s to int8, once.", network.name)
            _quantize(convolutions, normalise(_photographs(network.size)), path)

        key = ["int8", network.name, network.weights_digest, network.size]
        with cached_file(key, ".onnx", convert) as path:
            self._session = open_session(path, torch.get_num_threads())

    def forward(self, picture: Tensor) -> Tensor:
        return torch.from_numpy(self._session.run(None, {"picture": picture.numpy()})[0])


def _photographs(size: int) -> np.ndarray:
    """Pictures that set each layer's range. A corpus's own would leak its test set."""
    whole = load_sample_images().images
    halves = [half for picture in whole for half in np.array_split(picture, 2, axis=1)]
    return np.stack([stretch(picture, size) for picture in (*whole, *halves)])


class _Calibration:
    """Pictures in the form in which onnxruntime asks for them."""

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
        with output_to(os.devnull):  # it prints advice for developers
            quantize_static(
                graph,
                path,
                _Calibration(pictures),
                QuantFormat.QOperator,
                per_channel=True,
                reduce_range=True,  # or sums overflow on processors without VNNI
                activation_type=QuantType.QUInt8,
            )
