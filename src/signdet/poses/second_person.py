"""Refusing a picture of several people, since an answer would be about only one of them."""

from collections.abc import Sequence

import numpy as np

from signdet.core.errors import SigndetError

AS_LARGE = 0.6  # of the signer's size; a smaller person is in the background
WINDOW = 40  # seconds
STAYS = 0.25  # of any window, or of a shorter recording; somebody seen less is a passer-by
REMEDY = (
    "Give a crop that holds one of them, with --crop or in a column 'crop' of recordings.csv, or "
    "predict for each with --people all."
)


def require_alone(
    origin: object, second_seen: Sequence[bool] | np.ndarray, rate: float, remedy: str = REMEDY
) -> None:
    """`second_seen` says, `rate` times a second, whether somebody as large is beside the signer."""
    window = min(len(second_seen), max(1, round(WINDOW * rate)))
    counts = np.cumsum(np.r_[0, second_seen])
    if window and (counts[window:] - counts[:-window]).max() > STAYS * window:
        raise SigndetError(f"{origin}: shows several people of about the same size. {remedy}")
