"""The tier of predicted signing, in a new ELAN file or among a linguist's own tiers.

Its ANNOTATOR holds a hash of its annotations. That survives saving in ELAN, and tells our tier
from one that somebody has corrected, or has given the same name.
"""

import mimetypes
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from xml.dom.minidom import Element

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch, union
from signdet.formats.elan import ANNOTATOR, Annotation, Tier, Transcript, read_eaf
from signdet.formats.elan_document import ElanDocument, attribute_words
from signdet.system.files import fingerprint, path_from
from signdet.system.older_outputs import is_older_tier, older_tier_was_edited
from signdet.system.outputs import refuse_unwritable

TIER = VALUE = "signing"
_OUR_NAME = re.compile(rf"{TIER}(-\d+)?")


def annotators(path: Path) -> dict[str, str]:
    """The ANNOTATOR of each tier that we wrote, corrected since or not."""
    if not path.exists():
        return {}
    return {tier.name: tier.annotator for tier in _our_tiers(read_eaf(path), ElanDocument(path))}


def write_tier(
    path: Path, stretches: Iterable[Stretch], video: Path | None, stems: Sequence[str], force: bool
) -> str:
    """Add the tier and return its name. `stems` name the video whose time the stretches are in.

    With `force` it takes the place of our earlier tier, unless somebody has worked on that.
    """
    transcript, document = open_for_writing(path, stems, force)
    offset = transcript.offset_of(*stems)
    times = union(
        (max(round((start - offset) * 1000), 0), round((end - offset) * 1000))
        for start, end in stretches
    )
    if video is not None and not transcript.videos:
        _link(document, video)
    earlier = (_untouched(tier, document) for tier in _our_tiers(transcript, document))
    tier = next(filter(None, earlier), None) or _new_tier(document, transcript.tiers)
    _clear(document, tier)
    _annotate(document, tier, times)
    tier.setAttribute(
        "ANNOTATOR", _signature(Annotation(a / 1000, b / 1000, VALUE) for a, b in times)
    )
    document.save()
    return tier.getAttribute("TIER_ID")


def open_for_writing(
    path: Path, stems: Sequence[str], force: bool
) -> tuple[Transcript, ElanDocument]:
    """Call it before the work too, so that a refusal comes early."""
    refuse_unwritable(path)
    transcript = read_eaf(path) if path.exists() else Transcript(path, {}, ())
    transcript.offset_of(*stems)  # refuses videos that start at different times
    document = ElanDocument(path)
    if (ours := _our_tiers(transcript, document)) and not force:
        raise SigndetError(
            f"{path}: has our tier {ours[0].name!r} already. Pass --force to predict again; your "
            "own tiers and corrections stay."
        )
    return transcript, document


def _signature(annotations: Iterable[Annotation]) -> str:
    content = sorted((note.start, note.end, note.value) for note in annotations)
    return f"{ANNOTATOR} {fingerprint(content, 8)}"


def _our_tiers(transcript: Transcript, document: ElanDocument) -> list[Tier]:
    author = document.root.getAttribute("AUTHOR")
    return [
        tier
        for name, tier in transcript.tiers.items()
        if (tier.is_predicted and _OUR_NAME.fullmatch(name)) or is_older_tier(name, author)
    ]


def _untouched(tier: Tier, document: ElanDocument) -> Element | None:
    """Our tier's element, if nobody has corrected it and nothing depends on it."""
    if tier.is_predicted:
        corrected = tier.annotator != _signature(tier.annotations)
    else:
        properties = [one.getAttribute("NAME") for one in document.all("PROPERTY")]
        corrected = older_tier_was_edited([note.value for note in tier.annotations], properties)
    element = document.find("TIER", "TIER_ID", tier.name)
    if element is None or corrected or document.find("TIER", "PARENT_REF", tier.name):
        return None
    notes = set(element.getElementsByTagName("ALIGNABLE_ANNOTATION"))
    elsewhere = attribute_words(one for one in document.all("*") if one not in notes)
    return None if any(n.getAttribute("ANNOTATION_ID") in elsewhere for n in notes) else element


