"""The pretrained network behind picture features."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from timm.models.vgg import VGG
from torchvision.transforms.v2.functional import normalize

from signdet.core.errors import SetupError
from signdet.features.vgg import Vgg
from signdet.system.devices import check_device
from signdet.system.process import restoring_torch

log = logging.getLogger(__name__)


class Encoder:
    """RGB pictures (n x size x size x 3, uint8) to features at half precision."""

    def __init__(self, name: str, weights: Path | None, device: str) -> None:
        # A name with a prefix would make timm read a configuration from elsewhere.
        if ":" in name or not timm.is_model(name):
            raise SetupError(
                f"features.backbone is {name!r}, which timm does not know. Give a name from "
                "timm.list_pretrained(), such as vgg16.tv_in1k or resnet18.a1_in1k."
            )
        self._device = _named_device(device)
        log.info("Picture features run on %s.", check_device(self._device, "features.device"))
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
        self._mean, self._std = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
        model.reset_classifier(0)
        model = model.eval().requires_grad_(False).to(self._device)
        self._model = (
            Vgg(model) if isinstance(model, VGG) else model.to(memory_format=torch.channels_last)
        )

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        batch = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2) / 255
        return self._model(normalize(batch, self._mean, self._std)).half().cpu().numpy()


def _named_device(name: str) -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise SetupError(
            f"features.device={name} is not available. Give auto, cpu or a GPU such as cuda:0."
        ) from error
