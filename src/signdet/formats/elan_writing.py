"""The tiers of predicted signing, in a new ELAN file or among a linguist's own tiers.

A predicted tier's ANNOTATOR is its *signature*: a hash of its annotations. It survives saving in
ELAN, and tells our tier from one that somebody has corrected, or has given the same name. Its
confidences are in a child tier, so that its own values stay plain labels.
"""

import filecmp
import re
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from lxml import etree
from lxml.etree import Element

from signdet.core.errors import SigndetError, some
from signdet.formats.elan import (
    ANNOTATOR,
    CONFIDENCE,
    Annotation,
    Transcript,
    is_confidence,
    read_eaf,
    signature,
)
from signdet.system.files import fingerprint, path_from

TIER = VALUE = "signing"
_OUR_NAME = re.compile(rf"{TIER}(-person-\d+)?(-\d+)?")
_EMPTY = """<ANNOTATION_DOCUMENT AUTHOR="" DATE="{date}" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
    <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/>
</ANNOTATION_DOCUMENT>"""
# The schema's order, as far as we add elements: within the header, then within the document.
_ORDER = (
    *("MEDIA_DESCRIPTOR", "LINKED_FILE_DESCRIPTOR", "PROPERTY"),
    *("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE"),
    "CONSTRAINT",
)
_ASSOCIATION = "Symbolic_Association"  # one annotation for each of the parent's, at its time
# ELAN knows no other types of video than these and video/*.
_MIME_TYPES = {
    **dict.fromkeys((".mp4", ".m4v"), "video/mp4"),
    **dict.fromkeys((".mpg", ".mpeg"), "video/mpeg"),
    **dict.fromkeys((".mov", ".qt"), "video/quicktime"),
}
# Start, end and confidence, which a span that a person added lacks. A tier's are sorted and apart.
Found = tuple[float, float, float | None]


def with_tiers(
    path: Path, tiers: Mapping[str, Sequence[Found]], video: Path | None, stem: str, force: bool
) -> tuple[bytes, dict[str, str]]:
    """The file's content with the tiers added, and the name and signature of each.

    With `force` they take the place of our earlier tiers, except those that somebody worked on.
    `stem` names the video whose time the stretches are in. `video` is linked if the file has none.
    """
    transcript = read_eaf(path) if path.exists() else Transcript(path, {}, ())
    offset, root = transcript.offset_of(stem), _read_xml(path)
    predicted = (tier for tier in transcript.tiers.values() if tier.is_predicted)
    ours = [tier for tier in predicted if _OUR_NAME.fullmatch(tier.name)]
    if ours and not force:
        raise SigndetError(
            f"{path}: has our tier {ours[0].name!r} already. Pass --force to predict again; your "
            "own tiers and corrections stay."
        )
    if video is not None and not transcript.videos:
        _link(root, video, path)
    untouched = {t.name: _child(root, "TIER", TIER_ID=t.name) for t in ours if t.is_untouched}
    reusable = {name: tier for name, tier in untouched.items() if not _has_dependents(root, tier)}
    for tier in reusable.values():
        _clear(root, tier)
    signatures = {}
    for name, found in tiers.items():
        same = next((old for old in reusable if re.fullmatch(rf"{name}(-\d+)?", old)), None)
        tier = reusable.pop(same) if same else _new_tier(root, name)
        times, confidences = [], []
        for start, end, confidence in found:
            first, last = (max(round((time - offset) * 1000), 0) for time in (start, end))
            if last > first:  # ELAN has no time before the transcript's 0
                times.append((first, last))
                confidences.append(confidence)
        _annotate(root, tier, times, confidences)
        tier.set("ANNOTATOR", signature(Annotation(a / 1000, b / 1000, VALUE) for a, b in times))
        signatures[tier.get("TIER_ID")] = tier.get("ANNOTATOR")
    for tier in reusable.values():
        root.remove(tier)
    etree.indent(root, "    ")  # as ELAN does
    text = etree.tostring(root.getroottree(), encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode(), signatures


def has_tiers(path: Path, signatures: Mapping[str, str]) -> bool:
    """Whether the file still has the tiers that `with_tiers` gave it, corrected or not.

    A user who has checked a tier may have replaced its signature with their own name.
    """
    tiers = read_eaf(path).tiers
    return all(
        name in tiers and (tiers[name].annotator == written or not tiers[name].is_predicted)
        for name, written in signatures.items()
    )


def link_to(path: Path, source: Path, stem: str, is_video: bool) -> str:
    """The stem of the linked video that `source` shows. The file of another video is refused.

    `stem` is the source's own. For poses, there is nothing but that name to go by.
    """
    links = read_eaf(path).videos if path.exists() else []
    on_disk = {link: file for link in links if (file := link.find(path))}
    same_name = [link for link in links if Path(link.name).stem == stem]
    folder = source.parent.resolve()
    if is_video:
        for link, file in on_disk.items():
            if file.samefile(source) or filecmp.cmp(file, source, shallow=False):
                return Path(link.name).stem
        # In one folder, talk.mov and talk.mp4 are one video. Two folders may each have a cam.mp4.
        same_name = [one for one in same_name if on_disk.get(one, source).parent.samefile(folder)]
    # A corpus links its videos by an address, and users keep their copy beside the transcript.
    beside = path.stem == stem and path.parent.resolve() == folder and not (is_video and on_disk)
    if not links or same_name or beside:
        return stem
    raise SigndetError(
        f"{path}: links to {some(on_disk.get(link, link.name) for link in links)}, not to "
        f"{source}. Choose another --out. If the input does show a linked video, predict for it "
        f"alone and name that video, as in --video {links[0].name}."
    )


def _children(root: Element, tier: Element) -> list[Element]:
    return [one for one in root.iter("TIER") if one.get("PARENT_REF") == tier.get("TIER_ID")]


def _has_dependents(root: Element, tier: Element) -> bool:
    """Whether anything but its untouched confidences hangs on the tier or on its annotations."""
    children = _children(root, tier)
    for child in children:
        is_untouched = is_confidence(child) and child.get("ANNOTATOR") == _signature_of(child)
        if not is_untouched or _children(root, child):
            return True
    notes = {note for one in (tier, *children) for note in one.iterfind("ANNOTATION/*")}
    elsewhere = _attribute_words(one for one in root.iter("*") if one not in notes)
    return any(note.get("ANNOTATION_ID") in elsewhere for note in notes)


def _signature_of(confidences: Element) -> str:
    values = sorted(value.text or "" for value in confidences.iter("ANNOTATION_VALUE"))
    return f"{ANNOTATOR} {fingerprint(values, 8)}"


def _free_name(name: str, taken: Collection[str]) -> str:
    folded = {other.casefold() for other in taken}
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in folded)


