"""Detectors that take one frame at a time, use only the past, and keep a fixed amount of it."""

import math
import statistics
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_CAMERA_FPS
from signdet.core.timeline import repeats, require_frame_rate
from signdet.features.backbone import Backbone, is_blank
from signdet.features.base import LONGEST_STEP, LiveFeatures
from signdet.formats.video import fit, stretch
from signdet.inference.network import Network, look_ahead
from signdet.poses import people
from signdet.poses.base import VISIBLE, confidence_thresholds, mark_missing
from signdet.poses.detection import SAMPLES_A_SECOND, Detection, PersonDetector, slices
from signdet.poses.holistic import BODY, Estimator, layout_for
from signdet.poses.skeleton import HANDS, HOLISTIC, LAYOUTS, OPENPOSE, SHOULDERS, Rows, select
from signdet.poses.tracking import Persistence
from signdet.runs.run import DetectorSpec

_ODD_STEPS = 25  # more implausible steps in a row than this mean that the times are wrong
_USUAL_STEPS = 15  # the rate is the median of so many steps, so that a few late frames do no harm
_MEDIAPIPE_ONLY = frozenset(HOLISTIC) - frozenset(OPENPOSE)


class _Clock:
    """Checks the times that come with the frames."""

    def __init__(self, longest_step: float, training_fps: float | None) -> None:
        self.now, self._longest, self._odd_steps = -math.inf, longest_step, 0
        self._training_fps = training_fps
        self._steps: deque[float] = deque(maxlen=_USUAL_STEPS)

    def step(self, time: float, empty: bool) -> float:
        """The seconds since the frame before."""
        if not math.isfinite(time) or time < self.now:
            raise SigndetError(
                f"A frame at {time} s follows one at {self.now} s. Give them in order."
            )
        step, self.now = time - self.now, time
        usual = empty or 1 / MAX_CAMERA_FPS <= step < self._longest
        self._odd_steps = 0 if usual else self._odd_steps + 1
        if self._odd_steps > _ODD_STEPS:
            raise SigndetError(
                f"Frames keep coming {step:g} s apart, which is no camera's rate. Give their times "
                "in seconds."
            )
        if usual and not empty:
            self._steps.append(step)
            if len(self._steps) == _USUAL_STEPS:
                fps = 1 / statistics.median(self._steps)
                require_frame_rate("The stream", fps, self._training_fps)
        return step


def _is_picture(frame: Any) -> bool:
    return isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.shape[2:] == (3,)


_ARM_ROWS = [BODY.index(name) for name in SHOULDERS + people.WRISTS_AND_FINGERS if name in BODY]
_FEWEST_SAMPLES = 8  # a younger stream is judged as if it had these, so false alarms do not end it


class _Alarm:
    """Refuses the stream once something has been seen in too many of the latest samples."""

    def __init__(self, limit: Persistence, refusal: str) -> None:
        self._share, self._refusal = limit.share, refusal
        self._seen: deque[bool] = deque(maxlen=round(limit.seconds * SAMPLES_A_SECOND))

    def add(self, seen: bool) -> None:
        self._seen.append(seen)
        if seen and sum(self._seen) > self._share * max(len(self._seen), _FEWEST_SAMPLES):
            raise SigndetError(f"The stream {self._refusal}. Crop the pictures to one of them.")


class _LivePoses:
    """Estimates poses in the pixels of the first picture. It refuses the same people as a file."""

    def __init__(self, first: np.ndarray, names: Sequence[str], sparing: bool) -> None:
        self._size, self.layout = (first.shape[1], first.shape[0]), layout_for(names)
        self._estimator = Estimator(self.layout, sparing=sparing)
        self._detector = PersonDetector()
        self._same_size = _Alarm(people.STAYING, people.SAME_SIZE_REFUSAL)
        self._moving = _Alarm(people.MOVING, people.MOVING_REFUSAL)
        self._arms: list[np.ndarray] = []  # of the smaller people in the last sample
        self._sampled_at = -math.inf

    def __call__(self, picture: np.ndarray, time: float) -> np.ndarray:
        picture = fit(picture, self._size)
        points = self._estimator(picture)
        if time - self._sampled_at >= 1 / SAMPLES_A_SECOND and points.any():
            self._sampled_at = time
            self._check_others(picture, nose=points[0])
        return points

    def _check_others(self, picture: np.ndarray, nose: np.ndarray) -> None:
        found = sorted(self._detector(picture), key=lambda one: one.distance(nose))
        others = sorted(found[1:])
        self._same_size.add(any(one.size > people.SAME_SIZE * found[0].size for one in others))
        before, self._arms = self._arms, [self._arms_of(one, others, picture) for one in others]
        pairs = zip(before, self._arms, strict=True) if len(before) == len(others) else ()
        self._moving.add(any(people.hands_moved(*pair, math.dist(*pair[1][:2])) for pair in pairs))

    def _arms_of(
        self, person: Detection, group: list[Detection], picture: np.ndarray
    ) -> np.ndarray:
        box = person.box((other for other in group if other is not person), self._size)
        points = self._detector.bodies(picture[slices(box)])[_ARM_ROWS]
        return mark_missing(points, points[:, 2] > VISIBLE)


