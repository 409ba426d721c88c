"""A crop: the part of a picture that holds the person who is meant."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from signdet.core.errors import SigndetError

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels
SAME_PERSON = 0.4  # the least IoU of two boxes around one person
_HALVES = {
    "left": (0, 0, 0.5, 1),
    "right": (0.5, 0, 0.5, 1),
    "top": (0, 0, 1, 0.5),
    "bottom": (0, 0.5, 1, 0.5),
}


@dataclass(frozen=True)
class Crop:
    """In shares of the picture if no value is above 1, else in pixels."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def parse(cls, text: str, origin: str) -> "Crop | None":
        if not text:
            return None
        if text.casefold() in _HALVES:
            return cls(*_HALVES[text.casefold()])
        parts = re.split(r"[\s,;:]+", text.strip("[]() "))
        kind = cls
        if parts[0].casefold() == "person":
            kind, parts = PersonBox, parts[1:]
        if len(parts) == 4 and all(re.fullmatch(r"\d+\.?\d*|\.\d+", part) for part in parts):
            crop = kind(*map(float, parts))
            if crop.width > 0 and crop.height > 0:
                return crop
        raise SigndetError(
            f"{origin}: the crop is {text!r}. Write left, right, top, bottom, or 'x y width "
            "height' in pixels or in shares of the picture."
        )

    def box(self, size: tuple[int, int] | None, origin: object) -> Box:
        """The crop in pixels, for a picture of this width and height."""
        scale = (1, 1)
        if max(self.x, self.y, self.width, self.height) <= 1:
            if size is None:
                raise SigndetError(
                    f"{origin}: does not say how large the picture is. Give the crop in pixels."
                )
            scale = size
        left, right = round(self.x * scale[0]), round((self.x + self.width) * scale[0])
        top, bottom = round(self.y * scale[1]), round((self.y + self.height) * scale[1])
        if size is not None and not (left < right <= size[0] + 1 and top < bottom <= size[1] + 1):
            raise SigndetError(
                f"{origin}: the crop reaches to {right} x {bottom}, outside the picture of "
                f"{size[0]} x {size[1]}. Write it as 'x y width height'."
            )
        return left, top, right, bottom


@dataclass(frozen=True)
class PersonBox(Crop):
    """Written as `person x y width height`: of everybody in the picture, the one with this box.

    A plain crop cannot tell a presenter from an interpreter whose inset lies inside their box.
    """

    person: bool = True  # so that its features are not stored under a plain crop's key


def iou(one: Sequence[float] | None, other: Sequence[float] | None) -> float:
    """Of two boxes, as x, y, width and height."""
    if one is None or other is None:
        return 0.0
    width = min(one[0] + one[2], other[0] + other[2]) - max(one[0], other[0])
    height = min(one[1] + one[3], other[1] + other[3]) - max(one[1], other[1])
    shared = max(width, 0) * max(height, 0)
    return shared and shared / (one[2] * one[3] + other[2] * other[3] - shared)
