"""Numbers, tables and footnotes as people read them."""

from collections.abc import Iterable, Sequence
from string import ascii_lowercase

UNDEFINED = "n/a"


def columns(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """An aligned table. The first `left` columns are text, the rest numbers."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def percent(share: float | None, digits: int = 1) -> str:
    return UNDEFINED if share is None else f"{100 * share:.{digits}f}"


def hours_text(hours: float | None) -> str:
    if hours is None:
        return UNDEFINED
    return f"{hours:.2f}" if hours >= 1 or hours == 0 else f"{hours:#.2g}"


def marked(text: str, synthetic: bool, mark: str = "synthetic") -> str:
    """The text, followed by a mark if it is about synthetic data."""
    return f"{text} ({mark})" if synthetic else text


class Footnotes:
    """Gives each caveat of one table or figure a letter, in the order of their first use."""

    def __init__(self) -> None:
        self._letters: dict[str, str] = {}

    def mark(self, text: str, caveats: Sequence[str]) -> str:
        """The text with the letters of its caveats, as in `85.3 (a, b)`."""
        for caveat in caveats:
            rounds, letter = divmod(len(self._letters), len(ascii_lowercase))
            self._letters.setdefault(caveat, ascii_lowercase[letter] * (rounds + 1))
        letters = sorted(self._letters[caveat] for caveat in caveats)
        return f"{text} ({', '.join(letters)})" if letters else text

    @property
    def lines(self) -> list[str]:
        return [f"({letter}) {caveat}" for caveat, letter in self._letters.items()]
