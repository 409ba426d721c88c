"""Reading ELAN files.

pympi will not do: it needs a schema location, expands entities, and fails on time slots without a
value and on chains of reference tiers.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_EAF_BYTES, MAX_SECONDS
from signdet.core.recordings import Span
from signdet.core.timeline import Stretch, union
from signdet.formats.kinds import refuse_other_kind
from signdet.formats.video import SUFFIXES
from signdet.system.files import fingerprint

ANNOTATOR = "signdet"  # how the ANNOTATOR of a predicted tier begins
CONFIDENCE = "signdet-confidence"  # the type of its child tier, which is only there to be looked at
_FILE_URL = re.compile(r"^file:(//(localhost)?(?=/))?(/(?=[A-Za-z]:))?")  # all but the path


@dataclass(frozen=True)
class Annotation:
    start: float
    end: float
    value: str


@dataclass(frozen=True)
class Tier:
    name: str
    participant: str  # its own, or else its parent's
    annotations: tuple[Annotation, ...]
    annotator: str
    parent: str

    @cached_property
    def stretches(self) -> tuple[Stretch, ...]:
        return tuple(union((note.start, note.end) for note in self.annotations))

    @property
    def is_predicted(self) -> bool:
        return self.annotator.startswith(f"{ANNOTATOR} ")

    @cached_property
    def is_untouched(self) -> bool:
        """Whether signdet predicted it, and nobody has changed it or signed it off."""
        return self.is_predicted and self.annotator == signature(self.annotations)


def signature(annotations: Iterable[Annotation]) -> str:
    """The ANNOTATOR of a predicted tier. It survives saving in ELAN, and shows any correction."""
    content = sorted((note.start, note.end, note.value) for note in annotations)
    return f"{ANNOTATOR} {fingerprint(content, 8)}"


@dataclass(frozen=True)
class MediaLink:
    url: str
    relative_url: str
    offset: float  # where in the media the transcript's time 0 lies
    mime_type: str

    @property
    def name(self) -> str:
        return PurePosixPath(unquote(self.url or self.relative_url).replace("\\", "/")).name

    def find(self, eaf: Path) -> Path | None:
        """The linked file: where the link says, or else beside the ELAN file."""
        written = [self.relative_url.removeprefix("file:"), _FILE_URL.sub("", self.url), self.name]
        # ELAN writes paths as they are, and other programs escape them.
        places = [form.replace("\\", "/") for one in written for form in (one, unquote(one))]
        return next((eaf.parent / one for one in places if os.path.isfile(eaf.parent / one)), None)


@dataclass(frozen=True)
class Transcript:
    path: Path
    tiers: Mapping[str, Tier]
    media: tuple[MediaLink, ...]

    @property
    def end(self) -> float:
        """Where the last annotation of any tier ends."""
        return max((end for tier in self.tiers.values() for _, end in tier.stretches), default=0.0)

    @property
    def videos(self) -> list[MediaLink]:
        """The linked videos. If there are none, the other links but audio, such as pose files."""
        silent = [link for link in self.media if not link.mime_type.startswith("audio")]
        # ELAN types a video as audio if it was linked for its sound, and so does Python a .3gp.
        named = [link for link in self.media if Path(link.name).suffix.lower() in SUFFIXES]
        typed = [link for link in silent if link.mime_type.startswith("video") or link in named]
        return typed or named or silent

    def matching(self, pattern: str) -> list[Tier]:
        """The tier of that name, or those that match it as a shell pattern, in any letter case."""
        pattern = unicodedata.normalize("NFC", pattern)
        if pattern in self.tiers:
            return [self.tiers[pattern]]
        wanted = pattern.casefold()
        return [tier for name, tier in self.tiers.items() if fnmatchcase(name.casefold(), wanted)]

    def offset_of(self, *stems: str) -> float:
        """The offset of the linked video with one of these names, or the one that all share."""
        videos = self.videos
        named = [link for link in videos if Path(link.name).stem in stems]
        offsets = {link.offset for link in named or videos}
        if len(offsets) > 1:
            raise SigndetError(
                f"{self.path}: its videos ({some(link.name for link in videos)}) start at "
                f"different times, and none is named {some(stems)}. Name the recording's file as "
                "its linked video is named."
            )
        return offsets.pop() if offsets else 0.0


def in_media_time(spans: Iterable[Span], offset: float) -> tuple[Span, ...]:
    """Shift spans from the transcript's time to the video's. What comes before is unlabelled."""
    before = (Span(0.0, offset, "unlabelled"),) if offset > 0 else ()
    shifted = (Span(round(s.start + offset, 6), round(s.end + offset, 6), s.label) for s in spans)
    return (*before, *shifted)


def eaf_files(given: Path) -> list[Path]:
    """Those below a folder, or the file itself."""
    paths = [given] if given.is_file() else given.rglob("[!.]*")
    return sorted(path for path in paths if path.suffix.lower() == ".eaf")


def read_eaf(path: Path) -> Transcript:
    if not path.is_file():
        raise SigndetError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > MAX_EAF_BYTES:
        raise SigndetError(f"{path}: is past the limit of {MAX_EAF_BYTES >> 20} MiB. Divide it.")
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"its root is {root.tag}")
        transcript = Transcript(path, _tiers(root), _media(root))
    except DefusedXmlException as error:
        raise SigndetError(
            f"{path}: declares XML entities, which ELAN never writes and signdet does not expand. "
            "Save it from ELAN again."
        ) from error
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        refuse_other_kind(path, "elan")
        raise SigndetError(
            f"{path}: is not a whole ELAN file ({error}). Save it from ELAN, or fetch it again."
        ) from error
    if transcript.end > MAX_SECONDS:
        raise SigndetError(f"{path}: runs past the limit of {MAX_SECONDS // 3600} hours. Cut it.")
    return transcript


def is_confidence(tier: Element) -> bool:
    """A linguist may give our type to a tier of their own, so the annotator counts too."""
    is_ours = tier.get("ANNOTATOR", "").startswith(f"{ANNOTATOR} ")
    return is_ours and tier.get("LINGUISTIC_TYPE_REF") == CONFIDENCE


def _media(root: Element) -> tuple[MediaLink, ...]:
    return tuple(
        MediaLink(
            link.get("MEDIA_URL", ""),
            link.get("RELATIVE_MEDIA_URL", ""),
            int(link.get("TIME_ORIGIN") or 0) / 1000,
            link.get("MIME_TYPE", ""),
        )
        for link in root.iter("MEDIA_DESCRIPTOR")
    )


def _tiers(root: Element) -> dict[str, Tier]:
    """An annotation on a reference tier gets the times of the one that it refers to."""
    if any(h.get("TIME_UNITS", "milliseconds") != "milliseconds" for h in root.iter("HEADER")):
        raise ValueError("its times are not in milliseconds")
    times = _slot_times(root)
    aligned = {
        note.attrib["ANNOTATION_ID"]: (
            times[note.attrib["TIME_SLOT_REF1"]],
            times[note.attrib["TIME_SLOT_REF2"]],
        )
        for note in root.iter("ALIGNABLE_ANNOTATION")
    }
    parents = {
        note.attrib["ANNOTATION_ID"]: note.attrib["ANNOTATION_REF"]
        for note in root.iter("REF_ANNOTATION")
    }
    tiers = list(root.iter("TIER"))
    by_id = {tier.get("TIER_ID"): tier for tier in tiers}

    def stretch(name: str) -> Stretch | None:
        for _ in tiers:  # no chain of references is longer than the number of tiers
            if name not in parents:
                break
            name = parents[name]
        return aligned.get(name)  # the DGS Corpus has references to deleted annotations

    def participant(tier: Element | None) -> str:
        for _ in tiers:
            if tier is None:
                break
            if own := tier.get("PARTICIPANT", "").strip():
                return unicodedata.normalize("NFC", own)
            tier = by_id.get(tier.get("PARENT_REF"))
        return ""

    found = {}
    for tier in tiers:
        if is_confidence(tier):
            continue
        name = unicodedata.normalize("NFC", tier.attrib["TIER_ID"])
        if name in found:
            raise ValueError(f"two tiers are named {name!r}")
        notes = tuple(
            Annotation(*when, note.findtext("ANNOTATION_VALUE", "").strip())
            for note in tier.iterfind("ANNOTATION/*")
            if (when := stretch(note.attrib["ANNOTATION_ID"]))
        )
        if any(not 0 <= note.start <= note.end for note in notes):
            raise ValueError(f"an annotation of tier {name!r} ends before it starts")
        annotator, parent = tier.get("ANNOTATOR", ""), tier.get("PARENT_REF", "")
        found[name] = Tier(name, participant(tier), notes, annotator, parent)
    return found


def _slot_times(root: Element) -> dict[str, float]:
    """Slots without a value subdivide an annotation: as in ELAN, they share its time evenly."""
    slots = {slot.attrib["TIME_SLOT_ID"]: slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    times = {name: int(value) / 1000 for name, value in slots.items() if value}
    for tier in root.iter("TIER"):
        following = {
            note.attrib["TIME_SLOT_REF1"]: note.attrib["TIME_SLOT_REF2"]
            for note in tier.iter("ALIGNABLE_ANNOTATION")
        }
        for first in [slot for slot in following if slot in times]:
            chain = [first, following[first]]
            while chain[-1] not in times and chain[-1] in following and len(chain) <= len(slots):
                chain.append(following[chain[-1]])
            if chain[-1] in times:
                step = (times[chain[-1]] - times[first]) / (len(chain) - 1)
                times |= {slot: times[first] + step * i for i, slot in enumerate(chain[1:-1], 1)}
    # A slot that still has no time gets that of the slot before it in the file.
    latest = 0.0
    for name in slots:
        latest = times.setdefault(name, latest)
    return times
