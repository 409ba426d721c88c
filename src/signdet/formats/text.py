"""Opening a user's text file, within the limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_LINE_BYTES, MAX_TABLE_BYTES, MAX_TABLE_ROWS

TITLE_LINES = 50  # that may stand above a header
# What spreadsheets save. A file that fits several is in the first of them.
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
_SPREADSHEET_BYTES = 2**26  # larger files come from programs, in UTF-8


@contextmanager
def open_text(path: Path, max_lines: int = MAX_TABLE_ROWS) -> Iterator[TextIO]:
    require_file(path)
    _check_size(path, max_lines)
    try:
        with path.open(encoding=_encoding(path), newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise _not_utf8(path) from error


def require_file(path: Path) -> None:
    if not path.is_file():
        raise SigndetError(f"{path}: no such file. Check the path.")


def _encoding(path: Path) -> str:
    if path.stat().st_size > _SPREADSHEET_BYTES or (data := path.read_bytes()).isascii():
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=1e9)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    encoding = next((ours for name, ours in _ENCODINGS.items() if name in fitting), None)
    # In a file that is partly UTF-8, one signer's name would read in two ways.
    if encoding is None or (encoding == "cp1252" and not data.decode(errors="ignore").isascii()):
        raise _not_utf8(path)
    return encoding


def _not_utf8(path: Path) -> SigndetError:
    return SigndetError(
        f"{path}: is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')."
    )


def _check_size(path: Path, max_lines: int) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise SigndetError(f"{path}: is past the limit of {MAX_TABLE_BYTES >> 30} GiB. Divide it.")
    lines = 0
    with path.open("rb") as file:
        while block := file.read(MAX_LINE_BYTES):
            breaks = block.count(b"\n") or block.count(b"\r")
            if not breaks and len(block) == MAX_LINE_BYTES:
                raise SigndetError(f"{path}: has a line past the limit of 1 MiB. Is it a table?")
            lines += breaks
            if lines > max_lines + TITLE_LINES:
                raise SigndetError(f"{path}: is past the limit of {max_lines:,} rows. Divide it.")
