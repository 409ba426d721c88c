"""A table as LaTeX, for the booktabs package. With graphicx, a wide one shrinks to fit."""

import unicodedata
from collections.abc import Iterable, Sequence

from signdet.report.tables import Sheet

_ROWS_A_PAGE = 30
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
# Beyond ASCII, what pdfLaTeX can set without a package: some letters, and these accents.
_BUILT_IN = "ßæÆøØœŒłŁ±\u00d7°µ§\u0131\u00a0\u2013\u2014\u2018\u2019\u201c\u201d"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
# The character itself where XeLaTeX or LuaLaTeX has a font for it, and otherwise a stand-in.
_CHARACTER = (
    r"\ifdefined\Umathcode"
    r"\def\signdetchar#1#2{\iffontchar\font`#1 #1\else#2\fi}"
    r"\else\def\signdetchar#1#2{#2}\fi"
)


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


def to_latex(sheet: Sheet, about: str) -> str:
    """A float cannot break, and would lose its last rows, so a long table becomes several."""
    title = f"{sheet.title}: {about}" if about else sheet.title
    tables = [
        _table(
            sheet,
            sheet.rows[first : first + _ROWS_A_PAGE],
            f"{title}, continued." if first else " ".join([f"{title}.", *sheet.notes]),
        )
        for first in range(0, len(sheet.rows), _ROWS_A_PAGE)
    ]
    return "\\clearpage\n".join(tables)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _table(sheet: Sheet, rows: Sequence[Sequence[str]], caption: str) -> str:
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escaped(caption)}}}",
        r"\setlength{\tabcolsep}{4pt}",
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * sheet.left}{'r' * (len(sheet.header) - sheet.left)}}}",
        r"\toprule",
        _row(sheet.header),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    if any(r"\signdetchar" in line for line in lines):
        lines.insert(1, _CHARACTER)
    return "\n".join(lines) + "\n"
