"""Which point each number of an array belongs to.

The shape leaves a few skeletons, and their parts may come in any order. The points decide among
them: a head lies above the shoulders, a hand at its wrist, and a face around the nose.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.poses.skeleton import COCO, HANDS, HOLISTIC, OPENPOSE, OPENPOSE_18, SHOULDERS

AS_SKELETON = "with --skeleton or in a column 'skeleton' of recordings.csv"
_FEATURES = "An array of features needs a detector that was trained with features=precomputed."

_BODY, _BODY_25, _FEET, _FACE = HOLISTIC[:33], OPENPOSE[:25], OPENPOSE[19:25], OPENPOSE[25:95]
_MESH = tuple(f"face_mesh/{number}" for number in range(478))  # the last ten are the irises
_HANDS = HANDS[:21], HANDS[21:]
# The parts of each skeleton, in their usual order.
SKELETONS = {
    "mediapipe-33": (_BODY,),
    "mediapipe-25": (_BODY[:25],),  # the body is often cut off after the hips or the arms
    "mediapipe-75": (_BODY, *_HANDS),
    "mediapipe-67": (_BODY[:25], *_HANDS),
    "mediapipe-65": (_BODY[:23], *_HANDS),
    "mediapipe-59": (_BODY[:17], *_HANDS),
    "mediapipe-501": (_BODY, _MESH[:468]),
    "mediapipe-543": (_BODY, _MESH[:468], *_HANDS),
    "mediapipe-553": (_BODY, _MESH, *_HANDS),
    # pose-format appends 33 world landmarks, which are not in the picture.
    "mediapipe-576": (_BODY, _MESH[:468], *_HANDS),
    "mediapipe-586": (_BODY, _MESH, *_HANDS),
    "openpose-25": (_BODY_25,),
    "openpose-67": (_BODY_25, *_HANDS),
    "openpose-137": (_BODY_25, _FACE, *_HANDS),
    "openpose-18": (OPENPOSE_18,),
    "openpose-60": (OPENPOSE_18, *_HANDS),
    "openpose-130": (OPENPOSE_18, _FACE, *_HANDS),
    "coco-17": (COCO,),
    "coco-59": (COCO, *_HANDS),
    "coco-133": (COCO + _FEET, _FACE[:68], *_HANDS),
    "coco-134": (OPENPOSE_18 + _FEET, _FACE[:68], *_HANDS),  # DWPose's
}


class Layout(NamedTuple):
    estimator: str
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

    def __str__(self) -> str:
        return f"{self.estimator}-{len(self.names)}"


def layouts_for(shape: tuple[int, ...]) -> Iterator[Layout]:
    """For a frame of this shape, which is points x values or flat. The usual order comes first."""
    for skeleton, parts in SKELETONS.items():
        estimator, number = skeleton.split("-")
        size, body = int(number), len(parts[0])
        # Of MediaPipe's points, only those of the body have a visibility.
        for values in ((2, 2), (3, 3), (4, 4), (4, 3)):
            width = body * values[0] + (size - body) * values[1]
            if shape in ((width,), (size, width / size)):
                for names in (sum(order, ()) for order in permutations(parts)):
                    yield Layout(estimator, names + ("",) * (size - len(names)), *values)


def usual_order(names: tuple[str, ...]) -> list[str]:
    """That of .pose files. OpenPose's 18 points gain the rest of its 25, which are missing."""
    body = _BODY_25 if "body/neck" in names else ()
    usual = dict.fromkeys((*body, *_BODY, *_BODY_25, *_FACE, *_MESH, *HANDS))
    present = {*names, *body}
    return [name for name in usual if name in present]


