"""`recordings.jsonl`: a recording with its labels on each line."""

import json
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_SECONDS
from signdet.core.recordings import LABELS, ROUNDING, Footage, Recording, Span, fit_spans
from signdet.system.files import fingerprint, write_text


def _fields(recording: Recording) -> dict[str, object]:
    own = {one.name: getattr(recording, one.name) for one in fields(recording)}
    return {**own, **{key: list(map(vars, own[key])) for key in ("spans", "footage")}}


def _from_fields(stored: dict[str, Any]) -> Recording:
    """Check the fields, because users also write these files, as labels for `signdet score`."""
    spans = tuple(Span(**span) for span in stored.pop("spans"))
    if not isinstance(stored["id"], str):
        raise ValueError("its id is not in quotes")
    if not 0 <= stored["duration"] <= MAX_SECONDS + ROUNDING:
        raise ValueError(f"its duration is not from 0 to the limit of {MAX_SECONDS // 3600} hours")
    for span in spans:
        if span.label not in LABELS:
            raise ValueError(f"the label {span.label!r} is none of {some(LABELS)}")
        if not span.start <= span.end:
            raise ValueError("a span ends before it starts")
    footage = tuple(
        Footage(**{**one, "region": one["region"] and tuple(one["region"])})
        for one in stored.pop("footage", ())
    )
    nobody = tuple((start, end) for start, end in stored.pop("nobody", ()))
    spans = fit_spans(spans, stored["duration"], "its spans")
    return Recording(**stored, spans=spans, footage=footage, nobody=nobody)


def recordings_fingerprint(recordings: Iterable[Recording]) -> str:
    """A hash of the recordings, without the fields that are derived from `source`."""
    keys = ("id", "signer", "duration", "spans", "partition", "source")
    stored = map(_fields, recordings)
    return fingerprint([fingerprint({key: own[key] for key in keys}) for own in stored])


def write_recordings(path: Path, recordings: Iterable[Recording]) -> None:
    lines = (json.dumps(_fields(recording), ensure_ascii=False) + "\n" for recording in recordings)
    write_text(path, "".join(lines))


def read_recordings(path: Path) -> list[Recording]:
    recordings = []
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        if not line.strip():
            continue
        try:
            recordings.append(_from_fields(json.loads(line)))
        except (ValueError, TypeError, KeyError, AttributeError, SigndetError) as error:
            raise SigndetError(
                f"{path}, line {number}: is not a recording ({error}). Mend or restore it."
            ) from error
    return recordings
