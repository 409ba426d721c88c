"""The metrics of one pass over dev: summed over its batches, and divided last."""

import math

import numpy as np
import torch
from torch import Tensor

from signdet.core.recordings import SIGNING
from signdet.evaluation.counts import Counts, Ranking
from signdet.evaluation.scores import THRESHOLD
from signdet.models.base import Model
from signdet.training.losses import CrossEntropy


class DevMetrics:
    """The loss is the cross-entropy whatever trains the model, so that all runs compare."""

    def __init__(self, with_auroc: bool) -> None:
        self._counts, self._sums = Counts(), dict.fromkeys(["loss"], 0.0)
        self._ranking = Ranking() if with_auroc else None  # it sorts all decisions

    def add(self, model: Model, logits: Tensor, labels: Tensor, seconds: Tensor) -> None:
        weights = seconds.cpu().double().numpy()
        signing, found = (labels == SIGNING).cpu().numpy(), model.signing(logits).cpu().numpy()
        cells = np.bincount(2 * ~signing + ~(found >= THRESHOLD), weights, minlength=4)
        self._counts += Counts(*cells.tolist())
        measures = {"loss": CrossEntropy()(logits.float(), model.targets(labels))}
        if (classes := model.classes(logits)) is not None:
            measures["accuracy_three_class"] = torch.eq(classes, labels)
        for name, values in measures.items():
            self._sums[name] = self._sums.get(name, 0) + values.cpu().double().numpy() @ weights
        if self._ranking:
            self._ranking.add(signing, found, weights)

    def values(self) -> dict[str, float]:
        """NaN for one that is undefined."""
        values = self._counts.rates()
        del values["signing_share"], values["majority_baseline"]
        values |= {name: total / self._counts.seconds for name, total in self._sums.items()}
        if self._ranking:
            values["auroc"] = self._ranking.auroc()
        return {name: math.nan if value is None else float(value) for name, value in values.items()}
