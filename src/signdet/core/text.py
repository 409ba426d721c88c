"""Numbers and tables as people read them."""

from collections.abc import Iterable, Sequence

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
    """Synthetic data is named wherever its numbers show."""
    return f"{text} ({mark})" if synthetic else text
