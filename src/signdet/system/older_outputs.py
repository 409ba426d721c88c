"""The outputs of release 0.2.0. They have no receipts, so we know them by their content."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from signdet.system.outputs import last_written

_SIGNATURES = {  # each lies within a file's first 1000 bytes
    "report": rb"<title>signdet report</title>",
    "report data": rb'^\{\s*"format": 1,\s*"answers"',
    "faces": rb"<title>signdet signers</title>",
    "summary": rb"^recording,input,status,seconds,signing_seconds,signing_share,error\n",
    "timeline": rb"Matplotlib",
}
_COPYING = 60  # seconds by which the dates of files that were copied together may differ


def older_files(kind: str, path: Path | None) -> list[Path]:
    """The path if it is an output of this kind from 0.2.0, else nothing: for `Outputs.older`."""
    if path is None or not path.is_file() or last_written(path):
        return []
    with path.open("rb") as file:
        return [path] if re.search(_SIGNATURES[kind], file.read(1000)) else []


def unedited(report: Sequence[Path], attachments: Sequence[Path]) -> list[Path]:
    """Of an older report's files and its tables and figures, those with the report's own date."""
    if not report:
        return []
    written = min(path.stat().st_mtime for path in report) + _COPYING
    paths = (*report, *attachments)
    return [path for path in paths if not last_written(path) and path.stat().st_mtime < written]


def record_matches(record: Mapping[str, Any], current: Mapping[str, Any]) -> bool:
    """Whether a prediction's record has these values. What 0.2.0 did not record counts as equal."""
    return all(record.get(key, value) == value for key, value in current.items())


def is_older_tier(name: str, author: str) -> bool:
    """0.2.0 put its name on the whole ELAN file, and not on the tier."""
    return (name, author) == ("signing", "signdet")


def older_tier_was_edited(values: Sequence[str], properties: Sequence[str]) -> bool:
    """Such a tier has no hash. But ELAN adds the property URN to every file that it saves."""
    return "URN" in properties or any(value != "signing" for value in values)
