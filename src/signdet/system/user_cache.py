"""A cache that all of a user's commands share, wherever they run. Deleting it only costs time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

_MOST_BYTES = 10 * 2**30


@contextmanager
def user_cache() -> Iterator[Path]:
    """Its folder; or a temporary one, where the user may not write."""
    folder = Path(os.environ.get("SIGNDET_CACHE") or user_cache_path("signdet"), "computed")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        yield folder
        _drop_oldest(folder)
    else:
        with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)


def _drop_oldest(folder: Path) -> None:
    with suppress(OSError):  # another command is at it too
        files = sorted(os.scandir(folder), key=lambda file: -file.stat().st_mtime)
        size = files[0].stat().st_size if files else 0
        for file in files[1:]:
            if (size := size + file.stat().st_size) > _MOST_BYTES:
                os.unlink(file)
