"""How far a long piece of work is: a bar at a terminal, and plain lines in a log."""

import logging
import sys
from collections.abc import Iterable, Iterator
from multiprocessing import parent_process
from time import monotonic
from typing import TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

Item = TypeVar("Item")
_SECONDS_BETWEEN_LINES = 30


def with_progress(
    items: Iterable[Item], title: str, total: int, unit: str = "file"
) -> Iterator[Item]:
    if sys.stderr.isatty() and not parent_process():  # a worker would draw over its parent's bar
        yield from tqdm(items, title, total, leave=None, unit=unit, mininterval=1)
        return
    log.info("%s: %d %s(s)", title, total, unit)
    said = monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if monotonic() - said > _SECONDS_BETWEEN_LINES:
            log.info("%s: %d of %d", title, done, total)
            said = monotonic()
