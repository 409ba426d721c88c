"""The pretrained network behind picture features."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from timm.models.vgg import VGG
from torch import Tensor, nn
from torchvision.transforms.v2.functional import normalize

from signdet.core.errors import SetupError
from signdet.features.backbone import Backbone
from signdet.features.precision import in_bfloat16, named_device
from signdet.system.devices import check_device
from signdet.system.process import restoring_torch

log = logging.getLogger(__name__)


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
            from signdet.features.quantized import Quantized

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
