"""The LSTM that Moryossef et al. 2020 trained on the DGS Corpus, from its Keras file."""

import logging
from pathlib import Path

import h5py
import torch

from signdet.core.errors import SigndetError
from signdet.models.base import Model
from signdet.models.weights import build_model
from signdet.poses.skeleton import BODY_25
from signdet.system.files import content_digest
from signdet.system.parts import Part

log = logging.getLogger(__name__)

MODEL = Part("PoseLSTM", {"hidden_size": 64, "dropout": 0.5})
_TESTED = "6cbcc41760339f7d3e1ac5681e3be23a"  # how the SHA-256 of the file that we measured begins


def from_keras(path: Path) -> Model:
    model = build_model(MODEL, len(BODY_25))
    try:
        with h5py.File(path, "r", locking=False) as file:
            model.load_state_dict(_weights(file["model_weights"]))
    except (OSError, KeyError, IndexError, RuntimeError) as error:
        raise SigndetError(
            f"{path}: is missing, or is not the published detector's model.h5. Fetch it again."
        ) from error
    if content_digest(path) != _TESTED:
        log.warning("This model.h5 is not the one that the manual's figures were measured with.")
    return model


def _weights(layers: h5py.Group) -> dict[str, torch.Tensor]:
    """Keras has the gates in torch's order, but its matrices transposed, and one bias for two."""

    def read(name: str) -> torch.Tensor:
        return torch.from_numpy(layers[f"{name}:0"][()]).t()

    cell, head, bias = "lstm/lstm/lstm_cell", read("dense/dense/kernel"), read("dense/dense/bias")
    return {
        "lstm.weight_ih_l0": read(f"{cell}/kernel"),
        "lstm.weight_hh_l0": read(f"{cell}/recurrent_kernel"),
        "lstm.bias_ih_l0": read(f"{cell}/bias"),
        "lstm.bias_hh_l0": torch.zeros_like(read(f"{cell}/bias")),
        # The softmax of two logits is the sigmoid of their difference.
        "head.weight": head[1:] - head[:1],
        "head.bias": bias[1:] - bias[:1],
    }
