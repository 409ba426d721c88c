"""What a download will fetch, and fetching it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from signdet.downloads.http import Unavailable
from signdet.errors import SigndetError
from signdet.files import locked
from signdet.formats.tables import write_table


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


def carry_out(plan: Plan, folder: Path) -> dict[str, Unavailable]:
    """One file at a time, to be polite. What fails is listed in `unavailable.csv`."""
    failures = {}
    with locked(folder / ".lock", wait=False) as free:
        if not free:
            raise SigndetError(f"{folder}: another download is writing here. Wait for it.")
        for item in tqdm(
            [one for one in plan.items if not one.present], "Downloading", unit="file"
        ):
            try:
                item.fetch()
            except Unavailable as failure:
                failures[item.name] = failure
        rows = [(name, str(failure)) for name, failure in failures.items()]
        write_table(folder / "unavailable.csv", ("file", "reason"), rows)
    return failures
