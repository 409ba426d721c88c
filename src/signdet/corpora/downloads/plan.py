"""The files of one download, fetched one at a time. It goes on where an earlier one stopped."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import sleep

from signdet.core.errors import SigndetError
from signdet.corpora.downloads.http import RateLimited, Unavailable
from signdet.formats.tables import write_table
from signdet.system.files import locked, read_json, write_json
from signdet.system.outputs import Outputs
from signdet.system.workers import with_progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Downloaded:
    folder: Path
    files: int  # that were wanted, those from earlier tries included
    unavailable: Mapping[str, str]  # the reason for each that did not come
    try_again: bool  # whether another try may bring some of those


@dataclass(frozen=True)
class Plan:
    folder: Path
    notice: str  # the terms and the size
    fetchers: Mapping[str, Callable[[], None]]  # by the name of the file
    present: Collection[str]
    pause: float = 0  # seconds between two files

    def carry_out(self) -> Downloaded:
        """Fetch what is missing, and list what fails in `unavailable.csv`."""
        with locked(self.folder / ".lock", wait=False) as free:
            if not free:
                raise SigndetError(f"{self.folder}: another download is writing here. Wait for it.")
            failures = self._fetch_missing()
            reasons = {name: str(failure) for name, failure in failures.items()}
            _list_unavailable(self.folder / "unavailable.csv", reasons)
        try_again = not all(failure.gone for failure in failures.values())
        return Downloaded(self.folder, len(self.fetchers), reasons, try_again)

    def _fetch_missing(self) -> dict[str, Unavailable]:
        # After an interruption, files that are gone are not asked for again. Those requests alone
        # could use up the site's limit.
        gone_file = self.folder / ".gone-so-far.json"
        gone = read_json(gone_file) if gone_file.exists() else {}
        missing = [name for name in self.fetchers if name not in self.present]
        failures = {name: Unavailable(gone[name], gone=True) for name in missing if name in gone}
        waiting = [name for name in missing if name not in gone]
        for number, name in enumerate(with_progress(waiting, "Downloading", len(waiting))):
            if number > 0:
                sleep(self.pause)
            try:
                self.fetchers[name]()
            except RateLimited as limit:
                raise SigndetError(
                    f"The site is limiting downloads ({name}: {limit}), and "
                    f"{len(waiting) - number} file(s) are still to come. Wait for an hour, then "
                    "run the same command again."
                ) from limit
            except Unavailable as failure:
                failures[name] = failure
                if failure.gone:
                    gone[name] = str(failure)
                    write_json(gone_file, gone)
        gone_file.unlink(missing_ok=True)
        return failures


def _list_unavailable(path: Path, reasons: Mapping[str, str]) -> None:
    write = partial(write_table, header=("file", "reason"), rows=reasons.items())
    try:
        Outputs("download").write({path: write})
    except SigndetError:
        log.warning("%s is kept as it is, since it may be yours. Move it to get a new list.", path)
