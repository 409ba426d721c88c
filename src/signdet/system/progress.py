"""How far a long piece of work is: a bar at a terminal, and plain lines in a log."""

import logging
import sys
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

Item = TypeVar("Item")
_SECONDS_BETWEEN_LINES = 30


def with_progress(files: Iterable[Item], title: str, total: int) -> Iterator[Item]:
    if sys.stderr.isatty():
        yield from tqdm(files, title, total, unit="file", mininterval=1)
        return
    log.info("%s: %d file(s)", title, total)
    said = monotonic()
    for done, file in enumerate(files, 1):
        yield file
        if monotonic() - said > _SECONDS_BETWEEN_LINES:
            log.info("%s: %d of %d", title, done, total)
            said = monotonic()