def recognise(origin: object, frames: np.ndarray, skeleton: str) -> Layout:
    """The layout of some frames that show somebody. `skeleton` is the user's, or ''."""
    shape = frames.shape[1:]
    possible = list(layouts_for(shape))
    if not possible:
        raise SigndetError(
            f"{origin}: its frames have the shape {shape}, which fits none of the choices for "
            f"`skeleton`: {some(SKELETONS, 99)}. Give all points of one of them, as frames x "
            f"points x (x, y, ...). The body is needed, also beside hands. {_FEATURES}"
        )
    rows = frames.reshape(len(frames), np.prod(shape))
    misfits = {layout: _misfit(layout.points(rows), layout.names) for layout in possible}
    ranked = sorted(possible, key=misfits.__getitem__)
    fitting = [layout for layout in ranked if not misfits[layout].in_doubt] or ranked
    choices = " or ".join(dict.fromkeys(map(str, fitting)))
    best = next((one for one in fitting if skeleton in ("", str(one), one.estimator)), None)
    if best is None:
        raise SigndetError(
            f"{origin}: its points do not fit the skeleton {skeleton}, but {choices}. Correct the "
            "skeleton, or leave it out."
        )
    # Without anybody, any layout will do. With 33 points, there is only one.
    if misfits[best].in_doubt and not skeleton and len(frames) and shape[:-1] != (33,):
        raise SigndetError(
            f"{origin}: its points do not show an upright person with the hands at the wrists, so "
            "their layout is in doubt. Save x before y, and all parts with one origin. If you have "
            f"done so, give {choices} {AS_SKELETON}. {_FEATURES}"
        )
    return best


# In shoulder widths. They leave room for shares of a picture that is not square.
_EYES_NEAR, _FACE_NEAR, _HAND_NEAR, _NECK = 0.5, 0.6, 0.35, 2.5
_MOST_FAR, _FEW = 0.4, 8  # estimators misplace some hands: up to this share, or else this number


class _Misfit(NamedTuple):
    """Of two layouts, the one with the smaller misfit is the likelier."""

    no_body: bool  # no head lies above two shoulders
    in_doubt: bool  # there is no body, or a part lies far from its place
    distance: float  # of the parts from their places


def _misfit(points: np.ndarray, names: tuple[str, ...]) -> _Misfit:
    def named(*starts: str) -> np.ndarray:
        return points[:, [name.startswith(starts) for name in names], :2]

    def distances(own: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """Of the points that were found. One whose anchor is missing counts as just near."""
        lengths = np.linalg.norm(own - anchors, axis=-1)[~np.isnan(own[..., 0])]
        return np.nan_to_num(lengths, nan=_HAND_NEAR * width)

    # A point that was made the origin counts as missing, so the next one stands in for it.
    def first_found(first: str, second: str) -> np.ndarray:
        own, other = points[:, [names.index(first)], :2], points[:, [names.index(second)], :2]
        return np.where(np.isnan(own), other, own)

    left, right = map(named, SHOULDERS)
    nose = first_found("body/nose", "body/left_eye")
    widths, necks = np.linalg.norm(left - right, axis=-1), (left + right) / 2 - nose
    if not (seen := (widths > 0) & np.isfinite(necks[..., 1])).any():
        return _Misfit(True, True, np.inf)
    aside, above = np.median(necks[seen] / widths[seen, None], axis=0)
    across, down = np.median(np.abs(left - right)[seen], axis=0)
    if not 0 < above < _NECK or (abs(aside) > above and down > across):  # as when y comes before x
        return _Misfit(True, True, np.inf)
    # From the side, the shoulders look narrow.
    width = np.median(np.maximum(widths, np.linalg.norm(necks, axis=-1))[seen])
    hands = [
        distances(first_found(f"{side}_hand/0", f"{side}_hand/1"), named(f"body/{side}_wrist"))
        for side in ("left", "right")
        if f"{side}_hand/0" in names
    ]
    parts = (
        (distances(named("body/left_eye", "body/right_eye"), nose), _EYES_NEAR, 0),
        (distances(named("face"), nose), _FACE_NEAR, 0),
        (np.concatenate([[], *hands]), _HAND_NEAR, _FEW),
    )
    far = (np.sum(own > near * width) > max(_MOST_FAR * own.size, few) for own, near, few in parts)
    return _Misfit(False, any(far), sum(own.mean() for own, _, _ in parts if own.size))
