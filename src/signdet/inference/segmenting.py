"""A user's own way from probabilities to segments."""

from dataclasses import dataclass, replace

from signdet.evaluation.segments import Segmenter
from signdet.inference.outputs import Prediction


@dataclass(frozen=True)
class Segmenting:
    """What is None stays as the run chose it."""

    threshold: float | None = None
    min_pause: float | None = None
    min_signing: float | None = None
    padding: float = 0.0

    def __call__(self, prediction: Prediction, segmenter: Segmenter) -> Prediction:
        own = {"onset": self.threshold, "offset": self.threshold}
        own |= {"min_pause": self.min_pause, "min_signing": self.min_signing}
        segmenter = replace(
            segmenter, **{k: value for k, value in own.items() if value is not None}
        )
        segments = segmenter(prediction.probabilities, prediction.fps)
        return replace(prediction, segments=segments, padding=self.padding)
