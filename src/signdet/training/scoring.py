"""Scoring a network: on dev during training, and on whole partitions at the end.

Both go through `_decide`, so the metric that chooses the best weights is the one that is reported.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import SIGNING, UNLABELLED
from signdet.datamodules.base import Batch, DataModule
from signdet.datamodules.frames import FrameDataModule
from signdet.datamodules.segments import SegmentDataModule
from signdet.evaluation.counts import Counts, Ranking, ratio
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD, Scores
from signdet.models.base import Model
from signdet.models.weights import seed_generators
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.run import DetectorSpec
from signdet.splits.base import Split
from signdet.training.losses import CrossEntropy

_TEMPERATURES = [twentieths / 20 for twentieths in range(20, 81)]


def _decide(model: Model, batch: Batch) -> Tensor:
    """The model's logits, with a probability of 0 for signing where nobody is in the picture."""
    logits = model.logits(batch["features"], batch["mask"]).float().clone()
    signing = logits if model.decides == "frame" else logits[:, SIGNING]
    signing[batch["nobody"]] = -math.inf
    return logits


class Validation:
    """Scores dev with a network of its own, into which the weights in training are copied.

    The final scores also come from a new network with stored weights. So whatever a callback does
    to the network in training, the best dev score belongs to the model that the run keeps.
    """

    def __init__(self, network: Model, with_auroc: bool) -> None:
        self.network = network.eval()
        self._with_auroc = with_auroc  # only on demand, since it sorts all decisions

    def start(self, weights: Mapping[str, Any], device: torch.device, dtype: Any) -> None:
        try:
            self.network.load_state_dict(weights)
        except RuntimeError as error:
            raise SigndetError(
                f"The layers of {type(self.network).__name__} have changed during training, as "
                "they do under pruning, so its weights could not be loaded again. Leave out the "
                "callback that changes them."
            ) from error
        self.network.to(device, dtype)
        self._counts, self._ranking = Counts(), Ranking()
        self._loss = self._seconds_with_somebody = self._seconds_in_right_class = 0.0

    def add(self, batch: Batch) -> None:
        model, counted = self.network, batch["labels"] != UNLABELLED
        logits, labels = _decide(model, batch)[counted], batch["labels"][counted]
        seconds = batch["seconds"][counted].cpu().double().numpy()
        signing, found = (labels == SIGNING).cpu().numpy(), model.signing(logits).cpu().numpy()
        cells = np.bincount(2 * ~signing + ~(found >= THRESHOLD), seconds, minlength=4)
        self._counts += Counts(*cells.tolist())
        if self._with_auroc:
            self._ranking.add(signing, found, seconds)
        if (classes := model.classes(logits)) is not None:
            self._seconds_in_right_class += seconds @ torch.eq(classes, labels).cpu().numpy()
        # Always the cross-entropy, so that runs with different losses can be compared. Where nobody
        # is in the picture it does not depend on the weights, and may be infinite.
        somebody = ~batch["nobody"][counted].cpu().numpy()
        losses = CrossEntropy()(logits, model.targets(labels)).cpu().double().numpy()
        self._loss += losses[somebody] @ seconds[somebody]
        self._seconds_with_somebody += seconds[somebody].sum()

    def metrics(self) -> dict[str, float]:
        """An undefined metric is NaN."""
        values = self._counts.rates()
        del values["signing_share"], values["majority_baseline"]
        values["loss"] = ratio(self._loss, self._seconds_with_somebody)
        if self.network.decides == "segment":
            values["accuracy_three_class"] = self._seconds_in_right_class / self._counts.seconds
        if self._with_auroc:
            values["auroc"] = self._ranking.auroc()
        return {name: math.nan if value is None else float(value) for name, value in values.items()}


@torch.inference_mode()
def score_partitions(
    model: Model, data: DataModule, partitions: Iterable[str], device: torch.device
) -> dict[str, Scores]:
    """The scores of each recording. One process computes them, so no frame is repeated or lost."""
    model = model.eval().to(device)
    step = data.segment_frames or 1  # frames for each decision
    scores: dict[str, Scores] = {}
    for pieces in (pieces for name in partitions for pieces in data.scoring_batches(name)):
        batch = {key: tensor.to(device) for key, tensor in data.load(pieces).items()}
        logits = _decide(model, batch)
        signing = model.signing(logits).reshape(len(pieces), -1).cpu().numpy()
        classes = model.classes(logits)
        for row, piece in enumerate(pieces):
            name, first, stop = piece.recording, piece.first // step, piece.stop // step
            if name not in scores:
                header = data.store.headers[name]
                count = header.length // step
                blank = None if classes is None else np.full(count, -1, dtype=np.int8)
                scores[name] = Scores(header.fps / step, np.full(count, np.nan, np.float32), blank)
            # A repeated frame gets the decision from its last repeat.
            decided = signing[row, piece.repeats - 1 :: piece.repeats][: stop - first]
            if np.isnan(decided).any():
                raise SigndetError(
                    f"The model gives NaN for {name}. Train with a lower optimizer.lr."
                )
            own = scores[name]
            own.probabilities[first:stop] = decided
            if own.classes is not None and classes is not None:
                own.classes[first] = int(classes[row])
    return scores


def fitted_temperature(dev: Iterable[Decisions]) -> float:
    """What to divide the logits by, so that the probabilities fit dev best. No decision changes.

    It is at least 1, since a small dev set without an error would ask for certainty.
    """
    margins, seconds = [], []
    for one in dev:
        seen = one.probabilities > 0  # where nobody is, the model has no say
        logits = special.logit(one.probabilities[seen].astype(float).clip(1e-7, 1 - 1e-7))
        margins.append(np.where(one.signing[seen], logits, -logits))
        seconds.append(np.full(len(logits), 1 / one.scores.fps))
    margin, weights = np.concatenate(margins), np.concatenate(seconds)
    return min(_TEMPERATURES, key=lambda own: weights @ np.logaddexp(0, -margin / own))


def score_detector(
    model: Model,
    spec: DetectorSpec,
    corpus: PreparedCorpus,
    split: Split,
    partitions: Iterable[str],
    device: torch.device,
    seed: int,
) -> dict[str, Scores]:
    """Score a finished run's model on any corpus, in the way that its own corpus was scored."""
    header = corpus.store.any_header
    if header.points != spec.points:
        lacking = some((name for name in spec.points if name not in header.points), 4)
        raise SigndetError(
            f"The run knows a skeleton of {len(spec.points)} points, and this corpus has "
            f"another of {len(header.points)}{lacking and ', without ' + lacking}. Train with "
            "features.points=common to cross skeletons."
        )
    if header.width != spec.input_size:
        raise SigndetError(
            f"The run takes {spec.input_size} values a frame, and this corpus has "
            f"{header.width}. Give the features that it was trained on."
        )
    # Only training would read these.
    unused: dict[str, Any] = {"seed": 0, "batch_size": 2, "min_steps": 1, "num_workers": 0}
    data: DataModule
    if spec.segment_frames is None:
        data = FrameDataModule(
            corpus, split, window=None, frame_dropout=0, training_fps=spec.training_fps, **unused
        )
    else:
        data = SegmentDataModule(
            corpus, split, segment_frames=spec.segment_frames, balance_classes=False, **unused
        )
    seed_generators(seed)
    return score_partitions(model, data, partitions, device)
