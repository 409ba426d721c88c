"""Building a model, and the files of its weights: our checkpoints and the published Keras file.

Reading either runs no code from the file.
"""

import logging
import random
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import h5py
import numpy as np
import torch

from signdet.core.errors import SigndetError, some
from signdet.models.base import Model
from signdet.poses.skeleton import BODY_25
from signdet.system.files import atomic, content_digest
from signdet.system.parts import Part

log = logging.getLogger(__name__)

# The LSTM that Moryossef et al. 2020 trained on the DGS Corpus.
PUBLISHED_MODEL = Part("PoseLSTM", {"hidden_size": 64, "dropout": 0.5})
_MEASURED_FILE = "6cbcc41760339f7d3e1ac5681e3be23a"  # the start of its SHA-256
_UNREADABLE = (OSError, RuntimeError, EOFError, BadZipFile, UnpicklingError, TypeError, ValueError)


def seed_generators(seed: int) -> None:
    """Seed torch, NumPy and Python, since a user's model may draw from any of them."""
    torch.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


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


def serialised(state: object) -> bytes:
    """As torch saves it. Anything that `read_checkpoint` would not load is refused."""
    content = BytesIO()
    torch.save(state, content)
    content.seek(0)
    if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(content):
        raise SigndetError(
            f"A checkpoint would hold {some(sorted(unsafe))}, and so could not be loaded. Let the "
            "state_dict of your callback, scheduler or model return only tensors and plain Python "
            "values."
        )
    return content.getvalue()


def write_checkpoint(path: Path, checkpoint: Mapping[str, Any]) -> None:
    content = serialised(checkpoint)  # torch's own file writer would not say that the disk is full
    with atomic(path) as partial:
        partial.write_bytes(content)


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


def from_keras(path: Path) -> Model:
    """The published detector, from its `model.h5`."""
    model = build_model(PUBLISHED_MODEL, len(BODY_25))
    try:
        with h5py.File(path, "r", locking=False) as file:
            model.load_state_dict(_keras_weights(file["model_weights"]))
    except (OSError, KeyError, IndexError, RuntimeError) as error:
        raise SigndetError(
            f"{path}: is missing, or is not the published detector's model.h5. Fetch it again."
        ) from error
    if content_digest(path) != _MEASURED_FILE:
        log.warning("This model.h5 is not the one that the manual's figures were measured with.")
    return model


def _keras_weights(layers: h5py.Group) -> dict[str, torch.Tensor]:
    """Keras orders the gates as torch does. Its matrices are transposed, and it has one bias."""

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
