"""The tiers of predicted signing, in a new ELAN file or among a linguist's own tiers.

Its ANNOTATOR holds a hash of its annotations. That survives saving in ELAN, and tells our tier
from one that somebody has corrected, or has given the same name.
"""

import mimetypes
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from lxml.etree import Element

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch, union
from signdet.formats.elan import ANNOTATOR, Annotation, Tier, Transcript, read_eaf
from signdet.formats.elan_document import add, attribute_words, child, read_xml, remove, write_xml
from signdet.system.files import fingerprint, path_from
from signdet.system.older_outputs import is_older_tier, older_tier_was_edited
from signdet.system.outputs import refuse_unwritable

TIER = VALUE = "signing"
_OUR_NAME = re.compile(rf"{TIER}(-person-\d+)?(-\d+)?")


def annotators(path: Path) -> dict[str, str]:
    """The ANNOTATOR of each tier that we wrote, corrected since or not."""
    if not path.exists():
        return {}
    return {tier.name: tier.annotator for tier in _our_tiers(read_eaf(path), read_xml(path))}


def write_tiers(
    path: Path,
    tiers: Mapping[str, Iterable[Stretch]],
    video: Path | None,
    stems: Sequence[str],
    force: bool,
) -> list[str]:
    """Add the tiers and return their names. `stems` name the video whose time the stretches are in.

    With `force` they take the place of our earlier tiers, but for those that somebody worked on.
    """
    transcript, root = open_for_writing(path, stems, force)
    offset = transcript.offset_of(*stems)
    if video is not None and not transcript.videos:
        _link(root, video, path)
    earlier = {tier.name: _untouched(tier, root) for tier in _our_tiers(transcript, root)}
    spare = {name: tier for name, tier in earlier.items() if tier is not None}
    for tier in spare.values():
        _clear(root, tier)
    names = []
    for name, stretches in tiers.items():
        same = next((old for old in spare if re.fullmatch(rf"{name}(-\d+)?", old)), None)
        tier = spare.pop(same) if same else _new_tier(root, name, transcript.tiers)
        times = union(
            (max(round((start - offset) * 1000), 0), round((end - offset) * 1000))
            for start, end in stretches
        )
        _annotate(root, tier, times)
        tier.set("ANNOTATOR", _signature(Annotation(a / 1000, b / 1000, VALUE) for a, b in times))
        names.append(tier.get("TIER_ID"))
    for tier in spare.values():
        remove(tier)
    write_xml(path, root)
    return names


def is_corrected(tier: Tier) -> bool:
    """Whether somebody has changed the annotations of a tier that we predicted."""
    return tier.annotator != _signature(tier.annotations)


def open_for_writing(path: Path, stems: Sequence[str], force: bool) -> tuple[Transcript, Element]:
    """Call it before the work too, so that a refusal comes early."""
    refuse_unwritable(path)
    transcript = read_eaf(path) if path.exists() else Transcript(path, {}, ())
    transcript.offset_of(*stems)  # refuses videos that start at different times
    root = read_xml(path)
    if (ours := _our_tiers(transcript, root)) and not force:
        raise SigndetError(
            f"{path}: has our tier {ours[0].name!r} already. Pass --force to predict again; your "
            "own tiers and corrections stay."
        )
    return transcript, root


def _signature(annotations: Iterable[Annotation]) -> str:
    content = sorted((note.start, note.end, note.value) for note in annotations)
    return f"{ANNOTATOR} {fingerprint(content, 8)}"


def _our_tiers(transcript: Transcript, root: Element) -> list[Tier]:
    author = root.get("AUTHOR", "")
    return [
        tier
        for name, tier in transcript.tiers.items()
        if (tier.is_predicted and _OUR_NAME.fullmatch(name)) or is_older_tier(name, author)
    ]


