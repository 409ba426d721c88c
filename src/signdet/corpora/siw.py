"""Signing in the Wild: YouTube videos, labelled about five times a second.

The root holds `videos/<id>.<suffix>` and `groundtruth.txt`, whose lines are `<id> <frame> <label>`.
Nobody knows who the signers are, so each video stands for one.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_FRAMES
from signdet.core.recordings import LeftOut, Span
from signdet.corpora.base import Catalogue, Corpus, Entry, Fault, Media, Provenance
from signdet.formats.labels import Labels
from signdet.formats.tables import clean, open_text
from signdet.formats.video import Timing, Video, is_video
from signdet.system.cache import FileCache
from signdet.system.files import fingerprint

_LABELS = {"s": "signing", "p": "speaking", "n": "other", "?": "unlabelled"}
_REMEDY = "Write `<id> <frame> <label>` with a label of S, P, n or ?."


def read_groundtruth(path: Path) -> tuple[dict[str, dict[int, str]], list[int]]:
    """The labels by video and frame, both sorted, and the numbers of the rows that lack a field."""
    videos: dict[str, dict[int, str]] = defaultdict(dict)
    short_rows: list[int] = []
    lost: list[tuple[str, int]] = []  # the videos and frames that short rows stood for
    last_name, last_frame, skipped = "", 0, 0
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            cells, origin = clean(line).split(), f"{path}, row {number}"
            if not cells:
                continue
            if len(cells) < 3:
                short_rows.append(number)
                skipped += 1
                if len(cells) == 2 and cells[1].isdecimal():
                    lost.append((cells[0], _frame(cells[1], origin)))
                continue
            if len(cells) > 3 or not cells[1].isdecimal() or cells[2].lower() not in _LABELS:
                raise SigndetError(f"{origin}: is {' '.join(cells)[:60]!r}. {_REMEDY}")
            name, frame, label = cells[0], _frame(cells[1], origin), _LABELS[cells[2].lower()]
            if videos[name].setdefault(frame, label) != label:
                raise SigndetError(
                    f"{origin}: gives frame {frame} of {name} a second label. Keep one."
                )
            if skipped and name == last_name:  # rows are evenly spaced, which places the short ones
                places = np.linspace(last_frame, frame, skipped + 2)[1:-1]
                lost += [(name, round(place)) for place in places]
            last_name, last_frame, skipped = name, frame, 0
    if not videos:
        raise SigndetError(f"{path}: has no row of three fields. {_REMEDY}")
    for name, frame in lost:
        if name in videos and min(videos[name]) < frame < max(videos[name]):
            videos[name].setdefault(frame, "unlabelled")
    labels = {name: dict(sorted(rows.items())) for name, rows in sorted(videos.items())}
    return labels, short_rows


def _frame(digits: str, origin: str) -> int:
    if len(digits) > 12 or int(digits) >= MAX_FRAMES:
        raise SigndetError(f"{origin}: the frame is past the limit of {MAX_FRAMES:,}. Mend it.")
    return int(digits)


_ROWS_A_SECOND = 5
_MOST_ROWS = 2001
_RATE_TOLERANCE = 0.02
_USUAL_RATES = (10, 12, 15, 20, 24000 / 1001, 24, 25, 30000 / 1001, 30, 48, 50, 60000 / 1001, 60)


@dataclass(frozen=True, kw_only=True)
class SiwCorpus(Corpus):
    layout = "groundtruth.txt is missing; `signdet download siw` fetches it"
    index = "groundtruth.txt"

    def has_sources(self) -> bool:
        return (self.folder / "groundtruth.txt").is_file()

    def scan(self, cache: FileCache) -> Catalogue:
        truth = self.folder / "groundtruth.txt"
        (labelled, short_rows), videos = read_groundtruth(truth), self._videos()
        catalogue = Catalogue(Provenance("one for each video", unit="video"), expected=labelled)
        if short_rows:
            catalogue.remarks.append(
                f"{truth.name} lacks a field in row {some(short_rows)}. The time of "
                "such a row is unlabelled."
            )
        catalogue.left_out += [
            LeftOut(name, "no labels") for name in videos if name not in labelled
        ]
        for name, rows in labelled.items():
            seconds = len(rows) / _ROWS_A_SECOND
            if name not in videos:
                catalogue.left_out.append(LeftOut(name, "the video is missing", seconds))
                continue
            try:
                path = _only(videos[name])
                found = cache.about(path, ["siw", fingerprint(rows)], partial(_spans, path, rows))
            except SigndetError as error:
                catalogue.left_out.append(Fault(name, str(error), seconds))
                continue
            if found is None:
                reason = "labelled at another frame rate than the video has, which cannot be told"
                catalogue.left_out.append(LeftOut(name, reason, seconds))
                continue
            spans = tuple(Span(*span) for span in found["spans"])
            if found["rate"] is not None:
                catalogue.remarks.append(
                    f"{name} was labelled at another frame rate than the video has; its frame "
                    f"numbers were read at {found['rate']:.4g} fps."
                )
            labels, media = Labels(spans, str(truth)), Media(video=Video(path))
            catalogue.entries.append(Entry(name, name, labels, media, str(truth)))
        return catalogue

    def _videos(self) -> dict[str, list[Path]]:
        videos = defaultdict(list)
        for path in sorted(filter(is_video, self.folder.glob("videos/*"))):
            videos[path.stem].append(path)
        if not videos:
            raise SigndetError(
                f"{self.folder / 'videos'}: holds no videos. Run `signdet download siw`."
            )
        return dict(videos)


def _only(paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise SigndetError(f"{some(paths)}: are videos of one id. Keep one of them.")
    return paths[0]


def _spans(path: Path, rows: dict[int, str]) -> dict[str, object] | None:
    """A label holds until the next row, the last for one step. What follows is unlabelled."""
    timing = Video(path).timing()
    frames = np.array(list(rows))
    step = int(np.median(np.diff(frames))) if len(frames) > 1 else _step_at(timing.fps)
    edges = np.append(frames, frames[-1] + step)
    rate = None
    if _fits(frames, step, timing):
        times = np.append(timing.times, timing.duration)[np.minimum(edges, len(timing.times))]
    elif rate := _labelled_rate(frames, step, timing):
        times = np.minimum(timing.times[0] + edges / rate, timing.duration)
    else:
        return None
    labels = list(rows.values())
    spans = [(0.0, float(times[0]), "unlabelled"), (float(times[-1]), math.inf, "unlabelled")]
    for label, group in groupby(range(len(labels)), key=labels.__getitem__):
        run = list(group)
        spans.append((float(times[run[0]]), float(times[run[-1] + 1]), label))
    return {"spans": spans, "rate": rate}


def _step_at(rate: float) -> int:
    return math.ceil(round(rate / _ROWS_A_SECOND, 3))


def _fits(frames: np.ndarray, step: int, timing: Timing) -> bool:
    """Whether the rows count the frames of this very video."""
    beyond = frames[-1] - len(timing.times)
    if beyond >= step:
        return False
    if step in (_step_at(timing.fps), _step_at(timing.declared_fps)):
        return True
    near = step in (_step_at(timing.fps * (1 + sign * _RATE_TOLERANCE)) for sign in (-1, 1))
    # A step of 6 is near 25 fps but usual at 30: only the video's length can tell them apart.
    unambiguous = step not in map(_step_at, _USUAL_RATES)
    return near and (unambiguous or bool(beyond > -2 * step))


def _labelled_rate(frames: np.ndarray, step: int, timing: Timing) -> float | None:
    """The rate of the copy that was labelled, if the rows tell it."""
    # The authors labelled a video to its end, unless they reached their limit of rows first.
    count = frames[-1] + step / 2
    capped, seconds = len(frames) >= _MOST_ROWS, timing.duration - timing.times[0]
    # YouTube offers a video of 50 or 60 fps at half that rate too.
    for rate in (timing.fps * 2, timing.fps / 2):
        if _step_at(rate) == step and count <= rate * seconds + step:
            return rate
    if capped:
        return None
    rates = [rate for rate in _USUAL_RATES if _step_at(rate) == step]
    best = min(rates, key=lambda rate: abs(rate * seconds - count), default=None)
    return best if best and abs(best * seconds - count) <= 1.5 * step else None
