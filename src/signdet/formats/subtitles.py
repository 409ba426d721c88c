"""The times of subtitles, from `.srt` and `.vtt` files."""

import re
from pathlib import Path

import pysubs2

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch

SUFFIXES = (".srt", ".vtt")
_WORD_TIME = re.compile(r"<[\d:.]+>")  # pysubs2 would take a line with two of these for a cue


def read_cues(path: Path) -> list[Stretch]:
    """When each cue that has text starts and ends."""
    # Only the times are used, so letters in another encoding do no harm.
    text = _WORD_TIME.sub("", path.read_text(encoding="utf-8-sig", errors="replace"))
    cues = pysubs2.SSAFile.from_string(text, format_=path.suffix.lower()[1:])
    if not cues:
        raise SigndetError(
            f"{path}: has no cue that can be read. Save it as {path.suffix} in UTF-8, or move it "
            "away."
        )
    timed_lines = len(re.findall(r"^\s*\d\S*:\S+\s*-+>", text, re.MULTILINE))
    if timed_lines != len(cues) or any(cue.end < cue.start for cue in cues):
        raise SigndetError(
            f"{path}: has a cue whose times are misspelt, or that ends before it starts. Mend it "
            "in a subtitle editor."
        )
    return [(cue.start / 1000, cue.end / 1000) for cue in cues if cue.plaintext.strip()]
