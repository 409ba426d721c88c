"""Work spread over the cores, behind a progress bar."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor, as_completed
from joblib.externals.loky.process_executor import TerminatedWorkerError
from tqdm import tqdm

from signdet.errors import SigndetError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def available_cores() -> int:
    """This job's share of the machine. Parallel launchers state it in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(share), cpu_count())) if share.isdigit() else int(cpu_count())


def each(
    work: Callable[[Job], Outcome], jobs: Sequence[Job], title: str, workers: int | None = None
) -> Iterator[Outcome]:
    """The outcome of every job, in the order in which they end."""
    if not jobs:
        return
    workers = min(available_cores() if workers is None else workers, len(jobs))
    outcomes = map(work, jobs) if workers <= 1 else _in_pool(work, jobs, workers)
    yield from tqdm(outcomes, desc=title, total=len(jobs), unit="file", mininterval=1)


def _in_pool(
    work: Callable[[Job], Outcome], jobs: Sequence[Job], workers: int
) -> Iterator[Outcome]:
    pool = ProcessPoolExecutor(
        workers, initializer=end_with_parent, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    try:
        for future in as_completed([pool.submit(work, job) for job in jobs]):
            yield future.result()
    except TerminatedWorkerError as error:
        raise SigndetError(
            "A worker process was killed, most often for lack of memory. What it had finished is "
            "kept: run the command again, with fewer workers."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def end_with_parent(parent: int) -> None:
    """Leave no process behind, holding locks and cores, when the command is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
