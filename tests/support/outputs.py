"""What commands leave in a folder, and the mishaps that they may meet there."""

import ntpath
import os
import resource
from contextlib import contextmanager
from pathlib import Path

from signdet.formats.elan_writing import with_tiers
from signdet.system.outputs import Outputs


def write_tiers(path, tiers, video, stems, force):
    """Adds predicted tiers as `signdet predict` does, and returns their names.

    A stretch without a confidence gets 0.9.
    """
    tiers = {name: [(*one, 0.9)[:3] for one in found] for name, found in tiers.items()}
    content, signatures = with_tiers(path, tiers, video, stems[0] if stems else "", force)
    Outputs("predict", extended=path).write({path: lambda partial: partial.write_bytes(content)})
    return list(signatures)


def contents(folder):
    """Every file below a folder, hidden ones too."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def full_disk(room=500):
    """No file can grow past `room` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def on_different_drives(monkeypatch):
    """From now on a relative path is what Windows makes of one from C: to D:."""
    relpath = os.path.relpath

    def across(path, start=None):
        if Path(path).suffix == ".mp4":
            return ntpath.relpath(f"D:{path}", f"C:{start}")
        return relpath(path, start)

    monkeypatch.setattr(os.path, "relpath", across)
