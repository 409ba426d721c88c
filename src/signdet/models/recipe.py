"""`detector.json`: all that it takes, beside the weights, to use a trained model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from signdet.core.errors import SigndetError, require_format
from signdet.core.validation import read_record
from signdet.evaluation.segments import Segmenter
from signdet.models.base import Model
from signdet.runs.upgrade import upgrade_model
from signdet.system.files import read_json
from signdet.system.parts import Part

FORMAT = 2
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


@dataclass(frozen=True)
class Recipe:
    model: Part
    input_size: int
    features: Mapping[str, Any]  # an extractor's description
    points: tuple[str, ...]  # the skeleton points behind the columns, in order
    segment_frames: int | None  # None for a model that decides about each frame
    training_fps: float | None  # of a frame model; stored as `pace`
    segmenter: Segmenter
    synthetic: bool

    def to_json(self) -> dict[str, Any]:
        stored = {"format": FORMAT, **asdict(self)}
        stored["model"] = {key: getattr(self.model, key) for key in ("target", "arguments", "code")}
        return {"pace" if key == "training_fps" else key: value for key, value in stored.items()}

    @classmethod
    def read(cls, path: Path) -> "Recipe":
        if not path.is_file():
            raise SigndetError(f"{path}: is missing. Name a whole run that `signdet train` made.")
        stored = read_json(path)
        require_format(path, stored.get("format"), FORMAT)
        recipe = read_record(cls, {**stored, "training_fps": stored.get("pace")}, path)
        return replace(recipe, model=upgrade_model(recipe.model))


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
