"""A table as LaTeX, for the booktabs package. With graphicx, a wide one shrinks to fit."""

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
    return " & ".join(cell.translate(_ESCAPES) for cell in cells) + r" \\"


def _table(sheet: Sheet, rows: Sequence[Sequence[str]], caption: str) -> str:
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(_ESCAPES)}}}",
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
    return "\n".join(lines) + "\n"