def _untouched(tier: Tier, root: Element) -> Element | None:
    """Our tier's element, if nobody has corrected it and nothing depends on it."""
    if tier.is_predicted:
        corrected = is_corrected(tier)
    else:
        properties = [one.get("NAME") for one in root.iter("PROPERTY")]
        corrected = older_tier_was_edited([note.value for note in tier.annotations], properties)
    if corrected or any(one.get("PARENT_REF") == tier.name for one in root.iter("TIER")):
        return None
    element = child(root, "TIER", TIER_ID=tier.name)
    notes = set(element.iter("ALIGNABLE_ANNOTATION"))
    elsewhere = attribute_words(one for one in root.iter("*") if one not in notes)
    return None if any(note.get("ANNOTATION_ID") in elsewhere for note in notes) else element


def _free_name(name: str, taken: Collection[str]) -> str:
    folded = {other.casefold() for other in taken}
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in folded)


def _new_tier(root: Element, name: str, taken: Collection[str]) -> Element:
    unfit = [
        one.get("LINGUISTIC_TYPE_ID", "")
        for one in root.iter("LINGUISTIC_TYPE")
        if one.get("TIME_ALIGNABLE") != "true"
        or {"CONSTRAINTS", "CONTROLLED_VOCABULARY_REF"}.intersection(one.keys())
    ]
    kind = _free_name(ANNOTATOR, unfit)
    child(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=kind, TIME_ALIGNABLE="true")
    return add(root, "TIER", LINGUISTIC_TYPE_REF=kind, TIER_ID=_free_name(name, taken))


def _clear(root: Element, tier: Element) -> None:
    """Remove the tier's annotations, and the time slots that only they use."""
    slots = attribute_words(tier.iter("ALIGNABLE_ANNOTATION"))
    for annotation in tier.findall("ANNOTATION"):
        remove(annotation)
    slots -= attribute_words(root.iter("ALIGNABLE_ANNOTATION"))
    for slot in root.findall("TIME_ORDER/TIME_SLOT"):
        if slot.get("TIME_SLOT_ID") in slots:
            remove(slot)


def _annotate(root: Element, tier: Element, times: Sequence[tuple[int, int]]) -> None:
    last = child(child(root, "HEADER"), "PROPERTY", NAME="lastUsedAnnotationId")
    # References count too: one to a deleted annotation must not come to point at ours.
    used = attribute_words(root.iter("*")) | {f"a{(last.text or '').strip()}"}
    slots = _add_slots(root, [time for pair in times for time in pair], _highest("ts", used))
    number = _highest("a", used)
    for _ in times:
        number += 1
        note = add(
            add(tier, "ANNOTATION"),
            "ALIGNABLE_ANNOTATION",
            ANNOTATION_ID=f"a{number}",
            TIME_SLOT_REF1=next(slots),
            TIME_SLOT_REF2=next(slots),
        )
        add(note, "ANNOTATION_VALUE").text = VALUE
    last.text = str(number)


def _highest(prefix: str, ids: Iterable[str]) -> int:
    numbered = (re.fullmatch(rf"{prefix}([0-9]+)", name) for name in ids)
    return max((int(match[1]) for match in numbered if match), default=0)


def _add_slots(root: Element, times: Sequence[int], highest: int) -> Iterator[str]:
    """Each goes just ahead of the next later slot, so a slot without a value keeps its place."""
    order = child(root, "TIME_ORDER")
    later = deque(slot for slot in root.iter("TIME_SLOT") if slot.get("TIME_VALUE"))
    names = [f"ts{highest + 1 + index}" for index in range(len(times))]
    for name, time in zip(names, times, strict=True):
        while later and int(later[0].get("TIME_VALUE")) <= time:
            later.popleft()
        before = later[0] if later else None
        add(order, "TIME_SLOT", before, TIME_SLOT_ID=name, TIME_VALUE=str(time))
    return iter(names)


def _link(root: Element, video: Path, eaf: Path) -> None:
    url, kind = video.resolve().as_uri(), mimetypes.guess_type(video)[0] or "video/*"
    link = add(child(root, "HEADER"), "MEDIA_DESCRIPTOR", MEDIA_URL=url, MIME_TYPE=kind)
    relative = path_from(eaf.resolve().parent, video)
    if not relative.is_absolute():
        start = "" if relative.parts[0] == ".." else "./"
        link.set("RELATIVE_MEDIA_URL", start + relative.as_posix())
