"""The tiers of predicted signing, in a new ELAN file or among a linguist's own tiers.

Its ANNOTATOR holds a hash of its annotations. That survives saving in ELAN, and tells our tier
from one that somebody has corrected, or has given the same name.
"""

import mimetypes
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from lxml import etree
from lxml.etree import Element

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch, union
from signdet.formats.elan import ANNOTATOR, Annotation, Tier, Transcript, read_eaf
from signdet.system.files import fingerprint, path_from
from signdet.system.outputs import refuse_unwritable, rewriting

_EMPTY = """<ANNOTATION_DOCUMENT AUTHOR="" DATE="{date}" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
    <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/>
</ANNOTATION_DOCUMENT>"""
_INDENT = "    "
# The schema's order, as far as we add elements: within the header, then within the document.
_ORDER = (
    *("MEDIA_DESCRIPTOR", "LINKED_FILE_DESCRIPTOR", "PROPERTY"),
    *("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE"),
)


def read_xml(path: Path) -> Element:
    """The root of a file that `read_eaf` has accepted, or of a new one if `path` does not exist."""
    empty = _EMPTY.format(date=datetime.now(UTC).isoformat(timespec="seconds"))
    content = path.read_bytes().lstrip() if path.exists() else empty.encode()
    parser = etree.XMLParser(strip_cdata=False, resolve_entities=False)
    try:
        return etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise SigndetError(f"{path}: cannot be edited ({error}). Save it from ELAN.") from error


def write_xml(path: Path, root: Element) -> None:
    text = etree.tostring(root.getroottree(), encoding="unicode")
    with rewriting(path) as partial:
        partial.write_bytes(f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode())


def child(parent: Element, tag: str, **attributes: str) -> Element:
    """The first child with this tag and these attributes. It is added if there is none."""
    for element in parent.iterchildren(tag):
        if all(element.get(name) == value for name, value in attributes.items()):
            return element
    return add(parent, tag, **attributes)


def add(parent: Element, tag: str, before: Element | None = None, **attributes: str) -> Element:
    """A new element on a line of its own: ahead of `before`, or where the schema wants it."""
    element = etree.SubElement(parent, tag, attributes)
    if before is not None:
        before.addprevious(element)
    elif tag in _ORDER:
        earlier = next(element.itersiblings(*_ORDER[: _ORDER.index(tag) + 1], preceding=True), None)
        parent.insert(0 if earlier is None else parent.index(earlier) + 1, element)
    line_start = "\n" + _INDENT * len(list(parent.iterancestors()))
    if len(parent) == 1 and not parent.text:
        parent.text = line_start  # for its end tag
    element.tail = _replace_text_before(element, line_start + _INDENT)
    return element


def remove(element: Element) -> None:
    _replace_text_before(element, element.tail)  # lxml would remove the tail too
    element.getparent().remove(element)


def attribute_words(elements: Iterable[Element]) -> set[str]:
    """Every id that these elements have or refer to, among their other attributes' words."""
    return {word for one in elements for value in one.values() for word in value.split()}


def _replace_text_before(element: Element, text: str | None) -> str | None:
    """Returns the text that was there."""
    parent, previous = element.getparent(), element.getprevious()
    if previous is None:
        text, parent.text = parent.text, text
    else:
        text, previous.tail = previous.tail, text
    return text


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
    return [
        tier
        for name, tier in transcript.tiers.items()
        if tier.is_predicted and _OUR_NAME.fullmatch(name)
    ]


def _untouched(tier: Tier, root: Element) -> Element | None:
    """Our tier's element, if nobody has corrected it and nothing depends on it."""
    if is_corrected(tier) or any(one.get("PARENT_REF") == tier.name for one in root.iter("TIER")):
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
