"""When words are said, by the subtitles in an `.srt` or `.vtt` file. FFmpeg reads the cues."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import av

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch, subtract

FORMATS = {".srt": "srt", ".vtt": "webvtt"}
_TIME = r"(?:\d+:)?\d+:\d+[.,]\d+"
_TIMES = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})")
_MEANT_AS_TIMES = re.compile(r"\s*-?\d\S*:\S+\s*-+>")
_WORD_TIME = re.compile(rf"<({_TIME})>")
_MARKUP = re.compile(r"<[^>]*>|\{\\[^}]*\}")
# Sounds are described in brackets or between asterisks.
_SOUND = re.compile(r"\[[^\]]*\]|\([^)]*\)|\*[^*]*\*|\uff08[^\uff09]*\uff09|\u3010[^\u3011]*\u3011")
_LETTER = re.compile(r"[^\W_]|\ufffd")  # the second stands for a letter in another encoding
_SECONDS_A_LETTER = 0.25  # slow even for Chinese, so that no word is cut short
_SHORTEST_WORD = _SHORTEST_SILENCE = 1.0  # seconds


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str  # with its markup

    @property
    def has_words(self) -> bool:
        return _has_words(self.text)


def read_cues(path: Path) -> list[Cue]:
    """The cues in the order of their starts. An empty one may be missing."""
    cues, content, kind = [], path.read_bytes(), FORMATS[path.suffix.lower()]
    with suppress(av.FFmpegError), av.open(BytesIO(content), "r", kind) as reader:
        for packet in reader.demux():
            if packet.pts is not None and packet.duration is not None:  # both in milliseconds
                times = packet.pts / 1000, (packet.pts + packet.duration) / 1000
                cues.append(Cue(*times, bytes(packet).decode(errors="replace")))
    _refuse_misread(path, content, cues)
    if not cues:
        raise SigndetError(
            f"{path}: has no cue that can be read. Save it as {path.suffix} in a subtitle editor, "
            "or move it away."
        )
    return cues


def _refuse_misread(path: Path, content: bytes, cues: Sequence[Cue]) -> None:
    """FFmpeg passes over a cue that it cannot read, and moves an end that precedes its start."""
    read = {(cue.start, cue.end) for cue in cues}
    # Times are ASCII. Without its zero bytes, UTF-16 shows them like any other encoding.
    lines = [line.decode("latin-1") for line in content.replace(b"\0", b"").splitlines()]
    for number, (line, text) in enumerate(pairwise([*lines, ""]), start=1):
        if not _MEANT_AS_TIMES.match(line):
            continue
        where = f"{path}, line {number}: the cue {line.strip()[:60]!r}"
        times = tuple(map(_seconds, found.groups())) if (found := _TIMES.match(line)) else None
        if times and times[1] < times[0]:
            raise SigndetError(f"{where} ends before it starts. Mend its times.")
        if times not in read and text.strip():
            raise SigndetError(
                f"{where} cannot be read. Its times may be misspelt, or an empty line above it "
                "may be missing or misplaced. Mend it, or save the file from a subtitle editor."
            )


def _seconds(time: str) -> float:
    *hours, minutes, seconds = time.replace(",", ".").split(":")
    return round(3600 * int(hours[0] if hours else 0) + 60 * int(minutes) + float(seconds), 3)


def speech_in(cues: Sequence[Cue]) -> list[Stretch]:
    """When the words of these cues are said.

    An ordinary cue keeps its times. An automatic caption stays until the next word, however long
    the silence, and then rolls up to make room. So it counts only while its own words are said.
    """
    ordinary, captions, words = [], [], []
    for before, cue in pairwise([Cue(-1, -1, ""), *cues]):
        top, _, below = cue.text.partition("\n")
        last = [line for line in map(_plain, before.text.splitlines()) if line][-1:]
        rolled_up = bool(below) and cue.start == before.end and [_plain(top)] == last
        if rolled_up or top.isspace() or _WORD_TIME.search(cue.text):
            captions.append((cue.start, cue.end))
            words += _words(below if rolled_up else cue.text, cue.start)
        elif cue.has_words:
            ordinary.append((cue.start, cue.end))
    silences = [(a, b) for a, b in subtract(captions, words) if b - a > _SHORTEST_SILENCE]
    return ordinary + subtract(captions, silences)


def _words(text: str, start: float) -> list[Stretch]:
    """When each word is said. The text may give the time at which the next one begins."""
    parts = _WORD_TIME.split(text)
    return [
        (begin, begin + max(_SHORTEST_WORD, _SECONDS_A_LETTER * len(_plain(word))))
        for word, begin in zip(parts[::2], [start, *map(_seconds, parts[1::2])], strict=True)
        if _has_words(word)
    ]


def _plain(text: str) -> str:
    return html.unescape(_MARKUP.sub("", text)).strip()


def _has_words(text: str) -> bool:
    return bool(_LETTER.search(_SOUND.sub("", _plain(text))))
