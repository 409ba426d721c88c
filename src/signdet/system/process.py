"""The state of the process. A job restores all that it changes, since it may run in a notebook."""

import logging
import os
import random
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from signdet.system.files import File

# The loggers that announce devices and give tips. Those of profilers and callbacks are left alone.
LIGHTNING_LOGGERS = (
    *(f"pytorch_lightning.{name}" for name in ("utilities", "accelerators", "trainer")),
    "lightning_fabric",
)


@contextmanager
def restoring_environment() -> Iterator[None]:
    """Restore the environment variables and the warning filters, which libraries change."""
    before = dict(os.environ)
    try:
        with warnings.catch_warnings():
            yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def restoring_torch() -> Iterator[None]:
    """Also restore the random generators, and the switches of torch that training sets."""
    import torch

    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with ExitStack() as undo, restoring_environment(), torch.random.fork_rng(gpus):
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        # Unlike `use_deterministic_algorithms`, this does not load torch's compiler.
        undo.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
        for owner, name in (
            (torch.backends.cudnn, "benchmark"),
            (torch.utils.deterministic, "fill_uninitialized_memory"),
        ):
            undo.callback(setattr, owner, name, getattr(owner, name))
        for logger in map(logging.getLogger, LIGHTNING_LOGGERS):
            undo.callback(logger.setLevel, logger.level)
        yield


@contextmanager
def importing_from(*folders: File | None) -> Iterator[None]:
    """Make a user's modules importable from the folders that hold their YAML files."""
    added = [path for one in folders if one and (path := os.path.abspath(one)) not in sys.path]
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]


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


@contextmanager
def without_telemetry() -> Iterator[None]:
    """Unless it starts with this variable set, onnxruntime reports its use to Microsoft."""
    with restoring_environment():
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        yield


@without_telemetry()
def open_session(path: Path, threads: int) -> Any:
    from onnxruntime import InferenceSession, SessionOptions

    options = SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other work is next
    return InferenceSession(path, options, ["CPUExecutionProvider"])
