"""Our own frame models run as ONNX from the user's cache, since torch takes seconds to load."""

import json
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import numpy as np

from signdet.runs.recipe import Recipe
from signdet.runs.run import BEST, RECIPE, Run
from signdet.system.cache import cached_file
from signdet.system.files import content_digest
from signdet.system.onnx_runtime import open_session


def runs_as_onnx(recipe: Recipe) -> bool:
    return recipe.segment_frames is None and not recipe.model.foreign_targets


def cache_export(run: Run) -> None:
    """Export while torch is loaded anyway, so that the first prediction starts quickly too."""
    if runs_as_onnx(recipe := Recipe.read(run.folder / RECIPE)):
        with suppress(OSError):  # a full cache must not spoil a finished run
            ExportedModel(recipe, run.folder)


class ExportedModel:
    def __init__(self, recipe: Recipe, run: Path) -> None:
        def export(path: Path) -> None:
            from signdet.inference.in_torch import export_onnx, load_model

            export_onnx(recipe, load_model(recipe, run), path)

        sources = run / BEST, run / RECIPE, Path(str(files("signdet")), "models")
        with cached_file([content_digest(one) for one in sources], ".onnx", export) as path:
            self._session = open_session(path, threads=1)
        metadata = self._session.get_modelmeta().custom_metadata_map
        state = json.loads(metadata["initial_state"])
        self.initial_state = np.array(state["values"], np.float32).reshape(state["shape"])
        self.delay: int = json.loads(metadata["look_ahead"])["frames"]

    def advance(self, features: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities, state = self._session.run(None, {"features": features[None], "state": state})
        return probabilities[0], state
