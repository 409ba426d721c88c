"""`original` and `overlap_subset` are the same partitions, so one training serves both."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from signdet.core.errors import SigndetError
from signdet.runs.result import Result
from signdet.runs.run import BEST, LAST, Run
from signdet.system.files import atomic, fingerprint, locked, slug


@contextmanager
def trained_once(run: Run) -> Iterator[Run | None]:
    """Gives the run the checkpoints of its finished twin, if it has one, and yields that twin.

    A twin that is still training is waited for.
    """
    with locked(run.folder.parent / ".locks" / _training(run.result)):
        twin = None if (run.folder / LAST).exists() else _twin_of(run)
        if twin:
            for name in (BEST, LAST):
                with atomic(run.folder / name) as partial:
                    shutil.copyfile(twin.folder / name, partial)
        yield twin


def _training(result: Result) -> str:
    """All that decides the weights."""
    parts = result.kind, result.dataset, result.model, result.seed, result.settings
    return fingerprint([parts, result.fingerprint, result.data, result.version])


def _twin_of(run: Run) -> Run | None:
    own = run.result
    pattern = f"{glob.escape(f'{slug(own.dataset)}-{slug(own.model)}')}-*-seed{own.seed}-*"
    for folder in sorted(run.folder.parent.glob(pattern)):
        with suppress(SigndetError):  # a damaged run is the report's to list
            other = Run.open(folder)
            whole = other.finished and all((folder / name).is_file() for name in (BEST, LAST))
            # To give the same command again is to ask for a new training.
            renamed = other.result.split != own.split
            if whole and renamed and _training(other.result) == _training(own):
                return other
    return None
