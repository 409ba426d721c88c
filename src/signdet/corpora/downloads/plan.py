"""What a download will fetch, and fetching it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import sleep

from signdet.core.errors import SigndetError
from signdet.corpora.downloads.http import RateLimited, Unavailable
from signdet.formats.tables import write_table
from signdet.system.files import locked, read_json, write_json
from signdet.system.outputs import keeping_edits
from signdet.system.progress import with_progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Item:
    name: str
    present: bool
    fetch: Callable[[], None]


@dataclass(frozen=True)
class Plan:
    terms: str
    size: str
    items: Sequence[Item]
    pause: float = 0  # seconds between two files


def carry_out(plan: Plan, folder: Path) -> dict[str, Unavailable]:
    """One file at a time, to be polite. What fails is listed in `unavailable.csv`."""
    with locked(folder / ".lock", wait=False) as free:
        if not free:
            raise SigndetError(f"{folder}: another download is writing here. Wait for it.")
        # A download that was stopped does not ask again for files that are gone. Those requests
        # alone could use up the site's limit.
        gone_file = folder / ".gone-so-far.json"
        gone = read_json(gone_file) if gone_file.exists() else {}
        lacking = [item for item in plan.items if not item.present]
        failures = {
            item.name: Unavailable(gone[item.name], gone=True)
            for item in lacking
            if item.name in gone
        }
        waiting = [item for item in lacking if item.name not in gone]
        for number, item in enumerate(with_progress(waiting, "Downloading", len(waiting))):
            if number > 0:
                sleep(plan.pause)
            try:
                item.fetch()
            except RateLimited as limit:
                raise SigndetError(
                    f"The site is limiting downloads ({item.name}: {limit}), and "
                    f"{len(waiting) - number} file(s) are still to come. Wait for an hour, then "
                    "run the same command again."
                ) from limit
            except Unavailable as failure:
                failures[item.name] = failure
                if failure.gone:
                    gone[item.name] = str(failure)
                    write_json(gone_file, gone)
        _list_unavailable(folder / "unavailable.csv", failures)
        gone_file.unlink(missing_ok=True)
    return failures


def _list_unavailable(path: Path, failures: Mapping[str, Unavailable]) -> None:
    rows = [(name, str(failure)) for name, failure in failures.items()]
    try:
        with keeping_edits(path, force=False) as partial:
            write_table(partial, ("file", "reason"), rows)
    except SigndetError:
        log.warning("%s is kept as it is, since it may be yours. Move it to get a new list.", path)
