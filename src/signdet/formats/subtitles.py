"""When words are said, by the subtitles in an `.srt` or `.vtt` file.

webvtt-py reads the blocks. Like every such parser, it drops a cue whose times it cannot read and
says nothing. So each line of times is first checked, and spelt as WebVTT wants it.
"""

import html
import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

import webvtt
from webvtt.models import Timestamp

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_SUBTITLE_BYTES
from signdet.core.timeline import Stretch, subtract
from signdet.formats.kinds import refuse_other_kind, wrong_kind

log = logging.getLogger(__name__)

FORMATS = (".srt", ".vtt")
_TIME = r"(?:\d{1,3}:)?\d{1,3}:[0-5]?\d(?:[.,]\d+)?"
_TIMES = re.compile(rf"\s*(-?)({_TIME})\s*[-\u2013\u2014]+ ?>\s*({_TIME})(?!\S)")
# Within a cue's text, only an unmistakable line of times begins the next cue.
_TIMES_IN_TEXT = re.compile(r"\s*[-\d]+:[\d:]+[:.,]\d+\s*-->")
_MEANT_AS_TIMES = re.compile(r"(?!NOTE).*?\d\s*--+>|\W*\d+:\d+[:.,]\d")
_OTHER_BLOCK = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)(\s|$)")
_WORD_TIME = re.compile(rf"<({_TIME})>")
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")
# Sounds are described in brackets or between asterisks.
_SOUND = re.compile(r"\[[^][]*]|\([^()]*\)|\*[^*]*\*|\uff08[^\uff09]*\uff09|\u3010[^\u3011]*\u3011")
_LETTER = re.compile(r"[^\W_]|\ufffd")  # the second stands for a letter in another encoding
_SECONDS_A_LETTER = 0.25  # slow even for Chinese, so that no word is cut short
_SHORTEST_WORD = _SHORTEST_SILENCE = 1.0  # seconds
_ROLLING = 0.05  # seconds; a cue this short only moves the line before it up


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str  # with its markup

    @property
    def plain(self) -> str:
        return _plain(self.text)

    @property
    def lines(self) -> list[str]:
        return list(filter(_plain, self.text.splitlines()))

    @property
    def has_words(self) -> bool:
        return _has_words(self.text)


class BadCue(NamedTuple):
    message: str  # names its file and line
    within: Stretch  # the time between the cues before and after it


def read_cues(path: Path) -> list[Cue]:
    """The cues in the order of their starts. A bad cue is refused."""
    cues, bad = read_subtitles(path)
    if bad:
        raise SigndetError(bad[0].message)
    return cues


def read_subtitles(path: Path) -> tuple[list[Cue], list[BadCue]]:
    """The cues in the order of their starts, and those whose times cannot be read."""
    refuse_other_kind(path, "subtitles")
    if path.stat().st_size > MAX_SUBTITLE_BYTES:
        raise SigndetError(f"{path}: is past the limit of {MAX_SUBTITLE_BYTES >> 20} MiB. Cut it.")
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="replace").strip("\ufeff")
    lines, faults, count = ["WEBVTT", ""], [], 0
    for number, line, is_times in _lines(text):
        if not is_times:
            lines.append(line.replace("-->", "->"))
            continue
        lines.append("")
        where = f"{path}, line {number}: the cue {line.strip()[:60]!r}"
        try:
            lines.append(_as_webvtt(line, where))
            count += 1
        except SigndetError as error:
            faults.append((str(error), count))
    if not (count or faults) and text.strip() and not text.lstrip().startswith("WEBVTT"):
        raise wrong_kind(path, "subtitles", "text without a cue")
    cues = [
        Cue(_seconds(caption.start), _seconds(caption.end), caption.raw_text)
        for caption in webvtt.from_string("\n".join(lines)).captions
    ]
    ends, starts = [0.0, *(cue.end for cue in cues)], [*(cue.start for cue in cues), inf]
    bad = [BadCue(message, (ends[before], starts[before])) for message, before in faults]
    return sorted(cues, key=lambda cue: cue.start), bad


