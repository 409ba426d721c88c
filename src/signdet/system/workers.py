"""Spreading work over the cores, and showing how far it is."""

import logging
import os
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing import parent_process
from time import monotonic
from typing import TypeVar

import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config
from tqdm import tqdm

from signdet.core.errors import SigndetError
from signdet.system.memory import end_quickly

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
_SECONDS_BETWEEN_LINES = 30


def with_progress(
    items: Iterable[Item], title: str, total: int, unit: str = "file"
) -> Iterator[Item]:
    """Yield the items, with a bar at a terminal and with plain lines in a log."""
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


def available_cores() -> int:
    """This job's share of the machine. Parallel launchers state it in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(share), cpu_count())) if share.isdigit() else int(cpu_count())


def each(
    work: Callable[[Job], Outcome],
    jobs: Sequence[Job],
    title: str,
    workers: int | None = None,
    unit: str = "file",
) -> Iterator[Outcome]:
    """Call `work` for every job, and yield the outcomes in the order in which the jobs end."""
    if not jobs:
        return
    workers = min(available_cores() if workers is None else workers, len(jobs))
    with outcomes_of(work, jobs, workers) as outcomes:
        yield from with_progress(outcomes, title, len(jobs), unit)


@contextmanager
def outcomes_of(
    work: Callable[[Job], Outcome], jobs: Sequence[Job], workers: int
) -> Iterator[Iterator[Outcome]]:
    """Start the jobs in worker processes. Leaving the block cancels those that are not done."""
    if workers <= 1:
        yield map(work, jobs)
        return
    # joblib warns when it replaces a worker, about which a user can do nothing.
    warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
    with parallel_config(
        "loky",
        inner_max_num_threads=1,
        idle_worker_timeout=5,  # seconds; after that their memory is free for training
        initializer=_start_worker,
        initargs=(os.getpid(), uuid.uuid4()),
    ):
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    with _ignoring_ctrl_c():  # workers inherit that, so none is interrupted while it starts
        outcomes = pool(delayed(work)(job) for job in jobs)
    try:
        yield outcomes
    except BrokenProcessPool as error:
        raise SigndetError(
            "A worker process was killed, most often for lack of memory. What it had finished is "
            "kept: run the command again, with fewer workers."
        ) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib would list the cancelled jobs
            outcomes.close()


def _start_worker(parent: int, pool_id: uuid.UUID) -> None:
    """A new `pool_id` stops joblib from reusing workers that have an old folder and old modules."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, and ends its workers
    end_with_parent(parent)
    end_quickly()


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def end_with_parent(parent: int) -> None:
    """End this process when the command is killed, or it would keep its locks and its core."""

    def watch() -> None:
        # Not `os.getppid`, which on Windows goes on naming a dead parent.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
