"""Which point each number of an array belongs to.

The shape leaves a few skeletons, and their parts may come in any order. The points decide among
them: a head lies above the shoulders, a hand at its wrist, and a face around the nose.
"""

import re
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.poses.skeleton import COCO, HANDS, HOLISTIC, OPENPOSE, OPENPOSE_18, SHOULDERS

PARTS = ("body", "face", "left_hand", "right_hand")  # in the usual order
THIRD_VALUES = ("depth", "confidence")
AS_SKELETON = "with --skeleton or in a column 'skeleton' of recordings.csv"
_FEATURES = "An array of features needs a detector that was trained with features=precomputed."
_AS_GOOD = 1.25  # the usual order yields only to one that fits so many times better
_FEET = tuple(OPENPOSE[19:25])


def _numbered(part: str, count: int) -> tuple[str, ...]:
    return tuple(f"{part}/{number}" for number in range(count))


class Skeleton(NamedTuple):
    estimator: str
    body: tuple[str, ...]
    face: tuple[str, ...] = ()
    hands: tuple[str, ...] = HANDS
    world: int = 0  # pose-format appends MediaPipe's world landmarks, which are not in the picture

    @property
    def size(self) -> int:
        return len(self.body + self.face + self.hands) + self.world

    def __str__(self) -> str:
        return f"{self.estimator}-{self.size}"


_MESHES = _numbered("face_mesh", 468), _numbered("face_mesh", 478)  # the second has the irises
SKELETONS = (
    # MediaPipe's body is often cut off below the hips or above them.
    *(Skeleton("mediapipe", HOLISTIC[:count], hands=()) for count in (33, 25)),
    *(Skeleton("mediapipe", HOLISTIC[:count]) for count in (33, 25, 23)),
    *(Skeleton("mediapipe", HOLISTIC[:33], mesh, world=n) for n in (0, 33) for mesh in _MESHES),
    *(
        Skeleton("openpose", body, face, hands)
        for body in (OPENPOSE[:25], OPENPOSE_18)
        for face, hands in (((), ()), ((), HANDS), (_numbered("face", 70), HANDS))
    ),
    Skeleton("coco", COCO, hands=()),
    Skeleton("coco", COCO),
    Skeleton("coco", COCO + _FEET, _numbered("face", 68)),
    Skeleton("coco", OPENPOSE_18 + _FEET, _numbered("face", 68)),  # DWPose's
)


class Layout(NamedTuple):
    skeleton: Skeleton
    order: tuple[str, ...]  # of the parts
    names: tuple[str, ...]  # of the points, in the file's order
    body_values: int  # x and y; then depth or confidence; or then both
    other_values: int

    def points(self, rows: np.ndarray) -> np.ndarray:
        """From flat rows to rows x points x (x, y, the point's last value). NaN is missing."""
        sizes = np.where(self.is_body, self.body_values, self.other_values)
        ends = sizes.cumsum()
        points = rows[:, np.column_stack([ends - sizes, ends - sizes + 1, ends - 1])]
        points = points.astype(np.float32, copy=False)
        x, y = points[..., 0], points[..., 1]
        # People mark a missing point with NaN, with 0, 0 or with -1, -1.
        points[~np.isfinite(x + y) | ((x == y) & (x <= 0))] = np.nan
        return points

    @property
    def is_body(self) -> np.ndarray:
        return np.array([name.startswith("body/") for name in self.names])


def layouts_for(shape: tuple[int, ...]) -> Iterator[Layout]:
    """For a frame of this shape, which is points x values or flat. The usual order comes first."""
    for skeleton in SKELETONS:
        _, body, face, hands, world = skeleton
        parts = dict(zip(PARTS, (body, face, hands[:21], hands[21:]), strict=True))
        # Of MediaPipe's points, only those of the body have a visibility.
        for values in ((2, 2), (3, 3), (4, 4), *[(4, 3)] * bool(hands)):
            width = len(body) * values[0] + (skeleton.size - len(body)) * values[1]
            if shape in ((width,), (skeleton.size, width / skeleton.size)):
                for order in permutations(part for part in PARTS if parts[part]):
                    names = sum((parts[part] for part in order), ()) + ("",) * world
                    yield Layout(skeleton, order, names, *values)


