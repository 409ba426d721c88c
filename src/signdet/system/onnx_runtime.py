"""onnxruntime, without its telemetry."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from signdet.system.process import restoring_environment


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
