"""What a run stores about its detector."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError, require_format
from signdet.core.validation import read_record
from signdet.evaluation.segments import Segmenter
from signdet.poses.skeleton import SHOULDERS
from signdet.runs.result import FORMAT
from signdet.runs.upgrade import upgrade_target
from signdet.system.files import read_json
from signdet.system.parts import Part


@dataclass(frozen=True)
class Recipe:
    """`detector.json`: everything except the weights that is needed to use a trained model."""

    model: Part
    input_size: int
    features: Mapping[str, Any]  # an extractor's description
    points: tuple[str, ...]  # the skeleton points behind the columns, in order
    segment_frames: int | None  # None for a model that decides about each frame
    training_fps: float | None  # the frame rate that a frame model was trained at; stored as `pace`
    segmenter: Segmenter
    synthetic: bool

    @property
    def stream_points(self) -> tuple[str, ...]:
        """The points that a stream needs: the features' own, and the shoulders for the scale."""
        return tuple(dict.fromkeys([*self.points, *SHOULDERS])) if self.points else ()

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
        model = replace(recipe.model, target=upgrade_target(recipe.model.target))
        return replace(recipe, model=model)
