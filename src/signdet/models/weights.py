"""Building a model, and loading its weights without running anything in their file."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from signdet.core.errors import SigndetError
from signdet.models.base import Model
from signdet.system.parts import Part

_UNREADABLE = (OSError, RuntimeError, EOFError, BadZipFile, UnpicklingError, TypeError, ValueError)


def check_model(model: Part) -> None:
    kind = model.load()
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise SigndetError(
            f"{model.target} is no signdet model. Derive it from signdet.models.FrameModel or "
            "SegmentModel."
        )
    model.check("input_size")


def build_model(model: Part, input_size: int) -> Model:
    check_model(model)
    built: Model = model.build(input_size=input_size)
    return built


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        with ZipFile(path) as archive:  # torch does not compare the checksums that it writes
            if damaged := archive.testzip():
                raise BadZipFile(damaged)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except _UNREADABLE as error:
        raise SigndetError(
            f"{path}: is missing, damaged, or holds more than weights. Copy the whole run again."
        ) from error


def load_weights(model: Model, checkpoint: Path) -> Model:
    try:
        model.load_state_dict(read_checkpoint(checkpoint)["state_dict"])
    except (KeyError, RuntimeError) as error:
        raise SigndetError(
            f"{checkpoint}: does not fit {type(model).__name__}. Use the model's code as it was "
            "in training."
        ) from error
    return model.eval()
