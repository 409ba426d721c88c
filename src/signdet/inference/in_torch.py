"""A run's model in torch, taking and giving arrays."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from signdet.models.base import Model, Recurrent
from signdet.models.weights import build_model, load_weights
from signdet.runs.recipe import Recipe
from signdet.system.process import restoring_torch


@restoring_torch()
def load_model(recipe: Recipe, checkpoint: Path) -> Model:
    return load_weights(build_model(recipe.model, recipe.input_size), checkpoint)


class TorchModel:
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
