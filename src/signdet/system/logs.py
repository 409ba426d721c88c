"""Progress and warnings, on standard error."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import TextIOWrapper

from signdet.system.files import File


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        print(level + record.getMessage(), file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    """Each process that does a command's work calls this."""
    if isinstance(sys.stdout, TextIOWrapper):  # a pipe on Windows cannot take every name
        sys.stdout.reconfigure(errors="backslashreplace")
    for name in ("signdet", "hydra_plugins"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_ToStderr()], False
        logger.setLevel(logging.INFO)
    for name in ("hydra_joblib_launcher", "hydra_optuna_sweeper"):  # they repeat our own lines
        logging.getLogger(f"hydra_plugins.{name}").setLevel(logging.ERROR)


@contextmanager
def output_to(path: File) -> Iterator[None]:
    """Send standard output and error to a file, also what compiled libraries write there."""
    with ExitStack() as undo, open(path, "a", encoding="utf-8") as file:
        for stream, number in ((sys.stdout, 1), (sys.stderr, 2)):
            stream.flush()
            before = os.dup(number)
            os.dup2(file.fileno(), number)
            undo.callback(os.close, before)
            undo.callback(os.dup2, before, number)
            undo.callback(stream.flush)
        yield
