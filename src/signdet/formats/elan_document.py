"""An ELAN file as XML, to change one part of it. All else stays, whether we know it or not."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.dom.minidom import Element, Node, Text

from defusedxml import minidom

from signdet.system.outputs import rewriting

_EMPTY = """<ANNOTATION_DOCUMENT AUTHOR="" DATE="{date}" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
    <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/>
</ANNOTATION_DOCUMENT>"""
# The schema's order, as far as we add elements: within the header, then within the document.
_ORDER = (
    *("MEDIA_DESCRIPTOR", "LINKED_FILE_DESCRIPTOR", "PROPERTY"),
    *("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE"),
)
_MARKUP = re.compile(r"<!--.*?-->|<!\[CDATA\[.*?]]>|(<\w[^>]*>)", re.DOTALL)


class ElanDocument:
    """Of a file that `read_eaf` accepts, or that is not there yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        empty = _EMPTY.format(date=datetime.now(UTC).isoformat(timespec="seconds"))
        content = path.read_bytes().lstrip() if path.exists() else empty.encode()
        self._xml = minidom.parse(BytesIO(content))
        assert self._xml.documentElement is not None
        self.root: Element = self._xml.documentElement

    def all(self, tag: str) -> list[Element]:
        return list(self.root.getElementsByTagName(tag))

    def find(self, tag: str, attribute: str, value: str) -> Element | None:
        return next((one for one in self.all(tag) if one.getAttribute(attribute) == value), None)

    def section(self, tag: str) -> Element:
        """The HEADER or the TIME_ORDER."""
        return next(iter(self.all(tag)), None) or self.add(self.root, tag)

    def add(
        self, parent: Element, tag: str, before: Element | None = None, **attributes: str
    ) -> Element:
        """A new element on a line of its own: ahead of `before`, or where the schema wants it."""
        element = self._xml.createElement(tag)
        for name, value in attributes.items():
            element.setAttribute(name, value)
        if not parent.childNodes:
            parent.appendChild(self._xml.createTextNode(_line_start(parent)))
        place: Any
        if before is None and tag in _ORDER:
            ahead = _ORDER[: _ORDER.index(tag) + 1]
            earlier = [node for node in parent.childNodes if node.nodeName in ahead]
            place = earlier[-1].nextSibling if earlier else parent.firstChild
        else:
            place = _blank(before.previousSibling if before else parent.lastChild) or before
        parent.insertBefore(element, place)
        parent.insertBefore(self._xml.createTextNode(_line_start(element)), element)
        return element

    def set_text(self, element: Element, text: str) -> None:
        for node in list(element.childNodes):
            element.removeChild(node)
        element.appendChild(self._xml.createTextNode(text))

    def remove(self, element: Element) -> None:
        parent = element.parentNode
        assert isinstance(parent, Element)
        if blank := _blank(element.previousSibling):
            parent.removeChild(blank)
        parent.removeChild(element)

    def save(self) -> None:
        def escaped(markup: re.Match[str]) -> str:
            return (
                markup[1].replace("\n", "&#10;").replace("\t", "&#9;") if markup[1] else markup[0]
            )

        # minidom writes line breaks bare, and in an attribute they would be read back as spaces.
        nodes = (_MARKUP.sub(escaped, node.toxml()) for node in self._xml.childNodes)
        text = "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *nodes, ""])
        with rewriting(self.path) as partial:
            partial.write_bytes(text.replace("\r", "&#13;").encode())


def attribute_words(elements: Iterable[Element]) -> set[str]:
    """Every id that these elements have or refer to, among their other attributes' words."""
    return {
        word for one in elements for _, value in one.attributes.items() for word in value.split()
    }


def _blank(node: Node | None) -> Text | None:
    return node if isinstance(node, Text) and not node.data.strip() else None


def _line_start(element: Node) -> str:
    parent = element.parentNode
    return _line_start(parent) + "    " if isinstance(parent, Element) else "\n"