def _lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line with its number, and whether it is meant as a cue's times.

    The numbers of cues are left out. So is an empty line within a cue's text, where WebVTT's
    rules would drop the words below it.
    """
    in_text = False
    lines = [*(line.lstrip("\ufeff") for line in re.split(r"\r*\n|\r", text)), "", ""]
    for index, line in enumerate(lines[:-2]):
        is_times = bool((_TIMES_IN_TEXT if in_text else _MEANT_AS_TIMES).match(line))
        in_text = bool(line.strip()) and (in_text or is_times or line.startswith("NOTE"))
        following, second = lines[index + 1 : index + 3]
        if line.strip().isdecimal() and _MEANT_AS_TIMES.match(following):
            in_text = False
        elif line or _OTHER_BLOCK.match(following) or _MEANT_AS_TIMES.match(second):
            yield index + 1, line, is_times


def _as_webvtt(line: str, where: str) -> str:
    if not (found := _TIMES.match(line)):
        raise SigndetError(f"{where} cannot be read. Write times as 00:01:02.500 --> 00:01:04.000.")
    start, end = 0 if found[1] else _seconds(found[2]), _seconds(found[3])
    if end < start:
        raise SigndetError(f"{where} ends before it starts. Mend its times.")
    if found[1]:
        log.warning("%s starts before 0, and was clipped.", where)
    return f"{Timestamp.from_seconds(start)} --> {Timestamp.from_seconds(end)}"


def _seconds(time: str) -> float:
    *hours, minutes, seconds = time.replace(",", ".").split(":")
    return round(3600 * int(hours[0] if hours else 0) + 60 * int(minutes) + float(seconds), 3)


def speech_in(cues: Sequence[Cue]) -> list[Stretch]:
    """When the words of these cues are said.

    An ordinary cue keeps its times. An automatic caption stays until the next word, however long
    the silence, and then rolls up to make room. So it counts only while its own words are said.
    """
    # YouTube also gives its captions as single lines, which each stay until the next but one.
    overlaps = sum(
        b.start < a.end == c.start for a, b, c in zip(cues, cues[1:], cues[2:], strict=False)
    )
    ordinary: list[Stretch] = []
    captions: list[Stretch] = []
    words = []
    for before, cue in pairwise([Cue(-1, -1, ""), *cues]):
        if not cue.has_words:
            continue
        old = _repeated_lines(before, cue)
        continues = bool(captions) and captions[-1][1] == cue.start
        rolled_up = old and (continues or old < len(cue.lines) or cue.end - cue.start < _ROLLING)
        is_marked = cue.text.partition("\n")[0].isspace() or _WORD_TIME.search(cue.text)
        if rolled_up or is_marked or overlaps >= len(cues) / 2:
            captions.append((cue.start, cue.end))
            words += _words(" ".join(cue.lines[old:]), cue.start)
        else:
            ordinary.append((cue.start, cue.end))
    silences = [(a, b) for a, b in subtract(captions, words) if b - a > _SHORTEST_SILENCE]
    return ordinary + subtract(captions, silences)


def _repeated_lines(before: Cue, cue: Cue) -> int:
    """How many of the cue's first lines are the last ones of the cue that it follows at once."""
    old, new = ([*map(_plain, one.lines)] for one in (before, cue))
    counts = (count for count in range(1, len(new) + 1) if old[-count:] == new[:count])
    return max(counts, default=0) if cue.start == before.end else 0


def _words(text: str, start: float) -> list[Stretch]:
    """When each word is said. The text may give the time at which the next one begins."""
    parts = _WORD_TIME.split(text)
    return [
        (begin, begin + max(_SHORTEST_WORD, _SECONDS_A_LETTER * len(_plain(word))))
        for word, begin in zip(parts[::2], [start, *map(_seconds, parts[1::2])], strict=True)
        if _has_words(word)
    ]


def _plain(text: str) -> str:
    return " ".join(html.unescape(_MARKUP.sub("", text)).split())


def _has_words(text: str) -> bool:
    return bool(_LETTER.search(_SOUND.sub("", _plain(text))))
