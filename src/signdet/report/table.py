"""A table of the report: one data frame, and its forms for the terminal, LaTeX and CSV.

A score with caveats is a `Score` cell. Readers get a letter at that number and a footnote, and
programs get a column `caveats`, so no medium can show the number alone.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from signdet.core.text import Footnotes, columns
from signdet.formats.tables import write_table

ONE_CLASS = "one class"  # the column that says which class a row's partition lacks, if any
CAVEATS = "caveats"
_ONE_CLASS_NOTE = (
    "A score on one class cannot be compared with the others, since always giving the same answer "
    "would be right there."
)
_NUMBER = re.compile(r"[-+]?[\d.]+")


@dataclass(frozen=True)
class Score:
    text: str
    caveats: Sequence[str]


Cell = str | Score
Row = Mapping[str, Cell]


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of its files
    title: str
    frame: pd.DataFrame  # of `Cell`s, so the numbers are rounded already
    text_columns: int  # these come first, and the rest hold numbers
    notes: Sequence[str] = ()
    # Other column names, for readers. They do not see a column whose heading is empty.
    headings: Mapping[str, str] = field(default_factory=dict)
    turned: bool = False  # whether readers get its columns as rows

    @classmethod
    def of(
        cls, name: str, title: str, rows: Iterable[Row], text: int, notes: Iterable[str] = ()
    ) -> "Table":
        """The first `text` keys of a row hold text. A key that a row lacks gives an empty cell.

        `ONE_CLASS` is not counted in `text`. It follows those columns, if any row fills it.
        """
        frame, notes = pd.DataFrame(list(rows), dtype=object), list(dict.fromkeys(notes))
        frame = frame.where(frame.notna(), "")
        if ONE_CLASS in frame and (lacking := frame.pop(ONE_CLASS)).any():
            frame.insert(text, ONE_CLASS, lacking)
            return cls(name, title, frame, text + 1, [*notes, _ONE_CLASS_NOTE])
        return cls(name, title, frame, text, notes)

    @property
    def empty(self) -> bool:
        return bool(self.frame.empty)

    def for_readers(self) -> tuple[pd.DataFrame, list[str]]:
        """The cells as text, with a letter for each caveat; and the footnotes, then the notes."""
        footnotes = Footnotes()
        rows = [[_lettered(cell, footnotes) for cell in row] for row in self.frame.to_numpy()]
        headings = [self.headings.get(name, name) for name in self.frame.columns]
        cells = pd.DataFrame([headings, *rows]).loc[:, [bool(name) for name in headings]]
        headings, *rows = (cells.T if self.turned else cells).to_numpy().tolist()
        return pd.DataFrame(rows, columns=headings), [*footnotes.lines, *self.notes]

    def for_programs(self) -> pd.DataFrame:
        """The cells as text, with each row's caveats in a column after the scores that have any.

        A plain number gets no letter, so that it still reads as a number.
        """
        rows, caveats, last = [], [], 0
        for cells in self.frame.to_numpy():
            footnotes, row = Footnotes(), []
            for position, cell in enumerate(cells):
                row.append(_lettered(cell, footnotes))
                if isinstance(cell, Score) and cell.caveats:
                    row[-1] = cell.text if _NUMBER.fullmatch(cell.text) else row[-1]
                    last = max(last, position)
            rows.append(row)
            caveats.append(" ".join(footnotes.lines))
        frame = pd.DataFrame(rows, columns=self.frame.columns)
        if any(caveats):
            frame.insert(last + 1, CAVEATS, caveats, allow_duplicates=True)
        return frame


def _lettered(cell: Cell, footnotes: Footnotes) -> str:
    return footnotes.mark(cell.text, cell.caveats) if isinstance(cell, Score) else cell


def to_text(table: Table) -> str:
    """For the terminal. Empty if the table has neither rows nor notes."""
    frame, lines = table.for_readers()
    if not table.empty:
        lines.insert(0, columns(list(frame.columns), frame.to_numpy(), table.text_columns))
    return "\n".join([table.title, *lines]) if lines else ""


def write_csv(path: Path, table: Table, study: str = "") -> None:
    frame = table.for_programs()
    if study:
        frame.insert(0, "study", study, allow_duplicates=True)
    write_table(path, list(frame.columns), frame.to_numpy().tolist())


# LaTeX, for the booktabs package. With graphicx, a wide table shrinks to fit the page.

_ROWS_A_PAGE = 30
_FLOAT = r"""\begin{table}
\centering
\caption{%(caption)s}
\setlength{\tabcolsep}{4pt}
\providecommand{\resizebox}[3]{#3}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%(tabular)s}
%(label)s\end{table}
"""
# pandas escapes only the first four of these entries, and no character beyond ASCII.
_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row these would be read as arguments of the line break before.
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
    }
)
# Beyond ASCII, pdfLaTeX can set these characters and these accents without a package.
_BUILT_IN = "ßæÆøØœŒłŁ±\u00d7°µ§\u0131\u00a0\u2013\u2014\u2018\u2019\u201c\u201d"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
# Sets the character itself where XeLaTeX or LuaLaTeX has a font for it, and otherwise a stand-in.
_CHARACTER_MACRO = (
    r"\ifdefined\Umathcode"
    r"\def\signdetchar#1#2{\iffontchar\font`#1 #1\else#2\fi}"
    r"\else\def\signdetchar#1#2{#2}\fi"
)


def to_latex(table: Table, study: str = "", label: str = "", stacked: bool = False) -> str:
    """One float for each page of rows, since a float cannot break across pages.

    With `stacked`, each heading breaks at its commas.
    """
    frame, notes = table.for_readers()
    frame = frame.map(_escaped).rename(columns=_stacked if stacked else _escaped)
    alignment = "l" * table.text_columns + "r" * (len(frame.columns) - table.text_columns)
    title = f"{table.title}: {study}" if study else table.title
    floats = []
    for first in range(0, len(frame), _ROWS_A_PAGE):
        page = frame.iloc[first : first + _ROWS_A_PAGE]
        caption = f"{title}, continued." if first else " ".join([f"{title}.", *notes])
        text = _FLOAT % {
            "caption": _escaped(caption),
            "tabular": page.to_latex(index=False, escape=False, column_format=alignment).strip(),
            "label": f"\\label{{{label}}}\n" if label and not first else "",
        }
        if r"\signdetchar" in text:
            text = text.replace("\n", f"\n{_CHARACTER_MACRO}\n", 1)
        floats.append(text)
    return "\\clearpage\n".join(floats)


def _stacked(heading: str) -> str:
    lines = r"\\".join(_escaped(line) for line in heading.split(", "))
    return rf"\shortstack[r]{{{lines}}}"


def _escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text).translate(_ESCAPES)))


def _character(character: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", character))
    latin = base.isascii() and base.isalpha()
    if character.isascii() or character in _BUILT_IN:
        return character
    if latin and character < "\u0180" and marks[0] in _ACCENTS:
        return character
    stand_in = base if latin else f"[U+{ord(character):04X}]"
    return rf"\signdetchar{{{character}}}{{{stand_in}}}"
