from dataclasses import dataclass

import numpy as np

from signdet import Clip, PoseExtractor


@dataclass(frozen=True)
class Wrists(PoseExtractor):
    """How high each wrist is, and how fast it moves."""

    fastest: float  # in shoulder widths a second

    def values(self, clip: Clip) -> np.ndarray:
        wrists = np.stack([clip["body/left_wrist"], clip["body/right_wrist"]], axis=1)
        steps = np.diff(wrists, axis=0, prepend=wrists[:1])
        speeds = np.minimum(np.linalg.norm(steps, axis=2) * clip.fps, self.fastest)
        return np.nan_to_num(np.concatenate([wrists[..., 1], speeds], axis=1))
