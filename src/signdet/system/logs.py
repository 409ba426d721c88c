"""Progress and warnings, on standard error."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from io import TextIOWrapper

from signdet.system.files import File


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        print(level + record.getMessage(), file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    """Show progress and warnings. Every process that works for a command calls this once."""
    if isinstance(sys.stdout, TextIOWrapper):  # on Windows, a pipe's encoding lacks many letters
        sys.stdout.reconfigure(errors="backslashreplace")
    # Python warns about pose-format's source when it first compiles it.
    warnings.filterwarnings("ignore", "invalid escape sequence", SyntaxWarning)
    for name in ("signdet", "hydra_plugins"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_ToStderr()], False
        logger.setLevel(logging.INFO)
    for name in ("hydra_joblib_launcher", "hydra_optuna_sweeper"):  # they only repeat our lines
        logging.getLogger(f"hydra_plugins.{name}").setLevel(logging.ERROR)


@contextmanager
def output_to(path: File) -> Iterator[None]:
    """Send standard output and error to a file, also what compiled libraries write there."""
    with (
        open(path, "a", buffering=1, encoding="utf-8", errors="backslashreplace") as file,
        ExitStack() as undo,
    ):
        for stream, descriptor in ((sys.stdout, 1), (sys.stderr, 2)):
            stream.flush()
            original = os.dup(descriptor)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, descriptor)
            os.dup2(file.fileno(), descriptor)
        # In a Windows console, Python's own streams fail once their descriptor leads to a file.
        with redirect_stdout(file), redirect_stderr(file):
            yield
