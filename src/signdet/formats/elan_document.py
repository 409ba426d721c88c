"""An ELAN file as XML, to change one part of it. All else stays, whether we know it or not."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from lxml import etree
from lxml.etree import Element

from signdet.core.errors import SigndetError
from signdet.system.outputs import rewriting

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