class PoseStream:
    """`stream(frame, time)` gives the probability of signing `look_ahead` seconds before `time`.

    A frame is an array of points x (x, y) or (x, y, confidence); a mapping from point names to
    (x, y); an RGB picture, which goes through MediaPipe; or None if nobody is there.
    """

    def __init__(
        self,
        spec: DetectorSpec,
        network: Network,
        features: LiveFeatures,
        names: Sequence[str] | None,
    ) -> None:
        if network.initial_state is None or spec.segment_frames is not None:
            raise SigndetError(
                f"{type(network.model).__name__} cannot run frame by frame. That takes a "
                "FrameModel with the methods initial_state and advance."
            )
        self._network, self._state = network, network.initial_state
        self._names, self._count = spec.stream_points, len(spec.points)
        self._features, self._training_fps = features, spec.training_fps
        self.look_ahead = look_ahead(spec, network.delay)
        # For each row from the one that is being decided to the newest: whether nobody was there.
        self._empty = deque([True] * (network.delay + 1), maxlen=network.delay + 1)
        self._min_visibility = spec.features.get("min_visibility", 0)
        # Features with handshapes do without hands, as they do in files.
        self._optional = HANDS if spec.features.get("handshape") else ()
        self._shoulders = [self._names.index(name) for name in SHOULDERS]
        self._body_and_hands = np.array([not name.startswith("face") for name in self._names])
        given = [self._names, *LAYOUTS] if names is None else [names]
        self._layouts = {len(layout): tuple(layout) for layout in reversed(given)}
        self._rows: dict[Sequence[str], tuple[Rows, np.ndarray]] = {}  # with their thresholds
        self._nobody = np.full((len(self._names), 2), np.nan, dtype=np.float32)
        self._clock, self._probability = _Clock(LONGEST_STEP, spec.training_fps), 0.0
        self._live_poses: _LivePoses | None = None

    def __call__(self, frame: Any, time: float) -> float:
        points = self._points(frame, time)
        empty = bool(np.isnan(points[self._body_and_hands]).all())
        step = self._clock.step(time, empty)
        if empty and not self._network.delay:  # also for a frame that gives no row
            self._probability = 0.0
        if step == 0:
            return self._probability
        rows, seconds = self._features.rows(points[: self._count], points[self._shoulders], step)
        if len(rows) == 0:  # the features have a fixed rate, and this frame falls between two rows
            return self._probability
        rows = rows.repeat(repeats(self._training_fps, seconds) if step < math.inf else 1, axis=0)
        # Nobody was seen during a pause of the stream either.
        self._empty.extend([empty or step > LONGEST_STEP] * (len(rows) - 1) + [empty])
        probabilities, self._state = self._network.advance(rows, self._state)
        self._probability = 0.0 if self._empty[0] else float(probabilities[-1])
        return self._probability

    def _points(self, frame: Any, time: float) -> np.ndarray:
        if frame is None:
            return self._nobody
        if _is_picture(frame):
            live = self._live_poses or _LivePoses(frame, self._names, bool(self._optional))
            self._live_poses = live
            return self._named(live(frame, time), live.layout)
        if isinstance(frame, Mapping):
            if frame and frame.keys().isdisjoint(self._names):
                raise SigndetError("The frame names none of the points in detector.points.")
            frame = [frame.get(name, (math.nan, math.nan))[:2] for name in self._names]
            return mark_missing(np.array(frame, dtype=np.float32), np.True_)
        array = np.ma.filled(frame, 0) if np.ma.isMaskedArray(frame) else np.asarray(frame)
        if array.ndim != 2 or array.shape[1] not in (2, 3) or len(array) not in self._layouts:
            raise SigndetError(
                f"The frame has the shape {array.shape}. Give {sorted(self._layouts)} rows of "
                "(x, y) or (x, y, confidence), or name the rows with stream(points=...)."
            )
        return self._named(array, self._layouts[len(array)])

    def _named(self, array: np.ndarray, layout: tuple[str, ...]) -> np.ndarray:
        """The detector's points, from an array with a row for each point of the layout."""
        if layout not in self._rows:
            wanted = select(self._names, (*layout, *self._optional), "The frame")
            least = 0 if _MEDIAPIPE_ONLY.isdisjoint(layout) else self._min_visibility
            self._rows[layout] = Rows(wanted, layout), confidence_thresholds(wanted, least)
        rows, thresholds = self._rows[layout]
        array = rows.take(array)
        if array.shape[1] == 2:
            return mark_missing(array, np.True_)
        if array[:, 2].min() < 0:
            raise SigndetError(
                "The frame's third column is no confidence. If it is depth, drop it."
            )
        return mark_missing(array, array[:, 2] > thresholds)


class PictureStream:
    """`stream(picture, time)` gives the probability of signing in the segment that ends now.

    It is 0 for a picture of one colour, and for None, which both mean that nobody is there.
    """

    look_ahead = 0.0

    def __init__(self, spec: DetectorSpec, network: Network, backbone: Backbone) -> None:
        if spec.segment_frames is None:
            raise SigndetError("A stream of pictures needs a model that decides about segments.")
        self._network, self._backbone, self._length = network, backbone, spec.segment_frames
        self._window: deque[np.ndarray] = deque(maxlen=self._length)
        self._clock = _Clock(max(LONGEST_STEP, 2 / backbone.fps), spec.training_fps)
        self._slot, self._probability = -math.inf, 0.0

    def __call__(self, picture: np.ndarray | None, time: float) -> float:
        if picture is not None and not _is_picture(picture):
            raise SigndetError("This run needs RGB pictures: height x width x 3, as uint8.")
        self._clock.step(time, picture is None)
        slot = math.floor(time * self._backbone.fps + 1e-6)
        square = None if picture is None else stretch(picture, self._backbone.size)
        if square is None or is_blank(square):
            self._window.clear()
            self._slot, self._probability = -math.inf, 0.0
        elif slot > self._slot:
            # The model knows one frame rate, so the last picture stands in for missed ones.
            missed = int(min(slot - self._slot - 1, self._length))
            self._window.extend(list(self._window)[-1:] * missed)
            self._window.extend(self._backbone.encoder(square[None]))
            self._probability = self._network.whole(np.stack(self._window, dtype=np.float32)).item()
            self._slot = slot
        return self._probability
