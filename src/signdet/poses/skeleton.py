"""Names for the points of the skeletons that users bring, and choosing among them.

A name is `part/point`. Points that mean the same in OpenPose and MediaPipe have the same name.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np

from signdet.core.errors import SigndetError, some

_MIDDLES = {
    "neck": ("body/left_shoulder", "body/right_shoulder"),
    "midhip": ("body/left_hip", "body/right_hip"),
}
_LEGS = ("knee", "ankle", "heel", "bigtoe", "smalltoe")


def body_25_name(name: str) -> str:
    """Points that only OpenPose has get the part `body_25`. Other skeletons have stand-ins."""
    point = name.removeprefix("body/")
    return f"body_25/{point}" if point in _MIDDLES or point.endswith(_LEGS) else name


def made_of(name: str, layout: Collection[str]) -> tuple[str, ...]:
    """The points of `layout` whose middle is the named point; none if it is always missing."""
    part, _, point = name.partition("/")
    if part != "body_25":
        return (name,)
    if "body/midhip" in layout:  # OpenPose's own
        return (f"body/{point}",)
    return _MIDDLES.get(point, ())


class Rows:
    """Takes named points from a layout, and makes the stand-ins for those that it lacks."""

    def __init__(self, names: Sequence[str], layout: Sequence[str]) -> None:
        sources = [
            [layout.index(point) for point in made_of(name, layout) if point in layout]
            for name in names
        ]
        self._middles = [number for number, own in enumerate(sources) if len(own) == 2]
        self._missing = [number for number, own in enumerate(sources) if not own]
        self._legs = [number for number, name in enumerate(names) if _is_leg(name)]
        # A row for each name, and then the second row of each middle.
        self.needed = [own[0] if own else 0 for own in sources]
        self.needed += [sources[number][1] for number in self._middles]

    def take(self, frame: np.ndarray) -> np.ndarray:
        return self.combine(frame.take(self.needed, axis=0))

    def combine(self, points: np.ndarray) -> np.ndarray:
        """From the `needed` rows of (x, y) or (x, y, confidence) to a row for each name."""
        if not (self._middles or self._legs or self._missing):
            return points
        count = len(self.needed) - len(self._middles)
        named, second = np.split(points.astype(np.float32), [count], axis=-2)
        first = named[..., self._middles, :]
        middles = (first + second) / 2
        middles[..., 2:] = np.minimum(first, second)[..., 2:]
        middles[~first[..., :2].any(axis=-1) | ~second[..., :2].any(axis=-1), :2] = np.nan
        named[..., self._middles, :], named[..., self._missing, :2] = middles, np.nan
        # A confidence of exactly 1 marks points converted from MediaPipe, which guesses the legs.
        legs = named[..., self._legs, :]
        legs[(legs[..., 2:] == 1).any(axis=-1), :2] = np.nan
        named[..., self._legs, :] = legs
        return named


def _is_leg(name: str) -> bool:
    return name.startswith("body_25/") and name.endswith(_LEGS)


SHOULDERS = ("body/left_shoulder", "body/right_shoulder")
ARMS = tuple(
    f"body/{side}_{joint}" for joint in ("shoulder", "elbow", "wrist") for side in ("left", "right")
)
HANDS = tuple(f"{side}_hand/{number}" for side in ("left", "right") for number in range(21))
COMMON = ARMS + HANDS

_PARTS = {
    "pose_keypoints_2d": "body",
    "pose_landmarks": "body",
    "face_keypoints_2d": "face",
    "face_landmarks": "face_mesh",
    "hand_left_keypoints_2d": "left_hand",
    "left_hand_landmarks": "left_hand",
    "hand_right_keypoints_2d": "right_hand",
    "right_hand_landmarks": "right_hand",
}
_OPENPOSE_BODY = (
    "Nose Neck RShoulder RElbow RWrist LShoulder LElbow LWrist MidHip RHip RKnee RAnkle LHip LKnee "
    "LAnkle REye LEye REar LEar LBigToe LSmallToe LHeel RBigToe RSmallToe RHeel"
)
_FINGERS = ("index_finger", "middle_finger", "ring_finger", "pinky")
MEDIAPIPE_HAND = (
    "wrist",
    *(f"thumb_{joint}" for joint in ("cmc", "mcp", "ip", "tip")),
    *(f"{finger}_{joint}" for finger in _FINGERS for joint in ("mcp", "pip", "dip", "tip")),
)


def point_names(component: str, points: Sequence[str]) -> list[str]:
    """Our names for one component's points; '' for world landmarks, which are not in the image."""
    if "world" in component.casefold():
        return [""] * len(points)
    part = _PARTS.get(component.casefold(), component.casefold())
    own = [_spell(point) for point in points]
    if part.endswith("_hand") and set(own) <= set(MEDIAPIPE_HAND):
        own = [str(MEDIAPIPE_HAND.index(point)) for point in own]
    elif (part.endswith("_hand") and len(own) == 21) or (part == "face" and len(own) == 70):
        own = [str(number) for number in range(len(own))]
    return [f"{part}/{point}" for point in own]


