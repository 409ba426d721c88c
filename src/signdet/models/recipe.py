"""`detector.json`: all that it takes, beside the weights, to use a trained model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from signdet.errors import SigndetError, require_format
from signdet.evaluation.segments import Segmenter
from signdet.files import read_json, write_json
from signdet.models.base import Model
from signdet.parts import Part
from signdet.runs.upgrade import upgrade_recipe

FORMAT = 2
_UNREADABLE = (OSError, RuntimeError, EOFError, BadZipFile, UnpicklingError, TypeError, ValueError)


def model_class(model: Part) -> type[Model]:
    kind = model.load()
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise SigndetError(
            f"{model.target} is no signdet model. Derive it from signdet.models.FrameModel or "
            "SegmentModel."
        )
    return kind


def build_model(model: Part, input_size: int) -> Model:
    model_class(model)
    built: Model = model.build(input_size=input_size)
    return built


@dataclass(frozen=True)
class Recipe:
    model: Part
    input_size: int
    features: Mapping[str, Any]  # an extractor's settings
    points: tuple[str, ...]  # the skeleton points behind the columns, in order
    segment_frames: int | None  # None for a model that decides about each frame
    pace: float | None  # the frame rate that a frame model is used to
    segmenter: Segmenter
    synthetic: bool

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    def write(self, path: Path) -> None:
        write_json(path, self.to_json())

    @classmethod
    def read(cls, path: Path) -> "Recipe":
        if not path.is_file():
            raise SigndetError(f"{path}: is missing. Name a whole run that `signdet train` made.")
        stored = read_json(path)
        version = stored.pop("format", None)
        require_format(path, version, FORMAT)
        try:
            stored = upgrade_recipe(stored, version)
            stored["model"], stored["points"] = Part(**stored["model"]), tuple(stored["points"])
            return cls(**{**stored, "segmenter": Segmenter(**stored["segmenter"])})
        except (KeyError, TypeError) as error:
            raise SigndetError(f"{path}: is damaged ({error}). Copy the run again.") from error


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
