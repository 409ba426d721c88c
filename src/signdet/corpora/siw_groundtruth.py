"""The `groundtruth.txt` of Signing in the Wild, whose rows are `<id> <frame> <label>`."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FRAMES
from signdet.formats.tables import clean
from signdet.formats.text import open_text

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