def _free_name(name: str, taken: Collection[str]) -> str:
    folded = {other.casefold() for other in taken}
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in folded)


def _new_tier(document: ElanDocument, taken: Collection[str]) -> Element:
    types = {one.getAttribute("LINGUISTIC_TYPE_ID"): one for one in document.all("LINGUISTIC_TYPE")}
    unfit = [
        name
        for name, one in types.items()
        if one.getAttribute("TIME_ALIGNABLE") != "true"
        or one.hasAttribute("CONSTRAINTS")
        or one.hasAttribute("CONTROLLED_VOCABULARY_REF")
    ]
    kind, root = _free_name(ANNOTATOR, unfit), document.root
    if kind not in types:
        document.add(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=kind, TIME_ALIGNABLE="true")
    return document.add(root, "TIER", LINGUISTIC_TYPE_REF=kind, TIER_ID=_free_name(TIER, taken))


def _clear(document: ElanDocument, tier: Element) -> None:
    """Remove the tier's annotations, and the time slots that only they use."""
    slots = attribute_words(tier.getElementsByTagName("ALIGNABLE_ANNOTATION"))
    for annotation in tier.getElementsByTagName("ANNOTATION"):
        document.remove(annotation)
    slots -= attribute_words(document.all("ALIGNABLE_ANNOTATION"))
    for slot in document.all("TIME_SLOT"):
        if slot.getAttribute("TIME_SLOT_ID") in slots:
            document.remove(slot)


def _annotate(document: ElanDocument, tier: Element, times: Sequence[tuple[int, int]]) -> None:
    last = document.find("PROPERTY", "NAME", "lastUsedAnnotationId") or document.add(
        document.section("HEADER"), "PROPERTY", NAME="lastUsedAnnotationId"
    )
    # References count too: one to a deleted annotation must not come to point at ours.
    used = attribute_words(document.all("*"))
    used |= {f"a{(node.nodeValue or '').strip()}" for node in last.childNodes}
    slots = _add_slots(document, [time for pair in times for time in pair], _highest("ts", used))
    number = _highest("a", used)
    for _ in times:
        number += 1
        note = document.add(
            document.add(tier, "ANNOTATION"),
            "ALIGNABLE_ANNOTATION",
            ANNOTATION_ID=f"a{number}",
            TIME_SLOT_REF1=next(slots),
            TIME_SLOT_REF2=next(slots),
        )
        document.set_text(document.add(note, "ANNOTATION_VALUE"), VALUE)
    document.set_text(last, str(number))


def _highest(prefix: str, ids: Iterable[str]) -> int:
    numbered = (re.fullmatch(rf"{prefix}([0-9]+)", name) for name in ids)
    return max((int(match[1]) for match in numbered if match), default=0)


def _add_slots(document: ElanDocument, times: Sequence[int], highest: int) -> Iterator[str]:
    """Each goes just ahead of the next later slot, so a slot without a value keeps its place."""
    order = document.section("TIME_ORDER")
    later = deque(slot for slot in document.all("TIME_SLOT") if slot.getAttribute("TIME_VALUE"))
    names = [f"ts{highest + 1 + index}" for index in range(len(times))]
    for name, time in zip(names, times, strict=True):
        while later and int(later[0].getAttribute("TIME_VALUE")) <= time:
            later.popleft()
        before = later[0] if later else None
        document.add(order, "TIME_SLOT", before, TIME_SLOT_ID=name, TIME_VALUE=str(time))
    return iter(names)


def _link(document: ElanDocument, video: Path) -> None:
    link = document.add(
        document.section("HEADER"),
        "MEDIA_DESCRIPTOR",
        MEDIA_URL=video.resolve().as_uri(),
        MIME_TYPE=mimetypes.guess_type(video)[0] or "video/*",
    )
    relative = path_from(document.path.resolve().parent, video)
    if not relative.is_absolute():
        start = "" if relative.parts[0] == ".." else "./"
        link.setAttribute("RELATIVE_MEDIA_URL", start + relative.as_posix())
