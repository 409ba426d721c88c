"""Knowing footage by its content, whatever its file is called."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from signdet.core.errors import SigndetError


def digest_of(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:32]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name a file that the system will not hand over."""
    try:
        yield
    except OSError as error:
        raise SigndetError(
            f"{error.filename or path}: {error.strerror}. Check the path and its permissions."
        ) from error
