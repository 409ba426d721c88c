"""`detector.json`: all that it takes, beside the weights, to use a trained model."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from importlib import import_module
from inspect import getfile, signature
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from signdet.errors import SigndetError, require_format
from signdet.evaluation.segments import Segmenter
from signdet.files import content_digest, fingerprint, read_json, write_json
from signdet.models.base import Model

FORMAT = 1
_OUR_MODELS = ("signdet.models.pose_lstm.PoseLSTM", "signdet.models.vgg_rnn.VggRNN")


@dataclass(frozen=True)
class ModelSpec:
    target: str  # module.Class
    arguments: Mapping[str, Any]

    def _class(self) -> type[Model]:
        module, _, name = self.target.rpartition(".")
        try:
            kind = getattr(import_module(module), name)
        except (ImportError, AttributeError, ValueError) as error:
            raise SigndetError(
                f"The model {self.target} cannot be imported ({error}). Install its module, or put "
                "it in the folder that --config-dir names."
            ) from error
        if not (isinstance(kind, type) and issubclass(kind, Model)):
            raise SigndetError(
                f"{self.target} is no signdet model. Derive it from signdet.models.FrameModel or "
                "SegmentModel."
            )
        return kind

    def code_digest(self) -> str | None:
        """Of the module of a user's model, but not its comments and layout; None for ours."""
        if self.target in _OUR_MODELS:
            return None
        source = Path(getfile(self._class()))
        if source.suffix != ".py":
            return content_digest(source)
        return fingerprint(ast.unparse(ast.parse(source.read_bytes())))

    def build(self, input_size: int) -> Model:
        kind, arguments = self._class(), {"input_size": input_size, **self.arguments}
        try:
            signature(kind).bind(**arguments)
        except TypeError as error:
            raise SigndetError(
                f"{self.target} {error}. Its __init__ must take input_size and its YAML's keys."
            ) from error
        return kind(**arguments)


@dataclass(frozen=True)
class Recipe:
    model: ModelSpec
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
        require_format(path, stored.pop("format", None), FORMAT)
        try:
            stored["model"], stored["points"] = (
                ModelSpec(**stored["model"]),
                tuple(stored["points"]),
            )
            return cls(**{**stored, "segmenter": Segmenter(**stored["segmenter"])})
        except (KeyError, TypeError) as error:
            raise SigndetError(f"{path}: is damaged ({error}). Copy the run again.") from error

    def load_model(self, checkpoint: Path, trust: Collection[str]) -> Model:
        """A run may come from anybody, so it cannot make us import what the user did not name."""
        if self.model.target not in (*_OUR_MODELS, *trust):
            raise SigndetError(
                f"{checkpoint.parent.parent}: uses the model {self.model.target}, which is not "
                "signdet's own, and importing it runs its code. If you trust it, add "
                f"--trust {self.model.target} (in Python: trust=[...])."
            )
        return load_weights(self.model.build(self.input_size), checkpoint)


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (OSError, RuntimeError, EOFError, UnpicklingError, TypeError, ValueError) as error:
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