class Said(NamedTuple):
    """What the user has given as `skeleton`, such as 'mediapipe-75 right_hand left_hand depth'."""

    name: str
    order: tuple[str, ...]
    third_value: str

    @classmethod
    def parse(cls, text: str, origin: object) -> "Said":
        words = re.findall(r"[\w-]+", text.casefold())
        order = tuple(word for word in words if word in PARTS)
        third = [word for word in words if word in THIRD_VALUES]
        names = [word for word in words if word not in (*order, *third)]
        known = {name for one in SKELETONS for name in (str(one), one.estimator)}
        if len(names) > 1 or len(third) > 1 or not known.issuperset(names):
            raise SigndetError(
                f"{origin}: the skeleton is {text!r}. Give one of {some(SKELETONS, 99)}. It may be "
                f"followed by the order of its parts ({some(PARTS)}), and by depth or confidence."
            )
        return cls("".join(names), order, "".join(third))

    def allows(self, layout: Layout) -> bool:
        named = self.name in ("", str(layout.skeleton), layout.skeleton.estimator)
        return named and tuple(part for part in layout.order if part in self.order) == self.order


def recognise(origin: object, frames: np.ndarray, said: Said) -> Layout:
    """The layout of some frames that show somebody."""
    shape = frames.shape[1:]
    possible = list(layouts_for(shape))
    if not possible:
        raise SigndetError(
            f"{origin}: its frames have the shape {shape}, which fits none of the choices for "
            f"`skeleton`: {some(SKELETONS, 99)}. Give all points of one of them, as frames x "
            f"points x (x, y, ...). {_FEATURES}"
        )
    if not (allowed := list(filter(said.allows, possible))):
        raise SigndetError(
            f"{origin}: its frames have the shape {shape}, which does not fit the given skeleton. "
            f"It fits {_choices(possible)}. Correct the skeleton, or leave it out."
        )
    if len(frames) == 0:  # nobody is there, in any layout
        return allowed[0]
    rows = frames.reshape(len(frames), -1)
    misfit = {layout: _misfit(layout.points(rows), layout.names) for layout in possible}
    if (least := min(misfit[layout] for layout in allowed)) < np.inf:
        return next(layout for layout in allowed if misfit[layout] <= _AS_GOOD * least)
    if misfit[other := min(possible, key=misfit.__getitem__)] < np.inf:
        raise SigndetError(
            f"{origin}: its points do not lie as in the given skeleton, but as in "
            f"'{other.skeleton} {' '.join(other.order)}'. Correct the skeleton, or leave it out."
        )
    # The user's word counts where the points say nothing. No other skeleton has 33 points.
    if shape[:-1] == (33,) or (said.name and len({one.skeleton for one in allowed}) == 1):
        return allowed[0]
    raise SigndetError(
        f"{origin}: its points do not show an upright person with the hands at the wrists, so "
        f"their layout is in doubt. Give {_choices(possible)} {AS_SKELETON}, followed by the order "
        f"of the parts unless it is '{' '.join(possible[0].order)}'. {_FEATURES}"
    )


def _choices(layouts: list[Layout]) -> str:
    return " or ".join(dict.fromkeys(str(layout.skeleton) for layout in layouts))


# In shoulder widths. They leave room for shares of a picture that is not square.
_EYES_NEAR, _FACE_NEAR, _HAND_NEAR, _NECK = 0.5, 0.6, 0.35, 2.5
_MOST_FAR, _FEW = 0.4, 8  # estimators misplace some hands: up to this share, or else this number


def _misfit(points: np.ndarray, names: tuple[str, ...]) -> float:
    """How far the face and the hands lie from where they belong; inf if the names are refuted."""

    def named(*starts: str) -> np.ndarray:
        return points[:, [name.startswith(starts) for name in names], :2]

    def distances(own: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """Of the points that were found. One whose anchor is missing counts as just near."""
        lengths = np.linalg.norm(own - anchors, axis=-1)[~np.isnan(own[..., 0])]
        return np.nan_to_num(lengths / width, nan=_HAND_NEAR)

    left, right, nose = named(SHOULDERS[0]), named(SHOULDERS[1]), named("body/nose")
    widths, necks = np.linalg.norm(left - right, axis=-1), (left + right) / 2 - nose
    seen = (widths > 0) & np.isfinite(necks[..., 1])
    if not seen.any() or not 0 < np.median(necks[seen][:, 1] / widths[seen]) < _NECK:
        return np.inf
    # From the side, the shoulders look narrow.
    width = np.median(np.maximum(widths, np.linalg.norm(necks, axis=-1))[seen])
    eyes = distances(named("body/left_eye", "body/right_eye"), nose)
    face = distances(named("face"), nose)
    hands = np.concatenate(
        [
            distances(named(f"{side}_hand/0"), named(f"body/{side}_wrist"))
            for side in ("left", "right")
        ]
    )
    for own, near, few in ((eyes, _EYES_NEAR, 0), (face, _FACE_NEAR, 0), (hands, _HAND_NEAR, _FEW)):
        if np.sum(own > near) > max(_MOST_FAR * own.size, few):
            return np.inf
    faces = np.isfinite(named("face")).any(axis=(1, 2)).sum()  # each weighs as much as a hand
    return float(hands.clip(max=1).sum() + (faces * face.mean() if faces else 0))