def _spell(point: str) -> str:
    """RShoulder and RIGHT_SHOULDER are both right_shoulder."""
    sided = re.sub(r"^([LR])(?=[A-Z][a-z])", lambda m: "left_" if m[1] == "L" else "right_", point)
    return sided.casefold()


OPENPOSE = (
    *point_names("pose_keypoints_2d", _OPENPOSE_BODY.split()),
    *(f"face/{number}" for number in range(70)),
    *HANDS,
)
BODY_25 = tuple(map(body_25_name, OPENPOSE[:25]))
OPENPOSE_18 = OPENPOSE[:8] + OPENPOSE[9:19]  # its COCO model lacks the feet and the hips' middle
COCO = (
    "body/nose",
    *(
        f"body/{side}_{joint}"
        for joint in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)


_MEDIAPIPE_BODY = (
    "nose",
    *(f"{side}_eye{part}" for side in ("left", "right") for part in ("_inner", "", "_outer")),
    *("left_ear", "right_ear", "mouth_left", "mouth_right"),
    *(
        f"{side}_{joint}"
        for joint in (
            *("shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
            *("hip", "knee", "ankle", "heel", "foot_index"),
        )
        for side in ("left", "right")
    ),
)
HOLISTIC = (
    *point_names("pose_landmarks", _MEDIAPIPE_BODY),
    *(f"face_mesh/{number}" for number in range(468)),
    *HANDS,
)
# The layouts that an array is recognised as, by its length. The last two are Holistic without
# its face, and with its world landmarks.
LAYOUTS = (OPENPOSE, HOLISTIC, HOLISTIC[:33] + HANDS, HOLISTIC + ("",) * 33)


def _groups(names: Sequence[str]) -> dict[str, Sequence[str]]:
    return {
        "common": COMMON,
        "all": [name for name in names if name],
        "body": [name for name in names if name.startswith("body/")],
        "body_25": BODY_25,
        "hands": HANDS,
        "face": [name for name in names if name.startswith("face")],
    }


def select(
    choice: Sequence[str], names: Sequence[str], origin: object, switched_off: Collection[str] = ()
) -> tuple[str, ...]:
    """The points of a skeleton that `choice` asks for, by group or by name."""
    groups = _groups(names)
    present = set(names).difference(switched_off)
    present.update(name for name in BODY_25 if present.issuperset(made_of(name, names)))
    chosen: list[str] = []
    for wanted in choice:
        points = groups.get(wanted, [wanted])
        if not points or (wanted != "all" and not present.issuperset(points)):
            lacking = [name for name in choice if name not in groups] if "/" in wanted else points
            raise SigndetError(
                f"{origin}: its skeleton lacks the points "
                f"{some((name for name in lacking if name not in present), 4) or wanted}. Estimate "
                "poses that have them, or train with other features.points."
            )
        chosen += points
    return tuple(dict.fromkeys(chosen))


def check_choice(choice: Sequence[str]) -> None:
    groups = _groups(())
    if not choice or any(name not in groups and "/" not in str(name) for name in choice):
        raise SigndetError(
            f"features.points is {list(choice)}. Give {some(groups)}, a point such as "
            "body/left_wrist, or a list of these."
        )
