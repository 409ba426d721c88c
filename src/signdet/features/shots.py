"""Shots: the stretches between jumps, such as a cut or a change of person. Each has its scale."""

from dataclasses import dataclass

import numpy as np

from signdet.core.errors import SigndetError
from signdet.poses.base import Poses
from signdet.poses.skeleton import SHOULDERS, select

_USUAL_FPS = 25
_SHORTEST = 1.0  # seconds; a shorter shot is too little to measure a person by


def shoulder_steps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each frame, how far the shoulder went that went further; NaN if neither is known."""
    return np.fmax(*np.linalg.norm(after - before, axis=-1).T)


def longest_step(max_jump: float, seconds: float) -> float:
    """In shoulder widths; more is a jump. Slow frame rates leave a body more time."""
    return max_jump * max(1, _USUAL_FPS * seconds)


@dataclass(frozen=True)
class Shots:
    starts: np.ndarray  # the first frame of each
    widths: np.ndarray  # the mean distance between the shoulders in each
    nobody: tuple[tuple[int, int], ...]  # ranges of frames

    @classmethod
    def of(cls, poses: Poses, max_jump: float | None) -> "Shots":
        shoulders, empty = _survey(poses)
        widths = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=1)
        known = ~np.isnan(widths)
        if not np.any(widths > 0):
            raise SigndetError(
                f"{poses.origin}: no frame shows a person with both shoulders, so movement has no "
                "scale. Use a recording that shows the upper body."
            )
        mean = widths[known].mean(dtype=np.float64)
        starts = np.zeros(1, dtype=int)
        if max_jump is not None:
            seen = np.flatnonzero(~np.isnan(shoulders).all(axis=(1, 2)))
            steps = shoulder_steps(shoulders[seen[:-1]], shoulders[seen[1:]])
            starts = np.r_[0, seen[1:][steps > mean * longest_step(max_jump, 1 / poses.fps)]]
        totals = np.add.reduceat(np.nan_to_num(widths), starts, dtype=np.float64)
        counts = np.add.reduceat(known, starts, dtype=int)
        measured = (counts >= _SHORTEST * poses.fps) & (totals > 0)
        own = np.where(measured, totals / np.maximum(counts, 1), mean)
        edges = np.flatnonzero(np.diff(np.r_[False, empty, False])).tolist()
        nobody = tuple(zip(edges[::2], edges[1::2], strict=True))
        return cls(starts, own.astype(np.float32), nobody)

    def numbers(self, first: int, stop: int) -> np.ndarray:
        """The shot that each of these frames is in."""
        return np.searchsorted(self.starts, np.arange(first, stop), side="right") - 1


def _survey(poses: Poses) -> tuple[np.ndarray, np.ndarray]:
    """For each frame: the two shoulders, and whether no point of the body was found."""
    body = select(SHOULDERS, poses.names, poses.origin)
    body += tuple(name for name in poses.names if name.startswith("body/"))
    shoulders, empty = [], []
    for chunk in poses.chunks(body):
        shoulders.append(chunk[:, :2].copy())
        empty.append(np.isnan(chunk[..., 0]).all(axis=1))
    return np.concatenate(shoulders), np.concatenate(empty)