def _tier_names(root: Element) -> list[str]:
    return [tier.get("TIER_ID", "") for tier in root.iter("TIER")]


def _new_tier(root: Element, name: str) -> Element:
    unfit = [
        one.get("LINGUISTIC_TYPE_ID", "")
        for one in root.iter("LINGUISTIC_TYPE")
        if one.get("TIME_ALIGNABLE") != "true"
        or {"CONSTRAINTS", "CONTROLLED_VOCABULARY_REF"}.intersection(one.keys())
    ]
    kind = _free_name(ANNOTATOR, unfit)
    _child(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=kind, TIME_ALIGNABLE="true")
    return _add(root, "TIER", LINGUISTIC_TYPE_REF=kind, TIER_ID=_free_name(name, _tier_names(root)))


def _clear(root: Element, tier: Element) -> None:
    """Remove the tier's annotations, their confidences, and the time slots that only they use."""
    for child in _children(root, tier):
        root.remove(child)
    slots = _attribute_words(tier.iter("ALIGNABLE_ANNOTATION"))
    etree.strip_elements(tier, "ANNOTATION")
    slots -= _attribute_words(root.iter("ALIGNABLE_ANNOTATION"))
    for slot in root.findall("TIME_ORDER/TIME_SLOT"):
        if slot.get("TIME_SLOT_ID") in slots:
            slot.getparent().remove(slot)


