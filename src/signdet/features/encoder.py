"""The pretrained network behind picture features."""

from pathlib import Path
from typing import Any, cast

import numpy as np
import timm
import torch
from timm.models.vgg import VGG
from torch import Tensor, nn
from torchvision.transforms.v2.functional import normalize

from signdet.errors import SetupError
from signdet.features.winograd import WinogradConv


class Encoder:
    """RGB pictures (n x size x size x 3, uint8) to features at half precision."""

    def __init__(self, name: str, weights: Path | None, device: str) -> None:
        # A name with a prefix would make timm read a configuration from elsewhere.
        if ":" in name or not timm.is_model(name):
            raise SetupError(
                f"features.backbone is {name!r}, which timm does not know. Give a name from "
                "timm.list_pretrained(), such as vgg16.tv_in1k or resnet18.a1_in1k."
            )
        overlay = {"file": str(weights)} if weights else None
        try:
            model: Any = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay)
        except Exception as error:  # timm passes on whatever its hub and loaders raise
            raise SetupError(
                f"The weights of {name} could not be loaded from {weights or 'huggingface.co'} "
                f"({str(error).strip().splitlines()[0]}). Where there is internet, run "
                f"`hf download timm/{name} --local-dir DIR`, and set features.weights=DIR."
            ) from error
        if device == "auto":
            device = str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        try:
            self._device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise SetupError(
                f"features.device={device} is not available. Give auto or cpu."
            ) from error
        self._mean, self._std = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
        model.reset_classifier(0)
        model = model.eval().requires_grad_(False).to(self._device)
        self._model = _Vgg(model) if isinstance(model, VGG) else _channels_last(model)

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        batch = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2) / 255
        return self._model(normalize(batch, self._mean, self._std)).half().cpu().numpy()


def _channels_last(module: Any) -> nn.Module:
    return module.to(memory_format=torch.channels_last)


class _Vgg(nn.Module):
    """Up to the first dense layer and its ReLU."""

    def __init__(self, vgg: Any) -> None:
        super().__init__()
        # timm keeps that layer as a 7 x 7 convolution; as a matrix product it is much quicker.
        self._weight, self._bias = vgg.pre_logits.fc1.weight.flatten(1), vgg.pre_logits.fc1.bias
        self._on_cpu = self._weight.device.type == "cpu"
        layers = [self._quickest(layer) for layer in vgg.features]
        pools = [index for index, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]
        self.early = nn.Sequential(*layers[: pools[2] + 1])
        self.late = nn.Sequential(*layers[pools[2] + 1 :], nn.AdaptiveAvgPool2d(7), nn.Flatten())

    def _quickest(self, layer: Any) -> nn.Module:
        # In narrower layers the transforms cost more than they save.
        if self._on_cpu and isinstance(layer, nn.Conv2d) and layer.out_channels >= 128:
            return WinogradConv(layer.weight, cast(Tensor, layer.bias))
        return _channels_last(layer)

    def forward(self, pictures: Tensor) -> Tensor:
        # The early maps are large: one picture's fit in a CPU's cache, a batch's do not.
        parts = pictures.split(1) if self._on_cpu else [pictures]
        flat = self.late(torch.cat([self.early(part) for part in parts]))
        return nn.functional.linear(flat, self._weight, self._bias).relu()
