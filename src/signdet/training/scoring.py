"""Running a model over partitions. One process does it, so no frame is repeated or lost."""

from collections.abc import Iterable

import numpy as np
import torch

from signdet.core.errors import SigndetError
from signdet.datamodules.base import DataModule
from signdet.evaluation.scores import Scores
from signdet.models.base import Model


@torch.inference_mode()
def score_partitions(
    model: Model, data: DataModule, partitions: Iterable[str], device: torch.device
) -> dict[str, Scores]:
    model = model.eval().to(device)
    step = data.segment_frames or 1
    scores: dict[str, Scores] = {}
    for pieces in (pieces for name in partitions for pieces in data.scoring_batches(name)):
        batch = data.load(pieces)
        logits = model.logits(batch["features"].to(device), batch["mask"].to(device))
        signing = model.signing(logits).reshape(len(pieces), -1).cpu().numpy()
        classes = model.classes(logits)
        for row, (name, first, stop, *_, shown) in enumerate(pieces):
            if name not in scores:
                header = data.store.headers[name]
                count = header.length // step
                blank = None if classes is None else np.full(count, -1, dtype=np.int8)
                scores[name] = Scores(header.fps / step, np.full(count, np.nan, np.float32), blank)
            own, decided = scores[name], signing[row, shown - 1 :: shown][: (stop - first) // step]
            if np.isnan(decided).any():
                raise SigndetError(
                    f"The model gives NaN for {name}. Train with a lower optimizer.lr."
                )
            own.probabilities[first // step : stop // step] = decided
            if own.classes is not None and classes is not None:
                own.classes[first // step] = int(classes[row])
    return scores
