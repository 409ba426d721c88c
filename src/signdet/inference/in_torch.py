"""A run's model in torch: loading it, running it on arrays, and exporting it as ONNX."""

import json
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.inference.stream import look_ahead
from signdet.models.base import Model, Recurrent
from signdet.models.weights import build_model, load_weights
from signdet.runs.recipe import Recipe
from signdet.runs.run import BEST
from signdet.system.process import restoring_torch


@restoring_torch()
def load_model(recipe: Recipe, run: Path) -> Model:
    return load_weights(build_model(recipe.model, recipe.input_size), run / BEST)


class TorchModel:
    """A model that takes and gives NumPy arrays, for one sequence at a time."""

    def __init__(self, model: Any) -> None:
        self._model, self.delay = model, model.delay
        self.initial_state = model.initial_state(1) if isinstance(model, Recurrent) else None

    @torch.inference_mode()
    def __call__(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(self._model.probabilities(torch.from_numpy(features)))

    @torch.inference_mode()
    def advance(self, features: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        logits, state = self._model.advance(torch.from_numpy(features)[None], state)
        return self._model.signing(logits)[0].numpy(), state


# For the metadata of an export, whose users compute the features themselves.
_FEATURE_DESCRIPTIONS = {
    "flow": "Divide x and y by the mean distance between the shoulders. A value is the length of a "
    "point's step since the previous frame, times fps; 0 where the point is missing in either. "
    "With positions, x and y of each point from the middle of the shoulders follow; 0 if missing. "
    "For input slower than the recipe's pace, feed each row round(pace / fps) times. "
    "If the recipe has min_visibility, MediaPipe's body points at or below it are missing. If it "
    "has max_jump, a shoulder's step of more than max_jump * max(1, 25 / fps) shoulder widths "
    "starts a new shot: that frame's speeds are 0, and the mean distance is taken anew.",
    "kinematics": "Subtract the middle of the shoulders from x and y, and divide by the distance "
    "between the shoulders, as a running mean with weights exp(-age / 30 s). MediaPipe's body "
    "points at or below min_visibility are missing. A shoulder's step of more than max_jump * "
    "max(1, 25 / the source's rate) shoulder widths starts a new shot and a new mean. Interpolate "
    "linearly to fps, within a shot; a point that is missing on either side is missing. Measure "
    "fingers from point 0 of their hand, times 3. If symmetric, negate x on the right side. A row "
    "has the left side, then the right. A side has, for its points in the recipe's order: all x, "
    "all y, their changes since the last row times fps, and the lengths of those changes, each "
    "through asinh and 0 if unknown; then 1 for each point that was found. Changes are 0 in a "
    "shot's first row.",
    "backbone": "RGB frames at fps, stretched to size x size, normalised as the timm backbone "
    "expects. The values are its pooled output; for VGG, the first dense layer after its ReLU. "
    "Reset the state every segment_frames frames, and read the last probability.",
}


class _Step(torch.nn.Module):
    """A recurrent model with its state as an input and an output."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        if not isinstance(model, Recurrent):
            raise SigndetError(
                f"{type(model).__name__} has no state to export. Give it the methods initial_state "
                "and advance."
            )
        self.model = model

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, state = self.model.advance(features, state)
        return self.model.signing(logits), state


def export_onnx(recipe: Recipe, model: Model, path: Path) -> None:
    import onnx

    step, graph = _Step(model).eval(), BytesIO()
    state = step.model.initial_state(1)
    sequence, by_batch = {0: "batch", 1: "frames"}, {1: "batch"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The newer exporter (dynamo=True) will not do as of torch 2.14: it declares a fixed number
        # of frames for the pose-LSTM's output, and fails on the second LSTM of a process.
        torch.onnx.export(
            step,
            (torch.zeros(1, 2, recipe.input_size), state),
            graph,  # type: ignore[arg-type]
            input_names=["features", "state"],
            output_names=["probabilities", "next_state"],
            dynamic_axes={
                **dict.fromkeys(("features", "probabilities"), sequence),
                **dict.fromkeys(("state", "next_state"), by_batch),
            },
            opset_version=17,
            dynamo=False,
        )
    exported = onnx.load_from_string(graph.getvalue())
    metadata = {
        "signdet_version": __version__,
        "recipe": json.dumps(recipe.to_json()),
        "features": _FEATURE_DESCRIPTIONS.get(
            recipe.features["kind"], "As the extractor in the recipe computes them."
        ),
        "look_ahead": json.dumps({"frames": model.delay, "seconds": look_ahead(recipe, model)}),
        "initial_state": json.dumps(
            {"shape": list(state.shape), "values": state.flatten().tolist()}
        ),
    }
    onnx.helper.set_model_props(exported, metadata)
    path.write_bytes(exported.SerializeToString())
