"""What a detector needs in order to answer: somebody in the picture, and enough frames a second."""

from collections.abc import Iterable

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch, close_gaps, subtract

LONGEST_DROPOUT = 0.2  # seconds for which a pose estimator may lose a person who is still there
# Of unbroken signing, the published detector finds 97 % at 50 fps, 95 % at 5 and 25 % at 1.
_LOWEST_FPS = 5.0


def time_with_somebody(nobody: Iterable[Stretch], seconds: float) -> list[Stretch]:
    """The stretches of a recording in which segments may lie. They bridge brief dropouts."""
    return close_gaps(subtract([(0.0, seconds)], nobody), LONGEST_DROPOUT)


def require_frame_rate(origin: object, fps: float, training_fps: float | None) -> None:
    """Refuse input that is too slow for a frame model. Segment models have no `training_fps`.

    A model that was trained on slow input takes half of that rate.
    """
    if training_fps is None:
        return
    lowest = min(_LOWEST_FPS, training_fps / 2)
    if round(fps, 1) < round(lowest, 1):  # a video's 4.995 counts as 5
        raise SigndetError(
            f"{origin}: runs at {fps:.3g} fps, and this detector needs at least {lowest:.3g}. "
            "Give it more frames a second, or correct the rate if it is wrong."
        )
