"""A job on a cluster that is being pre-empted has not failed."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def ending_on_preemption() -> Iterator[None]:
    """End by SIGTERM if the block fails after the launcher has ignored one.

    SLURM sends it to all of a job's processes. submitit carries on, but workers and wandb's service
    die. To report the error that follows would end the sweep, although the job is being requeued.
    """
    launcher_handler = signal.getsignal(signal.SIGTERM)
    if not callable(launcher_handler):
        yield
        return
    received = []

    def record(number: int, frame: FrameType | None) -> None:
        received.append(number)
        launcher_handler(number, frame)

    signal.signal(signal.SIGTERM, record)
    try:
        yield
    except Exception:
        if received:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        signal.signal(signal.SIGTERM, launcher_handler)