def _annotate(
    root: Element,
    tier: Element,
    times: Sequence[tuple[int, int]],
    confidences: Sequence[float | None],
) -> None:
    """Fill the tier, and give it a child tier with the confidences."""
    last = _child(_child(root, "HEADER"), "PROPERTY", NAME="lastUsedAnnotationId")
    # References count too: one to a deleted annotation must not come to point at ours.
    used = _attribute_words(root.iter("*")) | {f"a{(last.text or '').strip()}"}
    slots = _add_slots(root, [time for pair in times for time in pair], _highest("ts", used))
    number, child = _highest("a", used), _confidence_tier(root, tier)
    for start, end, confidence in zip(slots[::2], slots[1::2], confidences, strict=True):
        number += 1
        ids = {"ANNOTATION_ID": f"a{number}", "TIME_SLOT_REF1": start, "TIME_SLOT_REF2": end}
        note = _add(_add(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", **ids)
        _add(note, "ANNOTATION_VALUE").text = VALUE
        if confidence is not None:
            ids = {"ANNOTATION_ID": f"a{number + len(times)}", "ANNOTATION_REF": f"a{number}"}
            note = _add(_add(child, "ANNOTATION"), "REF_ANNOTATION", **ids)
            _add(note, "ANNOTATION_VALUE").text = f"{confidence:.2f}"
    child.set("ANNOTATOR", _signature_of(child))
    last.text = str(number + len(times))


def _confidence_tier(root: Element, parent: Element) -> Element:
    """Its name begins unlike its parent's, so that a pattern such as signing* does not match it."""
    kind = {"LINGUISTIC_TYPE_ID": CONFIDENCE, "TIME_ALIGNABLE": "false"}
    _child(root, "LINGUISTIC_TYPE", **kind, CONSTRAINTS=_ASSOCIATION)
    constraint = _child(root, "CONSTRAINT", STEREOTYPE=_ASSOCIATION)
    if "DESCRIPTION" not in constraint.attrib:  # pympi cannot open a file without it
        constraint.set("DESCRIPTION", "1-1 association with a parent annotation")
    own = parent.get("TIER_ID", "")
    name = _free_name(f"confidence-{own}", _tier_names(root))
    return _add(root, "TIER", LINGUISTIC_TYPE_REF=CONFIDENCE, PARENT_REF=own, TIER_ID=name)


def _highest(prefix: str, ids: Iterable[str]) -> int:
    numbered = (re.fullmatch(rf"{prefix}([0-9]+)", name) for name in ids)
    return max((int(match[1]) for match in numbered if match), default=0)


def _add_slots(root: Element, times: Sequence[int], highest: int) -> list[str]:
    """Each goes just ahead of the next later slot, so a slot without a value keeps its place."""
    order = _child(root, "TIME_ORDER")
    later = deque(slot for slot in root.iter("TIME_SLOT") if slot.get("TIME_VALUE"))
    names = [f"ts{highest + 1 + index}" for index in range(len(times))]
    for name, time in zip(names, times, strict=True):
        while later and int(later[0].get("TIME_VALUE")) <= time:
            later.popleft()
        slot = _add(order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time))
        if later:
            later[0].addprevious(slot)
    return names


def _link(root: Element, video: Path, eaf: Path) -> None:
    """ELAN takes a link for a plain path: it would look for a file with %20 in its name."""
    url, kind = video.resolve().as_uri(), _MIME_TYPES.get(video.suffix.lower(), "video/*")
    link = _add(_child(root, "HEADER"), "MEDIA_DESCRIPTOR", MEDIA_URL=url, MIME_TYPE=kind)
    relative = path_from(eaf.resolve().parent, video)
    with suppress(ValueError):  # XML cannot hold every path, and then it stays escaped
        link.set("MEDIA_URL", unquote(url, errors="surrogateescape"))
    if not relative.is_absolute():
        start = "" if relative.parts[0] == ".." else "./"
        with suppress(ValueError):
            link.set("RELATIVE_MEDIA_URL", start + relative.as_posix())


def _read_xml(path: Path) -> Element:
    """The root of a file that `read_eaf` has accepted, or of a new one if `path` does not exist."""
    empty = _EMPTY.format(date=datetime.now(UTC).isoformat(timespec="seconds"))
    content = path.read_bytes().lstrip() if path.exists() else empty.encode()
    parser = etree.XMLParser(strip_cdata=False, resolve_entities=False)
    try:
        return etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise SigndetError(f"{path}: cannot be edited ({error}). Save it from ELAN.") from error


def _child(parent: Element, tag: str, **attributes: str) -> Element:
    """The first child with this tag and these attributes. It is added if there is none."""
    for element in parent.iterchildren(tag):
        if all(element.get(name) == value for name, value in attributes.items()):
            return element
    return _add(parent, tag, **attributes)


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    """A new element, at the end or where the schema wants it."""
    element = etree.SubElement(parent, tag, attributes)
    if tag in _ORDER:
        earlier = next(element.itersiblings(*_ORDER[: _ORDER.index(tag) + 1], preceding=True), None)
        parent.insert(0 if earlier is None else parent.index(earlier) + 1, element)
    return element


def _attribute_words(elements: Iterable[Element]) -> set[str]:
    """Every id that these elements have or refer to, among their other attributes' words."""
    return {word for one in elements for value in one.values() for word in value.split()}
